// SPDX-License-Identifier: GPL-2.0-only

#include "wsn-upkeep.h"

#include "wsn-trickle-tree.h"

#include "ns3/double.h"
#include "ns3/uinteger.h"

#include <bit>
#include <utility>

namespace ns3::wsn
{

namespace
{

/// The set-up ends after this many of Trickle's shortest intervals without a change,
constexpr int64_t STILL_INTERVALS = 16;
/// or this many after the last node got its first route.
constexpr int64_t MAX_SETTLING_INTERVALS = 64;
/// What a beacon without link reports takes at most, with its channel assessment.
constexpr int64_t BEACON_TIME = 2000 * MICROSECOND;
/// A tree without windows is reported this long after a change, with all that has followed.
constexpr int64_t REPORT_DELAY = 250 * MILLISECOND;
constexpr int64_t JOIN_CHECKS = 500;
constexpr int64_t MIN_WINDOW = 30 * MILLISECOND;

} // namespace

Upkeep::Upkeep(Environment& environment, std::vector<Ptr<LinkLayer>> links)
    : m_environment(environment),
      m_timetable(environment.settings, links.front()->GetMac()),
      m_links(std::move(links))
{
    const Settings& settings = environment.settings;
    const bool drifts = !settings.neverSleep && settings.guardNs > 0;
    const bool scheduled = settings.IsScheduled();
    const bool overTheAir = settings.tree >= TreeKind::HOPS;
    m_periodic = scheduled && (overTheAir || (settings.tree == TreeKind::GEOMETRIC && drifts));
    m_protocols.resize(m_periodic || overTheAir || settings.discover ? environment.sensors : 0);
    m_nodes.resize(scheduled ? m_protocols.size() : 0);
    for (uint32_t node = 0; node < m_protocols.size(); ++node)
    {
        AddProtocol(node);
    }
    m_timetable.onChange = [this] {
        if (!m_timetable.settingUp && !m_report.IsPending())
        {
            m_report = At(NowNs() + REPORT_DELAY, [this] { m_onDone(true); });
        }
    };
}

void
Upkeep::AddProtocol(uint32_t node)
{
    LinkLayer* link = PeekPointer(m_links[node]);
    Ptr<TreeProtocol>& protocol = m_protocols[node];
    if (m_nodes.empty())
    {
        protocol = CreateObject<TrickleTree>(&m_environment, &m_timetable, link);
    }
    else
    {
        protocol = m_nodes[node] = CreateObject<WindowedTree>(&m_environment, &m_timetable, link);
    }
    protocol->SetAttribute("MaxChildren", UintegerValue(m_environment.settings.maxChildren));
    protocol->SetAttribute("MinPdr", DoubleValue(m_environment.settings.minPdr));
    protocol->AssignStreams((node + 1) * STREAMS_PER_NODE - 1);
}

void
Upkeep::Replace(Ptr<LinkLayer> link)
{
    const uint32_t node = link->GetNode();
    m_links[node] = link;
    if (!m_protocols.empty())
    {
        m_retired.push_back(m_protocols[node]);
        AddProtocol(node);
        m_protocols[node]->BeginRouting();
        m_protocols[node]->EndSetUp();
        m_timetable.rerouted = m_timetable.beaconsStale = true;
    }
}

void
Upkeep::Start(std::function<void(bool)> onDone)
{
    m_onDone = std::move(onDone);
    m_timetable.joining = m_links.front()->GetMac().GetJoinBound() > 0;
    if (m_environment.settings.tree < TreeKind::HOPS && !m_environment.settings.discover &&
        !m_timetable.joining)
    {
        return EndSetUp();
    }
    m_busy = m_timetable.settingUp = true;
    for (uint32_t node = 0; node < m_environment.sensors; ++node)
    {
        m_links[node]->GetMac().BeginSetUp();
    }
    if (!m_timetable.joining)
    {
        return Probe();
    }
    for (const auto& node : m_protocols)
    {
        node->BeginRouting();
        m_links[node->GetNode()]->NoteRoutesChanged();
    }
    CheckJoining(0, NowNs());
}

void
Upkeep::CheckJoining(size_t joined, int64_t since)
{
    size_t missing = 0;
    for (uint32_t node = 0; node < m_environment.sensors; ++node)
    {
        const LinkLayer& link = *m_links[node];
        const bool routed =
            m_environment.settings.tree < TreeKind::HOPS || link.routes->GetDepth() >= 0;
        missing += link.IsAlive() && !(routed && link.GetMac().GetTransceiver().joined);
    }
    const size_t count = m_environment.sensors - missing;
    since = count > joined ? NowNs() : since;
    if (const int64_t bound = m_links.front()->GetMac().GetJoinBound();
        missing > 0 && NowNs() < since + bound)
    {
        At(NowNs() + bound / JOIN_CHECKS,
           [=, this] { CheckJoining(std::max(count, joined), since); });
        return;
    }
    m_timetable.joining = false;
    m_protocols.empty() ? EndSetUp() : Probe();
}

void
Upkeep::Probe()
{
    for (const auto& node : m_protocols)
    {
        node->BeginProbing();
    }
    At(NowNs() + m_environment.GetWakeTime() + Timetable::PROBES * m_timetable.probePeriod, [this] {
        for (const auto& node : m_protocols)
        {
            node->BeginRouting();
        }
        m_timetable.lastChange = m_timetable.lastFirstRoute = NowNs();
        const int64_t warmUp = m_environment.settings.warmUpNs;
        warmUp > 0 ? void(At(NowNs() + warmUp, [this] { CheckSetUp(); })) : CheckSetUp();
    });
}

void
Upkeep::CheckSetUp()
{
    const int64_t interval = m_timetable.minInterval;
    const int64_t end = std::min(m_timetable.lastChange + STILL_INTERVALS * interval,
                                 m_timetable.lastFirstRoute + MAX_SETTLING_INTERVALS * interval);
    if (NowNs() < end && m_environment.settings.tree >= TreeKind::HOPS)
    {
        At(end, [this] { CheckSetUp(); });
    }
    else
    {
        EndSetUp();
    }
}

void
Upkeep::EndSetUp()
{
    m_timetable.settingUp = false;
    for (const auto& link : m_links)
    {
        link->GetMac().EndSetUp();
    }
    std::ranges::for_each(m_protocols, [](const auto& node) { node->EndSetUp(); });
    // Half a period keeps the windows away from epochs that start on whole periods.
    m_next = NowNs() + m_environment.settings.upkeepPeriodNs / 2;
    End();
}

void
Upkeep::Postpone(bool postponed)
{
    m_postponed = postponed;
    if (!postponed && std::exchange(m_overdue, false))
    {
        Open();
    }
}

void
Upkeep::PlanBeacons()
{
    // A greedy colouring. For each node, the colours that it has to hear, and all that it hears.
    std::vector<uint64_t> wanted(m_links.size());
    std::vector<uint64_t> heard(m_links.size());
    std::vector<int> colours(m_nodes.size());
    for (uint32_t node = 0; node < m_nodes.size(); ++node)
    {
        if (!m_nodes[node]->IsParent())
        {
            continue;
        }
        const LinkLayer& link = *m_links[node];
        const Transceiver& radio = link.GetMac().GetTransceiver();
        const int loudDbm = link.GetMac().powerDbm + std::lround(m_environment.settings.captureDb);
        const auto& hearers =
            radio.GetMedium()->GetHearers(radio, std::min(loudDbm, POWER_OFFSET - 1));
        uint64_t taken = heard[node];
        for (const uint32_t neighbor : link.neighbors)
        {
            taken |= heard[neighbor];
        }
        for (const auto& hearer : hearers)
        {
            taken |= wanted[hearer.port->node];
        }
        colours[node] = ~taken ? std::countr_one(taken) : node % 64;
        for (const uint32_t neighbor : link.neighbors)
        {
            wanted[neighbor] |= uint64_t(1) << colours[node];
        }
        for (const auto& hearer : hearers)
        {
            heard[hearer.port->node] |= uint64_t(1) << colours[node];
        }
    }
    const int64_t count = std::ranges::max(colours) + 1;
    const int64_t first = m_timetable.contentionLength;
    m_windowLength = std::min(std::max(first + count * BEACON_TIME, MIN_WINDOW),
                              m_environment.settings.upkeepPeriodNs / 8);
    m_beaconsAt.resize(colours.size());
    std::ranges::transform(colours, m_beaconsAt.begin(), [&](int colour) {
        return first + colour * (m_windowLength - first) / count;
    });
}

void
Upkeep::Open()
{
    if (m_postponed)
    {
        m_overdue = true;
        return;
    }
    m_busy = true;
    if (std::exchange(m_timetable.beaconsStale, false))
    {
        PlanBeacons();
    }
    m_timetable.windowStart =
        NowNs() + m_environment.GetWakeTime() + m_environment.GetGuard(NowNs());
    m_timetable.windowEnd = m_timetable.windowStart + m_windowLength;
    for (uint32_t node = 0; node < m_nodes.size(); ++node)
    {
        m_links[node]->GetMac().Hold(Mac::UPKEEP);
        if (m_links[node]->IsAlive())
        {
            m_nodes[node]->OpenWindow(m_beaconsAt[node]);
        }
    }
    At(m_timetable.windowEnd, [this] { Close(); });
}

void
Upkeep::Close()
{
    for (uint32_t node = 0; node < m_nodes.size(); ++node)
    {
        m_links[node]->GetMac().Release(Mac::UPKEEP);
        if (m_links[node]->IsAlive())
        {
            m_nodes[node]->CloseWindow();
        }
    }
    if (!std::exchange(m_timetable.repairing, false))
    {
        End();
        return;
    }
    At(NowNs() + m_timetable.repairLength, [this] {
        for (const auto& node : m_nodes)
        {
            node->EndRepair();
        }
        End();
    });
}

void
Upkeep::End()
{
    // A late beacon would meet the first frames of the next call.
    if (std::ranges::any_of(m_nodes, [](const auto& node) { return node->IsSending(); }))
    {
        At(NowNs() + MILLISECOND, [this] { End(); });
        return;
    }
    m_busy = false;
    if (m_periodic)
    {
        m_environment.synchronised = NowNs();
        const int64_t period = m_environment.settings.upkeepPeriodNs;
        m_next += m_next > NowNs() ? 0 : ((NowNs() - m_next) / period + 1) * period;
        At(m_next, [this] { Open(); });
    }
    m_onDone(std::exchange(m_timetable.rerouted, false));
}

std::vector<int32_t>
Upkeep::GetParents() const
{
    std::vector<int32_t> parents;
    for (const auto& node : m_protocols)
    {
        const uint16_t parent = node->GetParent();
        const bool agreed = parent != NO_NODE && m_protocols[parent]->HasChild(parents.size());
        parents.push_back(agreed ? parent : -1);
    }
    return parents;
}

void
Upkeep::SetParents(std::span<const int32_t> parents)
{
    for (const auto& node : m_nodes)
    {
        node->SetIsParent(false);
    }
    m_timetable.beaconsStale = true;
    for (const int32_t parent : parents)
    {
        if (parent >= 0 && !m_nodes.empty())
        {
            m_nodes[parent]->SetIsParent(true);
        }
    }
}

std::vector<uint32_t>
Upkeep::GetDiscovered(uint32_t node) const
{
    std::vector<uint32_t> neighbors;
    for (const auto& [other, entry] : m_protocols[node]->GetTable().entries)
    {
        if (m_protocols[node]->IsNeighbor(other) && m_protocols[other]->IsNeighbor(node))
        {
            neighbors.push_back(other);
        }
    }
    return neighbors;
}

} // namespace ns3::wsn
