"""Puts readings taken at any times on a regular grid of epochs."""

from dataclasses import dataclass

import numpy as np

from wsncosim.arrays import Floats
from wsncosim.data import names
from wsncosim.data.cells import Integers, Mask, matches
from wsncosim.data.table import Table
from wsncosim.data.times import DateOrder

MAX_VALUES = 50_000_000

_EARLY = 0.1  # of an epoch: a node that reports this little before the first belongs with it
_TOLERANCE = 1e-2  # of an epoch: times rounded for printing still count as on the grid


@dataclass(frozen=True)
class Logged:
    """Readings as a file holds them, by row: one in a long table, one a node in a wide table.

    `nodes` gives each row's first column on the grid.
    """

    table: Table
    nodes: Integers
    values: Floats


def fill_gaps(values: Floats) -> Floats:
    """Return a copy with each column's NaNs interpolated linearly, and its ends held level."""
    filled, epochs = values.copy(), np.arange(len(values))
    for column in filled.T:
        known = ~np.isnan(column)
        if known.any():
            column[~known] = np.interp(epochs[~known], epochs[known], column[known])
    return filled


def on_grid(
    logged: Logged,
    epoch_s: float | None,
    date_order: DateOrder | None,
    notes: list[str],
    *,
    shared_times: bool = False,
) -> tuple[Floats, float | None]:
    """Return values by epoch and node, and the epoch's length in seconds if it is known.

    Two different readings of a node at one time are an error, unless `shared_times` allows them.
    """
    table, series = logged.table, logged.nodes
    width = int(series.max()) + logged.values.shape[1]
    times, timed = _row_times(logged, date_order, notes)
    times = times - times.min()
    small = series.astype(np.min_scalar_type(width))  # Small numbers are sorted by counting.
    if (times[1:] < times[:-1]).any():
        by_time = np.argsort(times, kind="stable")
        order = by_time[np.argsort(small[by_time], kind="stable")]
    else:
        order = np.argsort(small, kind="stable")
    one_node = np.diff(small[order]) == 0
    steps = np.diff(times[order])
    if not shared_times:
        _refuse_contradictions(logged, order, one_node & (steps == 0))
    step = (epoch_s if timed else None) or _usual_period(steps[one_node & (steps > 0)], times.max())
    position = np.divide(times, step or np.inf, out=times)
    if (position.max() + 1) * width > MAX_VALUES:
        raise table.error(
            f"the times from this line to line {table.rows.lines[times.argmax()]} span "
            f"{position.max():.3g} epochs of {step or 0:g} s, past the limit of {MAX_VALUES:,} "
            "values. Mend a stray time, or set a longer epoch_s.",
            int(times.argmin()),
        )
    epochs, strayed = _epochs(position, series)
    length, columns = int(epochs.max()) + 1, logged.values.shape[1]
    slots = epochs * (width // columns) + series
    values = np.full((length * width // columns, columns), np.nan)
    values[slots] = logged.values
    if strayed > _TOLERANCE:
        notes.append(f"Put the readings on a grid of {length} epochs of {step:g} s.")
    filled = np.zeros(len(values), bool)
    filled[slots] = True
    if np.count_nonzero(filled) < len(slots):
        rows = np.flatnonzero(np.bincount(slots)[slots] > 1)
        places, groups = np.unique(slots[rows], return_inverse=True)
        cells = (groups[:, None] * columns + np.arange(columns)).ravel()
        own = logged.values[rows].ravel()
        counts, sums = (np.bincount(cells, part) for part in (~np.isnan(own), np.nan_to_num(own)))
        values[places] = (sums / np.where(counts, counts, np.nan)).reshape(-1, columns)
        if merged := int((counts > 1).sum()):
            notes.append(f"{merged} values are the mean of several readings in one epoch.")
    return values.reshape(length, width), step if timed and step else epoch_s


def _row_times(logged: Logged, order: DateOrder | None, notes: list[str]) -> tuple[Floats, bool]:
    """Return each row's time, and whether that is in seconds rather than a mere count."""
    table = logged.table
    if column := table.time():
        return column.seconds(order), True
    for column in map(table.column, range(len(table.titles))):
        if matches(column.cells[:1], r"\d:\d\d|^\d+[-/.]\d+[-/.]\d{2,}$")[0] and not (
            column.is_numeric() or names.is_known(column.title)
        ):
            return column.seconds(order), True
    if counter := table.find(*names.COUNTER):
        if counter.numbers().min() > 1e9:  # "epoch" is also a name for Unix time
            return counter.seconds(), True
        return counter.numbers(), False
    _refuse_unnamed_clock(logged)
    series = logged.nodes
    counts = np.unique(series, return_counts=True)[1]
    if counts.min() != counts.max():
        raise table.error(f"the readings need a column 'time' or 'epoch'. {table.outline}")
    if len(counts) == 1 and np.ptp(table.rows.lines) >= len(table):
        notes.append("Rows count as epochs, but empty ones were skipped. Write NaN to keep them.")
    return (np.argsort(np.argsort(series, kind="stable")) % counts[0]).astype(float), False


def _refuse_unnamed_clock(logged: Logged) -> None:
    """Rows may be taken as consecutive epochs only if the first column shows no gaps in time."""
    first = logged.table.column(0)
    if names.key(first.title) in names.ID or first.title.isdigit() or not first.is_numeric():
        return
    values = first.numbers(allow_missing=True)
    steps = np.diff(values)
    ahead = steps[steps > 0]
    is_reading = (logged.values == values[:, None]).all(axis=0).any()
    if (steps >= 0).all() and len(ahead) and ahead.max() > 1.5 * ahead.min() and not is_reading:
        raise logged.table.error(
            f"column {first.title!r} looks like uneven times. Name it time_s, or remove it."
        )


def _refuse_contradictions(logged: Logged, order: Integers, repeats: Mask) -> None:
    first, second = order[:-1][repeats], order[1:][repeats]
    clash = (np.abs(logged.values[first] - logged.values[second]) > 0).any(axis=1)
    if clash.any():
        raise logged.table.error(
            f"line {logged.table.rows.lines[first[clash][0]]} has another reading of the same node "
            "at the same time. Remove one, or give times to the second and with their time zone.",
            int(second[clash][0]),
        )


def _usual_period(steps: Floats, span: float) -> float | None:
    """Return the sampling period from each node's time steps, despite jitter and lost readings."""
    if not len(steps):
        return None
    if steps.min() == steps.max():
        return _rounded(steps[0], 1e-12)
    short = np.quantile(steps, 0.25, method="lower")
    multiples = steps / steps[(steps > short / 2) & (steps < short * 1.5)].mean()
    whole = np.rint(multiples)
    error = np.abs(multiples - np.maximum(whole, 1))
    if np.minimum(error, 0.5).mean() > 0.1:  # times at random would give 0.25
        return _rounded(float(np.median(steps)), 0.05)
    # Jitter blurs each step but cancels in their sum, except at the two ends of the span.
    period = steps.sum() / whole.sum()
    blur = min(2 * error.max() * period / span, 0.05)
    return _rounded(period, max(blur, 1e-12 if error.max() < _TOLERANCE else 2e-3))


def _rounded(value: float, tolerance: float) -> float:
    """Return the number with the fewest digits within a relative tolerance of `value`."""
    candidates = (float(f"{value:.{digits}g}") for digits in range(1, 18))
    return next(number for number in candidates if abs(number - value) <= tolerance * value)


def _epochs(position: Floats, series: Integers) -> tuple[Integers, float]:
    """Return each row's epoch, from its time in epochs, and how far any time is from its own.

    Nodes that report in turn within an epoch need times rounded down; times that jitter about
    the grid need the nearest epoch; nodes that do both need it counted from their own turn. The
    way that leaves the fewest holes is taken.
    """

    def merit(epochs: Integers) -> tuple[float, bool]:
        filled = np.zeros((epochs.max() + 1, series.max() + 1), dtype=bool)
        filled[epochs, series] = True
        return float(filled.mean()), bool(filled.sum() == len(epochs))

    rounded = np.rint(position)
    nearest = rounded.astype(np.int64)
    if (strayed := np.abs(np.subtract(position, rounded, out=rounded), out=rounded).max()) < 0.25:
        return nearest, strayed
    down = (position + 1e-6).astype(np.int64)
    phased = np.rint(position - _turns(position, series)[series]).clip(0).astype(np.int64)
    return max(down, nearest, phased, key=merit), strayed


def _turns(position: Floats, series: Integers) -> Floats:
    """Return how far into an epoch each node reports: a circular mean, or 0.5 if at any time."""
    sine, cosine = (np.bincount(series, part(2 * np.pi * position)) for part in (np.sin, np.cos))
    turns = (np.arctan2(sine, cosine) / (2 * np.pi) + _EARLY) % 1 - _EARLY
    return np.where(np.hypot(sine, cosine) > 0.7 * np.bincount(series), turns, 0.5 - 1e-6)
