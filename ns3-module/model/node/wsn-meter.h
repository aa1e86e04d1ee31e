// SPDX-License-Identifier: GPL-2.0-only

#ifndef WSN_METER_H
#define WSN_METER_H

#include "wsn-cycle.h"

#include "ns3/device-energy-model.h"
#include "ns3/energy-source.h"
#include "ns3/traced-callback.h"
#include "ns3/wsn-recorder.h"

#include <array>

namespace ns3::wsn
{

/// The current while sending, in amperes, by the power in dBm plus POWER_OFFSET.
using TxCurrents = std::array<double, POWER_LEVELS>;

/**
 * A node's account of its radio's time and energy. Every instant is booked here, under one label.
 *
 * To ns-3's energy framework it is the radio: a constant current in each state.
 */
class Meter : public energy::DeviceEnergyModel
{
  public:
    /// What a radio does by itself until further notice. Between these steps it sleeps.
    struct Plan
    {
        /// A cycle, if any, with its first slot and the one before which it ends.
        const Cycle* cycle{nullptr};
        int64_t first{0};
        int64_t last{NEVER};
        Cause cause{};
        int8_t powerDbm{0};
        /// From when it wakes in place of sleeping, and what for.
        int64_t wakeAt{NEVER};
        Cause wakeCause{};
    };

    /// A current, and until when it is drawn unless the radio is told otherwise.
    struct Outlook
    {
        double currentA;
        int64_t until;
    };

    static TypeId GetTypeId();

    /// Begin the account of a sleeping radio. Without @p txCurrents, all levels draw TxCurrentA.
    void Open(uint32_t node, Recorder* recorder, const TxCurrents* txCurrents = nullptr);
    /// Close the present interval and open another. A PAYLOAD one begins with so long a HEADER.
    void Enter(Label label, int64_t headerTime = 0);
    /// Close the present interval, and book by a plan. Its cycle may not change meanwhile.
    void Follow(Phase phase, const Plan& plan);
    /// Book sleep and idle wake-ups to another phase from now on.
    void SetPhase(Phase phase);
    /// Book the time up to now, and draw nothing more.
    void Close();

    const Label& GetLabel() const { return m_label; }

    Outlook GetOutlook() const;
    /// The most that it may draw from now on.
    double GetPeakCurrentA() const;

    /// Say whether the energy source is to be told of every change.
    void SetWatched(bool watched) { m_watched = watched; }

    void SetEnergySource(Ptr<energy::EnergySource> source) override { m_source = source; }

    double GetTotalEnergyConsumption() const override;

    void ChangeState(int newState) override { Enter({m_label.cause, State(newState)}); }

    void HandleEnergyDepletion() override;

    /// It is for the Network to start a node again.
    void HandleEnergyRecharged() override {}

    void HandleEnergyChanged() override {}

  private:
    /// Whole nanoseconds in each state, so that the charge does not depend on how they were booked.
    struct Usage
    {
        std::array<int64_t, STATES> times{};
        double txChargeAns{0};
    };

    double DoGetCurrentA() const override { return GetOutlook().currentA; }

    void DoDispose() override;
    void Flush(int64_t now);
    /// Go through the time from m_since on. Many idle wake-ups are one call of @p summed.
    template <typename Single, typename Summed>
    void Walk(int64_t from, int64_t to, bool sums, Single single, Summed summed) const;
    /// Go through the states' times in a stretch with the whole wake-ups between two slots.
    template <typename Single>
    void Sum(int64_t first, int64_t last, int64_t duration, Single single) const;
    void Book(const Label& label, int64_t duration, uint32_t mark = 0);
    void AddWakeUps(int64_t first, int64_t last);
    void Use(Usage& usage, const Label& label, int64_t duration) const;
    double GetDrawA(const Label& label) const;

    Label m_label{{PHASE_MAIN, Purpose::DATA, Activity::SLEEP}, State::SLEEP};
    bool m_open{false};
    bool m_watched{false};
    bool m_planned{false};
    uint32_t m_node{0};
    int64_t m_since{0};
    int64_t m_headerTime{0};
    Recorder* m_recorder{nullptr};
    Usage m_usage; ///< Up to m_since.
    const TxCurrents* m_txCurrents{nullptr};
    double m_txCurrentA;
    double m_rxCurrentA;
    double m_listenCurrentA;
    double m_wakeCurrentA;
    double m_sleepCurrentA;
    Plan m_plan;
    Ptr<energy::EnergySource> m_source;
    TracedCallback<> m_depleted;
};

} // namespace ns3::wsn

#endif // WSN_METER_H
