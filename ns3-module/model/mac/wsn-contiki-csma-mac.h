// SPDX-License-Identifier: GPL-2.0-only

#ifndef WSN_CONTIKI_CSMA_MAC_H
#define WSN_CONTIKI_CSMA_MAC_H

#include "wsn-csma-queue.h"
#include "wsn-frame.h"

namespace ns3::wsn
{

/// The attributes of a ContikiCsmaMac. Contiki 3 has the exponents 0 and 4, and Contiki-NG 3 and 5.
struct ContikiCsmaSettings
{
    int32_t minBe{3};
    int32_t maxBe{5};
    int32_t maxBackoffs{5};
    int32_t maxRetries{7};
};

/// Contiki's CSMA on a radio that is always on. It backs off in clock ticks of 1/128 s.
class ContikiCsmaMac : public Mac, private Transceiver::User, public ContikiCsmaSettings
{
  public:
    static TypeId GetTypeId();

    void Install(const Context& context) override;

    void Start(int32_t) override { m_transceiver->Listen(GetIdleCause()); }

    bool HasRoom(int32_t addressee) const override { return m_queue.HasRoom(addressee); }

    void Enqueue(MacFrame frame) override;

    uint32_t GetMaxAttempts() const override { return maxRetries + 1; }

    int64_t GetHopBound(int32_t addressee, uint32_t frames, uint32_t attempts) const override;

  private:
    void OnPhase() override;
    void DoDispose() override;
    void OnListening() override;
    void OnSent(const FrameTag& tag) override;
    void OnFrame(ByteView psdu, double rssiDbm, const FrameTag& tag) override;

    void OnFrameEnd() override {}

    Cause GetIdleCause() const { return {GetPhase(), Purpose::DATA, Activity::IDLE}; }

    void Plan();
    void Try(CsmaQueue::Neighbor& neighbor);
    void Conclude(CsmaQueue::Neighbor& neighbor, CsmaQueue::Result result);
    void SendAfterTurnaround(Psdu psdu, FrameTag tag, Activity activity);

    CsmaQueue m_queue;
    Random m_random{0, Random::MAC, 0};
    /// The neighbour whose frame is on the air, or awaits its ACK.
    CsmaQueue::Neighbor* m_sending{nullptr};
    EventId m_step;
};

} // namespace ns3::wsn

#endif // WSN_CONTIKI_CSMA_MAC_H
