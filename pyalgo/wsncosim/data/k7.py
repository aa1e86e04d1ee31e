"""The two ways to read a K7 connectivity trace: as changes, or as whole sweeps.

In a sweep the nodes take turns to send a burst. Each node that heard any of it gets a row, stamped
with the first packet it heard, so one burst's rows differ by seconds. The links that delivered
nothing are left out.
"""

import numpy as np

from wsncosim.arrays import Floats
from wsncosim.data.cells import Integers

_LONGEST_BURST_S = 300.0
#: A trace is made of whole sweeps if it has at least so many, which lack at most so many links.
_MIN_SWEEPS, _MAX_ABSENT = 3, 0.25


def from_the_start(links: Integers, times: Floats) -> Floats:
    """Return the times, with 0 for the rows before any link's second, as 6TiSCH does."""
    order = np.lexsort((times, links))
    seconds = times[order][1:][np.diff(links[order]) == 0]
    return np.where(times < seconds.min(initial=np.inf), 0.0, times)


def complete(
    senders: Integers, links: Integers, times: Floats
) -> tuple[Integers, Floats, Integers] | None:
    """Return link, time and source row for each link at each of its sender's measurements.

    The source row is -1 where the link delivered nothing. `times` start at 0, and each sender's
    measurement in the first sweep holds from then. Return None if the trace is not made of sweeps.
    """
    order = np.lexsort((times, links))
    repeats = np.diff(times[order])[np.diff(links[order]) == 0]
    # A link is not twice in one burst, so a burst is shorter than the time between repeats.
    repeat = np.quantile(repeats, 0.05, method="lower") if len(repeats) else np.inf
    apart = min(float(repeat) / 2, _LONGEST_BURST_S)
    by_sender = [np.flatnonzero(senders == sender) for sender in np.unique(senders)]
    starts = [_burst_starts(times[rows], apart) for rows in by_sender]
    intervals = np.concatenate([np.diff(own) for own in starts])
    period = float(np.quantile(intervals, 0.5, method="lower")) if len(intervals) else np.inf
    heard = np.unique(times)
    parts = []
    for rows, own in zip(by_sender, starts, strict=True):
        bursts = np.sort(np.concatenate([own, _unheard_bursts(own, period, heard)]))
        own_links, columns = np.unique(links[rows], return_inverse=True)
        source = np.full((len(bursts), len(own_links)), -1)
        source[np.searchsorted(bursts, times[rows], side="right") - 1, columns] = rows
        bursts[0] = 0.0
        parts.append(
            (np.tile(own_links, len(bursts)), bursts.repeat(len(own_links)), source.ravel())
        )
    link, time, row = (np.concatenate(part) for part in zip(*parts, strict=True))
    sweeps = min(len(row) / len(np.unique(links)), np.median([len(own) for own in starts]))
    several = len(times) >= 2 * sum(map(len, starts))
    whole = several and sweeps >= _MIN_SWEEPS and np.mean(row < 0) <= _MAX_ABSENT
    return (link, time, row) if whole else None


def _burst_starts(times: Floats, apart: float) -> Floats:
    starts = [times.min()]
    for time in np.unique(times):
        if time - starts[-1] > apart:
            starts.append(time)
    return np.array(starts)


def _unheard_bursts(starts: Floats, period: float, heard: Floats) -> Floats:
    """Return when a sender's turn came and nobody heard it, though others were being heard."""
    if np.isinf(period):
        return np.empty(0)
    overdue = np.append(np.diff(starts) > 1.5 * period, heard[-1] - starts[-1] >= period)
    due = starts[overdue] + period
    after = heard[np.minimum(np.searchsorted(heard, due - period / 2), len(heard) - 1)]
    due = due[np.abs(after - due) <= period / 2]
    return np.append(due, 0.0) if starts[0] >= period else due
