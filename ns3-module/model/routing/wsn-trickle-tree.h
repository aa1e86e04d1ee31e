// SPDX-License-Identifier: GPL-2.0-only

#ifndef WSN_TRICKLE_TREE_H
#define WSN_TRICKLE_TREE_H

#include "wsn-tree-protocol.h"

#include <set>

namespace ns3::wsn
{

/**
 * The tree on a MAC that can send at any time. Trickle alone times the beacons, and a unicast that
 * the parent leaves unacknowledged starts the repair at once.
 *
 * As in RPL's storing mode, each node tells its parent who has come and gone below it.
 */
class TrickleTree : public TreeProtocol, private Routes
{
  public:
    TrickleTree(Environment* environment, Timetable* timetable, LinkLayer* link);
    void EndSetUp() override;

  private:
    int32_t GetUpward() const override
    {
        return HasRoute() && m_own.parent != NO_NODE ? m_own.parent : -1;
    }

    int32_t GetDepth() const override { return m_isRoot || GetUpward() >= 0 ? m_own.hops : -1; }

    std::vector<uint32_t> GetChildren() const override;
    int32_t GetDownward(uint32_t node) const override;
    void NoteBelow(uint32_t node, uint32_t neighbor, bool lies) override;

    void Receive(const LinkHeader& header, ByteView body, uint16_t sender, double rssiDbm) override;
    void NoteFrameFrom(uint16_t node) override;
    void NoteUnicast(uint16_t node, Outcome outcome, bool) override;

    void NoteSilenceOf(uint16_t) override {}

    void NoteInconsistency() override { m_trickle.InconsistentEvent(); }

    void NoteMembership(bool joined) override;

    bool MaySend() const override
    {
        return m_link.IsAlive() && m_link.GetMac().GetTransceiver().joined;
    }

    bool IsRepairing() const override
    {
        return m_routing && !HasRoute() && (!m_timetable.settingUp || m_timetable.joining);
    }

    Phase GetPhase() const override;
    void OnTrickle() override;
    void OnBeacon(const Beacon& beacon) override;
    void OnAlarm() override;
    void OnRouteLost() override;
    void OnJoined(uint16_t former) override;
    void OnChange() override;

    /// Tell the parent, soon, whether a node is below this one.
    void Report(uint16_t node);
    void SendReports();
    /// Now and then send a beacon to one neighbour, to learn what the link to it takes.
    void Probe();

    /// By destination, the children that say it lies below them. Reports can overtake each other,
    /// so there may be several for a while. The last has said so most recently.
    std::map<uint16_t, std::vector<uint16_t>> m_below;
    std::set<uint16_t> m_unreported;
    bool m_reporting{false};
    bool m_probing{false};
    bool m_probesLinks{false};
    int32_t m_upward{-1};
    int64_t m_beaconAt{0};
};

} // namespace ns3::wsn

#endif // WSN_TRICKLE_TREE_H
