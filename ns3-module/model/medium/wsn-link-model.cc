// SPDX-License-Identifier: GPL-2.0-only

#include "wsn-link-model.h"

#include "ns3/boolean.h"
#include "ns3/double.h"
#include "ns3/log.h"
#include "ns3/uinteger.h"
#include "ns3/wsn-random.h"

#include <cmath>
#include <numbers>
#include <utility>

namespace ns3::wsn
{

NS_LOG_COMPONENT_DEFINE("WsnLinkModel");
NS_OBJECT_ENSURE_REGISTERED(LinkModel);

namespace
{

const double GAIN_AT_RANGE = std::pow(10, -9.5);
/// No two antennas couple better than this, however close they stand.
constexpr double MAX_GAIN = 0.01;
constexpr double RANGE_TOLERANCE = 1 + 1e-9;
/// Without an RSSI, a perfect link is this much stronger than the worst.
constexpr double MEASURED_SPREAD_DB = 20;
/// Shadowing takes one of so many quantiles, which reach out to 3.7 standard deviations.
constexpr size_t QUANTILES = 4096;

uint64_t
Key(uint32_t from, uint32_t to, uint8_t channel = 0)
{
    return uint64_t(channel) << 56 | uint64_t(from) << 28 | to;
}

/// The inverse of the standard normal distribution, by Newton's method.
double
GetQuantile(double probability)
{
    double z = 0;
    for (double step = 1; std::abs(step) > 1e-9; z -= step)
    {
        const double density = std::exp(-z * z / 2) / std::sqrt(2 * std::numbers::pi);
        step = (std::erfc(-z / std::numbers::sqrt2) / 2 - probability) / density;
    }
    return z;
}

} // namespace

TypeId
LinkModel::GetTypeId()
{
    static TypeId tid =
        TypeId("ns3::wsn::LinkModel")
            .SetParent<Object>()
            .SetGroupName("Wsn")
            .AddConstructor<LinkModel>()
            .AddAttribute("RangeM",
                          "Where 0 dBm has fallen to -95 dBm.",
                          DoubleValue(10),
                          MakeDoubleAccessor(&LinkModel::m_rangeM),
                          MakeDoubleChecker<double>(0))
            .AddAttribute("Exponent",
                          "The exponent of the path loss.",
                          DoubleValue(3),
                          MakeDoubleAccessor(&LinkModel::m_exponent),
                          MakeDoubleChecker<double>(1))
            .AddAttribute("ShadowingDb",
                          "The standard deviation of a link's shadowing.",
                          DoubleValue(0),
                          MakeDoubleAccessor(&LinkModel::m_shadowingDb),
                          MakeDoubleChecker<double>(0))
            .AddAttribute("Disk",
                          "Whether nothing passes beyond the range.",
                          BooleanValue(false),
                          MakeBooleanAccessor(&LinkModel::m_disk),
                          MakeBooleanChecker())
            .AddAttribute("Measured",
                          "Whether only measured links exist.",
                          BooleanValue(false),
                          MakeBooleanAccessor(&LinkModel::m_measured),
                          MakeBooleanChecker())
            .AddAttribute(
                "WeakestDbm",
                "The least power of a measured link, at which errors add no loss of their own.",
                DoubleValue(-89),
                MakeDoubleAccessor(&LinkModel::m_weakestDbm),
                MakeDoubleChecker<double>())
            .AddAttribute("Seed",
                          "What the shadowing follows from.",
                          UintegerValue(1),
                          MakeUintegerAccessor(&LinkModel::m_seed),
                          MakeUintegerChecker<uint32_t>());
    return tid;
}

void
LinkModel::Place(uint32_t place, Ptr<MobilityModel> mobility)
{
    while (m_shadowingDb > 0 && m_shadowing.size() < QUANTILES)
    {
        const double z = GetQuantile((m_shadowing.size() + 0.5) / QUANTILES);
        m_shadowing.push_back(std::pow(10, z * m_shadowingDb / 10));
    }
    m_courses.resize(std::max<size_t>(m_courses.size(), place + 1));
    m_starts.resize(m_courses.size());
    m_mobility.resize(m_courses.size());
    if (std::exchange(m_mobility[place], mobility) != mobility)
    {
        mobility->TraceConnectWithoutContext("CourseChange",
                                             MakeCallback(&LinkModel::OnCourseChange, this, place));
        OnCourseChange(place, mobility);
    }
}

void
LinkModel::OnCourseChange(uint32_t place, Ptr<const MobilityModel> mobility)
{
    if (place >= m_mobility.size() || mobility != m_mobility[place])
    {
        return;
    }
    const Vector position = mobility->GetPosition();
    const Course course{mobility->GetVelocity(), NowNs()};
    if (course.velocity.GetLength() > m_maxSpeed ||
        CalculateDistance(position, GetPosition(place)) > GetSlackM() * 1e-6)
    {
        m_version++;
        m_maxSpeed = std::max(m_maxSpeed, course.velocity.GetLength());
        m_validUntil = m_maxSpeed > 0 ? 0 : NEVER;
    }
    m_starts[place] = {position.x, position.y, position.z};
    m_courses[place] = course;
}

LinkModel::Point
LinkModel::GetPoint(uint32_t place) const
{
    const Point at = m_starts[place];
    if (m_maxSpeed == 0)
    {
        return at;
    }
    const auto& [velocity, since] = m_courses[place];
    const double seconds = double(NowNs() - since) / SECOND;
    return {at.x + velocity.x * seconds, at.y + velocity.y * seconds, at.z + velocity.z * seconds};
}

void
LinkModel::Update()
{
    if (NowNs() < m_validUntil)
    {
        return;
    }
    // A model that accelerates need not announce that.
    for (uint32_t place = 0; place < m_mobility.size(); ++place)
    {
        OnCourseChange(place, m_mobility[place]);
    }
    m_version++;
    m_validUntil = NowNs() + int64_t(std::min(GetSlackM() / m_maxSpeed / 2, 1e6) * SECOND);
}

void
LinkModel::Measure(uint32_t from, uint32_t to, uint8_t channel, double pdr, double rssiDbm)
{
    // Links that deliver alike still differ in power, as those to random points of a disk do.
    Random random(m_seed, Random::SHADOWING, std::min(from, to), std::max(from, to));
    const double nearerDb = -5 * m_exponent * std::log10((random() % QUANTILES + 0.5) / QUANTILES);
    const double powerDbm = std::isnan(rssiDbm)
                                ? m_weakestDbm + pdr * (MEASURED_SPREAD_DB + nearerDb)
                                : std::max(rssiDbm, m_weakestDbm);
    m_measurements[Key(from, to, channel)] = {pdr, pdr > 0 ? std::pow(10, powerDbm / 10) : 0};
    m_version++;
}

void
LinkModel::Cut(uint32_t first, uint32_t second)
{
    NS_LOG_INFO("The link between " << first << " and " << second << " is cut");
    m_cut.insert({Key(first, second), Key(second, first)});
    m_version++;
}

const LinkModel::Measurement*
LinkModel::Find(uint32_t from, uint32_t to, uint8_t channel) const
{
    auto link = m_measurements.find(Key(from, to, ANY_CHANNEL));
    if (const auto own = m_measurements.find(Key(from, to, channel)); own != m_measurements.end())
    {
        link = own;
    }
    return link == m_measurements.end() ? nullptr : &link->second;
}

double
LinkModel::GetGain(uint32_t from, uint32_t to, uint8_t channel) const
{
    if (from == to)
    {
        return MAX_GAIN;
    }
    if (!m_cut.empty() && m_cut.contains(Key(from, to)))
    {
        return 0;
    }
    if (m_measured)
    {
        const Measurement* link = Find(from, to, channel);
        return link ? link->gain : 0;
    }
    double gain = GetPathGain(GetPoint(from), GetPoint(to));
    if (!m_shadowing.empty())
    {
        Random random(m_seed, Random::SHADOWING, std::min(from, to), std::max(from, to));
        gain *= m_shadowing[random() % QUANTILES];
    }
    return std::min(gain, MAX_GAIN);
}

double
LinkModel::GetGain(const Vector& from, const Vector& to) const
{
    return std::min(GetPathGain({from.x, from.y, from.z}, {to.x, to.y, to.z}), MAX_GAIN);
}

double
LinkModel::GetPathGain(Point from, Point to) const
{
    const double x = from.x - to.x;
    const double y = from.y - to.y;
    const double z = from.z - to.z;
    const double square = (x * x + y * y + z * z) / (m_rangeM * m_rangeM);
    if (m_disk && square > RANGE_TOLERANCE * RANGE_TOLERANCE)
    {
        return 0;
    }
    return GAIN_AT_RANGE /
           (m_exponent == 3 ? square * std::sqrt(square) : std::pow(square, m_exponent / 2));
}

double
LinkModel::GetPdr(uint32_t from, uint32_t to, uint8_t channel) const
{
    const Measurement* link = m_measured ? Find(from, to, channel) : nullptr;
    return link ? link->pdr : 1;
}

double
LinkModel::GetReachM(double gain) const
{
    if (m_measured)
    {
        return INFINITY;
    }
    const double most = GAIN_AT_RANGE * (m_shadowing.empty() ? 1 : m_shadowing.back());
    const double ranges = std::pow(most / gain, 1 / m_exponent);
    return m_rangeM * RANGE_TOLERANCE * (m_disk ? std::min(ranges, 1.0) : ranges);
}

} // namespace ns3::wsn
