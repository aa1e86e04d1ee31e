// SPDX-License-Identifier: GPL-2.0-only

#ifndef WSN_OUTBOX_H
#define WSN_OUTBOX_H

#include "wsn-link-layer.h"

#include "ns3/wsn-random.h"

namespace ns3::wsn
{

/**
 * Hands the frames of a node's calls to the MAC, and tries again those that fail. The MAC holds
 * one at a time or, if it is duty-cycled, one for each addressee.
 *
 * A peer that leaves several in a row unacknowledged is suspect until it is heard again: what is
 * queued for it is dropped, and each later message gets one try.
 */
class Outbox
{
  public:
    using Done = std::function<void(bool through)>;

    explicit Outbox(LinkLayer& link);

    /// Queue some @p fragments of a message, the first after a @p delay. One without data goes
    /// first. Those of a broadcast go at random intervals of up to @p gap.
    void Push(
        Ptr<Message> message, std::vector<bool> fragments, int64_t delay, int64_t gap, Done done);
    /// Whether a message, or a repeat of it, is still queued for a peer.
    bool Holds(const Message& message, int32_t peer) const;
    bool HoldsData() const;
    bool IsSuspect(int32_t peer) const;

    void NoteFrameFrom(int32_t peer) { m_strikes.erase(peer); }

    void Clear() { m_items.clear(); }

    Random random;
    /// Called when a message for a suspect peer has been dropped.
    std::function<void(int32_t peer)> onSuspect;

  private:
    struct Item
    {
        Ptr<Message> message;
        std::vector<bool> pending;
        size_t next;
        int64_t notBefore;
        int64_t gap;
        Done done;
        uint32_t failures{0};
    };

    void Pump();
    void OnOutcome(std::list<Item>::iterator item, Outcome outcome);

    LinkLayer& m_link;
    std::list<Item> m_items;
    std::map<int32_t, uint32_t> m_strikes;
    /// The longest pause after a frame, which grows while frames collide, and when this one ends.
    int64_t m_pace{0};
    int64_t m_pausedUntil{0};
    /// The addressees for which the MAC holds a frame.
    std::vector<int32_t> m_sending;
    EventId m_timer;
};

} // namespace ns3::wsn

#endif // WSN_OUTBOX_H
