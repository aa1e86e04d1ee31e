"""The services where nodes decide for themselves."""

import numpy as np
import pytest

import wsncosim
from support import assert_times_add_up, line, simulate
from wsncosim import analysis
from wsncosim.errors import InputError, ProtocolError

GRID = {"layout": "grid", "nodes": 16, "spacing_m": 6.5}
INTEL = {"positions": "data:intel-lab/mote_locs.txt", "root": 16}


#: How many times longer than on CSMA a hop may take.
SLOWER = {"csma": 1, "contikimac": 20, "tsch": 41}


@pytest.fixture(params=SLOWER)
def mac(request):
    return request.param


@pytest.fixture
def local(mac):
    return lambda agent, network, **options: simulate(
        agent, network, **{"mac": mac, "tree": "etx"} | options
    )


async def every_service(node):
    """Each function that it hands over depends on the order in which it is called."""
    seen, state = [], [float(node.id)]

    def act(answers):
        state[0] = state[0] / 3 + sum(
            value * (place + 1) for place, value in enumerate(answers.values())
        )
        return None if node.id % 5 == 4 else state[0]

    def hear(sender, value):
        state[0] = state[0] / 2 + value * sender

    for parallel in (False, True):
        await node.turns(act, hear, answer=lambda asker: state[0] + asker, parallel=parallel)
    seen += [state[0], await node.exchange(None if node.id == 3 else np.arange(40.0) * node.id)]
    seen.append(await node.collect(None if node.id == 2 else np.full(30 * node.id + 1, node.id)))
    seen.append(
        await node.aggregate(None if node.id == 5 else 1.0 + node.id, merge=lambda a, b: a / 3 + b)
    )
    seen.append(await node.feedback((np.int8(3), node.id)))
    seen.append(await node.scatter({id_: np.full(50, id_) for id_ in range(0, 16, 3)}))
    return seen


@pytest.mark.parametrize("packing", ["frame", "scalar"])
def test_each_service_returns_what_it_does_on_the_schedule(mac, packing):
    scheduled, run = (
        simulate(every_service, GRID, backend, mac=each, packing=packing)
        for backend, each in (("ideal", "scheduled"), ("ns3", mac))
    )
    assert run.results == scheduled.results
    columns = ["service", "offered", "delivered"]
    assert run.calls[columns].equals(scheduled.calls[columns])
    journeys = [
        each.journeys.sort_values(["service", "origin"]).hops.tolist() for each in (run, scheduled)
    ]
    assert journeys[0] == journeys[1]
    assert_times_add_up(run)

    gap = analysis.gap(run)
    assert np.allclose(gap[list(analysis.FRAME_PARTS)].sum(axis=1), gap.frames)
    assert np.allclose(gap[[f"{cause}_j" for cause in analysis.CAUSES]].sum(axis=1), gap.energy_j)
    asks = run.frames.query("kind == 'ask' and on_air")
    assert (
        gap.asking.sum() == asks.sender.count() + asks.query("hop != 'to sink'").reached.sum() > 0
    )


@pytest.mark.parametrize("name", ["collect", "pca", "sn-train-plane", "l1-dkmse", "rdiff-kmed"])
def test_an_algorithm_learns_the_same_as_on_the_schedule(mac, name):
    small = {"network.nodes": 16, "algorithm.epochs": 5} if name in ("collect", "pca") else {}
    scheduled, run = (
        wsncosim.run(name, overrides=small | {"radio.tree": "geometric", key: value})
        for key, value in (("radio.backend", "ideal"), ("radio.mac", mac))
    )
    figure = run.summary["task_metrics"][0]
    assert run.metrics[figure] == pytest.approx(scheduled.metrics[figure], rel=1e-12)
    assert run.metrics["delivery"] == 1


def test_groups_out_of_range_cannot_affect_each_other(local, mac):
    places = [[n, 6 * (n % 3) + 5000 * (n >= 6), 6 * (n // 3 % 2)] for n in range(12)]

    def near_traces(delay_s, size, calls, failures):
        async def agent(node):
            far = node.id >= 6
            for _ in range(calls if far else 20):
                await node.sleep(node.rng.random() * (delay_s if far else 0.1))
                node.record(heard=len(await node.exchange(bytes(size if far else 150))))
                if not far:
                    node.route(b"", to=5 - node.id)
                    await node.feedback(await node.aggregate(1) and 1)
            await node.sleep_until(200 * SLOWER[mac])

        tables = {"failures": failures, "stop": {"at_s": 150 * SLOWER[mac]}}
        tables["tsch"] = {"start_joined": True}
        run = local(agent, {"positions": places, "root": 0}, tables=tables, loss=0.2, fading_m=3)
        chosen = (
            run.frames.query("sender < 6"),
            run.intervals.query("node < 6"),
            run.records.query("node < 6"),
        )
        return [
            table.astype(str).sort_values(list(table.columns)).values.tolist() for table in chosen
        ]

    usual = near_traces(0.1, 10, 20, [])
    assert len(usual[2]) == 6 * 20
    assert near_traces(3, 700, 9, [{"at_s": 4, "node": 7}]) == usual


@pytest.mark.parametrize("seed", range(4))
def test_nothing_counts_twice_under_loss_deaths_and_cuts(local, mac, seed):
    async def agent(node):
        for call in range(25):
            await node.sleep(node.rng.random())
            if total := await node.aggregate(np.array([2**node.id, call])):
                present = set(range(16)) - set(total.missing)
                assert total.count == len(present)
                assert total.value.tolist() == [sum(2**n for n in present), call * len(present)]
            rows = await node.collect((node.id, call))
            assert all(row == (id_, call) for id_, row in (rows or {}).items())

    rng = np.random.default_rng(seed)
    span_s = 2, 30 * SLOWER[mac] ** 0.5
    failures = [{"at_s": rng.uniform(*span_s), "node": int(n)} for n in rng.choice(range(1, 16), 3)]
    failures += [{"at_s": rng.uniform(*span_s), "link": [n, n + 4]} for n in (0, 2, 5, 7)]
    run = local(agent, GRID | {"root": 0}, tables={"failures": failures}, seed=seed, loss=0.3)
    assert set(run.nodes.status) == {"finished", "dead"}
    assert len(run.tree) > 16
    assert run.journeys.arrived.sum() == run.calls.delivered.sum()
    assert run.journeys.query("not arrived").lost_at.notna().all()


@pytest.mark.parametrize(("loss", "least"), [(0.1, 0.995), (0.3, 0.98)])
def test_values_arrive_at_the_intel_lab_under_loss(local, mac, real_data, loss, least):
    async def agent(node):
        for size in (95, 95, 1000):
            await node.exchange(bytes(size))
            await node.aggregate(bytes(size), merge=max)
            await node.feedback(bytes(size))
            await node.collect(bytes(size))
            await node.scatter(dict.fromkeys(range(1, 55), bytes(size // 10)))
        await node.turns(lambda _: bytes(95), answer=lambda _: b"")

    calls = local(agent, INTEL, loss=loss).calls.groupby("service", observed=True)
    shares = calls.delivered.sum() / calls.offered.sum()
    assert shares.min() >= least


#: At 10% and at 30% loss: the frames that a model without collisions hands to the MAC, as a
#: multiple of the schedule's lossless packets. Broadcasts collide, and have the latter for both.
COLLISION_FREE = {
    "csma": {"exchange": (8.9, 8.9), "turns": (19, 19), "scatter": (1.7, 1.9)},
    "contikimac": {"exchange": (8.3, 8.3), "turns": (19, 19), "scatter": (1.7, 2.0)},
    "tsch": {"exchange": (7.2, 7.2), "turns": (19, 19), "scatter": (1.7, 1.8)},
}
ON_ANY_MAC = {"aggregate": (1.4, 1.5), "collect": (1.0, 1.1)}
MISSED = {("csma", "aggregate", 0.3): 1.67, ("contikimac", "scatter", 0.1): 1.53}


def handed_to_the_mac(frames):
    """Count up to four attempts in a row as one frame."""
    frames = frames.query("phase == 'main' and kind not in ('ack', 'strobe')")
    sent, keys = frames[frames.on_air], ["sender", "addressee", "kind", "message", "fragment"]
    alike = sent.groupby(keys, dropna=False, observed=True)
    begins = (alike.attempt.diff() != 1).to_numpy()[np.argsort(alike.ngroup(), kind="stable")]
    return np.ceil(np.bincount(begins.cumsum()) / 4).sum() + (~frames.on_air).sum()


@pytest.mark.parametrize("loss", [0.1, 0.3])
@pytest.mark.parametrize("service", ["exchange", "turns", "aggregate", "collect", "scatter"])
def test_collisions_cost_at_most_half_as_many_frames_again(
    local, mac, real_data, service, loss, request
):
    if ratio := MISSED.get((mac, service, loss)):
        request.applymarker(pytest.mark.xfail(strict=True, reason=f"{ratio} times the frames"))
    gap_s = {"csma": 100, "contikimac": 200, "tsch": 1000}[mac] * (5 if service == "turns" else 1)

    async def agent(node):
        for call in range(5):
            await node.sleep_until(gap_s * call)
            if service == "aggregate":
                await node.aggregate(bytes(95), merge=max)
                await node.feedback(bytes(95))
            elif service == "scatter":
                await node.scatter(dict.fromkeys(range(1, 55), b""))
            elif service == "turns":
                await node.turns(lambda _: bytes(95))
            else:
                await getattr(node, service)(bytes(95 * (service == "exchange")))

    least = simulate(agent, INTEL, "ideal", tree="etx").messages.packets.sum()
    tsch = {"start_joined": True, "broadcast_cells": service in ("exchange", "turns")}
    usual = (ON_ANY_MAC | COLLISION_FREE[mac])[service][loss == 0.3]
    run = local(agent, INTEL, loss=loss, tables={"tsch": tsch})
    assert "queue full" not in set(run.frames.fate)
    assert handed_to_the_mac(run.frames) <= 1.5 * usual * least


async def monitor(node, late=None):
    for epoch in range(4):
        await node.sleep_until(1000 * epoch + 60 * (node.id == late))
        await node.aggregate(1)
        await node.feedback(1)


def test_a_dead_leaf_is_missed_alone_and_waited_for_once(local, mac):
    run = local(monitor, line(5), tables={"failures": [{"at_s": 500, "node": 4}]})
    calls = run.calls.query("service == 'aggregate'")
    assert [list(missing) for missing in calls.missing] == [[], [4], [4], [4]]
    assert calls.duration_s.iloc[1] < 2.5 * SLOWER[mac]
    # After such a pause, ContikiMAC's phase locks are stale.
    assert calls.duration_s.iloc[2:].max() < (10 if mac == "contikimac" else 0.1 * SLOWER[mac])


def test_a_dead_leaf_at_the_intel_lab_delays_one_call_by_under_ten_periods(local, mac, real_data):
    intact = local(monitor, INTEL)
    leaf = intact.nodes.nlargest(1, "depth").iloc[0]
    run = local(monitor, INTEL, tables={"failures": [{"at_s": 500, "node": int(leaf.node)}]})
    hop_s = {"csma": 0.01, "contikimac": 0.125, "tsch": 0.31}[mac]
    period_s = 2 * ((run.neighbors.node == leaf.parent).sum() + 1) * hop_s
    calls, usual = (each.calls.query("service == 'aggregate'") for each in (run, intact))
    late = (calls.duration_s - usual.duration_s).to_numpy() / period_s
    assert [list(missing) for missing in calls.missing] == [[]] + [[leaf.node]] * 3
    assert late[1] < 10
    assert late[2:].max() < 2


@pytest.mark.parametrize("seed", [1, 2, 12])
def test_a_parent_that_was_given_up_in_one_call_is_still_asked_in_the_next(seed, real_data):
    async def agent(node):
        await node.aggregate(bytes(10_900), merge=max)
        await node.feedback(bytes(10_900))

    scenario = {"network": INTEL, "radio": {"mac": "csma", "loss": 0.3}}
    run = wsncosim.run(scenario, agent=agent, seed=seed, overrides={"traces.level": "summary"})
    assert run.metrics["delivery"] >= 0.98


def test_a_former_parent_stops_waiting_for_a_child_that_has_left(local, real_data):
    async def agent(node):
        await node.aggregate(1)

    run = local(agent, INTEL)
    parents = run.nodes.set_index("node").parent
    asks = run.frames.query("kind == 'ask'")
    assert (parents[asks.addressee].to_numpy() == asks.sender.to_numpy()).all()


def test_all_agents_end_after_the_root_has_died(local):
    run = local(monitor, GRID | {"root": 0}, tables={"failures": [{"at_s": 500, "node": 0}]})
    assert run.nodes.status.tolist() == ["dead"] + ["finished"] * 15
    assert run.duration_s - run.summary["setup_s"] < 3500


def test_a_late_node_is_waited_for(local):
    assert local(monitor, GRID, tables={"algorithm": {"late": 15}}).metrics["delivery"] == 1


@pytest.mark.parametrize("asks", [False, True])
def test_a_subtree_that_misses_the_last_decision_joins_the_next_phase(local, asks, monkeypatch):
    from wsncosim.layouts import Part
    from wsncosim.services.local.caller import Caller

    post = Caller.post

    def drop(caller, part, to, message, **options):
        lost = part == Part.DOWN and caller.number == 1 and caller.call == 5
        post(caller, part, to, (b"", 0) if lost else message, **options)

    async def agent(node):
        with node.phase("learn"):
            for step in range(3 if not asks else 10):
                await node.aggregate(1)
                done = await node.feedback(step == 2)
                if done or (done is None and asks and await node.rejoin() != "learn"):
                    break
        with node.phase("upload"):
            return await node.collect(step)

    monkeypatch.setattr(Caller, "post", drop)
    run = local(agent, line(4))
    assert list(run.calls.missing[5]) == [2, 3]
    assert run.results[0] == dict.fromkeys("0123", 2)


def test_a_node_whose_agent_has_returned_still_relays(local):
    async def agent(node):
        if node.id == 1:
            return None
        return [await node.exchange(node.id), await node.aggregate(1), await node.feedback(7)]

    results = local(agent, line(4)).results
    assert results[0] == [{}, [3, 3, [1]], 7]
    assert results[2] == [{"3": 3}, None, 7]


def test_a_silent_node_sends_one_frame_an_exchange(local):
    async def agent(node):
        for _ in range(10):
            await node.sleep_until(node.now // 50 * 50 + 50)
            await node.exchange(None)

    frames = local(
        agent, line(2), tree="none", tables={"tsch": {"broadcast_cells": True}}
    ).frames.query("phase == 'main' and kind != 'strobe'")
    assert frames.kind.value_counts()["notice"] == 20
    assert len(frames) == 20


def test_no_node_runs_far_ahead_of_its_parent(local, mac):
    async def agent(node):
        for call in range(200):
            node.record(call=call)
            await node.aggregate(1)
            await node.sleep(0.2 * SLOWER[mac] * node.is_root)

    run = local(agent, line(4))
    calls = run.records.pivot_table("call", "time_s", "node").ffill()
    assert 16 <= calls.diff(axis=1).max(axis=None) <= 32
    assert run.metrics["delivery"] == 1


def test_a_relay_in_collect_sends_rows_on_in_small_chunks(local):
    async def agent(node):
        return len(await node.collect(bytes(200)) or ())

    run = local(agent, line(20))
    assert run.results[0] == 20
    assert run.messages.packets.max() == 8


def test_agents_that_differ_without_a_loss_are_refused(local):
    async def agent(node):
        await (node.collect(1) if node.id else node.aggregate(1))

    with pytest.raises(ProtocolError, match=r"calls collect.*others call aggregate"):
        local(agent, line(3))


def test_an_agent_that_needs_one_duration_for_all_is_refused():
    with pytest.raises(InputError, match="shed_scores needs"):
        wsncosim.run("pca", overrides={"radio.mac": "csma", "algorithm.shed_scores": True})


def test_calls_that_only_cut_off_nodes_go_on_with_are_not_due(local):
    async def agent(node):
        for step in range(50):
            await node.aggregate(1)
            if await node.feedback(step == 4):
                return

    run = local(
        agent, line(4), tables={"failures": [{"at_s": 0, "link": [2, 3]}]}, tree="geometric"
    )
    assert len(run.calls) == 10
    assert run.metrics["delivery"] == 0.75
