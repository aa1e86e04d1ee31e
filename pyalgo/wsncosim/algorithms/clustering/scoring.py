"""The metrics of a clustering run."""

import math
from typing import Any

import numpy as np

from wsncosim.algorithms import epochs
from wsncosim.algorithms.clustering import tables
from wsncosim.algorithms.clustering.classifier import Classifier
from wsncosim.algorithms.clustering.generated import OUTLIER
from wsncosim.algorithms.clustering.history import History
from wsncosim.algorithms.clustering.sources import Truth
from wsncosim.algorithms.interface import Study
from wsncosim.arrays import Array, Floats, Ints

#: Agreement is judged on at most this many vectors.
PROBES = 500
#: The true class of a label that has none.
UNMATCHED = -2
#: The label of a vector that was due, and got none.
UNLABELLED = -1


def best_matching(labels: Ints, true: Ints, classes: int) -> Ints:
    """Return the true class of each label, one to one, so that most labels are right."""
    from scipy.optimize import linear_sum_assignment

    confusion = np.zeros((classes, true.max(initial=0) + 1))
    np.add.at(confusion, (labels, true), 1)
    rows, columns = linear_sum_assignment(confusion, maximize=True)
    matching = np.full(classes, UNMATCHED)
    matching[rows] = columns
    return matching


def agreement(labels: Ints) -> float | None:
    """Return how often two nodes give a vector the same label. Each row is one node's labels."""
    nodes = len(labels)
    if nodes < 2 or not labels.size:
        return None
    votes = np.array([(labels == label).sum(axis=0) for label in np.unique(labels)])
    return float((votes * (votes - 1)).sum(axis=0).mean() / (nodes * (nodes - 1)))


def score_stream(study: Study) -> dict[str, Any]:
    """Score labels given on arrival. The progress is the error of all labels so far."""
    return _score(study, batch=False)


def score_batch(study: Study) -> dict[str, Any]:
    """Score final labels. The progress is the error if the run had ended at that iteration."""
    return _score(study, batch=True)


def _score(study: Study, batch: bool) -> dict[str, Any]:
    truth: Truth = study.truth
    results = [result for result in study.results.values() if result is not None]
    figures: dict[str, Any] = dict.fromkeys(("error_rate", "agreement", "centre_error"))
    figures |= {
        "labelled": 0.0,
        "scalars": int(study.traces.table("traffic")["scalars_sent"].sum()),
        "compute_s_per_sample": _compute_s_per_sample(study),
    }
    history = History.of(study)
    due = _due(study, history, batch)
    if history is None:
        if truth.names and len(_scored(study, [np.zeros(0, int)] * len(due), due)[0]):
            figures["error_rate"] = 1.0
        return figures

    given, true, steps = _scored(study, history.labels, due)
    matching, wrong = _marked(given, true, truth.classes)
    progress = {"centre_spread": _centre_spread(truth, history)}
    if truth.centres is not None and len(given):
        last = len(truth.centres) - 1
        targets = truth.centres[np.minimum(history.steps + batch * last, last)]
        progress["centre_error"] = _centre_error(truth, history, targets, matching)
        figures["centre_error"] = progress["centre_error"][-1]
    if truth.names and len(given):
        figures["error_rate"] = wrong.mean()
        so_far = _error_by_iteration(study, history) if batch else _so_far(history, steps, wrong)
        progress["error_rate"] = so_far
    figures["agreement"] = _agreement(truth, history)
    if batch:
        figures["iterations"] = int(history.steps[-1])
    figures["labelled"] = sum(map(len, history.labels)) / truth.lengths.sum()

    step = {"iteration" if batch else "sample": history.steps}
    study.keep("progress", **step, time_s=history.time_s, energy_j=history.energy_j, **progress)
    tables.keep(study, history, matching)
    _remark(study, results, int((given == UNLABELLED).sum()))
    return figures


def _due(study: Study, history: History | None, batch: bool) -> Ints:
    """Return how many of each node's vectors were due a label. Only a stop makes them fewer."""
    lengths: Ints = study.truth.lengths
    reached = 0 if history is None or batch else int(history.steps[-1])
    steps = epochs.due(study, study.truth.steps, reached)
    return lengths * (steps == study.truth.steps) if batch else np.minimum(lengths, steps)


def _scored(study: Study, labels: list[Ints], due: Ints) -> tuple[Ints, Ints, Ints]:
    """Return the given label, the true class and the time step of each vector that counts."""
    due = np.maximum(due, [len(own) for own in labels])
    pairs = zip(labels, due, strict=True)
    given = np.concatenate([np.append(own, np.full(n - len(own), UNLABELLED)) for own, n in pairs])
    true = np.concatenate([own[:n] for own, n in zip(study.truth.labels, due, strict=True)])
    steps = np.concatenate([np.arange(n) for n in due])
    counts = (steps >= study.params.train_samples) & (true != OUTLIER)
    return given[counts], true[counts], steps[counts] + 1


def _marked(given: Ints, true: Ints, classes: int) -> tuple[Ints, Array]:
    """Return the best matching, and which vectors it leaves wrong."""
    labelled = given != UNLABELLED
    matching = best_matching(given[labelled], true[labelled], classes)
    return matching, ~labelled | (matching[given] != true)


def _so_far(history: History, steps: Ints, wrong: Ints) -> Floats:
    # What came after the last record was due all the same.
    steps, length = np.minimum(steps, history.steps[-1]), history.steps[-1] + 1
    errors, total = (np.bincount(steps, w, length).cumsum()[history.steps] for w in (wrong, None))
    return np.asarray(np.divide(errors, total, out=np.full(len(total), np.nan), where=total > 0))


def _error_by_iteration(study: Study, history: History) -> Floats:
    errors = []
    for by_node in history.centres:
        labels = [
            Classifier.euclidean(centres).labels(
                vectors[:0] if np.isnan(centres).any() else vectors
            )
            for centres, vectors in zip(by_node, study.truth.vectors, strict=True)
        ]
        given, true, _ = _scored(study, labels, study.truth.lengths)
        errors.append(_marked(given, true, study.truth.classes)[1].mean())
    return np.array(errors)


def _centre_error(truth: Truth, history: History, targets: Floats, matching: Ints) -> Floats:
    """Return the mean distance of a node's centre from that of its true class, at each step.

    A dead node knows no more than the middle of all classes.
    """
    matched = matching != UNMATCHED
    middle = targets.mean(axis=1)[:, None, None]
    centres = np.where(np.isnan(history.centres), middle, history.centres)
    offsets = centres[:, :, matched] - targets[:, None, matching[matched]]
    return np.asarray(np.mean(np.linalg.norm(offsets * truth.unit, axis=3), axis=(1, 2)))


def _centre_spread(truth: Truth, history: History) -> Floats:
    """Return the mean distance of a node's centre from the network's mean one, at each step."""
    offsets = history.centres - np.nanmean(history.centres, axis=1, keepdims=True)
    return np.asarray(np.nanmean(np.linalg.norm(offsets * truth.unit, axis=3), axis=(1, 2)))


def _agreement(truth: Truth, history: History) -> float | None:
    """Let the final model of each node that has samples label the same vectors.

    A node without a model agrees with nobody.
    """
    probes = np.concatenate(truth.vectors)[np.concatenate(truth.labels) != OUTLIER]
    probes = probes[:: len(probes) // PROBES + 1]
    models = [model for node, model in history.models.items() if truth.lengths[node]]
    share, nodes = (
        agreement(np.array([m.labels(probes) for m in models])),
        np.count_nonzero(truth.lengths),
    )
    return share and share * math.perm(len(models), 2) / math.perm(nodes, 2)


def _compute_s_per_sample(study: Study) -> float | None:
    """Take the measured times out of the results, which are to depend on the seed alone."""
    spent, samples = 0.0, 0
    for result, length in zip(study.results.values(), study.truth.lengths, strict=True):
        if result is not None and "compute_s" in result:
            spent, samples = spent + result.pop("compute_s"), samples + length
    return spent / samples if samples else None


def _remark(study: Study, results: list[dict[str, Any]], unlabelled: int) -> None:
    notes, params = study.notes, study.params
    if unlabelled:
        notes.append(f"{unlabelled:,} samples never got a label, and count as wrong.")
    if unsettled := [result for result in results if not result.get("settled", True)]:
        notes.append(
            f"The centres had not converged at {len(unsettled)} of the nodes after "
            f"{unsettled[0]['iterations']:,} iterations."
        )
    if unaligned := sum(result.get("unaligned_labels", 0) for result in results):
        notes.append(
            f"{unaligned:,} labels are in a numbering of their node's own, which had heard neither "
            "the flood nor a neighbour. They are scored as given."
        )
    offered = np.minimum(study.truth.lengths, params.train_samples).sum()
    for pooled in (result["pooled"] for result in results if "pooled" in result):
        if pooled < offered and params.centres is None:
            notes.append(f"The start rests on {pooled:,} of the {offered:,} first vectors.")
