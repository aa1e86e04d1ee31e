// SPDX-License-Identifier: GPL-2.0-only

#include "wsn-meter.h"

#include "ns3/double.h"
#include "ns3/log.h"

#include <cmath>
#include <utility>

namespace ns3::wsn
{

NS_LOG_COMPONENT_DEFINE("WsnMeter");
NS_OBJECT_ENSURE_REGISTERED(Meter);

TypeId
Meter::GetTypeId()
{
    static TypeId tid = TypeId("ns3::wsn::Meter")
                            .SetParent<energy::DeviceEnergyModel>()
                            .SetGroupName("Wsn")
                            .AddConstructor<Meter>()
                            .AddAttribute("TxCurrentA",
                                          "The current while sending.",
                                          DoubleValue(17.4e-3),
                                          MakeDoubleAccessor(&Meter::m_txCurrentA),
                                          MakeDoubleChecker<double>(0))
                            .AddAttribute("RxCurrentA",
                                          "The current while receiving.",
                                          DoubleValue(18.8e-3),
                                          MakeDoubleAccessor(&Meter::m_rxCurrentA),
                                          MakeDoubleChecker<double>(0))
                            .AddAttribute("ListenCurrentA",
                                          "The current while listening or turning around.",
                                          DoubleValue(18.8e-3),
                                          MakeDoubleAccessor(&Meter::m_listenCurrentA),
                                          MakeDoubleChecker<double>(0))
                            .AddAttribute("WakeCurrentA",
                                          "The current while the oscillator starts.",
                                          DoubleValue(0.426e-3),
                                          MakeDoubleAccessor(&Meter::m_wakeCurrentA),
                                          MakeDoubleChecker<double>(0))
                            .AddAttribute("SleepCurrentA",
                                          "The current while asleep.",
                                          DoubleValue(20e-6),
                                          MakeDoubleAccessor(&Meter::m_sleepCurrentA),
                                          MakeDoubleChecker<double>(0))
                            .AddTraceSource("Depleted",
                                            "The energy source has run empty.",
                                            MakeTraceSourceAccessor(&Meter::m_depleted),
                                            "ns3::TracedValueCallback::Void");
    return tid;
}

void
Meter::Open(uint32_t node, Recorder* recorder, const TxCurrents* txCurrents)
{
    m_node = node;
    m_recorder = recorder;
    m_txCurrents = txCurrents;
    m_since = NowNs();
    m_open = true;
    Enter({{m_label.cause.phase, Purpose::DATA, Activity::SLEEP}, State::SLEEP});
}

void
Meter::Enter(Label label, int64_t headerTime)
{
    if (!m_open)
    {
        return;
    }
    Flush(NowNs());
    m_label = label;
    m_planned = false;
    m_headerTime = label.cause.activity == Activity::PAYLOAD ? headerTime : 0;
    if (m_watched)
    {
        m_source->UpdateEnergySource();
    }
}

void
Meter::Follow(Phase phase, const Plan& plan)
{
    if (!m_open)
    {
        return;
    }
    Flush(NowNs());
    m_label = {{phase, Purpose::DATA, Activity::SLEEP}, State::SLEEP};
    m_planned = true;
    m_plan = plan;
    if (m_watched)
    {
        m_source->UpdateEnergySource();
    }
}

void
Meter::SetPhase(Phase phase)
{
    if (m_open)
    {
        Flush(NowNs());
        for (Cause* cause : {&m_label.cause, &m_plan.cause})
        {
            cause->phase = cause->IsStanding() ? phase : cause->phase;
        }
    }
}

void
Meter::Close()
{
    if (m_open)
    {
        Flush(NowNs());
        m_open = false;
        m_source ? m_source->UpdateEnergySource() : void();
    }
}

template <typename Single, typename Summed>
void
Meter::Walk(int64_t from, int64_t to, bool sums, Single single, Summed summed) const
{
    const auto pass = [&](const Label& label, int64_t until) {
        if (until > from)
        {
            single(label, until - std::exchange(from, until));
        }
    };
    if (!m_planned)
    {
        return pass(m_label, to);
    }
    const auto sleep = [&](int64_t until) {
        pass(m_label, std::min(until, m_plan.wakeAt));
        pass({m_plan.wakeCause.With(Activity::WAKE), State::WAKE}, until);
    };
    if (m_plan.cycle)
    {
        const Cycle& cycle = *m_plan.cycle;
        const int64_t lead = cycle.GetLead();
        const int64_t length = cycle.GetLength();
        const int64_t sumsTo = sums && m_plan.cause.IsStanding() ? std::min(to, m_plan.wakeAt) : 0;
        int64_t slot =
            cycle.GetActive(std::max(m_plan.first, cycle.GetSlotFrom(from - length + 1)));
        while (slot < m_plan.last && cycle.GetTime(slot) - lead < to)
        {
            const int64_t time = cycle.GetTime(slot);
            if (time - lead >= from && time + length <= sumsTo)
            {
                const int64_t last = std::min(m_plan.last, cycle.GetSlotFrom(sumsTo - length + 1));
                const int64_t first = std::exchange(slot, cycle.GetActive(last));
                const int64_t until =
                    slot < m_plan.last ? std::min(sumsTo, cycle.GetTime(slot) - lead) : sumsTo;
                summed(first, last, until - std::exchange(from, until));
                continue;
            }
            for (const auto& [offset, duration, state] : cycle.steps)
            {
                sleep(std::min(time + offset, to));
                pass({m_plan.cause, state, int8_t(state == State::TX ? m_plan.powerDbm : 0)},
                     std::min(time + offset + duration, to));
            }
            slot = cycle.GetActive(slot + 1);
        }
    }
    sleep(to);
}

template <typename Single>
void
Meter::Sum(int64_t first, int64_t last, int64_t duration, Single single) const
{
    const int64_t count = m_plan.cycle->Count(first, last);
    std::array<int64_t, STATES> times{};
    for (const StepRow& step : m_plan.cycle->steps)
    {
        times[size_t(step.state)] += count * step.duration;
        duration -= count * step.duration;
    }
    for (const State state : {State::WAKE, State::TURNAROUND, State::LISTEN})
    {
        single({m_plan.cause, state}, times[size_t(state)]);
    }
    single(m_label, duration);
}

void
Meter::Flush(int64_t now)
{
    if (m_planned)
    {
        const auto summed = [this](int64_t first, int64_t last, int64_t duration) {
            AddWakeUps(first, last);
            Sum(first, last, duration, [this](const Label& label, int64_t part) {
                Book(label, part, 1U << SUMMED_SHIFT);
            });
        };
        return Walk(
            m_since,
            now,
            true,
            [this](const Label& label, int64_t duration) { Book(label, duration); },
            summed);
    }
    if (m_headerTime > 0)
    {
        Label header = m_label;
        header.cause.activity = Activity::HEADER;
        const int64_t duration = std::min(m_headerTime, now - m_since);
        m_headerTime -= duration;
        Book(header, duration);
    }
    Book(m_label, now - m_since);
}

void
Meter::Book(const Label& label, int64_t duration, uint32_t mark)
{
    if (duration == 0)
    {
        return;
    }
    Use(m_usage, label, duration);
    m_recorder->AddInterval({m_since, duration, m_node, label.Pack() | mark});
    m_since += duration;
}

void
Meter::AddWakeUps(int64_t first, int64_t last)
{
    if (!m_recorder->KeepsTraces())
    {
        return;
    }
    const Cycle& cycle = *m_plan.cycle;
    for (const auto& [length, slots] : cycle.GetSlotframes())
    {
        for (const int64_t place : slots)
        {
            if (const int64_t slot = first + (place + length - first % length) % length;
                slot < last)
            {
                m_recorder->AddWakeUps({cycle.GetTime(slot),
                                        (last - slot - 1) / length + 1,
                                        cycle.period * length,
                                        m_node});
            }
        }
    }
}

void
Meter::Use(Usage& usage, const Label& label, int64_t duration) const
{
    usage.times[size_t(label.state)] += duration;
    usage.txChargeAns += label.state == State::TX ? GetDrawA(label) * double(duration) : 0;
}

double
Meter::GetDrawA(const Label& label) const
{
    switch (label.state)
    {
    case State::TX:
        return m_txCurrents ? (*m_txCurrents)[label.powerDbm + POWER_OFFSET] : m_txCurrentA;
    case State::RX:
        return m_rxCurrentA;
    case State::WAKE:
        return m_wakeCurrentA;
    case State::SLEEP:
        return m_sleepCurrentA;
    default:
        return m_listenCurrentA;
    }
}

Meter::Outlook
Meter::GetOutlook() const
{
    Outlook outlook{m_open ? GetDrawA(m_label) : 0, NEVER};
    const auto first = [&](const Label& label, int64_t duration) {
        outlook = outlook.until == NEVER ? Outlook{GetDrawA(label), NowNs() + duration} : outlook;
    };
    if (m_open && m_planned)
    {
        Walk(NowNs(), NowNs() + 50 * MILLISECOND, false, first, [](auto...) {});
    }
    return outlook;
}

double
Meter::GetPeakCurrentA() const
{
    const double txA = m_txCurrents ? std::ranges::max(*m_txCurrents) : m_txCurrentA;
    return m_open *
           std::max({txA, m_rxCurrentA, m_listenCurrentA, m_wakeCurrentA, m_sleepCurrentA});
}

double
Meter::GetTotalEnergyConsumption() const
{
    Usage usage = m_usage;
    const auto use = [&](const Label& label, int64_t duration) { Use(usage, label, duration); };
    Walk(m_since, m_open ? NowNs() : m_since, true, use, [&](auto... stretch) {
        Sum(stretch..., use);
    });
    double chargeAns = usage.txChargeAns;
    for (int state = int(State::RX); state < STATES; ++state)
    {
        chargeAns += GetDrawA({{}, State(state)}) * double(usage.times[state]);
    }
    return chargeAns * m_source->GetSupplyVoltage() / SECOND;
}

void
Meter::HandleEnergyDepletion()
{
    NS_LOG_INFO("The battery of node " << m_node << " is empty");
    m_depleted();
}

void
Meter::DoDispose()
{
    m_open = m_watched = false;
    m_source = nullptr;
}

} // namespace ns3::wsn
