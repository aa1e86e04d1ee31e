"""The network's joules over time, in a number of samples that does not grow with the run."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa

from wsncosim.timing import SECOND
from wsncosim.traces.columns import numbers, seconds

_MOST_SAMPLES = 256


class Consumption:
    """Samples when agents are running anyway. Whenever it is full, it drops every second one."""

    def __init__(self, energy_j: Callable[[], float]) -> None:
        self._energy_j, self._step = energy_j, SECOND // 50
        self._samples = [(0, energy_j())]

    def sample(self, now: int) -> int:
        """Take a sample if one is due, and return when the next is."""
        if now >= self._samples[-1][0] + self._step:
            self._samples.append((now, self._energy_j()))
            if len(self._samples) > _MOST_SAMPLES:
                self._samples, self._step = self._samples[::2], now // (_MOST_SAMPLES // 2)
        return self._samples[-1][0] + self._step

    def table(self, end: int) -> pa.Table:
        samples = dict(self._samples) | {end: self._energy_j()}
        joules = np.array(list(samples.values())) - self._samples[0][1]
        columns = [seconds(np.array(list(samples))), numbers(joules)]
        return pa.Table.from_arrays(columns, names=["time_s", "energy_j"])
