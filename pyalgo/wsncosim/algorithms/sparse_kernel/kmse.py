"""The L1-regularised kernel minimum squared error machine, alone and with neighbours."""

from collections.abc import Sequence

import numpy as np

from wsncosim.algorithms import flops
from wsncosim.algorithms.numerics import rms
from wsncosim.algorithms.sparse_kernel.examples import Examples, Expansion, gaussian
from wsncosim.algorithms.sparse_kernel.solvers import lasso
from wsncosim.arrays import Floats


class Learner:
    """One node's growing training set S, with a consensus target g and a dual p per example.

    Equation numbers are those of Ji et al. (2016). Without ``coupling`` it learns alone.
    """

    def __init__(
        self, examples: Examples, sigma: float, regularization: float, coupling: float = 0.0
    ) -> None:
        self.sigma, self.regularization, self.coupling = sigma, regularization, coupling
        self.tally = flops.Tally()
        #: The matrix K, with a first column of ones, and K'K.
        self._design, self._gram = np.ones((0, 1)), np.zeros((1, 1))
        self._set(examples)
        self.weights: Floats = np.zeros(len(examples) + 1)
        self.target, self.dual = examples.y, np.zeros(len(examples))
        #: The RMS change of the predictions on S in the last ``solve``.
        self.change = np.inf

    def solve(self, printed_loss: bool = False) -> Expansion:
        """(25), as a lasso on the target (s y + c g - p) / (s + c). The loss's weight s is 1."""
        loss_weight = 2 / max(len(self.examples), 1) if printed_loss else 1.0
        total = loss_weight + self.coupling
        target = (loss_weight * self.examples.y + self.coupling * self.target - self.dual) / total
        before = self.weights
        self.weights = lasso(
            self._gram, target @ self._design, self.regularization / total, before, self.tally
        )
        self.tally.add(4 * self._design.size)
        self.change = rms(self._design @ (self.weights - before))
        return Expansion.sparse(self.examples, self.weights)

    def grow(self, examples: Examples) -> None:
        """Take a training set that starts with the present one. New duals are zero."""
        if extra := len(examples) - len(self.examples):
            self._set(examples)
            self.weights = np.concatenate([self.weights, np.zeros(extra)])
            self.dual = np.concatenate([self.dual, np.zeros(extra)])

    def average(self, own: Expansion, others: Sequence[Expansion], *, ascend: bool) -> None:
        """(23) and, with ``ascend``, (24)."""
        mine = self.predictions(own)
        self.target = np.mean([mine, *map(self.predictions, others)], axis=0)
        if ascend:
            self.dual = self.dual + self.coupling * (mine - self.target)

    def predictions(self, model: Expansion) -> Floats:
        self.tally.add(2 * len(self._design) * len(model.weights))
        used = np.flatnonzero(weights := model.dense(self.examples))
        return np.asarray(self._design[:, used] @ weights[used])

    def _set(self, examples: Examples) -> None:
        """Extend K and K'K by the new examples' rows and columns."""
        self.examples, old, (size, features) = examples, len(self._design), examples.x.shape
        design, gram = np.ones((size, size + 1)), np.empty((size + 1, size + 1))
        columns = gaussian(examples.x, examples.x[old:], self.sigma)
        design[:old, : old + 1], design[old:, 1:] = self._design, columns.T
        design[:, old + 1 :] = columns
        rows = design[old:, : old + 1]
        gram[: old + 1, : old + 1] = self._gram + rows.T @ rows
        gram[old + 1 :, : old + 1] = columns.T @ design[:, : old + 1]
        gram[: old + 1, old + 1 :] = gram[old + 1 :, : old + 1].T
        gram[old + 1 :, old + 1 :] = columns.T @ columns
        self._design, self._gram = design, gram
        # A mote would work out half of each symmetric block.
        work = flops.kernel(size + old, size - old, features) / 2 + size**3 - old**3
        self.tally.add(work, size * (size + features + 5))
