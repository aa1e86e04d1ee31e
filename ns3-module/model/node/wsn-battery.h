// SPDX-License-Identifier: GPL-2.0-only

#ifndef WSN_BATTERY_H
#define WSN_BATTERY_H

#include "wsn-meter.h"

#include "ns3/energy-harvester.h"
#include "ns3/energy-source.h"
#include "ns3/event-id.h"

namespace ns3::wsn
{

/// A harvester whose power is set from outside.
class Harvester : public energy::EnergyHarvester
{
  public:
    void SetPowerW(double powerW)
    {
        m_powerW = powerW;
        GetEnergySource()->UpdateEnergySource();
    }

  private:
    double DoGetPower() const override { return m_powerW; }

    double m_powerW{0};
};

/**
 * A linear battery at a fixed voltage, which feeds a radio and whatever is appended to it.
 *
 * It looks at its charge when that could first be gone, and so finds the very nanosecond.
 */
class Battery : public energy::EnergySource
{
  public:
    static TypeId GetTypeId();

    /// Feed the node's radio.
    void Connect(Ptr<Meter> radio);

    /// Draw a current for the processor's and the sensors' work.
    void SetLoadA(double currentA);
    void SetHarvestW(double powerW);

    /// What has been harvested, and how much of it found the battery full.
    double GetHarvestedJ() const { return m_harvestedJ + m_harvestW * GetSeconds(); }

    double GetSpilledJ() const { return m_spilledJ + std::max(GetBalanceJ() - m_capacityJ, 0.0); }

    /// Called when an empty battery has regained RestartJ.
    std::function<void()> onRecharged{[] {}};

    double GetSupplyVoltage() const override { return m_supplyVoltageV; }

    double GetInitialEnergy() const override { return std::min(m_initialJ, m_capacityJ); }

    double GetRemainingEnergy() override;
    double GetEnergyFraction() override;
    /// To be called whenever a consumer's current has changed.
    void UpdateEnergySource() override;

  private:
    void DoDispose() override;
    void Check();
    /// The charge, if it had no bounds since the last update.
    double GetBalanceJ() const;

    double GetSeconds() const { return double(NowNs() - m_othersSince) / SECOND; }

    double m_capacityJ{0};
    double m_initialJ{0};
    double m_restartJ{0};
    double m_selfDischargeA{0};
    double m_supplyVoltageV{0};
    double m_loadA{0};
    Ptr<Harvester> m_harvester;
    double m_harvestW{0};
    double m_harvestedJ{0};
    double m_spilledJ{0};
    bool m_empty{false};
    Ptr<Meter> m_radio;
    /// What all else draws, less the harvest, and what they had used when that was last read.
    double m_othersW{0};
    double m_othersJ{0};
    int64_t m_othersSince{0};
    EventId m_check;
    int64_t m_checkAt{0};
};

} // namespace ns3::wsn

#endif // WSN_BATTERY_H
