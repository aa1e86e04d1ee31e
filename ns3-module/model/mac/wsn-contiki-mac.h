// SPDX-License-Identifier: GPL-2.0-only

#ifndef WSN_CONTIKI_MAC_H
#define WSN_CONTIKI_MAC_H

#include "wsn-csma-queue.h"
#include "wsn-duty-cycled-mac.h"

#include <map>

namespace ns3::wsn
{

/// The attributes of a ContikiMac.
struct ContikiMacSettings
{
    int32_t checkRateHz{8};
    double ccaDbm{0};
    int32_t ccaOnUs{320};
    int32_t ccaGapUs{488};
    int32_t guardUs{15'869};
    int32_t jitterUs{400};
    int32_t lockedTrainUs{16'663};
    int32_t minFrameBytes{45};
    bool phaseLock{true};
    bool broadcastBursts{false};
    int32_t maxAttempts{8};
    int32_t queueFrames{8};
};

/**
 * Low-power listening as in Contiki 3: receivers check the channel a few times a second, and a
 * sender repeats its frame until the addressee has woken and acknowledged it, or for a whole
 * period.
 */
class ContikiMac : public DutyCycledMac, public ContikiMacSettings
{
  public:
    static TypeId GetTypeId();

    void Install(const Context& context) override;
    void Start(int32_t) override;

    bool HasRoom(int32_t addressee) const override { return m_queue.HasRoom(addressee); }

    void Enqueue(MacFrame frame) override;

    uint32_t GetMaxAttempts() const override { return maxAttempts; }

    int64_t GetHopBound(int32_t addressee, uint32_t frames, uint32_t attempts) const override;

    bool HasBroadcastBursts() const override { return broadcastBursts; }

    uint32_t GetMinMsduBytes() const override
    {
        return std::max<int32_t>(minFrameBytes - MAC_BYTES, 0);
    }

  private:
    enum Stage
    {
        RESTING,
        RECEIVING,
        ASSESSING,
        STROBING,
        AWAITING_ACK
    };

    /// When a neighbour last acknowledged, on this node's clock, and its silence since.
    struct Lock
    {
        int64_t time;
        uint32_t misses{0};
        int64_t firstMiss{0};
    };

    void DoDispose() override;
    void OnSignal(const Transmission& signal) override;
    void OnWindowEnd() override;
    void OnSent(const FrameTag& tag) override;
    void OnFrame(ByteView psdu, double rssiDbm, const FrameTag& tag) override;
    void OnFrameEnd() override;

    int64_t GetPeriod() const { return SECOND / checkRateHz; }

    /// Go back to checking the channel.
    void Rest();

    // Receiving.
    void Sample();
    void AwaitBurst(Cause cause);

    // Sending.
    /// Choose the frame that can be sent first, and when.
    void PlanSending();
    void Assess();
    void BeginTrain(bool inBurst);
    void Conclude(CsmaQueue::Result result);
    void UpdateLock(bool acknowledged);

    CsmaQueue m_queue;
    Stage m_stage{RESTING};
    /// The end of the last signal in reach.
    int64_t m_heardUntil{0};
    /// The CCAs before a train, or the train.
    Cycle m_sending;
    CsmaQueue::Neighbor* m_neighbor{nullptr};
    EventId m_sendEvent;
    int64_t m_copies{0};
    bool m_inBurst{false};
    bool m_announced{false}; ///< The frame being sent has frame pending set.
    bool m_acknowledged{false};
    int64_t m_copyAt{0};
    int64_t m_jitter{0};
    std::map<int32_t, Lock> m_locks;

    int64_t m_wokeAt{0};
    int64_t m_lastBusySample{0};
    /// The frame for this node that has just ended.
    std::optional<DataFrame> m_received;
    FrameTag m_receivedTag;
    bool m_burstFollows{false};
    /// By sender, the number of the last broadcast and when it came.
    std::map<uint16_t, std::pair<uint8_t, int64_t>> m_broadcasts;
};

} // namespace ns3::wsn

#endif // WSN_CONTIKI_MAC_H
