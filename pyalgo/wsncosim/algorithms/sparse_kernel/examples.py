"""Training examples, expansions over them, and the Gaussian kernel."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from wsncosim.arrays import Array, Floats, Ints


def gaussian(first: Floats, second: Floats, sigma: float) -> Floats:
    """Return exp(-|x - x'|^2 / (2 sigma^2)) for each row x of ``first`` and x' of ``second``."""
    exponent: Floats = first @ second.T
    exponent -= 0.5 * (first**2).sum(axis=1)[:, None]
    exponent -= 0.5 * (second**2).sum(axis=1)
    np.minimum(exponent, 0, out=exponent)
    exponent /= sigma**2
    return np.exp(exponent, out=exponent)


@dataclass(frozen=True)
class Examples:
    """Scaled features and labels, with ids that hold throughout the network."""

    ids: Ints
    x: Floats
    y: Floats

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, rows: Array | slice) -> Self:
        return type(self)(self.ids[rows], self.x[rows], self.y[rows])

    def joined(self, *others: Self) -> Self:
        """Return these examples, followed by those of the others that have a new id."""
        parts = (self, *others)
        ids = np.concatenate([part.ids for part in parts])
        if len(ids) == len(self):
            return self
        x, y = np.vstack([part.x for part in parts]), np.concatenate([part.y for part in parts])
        return type(self)(ids, x, y)[np.sort(np.unique(ids, return_index=True)[1])]

    def rows(self, ids: Ints) -> Ints:
        """Return the row of each id, or -1 for one that is not here."""
        if not len(self):
            return np.full(len(ids), -1)
        order = np.argsort(self.ids, kind="stable")
        rows = order.take(np.searchsorted(self.ids, ids, sorter=order), mode="clip")
        return np.where(self.ids[rows] == ids, rows, -1)


class Expansion(NamedTuple):
    """The model f(x) = b + sum of a_i k(x_i, x), by the ids of its key examples x_i."""

    ids: Ints
    #: The bias b, and then each key's a_i.
    weights: Floats

    @classmethod
    def sparse(cls, examples: Examples, weights: Floats) -> Self:
        """Return the model with a bias and one weight per example, without its zero terms."""
        keys = np.flatnonzero(weights[1:])
        return cls(examples.ids[keys], np.concatenate([weights[:1], weights[1:][keys]]))

    def dense(self, examples: Examples) -> Floats:
        """Return the bias and one weight for each of ``examples``, which must hold every key."""
        rows = examples.rows(self.ids)
        if (rows < 0).any():
            raise KeyError(f"example {self.ids[rows < 0][0]} is not known")
        weights = np.zeros(len(examples) + 1)
        weights[0], weights[rows + 1] = self.weights[0], self.weights[1:]
        return weights

    def at(self, x: Floats, examples: Examples, sigma: float) -> Floats:
        values: Floats = gaussian(x, examples.x, sigma) @ self.dense(examples)[1:]
        return values + float(self.weights[0])
