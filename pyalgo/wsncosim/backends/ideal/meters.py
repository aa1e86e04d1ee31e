"""The ideal back end's account of each radio's time."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np

from wsncosim import timing
from wsncosim.arrays import Array
from wsncosim.labels import NETWORK_PHASES, Activity, Purpose, State, pack_label, unpack_label
from wsncosim.layouts import INTERVAL_ROW, PHASE_SHIFT, PURPOSE_SHIFT, TIME_ROW
from wsncosim.profiles import Profile

#: Stretches of radio time that follow one another, as (label, nanoseconds).
Intervals = tuple[tuple[int, int], ...]


class _Watts(dict[int, float]):
    """The power drawn under each label."""

    def __init__(self, profile: Profile) -> None:
        self.profile = profile

    def __missing__(self, label: int) -> float:
        *_, state, power_dbm = unpack_label(label)
        self[label] = self.profile.power_w(State(state), power_dbm)
        return self[label]


class Meter:
    """One radio's time, as an unbroken chain of intervals up to ``cursor``.

    An ideal radio can be handed frames that overlap. It books them one after the other, so that
    each costs what it would alone and the times still add up.
    """

    __slots__ = (
        "_booked_nj",
        "_summed_at",
        "alive",
        "battery_j",
        "can_die",
        "cursor",
        "holds",
        "limit",
        "load_w",
        "meters",
        "node",
        "phase",
        "ready",
        "resting",
        "times",
    )

    def __init__(self, meters: "Meters", node: int, battery_j: float, limit: int) -> None:
        self.meters = meters
        self.node = node
        self.battery_j = battery_j
        #: What leaves the battery beside the radio's current.
        self.load_w = 0.0
        #: Nothing is booked beyond this: the node's death, or the end of the run.
        self.limit = limit
        self.can_die = battery_j < math.inf or limit < timing.NEVER
        self.alive = True
        self.cursor = 0
        self.phase = len(NETWORK_PHASES)
        #: How many reasons there are to listen, for data and for retries.
        self.holds = [0, 0]
        #: Since when the radio has been able to receive.
        self.ready = timing.NEVER
        #: The label of time that nothing else is booked on.
        self.resting = 0
        self.times: Counter[int] = Counter()
        #: The energy of ``times``, and the cursor at which it was last summed.
        self._booked_nj, self._summed_at = 0.0, 0
        self.relabel()

    def energy_j(self, now: int) -> float:
        """Return what is booked, and what resting until ``now`` adds."""
        watts, cursor = self.meters.watts, self.cursor
        if self._summed_at != cursor:
            self._summed_at = cursor
            self._booked_nj = sum([watts[label] * time for label, time in self.times.items()])
        rest = (now if now < self.limit else self.limit) - cursor
        resting_nj = watts[self.resting] * rest if rest > 0 and self.alive else 0.0
        return (self._booked_nj + resting_nj) / timing.SECOND

    def relabel(self) -> None:
        data, retry = self.holds
        self.resting = self.phase << PHASE_SHIFT | (
            _IDLE if data else _IDLE_RETRY if retry else _ASLEEP
        )

    def book(self, start: int, steps: Intervals = ()) -> bool:
        """Rest until ``start``, then go through intervals. Return whether the node lived them."""
        cursor = self.cursor
        if start > cursor:
            steps = ((self.resting, start - cursor), *steps)
        whole = True
        if self.can_die:
            steps, whole = self._lived(steps)
        times, intervals = self.times, self.meters.intervals
        for label, duration in steps:
            times[label] += duration
            if intervals is not None:
                intervals += (cursor, duration, self.node, label)
            cursor += duration
        self.cursor = cursor
        return whole

    def hold(self, at: int, purpose: int) -> None:
        """Begin to wake at ``at``, if asleep, and listen until the matching ``release``."""
        if self.ready == timing.NEVER:
            phase = self.phase << PHASE_SHIFT | purpose << PURPOSE_SHIFT
            self.book(
                at, ((phase | _WAKING, self.meters.wake), (phase | _TUNING, timing.TURNAROUND))
            )
            self.ready = at + self.meters.wake + timing.TURNAROUND
        elif at > self.cursor:
            self.book(at)
        self.holds[purpose] += 1
        self.relabel()

    def release(self, at: int, purpose: int) -> None:
        if at > self.cursor:
            self.book(at)
        self.holds[purpose] -= 1
        if self.holds == [0, 0]:
            self.ready = timing.NEVER
        self.relabel()

    def end_if_resting(self) -> int:
        """Return when the node's time is up, if it does nothing more."""
        watts = self.meters.watts[self.resting] + self.load_w
        if not watts or self.battery_j == math.inf:
            return self.limit
        return min(self.limit, self.cursor + timing.nanoseconds(self.battery_j / watts) + 1)

    def _lived(self, steps: Intervals) -> tuple[Intervals, bool]:
        """Return as much of some intervals as fits the node's life, and whether that is all."""
        lived = []
        cursor = self.cursor
        for label, duration in steps:
            watts = (self.meters.watts[label] + self.load_w) / timing.SECOND
            if watts * duration > self.battery_j:
                self.limit = min(self.limit, cursor + round(self.battery_j / watts))
            spent = min(duration, self.limit - cursor)
            self.battery_j = max(self.battery_j - watts * spent, 0.0)
            cursor += spent
            if spent:
                lived.append((label, spent))
            if spent < duration:
                break
        else:
            if cursor < self.limit:
                return steps, True
        if self.alive and self.limit < self.meters.stop_at:
            self.alive = False
            self.meters.deaths.append(self)
        return tuple(lived), False


_ASLEEP = pack_label(0, Purpose.DATA, Activity.SLEEP, State.SLEEP)
_IDLE = pack_label(0, Purpose.DATA, Activity.IDLE, State.LISTEN)
_IDLE_RETRY = pack_label(0, Purpose.RETRY, Activity.IDLE, State.LISTEN)
_WAKING = pack_label(0, Purpose.DATA, Activity.WAKE, State.WAKE)
_TUNING = pack_label(0, Purpose.DATA, Activity.WAKE, State.TURNAROUND)


class Meters:
    """The meters of all radios. The last is the sink's, which is kept but never reported."""

    def __init__(
        self,
        profile: Profile,
        batteries: Sequence[float],
        kills: Mapping[int, int],
        stop_at: int,
        keep_intervals: bool,
    ) -> None:
        self.watts = _Watts(profile)
        self.wake = timing.nanoseconds(profile.wake_s)
        self.stop_at = stop_at
        #: Time, duration, node and label of each interval not yet handed over, in one flat list.
        self.intervals: list[int] | None = [] if keep_intervals else None
        #: Meters that have ended and are not yet reported.
        self.deaths: list[Meter] = []
        self.by_node = [
            Meter(self, node, battery_j, min(kills.get(node, stop_at), stop_at))
            for node, battery_j in enumerate([*batteries, math.inf])
        ]
        self._can_die = [meter for meter in self.by_node if meter.can_die]
        self._max_watts = max(profile.power_w(state, profile.max_power_dbm) for state in State)
        #: No node can die before this.
        self.safe_until = 0

    def next_death(self, now: int) -> tuple[int, Meter | None]:
        """Return the first end of a node that only rests from now on, and renew ``safe_until``."""
        living = self._can_die = [meter for meter in self._can_die if meter.alive]
        self.safe_until = timing.NEVER
        for meter in living:
            meter.book(now)
            self.note_load(meter)
        first = min(living, key=Meter.end_if_resting, default=None)
        return (first.end_if_resting(), first) if first else (timing.NEVER, None)

    def note_load(self, meter: Meter) -> None:
        """Bring ``safe_until`` forward to when this node could die at the soonest."""
        least_s = meter.battery_j / (self._max_watts + meter.load_w)
        soonest = min(meter.limit, meter.cursor + timing.nanoseconds(least_s))
        self.safe_until = min(self.safe_until, soonest)

    def take_intervals(self) -> Array:
        """Return the sensors' intervals since the last call."""
        assert self.intervals is not None
        flat = np.array(self.intervals, dtype=np.int64).reshape(-1, 4)
        self.intervals.clear()
        flat = flat[(flat[:, 2] < len(self.by_node) - 1) & (flat[:, 1] > 0)]
        return np.rec.fromarrays(list(flat.T), dtype=INTERVAL_ROW)

    def times(self) -> Array:
        """Return each sensor's total time under each label."""
        totals = [
            (duration, meter.node, label)
            for meter in self.by_node[:-1]
            for label, duration in meter.times.items()
            if duration
        ]
        return np.array(totals, dtype=TIME_ROW)
