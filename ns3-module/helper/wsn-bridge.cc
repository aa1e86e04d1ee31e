// SPDX-License-Identifier: GPL-2.0-only

#include "wsn-bridge.h"

#include "wsn-events.h"
#include "wsn-movement.h"

#include "ns3/object-factory.h"

#include <cstring>
#include <optional>
#include <utility>

namespace ns3::wsn
{

namespace
{

int64_t
ReadNumber(const char* numbers, size_t index)
{
    int64_t number;
    std::memcpy(&number, numbers + index * sizeof(number), sizeof(number));
    return number;
}

ByteView
AsBytes(const char* data, size_t size)
{
    return {reinterpret_cast<const uint8_t*>(data), size};
}

template <typename Row>
void
Append(Bytes& bytes, const Row* rows, size_t count)
{
    const auto first = reinterpret_cast<const uint8_t*>(rows);
    bytes.insert(bytes.end(), first, first + count * sizeof(Row));
}

template <typename Row>
Bridge::View
Show(const std::vector<Row>& rows)
{
    return {reinterpret_cast<long>(rows.data()), long(rows.size() * sizeof(Row))};
}

template <typename Action>
void
NowOrAt(int64_t time, Action action)
{
    time <= NowNs() ? action() : void(At(time, std::move(action)));
}

} // namespace

struct Bridge::Private
{
    void Add(EventRow event, ByteView payload);
    void OnArrived(const Delivery& got);
    void OnLost(const Message& message, int64_t call);
    void OnSent(uint32_t node, int64_t message, bool through);
    void OnUpkeepDone(bool rerouted);
    /// Return to Python once all that is due in this instant has happened.
    void Interrupt();
    EventId Pause(int64_t time, long reason);

    template <typename Row>
    View ShowCopy(const std::vector<Row>& rows)
    {
        output.clear();
        Append(output, rows.data(), rows.size());
        return Show(output);
    }

    Settings settings;
    std::vector<Placement> sensors;
    std::optional<Network> network;
    std::optional<Movement> movement;
    std::vector<int32_t> modes;
    /// What the transfers of the present slot have in common.
    TransferPlan slot{};

    int64_t queued{0};
    /// Within Expect: the number of events before it; -1 once the node is ready without further
    /// ones.
    int64_t quietAt{-1};
    bool running{false};
    bool interrupted{false};
    /// What Run returns for a pause.
    std::optional<long> paused;
    int64_t pauses{0};
    bool awaitingQuiet{false};
    EventId stop;
    EventId pause;
    EventId interruption;
    StatusRow status{};
    std::vector<EventRow> events;
    Bytes data;
    Bytes report;
    Bytes output;
};

void
Bridge::Private::Add(EventRow event, ByteView payload)
{
    event.begin = data.size();
    Append(data, payload.data(), payload.size());
    event.middle = event.end = data.size();
    events.push_back(event);
}

void
Bridge::Private::OnArrived(const Delivery& got)
{
    const bool plain = got.port == 0 && got.hops == 1 && got.origin == got.sender;
    const EventKind kind = got.port == Delivery::SLOT ? EventKind::CARRIED
                           : plain                    ? EventKind::ARRIVED
                                                      : EventKind::DELIVERED;
    // The receivers of one broadcast share an event, if they did get the same bytes.
    const EventRow* last =
        events.empty() || kind == EventKind::DELIVERED ? nullptr : &events.back();
    if (!last || last->kind != kind || last->node != int32_t(got.sender) ||
        !std::ranges::equal(got.payload,
                            ByteView(data).subspan(last->begin, last->middle - last->begin)))
    {
        Add({kind, int32_t(got.sender), got.port, int32_t(got.origin), got.hops}, got.payload);
    }
    const ArrivalRow arrival{got.node, got.rssiDbm};
    Append(data, &arrival, 1);
    events.back().end = data.size();
    if (kind != EventKind::CARRIED && modes[got.node] & MODE_AWAIT_ARRIVAL)
    {
        Interrupt();
    }
}

void
Bridge::Private::OnLost(const Message& message, int64_t call)
{
    const MessageRow& row = message.row;
    if (row.service != Service::ROUTE)
    {
        events.push_back({EventKind::LOST, row.sender, call, int32_t(message.failure)});
    }
    else if (message.failure == Fate::ASLEEP && settings.IsScheduled())
    {
        events.push_back({EventKind::UNHEARD, row.addressee, row.sender});
        Interrupt();
    }
}

void
Bridge::Private::OnSent(uint32_t node, int64_t message, bool through)
{
    queued--;
    events.push_back({through ? EventKind::SENT : EventKind::FAILED, int32_t(node), message});
    if (modes[node] & MODE_AWAIT_SENT || !running || (awaitingQuiet && queued == 0))
    {
        Interrupt();
    }
}

void
Bridge::Private::OnUpkeepDone(bool rerouted)
{
    if (rerouted)
    {
        events.push_back({EventKind::REROUTED, 0});
    }
    if (rerouted || awaitingQuiet)
    {
        Interrupt();
    }
}

void
Bridge::Private::Interrupt()
{
    if (!std::exchange(interrupted, true))
    {
        interruption = At(0, [] { Simulator::Stop(); });
    }
}

EventId
Bridge::Private::Pause(int64_t time, long reason)
{
    return At(time, [this, reason] {
        paused = reason;
        pauses++;
        Simulator::Stop();
    });
}

// Building

Bridge::Bridge(const Settings& settings)
{
    Simulator::Destroy();
    Simulator::SetScheduler(ObjectFactory("ns3::wsn::RunScheduler"));
    // Until the simulator has run once, ns-3 keeps a list of every Time in existence.
    Simulator::Run();
    m_private = new Private;
    m_private->settings = settings;
}

Bridge::~Bridge()
{
    Simulator::Destroy();
    delete m_private;
    // Timers cancel their events as they go, which has started another simulator.
    Simulator::Destroy();
}

void
Bridge::AddSensor(double xM, double yM, double zM, double batteryJ, double initialJ)
{
    m_private->sensors.push_back({xM, yM, zM, batteryJ, initialJ});
}

void
Bridge::SetCells(const char* numbers)
{
    const size_t count = m_private->sensors.size();
    for (size_t node = 0; node < count; ++node)
    {
        m_private->settings.ownSlots.push_back(ReadNumber(numbers, node));
        m_private->settings.addressBytes.push_back(ReadNumber(numbers, count + node));
    }
}

void
Bridge::Build()
{
    Private& p = *m_private;
    Network& network = p.network.emplace(p.settings, p.sensors);
    p.modes.assign(network.GetStacks().size(), 0);
    const auto arrived = MakeCallback(&Private::OnArrived, &p);
    const auto sent = MakeCallback(&Private::OnSent, &p);
    const auto lost = MakeCallback(&Private::OnLost, &p);
    const Callback<void, uint32_t, int32_t, bool, ByteView> settled(
        [&p](uint32_t node, int32_t peer, bool more, ByteView payload) {
            p.Add({EventKind::SETTLED, int32_t(node), 0, peer, more}, payload);
        });
    const Callback<void, uint32_t> ready([&p](uint32_t node) {
        if (std::exchange(p.quietAt, -1) != int64_t(p.events.size()))
        {
            p.quietAt = NEVER;
            p.events.push_back({EventKind::READY, int32_t(node)});
            p.Interrupt();
        }
    });
    const Callback<void, uint32_t, int64_t, uint8_t> called(
        [&p](uint32_t node, int64_t call, uint8_t tag) {
            p.events.push_back({EventKind::CALLED, int32_t(node), call, tag});
            p.Interrupt();
        });
    const auto connect = [=](const Stack& stack) {
        if (stack.calls)
        {
            stack.calls->TraceConnectWithoutContext("Settled", settled);
            stack.calls->TraceConnectWithoutContext("Ready", ready);
            stack.calls->TraceConnectWithoutContext("Called", called);
        }
        stack.link->TraceConnectWithoutContext("Lost", lost);
        stack.link->TraceConnectWithoutContext("Arrived", arrived);
        stack.link->TraceConnectWithoutContext("Sent", sent);
    };
    std::ranges::for_each(network.GetStacks(), connect);
    network.onRestart = [&p, connect](const Stack& stack) {
        connect(stack);
        p.modes[stack.link->GetNode()] = 0;
        p.events.push_back({EventKind::RESTARTED, int32_t(stack.link->GetNode())});
        p.Interrupt();
    };
    p.movement.emplace(network);
    network.onDeath = [&p](uint32_t node) {
        p.events.push_back({EventKind::DIED, int32_t(node), NowNs()});
        p.status.anyDeath = true;
        p.Interrupt();
    };
    network.GetRecorder().SetChunkCallback([&p] { p.Pause(0, CHUNK_FULL); });
}

void
Bridge::Capture(const char* pcapPath)
{
    m_private->network->EnablePcap(pcapPath);
}

void
Bridge::SetTxCurrentA(long powerDbm, double currentA)
{
    m_private->network->SetTxCurrentA(powerDbm, currentA);
}

void
Bridge::SetTxPowerDbm(long node, long powerDbm)
{
    m_private->network->GetLinkLayer(node).GetMac().powerDbm = powerDbm;
}

void
Bridge::SetDriftPpm(long node, double driftPpm)
{
    m_private->network->GetLinkLayer(node).GetMac().clock = Clock(driftPpm);
}

void
Bridge::SetNeighbors(long node, const char* neighbors, long count)
{
    LinkLayer& link = m_private->network->GetLinkLayer(node);
    link.neighbors.resize(count);
    std::ranges::generate(link.neighbors,
                          [&, index = 0]() mutable { return ReadNumber(neighbors, index++); });
    link.NoteRoutesChanged();
}

long
Bridge::GetNs3Id(long node) const
{
    return m_private->network->GetStacks().at(node).node->GetId();
}

void
Bridge::Start()
{
    m_private->network->Start([&p = *m_private](bool rerouted) { p.OnUpkeepDone(rerouted); });
}

// What happens to the network

void
Bridge::Measure(long time, long sender, long receiver, long channel, double pdr, double rssiDbm)
{
    NowOrAt(time, [=, &links = m_private->network->GetLinkModel()] {
        links.Measure(sender, receiver, channel, pdr, rssiDbm);
    });
}

void
Bridge::Kill(long time, long node)
{
    NowOrAt(time, [node, &network = *m_private->network] { network.Kill(node); });
}

void
Bridge::Cut(long time, long first, long second)
{
    NowOrAt(time, [=, &links = m_private->network->GetLinkModel()] { links.Cut(first, second); });
}

void
Bridge::Harvest(long time, double powerW)
{
    NowOrAt(time, [powerW, &p = *m_private] {
        for (size_t node = 0; node < p.sensors.size(); ++node)
        {
            p.network->GetStacks()[node].battery->SetHarvestW(powerW);
        }
    });
}

void
Bridge::Interfere(long time,
                  double xM,
                  double yM,
                  double zM,
                  double powerW,
                  long channels,
                  long period,
                  long onTime,
                  double chance)
{
    NowOrAt(time, [=, &medium = m_private->network->GetMedium()] {
        medium.AddInterferer({{xM, yM, zM}, powerW, uint32_t(channels), period, onTime, chance});
    });
}

void
Bridge::AddRandomWaypoints(
    long node, double lowX, double lowY, double highX, double highY, double speed, double pauseS)
{
    m_private->movement->AddRandomWaypoints(
        node, {lowX, lowY, 0}, {highX, highY, 0}, speed, pauseS);
}

void
Bridge::AddWaypoint(long node, long after, double xM, double yM, double zM, bool jump)
{
    m_private->movement->AddWaypoint(node, after, {xM, yM, zM}, jump);
}

void
Bridge::ReadNs2(const char* path, const char* nodes, long count)
{
    std::vector<int64_t> own(count);
    std::ranges::generate(own, [&, index = 0]() mutable { return ReadNumber(nodes, index++); });
    m_private->movement->ReadNs2(path, own);
}

void
Bridge::SetParents(const char* parents, long count)
{
    std::vector<int32_t> own(count);
    std::ranges::generate(own, [&, index = 0]() mutable { return ReadNumber(parents, index++); });
    m_private->network->SetParents(own);
}

// What the agents do

void
Bridge::SetMode(long node, long mode)
{
    const bool listened = std::exchange(m_private->modes.at(node), mode) & MODE_LISTEN;
    if (bool(mode & MODE_LISTEN) != listened)
    {
        Mac& mac = m_private->network->GetLinkLayer(node).GetMac();
        listened ? mac.Release(Mac::DATA) : mac.Hold(Mac::DATA);
    }
}

void
Bridge::SetPhase(long node, long phase)
{
    if (size_t(node) < m_private->modes.size())
    {
        m_private->network->GetLinkLayer(node).SetPhase(phase);
    }
}

long
Bridge::Send(long node,
             long addressee,
             const char* payload,
             long size,
             long fragments,
             long scalars,
             long powerDbm,
             long port)
{
    m_private->queued++;
    return m_private->network->GetLinkLayer(node).Send(
        addressee, AsBytes(payload, size), fragments, scalars, powerDbm, port);
}

long
Bridge::Route(long node,
              long destination,
              const char* payload,
              long size,
              long fragments,
              long scalars,
              long port)
{
    m_private->queued++;
    return m_private->network->GetStacks().at(node).forwarder->Route(
        destination, port, AsBytes(payload, size), fragments, scalars);
}

Bridge::View
Bridge::GetRoutes(long node)
{
    const Routes& routes = *m_private->network->GetLinkLayer(node).routes;
    std::vector<int64_t> numbers{routes.GetUpward(), routes.GetDepth()};
    std::ranges::copy(routes.GetChildren(), std::back_inserter(numbers));
    return m_private->ShowCopy(numbers);
}

void
Bridge::SetLoadA(long node, double currentA)
{
    m_private->network->GetStacks().at(node).battery->SetLoadA(currentA);
}

Bridge::View
Bridge::GetPositions(long first, long count)
{
    std::vector<Vector> positions(count);
    std::ranges::generate(positions,
                          [&] { return m_private->network->GetLinkModel().GetPosition(first++); });
    return m_private->ShowCopy(positions);
}

double
Bridge::GetEnergyJ(long node) const
{
    return m_private->network->GetStacks().at(node).meter->GetTotalEnergyConsumption();
}

double
Bridge::GetNetworkEnergyJ(long nodes) const
{
    double joules = 0;
    for (long node = 0; node < nodes; ++node)
    {
        joules += GetEnergyJ(node);
    }
    return joules;
}

double
Bridge::GetEnergyLeftJ(long node) const
{
    return m_private->network->GetStacks().at(node).battery->GetRemainingEnergy();
}

long
Bridge::GetHopTime() const
{
    return m_private->network->GetLinkLayer(0).GetHopTime();
}

bool
Bridge::IsBusy() const
{
    Network& network = *m_private->network;
    const auto sending = [](const Stack& stack) { return stack.calls && stack.calls->IsSending(); };
    return m_private->queued > 0 || !m_private->events.empty() ||
           network.GetRecorder().HasJourneys() || std::ranges::any_of(network.GetStacks(), sending);
}

// Local calls

long
Bridge::Enter(long node, long call, long tag, const char* name, long size)
{
    return m_private->network->GetStacks().at(node).calls->Enter(call, tag, AsBytes(name, size));
}

void
Bridge::Post(long node,
             long part,
             long chunk,
             long to,
             const char* payload,
             long size,
             long fragments,
             long scalars,
             bool more,
             bool repaired)
{
    m_private->network->GetStacks().at(node).calls->Post(
        Part(part), chunk, to, AsBytes(payload, size), fragments, scalars, more, repaired);
}

bool
Bridge::Expect(long node, long part, long chunk, const char* peers, long count, bool leave)
{
    CallLayer& calls = *m_private->network->GetStacks().at(node).calls;
    for (long index = 0; index < count; ++index)
    {
        calls.Expect(Part(part), chunk, ReadNumber(peers, index));
    }
    m_private->quietAt = m_private->events.size();
    calls.Wait(leave);
    return std::exchange(m_private->quietAt, -1) < 0;
}

void
Bridge::Return(long node)
{
    m_private->network->GetStacks().at(node).calls->Return();
}

// The global schedule

bool
Bridge::BeginCall()
{
    Private& p = *m_private;
    p.awaitingQuiet = p.network->GetUpkeep().IsBusy() || p.queued > 0;
    p.network->GetUpkeep().Postpone(!p.awaitingQuiet);
    return !p.awaitingQuiet;
}

void
Bridge::BeginSlot(long service, bool acknowledged, long silentRounds, long rounds)
{
    TransferPlan& slot = m_private->slot;
    slot.service = Service(service);
    slot.acknowledged = acknowledged;
    slot.silentRounds = silentRounds;
    slot.starts.resize(rounds);
}

void
Bridge::AddTransfer(long sender,
                    const char* payload,
                    long size,
                    long fragments,
                    long scalars,
                    long window,
                    long receivers,
                    const char* numbers)
{
    Network& network = *m_private->network;
    TransferPlan plan = m_private->slot;
    plan.sender = &network.GetLinkLayer(sender);
    plan.payload = AsBytes(payload, size);
    plan.fragments = fragments;
    plan.scalars = scalars;
    plan.window = window;
    plan.receivers.resize(receivers);
    size_t index = 0;
    std::ranges::generate(plan.receivers,
                          [&] { return &network.GetLinkLayer(ReadNumber(numbers, index++)); });
    std::ranges::generate(plan.starts,
                          [&, now = NowNs()] { return now + ReadNumber(numbers, index++); });
    network.AddTransfer(std::move(plan));
}

bool
Bridge::EndSlot()
{
    m_private->network->EndSlot();
    return !m_private->events.empty();
}

bool
Bridge::IsOverdue() const
{
    return m_private->network->GetUpkeep().IsOverdue();
}

void
Bridge::EndCall()
{
    m_private->network->GetUpkeep().Postpone(false);
}

// Running

long
Bridge::Run(long until)
{
    Private& p = *m_private;
    if (!p.stop.IsPending() || int64_t(p.stop.GetTs()) != until)
    {
        p.stop.Cancel();
        p.stop = until < NEVER ? At(until, [] { Simulator::Stop(); }) : EventId();
    }
    p.running = true;
    Simulator::Run();
    p.running = false;
    if (p.paused)
    {
        return *std::exchange(p.paused, {});
    }
    if (std::exchange(p.interrupted, false))
    {
        p.interruption.Cancel();
    }
    StatusRow status = std::exchange(p.status, {});
    status.now = NowNs();
    status.events = p.events.size();
    p.report.clear();
    Append(p.report, &status, 1);
    Append(p.report, p.events.data(), p.events.size());
    Append(p.report, p.data.data(), p.data.size());
    p.events.clear();
    p.data.clear();
    return p.report.size();
}

void
Bridge::PauseAt(long time)
{
    m_private->pause.Cancel();
    m_private->pause = m_private->Pause(time, PAUSED);
}

long
Bridge::GetReportAddress() const
{
    return Show(m_private->report).address;
}

bool
Bridge::Finish()
{
    return m_private->network->Finish();
}

// The rows

Bridge::Rows
Bridge::GetRows() const
{
    const Recorder& kept = m_private->network->GetRecorder();
    return {Show(kept.frames),
            Show(kept.messages),
            Show(kept.journeys),
            Show(kept.intervals),
            Show(kept.wakeUps),
            Show(kept.receptions)};
}

void
Bridge::ClearRows()
{
    m_private->network->GetRecorder().ClearRows();
}

Bridge::View
Bridge::GetTimes()
{
    return m_private->ShowCopy(m_private->network->GetRecorder().GetTimes());
}

Bridge::View
Bridge::GetTraffic()
{
    return m_private->ShowCopy(m_private->network->GetRecorder().GetTraffic());
}

Bridge::View
Bridge::GetLinks()
{
    return m_private->ShowCopy(m_private->network->GetRecorder().GetLinks());
}

Bridge::View
Bridge::GetWakeUp()
{
    return m_private->ShowCopy(m_private->network->GetStacks().front().mac->GetWakeUp());
}

Bridge::View
Bridge::GetCharges()
{
    std::vector<double> joules;
    for (size_t node = 0; node < m_private->sensors.size(); ++node)
    {
        Battery& battery = *m_private->network->GetStacks()[node].battery;
        joules.insert(
            joules.end(),
            {battery.GetHarvestedJ(), battery.GetSpilledJ(), battery.GetRemainingEnergy()});
    }
    return m_private->ShowCopy(joules);
}

Bridge::View
Bridge::GetJoinTimes()
{
    std::vector<int64_t> times(m_private->sensors.size());
    std::ranges::generate(times, [&, node = 0]() mutable {
        return m_private->network->GetStacks()[node++].mac->GetJoinTime();
    });
    return m_private->ShowCopy(times);
}

double
Bridge::GetCollidedShare() const
{
    const Recorder& recorder = m_private->network->GetRecorder();
    return double(recorder.broadcastsCollided) / double(recorder.broadcastsDue);
}

long
Bridge::CountEvents() const
{
    return Simulator::GetEventCount() - m_private->pauses;
}

Bridge::View
Bridge::GetParents()
{
    const auto parents = m_private->network->GetUpkeep().GetParents();
    return m_private->ShowCopy(std::vector<int64_t>(parents.begin(), parents.end()));
}

Bridge::View
Bridge::GetDiscovered()
{
    std::vector<int64_t> pairs;
    for (uint32_t node = 0; node < m_private->sensors.size(); ++node)
    {
        for (const uint32_t other : m_private->network->GetUpkeep().GetDiscovered(node))
        {
            pairs.insert(pairs.end(), {node, other});
        }
    }
    return m_private->ShowCopy(pairs);
}

} // namespace ns3::wsn
