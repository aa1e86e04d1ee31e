// SPDX-License-Identifier: GPL-2.0-only

#ifndef WSN_CSMA_QUEUE_H
#define WSN_CSMA_QUEUE_H

#include "wsn-mac.h"

#include "ns3/wsn-random.h"

#include <list>
#include <optional>

namespace ns3::wsn
{

/// Contiki's CSMA layer: a queue for each addressee, which backs off after a collision.
class CsmaQueue
{
  public:
    /// How one try at sending a frame went.
    enum Result
    {
        THROUGH,
        NO_ACK,
        COLLISION
    };

    struct Neighbor
    {
        int32_t addressee;
        std::list<MacFrame> frames{};
        /// When its first frame may be tried.
        int64_t due{0};
        /// Of that frame: the collisions in this attempt and in all, the attempts used up, and how
        /// often it has been on the air.
        uint32_t collisions{0};
        bool collided{false};
        uint32_t attempts{0};
        uint8_t sent{0};
        uint8_t sequence{0};
    };

    bool HasRoom(int32_t addressee) const
    {
        return m_held < maxFrames &&
               (neighbors.size() < MAX_NEIGHBORS ||
                std::ranges::count(neighbors, addressee, &Neighbor::addressee));
    }

    void Push(MacFrame frame, Random& random)
    {
        auto neighbor = std::ranges::find(neighbors, frame.addressee, &Neighbor::addressee);
        if (neighbor == neighbors.end())
        {
            neighbor = neighbors.insert(neighbor,
                                        {.addressee = frame.addressee, .sequence = ++m_sequence});
        }
        neighbor->frames.empty() ? BackOff(*neighbor, random) : void();
        neighbor->frames.push_back(std::move(frame));
        m_held++;
    }

    /// Take note of a try. Return the frame and its outcome if it is done with.
    std::optional<std::pair<MacFrame, Outcome>> Note(Neighbor& neighbor,
                                                     Result result,
                                                     Random& random)
    {
        neighbor.collided |= result == COLLISION;
        if (result != COLLISION || ++neighbor.collisions > maxBackoffs)
        {
            neighbor.collisions = 0;
            neighbor.attempts++;
        }
        BackOff(neighbor, random);
        if (result != THROUGH && neighbor.attempts < maxAttempts)
        {
            return {};
        }
        const auto through =
            neighbor.addressee == BROADCAST ? Outcome::SENT : Outcome::ACKNOWLEDGED;
        const auto failed = result == NO_ACK ? Outcome::NO_ACK : Outcome::CHANNEL_BUSY;
        std::pair done(
            std::move(neighbor.frames.front()),
            Outcome{result == THROUGH ? through : failed, neighbor.sent, neighbor.collided});
        neighbor.frames.pop_front();
        neighbor = {.addressee = neighbor.addressee,
                    .frames = std::move(neighbor.frames),
                    .due = neighbor.due};
        neighbor.frames.empty() ? void() : void(neighbor.sequence = ++m_sequence);
        neighbors.remove_if([](const Neighbor& each) { return each.frames.empty(); });
        m_held--;
        return done;
    }

    uint32_t maxFrames{8};
    uint32_t maxAttempts{8};
    uint32_t maxBackoffs{5};
    uint32_t minExponent{0};
    uint32_t maxExponent{4};
    int64_t backoffUnit{0};
    std::list<Neighbor> neighbors;

  private:
    static constexpr size_t MAX_NEIGHBORS = 2;

    void BackOff(Neighbor& neighbor, Random& random) const
    {
        const uint32_t exponent = std::min(minExponent + neighbor.collisions, maxExponent);
        neighbor.due = NowNs() + random.GetTime(0, ((1 << exponent) - 1) * backoffUnit);
    }

    uint32_t m_held{0};
    uint8_t m_sequence{0};
};

} // namespace ns3::wsn

#endif // WSN_CSMA_QUEUE_H
