"""The L1-regularised kernel minimum squared error machine, alone and with neighbours."""

from collections.abc import Sequence

import numpy as np

from wsncosim.algorithms import flops
from wsncosim.algorithms.sparse_kernel.examples import Examples, Expansion, gaussian, rms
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
        self.tally, self._size = flops.Tally(), 0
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
        return self._design @ model.dense(self.examples)

    def _set(self, examples: Examples) -> None:
        self.examples = examples
        kernel = gaussian(examples.x, examples.x, self.sigma)
        self._design: Floats = np.column_stack([np.ones(len(examples)), kernel])
        self._gram = self._design.T @ self._design
        # A mote would keep the entries that it has, and work out half of each symmetric matrix.
        (size, features), old = examples.x.shape, self._size
        work = flops.kernel(size + old, size - old, features) / 2 + size**3 - old**3
        self.tally.add(work, size * (size + features + 5))
        self._size = size
