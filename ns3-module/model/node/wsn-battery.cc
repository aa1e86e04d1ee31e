// SPDX-License-Identifier: GPL-2.0-only

#include "wsn-battery.h"

#include "ns3/double.h"
#include "ns3/log.h"
#include "ns3/wsn-time.h"

#include <cmath>

namespace ns3::wsn
{

NS_LOG_COMPONENT_DEFINE("WsnBattery");
NS_OBJECT_ENSURE_REGISTERED(Battery);

/// A battery that could be empty so soon follows each change of the radio's current.
constexpr int64_t NEARLY_EMPTY = 20 * MILLISECOND;

TypeId
Battery::GetTypeId()
{
    static TypeId tid =
        TypeId("ns3::wsn::Battery")
            .SetParent<energy::EnergySource>()
            .SetGroupName("Wsn")
            .AddConstructor<Battery>()
            .AddAttribute("CapacityJ",
                          "What it holds when full; infinite on mains power.",
                          DoubleValue(INFINITY),
                          MakeDoubleAccessor(&Battery::m_capacityJ),
                          MakeDoubleChecker<double>(0, INFINITY))
            .AddAttribute("InitialJ",
                          "What it holds at first, unless it is full by then.",
                          DoubleValue(INFINITY),
                          MakeDoubleAccessor(&Battery::m_initialJ),
                          MakeDoubleChecker<double>(0, INFINITY))
            .AddAttribute("RestartJ",
                          "The charge at which an empty one is used again; 0 for never.",
                          DoubleValue(0),
                          MakeDoubleAccessor(&Battery::m_restartJ),
                          MakeDoubleChecker<double>(0))
            .AddAttribute("SelfDischargeA",
                          "What it loses by itself.",
                          DoubleValue(0),
                          MakeDoubleAccessor(&Battery::m_selfDischargeA),
                          MakeDoubleChecker<double>(0))
            .AddAttribute("SupplyVoltageV",
                          "Its voltage, which stays the same.",
                          DoubleValue(3),
                          MakeDoubleAccessor(&Battery::m_supplyVoltageV),
                          MakeDoubleChecker<double>(0));
    return tid;
}

void
Battery::Connect(Ptr<Meter> radio)
{
    m_checkAt = NEVER;
    m_radio = radio;
    AppendDeviceEnergyModel(radio);
    radio->SetEnergySource(this);
    UpdateEnergySource();
}

void
Battery::SetLoadA(double currentA)
{
    m_loadA = currentA;
    UpdateEnergySource();
}

void
Battery::SetHarvestW(double powerW)
{
    if (!m_harvester)
    {
        m_harvester = CreateObject<Harvester>();
        m_harvester->SetEnergySource(this);
        ConnectEnergyHarvester(m_harvester);
    }
    m_harvester->SetPowerW(powerW);
}

double
Battery::GetBalanceJ() const
{
    return GetInitialEnergy() - m_radio->GetTotalEnergyConsumption() - m_othersJ -
           m_othersW * GetSeconds();
}

double
Battery::GetRemainingEnergy()
{
    return std::clamp(GetBalanceJ(), 0.0, m_capacityJ);
}

double
Battery::GetEnergyFraction()
{
    return std::isinf(m_capacityJ) ? 1 : GetRemainingEnergy() / m_capacityJ;
}

void
Battery::UpdateEnergySource()
{
    if (std::isinf(m_capacityJ))
    {
        return;
    }
    const double remainingJ = GetRemainingEnergy();
    // What finds it full is spilled, and what finds it empty is not drawn.
    m_spilledJ = GetSpilledJ();
    m_harvestedJ = GetHarvestedJ();
    m_othersJ += m_othersW * GetSeconds() + (GetBalanceJ() - remainingJ);
    m_othersSince = NowNs();
    m_harvestW = m_harvester ? m_harvester->GetPower() : 0;
    m_othersW = (CalculateTotalCurrent() - m_radio->GetCurrentA() + m_loadA + m_selfDischargeA) *
                m_supplyVoltageV;
    const auto lasts = [&](double currentA) {
        const double powerW = currentA * m_supplyVoltageV + m_othersW;
        return powerW > 0 ? (1 - 1e-9) * remainingJ / powerW * SECOND : INFINITY;
    };
    double safe = lasts(m_radio->GetPeakCurrentA());
    m_radio->SetWatched(safe < NEARLY_EMPTY || m_harvester);
    if (m_empty)
    {
        safe = m_restartJ > 0 && m_othersW < 0 ? (remainingJ - m_restartJ) / m_othersW * SECOND + 1
                                               : INFINITY;
    }
    else if (safe < NEARLY_EMPTY)
    {
        const auto [currentA, until] = m_radio->GetOutlook();
        safe = std::max(safe, std::min(lasts(currentA), double(until - NowNs())));
    }
    if (safe < double(m_checkAt - NowNs()))
    {
        m_check.Cancel();
        m_checkAt = NowNs() + std::max<int64_t>(safe, remainingJ > 0);
        m_check = At(m_checkAt, [this] { Check(); });
    }
}

void
Battery::Check()
{
    m_checkAt = NEVER;
    if (!m_empty && GetRemainingEnergy() == 0)
    {
        NS_LOG_INFO("Empty");
        m_empty = true;
        m_loadA = 0;
        NotifyEnergyDrained();
    }
    else if (m_empty && m_restartJ > 0 && GetRemainingEnergy() >= m_restartJ * (1 - 1e-9))
    {
        m_empty = false;
        NotifyEnergyRecharged();
        onRecharged();
    }
    UpdateEnergySource();
}

void
Battery::DoDispose()
{
    m_radio = nullptr;
    m_harvester = nullptr;
    BreakDeviceEnergyModelRefCycle();
}

} // namespace ns3::wsn
