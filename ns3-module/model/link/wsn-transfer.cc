// SPDX-License-Identifier: GPL-2.0-only

#include "wsn-transfer.h"

namespace ns3::wsn
{

namespace
{

/// How often in a row a fragment may fail before its sender waits for the next round.
constexpr uint32_t MAX_FAILURES = 3;

Mac::Reason
GetReason(size_t round)
{
    return round == 0 ? Mac::DATA : Mac::RETRY;
}

} // namespace

Transfer::Transfer(Environment& environment, TransferPlan plan)
    : m_environment(environment),
      m_plan(std::move(plan)),
      m_sender{m_plan.sender}
{
    LinkLayer& sender = *m_plan.sender;
    const int32_t addressee = m_plan.acknowledged ? m_plan.receivers.front()->GetNode() : BROADCAST;
    m_message = sender.Compose(LinkHeader::SERVICE, addressee, m_plan.payload);
    m_message->addressees.clear();
    for (LinkLayer* receiver : m_plan.receivers)
    {
        m_receivers.push_back({receiver});
        m_message->addressees.push_back(receiver->GetNode());
    }
    m_plan.fragments = sender.IsAlive() ? m_plan.fragments : 0;
    m_message->sequence = m_plan.slot & LinkHeader::SEQUENCE_MASK;
    m_message->attempts.resize(m_plan.fragments);
    m_message->row.message = m_plan.fragments ? sender.TakeNumber() : NO_MESSAGE;
    m_message->row.scalars = m_plan.scalars;
    m_message->row.service = m_plan.service;
    m_message->row.time = m_plan.starts.front();
    m_pending.assign(m_plan.fragments, true);
}

template <typename Action>
EventId
Transfer::Schedule(int64_t time, Action action)
{
    return At(time, [self = Ptr(this), action] {
        if (!self->m_closed)
        {
            action();
        }
    });
}

void
Transfer::Start()
{
    for (const Listener& receiver : m_receivers)
    {
        receiver.node->Expect(m_message->row.sender, this);
    }
    if (!m_plan.acknowledged)
    {
        m_sender.node->Expect(m_message->row.sender, this);
    }
    PrepareRound(0);
}

void
Transfer::Close()
{
    m_closed = true;
    for (Listener& receiver : m_receivers)
    {
        End(receiver);
        receiver.node->ExpectNothing();
    }
    End(m_sender);
    m_sender.node->ExpectNothing();
    if (m_plan.fragments == 0)
    {
        return;
    }
    const auto unsent = std::ranges::find(m_message->attempts, 0);
    if (unsent != m_message->attempts.end() && !m_sending && m_sender.node->IsAlive())
    {
        m_sender.node->Drop(*m_message, unsent - m_message->attempts.begin(), Fate::OUT_OF_TIME);
    }
    m_environment.recorder.AddMessage(*m_message);
    if (m_plan.acknowledged && m_message->row.reached == 0)
    {
        m_sender.node->ReportLoss(*m_message);
    }
    if (m_plan.acknowledged && m_sender.node->router && m_pending.back())
    {
        m_sender.node->router->NoteSilenceOf(m_message->row.addressee);
    }
}

// Rounds

bool
Transfer::Wants(const Listener& receiver, size_t round) const
{
    return receiver.assembly.IsComplete() ? m_plan.lossy && m_exhausted
                                          : round <= m_plan.silentRounds || receiver.alerted;
}

void
Transfer::PrepareRound(size_t round)
{
    if (round == m_plan.starts.size())
    {
        return;
    }
    const int64_t start = m_plan.starts[round] - m_environment.GetWakeTime();
    if (round > 0 && !m_plan.acknowledged)
    {
        Schedule(start - m_environment.settings.requestWindowNs,
                 [this, round] { OpenRequests(round); });
    }
    else
    {
        Schedule(start - m_environment.GetGuard(start), [this, round] { OpenRound(round); });
    }
}

void
Transfer::OpenRequests(size_t round)
{
    const int64_t start = m_plan.starts[round];
    const int64_t opens = start - m_environment.settings.requestWindowNs;
    bool needed = std::ranges::count(m_pending, true) > 0;
    if (m_plan.fragments > 0 && (round <= std::max(m_plan.silentRounds, 1U) || m_sender.alerted))
    {
        needed = true;
        m_sender.alerted = false;
        Watch(m_sender, Mac::RETRY, opens + m_environment.settings.firstFrameNs, start);
    }
    for (Listener& receiver : m_receivers)
    {
        if (!Wants(receiver, round))
        {
            continue;
        }
        needed = true;
        // The schedule follows from the sizes of the messages, so it tells who is silent.
        if (m_plan.fragments == 0)
        {
            continue;
        }
        LinkLayer& link = *receiver.node;
        link.GetMac().Hold(Mac::RETRY);
        At(opens, [self = Ptr(this), &receiver, &link] {
            if (!self->m_closed && !receiver.assembly.IsComplete())
            {
                const Message& wanted = *self->m_message;
                const auto request = link.Compose(
                    LinkHeader::REQUEST, wanted.row.sender, receiver.assembly.GetRequest());
                request->sequence = wanted.sequence;
                request->row.message = wanted.row.message;
                link.SendFragment(request, 0, false);
            }
            link.GetMac().Release(Mac::RETRY);
        });
    }
    if (needed)
    {
        Schedule(start - m_environment.GetWakeTime() - m_environment.GetGuard(start),
                 [this, round] { OpenRound(round); });
    }
}

void
Transfer::OpenRound(size_t round)
{
    const int64_t start = m_plan.starts[round];
    bool needed = !m_plan.acknowledged;
    for (Listener& receiver : m_receivers)
    {
        if (Wants(receiver, round))
        {
            needed = true;
            Watch(receiver,
                  GetReason(round),
                  start + m_environment.settings.firstFrameNs,
                  start + m_plan.window);
        }
    }
    m_exhausted = false;
    if (std::ranges::count(m_pending, true) > 0)
    {
        needed = true;
        Schedule(start - m_environment.GetWakeTime(), [this, round, start] {
            m_sender.node->GetMac().Hold(GetReason(round));
            At(start, [self = Ptr(this), round] {
                self->m_round = round;
                self->m_answered = false;
                self->m_failures = 0;
                if (!self->m_sending)
                {
                    self->m_next = 0;
                    self->SendNext();
                }
                self->m_sender.node->GetMac().Release(GetReason(round));
            });
        });
    }
    if (needed)
    {
        PrepareRound(round + 1);
    }
}

void
Transfer::SendNext()
{
    const auto next = std::find(m_pending.begin() + m_next, m_pending.end(), true);
    m_next = next - m_pending.begin();
    m_sending =
        !m_closed && next != m_pending.end() && NowNs() < m_plan.starts[m_round] + m_plan.window;
    if (m_sending)
    {
        const bool more = std::find(next + 1, m_pending.end(), true) != m_pending.end();
        m_sender.node->SendFragment(m_message, m_next, more, [self = Ptr(this)](Outcome outcome) {
            self->OnSent(outcome);
        });
    }
}

void
Transfer::OnSent(Outcome outcome)
{
    LinkLayer::Router* router = m_sender.node->router;
    if (router && m_plan.acknowledged && outcome.attempts > 0)
    {
        // In a later round the receiver may be asleep, which says nothing about the link.
        router->NoteUnicast(m_message->row.addressee, outcome, m_round == 0);
    }
    m_exhausted = outcome.attempts >= m_sender.node->GetMac().GetMaxAttempts();
    if (outcome.IsThrough())
    {
        m_pending[m_next] = false;
        m_answered = true;
        m_failures = 0;
    }
    else if (m_plan.acknowledged &&
             (!m_answered || ++m_failures == MAX_FAILURES || m_next + 1 == m_pending.size()))
    {
        // The receiver is probably asleep: it has given up, or has everything and its ACK was lost.
        m_sending = false;
        return;
    }
    SendNext();
}

// Listening

void
Transfer::Receive(LinkLayer& node, const LinkHeader& header, ByteView body, double rssiDbm)
{
    if (header.sequence != m_message->sequence)
    {
        return;
    }
    if (header.type == LinkHeader::REQUEST)
    {
        Assembly::ReadRequest(body, m_pending);
        return;
    }
    const auto place = std::ranges::lower_bound(m_message->addressees, node.GetNode());
    Listener& receiver = m_receivers[place - m_message->addressees.begin()];
    receiver.alerted = true;
    node.Accept(receiver.assembly, header, body, m_message->row.sender, rssiDbm);
    const bool complete = receiver.assembly.IsComplete();
    if (complete && m_plan.lossy)
    {
        const int64_t repeatNs = m_environment.settings.repeatNs;
        Watch(receiver, Mac::RETRY, NowNs() + repeatNs, receiver.limit);
        receiver.patience = repeatNs;
    }
    else if (complete || (!header.more && !m_plan.acknowledged))
    {
        End(receiver);
    }
}

void
Transfer::Watch(Listener& listener, Mac::Reason reason, int64_t deadline, int64_t limit)
{
    End(listener);
    listener.open = true;
    listener.reason = reason;
    listener.since = NowNs();
    listener.limit = limit;
    listener.patience = m_environment.settings.silenceNs;
    listener.node->GetMac().Hold(reason);
    listener.deadline = Schedule(deadline, [this, &listener] { OnDeadline(listener); });
}

void
Transfer::OnDeadline(Listener& listener)
{
    const int64_t heard = listener.node->GetMac().GetTransceiver().GetLastActivity();
    const int64_t until = std::min(heard + listener.patience, listener.limit);
    listener.alerted |= heard > listener.since && m_plan.fragments > 0;
    if (heard > listener.since && until > NowNs())
    {
        listener.deadline = Schedule(until, [this, &listener] { OnDeadline(listener); });
    }
    else
    {
        End(listener);
    }
}

void
Transfer::End(Listener& listener)
{
    if (listener.open)
    {
        listener.open = false;
        listener.deadline.Cancel();
        listener.node->GetMac().Release(listener.reason);
    }
    // The event refers to this transfer, which would otherwise never be freed.
    listener.deadline = {};
}

} // namespace ns3::wsn
