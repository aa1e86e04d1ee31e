"""Classes as counts, means and covariances: what the improved variant learns and sends."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple, Self

import numpy as np

from wsncosim.algorithms import packing
from wsncosim.algorithms.clustering.classifier import Classifier
from wsncosim.algorithms.clustering.estimators import RELATIVE_RIDGE
from wsncosim.arrays import Floats

#: The share of a normal class that lies outside its gate.
GATED_SHARE = 1e-3
#: No class weighs less, so that one vector never makes a class of its own.
LEAST_COUNT = 0.5
#: No variance falls below this share of what it was at the start.
LEAST_VARIANCE = 1e-3


class Moments(NamedTuple):
    """The weight in vectors, the mean and the covariance of each cluster."""

    counts: Floats
    means: Floats
    covariances: Floats

    def message(self) -> Floats:
        parts = [self.counts[:, None], self.means, packing.pack_symmetric(self.covariances)]
        return np.hstack(parts).astype(np.float32).ravel()

    @classmethod
    def read(cls, message: Floats, features: int) -> Self:
        rows = message.astype(float).reshape(-1, row_length(features))
        means, triangles = rows[:, 1 : 1 + features], rows[:, 1 + features :]
        return cls(rows[:, 0], means, packing.unpack_symmetric(triangles, features))

    def weighing(self, total: float) -> Self:
        """Return the same classes, as if learned from ``total`` vectors."""
        counts = np.maximum(self.counts * total / self.counts.sum(), LEAST_COUNT)
        return self._replace(counts=counts)


def row_length(features: int) -> int:
    """Return the number of values that are sent for one class."""
    return 1 + features + features * (features + 1) // 2


def average(models: Sequence[Moments]) -> Moments:
    """Return the moments of all the models' vectors together, with their mean counts."""
    counts, means, covariances = (np.array(part) for part in zip(*models, strict=True))
    shares = counts / counts.sum(axis=0)
    mean = np.einsum("bk,bki->ki", shares, means)
    offsets = means - mean
    spreads = covariances + offsets[..., :, None] * offsets[..., None, :]
    return Moments(counts.mean(axis=0), mean, np.einsum("bk,bkij->kij", shares, spreads))


@cache
def gate(features: int) -> float:
    """Return the squared Mahalanobis distance beyond which a vector is an outlier."""
    from scipy.special import chdtri

    return float(chdtri(features, GATED_SHARE))


class Learner:
    """A node's running moments, and the classifier as of its last combination."""

    def __init__(self, start: Moments, window: int | None) -> None:
        self.moments = Moments(*(part.copy() for part in start))
        self._floor = LEAST_VARIANCE * np.diagonal(start.covariances, axis1=1, axis2=2)
        # Exponential forgetting whose vectors are on average as old as those of the window.
        self._retained = 1.0 if window is None else 1 - 2 / (window + 1)
        self.combine([])

    def combine(self, others: Sequence[Moments]) -> None:
        counts, means, covariances = self.moments = average([self.moments, *others])
        variances = np.einsum("kii->ki", covariances)
        np.maximum(variances, self._floor, out=variances)
        scatters = covariances * (1 + RELATIVE_RIDGE * np.eye(means.shape[1]))
        bias = np.linalg.slogdet(scatters)[1] - 2 * np.log(counts / counts.sum())
        self.classifier = Classifier(means.copy(), scatters, bias)

    def adapt(self, vector: Floats, label: int) -> None:
        """Learn from a labelled vector, unless it lies outside the gate of its class."""
        counts, means, covariances = self.moments
        np.maximum(counts * self._retained, LEAST_COUNT, out=counts)
        distances = self.classifier.distances(vector[None])[0]
        if distances[label] <= gate(len(vector)):
            counts[label] += 1
            share, offset = 1 / counts[label], vector - means[label]
            means[label] += share * offset
            covariances[label] += share * np.outer(offset, offset)
            covariances[label] *= 1 - share
        elif self._retained < 1:
            self._follow(vector, distances)

    def _follow(self, vector: Floats, distances: Floats) -> None:
        """Let a stray vector pull the nearest mean as one on its gate would: it may have moved.

        A vector that is farther from that class than the next class is does not pull.
        """
        counts, means, covariances = self.moments
        plain = Classifier(means, np.einsum("kii->i", covariances) * np.ones_like(means))
        nearest = int(plain.labels(vector[None])[0])
        gaps = plain.distances(np.vstack([vector, np.delete(means, nearest, axis=0)]))[:, nearest]
        if gaps.argmin() == 0:
            counts[nearest] += 1
            reach = np.sqrt(gate(len(vector)) / max(distances[nearest], gate(len(vector))))
            means[nearest] += reach * (vector - means[nearest]) / counts[nearest]
