// SPDX-License-Identifier: GPL-2.0-only

#include "wsn-duty-cycled-mac.h"

#include "ns3/boolean.h"

namespace ns3::wsn
{

NS_OBJECT_ENSURE_REGISTERED(DutyCycledMac);

TypeId
DutyCycledMac::GetTypeId()
{
    static TypeId tid = TypeId("ns3::wsn::DutyCycledMac")
                            .SetParent<Mac>()
                            .SetGroupName("Wsn")
                            .AddAttribute("EveryWakeUp",
                                          "Simulate each wake-up, to check the arithmetic.",
                                          BooleanValue(false),
                                          MakeBooleanAccessor(&DutyCycledMac::m_everyWakeUp),
                                          MakeBooleanChecker());
    return tid;
}

void
DutyCycledMac::Install(const Context& context)
{
    m_transceiver = context.transceiver;
    m_transceiver->SetUser(this);
    m_random = Random(context.settings.seed, Random::MAC, m_transceiver->node);
    m_watchUntil = m_everyWakeUp ? NEVER : 0;
}

void
DutyCycledMac::OnPhase()
{
    m_plan.cause.phase = m_plan.cause.IsStanding() ? GetPhase() : m_plan.cause.phase;
    m_transceiver->SetPhase(GetPhase());
}

void
DutyCycledMac::Follow(const Meter::Plan& plan)
{
    Unfollow();
    m_following = true;
    m_plan = plan;
    m_window.end = 0;
    m_transceiver->Follow(GetPhase(), plan);
    Watch();
}

void
DutyCycledMac::Pause(int64_t time, Cause cause, std::function<void()> action)
{
    Follow({.wakeAt = time - m_transceiver->GetWakeTime(), .wakeCause = cause});
    StepAt(time, std::move(action));
}

void
DutyCycledMac::Unfollow()
{
    m_following = false;
    m_windowEvent.Cancel();
}

const DutyCycledMac::Window&
DutyCycledMac::GetWindow()
{
    const int64_t now = NowNs();
    if (m_window.end > now || !m_plan.cycle)
    {
        return m_window = m_plan.cycle ? m_window : Window{NEVER, NEVER, NEVER};
    }
    const Cycle& cycle = *m_plan.cycle;
    const auto listens = [](const StepRow& step) { return step.state == State::LISTEN; };
    int64_t slot = std::max(m_plan.first, cycle.GetSlotFrom(now - cycle.GetLength()));
    for (;
         (slot = cycle.GetActive(slot)) < m_plan.last && std::ranges::any_of(cycle.steps, listens);
         ++slot)
    {
        for (const StepRow& step : cycle.steps)
        {
            if (const int64_t begin = cycle.GetTime(slot) + step.offset;
                listens(step) && begin + step.duration > now)
            {
                return m_window = {slot, begin, begin + step.duration};
            }
        }
    }
    return m_window = {NEVER, NEVER, NEVER};
}

void
DutyCycledMac::WatchUntil(int64_t time)
{
    m_watchUntil = std::max(m_watchUntil, time);
    if (m_following)
    {
        Watch();
    }
}

void
DutyCycledMac::Watch()
{
    if (m_watchUntil <= NowNs() || GetWindow().begin >= m_watchUntil || !m_transceiver->alive)
    {
        return;
    }
    if (m_window.begin > NowNs())
    {
        m_windowEvent =
            m_windowEvent.IsPending() ? m_windowEvent : At(m_window.begin, [this] { Watch(); });
        return;
    }
    Unfollow();
    OnWindowBegin(m_window);
    m_transceiver->Listen(m_plan.cause);
    m_windowEvent = At(m_window.end, [this] { m_transceiver->alive ? OnWindowEnd() : void(); });
}

} // namespace ns3::wsn
