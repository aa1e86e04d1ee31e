"""What the sink takes the readings to be, and how far off that is, worked out piece by piece.

Every epoch that was due counts, whether or not anything of it arrived.
"""

import math
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from wsncosim.algorithms.interface import Study
from wsncosim.algorithms.sensing import Readings, spans
from wsncosim.arrays import Array, Floats

#: The table ``estimates`` is kept up to this many values, and beyond that with full traces.
_MAX_KEPT = 1_000_000
_PICTURED_EPOCHS = 1500


class Estimates(NamedTuple):
    """The sink's values for some epochs, and which of them it vouches for, if it can tell."""

    epochs: range
    values: Floats
    confirmed: Array | None = None


def held(study: Study, epochs: int) -> Iterator[Estimates]:
    """Yield the last reading that the sink has of each node; nothing if none ever arrived.

    The root's records have the ``senders`` and ``readings`` of each ``epoch``. Until a node is
    heard, it is taken to read the others' mean.
    """
    import pandas as pd

    ids = pd.Index(list(study.network.text_index))
    rows = (row for piece in study.traces.pieces("records") for row in piece.to_dict("records"))
    records = (row for row in rows if len(row["senders"]))
    if (record := next(records, None)) is None:
        return
    last, first_mean = np.full(len(ids), np.nan), np.mean(record["readings"])
    for span in spans(epochs, study.truth.piece):
        values = np.full((len(span), len(ids)), np.nan)
        while record and record["epoch"] < span.stop:
            whole = len(record["senders"]) == len(ids)
            columns = slice(None) if whole else ids.get_indexer(record["senders"])
            values[record["epoch"] - span.start, columns] = record["readings"]
            record = next(records, None)
        known = pd.DataFrame(np.vstack([last, values])).ffill()[1:]
        last, others = known.to_numpy()[-1], known.mean(axis=1).fillna(first_mean).to_numpy()
        yield Estimates(span, np.where(known.isna(), others[:, None], known))


def score(study: Study, epochs: int, estimates: Iterable[Estimates]) -> dict[str, Any]:
    """Return the errors of the first ``epochs``, beside those of holding each first reading."""
    readings: Readings = study.truth
    centre = readings.centre(epochs) if epochs else 0.0
    first, by_node = np.full(readings.nodes, np.nan), np.zeros(readings.nodes)
    taken = vouched = 0
    spread = trivial = worst = worst_vouched = 0.0
    shown, kept, stride = [], [], math.ceil(epochs / _PICTURED_EPOCHS)
    keeps = epochs * readings.nodes <= _MAX_KEPT or study.scenario.traces.level == "full"
    for span, values, confirmed in estimates:
        truth = readings.monitored(span)
        known, errors = np.isfinite(truth), np.nan_to_num(np.abs(values - truth))
        first = np.where(np.isnan(first), truth[known.argmax(axis=0), range(len(first))], first)
        taken, worst = taken + known.sum(), max(worst, errors.max())
        by_node += np.sum(errors**2, axis=0)
        spread += np.nansum((truth - centre) ** 2)
        trivial += np.nansum((truth - first) ** 2)
        shown.append(np.stack([truth, values])[:, -span.start % stride :: stride].copy())
        if confirmed is not None:
            vouched += int(np.sum(confirmed & known))
            worst_vouched = max(worst_vouched, errors[confirmed].max(initial=0))
            kept += [(values, confirmed)] * keeps
    if not taken:
        return {"retained_variance": None, "mse": None, "max_error": None}

    node, error = int(by_node.argmax()), by_node.sum()
    measured, at_sink = np.hstack(shown)[..., node]
    hours = np.arange(0, epochs, stride) * study.params.epoch_s / 3600
    series = {"measured": (hours, measured), "at the sink": (hours, at_sink)}
    title = f"Node {study.network.ids[node]}, the one that the sink knows least well"
    study.picture(title, "hours", "reading", series, lines=list(series))
    if kept:
        value, marks = map(np.vstack, zip(*kept, strict=True))
        study.keep("estimates", epoch=np.arange(epochs), value=value, confirmed=marks)
    if error >= trivial > 0:
        study.notes.append("The sink does no better than by holding each node's first reading.")
    figures = {
        "retained_variance": 1 - error / spread if spread else None,
        "mse": error / taken,
        "max_error": worst,
        "baseline_retained_variance": 1 - trivial / spread if spread else None,
        "baseline_mse": trivial / taken,
    }
    if confirmed is None:
        return figures
    return figures | {"confirmed": vouched / taken, "max_confirmed_error": worst_vouched}
