// SPDX-License-Identifier: GPL-2.0-only

#ifndef WSN_MESSAGE_H
#define WSN_MESSAGE_H

#include "ns3/wsn-tag.h"

namespace ns3::wsn
{

/// The six bytes with which every frame's MAC payload begins.
struct LinkHeader
{
    static constexpr size_t SIZE = 6;
    /// What is left of the largest frame, with 11 bytes for the MAC's header and checksum.
    static constexpr size_t MAX_BODY = 110;
    static constexpr uint32_t SEQUENCE_MASK = 0xffffff;

    enum Type : uint8_t
    {
        DIRECT,
        SERVICE, ///< Of a slot, or posted in a call.
        REQUEST,
        ROUTED,
        BEACON,
        JOIN,
        JOIN_REPLY,
        ROUTES
    };

    Type type;
    bool more;         ///< Whether another frame follows in this round.
    bool last;         ///< Whether this is the message's last fragment.
    uint32_t sequence; ///< A port and a count of messages, a count of beacons, or a slot or call.
    uint16_t index;    ///< The fragment's place in its message.
    bool padded{
        false}; ///< Whether zeros follow the body, and then a byte that counts all of these.

    void Write(uint8_t* out) const;
    static LinkHeader Read(const uint8_t* in);
};

/// A message at its sender.
struct Message : MessageTag
{
    LinkHeader::Type type;
    uint32_t sequence{0};
    /// In a call: whether another chunk follows.
    bool more{false};
    Bytes payload;

    uint16_t GetFragments() const { return attempts.size(); }

    ByteView GetFragment(uint16_t index) const
    {
        return ByteView(payload).subspan(GetOffset(index), GetOffset(index + 1) - GetOffset(index));
    }
};

/// A message at a receiver, put together from fragments that come in any order and may repeat.
class Assembly
{
  public:
    /// Return whether the fragment is new.
    bool Add(const LinkHeader& header, ByteView body);

    bool IsComplete() const { return m_sawLast && m_held == m_fragments.size(); }

    Bytes Join() const;

    /// Return the body of a request: the first missing index, then a bit for each later one held.
    Bytes GetRequest() const;
    /// Mark the fragments that a request asks for.
    static void ReadRequest(ByteView request, std::vector<bool>& wanted);

  private:
    std::vector<Bytes> m_fragments;
    size_t m_held{0};
    bool m_sawLast{false};
};

} // namespace ns3::wsn

#endif // WSN_MESSAGE_H
