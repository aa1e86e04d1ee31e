// SPDX-License-Identifier: GPL-2.0-only

#ifndef WSN_TSCH_MAC_H
#define WSN_TSCH_MAC_H

#include "wsn-duty-cycled-mac.h"
#include "wsn-tsch-frames.h"
#include "wsn-tsch-schedule.h"

#include <deque>
#include <list>
#include <map>

namespace ns3::wsn
{

/**
 * Time-slotted channel hopping, with the timing, queues and time keeping of Contiki-NG.
 *
 * The slots of m_wakeUps are numbered by the ASN. A node without a time source keeps its own time:
 * the root, and the sink, which shares the root's clock.
 */
class TschMac : public DutyCycledMac, public TschSettings
{
  public:
    static TypeId GetTypeId();

    void Install(const Context& context) override;
    void Start(int32_t timeSource) override;
    void EndSetUp() override;
    void BeginSetUp() override;
    void SetRelations(const Relations& relations) override;

    bool HasRoom(int32_t) const override { return m_held < uint32_t(queueFrames); }

    void Enqueue(MacFrame frame) override;

    uint32_t GetMaxAttempts() const override { return maxAttempts; }

    int64_t GetHopBound(int32_t addressee, uint32_t frames, uint32_t attempts) const override;
    int64_t GetHopTime() const override;
    int64_t GetRoundTime(size_t neighbors) const override;

    bool Contends(int32_t addressee) const override
    {
        return addressee == BROADCAST && !broadcastCells;
    }

    bool IsSlotted() const override { return true; }

    int64_t GetJoinBound() const override;

    int64_t GetJoinTime() const override { return m_joinedAt; }

  private:
    /// The steps of a slot, from its start or, for the ACK, from the frame's end.
    struct Timeslot
    {
        int64_t txOffset;
        int64_t txAckDelay;
        int64_t rxAckDelay;
        int64_t ackWait;
    };

    struct Queued
    {
        MacFrame frame;
        uint8_t sequence;
        uint8_t attempts{0};
        /// Whether it has seen another node get the ACK in its cell.
        bool contended{false};

        bool IsEb() const { return frame.message->kind == Kind::ENHANCED_BEACON; }

        bool IsOwn() const { return IsEb() || frame.message->kind == Kind::KEEP_ALIVE; }
    };

    struct Backoff
    {
        uint32_t exponent{1};
        int64_t untilAsn{0};
    };

    /// A slot that frame pending has added to the schedule.
    struct Extra
    {
        int64_t asn{-1};
        uint8_t channel{0};
        int32_t addressee{0};
        int32_t count{0};
    };

    enum Stage
    {
        SCANNING,
        RESTING,
        LISTENING,
        BUSY,
        AWAITING_ACK
    };

    void DoDispose() override;
    void OnSignal(const Transmission& signal) override;
    void OnWindowBegin(const Window& window) override;
    void OnWindowEnd() override;
    void OnSent(const FrameTag& tag) override;
    void OnFrame(ByteView psdu, double rssiDbm, const FrameTag& tag) override;
    void OnFrameEnd() override;

    /// When a frame should begin in a slot.
    int64_t GetFrameTime(int64_t asn) const { return m_wakeUps.GetTime(asn) + m_frameOffset; }

    // Slots.
    /// Take in a change of the queue or of the schedule.
    void Replan();
    /// Rest until the next slot with something to do, for which the radio is ready at @p earliest.
    void Plan(int64_t earliest);
    /// Between two steps of a slot: be ready to receive or send at @p time.
    void Prepare(int64_t time, Cause cause, std::function<void()> action);
    void Transmit(std::list<Queued>::iterator queued,
                  TschSchedule::Cell cell,
                  int64_t asn,
                  uint8_t channel);
    void Conclude();
    void Dequeue(std::list<Queued>::iterator queued, Outcome::Status status);
    void EnqueueOwn(Kind kind, int32_t addressee, std::function<void(Outcome)> done);

    // Joining and keeping time, in wsn-tsch-sync.cc.
    void Scan();
    void Join(int64_t asn, int64_t frameTime, int32_t timeSource);
    void Leave();
    void HearBeacon(const EnhancedBeacon& beacon, int64_t start);
    void SetTimeSource(int32_t node);
    /// By how much a frame in the present slot began late, as the radio's timer sees it.
    int64_t GetError(int64_t start) const;
    /// Move the slots' edges, on the word of the time source.
    void Synchronise(int64_t shift);
    void PostponeKeepAlive();
    void CheckSync();
    void SendBeaconAfter(double least);

    std::optional<TschSchedule> m_schedule;
    Timeslot m_timeslot;
    /// From the radio's going on in a slot in which it listens, to the frame's beginning.
    int64_t m_frameOffset{0};
    uint64_t m_seed{0};
    bool m_isRoot{false};
    bool m_isSink{false};
    Relations m_relations;
    bool m_scheduleStale{true};
    Stage m_stage{SCANNING};
    /// The present or last slot in which the radio was really on.
    int64_t m_asn{-1};

    std::list<Queued> m_queue;
    /// The frames in it that came from above.
    uint32_t m_held{0};
    uint8_t m_sequence{0};
    std::map<int32_t, Backoff> m_backoffs;
    std::map<int32_t, int64_t> m_heardAt;
    std::list<Queued>::iterator m_sent;
    TschSchedule::Cell m_sentCell{};
    bool m_announced{false};
    bool m_acknowledged{false};
    Extra m_extraTx;
    /// The channels of further slots to listen in.
    std::map<int64_t, uint8_t> m_extraRx;
    std::optional<std::pair<EnhancedAck, FrameTag>> m_ackDue;

    int64_t m_joinedAt{-1};
    int32_t m_timeSource{-1};
    uint8_t m_joinMetric{0};
    /// The last other node that has sent a beacon from nearer the root.
    int32_t m_spareSource{-1};
    int64_t m_synchronisedAt{0};
    int64_t m_keepAliveAt{NEVER};
    bool m_leaveDue{false};
    EventId m_syncEvent;
    EventId m_beaconEvent;
    /// The start of the stretch over which the slots' length is being measured, and the last
    /// results.
    int64_t m_learningAsn{-1};
    int64_t m_learningTime{0};
    std::deque<double> m_periods;
    uint32_t m_estimates{0};
};

} // namespace ns3::wsn

#endif // WSN_TSCH_MAC_H
