// SPDX-License-Identifier: GPL-2.0-only

#ifndef WSN_NETWORK_H
#define WSN_NETWORK_H

#include "wsn-capture.h"

#include "ns3/lr-wpan-net-device.h"
#include "ns3/node-container.h"
#include "ns3/object-factory.h"
#include "ns3/wsn-battery.h"
#include "ns3/wsn-call-layer.h"
#include "ns3/wsn-forwarder.h"
#include "ns3/wsn-given-tree.h"
#include "ns3/wsn-transfer.h"
#include "ns3/wsn-upkeep.h"

#include <memory>
#include <optional>
#include <string>

namespace ns3::wsn
{

/// One sensor: where it stands, and what its battery holds.
struct Placement
{
    double xM;
    double yM;
    double zM{0};
    double batteryJ{INFINITY};
    double initialJ{INFINITY};
};

/// One node's layers, from the bottom up, and what stands beside them.
struct Stack
{
    Ptr<Node> node;
    /// Null unless the MAC or the settings ask for it.
    Ptr<lrwpan::LrWpanNetDevice> device;
    Ptr<Battery> battery;
    Ptr<Meter> meter;
    Ptr<Transceiver> transceiver{};
    Ptr<Mac> mac{};
    Ptr<LinkLayer> link{};
    /// Null without a tree, and at the sink.
    Ptr<Forwarder> forwarder{};
    /// Null on a schedule.
    Ptr<CallLayer> calls{};
};

/**
 * Builds a sensor network and wires its parts together.
 *
 * Sensors are numbered in the order given. If there is a tree, a mains-powered sink follows them,
 * in the root's place. Call Simulator::Destroy before the network is destroyed.
 */
class Network
{
  public:
    Network(const Settings& settings, std::span<const Placement> sensors);
    ~Network();

    /// Set the current at one transmit power, before Start.
    void SetTxCurrentA(int powerDbm, double currentA);
    /// Write every frame on the air to a pcap file.
    void EnablePcap(const std::string& path);
    /// Begin the set-up, if there is one. @p onUpkeepDone is called after it and after each window.
    void Start(std::function<void(bool rerouted)> onUpkeepDone = [](bool) {});

    /// Give all nodes a tree for free.
    void SetParents(std::span<const int32_t> parents);
    /// For good, unless its battery has run down.
    void Kill(uint32_t node, bool forGood = true);
    /// Add a transfer to the present slot.
    void AddTransfer(TransferPlan plan);
    void EndSlot();
    /// Book everything up to now. Return whether a pcap file, if any, was written whole.
    bool Finish();

    const std::vector<Stack>& GetStacks() const { return m_stacks; }

    LinkLayer& GetLinkLayer(uint32_t node) const { return *m_stacks.at(node).link; }

    LinkModel& GetLinkModel() const { return *m_links; }

    Medium& GetMedium() const { return *m_medium; }

    Recorder& GetRecorder() { return m_environment.recorder; }

    Upkeep& GetUpkeep() { return *m_upkeep; }

    /// Called when a node has died, before its queue is given up.
    std::function<void(uint32_t node)> onDeath{[](uint32_t) {}};
    /// Called when a node whose battery had run down has new layers.
    std::function<void(const Stack& stack)> onRestart{[](const Stack&) {}};

  private:
    void BuildNode(const Placement& placement);
    /// All that a node loses with its power.
    void BuildLayers(Stack& stack, uint32_t number);
    void BuildDevice(Stack& stack);
    void Restart(uint32_t node);
    /// For each sensor, a neighbour nearer the root or, out of its reach, nearer a first node.
    std::vector<int32_t> FindTimeSources() const;

    Environment m_environment;
    TxCurrents m_txCurrents;
    Ptr<LinkModel> m_links;
    Ptr<Medium> m_medium;
    Ptr<SpectrumValue> m_spectrum;
    std::vector<Stack> m_stacks;
    /// Those of former lives, to which events may still refer.
    std::vector<Stack> m_retired;
    std::vector<bool> m_killed;
    GivenTree::Shape m_shape;
    std::deque<GivenTree> m_givenTrees;
    std::unique_ptr<Upkeep> m_upkeep;
    std::vector<Ptr<Transfer>> m_transfers;
    uint32_t m_slots{0};
    ObjectFactory m_macs;
    std::optional<Capture> m_capture;
};

} // namespace ns3::wsn

#endif // WSN_NETWORK_H
