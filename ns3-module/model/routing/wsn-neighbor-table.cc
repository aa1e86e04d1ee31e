// SPDX-License-Identifier: GPL-2.0-only

#include "wsn-neighbor-table.h"

#include <cstring>

namespace ns3::wsn
{

namespace
{

constexpr size_t REPORT_BYTES = 3;
constexpr double BEACON_MEMORY = 0.97;
constexpr double UNICAST_WEIGHT = 0.1;
constexpr double FIRST_UNICAST_WEIGHT = 0.25;
constexpr double NO_ACK_PENALTY = 12;
constexpr uint32_t FRESH_SAMPLES = 4;
constexpr int64_t FRESH_TIME = 600 * SECOND;
/// From this margin on, even the longest frame nearly always arrives.
constexpr double SAFE_MARGIN_DB = 1;
constexpr double PENALTY_PER_DB = 0.75;
/// Below the sensitivity they fail fast: at -1.5 dB three in four do, while most beacons arrive.
constexpr double PENALTY_PER_SQUARE_DB = 2;

} // namespace

Bytes
Beacon::Write() const
{
    Bytes body(GetSize());
    body[0] = flags;
    std::memcpy(&body[1], &cost, 4);
    std::memcpy(&body[5], &hops, 2);
    std::memcpy(&body[7], &parent, 2);
    body[9] = path.size();
    std::copy_n(reinterpret_cast<const uint8_t*>(path.data()), 2 * path.size(), body.begin() + 10);
    return body;
}

Beacon
Beacon::Read(ByteView body)
{
    Beacon beacon{body[0]};
    std::memcpy(&beacon.cost, &body[1], 4);
    std::memcpy(&beacon.hops, &body[5], 2);
    std::memcpy(&beacon.parent, &body[7], 2);
    beacon.path.resize(body[9]);
    std::copy_n(
        body.begin() + 10, 2 * beacon.path.size(), reinterpret_cast<uint8_t*>(beacon.path.data()));
    return beacon;
}

double
Neighbor::GetInbound() const
{
    // One that is known only from uncounted beacons gets the benefit of the doubt.
    return expected > 0 ? heard / expected : 0.5;
}

double
Neighbor::GetCountedEtx() const
{
    if (!std::isnan(acknowledged))
    {
        return 1 / acknowledged;
    }
    return 1 / (GetInbound() * (std::isnan(outbound) ? GetInbound() / 2 : outbound));
}

double
Neighbor::GetEtx() const
{
    const double belowDb = std::min(marginDb, 0.0);
    return GetCountedEtx() + PENALTY_PER_DB * std::max(SAFE_MARGIN_DB - marginDb, 0.0) +
           PENALTY_PER_SQUARE_DB * belowDb * belowDb;
}

void
Neighbor::NoteUnicast(bool atOnce)
{
    acknowledged = (1 - UNICAST_WEIGHT) / GetCountedEtx() + UNICAST_WEIGHT * atOnce;
}

void
Neighbor::NoteAttempts(uint32_t attempts, bool through)
{
    const double weight = IsFresh() ? UNICAST_WEIGHT : FIRST_UNICAST_WEIGHT;
    const double before = std::min(GetCountedEtx(), NO_ACK_PENALTY);
    acknowledged = 1 / ((1 - weight) * before + weight * (attempts + !through * NO_ACK_PENALTY));
    samples++;
    sampledAt = NowNs();
}

bool
Neighbor::IsFresh() const
{
    return samples >= FRESH_SAMPLES && NowNs() - sampledAt < FRESH_TIME;
}

Neighbor&
NeighborTable::NoteOffer(uint16_t sender, Beacon offer)
{
    m_leastCost = std::min(m_leastCost, offer.cost);
    Neighbor& neighbor = entries[sender];
    neighbor.advertised = std::move(offer);
    return neighbor;
}

Neighbor&
NeighborTable::Hear(
    uint16_t self, uint16_t sender, uint32_t sequence, ByteView body, double marginDb)
{
    Neighbor& neighbor = NoteOffer(sender, Beacon::Read(body));
    const bool added = neighbor.heardAt == 0;
    neighbor.heardAt = NowNs();
    neighbor.marginDb = added ? marginDb : (3 * neighbor.marginDb + marginDb) / 4;
    if (neighbor.advertised.flags & Beacon::COUNTED && sequence > neighbor.lastSequence)
    {
        const double sent = std::min<double>(sequence - neighbor.lastSequence, 16);
        neighbor.lastSequence = sequence;
        neighbor.heard = BEACON_MEMORY * neighbor.heard + 1;
        neighbor.expected = BEACON_MEMORY * neighbor.expected + sent;
        if (neighbor.acknowledged < neighbor.GetInbound() / 4 && neighbor.samples == 0)
        {
            // A link that had failed is heard again: judge it afresh.
            neighbor.acknowledged = NAN;
        }
    }
    for (size_t at = neighbor.advertised.GetSize(); at + REPORT_BYTES <= body.size();
         at += REPORT_BYTES)
    {
        if ((body[at] | body[at + 1] << 8) == self)
        {
            neighbor.outbound = body[at + 2] / 255.0;
        }
    }
    return neighbor;
}

void
NeighborTable::Report(Bytes& body, size_t most)
{
    auto entry = entries.upper_bound(m_reported);
    for (size_t count = std::min(entries.size(), most); count > 0; --count, ++entry)
    {
        entry = entry == entries.end() ? entries.begin() : entry;
        m_reported = entry->first;
        const uint8_t quality = std::lround(255 * entry->second.GetInbound());
        body.insert(body.end(), {uint8_t(m_reported), uint8_t(m_reported >> 8), quality});
    }
}

void
NeighborTable::ExpectAtLeast(uint32_t beacons)
{
    for (auto& [node, neighbor] : entries)
    {
        if (neighbor.lastSequence + 1 < beacons)
        {
            neighbor.expected += beacons - 1 - neighbor.lastSequence;
            neighbor.lastSequence = beacons - 1;
        }
    }
}

} // namespace ns3::wsn
