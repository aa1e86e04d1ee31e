"""A trained model, in the units of the data, and its tables in a stored run."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from wsncosim.algorithms.interface import Traces
from wsncosim.algorithms.sparse_kernel.examples import gaussian
from wsncosim.arrays import Array, Floats
from wsncosim.data.ids import NodeId, listing
from wsncosim.errors import InputError


@dataclass(frozen=True)
class Scaling:
    """Maps training features to [0, 1], and regression targets to mean 0 and variance 1."""

    low: Floats
    span: Floats
    offset: float = 0.0
    unit: float = 1.0

    @classmethod
    def of(cls, x: Floats, y: Floats | None) -> Self:
        span = np.ptp(x, axis=0)
        target = () if y is None else (float(y.mean()), float(y.std()))
        return cls(x.min(axis=0), np.where(span > 0, span, np.inf), *target)

    def features(self, x: Floats) -> Floats:
        """A feature that was constant in training is always 0."""
        return (x - self.low) / self.span


@dataclass(frozen=True)
class KernelModel:
    """f(x) = bias + sum of weights_i k(keys_i, x), on scaled features."""

    keys: Floats
    weights: Floats
    bias: float
    sigma: float
    scaling: Scaling
    #: The classes for f < 0 and for f >= 0. Empty in regression.
    classes: list[Any]

    def decision_function(self, x: ArrayLike) -> Floats:
        """Return f for each row of unscaled features; in regression, in the label's units."""
        rows, scaling = np.atleast_2d(np.asarray(x, dtype=float)), self.scaling
        if rows.shape[1:] != scaling.low.shape or not np.isfinite(rows).all():
            raise InputError(f"The model takes rows of {len(scaling.low)} finite numbers.")
        blocks = np.array_split(scaling.features(rows), len(rows) // 1000 + 1)
        values = [gaussian(block, self.keys, self.sigma) @ self.weights for block in blocks]
        return scaling.offset + scaling.unit * (self.bias + np.concatenate(values))

    def predict(self, x: ArrayLike) -> Array:
        """Return each row's class as the data names it, or its value."""
        values = self.decision_function(x)
        return np.array(self.classes)[(values >= 0).astype(int)] if self.classes else values


def load_model(run: Traces, node: NodeId | None = None) -> KernelModel:
    """Return a node's last model from a run: by default the root's, or else the first."""
    models, keys, features, task = map(run.table, ("models", "keys", "features", "task"))
    chosen = models if node is None else models[models["node"] == str(node)]
    if chosen.empty:
        raise InputError(
            f"The run holds no such model. Nodes with one: {listing(models['node'].tolist())}."
        )
    model, (sigma, offset, unit, classes) = chosen.iloc[0], task.iloc[0]
    x = keys.set_index("id").loc[model["ids"], "x"].tolist()
    scaling = Scaling(features["low"].to_numpy(), features["span"].to_numpy(), offset, unit)
    bias, weights = model["weights"][0], model["weights"][1:]
    rows = np.reshape(x, (-1, len(features)))
    return KernelModel(rows, weights, bias, sigma, scaling, classes.tolist())
