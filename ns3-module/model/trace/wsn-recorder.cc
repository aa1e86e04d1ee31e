// SPDX-License-Identifier: GPL-2.0-only

#include "wsn-recorder.h"

#include <array>
#include <utility>

namespace ns3::wsn
{

Recorder::Recorder(const Settings& settings, uint32_t sensors)
    : m_settings(settings),
      m_sensors(sensors),
      m_totals(sensors + 1)
{
}

void
Recorder::SetChunkCallback(std::function<void()> onChunk)
{
    m_onChunk = std::move(onChunk);
}

void
Recorder::OnTxBegin(const Transmission& frame)
{
    CountFrame(frame.tag.row.sender, frame.tag.row, false);
}

void
Recorder::OnTxEnd(const Transmission& frame)
{
    m_ended = &frame.tag;
    FrameRow row = frame.tag.row;
    std::array<uint16_t, FATES> counts{};
    for (const Arrival& arrival : frame.arrivals)
    {
        if (arrival.addressed)
        {
            counts[size_t(arrival.fate)]++;
            AddFate(row.sender, arrival.node, arrival.fate, arrival.rssiDbm);
            if (arrival.fate != Fate::DELIVERED && frame.tag.message)
            {
                frame.tag.message->failure = arrival.fate;
            }
        }
        if (arrival.fate == Fate::DELIVERED && !frame.train)
        {
            CountFrame(arrival.node, row, arrival.addressed);
        }
        if (m_settings.keepReceptions)
        {
            receptions.push_back({row.time,
                                  row.message,
                                  row.sender,
                                  int32_t(arrival.node),
                                  float(arrival.rssiDbm),
                                  arrival.fate,
                                  arrival.addressed});
        }
    }
    if (row.addressee == BROADCAST && row.kind == Kind::DATA)
    {
        broadcastsDue += row.addressees;
        broadcastsCollided += counts[size_t(Fate::COLLIDED)];
    }
    const int64_t copies = frame.train ? frame.CountCopies() : 1;
    if (copies > 1)
    {
        auto& traffic = Traffic(row.sender, row.phase);
        traffic.framesSent += copies - 1;
        traffic.strobeFrames += copies - 1;
    }
    if (m_settings.keepTraces)
    {
        row.reached = std::exchange(counts[size_t(Fate::DELIVERED)], 0);
        row.fate = Fate(std::ranges::max_element(counts) - counts.begin());
        frames.push_back(row);
        row.kind = Kind::STROBE;
        row.addressees = row.reached = 0;
        for (int64_t copy = 1; copy < copies; ++copy)
        {
            row.time += frame.train->period;
            frames.push_back(row);
        }
    }
}

void
Recorder::OnCopyEnd(const Transmission& copy)
{
    m_ended = &copy.tag;
    for (const Arrival& arrival : copy.arrivals)
    {
        if (arrival.fate == Fate::DELIVERED && arrival.repeated)
        {
            auto& traffic = Traffic(arrival.node, copy.tag.row.phase);
            traffic.framesReceived++;
            traffic.strobeFrames++;
        }
        else if (arrival.fate == Fate::DELIVERED)
        {
            CountFrame(arrival.node, copy.tag.row, arrival.addressed);
        }
    }
}

void
Recorder::CountFrame(uint32_t node, const FrameRow& row, bool addressed)
{
    auto& traffic = Traffic(node, row.phase);
    const bool sent = int32_t(node) == row.sender;
    (sent ? traffic.framesSent : traffic.framesReceived)++;
    if (row.kind == Kind::ACK && (sent || addressed))
    {
        traffic.ackFrames++;
    }
    else if (row.purpose == Purpose::UPKEEP)
    {
        (row.kind == Kind::ROUTES ? traffic.routeFrames : traffic.upkeepFrames)++;
    }
    else if (row.purpose == Purpose::CONTROL && (sent || addressed))
    {
        (row.kind == Kind::ASK ? traffic.askFrames : traffic.waitFrames)++;
    }
    else if (sent && row.purpose == Purpose::DATA)
    {
        traffic.packetsSent++;
        traffic.packetsMissed--;
        traffic.bytesSent += row.payloadBytes;
    }
    else
    {
        (sent || addressed ? traffic.retryFrames : traffic.overheardFrames)++;
    }
}

void
Recorder::CountPacket(uint32_t node, bool completes)
{
    if (!m_ended->IsFor(node) || m_ended->row.kind != Kind::DATA)
    {
        return;
    }
    MessageTag& carrier = *m_ended->message;
    MessageRow& message = carrier.original ? carrier.original->row : carrier.row;
    auto& traffic = Traffic(node, message.phase);
    traffic.retryFrames--;
    traffic.packetsMissed--;
    traffic.packetsReceived++;
    traffic.bytesReceived += m_ended->row.payloadBytes;
    if (completes)
    {
        traffic.messagesReceived++;
        traffic.scalarsReceived += message.scalars;
        message.reached++;
        message.latency = NowNs() - message.time;
    }
}

void
Recorder::AddDrop(MessageTag& message, FrameRow row, Fate fate)
{
    message.failure = fate;
    row.time = NowNs();
    row.fate = fate;
    if (m_settings.keepTraces)
    {
        frames.push_back(row);
    }
    for (const uint32_t addressee : message.addressees)
    {
        AddFate(row.sender, addressee, fate, 0);
    }
}

void
Recorder::AddMessage(const MessageTag& message)
{
    MessageRow row = message.row;
    row.packets = message.attempts.size();
    row.addressees = message.addressees.size();
    // Each packet that was sent or received has been taken off these already.
    for (const uint32_t addressee : message.addressees)
    {
        Traffic(addressee, row.phase).packetsMissed += row.packets;
    }
    auto& traffic = Traffic(row.sender, row.phase);
    traffic.packetsMissed += row.packets;
    traffic.messagesSent++;
    traffic.scalarsSent += row.scalars;
    if (row.service == Service::DIRECT)
    {
        traffic.directOffered += row.addressees;
        traffic.directReached += row.reached;
    }
    if (m_settings.keepTraces)
    {
        messages.push_back(row);
    }
}

void
Recorder::BeginJourney(uint64_t key, uint32_t origin, uint32_t destination, Phase phase)
{
    m_underWay[key].row = {NowNs(),
                           -1,
                           int32_t(origin),
                           int32_t(destination),
                           int32_t(origin),
                           0,
                           phase,
                           Service::ROUTE,
                           uint8_t(Fate::LOST)};
    Traffic(origin, phase).directOffered++;
}

Phase
Recorder::AddCopy(uint64_t key, uint32_t node, uint16_t hops)
{
    Journey& journey = m_underWay.at(key);
    journey.copies++;
    if (JourneyRow& row = journey.row; row.latency < 0)
    {
        row.hops = hops;
        if (int32_t(node) == row.destination)
        {
            row.latency = NowNs() - row.time;
            Traffic(row.origin, row.phase).directReached++;
        }
    }
    return journey.row.phase;
}

void
Recorder::EndCopy(uint64_t key, int32_t lostAt, uint8_t fate)
{
    Journey& journey = m_underWay.at(key);
    JourneyRow& row = journey.row;
    if (lostAt >= 0)
    {
        row.lostAt = lostAt;
        row.fate = fate;
    }
    if (--journey.copies == 0)
    {
        journeys.push_back(row);
        m_underWay.erase(key);
    }
}

void
Recorder::AddFate(uint32_t sender, uint32_t receiver, Fate fate, double rssiDbm)
{
    auto& links = m_totals[sender].links;
    auto link = std::ranges::lower_bound(links, int32_t(receiver), {}, &LinkRow::receiver);
    if (link == links.end() || link->receiver != int32_t(receiver))
    {
        link = links.insert(link, {int32_t(sender), int32_t(receiver), 0, {}});
    }
    link->fates[size_t(fate)]++;
    link->rssiSum += fate == Fate::DELIVERED ? rssiDbm : 0;
}

TrafficRow&
Recorder::Traffic(uint32_t node, Phase phase)
{
    auto& traffic = m_totals[node].traffic;
    auto row = std::ranges::find(traffic, uint32_t(phase), &TrafficRow::phase);
    if (row == traffic.end())
    {
        row = traffic.insert(row, TrafficRow{});
        row->node = node;
        row->phase = phase;
    }
    if (row != traffic.begin())
    {
        std::swap(*row, traffic.front());
    }
    return traffic.front();
}

std::vector<TimeRow>
Recorder::GetTimes() const
{
    std::vector<TimeRow> rows;
    for (const auto& [key, durations] : m_times)
    {
        for (uint32_t node = uint32_t(key) * GROUP; const int64_t duration : durations)
        {
            if (duration > 0 && node < m_sensors)
            {
                rows.push_back({duration, node, uint32_t(key >> 32)});
            }
            node++;
        }
    }
    std::ranges::sort(rows, {}, [](const TimeRow& row) { return std::pair(row.node, row.label); });
    return rows;
}

std::vector<TrafficRow>
Recorder::GetTraffic() const
{
    std::vector<TrafficRow> rows;
    for (const auto& totals : m_totals)
    {
        rows.insert(rows.end(), totals.traffic.begin(), totals.traffic.end());
    }
    return rows;
}

std::vector<LinkRow>
Recorder::GetLinks() const
{
    std::vector<LinkRow> rows;
    for (const auto& totals : m_totals)
    {
        rows.insert(rows.end(), totals.links.begin(), totals.links.end());
    }
    return rows;
}

void
Recorder::ClearRows()
{
    frames.clear();
    journeys.clear();
    messages.clear();
    intervals.clear();
    wakeUps.clear();
    receptions.clear();
}

} // namespace ns3::wsn
