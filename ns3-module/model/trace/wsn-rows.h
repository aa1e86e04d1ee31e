// SPDX-License-Identifier: GPL-2.0-only

#ifndef WSN_ROWS_H
#define WSN_ROWS_H

#include "wsn-labels.h"

#include <cstdint>

namespace ns3::wsn
{

// The rows that the recorder keeps. scripts/make_layouts.py gives the Python package the same
// layouts. Times are nanoseconds of simulation time.

constexpr int32_t BROADCAST = -1;
constexpr int64_t NO_MESSAGE = -1;
/// As peers in a call: whoever asks, whichever node is the parent by then, and all children.
constexpr int32_t ANYONE = -2;
constexpr int32_t PARENT = -3;
constexpr int32_t CHILDREN = -4;
constexpr int32_t PORTS = 256;
/// What each hop of a routed message carries beside the payload.
constexpr int32_t ROUTE_HEADER_BYTES = 10;

struct FrameRow
{
    int64_t time;
    int64_t message;
    int32_t sender;
    int32_t addressee;
    Phase phase;
    uint16_t fragment;
    uint16_t addressees;
    uint16_t reached;
    uint16_t attempt;
    uint8_t bytes;
    uint8_t payloadBytes;
    Kind kind;
    Purpose purpose;
    Fate fate;
    int8_t powerDbm;
    uint8_t channel; ///< 0 if it never went on the air.
};

struct MessageRow
{
    int64_t message;
    int64_t time;
    int64_t latency;
    int32_t sender;
    int32_t addressee;
    uint32_t bytes;
    uint32_t scalars;
    uint16_t packets;
    Phase phase;
    uint16_t addressees;
    uint16_t reached;
    Service service;
};

struct JourneyRow
{
    int64_t time;
    int64_t latency;
    int32_t origin;
    int32_t destination;
    int32_t lostAt;
    uint16_t hops;
    Phase phase;
    Service service;
    uint8_t fate;
};

struct IntervalRow
{
    int64_t time;
    int64_t duration;
    uint32_t node;
    uint32_t label;
};

/// So many idle wake-ups, a period apart.
struct WakeUpRow
{
    int64_t time;
    int64_t count;
    double period;
    uint32_t node;
};

/// A part of a wake-up, from the instant at which the radio goes on.
struct StepRow
{
    int64_t offset;
    int64_t duration;
    State state;
};

struct ReceptionRow
{
    int64_t time;
    int64_t message;
    int32_t sender;
    int32_t receiver;
    float rssiDbm;
    Fate fate;
    uint8_t addressed;
};

struct TimeRow
{
    int64_t duration;
    uint32_t node;
    uint32_t label;
};

struct TrafficRow
{
    uint32_t node;
    uint32_t phase;
    int64_t packetsSent;
    int64_t packetsReceived;
    int64_t framesSent;
    int64_t framesReceived;
    int64_t bytesSent;
    int64_t bytesReceived;
    int64_t messagesSent;
    int64_t messagesReceived;
    int64_t scalarsSent;
    int64_t scalarsReceived;
    int64_t directOffered;
    int64_t directReached;
    int64_t ackFrames;
    int64_t upkeepFrames;
    int64_t overheardFrames;
    int64_t retryFrames;
    int64_t packetsMissed;
    int64_t askFrames;
    int64_t waitFrames;
    int64_t routeFrames;
    int64_t strobeFrames;
};

struct LinkRow
{
    int32_t sender;
    int32_t receiver;
    double rssiSum;
    int64_t fates[FATES];
};

} // namespace ns3::wsn

#endif // WSN_ROWS_H
