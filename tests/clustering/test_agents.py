import numpy as np
import pandas as pd
import pytest
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

import wsncosim
from support import both_backends
from wsncosim.algorithms.clustering.generated import Recipe, generate
from wsncosim.seeds import Stream, generator

SHORT = {"samples": 30}
APART = {"name": "three-apart"}
SCATTERS = {"euclidean": 0, "mad": 3, "sample": 6, "huber": 6}


def drawn(seed=1, **recipe):
    return generate(Recipe(**recipe), 10, generator(seed, Stream.DATA))


def centres_of(run):
    return np.stack(run.table("model").centre).reshape(10, -1, 3)


@pytest.mark.parametrize("name", ["rdiff-kmed", "ce-rdiff-kmed", "dkm"])
def test_a_built_in_scenario_runs_on_ns3_and_equals_the_ideal_run(name):
    short_links = {"network.side_m": 5.0, "radio.tree": "geometric", "data.samples": 30}
    ns3, ideal = (
        wsncosim.run(name, overrides={"radio.backend": backend, **short_links})
        for backend in ("ns3", "ideal")
    )
    assert next(iter(ns3.metrics)) == "error_rate"
    assert ns3.metrics["delivery"] == 1
    pd.testing.assert_frame_equal(ns3.table("labels"), ideal.table("labels"))


@pytest.mark.parametrize("name", ["rdiff-kmed", "ce-rdiff-kmed", "dkm"])
def test_a_name_is_enough(name):
    run = wsncosim.run({"algorithm": {"name": name}, "radio": {"backend": "ideal"}})
    assert run.metrics["error_rate"] < 0.4


@pytest.mark.parametrize("scatter", SCATTERS)
@pytest.mark.parametrize("method", ["rdiff", "ce"])
def test_counted_scalars_equal_the_closed_form(cluster, method, scatter):
    run = cluster(method, algorithm={"scatter": scatter}, data=SHORT)
    sent = run.table("traffic").pivot(index="node", columns="phase", values="scalars_sent")
    shares = method == "rdiff"
    assert (sent["online"] == 10 * 3 * (3 + SCATTERS[scatter]) + shares * 9 * 4).all()
    relays = run.nodes.node.isin(run.nodes.parent).to_numpy()
    np.testing.assert_array_equal(sent["start"], shares * 20 * 4 + relays * 9)
    assert run.metrics["scalars"] == sent.sum().sum()


@pytest.mark.parametrize("packing", ["frame", "scalar"])
def test_counted_packets_equal_the_model_on_a_deep_tree(cluster, method, packing):
    network = {"layout": "grid", "nodes": 12, "spacing_m": 8.0, "graph": "range"}
    small_pool = {"epoch_s": 10} | ({"pool": 50} if method == "improved" else {})
    run = cluster(
        method, network=network, radio={"packing": packing}, algorithm=small_pool, data=SHORT
    )
    assert run.nodes.depth.max() > 3
    assert (run.nodes.packets > 0).all()
    np.testing.assert_array_equal(run.nodes.packets, run.nodes.model_packets)


def test_rdiff_equals_the_papers_equations_written_out(cluster):
    streams = drawn(samples=26)
    run = cluster("rdiff", algorithm={"alpha": 0.3, "window": 15}, data={"samples": 26})
    labels = run.table("labels").label.to_numpy().reshape(10, 26)
    links = run.table("neighbors").to_numpy()
    others = [links[links[:, 0] == node, 1].astype(int) for node in range(10)]

    def estimates(node, k):
        near = [node, *others[node]]
        stored = streams.vectors[near, 10:25][labels[near, 10:25] == k]
        psi = np.median(stored, axis=0)
        return np.r_[psi, (1.483 * np.median(np.abs(stored - psi), axis=0)) ** 2 + 0.001]

    for node, k in np.ndindex(10, 3):
        own, theirs = estimates(node, k), np.array([estimates(b, k) for b in others[node]])
        weights = 1 / (((theirs - own)[:, :3] ** 2).sum(axis=1) + 1e-9)
        expected = 0.3 * own + 0.7 * weights @ theirs / weights.sum()
        row = run.table("model").iloc[3 * node + k]
        np.testing.assert_allclose([*row.centre, *row.scatter[::4]], expected, rtol=1e-4)


def test_dkm_on_a_complete_graph_reaches_fuzzy_c_means(cluster):
    streams = drawn(**SHORT, **APART)
    vectors, centres = streams.vectors.reshape(-1, 3), streams.centres[0]
    for _ in range(200):
        closeness = 1 / cdist(centres, vectors, "sqeuclidean")
        weights = (closeness / closeness.sum(axis=0)) ** 2
        centres = weights @ vectors / weights.sum(axis=1, keepdims=True)
    run = cluster("dkm", network={"nearest": 9}, algorithm={"iterations": 300}, data=SHORT | APART)
    for own in centres_of(run):
        assert cdist(centres, own).min(axis=1).max() < 1e-4
    assert run.metrics["scalars"] == 10 * 300 * 9


def test_the_error_rate_follows_from_the_stored_labels(cluster, method):
    run = cluster(method, data={"outliers": 0.2, "samples": 40})
    labels, true = run.table("labels"), drawn(outliers=0.2, samples=40).labels.ravel()
    scored = (labels["sample"] > 20).to_numpy() & (true >= 0)
    confusion = pd.crosstab(labels.label[scored], true[scored]).to_numpy()
    right = confusion[linear_sum_assignment(-confusion)].sum()
    assert run.metrics["error_rate"] == pytest.approx(1 - right / scored.sum())
    assert (labels.matched_class != labels.true_class)[scored].sum() == scored.sum() - right
    last = run.table("progress").iloc[-1]
    assert last.iloc[-1] == pytest.approx(run.metrics["error_rate"])
    assert last.energy_j == pytest.approx(run.metrics["energy_j"])


@pytest.mark.parametrize("method", ["rdiff", "ce", "improved"])
def test_a_label_is_given_on_arrival_and_owes_nothing_to_later_samples(cluster, method):
    calm, shaken = (
        cluster(method, data={"samples": 45, "jump": jump, "jump_at": 36}) for jump in (0, 9)
    )
    same = calm.table("labels").label == shaken.table("labels").label
    assert same[calm.table("labels")["sample"] < 36].all()
    assert not same.all()
    online = calm.records.query("step > 20")
    assert (online.time_s - 5 * online.step).between(0, 5).all()


def test_only_the_timed_metric_differs_between_equal_seeds(cluster, method):
    plain, timed = (cluster(method, algorithm={"timed": on}, data=SHORT) for on in (False, True))
    assert timed.metrics["compute_s_per_sample"] > 0
    assert plain.metrics == timed.metrics | {"compute_s_per_sample": None}
    assert plain.results == timed.results
    pd.testing.assert_frame_equal(plain.records, timed.records)


@pytest.mark.parametrize("method", ["rdiff", "ce", "improved"])
def test_known_classes_need_no_flood_and_keep_their_order(cluster, method):
    known = {"centres": "known", "variances": "known", "train_samples": 0}
    run = cluster(method, algorithm=known, radio={"tree": "none"}, data=SHORT | APART)
    labels = run.table("labels")
    assert ((labels.label + 1).astype(str) == labels.true_class).mean() > 0.93


@pytest.mark.parametrize("method", ["rdiff", "ce", "improved"])
def test_only_a_window_follows_a_centre_that_jumps(cluster, method):
    data = APART | {"jump": 2.0, "jump_at": 61, "samples": 120}
    for window, low, high in ((None, 0.6, 2), (15, 0, 0.5)):
        run = cluster(method, algorithm={"centres": "known", "window": window}, data=data)
        assert low < abs(centres_of(run)[:, 0, 0].mean() - 3) < high


@both_backends
def test_heavy_loss_leaves_every_figure_finite(cluster, method, backend):
    radio = {"backend": backend, "loss": 0.5, "repair_rounds": 0, "tree": "geometric"}
    run = cluster(method, radio=radio, data=SHORT | {"name": "eight", "outliers": 0.1})
    assert run.metrics["delivery"] < 0.8
    assert run.metrics["labelled"] == 1
    assert np.isfinite(run.table("progress").iloc[1:].to_numpy()).all()
    assert np.isfinite(np.stack(run.table("model").scatter)).all()


@pytest.mark.parametrize("method", ["rdiff", "ce", "improved"])
def test_nodes_that_miss_the_flood_take_the_numbering_of_a_neighbour(cluster, method):
    radio = {"loss": 0.3, "repair_rounds": 0}
    restarts = {} if method == "improved" else {"restarts": 20}
    run = cluster(method, radio=radio, algorithm=restarts, data=APART | {"samples": 60})
    flood = run.calls.query("service == 'feedback'").iloc[0]
    assert flood.delivered <= 7
    assert run.metrics["agreement"] > 0.9


def test_a_lost_pool_is_gathered_again(cluster):
    radio = {"loss": 0.3, "repair_rounds": 0}
    runs = [cluster("improved", seed=seed, radio=radio, data=SHORT) for seed in range(1, 13)]
    assert any((run.calls.service == "aggregate").sum() > 1 for run in runs)
    assert all(run.results[0]["pooled"] > 100 for run in runs)


@pytest.mark.parametrize("method", ["rdiff", "improved"])
def test_a_node_out_of_reach_is_reported(cluster, method):
    network = {"positions": [["a", 0, 0], ["b", 5, 0], ["c", 500, 0]], "graph": "range"}
    run = cluster(method, network=network, data=SHORT)
    assert [result["unaligned_labels"] for result in run.results.values()] == [0, 0, 10]
    assert any("10 labels are in a numbering" in note for note in run.summary["notes"])


@pytest.mark.parametrize(("node", "at_s"), [(0, 1.0), (3, 100.001), (0, 127.0), (3, 150.6)])
def test_the_others_go_on_when_a_node_dies(cluster, method, node, at_s):
    run = cluster(method, failures=[{"node": node, "at_s": at_s}], data={"samples": 31})
    assert 0.9 <= run.metrics["labelled"] < 1
    assert node not in set(run.table("model").node)
    assert len(run.table("model")) == 27
    assert any("got a label" in note for note in run.summary["notes"])


@pytest.mark.parametrize("at_s", [1.0, 104.0, 152.0])
def test_a_stopped_run_scores_only_what_it_labelled(cluster, method, at_s):
    run = cluster(method, stop={"at_s": at_s}, data={"samples": 30 if method == "dkm" else 40})
    assert run.metrics["labelled"] < 1
    assert (run.metrics["error_rate"] is None) == (at_s < 105 or method == "dkm")


@pytest.mark.parametrize(
    "data",
    [
        {"centres": [[1, 5], [4, 5]], "variances": [[0.1, 0], [0.1, 0]]},
        {"centres": [[7], [7]], "variances": [[0], [0]]},
    ],
    ids=["a constant feature", "one point"],
)
@pytest.mark.parametrize(
    ("method", "algorithm"),
    [*(("ce", {"scatter": kind}) for kind in SCATTERS), ("improved", {}), ("dkm", {})],
)
def test_degenerate_and_empty_classes_leave_every_figure_finite(cluster, method, algorithm, data):
    algorithm = algorithm | {"classes": 6, "train_samples": 2}
    algorithm |= {} if method == "dkm" else {"window": 3}
    run = cluster(method, network={"nodes": 3}, algorithm=algorithm, data=data | {"samples": 15})
    assert np.isfinite([run.metrics[key] for key in ("error_rate", "centre_error")]).all()
    assert np.isfinite(np.stack(run.table("model").scatter)).all()
