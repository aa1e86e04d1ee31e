// SPDX-License-Identifier: GPL-2.0-only

#ifndef WSN_TREE_PROTOCOL_H
#define WSN_TREE_PROTOCOL_H

#include "wsn-neighbor-table.h"
#include "wsn-timetable.h"

#include "ns3/trickle-timer.h"
#include "ns3/wsn-link-layer.h"
#include "ns3/wsn-random.h"

namespace ns3::wsn
{

/**
 * One node's choice of a parent in a collection tree, after CTP. A subclass says when it may send.
 *
 * Beacons, timed by Trickle, advertise a node's cost to the root. A node joins the neighbour with
 * the least total cost by a handshake, so that parents know their children and can refuse. Beacons
 * name the nearest ancestors, so that no node joins a descendant that has missed the loss of a
 * route. A longer loop shows as a rising hop count, and is broken like a lost route.
 */
class TreeProtocol : public Object, protected LinkLayer::Router
{
  public:
    static TypeId GetTypeId();
    TreeProtocol(Environment* environment, Timetable* timetable, LinkLayer* link);

    int64_t AssignStreams(int64_t stream) { return m_trickle.AssignStreams(stream); }

    void BeginProbing();
    void BeginRouting();

    virtual void EndSetUp() {}

    uint32_t GetNode() const { return m_link.GetNode(); }

    uint16_t GetParent() const { return m_own.parent; }

    bool HasChild(uint16_t node) const { return m_children.contains(node); }

    /// Whether a frame of its own still waits for the MAC.
    bool IsSending() const { return m_queued > 0 && m_link.IsAlive(); }

    /// Whether the link to a node has been found to deliver MinPdr both ways.
    bool IsNeighbor(uint16_t node) const;

    const NeighborTable& GetTable() const { return m_table; }

  protected:
    static constexpr double MAX_ETX = 30;

    struct Child
    {
        int64_t joinedAt;
        uint32_t silentWindows;
    };

    virtual bool MaySend() const = 0;
    virtual bool IsRepairing() const = 0;
    virtual Phase GetPhase() const = 0;
    virtual void OnTrickle() = 0;
    virtual void OnBeacon(const Beacon& beacon) = 0;
    /// A neighbour has no route.
    virtual void OnAlarm() = 0;
    virtual void OnRouteLost() = 0;
    /// It has a new parent, in place of a @p former one or of NO_NODE.
    virtual void OnJoined(uint16_t former) = 0;

    /// Its parent or its children have changed.
    virtual void OnChange() {}

    void Receive(const LinkHeader& header, ByteView body, uint16_t sender, double rssiDbm) override;

    bool HasRoute() const { return std::isfinite(m_own.cost); }

    template <typename Action>
    void After(int64_t earliest, int64_t latest, Action action)
    {
        m_link.GetClock().After(m_random.GetTime(earliest, latest), action);
    }

    void SendBeacon(bool counted, bool scheduled = false);
    void Enqueue(Ptr<Message> message, std::function<void(Outcome)> done, bool scheduled);
    void Send(LinkHeader::Type type,
              uint16_t addressee,
              Beacon content,
              std::function<void(Outcome)> done = {});
    void ChooseSoon();
    void Choose();
    /// Leave a parent that no longer answers.
    void GiveUpParent();
    void DropParent();
    void LoseRoute(std::vector<uint16_t> culprit);
    void RaiseAlarm(int64_t delay);
    void NoteChange();

    Environment& m_environment;
    Timetable& m_timetable;
    LinkLayer& m_link;
    Random m_random;
    const bool m_isRoot;
    NeighborTable m_table;
    TrickleTimer m_trickle;
    bool m_routing{false};
    Beacon m_own;
    std::map<uint16_t, Child> m_children;
    int64_t m_lostAt{0};
    /// How many repairs it has been without a route for.
    uint32_t m_adrift{0};
    /// Transmissions to the parent that have failed since it was heard, and how many are too many.
    uint32_t m_failures{0};
    uint32_t m_maxFailures{0};

  private:
    void HearBeacon(uint16_t sender, const Neighbor& neighbor);
    void HearJoin(uint16_t sender, const Beacon& request);
    void Reply(uint16_t child, bool accepted);
    void HearReply(uint16_t sender, const Beacon& reply);
    bool Adopt(uint16_t child);
    double GetLinkCost(const Neighbor& neighbor) const;
    /// The cost that a neighbour must lie below to be joined.
    float GetCostLimit(const Neighbor& neighbor) const;
    /// Whether an offer may come from a descendant that has not heard of a loss.
    bool IsSuspect(const Beacon& offer) const;
    void Join(uint16_t candidate);
    void EndJoin();
    void FollowParent();

    uint32_t m_maxChildren;
    double m_minPdr;
    TracedCallback<uint16_t> m_parentTrace;
    uint32_t m_queued{0};
    uint32_t m_sequence{0};
    bool m_choosing{false};
    float m_advertisedCost{INFINITY};
    uint32_t m_hopRises{0};
    int64_t m_risenAt{0};
    bool m_everRouted{false};
    uint16_t m_joining{NO_NODE};
    Mac::Reason m_joinReason{Mac::SETUP};
    EventId m_joinTimeout;
    uint32_t m_joinDoublings{0};
};

} // namespace ns3::wsn

#endif // WSN_TREE_PROTOCOL_H
