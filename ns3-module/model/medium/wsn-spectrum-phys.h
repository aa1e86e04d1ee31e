// SPDX-License-Identifier: GPL-2.0-only

#ifndef WSN_SPECTRUM_PHYS_H
#define WSN_SPECTRUM_PHYS_H

#include "wsn-link-model.h"
#include "wsn-transmission.h"

#include "ns3/spectrum-phy.h"
#include "ns3/spectrum-signal-parameters.h"

#include <functional>
#include <memory>
#include <unordered_set>

namespace ns3::wsn
{

/**
 * The medium's interface to ns-3's SpectrumPhys: a user's foreign ones and, for the cross-check,
 * the radios' own LrWpanPhys. These get each signal as on a SingleModelSpectrumChannel.
 */
class SpectrumPhys
{
  public:
    /// Add a radio's own PHY. If it @p decides, it is handed every signal.
    void AddOwn(Port* port, Ptr<SpectrumPhy> phy, bool decides);
    void AddForeign(Ptr<SpectrumPhy> phy);

    void RemoveForeign(Ptr<SpectrumPhy> phy) { std::erase(m_foreign, phy); }

    std::vector<Ptr<SpectrumPhy>> GetAll() const;

    /// Return the signal that a foreign PHY sends; null for one of the radios' own.
    std::unique_ptr<Transmission> AsForeign(Ptr<const SpectrumSignalParameters> params) const;

    /// Hand on a signal: a frame, or a foreign one with its @p params.
    template <typename GetGain>
    void Deliver(const Transmission& signal,
                 Ptr<SpectrumSignalParameters> params,
                 const LinkModel& links,
                 GetGain getGain)
    {
        if (!m_deciding.empty() || !m_foreign.empty())
        {
            DoDeliver(signal, params ? params : Describe(signal), links, getGain);
        }
    }

    /// Whether a port's PHY has decoded a frame since this was last asked.
    bool TakeDecoded(const Port& port);

  private:
    struct Deciding
    {
        Port* port;
        Ptr<SpectrumPhy> phy;
        bool decoded{false};
    };

    Ptr<SpectrumSignalParameters> Describe(const Transmission& frame) const;
    void DoDeliver(const Transmission& signal,
                   Ptr<SpectrumSignalParameters> params,
                   const LinkModel& links,
                   std::function<double(const Port&)> getGain);

    std::unordered_set<const SpectrumPhy*> m_own;
    std::vector<Ptr<SpectrumPhy>> m_ownPhys;
    std::vector<Deciding> m_deciding;
    std::vector<Ptr<SpectrumPhy>> m_foreign;
    bool m_hasLocked{false};
};

} // namespace ns3::wsn

#endif // WSN_SPECTRUM_PHYS_H
