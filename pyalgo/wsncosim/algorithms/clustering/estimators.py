"""The estimators of RDiff K-Med. Equation numbers are the paper's; vectors are rows."""

from functools import cache
from typing import Literal

import numpy as np

from wsncosim.algorithms.flops import MEDIAN, Tally
from wsncosim.arrays import Floats, Ints

Scatter = Literal["euclidean", "sample", "mad", "huber"]

#: Added to every variance, so that a constant feature leaves a scatter invertible.
RIDGE = 1e-3
#: Variances also grow by this share, which outweighs their rounding to float32 on the air.
RELATIVE_RIDGE = 1e-5
#: Makes the median absolute deviation of a normal distribution its standard deviation.
MAD_FACTOR = 1.483
#: The share of a normal class that Huber's estimator leaves at full weight.
HUBER_SHARE = 0.9


def median(vectors: Floats) -> Floats:
    """Return the median of each feature (9), several times as fast as ``np.median`` on few rows."""
    ordered, count = np.sort(vectors, axis=0), len(vectors)
    return np.asarray((ordered[(count - 1) // 2] + ordered[count // 2]) / 2)


def mad_variances(residuals: Floats) -> Floats:
    """Return the diagonal of the scatter (13)."""
    return (MAD_FACTOR * median(np.abs(residuals))) ** 2 + RIDGE


def sample_scatter(residuals: Floats, weights: Floats | float = 1.0) -> Floats:
    """Return the scatter (10) about the centre from which the residuals were taken."""
    scatter: Floats = (residuals.T * weights) @ residuals / (len(residuals) - 1)
    diagonal = scatter.reshape(-1)[:: len(scatter) + 1]
    diagonal += RELATIVE_RIDGE * diagonal + RIDGE
    return scatter


@cache
def huber_constants(features: int) -> tuple[float, float]:
    """Return the squared threshold, and the divisor that makes the estimate of a normal right."""
    from scipy.special import chdtr, chdtri

    threshold = float(chdtri(features, 1 - HUBER_SHARE))
    divisor = float(chdtr(features + 2, threshold)) + (1 - HUBER_SHARE) * threshold / features
    return threshold, divisor


def huber_scatter(residuals: Floats, scatter: Floats, iterations: int) -> Floats:
    """Iterate Huber's M-estimate (5) from ``scatter``, with the centre held fixed."""
    threshold, divisor = huber_constants(residuals.shape[1])
    for _ in range(iterations):
        distances = np.einsum("ij,ij->i", residuals @ np.linalg.inv(scatter), residuals)
        scatter = sample_scatter(residuals, threshold / divisor / np.maximum(distances, threshold))
    return scatter


def l1_distances(centres: Floats, vectors: Floats) -> Floats:
    """Return the distances with a row for each centre."""
    return np.asarray(np.abs(centres[:, None] - vectors).sum(axis=2))


def draw_centres(vectors: Floats, classes: int, rng: np.random.Generator) -> Floats:
    """Return random vectors, different ones as far as they last; zeros if there are none."""
    if not len(vectors):
        return np.zeros((classes, vectors.shape[1]))
    return vectors[np.resize(rng.permutation(len(vectors)), classes)]


def k_medians(
    vectors: Floats,
    classes: int,
    restarts: int,
    rng: np.random.Generator,
    max_iter: int = 30,
    tally: Tally | None = None,
) -> Floats:
    """Return the centres of the run with the least sum of L1 distances (8)."""
    runs = []
    for _ in range(restarts):
        centres, labels = draw_centres(vectors, classes, rng), np.full(len(vectors), -1)
        for _ in range(max_iter):
            before, labels = labels, l1_distances(centres, vectors).argmin(axis=0)
            if tally:
                tally.add(vectors.size * (3 * classes + MEDIAN), vectors.size)
            if (labels == before).all():
                break
            for label in set(labels.tolist()):
                centres[label] = median(vectors[labels == label])
        runs.append(centres)
    return min(runs, key=lambda centres: l1_distances(centres, vectors).min(axis=0).sum())


def alignment(reference: Floats, centres: Floats, *, greedy: bool = False) -> Ints:
    """Return the order of ``centres`` that matches ``reference``, whose NaN rows match any."""
    from scipy.optimize import linear_sum_assignment

    costs = np.nan_to_num(((reference[:, None] - centres) ** 2).sum(axis=2))
    if not greedy:
        return np.asarray(linear_sum_assignment(costs)[1])
    order = []
    for row in costs:
        order.append(row.argmin())
        costs[:, order[-1]] = np.inf
    return np.array(order)


def combine(own: Floats, others: Floats, features: int, alpha: float) -> Floats:
    """Return the estimates (14) and (15), with the weights (16).

    A row holds one class's centre and then its scatter. ``others`` has such rows for each
    neighbour, with NaN for a class that it holds no vector of.
    """
    known = ~np.isnan(others[:, :, 0])
    offsets = np.where(known[:, :, None], others - own, 0.0)
    weights = known / ((offsets[:, :, :features] ** 2).sum(axis=2) + 1e-9)
    weights *= (1 - alpha) / np.maximum(weights.sum(axis=0), np.finfo(float).tiny)
    return np.asarray(own + np.einsum("bk,bkv->kv", weights, offsets))
