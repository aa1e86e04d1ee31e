// SPDX-License-Identifier: GPL-2.0-only

#ifndef WSN_MAC_H
#define WSN_MAC_H

#include "ns3/net-device.h"
#include "ns3/wsn-clock.h"
#include "ns3/wsn-transceiver.h"

#include <functional>
#include <utility>

namespace ns3::wsn
{

/// The MAC's header and checksum, with short addresses in one PAN.
constexpr uint32_t MAC_BYTES = 11;
constexpr uint32_t MAX_MSDU_BYTES = MAX_PSDU_BYTES - MAC_BYTES;

/// How a MAC fared with a frame.
struct Outcome
{
    enum Status : uint8_t
    {
        SENT,
        ACKNOWLEDGED,
        NO_ACK,
        CHANNEL_BUSY,
        NOT_JOINED
    };

    Status status;
    /// How often it went on the air.
    uint8_t attempts;
    /// Whether other frames may well be to blame for a failure.
    bool crowded{false};

    /// How much a failure says against the addressee, in quarters.
    uint32_t GetBlame() const
    {
        return crowded || status != NO_ACK ? 1 : std::clamp<uint32_t>(attempts, 4, 8);
    }

    bool IsThrough() const { return status == SENT || status == ACKNOWLEDGED; }
};

/// A frame that waits for the MAC.
struct MacFrame
{
    int32_t addressee;
    int8_t powerDbm;
    /// It has a time of its own, and so needs no first backoff.
    bool scheduled;
    /// Another frame for its addressee will be handed over as soon as it is through.
    bool pending;
    /// It builds the tree, and so cannot count on who listens to whom.
    bool forming;
    uint8_t size;
    std::array<uint8_t, MAX_MSDU_BYTES> msdu;
    /// For the traces: the message that it is part of, and which part.
    Ptr<MessageTag> message;
    uint16_t fragment;
    /// Not called once the node has died.
    std::function<void(Outcome)> done;

    ByteView GetMsdu() const { return {msdu.data(), size}; }

    /// Count an attempt, and return what the traces say of it.
    FrameTag BeginAttempt(int64_t asn = 0) const
    {
        FrameTag tag{message->Describe(fragment, 0), message, asn};
        tag.row.powerDbm = powerDbm;
        message->attempts[fragment]++;
        return tag;
    }

    /// What is booked for the next attempt.
    Cause GetCause(Activity activity) const
    {
        return {message->row.phase, message->GetPurpose(message->attempts[fragment] + 1), activity};
    }
};

/// Whom a node has to do with. A node that is missing is -1.
struct Relations
{
    int32_t parent{-1};
    /// In rising order.
    std::vector<uint32_t> children{};
    std::vector<uint32_t> neighbors{};
    /// False while a tree protocol has found it no route.
    bool routed{true};

    bool operator==(const Relations&) const = default;
};

/**
 * Gets single frames across one hop. A broadcast is never acknowledged or repeated.
 *
 * A Network makes each node's MAC from the type that its settings name. The short address is the
 * transceiver's node number.
 */
class Mac : public Object
{
  public:
    /// Why the layers above want the radio on. The first reason that holds is the one charged.
    enum Reason
    {
        DATA,
        RETRY,
        SETUP,
        UPKEEP,
        REPAIR,
        REASONS
    };

    /// The layer above.
    struct User
    {
        virtual ~User() = default;
        /// A broadcast or a frame for this node has arrived, perhaps not for the first time.
        virtual void OnFrame(uint16_t sender, bool broadcast, ByteView msdu, double rssiDbm) = 0;
        /// The node has joined a network, or left it.
        virtual void OnMembership(bool joined) = 0;
        /// The MAC is done with a unicast of its own.
        virtual void OnKeepAlive(uint16_t addressee, Outcome outcome) = 0;
    };

    /// What a MAC is built into.
    struct Context
    {
        const Settings& settings;
        /// Nodes are numbered from 0. A sink comes after the sensors.
        uint32_t sensors;
        Ptr<Transceiver> transceiver;
        Ptr<NetDevice> device;
        /// The first of four of ns-3's random streams.
        int64_t stream;
    };

    static TypeId GetTypeId();

    /// Whether the Context has to hold an LrWpanNetDevice.
    virtual bool NeedsDevice() const { return false; }

    virtual void Install(const Context& context) = 0;

    /// Begin, with the clock set. A MAC that keeps time may take it from @p timeSource.
    virtual void Start(int32_t /* timeSource */) {}

    /// The network's set-up begins or, whether or not there was one, is over.
    virtual void BeginSetUp();
    virtual void EndSetUp();

    virtual void SetRelations(const Relations&) {}

    void SetUser(User* user) { m_user = user; }

    Transceiver& GetTransceiver() const { return *m_transceiver; }

    /// Whether it can take a frame. If not, it can after an outcome.
    virtual bool HasRoom(int32_t /* addressee */) const { return true; }

    /// Take a frame, which gets one outcome unless the node dies first.
    virtual void Enqueue(MacFrame frame) = 0;
    virtual uint32_t GetMaxAttempts() const = 0;
    /// The longest time to the last outcome of so many frames and attempts, on a free channel.
    virtual int64_t GetHopBound(int32_t addressee, uint32_t frames, uint32_t attempts) const = 0;

    /// The longest that one frame takes over one hop on a quiet channel, to which timers scale.
    virtual int64_t GetHopTime() const { return GetHopBound(BROADCAST, 1, 1); }

    /// The time in which so many neighbours can each send a frame or two.
    virtual int64_t GetRoundTime(size_t neighbors) const
    {
        return 2 * (neighbors + 1) * GetHopTime();
    }

    /// Whether frames that neighbours hand over at one instant are apt to be lost.
    virtual bool Contends(int32_t /* addressee */) const { return true; }

    /// Whether it waits for each addressee's time. It should then hold a frame for each, and the
    /// next at once.
    virtual bool IsDutyCycled() const { return false; }

    /// Whether broadcasts cost far less in a row than apart.
    virtual bool HasBroadcastBursts() const { return false; }

    /// Whether its frames have a channel and an ASN of their own.
    virtual bool IsSlotted() const { return false; }

    /// Shorter payloads have to be padded.
    virtual uint32_t GetMinMsduBytes() const { return 0; }

    /// How long joining by a neighbour can take; 0 if nodes need not join.
    virtual int64_t GetJoinBound() const { return 0; }

    /// When it first joined, or -1.
    virtual int64_t GetJoinTime() const { return -1; }

    /// The steps of an idle wake-up.
    virtual std::vector<StepRow> GetWakeUp() const { return {}; }

    /// Label from now on what is done for no frame.
    void SetPhase(Phase phase);

    /// Ask to listen until the matching Release. A MAC with a duty cycle of its own ignores both.
    virtual void Hold(Reason) {}

    virtual void Release(Reason) {}

    Clock clock;
    /// The power of the frames that it makes itself.
    int8_t powerDbm{0};

  protected:
    /// The answer of GetPhase may have changed.
    virtual void OnPhase() = 0;

    Phase GetPhase() const { return m_settingUp ? PHASE_SETUP : m_phase; }

    /// What the traces say of the ACK to a frame.
    FrameTag DescribeAck(const FrameTag& frame) const
    {
        FrameRow row = frame.row;
        std::swap(row.sender, row.addressee);
        row.kind = Kind::ACK;
        row.payloadBytes = 0;
        row.powerDbm = powerDbm;
        return {row, nullptr, frame.asn};
    }

    /// Report the outcome of a frame that has left the queue.
    void Report(const MacFrame& frame, Outcome outcome)
    {
        m_outcomeTrace(frame.addressee, outcome);
        if (outcome.status != Outcome::SENT || frame.addressee == BROADCAST)
        {
            return frame.done(outcome);
        }
        // No ACK was awaited, so the addressee has yet to hear the end of the frame.
        At(NowNs(), [=, this] { m_transceiver->alive ? frame.done(outcome) : void(); });
    }

    Ptr<Transceiver> m_transceiver;
    User* m_user{nullptr};
    Phase m_phase{PHASE_MAIN};
    bool m_settingUp{false};

  private:
    TracedCallback<int32_t, Outcome> m_outcomeTrace;
};

} // namespace ns3::wsn

#endif // WSN_MAC_H
