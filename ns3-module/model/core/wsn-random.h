// SPDX-License-Identifier: GPL-2.0-only

#ifndef WSN_RANDOM_H
#define WSN_RANDOM_H

#include <cstdint>

namespace ns3::wsn
{

/// The output function of SplitMix64.
constexpr uint64_t
Mix(uint64_t value)
{
    value += 0x9e3779b97f4a7c15;
    value = (value ^ value >> 30) * 0xbf58476d1ce4e5b9;
    value = (value ^ value >> 27) * 0x94d049bb133111eb;
    return value ^ value >> 31;
}

/**
 * Random numbers that depend only on what they are for, such as a seed, a node and a frame.
 *
 * No draw can therefore change another, and a node's fate does not depend on nodes that it cannot
 * hear.
 */
class Random
{
  public:
    using result_type = uint64_t;

    enum Use : uint64_t
    {
        SHADOWING,
        FRAME,
        FADING,
        ERRORS,
        DELIMITER,
        ROUTING,
        SEQUENCE,
        PACING,
        FORWARDING,
        MAC,
        SCAN,
        INTERFERER
    };

    Random(uint64_t key, Use use, uint64_t first, uint64_t second = 0)
        : m_state(Mix(key ^ use << 58) ^ (first << 32 ^ second))
    {
    }

    static constexpr uint64_t min() { return 0; }

    static constexpr uint64_t max() { return ~uint64_t(0); }

    uint64_t operator()() { return m_state = Mix(m_state); }

    /// Uniform between two times.
    int64_t GetTime(int64_t from, int64_t to)
    {
        return from + int64_t(GetValue() * double(to - from));
    }

    /// Uniform in [0, 1).
    double GetValue() { return double((*this)() >> 11) * 0x1p-53; }

  private:
    uint64_t m_state;
};

} // namespace ns3::wsn

#endif // WSN_RANDOM_H
