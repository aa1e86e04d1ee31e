"""What a clustering run stores of what was learned, in the units of the user's data."""

import numpy as np

from wsncosim.algorithms.clustering.generated import OUTLIER
from wsncosim.algorithms.clustering.history import History
from wsncosim.algorithms.clustering.sources import Truth
from wsncosim.algorithms.interface import Study
from wsncosim.arrays import Ints

#: The picture shows at most about this many vectors.
SHOWN_VECTORS = 2000


def keep(study: Study, history: History, matching: Ints) -> None:
    """Store the tables ``labels`` and ``model``, and a picture."""
    _keep_labels(study, history, matching)
    if history.models:
        _keep_model(study, history)
    _draw(study, history)


def _keep_labels(study: Study, history: History, matching: Ints) -> None:
    truth: Truth = study.truth
    counts = [len(own) for own in history.labels]
    labels = np.concatenate(history.labels)
    columns = {
        "node": np.repeat(_ids(study), counts),
        "sample": np.concatenate([np.arange(1, count + 1) for count in counts]),
        "label": labels,
    }
    if truth.names:
        true = np.concatenate([own[:n] for own, n in zip(truth.labels, counts, strict=True)])
        names = np.array([*truth.names, None])
        columns["matched_class"] = names[np.maximum(matching[labels], OUTLIER)]
        columns["true_class"] = names[true]
    study.keep("labels", **columns)


def _keep_model(study: Study, history: History) -> None:
    truth: Truth = study.truth
    models = history.models.values()
    scatters = np.concatenate([model.scatters for model in models])
    study.keep(
        "model",
        node=np.repeat(_ids(study)[list(history.models)], truth.classes),
        label=np.tile(np.arange(truth.classes), len(models)),
        centre=truth.origin + truth.unit * np.concatenate([model.centres for model in models]),
        scatter=(scatters * np.outer(truth.unit, truth.unit)).reshape(len(scatters), -1),
        bias=np.concatenate([np.atleast_1d(model.bias) for model in models]),
    )


def _ids(study: Study) -> np.ndarray:
    """Return the ids as the other tables have them."""
    return study.traces.table("nodes")["node"].to_numpy()


def _draw(study: Study, history: History) -> None:
    """Show the labels in the plane of the two features in which the centres differ most."""
    truth: Truth = study.truth
    labels = np.concatenate(history.labels)
    parts = zip(truth.vectors, history.labels, strict=True)
    vectors = np.concatenate([own[: len(given)] for own, given in parts])
    every = len(labels) // SHOWN_VECTORS + 1
    vectors, labels = truth.origin + truth.unit * vectors[::every], labels[::every]
    centres = history.centres[-1].reshape(-1, truth.features)
    centres = centres[~np.isnan(centres[:, 0])]
    x, y = np.sort(np.resize(np.argsort(-centres.std(axis=0), kind="stable"), 2))
    centres = truth.origin + truth.unit * centres
    series = {
        f"label {label}": (vectors[labels == label, x], vectors[labels == label, y])
        for label in np.unique(labels)
    }
    series["the nodes' centres"] = centres[:, x], centres[:, y]
    names = truth.feature_names
    study.picture("The vectors as they were labelled", names[x], names[y], series)
