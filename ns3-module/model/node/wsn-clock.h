// SPDX-License-Identifier: GPL-2.0-only

#ifndef WSN_CLOCK_H
#define WSN_CLOCK_H

#include "ns3/wsn-time.h"

#include <cmath>

namespace ns3::wsn
{

/// A node's own time, which runs at a constant rate against the simulator's.
class Clock
{
  public:
    explicit Clock(double driftPpm = 0)
        : m_drift(driftPpm * 1e-6)
    {
    }

    int64_t ToLocal(int64_t time) const { return time + std::llround(double(time) * m_drift); }

    int64_t ToTrue(int64_t local) const
    {
        return local - std::llround(double(local) * m_drift / (1 + m_drift));
    }

    /// How long a stretch of its time truly lasts.
    double GetTrueLength(int64_t length) const { return double(length) / (1 + m_drift); }

    int64_t GetNow() const { return ToLocal(NowNs()); }

    /// Call @p action when this clock has advanced by @p delay.
    template <typename Action>
    EventId After(int64_t delay, Action&& action) const
    {
        return At(ToTrue(GetNow() + delay), std::forward<Action>(action));
    }

  private:
    double m_drift;
};

} // namespace ns3::wsn

#endif // WSN_CLOCK_H
