import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

import wsncosim
from wsncosim.algorithms.clustering.at_the_sink import (
    pack_classes,
    pack_vectors,
    unpack_classes,
    unpack_vectors,
)
from wsncosim.algorithms.clustering.moments import Moments
from wsncosim.errors import InputError


def cluster(name, **changes):
    return wsncosim.run(name, overrides={"radio.backend": "ideal", "data.outliers": 0.3} | changes)


@pytest.mark.parametrize("name", ["refit", "collect-cluster"])
def test_the_classes_are_found_among_outliers_at_the_models_load(name):
    run = cluster(name)
    assert run.metrics["error_rate"] < 0.05
    assert run.metrics["labelled"] == 1
    assert run.nodes.packets.tolist() == run.nodes.model_packets.tolist()


def test_labels_keep_their_meaning_across_refits():
    labels = cluster("refit", **{"data.name": "three-apart", "data.outliers": 0}).table("labels")
    assert adjusted_rand_score(labels["label"], labels["true_class"]) > 0.99


def test_a_node_that_never_hears_the_sink_still_labels():
    run = cluster("refit", **{"radio.loss": 1.0})
    assert run.metrics["labelled"] == 1
    assert run.metrics["agreement"] < 0.9


def test_vectors_cross_the_radio_in_a_byte_a_value():
    vectors = np.random.default_rng(0).normal(5, 2, (40, 3))
    message = pack_vectors(vectors, 8)
    assert len(message) == 1 + 4 * 3 + vectors.size
    assert (np.abs(unpack_vectors(message, 3, 8) - vectors) < np.ptp(vectors, axis=0) / 255).all()


@pytest.mark.parametrize(("offset", "spread"), [(1000.2, 0.03), (-3e4, 50), (0, 1e-5)])
def test_rounding_the_range_cuts_no_value_off(offset, spread):
    vectors = np.random.default_rng(0).normal(offset, spread, (40, 3))
    assert np.abs(unpack_vectors(pack_vectors(vectors, 8), 3, 8) - vectors).max() < spread / 10


@pytest.mark.parametrize("scale", [1e-6, 1, 1e9])
def test_flooded_classes_keep_three_digits_at_any_scale(scale):
    rng = np.random.default_rng(0)
    roots = scale * rng.normal(size=(8, 3, 6))
    sent = Moments(
        np.arange(1.0, 9), scale * rng.normal(50, 3, (8, 3)), roots @ roots.swapaxes(1, 2)
    )
    got = unpack_classes(pack_classes(sent))
    assert got.counts.tolist() == sent.counts.tolist()
    assert np.abs(got.means - sent.means).max() < 0.01 * scale
    assert np.abs(got.covariances - sent.covariances).max() < 0.02 * scale**2


def test_features_beyond_half_precision_are_refused():
    far = {"data.centres": [[1e6, 0], [1e6, 9]], "data.variances": [[1, 1]] * 2, "data.outliers": 0}
    with pytest.raises(InputError, match=r"'feature 1'.*half precision"):
        cluster("refit", **far)
