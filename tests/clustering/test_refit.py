import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

import wsncosim
from wsncosim.algorithms.clustering.at_the_sink import pack_vectors, unpack_vectors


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
