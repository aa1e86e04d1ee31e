"""Reads a text file, plain or gzipped, into rows of cells."""

import csv
import gzip
import re
import unicodedata
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from wsncosim.data import layout
from wsncosim.data.cells import Cells, Integers, from_text, matches, take, to_numpy
from wsncosim.errors import InputError

MAX_BYTES = 256 * 2**20
MAX_LINES = 10_000_000
MAX_CELLS = 50_000_000
MAX_COLUMNS = 20_000

_HEAD_LINES = 100
_HEAD_CHARACTERS = 200_000
_COMMENT = r"^\s*(#|//|%|```)"
SPREADSHEET_ERROR = r"^\s*#(N/A|[A-Z/0]+[!?])"
_ALPHANUMERIC = np.array([bytes([code]).isalnum() for code in range(256)])
_EMPTY = r'^[\s,;|"]*$'


@dataclass(frozen=True)
class Rows:
    """Data rows, each with its number of cells and its line in the file."""

    #: Returns a column's cells without surrounding spaces, empty where a row is too short.
    column: Callable[[int], Cells]
    counts: Integers
    lines: Integers

    def __getitem__(self, rows: Integers) -> "Rows":
        column = cache(lambda index: take(self.column(index), rows))
        return Rows(column, self.counts[rows], self.lines[rows])

    def row(self, index: int) -> list[str]:
        """Return one row's cells."""
        return [self.column(n)[index].as_py() for n in range(self.counts[index])]


@dataclass(frozen=True)
class Parsed:
    """A file's data rows, with what stood above them."""

    rows: Rows
    titles: list[str] | None
    preamble: list[str]
    separator: str
    commas_in_cells: bool


def parse(path: Path) -> Parsed:
    """Split a file into its preamble, header and data rows."""
    lines, text = _read_lines(path)
    # A line that begins with a letter or a digit is neither a comment nor empty.
    odd = np.flatnonzero(~_ALPHANUMERIC[np.frombuffer(text, np.uint8)[_offsets(lines)[:-1]]])
    comments, skipped = np.zeros((2, len(lines)), bool)
    doubtful = take(lines, odd)
    comments[odd] = matches(doubtful, _COMMENT) & ~matches(doubtful, SPREADSHEET_ERROR)
    skipped[odd] = comments[odd] | matches(doubtful, _EMPTY)
    kept = np.flatnonzero(~skipped)
    preamble = []
    # A K7 trace opens with a JSON object, and Excel's "sep=;" says what is found anyway.
    while len(kept) and re.match(r'\s*(\{|"?sep=."?\W*$)', first := lines[kept[0]].as_py()[:-1]):
        preamble.append(first)
        kept = kept[1:]
        if len(preamble) > _HEAD_LINES or re.match(r"\s*\{\s*$", first):
            raise InputError(f"{path} is JSON, not a table. Save it as CSV.")
    if not len(kept):
        raise InputError(f"{path} is empty.")
    head = _head(path, lines, kept)
    above = np.flatnonzero(comments[: kept[0]])
    remarks = [lines[line].as_py()[:-1].lstrip("#/% ") for line in above[:-_HEAD_LINES:-1]]
    try:
        separator = layout.find_separator(head)
        found = layout.find_layout(
            [layout.split(line, separator) for line in head],
            [layout.split(line, separator) for line in remarks],
            separator,
        )
    except csv.Error as error:
        raise InputError(f"{path} is not a table: {error}.") from None
    kept = kept[found.first_row :]
    if not len(kept):
        raise InputError(f"{path} has a header but no data rows.")
    whole = kept[-1] - kept[0] + 1 == len(kept)
    lines = lines.slice(kept[0], len(kept)) if whole else take(lines, kept)
    quoted = text.find(b'"', _offsets(lines)[0] if whole else 0) >= 0 and matches(lines, '"').any()
    rows = _split_regular(lines, kept + 1, separator, head[-1], bool(quoted)) or _split_irregular(
        path, pc.utf8_rtrim(lines, "\n"), kept + 1, separator, bool(quoted)
    )
    if (wide := rows.counts > MAX_COLUMNS).any():
        raise InputError(
            f"{path}, line {rows.lines[wide][0]}: more than {MAX_COLUMNS:,} columns, the limit."
        )
    commas = b"," in text and bool(quoted or separator != ",")
    return Parsed(rows, found.titles, preamble + head[: found.skipped], separator, commas)


def read_text(path: Path) -> str:
    """Return a file's text, with plain line ends."""
    return _normalised(path).decode()


def _normalised(path: Path) -> bytes:
    """Return a file as UTF-8, with composed letters, plain line ends and no byte order mark."""
    if not (data := _read_bytes(path)).isascii():
        try:
            data = unicodedata.normalize("NFC", data.decode("utf-8-sig")).encode()
        except UnicodeDecodeError as error:
            line = error.object.count(b"\n", 0, error.start) + 1
            raise InputError(
                f"{path}, line {line}: not UTF-8 text. Save it as 'CSV UTF-8'."
            ) from None
    if b"\0" in data:
        raise InputError(f"{path} is not a text file. Save it as 'CSV UTF-8'.")
    return data.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in data else data


def _read_lines(path: Path) -> tuple[Cells, bytes]:
    """Return a file's lines, each with its end, and the text that they are a view of."""
    text = _normalised(path)
    text += b"\n" * (not text.endswith(b"\n"))
    starts = np.ones(len(text) + 1, bool)
    np.equal(np.frombuffer(text, np.uint8), ord("\n"), out=starts[1:])
    if np.count_nonzero(starts) - 1 > MAX_LINES:
        raise InputError(f"{path} has more than {MAX_LINES:,} lines, which is the limit.")
    offsets = np.flatnonzero(starts)
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(text)]
    return pa.Array.from_buffers(pa.large_string(), len(offsets) - 1, buffers), text


def _offsets(lines: Cells) -> Integers:
    return np.frombuffer(lines.buffers()[1], np.int64)[lines.offset :][: len(lines) + 1]


def _read_bytes(path: Path) -> bytes:
    too_large = InputError(f"{path} holds more than {MAX_BYTES >> 20} MiB of text, the limit.")
    try:
        if path.stat().st_size > MAX_BYTES:
            raise too_large
        with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rb") as file:
            data: bytes = file.read(MAX_BYTES + 1)
    except (OSError, EOFError, zlib.error) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"{path} cannot be read: {cause}.") from None
    if len(data) > MAX_BYTES:
        raise too_large
    return data


def _head(path: Path, lines: Cells, kept: Integers) -> list[str]:
    """Return the first lines: fewer where they are long, since Python looks at each cell."""
    head = take(lines, kept[:_HEAD_LINES])
    lengths = to_numpy(pc.binary_length(head))
    if lengths.max() > 50 * MAX_COLUMNS:
        raise InputError(f"{path}, line {kept[lengths.argmax()] + 1}: too long for a table's row.")
    enough = int(np.searchsorted(lengths.cumsum(), _HEAD_CHARACTERS))
    return [line[:-1] for line in head.slice(0, max(enough, 10)).to_pylist()]


def _split_regular(
    lines: Cells, numbers: Integers, separator: str, sample: str, quoted: bool
) -> Rows | None:
    """Let Arrow split lines that all have as many cells as a ``sample``, and plain quotes."""
    width, cell = len(layout.split(sample, separator)), rf'("([^"]|"")*"|[^"{separator}]*)'
    if separator == layout.SPACES or width > MAX_COLUMNS or (width - 1) * len(lines) > MAX_CELLS:
        return None
    if quoted and not matches(lines, rf"^{cell}([{separator}]{cell})*\n$").all():
        return None
    start, end = _offsets(lines)[[0, -1]]
    titles, text = list(map(str, range(width))), lines.buffers()[2][start:end]
    try:
        table = pyarrow.csv.read_csv(
            text,
            pyarrow.csv.ReadOptions(column_names=titles, block_size=2**22),
            pyarrow.csv.ParseOptions(delimiter=separator),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(titles, pa.large_string())),
        )
    except pa.ArrowInvalid:
        return None

    @cache
    def column(index: int) -> Cells:
        if index >= width:
            return take(from_text(""), np.zeros(len(table), np.int64))
        cells = table.column(index).combine_chunks()
        codes = np.frombuffer(cells.buffers()[2] or b"!", np.int8)
        return cells if codes.min(initial=127) > ord(" ") else pc.utf8_trim_whitespace(cells)

    return Rows(column, np.full(len(table), width), numbers)


def _split_irregular(
    path: Path, lines: Cells, numbers: Integers, separator: str, quoted: bool
) -> Rows:
    if separator == layout.SPACES:
        lines = pc.utf8_trim_whitespace(lines)
    if to_numpy(pc.count_substring(lines, separator)).sum() > MAX_CELLS:
        raise InputError(f"{path} has more than {MAX_CELLS:,} cells, which is the limit.")
    if quoted:
        return _split_quoted(path, lines, numbers, separator)
    if separator == layout.SPACES:
        return _split_on_spaces(lines, numbers)
    return _rows(numbers, pc.split_pattern(lines, separator))


def _rows(lines: Integers, *splits: Cells) -> Rows:
    counts = np.concatenate([np.diff(to_numpy(lists.offsets)) for lists in splits])
    cells = pa.concat_arrays([*(lists.values for lists in splits), from_text("")])
    starts = counts.cumsum() - counts

    @cache
    def column(index: int) -> Cells:
        places = np.where(index < counts, starts + index, len(cells) - 1)
        return pc.utf8_trim_whitespace(take(cells, places))

    return Rows(column, counts, lines)


def _split_on_spaces(lines: Cells, numbers: Integers) -> Rows:
    """Split on runs of spaces, except where single spaces around empty cells fill a short row.

    The Intel lab's data.txt has such rows: closing them up would make a voltage a temperature.
    """
    lists = pc.ascii_split_whitespace(lines)
    counts = np.diff(to_numpy(lists.offsets))
    short = np.flatnonzero(counts < counts.max())
    spread = pc.split_pattern(take(lines, short), " ")
    fits = np.diff(to_numpy(spread.offsets)) <= counts.max()
    aligned = matches(lines[:1000], r"\s\s|\t")[counts[:1000] == counts.max()]
    fits &= ~matches(take(lines, short), "\t") & (2 * aligned.sum() <= len(aligned))
    both = _rows(np.concatenate([numbers, numbers[short]]), lists, spread)
    chosen = np.arange(len(lines))
    chosen[short[fits]] = len(lines) + np.flatnonzero(fits)
    return both[chosen]


def _split_quoted(path: Path, lines: Cells, numbers: Integers, separator: str) -> Rows:
    texts = (
        line for at in range(0, len(lines), 4096) for line in lines.slice(at, 4096).to_pylist()
    )
    closing = re.compile(rf'" +(?={re.escape(separator)}|$)')
    reader = csv.reader(
        (closing.sub('"', text) + "\n" for text in texts),
        delimiter=separator,
        skipinitialspace=True,
        strict=True,
    )
    joined, firsts = [], [0]
    try:
        for row in reader:
            joined.append("\0".join(row))
            firsts.append(reader.line_num)
    except csv.Error as error:
        line = numbers[firsts[-1]]
        raise InputError(f"{path}, line {line}: a quotation mark is unmatched ({error}).") from None
    records = pc.split_pattern(from_text("\r".join(joined)), "\r").values
    return _rows(numbers[firsts[:-1]], pc.split_pattern(records, "\0"))
