"""A run's tables as CSV files that a spreadsheet can open safely."""

import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from wsncosim.analysis.account import gap
from wsncosim.errors import InputError
from wsncosim.traces.files import whole_file
from wsncosim.traces.parquet import batches
from wsncosim.traces.run import Run

#: Text that a spreadsheet would take for a formula, a number, a date or a truth value. It gets an
#: apostrophe in front, and so does text that has one already, so that this can be undone.
_MISREAD = (
    r"(?is)^([\t\r\n']|\s*[=+\-@#\x{ff1d}\x{ff0b}\x{ff0d}\x{ff20}]|\s*(true|false)\s*$"
    r"|[\s.,($\x{20ac}\x{a3}]*\d|\s*(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\W*\d)"
)


def export_csv(
    run: Run, out: str | Path, tables: Sequence[str] | None = None, *, force: bool = False
) -> list[Path]:
    """Write stored tables and ``gap`` as NAME.csv in a folder; by default all of them.

    ``radio`` has its joules. An existing file is replaced only with ``force``.

    >>> run = wsncosim.load("traces/v1/collect")
    >>> [path.name for path in export_csv(run, "csv", ["nodes", "gap"])]
    ['nodes.csv', 'gap.csv']
    """
    derived = {"radio": lambda: run.radio}
    derived |= {} if "gap" in run.tables else {"gap": lambda: gap(run)}
    derived |= {"energy": lambda: run.energy} if run.platform else {}
    paths = {name: Path(out, f"{name}.csv") for name in tables or [*run.tables, *derived]}
    for name, path in paths.items():
        if name not in derived:
            run.file(name)
        _refuse_existing(path, force)
    for name, path in paths.items():
        _write(
            [_arrow(derived[name]())] if name in derived else batches(run.file(name)), path, force
        )
    return list(paths.values())


def write_csv(table: pd.DataFrame, path: str | Path, *, force: bool = False) -> None:
    """Write a DataFrame's columns in the form of ``export_csv``.

    An existing file is replaced only with ``force``.

    >>> run = wsncosim.load("traces/v1/collect")
    >>> _ = write_csv(run.nodes[["node", "packets"]], "loads.csv")
    >>> Path("loads.csv").read_text().split()[1]
    '0,12'
    """
    _write([_arrow(table)], path, force)


@contextmanager
def new_file(path: str | Path, force: bool) -> Iterator[BinaryIO]:
    """Open a file for writing, in a folder that is made if need be."""
    _refuse_existing(Path(path), force)
    try:
        Path(path).parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"{path}: it cannot be written: {error.strerror}.") from None
    with whole_file(path) as file:
        yield file


def _refuse_existing(path: Path, force: bool) -> None:
    if path.exists() and not force:
        raise InputError(f"{path}: this file exists. Name another place, or use --force.")


def _arrow(table: pd.DataFrame) -> pa.Table:
    mixed = {name: "string" for name, kind in table.dtypes.items() if kind == "object"}
    return pa.Table.from_pandas(table.astype(mixed), preserve_index=False)


def _write(pieces: Iterable[pa.Table], path: str | Path, force: bool) -> None:
    with new_file(path, force) as file:
        file.write("\N{BYTE ORDER MARK}".encode())  # without it, Excel does not assume UTF-8
        for place, piece in enumerate(pieces):
            titles = _as_text(pa.array(piece.column_names, pa.string())).to_pylist()
            cells = pa.Table.from_arrays([_cells(column) for column in piece.columns], titles)
            csv.write_csv(cells, file, csv.WriteOptions(include_header=not place))


def _cells(column: pa.ChunkedArray) -> pa.Array:
    values = column.combine_chunks()
    if pa.types.is_dictionary(values.type):
        return _cells(pa.chunked_array([values.dictionary])).take(values.indices)
    if pa.types.is_nested(values.type) or pa.types.is_binary(values.type):
        rows = values.to_pylist()
        texts = [None if row is None else json.dumps(row, default=str) for row in rows]
        return pa.array(texts, pa.string())
    is_text = pa.types.is_string(values.type) or pa.types.is_large_string(values.type)
    return _as_text(values) if is_text else values


def _as_text(texts: pa.Array) -> pa.Array:
    return pc.replace_substring_regex(texts, _MISREAD, r"'\0", max_replacements=1)
