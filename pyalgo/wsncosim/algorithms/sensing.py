"""Readings by epoch, from a file or generated, for the algorithms that monitor a field."""

import math
from collections.abc import Callable, Iterable, Iterator
from copy import deepcopy
from functools import cached_property, lru_cache, partial, reduce
from pathlib import Path
from typing import Any, Literal, NamedTuple, cast

import numpy as np
from pydantic import Field

from wsncosim.algorithms.interface import Study
from wsncosim.arrays import Floats, Ints
from wsncosim.data.generated import circuit_swings, office_temperatures
from wsncosim.data.ids import NodeId
from wsncosim.errors import InputError
from wsncosim.settings import Seconds
from wsncosim.timing import MAX_SECONDS
from wsncosim.validation import Table

#: Readings are made, read and scored in pieces of at most so many epochs, and so many values.
_PIECE_EPOCHS, _PIECE_VALUES = 4096, 2**22
#: How much of a file is monitored by default: half a day at 30 s, as a real field changes slowly.
_FILE_EPOCHS = 1440


class ReadingsFile(Table):
    """The ``[data]`` table for readings in a file."""

    file: str | None = None
    quantity: str | None = None
    epoch_s: float | None = Field(None, gt=0, le=MAX_SECONDS)
    date_order: Literal["dmy", "mdy"] | None = None
    time: str | None = None
    no_reading: list[float] | None = None

    def options(self) -> dict[str, Any]:
        """Return the keywords of ``read_readings``."""
        return {key: getattr(self, key) for key in ReadingsFile.model_fields if key != "file"}


class ReadingsSource(ReadingsFile):
    """The same for monitoring. ``docs/algorithms/pca.md`` explains each key."""

    missing: float = Field(0.0, ge=0, lt=1)
    fold: int = Field(0, ge=0)
    monitor_from_s: Seconds = 0.0
    circuits: int = Field(0, ge=0, le=1000)
    faults: float | None = Field(None, ge=0, le=1)
    fault_size: float = Field(5.0, gt=0)


class Monitoring(Table):
    """The keys of ``[algorithm]`` that all ways of monitoring have."""

    epochs: int = Field(100, ge=1)
    train_epochs: int = Field(0, ge=0)
    epoch_s: float = Field(30.0, gt=0, le=1e6)


class Sensor(NamedTuple):
    """What one node senses, with NaN for a missing reading, and what it is told beforehand."""

    training: Floats
    monitored: Callable[[], Iterator[np.float32]]
    #: Its short address: its place in the network's order.
    address: int
    range_m: float
    #: At the root: all nodes' ids.
    roster: tuple[NodeId, ...]


def read_file(study: Study, source: ReadingsFile) -> tuple[Floats, float | None]:
    """Return a file's readings, an epoch a row and a node a column, and the length of an epoch."""
    from wsncosim.data.readings import read_readings

    assert source.file is not None
    table = read_readings(Path(source.file), study.network.ids, **source.options())
    study.notes.extend(table.notes)
    return table.values, table.epoch_s


def own_column(study: Study, source: ReadingsFile) -> list[Floats | None]:
    """Give each node its column of ``data.file``, where an algorithm has no ``data``."""
    if source.file is None:
        return [None] * len(study.network)
    study.truth, _ = read_file(study, source)
    return [column.copy() for column in study.truth.T]


class Readings:
    """A study's readings, an epoch a row and a node a column. Generated ones are made on demand.

    One block of ``train_epochs`` rows trains, and the others are monitored in their order. Where
    the scenario leaves ``epoch_s`` and ``epochs`` open, ``study.params`` gets those of the data.
    """

    def __init__(self, study: Study, source: ReadingsSource) -> None:
        self._study, self._source, self.nodes = study, source, len(study.network)
        self.piece = min(_PIECE_EPOCHS, _PIECE_VALUES // self.nodes)
        self._file: Floats | None = None
        row_s = source.epoch_s
        if source.file:
            self._file, row_s = self._read()
        self._default(epoch_s=row_s or study.params.epoch_s)
        train = study.params.train_epochs
        self.block = range(source.fold * train, (source.fold + 1) * train)
        self._skipped = max(math.ceil(source.monitor_from_s / (row_s or self._epoch_s)) - train, 0)
        if self._file is not None:
            self._default(epochs=min(max(len(self._file) - train - self._skipped, 1), _FILE_EPOCHS))
        self.epochs: int = study.params.epochs
        self.length = max(train + self._skipped + self.epochs, self.block.stop)
        self._check(row_s)

        rng, self._positions = study.rng, study.network.positions
        if self._positions is None and self._file is None:
            self._positions = rng.uniform(size=(self.nodes, 2))
        self._rng = deepcopy(rng)
        _skip(rng, self.length * self.nodes * bool(source.missing))
        count = math.ceil((source.faults or 0) * self.epochs)
        #: In which monitored epochs a reading is off, at which node, and by how much.
        self.faults = (
            rng.choice(self.epochs, count, replace=False),
            rng.integers(self.nodes, size=count),
            source.fault_size * rng.choice([-1, 1], count),
        )
        if count:
            study.notes.append(f"Faults of {source.fault_size:g} are injected in {count} epochs.")
        self._made, self.monitored = lru_cache(2)(self._make), lru_cache(4)(self._monitored)

    @cached_property
    def training(self) -> Floats:
        return self._take(np.array(self.block))

    def pieces(self, epochs: int | None = None) -> Iterator[Floats]:
        """Yield the monitored readings, or those of the first ``epochs``."""
        return map(self.monitored, spans(self.epochs if epochs is None else epochs, self.piece))

    def rows(self, epochs: range) -> Ints:
        """Return the rows of the data that are read in these monitored epochs."""
        others = np.arange(epochs.start, epochs.stop) + self._skipped
        return np.where(others < self.block.start, others, others + len(self.block))

    def centre(self, epochs: int) -> Floats:
        """Return the mean of the rows that train or are skipped or, without any, of ``epochs``."""
        reserved = np.union1d(np.array(self.block, int), self.rows(range(-self._skipped, 0)))
        parts = (self._take(reserved[list(span)]) for span in spans(len(reserved), self.piece))
        return column_means(parts if len(reserved) else self.pieces(epochs))

    def sensors(self, trains: bool) -> list[Sensor]:
        """Return each node's ``node.data``, and leave these readings as ``study.truth``."""
        network, range_m = self._study.network, self._study.scenario.network.range_m
        self._study.truth = self
        training = self.training.T.astype(np.float32, "C") if trains else np.zeros((self.nodes, 0))
        return [
            Sensor(
                training[n],
                partial(self._column, n),
                n,
                range_m,
                tuple(network.ids) if n == network.root else (),
            )
            for n in range(self.nodes)
        ]

    def _column(self, node: int) -> Iterator[np.float32]:
        for piece in self.pieces():
            yield from piece[:, node].astype(np.float32)

    @property
    def _epoch_s(self) -> float:
        return float(self._study.params.epoch_s)

    def _default(self, **values: float) -> None:
        params = self._study.params
        unset = {key: value for key, value in values.items() if key not in params.model_fields_set}
        self._study.params = params.model_copy(update=unset)

    def _read(self) -> tuple[Floats, float | None]:
        """Read the file, in epochs of the algorithm's period if that is set and is longer."""
        study, source, said = self._study, self._source, len(self._study.notes)
        values, row_s = read_file(study, source)
        chosen = "epoch_s" in study.params.model_fields_set and not source.epoch_s
        if chosen and row_s and self._epoch_s > row_s:
            study.notes[said:] = [f"The file is read in epochs of {self._epoch_s:g} s."]
            return read_file(study, source.model_copy(update={"epoch_s": self._epoch_s}))
        return values, row_s

    def _check(self, row_s: float | None) -> None:
        source, notes = self._source, self._study.notes
        if self._file is not None and source.circuits:
            raise InputError("data.circuits shapes generated readings: leave it out with a file.")
        if self._file is not None and len(self._file) < self.length:
            before = "data.monitor_from_s" if self._skipped else "train_epochs"
            raise InputError(
                f"{source.file}: it has {len(self._file):,} epochs, but the algorithm needs "
                f"{self.length:,} ({before} + epochs)."
            )
        if self.length > min(MAX_SECONDS / self._epoch_s, MAX_SECONDS):
            raise InputError(
                f"algorithm.epochs: {self.length:,} epochs of {self._epoch_s:g} s are more than "
                "the 100 years that can be simulated, at no more than an epoch a second."
            )
        if self._file is None:
            notes.append("The readings are generated, not measured.")
        if row_s and not math.isclose(row_s, self._epoch_s):
            notes.append(
                f"Readings that are {row_s:g} s apart are played every {self._epoch_s:g} s, as "
                "algorithm.epoch_s says."
                if source.file
                else "data.epoch_s has no effect: readings are generated every algorithm.epoch_s."
            )

    def _make(self, number: int) -> Floats:
        source, rng, first = self._source, deepcopy(self._rng), number * self.piece
        count = min(self.piece, self.length - first)
        if self._file is not None:
            values = self._file[first : first + count].copy()
        else:
            assert self._positions is not None
            values = office_temperatures(self._positions, count, self._epoch_s, rng, first)
        if circuits := source.circuits:
            (own,) = rng.spawn(1)
            values = values + circuit_swings(self.nodes, circuits, count, self._epoch_s, own, first)
        if source.missing:
            _skip(rng, first * self.nodes)
            values[rng.random(values.shape) < source.missing] = np.nan
        return values

    def _take(self, rows: Ints) -> Floats:
        numbers, places = np.divmod(rows, self.piece)
        return np.vstack([self._made(n)[places[numbers == n]] for n in np.unique(numbers).tolist()])

    def _monitored(self, epochs: range) -> Floats:
        values, (when, where, size) = self._take(self.rows(epochs)), self.faults
        now = (epochs.start <= when) & (when < epochs.stop)
        values[when[now] - epochs.start, where[now]] += size[now]
        return values


def _skip(rng: np.random.Generator, draws: int) -> None:
    cast(np.random.PCG64, rng.bit_generator).advance(draws)


def data(study: Study, source: ReadingsSource) -> list[Sensor]:
    return Readings(study, source).sensors(trains=False)


def spans(epochs: int, length: int, first: int = 0) -> Iterator[range]:
    """Yield the epochs from ``first`` on in stretches of a ``length``; the last may be shorter."""
    return (range(start, min(start + length, epochs)) for start in range(first, epochs, length))


def column_means(pieces: Iterable[Floats]) -> Floats:
    """Return each node's mean reading; for a node without any, the mean of all."""
    sums, counts = reduce(
        np.add, (np.array([np.nansum(p, 0), np.isfinite(p).sum(0)]) for p in pieces)
    )
    overall = sums.sum() / max(counts.sum(), 1)
    return np.asarray(np.where(counts, sums / np.maximum(counts, 1), overall))
