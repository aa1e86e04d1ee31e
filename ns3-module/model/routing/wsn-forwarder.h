// SPDX-License-Identifier: GPL-2.0-only

#ifndef WSN_FORWARDER_H
#define WSN_FORWARDER_H

#include "ns3/wsn-link-layer.h"
#include "ns3/wsn-random.h"

namespace ns3::wsn
{

/**
 * Carries messages over the tree: up until a node has the destination below it, and then down.
 *
 * A message is put together at each hop. A hop that fails is tried again, to another neighbour if
 * the route has changed by then, so the destination drops the copies that this can make.
 */
class Forwarder : public Object, private LinkLayer::Handler
{
  public:
    static TypeId GetTypeId();
    explicit Forwarder(LinkLayer* link);

    /// Return a number, which the link layer reports as Sent once the message has left this node.
    int64_t Route(
        uint32_t destination, uint8_t port, ByteView payload, uint16_t fragments, uint32_t scalars);

    /// Go on with the numbers of a node's former life.
    void Succeed(const Forwarder& old);

  private:
    /// On the air, these ten bytes come before the payload.
    struct Header
    {
        uint32_t serial;
        uint16_t origin;
        uint16_t destination;
        uint16_t hops;

        uint64_t GetKey() const { return uint64_t(origin) << 32 | serial; }
    };

    struct Held
    {
        Header header;
        uint8_t port;
        Bytes bytes;
        uint16_t fragments;
        uint32_t scalars;
        /// At its origin, the number to report.
        int64_t number{NO_MESSAGE};
        bool acknowledged{false};
        Phase phase{0};
        int64_t since{NowNs()};
    };

    /// The messages for one neighbour, which hold up none for another.
    struct NextHop
    {
        std::list<Held> queue;
        /// Whether the first is with the MAC, or waits for its time.
        bool busy{false};
        /// The first on this hop, the fragment that is due, and the blame for its failures.
        Ptr<Message> message;
        uint16_t fragment{0};
        uint32_t failures{0};
        uint16_t sequence{0};
        /// It was given up on. Until it answers, a message for it gets a single try.
        bool suspect{false};
    };

    void Receive(const LinkHeader& header, ByteView body, uint16_t sender, double rssiDbm) override;
    void OnRoutesChanged() override;
    void Abandon() override;

    void Hold(Held held, uint32_t sender, double rssiDbm);
    int32_t GetNextHop(const Held& held) const;
    /// Queue a message for its next hop, or let it wait for one.
    void Dispatch(Held held);
    void SendNext(int32_t next);
    void OnOutcome(int32_t next, Outcome outcome);
    void EndHop(NextHop& hop);
    void Release(const Held& held, int32_t lostAt, uint8_t fate);
    void ReleaseFirst(int32_t next, int32_t lostAt, uint8_t fate);

    LinkLayer& m_link;
    Random m_random;
    uint32_t m_maxQueued;
    uint32_t m_maxFailures;
    uint32_t m_serial{0};
    size_t m_held{0};
    std::map<int32_t, NextHop> m_nextHops;
    std::list<Held> m_unrouted;
    EventId m_awaitingRoute;
    std::map<uint16_t, std::pair<uint32_t, Assembly>> m_incoming;
    /// By origin, the serials that have arrived here.
    std::map<uint16_t, std::vector<bool>> m_delivered;
    TracedCallback<uint32_t, uint32_t, uint32_t> m_forwarded;
};

} // namespace ns3::wsn

#endif // WSN_FORWARDER_H
