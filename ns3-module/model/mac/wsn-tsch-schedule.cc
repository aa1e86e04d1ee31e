// SPDX-License-Identifier: GPL-2.0-only

#include "wsn-tsch-schedule.h"

#include "ns3/wsn-random.h"

#include <ranges>
#include <sstream>

namespace ns3::wsn
{

TschSchedule::TschSchedule(const TschSettings& tsch, const Mac::Context& context)
    : m_tsch(tsch),
      m_settings(context.settings),
      m_kind(tsch.schedule == "minimal"     ? MINIMAL
             : tsch.schedule == "dedicated" ? DEDICATED
                                            : ORCHESTRA),
      m_node(context.transceiver->node),
      m_sink(context.sensors)
{
    NS_ABORT_MSG_IF(m_kind == ORCHESTRA && tsch.schedule != "orchestra",
                    "No schedule " << tsch.schedule);
    for (const auto& [text, numbers] :
         {std::pair(&tsch.channels, &m_channels), {&tsch.unicastOffsets, &m_unicastOffsets}})
    {
        std::istringstream list(*text);
        for (std::string number; std::getline(list, number, ',');)
        {
            numbers->push_back(std::stoi(number));
        }
    }
    for (uint32_t offset = 2; offset < m_channels.size() && tsch.unicastOffsets.empty(); ++offset)
    {
        m_unicastOffsets.push_back(offset);
    }
    m_unicastOffsets.resize(std::max<size_t>(m_unicastOffsets.size(), 1), 1);
}

uint32_t
TschSchedule::GetAddressByte(uint32_t node) const
{
    return node < m_settings.addressBytes.size() ? m_settings.addressBytes[node] : uint8_t(node);
}

TschSchedule::Cell
TschSchedule::GetCommonCell() const
{
    return {COMMON,
            m_kind == MINIMAL     ? m_tsch.slotsMinimal
            : m_kind == ORCHESTRA ? m_tsch.slotsCommon
                                  : m_tsch.slotsOwned,
            0,
            0};
}

TschSchedule::Cell
TschSchedule::GetEbCell(uint32_t sender) const
{
    return {EB, m_tsch.slotsEb, GetAddressByte(sender) % m_tsch.slotsEb, 1};
}

TschSchedule::Cell
TschSchedule::GetUnicastCell(uint32_t sender, uint32_t addressee) const
{
    return {UNICAST,
            m_tsch.slotsUnicast,
            GetAddressByte(m_tsch.senderBased ? sender : addressee) % m_tsch.slotsUnicast,
            m_unicastOffsets[GetAddressByte(addressee) % m_unicastOffsets.size()]};
}

TschSchedule::Cell
TschSchedule::GetOwnedCell(uint32_t node, bool dozes) const
{
    const uint32_t slot = m_settings.ownSlots.empty() ? node % (m_tsch.slotsOwned - 1) + 1
                                                      : m_settings.ownSlots[node];
    return {OWNED, m_tsch.slotsOwned * (dozes ? m_tsch.broadcastDoze : 1), slot, node + 1};
}

void
TschSchedule::Set(const Relations& relations, int32_t timeSource)
{
    m_relations = relations;
    std::vector<uint32_t> relatives = relations.children;
    // The sink listens to the root, but the root spends no cell on the sink.
    if (const int32_t parent = m_node == m_sink ? m_settings.root : relations.parent;
        parent >= 0 && m_tsch.downlink)
    {
        relatives.push_back(parent);
    }
    m_listening.assign(m_tsch.downlink, GetCommonCell());
    if (m_kind == ORCHESTRA && timeSource >= 0)
    {
        m_listening.push_back(GetEbCell(timeSource));
    }
    if (m_kind == ORCHESTRA && !m_tsch.senderBased)
    {
        m_listening.push_back(GetUnicastCell(m_node, m_node));
    }
    for (const uint32_t relative : relatives)
    {
        if (m_kind == DEDICATED || (m_kind == ORCHESTRA && m_tsch.senderBased))
        {
            m_listening.push_back(m_kind == DEDICATED ? GetOwnedCell(relative, false)
                                                      : GetUnicastCell(relative, m_node));
        }
    }
    for (const uint32_t neighbor : relations.neighbors)
    {
        m_tsch.broadcastCells ? m_listening.push_back(GetOwnedCell(neighbor, true)) : void();
    }
    std::ranges::stable_sort(m_listening, {}, &Cell::slotframe);
}

TschSchedule::Cell
TschSchedule::GetTxCell(int32_t addressee, bool forming) const
{
    if (addressee != BROADCAST && m_kind == ORCHESTRA && !m_tsch.senderBased)
    {
        return GetUnicastCell(m_node, addressee);
    }
    if (forming || m_node == m_sink)
    {
        return GetCommonCell();
    }
    if (addressee == BROADCAST)
    {
        return m_tsch.broadcastCells ? GetOwnedCell(m_node, true) : GetCommonCell();
    }
    const uint32_t node = addressee;
    if (m_kind != MINIMAL && (addressee == m_relations.parent || node == m_sink ||
                              std::ranges::binary_search(m_relations.children, node)))
    {
        return m_kind == DEDICATED ? GetOwnedCell(m_node, false) : GetUnicastCell(m_node, node);
    }
    const bool listens = m_kind == DEDICATED && m_tsch.broadcastCells &&
                         std::ranges::binary_search(m_relations.neighbors, node);
    return listens ? GetOwnedCell(m_node, true) : GetCommonCell();
}

int64_t
TschSchedule::GetNext(const Cell& cell, int64_t asn) const
{
    asn += (cell.slot + cell.length - asn % cell.length) % cell.length;
    return asn + (cell.slotframe == OWNED && asn % GetCommonCell().length == 0 ? cell.length : 0);
}

int64_t
TschSchedule::Skip(const Cell& cell, int64_t asn, int64_t count) const
{
    std::vector cells{cell, GetCommonCell()};
    if (m_kind == ORCHESTRA && !m_tsch.senderBased)
    {
        // Without a table of children, Orchestra has a TX cell in every slot.
        if (!m_tsch.storing)
        {
            return asn + count;
        }
        for (const uint32_t child : m_relations.children)
        {
            cells.push_back(GetUnicastCell(m_node, child));
        }
        m_relations.parent < 0 ? void()
                               : cells.push_back(GetUnicastCell(m_node, m_relations.parent));
    }
    for (; count > 0; --count)
    {
        int64_t next = NEVER;
        for (const Cell& each : cells)
        {
            next = std::min(next, GetNext(each, asn));
        }
        asn = next + 1;
    }
    return asn;
}

const TschSchedule::Cell&
TschSchedule::GetRxCell(int64_t asn) const
{
    const bool common = m_tsch.downlink && asn % m_listening.back().length == 0;
    auto due = m_listening | std::views::filter([&](const Cell& cell) {
                   return asn % cell.length == cell.slot && !(common && cell.slotframe == OWNED);
               });
    if (due.front().slotframe != OWNED)
    {
        return due.front();
    }
    // Over a link that the plan did not foresee, two neighbours may own one slot. The node picks
    // one at random, since a fixed order could keep step with the doze or the hopping.
    const auto owners = std::ranges::count(due, OWNED, &Cell::slotframe);
    return *std::next(due.begin(), Mix(asn) % owners);
}

std::vector<Cycle::Slotframe>
TschSchedule::GetListening() const
{
    std::vector<Cycle::Slotframe> slotframes;
    for (const Cell& cell : m_listening)
    {
        const auto same = std::ranges::find(slotframes, cell.length, &Cycle::Slotframe::length);
        same == slotframes.end() ? slotframes.push_back({cell.length, {cell.slot}})
                                 : same->slots.push_back(cell.slot);
    }
    return slotframes;
}

} // namespace ns3::wsn
