// SPDX-License-Identifier: GPL-2.0-only

#ifndef WSN_WINDOWED_TREE_H
#define WSN_WINDOWED_TREE_H

#include "wsn-tree-protocol.h"

namespace ns3::wsn
{

/**
 * The tree on radios that sleep by a schedule. After the set-up, frames are sent only in the shared
 * upkeep window, in which every parent also beacons to keep its children's clocks in step.
 *
 * A child that has reason to doubt its parent probes it. If it has lost its route it raises an
 * alarm in the next window; its children repeat that, and all who hear it stay awake for a repair.
 * On a computed tree, only the parents' beacons remain.
 */
class WindowedTree : public TreeProtocol
{
  public:
    using TreeProtocol::TreeProtocol;

    /// A parent beacons at @p beaconAt from the start of the window.
    void OpenWindow(int64_t beaconAt);
    void CloseWindow();
    void EndRepair();

    /// On a computed tree, set whether this node has children.
    void SetIsParent(bool isParent) { m_isParent = isParent; }

    bool IsParent() const { return m_isParent || !m_children.empty(); }

  private:
    void NoteFrameFrom(uint16_t node) override;
    void NoteUnicast(uint16_t node, Outcome outcome, bool measuresLink) override;
    void NoteSilenceOf(uint16_t node) override;
    bool MaySend() const override;
    Phase GetPhase() const override;
    void OnTrickle() override;
    /// Stay awake for a repair.
    void OnAlarm() override;

    bool IsRepairing() const override { return m_inRepair; }

    void OnBeacon(const Beacon& beacon) override
    {
        m_countedHeard += bool(beacon.flags & Beacon::COUNTED);
    }

    void OnJoined(uint16_t) override { m_windowsUnheard = m_windowsUnacknowledged = 0; }

    void OnRouteLost() override { OnAlarm(); }

    bool InWindow() const;
    void SendWindowBeacon();
    void Probe(bool again);

    /// The counted beacons heard in this window.
    uint32_t m_countedHeard{0};
    bool m_isParent{false};
    bool m_beaconDue{false};
    bool m_inRepair{false};
    /// Windows since the parent was last heard, and since it last acknowledged a frame.
    uint32_t m_windowsUnheard{0};
    uint32_t m_windowsUnacknowledged{0};
};

} // namespace ns3::wsn

#endif // WSN_WINDOWED_TREE_H
