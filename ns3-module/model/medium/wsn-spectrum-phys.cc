// SPDX-License-Identifier: GPL-2.0-only

#include "wsn-spectrum-phys.h"

#include "ns3/lr-wpan-phy.h"
#include "ns3/lr-wpan-spectrum-signal-parameters.h"
#include "ns3/lr-wpan-spectrum-value-helper.h"
#include "ns3/packet-burst.h"
#include "ns3/packet.h"
#include "ns3/spectrum-converter.h"

#include <utility>

namespace ns3::wsn
{

using namespace lrwpan;

namespace
{

/// Return a signal as a PHY gets it: weakened, and in that PHY's spectrum model.
Ptr<SpectrumSignalParameters>
AsReceived(Ptr<SpectrumSignalParameters> copy, double gain, Ptr<const SpectrumPhy> phy)
{
    *copy->psd *= gain;
    const auto model = phy->GetRxSpectrumModel();
    if (model && model->GetUid() != copy->psd->GetSpectrumModelUid())
    {
        copy->psd = SpectrumConverter(copy->psd->GetSpectrumModel(), model).Convert(copy->psd);
    }
    return copy;
}

} // namespace

void
SpectrumPhys::AddOwn(Port* port, Ptr<SpectrumPhy> phy, bool decides)
{
    m_own.insert(PeekPointer(phy));
    m_ownPhys.push_back(phy);
    if (decides)
    {
        m_deciding.push_back({port, phy});
        const auto locked = [this](Ptr<const Packet>) { m_hasLocked = true; };
        phy->TraceConnectWithoutContext("PhyRxBegin", Callback<void, Ptr<const Packet>>(locked));
        DynamicCast<LrWpanPhy>(phy)->SetPdDataIndicationCallback(
            [this, node = port->node](uint32_t, Ptr<Packet>, uint8_t) {
                m_deciding[node].decoded = true;
            });
    }
}

void
SpectrumPhys::AddForeign(Ptr<SpectrumPhy> phy)
{
    if (!m_own.contains(PeekPointer(phy)) && !std::ranges::count(m_foreign, phy))
    {
        m_foreign.push_back(phy);
    }
}

std::vector<Ptr<SpectrumPhy>>
SpectrumPhys::GetAll() const
{
    auto all = m_ownPhys;
    all.insert(all.end(), m_foreign.begin(), m_foreign.end());
    return all;
}

std::unique_ptr<Transmission>
SpectrumPhys::AsForeign(Ptr<const SpectrumSignalParameters> params) const
{
    if (m_own.contains(PeekPointer(params->txPhy)))
    {
        return nullptr;
    }
    auto signal = std::make_unique<Transmission>();
    signal->start = NowNs();
    signal->end = signal->start + params->duration.GetTimeStep();
    const auto mobility = params->txPhy->GetMobility();
    signal->position = mobility ? mobility->GetPosition() : Vector();
    auto band = params->psd->ConstBandsBegin();
    for (auto density = params->psd->ConstValuesBegin(); density != params->psd->ConstValuesEnd();
         ++density, ++band)
    {
        for (size_t channel = 0; channel < signal->powerW.size(); ++channel)
        {
            const double centreHz = 2405e6 + 5e6 * channel;
            const double sharedHz =
                std::min(band->fh, centreHz + 2.5e6) - std::max(band->fl, centreHz - 2.5e6);
            signal->powerW[channel] += *density * std::max(sharedHz, 0.0);
        }
    }
    return signal;
}

Ptr<SpectrumSignalParameters>
SpectrumPhys::Describe(const Transmission& frame) const
{
    const auto params = Create<LrWpanSpectrumSignalParameters>();
    params->duration = TimeStep(frame.end - frame.start);
    params->psd = LrWpanSpectrumValueHelper().CreateTxPowerSpectralDensity(frame.tag.row.powerDbm,
                                                                           frame.channel);
    params->txPhy = frame.sender->node < m_ownPhys.size() ? m_ownPhys[frame.sender->node] : nullptr;
    params->packetBurst = CreateObject<PacketBurst>();
    params->packetBurst->AddPacket(Create<Packet>(frame.psdu.data(), frame.tag.row.bytes));
    return params;
}

void
SpectrumPhys::DoDeliver(const Transmission& signal,
                        Ptr<SpectrumSignalParameters> params,
                        const LinkModel& links,
                        std::function<double(const Port&)> getGain)
{
    for (auto& [port, phy, decoded] : m_deciding)
    {
        const double gain = getGain(*port);
        if (gain == 0 || !port->alive)
        {
            continue;
        }
        // The PHY never sleeps, so a frame that its radio cannot take is handed to it as energy.
        const auto arrival = std::ranges::find(signal.arrivals, port, &Arrival::port);
        const bool receivable = port->listening && arrival != signal.arrivals.end();
        m_hasLocked = false;
        phy->StartRx(AsReceived(
            receivable ? params->Copy() : params->SpectrumSignalParameters::Copy(), gain, phy));
        if (m_hasLocked)
        {
            decoded = false;
            port->locked = &signal;
            port->lockedW = arrival->powerW;
            port->OnLock(signal, *arrival);
        }
    }
    for (const auto& phy : m_foreign)
    {
        if (phy != params->txPhy)
        {
            const auto mobility = phy->GetMobility();
            const double gain =
                links.GetGain(signal.position, mobility ? mobility->GetPosition() : Vector());
            At(0,
               [phy, received = AsReceived(params->Copy(), gain, phy)] { phy->StartRx(received); });
        }
    }
}

bool
SpectrumPhys::TakeDecoded(const Port& port)
{
    return std::exchange(m_deciding[port.node].decoded, false);
}

} // namespace ns3::wsn
