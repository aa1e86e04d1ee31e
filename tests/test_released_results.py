"""The papers' variants learn what they did in wsncosim 0.1.0, with as many packets."""

import pytest

import wsncosim

#: What that release gave on the ideal back end with seed 2.
RELEASED = [
    ("pca", {}, "retained_variance", 0.90052293, 80095),
    ("pca-aggregation", {}, "retained_variance", 0.96630213, 10300),
    ("sn-train", {}, "mse", 8.0987106, 51976),
    ("sn-train-plane", {}, "mse", 0.15528318, 23709),
    ("l1-dkmse", {}, "accuracy", 0.9698, 1111),
    ("l1-dkmse-pp", {}, "accuracy", 0.97, 1959),
    ("rdiff-kmed", {}, "error_rate", 0.08, 6844),
    ("ce-rdiff-kmed", {}, "error_rate", 0.125, 3372),
    ("dkm", {"algorithm.iterations": 50}, "error_rate", 0.15666667, 2800),
    ("pca", {"algorithm.basis": "hybrid"}, "retained_variance", 0.89978543, 16163),
    ("pca", {"algorithm.basis": "centralised"}, "retained_variance", 0.96630213, 16145),
    ("pca", {"algorithm.application": "compress"}, "retained_variance", 0.94042512, 98049),
    ("pca", {"algorithm.application": "classify"}, "accuracy", 0.99, 107905),
    ("pca", {"algorithm.application": "detect"}, "detection_rate", 1, 107905),
    (
        "rdiff-kmed",
        {"algorithm.scatter": "huber", "data.outliers": 0.2},
        "error_rate",
        0.397463,
        6844,
    ),
    (
        "rdiff-kmed",
        {"algorithm.scatter": "sample", "data.outliers": 0.2},
        "error_rate",
        0.38689218,
        6844,
    ),
    (
        "rdiff-kmed",
        {"algorithm.scatter": "euclidean", "data.outliers": 0.2},
        "error_rate",
        0.35306554,
        6844,
    ),
    ("l1-dkmse", {"algorithm.name": "csvm"}, "accuracy", 0.973, 1556),
    ("l1-dkmse", {"algorithm.name": "dkls"}, "accuracy", 0.97193333, 14520),
    ("l1-dkmse", {"algorithm.name": "dpsvm"}, "accuracy", 0.973, 4306),
    ("l1-dkmse", {"algorithm.name": "ndsvm"}, "accuracy", 0.9716, 24820),
    ("l1-dkmse", {"algorithm.name": "l1-ckmse"}, "accuracy", 0.978, 1556),
    ("l1-dkmse", {"algorithm.name": "l1-local"}, "accuracy", 0.9644, 0),
    ("l1-dkmse-pp", {"algorithm.averaging": "consensus"}, "accuracy", 0.97, 52786),
]


@pytest.mark.parametrize(("name", "changes", "figure", "value", "packets"), RELEASED, ids=str)
def test_a_papers_variant_gives_the_released_result(name, changes, figure, value, packets):
    ideal = {"radio.backend": "ideal", "traces.level": "summary"}
    run = wsncosim.run(name, overrides=ideal | changes, seed=2)
    assert run.metrics[figure] == pytest.approx(value, rel=1e-6)
    assert run.metrics["packets"] == packets
