import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression

import wsncosim
from wsncosim.algorithms.sparse_kernel import basis
from wsncosim.algorithms.sparse_kernel.classification import load_classifier


@given(st.integers(1, 30), st.integers(1, 9), st.integers(1, 16), st.floats(0, 1))
def test_examples_cross_the_radio_within_half_a_step(count, features, bits, zeros):
    rng = np.random.default_rng(count)
    x = rng.random((count, features)) * (rng.random((count, features)) > zeros)
    y = rng.choice([-1.0, 1.0], count)
    message = basis.pack_examples(x, y, bits)
    got, labels = basis.unpack_examples([message], features, bits)
    assert np.abs(np.sqrt(got) - np.sqrt(x)).max() <= 0.5 / (2**bits - 1) + 1e-12
    assert labels.tolist() == y.tolist()
    assert len(message) <= 2 + count * (features * bits + 1) / 8


def test_the_sinks_fit_is_scikit_learns():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(200, 4))
    y = np.sign(x @ [1, -2, 0, 1] + rng.normal(size=200))
    expected = LogisticRegression(C=0.5, fit_intercept=False, tol=1e-10).fit(x, y).coef_[0]
    np.testing.assert_allclose(basis.fit(x, y, 2 * np.eye(4)), expected, atol=1e-3)


@pytest.mark.parametrize("name", ["newton", "collect-classify"])
def test_the_load_is_the_models_and_the_stored_classifier_has_the_accuracy(learn, name):
    run = learn(name)
    assert run.nodes.packets.tolist() == run.nodes.model_packets.tolist()
    test = run.table("test_set")
    predicted = load_classifier(run).predict(np.stack(test.x))
    assert np.mean(predicted == test.y) == run.metrics["accuracy"] > 0.95


@pytest.mark.usefixtures("real_data")
@pytest.mark.parametrize("skew", [0, 1])
def test_newton_comes_close_to_collection_for_half_its_joules(skew):
    changes = {"data.name": "spambase", "data.skew": skew, "traces.level": "summary"}
    ours, theirs = (
        wsncosim.run(n, overrides=changes).metrics for n in ("newton", "collect-classify")
    )
    assert ours["accuracy"] > theirs["accuracy"] - 0.025
    assert ours["awake_energy_j"] < theirs["awake_energy_j"] / 2


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_under_loss_each_example_counts_once_and_all_nodes_get_the_model(learn, seed):
    clean, lossy = (learn("newton", seed, radio__loss=loss) for loss in (0, 0.3))
    assert len(lossy.calls) >= len(clean.calls)
    assert lossy.metrics["holders"] == 1
    x = np.stack(clean.table("test_set").x)
    assert np.mean(load_classifier(clean).predict(x) == load_classifier(lossy).predict(x)) > 0.995


def test_a_node_without_the_model_is_wrong(learn):
    metrics = learn("newton", failures=[{"node": 4, "at_s": 0}]).metrics
    assert metrics["holders"] <= 0.9
    assert metrics["accuracy"] == pytest.approx(metrics["sink_accuracy"] * metrics["holders"])


def test_a_sample_is_so_many_a_node(learn):
    assert learn("collect-classify", algorithm__per_node=7).metrics["examples"] == 70
