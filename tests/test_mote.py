"""The processor, the sensor, the board, batteries and harvesting."""

import numpy as np
import pytest

import wsncosim
from support import both_backends, line, simulate
from wsncosim import analysis
from wsncosim.errors import InputError, ProtocolError
from wsncosim.report.replay import Replay

MACS = ["scheduled", "csma", "contikimac", "tsch"]
PARTS = ["radio_energy_j", "cpu_energy_j", "sensor_energy_j", "board_energy_j"]
SMALL = {"network.nodes": 9, "algorithm.epochs": 20}
#: By the data sheets at 3 V: the seconds and joules of a million operations, and the microamperes
#: of the whole mote asleep.
BY_HAND = {
    "telosb": (300 / 3.9, 300 / 3.9 * 3 * 1.7974e-3, 20 + 5.1),
    "iotlab-m3": (55 / 72, 55 / 72 * 3 * 30.475e-3, 0.02 + 25),
    "firefly": (55 / 16, 55 / 16 * 3 * 7e-3, 1.3),
    "cc2650": (55 / 48, 55 / 48 * 3 * 2.9e-3, 10),
    "nrf52840": (3 / 64, 3 / 64 * 3 * 3.3e-3, 3.16),
}


def alone(agent, backend="ns3", stop_s=None, battery_j=None, **mote):
    tables = {"mote": mote, "stop": {"at_s": stop_s}}
    return simulate(agent, line(1), backend, tables=tables, tree="none", battery_j=battery_j)


async def sleeper(node):
    await node.sleep(1e9, radio_off=True)


@both_backends
@pytest.mark.parametrize("platform", BY_HAND)
def test_operations_a_reading_and_an_idle_day_by_hand(backend, platform):
    async def agent(node):
        marks = [(node.now, node.energy_used_j, node.energy_left_j)]
        for step in (
            lambda: node.compute(flops=1e6),
            node.sense,
            lambda: node.sleep(86_400, radio_off=True),
        ):
            await step()
            marks.append((node.now, node.energy_used_j, node.energy_left_j))
        return np.diff(marks, axis=0)

    run = alone(agent, backend, battery_j=100, platform=platform)
    seconds, used, left = np.transpose(run.results[0])
    computing_s, computing_j, floor_ua = BY_HAND[platform]
    reading_j = 0.32 * 0.55e-3 * 3
    assert seconds == pytest.approx([computing_s, 0.32, 86_400])
    assert used == pytest.approx([computing_j, reading_j, 0] + seconds * floor_ua * 3e-6)
    assert -left == pytest.approx(used)
    assert run.metrics["energy_j"] == pytest.approx(used.sum())
    assert run.metrics["sensor_energy_j"] == pytest.approx(reading_j)
    assert analysis.breakdown(run).energy_j["computing"] == pytest.approx(computing_j)


@pytest.mark.parametrize("mac", MACS)
def test_the_parts_add_up_and_leave_the_battery(mac):
    mote = {"mote.platform": "telosb", "mote.battery": "2xAA"}
    run = wsncosim.run("collect", overrides=SMALL | mote | {"radio.mac": mac})
    nodes, gap = run.nodes, analysis.gap(run)
    assert (nodes[PARTS] > 0).all(axis=None)
    np.testing.assert_allclose(nodes[PARTS].sum(axis=1), nodes.energy_j)
    np.testing.assert_allclose(gap.groupby("node").energy_j.sum(), nodes.energy_j)
    np.testing.assert_allclose(gap[[f"{c}_j" for c in analysis.CAUSES]].sum(axis=1), gap.energy_j)
    leaked_j = 8e-6 * 3 * run.duration_s
    np.testing.assert_allclose(2400 * 3.6 * 3 - nodes.left_j, nodes.energy_j + leaked_j, rtol=1e-6)
    assert run.metrics["lifetime_s"] == pytest.approx(analysis.lifetimes(run).iloc[0])
    assert run.work.readings.sum() == 9 * 20


def test_without_a_platform_work_is_counted_and_can_be_priced_later():
    async def agent(node):
        await node.compute(flops=1000 * (node.id + 1))
        await node.sense()
        await node.sleep_until(10, radio_off=True)
        await node.aggregate(1.0)
        if node.is_root:
            await node.compute(flops=1e12, sink=True)

    plain, telosb = (
        simulate(agent, line(3), tables={"mote": mote}) for mote in ({}, {"platform": "telosb"})
    )
    assert plain.metrics["energy_j"] == pytest.approx(telosb.metrics["radio_energy_j"])
    assert "cpu_energy_j" not in plain.metrics
    assert plain.work.flops.tolist() == [1000, 2000, 3000]
    priced = analysis.reprice(plain, platform="telosb")
    assert priced.energy_j == pytest.approx(telosb.metrics["energy_j"])
    assert "1,000,000,000,000 operations are free" in " ".join(telosb.summary["assumptions"])


@both_backends
def test_tasks_share_one_processor_and_work_that_is_cut_short_counts_in_part(backend):
    async def work(node):
        await node.compute(flops=13_000)
        return node.now

    async def agent(node):
        tasks = [node.spawn(work(node)) for _ in range(3)]
        await node.sleep(2.5, radio_off=True)
        tasks[2].cancel()
        return [await task for task in tasks]

    run = alone(agent, backend, platform="telosb")
    assert run.results[0] == [pytest.approx(1), pytest.approx(2), None]
    assert run.work.flops.sum() == pytest.approx(2.5 * 13_000)


@both_backends
def test_computing_empties_a_battery_at_the_very_time(backend):
    async def agent(node):
        await node.compute(flops=1e9)

    run = alone(agent, backend, battery_j=1, platform="telosb")
    assert run.metrics["first_death_s"] == pytest.approx(1 / (3 * (1.8 + 0.02 + 0.0025) / 1e3))
    assert run.metrics["energy_j"] == pytest.approx(1)


def test_a_platform_brings_its_radio_unless_one_is_named(tmp_path):
    (tmp_path / "board.toml").write_text(
        'radio = "cc2538"\nactive_ma = 5\nclock_mhz = 8\ncycles_per_flop = 80\nram_bytes = 4096'
    )
    base = SMALL | {"radio.backend": "ideal", "mote.platform": tmp_path / "board.toml"}
    own, named = (
        wsncosim.run("collect", overrides=base | more) for more in ({}, {"radio.profile": "cc2420"})
    )
    assert (own.profile.name, named.profile.name) == ("cc2538", "cc2420")
    assert own.scenario["radio"]["profile"] == "cc2538"
    vary = {"mote.platform": ["telosb", "nrf52840"]}
    overrides = SMALL | {"radio.backend": "ideal"}
    sweep = wsncosim.sweep("collect", tmp_path / "sweep", vary=vary, seeds=1, overrides=overrides)
    direct = wsncosim.run("collect", overrides=overrides | {"mote.platform": "nrf52840"})
    assert sweep.results.energy_j.iloc[1] == direct.metrics["energy_j"]


def test_a_run_says_what_does_not_fit():
    async def agent(node):
        await node.compute(flops=1, memory_bytes=11_000)

    notes = [
        " ".join(alone(agent, platform=name).summary["notes"]) for name in ("telosb", "cc2650")
    ]
    assert "holds up to 11,000 bytes" in notes[0]
    assert "bytes" not in notes[1]
    with pytest.raises(InputError, match=r"sensing of telosb.*epoch_s = "):
        wsncosim.run(
            "collect",
            overrides=SMALL
            | {"network.nodes": 1, "algorithm.epoch_s": 0.3, "mote.platform": "telosb"},
        )


def test_work_must_be_awaited():
    async def agent(node):
        node.compute(flops=10)

    with pytest.raises(ProtocolError, match="compute without 'await'"):
        alone(agent)


@pytest.mark.parametrize("mac", MACS)
def test_a_short_run_foresees_the_first_empty_battery(mac):
    battery_j = {"scheduled": 5, "csma": 200, "contikimac": 30, "tsch": 50}[mac]
    base = {"network.nodes": 9, "radio.mac": mac, "traces.level": "summary"}
    base |= {"mote.platform": "telosb", "radio.battery_j": battery_j, "stop.first_death": True}
    short, whole = (
        wsncosim.run("collect", overrides=base | {"algorithm.epochs": epochs}).metrics
        for epochs in (40, 5000)
    )
    assert short["first_death_s"] is None
    assert whole["lifetime_s"] == whole["first_death_s"] > 2 * 40 * 30
    assert short["lifetime_s"] == pytest.approx(whole["first_death_s"], rel=0.1)
    assert short["lifetime_s"] <= short["share_lost_s"]


def test_the_time_until_a_share_is_dead_or_cut_off():
    async def agent(node):
        await node.sleep(100, radio_off=True)

    failures = [{"at_s": 10, "node": 4}, {"at_s": 20, "node": 2}]
    times = [
        simulate(
            agent, line(5), "ideal", tables={"failures": failures, "mote": {"lost_share": share}}
        ).metrics["share_lost_s"]
        for share in (0.2, 0.6, 0.8)
    ]
    assert times == [10, 20, None]


def test_the_report_gives_the_lifetime_in_other_sleep_modes(tmp_path):
    base = SMALL | {"mote.battery": "2xaa"}
    run, idle = (
        wsncosim.run("collect", overrides=base | {"radio.sleep_mode": mode})
        for mode in (None, "idle")
    )
    modes = analysis.lifetimes_by_sleep_mode(run)
    assert modes["power_down"] == pytest.approx(run.metrics["lifetime_s"])
    assert modes["idle"] == pytest.approx(idle.metrics["lifetime_s"], rel=0.02)
    from wsncosim.report import write_report

    assert "in power_down" in write_report(run, tmp_path / "report.html").read_text()


# Harvesting


def test_a_node_browns_out_and_starts_again_on_time():
    async def agent(node):
        node.record(start=node.now, fresh=len(node.data))
        node.data.append(1)
        await node.sleep(1e9)

    scenario = {
        "network": line(1),
        "radio": {"tree": "none", "mac": "csma", "battery_j": 2, "clock_drift_ppm": 0},
        "mote": {"harvest_mw": 6.4, "initial_j": 1, "restart_j": 0.5},
        "stop": {"at_s": 250},
    }
    run = wsncosim.run(scenario, agent=agent, data=lambda study: [[]])
    charging_s = 0.5 / 6.4e-3
    assert run.metrics["first_death_s"] == pytest.approx(1 / 0.05, abs=0.01)
    assert run.records.start.tolist() == pytest.approx(
        [0, 20 + charging_s, 30 + 2 * charging_s], abs=0.01
    )
    assert not run.records.fresh.any()
    assert run.nodes.restarts.tolist() == [2]
    assert run.outages.dead.tolist() == [True, False, True, False, True]
    assert run.outages.time_s.diff()[1:].tolist() == pytest.approx([charging_s, 10] * 2, abs=0.01)
    assert Replay(run).data()["outages"] == [
        [s, 0, n % 2] for n, s in enumerate((4, 19, 21, 37, 39), 1)
    ]


@pytest.mark.parametrize("seed", range(12))
def test_charge_is_conserved(seed, tmp_path):
    draw = np.random.default_rng(seed)
    mac = MACS[seed % 4]
    usual_mw = {"scheduled": 0.3, "csma": 50, "contikimac": 1.5, "tsch": 2}[mac]
    times, powers = np.arange(0, 3000, 300), usual_mw * draw.choice([0, 0, 1, 6], 10)
    powers[0] = max(6 * usual_mw, 70)
    lines = [f"{time},{power}" for time, power in zip(times, powers, strict=True)]
    (tmp_path / "sun.csv").write_text("\n".join(["time_s,power_mw", *lines]))
    capacity_j = usual_mw * draw.uniform(0.1, 0.4)
    initial_j = capacity_j * draw.uniform(0.5, 1)

    async def agent(node):
        while True:
            await node.compute(flops=node.rng.integers(5000))
            await node.sleep(10 - node.now % 10, radio_off=True)
            assert 0 <= node.energy_left_j <= capacity_j
            await node.aggregate(1)

    mote = {"platform": "telosb", "initial_j": initial_j, "harvest_mw": tmp_path / "sun.csv"}
    tables = {"mote": mote, "stop": {"at_s": 3000}, "tsch": {"start_joined": True}}
    run = simulate(
        agent, line(4), tables=tables, seed=seed, mac=mac, battery_j=capacity_j, tree="etx"
    )
    nodes = run.nodes
    harvested_j = (powers.sum() * 300 + powers[0] * run.summary["setup_s"]) / 1000
    np.testing.assert_allclose(nodes.harvested_j, harvested_j)
    balance = initial_j + nodes.harvested_j - nodes.energy_j - nodes.spilled_j
    np.testing.assert_allclose(nodes.left_j, balance, atol=1e-6 * harvested_j)
    assert (nodes.spilled_j > 0).any()


@pytest.mark.parametrize("mac", MACS)
@pytest.mark.parametrize("mains", [[0], []])
def test_after_a_dark_spell_the_right_readings_arrive_again(mac, mains, tmp_path):
    (tmp_path / "sun.csv").write_text("Time (s);Power (mW)\n0;100\n300;0\n6000;100\n")
    battery_j = {"scheduled": 0.4, "csma": 5, "contikimac": 2, "tsch": 5}[mac]
    base = {"network.nodes": 9, "algorithm.epochs": 260, "radio.mac": mac}
    dark = {"radio.battery_j": battery_j, "mote.harvest_mw": tmp_path / "sun.csv"}
    run = wsncosim.run("collect", overrides=base | dark | {"radio.mains": mains})
    intact = wsncosim.run(
        "collect", overrides=base | {"radio.mac": "scheduled", "radio.backend": "ideal"}
    )
    assert run.nodes.restarts.tolist() == [1 - len(mains)] + [1] * 8
    assert set(run.nodes.status) == {"finished"}
    got, due = (each.records.set_index("epoch").readings for each in (run, intact))
    for epoch in range(245, 260):
        assert list(got[epoch]) == list(due[epoch])
    assert 0.2 < run.metrics["delivery"] < 0.9


def test_a_run_without_a_stop_ends_though_its_agents_never_do():
    run = simulate(
        sleeper, line(1), tables={"mote": {"harvest_mw": 1}}, tree="none", mac="csma", battery_j=1
    )
    assert "started 100 times" in " ".join(run.summary["notes"])


@pytest.mark.parametrize(
    ("overrides", "cause"),
    [
        ({"mote.platform": "telos"}, "Did you mean 'telosb'"),
        ({"mote.battery": "aa"}, "no battery 'aa'"),
        ({"mote.battery": "cr2032", "radio.battery_j": 3}, "not both"),
        ({"mote.harvest_mw": 1}, "needs mote.battery"),
        ({"radio.battery_j": 3, "mote.initial_j": 4}, "holds 3 J"),
        (
            {"radio.battery_j": 3, "mote.harvest_mw": 1, "radio.backend": "ideal"},
            "harvest_mw needs",
        ),
    ],
)
def test_mistakes(overrides, cause):
    with pytest.raises(InputError, match=cause):
        wsncosim.run("collect", overrides=overrides)


# The wired sink


@pytest.mark.parametrize(("backend", "mac"), [("ideal", "scheduled")] + [("ns3", m) for m in MACS])
def test_a_wired_sink_takes_no_frames(backend, mac):
    async def agent(node):
        for _ in range(6):
            results = [
                await node.collect(np.full(100, node.id, np.float32)),
                await node.aggregate(1.0),
                await node.feedback(3.0),
                await node.scatter(dict.fromkeys(range(4), 2.0)),
            ]
        return results

    def load(study, loads):
        one = wsncosim.Size.of(1.0)
        row = wsncosim.Size.vector(100)
        return 6 * (
            loads.collect(row) + loads.aggregate(one) + loads.feedback(one) + loads.scatter(one)
        )

    radio, wired = (
        simulate(agent, line(4), backend, load=load, mac=mac, sink=sink)
        for sink in ("radio", "wired")
    )
    assert wired.results == radio.results
    assert wired.metrics["delivery"] == 1
    assert radio.frames.hop.str.contains("sink").any()
    assert not wired.frames.hop.str.contains("sink").any()
    if backend == "ideal":
        assert wired.nodes.packets.tolist() == wired.nodes.model_packets.tolist()


@both_backends
def test_the_consumption_over_time_holds_the_work_in_hand(backend):
    async def agent(node):
        for _ in range(node.id + 1):
            await node.compute(flops=1e5)
        await sleeper(node)

    tables = {"mote": {"platform": "telosb"}, "stop": {"at_s": 40}}
    run = simulate(agent, line(3), backend, tables=tables, tree="none")
    time_s, joules = run.table("consumption").to_numpy().T
    million_s, million_j, asleep_ua = BY_HAND["telosb"]
    working_s = sum(np.minimum(time_s, count * million_s / 10) for count in (1, 2, 3))
    by_hand = working_s * million_j / million_s + 3 * time_s * 3 * asleep_ua / 1e6
    assert len(time_s) > 50
    assert joules == pytest.approx(by_hand, rel=1e-3)
