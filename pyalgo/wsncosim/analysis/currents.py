"""Fits a radio profile's currents to measurements."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from wsncosim.analysis.export import new_file
from wsncosim.analysis.measurements import read_observations
from wsncosim.analysis.wording import listed, percent
from wsncosim.arrays import Array, Floats
from wsncosim.data.ids import NodeId
from wsncosim.errors import InputError
from wsncosim.labels import State
from wsncosim.profiles import Profile
from wsncosim.traces.run import Run
from wsncosim.validation import validate

CONFIDENCE = 0.95
#: A current is determined if its interval reaches no further than this share of it either way.
MAX_UNCERTAINTY = 0.2
_ENTANGLED = 0.8
_NEGLIGIBLE = 1e-7


@dataclass(frozen=True)
class CurrentFit:
    """Currents that explain measurements."""

    #: By state: ``fitted_ma`` with ``low_ma`` and ``high_ma``, whether that is ``determined``, and
    #: the current in the run's profile and in the new one, ``before_ma`` and ``profile_ma``.
    currents: pd.DataFrame
    profile: Profile
    #: The root mean square of what the new profile leaves unexplained, as a share.
    misfit: float
    notes: list[str]

    def save(self, path: str | Path, *, force: bool = False) -> None:
        """Write the new profile as a TOML file that ``radio.profile`` can name."""
        values = self.profile.model_dump(exclude={"sleep_modes"})
        levels = [f'"{dbm}" = {current:.6g}' for dbm, current in values.pop("tx_ma").items()]
        lines = [
            f"{key} = {json.dumps(value, ensure_ascii=False) if isinstance(value, str) else value}"
            for key, value in values.items()
        ]
        with new_file(path, force) as file:
            file.write("\n".join([*lines, "", "[tx_ma]", *levels, ""]).encode(errors="replace"))


@dataclass(frozen=True)
class _Estimate:
    values: Floats
    margins: Floats
    correlations: Floats

    @property
    def determined(self) -> Array:
        return np.asarray(self.margins < MAX_UNCERTAINTY * self.values)


def fit_currents(
    measured: Sequence[tuple[Run, str | Path]],
    *,
    voltage_v: float | None = None,
    node: NodeId | None = None,
    start_s: float | None = None,
) -> CurrentFit:
    """Fit the currents of the first run's profile to pairs of a run and a file measured on motes.

    The files all hold energy per node over the whole run, or all hold current over time. A trace
    without a column of ids is that of ``node``. Its place in the run and its clock's rate
    are found; ``start_s``, the run's time at its first sample, is tried first.

    ``voltage_v`` is the supply's, by default the profile's. Given a run's own joules, the fit
    returns its currents:

    >>> run = wsncosim.load("traces/v1/collect")
    >>> run.nodes[["node", "energy_j"]].to_csv("meter.csv", index=False)
    >>> round(fit_currents([(run, "meter.csv")]).profile.rx_ma, 1)
    18.8
    """
    if not measured:
        raise InputError("There is no measurement to fit.")
    base = measured[0][0].profile
    if voltage_v is not None:
        base = validate(Profile, base.model_dump() | {"voltage_v": voltage_v}, "The supply")
    parts = [read_observations(run, path, base.voltage_v, node, start_s) for run, path in measured]
    if len({part.totals for part in parts}) > 1:
        raise InputError("Energy per node and current traces cannot be mixed in one fit.")
    table = pd.concat([part.shares for part in parts]).fillna(0.0)
    current, notes = np.concatenate([part.current_ma for part in parts]), []
    if parts[0].totals and "wake" in table:
        # Where all nodes wake equally often, it would leave every other current open as well.
        current = current - table.pop("wake").to_numpy() * base.wake_ma
        notes.append("The current while waking is kept: it takes too little energy to be fitted.")
    states = sorted(table.columns[table.max() > 0], key=_state)
    shares = table[states].to_numpy()
    before = np.array([1000 * base.current_a(*_state(name)) for name in states])
    if parts[0].totals:  # weigh by the current expected, since the one measured has the noise in it
        expected = shares @ before
        weights = 1 / np.where(expected > 0, expected, current)
        shares, current = shares * weights[:, None], current * weights

    full = _least_squares(shares, current)
    chosen, remark = _for_profile(states, shares, current, before, full)
    currents = pd.DataFrame(
        {
            "fitted_ma": np.where(np.isfinite(full.margins), full.values, np.nan),
            "low_ma": full.values - full.margins,
            "high_ma": full.values + full.margins,
            "determined": full.determined,
            "before_ma": before,
            "profile_ma": chosen,
        },
        pd.Index(states, name="state"),
    )
    misfit = float(np.linalg.norm(current - shares @ chosen) / np.linalg.norm(current))
    notes += [note for part in parts for note in part.notes] + _doubts(states, full) + remark
    if parts[0].totals and misfit > MAX_UNCERTAINTY:
        notes.append(
            f"The new profile still misses the measurements by {percent(misfit)}. The motes may "
            "have done something other than the run."
        )
    files = ", ".join(Path(path).name for _, path in measured)
    return CurrentFit(currents, _profile(base, currents, files), misfit, notes)


def _state(name: str) -> tuple[State, int]:
    state, *level = name.split()
    return State[state.upper()], int(level[0]) if level else 0


def _least_squares(design: Floats, observed: Floats) -> _Estimate:
    """Solve, with intervals that hold for unequal noise too (the estimator HC3).

    A value that the design leaves open has an infinite margin.
    """
    from scipy.special import stdtrit

    norms = np.linalg.norm(design, axis=0).clip(min=np.finfo(float).tiny)
    left, strengths, right = np.linalg.svd(design / norms, full_matrices=False)
    kept = strengths > _NEGLIGIBLE * strengths[0]
    left, strengths, right = left[:, kept], strengths[kept], right[kept]
    solver = (right.T / strengths) @ left.T / norms[:, None]
    values = solver @ observed
    free = len(observed) - len(strengths)
    unseen = np.eye(len(norms)) - right.T @ right
    is_open = np.diag(unseen) > _NEGLIGIBLE

    margins = np.full(len(norms), np.inf)
    if free:
        residuals, slack = observed - design @ values, 1 - np.square(left).sum(axis=1)
        # Few rows, or a row that alone fixes a value, understate their own noise: use the pooled.
        own = np.square(solver) @ np.square(residuals / slack.clip(min=_NEGLIGIBLE**0.5))
        pooled = np.square(solver).sum(axis=1) * np.square(residuals).sum() / free
        spread = np.sqrt(np.maximum(own, pooled)) * stdtrit(free, (1 + CONFIDENCE) / 2)
        margins = np.where(is_open, np.inf, spread)
    covariance = (right.T / strengths**2) @ right + unseen * is_open / _NEGLIGIBLE**2
    deviations = np.sqrt(np.diag(covariance))
    return _Estimate(values, margins, covariance / np.outer(deviations, deviations))


def _for_profile(
    states: Sequence[str], shares: Floats, current: Floats, before: Floats, fit: _Estimate
) -> tuple[Floats, list[str]]:
    """Return currents to work with, in which undetermined ones are scaled together or not at all.

    Sleep gets a factor of its own if the data allow, since a board adds far more to it.
    """
    known, asleep = fit.determined, np.array(states) == "sleep"
    if known.all():
        return fit.values, []
    chosen, left = (
        np.where(known, fit.values, before),
        current - shares[:, known] @ fit.values[known],
    )
    for split in ([~known & ~asleep, ~known & asleep], [~known]):
        groups = [group for group in split if group.any()]
        tied = np.column_stack([shares[:, group] @ before[group] for group in groups])
        joint = _least_squares(np.column_stack([tied, shares[:, known]]), current)
        if joint.determined[: len(groups)].all():
            scaled = []
            for group, factor in zip(groups, np.linalg.lstsq(tied, left)[0].clip(0), strict=True):
                chosen[group] *= factor
                scaled.append(f"{listed(np.array(states)[group].tolist())} by {factor:.3g}")
            return chosen, [f"The new profile scales undetermined currents: {'; '.join(scaled)}."]
    return chosen, ["In the new profile the undetermined currents stay as they were."]


def _doubts(states: Sequence[str], fit: _Estimate) -> list[str]:
    """Return a sentence on each undetermined current, naming the one that it is confused with."""
    likeness = np.abs(fit.correlations) - np.eye(len(states))
    doubts = {}
    for place in np.flatnonzero(~fit.determined).tolist():
        other = int(likeness[place].argmax())
        if likeness[place, other] > _ENTANGLED:
            first, second = (states[i] for i in sorted((place, other)))
            doubt = f"cannot separate '{first}' from '{second}': their times rise and fall together"
        else:
            doubt = f"are too few or too noisy to determine '{states[place]}'"
        doubts[f"The data {doubt}."] = True
    return list(doubts)


def _profile(base: Profile, currents: pd.DataFrame, files: str) -> Profile:
    values = base.model_dump()
    levels = {}
    for name, current in currents["profile_ma"].items():
        state, dbm = _state(str(name))
        if state == State.TX:
            levels[dbm] = current
        else:
            values[f"{name}_ma"] = float(f"{current:.6g}")
    if levels:  # the levels that were not measured follow those that were
        measured = sorted(levels)
        shifts = [levels[dbm] - 1000 * base.current_a(State.TX, dbm) for dbm in measured]
        values["tx_ma"] = {
            dbm: max(1000 * base.current_a(State.TX, dbm) + np.interp(dbm, measured, shifts), 0.0)
            for dbm in sorted({*base.tx_ma, *levels})
        }
    known = ", ".join(currents.index[currents["determined"]]) or "none"
    source = f"Fitted to {files}, starting from '{base.name}'. Determined one by one: {known}."
    values |= {"name": f"{base.name}-fitted", "source": source, "sleep_modes": {}}
    return validate(Profile, values, f"The currents fitted to {files} (check its unit)")
