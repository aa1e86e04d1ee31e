// SPDX-License-Identifier: GPL-2.0-only

#include "wsn-tree-protocol.h"

#include "ns3/double.h"
#include "ns3/log.h"
#include "ns3/uinteger.h"

#include <bit>
#include <utility>

namespace ns3::wsn
{

namespace
{

/// Trickle's interval grows from about 0.1 s to about half an hour.
constexpr uint8_t DOUBLINGS = 14;
/// The neighbours that one beacon reports on, in the set-up and in a window.
constexpr size_t SETUP_REPORTS = 24;
constexpr size_t WINDOW_REPORTS = 6;
/// How much better another parent must be, in the set-up and later.
constexpr double SETUP_HYSTERESIS = 0.5;
constexpr double HYSTERESIS = 1.5;
/// When hops are minimised, a link counts as one hop up to this ETX and down to this margin.
constexpr double ONE_HOP_ETX = 2;
constexpr double ONE_HOP_MARGIN_DB = -0.5;
/// A hop count that rises this often under one parent, never calm for long, is taken for a loop.
constexpr uint32_t MAX_HOP_RISES = 4;
constexpr int64_t ALARMS = 2;
/// A parent is gone after this many failed transmissions, or this many times the link's ETX.
constexpr uint32_t MIN_FAILURES = 12;
constexpr double FAILURES_PER_ETX = 8;
/// Where nodes move, a silent parent has most likely left, unless frames meet in shared cells.
constexpr uint32_t MOBILE_FAILURES = 3;
/// A reply may wait in a long queue, which asking again would only lengthen.
constexpr uint32_t JOIN_DOUBLINGS = 3;

} // namespace

NS_LOG_COMPONENT_DEFINE("WsnTreeProtocol");
NS_OBJECT_ENSURE_REGISTERED(TreeProtocol);

TypeId
TreeProtocol::GetTypeId()
{
    static TypeId tid =
        TypeId("ns3::wsn::TreeProtocol")
            .SetParent<Object>()
            .SetGroupName("Wsn")
            .AddAttribute("MaxChildren",
                          "The most children that a node takes.",
                          UintegerValue(~0U),
                          MakeUintegerAccessor(&TreeProtocol::m_maxChildren),
                          MakeUintegerChecker<uint32_t>())
            .AddAttribute("MinPdr",
                          "What a link must deliver, both ways, for its ends to be neighbours.",
                          DoubleValue(0.5),
                          MakeDoubleAccessor(&TreeProtocol::m_minPdr),
                          MakeDoubleChecker<double>(0, 1))
            .AddTraceSource("Parent",
                            "The node has another parent, or none.",
                            MakeTraceSourceAccessor(&TreeProtocol::m_parentTrace),
                            "ns3::wsn::TreeProtocol::ParentCallback");
    return tid;
}

TreeProtocol::TreeProtocol(Environment* environment, Timetable* timetable, LinkLayer* link)
    : m_environment(*environment),
      m_timetable(*timetable),
      m_link(*link),
      m_random(environment->settings.seed, Random::ROUTING, link->GetNode()),
      m_isRoot(link->GetNode() == environment->settings.root),
      m_trickle(TimeStep(timetable->minInterval), DOUBLINGS, 0)
{
    link->router = this;
    m_trickle.SetFunction(&TreeProtocol::OnTrickle, this);
}

bool
TreeProtocol::IsNeighbor(uint16_t node) const
{
    const auto entry = m_table.entries.find(node);
    return entry != m_table.entries.end() && entry->second.expected > 0 &&
           entry->second.GetInbound() >= m_minPdr && !std::isnan(entry->second.outbound);
}

// The timetable

void
TreeProtocol::BeginProbing()
{
    for (int64_t probe = 0; probe < Timetable::PROBES; ++probe)
    {
        const int64_t start = m_environment.GetWakeTime() + probe * m_timetable.probePeriod;
        After(start, start + m_timetable.probePeriod - m_timetable.probeTime, [this] {
            SendBeacon(true);
        });
    }
}

void
TreeProtocol::BeginRouting()
{
    m_table.ExpectAtLeast(m_timetable.joining ? 0 : Timetable::PROBES);
    m_routing = m_environment.settings.tree >= TreeKind::HOPS;
    m_own.cost = m_routing && m_isRoot ? 0 : m_own.cost;
    if (HasRoute())
    {
        m_trickle.Reset();
    }
}

void
TreeProtocol::RaiseAlarm(int64_t delay)
{
    // Siblings raise it together and may be hidden from each other, so once is not enough.
    for (int64_t repeat = 0; repeat < ALARMS; ++repeat)
    {
        const int64_t from = delay + 2 * repeat * m_timetable.urgent;
        After(from, from + m_timetable.urgent, [this] { SendBeacon(false); });
    }
}

// Frames

void
TreeProtocol::SendBeacon(bool counted, bool scheduled)
{
    if (!m_link.GetMac().GetTransceiver().joined)
    {
        return;
    }
    Beacon beacon = m_own;
    beacon.flags = (counted ? Beacon::COUNTED : 0) |
                   (IsRepairing() && !HasRoute() ? Beacon::ALARM : 0) |
                   (m_children.size() >= m_maxChildren ? Beacon::FULL : 0);
    Bytes body = beacon.Write();
    if (counted)
    {
        m_table.Report(body, m_timetable.settingUp ? SETUP_REPORTS : WINDOW_REPORTS);
    }
    const auto message = m_link.Compose(LinkHeader::BEACON, BROADCAST, body);
    message->sequence = m_sequence;
    m_sequence += counted;
    m_advertisedCost = m_own.cost;
    Enqueue(message, {}, scheduled);
}

void
TreeProtocol::Send(LinkHeader::Type type,
                   uint16_t addressee,
                   Beacon content,
                   std::function<void(Outcome)> done)
{
    Enqueue(m_link.Compose(type, addressee, content.Write()), std::move(done), false);
}

void
TreeProtocol::Enqueue(Ptr<Message> message, std::function<void(Outcome)> done, bool scheduled)
{
    message->row.phase = GetPhase();
    m_queued++;
    const auto counted = [this, done = std::move(done)](Outcome outcome) {
        m_queued--;
        if (done)
        {
            done(outcome);
        }
    };
    m_link.SendFragment(
        message, 0, false, counted, scheduled ? LinkLayer::SCHEDULED : LinkLayer::ALONE);
}

void
TreeProtocol::Receive(const LinkHeader& header, ByteView body, uint16_t sender, double rssiDbm)
{
    NoteFrameFrom(sender);
    if (header.type == LinkHeader::BEACON)
    {
        if (m_routing || m_timetable.settingUp)
        {
            const double marginDb = rssiDbm - m_environment.settings.sensitivityDbm;
            HearBeacon(sender,
                       m_table.Hear(m_link.GetNode(), sender, header.sequence, body, marginDb));
        }
    }
    else if (header.type == LinkHeader::JOIN)
    {
        HearJoin(sender, Beacon::Read(body));
    }
    else
    {
        HearReply(sender, Beacon::Read(body));
    }
}

void
TreeProtocol::HearBeacon(uint16_t sender, const Neighbor& neighbor)
{
    if (!m_routing)
    {
        return;
    }
    const Beacon& beacon = neighbor.advertised;
    OnBeacon(beacon);
    if (beacon.flags & Beacon::ALARM)
    {
        OnAlarm();
    }
    if (beacon.parent != m_link.GetNode())
    {
        const auto child = m_children.find(sender);
        if (child != m_children.end() && NowNs() > child->second.joinedAt + m_timetable.joinGrace)
        {
            m_children.erase(child);
            m_trickle.InconsistentEvent();
            NoteChange();
        }
    }
    else if (sender != m_own.parent && !Adopt(sender))
    {
        Reply(sender, false);
    }
    if (sender == m_own.parent)
    {
        FollowParent();
    }
    if (m_timetable.settingUp || !HasRoute())
    {
        ChooseSoon();
    }
}

bool
TreeProtocol::Adopt(uint16_t child)
{
    if (!HasChild(child))
    {
        if (m_children.size() >= m_maxChildren)
        {
            return false;
        }
        m_children[child] = {NowNs(), 0};
        NoteChange();
    }
    return true;
}

void
TreeProtocol::Reply(uint16_t child, bool accepted)
{
    Beacon reply = m_own;
    reply.flags = accepted ? Beacon::ACCEPTED : 0;
    Send(LinkHeader::JOIN_REPLY, child, reply);
}

void
TreeProtocol::HearJoin(uint16_t sender, const Beacon& request)
{
    // A request names the cost below which this node is worth joining.
    const bool keepAlive = request.parent == m_link.GetNode();
    const bool accepted = sender != m_own.parent &&
                          (keepAlive || (m_own.cost < request.cost && !m_own.Passes(sender))) &&
                          Adopt(sender);
    if (accepted && !keepAlive)
    {
        m_children[sender].joinedAt = NowNs();
    }
    if (!accepted || !keepAlive)
    {
        Reply(sender, accepted);
    }
}

void
TreeProtocol::HearReply(uint16_t sender, const Beacon& reply)
{
    const bool accepted = reply.flags & Beacon::ACCEPTED;
    m_table.NoteOffer(sender, reply);
    if (sender != m_joining)
    {
        if (sender == m_own.parent && !accepted)
        {
            DropParent();
            LoseRoute({});
        }
        return;
    }
    if (accepted)
    {
        NS_LOG_INFO("Node " << m_link.GetNode() << " has joined " << sender);
        const uint16_t former = std::exchange(m_own.parent, sender);
        m_parentTrace(sender);
        m_hopRises = m_failures = m_joinDoublings = 0;
        const double etx = std::min(m_table.entries[sender].GetCountedEtx(), MAX_ETX);
        m_maxFailures = m_environment.settings.mobile && m_timetable.unplanned
                            ? MOBILE_FAILURES
                            : std::max<uint32_t>(MIN_FAILURES, FAILURES_PER_ETX * etx);
        FollowParent();
        OnJoined(former);
        NoteChange();
        m_trickle.Reset();
    }
    EndJoin();
}

// The route

double
TreeProtocol::GetLinkCost(const Neighbor& neighbor) const
{
    const bool oneHop = m_environment.settings.tree == TreeKind::HOPS &&
                        neighbor.GetCountedEtx() <= ONE_HOP_ETX &&
                        neighbor.marginDb >= ONE_HOP_MARGIN_DB;
    // Among paths of as many hops, the ETX still decides.
    return oneHop ? 1 + neighbor.GetEtx() / 1000 : neighbor.GetEtx();
}

float
TreeProtocol::GetCostLimit(const Neighbor& neighbor) const
{
    const double hysteresis = m_timetable.settingUp ? SETUP_HYSTERESIS : HYSTERESIS;
    return m_own.cost - hysteresis - GetLinkCost(neighbor);
}

bool
TreeProtocol::IsSuspect(const Beacon& offer) const
{
    // If the first repair finds no way around the culprit, then perhaps only a link to it is gone.
    const bool blames = !HasRoute() && !m_own.path.empty() && m_adrift <= 1 &&
                        m_own.path[0] != m_environment.settings.root;
    return offer.Passes(m_link.GetNode()) || (blames && offer.Passes(m_own.path[0]));
}

void
TreeProtocol::ChooseSoon()
{
    if (!std::exchange(m_choosing, true))
    {
        // Waiting lets several offers come in, and the news of a lost route reach the children.
        After(m_timetable.minInterval / 2, m_timetable.minInterval, [this] {
            m_choosing = false;
            Choose();
        });
    }
}

void
TreeProtocol::Choose()
{
    if (m_isRoot || m_joining != NO_NODE || !MaySend())
    {
        return;
    }
    if (HasRoute())
    {
        FollowParent();
    }
    // No link costs less than 1. In a dense network this spares most walks through the table.
    if (m_table.GetLeastCost() >= m_own.cost - SETUP_HYSTERESIS - 1)
    {
        return;
    }
    double least = INFINITY;
    uint16_t best = NO_NODE;
    bool avoided = false;
    for (const auto& [node, neighbor] : m_table.entries)
    {
        const Beacon& offer = neighbor.advertised;
        const double cost = offer.cost + GetLinkCost(neighbor);
        if (cost < least && offer.cost < GetCostLimit(neighbor) && node != m_own.parent &&
            !IsSuspect(offer) && !(offer.flags & Beacon::FULL) && neighbor.heardAt >= m_lostAt &&
            neighbor.GetCountedEtx() <= MAX_ETX)
        {
            avoided |= neighbor.avoidUntil > NowNs();
            if (neighbor.avoidUntil <= NowNs())
            {
                least = cost;
                best = node;
            }
        }
    }
    if (best != NO_NODE)
    {
        Join(best);
    }
    else if (avoided && (m_timetable.settingUp || !HasRoute()))
    {
        ChooseSoon();
    }
}

void
TreeProtocol::Join(uint16_t candidate)
{
    m_joining = candidate;
    m_joinReason = m_timetable.settingUp ? Mac::SETUP : IsRepairing() ? Mac::REPAIR : Mac::UPKEEP;
    m_link.GetMac().Hold(m_joinReason);
    Send(LinkHeader::JOIN, candidate, {.cost = GetCostLimit(m_table.entries[candidate])});
    const uint32_t attempts = m_link.GetMac().GetMaxAttempts();
    const int64_t timeout = m_link.GetMac().GetHopBound(candidate, 2, attempts) << m_joinDoublings;
    m_joinTimeout = m_link.GetClock().After(timeout, [this] {
        m_joinDoublings += m_joinDoublings < JOIN_DOUBLINGS && m_timetable.unplanned;
        m_table.entries[m_joining].NoteUnicast(false);
        EndJoin();
    });
}

void
TreeProtocol::EndJoin()
{
    m_joinTimeout.Cancel();
    m_link.GetMac().Release(m_joinReason);
    const uint16_t candidate = std::exchange(m_joining, NO_NODE);
    if (candidate != m_own.parent)
    {
        m_table.entries[candidate].avoidUntil = NowNs() + 2 * m_timetable.minInterval;
        if (m_timetable.settingUp || !HasRoute())
        {
            ChooseSoon();
        }
    }
}

void
TreeProtocol::FollowParent()
{
    const Neighbor& parent = m_table.entries[m_own.parent];
    const uint16_t hops = parent.advertised.hops + 1;
    if (!std::isfinite(parent.advertised.cost))
    {
        LoseRoute(parent.advertised.path);
        return;
    }
    if (hops > m_own.hops)
    {
        m_hopRises = NowNs() - m_risenAt > m_timetable.calm ? 1 : m_hopRises + 1;
        m_risenAt = NowNs();
    }
    if (m_hopRises > MAX_HOP_RISES || parent.advertised.Passes(m_link.GetNode()))
    {
        DropParent();
        LoseRoute({});
        return;
    }
    m_own.cost = parent.advertised.cost + std::min(GetLinkCost(parent), 2 * MAX_ETX);
    m_own.path.assign(1, m_own.parent);
    const auto& above = parent.advertised.path;
    m_own.path.insert(m_own.path.end(),
                      above.begin(),
                      above.begin() + std::min(above.size(), Beacon::MAX_ANCESTORS - 1));
    m_adrift = 0;
    const double threshold = m_timetable.settingUp ? SETUP_HYSTERESIS : HYSTERESIS;
    if (std::exchange(m_own.hops, hops) != hops ||
        !(std::abs(m_own.cost - m_advertisedCost) < threshold))
    {
        m_trickle.InconsistentEvent();
    }
    if (!std::exchange(m_everRouted, true))
    {
        m_timetable.lastFirstRoute = NowNs();
    }
}

void
TreeProtocol::GiveUpParent()
{
    m_table.entries[m_own.parent].acknowledged = 1 / (2 * MAX_ETX);
    const uint16_t culprit = std::exchange(m_own.parent, NO_NODE);
    m_own.path = {culprit};
    DropParent();
}

void
TreeProtocol::DropParent()
{
    m_parentTrace(m_own.parent = NO_NODE);
    NoteChange();
}

void
TreeProtocol::LoseRoute(std::vector<uint16_t> culprit)
{
    if (!HasRoute())
    {
        return;
    }
    // The children may have missed the news, so offers from before now are not to be trusted.
    m_own.cost = INFINITY;
    m_own.path = std::move(culprit);
    m_adrift = 1;
    m_lostAt = NowNs();
    OnRouteLost();
    m_trickle.Reset();
    if (MaySend())
    {
        RaiseAlarm(0);
    }
}

void
TreeProtocol::NoteChange()
{
    m_timetable.rerouted = m_timetable.beaconsStale = true;
    m_timetable.lastChange = NowNs();
    OnChange();
}

} // namespace ns3::wsn
