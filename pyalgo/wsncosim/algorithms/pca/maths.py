"""Covariances, bases and reconstruction, as pure functions."""

import math
from dataclasses import dataclass

import numpy as np

from wsncosim.arrays import Array, Floats, Ints

#: Making up for absent nodes never amplifies a score by more than the inverse of this.
MIN_COVERAGE = 0.1
#: Sums of single-precision values cannot tell a smaller share of themselves from zero.
RESOLUTION = 1e-6
#: What ``Moments`` needs for a pair of readings: a product, and four sums.
MOMENT_FLOPS = 5
_GOLDEN = (math.sqrt(5) - 1) / 2


class Moments:
    """Running sums for the covariances of some series with others.

    Each pair is summed over the epochs in which both are known, and without any its covariance is
    zero. ``counts`` has the number of those epochs.
    """

    def __init__(self, rows: int, columns: int) -> None:
        self.counts, self._left, self._right, self._products = np.zeros((4, rows, columns))

    def add(self, left: Floats, right: Floats) -> None:
        """Take in a batch of both sides, an epoch a row, with NaN for what is not known."""
        (x, has_x), (y, has_y) = _known(left), _known(right)
        self.counts += has_x.T @ has_y
        self._left += x.T @ has_y
        self._right += has_x.T @ y
        self._products += x.T @ y

    def means(self) -> Floats:
        """Return the mean of each series on the left, if the right starts with the same ones."""
        counts = self.counts.diagonal()
        return np.asarray(self._left.diagonal() / np.where(counts, counts, np.nan))

    def covariance(self) -> Floats:
        counts = np.maximum(self.counts, 1)
        offsets = self._left * self._right / counts**2
        covariance = self._products / counts - offsets
        # What is left of a constant series is rounding.
        return np.where(np.abs(covariance) > 1e-14 * np.abs(offsets), covariance, 0.0)


def _known(values: Floats) -> tuple[Floats, Floats]:
    known = np.isfinite(values)
    return np.where(known, values, 0).astype(float), known.astype(float)


def centre(readings: Floats) -> tuple[float, Floats]:
    """Return the mean of a series, NaN if it has no readings, and its deviations from that."""
    known = readings[np.isfinite(readings)]
    mean = float(known.mean(dtype=float)) if len(known) else math.nan
    return mean, readings.astype(float) - mean


def snapshot_epochs(epochs: int, count: int) -> Ints:
    """Return one epoch from each of ``count`` stretches, at offsets that follow no period."""
    bounds = np.arange(count + 1) * epochs // count
    offsets = (0.5 + _GOLDEN * np.arange(count)) % 1
    return np.asarray(bounds[:-1] + (offsets * np.diff(bounds)).astype(int))


def snapshots(deviations: Floats, count: int, slot: int = 0) -> Floats:
    """Return a series at the ``snapshot_epochs``.

    A missing value is predicted from the nearest known one, as in a first-order autoregression.
    If they miss most of its variance, as with rare spikes, that is added in one ``slot``.
    """
    known, wanted = np.flatnonzero(np.isfinite(deviations)), snapshot_epochs(len(deviations), count)
    if not len(known) or not (variance := np.mean(deviations[known] ** 2)):
        return np.zeros(count)
    nearest = known[np.rint(np.interp(wanted, known, np.arange(len(known)))).astype(int)]
    lagged, pairs = _known(deviations[1:] * deviations[:-1])
    memory = np.clip(lagged.sum() / max(pairs.sum(), 1) / variance, 0, 1)
    taken: Floats = deviations[nearest] * memory ** np.abs(nearest - wanted)
    if (missed := variance - np.mean(deviations[nearest] ** 2)) > variance / 2:
        taken[slot % count] = math.sqrt(taken[slot % count] ** 2 + count * missed)
    return taken


def taper(distance: Floats) -> Floats:
    """Return the spherical taper, which falls from one to zero at a distance of one."""
    t = np.minimum(distance, 1)
    return np.asarray(1 - 1.5 * t + 0.5 * t**3)


def eigenpairs(matrix: Floats) -> tuple[Floats, Floats]:
    """Return a symmetric matrix's eigenvalues, largest first, and vectors with positive sums."""
    values, vectors = np.linalg.eigh(matrix)
    return values[::-1], (vectors * np.where(vectors.sum(axis=0) < 0, -1, 1))[:, ::-1]


def whitening(gram: Floats) -> Floats:
    """Return T such that Y T are Y's left singular vectors, given Y'Y. It has Y's rank."""
    values, vectors = eigenpairs(gram)
    real = values > RESOLUTION * values.max(initial=0)
    return np.asarray(vectors[:, real] / np.sqrt(values[real]))


def inverse_cholesky(gram: Floats) -> Floats:
    """Return the upper triangular T for which Y T is orthonormal, given Y'Y.

    A column that depends on those before it, to within rounding, comes out short.
    """
    lengths = np.sqrt(np.where(gram.diagonal() > 0, gram.diagonal(), 1))
    values, vectors = np.linalg.eigh(gram / np.outer(lengths, lengths))
    definite = vectors * np.maximum(values, RESOLUTION) @ vectors.T
    return np.asarray(np.linalg.inv(np.linalg.cholesky(definite).T) / lengths[:, None])


def retained_variance(vectors: Floats, deviations: Floats) -> Floats:
    """Return the share of the squared deviations in the span of the first 1, 2, ... vectors.

    A missing deviation counts as zero.
    """
    known, _ = _known(deviations)
    kept = np.sum((known @ np.linalg.qr(vectors)[0]) ** 2, axis=0)
    return np.asarray(np.cumsum(kept) / (np.sum(known**2) or np.nan))


@dataclass(frozen=True)
class Basis:
    """The model x = mean + vectors z, with a row for each node."""

    mean: Floats
    vectors: Floats

    def complete(self, sums: Floats, present: Array) -> Floats:
        """Return the scores that best fit the nodes ``present`` in the sums of W_i (x_i - m_i).

        This is least squares. With all nodes and orthonormal vectors it returns the sums. Where
        the last sums were not sent, their scores are zero.
        """
        vectors = self.vectors[:, : sums.shape[-1]]
        whiten = whitening(vectors.T @ vectors)
        rows = vectors[present] @ whiten
        coverage, axes = np.linalg.eigh(rows.T @ rows)
        axes = whiten @ axes
        scores = np.zeros((*sums.shape[:-1], self.vectors.shape[1]))
        scores[..., : sums.shape[-1]] = sums @ (axes / np.maximum(coverage, MIN_COVERAGE)) @ axes.T
        return scores

    def rebuild(self, scores: Floats) -> Floats:
        """Return the readings that scores stand for, an epoch a row."""
        return np.asarray(self.mean + scores @ self.vectors.T)
