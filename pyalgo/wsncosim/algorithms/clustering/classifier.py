"""The rule by which every clustering algorithm here labels a vector."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from wsncosim.arrays import Floats, Ints


@dataclass(frozen=True)
class Classifier:
    """Picks the class k with the least ``(d - w_k)' S_k^-1 (d - w_k) + bias_k``."""

    #: A row for each class.
    centres: Floats
    #: For each class a matrix, or a row with its diagonal.
    scatters: Floats
    bias: Floats | float = 0.0

    @classmethod
    def euclidean(cls, centres: Floats) -> Self:
        return cls(centres, np.ones_like(centres))

    def distances(self, vectors: Floats) -> Floats:
        """Return the squared Mahalanobis distances, with a row for each vector."""
        offsets = vectors.T - self.centres[:, :, None]
        scaled: Floats
        if self.scatters.ndim == 2:
            scaled = offsets / self.scatters[:, :, None]
        else:
            scaled = np.linalg.solve(self.scatters, offsets)
        return np.asarray((offsets * scaled).sum(axis=1).T)

    def flops(self, vectors: int) -> float:
        """The operations to label so many vectors. A matrix is factorised for each call."""
        classes, features = self.centres.shape
        if self.scatters.ndim == 2:
            return 4 * vectors * self.centres.size
        return float(classes * (2 * features**3 / 3 + vectors * features * (2 * features + 3)))

    def labels(self, vectors: Floats) -> Ints:
        return np.asarray((self.distances(vectors) + self.bias).argmin(axis=1))

    def matrices(self) -> Floats:
        """Return the scatter of each class as a matrix."""
        if self.scatters.ndim == 3:
            return self.scatters
        return np.asarray(self.scatters[:, :, None] * np.eye(self.centres.shape[1]))
