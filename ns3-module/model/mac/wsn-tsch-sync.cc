// SPDX-License-Identifier: GPL-2.0-only

// How a TSCH node joins, keeps time and leaves.

#include "wsn-tsch-mac.h"

#include "ns3/log.h"

#include <numeric>

namespace ns3::wsn
{

NS_LOG_COMPONENT_DEFINE("WsnTschMac");

namespace
{

/// Frames are stamped by a crystal of 32768 Hz.
constexpr double TICK = SECOND / 32768.0;
// From Contiki-NG's tsch-adaptive-timesync.c.
constexpr int64_t MIN_STRETCH = 4 * SECOND;
constexpr size_t ESTIMATES = 8;
/// A scan misses a neighbour's beacons on so many rounds of the channels once in 100,000 times.
constexpr double SCAN_ROUNDS = 10;
constexpr double MAX_JOIN_BOUND_S = 86'400;

int64_t
Stamp(int64_t time)
{
    return std::llround(std::round(double(time) / TICK) * TICK);
}

} // namespace

void
TschMac::Start(int32_t timeSource)
{
    if ((!startJoined || NowNs() > 0) && !m_isRoot && !m_isSink)
    {
        return Scan();
    }
    // Slot 0 begins when all radios can be ready for it. A root that starts again goes on counting,
    // as the sink beside it has.
    const int64_t first = slotUs * MICROSECOND + m_timeslot.txOffset;
    const double length = clock.GetTrueLength(slotUs * MICROSECOND);
    const int64_t asn = std::ceil(double(NowNs()) / length);
    Join(asn, first + int64_t(double(asn) * length), m_isRoot || m_isSink ? -1 : timeSource);
    Plan(NowNs());
}

void
TschMac::BeginSetUp()
{
    DutyCycledMac::BeginSetUp();
    m_stage == SCANNING && m_transceiver->alive ? Scan() : void();
}

void
TschMac::EndSetUp()
{
    DutyCycledMac::EndSetUp();
    m_stage == SCANNING && m_transceiver->alive ? Scan() : void();
}

int64_t
TschMac::GetJoinBound() const
{
    const double beaconS = std::max(ebPeriodS, m_schedule->GetEbCell().length * slotUs * 1e-6);
    return startJoined
               ? 0
               : std::min(SCAN_ROUNDS * m_schedule->CountChannels() * beaconS, MAX_JOIN_BOUND_S) *
                     SECOND;
}

void
TschMac::SetRelations(const Relations& relations)
{
    if (relations == m_relations)
    {
        return;
    }
    const bool newParent = relations.parent >= 0 && relations.parent != m_relations.parent;
    const bool newRoute = relations.routed && !m_relations.routed;
    m_relations = relations;
    m_scheduleStale = true;
    if (m_stage != SCANNING && m_transceiver->alive)
    {
        newParent ? SetTimeSource(relations.parent) : void();
        newRoute ? SendBeaconAfter(0) : void();
        Replan();
    }
}

// Joining and leaving

void
TschMac::Scan()
{
    Unfollow();
    m_stage = SCANNING;
    m_transceiver->joined = false;
    m_transceiver->wakesAt = 0;
    const Cause cause{m_settingUp ? PHASE_SETUP : PHASE_REPAIR, Purpose::UPKEEP, Activity::SCAN};
    m_transceiver->listening ? m_transceiver->SetCause(cause) : m_transceiver->Listen(cause);
    for (size_t count = m_queue.size(); count > 0; --count)
    {
        Dequeue(m_queue.begin(), Outcome::NOT_JOINED);
    }
}

void
TschMac::Join(int64_t asn, int64_t frameTime, int32_t timeSource)
{
    NS_LOG_INFO("Node " << m_transceiver->node << " joins");
    m_stage = LISTENING;
    m_step.Cancel();
    m_transceiver->joined = true;
    m_joinedAt = m_joinedAt < 0 ? NowNs() : m_joinedAt;
    m_asn = frameTime > NowNs() ? asn - 1 : asn;
    m_wakeUps.origin = frameTime - m_frameOffset;
    m_wakeUps.originSlot = asn;
    m_wakeUps.period = clock.GetTrueLength(slotUs * MICROSECOND);
    m_scheduleStale = true;
    m_spareSource = m_timeSource = -1;
    m_synchronisedAt = NowNs();
    SetTimeSource(m_relations.parent >= 0 ? m_relations.parent : timeSource);
    SendBeaconAfter(0);
}

void
TschMac::Leave()
{
    NS_LOG_INFO("Node " << m_transceiver->node << " leaves");
    m_leaveDue = false;
    m_timeSource = -1;
    m_step.Cancel();
    m_syncEvent.Cancel();
    m_beaconEvent.Cancel();
    m_backoffs.clear();
    m_extraRx.clear();
    m_extraTx = {};
    Scan();
    m_user->OnMembership(false);
}

void
TschMac::SendBeaconAfter(double least)
{
    m_beaconEvent.Cancel();
    if (ebPeriodS == 0 || m_isSink || (onlyRootBeacons && !m_isRoot))
    {
        return;
    }
    m_beaconEvent =
        clock.After(m_random.GetTime(least * ebPeriodS * SECOND, ebPeriodS * SECOND), [this] {
            if (m_transceiver->alive && m_relations.routed)
            {
                if (std::ranges::none_of(m_queue, &Queued::IsEb))
                {
                    EnqueueOwn(Kind::ENHANCED_BEACON, BROADCAST, [](Outcome) {});
                }
                SendBeaconAfter(0.75);
            }
        });
}

void
TschMac::HearBeacon(const EnhancedBeacon& beacon, int64_t start)
{
    if (m_stage == SCANNING)
    {
        // Without a tree protocol to find it a better time source, a node waits for a good one.
        const auto& [parent, children, neighbors, routed] = m_relations;
        if (parent >= 0 ? parent != beacon.sender
                        : routed && !neighbors.empty() &&
                              !std::ranges::binary_search(neighbors, beacon.sender))
        {
            return;
        }
        Join(beacon.asn, Stamp(start), beacon.sender);
        m_joinMetric = std::min(beacon.joinMetric + 1, 255);
        m_user->OnMembership(true);
    }
    else if (beacon.sender == m_timeSource)
    {
        m_joinMetric = std::min(beacon.joinMetric + 1, 255);
        // A node that has slipped by whole slots takes the beacon's word for the ASN by joining
        // anew.
        m_leaveDue |= beacon.asn != m_asn;
        Synchronise(GetError(start));
    }
    else if (beacon.joinMetric < m_joinMetric)
    {
        m_spareSource = beacon.sender;
    }
}

// Keeping time

void
TschMac::SetTimeSource(int32_t node)
{
    if (node == m_timeSource)
    {
        return;
    }
    // A node that has kept its own time so far has missed nothing.
    m_synchronisedAt = std::exchange(m_timeSource, node) < 0 ? NowNs() : m_synchronisedAt;
    m_scheduleStale = true;
    m_learningAsn = -1;
    m_periods.clear();
    m_estimates = 0;
    PostponeKeepAlive();
    CheckSync();
}

int64_t
TschMac::GetError(int64_t start) const
{
    return Stamp(start - GetFrameTime(m_asn));
}

void
TschMac::Synchronise(int64_t shift)
{
    m_wakeUps.origin = m_wakeUps.GetTime(m_asn) + shift;
    m_wakeUps.originSlot = m_asn;
    const bool first = m_learningAsn < 0;
    if (adaptiveSync && (first || (m_asn - m_learningAsn) * slotUs * MICROSECOND >= MIN_STRETCH))
    {
        const int64_t length = m_wakeUps.origin - std::exchange(m_learningTime, m_wakeUps.origin);
        const int64_t slots = m_asn - std::exchange(m_learningAsn, m_asn);
        if (!first)
        {
            m_periods.push_back(double(length) / double(slots));
            ++m_estimates > ESTIMATES ? m_periods.pop_front() : void();
            m_wakeUps.period = std::reduce(m_periods.begin(), m_periods.end()) / m_periods.size();
        }
    }
    m_synchronisedAt = NowNs();
    PostponeKeepAlive();
}

void
TschMac::PostponeKeepAlive()
{
    const int64_t wait =
        (m_estimates > ESTIMATES ? std::max(keepaliveS, learnedKeepaliveS) : keepaliveS) * SECOND;
    m_keepAliveAt = keepaliveS > 0 ? NowNs() + m_random.GetTime(0.9 * wait, wait) : NEVER;
}

void
TschMac::CheckSync()
{
    m_syncEvent.Cancel();
    if (m_timeSource < 0 || !m_transceiver->alive)
    {
        return;
    }
    const int64_t leaveAt = desyncS > 0 ? m_synchronisedAt + int64_t(desyncS * SECOND) : NEVER;
    if (NowNs() >= leaveAt)
    {
        m_leaveDue = true;
        m_syncEvent = At(0, [this] { m_transceiver->alive ? Replan() : void(); });
        return;
    }
    if (NowNs() >= m_keepAliveAt)
    {
        PostponeKeepAlive();
        if (std::ranges::count(m_queue, m_timeSource, [](const Queued& queued) {
                return queued.frame.addressee;
            }) == 0)
        {
            EnqueueOwn(
                Kind::KEEP_ALIVE, m_timeSource, [this, source = m_timeSource](Outcome outcome) {
                    if (outcome.status == Outcome::NO_ACK && source == m_timeSource &&
                        m_spareSource >= 0)
                    {
                        SetTimeSource(std::exchange(m_spareSource, -1));
                    }
                    m_user->OnKeepAlive(source, outcome);
                });
        }
    }
    if (const int64_t next = std::min(leaveAt, m_keepAliveAt); next < NEVER)
    {
        m_syncEvent = At(next, [this] { CheckSync(); });
    }
}

} // namespace ns3::wsn
