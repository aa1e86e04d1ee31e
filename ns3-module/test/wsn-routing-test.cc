// SPDX-License-Identifier: GPL-2.0-only

#include "wsn-test.h"

namespace ns3::wsn
{

WSN_SUITE(RoutingSuite, "wsn-routing")
{
    // Node 3 can reach the root through node 1 or node 2.
    TestNetwork network({.tree = TreeKind::ETX, .contenders = 4},
                        {{0, 0}, {7, 3}, {7, -3}, {14, 0}});
    network.RunFor(10 * SECOND);
    const auto parents = network.GetUpkeep().GetParents();
    WSN_EXPECT(parents[1] == 0 && parents[2] == 0 && (parents[3] == 1 || parents[3] == 2));
    WSN_EXPECT(network.GetUpkeep().GetDiscovered(3) == std::vector<uint32_t>({1, 2}));

    network.Kill(parents[3]);
    network.RunFor(600 * SECOND);
    WSN_EXPECT(network.GetUpkeep().GetParents()[3] == 3 - parents[3]);
}

WSN_SUITE(ForwardingSuite, "wsn-routing-csma")
{
    // A message goes down to node 3, and another comes up from it after its parent has died.
    TestNetwork network({.mac = "ns3::wsn::CsmaMac", .tree = TreeKind::ETX, .contenders = 4},
                        {{0, 0}, {7, 3}, {7, -3}, {14, 0}});
    network.RunFor(10 * SECOND);
    network.GetStacks()[0].forwarder->Route(3, 0, Bytes(200, 1), 2, 0);
    network.RunFor(SECOND);
    network.Kill(network.GetUpkeep().GetParents()[3]);
    network.GetStacks()[3].forwarder->Route(0, 0, Bytes{2}, 1, 0);
    network.RunFor(5 * SECOND);
    WSN_EXPECT(network.arrived[3] == std::vector<Bytes>{Bytes(200, 1)});
    WSN_EXPECT(network.arrived[0] == std::vector<Bytes>{Bytes{2}});
}

} // namespace ns3::wsn
