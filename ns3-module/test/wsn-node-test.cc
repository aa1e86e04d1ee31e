// SPDX-License-Identifier: GPL-2.0-only

#include "wsn-test.h"

namespace ns3::wsn
{

WSN_SUITE(CycleSuite, "wsn-cycle")
{
    // The lengths share factors, and the slotframes share slots.
    Cycle cycle;
    cycle.SetSlotframes({{6, {0, 5}}, {21, {5, 3}}, {17, {2}}});
    int64_t count = 0;
    for (int64_t slot = 100; slot < 3000; ++slot)
    {
        WSN_EXPECT(cycle.Count(100, slot) == count);
        count +=
            slot % 6 == 0 || slot % 6 == 5 || slot % 21 == 5 || slot % 21 == 3 || slot % 17 == 2;
    }
}

WSN_SUITE(NodeSuite, "wsn-node")
{
    const Clock fast(40);
    WSN_EXPECT(fast.ToLocal(100 * SECOND) == 100 * SECOND + 4 * MILLISECOND);
    WSN_EXPECT(fast.ToTrue(100 * SECOND + 4 * MILLISECOND) == 100 * SECOND);

    // A listening CC2420 draws 18.8 mA at 3 V, so 56.4 mJ last for one second.
    TestNetwork network({.neverSleep = true}, {{0, 0, 0, 0.0564}, {5, 0}});
    int64_t died = 0;
    network.onDeath = [&](uint32_t) { died = NowNs(); };
    for (Phase phase = 10; phase < 210; ++phase)
    {
        network.GetLinkLayer(1).SetPhase(10 + phase % 100);
        network.RunFor(10 * MILLISECOND);
    }
    WSN_EXPECT(std::abs(died - SECOND) <= 2);
    network.Finish();
    auto times = network.GetRecorder().GetTimes();
    std::erase_if(times, [](const TimeRow& row) { return row.node != 1; });
    WSN_EXPECT(times.size() == 100);
    WSN_EXPECT(std::ranges::count(times, 20 * MILLISECOND, &TimeRow::duration) == 100);
}

} // namespace ns3::wsn
