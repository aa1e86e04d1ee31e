"""Reads a meter's trace of current, however long: IoT-LAB's OML, Joulescope, Otii and tables."""

import itertools
import re
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from wsncosim.arrays import Floats
from wsncosim.data import names
from wsncosim.data.ids import NodeId, node_id
from wsncosim.data.table import Column, Table, read_table
from wsncosim.data.times import to_seconds
from wsncosim.errors import InputError

#: A longer trace is averaged over ever more samples as it is read.
MAX_SAMPLES = 1 << 21
#: A larger table is read piece by piece, and has to be plain numbers below its header.
_WHOLE_BYTES = 1 << 25
_HEAD_LINES = 200

#: By node, or None if the file names none: the seconds and the milliamperes.
Traces = dict[NodeId | None, tuple[Floats, Floats]]


class _Layout(NamedTuple):
    skipped: int
    separator: str
    #: The columns whose sum is the time, each with its unit in seconds.
    time: dict[int, float]
    #: That of the current or the power, and its unit in amperes.
    flow: tuple[int, float]
    node: int | str | None = None
    #: That of the volts, where each power has its own.
    voltage: int | None = None
    decimal: str = "."


def quantity(table: Table, titles: tuple[str, ...], units: dict[str, float]) -> Column | None:
    """Return a column of measurements, if it is there. Its unit is never guessed."""
    column = table.find(*titles, units=units)
    if column is None or (not column.unit and len(names.key(column.title)) == 1):
        return None
    if not column.unit:
        unit = next(iter(units))
        raise table.error(
            f"column {column.title!r} has no unit. Name it {titles[0]}_{unit} or "
            f"{titles[0]}_m{unit}."
        )
    return column


def read_meter(path: Path, voltage_v: float) -> tuple[Traces | Table, list[str]]:
    """Return a file's traces or, if it holds none, its table; and notes."""
    try:
        with pa.input_stream(path) as file:
            head = file.read(1 << 16).decode("utf-8-sig", "replace").splitlines()[:_HEAD_LINES]
        large = path.stat().st_size > _WHOLE_BYTES // (10 if path.suffix == ".gz" else 1)
        if layout := _oml(path, head, voltage_v) or _bench(path, head, voltage_v):
            return _stream(path, layout)
        table = _head_table(path, head) if large else read_table(path)
        current = quantity(table, ("current", "i"), names.AMPERES)
        flow = current or quantity(table, ("power", "p"), names.WATTS)
        if not flow or not (clock := table.time()):
            return read_table(path) if large else table, table.notes
        owner, factor = table.find(*names.NODE, "id"), 1 if current else 1 / voltage_v
        if large:
            decimal = "," if table.decimal_marks == {","} else "."
            columns = {clock.index: clock.scale}, (flow.index, flow.scale * factor)
            skipped, node = int(table.rows.lines[0]) - 1, owner.index if owner else None
            return _stream(path, _Layout(skipped, table.separator, *columns, node, None, decimal))
    except (OSError, pa.ArrowException) as error:
        raise InputError(f"{path} cannot be read: {error!s:.300}") from None
    times, milliamps = clock.seconds(), 1000 * factor * flow.numbers()
    codes, ids = owner.node_codes() if owner else (np.zeros(len(times), int), [None])
    return {
        id_: (times[codes == n], milliamps[codes == n]) for n, id_ in enumerate(ids)
    }, table.notes


def _head_table(path: Path, head: list[str]) -> Table:
    with tempfile.TemporaryDirectory() as folder:
        (part := Path(folder, "head")).write_text("\n".join(head[:-1]), encoding="utf-8")
        try:
            return read_table(part)
        except InputError as error:
            raise InputError(str(error).replace(str(part), str(path))) from None


def _oml(path: Path, head: list[str], voltage_v: float) -> _Layout | None:
    """Its first column is when a batch was written, which can be seconds after the sample."""
    if not head or not head[0].startswith("protocol:") or "" not in head:
        return None
    header, first = "\n".join(head[: head.index("")]), head[head.index("") + 1 :][:1]
    schema = re.search(r"(?m)^schema: 1 \S+ (.*)", header)
    fields = {
        name: 3 + n for n, name in enumerate(re.findall(r"(\w+):", schema[1] if schema else ""))
    }
    cells = dict(enumerate("".join(first).split("\t")))
    measured = {name: at for name, at in fields.items() if cells.get(at, "nan") != "nan"}
    if not {"timestamp_s", "timestamp_us"} <= measured.keys() or not measured.keys() & {
        "current",
        "power",
    }:
        raise InputError(f"{path}: this OML file has no samples of current or power.")
    time = {fields["timestamp_s"]: 1.0, fields["timestamp_us"]: 1e-6}
    sender = re.search(r"(?m)^sender-id: *(\S+)", header)
    start = head.index("") + 1, "\t", time
    if "current" in measured:
        return _Layout(*start, (fields["current"], 1.0), sender and sender[1])
    volts = measured.get("voltage")
    return _Layout(
        *start, (fields["power"], 1.0 if volts else 1 / voltage_v), sender and sender[1], volts
    )


def _bench(path: Path, head: list[str], voltage_v: float) -> _Layout | None:
    """Joulescope writes no units, and Otii may say only in the file's name what it holds."""
    titles = [title.strip(' "').lower() for title in "".join(head[:1]).split(",")]
    if titles == ["timestamp", "value"]:
        words = set(re.findall("current|power|voltage|energy", path.name.lower()))
        if words not in ({"current"}, {"power"}):
            raise InputError(f"{path}: the name of Otii's file must say 'current' or 'power'.")
        return _Layout(1, ",", {0: 1.0}, (1, 1.0 if "current" in words else 1 / voltage_v))
    forms = {"#time": "current", "# time": r".*\.i", "timestamp (s)": r".* main current \(a\)"}
    if titles[0] == "#current":
        raise InputError(f"{path}: this Joulescope record has no times. Record it with them.")
    found = [
        at for at, title in enumerate(titles) if re.fullmatch(forms.get(titles[0], "$^"), title)
    ]
    if len(found) > 1:
        raise InputError(f"{path}: it has the currents of {len(found)} meters. Export one.")
    return _Layout(1, ",", {0: 1.0}, (found[0], 1.0)) if found and titles[0] else None


class _Means:
    """A trace in bounded memory: each of its rows is the mean of ``factor`` samples."""

    def __init__(self) -> None:
        self.factor, self._rows = 1, list[Floats]()
        self._rest: Floats = np.empty((0, 2))

    def add(self, samples: Floats) -> None:
        means, self._rest = _in_blocks(np.concatenate([self._rest, samples]), self.factor)
        self._rows.append(means)
        while sum(map(len, self._rows)) > MAX_SAMPLES:
            halved, odd = _in_blocks(np.concatenate(self._rows), 2)
            self._rest = np.concatenate([odd.repeat(self.factor, axis=0), self._rest])
            self._rows, self.factor = [halved], 2 * self.factor

    def trace(self) -> tuple[Floats, Floats]:
        times, milliamps = np.concatenate(self._rows).T
        return times, milliamps


def _in_blocks(rows: Floats, size: int) -> tuple[Floats, Floats]:
    """Return each whole block's first time and mean current, and the rows that are left."""
    count = len(rows) // size * size
    means = rows[:count, 1].reshape(-1, size).mean(axis=1)
    return np.column_stack([rows[:count:size, 0], means]), rows[count:]


def _stream(path: Path, layout: _Layout) -> tuple[Traces, list[str]]:
    traces: defaultdict[NodeId | None, _Means] = defaultdict(_Means)
    for nodes, samples in _pieces(path, layout):
        usable = np.isfinite(samples).all(axis=1)
        if nodes is None:
            owner = node_id(layout.node) if isinstance(layout.node, str) else None
            traces[owner].add(samples if usable.all() else samples[usable])
            continue
        for code, name in enumerate(nodes.dictionary.to_pylist()):
            traces[node_id(name)].add(samples[usable & (nodes.indices.to_numpy() == code)])
    if not traces:
        raise InputError(f"{path} has a header but no data rows.")
    factor = max(means.factor for means in traces.values())
    notes = [f"{path.name} is long, so it was read in means of {factor} samples."] * (factor > 1)
    return {node: means.trace() for node, means in traces.items()}, notes


def _pieces(path: Path, layout: _Layout) -> Iterator[tuple[pa.DictionaryArray | None, Floats]]:
    """Yield the nodes of some rows, if they have any, and their seconds and milliamperes."""
    node = [layout.node] if isinstance(layout.node, int) else []
    wanted = [*layout.time, layout.flow[0], *filter(None, [layout.voltage])]
    types = {f"f{at}": pa.float64() for at in wanted} | {f"f{at}": pa.string() for at in node}
    with pa.input_stream(path) as file:
        lines = file.read(1 << 16).splitlines()
    first = next(itertools.islice(lines, layout.skipped, None), b"").split(
        layout.separator.encode()
    )
    if dated := any(b"T" in cell for cell in first[min(layout.time) :][:1]):
        types[f"f{min(layout.time)}"] = pa.string()
    cut_short: list[int] = []

    def skip_the_last(row: csv.InvalidRow) -> str:
        cut_short.append(row.actual_columns)
        return (
            "skip" if cut_short == [min(row.actual_columns, row.expected_columns - 1)] else "error"
        )

    reader = csv.open_csv(
        path,
        csv.ReadOptions(
            skip_rows=layout.skipped, autogenerate_column_names=True, use_threads=False
        ),
        csv.ParseOptions(delimiter=layout.separator, invalid_row_handler=skip_the_last),
        csv.ConvertOptions(
            column_types=types, include_columns=list(types), decimal_point=layout.decimal
        ),
    )
    for batch in reader:
        columns = {
            at: to_seconds(batch[f"f{at}"], None)
            if dated and at in layout.time
            else batch[f"f{at}"].to_numpy(zero_copy_only=False)
            for at in wanted
        }
        times = sum(columns[at] * unit for at, unit in layout.time.items())
        flow = (
            1000 * columns[layout.flow[0]] * layout.flow[1] / columns.get(layout.voltage or -1, 1)
        )
        nodes = pc.dictionary_encode(batch[f"f{node[0]}"]) if node else None
        yield nodes, np.column_stack([times, flow])
