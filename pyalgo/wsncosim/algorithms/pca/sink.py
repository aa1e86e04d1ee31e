"""What the sink knows after a run, from the root's records."""

from collections import defaultdict
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from wsncosim.algorithms.epochs import due
from wsncosim.algorithms.interface import Study
from wsncosim.algorithms.pca.maths import Basis
from wsncosim.algorithms.pca.params import in_full
from wsncosim.algorithms.pca.rows import as_basis
from wsncosim.arrays import Array, Floats

if TYPE_CHECKING:
    import pandas as pd


class Scores(NamedTuple):
    """One phase's scores, an epoch a row. They are zero where nothing arrived."""

    values: Floats
    counts: Array
    #: The squared distance of the summed readings from the basis, where it was measured.
    residuals: Floats


class SinkLog:
    def __init__(self, study: Study) -> None:
        self.params = in_full(study.params)
        self._study = study
        self._records = study.traces.table("records")
        self._column = study.network.text_index

    def having(self, key: str, phase: str | None = None) -> "pd.DataFrame":
        """Return the records that have a key."""
        records = self._records
        if key not in records:
            return records.iloc[:0].assign(**{key: np.nan})
        chosen = records[key].notna()
        return records[chosen & (records["phase"] == phase) if phase else chosen]

    @cached_property
    def rows(self) -> dict[str, Floats]:
        members = self.having("member")
        return dict(zip(members["member"], members["row"], strict=True)) if len(members) else {}

    @cached_property
    def basis(self) -> Basis:
        return as_basis(list(self._column), self.rows)

    @property
    def width(self) -> int:
        """The number of vectors in the basis."""
        return self.basis.vectors.shape[1] if self.rows else 0

    @cached_property
    def due(self) -> int:
        """How many monitored epochs count, whether or not the sink saw them."""
        study, calls = self._study, self._study.traces.table("calls")
        last = "collect" if self.params.application == "compress" else "aggregate"
        begun = calls["time_s"][calls["phase"] == "monitor"]
        start_s = begun.min() if len(begun) else self.params.train_epochs * self.params.epoch_s
        return due(study, self.params.epochs, study.calls.get(("monitor", last), 0), start_s)

    def numbers(self, ids: Array | tuple[str, ...]) -> list[int]:
        """Return the places of nodes in the network's order."""
        return [self._column[id_] for id_ in ids]

    def scores(self, phase: str) -> Scores:
        """Return a phase's scores, made up for the nodes that are missing from them."""
        epochs, extra = self.having("epoch", phase), self.params.sums_squares
        epochs = epochs.reindex(columns=["scores", "count", "missing"])
        sums, counts = epochs["scores"].tolist(), epochs["count"].to_numpy(dtype=int)
        alike = defaultdict(list)
        for epoch, missing in enumerate(epochs["missing"]):
            if counts[epoch]:
                alike[tuple(missing), len(sums[epoch]) - extra].append(epoch)
        length = self.due if phase == "monitor" else self.params.train_epochs
        scores, residuals = np.zeros((length, self.width)), np.full(length, np.nan)
        for (missing, width), group in alike.items():
            present = np.ones(len(self._column), dtype=bool)
            present[self.numbers(missing)] = False
            records = np.array([sums[epoch] for epoch in group])
            scores[group] = self.basis.complete(records[:, :width], present)
            if extra:
                residuals[group] = records[:, -1] - np.sum(scores[group] * records[:, :-1], axis=1)
        return Scores(scores, np.pad(counts, (0, length - len(counts))), residuals)

    def compressed(self, span: range) -> tuple[Floats, Array, Array]:
        """Return the sink's values in some epochs of supervised compression, which of them are
        confirmed, and which are corrections."""
        values = np.tile(self.basis.mean, (len(span), 1))
        confirmed, corrected = np.zeros((2, *values.shape), bool)
        keys = ["count", "flooded", "unconfirmed", "corrected", "readings"]
        records = self.having("epoch", "monitor")[span.start : span.stop].reindex(columns=keys)
        for epoch, (count, flooded, silent, senders, readings) in enumerate(records.to_numpy()):
            if count:
                values[epoch] = self.basis.rebuild(flooded)
            values[epoch, self.numbers(senders)] = readings
            corrected[epoch, self.numbers(senders)] = confirmed[epoch] = True
            confirmed[epoch, self.numbers(silent)] = False
        return values, confirmed, corrected
