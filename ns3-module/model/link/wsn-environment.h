// SPDX-License-Identifier: GPL-2.0-only

#ifndef WSN_ENVIRONMENT_H
#define WSN_ENVIRONMENT_H

#include "ns3/wsn-recorder.h"
#include "ns3/wsn-settings.h"

namespace ns3::wsn
{

/// Each node has so many of ns-3's random streams to itself: the MAC's first, and at the end its
/// movement's three and its routing's.
constexpr int64_t STREAMS_PER_NODE = 8;

/// What the link layers and the routing of one network share: the program, and its recorder.
struct Environment
{
    Environment(const Settings& given, uint32_t sensorCount)
        : settings(given),
          sensors(sensorCount),
          recorder(settings, sensors)
    {
    }

    /// The time from sleep to listening.
    int64_t GetWakeTime() const { return settings.wakeNs + TURNAROUND_TIME; }

    /// How early a receiver listens for a frame at @p time. It grows if a window is overdue.
    int64_t GetGuard(int64_t time) const
    {
        return std::max<int64_t>(settings.guardNs,
                                 settings.driftPpm * 1e-6 * (time - synchronised));
    }

    const Settings settings;
    /// Nodes are numbered from 0. A sink comes after the sensors.
    const uint32_t sensors;
    Recorder recorder;
    /// When the clocks were last set; NEVER if they stay in step without that.
    int64_t synchronised{NEVER};
};

} // namespace ns3::wsn

#endif // WSN_ENVIRONMENT_H
