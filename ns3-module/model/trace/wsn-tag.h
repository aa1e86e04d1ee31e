// SPDX-License-Identifier: GPL-2.0-only

#ifndef WSN_TAG_H
#define WSN_TAG_H

#include "wsn-rows.h"

#include "ns3/ptr.h"
#include "ns3/simple-ref-count.h"

#include <algorithm>
#include <span>
#include <vector>

namespace ns3::wsn
{

using Bytes = std::vector<uint8_t>;
using ByteView = std::span<const uint8_t>;

/// What the traces say of a message. It travels beside the frames, and no protocol reads it.
struct MessageTag : SimpleRefCount<MessageTag>
{
    virtual ~MessageTag() = default;

    MessageRow row{};
    Kind kind{Kind::DATA};
    int8_t powerDbm{0};
    /// Who it is meant for, in rising order.
    std::vector<uint32_t> addressees;
    /// For each fragment, how often it has been sent.
    std::vector<uint16_t> attempts{0};
    /// How the last of its frames that failed did so.
    Fate failure{Fate::LOST};
    /// If it repeats parts of another message for one receiver, that message.
    Ptr<MessageTag> original;

    bool IsFor(uint32_t node) const { return std::ranges::binary_search(addressees, node); }

    Purpose GetPurpose(uint16_t attempt) const
    {
        if (kind >= Kind::BEACON)
        {
            return kind >= Kind::ASK ? Purpose::CONTROL : Purpose::UPKEEP;
        }
        return kind == Kind::REQUEST || attempt > 1 ? Purpose::RETRY : Purpose::DATA;
    }

    /// A message is split evenly over its fragments.
    size_t GetOffset(size_t fragment) const { return fragment * row.bytes / attempts.size(); }

    /// Describe the next attempt at a fragment, in a frame with so many bytes of headers.
    FrameRow Describe(uint16_t fragment, uint8_t headerBytes) const
    {
        const uint8_t size = GetOffset(fragment + 1) - GetOffset(fragment);
        const uint16_t attempt = attempts[fragment] + 1;
        return {.time = 0,
                .message = row.message,
                .sender = row.sender,
                .addressee = row.addressee,
                .phase = row.phase,
                .fragment = fragment,
                .addressees = uint16_t(addressees.size()),
                .reached = 0,
                .attempt = attempt,
                .bytes = uint8_t(headerBytes + size),
                .payloadBytes = uint8_t(kind == Kind::DATA ? size : 0),
                .kind = kind,
                .purpose = GetPurpose(attempt),
                .fate = Fate::DELIVERED,
                .powerDbm = powerDbm,
                .channel = 0};
    }
};

/// The same for a frame. An ACK has no message.
struct FrameTag
{
    FrameRow row{};
    Ptr<MessageTag> message;
    /// Under TSCH, the number of its slot.
    int64_t asn{0};

    bool IsFor(uint32_t node) const
    {
        return row.addressee == BROADCAST ? message->IsFor(node) : row.addressee == int32_t(node);
    }

    /// What sending the frame is booked to, and receiving it as an addressee.
    Cause GetCause() const
    {
        const Activity activity = row.kind == Kind::DATA  ? Activity::PAYLOAD
                                  : row.kind == Kind::ACK ? Activity::ACK
                                                          : Activity::HEADER;
        return {row.phase, row.purpose, activity};
    }
};

} // namespace ns3::wsn

#endif // WSN_TAG_H
