"""The table of what agents record, whose columns are only known at the end."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from wsncosim.columns import numbers, seconds, words
from wsncosim.errors import ProtocolError
from wsncosim.traces.convert import Converter
from wsncosim.validation import unstorable

#: The columns that every record has.
STAMPS = ("time_s", "node", "phase", "node_energy_j")
#: Records go to disk when they hold about this many values.
_CHUNK_VALUES = 500_000
_PLAIN = (bool, int, float, str, type(None))


class RecordWriter:
    """Spools records in parts, and joins the parts into one file."""

    def __init__(self, path: Path, converter: Converter) -> None:
        self._path = path
        self._converter = converter
        self._parts: list[Path] = []
        self._stamps: list[tuple[int, int, int]] = []
        self._energies: list[float] = []
        self._rows: list[dict[str, Any]] = []
        self._size = 0

    def add(
        self, time: int, node: int, phase: int, energy_j: float, values: Mapping[str, Any]
    ) -> None:
        row = {}
        for key, value in values.items():
            if key in STAMPS:
                raise ProtocolError(f"every record has its own '{key}', so choose another name")
            if type(value) not in _PLAIN:
                value = _copied(key, value)
                self._size += np.size(value)
            row[key] = value
        self._stamps.append((time, node, phase))
        self._energies.append(energy_j)
        self._rows.append(row)
        self._size += 10 + len(row)
        if self._size > _CHUNK_VALUES:
            self._spool()

    def close(self) -> None:
        self._spool()
        if len(self._parts) == 1:
            self._parts[0].rename(self._path)
            return
        try:
            schemas = [pq.read_schema(part) for part in self._parts]
            schema = pa.unify_schemas(schemas, promote_options="permissive")
        except pa.ArrowException as error:
            raise ProtocolError(f"node.record: a key changes its type of value: {error}") from None
        with pq.ParquetWriter(self._path, schema) as writer:
            for part in self._parts:
                tables = [schema.empty_table(), pq.read_table(part)]
                writer.write_table(pa.concat_tables(tables, promote_options="permissive"))
                part.unlink()

    def _spool(self) -> None:
        time, node, phase = np.array(self._stamps, dtype=np.int64).reshape(-1, 3).T
        stamps = [
            seconds(time),
            self._converter.ids(node),
            words(phase, self._converter.phases),
            numbers(np.array(self._energies, dtype=float)),
        ]
        table = pa.Table.from_arrays(stamps, names=STAMPS)
        for key in {key: None for row in self._rows for key in row}:
            try:
                table = table.append_column(key, pa.array([row.get(key) for row in self._rows]))
            except (pa.ArrowException, OverflowError, UnicodeError) as error:
                raise ProtocolError(f"node.record: '{key}' cannot be one column: {error}") from None
        self._parts.append(self._path.with_suffix(f".{len(self._parts)}"))
        pq.write_table(table, self._parts[-1])
        self._stamps, self._energies, self._rows, self._size = [], [], [], 0


def _copied(key: str, value: Any) -> Any:
    """Return a value that later changes by the agent cannot reach."""
    if cause := unstorable(value):
        raise ProtocolError(f"it records '{key}', which holds {cause}")
    try:
        array = np.array(value)
    except ValueError:  # its items differ in length
        array = np.array(None)
    if array.ndim > 1 or array.dtype.kind not in "biufU":
        raise ProtocolError(f"it records '{key}', which is not a number, text or a vector")
    if array.ndim == 0 or array.dtype.kind == "U" or not array.size:
        return array.tolist()
    return array.astype(float) if array.dtype.kind == "f" else array
