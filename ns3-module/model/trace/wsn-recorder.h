// SPDX-License-Identifier: GPL-2.0-only

#ifndef WSN_RECORDER_H
#define WSN_RECORDER_H

#include "wsn-tag.h"

#include "ns3/wsn-settings.h"
#include "ns3/wsn-transmission.h"

#include <functional>
#include <unordered_map>

namespace ns3::wsn
{

/**
 * Keeps a network's rows until they are taken, and its totals until the end.
 *
 * Memory does not grow with simulated time as long as the rows are cleared whenever the recorder
 * reports a full chunk.
 */
class Recorder
{
  public:
    /// Intervals are kept for the @p sensors, and not for a sink after them.
    Recorder(const Settings& settings, uint32_t sensors);

    /// @p onChunk is called once per chunk of intervals, whether or not they are kept.
    void SetChunkCallback(std::function<void()> onChunk);

    void AddInterval(const IntervalRow& row)
    {
        const uint64_t label = row.label & ~(1U << SUMMED_SHIFT);
        m_times[label << 32 | row.node / GROUP][row.node % GROUP] += row.duration;
        if (m_settings.keepTraces && row.node < m_sensors)
        {
            intervals.push_back(row);
        }
        if (++m_intervalCount % m_settings.chunkRows == 0)
        {
            m_onChunk();
        }
    }

    void AddWakeUps(const WakeUpRow& row)
    {
        if (row.node < m_sensors)
        {
            wakeUps.push_back(row);
        }
    }

    bool KeepsTraces() const { return m_settings.keepTraces; }

    /// For the medium's trace sources of these names.
    void OnTxBegin(const Transmission& frame);
    void OnTxEnd(const Transmission& frame);
    void OnCopyEnd(const Transmission& copy);

    /// Count the frame that a node is being handed as new to it: a packet, and not a retry.
    void CountPacket(uint32_t node, bool completes);

    /// The scalars in that frame's message.
    uint32_t GetScalars() const { return m_ended->message->row.scalars; }

    /// Record a frame that is given up without having been on the air.
    void AddDrop(MessageTag& message, FrameRow row, Fate fate);
    /// Record the end of a message.
    void AddMessage(const MessageTag& message);

    /// A routed message's journey lasts while any node holds a copy of it.
    void BeginJourney(uint64_t key, uint32_t origin, uint32_t destination, Phase phase);
    /// Return the phase in which it began.
    Phase AddCopy(uint64_t key, uint32_t node, uint16_t hops);
    /// A copy is done with. Unless it was handed on, it names where and how it was lost.
    void EndCopy(uint64_t key, int32_t lostAt = -1, uint8_t fate = 0);

    bool HasJourneys() const { return !m_underWay.empty(); }

    /// Each sensor's total time under each label, by node and label.
    std::vector<TimeRow> GetTimes() const;
    std::vector<TrafficRow> GetTraffic() const;
    std::vector<LinkRow> GetLinks() const;
    void ClearRows();

    std::vector<FrameRow> frames;
    std::vector<MessageRow> messages;
    std::vector<JourneyRow> journeys;
    std::vector<IntervalRow> intervals;
    std::vector<WakeUpRow> wakeUps;
    std::vector<ReceptionRow> receptions;
    /// How often the agents' broadcasts were meant for a node, and how often they collided there.
    int64_t broadcastsDue{0};
    int64_t broadcastsCollided{0};

  private:
    static constexpr uint32_t GROUP = 64;

    struct Journey
    {
        JourneyRow row;
        uint32_t copies{0};
    };

    struct Totals
    {
        /// With the phase that was last asked for at the front.
        std::vector<TrafficRow> traffic;
        /// By rising receiver.
        std::vector<LinkRow> links;
    };

    /// Count a frame that a node has sent or decoded, under its one cause.
    void CountFrame(uint32_t node, const FrameRow& row, bool addressed);
    void AddFate(uint32_t sender, uint32_t receiver, Fate fate, double rssiDbm);
    /// The counters of one node in one phase, valid until the next call for that node.
    TrafficRow& Traffic(uint32_t node, Phase phase);

    const Settings m_settings;
    const uint32_t m_sensors;
    std::vector<Totals> m_totals;
    /// By label and group of nodes: few labels are in use at a time, and so these stay in the
    /// cache.
    std::unordered_map<uint64_t, std::array<int64_t, GROUP>> m_times;
    std::unordered_map<uint64_t, Journey> m_underWay;
    std::function<void()> m_onChunk{[] {}};
    uint32_t m_intervalCount{0};
    /// The frame that has just ended, and that its receivers are being handed.
    const FrameTag* m_ended{nullptr};
};

} // namespace ns3::wsn

#endif // WSN_RECORDER_H
