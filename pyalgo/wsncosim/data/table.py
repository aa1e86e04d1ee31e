"""The one table reader: any delimited text file as columns of numbers, node ids or times.

::

    table = read_table(path)
    node = table.require("node", "mote", "id").nodes()
    energy_j = table.require("energy", units={"j": 1.0, "mj": 1e-3}).numbers()
    time_s = table.time().seconds()
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from os import PathLike
from pathlib import Path

import numpy as np
import pyarrow.compute as pc

from wsncosim.arrays import Floats
from wsncosim.data import cells, layout, names
from wsncosim.data.cells import CellError, Cells, Integers, Mask
from wsncosim.data.ids import NodeId, listing, node_id
from wsncosim.data.rows import SPREADSHEET_ERROR, Rows, parse
from wsncosim.data.times import DateOrder, to_seconds
from wsncosim.errors import InputError

FilePath = str | PathLike[str]

_TOTALS = ("total", "totals", "grandtotal", "sum", "mean", "average")
#: A number with a unit, such as "2.9 s": a wrong number, and not a date.
_AMOUNT = r"^[\d.,]+ ?\pL+$"
_COMPACT_DATE = (
    r"^(19|20)\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])(\.0|([01]\d|2[0-4])([0-5]\d){0,2})?$"
)
_COMPACT_TIMES = (r"^[0-2]\d[0-5]\d$", r"^[0-2]\d[0-5]\d[0-5]\d$")


@dataclass(frozen=True)
class Column:
    """One column of a table. Its errors name the file, the line and the value."""

    table: "Table" = field(repr=False)
    index: int
    title: str
    cells: Cells = field(repr=False)
    unit: str = ""
    scale: float = 1.0

    def refuse(self, bad: Mask, cause: str) -> None:
        """Raise an InputError for the first bad row, if any. `cause` follows the cell's value."""
        with self._located():
            cells.refuse(bad, cause)

    def missing(self) -> Mask:
        """Return which cells are empty or say so ("n/a", "NaN")."""
        codes, spellings = cells.distinct(self.cells)
        return cells.matches(spellings, cells.MISSING)[codes]

    def is_numeric(self) -> bool:
        """Say whether any cell is a number, as opposed to a word, date or time."""
        return any(
            cells.matches(part, cells.NUMERAL).any() for part in (self.cells[:9], self.cells)
        )

    def texts(self) -> list[str]:
        """Return the cells as they are written, without surrounding spaces."""
        return list(self.cells.to_pylist())

    def numbers(self, *, allow_missing: bool = False) -> Floats:
        """Return finite numbers, converted by the unit that `Table.find` saw. Missing is NaN."""
        marks = (lambda: self.table.decimal_marks) if self.table.commas_in_cells else None
        with self._located():
            values = cells.to_numbers(self.cells, marks)
        if not allow_missing:
            self.refuse(np.isnan(values), "has no value")
        return values if self.scale == 1 else values * self.scale

    def node_codes(self) -> tuple[Integers, list[NodeId]]:
        """Return each row's index into the distinct node ids, and those in order of appearance."""
        codes, spellings = cells.distinct(self.cells)
        self.refuse(cells.matches(spellings, cells.MISSING)[codes], "has no node id")
        self.refuse(cells.matches(spellings, SPREADSHEET_ERROR)[codes], "is not a node id")
        places: dict[NodeId, int] = {}
        merged = [places.setdefault(node_id(text), len(places)) for text in spellings.to_pylist()]
        return np.array(merged, dtype=np.int64)[codes], list(places)

    def nodes(self) -> list[NodeId]:
        """Return each row's node id."""
        codes, ids = self.node_codes()
        return [ids[code] for code in codes.tolist()]

    def seconds(self, date_order: DateOrder | None = None) -> Floats:
        """Return times in seconds: numbers by their unit, dates as seconds since 1970."""
        short = cells.to_numpy(pc.binary_length(self.cells)) <= max(map(len, layout.MISSING))
        short[short] = cells.matches(cells.take(self.cells, np.flatnonzero(short)), cells.MISSING)
        self.refuse(short, "has no time")
        first = self.cells.slice(0, 50)
        numerals = cells.matches(first, cells.NUMERAL) | cells.matches(first, _AMOUNT)
        if not numerals[0] and numerals.mean() <= 0.5:
            with self._located():
                return to_seconds(self.cells, date_order)
        values = self.numbers()
        if self.unit in names.SECONDS:
            return values
        if not self.unit and cells.matches(self.cells, _COMPACT_DATE).all():
            with self._located():
                return to_seconds(self.cells, date_order)
        low, high = values.min(), values.max()
        dated = names.key(self.title) == "date" and high < 1e8
        if dated and date_order and cells.matches(self.cells, r"^\d{5,8}$").all():
            padded = pc.utf8_lpad(self.cells, 8 if high >= 1e6 else 6, "0")
            with self._located():
                spaced = pc.replace_substring_regex(padded, r"^(..)(..)", r"\1/\2/")
                return to_seconds(spaced, date_order)
        for per_second in (1e3, 1e6, 1e9):  # Unix times of 2001 to 2065 in ms, µs or ns
            if low >= 1e9 * per_second and high < 3e9 * per_second:
                return values / per_second
        serial = low >= 30_000 and high < 60_000
        if serial or dated or self.unit:
            self.refuse(
                np.ones(1, dtype=bool),
                "may be a date or a number of seconds. Write dates as 2024-01-31 12:00:00, set "
                "date_order for 310124, or put the unit in the header (time_s, time_ms, time_min, "
                "time_h, time_d)",
            )
        return values

    @contextmanager
    def _located(self) -> Iterator[None]:
        try:
            yield
        except CellError as error:
            text = self.cells[error.row].as_py()
            cell = f"{text[:60]!r} in column {self.title!r}" if text else f"column {self.title!r}"
            raise self.table.error(f"{cell} {error}.", error.row) from None


@dataclass(frozen=True)
class Table:
    """A file's data rows. Without a header, the titles are the columns' numbers from 1."""

    path: Path
    titles: list[str]
    has_header: bool
    rows: Rows = field(repr=False)
    preamble: list[str]
    separator: str
    commas_in_cells: bool
    notes: list[str]

    def __len__(self) -> int:
        return len(self.rows.lines)

    def error(self, message: str, row: int | None = None) -> InputError:
        """Return an error that names the file, and the line of a row."""
        line = "" if row is None else f", line {self.rows.lines[row]}"
        return InputError(f"{self.path}{line}: {message}")

    def column(self, index: int) -> Column:
        """Return a column by its place, counted from 0."""
        return Column(self, index, self.titles[index], self.rows.column(index))

    def find(self, *wanted: str, units: Mapping[str, float] | None = None) -> Column | None:
        """Return the column with the first of these names, whatever its case and spacing.

        `units` gives the factor of each lower-case unit that may follow the name, as in "x_cm" or
        "x (cm)". Any other unit in brackets is then refused.
        """
        found = self._find(wanted, units or {})
        if found and units and found.unit and found.unit not in units:
            raise self.error(
                f"column {found.title!r} has an unknown unit. Known: {', '.join(units)}."
            )
        return found

    def require(self, *wanted: str, units: Mapping[str, float] | None = None) -> Column:
        """Like `find`, but the column must exist."""
        if found := self.find(*wanted, units=units):
            return found
        raise self.error(f"no column is named {wanted[0]!r}. {self.outline}")

    def time(self) -> Column | None:
        """Return the column of times, joined with the dates where they have their own column."""
        clock = self._find(names.TIME, names.SECONDS)
        if clock is None:
            clock = self._find(names.CLOCK_UNITS, {})
            unit = names.key(clock.title) if clock else ""
            return clock and replace(clock, unit=unit, scale=names.SECONDS.get(unit, 1.0))
        date = self.find("date")
        if date is None or date.index == clock.index:
            return clock
        compact = any(cells.matches(clock.cells, form).all() for form in _COMPACT_TIMES)
        if compact and not clock.unit and cells.matches(clock.cells, "^0").any():
            spelt_out = pc.replace_substring_regex(clock.cells, r"^(..)(..)", r"\1:\2:")
            clock = replace(clock, cells=pc.utf8_rtrim(spelt_out, ":"))
        if cells.matches(clock.cells[:1], r"^\d+:")[0]:
            clock.refuse(cells.matches(clock.cells, "^$"), "has no time")
            space = cells.from_text(" ")[0]
            return replace(clock, cells=pc.binary_join_element_wise(date.cells, clock.cells, space))
        if clock.is_numeric():
            days = cells.distinct(date.cells)[0]
            in_time = days[np.argsort(clock.numbers(), kind="stable")]
            if np.count_nonzero(np.diff(in_time)) > days.max():
                raise self.error(f"{clock.title!r} starts anew each day. Write it as 12:00:00.")
        return clock

    def refuse_short_rows(self) -> None:
        """Refuse a short row where spaces separate the cells: any of them may be the gap."""
        short = self.rows.counts < len(self.titles)
        if self.separator == layout.SPACES and short.any():
            row = int(short.argmax())
            raise self.error(
                f"{self.rows.counts[row]} cells, but the table has {len(self.titles)} columns. "
                "Write NaN for a missing value, and no spaces within a name.",
                row,
            )

    def named(self, titles: Sequence[str]) -> "Table":
        """Return this table with the given titles, for files without a header."""
        return replace(self, titles=list(titles), has_header=True)

    def where(self, keep: Mask) -> "Table":
        """Return the table of some rows. Errors still name the file's own lines."""
        if not keep.any():
            raise self.error("no usable data rows.")
        return self if keep.all() else replace(self, rows=self.rows[np.flatnonzero(keep)])

    @property
    def outline(self) -> str:
        """A sentence on the columns, for messages."""
        if self.has_header:
            return f"The columns are: {listing(self.titles)}."
        return f"The file has {len(self.titles)} columns and no header."

    @cached_property
    def decimal_marks(self) -> set[str]:
        """The marks that some cell of the file proves to be decimal."""
        columns = map(self.rows.column, range(int(self.rows.counts.max())))
        return set().union(*(cells.decimal_marks(column.unique()) for column in columns))

    def _find(self, wanted: Sequence[str], units: Mapping[str, float]) -> Column | None:
        parts = [names.split_unit(title, units) for title in self.titles]
        for name in map(names.key, wanted):
            hits = [index for index, (stem, _) in enumerate(parts) if stem == name]
            hits = hits or [i for i, title in enumerate(self.titles) if names.key(title) == name]
            if len(hits) > 1:
                both = " and ".join(f"{i + 1} ({self.titles[i]!r})" for i in hits[:2])
                raise self.error(f"columns {both} have the same name. Remove or rename one.")
            if hits:
                unit = parts[hits[0]][1]
                return replace(self.column(hits[0]), unit=unit, scale=units.get(unit, 1.0))
        return None


def read_table(path: FilePath, *, short_rows: bool = False) -> Table:
    """Read a delimited text file, gzipped if its name ends in .gz. It has at least one row.

    A short row's last cells are empty. Where spaces separate the cells, that is a guess, made only
    with `short_rows`.
    """
    parsed = parse(Path(path))
    rows, notes = parsed.rows, []
    titles = list(parsed.titles or [])
    while titles and not titles[-1]:
        titles.pop()
    if skipped := [line for line in parsed.preamble if not line.lstrip().startswith(("{", "sep="))]:
        notes.append(f"Skipped {len(skipped)} lines above the table, from {skipped[0][:40]!r}.")
    if _ends_with_totals(rows):
        notes.append(f"Skipped the totals on line {rows.lines[-1]}.")
        rows = rows[np.arange(len(rows.lines) - 1)]
    width = int(rows.counts.max())
    while width > max(len(titles), 1):
        filled = cells.matches(rows.column(width - 1), ".")
        if filled.any() and not titles:
            break
        if filled.any():
            raise InputError(
                f"{path}, line {rows.lines[filled][0]}: {width} cells, but the header names "
                f"{len(titles)}. Name every column, and quote cells that hold the separator."
            )
        width -= 1
    table = Table(
        path=Path(path),
        titles=titles or [str(number + 1) for number in range(width)],
        has_header=bool(titles),
        rows=rows,
        preamble=parsed.preamble,
        separator=parsed.separator,
        commas_in_cells=parsed.commas_in_cells,
        notes=notes,
    )
    if not short_rows:
        table.refuse_short_rows()
    return table


def _ends_with_totals(rows: Rows) -> bool:
    last = ((index, rows.column(index)[-1].as_py()) for index in range(rows.counts[-1]))
    index, cell = next((each for each in last if each[1]), (0, ""))
    if len(rows.lines) == 1 or names.key(cell) not in _TOTALS:
        return False
    return bool(rows.column(index).to_pylist().count(cell) == 1)  # "average" may be a class
