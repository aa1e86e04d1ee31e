"""Each phase's packets in closed form, given the numbers of components and iterations."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

import numpy as np

from wsncosim.algorithms.calls import Call, load_of
from wsncosim.algorithms.interface import Study
from wsncosim.algorithms.pca.iteration import Decision, Order
from wsncosim.algorithms.pca.params import in_full
from wsncosim.algorithms.pca.sink import SinkLog
from wsncosim.algorithms.sensing import spans
from wsncosim.algorithms.transfer import RETRIES, TOKEN
from wsncosim.arrays import Array, Ints
from wsncosim.services.loads import Loads, Size

_SCALAR, _TOKEN, _NOTHING = Size.of(np.float32(0)), Size.of(TOKEN), Size.of(None)


def load(study: Study, loads: Loads) -> dict[str, Ints]:
    model = _Model(study, loads)
    learning = {"train": model.train(), "eigenvectors": model.eigenvectors()}
    if model.params.basis == "distributed":
        learning["upload"] = model.upload()
    phases = {phase: load_of(study, loads, phase, calls) for phase, calls in learning.items()}
    if model.params.calibrates:
        phases["calibrate"] = model.scores("calibrate", [study.truth.training])
    phases["monitor"] = model.scores("monitor", study.truth.pieces())
    if model.params.application == "compress":
        phases["monitor"] += load_of(study, loads, "monitor", model.supervision())
    return phases


def values_due(study: Study, phases: Sequence[str] | None = None) -> int:
    """Count each reading of a node that had any to train on, whether or not it got its row."""
    log, calls, truth = SinkLog(study), study.traces.table("calls"), study.truth
    offered = calls.groupby("phase", observed=True)["offered"].sum().to_dict()
    trained, monitored = np.isfinite(truth.training).any(axis=0), 0
    for taken in map(np.isfinite, truth.pieces(log.due)):
        monitored += (taken & trained).sum()
        if log.params.application == "compress":
            monitored += taken.size + taken.sum()
    offered["monitor"] = max(monitored, offered.get("monitor", 0) * (log.due < truth.epochs))
    if log.params.calibrates:
        epochs = len(truth.training) if log.due else study.calls.get(("calibrate", "aggregate"), 0)
        offered["calibrate"] = np.isfinite(truth.training[:epochs]).sum()
    return int(sum(offered[phase] for phase in phases or offered))


def expected_calls(study: Study) -> int:
    params = in_full(study.params)
    rounds = {"power": params.components, "subspace": 1}.get(params.method, 0)
    return (
        len(params.batches) * (params.matrix not in ("graph", "snapshots"))
        + 3 * rounds * (params.max_iterations + 1)
        + (1 + 2 * RETRIES) * (1 if params.method == "centralised" else 2)
        + params.train_epochs * params.calibrates
        + params.epochs * (3 if params.application == "compress" else 1)
    )


class _Model:
    """The calls of each phase on a lossless network, in their order."""

    def __init__(self, study: Study, loads: Loads) -> None:
        self._study, self._loads, self._log = study, loads, SinkLog(study)
        self.params = self._log.params
        self._trained = np.isfinite(study.truth.training).any(axis=0)
        self._width = self._log.width if self._log.rows else self.params.components

    def train(self) -> Iterator[Call]:
        """T D operations or T broadcasts, in batches, and what the matrix needs after them."""
        params = self.params
        service = "collect" if params.method == "centralised" else "exchange"
        for batch in [] if params.matrix == "graph" else params.batches:
            yield service, Size.vector(batch.stop - batch.start)
        if params.matrix == "tapered":
            assert self._study.network.positions is not None
            yield service, Size.of(self._study.network.positions[0])
        yield from [(service, _SCALAR)] * {"normalised": 2, "graph": 1}.get(params.matrix, 0)

    def eigenvectors(self) -> Iterator[Call]:
        method, count = self.params.method, self.params.snapshot_count
        if method in ("power", "subspace"):
            steps = self._log.having("iterations")["iterations"].tolist()
            if not self._log.rows:  # the search may have been cut short
                steps.append(self.params.max_iterations + 1)
            for k, iterations in enumerate(steps, 1):
                yield from (self._power if method == "power" else self._subspace)(
                    k, int(iterations)
                )
            return
        if self.params.basis == "distributed":
            yield "aggregate", Size.vector(count * (count + 1) // 2)
            yield "feedback", Size.of(np.zeros((count, self._width), np.float32))
            yield from [("feedback", _NOTHING)] * RETRIES
            return
        if method == "snapshots":
            yield from self._handed_in([Size.vector(1 + count)] * len(self._trained))
        elif method == "hybrid":
            later = [sum(j > i for j in others) for i, others in enumerate(self._loads.graph)]
            yield "exchange", Size.of(np.uint16(0))
            yield from self._handed_in(
                [Size.of((bytes(2 * n), np.zeros(3 + n, np.float32))) for n in later]
            )
        yield "scatter", self._rows
        # Nodes without readings ask in vain for a row.
        yield from [("collect", tuple(None if row else _TOKEN for row in self._rows))] * RETRIES

    def upload(self) -> Iterator[Call]:
        if self.params.method != "snapshots":
            yield from [("collect", None), ("feedback", _NOTHING)] * RETRIES
        yield from self._handed_in([Size.vector(1 + self._width)] * len(self._trained))

    def supervision(self) -> Iterator[Call]:
        """The F and the D operation that follow each epoch's scores."""
        truth, reports = self._study.truth, (None, _TOKEN, _SCALAR)
        for span in spans(truth.epochs if self._log.rows else 0, truth.piece):
            taken, (_, _, corrected) = (
                np.isfinite(truth.monitored(span)),
                self._log.compressed(span),
            )
            summed = (taken & self._trained).any(axis=1)
            for flooded, kinds in zip(summed, (taken * (1 + corrected)).tolist(), strict=True):
                yield "feedback", Size.vector(self._width) if flooded else _NOTHING
                yield "collect", tuple(reports[kind] for kind in kinds)

    def scores(self, phase: str, pieces: Iterable[Array]) -> Ints:
        """One A operation of q scalars an epoch."""
        widths = np.full(
            self._study.calls.get((phase, "aggregate"), 0), self._width + self.params.sums_squares
        )
        limits = self._log.having("limit", phase)["limit"].to_numpy(dtype=int)
        widths[: len(limits)] = np.minimum(widths[: len(limits)], limits)
        total = np.zeros(len(self._trained), dtype=np.int64)
        for piece in pieces:
            now, widths = np.split(widths, [len(piece)])
            present = np.isfinite(piece[: len(now)]) & self._trained
            for width in set(now.tolist()):
                total += aggregates(self._loads, Size.vector(width), present[now == width])
            if not len(widths):
                break
        return total

    def _power(self, k: int, steps: int) -> Iterator[Call]:
        """The paper's 1 + d + k (C + 1 + F) an iteration, two more sums, and one more round."""
        for step in range(steps + 1):
            yield "exchange", _SCALAR
            yield "aggregate", Size.vector(k + 2, np.float32 if step else np.float64)
            yield "feedback", self._decision(k if step < steps else 0)

    def _subspace(self, _: int, steps: int) -> Iterator[Call]:
        q = self.params.components
        for step in range(steps + 1):
            yield "exchange", Size.vector(q) if step < steps else None
            yield "aggregate", Size.vector(q * (q + 1) // 2, np.float32 if step else np.float64)
            yield "feedback", self._decision(q * (q + 1) // 2)

    def _decision(self, length: int) -> Size:
        decision = Decision(Order.UPDATE, 0, np.zeros(length), self.params.shift or None)
        return Size.of(decision.pack())

    def _handed_in(self, sizes: list[Size]) -> Iterator[Call]:
        """A D operation of the nodes that had readings, and a receipt for each."""
        rows = tuple(
            s if trained else None for s, trained in zip(sizes, self._trained, strict=True)
        )
        yield from [("collect", rows), ("scatter", tuple(row and _TOKEN for row in rows))]
        yield from [("collect", None), ("scatter", None)] * RETRIES

    @cached_property
    def _rows(self) -> tuple[Size | None, ...]:
        row = Size.vector(1 + self._width)
        return tuple(row if trained else None for trained in self._trained)


def aggregates(loads: Loads, record: Size, present: Array) -> Ints:
    """Return the load of one A operation for each row of ``present``, which says who contributes.

    A subtree without a contribution is silent, and a record names those that it lacks.
    """
    complete = present.all(axis=1)
    total: Ints = int(complete.sum()) * loads.aggregate(record)
    patterns, counts = np.unique(present[~complete], axis=0, return_counts=True)
    speaks, named = patterns.copy(), (~patterns).astype(int)
    for level in reversed(loads.tree.levels[1:]):
        for node in level:
            parent = loads.tree.parents[node]
            speaks[:, parent] |= speaks[:, node]
            named[:, parent] += np.where(speaks[:, node], named[:, node], 1)
    for speakers, names, count in zip(speaks.tolist(), named.tolist(), counts, strict=True):
        sizes = [
            Size(record.bytes + 2 * lacking, record.scalars) if speaker else None
            for speaker, lacking in zip(speakers, names, strict=True)
        ]
        total += count * loads.aggregate(sizes)
    return total
