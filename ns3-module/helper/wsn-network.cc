// SPDX-License-Identifier: GPL-2.0-only

#include "wsn-network.h"

#include "ns3/boolean.h"
#include "ns3/constant-position-mobility-model.h"
#include "ns3/double.h"
#include "ns3/energy-source-container.h"
#include "ns3/enum.h"
#include "ns3/lr-wpan-phy.h"
#include "ns3/rng-seed-manager.h"
#include "ns3/uinteger.h"
#include "ns3/wsn-frame.h"

#include <sstream>

namespace ns3::wsn
{

namespace
{

/// A measured link lies this far above the sensitivity at least, so that errors add no loss.
constexpr double MEASURED_MARGIN_DB = 6;
/// A receiver stays for a repeat if its ACK has at most this chance.
constexpr double LOSSY_CHANCE = 0.99;

} // namespace

Network::Network(const Settings& settings, std::span<const Placement> sensors)
    : m_environment(settings, sensors.size())
{
    // One seed fixes everything, whatever ran earlier in the process.
    RngSeedManager::SetSeed(1);
    RngSeedManager::SetRun(settings.seed);
    RngSeedManager::ResetNextStreamIndex();
    std::istringstream(settings.mac) >> m_macs;
    m_txCurrents.fill(settings.txCurrentA);

    // clang-format off
    m_links = CreateObjectWithAttributes<LinkModel>(
        "RangeM", DoubleValue(settings.rangeM),
        "Exponent", DoubleValue(settings.pathLossExponent),
        "ShadowingDb", DoubleValue(settings.shadowingDb),
        "Disk", BooleanValue(settings.disk),
        "Measured", BooleanValue(settings.measured),
        "WeakestDbm", DoubleValue(settings.sensitivityDbm + MEASURED_MARGIN_DB),
        "Seed", UintegerValue(settings.seed));
    m_medium = CreateObjectWithAttributes<Medium>(
        "SensitivityDbm", DoubleValue(settings.sensitivityDbm),
        "CaptureDb", DoubleValue(settings.captureDb),
        "FadingM", DoubleValue(settings.fadingM),
        "Loss", DoubleValue(settings.loss),
        "Stock", BooleanValue(settings.stockChannel),
        "Seed", UintegerValue(settings.seed));
    // clang-format on
    m_medium->SetLinkModel(m_links);
    Recorder* recorder = &m_environment.recorder;
    m_medium->TraceConnectWithoutContext("TxBegin", MakeCallback(&Recorder::OnTxBegin, recorder));
    m_medium->TraceConnectWithoutContext("TxEnd", MakeCallback(&Recorder::OnTxEnd, recorder));
    m_medium->TraceConnectWithoutContext("CopyEnd", MakeCallback(&Recorder::OnCopyEnd, recorder));

    m_shape.Set(std::vector(sensors.size(), -1), settings.root);
    for (const Placement& sensor : sensors)
    {
        BuildNode(sensor);
    }
    if (settings.tree != TreeKind::NONE)
    {
        Placement sink = sensors[settings.root];
        sink.batteryJ = sink.initialJ = INFINITY;
        BuildNode(sink);
    }
    std::vector<Ptr<LinkLayer>> links(m_stacks.size());
    std::ranges::transform(m_stacks, links.begin(), &Stack::link);
    m_upkeep = std::make_unique<Upkeep>(m_environment, std::move(links));
}

Network::~Network()
{
    m_stacks.insert(m_stacks.end(), m_retired.begin(), m_retired.end());
    // The simulator has disposed of the nodes and the medium. These refer to one another.
    for (const Stack& stack : m_stacks)
    {
        stack.calls ? stack.calls->Dispose() : void();
        stack.link->Dispose();
        stack.mac->Dispose();
        stack.transceiver->Dispose();
    }
    m_links->Dispose();
    m_medium->Dispose();
}

void
Network::BuildNode(const Placement& placement)
{
    const Settings& settings = m_environment.settings;
    const uint32_t number = m_stacks.size();
    // clang-format off
    Stack& stack = m_stacks.emplace_back(Stack{
        CreateObject<Node>(),
        nullptr,
        CreateObjectWithAttributes<Battery>(
            "CapacityJ", DoubleValue(placement.batteryJ),
            "InitialJ", DoubleValue(placement.initialJ),
            "RestartJ", DoubleValue(settings.restartJ),
            "SelfDischargeA", DoubleValue(settings.selfDischargeA),
            "SupplyVoltageV", DoubleValue(settings.supplyVoltageV)),
        CreateObjectWithAttributes<Meter>(
            "RxCurrentA", DoubleValue(settings.rxCurrentA),
            "ListenCurrentA", DoubleValue(settings.listenCurrentA),
            "WakeCurrentA", DoubleValue(settings.wakeCurrentA),
            "SleepCurrentA", DoubleValue(settings.sleepCurrentA))});
    // clang-format on
    m_killed.push_back(false);
    const auto mobility = CreateObject<ConstantPositionMobilityModel>();
    mobility->SetPosition({placement.xM, placement.yM, placement.zM});
    stack.node->AggregateObject(mobility);

    stack.meter->Open(number, &m_environment.recorder, &m_txCurrents);
    stack.meter->TraceConnectWithoutContext("Depleted",
                                            MakeCallback(&Network::Kill, this, number, false));
    stack.battery->SetNode(stack.node);
    stack.battery->Connect(stack.meter);
    stack.battery->onRecharged = [this, number] { Restart(number); };
    const auto sources = CreateObject<energy::EnergySourceContainer>();
    sources->Add(stack.battery);
    stack.node->AggregateObject(sources);
    if (settings.tree != TreeKind::NONE && number < m_environment.sensors)
    {
        m_givenTrees.emplace_back(m_shape, number);
    }
    BuildLayers(stack, number);
    stack.node->Initialize();
}

void
Network::BuildLayers(Stack& stack, uint32_t number)
{
    const Settings& settings = m_environment.settings;
    const uint32_t place = number == m_environment.sensors ? settings.root : number;
    // clang-format off
    stack.transceiver = CreateObjectWithAttributes<Transceiver>(
        "WakeTime", TimeValue(TimeStep(settings.wakeNs)),
        "CcaDbm", DoubleValue(settings.ccaDbm),
        "CcaMode", EnumValue(settings.ccaMode));
    // clang-format on
    stack.transceiver->SetChannel(settings.channel);
    stack.mac = m_macs.Create<Mac>();
    stack.transceiver->alwaysOn = !settings.IsScheduled() && !stack.mac->IsDutyCycled();
    stack.link = CreateObjectWithAttributes<LinkLayer>("QueueMessages",
                                                       UintegerValue(settings.queueMessages));
    if (settings.devices || stack.mac->NeedsDevice())
    {
        BuildDevice(stack);
    }
    const auto phy = stack.device ? stack.device->GetPhy() : nullptr;
    stack.transceiver->Install(number, place, m_medium, stack.meter, phy);
    phy ? phy->SetChannel(m_medium) : void();
    stack.mac->Install({settings,
                        m_environment.sensors,
                        stack.transceiver,
                        stack.device,
                        number * STREAMS_PER_NODE});
    stack.mac->powerDbm = settings.txPowerDbm;
    stack.link->Install(&m_environment, stack.mac);
    if (settings.tree != TreeKind::NONE && number < m_environment.sensors)
    {
        stack.link->routes = &m_givenTrees[number];
        stack.forwarder = CreateObject<Forwarder>(PeekPointer(stack.link));
        stack.forwarder->SetAttribute("QueueMessages", UintegerValue(settings.queueMessages));
        stack.forwarder->SetAttribute("MaxFailures", UintegerValue(settings.hopTries));
    }
    if (!settings.IsScheduled())
    {
        stack.calls = CreateObject<CallLayer>(PeekPointer(stack.link));
    }
}

void
Network::BuildDevice(Stack& stack)
{
    stack.device = CreateObject<lrwpan::LrWpanNetDevice>();
    stack.node->AddDevice(stack.device);
    const auto phy = stack.device->GetPhy();
    phy->SetMobility(stack.node->GetObject<MobilityModel>());
    if (m_environment.settings.stockChannel)
    {
        phy->SetRxSensitivity(m_environment.settings.sensitivityDbm);
    }
    else
    {
        // A PHY that only keeps time needs no spectra of its own.
        m_spectrum = m_spectrum ? m_spectrum : phy->GetNoisePowerSpectralDensity()->Copy();
        phy->SetNoisePowerSpectralDensity(m_spectrum);
        phy->SetTxPowerSpectralDensity(m_spectrum);
    }
}

void
Network::SetTxCurrentA(int powerDbm, double currentA)
{
    m_txCurrents.at(powerDbm + POWER_OFFSET) = currentA;
}

void
Network::EnablePcap(const std::string& path)
{
    m_capture.emplace(path, *m_medium, m_stacks.front().mac->IsSlotted());
}

std::vector<int32_t>
Network::FindTimeSources() const
{
    std::vector<int32_t> sources(m_stacks.size(), -1);
    std::vector<bool> found(m_environment.sensors);
    for (uint32_t offset = 0; offset < found.size(); ++offset)
    {
        const uint32_t first = (m_environment.settings.root + offset) % found.size();
        std::vector<uint32_t> reached(!found[first], first);
        found[first] = true;
        for (size_t index = 0; index < reached.size(); ++index)
        {
            for (const uint32_t neighbor : m_stacks[reached[index]].link->neighbors)
            {
                if (!found[neighbor])
                {
                    found[neighbor] = true;
                    sources[neighbor] = reached[index];
                    reached.push_back(neighbor);
                }
            }
        }
    }
    return sources;
}

void
Network::Start(std::function<void(bool)> onUpkeepDone)
{
    const std::vector<int32_t> timeSources = FindTimeSources();
    for (const Stack& stack : m_stacks)
    {
        // By now a user may have replaced a mobility model, or added a consumer.
        const uint32_t node = stack.transceiver->node;
        if (node < m_environment.sensors)
        {
            m_links->Place(node,
                           stack.device ? stack.device->GetPhy()->GetMobility()
                                        : stack.node->GetObject<MobilityModel>());
        }
        else
        {
            stack.mac->clock = m_stacks[m_environment.settings.root].mac->clock;
        }
        stack.battery->UpdateEnergySource();
        stack.link->NoteRoutesChanged();
        stack.mac->Start(timeSources[node]);
    }
    m_upkeep->Start([this, onUpkeepDone](bool rerouted) {
        if (rerouted && m_environment.settings.IsScheduled())
        {
            SetParents(m_upkeep->GetParents());
        }
        onUpkeepDone(rerouted);
    });
}

void
Network::SetParents(std::span<const int32_t> parents)
{
    m_shape.Set(parents, m_environment.settings.root);
    if (m_environment.settings.tree == TreeKind::GEOMETRIC)
    {
        m_upkeep->SetParents(parents);
    }
    for (const Stack& stack : m_stacks)
    {
        stack.link->NoteRoutesChanged();
    }
}

void
Network::Kill(uint32_t node, bool forGood)
{
    m_killed.at(node) = m_killed[node] || forGood;
    if (const Stack& stack = m_stacks.at(node); stack.transceiver->alive)
    {
        stack.transceiver->Kill();
        onDeath(node);
        stack.link->Abandon();
    }
}

void
Network::Restart(uint32_t node)
{
    Stack& stack = m_stacks[node];
    if (m_killed[node] || stack.transceiver->alive)
    {
        return;
    }
    if (m_upkeep->IsBusy())
    {
        At(NowNs() + 50 * MILLISECOND, [this, node] { Restart(node); });
        return;
    }
    const Stack& old = m_retired.emplace_back(stack);
    old.transceiver->Retire();
    stack.meter->Open(node, &m_environment.recorder, &m_txCurrents);
    BuildLayers(stack, node);
    stack.mac->clock = old.mac->clock;
    stack.mac->powerDbm = old.mac->powerDbm;
    stack.link->Succeed(*old.link);
    stack.forwarder ? stack.forwarder->Succeed(*old.forwarder) : void();
    stack.calls ? stack.calls->Succeed(*old.calls) : void();
    m_upkeep->Replace(stack.link);
    stack.link->NoteRoutesChanged();
    m_medium->AnnounceInterferers(*stack.transceiver);
    stack.mac->Start(-1);
    stack.mac->EndSetUp();
    stack.battery->UpdateEnergySource();
    onRestart(stack);
}

void
Network::AddTransfer(TransferPlan plan)
{
    const LinkLayer& receiver = *plan.receivers.front();
    plan.slot = m_slots;
    plan.lossy = plan.acknowledged && m_medium->GetChance(receiver.GetMac().GetTransceiver(),
                                                          plan.sender->GetMac().GetTransceiver(),
                                                          receiver.GetMac().powerDbm,
                                                          ACK_BYTES) <= LOSSY_CHANCE;
    m_transfers.push_back(Create<Transfer>(m_environment, std::move(plan)));
    m_transfers.back()->Start();
}

void
Network::EndSlot()
{
    for (const auto& transfer : m_transfers)
    {
        transfer->Close();
    }
    m_transfers.clear();
    m_slots++;
}

bool
Network::Finish()
{
    EndSlot();
    m_medium->Finish();
    for (const Stack& stack : m_stacks)
    {
        stack.meter->Close();
        stack.link->Abandon();
    }
    return !m_capture || m_capture->Close();
}

} // namespace ns3::wsn
