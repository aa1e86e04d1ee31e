"""Reads a trace of harvested power."""

import numpy as np

from wsncosim.arrays import Floats
from wsncosim.data import names
from wsncosim.data.table import FilePath, read_table


def read_harvest(path: FilePath) -> tuple[Floats, Floats]:
    """Return seconds from the first row, and the watts that hold from each on."""
    table = read_table(path)
    if not table.has_header and len(table.titles) == 2:
        table = table.named(["time_s", "power_mw"])
    power = table.require("power", "harvest", "p", units=names.WATTS)
    if not power.unit:
        raise table.error(f"column {power.title!r} has no unit. Name it power_mw or power_w.")
    if not (clock := table.time()):
        raise table.error(f"expected the columns time_s and power_mw. {table.outline}")
    times, watts = clock.seconds(), power.numbers()
    power.refuse(watts < 0, "is a negative power")
    order = np.argsort(times, kind="stable")
    repeated = np.zeros(len(times), dtype=bool)
    repeated[order[1:]] = np.diff(times[order]) == 0
    clock.refuse(repeated, "is there twice")
    return times[order] - times.min(), watts[order]
