"""The Gaussian classes and the outliers of the paper's experiments."""

from typing import Annotated, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field

from wsncosim.algorithms.clustering.params import MAX_CLASSES, MAX_FEATURES, Value, Variance
from wsncosim.arrays import Floats, Ints
from wsncosim.errors import InputError
from wsncosim.validation import AnyCase, Table

#: The true label of an outlier, and of any vector that is not to be scored.
OUTLIER = -1
MAX_VALUES = 20_000_000

_THREE_VARIANCES = [(1, 0.01, 0.01), (0.16, 4, 0.16), (0.25, 0.01, 4)]
_EIGHT = [
    ((1, 0, 3), (0.1, 0.1, 1)),
    ((1, 4, 3), (0.1, 0.4, 1)),
    ((1, 0, 6), (2, 0.1, 0.5)),
    ((-1, 3, 3), (0.4, 1.6, 0.4)),
    ((4, 4, 4), (0.2, 1.2, 0.1)),
    ((6, 3, 7), (0.25, 0.3, 1.5)),
    ((4.5, 7, 6), (0.8, 0.5, 0.2)),
    ((2, 4, 7), (0.5, 0.5, 0.3)),
]
#: The centres and the variances of each set of classes.
CLASSES: dict[str, tuple[ArrayLike, ArrayLike]] = {
    "three": ([(1, 1, 1), (1, 4, 3), (3, 1, 1)], _THREE_VARIANCES),
    "three-apart": ([(1, 1, 1), (0, 5, 3), (3, 3, 7)], _THREE_VARIANCES),
    "eight": ([centre for centre, _ in _EIGHT], [variances for _, variances in _EIGHT]),
}
#: The degrees of freedom of chi-square outliers, by class and feature. Negative ones subtract.
CHI_SQUARE = [(3, 3, 3), (-5, -5, -5), (4, -1, 7)]


class Recipe(Table):
    """The keys of ``[data]`` that describe generated streams."""

    #: Default: "three", or with chi-square outliers "three-apart", as in the paper.
    name: Annotated[Literal["three", "three-apart", "eight"], AnyCase] | None = None
    samples: int = Field(80, ge=1)
    dimensions: int | None = Field(None, ge=1, le=MAX_FEATURES)
    centres: list[list[Value]] | None = Field(None, max_length=MAX_CLASSES)
    variances: list[list[Variance]] | None = None
    outliers: float = Field(0.0, ge=0, lt=1)
    outlier_kind: Annotated[Literal["gaussian", "chi-square"], AnyCase] = "gaussian"
    outlier_centre: list[Value] = Field([10.0], min_length=1)
    #: What is added to the first feature of the first class, from sample ``jump_at`` on.
    jump: Value = 0.0
    jump_at: int = Field(21, ge=1)


class Generated(NamedTuple):
    """Streams by node and time step, and the classes that they were drawn from."""

    vectors: Floats
    labels: Ints
    #: By time step, counted from 0 for the time before the first sample.
    centres: Floats
    variances: Floats


def matrix(rows: ArrayLike, key: str, shape: tuple[int, ...] | None = None) -> Floats:
    """Return a setting that has a row for each class."""
    try:
        values = np.array(rows, dtype=float, ndmin=2)
    except ValueError:
        raise InputError(f"{key}: all rows must be equally long.") from None
    if not values.size:
        raise InputError(f"{key}: it is empty.")
    if shape and values.shape != shape:
        raise InputError(
            f"{key}: {shape[0]} rows of {shape[1]} values are needed, a row for each class, but it "
            f"has {values.shape[0]} of {values.shape[1]}."
        )
    return values


def generate(recipe: Recipe, nodes: int, rng: np.random.Generator) -> Generated:
    """Draw equally likely classes. Whatever the share of outliers, the other vectors are alike."""
    centres, variances = _classes(recipe)
    shape = (nodes, recipe.samples, centres.shape[1])
    if nodes * recipe.samples * centres.shape[1] > MAX_VALUES:
        raise InputError(
            f"data.samples: at most {MAX_VALUES:,} values can be generated, not {shape[1]:,} "
            f"samples of {shape[2]} features for each of {nodes:,} nodes."
        )
    course = np.repeat(centres[None], recipe.samples + 1, axis=0)
    course[recipe.jump_at :, 0, 0] += recipe.jump
    labels = rng.integers(len(centres), size=shape[:2])
    vectors = course[np.arange(1, recipe.samples + 1), labels]
    vectors += np.sqrt(variances)[labels] * rng.standard_normal(shape)

    struck = rng.random(shape[:2]) < recipe.outliers
    if recipe.outlier_kind == "gaussian":
        if len(recipe.outlier_centre) > shape[2]:
            raise InputError(f"data.outlier_centre: the vectors have only {shape[2]} features.")
        outliers = np.resize(recipe.outlier_centre, shape[2]) + rng.standard_normal(shape)
    else:
        freedom = _repeated(np.array(CHI_SQUARE, dtype=float), shape[2])[labels % len(CHI_SQUARE)]
        outliers = vectors + np.sign(freedom) * rng.chisquare(np.abs(freedom))
    vectors[struck] = outliers[struck]
    return Generated(vectors, np.where(struck, OUTLIER, labels), course, variances)


def _classes(recipe: Recipe) -> tuple[Floats, Floats]:
    name = recipe.name or ("three" if recipe.outlier_kind == "gaussian" else "three-apart")
    given, spread = CLASSES[name]
    centres = matrix(given if recipe.centres is None else recipe.centres, "data.centres")
    spread = spread if recipe.variances is None else recipe.variances
    variances = matrix(spread, "data.variances", centres.shape)
    features = recipe.dimensions or centres.shape[1]
    return _repeated(centres, features), _repeated(variances, features)


def _repeated(rows: Floats, length: int) -> Floats:
    return rows[:, np.arange(length) % rows.shape[1]]
