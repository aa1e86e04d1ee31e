// SPDX-License-Identifier: GPL-2.0-only

#ifndef WSN_CYCLE_H
#define WSN_CYCLE_H

#include "ns3/wsn-rows.h"
#include "ns3/wsn-time.h"

#include <vector>

namespace ns3::wsn
{

/**
 * Steps that a radio goes through again and again, in some of a series of numbered slots.
 *
 * Each slot's time follows from its number, and the steps have fixed lengths. So any number of
 * them can be booked at once, with exactly the result of simulating each.
 */
class Cycle
{
  public:
    /// The radio is active in the slots whose number modulo the length is one of these.
    struct Slotframe
    {
        int64_t length;
        std::vector<int64_t> slots;
    };

    /// When the radio would go on in a slot.
    int64_t GetTime(int64_t slot) const
    {
        return origin + int64_t(double(slot - originSlot) * period);
    }

    /// The first slot whose time is no earlier than this, whether or not it is active.
    int64_t GetSlotFrom(int64_t time) const;
    /// The first active slot from this one on, or NEVER.
    int64_t GetActive(int64_t slot) const;
    /// The active slots from @p first on and before @p last.
    int64_t Count(int64_t first, int64_t last) const;

    void SetSlotframes(std::vector<Slotframe> slotframes);

    const std::vector<Slotframe>& GetSlotframes() const { return m_slotframes; }

    /// Add a step after the last. Waking that comes first lies before the slot's time.
    void AddStep(State state, int64_t duration);
    /// Add a pause with the radio off, of which the last @p wakeTime at most is spent waking.
    void AddPause(int64_t duration, int64_t wakeTime);

    /// How long before its time a slot's first step begins, and how long after it the last ends.
    int64_t GetLead() const { return -steps.front().offset; }

    int64_t GetLength() const { return steps.back().offset + steps.back().duration; }

    int64_t origin{0};
    int64_t originSlot{0};
    double period{1};
    std::vector<StepRow> steps;

  private:
    /// The slots that are congruent to a residue, as a term of a sum by inclusion and exclusion.
    struct Term
    {
        int64_t residue;
        int64_t modulus;
        int64_t sign;
    };

    void FindTerms() const;

    std::vector<Slotframe> m_slotframes{{1, {0}}};
    int64_t m_termsAtMost{0};
    mutable std::vector<Term> m_terms;
};

} // namespace ns3::wsn

#endif // WSN_CYCLE_H
