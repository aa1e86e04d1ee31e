// SPDX-License-Identifier: GPL-2.0-only

#include "wsn-test.h"

namespace ns3::wsn
{

WSN_SUITE(MacSuite, "wsn-mac")
{
    // Node 1 listens and node 2 sleeps.
    TestNetwork network({.mac = "ns3::wsn::ScheduledMac[MaxRetries=2]"}, {{0, 0}, {3, 0}, {0, 3}});
    network.GetLinkLayer(1).GetMac().Hold(Mac::DATA);
    LinkLayer& link = network.GetLinkLayer(0);
    link.GetMac().Hold(Mac::DATA);
    network.RunFor(SECOND);
    for (const auto& [addressee, status, attempts] : {std::tuple(1, Outcome::ACKNOWLEDGED, 1),
                                                      {2, Outcome::NO_ACK, 3},
                                                      {BROADCAST, Outcome::SENT, 1}})
    {
        std::vector<Outcome> outcomes;
        link.SendFragment(link.Compose(LinkHeader::DIRECT, addressee, Bytes(110)),
                          0,
                          false,
                          [&](Outcome outcome) { outcomes.push_back(outcome); });
        network.RunFor(link.GetMac().GetHopBound(addressee, 1, 3));
        WSN_EXPECT(outcomes.size() == 1 && outcomes[0].status == status &&
                   outcomes[0].attempts == attempts);
    }
    link.GetMac().Release(Mac::DATA);
    network.RunFor(SECOND);
    WSN_EXPECT(network.GetRadio(0).GetState() == State::SLEEP);
}

WSN_SUITE(DutyCycledSuite, "wsn-duty-cycled-mac")
{
    for (const char* mac : {"ns3::wsn::ContikiMac[MaxAttempts=3]",
                            "ns3::wsn::TschMac[MaxAttempts=3|StartJoined=true|EbPeriodS=0]"})
    {
        TestNetwork network({.mac = mac}, {{0, 0}, {3, 0}, {300, 0}});
        LinkLayer& link = network.GetLinkLayer(0);
        for (const auto& [addressee, status, attempts] : {std::tuple(1, Outcome::ACKNOWLEDGED, 1),
                                                          {2, Outcome::NO_ACK, 3},
                                                          {BROADCAST, Outcome::SENT, 1}})
        {
            std::vector<Outcome> outcomes;
            link.SendFragment(link.Compose(LinkHeader::DIRECT, addressee, Bytes(110)),
                              0,
                              false,
                              [&](Outcome outcome) { outcomes.push_back(outcome); });
            network.RunFor(link.GetMac().GetHopBound(addressee, 1, 3));
            WSN_EXPECT(outcomes.size() == 1 && outcomes[0].status == status &&
                       outcomes[0].attempts == attempts);
        }
    }
}

} // namespace ns3::wsn
