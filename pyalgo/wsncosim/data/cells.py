"""Text cells as Arrow arrays, and their conversion to numbers."""

import re
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from wsncosim import columns
from wsncosim.arrays import Floats
from wsncosim.data import layout

Cells = Any  # an Arrow array of strings; Arrow has no type annotations
Integers = NDArray[np.int64]
Mask = NDArray[np.bool_]

MISSING = "(?i)^({})$".format("|".join(map(re.escape, layout.MISSING)))
NUMERAL = r"^[+\-\x{2212}]?(\d+|\d{1,3}([.,'\x{a0}\x{202f}]\d{3})+)?[.,]?\d+\.?([eE][+-]?\d+)?$"

_NUMBER = r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$"
_NO_NUMBER = rf"{MISSING}|^(-+|none)$"
_GROUPED = r"^[+-]?[1-9]\d{{0,2}}([{group}'\x{{a0}}\x{{202f}}]\d{{3}})+([{mark}]\d*)?$"
_DECIMAL = (
    r"^[+\-\x{{2212}}]?(\d*|[\d{group}'\x{{a0}}\x{{202f}}]+\d{{3}})[{mark}]\d+([eE][+-]?\d+)?%?$"
)
_EITHER = r"^[+\-\x{2212}]?[1-9]\d{0,2}[.,]\d{3}%?$"
#: The cells that one thread converts at a time.
_BLOCK = 2**20


class CellError(Exception):
    """A cell cannot be read. The column that owns it adds the file, line and value."""

    def __init__(self, row: int, cause: str) -> None:
        super().__init__(cause)
        self.row = row


def refuse(bad: Mask, cause: str) -> None:
    """Raise a CellError for the first bad row, if there is one."""
    if bad.any():
        raise CellError(int(bad.argmax()), cause)


def from_text(text: str) -> Cells:
    """Return an array that holds one string."""
    return columns.texts([text], large=True)


def take(cells: Cells, rows: Integers) -> Cells:
    """Return the cells at the given rows."""
    return cells.take(columns.numbers(rows.astype(np.int64, copy=False)))


def to_numpy(array: Any) -> NDArray[Any]:
    """Return a view of Arrow's numbers without nulls. Its own ``to_numpy`` imports pandas."""
    return np.from_dlpack(array)


def matches(cells: Cells, pattern: str) -> Mask:
    """Return which cells match a regular expression."""
    return to_numpy(pc.match_substring_regex(cells, pattern).cast(pa.uint8())).astype(bool)


def distinct(cells: Cells) -> tuple[Integers, Cells]:
    """Return each cell's index among the distinct cells, and those in order of appearance."""
    encoded = cells.dictionary_encode()
    return to_numpy(encoded.indices).astype(np.int64), encoded.dictionary


def decimal_marks(cells: Cells) -> set[str]:
    """Return the marks that some cell proves to be decimal. "1,234" proves nothing."""
    telling = ~matches(cells, _EITHER)
    return {
        mark
        for mark, group in (".,", ",.")
        if (telling & matches(cells, _DECIMAL.format(mark=mark, group=group))).any()
    }


def to_numbers(cells: Cells, marks_in_table: Callable[[], set[str]] | None) -> Floats:
    """Return the cells as numbers, NaN where missing.

    `marks_in_table` settles what "1,234" and "1.234" mean where the column itself does not. It is
    None for a table with no comma in any cell.
    """
    if marks_in_table is None:
        try:
            return _finite(cells)
        except (pa.ArrowInvalid, CellError):
            pass  # gaps or unusual spellings: look at each distinct cell
    codes, spellings = distinct(cells)
    try:
        return _spelt_numbers(spellings, marks_in_table)[codes]
    except CellError as error:
        raise CellError(int(np.argmax(codes == error.row)), str(error)) from None


def _finite(cells: Cells) -> Floats:
    values = _cast(cells)
    refuse(np.isinf(values), "is not a finite number")
    return values


def _cast(cells: Cells) -> Floats:
    if len(cells) <= _BLOCK:
        return to_numpy(cells.cast(pa.float64()))
    values = np.empty(len(cells))

    def fill(start: int) -> None:
        values[start : start + _BLOCK] = _cast(cells.slice(start, _BLOCK))

    with ThreadPoolExecutor(pa.cpu_count()) as threads:
        list(threads.map(fill, range(0, len(cells), _BLOCK)))
    return values


def _spelt_numbers(cells: Cells, marks_in_table: Callable[[], set[str]] | None) -> Floats:
    cells = pc.replace_substring(cells, "\u2212", "-")
    mark = "." if marks_in_table is None else _decimal_mark(cells, marks_in_table)
    group = "," if mark == "." else "."
    grouping = rf"[{group}'\x{{a0}}\x{{202f}}]"
    if (has_groups := matches(cells, grouping)).any():
        grouped = matches(cells, _GROUPED.format(mark=mark, group=group))
        refuse(has_groups & ~grouped, f"is not a number with '{mark}' as its decimal mark")
        cells = pc.replace_substring_regex(cells, grouping, "")
    cells = pc.replace_substring(cells, ",", ".")
    refuse(~matches(cells, _NUMBER) & ~matches(cells, _NO_NUMBER), "is not a number")
    return _finite(pc.replace_substring_regex(cells, _NO_NUMBER, "nan"))


def _decimal_mark(cells: Cells, marks_in_table: Callable[[], set[str]]) -> str:
    marks = decimal_marks(cells) or marks_in_table()
    if len(marks) == 1:
        return next(iter(marks))
    cause = "may have a decimal mark or a thousands mark. Write all decimals with a point"
    refuse(matches(cells, _EITHER) & (matches(cells, ",") | bool(marks)), f"{cause}, as in 1234.5")
    return "."
