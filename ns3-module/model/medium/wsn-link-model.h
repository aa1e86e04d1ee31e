// SPDX-License-Identifier: GPL-2.0-only

#ifndef WSN_LINK_MODEL_H
#define WSN_LINK_MODEL_H

#include "ns3/mobility-model.h"
#include "ns3/wsn-time.h"

#include <unordered_map>
#include <unordered_set>
#include <vector>

namespace ns3::wsn
{

/**
 * The mean gain from one place to another, now and on a channel: path loss with shadowing, a disk
 * or measured links, less those that are cut.
 *
 * A link's shadowing follows from the seed and its two ends, and is the same both ways. Gains may
 * be cached for as long as GetVersion stays the same; once anything moves, only who is near whom.
 */
class LinkModel : public Object
{
  public:
    /// As a channel: all of them.
    static constexpr uint8_t ANY_CHANNEL = 0;

    static TypeId GetTypeId();

    /// Put a place, numbered from 0, where a mobility model is.
    void Place(uint32_t place, Ptr<MobilityModel> mobility);
    /// Set a measured link. Without an RSSI (NaN), a better link is taken to be a stronger one.
    void Measure(uint32_t from, uint32_t to, uint8_t channel, double pdr, double rssiDbm);
    /// Let nothing pass between two places from now on.
    void Cut(uint32_t first, uint32_t second);
    /// To be called before the cached gains are used.
    void Update();

    uint64_t GetVersion() const { return m_version; }

    bool IsMeasured() const { return m_measured; }

    /// By how much a distance can shrink within one version; 0 if nothing has ever moved.
    double GetSlackM() const { return m_maxSpeed > 0 ? m_rangeM / 4 : 0; }

    Vector GetPosition(uint32_t place) const
    {
        const auto [x, y, z] = GetPoint(place);
        return {x, y, z};
    }

    double GetGain(uint32_t from, uint32_t to, uint8_t channel) const;
    /// The gain between any two points, by path loss alone.
    double GetGain(const Vector& from, const Vector& to) const;
    /// The probability that a frame survives its measured link; 1 on any other.
    double GetPdr(uint32_t from, uint32_t to, uint8_t channel) const;
    /// A distance beyond which no link has this gain.
    double GetReachM(double gain) const;

  private:
    struct Measurement
    {
        double pdr;
        double gain;
    };

    /// Unlike a Vector, it is made without a call into ns-3.
    struct Point
    {
        double x;
        double y;
        double z;
    };

    struct Course
    {
        Vector velocity;
        int64_t since{0};
    };

    void DoDispose() override { m_mobility.clear(); }

    void OnCourseChange(uint32_t place, Ptr<const MobilityModel> mobility);
    Point GetPoint(uint32_t place) const;
    double GetPathGain(Point from, Point to) const;
    const Measurement* Find(uint32_t from, uint32_t to, uint8_t channel) const;

    double m_rangeM;
    double m_exponent;
    double m_shadowingDb;
    double m_weakestDbm;
    bool m_disk;
    bool m_measured;
    uint32_t m_seed;

    uint64_t m_version{1};
    /// Where each course began.
    std::vector<Point> m_starts;
    std::vector<Course> m_courses;
    std::vector<Ptr<MobilityModel>> m_mobility;
    double m_maxSpeed{0};
    int64_t m_validUntil{NEVER};
    /// Equally likely factors of shadowing, in rising order; empty without any.
    std::vector<double> m_shadowing;
    std::unordered_map<uint64_t, Measurement> m_measurements;
    std::unordered_set<uint64_t> m_cut;
};

} // namespace ns3::wsn

#endif // WSN_LINK_MODEL_H
