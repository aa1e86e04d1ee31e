"""The rows that a back end records, in the module's layouts."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from wsncosim import layouts
from wsncosim.arrays import Array

#: As an addressee, all neighbours.
BROADCAST = layouts.BROADCAST
NO_MESSAGE = layouts.NO_MESSAGE
#: A back end hands its rows over when it holds about this many intervals.
CHUNK_ROWS = 1 << 16
#: The tables that grow with simulated time.
STREAMS = {
    "frames": layouts.FRAME_ROW,
    "messages": layouts.MESSAGE_ROW,
    "journeys": layouts.JOURNEY_ROW,
    "intervals": layouts.INTERVAL_ROW,
    "wake_ups": layouts.WAKE_UP_ROW,
    "receptions": layouts.RECEPTION_ROW,
}
#: Where a moving node was.
POSITION = np.dtype([("time", np.int64), ("node", np.int64), ("place", np.float64, 3)])
COUNTERS = tuple(layouts.TRAFFIC_ROW.names or ())[2:]
#: A node and a phase, with the counters as one array.
TRAFFIC = np.dtype(
    [*layouts.TRAFFIC_ROW.descr[:2], ("counts", layouts.TRAFFIC_ROW[2], len(COUNTERS))]
)

#: Takes the name of a stream and its next rows, which are only valid during the call.
Recorder = Callable[[str, Array], None]


class Totals(NamedTuple):
    """What a back end has summed up by the end of a run. Its first event is at ``-setup``."""

    setup: int
    end: int
    times: Array
    traffic: Array
    links: Array
    #: Each node and time of a death that only came to light in booking the last instants.
    deaths: Sequence[tuple[int, int]] = ()
    #: The steps of an idle wake-up, as ``STEP_ROW``.
    wake_up: Array = np.empty(0, layouts.STEP_ROW)
    #: When each node first joined the MAC's network, from the first event; -1 if it never did.
    joins: Sequence[int] = ()
    #: The share of the agents' broadcasts that collided at their addressees; NaN without any.
    collided: float = float("nan")
    #: Each node's joules harvested, spilled and left in its battery; empty without one.
    charges: Array = np.empty((0, 3))
    #: How many events ns-3 ran.
    events: int | None = None


def places(*names: str) -> list[int]:
    """Return where some counters lie among all."""
    return [COUNTERS.index(name) for name in names]


def total(traffic: Array, *names: str) -> list[int]:
    """Return some counters, each summed over all nodes and phases."""
    return [int(traffic["counts"][:, place].sum()) for place in places(*names)]
