// SPDX-License-Identifier: GPL-2.0-only

#ifndef WSN_TSCH_SCHEDULE_H
#define WSN_TSCH_SCHEDULE_H

#include "wsn-mac.h"

namespace ns3::wsn
{

/// The attributes of a TschMac.
struct TschSettings
{
    std::string schedule{"orchestra"};
    int32_t slotUs{10'000};
    int32_t rxWaitUs{2200};
    bool onFromSlotStart{false};
    int32_t detectUs{0};
    std::string channels{"15,25,26,20"};
    int32_t slotsMinimal{7};
    int32_t slotsEb{397};
    int32_t slotsUnicast{17};
    int32_t slotsCommon{31};
    int32_t slotsOwned{101};
    std::string unicastOffsets{};
    bool senderBased{false};
    bool storing{true};
    bool downlink{true};
    bool broadcastCells{false};
    int32_t broadcastDoze{1};
    int32_t maxAttempts{8};
    int32_t maxBackoffExponent{5};
    int32_t queueFrames{8};
    int32_t burstFrames{0};
    double ebPeriodS{16};
    bool onlyRootBeacons{false};
    double scanDwellS{1};
    bool startJoined{false};
    double keepaliveS{12};
    double learnedKeepaliveS{60};
    double desyncS{120};
    bool adaptiveSync{true};
};

/// The cells in which a node sends and listens: RFC 8180's one, Orchestra's, or one for each node.
class TschSchedule
{
  public:
    /// In order of priority.
    enum Slotframe : uint8_t
    {
        EB,
        OWNED,
        UNICAST,
        COMMON
    };

    struct Cell
    {
        Slotframe slotframe;
        int64_t length;
        int64_t slot;
        uint32_t channelOffset;

        bool IsShared() const { return slotframe >= UNICAST; }
    };

    TschSchedule(const TschSettings& tsch, const Mac::Context& context);

    void Set(const Relations& relations, int32_t timeSource);

    Cell GetEbCell() const { return m_kind == ORCHESTRA ? GetEbCell(m_node) : GetCommonCell(); }

    Cell GetCommonCell() const;
    /// The cell for a frame. One that is @p forming the tree cannot count on any relation.
    Cell GetTxCell(int32_t addressee, bool forming) const;
    /// A node's own cell. If it @p dozes, only in the slotframes in which all neighbours listen.
    Cell GetOwnedCell(uint32_t node, bool dozes) const;
    /// The first slot from @p asn on in which a cell can be used.
    int64_t GetNext(const Cell& cell, int64_t asn) const;
    /// The slot after so many of the node's shared TX cells, counting a @p cell that it backs off
    /// in.
    int64_t Skip(const Cell& cell, int64_t asn, int64_t count) const;
    /// The cell in which the node listens in a slot of GetListening.
    const Cell& GetRxCell(int64_t asn) const;
    std::vector<Cycle::Slotframe> GetListening() const;

    uint8_t GetChannel(int64_t asn, uint32_t offset) const
    {
        return m_channels[(asn + offset) % m_channels.size()];
    }

    size_t CountChannels() const { return m_channels.size(); }

  private:
    enum Kind
    {
        MINIMAL,
        ORCHESTRA,
        DEDICATED
    };

    uint32_t GetAddressByte(uint32_t node) const;
    Cell GetEbCell(uint32_t sender) const;
    Cell GetUnicastCell(uint32_t sender, uint32_t addressee) const;

    const TschSettings& m_tsch;
    const Settings& m_settings;
    const Kind m_kind;
    const uint32_t m_node;
    const uint32_t m_sink;
    std::vector<uint8_t> m_channels;
    std::vector<uint8_t> m_unicastOffsets;
    Relations m_relations;
    /// In order of priority.
    std::vector<Cell> m_listening;
};

} // namespace ns3::wsn

#endif // WSN_TSCH_SCHEDULE_H
