// SPDX-License-Identifier: GPL-2.0-only

#include "wsn-test.h"

#include "ns3/wsn-error-table.h"

namespace ns3::wsn
{

WSN_SUITE(MediumSuite, "wsn-medium")
{
    const auto model = CreateObject<lrwpan::LrWpanErrorModel>();
    for (double sinr = 0.3; sinr < 5; sinr *= 1.1)
    {
        const double chance = std::exp(ErrorTable::Get().GetLogSuccess(sinr, 100 * BYTE_TIME));
        WSN_EXPECT(std::abs(chance - model->GetChunkSuccessRate(sinr, 800)) < 1e-3);
    }

    // Two pairs side by side collide on one channel, and not on any two.
    for (uint8_t channel = FIRST_CHANNEL; channel <= LAST_CHANNEL; ++channel)
    {
        TestNetwork network({.mac = "ns3::wsn::ScheduledMac[MinBe=0]", .neverSleep = true},
                            {{0, 0}, {2, 0}, {2, 1}, {0, 1}});
        network.GetRadio(2).SetChannel(channel);
        network.GetRadio(3).SetChannel(channel);
        network.GetLinkLayer(0).Send(BROADCAST, Bytes(100, 1), 1, 0, 0);
        network.GetLinkLayer(2).Send(BROADCAST, Bytes(100, 2), 1, 0, 0);
        network.RunFor(SECOND);
        const bool apart = channel != FIRST_CHANNEL;
        WSN_EXPECT(network.arrived[1] == std::vector<Bytes>{Bytes(100, apart ? 1 : 2)});
        WSN_EXPECT(network.arrived[3] == std::vector<Bytes>{Bytes(100, apart ? 2 : 1)});
    }

    TestNetwork network({}, {{0, 0}, {10, 0}, {20, 0}});
    LinkModel& links = network.GetLinkModel();
    WSN_EXPECT(std::abs(10 * std::log10(links.GetGain(0, 1, 11)) + 95) < 1e-9);
    WSN_EXPECT(std::abs(links.GetGain(0, 1, 11) / links.GetGain(0, 2, 11) - 8) < 1e-9);
    links.Cut(0, 1);
    WSN_EXPECT(links.GetGain(1, 0, 11) == 0 && links.GetGain(1, 2, 11) > 0);
}

} // namespace ns3::wsn
