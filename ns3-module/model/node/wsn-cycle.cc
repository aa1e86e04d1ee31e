// SPDX-License-Identifier: GPL-2.0-only

#include "wsn-cycle.h"

#include <numeric>

namespace ns3::wsn
{

int64_t
Cycle::GetSlotFrom(int64_t time) const
{
    int64_t slot = originSlot + int64_t(double(time - origin) / period);
    while (GetTime(slot) >= time)
    {
        --slot;
    }
    while (GetTime(slot) < time)
    {
        ++slot;
    }
    return slot;
}

int64_t
Cycle::GetActive(int64_t slot) const
{
    int64_t active = NEVER;
    for (const auto& [length, slots] : m_slotframes)
    {
        const int64_t place = slot % length;
        const auto next = std::ranges::lower_bound(slots, place);
        active = std::min(active, slot - place + (next == slots.end() ? slots[0] + length : *next));
    }
    return active;
}

int64_t
Cycle::Count(int64_t first, int64_t last) const
{
    int64_t count = 0;
    if (last - first < 2 * m_termsAtMost)
    {
        for (int64_t slot = GetActive(first); slot < last; slot = GetActive(slot + 1))
        {
            count++;
        }
        return count;
    }
    if (m_terms.empty())
    {
        FindTerms();
    }
    for (const auto& [residue, modulus, sign] : m_terms)
    {
        const int64_t shift = modulus - 1 - residue;
        count += sign * ((last + shift) / modulus - (first + shift) / modulus);
    }
    return count;
}

void
Cycle::FindTerms() const
{
    m_terms = {{0, 1, -1}};
    for (const auto& [length, slots] : m_slotframes)
    {
        for (size_t index = m_terms.size(); index-- > 0;)
        {
            const Term term = m_terms[index];
            const int64_t modulus = std::lcm(term.modulus, length);
            for (int64_t residue = term.residue; residue < modulus; residue += term.modulus)
            {
                if (std::ranges::binary_search(slots, residue % length))
                {
                    m_terms.push_back({residue, modulus, -term.sign});
                }
            }
        }
    }
    m_terms.erase(m_terms.begin());
}

void
Cycle::SetSlotframes(std::vector<Slotframe> slotframes)
{
    m_slotframes = std::move(slotframes);
    std::ranges::sort(m_slotframes, std::greater(), &Slotframe::length);
    m_terms.clear();
    m_termsAtMost = 1;
    for (auto& [length, slots] : m_slotframes)
    {
        std::ranges::sort(slots);
        slots.erase(std::unique(slots.begin(), slots.end()), slots.end());
        m_termsAtMost *= 1 + slots.size();
    }
}

void
Cycle::AddStep(State state, int64_t duration)
{
    const int64_t offset = !steps.empty() ? GetLength() : state == State::WAKE ? -duration : 0;
    steps.push_back({offset, duration, state});
}

void
Cycle::AddPause(int64_t duration, int64_t wakeTime)
{
    const int64_t waking = std::min(duration, wakeTime);
    steps.push_back({GetLength() + duration - waking, waking, State::WAKE});
}

} // namespace ns3::wsn
