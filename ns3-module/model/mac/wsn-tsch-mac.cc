// SPDX-License-Identifier: GPL-2.0-only

#include "wsn-tsch-mac.h"

#include "ns3/wsn-attribute.h"

namespace ns3::wsn
{

NS_OBJECT_ENSURE_REGISTERED(TschMac);

TypeId
TschMac::GetTypeId()
{
    static TypeId tid = [] {
        TypeId tid = TypeId("ns3::wsn::TschMac")
                         .SetParent<DutyCycledMac>()
                         .SetGroupName("Wsn")
                         .AddConstructor<TschMac>();
        const auto add = [&](auto... parts) { AddSetting<TschMac>(tid, parts...); };
        add("Schedule", &TschMac::schedule, "orchestra, minimal or dedicated.");
        add("SlotUs", &TschMac::slotUs, "The length of a slot: 10000 or 15000.");
        add("RxWaitUs", &TschMac::rxWaitUs, "The window in which a frame may begin.");
        add("OnFromSlotStart", &TschMac::onFromSlotStart, "Whether the radio is on throughout.");
        add("DetectUs", &TschMac::detectUs, "How long it takes to see that no frame has come.");
        add("UnicastOffsets",
            &TschMac::unicastOffsets,
            "Orchestra's channel offsets, with commas.");
        add("Storing", &TschMac::storing, "Whether Orchestra has TX cells for relatives alone.");
        add("Downlink", &TschMac::downlink, "Whether nodes listen to any but their children.");
        add("OnlyRootBeacons", &TschMac::onlyRootBeacons, "Whether the root alone sends beacons.");
        add("LearnedKeepaliveS",
            &TschMac::learnedKeepaliveS,
            "KeepaliveS once the drift is known.");
        add("Channels", &TschMac::channels, "The hopping sequence, with commas.");
        add("SlotsMinimal", &TschMac::slotsMinimal, "The length of the minimal slotframe.");
        add("SlotsEb", &TschMac::slotsEb, "That of Orchestra's for beacons.");
        add("SlotsUnicast", &TschMac::slotsUnicast, "That of Orchestra's for unicasts.");
        add("SlotsCommon", &TschMac::slotsCommon, "That of Orchestra's common one.");
        add("SlotsOwned", &TschMac::slotsOwned, "That of the one in which each node owns a cell.");
        add("SenderBased", &TschMac::senderBased, "Whether Orchestra's cells are the senders'.");
        add("BroadcastCells",
            &TschMac::broadcastCells,
            "Whether neighbours listen in owned cells.");
        add("BroadcastDoze", &TschMac::broadcastDoze, "They do so once in so many slotframes.");
        add("MaxAttempts", &TschMac::maxAttempts, "The attempts at a unicast.");
        add("MaxBackoffExponent", &TschMac::maxBackoffExponent, "macMaxBe.");
        add("QueueFrames", &TschMac::queueFrames, "The frames that the MAC holds.");
        add("BurstFrames", &TschMac::burstFrames, "The most unicasts in consecutive slots.");
        add("EbPeriodS", &TschMac::ebPeriodS, "The longest time between beacons; 0 for none.");
        add("ScanDwellS", &TschMac::scanDwellS, "How long a scan stays on a channel.");
        add("StartJoined", &TschMac::startJoined, "Whether nodes need no first scan.");
        add("KeepaliveS", &TschMac::keepaliveS, "The silence before a keep-alive; 0 for none.");
        add("DesyncS", &TschMac::desyncS, "The silence before a node leaves; 0 for never.");
        add("AdaptiveSync", &TschMac::adaptiveSync, "Whether nodes learn their drift.");
        return tid;
    }();
    return tid;
}

void
TschMac::Install(const Context& context)
{
    DutyCycledMac::Install(context);
    m_schedule.emplace(*this, context);
    m_seed = context.settings.seed;
    m_isRoot = m_transceiver->node == context.settings.root;
    m_isSink = m_transceiver->node == context.sensors;
    m_timeslot =
        slotUs < 15'000
            ? Timeslot{2120 * MICROSECOND, 1000 * MICROSECOND, 800 * MICROSECOND, 400 * MICROSECOND}
            : Timeslot{
                  4000 * MICROSECOND, 4000 * MICROSECOND, 3600 * MICROSECOND, 800 * MICROSECOND};
    const int64_t halfWait = rxWaitUs * MICROSECOND / 2;
    const int64_t early = onFromSlotStart ? m_timeslot.txOffset : halfWait;
    m_frameOffset = TURNAROUND_TIME + early;
    m_wakeUps.AddStep(State::WAKE, m_transceiver->GetWakeTime());
    m_wakeUps.AddStep(State::TURNAROUND, TURNAROUND_TIME);
    m_wakeUps.AddStep(State::LISTEN, early + halfWait);
    m_wakeUps.AddStep(State::TURNAROUND, detectUs * MICROSECOND + onFromSlotStart * SYNC_TIME);
}

int64_t
TschMac::GetHopBound(int32_t addressee, uint32_t frames, uint32_t attempts) const
{
    const TschSchedule::Cell cell = m_schedule->GetTxCell(addressee, false);
    int64_t cells = 1;
    for (int32_t attempt = 2; attempt <= int32_t(attempts) && addressee != BROADCAST; ++attempt)
    {
        cells += cell.IsShared() ? 1 << std::min(attempt, maxBackoffExponent) : 1;
    }
    return (frames * cells * cell.length + 1) * slotUs * MICROSECOND;
}

int64_t
TschMac::GetHopTime() const
{
    const int64_t unicast = schedule == "orchestra" ? slotsUnicast : 0;
    return std::max(m_schedule->GetCommonCell().length, unicast) * slotUs * MICROSECOND;
}

int64_t
TschMac::GetRoundTime(size_t neighbors) const
{
    return broadcastCells ? 2 * (GetHopBound(BROADCAST, 1, 1) + GetHopTime())
                          : Mac::GetRoundTime(neighbors);
}

// The queue

void
TschMac::Enqueue(MacFrame frame)
{
    if (!m_transceiver->alive)
    {
        return;
    }
    m_held += !m_queue.emplace_back(std::move(frame), ++m_sequence).IsOwn();
    m_stage == SCANNING ? StepAt(0, [this] { Scan(); }) : Replan();
}

void
TschMac::EnqueueOwn(Kind kind, int32_t addressee, std::function<void(Outcome)> done)
{
    const auto message = Create<MessageTag>();
    message->kind = kind;
    message->row.message = NO_MESSAGE;
    message->row.sender = m_transceiver->node;
    message->row.addressee = addressee;
    message->row.phase = m_settingUp ? PHASE_SETUP : PHASE_UPKEEP;
    message->addressees =
        addressee == BROADCAST ? m_relations.children : std::vector{uint32_t(addressee)};
    Enqueue({addressee, powerDbm, false, false, false, 0, {}, message, 0, std::move(done)});
}

void
TschMac::Dequeue(std::list<Queued>::iterator queued, Outcome::Status status)
{
    const Queued gone = std::move(*queued);
    m_queue.erase(queued);
    m_held -= !gone.IsOwn();
    // Without carrier sense a full cell looks like a dead neighbour, until its keep-alive is due.
    const auto heard = m_heardAt.find(gone.frame.addressee);
    const bool alive = heard != m_heardAt.end() && heard->first != m_timeSource &&
                       NowNs() - heard->second < 1.5 * learnedKeepaliveS * SECOND;
    Report(gone.frame, {status, gone.attempts, gone.contended || alive});
}

// Slots

void
TschMac::Replan()
{
    if (m_stage != RESTING)
    {
        return;
    }
    // A wake-up that has begun runs to its end.
    const int64_t asn = m_wakeUps.GetSlotFrom(NowNs()) - 1;
    if (const int64_t end = m_wakeUps.GetTime(asn) + m_wakeUps.GetLength();
        asn >= m_plan.first && asn < m_plan.last && end > NowNs() &&
        m_wakeUps.GetActive(asn) == asn)
    {
        return StepAt(end, [this] { Plan(NowNs()); });
    }
    Plan(std::min(NowNs(), m_plan.wakeAt) + m_transceiver->GetWakeTime());
}

void
TschMac::Plan(int64_t earliest)
{
    if (m_leaveDue)
    {
        return Leave();
    }
    if (std::exchange(m_scheduleStale, false))
    {
        Follow({});
        if (m_periods.empty())
        {
            const int64_t asn = m_wakeUps.GetSlotFrom(NowNs());
            m_wakeUps.origin = m_wakeUps.GetTime(asn);
            m_wakeUps.originSlot = asn;
            m_wakeUps.period = clock.GetTrueLength(slotUs * MICROSECOND);
        }
        m_schedule->Set(m_relations, m_timeSource);
        m_wakeUps.SetSlotframes(m_schedule->GetListening());
    }
    m_stage = RESTING;
    m_step.Cancel();
    // A sender goes on later in its slot than a receiver. Nodes that would tie send in their order.
    const int64_t later = onFromSlotStart ? 0 : m_frameOffset - TURNAROUND_TIME;
    const int64_t first = std::max(m_asn + 1, m_wakeUps.GetSlotFrom(NowNs() - later));
    const int64_t ready = std::max(first, m_wakeUps.GetSlotFrom(earliest - later));

    std::tuple<int64_t, int, int> best{NEVER, 0, 0};
    auto chosen = m_queue.end();
    TschSchedule::Cell chosenCell{};
    for (auto queued = m_queue.begin(); queued != m_queue.end(); ++queued)
    {
        const int32_t addressee = queued->frame.addressee;
        auto cell = queued->IsEb() ? m_schedule->GetEbCell()
                                   : m_schedule->GetTxCell(addressee, queued->frame.forming);
        if (addressee != BROADCAST &&
            std::any_of(m_queue.begin(), queued, [&](const Queued& other) {
                return other.frame.addressee == addressee;
            }))
        {
            continue;
        }
        const auto backoff = cell.IsShared() ? m_backoffs.find(addressee) : m_backoffs.end();
        int64_t asn = m_schedule->GetNext(
            cell, backoff == m_backoffs.end() ? ready : std::max(ready, backoff->second.untilAsn));
        const bool extra = m_extraTx.addressee == addressee && m_extraTx.asn >= ready &&
                           m_extraTx.asn <= asn && !queued->IsEb() &&
                           (addressee != BROADCAST || !queued->frame.forming);
        asn = extra ? m_extraTx.asn : asn;
        if (const std::tuple<int64_t, int, int> rank{asn,
                                                     extra ? -1 : cell.slotframe,
                                                     queued->IsEb()           ? 0
                                                     : addressee == BROADCAST ? 1
                                                                              : 2};
            rank < best)
        {
            best = rank;
            chosen = queued;
            chosenCell = cell;
        }
    }
    m_extraRx.erase(m_extraRx.begin(),
                    m_extraRx.lower_bound(std::max(first, m_wakeUps.GetSlotFrom(NowNs()))));

    Meter::Plan plan{.cycle = &m_wakeUps,
                     .first = std::max(first, m_wakeUps.GetSlotFrom(NowNs())),
                     .last = std::get<0>(best),
                     .cause = {GetPhase(), Purpose::DATA, Activity::IDLE_CELL}};
    int64_t on = NEVER;
    if (!m_extraRx.empty() && m_extraRx.begin()->first <= plan.last)
    {
        const auto [asn, channel] = *m_extraRx.begin();
        plan.last = asn;
        plan.wakeCause = plan.cause;
        StepAt(on = m_wakeUps.GetTime(asn), [this, asn, channel] {
            Unfollow();
            m_stage = BUSY;
            m_asn = asn;
            m_transceiver->TurnAround(m_plan.cause);
            StepAt(NowNs() + TURNAROUND_TIME, [this, channel] {
                m_stage = LISTENING;
                m_transceiver->SetChannel(channel);
                m_transceiver->Listen(m_plan.cause);
                StepAt(GetFrameTime(m_asn) + rxWaitUs * MICROSECOND / 2, [this] { OnWindowEnd(); });
            });
        });
    }
    else if (chosen != m_queue.end())
    {
        const int64_t asn = plan.last;
        const uint8_t channel = std::get<1>(best) < 0
                                    ? m_extraTx.channel
                                    : m_schedule->GetChannel(asn, chosenCell.channelOffset);
        plan.wakeCause = chosen->frame.GetCause(Activity::WAKE);
        StepAt(on = m_wakeUps.GetTime(asn) + later + m_transceiver->node % 1000,
               [=, this] { Transmit(chosen, chosenCell, asn, channel); });
    }
    plan.wakeAt = on == NEVER ? NEVER : on - m_transceiver->GetWakeTime();
    Follow(plan);
    m_transceiver->wakesAt = NowNs();
}

void
TschMac::OnSignal(const Transmission& signal)
{
    if (!signal.sender)
    {
        return;
    }
    if (m_stage == SCANNING && !m_transceiver->locked)
    {
        const int64_t dwell = clock.GetNow() / int64_t(scanDwellS * SECOND);
        m_transceiver->SetChannel(m_schedule->GetChannel(
            Random(m_seed, Random::SCAN, m_transceiver->node, dwell)() >> 8, 0));
    }
    else if (m_stage == RESTING)
    {
        const Window& window = GetWindow();
        m_transceiver->wakesAt = window.begin;
        if (window.begin <= NowNs() &&
            signal.channel == m_schedule->GetChannel(
                                  window.slot, m_schedule->GetRxCell(window.slot).channelOffset))
        {
            WatchUntil(NowNs() + 1);
        }
    }
}

void
TschMac::OnWindowBegin(const Window& window)
{
    m_stage = LISTENING;
    m_step.Cancel();
    m_asn = window.slot;
    m_transceiver->SetChannel(
        m_schedule->GetChannel(m_asn, m_schedule->GetRxCell(m_asn).channelOffset));
}

void
TschMac::OnWindowEnd()
{
    if (m_transceiver->locked)
    {
        return;
    }
    const int64_t detecting = m_wakeUps.steps.back().duration;
    if (detecting == 0)
    {
        return Plan(NowNs());
    }
    m_stage = BUSY;
    m_transceiver->TurnAround(m_plan.cause);
    m_transceiver->awake = false;
    StepAt(NowNs() + detecting, [this] { Plan(NowNs()); });
}

void
TschMac::Prepare(int64_t time, Cause cause, std::function<void()> action)
{
    const auto turnAround = [=, this] {
        Unfollow();
        m_transceiver->TurnAround(cause);
        StepAt(time, action);
    };
    m_stage = BUSY;
    onFromSlotStart ? turnAround() : Pause(time - TURNAROUND_TIME, cause, turnAround);
}

// Sending

void
TschMac::Transmit(std::list<Queued>::iterator queued,
                  TschSchedule::Cell cell,
                  int64_t asn,
                  uint8_t channel)
{
    Unfollow();
    m_stage = BUSY;
    m_asn = asn;
    m_sent = queued;
    m_sentCell = cell;
    m_acknowledged = false;
    m_transceiver->TurnAround(queued->frame.GetCause(Activity::BACKOFF));
    m_transceiver->SetChannel(channel);
    m_extraTx.count = m_extraTx.asn == asn ? m_extraTx.count + 1 : 1;
    StepAt(NowNs() + (onFromSlotStart ? m_frameOffset : TURNAROUND_TIME), [this] {
        const MacFrame& frame = m_sent->frame;
        const uint16_t node = m_transceiver->node;
        const bool more = frame.pending ||
                          std::any_of(std::next(m_sent), m_queue.end(), [&](const Queued& other) {
                              return other.frame.addressee == frame.addressee && !other.IsEb();
                          });
        m_announced =
            more && (frame.addressee != BROADCAST
                         ? m_extraTx.count < burstFrames
                         : broadcastDoze > 1 && m_sentCell.slotframe == TschSchedule::OWNED);
        m_sent->attempts++;
        m_transceiver->Send(m_sent->IsEb() ? EnhancedBeacon{node, m_asn, m_joinMetric}.Write()
                                           : DataFrame{m_sent->sequence,
                                                       uint16_t(frame.addressee),
                                                       node,
                                                       m_announced,
                                                       frame.GetMsdu()}
                                                 .Write(VERSION_2015),
                            frame.BeginAttempt(m_asn));
    });
}

void
TschMac::OnSent(const FrameTag& tag)
{
    const Cause cause = tag.GetCause().With(Activity::ACK);
    if (tag.row.kind == Kind::ACK)
    {
        return Plan(NowNs());
    }
    if (tag.row.addressee == BROADCAST)
    {
        // Its receivers get it first, in this same instant.
        return StepAt(0, [this] { Conclude(); });
    }
    Prepare(NowNs() + m_timeslot.rxAckDelay, cause, [this, cause] {
        m_stage = AWAITING_ACK;
        m_transceiver->Listen(cause);
        StepAt(NowNs() + m_timeslot.ackWait,
               [this] { m_transceiver->locked ? void() : Conclude(); });
    });
}

void
TschMac::Conclude()
{
    const MacFrame& frame = m_sent->frame;
    const int32_t addressee = frame.addressee;
    const bool through = addressee == BROADCAST || m_acknowledged;
    m_stage = BUSY;
    if (through && m_announced && addressee == BROADCAST)
    {
        const int64_t asn =
            m_schedule->GetNext(m_schedule->GetOwnedCell(m_transceiver->node, false), m_asn + 1);
        m_extraTx = {asn, m_schedule->GetChannel(asn, m_sentCell.channelOffset), addressee, 0};
    }
    else if (through && m_announced)
    {
        m_extraTx = {m_asn + 1, m_transceiver->channel, addressee, m_extraTx.count};
    }
    if (through && m_sentCell.IsShared())
    {
        m_backoffs.erase(addressee);
    }
    else if (m_sentCell.IsShared())
    {
        Backoff& backoff = m_backoffs[addressee];
        backoff.exponent = std::min<uint32_t>(backoff.exponent + 1, maxBackoffExponent);
        backoff.untilAsn =
            m_schedule->Skip(m_sentCell, m_asn + 1, m_random.GetTime(0, 1 << backoff.exponent));
    }
    if (through || m_sent->attempts == maxAttempts)
    {
        Dequeue(m_sent,
                !through                 ? Outcome::NO_ACK
                : addressee == BROADCAST ? Outcome::SENT
                                         : Outcome::ACKNOWLEDGED);
    }
    Plan(NowNs());
}

// Receiving

void
TschMac::OnFrame(ByteView psdu, double rssiDbm, const FrameTag& tag)
{
    const int64_t start = NowNs() - GetAirtime(psdu.size());
    const uint16_t node = m_transceiver->node;
    const int type = psdu[0] & FRAME_TYPE;
    if (type == ACK_FRAME && m_stage == AWAITING_ACK)
    {
        const auto ack = EnhancedAck::Read(psdu);
        m_acknowledged = ack.addressee == node && ack.sequence == m_sent->sequence;
        m_sent->contended |= !m_acknowledged;
        if (m_acknowledged && m_sent->frame.addressee == m_timeSource)
        {
            Synchronise(std::clamp(ack.correctionUs, -rxWaitUs / 4, rxWaitUs / 4) * MICROSECOND);
        }
    }
    else if (type == BEACON_FRAME && m_stage != AWAITING_ACK)
    {
        HearBeacon(EnhancedBeacon::Read(psdu), start);
    }
    else if (const auto frame = DataFrame::Read(psdu, node))
    {
        if (m_stage == LISTENING)
        {
            const int64_t error = GetError(start);
            m_heardAt[frame->sender] = start;
            frame->sender == m_timeSource ? Synchronise(error) : void();
            if (!frame->IsBroadcast())
            {
                m_ackDue.emplace(
                    EnhancedAck{frame->sequence, frame->sender, int32_t(-error / MICROSECOND)},
                    DescribeAck(tag));
            }
            if (frame->pending && frame->IsBroadcast())
            {
                const auto cell = m_schedule->GetOwnedCell(frame->sender, false);
                const int64_t asn = m_schedule->GetNext(cell, m_asn + 1);
                m_extraRx[asn] = m_schedule->GetChannel(asn, cell.channelOffset);
            }
            else if (frame->pending)
            {
                m_extraRx[m_asn + 1] = m_transceiver->channel;
            }
        }
        if (!frame->msdu.empty())
        {
            m_user->OnFrame(frame->sender, frame->IsBroadcast(), frame->msdu, rssiDbm);
        }
    }
}

void
TschMac::OnFrameEnd()
{
    if (m_stage == AWAITING_ACK)
    {
        Conclude();
    }
    else if (const auto due = std::exchange(m_ackDue, {}))
    {
        Prepare(NowNs() + m_timeslot.txAckDelay, due->second.GetCause(), [this, due] {
            m_transceiver->Send(due->first.Write(), due->second);
        });
    }
    else if (m_stage == LISTENING)
    {
        Plan(NowNs());
    }
}

void
TschMac::DoDispose()
{
    m_queue.clear();
    DutyCycledMac::DoDispose();
}

} // namespace ns3::wsn
