// SPDX-License-Identifier: GPL-2.0-only

#ifndef WSN_MOVEMENT_H
#define WSN_MOVEMENT_H

#include "wsn-network.h"

namespace ns3::wsn
{

/// Moves a network's sensors by ns-3's mobility models, from now on. It has to outlive the run.
class Movement
{
  public:
    explicit Movement(Network& network)
        : m_network(network)
    {
    }

    /// From where it is, between random points of a rectangle.
    void AddRandomWaypoints(
        uint32_t node, const Vector& low, const Vector& high, double speed, double pauseS);
    /// Be at a point after a time: by a straight line from the last one, or by a @p jump.
    void AddWaypoint(uint32_t node, int64_t after, const Vector& point, bool jump);
    /// By an ns-2 movement file, whose nodes are the given sensors.
    void ReadNs2(const std::string& path, const std::vector<int64_t>& nodes);

  private:
    /// The node's model, which is made at its present place if it has none of this type.
    template <typename Model>
    Ptr<Model> Get(uint32_t node);

    Network& m_network;
    std::map<uint32_t, Ptr<MobilityModel>> m_models;
    std::vector<Ptr<Object>> m_ns2Nodes;
};

} // namespace ns3::wsn

#endif // WSN_MOVEMENT_H
