"""The learned field of a stored run, as a scikit-learn regressor."""

from typing import Any, Self, get_args

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin

from wsncosim.algorithms.interface import Traces
from wsncosim.algorithms.sn_train.estimate import Evaluator, Functions
from wsncosim.algorithms.sn_train.kernels import BUILT_IN, Kernel, find_kernel, kernel_inputs
from wsncosim.algorithms.sn_train.params import Fusion
from wsncosim.arrays import Floats
from wsncosim.errors import InputError, suggest

#: Points are taken in parts whose kernel matrix has about this many entries.
_PART_ENTRIES = 1_000_000


class FieldRegressor(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """Fuses the functions that the surviving sensors of ``run`` ended with.

    ``fusion`` and ``k`` are the run's own unless given. A kernel of your own must be given again,
    as nothing is executed from a stored run. The network did the training: ``fit`` does nothing.
    """

    def __init__(
        self,
        run: Traces,
        fusion: Fusion | None = None,
        k: int | None = None,
        kernel: Kernel | None = None,
    ) -> None:
        self.run = run
        self.fusion = fusion
        self.k = k
        self.kernel = kernel

    def __sklearn_is_fitted__(self) -> bool:
        return True

    def fit(self, X: Any = None, y: Any = None) -> Self:
        return self

    def predict(self, X: ArrayLike) -> Floats:
        """Return the field at positions in metres, a position a row."""
        settings, table = self.run.table("regression").iloc[0], self.run.table("functions")
        fusion, k = self.fusion or settings["fusion"], settings["k"] if self.k is None else self.k
        if fusion not in get_args(Fusion):
            raise InputError(f"'{fusion}' is no fusion rule. {suggest(fusion, get_args(Fusion))}")
        if k < 1:
            raise InputError(f"k must be at least 1, not {k}.")
        if self.kernel is None and settings["kernel"] not in BUILT_IN:
            raise InputError("This run used a kernel of your own: pass that function as kernel=.")
        kernel = find_kernel(self.kernel or settings["kernel"], settings["width"])
        inputs = np.stack(self.run.table("inputs")["input"].tolist())
        positions = np.asarray(X, dtype=float)
        if positions.shape[1:] != inputs.shape[1:] or not np.isfinite(positions).all():
            raise InputError(
                f"X must hold finite positions in an array of shape (n, {inputs.shape[1]}). "
                f"Its shape is {positions.shape}."
            )

        functions = Functions(
            table["owner"].to_numpy(), list(table["members"]), list(table["coefficients"])
        )
        points = kernel_inputs(positions, *settings[["centre_m", "scale_m", "precision"]])
        parts = np.array_split(points, 1 + len(points) * len(inputs) // _PART_ENTRIES)
        fused = [Evaluator(kernel, inputs, part, k).fused(functions, fusion)[0] for part in parts]
        return np.asarray(np.concatenate(fused) + settings["offset"])
