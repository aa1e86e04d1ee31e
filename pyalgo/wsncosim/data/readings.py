"""Reads sensor readings, wide or long, as one row an epoch and one column a node."""

import re
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from wsncosim.arrays import Floats
from wsncosim.data import layout, names
from wsncosim.data.cells import distinct, matches
from wsncosim.data.clock import clock_titles
from wsncosim.data.gap_codes import gap_codes
from wsncosim.data.grid import Logged, on_grid
from wsncosim.data.ids import NodeId, listing, node_id
from wsncosim.data.table import Column, FilePath, Table, read_table
from wsncosim.data.times import DateOrder
from wsncosim.errors import InputError, suggest

# What a working mote in an office can report. Motes with flat batteries report 122 °C.
_INTEL_RANGES = {
    "temperature": (0.0, 50.0),
    "humidity": (0.0, 100.0),
    "light": (0.0, 100_000.0),
    "voltage": (1.5, 3.5),
}
_INTEL_TITLES = ("date", "time", "epoch", "mote", *_INTEL_RANGES)
_QUANTITY = ("quantity", "variable", "metric", "parameter", "measurement", "sensortype", "type")
_PREFIX = re.compile(r"(node|mote|sensor|device|station|id|n|s|m)[\s_#-]*(?=\d+$)", re.I)

Places = dict[NodeId, int]


@dataclass(frozen=True)
class Readings:
    """Values by epoch and node, NaN where missing, with the length of an epoch if it is known."""

    values: Floats
    epoch_s: float | None
    notes: list[str]


def read_readings(
    path: FilePath,
    ids: Sequence[NodeId],
    *,
    quantity: str | None = None,
    epoch_s: float | None = None,
    date_order: DateOrder | None = None,
    time: str | None = None,
    no_reading: Sequence[float] | None = None,
) -> Readings:
    """Read the readings of the nodes `ids`. Gaps stay NaN; `grid.fill_gaps` interpolates them.

    `quantity` chooses among several measured quantities. `epoch_s` is the grid's step, by default
    the file's usual sampling period. `date_order` settles dates such as 01/02/2024. `time` names
    the column of times, and `no_reading` lists the logger's codes for a gap; both are by default
    found.
    """
    if epoch_s is not None and not 0 < epoch_s < np.inf:
        raise InputError(f"epoch_s must be a positive number of seconds, not {epoch_s}.")
    places = {node_id(node): place for place, node in enumerate(ids)}
    table = _with_titles(read_table(path, short_rows=True), places)
    notes = list(table.notes)
    intel = set(_INTEL_TITLES) <= {names.key(title).removesuffix("id") for title in table.titles}
    if intel:
        quantity = quantity or "temperature"
        if (cut := table.require(*names.NODE).missing()).any():
            notes.append(f"Dropped {cut.sum()} rows without a mote's id.")
            table = table.where(~cut)
    else:
        table.refuse_short_rows()
        table = _of_quantity(table, quantity)
    if node := _node_column(table, places):
        logged = _long(table, node, places, quantity, time, notes)
    else:
        logged = _wide(table, places, quantity, notes)
        titles = clock_titles(table, logged.nodes, None, time)
        logged = replace(logged, table=table.named(titles))
    logged = _without_faults(logged, names.key(quantity or "") if intel else "", no_reading, notes)
    known = ~np.isnan(logged.values)
    heard = np.bincount(logged.nodes, known[:, 0], len(ids)) if node else known.sum(axis=0)
    if silent := [id_ for id_, count in zip(ids, heard, strict=True) if not count]:
        raise table.error(
            f"there are no readings of node {listing(silent, 60)}. Add their data, or leave them "
            "out with network.exclude."
        )
    values, epoch_s = on_grid(logged, epoch_s, date_order, notes, shared_times=intel)
    if gaps := int(np.isnan(values).sum()):
        notes.append(f"{gaps} of {values.size} values ({gaps / values.size:.1%}) are missing.")
    return Readings(values, epoch_s, notes)


def _with_titles(table: Table, places: Places) -> Table:
    """Give titles to a table in which no header showed: the Intel lab's, or a row of ids."""
    if table.has_header:
        return table
    width, first = len(table.titles), table.rows.row(0)
    if 7 <= width <= 8 and re.match(r"\d+[-/.]\d+[-/.]\d+ \d+:\S+ \d+ ", " ".join(first) + " "):
        counters = (table.column(index).cells[:1000] for index in (2, 3))
        if all(matches(cells, r"^\d*(\.0)?$").all() for cells in counters):
            return table.named(_INTEL_TITLES)
    found = {_node_of(cell, places) for cell in first} - {None}
    values = [cell for cell in first if layout.is_value(cell)]
    all_ids = len(set(values)) == len(values) and all(
        isinstance(node_id(value), int) for value in values
    )
    # A short row of data could hold a few ids by chance, so strangers need more evidence.
    convincing = len(values) <= len(found) or len(values) < len(first) or len(found) > 3
    if found and all_ids and convincing and len(table) > 1:
        return table.where(np.arange(len(table)) > 0).named(first + [""] * (width - len(first)))
    raise table.error(
        "the data matches no node, or lacks a header. Write time and each node's id, or "
        f"time,node,value, above it. The nodes are {listing(list(places))}.",
        0,
    )


def _node_column(table: Table, places: Places) -> Column | None:
    """Return the column of node ids of a long table. In a wide one, "id" numbers the rows."""
    column = table.find(*names.NODE)
    if not any(_node_of(title, places) is not None for title in table.titles):
        return column or table.find(*names.ID)
    if column and _node_of(column.title, places) is None:
        raise table.error(
            f"there is a column {column.title!r} as well as columns named like nodes. Give each "
            "time a row and each node a column, or write time,node,value."
        )
    return None


def _node_of(title: str, places: Places) -> NodeId | None:
    """Return the node that a title such as "7", "mote 7" or "7 (°C)" stands for."""
    bare = re.sub(r"\s*[(\[].*", "", title)
    prefix = _PREFIX.match(bare)
    spellings = (title, bare, bare[prefix.end() :] if prefix else "")
    for text in filter(None, spellings):
        if node_id(text) in places:
            return node_id(text)
    alike = [node for node in places if isinstance(node, str) and node.lower() == bare.lower()]
    return alike[0] if len(alike) == 1 and not names.is_bookkeeping(title) else None


def _of_quantity(table: Table, quantity: str | None) -> Table:
    """Keep one quantity's rows, where a column says what each row measures."""
    column = table.find(*_QUANTITY)
    if column is None or column.is_numeric() or (quantity and table.find(quantity)):
        return table
    codes, spellings = distinct(column.cells)
    kinds = [names.key(text) for text in spellings.to_pylist()]
    wanted = names.key(quantity) if quantity else kinds[0]
    if wanted not in kinds or (quantity is None and len(set(kinds)) > 1):
        raise table.error(f"set quantity to one of: {listing(spellings.to_pylist())}.")
    return table.where(np.array([kind == wanted for kind in kinds])[codes])


def _long(
    table: Table,
    node: Column,
    places: Places,
    quantity: str | None,
    time: str | None,
    notes: list[str],
) -> Logged:
    codes, seen = node.node_codes()
    nodes = np.array([places.get(one, -1) for one in seen], dtype=np.int64)[codes]
    unknown = [one for one in seen if one not in places]
    _check_match(table, unknown, bool((nodes >= 0).any()), places, notes)
    if unknown:
        table, nodes = table.where(nodes >= 0), nodes[nodes >= 0]
    timed = table.named(clock_titles(table, nodes, quantity, time))
    values = _value_column(table, timed, node, quantity).numbers(allow_missing=True)
    if empty := int(np.isnan(values).sum()):
        notes.append(f"{empty} rows have no reading.")
    return Logged(timed, nodes, values[:, None])


def _value_column(table: Table, timed: Table, node: Column, quantity: str | None) -> Column:
    """``timed`` is the table without the titles that only seem to name a clock."""
    if quantity:
        if named := table.find(quantity):
            return named
        stem = names.key(quantity)
        begun = [i for i, t in enumerate(table.titles) if names.key(t.rpartition("_")[0]) == stem]
        if len(begun) == 1:
            return table.column(begun[0])
        if not table.find(*_QUANTITY):
            raise table.error(f"no column is named {quantity!r}. {suggest(quantity, table.titles)}")
    if named := table.find("value", "reading"):
        return named
    others = (
        table.column(index)
        for index, (title, role) in enumerate(zip(table.titles, timed.titles, strict=True))
        if index != node.index
        and not (role and names.is_bookkeeping(role))
        and (not names.is_bookkeeping(title) or names.may_be_a_quantity(title))
    )
    measured = [column for column in others if column.is_numeric()]
    if not measured:
        raise table.error(f"no column holds readings. {table.outline}")
    if len(measured) > 1:
        raise table.error(f"set quantity to one of: {listing([c.title for c in measured])}.")
    return measured[0]


def _wide(table: Table, places: Places, quantity: str | None, notes: list[str]) -> Logged:
    if quantity and not table.find(*_QUANTITY):
        notes.append(f"The file has one column a node, so quantity = {quantity!r} chose nothing.")
    owners = [_node_of(title, places) for title in table.titles]
    exact = set(map(node_id, filter(None, table.titles)))
    # A node that has its own title does not also own one that merely resembles it.
    owners = [
        None if isinstance(node, str) and node in exact and node != title else node
        for node, title in zip(owners, table.titles, strict=True)
    ]
    columns = {node: index for index, node in enumerate(owners) if node is not None}
    unknown = [
        title
        for title, owner in zip(table.titles, owners, strict=True)
        if owner is None and not names.is_bookkeeping(title)
    ]
    _check_match(table, unknown, bool(columns), places, notes)
    for node, count in Counter(owners).items():
        if node is not None and count > 1:
            raise table.error(f"node {node} has more than one column.")
    if (short := table.rows.counts < len(table.titles)).any():
        notes.append(f"{short.sum()} rows end early, from line {table.rows.lines[short][0]}.")
    values = np.full((len(places), len(table)), np.nan)

    def convert(node: NodeId) -> None:
        values[places[node]] = table.column(columns[node]).numbers(allow_missing=True)

    with ThreadPoolExecutor(pa.cpu_count()) as threads:
        list(threads.map(convert, columns))
    return Logged(table, np.zeros(len(table), np.int64), values.T)


def _check_match(
    table: Table, unknown: Sequence[NodeId], some: bool, places: Places, notes: list[str]
) -> None:
    if not some:
        raise table.error(
            f"the data matches no node. The file has {listing(unknown) or 'no ids'}; the network "
            f"has {listing(list(places))}. Give each node a column, or name a column 'node'."
        )
    if unknown:
        notes.append(f"Ignored the data of {listing(unknown)}: not in the network.")


def _without_faults(
    logged: Logged, intel_quantity: str, codes: Sequence[float] | None, notes: list[str]
) -> Logged:
    values = logged.values
    if intel_quantity in _INTEL_RANGES:
        low, high = _INTEL_RANGES[intel_quantity]
        faulty = (values < low) | (values > high)
        cause = f"{intel_quantity} outside {low:g} to {high:g}, as dying motes report"
    else:
        faulty = np.isin(values, gap_codes(values) if codes is None else codes)
        found = listing([f"{code:.10g}" for code in np.unique(values[faulty])])
        cause = f"a logger's code for no reading ({found}). data.no_reading lists the codes"
    if not faulty.any():
        return logged
    notes.append(f"Dropped {faulty.sum()} readings: {cause}.")
    return replace(logged, values=np.where(faulty, np.nan, values))
