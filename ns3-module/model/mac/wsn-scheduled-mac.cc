// SPDX-License-Identifier: GPL-2.0-only

#include "wsn-scheduled-mac.h"

#include "wsn-frame.h"

#include "ns3/log.h"
#include "ns3/lr-wpan-phy.h"
#include "ns3/packet.h"
#include "ns3/rng-seed-manager.h"
#include "ns3/uinteger.h"
#include "ns3/wsn-random.h"

#include <utility>

namespace ns3::wsn
{

using namespace lrwpan;

NS_LOG_COMPONENT_DEFINE("WsnScheduledMac");
NS_OBJECT_ENSURE_REGISTERED(ScheduledMac);
NS_OBJECT_ENSURE_REGISTERED(CsmaMac);

namespace
{

constexpr int64_t BACKOFF_UNIT = 320 * MICROSECOND;
constexpr int64_t ACK_WAIT = 864 * MICROSECOND;
constexpr int64_t LONG_IFS = 640 * MICROSECOND;

} // namespace

TypeId
ScheduledMac::GetTypeId()
{
    static TypeId tid = TypeId("ns3::wsn::ScheduledMac")
                            .SetParent<Mac>()
                            .SetGroupName("Wsn")
                            .AddConstructor<ScheduledMac>()
                            .AddAttribute("MinBe",
                                          "macMinBE.",
                                          UintegerValue(3),
                                          MakeUintegerAccessor(&ScheduledMac::m_minBe),
                                          MakeUintegerChecker<uint8_t>(0, 8))
                            .AddAttribute("MaxBe",
                                          "macMaxBE.",
                                          UintegerValue(5),
                                          MakeUintegerAccessor(&ScheduledMac::m_maxBe),
                                          MakeUintegerChecker<uint8_t>(3, 8))
                            .AddAttribute("MaxBackoffs",
                                          "macMaxCSMABackoffs.",
                                          UintegerValue(4),
                                          MakeUintegerAccessor(&ScheduledMac::m_maxBackoffs),
                                          MakeUintegerChecker<uint8_t>(0, 5))
                            .AddAttribute("MaxRetries",
                                          "macMaxFrameRetries.",
                                          UintegerValue(3),
                                          MakeUintegerAccessor(&ScheduledMac::m_maxRetries),
                                          MakeUintegerChecker<uint8_t>(0, 7));
    return tid;
}

TypeId
CsmaMac::GetTypeId()
{
    static TypeId tid = TypeId("ns3::wsn::CsmaMac")
                            .SetParent<ScheduledMac>()
                            .SetGroupName("Wsn")
                            .AddConstructor<CsmaMac>();
    return tid;
}

void
ScheduledMac::Install(const Context& context)
{
    const auto transceiver = m_transceiver = context.transceiver;
    const auto device = DynamicCast<LrWpanNetDevice>(context.device);
    transceiver->SetUser(this);
    m_staysOn |= context.settings.neverSleep;
    m_mac = device->GetMac();
    m_csma = device->GetCsmaCa();
    m_mac->SetPanId(PAN_ID);
    m_mac->SetShortAddress(Mac16Address(uint16_t(transceiver->node)));
    m_mac->SetMacMaxFrameRetries(m_maxRetries);
    m_csma->SetMacMinBE(0);
    m_csma->SetMacMaxBE(m_maxBe);
    m_csma->SetMacMaxCSMABackoffs(m_maxBackoffs);
    // LrWpanMac has drawn its first sequence number already, whatever the seed.
    m_mac->m_macDsn =
        SequenceNumber8(Random(RngSeedManager::GetRun(), Random::SEQUENCE, transceiver->node)());

    const auto phy = device->GetPhy();
    phy->SetPlmeCcaConfirmCallback(MakeCallback(&ScheduledMac::OnCca, this));
    phy->TraceConnectWithoutContext("PhyTxBegin", MakeCallback(&ScheduledMac::OnTxBegin, this));
    m_mac->TraceConnectWithoutContext("MacState", MakeCallback(&ScheduledMac::OnMacState, this));
    m_mac->SetMcpsDataIndicationCallback({});
    m_mac->SetMcpsDataConfirmCallback(MakeCallback(&ScheduledMac::OnConfirm, this));
    // The device's own AssignStreams gives the backoffs and the PHY one stream, and skips the MAC.
    phy->AssignStreams(context.stream + m_mac->AssignStreams(context.stream));
}

int64_t
ScheduledMac::GetHopBound(int32_t addressee, uint32_t frames, uint32_t attempts) const
{
    const int64_t access = ((1 << m_minBe) - 1) * BACKOFF_UNIT + CCA_TIME + TURNAROUND_TIME;
    const int64_t attempt = access + GetAirtime(MAX_PSDU_BYTES);
    return frames *
           ((addressee == BROADCAST ? attempt : attempts * (attempt + ACK_WAIT)) + LONG_IFS);
}

// Sleep

void
ScheduledMac::Hold(Reason reason)
{
    m_holds[reason]++;
    m_held++;
    Update();
}

void
ScheduledMac::Release(Reason reason)
{
    m_holds[reason]--;
    m_held--;
    Update();
}

void
ScheduledMac::BeginSetUp()
{
    Hold(SETUP);
    m_settingUp = true;
}

void
ScheduledMac::EndSetUp()
{
    if (m_staysOn)
    {
        m_transceiver->GetState() == State::SLEEP ? m_transceiver->Listen() : void();
        Hold(DATA);
    }
    if (std::exchange(m_settingUp, false))
    {
        Release(SETUP);
    }
}

void
ScheduledMac::Update()
{
    Cause cause{m_phase, Purpose::DATA, Activity::IDLE};
    if (!m_queue.empty())
    {
        const MacFrame& frame = m_queue.front();
        const bool awaitingAck = m_state == MAC_ACK_PENDING;
        const uint16_t attempt = frame.message->attempts[frame.fragment] + !awaitingAck;
        cause = {frame.message->row.phase,
                 frame.message->GetPurpose(attempt),
                 awaitingAck ? Activity::ACK : Activity::BACKOFF};
    }
    else if (!m_holds[DATA] && m_holds[RETRY])
    {
        cause.purpose = Purpose::RETRY;
    }
    else if (!m_holds[DATA] && m_held > 0)
    {
        cause.phase = m_holds[SETUP] ? PHASE_SETUP : m_holds[UPKEEP] ? PHASE_UPKEEP : PHASE_REPAIR;
        cause.purpose = Purpose::UPKEEP;
    }
    m_transceiver->SetCause(cause);
    IsWanted() ? m_transceiver->Wake() : ConsiderSleep();
}

void
ScheduledMac::ConsiderSleep()
{
    if (m_transceiver->awake && !std::exchange(m_sleepDue, true))
    {
        // LrWpanMac reports a change before it has made it, and a new reason may follow at once.
        At(0, [this] {
            m_sleepDue = false;
            const bool engaged = m_state != MAC_IDLE || m_ackDue || m_transceiver->locked;
            if (m_transceiver->awake && !engaged && !IsWanted())
            {
                m_transceiver->Sleep();
            }
        });
    }
}

void
ScheduledMac::OnListening()
{
    if (!m_queue.empty())
    {
        Feed();
    }
    else if (m_held == 0)
    {
        ConsiderSleep();
    }
}

// Sending

void
ScheduledMac::Enqueue(MacFrame frame)
{
    if (m_transceiver->alive)
    {
        m_queue.push_back(std::move(frame));
        Feed();
        Update();
    }
}

void
ScheduledMac::Feed()
{
    if (m_fed || m_queue.empty() || !m_transceiver->awake)
    {
        return;
    }
    m_fed = true;
    m_attempts = 0;
    const MacFrame& frame = m_queue.front();
    McpsDataRequestParams params;
    params.m_dstPanId = PAN_ID;
    params.m_dstAddr = Mac16Address(uint16_t(frame.addressee));
    params.m_txOptions = frame.addressee == BROADCAST ? TX_OPTION_NONE : TX_OPTION_ACK;
    m_csma->SetMacMinBE(frame.scheduled ? 0 : m_minBe);
    m_mac->McpsDataRequest(params, Create<Packet>(frame.msdu.data(), frame.size));
}

void
ScheduledMac::OnCca(PhyEnumeration status)
{
    const bool busy = status == IEEE_802_15_4_PHY_IDLE && !m_transceiver->GetMedium()->IsStock() &&
                      !m_transceiver->IsChannelClear();
    m_csma->PlmeCcaConfirm(busy ? IEEE_802_15_4_PHY_BUSY : status);
}

void
ScheduledMac::OnMacState(MacState from, MacState to)
{
    m_state = to;
    if (!m_transceiver->alive)
    {
        return;
    }
    if (to != MAC_SENDING)
    {
        Update();
        return;
    }
    if (from == MAC_CSMA)
    {
        m_next = m_queue.front().BeginAttempt();
        m_attempts++;
    }
    m_ackDue = false;
    m_transceiver->TurnAround(
        m_next.GetCause().With(from == MAC_CSMA ? Activity::BACKOFF : Activity::ACK));
}

void
ScheduledMac::OnTxBegin(Ptr<const Packet> packet)
{
    uint8_t psdu[MAX_PSDU_BYTES];
    m_transceiver->Send({psdu, packet->CopyData(psdu, sizeof(psdu))}, m_next);
}

void
ScheduledMac::OnSent(const FrameTag& tag)
{
    const bool broadcast = tag.row.addressee == BROADCAST;
    m_transceiver->TurnAround(tag.GetCause().With(broadcast ? Activity::BACKOFF : Activity::ACK));
    // Unless an ACK is due, a frame that begins just as the turnaround ends is missed, as in ns-3.
    m_transceiver->ListenAfter(TURNAROUND_TIME + (broadcast || tag.row.kind == Kind::ACK));
}

void
ScheduledMac::OnConfirm(McpsDataConfirmParams params)
{
    // LrWpanMac has yet to take the frame off its own queue.
    At(0, [this, status = params.m_status] { Finish(status); });
}

void
ScheduledMac::Finish(MacStatus status)
{
    if (!m_transceiver->alive)
    {
        return;
    }
    const MacFrame frame = std::move(m_queue.front());
    m_queue.pop_front();
    m_fed = false;
    Outcome outcome{frame.addressee == BROADCAST ? Outcome::SENT : Outcome::ACKNOWLEDGED,
                    m_attempts};
    if (status != MacStatus::SUCCESS)
    {
        NS_LOG_INFO("Node " << m_transceiver->node << " gives a frame up: " << status);
        outcome.status = status == MacStatus::NO_ACK ? Outcome::NO_ACK : Outcome::CHANNEL_BUSY;
    }
    outcome.crowded = m_transceiver->IsCrowded();
    Report(frame, outcome);
    Feed();
    Update();
}

// Receiving

void
ScheduledMac::OnFrame(ByteView psdu, double rssiDbm, const FrameTag& tag)
{
    const auto handOver = [&] {
        m_mac->PdDataIndication(psdu.size(), Create<Packet>(psdu.data(), psdu.size()), 255);
    };
    if (psdu.size() == ACK_BYTES)
    {
        if (m_state == MAC_ACK_PENDING)
        {
            handOver();
        }
        return;
    }
    if (const auto frame = DataFrame::Read(psdu, m_transceiver->node))
    {
        if (!frame->IsBroadcast())
        {
            m_ackDue = true;
            m_next = DescribeAck(tag);
            handOver();
        }
        m_user->OnFrame(frame->sender, frame->IsBroadcast(), frame->msdu, rssiDbm);
    }
}

void
ScheduledMac::DoDispose()
{
    m_queue.clear();
    m_mac = nullptr;
    m_csma = nullptr;
    m_transceiver = nullptr;
}

} // namespace ns3::wsn
