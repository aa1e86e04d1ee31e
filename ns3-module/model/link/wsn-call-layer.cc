// SPDX-License-Identifier: GPL-2.0-only

#include "wsn-call-layer.h"

#include "ns3/log.h"

#include <utility>

namespace ns3::wsn
{

NS_LOG_COMPONENT_DEFINE("WsnCallLayer");
NS_OBJECT_ENSURE_REGISTERED(CallLayer);

namespace
{

/// Every so many calls a node waits for its parent and children. It keeps twice as many.
constexpr int64_t STRIDE = 16;
constexpr int64_t KEPT_CALLS = 2 * STRIDE;
/// In hop times: how long a node without a parent hopes for the tree's repair.
constexpr int64_t GRACE = 1000;
/// The header holds 11 bits of a call's number, 3 of the part, 2 of the chunk and the tag.
constexpr int64_t CALL_NUMBERS = 1 << 11;
constexpr uint8_t CHUNKS = 4;

bool
IsOnTree(uint8_t tag)
{
    return Service(tag >> 5) >= Service::COLLECT && Service(tag >> 5) <= Service::SCATTER;
}

} // namespace

/// In periods. Those of an always-on radio are short, and its frames collide more readily.
struct CallLayer::Timers
{
    /// The longest delay of a broadcast's first frame, and the longest gaps between its frames
    /// and between those of its repairs.
    double spread, gap, repairGap;
    /// How long a broadcast, one in a turn, a child's message and any other are awaited before
    /// they are asked for.
    double broadcast, turn, up, other;
    /// The same after a message's last fragment, and after another.
    double afterLast, afterFragment;
    /// By how much the time between two questions grows.
    int64_t growth;

    static const Timers& Of(const Mac& mac)
    {
        static const Timers alwaysOn{3, 12, 8, 4, 2, 4, 16, 2, 36, 4};
        static const Timers dutyCycled{1.5, 5, 0, 2, 2, 1.5, 1.5, 1, 12, 2};
        return mac.IsDutyCycled() ? dutyCycled : alwaysOn;
    }
};

TypeId
CallLayer::GetTypeId()
{
    static TypeId tid =
        TypeId("ns3::wsn::CallLayer")
            .SetParent<Object>()
            .SetGroupName("Wsn")
            .AddTraceSource("Settled",
                            "A node has a peer's message, and learns whether more follow.",
                            MakeTraceSourceAccessor(&CallLayer::m_settled),
                            "ns3::wsn::CallLayer::SettledCallback")
            .AddTraceSource("Ready",
                            "A node's wait is over.",
                            MakeTraceSourceAccessor(&CallLayer::m_ready),
                            "ns3::wsn::CallLayer::ReadyCallback")
            .AddTraceSource("Called",
                            "A node whose agent has ended is needed in a call with a tag.",
                            MakeTraceSourceAccessor(&CallLayer::m_called),
                            "ns3::wsn::CallLayer::CalledCallback");
    return tid;
}

CallLayer::CallLayer(LinkLayer* link)
    : m_link(*link),
      m_timers(Timers::Of(link->GetMac())),
      m_outbox(*link)
{
    link->calls = this;
    m_outbox.onSuspect = [this](int32_t peer) {
        NS_LOG_INFO("Node " << m_link.GetNode() << " gives up on node " << peer);
        Review();
    };
}

int32_t
CallLayer::Enter(int64_t call, uint8_t tag, ByteView name)
{
    m_call = call;
    m_tag = tag;
    m_inCall = true;
    m_enteredAt = NowNs();
    m_parent = GetUpward();
    m_depth = m_link.routes ? m_link.routes->GetDepth() : -1;
    m_parent = m_depth == 0 ? m_link.GetEnvironment().sensors : m_parent;
    m_names.emplace_back(call, Bytes(name.begin(), name.end()));
    if (m_names.size() > KEPT_CALLS)
    {
        m_names.pop_front();
    }
    Retire(m_posted.begin(), m_posted.lower_bound({call - KEPT_CALLS, {}, 0, CHILDREN}));
    m_incoming.erase(m_incoming.begin(), m_incoming.lower_bound({call, {}, 0, CHILDREN}));
    AnswerAll();
    return m_parent;
}

void
CallLayer::Return()
{
    m_returned = true;
    m_inCall = m_waiting = m_leaving = false;
    m_expected.clear();
    m_children.reset();
    for (const auto& [key, incoming] : m_incoming)
    {
        Announce(key, incoming.tag);
    }
    AnswerAll();
}

void
CallLayer::Announce(const Key& key, uint8_t tag)
{
    if (m_returned && key.call > std::max(m_call, m_announced) && key.part < Part::NEXT &&
        IsOnTree(tag))
    {
        m_called(m_link.GetNode(), m_announced = key.call, tag);
    }
}

// Posting

Ptr<Message>
CallLayer::Compose(LinkHeader::Type type, const Key& key, uint8_t tag, ByteView payload)
{
    const auto message = m_link.Compose(type, key.peer, payload);
    message->kind = type == LinkHeader::REQUEST ? Kind::ASK : Kind::NOTICE;
    message->sequence =
        (key.call & (CALL_NUMBERS - 1)) << 13 | int(key.part) << 10 | key.chunk << 8 | tag;
    message->attempts.resize(
        std::max<size_t>((payload.size() + LinkHeader::MAX_BODY - 1) / LinkHeader::MAX_BODY, 1));
    message->row.service = Service(tag >> 5);
    return message;
}

void
CallLayer::Notify(const Key& key, uint8_t tag, ByteView payload)
{
    const auto message = Compose(LinkHeader::SERVICE, key, tag, payload);
    m_outbox.Push(message, std::vector(message->GetFragments(), true), 0, 0, [](bool) {});
}

void
CallLayer::Post(Part part,
                uint8_t chunk,
                int32_t to,
                ByteView payload,
                uint16_t fragments,
                uint32_t scalars,
                bool more,
                bool repaired)
{
    const Key key{m_call, part, uint8_t(chunk % CHUNKS), to};
    if (const auto old = m_posted.find({m_call, part, uint8_t((chunk + 1) % CHUNKS), to});
        old != m_posted.end())
    {
        Retire(old, std::next(old));
    }
    const auto message = Compose(LinkHeader::SERVICE, key, m_tag, payload);
    message->more = more;
    if (fragments > 0)
    {
        message->kind = Kind::DATA;
        message->attempts.resize(fragments);
        message->row.scalars = scalars;
        message->row.message = m_link.TakeNumber();
    }
    m_posted[key] = {message, repaired};
    if (to != ANYONE && (to == m_parent || to == BROADCAST || !m_outbox.IsSuspect(to)))
    {
        // Nodes that wake together, or hear the same frame, would send together, and many are
        // hidden from each other. That matters most for a message that has only one chance.
        const bool atSink = m_link.GetNode() == m_link.GetEnvironment().sensors;
        const bool contends = m_link.GetMac().Contends(to);
        const bool spreads = contends && !atSink && (NowNs() == m_enteredAt || !repaired);
        const int64_t spread = spreads * GetPeriod(to == BROADCAST ? m_timers.spread : 1);
        const bool gaps = to == BROADCAST && contends && !m_link.GetMac().HasBroadcastBursts();
        m_unsent += message->GetFragments();
        m_outbox.Push(message,
                      std::vector(message->GetFragments(), true),
                      m_outbox.random.GetTime(0, spread),
                      gaps * GetPeriod(m_timers.gap),
                      [this, message, call = m_call](bool through) {
                          m_unsent -= message->GetFragments();
                          through ? void() : m_link.ReportLoss(*message, call);
                          Review();
                      });
    }
    AnswerAll();
}

void
CallLayer::Retire(std::map<Key, Posted>::iterator first, std::map<Key, Posted>::iterator last)
{
    for (auto each = first; each != last; ++each)
    {
        if (each->second.message->kind == Kind::DATA && each->first.peer != ANYONE)
        {
            m_link.GetEnvironment().recorder.AddMessage(*each->second.message);
        }
    }
    m_posted.erase(first, last);
}

void
CallLayer::Abandon()
{
    Retire(m_posted.begin(), m_posted.end());
    DoDispose();
}

void
CallLayer::DoDispose()
{
    m_outbox.Clear();
    m_expected.clear();
    m_questions.clear();
    m_waiting = false;
}

// Expecting

void
CallLayer::Expect(Part part, uint8_t chunk, int32_t from)
{
    if (from == CHILDREN)
    {
        m_children.emplace();
        return;
    }
    // Chunks take their few numbers in turn, and the next one cannot be under way yet.
    m_incoming.erase({m_call, part, uint8_t((chunk + 1) % CHUNKS), from});
    Add({m_call + (part == Part::NEXT), part, uint8_t(chunk % CHUNKS), from},
        part == Part::NEXT ? 0 : GetPatience(part));
}

int64_t
CallLayer::GetPatience(Part part) const
{
    if (part == Part::ALL)
    {
        return GetPeriod(Service(m_tag >> 5) == Service::TURNS ? m_timers.turn
                                                               : m_timers.broadcast);
    }
    return GetPeriod(part == Part::UP ? m_timers.up : m_timers.other);
}

void
CallLayer::Add(const Key& key, int64_t firstAsk)
{
    m_expected.push_back({key,
                          std::max(firstAsk, GetPeriod()),
                          NowNs() + m_outbox.random.GetTime(firstAsk, firstAsk * 2)});
}

void
CallLayer::Wait(bool leave)
{
    m_waiting = true;
    m_leaving = leave;
    Review();
}

void
CallLayer::Receive(const LinkHeader& header, ByteView body, uint16_t sender, double)
{
    m_outbox.NoteFrameFrom(sender);
    const int64_t ahead =
        ((header.sequence >> 13) - m_call + CALL_NUMBERS / 2) & (CALL_NUMBERS - 1);
    const Key key{m_call + ahead - CALL_NUMBERS / 2,
                  Part(header.sequence >> 10 & 7),
                  uint8_t(header.sequence >> 8 & 3),
                  sender};
    const uint8_t tag = header.sequence;
    Announce(key, tag);
    if (header.type == LinkHeader::SERVICE)
    {
        Take(key, header, body);
    }
    else if (const Question question{
                 tag, int16_t(body[0] | body[1] << 8), {body.begin() + 2, body.end()}};
             !Answer(key, question))
    {
        const bool fromChild = key.part == Part::DOWN || key.part == Part::NEXT;
        if (fromChild && m_link.routes && question.depth <= m_link.routes->GetDepth())
        {
            m_link.routes->NoteInconsistency();
        }

        m_questions.insert_or_assign(key, question);
    }
}

void
CallLayer::Take(const Key& key, const LinkHeader& header, ByteView body)
{
    int64_t& reached = m_reached[key.peer];
    reached = std::max(reached, key.call + 1);
    if (key.call + m_inCall > m_call && key.part != Part::PAST)
    {
        Incoming& incoming =
            m_incoming.try_emplace(key, Incoming{uint8_t(header.sequence)}).first->second;
        incoming.empty |= body.empty();
        incoming.more |= header.more;
        if (body.empty() || incoming.tag != uint8_t(header.sequence) ||
            !incoming.assembly.Add(header, body))
        {
            return Review();
        }
        m_link.GetEnvironment().recorder.CountPacket(m_link.GetNode(),
                                                     incoming.assembly.IsComplete());
        for (Expected& expected : m_expected)
        {
            const Key& wanted = expected.key;
            if (wanted.part == key.part && (wanted.peer == key.peer || wanted.peer == PARENT) &&
                expected.askAt != NEVER)
            {
                const int64_t patience =
                    GetPeriod(header.last ? m_timers.afterLast : m_timers.afterFragment);
                expected.askAt = NowNs() + m_outbox.random.GetTime(patience, 2 * patience);
            }
        }
    }
    Review();
}

void
CallLayer::OnRoutesChanged()
{
    if (m_link.routes && m_call >= 0)
    {
        std::ranges::copy(m_link.routes->GetChildren(),
                          std::inserter(m_possibleChildren, m_possibleChildren.end()));
    }
    for (Expected& expected : m_expected)
    {
        expected.askAt =
            expected.key.peer == PARENT && expected.askAt != NEVER ? NowNs() : expected.askAt;
    }
    m_orphanSince = GetUpward() >= 0 ? m_orphanSince : std::min(m_orphanSince, NowNs());
    Review();
}

bool
CallLayer::Settle(const Expected& expected)
{
    const Key& key = expected.key;
    if (key.part == Part::PAST)
    {
        return m_reached[key.peer] > key.call || m_outbox.IsSuspect(key.peer);
    }
    // The root's word is good from whichever node brings it.
    const int32_t peer = key.peer == PARENT ? GetUpward() : key.peer;
    for (auto each = m_incoming.lower_bound(key); each != m_incoming.end(); ++each)
    {
        const auto& [from, incoming] = *each;
        if (from != Key{key.call, key.part, key.chunk, key.peer == PARENT ? from.peer : peer})
        {
            break;
        }
        const bool meant = incoming.tag == m_tag || key.part == Part::NEXT;
        if (meant && incoming.assembly.IsComplete())
        {
            m_settled(m_link.GetNode(), from.peer, incoming.more, incoming.assembly.Join());
            return true;
        }
        if (from.peer == peer && (incoming.empty || !meant))
        {
            key.part == Part::UP ? void(m_possibleChildren.erase(peer)) : void();
            return true;
        }
    }
    if (key.peer != PARENT)
    {
        m_outbox.IsSuspect(peer) ? void(m_possibleChildren.erase(peer)) : void();
        return m_outbox.IsSuspect(peer);
    }
    m_orphanSince =
        peer >= 0 && !m_outbox.IsSuspect(peer) ? NEVER : std::min(m_orphanSince, NowNs());
    // A suspect parent is asked once more, however long it has been so.
    return (peer < 0 || expected.asked) && NowNs() - m_orphanSince >= GRACE * m_link.GetHopTime();
}

void
CallLayer::Review()
{
    if (!m_waiting)
    {
        return;
    }
    if (m_children)
    {
        const auto children = m_link.routes->GetChildren();
        m_possibleChildren.insert(children.begin(), children.end());
        const auto last = m_incoming.lower_bound({m_call, Part::UP, 1, CHILDREN});
        for (auto each = m_incoming.lower_bound({m_call, Part::UP, 0, CHILDREN}); each != last;
             ++each)
        {
            m_possibleChildren.insert(each->first.peer);
        }
        for (const uint32_t child : m_possibleChildren)
        {
            if (m_children->insert(child).second)
            {
                const bool stays = std::ranges::binary_search(children, child);
                Add({m_call, Part::UP, 0, int32_t(child)}, stays * GetPatience(Part::UP));
            }
        }
    }
    std::erase_if(m_expected, [this](const Expected& expected) { return Settle(expected); });
    if (m_expected.empty())
    {
        m_children.reset();
        if (m_leaving && std::exchange(m_inCall, false))
        {
            AnswerAll();
            if (m_call % STRIDE == STRIDE - 1 && m_link.routes && !m_returned)
            {
                auto peers = m_link.routes->GetChildren();
                GetUpward() < 0 ? void() : peers.push_back(GetUpward());
                for (const uint32_t peer : peers)
                {
                    Add({m_call - STRIDE + 1, Part::PAST, 0, int32_t(peer)}, 0);
                }
                return Review();
            }
        }
        // A last frame may leave after its call, unless the root needs it at the sink.
        if (!m_leaving || m_unsent <= (m_depth != 0))
        {
            m_waiting = false;
            m_ready(m_link.GetNode());
        }
        return;
    }
    int64_t next = NEVER;
    for (Expected& expected : m_expected)
    {
        expected.askAt <= NowNs() ? Ask(expected) : void();
        next = std::min(next, expected.askAt);
    }
    if (next < NEVER && (!m_timer.IsPending() || next < int64_t(m_timer.GetTs())))
    {
        m_timer.Cancel();
        m_timer = At(next, [this] { Review(); });
    }
}

void
CallLayer::Ask(Expected& expected)
{
    Key key = expected.key;
    key.peer = key.peer == PARENT ? GetUpward() : key.peer;
    if (key.peer < 0)
    {
        expected.askAt = NowNs() + GetPeriod();
        return;
    }
    expected.askAt = NEVER;
    const auto incoming = m_incoming.find(key);
    Bytes body =
        (incoming == m_incoming.end() ? Assembly() : incoming->second.assembly).GetRequest();
    const int32_t depth = expected.key.peer == PARENT ? m_link.routes->GetDepth() : m_depth;
    body.insert(body.begin(), {uint8_t(depth), uint8_t(depth >> 8)});
    body.resize(std::min(body.size(), LinkHeader::MAX_BODY));
    m_outbox.Push(Compose(LinkHeader::REQUEST, key, m_tag, body),
                  {true},
                  0,
                  0,
                  [this, asked = expected.key](bool) {
                      if (const auto still = std::ranges::find(m_expected, asked, &Expected::key);
                          still != m_expected.end())
                      {
                          // A unicast comes unasked, but a broadcast that was lost does not.
                          const int64_t longest = GetPeriod(asked.part == Part::ALL ? 16 : 64);
                          still->asked = true;
                          still->interval = std::min(m_timers.growth * still->interval, longest);
                          still->askAt = NowNs() + m_outbox.random.GetTime(still->interval,
                                                                           still->interval * 3 / 2);
                          Review();
                      }
                  });
}

// Answering

void
CallLayer::AnswerAll()
{
    std::erase_if(m_questions,
                  [this](const auto& each) { return Answer(each.first, each.second); });
}

bool
CallLayer::MayCome(const Key& key, const Question& question) const
{
    if (key.call > m_call)
    {
        return !m_returned || (key.part < Part::NEXT && IsOnTree(question.tag));
    }
    if (key.call < m_call || !m_inCall || question.tag != m_tag || key.part >= Part::NEXT)
    {
        return false;
    }
    // Depths rise along the first kind of wait and fall along the second, so none forms a cycle.
    return key.part == Part::UP   ? key.peer == m_parent && question.depth < m_depth
           : key.part == Part::GO ? question.depth > m_depth
                                  : true;
}

bool
CallLayer::Answer(const Key& key, const Question& question)
{
    if (const auto name =
            std::ranges::lower_bound(m_names, key.call, {}, [](auto& each) { return each.first; });
        key.part == Part::NEXT && name != m_names.end() && !name->second.empty())
    {
        Bytes answer = name->second;
        const uint16_t skipped = name->first - key.call;
        answer.insert(answer.begin(), {uint8_t(skipped), uint8_t(skipped >> 8)});
        Notify(key, question.tag, answer);
        return true;
    }
    auto posted = m_posted.end();
    for (const int32_t to : {ANYONE, BROADCAST, key.peer})
    {
        const auto found = m_posted.find({key.call, key.part, key.chunk, to});
        posted = found == m_posted.end() ? posted : found;
    }
    if (posted == m_posted.end() && MayCome(key, question))
    {
        return false;
    }
    if (posted != m_posted.end() && m_outbox.Holds(*posted->second.message, key.peer))
    {
        return true;
    }
    if (posted == m_posted.end() || uint8_t(posted->second.message->sequence) != question.tag ||
        !posted->second.repaired)
    {
        Notify(key, question.tag);
        return true;
    }
    const auto message = Create<Message>(*posted->second.message);
    message->row.addressee = key.peer;
    message->addressees = {uint32_t(key.peer)};
    std::vector<bool> wanted(message->GetFragments());
    Assembly::ReadRequest(question.request, wanted);
    if (posted->first.peer == ANYONE)
    {
        message->row.message = m_link.TakeNumber();
        m_posted[key] = {message, true};
    }
    else
    {
        message->original = posted->second.message;
        std::ranges::replace(message->attempts, 0, 1);
    }
    if (std::ranges::count(wanted, true) > 0)
    {
        // All neighbours' repairs of a long broadcast would together choke the channel.
        const int64_t gap = posted->first.peer == BROADCAST ? GetPeriod(m_timers.repairGap) : 0;
        m_outbox.Push(message, std::move(wanted), 0, gap, [](bool) {});
    }
    return true;
}

} // namespace ns3::wsn
