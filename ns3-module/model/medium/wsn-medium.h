// SPDX-License-Identifier: GPL-2.0-only

#ifndef WSN_MEDIUM_H
#define WSN_MEDIUM_H

#include "wsn-link-cache.h"

#include "ns3/spectrum-channel.h"
#include "ns3/traced-callback.h"

#include <memory>

namespace ns3::wsn
{

class SpectrumPhys;

/// A foreign transmitter that is on at the start of each period, or of a random share of them.
struct Interferer
{
    Vector position;
    /// On each of its channels, which are the bits with their numbers.
    double powerW;
    uint32_t channels;
    int64_t period;
    int64_t onTime;
    double chance{1};
};

/**
 * Who hears what, and each reception's fate.
 *
 * A listening radio locks on the first frame that begins above -5 dB of SINR. One event at the
 * frame's end cuts it into stretches at the starts and ends of the other signals, multiplies their
 * chances by ns-3's error curve, and draws once for each receiver.
 *
 * It is also a SpectrumChannel: what other SpectrumPhys send on it interferes, and they hear all.
 */
class Medium : public SpectrumChannel
{
  public:
    static TypeId GetTypeId();
    Medium();
    ~Medium() override;

    void SetLinkModel(Ptr<LinkModel> links) { m_links = links; }

    /// Let it send from now on. It takes no events.
    void AddInterferer(const Interferer& interferer);
    void AnnounceInterferers(Port& port) const;

    /// Add a radio, or replace a node's. Its @p phy, if it has one, is not a foreign one.
    void Attach(Port* port, Ptr<SpectrumPhy> phy = nullptr);

    /// Put a frame on the air now, on the port's channel and at the power that its tag names.
    /// With a @p period it is a train of up to so many @p copies, which its sender has to Stop.
    Transmission& Send(
        Port& sender, ByteView psdu, const FrameTag& tag, int64_t period = 0, int64_t copies = 1);
    /// Let no further copy of a train begin.
    void Stop(Transmission& train);

    /// Take note that a port has begun to listen.
    void NoteListening(const Port& port) { m_trains > 0 ? OfferTrainsTo(port) : void(); }

    /// The most power that all signals together had at a port, between two recent times.
    double GetPeakPowerW(const Port& port, int64_t from, int64_t to);
    /// For the traces: the strongest of the signals that this last found. Null if it was foreign.
    const FrameTag* GetStrongest() const;
    /// Whether a port is locked on a frame, and has recognised its delimiter.
    bool IsPastDelimiter(const Port& port) const;
    /// The chance that a short frame crosses a link, if no other signal is on the air.
    double GetChance(const Port& from, const Port& to, int powerDbm, uint32_t psduBytes) const;
    /// The radios that can lock on a port's frames.
    const std::vector<LinkCache::Link>& GetHearers(const Port& from, int powerDbm);
    /// Record the frames that are still on the air as cut short.
    void Finish();

    /// Whether the radios' own LrWpanPhys decide on receptions and on a clear channel.
    bool IsStock() const { return m_stock; }

    void StartTx(Ptr<SpectrumSignalParameters> params) override;
    void AddRx(Ptr<SpectrumPhy> phy) override;
    void RemoveRx(Ptr<SpectrumPhy> phy) override;
    std::size_t GetNDevices() const override;
    Ptr<NetDevice> GetDevice(std::size_t i) const override;

  private:
    /// A signal that a frame on the air may yet have overlapped.
    struct Recent
    {
        double xM;
        double yM;
        double reachM;
        int64_t start;
        int64_t end;
        std::unique_ptr<Transmission> signal;
    };

    /// A signal, or one copy of a train.
    struct Other
    {
        const Transmission* signal;
        int64_t start;
        int64_t end;
    };

    /// The start or the end of one of m_others.
    struct Edge
    {
        int64_t time;
        uint32_t other;
        double sign;
    };

    void NotifyConstructionCompleted() override;
    void DoDispose() override;
    Transmission& Remember(std::unique_ptr<Transmission> signal, double reachM);
    void Reach(Transmission& frame);
    void TryLock(const Transmission& frame, const Arrival& arrival);
    /// Decide on a frame or a copy, and then tell its receivers. @p own is the signal it is part
    /// of.
    void End(Transmission& frame, Transmission& own);

    // Trains, in wsn-medium-trains.cc.
    void OfferTrainsTo(const Port& port);
    void OfferNextCopy(Transmission& train);
    void BeginCopy(Transmission& train);
    void EndCopy(Transmission& train);
    void EndTrain(Transmission& train);

    /// Fill m_others for a frame's hearers.
    void FindOthers(const Transmission& own, int64_t from, int64_t to);
    bool IsWeak(const Arrival& arrival) const;
    Fate Decide(const Transmission& frame, const Arrival& arrival);

    /// Fill m_others with the signals between two times that matter within @p radiusM of a point.
    void FindOthers(
        const Transmission* but, const Vector& point, double radiusM, int64_t from, int64_t to);
    /// Fill m_edges for them.
    void SortEdges(int64_t from, int64_t to);
    /// Fill m_othersW with their powers at a port, frames times @p weight, and return the sum.
    double SumOthers(const Port& port, double weight);
    double GetPowerW(const Transmission& signal, const Port& port) const;
    double GetFading(const Transmission& frame, const Port& port) const;

    double m_sensitivityDbm;
    double m_captureDb;
    double m_fadingM;
    double m_loss;
    double m_floorDb;
    uint32_t m_seed;
    bool m_stock;

    double m_noiseW{0};
    double m_floorW{0};
    double m_captureFactor{1};
    /// By transmit power: how far a frame can be locked on, and how far it stays above the floor.
    std::array<std::pair<double, double>, POWER_LEVELS> m_reachM{};

    Ptr<LinkModel> m_links;
    LinkCache m_cache;
    std::unique_ptr<SpectrumPhys> m_phys;
    std::vector<uint32_t> m_framesSent;
    std::vector<Recent> m_recent;
    size_t m_pruneAt{0};
    uint32_t m_trains{0};
    std::vector<const Transmission*> m_interferers;
    std::vector<Other> m_others;
    std::vector<double> m_othersW;
    std::vector<Edge> m_edges;

    TracedCallback<const Transmission&> m_txBegin;
    TracedCallback<const Transmission&> m_txEnd;
    TracedCallback<const Transmission&> m_copyBegin;
    TracedCallback<const Transmission&> m_copyEnd;
};

} // namespace ns3::wsn

#endif // WSN_MEDIUM_H
