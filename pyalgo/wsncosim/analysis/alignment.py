"""Lines a measured current up with a node's radio states in a run."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from wsncosim.analysis.timeline import idle_wake_ups
from wsncosim.arrays import Floats
from wsncosim.data.ids import NodeId
from wsncosim.errors import InputError
from wsncosim.traces.energy import priced
from wsncosim.traces.run import Run

#: A trace follows a run if the misfit where either is busy is at most this share of the current,
#: and the states explain this share of its variance.
_MAX_MISFIT, _EXPLAINED = 0.05, 0.8
#: The logarithm of the odds against a match by chance, among all the places that are tried.
_EVIDENCE = 30
MIN_WINDOWS = 20
_INSTANT_S = 1e-7
_MAX_DRIFT = 200e-6
#: The search's most bins over a run, places that it follows up, and windows that it scores.
_BINS, _CANDIDATES, _SCORED = 1 << 21, (12, 3, 3), 8000


class Match(NamedTuple):
    #: The shares of the states, and the current ``ma``, in the shortest windows that agree.
    windows: pd.DataFrame
    #: The run's time at the first sample, and by how much the meter's clock runs fast.
    start_s: float
    drift_ppm: float
    samples: int


def current_names(times: pd.DataFrame) -> "pd.Series[str]":
    """Return which of a profile's currents each row is priced at."""
    state = times["state"].astype(str).replace("turnaround", "listen")
    return state.mask(state == "tx", "tx " + times["power_dbm"].astype(str) + " dBm")


class History:
    """One node's radio states over time."""

    def __init__(self, run: Run, node: NodeId) -> None:
        rows = run.table("intervals", None, [("node", "==", node)])
        if rows.empty:
            raise InputError(f"{run.path}: node {node} did not live in this run.")
        self._start = float(rows["time_s"].min())
        self._end = float((rows["time_s"] + rows["duration_s"]).max())
        rows["span_s"] = rows["duration_s"]
        if run.traced("wake_ups"):
            # The times of a train of strobes are spread over it; idle wake-ups have their own.
            spans = rows.groupby(["time_s", "summed"])["duration_s"].transform("sum")
            rows = rows.assign(span_s=spans)[~rows["summed"] | (rows["activity"] == "strobe")]
            idle = idle_wake_ups(run, [node], self._start, self._end)
            rows = pd.concat([rows, idle.assign(power_dbm=0, span_s=idle["duration_s"])])
        rows = priced(rows[rows["state"] != "sleep"].sort_values("time_s"), run.profile)
        #: For each state but sleep, the seconds spent in it up to some times.
        self._spent: dict[str, tuple[Floats, Floats]] = {}
        self._watts = []
        for name, own in rows.groupby(current_names(rows).to_numpy()):
            edges = np.column_stack([own["time_s"], own["time_s"] + own["span_s"]]).ravel()
            sums = np.append(0, own["duration_s"].cumsum()).repeat(2)[1:-1]
            self._spent[str(name)] = np.maximum.accumulate(edges), sums
            self._watts.append(own["energy_j"].sum() / own["duration_s"].sum())
        self._names = [*self._spent, "sleep"]

    def match(self, times: Floats, current_ma: Floats, guess_s: float) -> Match | None:
        """Find where in the run a trace lies, whose ``times`` count from 0, and its clock's rate.

        Among places that fit alike, ``guess_s`` for its start decides.
        """
        step = float(np.median(np.diff(times)))
        # A sample may stand for its instant, or be a meter's mean over the step after or before it.
        tries = [
            (guess_s, 0.0, 0.0, _INSTANT_S),
            (guess_s, 0.0, 0.0, step),
            (guess_s, 0.0, -step, step),
        ]
        best = None
        for start_s, drift, lag, length in itertools.chain(
            tries, self._search(times, current_ma, step)
        ):
            starts = start_s + times * (1 + drift) + lag
            inside = (starts >= self._start - step) & (starts < self._end)
            windows = self._windows(starts[inside], length, current_ma[inside])
            if windows is not None and (best is None or len(windows) > len(best.windows)):
                best = Match(windows, start_s, -1e6 * drift, int(inside.sum()))
            if best and len(best.windows) == len(times):
                break
        return best

    def _search(
        self, times: Floats, current_ma: Floats, step: float
    ) -> Iterator[tuple[float, float, float, float]]:
        """Yield the best start and drift, with each meaning of a sample.

        Correlation over coarse bins gives places. The offsets at the trace's two ends are then
        moved while that explains more, in ever finer bins.
        """
        span = times[-1] + step
        edges = np.append(times, span)
        charge = np.append(0, np.cumsum(current_ma * np.diff(edges)))
        width = max(step, (self._end - self._start + span) / _BINS, span * _MAX_DRIFT)
        places = self._correlate(
            np.diff(np.interp(np.arange(0, span, width), edges, charge)), width
        )
        shift = width / 2
        while places and shift > step / 100:
            width = max(4 * shift, step)
            grid = np.arange(0, span, width) if width > step else edges
            means = np.diff(np.interp(grid, edges, charge)) / np.diff(grid)
            changes = np.abs(np.diff(means, prepend=means[0])) + np.abs(
                np.diff(means, append=means[-1])
            )
            scored = np.union1d(
                np.argsort(-changes)[:_SCORED], np.arange(0, len(means), len(means) // _SCORED + 1)
            )
            moved = [
                self._climb(grid[scored] / span, span, width, means[scored], place, shift)
                for place in places
            ]
            ranked = [place for _, place in sorted(moved, reverse=True)]
            places, shift = ranked[: max(len(ranked) // 2, 1) if width > step else 1], shift / 2
        for first, last in places:
            yield first, (last - first) / span, 0.0, step
            yield first + step / 2, (last - first) / span, 0.0, _INSTANT_S

    def _correlate(self, trace: Floats, width: float) -> list[tuple[float, float]]:
        from scipy.ndimage import gaussian_filter1d
        from scipy.signal import fftconvolve, find_peaks

        # Unblurred, a score would say more about how short pulses fall into the bins.
        trace = gaussian_filter1d(trace, 1.5)
        trace, count = trace - trace.mean(), len(trace)
        # Half of the trace may lie before the run, or after it.
        starts = np.arange(
            self._start - count // 2 * width, self._end + (count / 2 + 1) * width, width
        )
        shares = gaussian_filter1d(self._shares(starts, width)[:, :-1], 1.5, axis=0)
        if count < MIN_WINDOWS or not trace.any():
            return []
        places = []
        # Which of the states awake draws more may not be as in the profile.
        frames = [
            shares[:, [name[:2] == state for name in self._spent]].sum(axis=1)
            for state in ("rx", "tx")
        ]
        for model, most in zip((shares @ self._watts, *frames), _CANDIDATES, strict=True):
            sums = [np.cumsum(np.append(0, values)) for values in (model, model**2)]
            total, squares = (each[count:] - each[:-count] for each in sums)
            spread = np.sqrt((squares - total**2 / count).clip(1e-9 * squares.max() + 1e-30))
            scores = np.abs(fftconvolve(model, trace[::-1], "valid")) / spread
            peaks = find_peaks(np.pad(scores, 1))[0] - 1
            places += starts[peaks[np.argsort(-scores[peaks])[:most]]].tolist()
        return [(start, start) for start in dict.fromkeys(places)]

    def _climb(
        self,
        parts: Floats,
        span: float,
        width: float,
        means: Floats,
        place: tuple[float, float],
        shift: float,
    ) -> tuple[float, tuple[float, float]]:
        """Return the best pair of offsets, at a trace's two ends, near a place; and its score."""

        def score(first: float, last: float) -> float:
            if abs(last - first) > _MAX_DRIFT * span:
                return -1.0
            return _explained(self._shares(first + parts * (span + last - first), width), means)[0]

        best = score(*place), place
        for _ in range(8):
            near = [(place[0] + a * shift, place[1] + b * shift) for a, b in _MOVES]
            if (better := max((score(*each), each) for each in near))[0] <= best[0]:
                break
            best, place = better, better[1]
        return best

    def _windows(self, starts: Floats, length: float, current_ma: Floats) -> pd.DataFrame | None:
        """A mote's backoffs are not the simulated ones, so short windows may not agree.

        A fit to states that are out of step would pull all currents towards their mean.
        """
        reading = np.column_stack([self._shares(starts, length), current_ma])
        while len(reading) >= MIN_WINDOWS:
            if self._agrees(reading[:, :-1], reading[:, -1]):
                return pd.DataFrame(reading, columns=[*self._names, "ma"])
            count = len(reading) // 2
            reading = reading[: 2 * count].reshape(count, 2, -1).mean(axis=1)
        return None

    def _shares(self, starts: Floats, length: float) -> Floats:
        shares = np.empty((len(starts), len(self._names)))
        for code, spent in enumerate(self._spent.values()):
            shares[:, code] = (
                np.interp(starts + length, *spent) - np.interp(starts, *spent)
            ) / length
        shares[:, -1] = 1 - shares[:, :-1].sum(axis=1)
        return np.where(shares > 1e-4, shares, 0.0)

    def _agrees(self, shares: Floats, current: Floats) -> bool:
        explained, currents = _explained(shares, current)
        evidence = -np.log1p(-min(explained, 1 - 1e-15)) * (len(current) - len(self._names)) / 2
        asleep = np.isin(self._names, ["sleep", "wake"])
        awake = shares[:, ~asleep].sum(axis=1)
        if explained < _EXPLAINED or evidence < _EVIDENCE or not awake.any():
            return False
        # No radio draws as much asleep as awake.
        if shares[:, -1].max() > 0.5 and 2 * currents[-1] > awake @ (
            shares @ currents - shares[:, asleep] @ currents[asleep]
        ) / (awake @ awake):
            return False
        busy = (awake > awake.max() / 2) | (current > current.max() / 2)
        misfit = np.linalg.norm((current - shares @ currents)[busy])
        return bool(misfit <= _MAX_MISFIT * np.linalg.norm(current[busy]))


_MOVES = [move for move in itertools.product((-1, 0, 1), repeat=2) if any(move)]


def _explained(shares: Floats, current: Floats) -> tuple[float, Floats]:
    """Return the share of a current's variance that states explain, and their currents."""
    currents = np.linalg.lstsq(shares.T @ shares, shares.T @ current)[0]
    varies = np.ptp(current) > 1e-9 * np.abs(current).max()
    return 1 - float(
        np.var(current - shares @ currents) / np.var(current)
    ) if varies else 0.0, currents
