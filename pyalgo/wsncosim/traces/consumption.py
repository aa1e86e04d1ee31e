"""The network's joules over time, in a number of samples that does not grow with the run."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa

from wsncosim.columns import numbers, seconds
from wsncosim.timing import MILLISECOND

_MOST_STEPS = 100
#: 10, 20, 50, 100 ms and so on.
_STEPS: list[int] = [
    digit * 10**power * MILLISECOND for power in range(1, 12) for digit in (1, 2, 5)
]


class Consumption:
    """Samples at the multiples of a round step, which grows whenever they become too many."""

    def __init__(self, energy_j: Callable[[], float]) -> None:
        self._energy_j, self._steps, self._due = energy_j, _STEPS, 0
        #: By when it was due, each sample's time and joules.
        self._samples: dict[int, tuple[int, float]] = {}

    def sample(self, now: int) -> int:
        """Take a sample, and return when the next is due, for this step or the next larger."""
        self._samples[self._due] = now, self._energy_j()
        if now > _MOST_STEPS * self._steps[0]:
            self._steps = self._steps[1:]
        self._due = min((now // step + 1) * step for step in self._steps[:2])
        return self._due

    def table(self, end: int) -> pa.Table:
        """The last step is from a half to one and a half times as long as the others."""
        step = self._steps[0]
        due = range(0, max(end - step // 2, 1), step)
        samples = dict(self._samples[time] for time in due if time in self._samples)
        samples[end] = self._energy_j()
        joules = np.array(list(samples.values())) - samples[0]
        columns = [seconds(np.array(list(samples))), numbers(joules)]
        return pa.Table.from_arrays(columns, names=["time_s", "energy_j"])
