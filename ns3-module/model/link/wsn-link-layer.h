// SPDX-License-Identifier: GPL-2.0-only

#ifndef WSN_LINK_LAYER_H
#define WSN_LINK_LAYER_H

#include "wsn-environment.h"
#include "wsn-message.h"
#include "wsn-routes.h"

#include "ns3/wsn-mac.h"

#include <list>
#include <map>

namespace ns3::wsn
{

class Transfer;

/// A whole message at its receiver.
struct Delivery
{
    /// As a port: that of a slot's messages.
    static constexpr int32_t SLOT = -1;

    uint32_t node;
    uint32_t sender;
    double rssiDbm;
    ByteView payload;
    int32_t port;
    uint32_t origin{sender};
    uint16_t hops{1};
};

/**
 * A node's messages: split into frames, queued, put together again, and never delivered twice.
 *
 * Direct messages leave one after the other, and one that loses a fragment is given up. The
 * messages of a slot belong to their Transfer, to which the link layer passes their frames.
 */
class LinkLayer : public Object, private Mac::User
{
  public:
    /// The routing above, which has frames of its own and learns from all others.
    struct Router
    {
        virtual ~Router() = default;
        virtual void Receive(const LinkHeader& header,
                             ByteView body,
                             uint16_t sender,
                             double rssiDbm) = 0;
        /// A unicast came from a node, went to it, or never got through in any round.
        virtual void NoteFrameFrom(uint16_t node) = 0;
        virtual void NoteUnicast(uint16_t node, Outcome outcome, bool measuresLink) = 0;
        virtual void NoteSilenceOf(uint16_t node) = 0;

        /// The MAC has joined a network, or left it.
        virtual void NoteMembership(bool /* joined */) {}
    };

    /// A protocol that sends and receives the frames of one type itself.
    struct Handler
    {
        virtual ~Handler() = default;
        virtual void Receive(const LinkHeader& header,
                             ByteView body,
                             uint16_t sender,
                             double rssiDbm) = 0;
        virtual void OnRoutesChanged() = 0;
        /// Give up all that it holds, because the node has died or the run is over.
        virtual void Abandon() = 0;
    };

    /// What the MAC is told of a frame's time.
    enum Timing
    {
        ALONE,
        SCHEDULED, ///< It has a time of its own.
        PENDING    ///< Another for its addressee follows at once.
    };

    static TypeId GetTypeId();

    void Install(Environment* environment, Ptr<Mac> mac);

    /// Queue a direct message of so many @p fragments, and return its number.
    int64_t Send(int32_t addressee,
                 ByteView payload,
                 uint16_t fragments,
                 uint32_t scalars,
                 int8_t powerDbm,
                 uint8_t port = 0);

    /// Go on with the numbers of a node's former life, so that no message is taken for an old one.
    void Succeed(const LinkLayer& old)
    {
        m_numbered = old.m_numbered;
        m_sequences = old.m_sequences;
        neighbors = old.neighbors;
    }

    /// Give up all queued messages, because the node has died or the run is over.
    void Abandon();
    void SetPhase(Phase phase);

    /// Return a message from this node, of one fragment and in its present phase.
    Ptr<Message> Compose(LinkHeader::Type type, int32_t addressee, ByteView payload) const;

    /// Return a message number that no other node has.
    int64_t TakeNumber() { return m_numbered++ * (m_environment->sensors + 1) + m_node; }

    /// Hand one fragment to the MAC. With @p more, the receiver is told that another follows.
    void SendFragment(Ptr<Message> message,
                      uint16_t index,
                      bool more,
                      std::function<void(Outcome)> done = {},
                      Timing timing = ALONE);
    /// Record that a fragment is given up without having been on the air.
    void Drop(Message& message, uint16_t index, Fate fate);

    /// Pass frames from @p sender on to @p transfer; with the node's own number, requests.
    void Expect(uint32_t sender, Transfer* transfer);

    void ExpectNothing() { m_expected.clear(); }

    /// Add a fragment to an assembly, and deliver the message if that completes it.
    void Accept(Assembly& assembly,
                const LinkHeader& header,
                ByteView body,
                uint16_t sender,
                double rssiDbm);

    /// Report a whole message, the outcome of one of this node's, or that a node has missed one.
    void Deliver(const Delivery& delivery) { m_arrived(delivery); }

    void ReportSent(int64_t message, bool through) { m_sent(m_node, message, through); }

    void ReportLoss(const Message& message, int64_t call = 0) { m_lost(message, call); }

    /// To be called when its routes or its neighbours have changed.
    void NoteRoutesChanged();

    int64_t GetHopTime() const { return m_hopTime; }

    const Clock& GetClock() const { return m_mac->clock; }

    /// The longest wait before a unicast is tried again, which doubles with each failure.
    int64_t GetBackoff(uint32_t blame, Outcome outcome) const
    {
        const uint32_t failures = blame / std::max(outcome.GetBlame(), 4U);
        const uint32_t doublings = blame / (m_mac->IsDutyCycled() ? 2 : 4);
        return GetHopTime() << (outcome.crowded ? std::min(2 + doublings, 7U)
                                                : std::min(1 + failures, 5U));
    }

    Environment& GetEnvironment() const { return *m_environment; }

    Phase GetPhase() const { return m_phase; }

    uint32_t GetNode() const { return m_node; }

    bool IsAlive() const { return m_mac->GetTransceiver().alive; }

    Mac& GetMac() const { return *m_mac; }

    /// Null at the sink, and where nothing needs upkeep.
    Router* router{nullptr};
    /// Null at the sink, and without a tree.
    Routes* routes{nullptr};
    Handler* forwarder{nullptr};
    /// Null on a schedule, whose transfers take those frames.
    Handler* calls{nullptr};
    /// The addressees of its broadcasts, in rising order.
    std::vector<uint32_t> neighbors;

  private:
    struct Incoming
    {
        uint32_t sequence{~0U};
        Assembly assembly;
    };

    void DoDispose() override;
    void OnFrame(uint16_t sender, bool broadcast, ByteView msdu, double rssiDbm) override;
    void OnMembership(bool joined) override;
    void OnKeepAlive(uint16_t addressee, Outcome outcome) override;
    /// Hand the MAC those frames of the backlog that it has room for.
    void Feed();
    void SendQueued(uint16_t index);
    void Retire(const Message& message, bool through);

    Environment* m_environment{nullptr};
    uint32_t m_node{0};
    Phase m_phase{PHASE_MAIN};
    TracedCallback<const Delivery&> m_arrived;
    TracedCallback<const Message&, int64_t> m_lost;
    TracedCallback<uint32_t, int64_t, bool> m_sent;
    Ptr<Mac> m_mac;
    int64_t m_hopTime{0};
    std::list<MacFrame> m_backlog;
    /// By addressee, so that no number comes round again between two messages for one of them.
    std::map<int32_t, uint16_t> m_sequences;
    int64_t m_numbered{0};
    uint32_t m_maxQueued;
    std::list<Ptr<Message>> m_queue;
    /// By sender, and whether it broadcasts.
    std::map<std::pair<uint16_t, bool>, Incoming> m_incoming;
    std::vector<std::pair<uint32_t, Transfer*>> m_expected;
};

} // namespace ns3::wsn

#endif // WSN_LINK_LAYER_H
