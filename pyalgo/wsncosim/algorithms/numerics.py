"""Maths that several methods share."""

import numpy as np

from wsncosim.arrays import Floats


def rms(values: Floats) -> float:
    return float(np.sqrt(np.sum(np.square(values)) / max(np.size(values), 1)))


def leave_one_out(gram: Floats, y: Floats, ridges: Floats) -> Floats:
    """Return the leave-one-out residuals of kernel ridge regression, a column for each ridge.

    With G = (K + lambda I)^-1, that of sample i is (G y)_i / G_ii.
    """
    values, vectors = np.linalg.eigh(gram)
    inverses = 1 / (values.clip(0)[:, None] + ridges)
    return np.asarray(vectors @ (inverses * (y @ vectors)[:, None]) / (vectors**2 @ inverses))
