"""The module as part of ns-3: pcap files, a user's own ns-3 code, and plain C++."""

import subprocess
import sys
import textwrap

import cxx
import wsncosim
from support import ROOT


def test_tshark_reads_every_frame_with_a_valid_checksum(tool):
    overrides = {"traces.pcap": True, "algorithm.epochs": 3, "radio.loss": 0.1}
    run = wsncosim.run("collect", overrides=overrides)
    fields = ["frame.time_epoch", "frame.len", "wpan.fcs_ok", "wpan.frame_type"]
    arguments = [tool("tshark"), "-n", "-r", run.path / "frames.pcap", "-T", "fields"]
    arguments += [f"-e{field}" for field in fields]
    done = subprocess.run(arguments, capture_output=True, text=True, check=True)
    rows = [row.split("\t") for row in done.stdout.splitlines()]
    frames = run.frames.query("on_air")
    assert {row[2] for row in rows} <= {"1", "True"}
    assert sorted(int(row[1]) for row in rows) == sorted(frames.bytes)
    assert sum(int(row[3], 16) == 2 for row in rows) == (frames.kind == "ack").sum()
    assert abs(float(rows[-1][0]) - run.summary["setup_s"] - frames.time_s.max()) < 2e-6


def test_a_users_ns3_code_moves_a_node_and_adds_a_jammer():
    """In a process of its own, as ns-3's bindings change the interpreter for good."""
    script = """
        import wsncosim

        async def agent(node):
            heard = []
            for second in range(4):
                await node.sleep_until(second + 0.5)
                if node.id == 0:
                    node.broadcast(b"hello")
                await node.sleep(0.1)
                heard.append(len(node.drain()))
            return heard

        def move(network):
            from ns import ns

            place = network.nodes[1].GetObject[ns.MobilityModel]()
            assert place.GetPosition().x == 5
            place.SetPosition(ns.Vector(50, 0, 0))

        def walk(network):
            from ns import ns

            walker = ns.CreateObject[ns.ConstantVelocityMobilityModel]()
            walker.SetPosition(ns.Vector(0, 0, 0))
            walker.SetVelocity(ns.Vector(6, 0, 0))
            network.devices[1].GetPhy().SetMobility(walker)

        def jam(network):
            from ns import ns

            place = ns.CreateObject[ns.ConstantPositionMobilityModel]()
            place.SetPosition(ns.Vector(6, 0, 0))
            jammer = ns.CreateObject[ns.WaveformGenerator]()
            jammer.SetMobility(place)
            jammer.SetChannel(network.channel)
            spectrum = ns.lrwpan.LrWpanSpectrumValueHelper().CreateTxPowerSpectralDensity(-10, 11)
            jammer.SetTxPowerSpectralDensity(spectrum)
            jammer.SetPeriod(ns.Seconds(2))
            jammer.SetDutyCycle(0.5)
            jammer.Start()
            return jammer

        scenario = {
            "network": {"layout": "line", "nodes": 2, "spacing_m": 5},
            "radio": {"tree": "none", "sleep": "never"},
        }
        for setup in (None, move, walk, jam, None):
            run = wsncosim.run(scenario, agent=agent, setup=setup)
            print(run.results[1], *sorted(set(run.frames.fate)))

        cut = scenario | {"failures": [{"at_s": 0, "link": [0, 1]}]}
        assert wsncosim.run(cut, agent=agent, setup=walk).results[1] == [0, 0, 0, 0]

        def consume(network):
            from ns import ns

            battery = network.nodes[1].GetObject[ns.energy.EnergySourceContainer]().Get(0)
            sensor = ns.CreateObject[ns.energy.SimpleDeviceEnergyModel]()
            sensor.SetNode(network.nodes[1])
            sensor.SetEnergySource(battery)
            battery.AppendDeviceEnergyModel(sensor)
            sensor.SetCurrentA(1.0)
            return sensor

        run = wsncosim.run(scenario, agent=agent, setup=consume, overrides={"radio.battery_j": 10})
        assert abs(run.metrics["first_death_s"] - 10 / 3 / (1 + 0.0188)) < 1e-3
        assert run.summary["functions"]["setup"] == "consume"
    """
    done = subprocess.run(
        [sys.executable, "-c", textwrap.dedent(script)], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr[-2000:]
    assert done.stdout.splitlines()[-5:] == [
        "[1, 1, 1, 1] delivered",
        "[0, 0, 0, 0] too weak",
        "[1, 1, 0, 0] delivered too weak",
        "[0, 1, 0, 1] collided delivered",
        "[1, 1, 1, 1] delivered",
    ]


def test_the_module_works_from_plain_cxx(tmp_path):
    program = cxx.build(tmp_path / "example", ROOT / "ns3-module/examples/collection-tree.cc")
    for mac in ("CsmaMac", "ContikiMac", "TschMac", "TschMac[Schedule=dedicated]"):
        lines = subprocess.check_output([program, f"ns3::wsn::{mac}"], text=True).splitlines()
        assert lines[0] == "node 0 has the reading 21"
        assert [line.split(":")[0] for line in lines[1:]] == [
            f"node {n}, parent {n - 1}" for n in range(5)
        ]


def test_each_layer_of_the_module_passes_its_own_suite(tmp_path):
    (tmp_path / "main.cc").write_text(
        '#include "ns3/test.h"\nint main(int c, char** v) { return ns3::TestRunner::Run(c, v); }\n'
    )
    suites = sorted((ROOT / "ns3-module/test").glob("wsn-*-test.cc"))
    # As one file, ns-3's headers are compiled once.
    with (tmp_path / "main.cc").open("a") as main:
        main.writelines(f'#include "{suite}"\n' for suite in suites)
    program = cxx.build(tmp_path / "runner", tmp_path / "main.cc", optimise=False)
    layers = [layer.name for layer in (ROOT / "ns3-module/model").iterdir()]
    for name in (*layers, "link-calls", "routing-csma", "cycle", "duty-cycled-mac"):
        line = [program, f"--suite=wsn-{name}", "--verbose"]
        done = subprocess.run(line, capture_output=True, text=True, cwd=tmp_path)
        assert done.stdout.startswith(f"PASS wsn-{name}"), done.stdout + done.stderr


def test_random_runs_neither_abort_nor_hang():
    script = ROOT / "scripts/stress.py"
    done = subprocess.run([sys.executable, script, "--runs", "120"], capture_output=True, text=True)
    assert done.stdout.endswith("all in order\n"), done.stdout[-100:] + done.stderr[-2000:]
