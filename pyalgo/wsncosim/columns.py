"""Arrow columns from NumPy arrays, built on their buffers because ``pa.array`` imports pandas."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from wsncosim.arrays import Array, Ints
from wsncosim.timing import SECOND


def _bits(flags: Array) -> pa.Buffer:
    return pa.py_buffer(np.packbits(flags, bitorder="little"))


def numbers(values: Array, valid: Array | None = None) -> pa.Array:
    """Return numbers or flags as a column, null where not ``valid``."""
    data = _bits(values) if values.dtype == bool else pa.py_buffer(np.ascontiguousarray(values))
    nulls = None if valid is None or valid.all() else _bits(valid)
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [nulls, data])


def seconds(nanoseconds: Ints, valid: Array | None = None) -> pa.Array:
    return numbers(nanoseconds / SECOND, valid)


def texts(values: Sequence[str], large: bool = False) -> pa.Array:
    """Return a column of text. A ``large`` one may hold more than 2 GB."""
    encoded = [value.encode() for value in values]
    offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int64 if large else np.int32)
    return (pa.LargeStringArray if large else pa.StringArray).from_buffers(
        len(values), pa.py_buffer(offsets), pa.py_buffer(b"".join(encoded))
    )


def words(codes: Ints, vocabulary: Sequence[str], valid: Array | None = None) -> pa.Array:
    """Return codes as a categorical column."""
    indices = numbers(codes.astype(np.int32), valid)
    return pa.DictionaryArray.from_arrays(indices, texts(vocabulary), safe=False)


class NodeColumn:
    """Turns node numbers into ids: whole numbers or, if any id is text, text."""

    def __init__(self, ids: Sequence[int | str]) -> None:
        self._count = len(ids)
        self._numeric = all(isinstance(id_, int) and abs(id_) < 2**63 for id_ in ids)
        self._ids = np.array(ids, np.int64) if self._numeric else texts([str(id_) for id_ in ids])

    def __call__(self, nodes: Ints) -> pa.Array:
        """Return the column. Any number that is no sensor's, such as the sink's, becomes null."""
        valid = (nodes >= 0) & (nodes < self._count)
        if self._numeric:
            return numbers(self._ids.take(nodes, mode="clip"), valid)
        return self._ids.take(numbers(nodes, valid))
