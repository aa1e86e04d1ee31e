// SPDX-License-Identifier: GPL-2.0-only

#ifndef WSN_EVENTS_H
#define WSN_EVENTS_H

#include <cstdint>

namespace ns3::wsn
{

// What Bridge::Run reports. scripts/make_layouts.py gives the Python package the same.

/// What has happened to a node.
enum class EventKind : int32_t
{
    ARRIVED,   ///< Its message has arrived whole on port 0 of some neighbours.
    CARRIED,   ///< Its message of a slot has.
    DELIVERED, ///< Any other has. The value is the port, first the origin and second the hops.
    SETTLED,   ///< In its call it has a message of the node first; with second, more follow.
    SENT,      ///< Its message, whose number is the value, was acknowledged or broadcast.
    FAILED,    ///< Or not.
    DIED,      ///< At the time that is the value.
    REROUTED,  ///< The tree protocol has changed its tree.
    LOST,      ///< Its unicast in the slot, or in the call that is the value, met the fate first.
    UNHEARD,   ///< It slept through a routed message from the node that is the value.
    READY,     ///< Its wait in a call is over.
    CALLED,    ///< It is needed in the call that is the value, whose tag is first.
    RESTARTED  ///< It has charge again.
};

// What the tasks of a node ask of its radio, and which events should end a run early.
constexpr int32_t MODE_LISTEN = 1;
constexpr int32_t MODE_AWAIT_ARRIVAL = 2;
constexpr int32_t MODE_AWAIT_SENT = 4;

/// A report is this, the events, and the data into which they point.
struct StatusRow
{
    int64_t now;
    int32_t events;
    uint8_t anyDeath;
};

/// The data of a message are its payload and then, from middle on, any ArrivalRows.
struct EventRow
{
    EventKind kind;
    int32_t node;
    int64_t value{0};
    int32_t first{0};
    int32_t second{0};
    uint32_t begin{0};
    uint32_t middle{0};
    uint32_t end{0};
};

struct ArrivalRow
{
    int64_t receiver;
    double rssiDbm;
};

} // namespace ns3::wsn

#endif // WSN_EVENTS_H
