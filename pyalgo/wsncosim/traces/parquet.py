"""Reads a stored table, whole or piece by piece so that memory does not grow with the run."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pyarrow as pa
import pyarrow.parquet as pq

from wsncosim.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

_BATCH_ROWS = 1 << 17


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Blame a file for what goes wrong while it is decoded."""
    try:
        yield
    except (OSError, ValueError, pa.ArrowException) as error:
        raise InputError(f"{path}: it cannot be read: {' '.join(str(error).split())}") from None


def read(path: Path, columns: Sequence[str] | None = None, filters: Any = None) -> "pd.DataFrame":
    with reading(path):
        return as_frame(pq.read_table(path, columns=columns, filters=filters))


def as_frame(table: pa.Table) -> "pd.DataFrame":
    """Return a DataFrame in which whole numbers stay whole where a column has gaps."""
    import pandas as pd

    # The file's own pandas metadata is ignored: it can name types to import.
    frame: pd.DataFrame = table.to_pandas(ignore_metadata=True)
    for field, column in zip(table.schema, table.columns, strict=True):
        if column.null_count and field.type == pa.int64():
            frame[field.name] = column.to_pandas(types_mapper={pa.int64(): pd.Int64Dtype()}.get)
    return frame


def batches(
    path: Path, columns: Sequence[str] | None = None, span: tuple[float, float] | None = None
) -> Iterator[pa.Table]:
    """Yield a table's rows in pieces. An empty table is one empty piece.

    With ``span``, pieces that hold nothing from between those two times may be passed over.
    """
    with reading(path), pq.ParquetFile(path) as file:
        if absent := [name for name in columns or () if name not in file.schema_arrow.names]:
            raise InputError(f"{path}: it has no column '{absent[0]}'.")
        if not file.metadata.num_rows:
            yield file.read(columns)
        # One reader for the whole file would hold on to all that it has read.
        groups = _groups(file, span)
        step = max(_BATCH_ROWS * file.num_row_groups // max(file.metadata.num_rows, 1), 1)
        for first in range(0, len(groups), step):
            piece = file.read_row_groups(groups[first : first + step], columns, use_threads=False)
            yield piece.combine_chunks()


def _groups(file: pq.ParquetFile, span: tuple[float, float] | None) -> Sequence[int]:
    groups = range(file.num_row_groups)
    if span is None:
        return groups
    column = file.schema_arrow.get_field_index("time_s")
    times = [file.metadata.row_group(group).column(column).statistics for group in groups]
    if not all(known and known.has_min_max for known in times):
        return groups
    # A row is written when it ends, so the piece before the first later start can reach in too.
    first = next((group for group in groups if times[group].max >= span[0]), len(groups))
    return [group for group in groups[max(first - 1, 0) :] if times[group].min < span[1]]
