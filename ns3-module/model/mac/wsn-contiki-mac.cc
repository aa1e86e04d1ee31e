// SPDX-License-Identifier: GPL-2.0-only

#include "wsn-contiki-mac.h"

#include "ns3/log.h"
#include "ns3/wsn-attribute.h"

namespace ns3::wsn
{

NS_LOG_COMPONENT_DEFINE("WsnContikiMac");
NS_OBJECT_ENSURE_REGISTERED(ContikiMac);

namespace
{

// From Contiki's core/net/mac/contikimac/contikimac.c and phase.c, at 32768 ticks a second.
constexpr int64_t CCAS_BEFORE_TRAIN = 6;
constexpr int64_t PAUSE = 397 * MICROSECOND;
constexpr int64_t ACK_WAIT = 641 * MICROSECOND;
constexpr int64_t BURST_WAIT = 31'250 * MICROSECOND;
/// A train outlasts the period by four times this and the gap after a CCA.
constexpr int64_t NOMINAL_CCA = 122'250;
constexpr int64_t SAMPLE_TIME = 610 * MICROSECOND;
constexpr int64_t SILENT_SAMPLES = 6;
constexpr int64_t FAST_SLEEP_SAMPLE = 10;
constexpr int64_t MAX_LISTEN = 12'500 * MICROSECOND;
constexpr int32_t MAX_LOCKED_RATE_HZ = 32;
constexpr uint32_t MAX_MISSES = 16;
constexpr int64_t MAX_MISS_TIME = 30 * SECOND;

} // namespace

TypeId
ContikiMac::GetTypeId()
{
    static TypeId tid = [] {
        TypeId tid = TypeId("ns3::wsn::ContikiMac")
                         .SetParent<DutyCycledMac>()
                         .SetGroupName("Wsn")
                         .AddConstructor<ContikiMac>();
        const auto add = [&](auto... parts) { AddSetting<ContikiMac>(tid, parts...); };
        add("CheckRateHz", &ContikiMac::checkRateHz, "Channel checks a second.");
        add("CcaDbm", &ContikiMac::ccaDbm, "The power that wakes a radio; 0 for its sensitivity.");
        add("CcaOnUs", &ContikiMac::ccaOnUs, "The on-time of a CCA, with its turnaround.");
        add("CcaGapUs", &ContikiMac::ccaGapUs, "The time off after a CCA.");
        add("GuardUs", &ContikiMac::guardUs, "How early a sender with a phase lock begins.");
        add("LockedTrainUs", &ContikiMac::lockedTrainUs, "For how long it then starts copies.");
        add("MinFrameBytes", &ContikiMac::minFrameBytes, "The shortest frame, with its checksum.");
        add("JitterUs", &ContikiMac::jitterUs, "By how much the start of an attempt varies.");
        add("PhaseLock", &ContikiMac::phaseLock, "Whether senders learn when neighbours wake.");
        add("BroadcastBursts", &ContikiMac::broadcastBursts, "Whether broadcasts share a train.");
        add("MaxAttempts", &ContikiMac::maxAttempts, "The attempts at a frame.");
        add("QueueFrames", &ContikiMac::queueFrames, "The frames that the MAC holds.");
        return tid;
    }();
    return tid;
}

void
ContikiMac::Install(const Context& context)
{
    DutyCycledMac::Install(context);
    // A link of exactly the range has exactly the sensitivity, but for rounding.
    m_transceiver->SetAttribute(
        "CcaDbm", DoubleValue((ccaDbm < 0 ? ccaDbm : context.settings.sensitivityDbm) - 1e-6));
    m_transceiver->wakesAt = 0;
    m_queue.maxFrames = queueFrames;
    m_queue.maxAttempts = maxAttempts;
    m_queue.backoffUnit = GetPeriod();
    m_wakeUps.AddStep(State::WAKE, m_transceiver->GetWakeTime());
    for (const bool second : {false, true})
    {
        second ? m_wakeUps.AddPause(ccaGapUs * MICROSECOND, m_transceiver->GetWakeTime()) : void();
        m_wakeUps.AddStep(State::TURNAROUND, TURNAROUND_TIME);
        m_wakeUps.AddStep(State::LISTEN, ccaOnUs * MICROSECOND - TURNAROUND_TIME);
    }
}

void
ContikiMac::Start(int32_t)
{
    m_wakeUps.origin = NowNs() + m_random.GetTime(0, GetPeriod());
    m_wakeUps.period = clock.GetTrueLength(GetPeriod());
    Rest();
}

int64_t
ContikiMac::GetHopBound(int32_t addressee, uint32_t frames, uint32_t attempts) const
{
    const int64_t beyond = m_transceiver->GetWakeTime() +
                           (lockedTrainUs + 6 * (ccaOnUs + ccaGapUs)) * MICROSECOND +
                           GetAirtime(MAX_PSDU_BYTES) + PAUSE + ACK_WAIT + TURNAROUND_TIME;
    return frames * (addressee == BROADCAST ? 1 : attempts) * (GetPeriod() + beyond);
}

void
ContikiMac::Rest()
{
    m_stage = RESTING;
    m_step.Cancel();
    Follow({.cycle = &m_wakeUps,
            .first = m_wakeUps.GetSlotFrom(NowNs()),
            .cause = {GetPhase(), Purpose::DATA, Activity::CHECK}});
    PlanSending();
}

void
ContikiMac::OnSignal(const Transmission& signal)
{
    if (signal.powerW[m_transceiver->channel - FIRST_CHANNEL] > 0)
    {
        WatchUntil(m_heardUntil = std::max(m_heardUntil, signal.end));
    }
}

void
ContikiMac::OnWindowEnd()
{
    const Medium& medium = *m_transceiver->GetMedium();
    const bool busy = m_heardUntil > NowNs() - CCA_TIME &&
                      (!m_transceiver->IsChannelClear() ||
                       (m_stage == STROBING && medium.IsPastDelimiter(*m_transceiver)));
    if (!busy)
    {
        Follow(m_plan);
    }
    else if (m_stage == ASSESSING)
    {
        Conclude(CsmaQueue::COLLISION);
    }
    else if (m_stage == STROBING)
    {
        m_stage = AWAITING_ACK;
        m_copyAt = NowNs() - int64_t(m_sending.period);
        m_transceiver->StopTrain();
        m_transceiver->SetCause(m_plan.cause.With(Activity::ACK));
        StepAt(NowNs() + ACK_WAIT,
               [this] { Conclude(m_acknowledged ? CsmaQueue::THROUGH : CsmaQueue::COLLISION); });
    }
    else
    {
        m_stage = RECEIVING;
        m_wokeAt = NowNs();
        m_lastBusySample = 0;
        if (const FrameTag* tag =
                m_transceiver->locked ? &m_transceiver->locked->tag : medium.GetStrongest())
        {
            m_transceiver->SetCause(tag->GetCause().With(
                tag->IsFor(m_transceiver->node) ? Activity::STROBE : Activity::OVERHEARING));
        }
        StepAt(m_wokeAt + SILENT_SAMPLES * SAMPLE_TIME, [this] { Sample(); });
    }
}

// Receiving

void
ContikiMac::Sample()
{
    // Only the samples at which the radio may go off are events. The others are read afterwards.
    const int64_t sample = (NowNs() - m_wokeAt) / SAMPLE_TIME;
    const bool receiving = m_transceiver->GetMedium()->IsPastDelimiter(*m_transceiver);
    if (NowNs() >= m_wokeAt + MAX_LISTEN || (sample >= FAST_SLEEP_SAMPLE && !receiving))
    {
        return Rest();
    }
    for (int64_t earlier = sample; earlier > m_lastBusySample; --earlier)
    {
        const int64_t time = m_wokeAt + earlier * SAMPLE_TIME;
        m_lastBusySample =
            receiving || m_transceiver->SensesEnergy(time, time + 1) ? earlier : m_lastBusySample;
    }
    if (sample >= m_lastBusySample + SILENT_SAMPLES)
    {
        return Rest();
    }
    const int64_t afterFrame =
        receiving ? (m_transceiver->GetLastActivity() - m_wokeAt) / SAMPLE_TIME + 1 : 0;
    const int64_t next =
        std::max(std::min(m_lastBusySample + SILENT_SAMPLES, FAST_SLEEP_SAMPLE), afterFrame);
    StepAt(m_wokeAt + std::min(next * SAMPLE_TIME, MAX_LISTEN), [this] { Sample(); });
}

void
ContikiMac::OnFrame(ByteView psdu, double rssiDbm, const FrameTag& tag)
{
    m_acknowledged |=
        m_stage == AWAITING_ACK && psdu.size() == ACK_BYTES && psdu[2] == m_neighbor->sequence;
    const auto frame = DataFrame::Read(psdu, m_transceiver->node);
    if (!frame)
    {
        return;
    }
    if (m_stage <= RECEIVING)
    {
        Unfollow();
        m_stage = RECEIVING;
        m_received = frame;
        m_receivedTag = tag;
    }
    // The link layer knows a repeated unicast by its own numbers, which do not wrap so soon.
    if (frame->IsBroadcast())
    {
        auto& [sequence, until] = m_broadcasts[frame->sender];
        if (std::exchange(sequence, frame->sequence) == frame->sequence && NowNs() < until)
        {
            return;
        }
        until = NowNs() + GetHopTime();
    }
    m_user->OnFrame(frame->sender, frame->IsBroadcast(), frame->msdu, rssiDbm);
}

void
ContikiMac::OnFrameEnd()
{
    const auto frame = std::exchange(m_received, {});
    if (!frame)
    {
        return;
    }
    m_burstFollows = frame->pending;
    if (frame->IsBroadcast())
    {
        return m_burstFollows ? AwaitBurst(m_receivedTag.GetCause()) : Rest();
    }
    const FrameTag ack = DescribeAck(m_receivedTag);
    m_transceiver->TurnAround(ack.GetCause());
    StepAt(NowNs() + TURNAROUND_TIME, [this, ack, sequence = frame->sequence] {
        m_transceiver->Send(Psdu().Add(ACK_FRAME, 2).Add(sequence, 1), ack);
    });
}

void
ContikiMac::AwaitBurst(Cause cause)
{
    m_transceiver->SetCause(cause.With(Activity::STROBE));
    StepAt(NowNs() + BURST_WAIT, [this] { Rest(); });
}

// Sending

void
ContikiMac::Enqueue(MacFrame frame)
{
    if (m_transceiver->alive)
    {
        m_queue.Push(std::move(frame), m_random);
        m_stage == RESTING ? PlanSending() : void();
    }
}

void
ContikiMac::PlanSending()
{
    // The oscillator may be starting already.
    const int64_t wakeTime = m_transceiver->GetWakeTime();
    const int64_t earliest = std::min(NowNs(), m_plan.wakeAt) + wakeTime;
    int64_t first = NEVER;
    for (CsmaQueue::Neighbor& neighbor : m_queue.neighbors)
    {
        int64_t time = std::max(neighbor.due + m_jitter, earliest);
        if (const auto lock = m_locks.find(neighbor.addressee); lock != m_locks.end())
        {
            const int64_t begin =
                lock->second.time - (guardUs + jitterUs / 2) * MICROSECOND + m_jitter;
            const int64_t periods = (clock.ToLocal(time) - begin + GetPeriod() - 2) / GetPeriod();
            time = std::max(time, clock.ToTrue(begin + periods * GetPeriod()));
        }
        if (time < first)
        {
            first = time;
            m_neighbor = &neighbor;
        }
    }
    m_sendEvent.Cancel();
    if (first < NEVER)
    {
        m_sendEvent = At(first, [this] { m_transceiver->alive ? Assess() : void(); });
        m_plan.wakeAt = first - wakeTime;
        m_plan.wakeCause = m_neighbor->frames.front().GetCause(Activity::WAKE);
        m_following ? Follow(m_plan) : void();
    }
}

void
ContikiMac::Assess()
{
    // Without it, two senders that once begin together would do so in every further attempt.
    m_jitter = m_random.GetTime(0, jitterUs * MICROSECOND);
    if (m_stage == RECEIVING)
    {
        if (const auto done = m_queue.Note(*m_neighbor, CsmaQueue::COLLISION, m_random))
        {
            Report(done->first, done->second);
        }
        return;
    }
    m_stage = ASSESSING;
    const int64_t wakeTime = m_transceiver->GetWakeTime();
    m_sending.origin = NowNs();
    m_sending.period = (ccaOnUs + ccaGapUs) * MICROSECOND;
    m_sending.steps.clear();
    m_sending.AddStep(State::WAKE, std::min(wakeTime, ccaGapUs * MICROSECOND));
    m_sending.AddStep(State::TURNAROUND, TURNAROUND_TIME);
    m_sending.AddStep(State::LISTEN, ccaOnUs * MICROSECOND - TURNAROUND_TIME);
    const Cause cause = m_neighbor->frames.front().GetCause(Activity::BACKOFF);
    const int64_t end = m_sending.GetTime(CCAS_BEFORE_TRAIN);
    Follow({&m_sending, 0, CCAS_BEFORE_TRAIN, cause, 0, end - wakeTime, cause});
    StepAt(end, [this] { BeginTrain(false); });
}

void
ContikiMac::BeginTrain(bool inBurst)
{
    const MacFrame& frame = m_neighbor->frames.front();
    const bool broadcast = frame.addressee == BROADCAST;
    Unfollow();
    m_transceiver->TurnAround(frame.GetCause(Activity::BACKOFF));
    m_stage = STROBING;
    m_inBurst = inBurst;
    m_acknowledged = false;
    m_announced =
        (frame.pending || m_neighbor->frames.size() > 1) && (!broadcast || broadcastBursts);

    const int64_t airtime = GetAirtime(MAC_BYTES + frame.size);
    const int64_t period = TURNAROUND_TIME + airtime + PAUSE;
    const int64_t length = inBurst || m_locks.contains(frame.addressee)
                               ? lockedTrainUs * MICROSECOND
                               : GetPeriod() + 4 * (NOMINAL_CCA + ccaGapUs * MICROSECOND);
    m_copies = inBurst && broadcast ? 1 : (length + period - 1) / period;
    m_sending.origin = NowNs();
    m_sending.period = period;
    m_sending.steps.clear();
    m_sending.AddStep(State::WAKE, broadcast ? std::min(m_transceiver->GetWakeTime(), PAUSE) : 0);
    m_sending.AddStep(State::TURNAROUND, TURNAROUND_TIME);
    m_sending.AddStep(State::TX, airtime);
    if (!broadcast)
    {
        m_sending.AddStep(State::TURNAROUND, TURNAROUND_TIME);
        m_sending.AddStep(State::LISTEN, PAUSE - TURNAROUND_TIME);
    }
    StepAt(NowNs() + TURNAROUND_TIME, [this, &frame, period] {
        const DataFrame data{m_neighbor->sequence,
                             uint16_t(frame.addressee),
                             uint16_t(m_transceiver->node),
                             m_announced,
                             frame.GetMsdu()};
        m_neighbor->sent += m_neighbor->sent < 255;
        m_transceiver->Send(data.Write(VERSION_2006), frame.BeginAttempt(), period, m_copies);
    });
}

void
ContikiMac::OnSent(const FrameTag& tag)
{
    if (tag.row.kind == Kind::ACK && !m_burstFollows)
    {
        return Rest();
    }
    if (tag.row.kind == Kind::ACK)
    {
        m_transceiver->TurnAround(tag.GetCause());
        m_transceiver->ListenAfter(TURNAROUND_TIME);
        return AwaitBurst(tag.GetCause());
    }
    Follow({&m_sending, 0, m_copies, tag.GetCause().With(Activity::STROBE), tag.row.powerDbm});
    // A nanosecond lets the last copy be decided, or the last pause be assessed.
    StepAt(m_sending.GetTime(m_copies - 1) + m_sending.GetLength() + 1, [this] {
        m_transceiver->StopTrain();
        Conclude(m_neighbor->addressee == BROADCAST ? CsmaQueue::THROUGH : CsmaQueue::NO_ACK);
    });
}

void
ContikiMac::Conclude(CsmaQueue::Result result)
{
    const int32_t addressee = m_neighbor->addressee;
    if (addressee != BROADCAST && result != CsmaQueue::COLLISION && !m_inBurst)
    {
        UpdateLock(result == CsmaQueue::THROUGH);
    }
    Follow({});
    if (const auto done = m_queue.Note(*m_neighbor, result, m_random))
    {
        Report(done->first, done->second);
    }
    const auto next =
        std::ranges::find(m_queue.neighbors, addressee, &CsmaQueue::Neighbor::addressee);
    if (result != CsmaQueue::THROUGH || !m_announced || next == m_queue.neighbors.end())
    {
        return Rest();
    }
    m_neighbor = &*next;
    Pause(NowNs() + (addressee == BROADCAST ? PAUSE : 0),
          next->frames.front().GetCause(Activity::WAKE),
          [this] { BeginTrain(true); });
}

void
ContikiMac::UpdateLock(bool acknowledged)
{
    const int32_t addressee = m_neighbor->addressee;
    if (acknowledged && phaseLock && checkRateHz <= MAX_LOCKED_RATE_HZ)
    {
        m_locks[addressee] = {clock.ToLocal(m_copyAt)};
    }
    else if (const auto entry = m_locks.find(addressee); entry != m_locks.end())
    {
        Lock& lock = entry->second;
        lock.firstMiss = lock.misses++ == 0 ? NowNs() : lock.firstMiss;
        if (lock.misses == MAX_MISSES || NowNs() >= lock.firstMiss + MAX_MISS_TIME)
        {
            NS_LOG_INFO("Node " << m_transceiver->node << " has lost the phase of " << addressee);
            m_locks.erase(entry);
        }
    }
}

void
ContikiMac::DoDispose()
{
    m_queue.neighbors.clear();
    DutyCycledMac::DoDispose();
}

} // namespace ns3::wsn
