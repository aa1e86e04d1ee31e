// SPDX-License-Identifier: GPL-2.0-only

#include "wsn-contiki-csma-mac.h"

#include "ns3/wsn-attribute.h"

namespace ns3::wsn
{

NS_OBJECT_ENSURE_REGISTERED(ContikiCsmaMac);

namespace
{

constexpr int64_t CLOCK_TICK = SECOND / 128;
constexpr int64_t ACK_TIMEOUT = 864 * MICROSECOND;

} // namespace

TypeId
ContikiCsmaMac::GetTypeId()
{
    static TypeId tid = [] {
        TypeId tid = TypeId("ns3::wsn::ContikiCsmaMac")
                         .SetParent<Mac>()
                         .SetGroupName("Wsn")
                         .AddConstructor<ContikiCsmaMac>();
        const auto add = [&](auto... parts) { AddSetting<ContikiCsmaMac>(tid, parts...); };
        add("MinBe", &ContikiCsmaMac::minBe, "The backoff exponent before any collision.");
        add("MaxBe", &ContikiCsmaMac::maxBe, "The highest backoff exponent.");
        add("MaxBackoffs", &ContikiCsmaMac::maxBackoffs, "The collisions within one attempt.");
        add("MaxRetries", &ContikiCsmaMac::maxRetries, "The attempts after the first.");
        return tid;
    }();
    return tid;
}

void
ContikiCsmaMac::Install(const Context& context)
{
    m_transceiver = context.transceiver;
    m_transceiver->SetUser(this);
    m_random = Random(context.settings.seed, Random::MAC, m_transceiver->node);
    m_queue.maxAttempts = GetMaxAttempts();
    m_queue.maxBackoffs = maxBackoffs;
    m_queue.minExponent = minBe;
    m_queue.maxExponent = maxBe;
    m_queue.backoffUnit = CLOCK_TICK;
}

void
ContikiCsmaMac::OnPhase()
{
    m_sending ? void() : m_transceiver->SetCause(GetIdleCause());
}

int64_t
ContikiCsmaMac::GetHopBound(int32_t addressee, uint32_t frames, uint32_t attempts) const
{
    const int64_t attempt = ((1 << minBe) - 1) * CLOCK_TICK + 2 * TURNAROUND_TIME +
                            GetAirtime(MAX_PSDU_BYTES) + ACK_TIMEOUT;
    return frames * (addressee == BROADCAST ? 1 : attempts) * attempt;
}

void
ContikiCsmaMac::Enqueue(MacFrame frame)
{
    m_queue.Push(std::move(frame), m_random);
    Plan();
}

void
ContikiCsmaMac::OnListening()
{
    Plan();
}

void
ContikiCsmaMac::Plan()
{
    if (m_sending || m_queue.neighbors.empty())
    {
        return;
    }
    auto& first = *std::ranges::min_element(m_queue.neighbors, {}, &CsmaQueue::Neighbor::due);
    m_step.Cancel();
    m_step = At(first.due, [this, &first] { m_transceiver->listening ? Try(first) : void(); });
}

void
ContikiCsmaMac::Try(CsmaQueue::Neighbor& neighbor)
{
    if (!m_transceiver->IsChannelClear() ||
        m_transceiver->GetMedium()->IsPastDelimiter(*m_transceiver))
    {
        return Conclude(neighbor, CsmaQueue::COLLISION);
    }
    m_sending = &neighbor;
    neighbor.sent++;
    const MacFrame& frame = neighbor.frames.front();
    const DataFrame data{neighbor.sequence,
                         uint16_t(frame.addressee),
                         uint16_t(m_transceiver->node),
                         false,
                         frame.GetMsdu()};
    SendAfterTurnaround(data.Write(VERSION_2006), frame.BeginAttempt(), Activity::BACKOFF);
}

void
ContikiCsmaMac::SendAfterTurnaround(Psdu psdu, FrameTag tag, Activity activity)
{
    m_transceiver->TurnAround(tag.GetCause().With(activity));
    At(NowNs() + TURNAROUND_TIME, [=, this] { m_transceiver->Send(psdu, tag); });
}

void
ContikiCsmaMac::OnSent(const FrameTag& tag)
{
    const bool broadcast = tag.row.addressee == BROADCAST;
    m_transceiver->TurnAround(tag.GetCause().With(broadcast ? Activity::BACKOFF : Activity::ACK));
    m_transceiver->ListenAfter(TURNAROUND_TIME);
    if (tag.row.kind != Kind::ACK)
    {
        m_transceiver->SetCause(tag.GetCause().With(Activity::ACK));
        m_step = At(NowNs() + (broadcast ? 0 : ACK_TIMEOUT), [this, broadcast] {
            m_transceiver->alive
                ? Conclude(*m_sending, broadcast ? CsmaQueue::THROUGH : CsmaQueue::NO_ACK)
                : void();
        });
    }
}

void
ContikiCsmaMac::Conclude(CsmaQueue::Neighbor& neighbor, CsmaQueue::Result result)
{
    m_step.Cancel();
    m_sending = nullptr;
    m_transceiver->SetCause(GetIdleCause());
    if (auto done = m_queue.Note(neighbor, result, m_random))
    {
        done->second.crowded = m_transceiver->IsCrowded();
        Report(done->first, done->second);
    }
    Plan();
}

void
ContikiCsmaMac::OnFrame(ByteView psdu, double rssiDbm, const FrameTag& tag)
{
    if (psdu.size() == ACK_BYTES && m_sending && psdu[2] == m_sending->sequence)
    {
        Conclude(*m_sending, CsmaQueue::THROUGH);
    }
    else if (const auto frame = DataFrame::Read(psdu, m_transceiver->node))
    {
        if (!frame->IsBroadcast())
        {
            SendAfterTurnaround(
                Psdu().Add(ACK_FRAME, 2).Add(frame->sequence, 1), DescribeAck(tag), Activity::ACK);
        }
        m_user->OnFrame(frame->sender, frame->IsBroadcast(), frame->msdu, rssiDbm);
    }
}

void
ContikiCsmaMac::DoDispose()
{
    m_queue.neighbors.clear();
    m_transceiver = nullptr;
}

} // namespace ns3::wsn
