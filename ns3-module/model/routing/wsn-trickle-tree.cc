// SPDX-License-Identifier: GPL-2.0-only

#include "wsn-trickle-tree.h"

#include <utility>

namespace ns3::wsn
{

namespace
{

/// In a report, this bit of a node's number says that it is no longer below the sender.
constexpr uint16_t GONE = 0x8000;
/// In Trickle's shortest intervals. A beacon after so long a quiet is unlikely to meet others.
constexpr int64_t QUIET = 32;
/// With one after so long, a node also renews the routes that lead to it.
constexpr int64_t RENEWAL = 2048;
/// So long a node avoids routes through the one whose loss has cut it off.
constexpr int64_t BLAME = 12;

} // namespace

TrickleTree::TrickleTree(Environment* environment, Timetable* timetable, LinkLayer* link)
    : TreeProtocol(environment, timetable, link)
{
    if (environment->settings.tree >= TreeKind::HOPS)
    {
        link->routes = this;
    }
}

void
TrickleTree::EndSetUp()
{
    if (m_routing && !HasRoute())
    {
        m_adrift = 2;
        m_trickle.Reset();
    }
}

Phase
TrickleTree::GetPhase() const
{
    return m_timetable.settingUp ? PHASE_SETUP : HasRoute() ? PHASE_UPKEEP : PHASE_REPAIR;
}

void
TrickleTree::OnTrickle()
{
    // While a frame of its own still waits, the channel has no room for a beacon.
    if (m_link.IsAlive() && !(m_timetable.unplanned && IsSending()))
    {
        const int64_t quiet =
            (NowNs() - std::exchange(m_beaconAt, NowNs())) / m_timetable.minInterval;
        SendBeacon(quiet >= QUIET && !m_timetable.settingUp && !m_environment.settings.mobile);
        if (quiet >= RENEWAL)
        {
            Report(m_link.GetNode());
        }
    }
}

void
TrickleTree::OnBeacon(const Beacon&)
{
    ChooseSoon();
    // The beacon may be the parent's, and bring the route back.
    if (m_upward < 0)
    {
        At(0, [this] { GetUpward() != m_upward ? OnChange() : void(); });
    }
}

void
TrickleTree::OnAlarm()
{
    if (HasRoute())
    {
        m_trickle.InconsistentEvent();
    }
}

void
TrickleTree::OnRouteLost()
{
    for (auto& [node, neighbor] : m_table.entries)
    {
        neighbor = m_environment.settings.mobile ? Neighbor{neighbor.advertised} : neighbor;
    }
    OnChange();
    const int64_t blame = BLAME * m_timetable.minInterval;
    After(blame, 2 * blame, [this, lostAt = m_lostAt] {
        if (!HasRoute() && lostAt == m_lostAt)
        {
            m_adrift = 2;
            m_trickle.Reset();
            Choose();
        }
    });
}

void
TrickleTree::NoteMembership(bool joined)
{
    if (joined && m_routing)
    {
        m_adrift = 2;
        m_trickle.Reset();
    }
    else if (m_own.parent != NO_NODE)
    {
        DropParent();
        LoseRoute({});
    }
}

void
TrickleTree::NoteFrameFrom(uint16_t node)
{
    m_failures = node == m_own.parent ? 0 : m_failures;
}

void
TrickleTree::NoteUnicast(uint16_t node, Outcome outcome, bool)
{
    const bool counting = m_environment.settings.probingNs > 0;
    if (const auto entry = m_table.entries.find(node);
        counting && entry != m_table.entries.end() && outcome.status < Outcome::CHANNEL_BUSY)
    {
        entry->second.NoteAttempts(outcome.attempts, outcome.IsThrough());
        ChooseSoon();
    }
    if (node != m_own.parent || outcome.status >= Outcome::CHANNEL_BUSY)
    {
        return;
    }
    // Single attempts fail whenever the network is busy, so only whole unicasts judge the link.
    Neighbor& parent = m_table.entries[node];
    if (outcome.IsThrough())
    {
        m_failures = 0;
        parent.acknowledged = counting || std::isnan(parent.acknowledged)
                                  ? parent.acknowledged
                                  : parent.acknowledged + (1 - parent.acknowledged) / 2;
        return;
    }
    if (!outcome.crowded && !counting)
    {
        parent.NoteUnicast(false);
    }
    if ((m_failures += outcome.GetBlame()) >= 4 * m_maxFailures)
    {
        GiveUpParent();
        LoseRoute(m_own.path);
    }
    else if (!outcome.crowded && !std::exchange(m_probing, true))
    {
        const int64_t backoff = m_link.GetBackoff(m_failures, outcome);
        After(backoff / 2, 2 * backoff, [this] {
            m_probing = false;
            if (m_failures > 0 && m_own.parent != NO_NODE && m_link.IsAlive())
            {
                Send(LinkHeader::JOIN, m_own.parent, m_own);
            }
        });
    }
}

void
TrickleTree::Probe()
{
    // The best offer among those that are not fresh; or, every other time, the stalest.
    const bool byAge = m_random() % 2;
    const auto rank = [byAge](const auto& entry) {
        const Neighbor& neighbor = entry.second;
        return std::pair(neighbor.IsFresh(),
                         byAge ? neighbor.sampledAt : neighbor.advertised.cost + neighbor.GetEtx());
    };
    if (MaySend() && !m_table.entries.empty())
    {
        Send(LinkHeader::BEACON, std::ranges::min_element(m_table.entries, {}, rank)->first, m_own);
    }
    const int64_t period = m_environment.settings.probingNs;
    m_link.IsAlive() ? After(period / 2, 3 * period / 2, [this] { Probe(); }) : void();
}

// The routes downwards

std::vector<uint32_t>
TrickleTree::GetChildren() const
{
    std::vector<uint32_t> children;
    for (const auto& [node, child] : m_children)
    {
        children.push_back(node);
    }
    return children;
}

int32_t
TrickleTree::GetDownward(uint32_t node) const
{
    const auto entry = m_below.find(node);
    return HasChild(node) ? node : entry == m_below.end() ? -1 : entry->second.back();
}

void
TrickleTree::NoteBelow(uint32_t node, uint32_t neighbor, bool lies)
{
    if (lies && HasChild(neighbor) && node != m_link.GetNode())
    {
        std::erase(m_below[node], neighbor);
        m_below[node].push_back(neighbor);
        Report(node);
    }
    else if (const auto entry = m_below.find(node); !lies && entry != m_below.end() &&
                                                    std::erase(entry->second, neighbor) &&
                                                    entry->second.empty())
    {
        m_below.erase(entry);
        Report(node);
    }
}

void
TrickleTree::Receive(const LinkHeader& header, ByteView body, uint16_t sender, double rssiDbm)
{
    if (header.type != LinkHeader::ROUTES)
    {
        return TreeProtocol::Receive(header, body, sender, rssiDbm);
    }
    for (size_t at = 0; at < body.size(); at += 2)
    {
        const uint16_t entry = body[at] | body[at + 1] << 8;
        NoteBelow(entry & ~GONE, sender, !(entry & GONE));
        if (entry == (sender | GONE) && m_children.erase(sender))
        {
            NoteChange();
        }
    }
}

void
TrickleTree::OnJoined(uint16_t former)
{
    // As by RPL's No-Path DAO. Beacons say the same, but are not acknowledged.
    if (const uint16_t entry = m_link.GetNode() | GONE; former != NO_NODE)
    {
        const Bytes body{uint8_t(entry), uint8_t(entry >> 8)};
        Enqueue(m_link.Compose(LinkHeader::ROUTES, former, body), {}, false);
    }
    if (m_environment.settings.probingNs > 0 && !std::exchange(m_probesLinks, true))
    {
        After(0, m_environment.settings.probingNs, [this] { Probe(); });
    }
    Report(m_link.GetNode());
    for (const auto& [node, child] : m_below)
    {
        Report(node);
    }
}

void
TrickleTree::OnChange()
{
    for (auto entry = m_below.begin(); entry != m_below.end();)
    {
        std::erase_if(entry->second, [this](uint16_t child) { return !HasChild(child); });
        entry =
            entry->second.empty() ? (Report(entry->first), m_below.erase(entry)) : std::next(entry);
    }
    if (std::exchange(m_upward, GetUpward()) < 0 && !m_unreported.empty())
    {
        Report(*m_unreported.begin());
    }
    m_link.NoteRoutesChanged();
    m_timetable.onChange();
}

void
TrickleTree::Report(uint16_t node)
{
    if (m_isRoot)
    {
        return;
    }
    m_unreported.insert(node);
    if (!std::exchange(m_reporting, true))
    {
        After(m_timetable.minInterval / 2, 2 * m_timetable.minInterval, [this] { SendReports(); });
    }
}

void
TrickleTree::SendReports()
{
    m_reporting = GetUpward() >= 0 && !m_unreported.empty() && m_link.IsAlive();
    if (!m_reporting)
    {
        return;
    }
    std::vector<uint16_t> nodes;
    Bytes body;
    while (!m_unreported.empty() && body.size() < LinkHeader::MAX_BODY)
    {
        const uint16_t node =
            nodes.emplace_back(m_unreported.extract(m_unreported.begin()).value());
        const uint16_t entry =
            node | (m_below.contains(node) || node == m_link.GetNode() ? 0 : GONE);
        body.insert(body.end(), {uint8_t(entry), uint8_t(entry >> 8)});
    }
    m_timetable.lastChange = NowNs();
    const auto done = [this, nodes](Outcome outcome) {
        if (!outcome.IsThrough())
        {
            m_unreported.insert(nodes.begin(), nodes.end());
        }
        After(m_timetable.probeTime, 2 * m_timetable.minInterval, [this] { SendReports(); });
    };
    Enqueue(m_link.Compose(LinkHeader::ROUTES, m_own.parent, body), done, false);
}

} // namespace ns3::wsn
