// SPDX-License-Identifier: GPL-2.0-only

#ifndef WSN_CALL_LAYER_H
#define WSN_CALL_LAYER_H

#include "wsn-outbox.h"

#include <deque>
#include <optional>
#include <set>

namespace ns3::wsn
{

/**
 * A node's end of the service calls, where nothing but frames connects the nodes.
 *
 * Each node numbers its own calls. A message is pushed once, and whoever expects it asks for what
 * is missing. A peer is given up only when it stops acknowledging, so no time-out depends on sizes,
 * on the height of the tree or on how late a peer is. An empty message means that none will come.
 */
class CallLayer : public Object, private LinkLayer::Handler
{
  public:
    static TypeId GetTypeId();
    explicit CallLayer(LinkLayer* link);

    /// Begin a call, and return the parent that it keeps throughout. Messages with another @p tag
    /// read as empty. The tag's top three bits are the service. A child may ask for the @p name.
    int32_t Enter(int64_t call, uint8_t tag, ByteView name);
    /// Send a message to a node or to all, or keep it for ANYONE. It is an agent's if it has
    /// @p fragments. Unless it may be @p repaired, it is never sent twice.
    void Post(Part part,
              uint8_t chunk,
              int32_t to,
              ByteView payload,
              uint16_t fragments,
              uint32_t scalars,
              bool more,
              bool repaired);
    /// Expect a message of a node, of the PARENT or of all CHILDREN.
    void Expect(Part part, uint8_t chunk, int32_t from);
    /// Report Ready once all that is expected is settled. To @p leave the call, also wait until its
    /// own messages have left, and now and then until the neighbours in the tree have caught up.
    void Wait(bool leave);
    /// The agent has ended. Calls on the tree are reported as Called, so that it can still relay.
    void Return();

    void Succeed(const CallLayer& old) { m_call = old.m_call; }

    bool IsSending() const { return m_outbox.HoldsData(); }

  private:
    struct Timers;

    struct Key
    {
        int64_t call;
        Part part;
        uint8_t chunk;
        int32_t peer;

        auto operator<=>(const Key&) const = default;
    };

    struct Posted
    {
        Ptr<Message> message;
        bool repaired;
    };

    struct Incoming
    {
        uint8_t tag;
        Assembly assembly{};
        bool empty{false};
        bool more{false};
    };

    struct Expected
    {
        Key key;
        int64_t interval;
        /// When to ask; NEVER while a question is under way.
        int64_t askAt;
        bool asked{false};
    };

    struct Question
    {
        uint8_t tag;
        int32_t depth;
        Bytes request;
    };

    void Receive(const LinkHeader& header, ByteView body, uint16_t sender, double) override;
    void OnRoutesChanged() override;
    void Abandon() override;
    void DoDispose() override;

    /// Every wait is so many @p periods, which grow with the neighbours.
    int64_t GetPeriod(double periods = 1) const
    {
        return periods * m_link.GetMac().GetRoundTime(m_link.neighbors.size());
    }

    int32_t GetUpward() const { return m_link.routes ? m_link.routes->GetUpward() : -1; }

    Ptr<Message> Compose(LinkHeader::Type type, const Key& key, uint8_t tag, ByteView payload);
    void Notify(const Key& key, uint8_t tag, ByteView payload = {});
    void Retire(std::map<Key, Posted>::iterator first, std::map<Key, Posted>::iterator last);

    // Expecting.
    /// How long a message is awaited at least, before it is asked for.
    int64_t GetPatience(Part part) const;
    void Add(const Key& key, int64_t firstAsk);
    void Take(const Key& key, const LinkHeader& header, ByteView body);
    /// Settle what has arrived or will not, ask for what is due, and report Ready when all is done.
    void Review();
    bool Settle(const Expected& expected);
    void Ask(Expected& expected);
    void Announce(const Key& key, uint8_t tag);

    // Answering.
    /// Return whether a question is dealt with, or else has to be looked at again.
    bool Answer(const Key& key, const Question& question);
    bool MayCome(const Key& key, const Question& question) const;
    void AnswerAll();

    LinkLayer& m_link;
    const Timers& m_timers;
    Outbox m_outbox;
    int64_t m_call{-1};
    uint8_t m_tag{0};
    int32_t m_parent{-1};
    int32_t m_depth{-1};
    int64_t m_enteredAt{0};
    bool m_inCall{false};
    bool m_waiting{false};
    bool m_leaving{false};
    bool m_returned{false};
    int64_t m_announced{-1};
    /// The frames of its own messages that have yet to leave.
    uint32_t m_unsent{0};
    /// The numbers and names of the last calls.
    std::deque<std::pair<int64_t, Bytes>> m_names;

    std::map<Key, Posted> m_posted;
    std::map<Key, Incoming> m_incoming;
    std::map<Key, Question> m_questions;
    std::vector<Expected> m_expected;
    /// While all children are expected, those that are or were.
    std::optional<std::set<uint32_t>> m_children;
    /// A child that has left may have entered a call before. It counts until it has nothing to say.
    std::set<uint32_t> m_possibleChildren;
    /// How many calls each neighbour is known to have begun.
    std::map<int32_t, int64_t> m_reached;
    /// Since when it has had no parent that answers; NEVER while it has one.
    int64_t m_orphanSince{NEVER};
    EventId m_timer;

    TracedCallback<uint32_t, int32_t, bool, ByteView> m_settled;
    TracedCallback<uint32_t> m_ready;
    TracedCallback<uint32_t, int64_t, uint8_t> m_called;
};

} // namespace ns3::wsn

#endif // WSN_CALL_LAYER_H
