// SPDX-License-Identifier: GPL-2.0-only

#ifndef WSN_TIMETABLE_H
#define WSN_TIMETABLE_H

#include "ns3/wsn-mac.h"

#include <functional>

namespace ns3::wsn
{

/// The times of the set-up and of the upkeep, which all nodes know, and the window now open.
struct Timetable
{
    /// Off the schedule, all times scale with the MAC's time for a hop. In shared cells, probes
    /// have no carrier sense to keep them apart.
    Timetable(const Settings& settings, const Mac& mac)
        : unit(settings.IsScheduled() ? MILLISECOND : mac.GetHopTime() * 2 / 15),
          probePeriod(unit * std::max(250U, 30 * settings.contenders) * (mac.IsSlotted() ? 3 : 1)),
          minInterval(unit * std::max(64U, 4 * settings.contenders) *
                      (settings.mobile && mac.IsDutyCycled() ? 4 : 1)),
          contentionLength(settings.tree < TreeKind::HOPS
                               ? 0
                               : std::min<int64_t>(unit * (std::max(settings.contenders, 20U) - 10),
                                                   settings.upkeepPeriodNs / 16)),
          repairLength(std::min<int64_t>(16 * minInterval, settings.upkeepPeriodNs / 4)),
          calm(settings.IsScheduled() ? 6 * settings.upkeepPeriodNs : 64 * minInterval),
          unplanned(!settings.IsScheduled() && !mac.IsSlotted())
    {
    }

    static constexpr uint32_t PROBES = 10;

    /// About a millisecond under CSMA/CA.
    int64_t unit;
    /// The set-up begins with PROBES beacons from each node, one per period.
    int64_t probePeriod;
    /// Trickle's shortest interval. Where nodes move it is reset so often that, with sleeping
    /// radios, beacons at the usual rate would fill the channel.
    int64_t minInterval;
    /// A window begins with so long a time for any frames. The parents' beacons follow.
    int64_t contentionLength;
    /// How long those that hear an alarm stay on after the window.
    int64_t repairLength;
    /// After so long, a rise in the hop count no longer hints at a loop.
    int64_t calm;
    /// Whether its frames have no windows or cells, and so can crowd out all others.
    bool unplanned;
    /// A new child may still have a beacon under way that names its old parent.
    int64_t joinGrace{500 * unit};
    /// The time that a frame needs for all its attempts, and within which urgent beacons are sent.
    int64_t probeTime{12 * unit};
    int64_t urgent{4 * unit};

    bool settingUp{false};
    /// Whether the set-up is still waiting for nodes to join the MAC's network.
    bool joining{false};
    int64_t windowStart{0};
    int64_t windowEnd{0};
    bool repairing{false};
    /// Whether any parent or set of children has changed since this was last reset.
    bool rerouted{false};
    /// Whether any has changed since the beacons were last given their times.
    bool beaconsStale{true};
    int64_t lastChange{0};
    int64_t lastFirstRoute{0};
    /// For an observer of a tree that changes at any time.
    std::function<void()> onChange;
};

} // namespace ns3::wsn

#endif // WSN_TIMETABLE_H
