"""Reads samples for classifiers and clustering: features, perhaps a label, perhaps a node."""

import re
import unicodedata
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wsncosim.arrays import Floats
from wsncosim.data import names
from wsncosim.data.cells import NUMERAL, matches
from wsncosim.data.gap_codes import gap_codes
from wsncosim.data.ids import NodeId, listing
from wsncosim.data.table import Column, FilePath, Table, read_table

_ID_OR_TIME = re.compile(r".*([\s_.-](?i:id|timestamp)|[a-z]I[dD])")
#: Titles of identifiers, if the values are whole numbers,
_NUMBERED = re.compile(r"(?i).+[\s_.-](no|nr)\.?|.*#|s/?n|.*(serial|barcode|uid|eui|imei).*")
#: and if they also are in order, or all differ.
_MAY_NUMBER = re.compile(r"(?i)time|(no|nr|num|number|code|key|ref|record|index|case)\.?$")


@dataclass(frozen=True)
class Samples:
    """One row of `x` a sample, in the file's order, with its label and node where given."""

    x: Floats
    y: NDArray[Any] | None
    nodes: list[NodeId] | None
    features: list[str]
    notes: list[str]


def read_samples(
    path: FilePath,
    *,
    label: str | int | None = None,
    node: str | int | None = None,
    require_label: bool = True,
) -> Samples:
    """Read samples. `label` and `node` name columns (by number from 1 where there is no header).

    Every other numeric column is a feature, except ids, counters and times. Rows that lack a
    value are dropped and reported.
    """
    table = read_table(path)
    notes = list(table.notes)
    first = [cell for cell in table.rows.row(0) if cell]
    if not table.has_header and len(first) > 2 and first == list(map(str, range(len(first)))):
        notes.append("Skipped the first row, which numbers the columns from 0 as pandas does.")
        table = table.where(np.arange(len(table)) > 0)
    labels = (
        table.require(str(label))
        if label is not None
        else _label_column(table, require_label, notes)
    )
    owners = table.find(*names.NODE) if node is None else table.require(str(node))
    taken = {column.index for column in (labels, owners) if column}
    others = [table.column(index) for index in range(len(table.titles)) if index not in taken]
    features = [column for column in others if _is_feature(column, len(others))]
    if not features:
        raise table.error(f"no column holds a numeric feature. {table.outline}")
    used = {column.index for column in features}
    if unused := [repr(column.title) for column in others if column.index not in used]:
        notes.append(f"Not used as features (ids, times or text): {listing(unused)}.")
    x = np.column_stack([_values(column, notes) for column in features])
    whole = np.isfinite(x).sum(axis=1) == len(features)
    if labels and not require_label and labels.missing().any():
        notes.append(f"Ignored column {labels.title!r}, because some rows have no label.")
        labels = None
    if labels:
        whole &= ~labels.missing()
    if not whole.any():
        raise table.error("every row lacks its label or a feature.")
    if not whole.all():
        first = table.rows.lines[~whole][0]
        notes.append(
            f"Dropped {(~whole).sum()} of {len(whole)} rows that lack a value, the first on line "
            f"{first}."
        )
    table = table.where(whole)
    return Samples(
        x=x[whole],
        y=_labels(table.column(labels.index)) if labels else None,
        nodes=table.column(owners.index).nodes() if owners else None,
        features=[column.title for column in features],
        notes=notes,
    )


def _label_column(table: Table, required: bool, notes: list[str]) -> Column | None:
    if found := table.find(*names.LABEL):
        return found
    is_coordinate = table.find("x") and (table.find("z") or not required)
    if not is_coordinate and (found := table.find("y")):
        notes.append(f"Took column {found.title!r} for the labels.")
        return found
    if not required:
        return None
    if table.has_header:
        raise table.error(f"set label to the column that holds the labels. {table.outline}")
    notes.append("The file has no header, so its last column was taken for the labels.")
    return table.column(len(table.titles) - 1)


def _is_feature(column: Column, candidates: int) -> bool:
    title = column.title
    either = names.may_be_a_quantity(title)
    named = names.is_bookkeeping(title) or _ID_OR_TIME.fullmatch(title)
    if (named and not either) or not column.is_numeric():
        return False
    values = column.numbers(allow_missing=True)
    values = values[np.isfinite(values)]
    steps, whole = np.diff(values), bool((values % 1 == 0).all())
    unique = whole and len(np.unique(values)) == len(values)
    ordered = (steps >= 0).all() or (steps <= 0).all()
    if whole and _NUMBERED.fullmatch(title):
        return False
    if (either or _MAY_NUMBER.search(title)) and (unique or ordered):
        return False
    if candidates == 1 or len(values) < 10 or re.fullmatch(r"[xX]\d*", title):
        return True
    even = steps[0] != 0 and np.allclose(steps, steps[0], rtol=1e-6, atol=0)
    # Measured whole numbers would repeat, if there are so many in so small a range.
    crowded = len(values) ** 2 > 20 * np.ptp(values)
    return not (even or (unique and (ordered or crowded)))


def _values(column: Column, notes: list[str]) -> Floats:
    """Features may have heavy tails, so only the most conspicuous codes count as gaps."""
    values = column.numbers(allow_missing=True)
    codes = [code for code in gap_codes(values).tolist() if code <= -99 or code >= 9999]
    if codes:
        found = listing([f"{code:.10g}" for code in codes])
        notes.append(f"Took {found} in column {column.title!r} for a logger's code for no value.")
    return np.where(np.isin(values, codes), np.nan, values)


def _labels(column: Column) -> NDArray[Any]:
    numeric = matches(column.cells, NUMERAL)
    if 2 * numeric.sum() <= len(numeric):
        texts = column.texts()
        spellings: dict[str, str] = {}
        for text in dict.fromkeys(texts):
            plain = unicodedata.normalize("NFKC", text).casefold().rstrip(".")
            if len(text) > 1 and spellings.setdefault(plain, text) != text:
                cause = f"is probably the class {spellings[plain]!r}. Spell each class one way"
                column.refuse(np.array(texts) == text, cause)
        return np.array(texts)
    values = column.numbers()
    whole = (values == values.round()).all() and np.abs(values).max() < 2**53
    return values.astype(np.int64) if whole else values
