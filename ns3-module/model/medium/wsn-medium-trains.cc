// SPDX-License-Identifier: GPL-2.0-only

// A train is one signal. Its copies interfere by arithmetic, and become events only for listeners.

#include "wsn-medium.h"

#include "ns3/wsn-random.h"

namespace ns3::wsn
{

void
Medium::OfferTrainsTo(const Port& port)
{
    for (const Recent& recent : m_recent)
    {
        if (Transmission& signal = *recent.signal;
            recent.end > NowNs() && signal.train &&
            std::ranges::binary_search(signal.arrivals, port.node, {}, &Arrival::node))
        {
            OfferNextCopy(signal);
        }
    }
}

void
Medium::OfferNextCopy(Transmission& signal)
{
    Train& train = *signal.train;
    if (train.offer.IsPending() || train.stopped)
    {
        return;
    }
    train.next = std::max(train.next, (NowNs() - signal.start + train.period - 1) / train.period);
    if (const int64_t start = signal.start + train.next * train.period; start < signal.end)
    {
        train.offer = At(start, [this, &signal] { BeginCopy(signal); });
    }
}

void
Medium::BeginCopy(Transmission& signal)
{
    Train& train = *signal.train;
    if (!train.copy)
    {
        train.copy = std::make_unique<Transmission>();
        train.copy->sender = signal.sender;
        train.copy->channel = signal.channel;
        train.copy->psdu = signal.psdu;
        train.copy->tag = signal.tag;
    }
    Transmission& copy = *train.copy;
    copy.start = NowNs();
    copy.end = copy.start + GetAirtime(copy.tag.row.bytes);
    copy.key = Mix(signal.key + train.next++);
    copy.arrivals.clear();
    m_copyBegin(copy);
    for (const Arrival& arrival : signal.arrivals)
    {
        if (arrival.port->listening && arrival.port->channel == copy.channel)
        {
            copy.arrivals.push_back(arrival);
            copy.arrivals.back().repeated = arrival.fate == Fate::DELIVERED;
            copy.arrivals.back().fate = Fate::COLLIDED;
        }
    }
    copy.ended = copy.arrivals.empty();
    if (!copy.ended)
    {
        FindOthers(signal, copy.start, copy.start + 1);
        for (const Arrival& arrival : copy.arrivals)
        {
            TryLock(copy, arrival);
        }
        At(copy.end, [this, &signal] { EndCopy(signal); });
    }
    else if (!m_copyBegin.IsEmpty())
    {
        OfferNextCopy(signal);
    }
}

void
Medium::EndCopy(Transmission& signal)
{
    Transmission& copy = *signal.train->copy;
    copy.cutShort = signal.cutShort;
    End(copy, signal);
    bool wanted = !m_copyBegin.IsEmpty();
    for (const Arrival& arrival : copy.arrivals)
    {
        wanted |= arrival.port->listening;
        if (!arrival.repeated)
        {
            std::ranges::lower_bound(signal.arrivals, arrival.node, {}, &Arrival::node)->fate =
                arrival.fate;
        }
    }
    signal.train->stopped ? EndTrain(signal) : wanted ? OfferNextCopy(signal) : void();
}

void
Medium::Stop(Transmission& signal)
{
    Train& train = *signal.train;
    const int64_t begun = std::max<int64_t>(NowNs() - signal.start - 1, 0) / train.period;
    signal.end = std::min(signal.end,
                          signal.start + begun * train.period + GetAirtime(signal.tag.row.bytes));
    train.stopped = true;
    train.offer.Cancel();
    m_trains--;
    if (train.copy->ended)
    {
        EndTrain(signal);
    }
}

void
Medium::EndTrain(Transmission& signal)
{
    for (Arrival& arrival : signal.arrivals)
    {
        if (arrival.fate != Fate::DELIVERED && (signal.cutShort || !arrival.port->alive))
        {
            arrival.fate = Fate::DEAD;
        }
        else if (arrival.fate == Fate::ASLEEP && IsWeak(arrival))
        {
            arrival.fate = Fate::TOO_WEAK;
        }
    }
    signal.ended = true;
    m_txEnd(signal);
}

} // namespace ns3::wsn
