// SPDX-License-Identifier: GPL-2.0-only

#include "wsn-link-cache.h"

namespace ns3::wsn
{

void
LinkCache::Add(Port* port)
{
    m_ports.resize(std::max<size_t>(m_ports.size(), port->node + 1));
    m_ports[port->node] = port;
    m_entries.fill({});
    m_gridVersion = 0;
}

const std::vector<LinkCache::Link>&
LinkCache::GetLinks(const LinkModel& model, const Port& from, double minGain)
{
    const uint8_t channel = model.IsMeasured() ? from.channel : LinkModel::ANY_CHANNEL;
    auto& entries = m_entries[channel];
    entries.resize(m_ports.size());
    Entry& entry = entries[from.node];
    const bool moving = model.GetSlackM() > 0;
    if (entry.version != model.GetVersion() || entry.minGain > minGain)
    {
        // Measured links know no distance: then one huge cell holds all.
        const double reachM = std::clamp(model.GetReachM(minGain), 1e-3, 1e12);
        entry = {
            {}, FindNear(model, from, reachM + 2 * model.GetSlackM()), minGain, model.GetVersion()};
    }
    else if (!moving)
    {
        return entry.links;
    }
    entry.links.clear();
    for (Port* port : entry.near)
    {
        if (const double gain = model.GetGain(from.place, port->place, channel);
            gain >= entry.minGain)
        {
            entry.links.push_back({port, gain, 10 * std::log10(gain)});
        }
    }
    if (!moving)
    {
        entry.near = std::vector<Port*>();
        entry.links.shrink_to_fit();
    }
    return entry.links;
}

std::vector<Port*>
LinkCache::FindNear(const LinkModel& model, const Port& from, double reachM)
{
    if (m_gridVersion != model.GetVersion() || reachM > m_cellM)
    {
        m_cellM = reachM;
        m_gridVersion = model.GetVersion();
        m_grid.clear();
        for (Port* port : m_ports)
        {
            m_grid[GetCell(model.GetPosition(port->place))].push_back(port);
        }
    }
    std::vector<Port*> near;
    const Vector here = model.GetPosition(from.place);
    const auto [column, row] = GetCell(here);
    for (int64_t x = column - 1; x <= column + 1; ++x)
    {
        const auto last = m_grid.upper_bound({x, row + 1});
        for (auto cell = m_grid.lower_bound({x, row - 1}); cell != last; ++cell)
        {
            std::ranges::copy_if(cell->second, std::back_inserter(near), [&](const Port* port) {
                const Vector there = model.GetPosition(port->place);
                const double dx = there.x - here.x;
                const double dy = there.y - here.y;
                return port != &from && dx * dx + dy * dy <= reachM * reachM;
            });
        }
    }
    std::ranges::sort(near, {}, &Port::node);
    return near;
}

LinkCache::Cell
LinkCache::GetCell(const Vector& position) const
{
    return {int64_t(std::floor(position.x / m_cellM)), int64_t(std::floor(position.y / m_cellM))};
}

} // namespace ns3::wsn
