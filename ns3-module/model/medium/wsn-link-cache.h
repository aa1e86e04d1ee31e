// SPDX-License-Identifier: GPL-2.0-only

#ifndef WSN_LINK_CACHE_H
#define WSN_LINK_CACHE_H

#include "wsn-link-model.h"
#include "wsn-transmission.h"

#include <cmath>
#include <map>

namespace ns3::wsn
{

/// Who hears each radio, worked out through a grid of cells and kept until a link changes.
class LinkCache
{
  public:
    struct Link
    {
        Port* port;
        double gain;
        double gainDb;
    };

    /// Add a port, or replace that of its node.
    void Add(Port* port);

    const std::vector<Port*>& GetPorts() const { return m_ports; }

    /// The links from a port on its channel, by rising node, down to at least @p minGain.
    const std::vector<Link>& GetLinks(const LinkModel& model, const Port& from, double minGain);

  private:
    using Cell = std::pair<int64_t, int64_t>;

    struct Entry
    {
        std::vector<Link> links;
        /// Where nodes move: those that may come into reach.
        std::vector<Port*> near{};
        double minGain{INFINITY};
        uint64_t version{0};
    };

    /// The ports within a distance, by rising node.
    std::vector<Port*> FindNear(const LinkModel& model, const Port& from, double reachM);
    Cell GetCell(const Vector& position) const;

    std::vector<Port*> m_ports;
    /// By channel and node.
    std::array<std::vector<Entry>, LAST_CHANNEL + 1> m_entries;
    std::map<Cell, std::vector<Port*>> m_grid;
    double m_cellM{0};
    uint64_t m_gridVersion{0};
};

} // namespace ns3::wsn

#endif // WSN_LINK_CACHE_H
