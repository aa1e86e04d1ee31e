"""The work of processors and sensors: its counts, its time and its load on the battery."""

from collections import defaultdict
from collections.abc import Generator
from typing import Any, Final

import numpy as np

from wsncosim import timing
from wsncosim.arrays import Floats, Ints
from wsncosim.backends import base
from wsncosim.runtime.requests import Wait

#: The counts of a node in a phase. The first two are also the devices that do the work.
COUNTS = ("flops", "readings", "sink_flops", "memory_bytes")
FLOPS: Final = 0
READINGS: Final = 1
SINK_FLOPS: Final = 2
MEMORY: Final = 3


class Work:
    """Each device of a node does one thing at a time. Without a platform, work is only counted."""

    def __init__(self, backend: base.Backend) -> None:
        self._backend, platform = backend, backend.network.platform
        #: By node and phase.
        self.counts: defaultdict[tuple[int, int], list[float]] = defaultdict(lambda: [0.0] * 4)
        #: By device: the seconds of one unit of work, and the amperes meanwhile.
        self.unit_s = (platform.flop_s, platform.reading_s) if platform else (0.0, 0.0)
        self._amperes = (platform.computing_ma / 1e3, platform.sensor_ma / 1e3) if platform else ()
        volts = backend.network.profile.voltage_v
        self.unit_j = [volts * a * s for a, s in zip(self._amperes, self.unit_s, strict=False)]
        #: By node and device: the start and end of the work in hand.
        self._busy: dict[tuple[int, int], tuple[int, int]] = {}
        self._used_c: defaultdict[int, float] = defaultdict(float)

    def do(self, node: int, phase: int, device: int, amount: float) -> Generator[Wait, Any, None]:
        """Wait for a device, and then for its work. What is cut short counts in proportion."""
        backend, duration = self._backend, timing.nanoseconds(amount * self.unit_s[device])
        if not duration:
            self.counts[node, phase][device] += amount
            return
        while other := self._busy.get((node, device)):
            yield Wait(other[1], base.OFF)
        start = backend.now
        self._busy[node, device] = start, start + duration
        self._set_load(node)
        try:
            yield Wait(start + duration, base.OFF)
        finally:
            del self._busy[node, device]
            self._set_load(node)
            self.counts[node, phase][device] += amount * min((backend.now - start) / duration, 1)
            self._used_c[node] += self._drawn_c(device, start)

    def table(self) -> tuple[Ints, Floats]:
        """Return rows of node and phase, and their counts."""
        keys = sorted(self.counts)
        counts = np.array([self.counts[key] for key in keys], dtype=float)
        return np.array(keys, dtype=np.int64).reshape(-1, 2), counts.reshape(-1, len(COUNTS))

    def energy_j(self, node: int) -> float:
        """Return what a node's work has used so far."""
        if not self._amperes:
            return 0.0
        coulombs = self._used_c[node]
        for device in range(len(self._amperes)):
            if span := self._busy.get((node, device)):
                coulombs += self._drawn_c(device, span[0])
        return coulombs * self._backend.network.profile.voltage_v

    def network_energy_j(self) -> float:
        """Return the same for all nodes together."""
        in_hand = (self._drawn_c(device, span[0]) for (_, device), span in self._busy.items())
        return (sum(self._used_c.values()) + sum(in_hand)) * self._backend.network.profile.voltage_v

    def _drawn_c(self, device: int, since: int) -> float:
        return self._amperes[device] * (self._backend.now - since) / timing.SECOND

    def _set_load(self, node: int) -> None:
        if self._backend.network.supply.battery:
            busy = (a for device, a in enumerate(self._amperes) if (node, device) in self._busy)
            self._backend.set_load(node, sum(busy, 0.0))
