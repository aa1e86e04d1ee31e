"""Finds a known number of classes among outliers, which may be scattered or form clusters.

A Gaussian mixture is fitted beside a heavy-tailed background, which takes the scattered outliers.
Spare components take those that cluster, and are then discarded. A spare is only granted if the
data clearly holds one more cluster than there are classes, so a remote class is kept as long as
the classes cannot be made up without it.
"""

import numpy as np

from wsncosim.algorithms.clustering.estimators import l1_distances
from wsncosim.algorithms.clustering.moments import Moments
from wsncosim.algorithms.flops import EXP
from wsncosim.arrays import Floats

RESTARTS = 16
#: At first, vectors this many times the median distance from any guess count as background.
FAR = 8.0
#: EM steps after the first guess, and after each removal of a component.
STEPS = 6
#: What a spare must add to the classification log-likelihood, for each of its parameters.
GAIN_PER_PARAMETER = 1.4
#: It must also add this much more than the next spare, for each vector of an average class:
#: skewed classes gain from every split alike.
GAIN_PER_VECTOR = 0.3
#: A cluster with less than this share of the median weight is the first to be discarded.
SLIGHT = 0.25
#: Clusters within this Bhattacharyya distance are taken for halves of one skewed class.
SEPARATION = 1.3
#: Each covariance leans on that of a typical component, as if on so many vectors per feature.
PRIOR_VECTORS = 1.0
#: In the choice of what to discard, a cluster's radius counts this much against its remoteness.
RADIUS_WEIGHT = 2.0


def find_classes(vectors: Floats, classes: int, spares: int, rng: np.random.Generator) -> Moments:
    """Return the classes in ``vectors``, allowing for up to ``spares`` clusters of outliers."""
    origin = np.median(vectors, axis=0)
    resolution = _resolution(vectors)
    unit = np.maximum(np.quantile(np.abs(vectors - origin), 0.6, axis=0), resolution)
    fits = _Mixtures((vectors - origin) / unit, (resolution / unit) ** 2 / 12)
    found = fits.shrink(2 * (classes + spares) + 2, classes, rng)

    features = int((np.ptp(vectors, axis=0) > 0).sum())
    by_chance = GAIN_PER_PARAMETER * (features + 1) * (features + 2) / 2
    margin = GAIN_PER_VECTOR * len(vectors) / classes
    chosen = found[classes][1]
    for size in range(classes + 1, classes + spares + 1):
        before, score, after = (found[size + step][0] for step in (-1, 0, 1))
        clusters = found[size][1]
        while len(clusters.counts) > classes:
            odd = _oddest(clusters)
            clusters = Moments(*(np.delete(part, odd, axis=0) for part in clusters))
        needed = max(by_chance, max(after - score, 0) + margin)
        if score - before > needed and least_separation(clusters) > SEPARATION:
            chosen = clusters
    counts, means, covariances = chosen
    return Moments(counts, origin + unit * means, covariances * np.outer(unit, unit))


def search_flops(vectors: Floats, classes: int, spares: int) -> float:
    """Return the operations of ``find_classes``."""
    count, features = map(int, vectors.shape)
    components = sum(range(classes, 2 * (classes + spares) + 3))
    return RESTARTS * STEPS * components * count * (4 * features * (features + 1) + EXP + 6)


def least_separation(clusters: Moments) -> float:
    """Return the least Bhattacharyya distance between two of the clusters."""
    _, means, covariances = clusters
    first, second = np.triu_indices(len(means), 1)
    gaps, blend = means[first] - means[second], (covariances[first] + covariances[second]) / 2
    volumes = np.linalg.slogdet(covariances)[1]
    apart = (gaps * np.linalg.solve(blend, gaps[..., None])[..., 0]).sum(axis=1) / 8
    unlike = np.linalg.slogdet(blend)[1] / 2 - (volumes[first] + volumes[second]) / 4
    return float(np.min(apart + unlike, initial=np.inf))


def _resolution(vectors: Floats) -> Floats:
    """Return each feature's least step, below which no variance is believed; 1 if it has none."""
    steps = np.diff(np.sort(vectors, axis=0), axis=0)
    least = np.min(steps, axis=0, where=steps > 0, initial=np.inf)
    return np.where(np.isfinite(least), least, 1.0)


def _oddest(clusters: Moments) -> int:
    """Return a slight cluster, or else the one that reaches farthest from the middle of all."""
    if clusters.counts.min() < SLIGHT * np.median(clusters.counts):
        return int(clusters.counts.argmin())
    variances = np.diagonal(clusters.covariances, axis1=1, axis2=2)
    middle = np.median(clusters.means, axis=0)
    squares = (clusters.means - middle) ** 2
    typical = np.sort(variances + squares, axis=0)[:-1].mean(axis=0)
    remoteness = np.sqrt((squares / typical).sum(axis=1))
    return int(np.argmax(remoteness + RADIUS_WEIGHT * np.sqrt((variances / typical).sum(axis=1))))


class _Mixtures:
    """EM for all restarts at once. Arrays run over restarts, components and vectors.

    The last component is the background, a fixed product of Cauchy densities.
    """

    def __init__(self, vectors: Floats, floor: Floats) -> None:
        self._vectors = vectors = np.clip(vectors, -1e6, 1e6)
        self._floor = np.maximum(floor, 1e-8)
        self._products = (vectors[:, :, None] * vectors[:, None, :]).reshape(len(vectors), -1)
        cauchy = -np.log(np.pi * (1 + vectors**2))
        flat = -np.log(2 * np.pi * self._floor) / 2
        self._background = np.where(np.ptp(vectors, axis=0) > 0, cauchy, flat).sum(axis=1)

    def shrink(
        self, most: int, least: int, rng: np.random.Generator
    ) -> dict[int, tuple[float, Moments]]:
        """Remove components one by one. Return the best score and fit for each number of them."""
        shares, found = self._first_guess(most, rng), {}
        # One prior serves all sizes, or their scores could not be compared.
        guess = self._maximise(shares, 0.0).covariances
        typical = np.median(np.diagonal(guess, axis1=2, axis2=3), axis=(0, 1))
        for size in range(most, least - 1, -1):
            for _ in range(STEPS):
                moments = self._maximise(shares, typical)
                logs = self._log_densities(moments)
                shares = _normalised(logs)
            scores = logs.max(axis=1).sum(axis=1)
            best = scores.argmax()
            found[size] = float(scores[best]), Moments(*(part[best] for part in moments))
            missed = -np.log1p(-np.minimum(shares[:, :-1], 1 - 1e-12)).sum(axis=2)
            kept = np.arange(size + 1) != missed.argmin(axis=1)[:, None]
            shares = _normalised(logs[kept].reshape(RESTARTS, size, -1))
        return found

    def _first_guess(self, size: int, rng: np.random.Generator) -> Floats:
        """Give each vector to the nearest of some drawn ones, or if far, to the background."""
        vectors = self._vectors
        draws = [np.resize(rng.permutation(len(vectors)), size) for _ in range(RESTARTS)]
        distances = np.array([l1_distances(vectors[drawn], vectors) for drawn in draws])
        far = FAR * np.median(distances.min(axis=1, keepdims=True), axis=2, keepdims=True)
        nearest = np.concatenate([distances, np.broadcast_to(far, distances[:, :1].shape)], axis=1)
        return np.asarray(nearest.argmin(axis=1)[:, None] == np.arange(size + 1)[:, None], float)

    def _maximise(self, shares: Floats, typical: Floats | float) -> Moments:
        shares, features = shares[:, :-1], self._vectors.shape[1]
        counts = shares.sum(axis=2) + 1e-9
        means = shares @ self._vectors / counts[..., None]
        sums = (shares @ self._products).reshape(*means.shape, features)
        sums -= counts[..., None, None] * means[..., :, None] * means[..., None, :]
        variances = np.diagonal(sums, axis1=2, axis2=3) / counts[..., None]
        prior = PRIOR_VECTORS * features
        # The last term outweighs the rounding error of the subtraction above.
        ridge = self._floor + 1e-6 * variances + 1e-12 * means**2
        covariances = sums / (counts + prior)[..., None, None]
        diagonals = prior * typical / (counts + prior)[..., None] + ridge
        return Moments(counts, means, covariances + diagonals[..., None] * np.eye(features))

    def _log_densities(self, moments: Moments) -> Floats:
        """Return the logarithm of each component's weight times its density."""
        counts, means, covariances = moments
        precisions = np.linalg.inv(covariances)
        pulls = (precisions @ means[..., None])[..., 0]
        volumes = np.linalg.slogdet(2 * np.pi * covariances)[1]
        constants = np.log(counts) - (volumes + (pulls * means).sum(axis=2)) / 2
        squares = precisions.reshape(*counts.shape, -1) @ self._products.T
        logs = constants[..., None] + pulls @ self._vectors.T - squares / 2
        stray = np.maximum(len(self._vectors) - counts.sum(axis=1), 1.0)
        background = np.log(stray)[:, None, None] + self._background
        return np.concatenate([logs, background], axis=1)


def _normalised(logs: Floats) -> Floats:
    weights = np.exp(np.maximum(logs - logs.max(axis=1, keepdims=True), -200))
    return np.asarray(weights / weights.sum(axis=1, keepdims=True))
