// SPDX-License-Identifier: GPL-2.0-only

#include "wsn-link-layer.h"

#include "wsn-transfer.h"

#include "ns3/log.h"
#include "ns3/uinteger.h"

#include <utility>

namespace ns3::wsn
{

NS_LOG_COMPONENT_DEFINE("WsnLinkLayer");
NS_OBJECT_ENSURE_REGISTERED(LinkLayer);

TypeId
LinkLayer::GetTypeId()
{
    static TypeId tid =
        TypeId("ns3::wsn::LinkLayer")
            .SetParent<Object>()
            .SetGroupName("Wsn")
            .AddConstructor<LinkLayer>()
            .AddAttribute("QueueMessages",
                          "The most direct messages that can wait.",
                          UintegerValue(10'000),
                          MakeUintegerAccessor(&LinkLayer::m_maxQueued),
                          MakeUintegerChecker<uint32_t>())
            .AddTraceSource("Arrived",
                            "A node has a whole message.",
                            MakeTraceSourceAccessor(&LinkLayer::m_arrived),
                            "ns3::wsn::LinkLayer::ArrivedCallback")
            .AddTraceSource(
                "Lost",
                "A unicast of a slot or of a call, or a routed one, did not get through.",
                MakeTraceSourceAccessor(&LinkLayer::m_lost),
                "ns3::wsn::LinkLayer::LostCallback")
            .AddTraceSource("Sent",
                            "A node's direct message has left its queue: acknowledged or, if a "
                            "broadcast, sent whole; or not.",
                            MakeTraceSourceAccessor(&LinkLayer::m_sent),
                            "ns3::wsn::LinkLayer::SentCallback");
    return tid;
}

void
LinkLayer::Install(Environment* environment, Ptr<Mac> mac)
{
    m_environment = environment;
    m_mac = mac;
    m_node = mac->GetTransceiver().node;
    m_hopTime = mac->GetHopTime();
    mac->SetUser(this);
}

void
LinkLayer::SetPhase(Phase phase)
{
    m_phase = phase;
    m_mac->SetPhase(phase);
}

// Sending

Ptr<Message>
LinkLayer::Compose(LinkHeader::Type type, int32_t addressee, ByteView payload) const
{
    constexpr Kind KINDS[] = {Kind::DATA,
                              Kind::DATA,
                              Kind::REQUEST,
                              Kind::DATA,
                              Kind::BEACON,
                              Kind::JOIN,
                              Kind::JOIN_REPLY,
                              Kind::ROUTES};
    const auto message = Create<Message>();
    message->type = type;
    message->kind = KINDS[type];
    message->payload.assign(payload.begin(), payload.end());
    message->addressees = addressee == BROADCAST ? neighbors : std::vector{uint32_t(addressee)};
    message->powerDbm = m_mac->powerDbm;
    MessageRow& row = message->row;
    row.message = NO_MESSAGE;
    row.time = NowNs();
    row.latency = -1;
    row.sender = m_node;
    row.addressee = addressee;
    row.bytes = payload.size();
    row.phase = m_phase;
    return message;
}

void
LinkLayer::SendFragment(Ptr<Message> message,
                        uint16_t index,
                        bool more,
                        std::function<void(Outcome)> done,
                        Timing timing)
{
    const ByteView body = message->GetFragment(index);
    const uint8_t size = LinkHeader::SIZE + body.size();
    const uint8_t padding = std::max<int>(int(m_mac->GetMinMsduBytes()) - size, 0);
    MacFrame frame{message->row.addressee,
                   message->powerDbm,
                   timing == SCHEDULED,
                   timing == PENDING,
                   message->type >= LinkHeader::BEACON && message->type <= LinkHeader::JOIN_REPLY,
                   uint8_t(size + padding),
                   {},
                   message,
                   index,
                   {}};
    LinkHeader{message->type,
               more,
               index + 1 == message->GetFragments(),
               message->sequence,
               index,
               padding > 0}
        .Write(frame.msdu.data());
    std::ranges::copy(body, frame.msdu.begin() + LinkHeader::SIZE);
    frame.msdu[frame.size - 1] |= padding;
    frame.done = [this, message, index, timing, done = std::move(done)](Outcome outcome) {
        if (outcome.status >= Outcome::CHANNEL_BUSY)
        {
            Drop(*message,
                 index,
                 outcome.status == Outcome::NOT_JOINED ? Fate::NOT_JOINED
                                                       : Fate::NO_CHANNEL_ACCESS);
        }
        if (router && outcome.attempts > 0 && message->row.addressee != BROADCAST && calls)
        {
            router->NoteUnicast(message->row.addressee, outcome, true);
        }
        // The next frame of a burst goes before those that have been waiting for room.
        timing == PENDING ? void() : Feed();
        if (done)
        {
            done(outcome);
        }
        Feed();
    };
    m_mac->HasRoom(frame.addressee) ? m_mac->Enqueue(std::move(frame))
                                    : m_backlog.push_back(std::move(frame));
}

void
LinkLayer::Feed()
{
    for (auto frame = m_backlog.begin(); frame != m_backlog.end();)
    {
        frame = m_mac->HasRoom(frame->addressee)
                    ? (m_mac->Enqueue(std::move(*frame)), m_backlog.erase(frame))
                    : std::next(frame);
    }
}

void
LinkLayer::Drop(Message& message, uint16_t index, Fate fate)
{
    NS_LOG_INFO("Node " << m_node << " drops a frame of message " << message.row.message);
    m_environment->recorder.AddDrop(
        message, message.Describe(index, MAC_BYTES + LinkHeader::SIZE), fate);
}

int64_t
LinkLayer::Send(int32_t addressee,
                ByteView payload,
                uint16_t fragments,
                uint32_t scalars,
                int8_t powerDbm,
                uint8_t port)
{
    NS_ABORT_MSG_IF(fragments == 0 || payload.size() < fragments ||
                        payload.size() > fragments * LinkHeader::MAX_BODY,
                    "A fragment holds 1 to 110 bytes");
    const auto message = Compose(LinkHeader::DIRECT, addressee, payload);
    message->sequence = port << 16 | m_sequences[addressee]++;
    message->attempts.resize(fragments);
    message->powerDbm = powerDbm;
    message->row.message = TakeNumber();
    message->row.scalars = scalars;
    if (!IsAlive() || m_queue.size() >= m_maxQueued)
    {
        Drop(*message, 0, IsAlive() ? Fate::QUEUE_FULL : Fate::OUT_OF_TIME);
        Retire(*message, false);
        return message->row.message;
    }
    m_queue.push_back(message);
    if (m_queue.size() == 1)
    {
        SendQueued(0);
    }
    return message->row.message;
}

void
LinkLayer::SendQueued(uint16_t index)
{
    const bool more = index + 1 < m_queue.front()->GetFragments();
    const bool pending = more || (m_queue.size() > 1 && (*++m_queue.begin())->row.addressee ==
                                                            m_queue.front()->row.addressee);
    const auto done = [this, index, more](Outcome outcome) {
        if (outcome.IsThrough() && more)
        {
            SendQueued(index + 1);
            return;
        }
        const auto message = m_queue.front();
        m_queue.pop_front();
        if (!m_queue.empty())
        {
            SendQueued(0);
        }
        Retire(*message, outcome.IsThrough());
    };
    SendFragment(m_queue.front(), index, more, done, pending ? PENDING : ALONE);
}

void
LinkLayer::Retire(const Message& message, bool through)
{
    m_environment->recorder.AddMessage(message);
    m_sent(m_node, message.row.message, through);
}

void
LinkLayer::Abandon()
{
    m_backlog.clear();
    for (const auto& message : std::exchange(m_queue, {}))
    {
        Retire(*message, false);
    }
    for (Handler* handler : {forwarder, calls})
    {
        handler ? handler->Abandon() : void();
    }
}

void
LinkLayer::NoteRoutesChanged()
{
    if (calls)
    {
        Relations relations{.neighbors = neighbors};
        if (routes)
        {
            relations.parent = routes->GetUpward();
            relations.children = routes->GetChildren();
            relations.routed =
                routes->GetDepth() >= 0 || m_environment->settings.tree < TreeKind::HOPS;
        }
        m_mac->SetRelations(relations);
    }
    for (Handler* handler : {forwarder, calls})
    {
        handler ? handler->OnRoutesChanged() : void();
    }
}

void
LinkLayer::OnMembership(bool joined)
{
    router ? router->NoteMembership(joined) : void();
}

void
LinkLayer::OnKeepAlive(uint16_t addressee, Outcome outcome)
{
    router ? router->NoteUnicast(addressee, outcome, true) : void();
    Feed();
}

// Receiving

void
LinkLayer::Expect(uint32_t sender, Transfer* transfer)
{
    m_expected.emplace_back(sender, transfer);
}

void
LinkLayer::OnFrame(uint16_t sender, bool broadcast, ByteView msdu, double rssiDbm)
{
    const LinkHeader header = LinkHeader::Read(msdu.data());
    const ByteView body =
        msdu.first(msdu.size() - header.padded * msdu.back()).subspan(LinkHeader::SIZE);
    if (header.type >= LinkHeader::BEACON)
    {
        if (router)
        {
            router->Receive(header, body, sender, rssiDbm);
        }
    }
    else if (Handler* handler = header.type == LinkHeader::ROUTED ? forwarder : calls;
             handler && header.type != LinkHeader::DIRECT)
    {
        if (router)
        {
            router->NoteFrameFrom(sender);
        }
        handler->Receive(header, body, sender, rssiDbm);
    }
    else if (header.type != LinkHeader::DIRECT)
    {
        const uint32_t wanted = header.type == LinkHeader::REQUEST ? m_node : sender;
        for (const auto& [from, transfer] : m_expected)
        {
            if (from == wanted)
            {
                transfer->Receive(*this, header, body, rssiDbm);
            }
        }
        if (router && !broadcast)
        {
            router->NoteFrameFrom(sender);
        }
    }
    else if (m_node == m_environment->sensors)
    {
        // The sink has no agent that could read a direct broadcast.
    }
    else if (broadcast && header.index == 0 && header.last)
    {
        // Such a frame is whole, and is never repeated.
        m_environment->recorder.CountPacket(m_node, true);
        m_arrived({m_node, sender, rssiDbm, body, int32_t(header.sequence >> 16)});
    }
    else
    {
        Incoming& incoming = m_incoming[{sender, broadcast}];
        if (incoming.sequence != header.sequence)
        {
            incoming = {header.sequence, {}};
        }
        Accept(incoming.assembly, header, body, sender, rssiDbm);
    }
}

void
LinkLayer::Accept(
    Assembly& assembly, const LinkHeader& header, ByteView body, uint16_t sender, double rssiDbm)
{
    if (assembly.Add(header, body))
    {
        m_environment->recorder.CountPacket(m_node, assembly.IsComplete());
        if (assembly.IsComplete())
        {
            const int32_t port =
                header.type == LinkHeader::DIRECT ? header.sequence >> 16 : Delivery::SLOT;
            m_arrived({m_node, sender, rssiDbm, assembly.Join(), port});
        }
    }
}

void
LinkLayer::DoDispose()
{
    m_queue.clear();
    m_backlog.clear();
    m_mac = nullptr;
}

} // namespace ns3::wsn
