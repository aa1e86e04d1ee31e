"""What the sink makes of the scores in each application, and how well that went."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from wsncosim.algorithms.estimates import Estimates, score
from wsncosim.algorithms.interface import Study
from wsncosim.algorithms.pca.sink import Scores, SinkLog
from wsncosim.algorithms.sensing import spans
from wsncosim.arrays import Array, Floats

_TINY = 1e-30


def compress(study: Study, log: SinkLog) -> dict[str, Any]:
    """Return the figures of supervised compression."""
    corrections = taken = 0

    def pieces() -> Iterator[Estimates]:
        nonlocal corrections, taken
        for span in spans(log.due, study.truth.piece):
            values, confirmed, corrected = log.compressed(span)
            corrections += corrected.sum()
            taken += np.isfinite(study.truth.monitored(span)).sum()
            yield Estimates(span, values, confirmed)

    figures = score(study, log.due, pieces())
    study.notes.append(
        "Supervised compression makes three calls an epoch, and costs more than collecting the "
        'readings. With variant = "improved" the same bound costs less than that.'
    )
    return figures | {"corrected": corrections / taken if taken else None}


def classify(study: Study, log: SinkLog, scores: Scores) -> dict[str, Any]:
    """Train on the training block's scores. An epoch of which nothing arrived counts as wrong."""
    training = log.scores("calibrate")
    arrived = training.counts > 0
    known, wanted = study.truth.labels[0][arrived], study.truth.labels[1][: len(scores.counts)]
    study.keep("training_scores", scores=training.values[arrived], label=known)
    classes, sizes = np.unique(known, return_counts=True)
    if len(classes) < 2 or not log.width:
        study.notes.append("No classifier is trained: that needs scores of two classes.")
        return {"accuracy": None}
    model = _classifier(log.params.classifier, study.scenario.seed)
    predicted = model.fit(training.values[arrived], known).predict(scores.values)
    study.keep("predictions", label=wanted, predicted=predicted, arrived=scores.counts > 0)
    return {
        "accuracy": _share((predicted == wanted) & (scores.counts > 0)),
        "majority_accuracy": _share(wanted == classes[sizes.argmax()]),
    }


def _classifier(name: str, seed: int) -> Any:
    from sklearn.ensemble import RandomForestClassifier
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler
    from sklearn.svm import SVC

    models = {
        "logistic": LogisticRegression(max_iter=1000),
        "svm": SVC(),
        "forest": RandomForestClassifier(random_state=seed),
    }
    return make_pipeline(StandardScaler(), models[name])


def detect(study: Study, log: SinkLog, scores: Scores) -> dict[str, Any]:
    """Raise an alarm where the statistic exceeds a quantile of its training values.

    An epoch of which nothing arrived counts as wrong: as a missed fault, or as a false alarm.
    """
    params, training = log.params, log.scores("calibrate")
    arrived = training.counts > 0
    if not arrived.any():
        study.notes.append("No alarm threshold is set: no training scores reached the sink.")
        return {"detection_rate": None, "false_alarm_rate": None}
    usual, statistic = training.residuals[arrived], scores.residuals
    if params.minor_components:
        squares, now = (part.values[:, params.components :] ** 2 for part in (training, scores))
        weights = 1 / np.maximum(squares[arrived].mean(axis=0), _TINY)
        usual = squares[arrived] @ weights
        statistic = np.where(scores.counts, now @ weights, np.nan)
    if params.alarm_window:
        usual, statistic = (rise(series, params.alarm_window) for series in (usual, statistic))
    threshold = np.quantile(usual, params.alarm_quantile)
    alarm, faulty = statistic > threshold, study.truth.faulty(len(statistic))
    epochs = np.arange(len(alarm))
    study.keep("alarms", epoch=epochs, statistic=statistic, alarm=alarm, faulty=faulty)
    series = {
        "no fault": (epochs[~faulty], statistic[~faulty]),
        "injected fault": (epochs[faulty], statistic[faulty]),
        "threshold": (epochs[[0, -1]], threshold),
    }
    study.picture("Event detection", "epoch", "statistic", series, lines=["threshold"])
    return {
        "detection_rate": _share(alarm[faulty]),
        "false_alarm_rate": _share((alarm | (scores.counts == 0))[~faulty]),
        "alarm_threshold": threshold,
    }


def rise(squares: Floats, window: int) -> Floats:
    """Return how far each sum of squares exceeds the median of those just before it.

    The unit is that median's root, with which the noise in such a sum grows.
    """
    import pandas as pd

    before = pd.Series(squares).shift().rolling(window, min_periods=1).median().to_numpy()
    before = np.where(np.isnan(before), squares, before)
    return np.asarray((squares - before) / np.sqrt(np.maximum(before, _TINY)))


def _share(flags: Array) -> float | None:
    return float(flags.mean()) if flags.size else None
