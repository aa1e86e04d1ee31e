// SPDX-License-Identifier: GPL-2.0-only

#include "wsn-medium.h"

#include "wsn-error-table.h"
#include "wsn-spectrum-phys.h"

#include "ns3/boolean.h"
#include "ns3/double.h"
#include "ns3/log.h"
#include "ns3/net-device.h"
#include "ns3/uinteger.h"
#include "ns3/wsn-random.h"

#include <random>
#include <utility>

namespace ns3::wsn
{

NS_LOG_COMPONENT_DEFINE("WsnMedium");
NS_OBJECT_ENSURE_REGISTERED(Medium);

namespace
{

/// LrWpanPhy's thermal noise over a channel, and the sensitivity that it gives.
constexpr double THERMAL_NOISE_W = 1.3803e-23 * 290 * 5e6;
constexpr double IDEAL_SENSITIVITY_DBM = -106.58;
/// That sensitivity lies 0.4 dB above the noise.
constexpr double SENSITIVITY_RATIO = 1.1;
/// -5 dB.
constexpr double LOCK_SINR = 0.316227766;
/// Fading seldom raises a signal by more than this.
constexpr double FADING_HEADROOM = 10;
/// A signal that adds less than a tenth to the noise is not blamed for a loss.
constexpr double HARMLESS_RATIO = 0.1;

const auto WATTS = [] {
    std::array<double, POWER_LEVELS> watts;
    for (int level = 0; level < POWER_LEVELS; ++level)
    {
        watts[level] = std::pow(10, (level - POWER_OFFSET - 30) / 10.0);
    }
    return watts;
}();

} // namespace

TypeId
Medium::GetTypeId()
{
    static TypeId tid =
        TypeId("ns3::wsn::Medium")
            .SetParent<SpectrumChannel>()
            .SetGroupName("Wsn")
            .AddConstructor<Medium>()
            .AddAttribute("SensitivityDbm",
                          "The radios' sensitivity, which sets their noise as in LrWpanPhy.",
                          DoubleValue(-95),
                          MakeDoubleAccessor(&Medium::m_sensitivityDbm),
                          MakeDoubleChecker<double>())
            .AddAttribute("CaptureDb",
                          "How much more than noise another frame disturbs. Above 0, a frame that "
                          "is so much stronger also takes over a lock within its preamble.",
                          DoubleValue(3),
                          MakeDoubleAccessor(&Medium::m_captureDb),
                          MakeDoubleChecker<double>(0))
            .AddAttribute("FadingM",
                          "Nakagami's m for each frame and receiver; 0 for no fading.",
                          DoubleValue(0),
                          MakeDoubleAccessor(&Medium::m_fadingM),
                          MakeDoubleChecker<double>(0))
            .AddAttribute("Loss",
                          "The probability that a decoded frame is lost all the same.",
                          DoubleValue(0),
                          MakeDoubleAccessor(&Medium::m_loss),
                          MakeDoubleChecker<double>(0, 1))
            .AddAttribute("FloorDb",
                          "Signals more than this below the sensitivity count as none.",
                          DoubleValue(30),
                          MakeDoubleAccessor(&Medium::m_floorDb),
                          MakeDoubleChecker<double>(6))
            .AddAttribute("Seed",
                          "What all draws follow from.",
                          UintegerValue(1),
                          MakeUintegerAccessor(&Medium::m_seed),
                          MakeUintegerChecker<uint32_t>())
            .AddAttribute("Stock",
                          "Hand every signal to every LrWpanPhy and let it decide, as ns-3's own "
                          "channel does.",
                          BooleanValue(false),
                          MakeBooleanAccessor(&Medium::m_stock),
                          MakeBooleanChecker())
            .AddTraceSource("TxBegin",
                            "A frame goes on the air.",
                            MakeTraceSourceAccessor(&Medium::m_txBegin),
                            "ns3::wsn::Transmission::TracedCallback")
            .AddTraceSource("TxEnd",
                            "A frame has ended and has its fates. Its receivers are told next.",
                            MakeTraceSourceAccessor(&Medium::m_txEnd),
                            "ns3::wsn::Transmission::TracedCallback")
            .AddTraceSource(
                "CopyBegin",
                "A copy of a train goes on the air. Connecting this makes each an event.",
                MakeTraceSourceAccessor(&Medium::m_copyBegin),
                "ns3::wsn::Transmission::TracedCallback")
            .AddTraceSource("CopyEnd",
                            "A copy has ended and has its fates at those who listened.",
                            MakeTraceSourceAccessor(&Medium::m_copyEnd),
                            "ns3::wsn::Transmission::TracedCallback");
    return tid;
}

Medium::Medium()
    : m_phys(std::make_unique<SpectrumPhys>())
{
}

Medium::~Medium() = default;

void
Medium::NotifyConstructionCompleted()
{
    m_noiseW = THERMAL_NOISE_W * std::pow(10, (m_sensitivityDbm - IDEAL_SENSITIVITY_DBM) / 10);
    m_floorW = m_stock ? 0 : std::pow(10, (m_sensitivityDbm - m_floorDb - 30) / 10);
    m_captureFactor = m_stock ? 1 : std::pow(10, m_captureDb / 10);
}

void
Medium::Attach(Port* port, Ptr<SpectrumPhy> phy)
{
    m_cache.Add(port);
    m_framesSent.resize(m_cache.GetPorts().size());
    if (phy)
    {
        m_phys->AddOwn(port, phy, m_stock);
    }
}

// Sending

Transmission&
Medium::Send(Port& sender, ByteView psdu, const FrameTag& tag, int64_t period, int64_t copies)
{
    m_links->Update();
    const int level = tag.row.powerDbm + POWER_OFFSET;
    if (m_reachM[level].first == 0)
    {
        const double peakW = WATTS[level] * (m_fadingM > 0 ? FADING_HEADROOM : 1);
        m_reachM[level] = {m_links->GetReachM(LOCK_SINR * m_noiseW / peakW),
                           m_links->GetReachM(m_floorW / peakW)};
    }
    auto made = std::make_unique<Transmission>();
    made->sender = &sender;
    made->start = NowNs();
    made->end = made->start + (copies - 1) * period + GetAirtime(psdu.size());
    made->train = period > 0 ? std::make_unique<Train>(period, GetAirtime(psdu.size())) : nullptr;
    made->position = m_links->GetPosition(sender.place);
    made->channel = sender.channel;
    made->powerW[sender.channel - FIRST_CHANNEL] = WATTS[level];
    made->key = Random(m_seed, Random::FRAME, sender.node, m_framesSent[sender.node]++)();
    std::ranges::copy(psdu, made->psdu.begin());
    made->tag = tag;
    made->tag.row.time = made->start;
    made->tag.row.bytes = psdu.size();
    made->tag.row.channel = sender.channel;
    Transmission& frame = Remember(std::move(made), m_reachM[level].second);
    NS_LOG_INFO("Node " << sender.node << " sends " << psdu.size() << " bytes");
    m_txBegin(frame);
    Reach(frame);
    if (frame.train)
    {
        m_trains++;
        BeginCopy(frame);
        At(frame.start + GetAirtime(psdu.size()), [&sender] { sender.OnSent(); });
        return frame;
    }
    At(frame.end, [this, &frame] {
        frame.sender->OnSent();
        // The PHYs decide in events of their own, at this same instant.
        m_stock ? void(At(0, [this, &frame] { End(frame, frame); })) : End(frame, frame);
    });
    return frame;
}

void
Medium::StartTx(Ptr<SpectrumSignalParameters> params)
{
    // A radio's own PHY only keeps time for its MAC. The frame has come through Send.
    if (auto signal = m_phys->AsForeign(params))
    {
        m_links->Update();
        const Transmission& foreign = Remember(std::move(signal), INFINITY);
        for (Port* port : m_cache.GetPorts())
        {
            if (foreign.start >= port->wakesAt && GetPowerW(foreign, *port) > LOCK_SINR * m_noiseW)
            {
                port->OnSignal(foreign);
            }
        }
        m_phys->Deliver(foreign, params, *m_links, [&](const Port& port) {
            return m_links->GetGain(foreign.position, m_links->GetPosition(port.place));
        });
    }
}

void
Medium::AddInterferer(const Interferer& interferer)
{
    auto signal = std::make_unique<Transmission>();
    signal->start = NowNs();
    signal->end = NEVER;
    signal->position = interferer.position;
    signal->key = Random(m_seed, Random::INTERFERER, m_interferers.size())();
    signal->train =
        std::make_unique<Train>(interferer.period, interferer.onTime, interferer.chance);
    for (uint8_t channel = FIRST_CHANNEL; channel <= LAST_CHANNEL; ++channel)
    {
        signal->powerW[channel - FIRST_CHANNEL] =
            (interferer.channels >> channel & 1) * interferer.powerW;
    }
    m_interferers.push_back(&Remember(std::move(signal), INFINITY));
    std::ranges::for_each(m_cache.GetPorts(), [this](Port* port) { AnnounceInterferers(*port); });
}

void
Medium::AnnounceInterferers(Port& port) const
{
    for (const Transmission* signal : m_interferers)
    {
        NowNs() >= port.wakesAt ? port.OnSignal(*signal) : void();
    }
}

Transmission&
Medium::Remember(std::unique_ptr<Transmission> signal, double reachM)
{
    if (m_recent.size() >= m_pruneAt)
    {
        const int64_t past = signal->start - GetAirtime(MAX_PSDU_BYTES);
        std::erase_if(m_recent, [past](const Recent& recent) { return recent.end < past; });
        m_pruneAt = m_recent.size() * 5 / 4 + 4;
    }
    const Vector& at = signal->position;
    m_recent.push_back({at.x, at.y, reachM, signal->start, signal->end, std::move(signal)});
    return *m_recent.back().signal;
}

const std::vector<LinkCache::Link>&
Medium::GetHearers(const Port& from, int powerDbm)
{
    const double peakW = WATTS[powerDbm + POWER_OFFSET] * (m_fadingM > 0 ? FADING_HEADROOM : 1);
    return m_cache.GetLinks(*m_links, from, LOCK_SINR * m_noiseW / peakW);
}

void
Medium::Reach(Transmission& frame)
{
    const FrameRow& row = frame.tag.row;
    const double sentW = WATTS[row.powerDbm + POWER_OFFSET];
    const auto& links = GetHearers(*frame.sender, row.powerDbm);
    const uint32_t only = row.addressee;
    auto addressees = row.addressee == BROADCAST
                          ? std::span<const uint32_t>(frame.tag.message->addressees)
                          : std::span(&only, 1);
    // Both lists rise. An addressee that the frame cannot reach gets its fate all the same.
    const auto passOver = [&](uint32_t next) {
        for (; !addressees.empty() && addressees[0] < next; addressees = addressees.subspan(1))
        {
            Port* port = m_cache.GetPorts()[addressees[0]];
            const double powerW = GetPowerW(frame, *port);
            const double rssiDbm = powerW > 0 ? 10 * std::log10(powerW) + 30 : NAN;
            frame.arrivals.push_back({port, powerW, rssiDbm, port->node, Fate::TOO_WEAK, true});
        }
    };

    FindOthers(frame, frame.start, frame.start + 1);
    frame.arrivals.reserve(links.size());
    for (const auto& [port, gain, gainDb] : links)
    {
        passOver(port->node);
        const bool addressed = !addressees.empty() && addressees[0] == port->node;
        addressees = addressees.subspan(addressed);
        if (frame.start >= port->wakesAt)
        {
            port->OnSignal(frame);
        }
        const bool tuned = port->awake && port->channel == frame.channel;
        Arrival arrival{port,
                        sentW * gain,
                        row.powerDbm + gainDb,
                        port->node,
                        tuned ? Fate::COLLIDED : Fate::ASLEEP,
                        addressed};
        if (m_fadingM > 0)
        {
            const double fading = GetFading(frame, *port);
            arrival.powerW *= fading;
            arrival.rssiDbm += 10 * std::log10(fading);
        }
        if (tuned && port->listening && !m_stock && !frame.train)
        {
            TryLock(frame, arrival);
        }
        frame.arrivals.push_back(arrival);
    }
    passOver(~0U);
    m_phys->Deliver(
        frame, nullptr, *m_links, [&](const Port& port) { return GetPowerW(frame, port) / sentW; });
}

void
Medium::TryLock(const Transmission& frame, const Arrival& arrival)
{
    Port& port = *arrival.port;
    // Within the first symbol, a receiver has not yet chosen.
    const int64_t later = port.locked ? frame.start - port.locked->start : 0;
    if (port.locked &&
        (m_captureDb == 0 || later > SYNC_TIME ||
         arrival.powerW <= (later < BYTE_TIME / 2 ? 1 : m_captureFactor) * port.lockedW))
    {
        return;
    }
    if (arrival.powerW > LOCK_SINR * (m_noiseW + SumOthers(port, m_captureFactor)))
    {
        port.locked = &frame;
        port.lockedW = arrival.powerW;
        port.OnLock(frame, arrival);
    }
}

bool
Medium::IsWeak(const Arrival& arrival) const
{
    return arrival.powerW < SENSITIVITY_RATIO * m_noiseW;
}

// Receiving

void
Medium::End(Transmission& frame, Transmission& own)
{
    FindOthers(own, frame.start, frame.end);
    SortEdges(frame.start, frame.end);
    for (Arrival& arrival : frame.arrivals)
    {
        if (frame.cutShort || !arrival.port->alive)
        {
            arrival.fate = Fate::DEAD;
        }
        else if (!arrival.port->joined && frame.tag.row.kind != Kind::ENHANCED_BEACON)
        {
            arrival.fate = Fate::NOT_JOINED;
        }
        else if (arrival.port->locked == &frame)
        {
            arrival.fate = Decide(frame, arrival);
        }
        else if (arrival.fate == Fate::COLLIDED && IsWeak(arrival))
        {
            arrival.fate = Fate::TOO_WEAK;
        }
    }
    frame.ended = true;
    &frame == &own ? m_txEnd(frame) : m_copyEnd(frame);
    for (const Arrival& arrival : frame.arrivals)
    {
        if (arrival.port->locked == &frame)
        {
            arrival.port->locked = nullptr;
            arrival.port->OnEnd(frame, arrival.fate == Fate::DELIVERED, arrival.rssiDbm);
        }
    }
}

Fate
Medium::Decide(const Transmission& frame, const Arrival& arrival)
{
    const Port& port = *arrival.port;
    const double othersW = SumOthers(port, m_captureFactor);
    Random random(frame.key, Random::ERRORS, port.node);
    bool decoded = true;
    if (m_stock)
    {
        decoded = m_phys->TakeDecoded(port);
    }
    else if (arrival.powerW < ErrorTable::CLEAN_SINR * (m_noiseW + othersW))
    {
        const ErrorTable& errors = ErrorTable::Get();
        double logSuccess = 0;
        double noiseW = m_noiseW;
        int64_t since = frame.start;
        for (const Edge& edge : m_edges)
        {
            if (edge.time > since && m_othersW[edge.other] > 0)
            {
                logSuccess += errors.GetLogSuccess(arrival.powerW / noiseW, edge.time - since);
                since = edge.time;
            }
            noiseW = std::max(noiseW + edge.sign * m_othersW[edge.other], m_noiseW);
        }
        logSuccess += errors.GetLogSuccess(arrival.powerW / noiseW, frame.end - since);
        decoded = random.GetValue() < std::exp(logSuccess);
    }
    if (!decoded)
    {
        return !IsWeak(arrival) && othersW > HARMLESS_RATIO * m_noiseW ? Fate::COLLIDED
                                                                       : Fate::TOO_WEAK;
    }
    const double survival =
        (1 - m_loss) * m_links->GetPdr(frame.sender->place, port.place, frame.channel);
    return survival < 1 && random.GetValue() >= survival ? Fate::LOST : Fate::DELIVERED;
}

double
Medium::GetPeakPowerW(const Port& port, int64_t from, int64_t to)
{
    FindOthers(nullptr, m_links->GetPosition(port.place), 0, from, to);
    if (const double sumW = SumOthers(port, 1); m_others.size() < 2)
    {
        return sumW;
    }
    SortEdges(from, to);
    double powerW = 0;
    double peakW = 0;
    for (const Edge& edge : m_edges)
    {
        peakW = std::max(peakW, powerW += edge.sign * m_othersW[edge.other]);
    }
    return peakW;
}

const FrameTag*
Medium::GetStrongest() const
{
    const size_t other = std::ranges::max_element(m_othersW) - m_othersW.begin();
    return other < m_others.size() && m_others[other].signal->sender ? &m_others[other].signal->tag
                                                                     : nullptr;
}

bool
Medium::IsPastDelimiter(const Port& port) const
{
    if (!port.locked || NowNs() < port.locked->start + SYNC_TIME)
    {
        return false;
    }
    const double logSuccess = ErrorTable::Get().GetLogSuccess(port.lockedW / m_noiseW, SYNC_TIME);
    return Random(port.locked->key, Random::DELIMITER, port.node).GetValue() < std::exp(logSuccess);
}

double
Medium::GetChance(const Port& from, const Port& to, int powerDbm, uint32_t psduBytes) const
{
    double snr = WATTS[powerDbm + POWER_OFFSET] *
                 m_links->GetGain(from.place, to.place, from.channel) / m_noiseW;
    double chance = (1 - m_loss) * m_links->GetPdr(from.place, to.place, from.channel);
    if (m_fadingM > 0)
    {
        // The leading term of the chance that fading takes a signal below the noise.
        chance *= 1 - std::min(std::exp(m_fadingM * std::log(m_fadingM / snr) - m_fadingM / snr -
                                        std::lgamma(m_fadingM + 1)),
                               1.0);
    }
    return chance * std::exp(ErrorTable::Get().GetLogSuccess(snr, GetAirtime(psduBytes)));
}

void
Medium::Finish()
{
    for (const Recent& recent : m_recent)
    {
        if (Transmission& frame = *recent.signal; frame.sender && !std::exchange(frame.ended, true))
        {
            frame.end = std::min(frame.end, NowNs());
            for (Arrival& arrival : frame.arrivals)
            {
                arrival.fate = arrival.fate == Fate::DELIVERED ? arrival.fate : Fate::DEAD;
            }
            m_txEnd(frame);
        }
    }
}

// The other signals

void
Medium::FindOthers(const Transmission& own, int64_t from, int64_t to)
{
    FindOthers(&own, own.position, m_reachM[own.tag.row.powerDbm + POWER_OFFSET].first, from, to);
}

void
Medium::FindOthers(
    const Transmission* but, const Vector& point, double radiusM, int64_t from, int64_t to)
{
    m_others.clear();
    for (const Recent& other : m_recent)
    {
        const double x = other.xM - point.x;
        const double y = other.yM - point.y;
        const double reachM = other.reachM + radiusM;
        if (other.end > from && other.start < to && x * x + y * y <= reachM * reachM &&
            other.signal.get() != but)
        {
            const Transmission& signal = *other.signal;
            if (!signal.train)
            {
                m_others.push_back({&signal, other.start, other.end});
                continue;
            }
            const int64_t period = signal.train->period;
            const int64_t airtime = signal.train->onTime;
            const int64_t past =
                std::max<int64_t>(from - other.start - airtime + period, 0) / period;
            for (int64_t start = other.start + past * period; start < std::min(to, signal.end);
                 start += period)
            {
                if (signal.sender ||
                    Random(signal.key, Random::FRAME, 0, (start - other.start) / period)
                            .GetValue() < signal.train->chance)
                {
                    m_others.push_back({&signal, start, start + airtime});
                }
            }
        }
    }
    m_othersW.resize(m_others.size());
}

void
Medium::SortEdges(int64_t from, int64_t to)
{
    m_edges.clear();
    for (uint32_t other = 0; other < m_others.size(); ++other)
    {
        m_edges.push_back({std::max(m_others[other].start, from), other, 1});
        if (m_others[other].end < to)
        {
            m_edges.push_back({m_others[other].end, other, -1});
        }
    }
    std::ranges::sort(
        m_edges, {}, [](const Edge& edge) { return std::tuple(edge.time, edge.sign, edge.other); });
}

double
Medium::SumOthers(const Port& port, double weight)
{
    double sumW = 0;
    for (size_t other = 0; other < m_others.size(); ++other)
    {
        const Transmission& signal = *m_others[other].signal;
        sumW += m_othersW[other] = GetPowerW(signal, port) * (signal.sender ? weight : 1);
    }
    return sumW;
}

double
Medium::GetPowerW(const Transmission& signal, const Port& port) const
{
    double powerW = signal.powerW[port.channel - FIRST_CHANNEL];
    if (!signal.sender)
    {
        powerW *= m_links->GetGain(signal.position, m_links->GetPosition(port.place));
    }
    else if (signal.sender == &port)
    {
        return 0;
    }
    else
    {
        powerW *= m_links->GetGain(signal.sender->place, port.place, port.channel);
        powerW *= m_fadingM > 0 ? GetFading(signal, port) : 1;
    }
    return powerW < m_floorW ? 0 : powerW;
}

double
Medium::GetFading(const Transmission& frame, const Port& port) const
{
    Random random(frame.key, Random::FADING, port.node);
    return std::gamma_distribution(m_fadingM, 1 / m_fadingM)(random);
}

// As a SpectrumChannel

void
Medium::AddRx(Ptr<SpectrumPhy> phy)
{
    m_phys->AddForeign(phy);
}

void
Medium::RemoveRx(Ptr<SpectrumPhy> phy)
{
    m_phys->RemoveForeign(phy);
}

std::size_t
Medium::GetNDevices() const
{
    return m_phys->GetAll().size();
}

Ptr<NetDevice>
Medium::GetDevice(std::size_t i) const
{
    return m_phys->GetAll().at(i)->GetDevice();
}

void
Medium::DoDispose()
{
    m_phys = std::make_unique<SpectrumPhys>();
    SpectrumChannel::DoDispose();
}

} // namespace ns3::wsn
