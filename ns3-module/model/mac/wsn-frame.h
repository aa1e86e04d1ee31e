// SPDX-License-Identifier: GPL-2.0-only

#ifndef WSN_FRAME_H
#define WSN_FRAME_H

#include "ns3/wsn-tag.h"
#include "ns3/wsn-time.h"

#include <array>
#include <optional>

namespace ns3::wsn
{

constexpr uint16_t PAN_ID = 1;
constexpr uint16_t BROADCAST_ADDRESS = 0xffff;
/// An immediate ACK, of version 0 or 1.
constexpr uint8_t ACK_BYTES = 5;

/// The bits of IEEE 802.15.4's frame control field.
enum FrameControl : uint16_t
{
    BEACON_FRAME = 0,
    DATA_FRAME = 1,
    ACK_FRAME = 2,
    FRAME_TYPE = 7,
    FRAME_PENDING = 1 << 4,
    ACK_REQUEST = 1 << 5,
    PAN_ID_COMPRESSION = 1 << 6,
    NO_SEQUENCE_NUMBER = 1 << 8,
    IE_PRESENT = 1 << 9,
    SHORT_DESTINATION = 2 << 10,
    VERSION_2006 = 1 << 12,
    VERSION_2015 = 2 << 12,
    SHORT_SOURCE = 2 << 14
};

/// A little-endian number in a frame.
inline uint64_t
ReadField(ByteView psdu, size_t offset, size_t size)
{
    uint64_t value = 0;
    while (size-- > 0)
    {
        value = value << 8 | psdu[offset + size];
    }
    return value;
}

/// A frame being written. Its checksum is left at zero: only a capture file needs it.
class Psdu
{
  public:
    Psdu& Add(uint64_t value, size_t size)
    {
        for (; size > 0; --size, value >>= 8)
        {
            m_bytes[m_size++] = value;
        }
        return *this;
    }

    Psdu& Add(ByteView bytes)
    {
        std::ranges::copy(bytes, m_bytes.begin() + m_size);
        m_size += bytes.size();
        return *this;
    }

    operator ByteView() const { return {m_bytes.data(), m_size + 2}; }

  private:
    std::array<uint8_t, MAX_PSDU_BYTES> m_bytes{};
    size_t m_size{0};
};

/// A data frame with short addresses in one PAN.
struct DataFrame
{
    uint8_t sequence;
    uint16_t addressee;
    uint16_t sender;
    bool pending;
    ByteView msdu;

    bool IsBroadcast() const { return addressee == BROADCAST_ADDRESS; }

    Psdu Write(FrameControl version) const
    {
        const int control = DATA_FRAME | PAN_ID_COMPRESSION | SHORT_DESTINATION | SHORT_SOURCE |
                            version | (pending ? FRAME_PENDING : 0) |
                            (IsBroadcast() ? 0 : ACK_REQUEST);
        return Psdu()
            .Add(control, 2)
            .Add(sequence, 1)
            .Add(PAN_ID, 2)
            .Add(addressee, 2)
            .Add(sender, 2)
            .Add(msdu);
    }

    /// Return nothing unless it is a data frame for a node or for all.
    static std::optional<DataFrame> Read(ByteView psdu, uint16_t node)
    {
        if ((psdu[0] & FRAME_TYPE) != DATA_FRAME)
        {
            return {};
        }
        const DataFrame frame{psdu[2],
                              uint16_t(ReadField(psdu, 5, 2)),
                              uint16_t(ReadField(psdu, 7, 2)),
                              bool(psdu[0] & FRAME_PENDING),
                              psdu.subspan(9, psdu.size() - 11)};
        return frame.IsBroadcast() || frame.addressee == node ? std::optional(frame) : std::nullopt;
    }
};

} // namespace ns3::wsn

#endif // WSN_FRAME_H
