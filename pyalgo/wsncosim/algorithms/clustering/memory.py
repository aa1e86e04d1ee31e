"""What a node of RDiff K-Med stores, and its own estimates from that."""

import numpy as np

from wsncosim.algorithms import flops, packing
from wsncosim.algorithms.clustering import estimators
from wsncosim.algorithms.clustering.classifier import Classifier
from wsncosim.algorithms.clustering.estimators import Scatter
from wsncosim.arrays import Floats, Ints

HUBER_FIRST_ITERATIONS = 20
HUBER_ITERATIONS = 3


class Memory:
    """The sets V_jk of labelled vectors, each with the time step at which it was observed.

    ``start`` gives the centre of a class without vectors, and the variances of a class with no
    more vectors than features.
    """

    def __init__(self, start: Classifier, kind: Scatter) -> None:
        self._kind = kind
        classes, self._features = start.centres.shape
        variances = start.scatters + estimators.RIDGE
        full = packing.pack_symmetric(Classifier(start.centres, variances).matrices())
        self._fallback = {"euclidean": variances[:, :0], "mad": variances}.get(kind, full)
        self._estimates = np.hstack([start.centres, self._fallback])
        self._stored = [np.empty((0, 1 + self._features))] * classes
        self._new: dict[int, list[list[float]]] = {}
        self._huber: dict[int, Floats] = {}
        self.tally = flops.Tally()

    def add(self, first_step: int, vectors: Floats, labels: Ints) -> None:
        """Store vectors of consecutive time steps."""
        pairs = zip(vectors.tolist(), labels.tolist(), strict=True)
        for step, (vector, label) in enumerate(pairs, first_step):
            self._new.setdefault(label, []).append([step, *vector])

    def adapt(self, oldest_step: int) -> Floats:
        """Forget what is older than a step. Return a row for each class: centre, then scatter."""
        for label, before in enumerate(self._stored):
            rows = np.concatenate([before, self._new.pop(label)]) if label in self._new else before
            if oldest_step > 1:
                rows = rows[rows[:, 0] >= oldest_step]
            if rows is not before or self._kind == "huber":
                self._stored[label] = rows
                self._estimate(label, rows[:, 1:])
        return self._estimates

    def message(self) -> Floats:
        """Return the latest estimates as they are sent, with NaN for a class without vectors."""
        rows = self._estimates.astype(np.float32)
        for label, stored in enumerate(self._stored):
            if not len(stored):
                rows[label] = np.nan
        return rows.ravel()

    def reorder(self, order: Ints) -> Floats:
        """Renumber the classes after ``adapt``, and return the estimates in the new order."""
        self._stored = [self._stored[label] for label in order]
        self._estimates, self._fallback = self._estimates[order], self._fallback[order]
        self._huber.clear()
        return self._estimates

    def classifier(self, estimates: Floats) -> Classifier:
        """Return the rule (17) or (18) for rows like those of ``adapt``."""
        centres, scatters = estimates[:, : self._features], estimates[:, self._features :]
        if self._kind == "euclidean":
            return Classifier.euclidean(centres)
        if self._kind == "mad":
            return Classifier(centres, scatters)
        return Classifier(centres, packing.unpack_symmetric(scatters, self._features))

    def _estimate(self, label: int, vectors: Floats) -> None:
        features, row = self._features, self._estimates[label]
        self.tally.add(flops.MEDIAN * vectors.size, sum(stored.size for stored in self._stored))
        if len(vectors):
            row[:features] = estimators.median(vectors)
        if len(vectors) <= features or self._kind == "euclidean":
            row[features:] = self._fallback[label]
            self._huber.pop(label, None)
            return
        residuals = vectors - row[:features]
        if self._kind == "mad":
            row[features:] = estimators.mad_variances(residuals)
            self.tally.add((2 + flops.MEDIAN) * vectors.size)
        elif self._kind == "sample":
            row[features:] = packing.pack_symmetric(estimators.sample_scatter(residuals))
            self.tally.add((2 + features) * vectors.size)
        else:
            scatter, iterations = self._huber.get(label), HUBER_ITERATIONS
            if scatter is None:
                scatter = np.diag(estimators.mad_variances(residuals))
                iterations = HUBER_FIRST_ITERATIONS
            self._huber[label] = estimators.huber_scatter(residuals, scatter, iterations)
            row[features:] = packing.pack_symmetric(self._huber[label])
            each = flops.inverse(features) + (4 + 3 * features) * vectors.size
            self.tally.add(iterations * each)
