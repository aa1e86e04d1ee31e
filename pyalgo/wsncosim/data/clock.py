"""Tells a table's clock from quantities with the same short names, such as T for temperature."""

import numpy as np

from wsncosim.arrays import Floats
from wsncosim.data import names
from wsncosim.data.cells import Integers, distinct
from wsncosim.data.table import Column, Table

_UNIX_TIME = 1e9


def clock_titles(
    table: Table, series: Integers, quantity: str | None, time: str | None
) -> list[str]:
    """Return the titles, with "" for each that names a quantity although it could name a clock.

    ``series`` numbers each row's node. The columns ``quantity`` and ``time`` are what they say.
    """
    titles = list(table.titles)
    if quantity and (column := table.find(quantity)):
        titles[column.index] = ""
    if time:
        column = table.require(time)
        titles = [title if names.key(title) == "date" else "" for title in titles]
        unit = names.split_unit(column.title, names.SECONDS)[1]
        counts = names.key(column.title) in names.COUNTER
        titles[column.index] = "epoch" if counts else f"time ({unit})" if unit else "time"
        return titles
    doubtful = [index for index, title in enumerate(titles) if names.may_be_a_quantity(title)]
    others = table.named(["" if index in doubtful else title for index, title in enumerate(titles)])
    known = others.time() or others.find(*names.COUNTER)
    for column in map(table.column, doubtful):
        if column.is_numeric() and not _is_clock(column, series, known):
            titles[column.index] = ""
    return titles


def _is_clock(column: Column, series: Integers, known: Column | None) -> bool:
    values = column.numbers(allow_missing=True)
    if names.split_unit(column.title, {})[1] or np.isnan(values).any():
        return False  # it has a unit that no time has, or gaps
    if values.min() > _UNIX_TIME:
        return True
    # In the order of another clock or, if that cannot be sorted as it stands, of the file.
    ticks = known.numbers() if known and known.is_numeric() else np.zeros(len(values))
    steps = _steps(values, series, ticks)
    repeated = known is not None and not _steps(distinct(known.cells)[0], series, ticks).all()
    one_way = (steps >= 0).all() or (steps <= 0).all()
    if one_way and (known is None or repeated):
        return bool(steps.any() or not len(steps))
    if _is_even(_steps(values, series, values)):
        return True
    shuffled = known is None and not _is_in_order(series)
    if (one_way and steps.all()) or shuffled:
        raise column.table.error(
            f"column {column.title!r} may hold times or a quantity. Name the column of times or "
            "epochs with data.time, or give this one a unit, as in t_s or T (°C)."
        )
    return False


def _steps(values: Floats | Integers, series: Integers, key: Floats) -> Floats:
    """Return the differences between each node's values, in the order of ``key``."""
    order = np.lexsort((key, series))
    return np.asarray(np.diff(values[order])[np.diff(series[order]) == 0], dtype=float)


def _is_even(steps: Floats) -> bool:
    """Tell whether sorted values are a sampling period apart, but for jitter and a few gaps."""
    usual = np.median(steps) if len(steps) else 1.0
    return bool(usual > 0 and np.sum(np.abs(steps - usual) > 0.05 * usual) <= 0.2 * len(steps))


def _is_in_order(series: Integers) -> bool:
    """Tell whether the rows go node by node, or round and round the nodes."""
    nodes = len(np.unique(series))
    grouped = np.count_nonzero(np.diff(series)) == nodes - 1
    return nodes > 1 and bool(grouped or (series[nodes:] == series[:-nodes]).all())
