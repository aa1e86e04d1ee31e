// SPDX-License-Identifier: GPL-2.0-only

#include "wsn-movement.h"

#include "ns3/constant-position-mobility-model.h"
#include "ns3/constant-velocity-mobility-model.h"
#include "ns3/double.h"
#include "ns3/ns2-mobility-helper.h"
#include "ns3/pointer.h"
#include "ns3/position-allocator.h"
#include "ns3/random-waypoint-mobility-model.h"
#include "ns3/waypoint-mobility-model.h"

namespace ns3::wsn
{

namespace
{

Ptr<RandomVariableStream>
Constant(double value)
{
    return CreateObjectWithAttributes<ConstantRandomVariable>("Constant", DoubleValue(value));
}

Ptr<RandomVariableStream>
Uniform(double low, double high, int64_t stream)
{
    const auto variable = CreateObjectWithAttributes<UniformRandomVariable>(
        "Min", DoubleValue(low), "Max", DoubleValue(high));
    variable->SetStream(stream);
    return variable;
}

} // namespace

template <typename Model>
Ptr<Model>
Movement::Get(uint32_t node)
{
    if (!DynamicCast<Model>(m_models[node]))
    {
        m_models[node] = CreateObject<Model>();
        m_models[node]->SetPosition(m_network.GetLinkModel().GetPosition(node));
        m_network.GetLinkModel().Place(node, m_models[node]);
    }
    return DynamicCast<Model>(m_models[node]);
}

void
Movement::AddRandomWaypoints(
    uint32_t node, const Vector& low, const Vector& high, double speed, double pauseS)
{
    const int64_t stream = (node + 1) * STREAMS_PER_NODE - 3;
    const auto points = CreateObject<RandomRectanglePositionAllocator>();
    points->SetX(Uniform(low.x, high.x, stream));
    points->SetY(Uniform(low.y, high.y, stream + 1));
    points->SetZ(m_network.GetLinkModel().GetPosition(node).z);
    const auto model = Get<RandomWaypointMobilityModel>(node);
    model->SetAttribute("PositionAllocator", PointerValue(points));
    model->SetAttribute("Speed", PointerValue(Constant(speed)));
    model->SetAttribute("Pause", PointerValue(Constant(pauseS)));
}

void
Movement::AddWaypoint(uint32_t node, int64_t after, const Vector& point, bool jump)
{
    if (jump && after == 0)
    {
        Get<ConstantPositionMobilityModel>(node)->SetPosition(point);
    }
    else if (jump)
    {
        At(NowNs() + after, [model = Get<ConstantPositionMobilityModel>(node), point] {
            model->SetPosition(point);
        });
    }
    else
    {
        if (!m_models[node])
        {
            m_models[node] = CreateObject<WaypointMobilityModel>();
            // Asked for its position before it has its second waypoint, it would be a second ahead.
            At(NowNs(), [this, node] { m_network.GetLinkModel().Place(node, m_models[node]); });
        }
        DynamicCast<WaypointMobilityModel>(m_models[node])
            ->AddWaypoint({TimeStep(NowNs() + after), point});
    }
}

void
Movement::ReadNs2(const std::string& path, const std::vector<int64_t>& nodes)
{
    for (const int64_t node : nodes)
    {
        m_ns2Nodes.push_back(node < 0 ? CreateObject<ConstantVelocityMobilityModel>()
                                      : Get<ConstantVelocityMobilityModel>(node));
    }
    Ns2MobilityHelper(path).Install(m_ns2Nodes.begin(), m_ns2Nodes.end());
}

} // namespace ns3::wsn
