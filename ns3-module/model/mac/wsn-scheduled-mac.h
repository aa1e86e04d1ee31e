// SPDX-License-Identifier: GPL-2.0-only

#ifndef WSN_SCHEDULED_MAC_H
#define WSN_SCHEDULED_MAC_H

#include "wsn-mac.h"

#include "ns3/lr-wpan-csmaca.h"
#include "ns3/lr-wpan-net-device.h"

#include <list>

namespace ns3::wsn
{

/**
 * ns-3's LrWpanMac and unslotted CSMA/CA, on a radio that sleeps unless it is held or has a frame.
 *
 * The device's LrWpanPhy stays in receive mode and hears nothing: it only times the MAC's steps,
 * which the Transceiver follows. The MAC is handed the frames that it has to acknowledge, and the
 * ACKs that it waits for. A dead node's MAC is left to finish, unheard.
 */
class ScheduledMac : public Mac, private Transceiver::User
{
  public:
    static TypeId GetTypeId();

    bool NeedsDevice() const override { return true; }

    uint32_t GetMaxAttempts() const override { return m_maxRetries + 1; }

    void Install(const Context& context) override;
    void BeginSetUp() override;
    void EndSetUp() override;
    void Enqueue(MacFrame frame) override;
    int64_t GetHopBound(int32_t addressee, uint32_t frames, uint32_t attempts) const override;
    void Hold(Reason reason) override;
    void Release(Reason reason) override;

  protected:
    /// Whether it listens for good once the set-up is over.
    bool m_staysOn{false};

  private:
    void OnPhase() override { Update(); }

    void DoDispose() override;
    void OnListening() override;

    void OnFrameEnd() override { OnListening(); }

    void OnSent(const FrameTag& tag) override;
    void OnFrame(ByteView psdu, double rssiDbm, const FrameTag& tag) override;

    void OnMacState(lrwpan::MacState from, lrwpan::MacState to);
    void OnCca(lrwpan::PhyEnumeration status);
    void OnTxBegin(Ptr<const Packet> packet);
    void OnConfirm(lrwpan::McpsDataConfirmParams params);

    void Feed();
    void Finish(lrwpan::MacStatus status);

    bool IsWanted() const { return m_held > 0 || !m_queue.empty(); }

    void ConsiderSleep();
    /// Tell the transceiver why it is on, and switch it on if it has to be.
    void Update();

    uint32_t m_held{0};
    lrwpan::MacState m_state{lrwpan::MAC_IDLE};
    bool m_fed{false};      ///< LrWpanMac has the first frame of the queue.
    bool m_ackDue{false};   ///< It is about to acknowledge a frame.
    bool m_sleepDue{false}; ///< An event will switch the radio off, if it still may.
    uint8_t m_attempts{0};  ///< Of the first frame of the queue.
    std::list<MacFrame> m_queue;
    std::array<uint16_t, REASONS> m_holds{};
    /// The tag of the next frame to go on the air.
    FrameTag m_next;
    Ptr<lrwpan::LrWpanMac> m_mac;
    Ptr<lrwpan::LrWpanCsmaCa> m_csma;

    uint8_t m_minBe;
    uint8_t m_maxBe;
    uint8_t m_maxBackoffs;
    uint8_t m_maxRetries;
};

/// The same on a radio that is always on, with no schedule above it.
class CsmaMac : public ScheduledMac
{
  public:
    static TypeId GetTypeId();

    CsmaMac() { m_staysOn = true; }
};

} // namespace ns3::wsn

#endif // WSN_SCHEDULED_MAC_H
