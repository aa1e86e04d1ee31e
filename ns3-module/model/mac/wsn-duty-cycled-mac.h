// SPDX-License-Identifier: GPL-2.0-only

#ifndef WSN_DUTY_CYCLED_MAC_H
#define WSN_DUTY_CYCLED_MAC_H

#include "wsn-frame.h"
#include "wsn-mac.h"

#include "ns3/wsn-random.h"

namespace ns3::wsn
{

/**
 * A MAC whose radio follows a Cycle by itself for as long as nothing is on the air.
 *
 * The Meter books that by arithmetic. Only a listening step that a signal may reach into is opened,
 * so that the radio really listens until the step's end.
 */
class DutyCycledMac : public Mac, protected Transceiver::User
{
  public:
    static TypeId GetTypeId();

    void Install(const Context& context) override;

    bool IsDutyCycled() const override { return true; }

    std::vector<StepRow> GetWakeUp() const override { return m_wakeUps.steps; }

  protected:
    /// A listening step in a slot of the plan.
    struct Window
    {
        int64_t slot;
        int64_t begin;
        int64_t end;
    };

    /// An opened window is about to begin, or is over.
    virtual void OnWindowBegin(const Window&) {}

    virtual void OnWindowEnd() = 0;

    /// Switch the radio off, but for a plan.
    void Follow(const Meter::Plan& plan);
    /// Switch it off until @p time, and then call @p action.
    void Pause(int64_t time, Cause cause, std::function<void()> action);
    /// Stop following the plan. The radio stays as it is.
    void Unfollow();
    /// While following, the first window that is not over. Without one, it begins NEVER.
    const Window& GetWindow();
    /// Open all windows that begin before a time.
    void WatchUntil(int64_t time);

    /// Do the next step at a time, in place of any other. A dead node does none.
    template <typename Action>
    void StepAt(int64_t time, Action action)
    {
        m_step.Cancel();
        m_step = At(time, [this, action] { m_transceiver->alive ? action() : void(); });
    }

    void DoDispose() override { m_transceiver = nullptr; }

    /// The idle wake-ups.
    Cycle m_wakeUps;
    Meter::Plan m_plan;
    /// Whether the radio goes by the plan, with no window open.
    bool m_following{false};
    EventId m_step;
    Random m_random{0, Random::MAC, 0};

  private:
    void OnPhase() override;
    void Watch();

    Window m_window{};
    int64_t m_watchUntil{0};
    bool m_everyWakeUp;
    /// Opens the next window, or ends the open one.
    EventId m_windowEvent;
};

} // namespace ns3::wsn

#endif // WSN_DUTY_CYCLED_MAC_H
