// SPDX-License-Identifier: GPL-2.0-only

// The module without Python: five nodes in a line form a tree over the air, and pass one reading
// from the far end to the root. The program prints the tree and what each radio has used.
// An argument names the MAC: ns3::wsn::ContikiMac, or 'ns3::wsn::TschMac[Schedule=minimal]'.

#include "ns3/wsn-network.h"

#include <iostream>

using namespace ns3;

int
main(int argc, char** argv)
{
    wsn::Settings settings;
    settings.mac = argc > 1 ? argv[1] : "ns3::wsn::CsmaMac";
    settings.tree = wsn::TreeKind::ETX;
    settings.contenders = 4;
    const std::vector<wsn::Placement> line{{0, 0}, {7, 0}, {14, 0}, {21, 0}, {28, 0}};
    wsn::Network network(settings, line);

    network.Start([](bool) { Simulator::Stop(); });
    Simulator::Run();

    const std::vector<int32_t> parents = network.GetUpkeep().GetParents();
    const auto forward = [&](uint32_t node, wsn::ByteView reading) {
        if (parents[node] < 0)
        {
            std::cout << "node " << node << " has the reading " << int(reading[0]) << '\n';
            return;
        }
        network.GetLinkLayer(node).Send(parents[node], reading, 1, 1, 0);
    };
    const Callback<void, const wsn::Delivery&> arrived(
        [&](const wsn::Delivery& got) { forward(got.node, got.payload); });
    for (const wsn::Stack& stack : network.GetStacks())
    {
        stack.link->TraceConnectWithoutContext("Arrived", arrived);
    }
    forward(line.size() - 1, wsn::Bytes{21});
    // A change of the tree stops the simulator too.
    for (const Time end = Simulator::Now() + Seconds(10); Simulator::Now() < end;)
    {
        Simulator::Stop(end - Simulator::Now());
        Simulator::Run();
    }

    for (uint32_t node = 0; node < line.size(); ++node)
    {
        std::cout << "node " << node << ", parent " << parents[node] << ": "
                  << network.GetStacks()[node].meter->GetTotalEnergyConsumption() << " J\n";
    }
    Simulator::Destroy();
}
