// SPDX-License-Identifier: GPL-2.0-only

#ifndef WSN_UPKEEP_H
#define WSN_UPKEEP_H

#include "wsn-windowed-tree.h"

namespace ns3::wsn
{

/**
 * Runs the set-up and then, on a schedule, opens one upkeep window per period for all nodes.
 *
 * In the set-up nodes join the MAC's network if it has one, probe their links, and let the tree
 * settle. The instants at which these stages end are given to them for free.
 */
class Upkeep
{
  public:
    /// Does nothing if the settings need neither a tree protocol, discovery nor resynchronisation.
    /// @p links are those of the sensors, and perhaps of a sink.
    Upkeep(Environment& environment, std::vector<Ptr<LinkLayer>> links);

    /// Put a node's new link layer in the place of its old one, while nothing IsBusy.
    void Replace(Ptr<LinkLayer> link);

    /// Begin the set-up, if there is one. @p onDone is called after it, and after each window or
    /// change.
    void Start(std::function<void(bool rerouted)> onDone);

    /// Whether the set-up or a window is under way.
    bool IsBusy() const { return m_busy; }

    /// While postponed, no window opens. One that fell due opens as soon as that is lifted.
    void Postpone(bool postponed);

    bool IsOverdue() const { return m_overdue; }

    /// Each node's parent, where both agree on it; otherwise -1.
    std::vector<int32_t> GetParents() const;
    /// Take note of a computed tree.
    void SetParents(std::span<const int32_t> parents);
    /// The neighbours of a node that have also found it to be theirs.
    std::vector<uint32_t> GetDiscovered(uint32_t node) const;

  private:
    void AddProtocol(uint32_t node);
    /// Go on once all have joined, or no more than @p joined have since a time.
    void CheckJoining(size_t joined, int64_t since);
    void Probe();
    void CheckSetUp();
    void EndSetUp();
    /// Give each parent a time in the window at which no other disturbs its neighbours.
    void PlanBeacons();
    void Open();
    void Close();
    void End();

    Environment& m_environment;
    Timetable m_timetable;
    std::vector<Ptr<LinkLayer>> m_links;
    std::vector<Ptr<TreeProtocol>> m_protocols;
    std::vector<Ptr<TreeProtocol>> m_retired;
    /// The protocols, if they keep to windows.
    std::vector<Ptr<WindowedTree>> m_nodes;
    std::vector<int64_t> m_beaconsAt;
    int64_t m_windowLength{0};
    std::function<void(bool)> m_onDone;
    bool m_periodic;
    bool m_busy{false};
    bool m_postponed{false};
    bool m_overdue{false};
    EventId m_report;
    int64_t m_next{0};
};

} // namespace ns3::wsn

#endif // WSN_UPKEEP_H
