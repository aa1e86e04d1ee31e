// SPDX-License-Identifier: GPL-2.0-only

#include "wsn-outbox.h"

#include <utility>

namespace ns3::wsn
{

/// Hidden terminals make a live peer miss several unicasts in a row, with all their attempts.
constexpr uint32_t MAX_STRIKES = 4 * 8;
/// In hop times.
constexpr int64_t MAX_PACE = 256;

Outbox::Outbox(LinkLayer& link)
    : random(link.GetEnvironment().settings.seed, Random::PACING, link.GetNode()),
      m_link(link)
{
}

void
Outbox::Push(
    Ptr<Message> message, std::vector<bool> fragments, int64_t delay, int64_t gap, Done done)
{
    const size_t first = std::ranges::find(fragments, true) - fragments.begin();
    m_items.insert(message->kind == Kind::DATA ? m_items.end() : m_items.begin(),
                   {message, std::move(fragments), first, NowNs() + delay, gap, std::move(done)});
    Pump();
}

bool
Outbox::Holds(const Message& message, int32_t peer) const
{
    return std::ranges::any_of(m_items, [&](const Item& item) {
        const Message& queued = *item.message;
        return &queued == &message || (queued.original == &message && queued.row.addressee == peer);
    });
}

bool
Outbox::HoldsData() const
{
    return std::ranges::any_of(m_items,
                               [](const Item& item) { return item.message->kind == Kind::DATA; });
}

bool
Outbox::IsSuspect(int32_t peer) const
{
    const auto strikes = m_strikes.find(peer);
    return strikes != m_strikes.end() && strikes->second >= MAX_STRIKES;
}

void
Outbox::Pump()
{
    const bool dutyCycled = m_link.GetMac().IsDutyCycled();
    if ((!m_sending.empty() && !dutyCycled) || m_items.empty())
    {
        return;
    }
    m_timer.Cancel();
    int64_t due = NEVER;
    for (auto item = m_items.begin(); item != m_items.end(); ++item)
    {
        const int32_t peer = item->message->row.addressee;
        if (std::ranges::count(m_sending, peer) > 0)
        {
            continue;
        }
        if (const int64_t time = std::max(item->notBefore, m_pausedUntil); time > NowNs())
        {
            due = std::min(due, time);
            continue;
        }
        m_sending.push_back(peer);
        const bool pending = item->gap == 0 && std::find(item->pending.begin() + item->next + 1,
                                                         item->pending.end(),
                                                         true) != item->pending.end();
        const auto done = [this, item, peer](Outcome outcome) {
            OnOutcome(item, outcome);
            std::erase(m_sending, peer);
            Pump();
        };
        m_link.SendFragment(item->message,
                            item->next,
                            item->message->more,
                            done,
                            pending ? LinkLayer::PENDING : LinkLayer::ALONE);
        if (!dutyCycled)
        {
            return;
        }
    }
    if (due < NEVER)
    {
        m_timer = At(due, [this] { Pump(); });
    }
}

void
Outbox::OnOutcome(std::list<Item>::iterator item, Outcome outcome)
{
    const int32_t peer = item->message->row.addressee;
    if (outcome.crowded && (!outcome.IsThrough() || outcome.attempts > 2) &&
        !m_link.GetMac().IsDutyCycled())
    {
        m_pace = std::min(m_pace * 5 / 4 + m_link.GetHopTime(), MAX_PACE * m_link.GetHopTime());
    }
    else if (outcome.IsThrough() && outcome.attempts == 1)
    {
        m_pace = m_pace * 3 / 4;
    }
    m_pausedUntil = NowNs() + random.GetTime(0, m_pace);
    if (outcome.IsThrough())
    {
        m_strikes.erase(peer);
        item->failures = 0;
        const auto& pending = item->pending;
        item->next =
            std::find(pending.begin() + item->next + 1, pending.end(), true) - pending.begin();
        item->notBefore = NowNs() + random.GetTime(0, item->gap);
        if (item->next == pending.size())
        {
            const Done done = std::move(item->done);
            m_items.erase(item);
            done(true);
        }
        return;
    }
    // A channel that is jammed for good counts against a peer too, and ends a broadcast.
    // A peer that is heard may yet be deaf to this node.
    const uint32_t strikes = m_strikes[peer] +=
        ++item->failures < MAX_STRIKES ? outcome.GetBlame() : MAX_STRIKES;
    const int64_t again =
        NowNs() + random.GetTime(m_link.GetHopTime(), m_link.GetBackoff(strikes, outcome));
    std::list<Item> dropped;
    for (auto next = m_items.begin(); next != m_items.end();)
    {
        if (const auto each = next++; each->message->row.addressee == peer)
        {
            each->notBefore = std::max(each->notBefore, again);
            strikes >= MAX_STRIKES ? dropped.splice(dropped.end(), m_items, each) : void();
        }
    }
    for (const Item& each : dropped)
    {
        each.done(false);
    }
    if (!dropped.empty() && peer != BROADCAST)
    {
        onSuspect(peer);
    }
}

} // namespace ns3::wsn
