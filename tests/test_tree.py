"""The tree protocol, batteries and failures."""

from itertools import pairwise

import numpy as np
import pytest
from scipy.sparse.csgraph import shortest_path
from scipy.spatial.distance import cdist

import wsncosim
from support import assert_times_add_up, both_backends, line, simulate

INTEL = {"positions": "data:intel-lab/mote_locs.txt", "exclude": [5, 15], "root": 16}
FIELD = {"layout": "random", "nodes": 40, "spacing_m": 4.5}


async def monitor(node, epochs=12):
    """Each node adds a bit of its own, so the sum tells who is in it, and how often."""
    absent = []
    for epoch in range(epochs):
        await node.sleep_until(30 * epoch, radio_off=True)
        bits = np.zeros(8, np.uint16)
        bits[node.id // 8] = 4 ** (node.id % 8)
        if total := await node.aggregate(bits):
            counts = [
                0 if total.value is None else int(total.value[n // 8]) >> 2 * (n % 8) & 3
                for n in range(64)
            ]
            assert max(counts) <= 1
            assert sum(counts) == total.count
            assert not any(counts[id_] for id_ in total.missing)
            absent.append(total.missing)
    return absent


def distances(run):
    points = run.nodes[["x_m", "y_m"]].to_numpy()
    return cdist(points, points)


@pytest.mark.parametrize("seed", range(3))
def test_the_hop_tree_finds_the_shortest_paths(seed):
    run = simulate(monitor, FIELD, seed=seed, tree="hops", channel="disk")
    hops = shortest_path(distances(run) <= 10, unweighted=True, indices=0)
    assert np.mean(run.nodes.depth == hops) >= 0.95


def test_etx_goes_around_poor_links_that_the_hop_count_would_not(tmp_path):
    """From node 0 to node 1 lead twelve fair hops, of ETX 1.25 each, and 13 perfect ones."""
    ways = {0.895: [0, *range(2, 13), 1], 1: [0, *range(13, 25), 1]}
    links = [(*pair, pdr) for pdr, way in ways.items() for pair in pairwise(way)]
    path = tmp_path / "links.txt"
    path.write_text("".join(f"{a} {b} {pdr}\n{b} {a} {pdr}\n" for a, b, pdr in links))

    def short_ways(tree):
        options = {"tree": tree, "channel": "measured", "links": str(path)}
        runs = (simulate(monitor, {"root": 0}, seed=seed, **options) for seed in range(10))
        return sum(run.nodes.set_index("node").parent[1] == 12 for run in runs)

    assert short_ways("etx") == 0
    assert short_ways("hops") >= 5  # One unlucky estimate of over 2 makes it the longer way.


def test_set_up_and_upkeep_are_real_frames_priced_as_their_own_cause():
    run = simulate(monitor, FIELD, tree="etx")
    upkeep = run.frames.query("purpose == 'upkeep'")
    assert set(upkeep.query("time_s < 0").kind) == {"beacon", "join", "join reply", "ack"}
    assert set(upkeep.query("time_s < 0").phase) == {"setup"}
    assert set(upkeep.query("time_s > 0").phase) == {"upkeep"}
    listening_j = 40 * run.summary["setup_s"] * 56.4e-3
    assert run.metrics["setup_energy_j"] == pytest.approx(listening_j, rel=0.01)
    assert run.nodes.packets.sum() == 12 * (2 * 40 - 1)
    # A leaf beacons only when Trickle says so, which is ever more rarely.
    leaves = upkeep[(upkeep.kind == "beacon") & ~upkeep.sender.isin(run.nodes.parent)].time_s
    assert leaves.lt(0).sum() > 3 * leaves.between(0, 100).sum() > 3 * leaves.gt(230).sum()


def test_a_large_idle_network_keeps_its_tree():
    """Without data, children must show themselves in the windows, which must not choke on that."""

    async def idle(node):
        await node.sleep(1500, radio_off=True)
        await node.aggregate(1)

    network = {"layout": "office", "nodes": 200, "spacing_m": 4.5}
    run = simulate(idle, network, tree="etx", tables={"traces": {"level": "summary"}})
    assert run.metrics["delivery"] == 1
    assert run.tree.query("time_s > 0").parent.notna().all()


@pytest.mark.parametrize("tree", ["etx", "geometric"])
def test_children_are_capped(tree):
    run = simulate(
        monitor, {"layout": "grid", "nodes": 25, "spacing_m": 3}, tree=tree, max_children=2
    )
    assert run.nodes.parent.value_counts().max() == 2
    assert run.summary["unreachable"] == []


def test_discovered_neighbours_are_symmetric_and_follow_the_channel():
    run = simulate(monitor, {**FIELD, "graph": "discovered"}, tree="etx")
    found = np.zeros((40, 40), bool)
    found[run.neighbors.node, run.neighbors.neighbor] = True
    distance = distances(run) + 99 * np.eye(40)
    assert (found == found.T).all()
    assert found[distance < 9.5].mean() > 0.98
    assert found[distance > 10].any()
    assert not found[distance > 13].any()


@both_backends
def test_unreachable_nodes_are_named(backend):
    network = {"positions": [[0, 0, 0], [1, 6, 0], [7, 60, 0], [8, 66, 0]]}
    run = simulate(monitor, network, backend, tree="etx")
    assert run.summary["unreachable"] == [7, 8]
    assert "Without a route to the root at the end: nodes 7, 8." in run.summary["notes"]
    assert set(map(tuple, run.results[0])) == {(7, 8)}


def test_intel_lab_delivers_with_radios_on_under_one_per_cent(real_data):
    short = {"algorithm.train_epochs": 30, "traces.level": "summary"}
    metrics = wsncosim.run("intel-lab", overrides=short).metrics
    assert metrics["delivery"] >= 0.99
    assert metrics["duty_cycle"] < 0.01


def test_intel_lab_delivers_under_shadowing(real_data):
    tables = {"algorithm": {"epochs": 30}, "traces": {"level": "summary"}}
    runs = [
        simulate(monitor, INTEL, tables=tables, seed=s, tree="etx", shadowing_db=4)
        for s in range(10)
    ]
    assert np.mean([run.metrics["delivery"] for run in runs]) >= 0.97


def busiest_relay(run):
    parents = dict(zip(run.nodes.node, run.nodes.parent, strict=True))
    below = dict.fromkeys(parents, 0)
    for node in parents:
        while node != run.summary["root"]:
            below[node] += 1
            node = parents[node]
    return max(below, key=below.get)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("tree", ["etx", "hops"])
def test_all_contribute_again_within_five_epochs_of_the_busiest_relays_death(real_data, tree, seed):
    victim = busiest_relay(
        simulate(monitor, INTEL, seed=seed, tree=tree, tables={"algorithm": {"epochs": 2}})
    )
    tables = {"failures": [{"at_s": 50 + 7 * seed, "node": int(victim)}]}
    run = simulate(monitor, INTEL, tables=tables, seed=seed, tree=tree)
    absent = run.results[16]
    first = next(epoch for epoch, missing in enumerate(absent) if missing)
    assert len(absent[first]) > 10
    assert absent[first + 4 :] == [[victim]] * (8 - first)
    assert run.radio.query("phase == 'repair'").energy_j.sum() > 0
    assert_times_add_up(run)


@pytest.mark.parametrize("seed", range(3))
def test_a_cut_ring_is_routed_around_the_other_way_without_a_lasting_loop(seed):
    ring = 15 * np.exp(2j * np.pi * np.arange(12) / 12)
    network = {"positions": [[n, z.real, z.imag] for n, z in enumerate(ring)]}
    tables = {"failures": [{"at_s": 40, "link": [0, 1]}]}
    run = simulate(monitor, network, tables=tables, seed=seed, tree="etx", channel="disk")
    assert run.results[0][2]
    assert run.results[0][7:] == [[]] * 5
    assert run.tree.groupby("node").parent.last()[1] == 2


def test_a_fading_link_is_left(tmp_path):
    rows = [("00:00", a, b, 1.0) for a in range(3) for b in range(3) if a != b]
    rows += [("02:00", a, b, 0.15 if {a, b} == {0, 2} else 1.0) for _, a, b, _ in rows]
    (tmp_path / "trace.k7").write_text(
        '{"channels": [26]}\ndatetime,src,dst,channel,mean_rssi,pdr,tx_count\n'
        + "".join(f"2018-01-11T00:{at},{a},{b},26,-70,{pdr},100\n" for at, a, b, pdr in rows)
    )
    radio = {"channel": "measured", "links": str(tmp_path / "trace.k7"), "tree": "etx"}
    parents = (
        simulate(monitor, {}, tables={"algorithm": {"epochs": 30}}, **radio)
        .tree.query("node == 2")
        .parent
    )
    assert (parents.iloc[0], parents.iloc[-1]) == (0, 1)


@both_backends
def test_an_empty_battery_ends_its_node_at_the_right_instant(backend):
    async def agent(node):
        await node.sleep(1000, radio_off=True)
        left = node.energy_left_j
        await node.sleep(10 * node.id)
        return left

    run = simulate(agent, line(3), backend, tree="none", battery_j=0.5, mains=[2])
    waking_j = 3 * (426e-6 * 1e-3)
    expected_s = 1000.001 + (0.5 - 1000 * 60e-6 - waking_j) / 56.4e-3
    assert run.nodes.died_s[1] == pytest.approx(expected_s, abs=1e-8)
    assert run.nodes.energy_j[1] == pytest.approx(0.5, abs=1e-9)
    assert run.nodes.status.tolist() == ["finished", "dead", "finished"]
    assert run.results == {0: pytest.approx(0.44), 1: None, 2: None}
    assert_times_add_up(run)


@both_backends
def test_deaths_and_partition_are_timed_and_survivors_go_on(backend):
    failures = [{"at_s": 45, "node": 4}, {"at_s": 100, "node": 2}]
    run = simulate(monitor, line(5), backend, tables={"failures": failures})
    assert (run.metrics["first_death_s"], run.metrics["partition_s"]) == (None, 100)
    assert run.results[0][:5] == [[], [], [4], [4], [2, 3, 4]]
    assert_times_add_up(run)


@both_backends
def test_a_run_ends_at_a_set_time_or_at_the_first_death(backend):
    async def for_ever(node):
        while True:
            await node.aggregate(1)
            await node.sleep(10, radio_off=True)

    timed = simulate(for_ever, line(3), backend, tables={"stop": {"at_s": 20.7}})
    assert timed.duration_s == 20.7
    assert set(timed.nodes.status) == {"stopped"}
    drained = simulate(
        for_ever, line(3), backend, tables={"stop": {"first_death": True}}, battery_j=0.1
    )
    assert drained.nodes.status.value_counts().to_dict() == {"stopped": 2, "dead": 1}
    assert drained.duration_s == pytest.approx(drained.metrics["first_death_s"], abs=0.01)
    assert_times_add_up(timed)
    assert_times_add_up(drained)


def test_thirty_simulated_days():
    async def hourly(node):
        for hour in range(30 * 24):
            await node.sleep_until(3600 * (hour + 1), radio_off=True)
            await node.aggregate(1)

    run = simulate(hourly, line(3), tree="etx", tables={"traces": {"level": "summary"}})
    assert run.duration_s > 30 * 86_400
    assert run.metrics["delivery"] == 1
    assert_times_add_up(run)


@pytest.mark.parametrize("seed", range(1, 7))
def test_nodes_that_are_cut_off_together_end_without_a_loop(seed):
    async def agent(node):
        await node.sleep(300)
        return node.depth

    grid = {"layout": "grid", "nodes": 25, "spacing_m": 7}
    failures = {"failures": [{"at_s": 15, "node": node} for node in (1, 5, 6)]}
    radio = {"mac": "csma", "tree": "etx", "loss": 0.6, "probing_s": 5}
    run = simulate(agent, grid, tables=failures, seed=seed, **radio)
    assert {run.results[node] for node in range(1, 25)} == {None}
