// SPDX-License-Identifier: GPL-2.0-only

#include "wsn-transceiver.h"

#include "ns3/double.h"
#include "ns3/enum.h"
#include "ns3/log.h"

#include <utility>

namespace ns3::wsn
{

NS_LOG_COMPONENT_DEFINE("WsnTransceiver");
NS_OBJECT_ENSURE_REGISTERED(Transceiver);

/// The channel is crowded once frames have filled more than one part in so many for a while.
constexpr int64_t CROWDED_SHARE = 8;
constexpr int64_t CROWDED_TIME = 100 * MILLISECOND;

TypeId
Transceiver::GetTypeId()
{
    static TypeId tid =
        TypeId("ns3::wsn::Transceiver")
            .SetParent<Object>()
            .SetGroupName("Wsn")
            .AddConstructor<Transceiver>()
            .AddAttribute("WakeTime",
                          "How long the oscillator takes to start. A turnaround follows.",
                          TimeValue(MilliSeconds(1)),
                          MakeTimeAccessor(&Transceiver::m_wakeTime),
                          MakeTimeChecker())
            .AddAttribute("CcaDbm",
                          "The power from which the channel is busy.",
                          DoubleValue(-77),
                          MakeDoubleAccessor(&Transceiver::m_ccaDbm),
                          MakeDoubleChecker<double>())
            .AddAttribute(
                "CcaMode",
                "What else makes it busy.",
                EnumValue(CcaMode::FRAME),
                MakeEnumAccessor<CcaMode>(&Transceiver::m_ccaMode),
                MakeEnumChecker(
                    CcaMode::ENERGY, "Energy", CcaMode::FRAME, "Frame", CcaMode::LOCK, "Lock"))
            .AddTraceSource("State",
                            "The radio has entered a state.",
                            MakeTraceSourceAccessor(&Transceiver::m_stateTrace),
                            "ns3::wsn::Transceiver::StateCallback");
    return tid;
}

void
Transceiver::Install(
    uint32_t number, uint32_t where, Ptr<Medium> medium, Ptr<Meter> meter, Ptr<SpectrumPhy> phy)
{
    node = number;
    place = where;
    m_medium = medium;
    m_meter = meter;
    medium->Attach(this, phy);
}

void
Transceiver::Enter(Label label, int64_t headerTime)
{
    m_meter->Enter(label, headerTime);
    if (!m_stateTrace.IsEmpty())
    {
        m_stateTrace(label.state);
    }
}

void
Transceiver::SetCause(Cause cause)
{
    m_cause = cause;
    const Label& label = m_meter->GetLabel();
    const Cause booked = label.state == State::SLEEP ? cause.With(Activity::SLEEP) : cause;
    if ((label.state == State::LISTEN || label.state == State::SLEEP) && label.cause != booked)
    {
        m_meter->Enter({booked, label.state});
    }
}

void
Transceiver::SetPhase(Phase phase)
{
    m_cause.phase = m_cause.IsStanding() ? phase : m_cause.phase;
    m_meter->SetPhase(phase);
}

void
Transceiver::SetChannel(uint8_t number)
{
    NS_ABORT_MSG_IF(number < FIRST_CHANNEL || number > LAST_CHANNEL, "Channels run from 11 to 26");
    if (std::exchange(channel, number) != number && locked)
    {
        Listen();
    }
}

void
Transceiver::Wake()
{
    if (!alive || GetState() != State::SLEEP)
    {
        return;
    }
    NS_LOG_INFO("Node " << node << " wakes");
    const Cause cause = m_cause.With(Activity::WAKE);
    Enter({cause, State::WAKE});
    At(NowNs() + m_wakeTime.GetTimeStep(), [this, cause, request = ++m_request] {
        if (request == m_request)
        {
            Enter({cause, State::TURNAROUND});
            ListenAfter(TURNAROUND_TIME);
        }
    });
}

void
Transceiver::ListenAfter(int64_t delay)
{
    At(NowNs() + delay, [this, request = ++m_request] {
        if (request == m_request)
        {
            Listen();
        }
    });
}

void
Transceiver::Listen()
{
    if (alive)
    {
        Stop();
        awake = listening = true;
        Enter({m_cause, State::LISTEN});
        m_medium->NoteListening(*this);
        m_user->OnListening();
    }
}

void
Transceiver::Listen(Cause cause)
{
    m_cause = cause;
    Listen();
}

void
Transceiver::Stop()
{
    m_request++;
    listening = false;
    if (std::exchange(locked, nullptr))
    {
        m_lastActivity = NowNs();
    }
}

void
Transceiver::Sleep()
{
    Stop();
    awake = false;
    Enter({m_cause.With(Activity::SLEEP), State::SLEEP});
}

void
Transceiver::Follow(Phase phase, const Meter::Plan& plan)
{
    Stop();
    awake = m_sending != nullptr;
    m_meter->Follow(phase, plan);
}

void
Transceiver::TurnAround(Cause cause)
{
    Stop();
    awake = alive;
    Enter({cause, State::TURNAROUND});
}

void
Transceiver::Send(ByteView psdu, const FrameTag& tag, int64_t period, int64_t copies)
{
    if (alive)
    {
        Stop();
        Enter({tag.GetCause(), State::TX, tag.row.powerDbm},
              GetAirtime(psdu.size() - tag.row.payloadBytes));
        m_sending = &m_medium->Send(*this, psdu, tag, period, copies);
    }
}

void
Transceiver::StopTrain()
{
    if (m_sending && m_sending->train)
    {
        m_medium->Stop(*std::exchange(m_sending, nullptr));
    }
}

void
Transceiver::OnSent()
{
    if (alive)
    {
        m_user->OnSent((m_sending->train ? m_sending : std::exchange(m_sending, nullptr))->tag);
    }
    else
    {
        m_sending = nullptr;
    }
}

void
Transceiver::OnLock(const Transmission& frame, const Arrival& arrival)
{
    m_lastActivity = frame.end;
    m_loadUntil =
        std::min(std::max(m_loadUntil, frame.start) + CROWDED_SHARE * (frame.end - frame.start),
                 frame.start + 4 * CROWDED_TIME);
    const FrameRow& row = frame.tag.row;
    Cause cause = frame.tag.GetCause();
    if (m_cause.activity == Activity::SCAN)
    {
        cause = m_cause;
    }
    else if (!arrival.addressed)
    {
        const bool idle = m_cause.IsStanding() || (alwaysOn && m_cause.activity == Activity::IDLE);
        cause = (idle ? cause : m_cause).With(Activity::OVERHEARING);
    }
    else if (arrival.repeated)
    {
        cause.activity = Activity::STROBE;
    }
    Enter({cause, State::RX}, GetAirtime(row.bytes - row.payloadBytes));
}

void
Transceiver::OnEnd(const Transmission& frame, bool decoded, double rssiDbm)
{
    Enter({m_cause, State::LISTEN});
    if (decoded)
    {
        m_user->OnFrame(frame.GetPsdu(), rssiDbm, frame.tag);
    }
    m_user->OnFrameEnd();
}

bool
Transceiver::SensesEnergy(int64_t from, int64_t to) const
{
    return m_medium->GetPeakPowerW(*this, from, to) >= std::pow(10, (m_ccaDbm - 30) / 10);
}

bool
Transceiver::IsChannelClear() const
{
    const int64_t now = NowNs();
    if (m_ccaMode == CcaMode::LOCK)
    {
        // LrWpanPhy misses a signal that ends during the assessment.
        return !locked && !SensesEnergy(now, now + 1);
    }
    return !(m_ccaMode == CcaMode::FRAME && m_medium->IsPastDelimiter(*this)) &&
           !SensesEnergy(now - CCA_TIME, now);
}

bool
Transceiver::IsCrowded() const
{
    return m_loadUntil - NowNs() > CROWDED_TIME / 2;
}

void
Transceiver::Kill()
{
    NS_LOG_INFO("Node " << node << " dies");
    Stop();
    alive = awake = false;
    wakesAt = NEVER;
    m_meter->Close();
    if (m_sending && m_sending->end > NowNs())
    {
        m_sending->cutShort = true;
    }
    StopTrain();
}

void
Transceiver::DoDispose()
{
    m_medium = nullptr;
    m_meter = nullptr;
}

} // namespace ns3::wsn
