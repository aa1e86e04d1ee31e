// SPDX-License-Identifier: GPL-2.0-only

#ifndef WSN_NEIGHBOR_TABLE_H
#define WSN_NEIGHBOR_TABLE_H

#include "ns3/wsn-tag.h"
#include "ns3/wsn-time.h"

#include <cmath>
#include <map>

namespace ns3::wsn
{

constexpr uint16_t NO_NODE = 0xffff;

/// What a beacon says of its sender. A join and its reply have the same form.
struct Beacon
{
    static constexpr size_t MAX_ANCESTORS = 8;

    enum Flag : uint8_t
    {
        COUNTED = 1, ///< All were awake for it, so that missing it says something about the link.
        ALARM = 2,   ///< The sender has lost its route: stay awake for the repair.
        FULL = 4,    ///< The sender takes no more children.
        ACCEPTED = 8 ///< In the reply to a join: the sender is now the parent.
    };

    uint8_t flags{0};
    float cost{INFINITY};
    uint16_t hops{0};
    uint16_t parent{NO_NODE};
    /// The nearest ancestors or, without a route, the one node whose loss has cut it.
    std::vector<uint16_t> path{};

    bool Passes(uint16_t node) const { return std::ranges::count(path, node) > 0; }

    size_t GetSize() const { return 10 + 2 * path.size(); }

    Bytes Write() const;
    static Beacon Read(ByteView body);
};

/// What a node has learnt of another by listening.
struct Neighbor
{
    Beacon advertised;
    int64_t heardAt{0};
    int64_t avoidUntil{0};
    /// How far its signal lies above the sensitivity.
    double marginDb{0};
    /// Its counted beacons that arrived, and those that it sent. Old ones weigh less.
    double heard{0};
    double expected{0};
    int64_t lastSequence{-1};
    /// The share of our beacons that it reports, or NaN.
    double outbound{NAN};
    /// The running share of our unicasts that it acknowledged at once, or NaN.
    double acknowledged{NAN};
    /// How many unicasts have had their attempts counted, and when the last.
    uint32_t samples{0};
    int64_t sampledAt{0};

    double GetInbound() const;
    /// The expected transmissions per acknowledged frame, from what was counted alone.
    double GetCountedEtx() const;
    /// The same with a penalty near the sensitivity, where long frames fail before beacons do.
    double GetEtx() const;
    void NoteUnicast(bool atOnce);
    /// Average a unicast's transmissions into the ETX, as Contiki's link statistics do.
    void NoteAttempts(uint32_t attempts, bool through);
    bool IsFresh() const;
};

/// A node's link estimator, after LEEP: beacons are numbered, and report what their sender hears.
class NeighborTable
{
  public:
    /// Take in what a neighbour says of itself, and return its entry.
    Neighbor& NoteOffer(uint16_t sender, Beacon offer);

    /// No neighbour has ever advertised less.
    float GetLeastCost() const { return m_leastCost; }

    /// Take in a beacon, and return its sender's entry.
    Neighbor& Hear(
        uint16_t self, uint16_t sender, uint32_t sequence, ByteView body, double marginDb);
    /// Append the inbound quality of up to @p most neighbours, going on where the last call ended.
    void Report(Bytes& body, size_t most);
    /// Count the beacons that were missed after the last one heard, once all have sent @p beacons.
    void ExpectAtLeast(uint32_t beacons);

    std::map<uint16_t, Neighbor> entries;

  private:
    uint16_t m_reported{NO_NODE};
    float m_leastCost{INFINITY};
};

} // namespace ns3::wsn

#endif // WSN_NEIGHBOR_TABLE_H
