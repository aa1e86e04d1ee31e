// SPDX-License-Identifier: GPL-2.0-only

#ifndef WSN_TSCH_FRAMES_H
#define WSN_TSCH_FRAMES_H

#include "wsn-frame.h"

namespace ns3::wsn
{

/// An enhanced ACK of IEEE 802.15.4-2015, with a time correction element.
struct EnhancedAck
{
    uint8_t sequence;
    uint16_t addressee;
    /// How much later the frame should have come.
    int32_t correctionUs;

    Psdu Write() const
    {
        return Psdu()
            .Add(ACK_FRAME | IE_PRESENT | SHORT_DESTINATION | VERSION_2015, 2)
            .Add(sequence, 1)
            .Add(PAN_ID, 2)
            .Add(addressee, 2)
            .Add(0x1e << 7 | 2, 2)
            .Add(std::clamp(correctionUs, -2048, 2047) & 0xfff, 2);
    }

    static EnhancedAck Read(ByteView psdu)
    {
        return {psdu[2], uint16_t(ReadField(psdu, 5, 2)), int16_t(ReadField(psdu, 9, 2) << 4) >> 4};
    }
};

/// An enhanced beacon. Its timeslot, hopping and slotframe elements name the defaults.
struct EnhancedBeacon
{
    uint16_t sender;
    int64_t asn;
    /// The sender's hops from the node that keeps the network's time.
    uint8_t joinMetric;

    Psdu Write() const
    {
        return Psdu()
            .Add(BEACON_FRAME | PAN_ID_COMPRESSION | NO_SEQUENCE_NUMBER | IE_PRESENT |
                     SHORT_DESTINATION | VERSION_2015 | SHORT_SOURCE,
                 2)
            .Add(PAN_ID, 2)
            .Add(BROADCAST_ADDRESS, 2)
            .Add(sender, 2)
            .Add(0x7e << 7, 2)             // The header elements end.
            .Add(0x8000 | 1 << 11 | 17, 2) // The MLME element, with four others in it.
            .Add(0x1a << 8 | 6, 2)         // Synchronisation.
            .Add(asn, 5)
            .Add(joinMetric, 1)
            .Add(0x1c << 8 | 1, 3)        // Timeslot.
            .Add(0x8000 | 9 << 11 | 1, 3) // Channel hopping.
            .Add(0x1b << 8 | 1, 3);       // Slotframes and links.
    }

    static EnhancedBeacon Read(ByteView psdu)
    {
        return {uint16_t(ReadField(psdu, 6, 2)), int64_t(ReadField(psdu, 14, 5)), psdu[19]};
    }
};

} // namespace ns3::wsn

#endif // WSN_TSCH_FRAMES_H
