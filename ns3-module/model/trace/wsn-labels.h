// SPDX-License-Identifier: GPL-2.0-only

#ifndef WSN_LABELS_H
#define WSN_LABELS_H

#include <cstdint>

namespace ns3::wsn
{

// The words that traces use. scripts/make_layouts.py gives the Python package the same codes.

/// What the transceiver does, which fixes its current.
enum class State : uint8_t
{
    TX,
    RX,
    LISTEN,
    TURNAROUND,
    WAKE,
    SLEEP
};

/// What a stretch of radio time is spent on.
enum class Activity : uint8_t
{
    PAYLOAD,
    HEADER,
    ACK,
    BACKOFF,
    OVERHEARING,
    IDLE,
    WAKE,
    STROBE,    ///< ContikiMAC's further copies of a frame, and waiting for one.
    CHECK,     ///< Its channel checks.
    IDLE_CELL, ///< TSCH's listening in a cell before a frame begins, or in vain.
    SCAN,
    SLEEP
};

/// Why a frame is sent, or a radio is on.
enum class Purpose : uint8_t
{
    DATA,
    RETRY,
    UPKEEP,
    CONTROL
};

/// The type of a frame.
enum class Kind : uint8_t
{
    DATA,
    ACK,
    REQUEST,
    BEACON,
    JOIN,
    JOIN_REPLY,
    ROUTES,
    ENHANCED_BEACON,
    KEEP_ALIVE,
    ASK,
    NOTICE,
    STROBE ///< A further copy of the frame before.
};

/// What became of a frame.
enum class Fate : uint8_t
{
    DELIVERED,
    COLLIDED,
    TOO_WEAK,
    ASLEEP,
    LOST,
    DEAD,
    NO_CHANNEL_ACCESS,
    QUEUE_FULL,
    OUT_OF_TIME,
    NOT_JOINED
};

/// The part of the node API that a message came from.
enum class Service : uint8_t
{
    DIRECT,
    EXCHANGE,
    COLLECT,
    AGGREGATE,
    FEEDBACK,
    SCATTER,
    TURNS,
    ROUTE
};

/// Which of a call's messages one is, where nodes decide locally.
enum class Part : uint8_t
{
    ALL,    ///< For all neighbours.
    ANSWER, ///< For the neighbour whose turn it is.
    UP,
    GO, ///< Lets a child send its next chunk.
    DOWN,
    NEXT, ///< What the sender's next call is.
    PAST  ///< That the sender has reached a call.
};

constexpr int STATES = 6;
constexpr int FATES = 10;
/// A further fate, which only a journey can have.
constexpr int NO_ROUTE = 10;

using Phase = uint16_t;
constexpr Phase PHASE_SETUP = 0;
constexpr Phase PHASE_UPKEEP = 1;
constexpr Phase PHASE_REPAIR = 2;
constexpr Phase PHASE_MAIN = 3;

/// Transmit powers are whole dBm from -POWER_OFFSET to POWER_LEVELS - POWER_OFFSET - 1.
constexpr int POWER_OFFSET = 32;
constexpr int POWER_LEVELS = 64;

/// Where each part of a label begins when it is packed. The power takes the lowest bits.
constexpr int STATE_SHIFT = 6;
constexpr int ACTIVITY_SHIFT = 9;
constexpr int PURPOSE_SHIFT = 13;
constexpr int PHASE_SHIFT = 15;
/// This bit marks an interval that is the sum of a state's time in many idle wake-ups.
constexpr int SUMMED_SHIFT = 31;

/// Why a radio is in its state.
struct Cause
{
    Phase phase;
    Purpose purpose;
    Activity activity;

    bool operator==(const Cause&) const = default;

    /// Whether the radio would spend this time even if nothing were ever sent.
    bool IsStanding() const
    {
        return activity == Activity::SLEEP || activity == Activity::CHECK ||
               activity == Activity::IDLE_CELL;
    }

    Cause With(Activity other) const { return {phase, purpose, other}; }
};

/// What a stretch of a radio's time is booked to.
struct Label
{
    Cause cause;
    State state;
    int8_t powerDbm{0};

    uint32_t Pack() const
    {
        return uint32_t(cause.phase) << PHASE_SHIFT | uint32_t(cause.purpose) << PURPOSE_SHIFT |
               uint32_t(cause.activity) << ACTIVITY_SHIFT | uint32_t(state) << STATE_SHIFT |
               uint32_t(powerDbm + POWER_OFFSET);
    }
};

} // namespace ns3::wsn

#endif // WSN_LABELS_H
