// SPDX-License-Identifier: GPL-2.0-only

#ifndef WSN_SETTINGS_H
#define WSN_SETTINGS_H

#include <cstdint>
#include <string>
#include <vector>

namespace ns3::wsn
{

/// How the routing tree comes about.
enum class TreeKind : int32_t
{
    NONE,      ///< There is neither a tree nor a sink.
    GEOMETRIC, ///< The caller sets each node's parent.
    HOPS,      ///< The tree protocol minimises hops.
    ETX        ///< The tree protocol minimises expected transmissions.
};

/// What makes the channel busy, beside energy above the threshold.
enum class CcaMode : int32_t
{
    ENERGY, ///< Nothing.
    FRAME,  ///< A frame whose delimiter was recognised: the CC2420's mode 3.
    LOCK    ///< Any frame locked on, from its first bit, as in LrWpanPhy.
};

/// What a Network sets the attributes of its parts to, and the times that they all know.
/// The defaults are those of a scenario, with a CC2420.
struct Settings
{
    bool IsScheduled() const { return mac.find("ns3::wsn::ScheduledMac") == 0; }

    unsigned seed{1};

    double rangeM{10}; ///< Where 0 dBm has fallen to -95 dBm.
    double pathLossExponent{3};
    double shadowingDb{0};
    double fadingM{0}; ///< Nakagami's m for each frame and receiver; 0 for no fading.
    double loss{0};    ///< The probability that a decoded frame is lost all the same.
    bool disk{false};
    bool measured{false};
    bool stockChannel{false};

    double sensitivityDbm{-95};
    double ccaDbm{-77};
    CcaMode ccaMode{CcaMode::FRAME};
    double captureDb{3};
    double supplyVoltageV{3};
    double rxCurrentA{18.8e-3};
    double listenCurrentA{18.8e-3};
    double wakeCurrentA{0.426e-3};
    double sleepCurrentA{20e-6};
    double txCurrentA{17.4e-3}; ///< At every level that SetTxCurrentA has not set.
    long wakeNs{1'000'000};     ///< The oscillator's start; the PHY's turnaround follows.
    int txPowerDbm{0};
    int channel{11}; ///< Unless the MAC hops.
    /// Of each battery: what it loses by itself, and the charge at which its node starts again.
    double selfDischargeA{0};
    double restartJ{0};

    /// The MAC's type, and perhaps its attributes:
    /// "ns3::wsn::TschMac[Schedule=minimal|SlotUs=15000]".
    std::string mac{"ns3::wsn::ScheduledMac"};
    /// By node, for TSCH: the slot that it owns, and the last byte of its address. Where these are
    /// empty, they follow from its number.
    std::vector<uint16_t> ownSlots{};
    std::vector<uint8_t> addressBytes{};
    bool devices{false}; ///< Whether nodes have an LrWpanNetDevice even if their MAC needs none.
    unsigned queueMessages{10'000};
    unsigned hopTries{12}; ///< How often the MAC may fail before a routed message is given up.

    bool neverSleep{false};
    long guardNs{600'000};            ///< How early a receiver listens.
    double driftPpm{20};              ///< How fast two clocks drift apart.
    long repeatNs{3'456'000};         ///< How long after a frame its repeat may still begin.
    long firstFrameNs{2'592'000};     ///< How long it waits for a first frame.
    long silenceNs{11'104'000};       ///< How long it waits after hearing something.
    long requestWindowNs{12'000'000}; ///< The time for requests between a broadcast's rounds.

    TreeKind tree{TreeKind::NONE};
    unsigned root{0};
    unsigned maxChildren{~0U};
    bool mobile{false};      ///< Whether what a node has learnt of its links soon gets out of date.
    bool discover{false};    ///< Whether set-up finds neighbours even without a tree protocol.
    double minPdr{0.5};      ///< What a discovered neighbour must deliver, both ways.
    long probingNs{0};       ///< With a period, nodes probe links and judge them as RPL does.
    long warmUpNs{0};        ///< How long the set-up goes on at least, once routing has begun.
    unsigned contenders{20}; ///< How many nodes a busy node hears; it sets the pace of beacons.
    long upkeepPeriodNs{30'000'000'000};

    bool keepTraces{false}; ///< Whether to keep frames, messages and intervals, or only totals.
    bool keepReceptions{false};
    unsigned chunkRows{1 << 17};
};

} // namespace ns3::wsn

#endif // WSN_SETTINGS_H
