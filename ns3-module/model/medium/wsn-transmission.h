// SPDX-License-Identifier: GPL-2.0-only

#ifndef WSN_TRANSMISSION_H
#define WSN_TRANSMISSION_H

#include "ns3/vector.h"
#include "ns3/wsn-tag.h"
#include "ns3/wsn-time.h"

#include <array>
#include <memory>

namespace ns3::wsn
{

constexpr uint8_t FIRST_CHANNEL = 11;
constexpr uint8_t LAST_CHANNEL = 26;

struct Arrival;
struct Transmission;

/// A radio as the medium sees it.
struct Port
{
    virtual ~Port() = default;

    /// A signal begins in reach, on any channel. The radio may yet turn out to be listening.
    virtual void OnSignal(const Transmission& signal) = 0;
    /// The radio has locked on a frame, perhaps in place of a weaker one.
    virtual void OnLock(const Transmission& frame, const Arrival& arrival) = 0;
    /// The frame that it was locked on has ended. It learns only the bytes, and only if @p decoded.
    virtual void OnEnd(const Transmission& frame, bool decoded, double rssiDbm) = 0;
    /// Its own frame has ended, or the first copy of its train.
    virtual void OnSent() = 0;

    uint32_t node{0};
    /// The number under which the LinkModel knows its position and links. Radios may share one.
    uint32_t place{0};
    uint8_t channel{FIRST_CHANNEL};
    bool alive{true};
    /// Whether it is part of a network. Until then it takes nothing but enhanced beacons.
    bool joined{true};
    bool awake{false};
    /// Whether it can lock on a frame, or has.
    bool listening{false};
    /// It need not be told of signals that begin before this.
    int64_t wakesAt{NEVER};
    /// A radio that stops listening clears this, and so loses the frame.
    const Transmission* locked{nullptr};
    double lockedW{0};
};

/// A frame at one radio that it could be received by, or is meant for.
struct Arrival
{
    Port* port;
    double powerW;
    double rssiDbm;
    uint32_t node;
    Fate fate;
    bool addressed;
    /// Whether it has decoded an earlier copy.
    bool repeated{false};
};

/// The copies of a frame that is sent again and again. One exists only while somebody listens.
struct Train
{
    int64_t period;
    int64_t onTime;
    /// Of an interferer: the chance that it is on in a period.
    double chance{1};
    /// The first copy that has not been offered yet, and the event that will.
    int64_t next{0};
    EventId offer{};
    std::unique_ptr<Transmission> copy{};
    bool stopped{false};
};

/// A signal on the air: a frame of one of the network's radios, or a foreign one.
struct Transmission
{
    ByteView GetPsdu() const { return {psdu.data(), tag.row.bytes}; }

    int64_t CountCopies() const { return (end - start) / train->period + 1; }

    /// Null for a foreign signal.
    Port* sender{nullptr};
    int64_t start{0};
    int64_t end{0};
    Vector position;
    /// The power on each channel. A frame has it on one alone: channels never disturb each other.
    std::array<double, LAST_CHANNEL - FIRST_CHANNEL + 1> powerW{};
    uint8_t channel{0};
    /// Its sender died, or the run ended. Nobody decodes it, but it interferes to its end.
    bool cutShort{false};
    bool ended{false};
    /// All that is drawn for it follows from this.
    uint64_t key{0};
    std::array<uint8_t, MAX_PSDU_BYTES> psdu;
    FrameTag tag;
    std::vector<Arrival> arrivals;
    /// Null for a single frame. A train ends with its last copy.
    std::unique_ptr<Train> train;
};

} // namespace ns3::wsn

#endif // WSN_TRANSMISSION_H
