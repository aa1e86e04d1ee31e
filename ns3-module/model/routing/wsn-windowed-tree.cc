// SPDX-License-Identifier: GPL-2.0-only

#include "wsn-windowed-tree.h"

#include <bit>
#include <utility>

namespace ns3::wsn
{

namespace
{

/// A Trickle beacon waits for a later window once so many have been heard in this one.
constexpr uint32_t REDUNDANCY = 2;
constexpr uint32_t MAX_WINDOWS_UNHEARD = 4;
/// A child without other traffic shows itself once in one to two times so many windows.
constexpr uint32_t KEEP_ALIVE_WINDOWS = 16;
constexpr uint32_t FORGET_CHILD_WINDOWS = 3 * KEEP_ALIVE_WINDOWS;
/// What a message that never got through counts for. It may be that only the ACK was lost.
constexpr uint32_t SILENCE_FAILURES = 4;

} // namespace

bool
WindowedTree::InWindow() const
{
    return NowNs() >= m_timetable.windowStart && NowNs() < m_timetable.windowEnd;
}

bool
WindowedTree::MaySend() const
{
    return m_link.IsAlive() && (m_timetable.settingUp || m_inRepair || InWindow());
}

Phase
WindowedTree::GetPhase() const
{
    return m_timetable.settingUp ? PHASE_SETUP : m_inRepair ? PHASE_REPAIR : PHASE_UPKEEP;
}

void
WindowedTree::OpenWindow(int64_t beaconAt)
{
    const int64_t opens = m_timetable.windowStart - NowNs();
    const int64_t latest = opens + m_timetable.contentionLength - m_timetable.urgent;
    m_countedHeard = 0;
    if (m_own.parent != NO_NODE && m_failures >= m_maxFailures)
    {
        m_own.cost = INFINITY;
        GiveUpParent();
    }
    if (m_routing && !HasRoute())
    {
        // A node that stays cut off asks ever more rarely, since each alarm costs its neighbours.
        if (++m_adrift <= 3 || std::has_single_bit(m_adrift))
        {
            OnAlarm();
            m_lostAt = NowNs();
            RaiseAlarm(opens);
        }
        return;
    }
    if (IsParent())
    {
        m_link.GetClock().After(opens + beaconAt, [this] { SendWindowBeacon(); });
    }
    else if (m_beaconDue)
    {
        After(opens, latest, [this] { SendWindowBeacon(); });
    }
    if (!m_routing || m_isRoot)
    {
        return;
    }
    m_windowsUnheard++;
    m_windowsUnacknowledged++;
    if (m_failures > 0 || m_windowsUnheard > MAX_WINDOWS_UNHEARD ||
        m_windowsUnacknowledged > KEEP_ALIVE_WINDOWS + m_link.GetNode() % KEEP_ALIVE_WINDOWS)
    {
        // Only real doubt earns a second try, or a crowded window would get ever more crowded.
        const bool doubts = m_failures > 0;
        After(opens, latest, [this, doubts] { Probe(doubts); });
    }
    After(opens, latest, [this] { Choose(); });
}

void
WindowedTree::CloseWindow()
{
    if (!m_routing)
    {
        return;
    }
    const size_t forgotten = std::erase_if(
        m_children, [](auto& child) { return child.second.silentWindows >= FORGET_CHILD_WINDOWS; });
    for (auto& [node, child] : m_children)
    {
        child.silentWindows++;
    }
    if (forgotten > 0)
    {
        NoteChange();
    }
}

void
WindowedTree::OnAlarm()
{
    if (!m_inRepair && NowNs() < m_timetable.windowEnd)
    {
        m_inRepair = m_timetable.repairing = true;
        m_link.GetMac().Hold(Mac::REPAIR);
        m_trickle.Reset();
    }
}

void
WindowedTree::EndRepair()
{
    if (std::exchange(m_inRepair, false))
    {
        m_link.GetMac().Release(Mac::REPAIR);
    }
}

void
WindowedTree::OnTrickle()
{
    if (!m_link.IsAlive())
    {
        return;
    }
    if (m_timetable.settingUp || m_inRepair)
    {
        SendBeacon(false);
    }
    else
    {
        m_beaconDue = true;
    }
}

void
WindowedTree::SendWindowBeacon()
{
    const bool counted = m_countedHeard < REDUNDANCY && std::exchange(m_beaconDue, false);
    if (counted || IsParent())
    {
        SendBeacon(counted, IsParent());
    }
}

void
WindowedTree::NoteFrameFrom(uint16_t node)
{
    if (node == m_own.parent)
    {
        // A parent that is heard but does not hear is left for its rising ETX instead.
        m_windowsUnheard = m_failures = 0;
    }
    else if (const auto child = m_children.find(node); child != m_children.end())
    {
        child->second.silentWindows = 0;
    }
}

void
WindowedTree::NoteUnicast(uint16_t node, Outcome outcome, bool measuresLink)
{
    if (node != m_own.parent)
    {
        return;
    }
    if (outcome.IsThrough())
    {
        m_windowsUnheard = m_windowsUnacknowledged = m_failures = 0;
    }
    if (measuresLink)
    {
        m_table.entries[node].NoteUnicast(outcome.IsThrough() && outcome.attempts == 1);
    }
}

void
WindowedTree::NoteSilenceOf(uint16_t node)
{
    m_failures += node == m_own.parent ? SILENCE_FAILURES : 0;
}

void
WindowedTree::Probe(bool again)
{
    if (m_own.parent == NO_NODE)
    {
        return;
    }
    Send(LinkHeader::JOIN,
         m_own.parent,
         m_own,
         [this, again, parent = m_own.parent](Outcome outcome) {
             NoteUnicast(parent, outcome, false);
             if (!outcome.IsThrough() && parent == m_own.parent)
             {
                 m_failures += outcome.attempts;
                 if (again && m_windowsUnheard > 0 &&
                     NowNs() + m_timetable.probeTime / 2 < m_timetable.windowEnd)
                 {
                     Probe(false);
                 }
             }
         });
}

} // namespace ns3::wsn
