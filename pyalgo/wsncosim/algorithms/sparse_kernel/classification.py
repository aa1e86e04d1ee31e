"""The data and the score of ``newton`` and of its baseline, and their model in a stored run."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from wsncosim.algorithms.interface import Study, Traces
from wsncosim.algorithms.sparse_kernel import sources
from wsncosim.algorithms.sparse_kernel.basis import Basis
from wsncosim.algorithms.sparse_kernel.model import Scaling
from wsncosim.algorithms.sparse_kernel.partition import split
from wsncosim.arrays import Array, Floats, Ints
from wsncosim.errors import InputError

ASSUMPTIONS = (
    "Nodes know the range of each feature over all training examples, and how many those are.",
)


class Share(NamedTuple):
    """A node's examples, in random order and with features from 0 to 1."""

    x: Floats
    y: Floats
    #: The most that any node has.
    most: int
    nodes: int


class Truth(NamedTuple):
    rows: sources.Rows
    scaling: Scaling
    test: Ints
    shares: list[Share]


class Classifier(NamedTuple):
    basis: Basis
    weights: Floats
    scaling: Scaling
    classes: list[Any]

    def predict(self, x: ArrayLike) -> Array:
        """Return the class of each row of unscaled features."""
        rows = self.scaling.features(np.atleast_2d(np.asarray(x, dtype=float)))
        blocks = np.array_split(rows, len(rows) // 1000 + 1)
        values = np.concatenate([self.basis.features(block) @ self.weights for block in blocks])
        return np.take(self.classes, values >= 0)


def data(study: Study, source: sources.Source) -> list[Share]:
    rows = sources.rows(study, source)
    if not rows.classes:
        raise InputError(f"This method only classifies, but {rows.origin} is a regression task.")
    owned, test = split(study, source, rows)
    scaling, most = Scaling.of(rows.x[np.concatenate(owned)], None), max(map(len, owned))
    shares = [Share(scaling.features(rows.x[own]), rows.y[own], most, len(owned)) for own in owned]
    study.truth = Truth(rows, scaling, test, shares)
    return shares


def score(study: Study, basis: Basis | None, weights: ArrayLike) -> float:
    """Return the accuracy of the sink's model, or 0 without one, and store the model."""
    rows, scaling, test, _ = study.truth
    labels = np.array(rows.classes)[(rows.y[test] > 0).astype(int)]
    study.keep("test_set", x=rows.x[test], y=labels)
    if basis is None:
        study.notes.append("The sink holds no model.")
        return 0.0
    parts = {"scales": basis.scales, "centres": basis.centres.ravel(), "weights": weights}
    parts |= {"low": scaling.low, "span": scaling.span, "classes": rows.classes}
    study.keep("classifier", root=[basis.root], **{name: [part] for name, part in parts.items()})
    model = Classifier(basis, np.asarray(weights), scaling, rows.classes)
    return float(np.mean(model.predict(rows.x[test]) == labels))


def load_classifier(run: Traces) -> Classifier:
    """Return the model of a run of ``newton`` or ``collect-classify``.

    >>> import wsncosim
    >>> run = wsncosim.run("newton", overrides={"radio.backend": "ideal"})
    >>> load_classifier(run).predict([[0, 0], [2, 2]]).tolist()
    [-1, 1]
    """
    row = run.table("classifier").iloc[0]
    basis = Basis(row["root"], row["scales"], row["centres"].reshape(-1, len(row["scales"])))
    return Classifier(basis, row["weights"], Scaling(row["low"], row["span"]), list(row["classes"]))
