// SPDX-License-Identifier: GPL-2.0-only

#ifndef WSN_TRANSCEIVER_H
#define WSN_TRANSCEIVER_H

#include "ns3/wsn-medium.h"
#include "ns3/wsn-meter.h"

namespace ns3::wsn
{

/**
 * A radio chip: off, waking, turning around, listening, receiving or sending, on one channel.
 *
 * It books each state to the node's Meter, under the cause that the MAC has given.
 */
class Transceiver : public Object, public Port
{
  public:
    /// The layer above.
    struct User
    {
        virtual ~User() = default;

        /// The radio has begun to listen.
        virtual void OnListening() {}

        /// A signal begins in reach, no earlier than the port's wakesAt.
        virtual void OnSignal(const Transmission&) {}

        /// Its frame has left, or a train's first copy. The radio waits to be told what to do.
        virtual void OnSent(const FrameTag& tag) = 0;
        /// The frame that it was locked on has ended, after OnFrame if it was decoded.
        virtual void OnFrameEnd() = 0;
        /// It has decoded a frame. The @p tag is for the traces alone.
        virtual void OnFrame(ByteView psdu, double rssiDbm, const FrameTag& tag) = 0;
    };

    static TypeId GetTypeId();

    /// Begin asleep. A @p phy is the one that a MAC from ns-3 keeps time by.
    void Install(uint32_t number,
                 uint32_t where,
                 Ptr<Medium> medium,
                 Ptr<Meter> meter,
                 Ptr<SpectrumPhy> phy = nullptr);

    void SetUser(User* user) { m_user = user; }

    /// Say why the radio is on, or off, whenever it has no frame of its own to book to.
    void SetCause(Cause cause);
    /// Book sleep and idle wake-ups to another phase.
    void SetPhase(Phase phase);
    /// Change the channel, which loses any frame being received.
    void SetChannel(uint8_t number);

    /// If off, start the oscillator, turn around, and listen.
    void Wake();
    /// Listen at once.
    void Listen();
    void Listen(Cause cause);
    void ListenAfter(int64_t delay);
    /// Switch off at once, which loses any frame being received.
    void Sleep();
    /// The same, and go by a plan. The radio takes no frame until it is told to listen.
    void Follow(Phase phase, const Meter::Plan& plan);
    /// Be on but not listen, as between receiving and sending.
    void TurnAround(Cause cause);
    /// Send a frame now. With a @p period, send up to so many @p copies, until StopTrain.
    void Send(ByteView psdu, const FrameTag& tag, int64_t period = 0, int64_t copies = 1);
    void StopTrain();
    /// Whether the signals together reached the threshold between two recent times.
    bool SensesEnergy(int64_t from, int64_t to) const;
    /// The verdict of a clear-channel assessment that ends now.
    bool IsChannelClear() const;
    void Kill();

    /// Let go of the Meter, which a dead node's next radio takes over.
    void Retire() { m_meter = CreateObject<Meter>(); }

    int64_t GetWakeTime() const { return m_wakeTime.GetTimeStep(); }

    State GetState() const { return m_meter->GetLabel().state; }

    /// When the frame last locked on ends or ended.
    int64_t GetLastActivity() const { return m_lastActivity; }

    /// Whether frames have taken up much of the last moments, so that a loss may be a collision.
    bool IsCrowded() const;

    Ptr<Medium> GetMedium() const { return m_medium; }

    /// Whether it would listen even if nothing were sent. What it overhears is then the sender's
    /// cost.
    bool alwaysOn{false};

  private:
    void DoDispose() override;

    void OnSignal(const Transmission& signal) override { m_user->OnSignal(signal); }

    void OnLock(const Transmission& frame, const Arrival& arrival) override;
    void OnEnd(const Transmission& frame, bool decoded, double rssiDbm) override;
    void OnSent() override;
    /// Give up listening, and any step towards it.
    void Stop();
    void Enter(Label label, int64_t headerTime = 0);

    Cause m_cause{PHASE_MAIN, Purpose::DATA, Activity::IDLE};
    int64_t m_lastActivity{0};
    /// When that frame would end if the airtime of all were paid back at a slow rate.
    int64_t m_loadUntil{0};
    Ptr<Meter> m_meter;
    User* m_user{nullptr};
    TracedCallback<State> m_stateTrace;
    Ptr<Medium> m_medium;
    Transmission* m_sending{nullptr};
    /// Counts the requests, so that a step towards listening can tell that it is out of date.
    uint32_t m_request{0};
    Time m_wakeTime;
    double m_ccaDbm;
    CcaMode m_ccaMode;
};

} // namespace ns3::wsn

#endif // WSN_TRANSCEIVER_H
