// SPDX-License-Identifier: GPL-2.0-only

#include "wsn-test.h"

#include <numeric>

namespace ns3::wsn
{

WSN_SUITE(LinkSuite, "wsn-link")
{
    // A request names exactly the fragments that are missing, and those after the last one seen.
    Assembly assembly;
    for (const uint16_t index : {0, 1, 3, 10})
    {
        WSN_EXPECT(assembly.Add({LinkHeader::SERVICE, true, false, 0, index}, Bytes{1}));
    }
    WSN_EXPECT(!assembly.Add({LinkHeader::SERVICE, true, false, 0, 3}, Bytes{1}));
    std::vector<bool> wanted(13);
    Assembly::ReadRequest(assembly.GetRequest(), wanted);
    WSN_EXPECT(wanted == std::vector<bool>({0, 0, 1, 0, 1, 1, 1, 1, 1, 1, 0, 1, 1}));

    // Fragments and ACKs get lost, and each message still arrives once and whole.
    TestNetwork network(
        {.loss = 0.1, .mac = "ns3::wsn::ScheduledMac[MaxRetries=7]", .neverSleep = true},
        {{0, 0}, {3, 0}});
    std::vector<Bytes> sent(50, Bytes(1000));
    for (uint8_t first = 0; Bytes& message : sent)
    {
        std::iota(message.begin(), message.end(), first++);
        network.GetLinkLayer(0).Send(1, message, 10, 0, 0);
    }
    network.RunFor(60 * SECOND);
    WSN_EXPECT(network.arrived[1] == sent);
}

WSN_SUITE(CallSuite, "wsn-link-calls")
{
    // Node 0 expects a long broadcast of node 1, which comes late and loses frames, and of a dead
    // node.
    TestNetwork network({.loss = 0.3, .mac = "ns3::wsn::CsmaMac"}, {{0, 0}, {3, 0}, {0, 3}});
    CallLayer& calls = *network.GetStacks()[0].calls;
    std::map<int32_t, size_t> sizes;
    int64_t readyAt = 0;
    calls.TraceConnectWithoutContext(
        "Settled",
        Callback<void, uint32_t, int32_t, bool, ByteView>(
            [&](uint32_t, int32_t peer, bool, ByteView payload) { sizes[peer] = payload.size(); }));
    calls.TraceConnectWithoutContext(
        "Ready", Callback<void, uint32_t>([&](uint32_t) { readyAt = NowNs(); }));
    network.Kill(2);
    calls.Enter(0, 1, {});
    calls.Expect(Part::ALL, 0, 1);
    calls.Expect(Part::ALL, 0, 2);
    calls.Wait(true);
    network.RunFor(30 * SECOND);
    network.GetLinkLayer(1).neighbors = {0};
    network.GetStacks()[1].calls->Enter(0, 1, {});
    network.GetStacks()[1].calls->Post(Part::ALL, 0, BROADCAST, Bytes(2000), 20, 0, false, true);
    network.RunFor(30 * SECOND);
    WSN_EXPECT(sizes.size() == 1 && sizes[1] == 2000 && readyAt > 30 * SECOND);
}

} // namespace ns3::wsn
