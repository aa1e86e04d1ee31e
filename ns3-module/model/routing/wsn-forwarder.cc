// SPDX-License-Identifier: GPL-2.0-only

#include "wsn-forwarder.h"

#include "ns3/log.h"
#include "ns3/uinteger.h"

#include <cstring>
#include <utility>

namespace ns3::wsn
{

NS_LOG_COMPONENT_DEFINE("WsnForwarder");
NS_OBJECT_ENSURE_REGISTERED(Forwarder);

/// In hop times: how long a message waits for a route.
constexpr int64_t ROUTE_PATIENCE = 1500;

TypeId
Forwarder::GetTypeId()
{
    static TypeId tid =
        TypeId("ns3::wsn::Forwarder")
            .SetParent<Object>()
            .SetGroupName("Wsn")
            .AddAttribute("QueueMessages",
                          "The most messages that can wait.",
                          UintegerValue(10'000),
                          MakeUintegerAccessor(&Forwarder::m_maxQueued),
                          MakeUintegerChecker<uint32_t>())
            .AddAttribute("MaxFailures",
                          "How often in a row the MAC may fail before a message is given up.",
                          UintegerValue(12),
                          MakeUintegerAccessor(&Forwarder::m_maxFailures),
                          MakeUintegerChecker<uint32_t>(1))
            .AddTraceSource("Forwarded",
                            "A node has handed a message of an origin to the next.",
                            MakeTraceSourceAccessor(&Forwarder::m_forwarded),
                            "ns3::wsn::Forwarder::ForwardedCallback");
    return tid;
}

Forwarder::Forwarder(LinkLayer* link)
    : m_link(*link),
      m_random(link->GetEnvironment().settings.seed, Random::FORWARDING, link->GetNode())
{
    link->forwarder = this;
}

void
Forwarder::Succeed(const Forwarder& old)
{
    m_serial = old.m_serial;
    m_delivered = old.m_delivered;
    for (const auto& [next, hop] : old.m_nextHops)
    {
        m_nextHops[next].sequence = hop.sequence;
    }
}

int64_t
Forwarder::Route(
    uint32_t destination, uint8_t port, ByteView payload, uint16_t fragments, uint32_t scalars)
{
    const uint16_t node = m_link.GetNode();
    const Header header{m_serial++, node, uint16_t(destination), 0};
    Bytes bytes(ROUTE_HEADER_BYTES + payload.size());
    std::ranges::copy(payload, bytes.begin() + ROUTE_HEADER_BYTES);
    const int64_t number = m_link.TakeNumber();
    m_link.GetEnvironment().recorder.BeginJourney(
        header.GetKey(), node, destination, m_link.GetPhase());
    Hold({header, port, std::move(bytes), fragments, scalars, number}, node, NAN);
    return number;
}

void
Forwarder::Receive(const LinkHeader& link, ByteView body, uint16_t sender, double rssiDbm)
{
    m_nextHops[sender].suspect = false;
    auto& [sequence, assembly] = m_incoming[sender];
    if (std::exchange(sequence, link.sequence) != link.sequence)
    {
        assembly = {};
    }
    Recorder& recorder = m_link.GetEnvironment().recorder;
    if (!assembly.Add(link, body))
    {
        return;
    }
    recorder.CountPacket(m_link.GetNode(), assembly.IsComplete());
    if (assembly.IsComplete())
    {
        Held held{{},
                  uint8_t(link.sequence >> 16),
                  assembly.Join(),
                  uint16_t(link.index + 1),
                  recorder.GetScalars()};
        std::memcpy(&held.header, held.bytes.data(), ROUTE_HEADER_BYTES);
        held.header.hops++;
        if (sender != m_link.routes->GetUpward())
        {
            m_link.routes->NoteBelow(held.header.destination, sender, false);
        }
        const bool toRoot = held.header.destination == m_link.GetEnvironment().settings.root;
        if (toRoot &&
            (held.header.origin == m_link.GetNode() || sender == m_link.routes->GetUpward()))
        {
            m_link.routes->NoteInconsistency();
        }
        if (toRoot && m_link.routes->GetDownward(held.header.origin) != sender)
        {
            m_link.routes->NoteBelow(held.header.origin, sender, true);
        }
        Hold(std::move(held), sender, rssiDbm);
    }
}

void
Forwarder::Hold(Held held, uint32_t sender, double rssiDbm)
{
    const uint32_t node = m_link.GetNode();
    const Header header = held.header;
    m_held++;
    held.phase = m_link.GetEnvironment().recorder.AddCopy(header.GetKey(), node, header.hops);
    if (header.destination == node)
    {
        auto& delivered = m_delivered[header.origin];
        delivered.resize(std::max<size_t>(delivered.size(), header.serial + 1));
        if (!delivered[header.serial])
        {
            delivered[header.serial] = true;
            const ByteView payload = ByteView(held.bytes).subspan(ROUTE_HEADER_BYTES);
            m_link.Deliver({node, sender, rssiDbm, payload, held.port, header.origin, header.hops});
        }
        held.acknowledged = true;
        return Release(held, -1, 0);
    }
    // No path is so long, unless it runs in a loop.
    const bool looping = header.hops > 2 * m_link.GetEnvironment().sensors;
    if (looping || m_held > m_maxQueued)
    {
        return Release(held, node, looping ? NO_ROUTE : uint8_t(Fate::QUEUE_FULL));
    }
    Dispatch(std::move(held));
}

int32_t
Forwarder::GetNextHop(const Held& held) const
{
    const int32_t below = m_link.routes->GetDownward(held.header.destination);
    return below >= 0 ? below : m_link.routes->GetUpward();
}

void
Forwarder::Dispatch(Held held)
{
    if (const int32_t next = GetNextHop(held); next >= 0)
    {
        NextHop& hop = m_nextHops[next];
        hop.queue.push_back(std::move(held));
        return hop.busy ? void() : SendNext(next);
    }
    // The root knows all routes that there are.
    const int64_t until = held.since + ROUTE_PATIENCE * m_link.GetHopTime();
    if (NowNs() >= until || m_link.routes->GetDepth() == 0)
    {
        return Release(held, m_link.GetNode(), NO_ROUTE);
    }
    m_unrouted.push_back(std::move(held));
    if (!m_awaitingRoute.IsPending())
    {
        m_awaitingRoute = At(until, [this] { OnRoutesChanged(); });
    }
}

void
Forwarder::OnRoutesChanged()
{
    m_awaitingRoute.Cancel();
    for (Held& held : std::exchange(m_unrouted, {}))
    {
        Dispatch(std::move(held));
    }
}

void
Forwarder::SendNext(int32_t next)
{
    NextHop& hop = m_nextHops[next];
    while (!hop.queue.empty() && GetNextHop(hop.queue.front()) != next)
    {
        EndHop(hop);
        Held held = std::move(hop.queue.front());
        hop.queue.pop_front();
        Dispatch(std::move(held));
    }
    if (!(hop.busy = !hop.queue.empty()))
    {
        return;
    }
    if (Held& held = hop.queue.front(); !hop.message)
    {
        std::memcpy(held.bytes.data(), &held.header, ROUTE_HEADER_BYTES);
        hop.message = m_link.Compose(LinkHeader::ROUTED, next, held.bytes);
        hop.message->sequence = held.port << 16 | ++hop.sequence;
        hop.message->attempts.resize(held.fragments);
        hop.message->row.message = m_link.TakeNumber();
        hop.message->row.scalars = held.scalars;
        hop.message->row.service = Service::ROUTE;
        hop.message->row.phase = held.phase;
    }
    const bool pending = hop.fragment + 1 < hop.message->GetFragments() || hop.queue.size() > 1;
    m_link.SendFragment(
        hop.message,
        hop.fragment,
        false,
        [this, next](Outcome outcome) { OnOutcome(next, outcome); },
        pending ? LinkLayer::PENDING : LinkLayer::ALONE);
}

void
Forwarder::OnOutcome(int32_t next, Outcome outcome)
{
    NextHop& hop = m_nextHops[next];
    hop.suspect &= !outcome.IsThrough();
    if (outcome.IsThrough() && ++hop.fragment < hop.message->GetFragments())
    {
        hop.failures = 0;
        return SendNext(next);
    }
    if (!outcome.IsThrough() && !hop.suspect && m_maxFailures > 1 &&
        (hop.failures += outcome.GetBlame()) < 4 * m_maxFailures)
    {
        // Longer waits ease congestion, but delay the finding that the neighbour is gone.
        const int64_t longest =
            std::min(m_link.GetBackoff(hop.failures, outcome), 12 * m_link.GetHopTime());
        m_link.GetClock().After(m_random.GetTime(m_link.GetHopTime(), longest),
                                [this, next] { SendNext(next); });
        return;
    }
    hop.suspect |= !outcome.IsThrough() && next != m_link.routes->GetUpward();
    // For the traces, a hop counts if it arrived. The origin learns only whether it was
    // acknowledged.
    hop.queue.front().acknowledged = outcome.IsThrough();
    if (hop.message->row.reached > 0)
    {
        m_forwarded(m_link.GetNode(), hop.queue.front().header.origin, next);
        return ReleaseFirst(next, -1, 0);
    }
    NS_LOG_INFO("Node " << m_link.GetNode() << " gives up a message for " << next);
    m_link.ReportLoss(*hop.message);
    const Fate fate = hop.message->failure;
    ReleaseFirst(next, fate == Fate::DEAD ? next : m_link.GetNode(), uint8_t(fate));
}

void
Forwarder::EndHop(NextHop& hop)
{
    if (hop.message)
    {
        m_link.GetEnvironment().recorder.AddMessage(*std::exchange(hop.message, nullptr));
    }
    hop.fragment = hop.failures = 0;
}

void
Forwarder::Release(const Held& held, int32_t lostAt, uint8_t fate)
{
    m_held--;
    m_link.GetEnvironment().recorder.EndCopy(held.header.GetKey(), lostAt, fate);
    if (held.number != NO_MESSAGE)
    {
        m_link.ReportSent(held.number, held.acknowledged);
    }
}

void
Forwarder::ReleaseFirst(int32_t next, int32_t lostAt, uint8_t fate)
{
    NextHop& hop = m_nextHops[next];
    EndHop(hop);
    Release(hop.queue.front(), lostAt, fate);
    hop.queue.pop_front();
    if (hop.queue.empty() || m_link.GetMac().IsDutyCycled())
    {
        return SendNext(next);
    }
    // The next hop needs the channel to send this one on.
    m_link.GetClock().After(m_random.GetTime(0, m_link.GetHopTime()),
                            [this, next] { SendNext(next); });
}

void
Forwarder::Abandon()
{
    m_awaitingRoute.Cancel();
    for (auto& [next, hop] : m_nextHops)
    {
        EndHop(hop);
        m_unrouted.splice(m_unrouted.end(), hop.queue);
    }
    for (const Held& held : std::exchange(m_unrouted, {}))
    {
        Release(held, m_link.GetNode(), uint8_t(m_link.IsAlive() ? Fate::OUT_OF_TIME : Fate::DEAD));
    }
}

} // namespace ns3::wsn
