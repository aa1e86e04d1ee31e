// SPDX-License-Identifier: GPL-2.0-only

#include "wsn-test.h"

namespace ns3::wsn
{

WSN_SUITE(TransceiverSuite, "wsn-transceiver")
{
    // Node 1 hears node 0 at -65 dBm, node 2 at -86 dBm, and node 3 not at all.
    for (const CcaMode mode : {CcaMode::ENERGY, CcaMode::FRAME})
    {
        TestNetwork network({.ccaMode = mode, .mac = "ns3::wsn::ScheduledMac[MinBe=0]"},
                            {{0, 0}, {1, 0}, {5, 0}, {50, 0}});
        std::vector<std::pair<int64_t, State>> states;
        const Callback<void, State> note(
            [&](State state) { states.emplace_back(NowNs() / MICROSECOND, state); });
        network.GetRadio(0).TraceConnectWithoutContext("State", note);
        for (uint32_t node = 1; node < 4; ++node)
        {
            network.GetLinkLayer(node).GetMac().Hold(Mac::DATA);
        }
        network.GetLinkLayer(0).Send(BROADCAST, Bytes(77), 1, 0, 0);
        network.RunFor(3 * MILLISECOND);
        WSN_EXPECT(!network.GetRadio(1).IsChannelClear());
        WSN_EXPECT(network.GetRadio(2).IsChannelClear() == (mode == CcaMode::ENERGY));
        WSN_EXPECT(network.GetRadio(3).IsChannelClear());

        network.RunFor(SECOND);
        const decltype(states) expected{{0, State::WAKE},
                                        {1000, State::TURNAROUND},
                                        {1192, State::LISTEN},
                                        {1320, State::TURNAROUND},
                                        {1512, State::TX},
                                        {4712, State::TURNAROUND},

                                        {4712, State::SLEEP}};
        WSN_EXPECT(states == expected);
    }
}

} // namespace ns3::wsn
