"""Loss, deaths and stops never flatter a figure, in any built-in algorithm."""

import numpy as np
import pytest

import wsncosim
from support import both_backends, line, simulate

NETWORK = {"layout": "grid", "nodes": 9, "spacing_m": 7}
MONITOR = {"epochs": 12, "train_epochs": 27}
PCA = {"name": "pca", "components": 2, "max_iterations": 3, **MONITOR}
EXAMPLES, STREAMS = {"per_node": 12, "test": 200}, {"samples": 30}
#: Each built-in algorithm, small, with its data.
ALGORITHMS = {
    "collect": ({"name": "collect", "epochs": 12}, {"missing": 0.1}),
    "pca-aggregation": ({"name": "pca-aggregation", "components": 2, **MONITOR}, {}),
    "pca": (PCA, {}),
    "subspace": (PCA | {"solver": "subspace"}, {}),
    "hybrid": (PCA | {"basis": "hybrid"}, {}),
    **{
        use: (PCA | {"variant": "improved", "application": use}, {})
        for use in ("compress", "classify", "detect")
    },
    "sn-train": ({"name": "sn-train", "sweeps": 3}, {}),
    "sn-central": ({"name": "sn-central"}, {}),
    **{
        name: ({"name": name}, EXAMPLES)
        for name in ("l1-dkmse", "l1-dkmse-pp", "l1-ckmse", "csvm", "dpsvm", "dkls")
    },
    "ndsvm": ({"name": "ndsvm", "rounds": 5}, EXAMPLES),
    "rdiff-kmed": ({"name": "rdiff-kmed"}, STREAMS),
    "ce-rdiff-kmed": ({"name": "ce-rdiff-kmed", "variant": "improved"}, STREAMS),
    "dkm": ({"name": "dkm", "max_iterations": 30}, STREAMS),
}
#: The figures that are scored at the sink, with +1 where more is better.
AT_THE_SINK = {
    "retained_variance": 1,
    "mse": -1,
    "confirmed": 1,
    "accuracy": 1,
    "detection_rate": 1,
    "false_alarm_rate": -1,
    "delivery": 1,
}
each_algorithm = pytest.mark.parametrize("name", ALGORITHMS)


def run(name, seed=1, loss=0.0, **tables):
    algorithm, data = ALGORITHMS[name]
    radio = {"backend": "ideal", "loss": loss}
    scenario = {"network": NETWORK, "radio": radio, "algorithm": algorithm, "data": data, **tables}
    return wsncosim.run(scenario | {"traces": {"level": "summary"}}, seed=seed)


def during_a_call(whole, rng, phase=None):
    calls = whole.calls if phase is None else whole.calls.query("phase == @phase")
    call = calls.iloc[rng.integers(len(calls))]
    return float(call.time_s + rng.random() * call.duration_s)


@each_algorithm
def test_delivery_is_the_share_that_arrived_of_what_was_due(name):
    rng, intact = np.random.default_rng(7), run(name)
    assert intact.metrics["delivery"] == 1
    for _ in range(2):
        failures = [{"at_s": during_a_call(intact, rng), "node": int(rng.integers(1, 9))}]
        failures += [{"at_s": during_a_call(intact, rng), "link": [0, int(rng.choice([1, 3]))]}]
        hurt = run(name, loss=float(rng.choice([0, 0.6])), failures=failures)
        calls, whole = (
            each.calls[each.calls.phase.isin(hurt.summary["measured_phases"])]
            for each in (hurt, intact)
        )
        due = hurt.summary["values"]["due"]
        assert 0 <= hurt.metrics["delivery"] == calls.delivered.sum() / due <= 1
        if name in ("collect", "pca-aggregation", "sn-central", "ndsvm", "rdiff-kmed", "csvm"):
            assert due == whole.delivered.sum()  # their calls do not depend on what arrives
        elif "pca" not in ALGORITHMS[name][0]["name"] and "rdiff" not in name:
            assert due == calls.offered.sum()


@pytest.mark.parametrize("name", [*list(ALGORITHMS)[:8], "l1-ckmse", "csvm", "sn-central"])
def test_cutting_the_root_off_never_improves_what_the_sink_has(name):
    for seed in (1, 2):
        rng, intact = np.random.default_rng(seed), run(name, seed)
        at_s = during_a_call(intact, rng, intact.calls.phase.iloc[-1])
        hurt = run(name, seed, failures=[{"at_s": at_s, "node": 0}]).metrics
        for figure, sign in AT_THE_SINK.items():
            if hurt.get(figure) is not None:
                assert sign * hurt[figure] <= sign * intact.metrics[figure], figure


@each_algorithm
def test_a_stop_leaves_the_model_and_the_count_with_the_same_calls(name):
    rng, whole = np.random.default_rng(3), run(name)
    for phase in whole.calls.phase.unique():
        stopped = run(name, stop={"at_s": during_a_call(whole, rng, phase)})
        np.testing.assert_array_equal(stopped.nodes.packets, stopped.nodes.model_packets, phase)
        assert stopped.metrics["delivery"] in (1, None)


def test_dead_nodes_labels_count_as_wrong():
    intact = run("rdiff-kmed").metrics
    hurt = run("rdiff-kmed", failures=[{"at_s": 50, "node": n} for n in (6, 7, 8)])
    labels = hurt.table("labels").query("sample > 20")
    right = (labels.matched_class == labels.true_class).sum()
    assert hurt.metrics["error_rate"] == pytest.approx(1 - right / 90)
    assert hurt.table("progress").error_rate.iloc[-1] == hurt.metrics["error_rate"]
    assert hurt.metrics["agreement"] < intact["agreement"] / 2
    assert hurt.metrics["centre_error"] > intact["centre_error"]


def test_the_progress_of_pca_ends_at_its_metric():
    hurt = run("pca-aggregation", failures=[{"at_s": 850, "node": n} for n in (1, 3, 4)])
    last = hurt.table("progress").retained_variance.iloc[-1]
    assert last == pytest.approx(hurt.metrics["retained_variance"])
    assert last < run("pca-aggregation").metrics["retained_variance"] - 0.1


@pytest.mark.parametrize("name", ["pca", "subspace", "dkm", "ndsvm", "sn-train"])
def test_a_method_that_ends_at_its_limit_says_so(name):
    assert any("had not converged" in note for note in run(name).summary["notes"])


def test_dkm_goes_on_until_its_nodes_agree():
    settings = {"radio.backend": "ideal", "data.name": "eight", "traces.level": "summary"}
    voted = wsncosim.run("dkm", overrides=settings)
    long = wsncosim.run("dkm", overrides=settings | {"algorithm.iterations": 600})
    assert voted.metrics["error_rate"] == pytest.approx(long.metrics["error_rate"], abs=0.003)
    assert voted.metrics["iterations"] < 600
    assert not any("converged" in note for note in voted.summary["notes"])


def test_all_batteries_running_down_leaves_the_later_readings_due():
    settings = {"radio.backend": "ideal", "network.nodes": 4, "radio.battery_j": 0.02}
    spent = wsncosim.run("collect", overrides=settings)
    assert spent.metrics["delivery"] == spent.calls.delivered.sum() / 400 < 0.2


async def reporter(node):
    for _ in range(10):
        await node.sleep(1 + node.id / 10)
        if not node.is_root:
            node.send(0, b"reading")
    await node.sleep(2)


@both_backends
def test_a_dead_node_owes_its_direct_messages(backend):
    tables = {"failures": [{"at_s": 0, "node": 1}]}
    hurt = simulate(reporter, line(3, 2), backend, tables=tables, sleep="never")
    assert hurt.metrics["delivery"] == 0.5


@both_backends
def test_messages_still_queued_at_a_stop_are_due(backend):
    async def agent(node):
        for _ in range(300 * node.is_root):
            node.broadcast(bytes(100))
        await node.sleep(10)

    stopped = simulate(agent, line(2), backend, tables={"stop": {"at_s": 0.1}})
    assert stopped.summary["values"]["due"] == 300
    assert 0.04 < stopped.metrics["delivery"] < 0.07


@pytest.mark.parametrize(("spacing_m", "power_dbm", "expected"), [(5.2, 0, None), (4, -7, 100)])
def test_a_partition_follows_the_links_that_the_radios_have(spacing_m, power_dbm, expected):
    scenario = {
        "network": line(3, spacing_m),
        "radio": {"tx_power_dbm": power_dbm},
        "algorithm": {"name": "collect", "epochs": 12},
        "failures": [{"at_s": 100, "node": 1}],
        "stop": {"first_death": True},
    }
    hurt = wsncosim.run(scenario)
    assert (hurt.metrics["partition_s"], hurt.metrics["first_death_s"]) == (expected, None)
    assert hurt.summary["unreachable"] == ([2] if expected else [])
    assert len(hurt.calls) == 12


def test_a_battery_that_the_set_up_empties_has_one_time_and_a_note():
    settings = {"network.nodes": 4, "algorithm.epochs": 2, "radio.battery_j": 0.1}
    plain, stopping = (
        wsncosim.run("collect", overrides=settings | {"stop.first_death": stop})
        for stop in (False, True)
    )
    assert plain.metrics["first_death_s"] == stopping.metrics["first_death_s"] < 0
    assert any("set-up alone" in note for note in stopping.summary["notes"])


@both_backends
def test_a_dead_node_is_missing_from_the_roots_messages(backend):
    async def agent(node):
        await node.sleep(2)
        await node.feedback(1)
        await node.scatter(dict.fromkeys(range(4), 1))

    run = simulate(agent, line(4), backend, tables={"failures": [{"at_s": 1, "node": 3}]})
    assert [list(missing) for missing in run.calls.missing] == [[3], [3]]
    assert run.metrics["delivery"] == 0.75


def test_nobody_decodes_a_frame_whose_sender_dies_during_it():
    async def agent(node):
        await node.sleep(1)
        if node.id == 1:
            node.broadcast(bytes(100))
        await node.sleep(1)
        return len(node.drain())

    whole = simulate(agent, line(2))
    failures = [{"at_s": whole.frames.time_s.item() + 0.002, "node": 1}]
    cut = simulate(agent, line(2), tables={"failures": failures})
    assert (whole.results[0], cut.results[0], cut.frames.fate.item()) == (1, 0, "dead")
