"""How long the batteries last."""

import math
from collections.abc import Collection

import numpy as np
import pandas as pd

from wsncosim.analysis.account import in_phase
from wsncosim.analysis.repricing import reprice
from wsncosim.errors import InputError, suggest
from wsncosim.labels import NETWORK_PHASES
from wsncosim.motes import Battery
from wsncosim.profiles import load_profile
from wsncosim.traces.lifetime import seconds_to_empty, steady_shares
from wsncosim.traces.run import Run

_SUMS = ["duration_s", "energy_j"]


def recurring_phases(run: Run) -> list[str] | None:
    """Return the run's phases that would go on for ever, or None if that cannot be told."""
    declared, phases = run.summary["recurring_phases"], run.radio["phase"].unique()
    own = [str(phase) for phase in phases if phase not in NETWORK_PHASES]
    if declared is None:
        return own if len(own) == 1 else None
    return [phase for phase in own if phase in declared]


def usage(run: Run, phases: Collection[str] | None = None) -> pd.DataFrame:
    """Return, by node, what it did and used after the set-up, and for how long it lived.

    With ``phases``, only those count, and the share of the upkeep that falls in their time. Repair
    of the tree is upkeep, unless a failure or a node out of reach explains it.
    ``can_run_down`` is false for a node on the mains, and for one that the scenario killed.
    """
    nodes, scenario, traffic = run.nodes.set_index("node"), run.scenario, run.traffic
    after = in_phase(run, run.energy)
    if phases is not None:
        caused = scenario["failures"] or run.summary["died"] or run.summary["unreachable"]
        after = _within(after[after["phase"] != "repair"] if caused else after, phases)
        traffic = traffic[traffic["phase"].isin(phases)]
    awake = after[after["state"] != "sleep"]
    counters = ["packets_sent", "packets_received", "bytes_sent", "bytes_received"]
    sums = [
        traffic.groupby("node")[counters].sum(),
        after.groupby("node")[["duration_s", "energy_j"]].sum(),
        awake.groupby("node")["energy_j"].sum().to_frame("awake_j"),
    ]
    table = pd.concat([part.reindex(nodes.index, fill_value=0) for part in sums], axis=1)
    names = nodes.index.astype(str)
    exempt = names.isin([str(id_) for id_ in scenario["radio"]["mains"]])
    for failure in scenario["failures"]:
        if failure["node"] is not None:
            exempt |= (names == str(failure["node"])) & (nodes["died_s"] >= failure["at_s"] - 1e-9)
    return table.assign(died_s=nodes["died_s"], can_run_down=~exempt & (table["duration_s"] > 0))


def _within(radio: pd.DataFrame, phases: Collection[str]) -> pd.DataFrame:
    """Return the rows of some phases, and those of upkeep and repair in proportion."""
    upkeep, chosen = (radio["phase"].isin(own).to_numpy() for own in (NETWORK_PHASES, phases))
    nodes = radio["node"].factorize()[0]
    share = steady_shares(nodes, radio["duration_s"].to_numpy(), chosen, upkeep)
    return radio.assign(duration_s=radio["duration_s"] * share, energy_j=radio["energy_j"] * share)


def lifetimes(
    run: Run, battery_j: float | None = None, recurring: Collection[str] | None = None
) -> "pd.Series[float]":
    """Return the seconds from the end of the set-up until each battery is empty, shortest first.

    The set-up and one-off phases, such as learning, are paid once. The rest of ``battery_j``
    (default: the scenario's) goes at the power of the ``recurring`` phases (default: the
    algorithm's), upkeep included, less the run's mean harvest. It is infinite if that suffices.

    >>> run = wsncosim.load("traces/v1/collect")
    >>> round(lifetimes(run, battery_j=20_000).iloc[0] / 86_400)  # days
    1528
    """
    battery = run.battery
    if battery_j is not None and 0 < battery_j < math.inf:
        battery = Battery(capacity_j=battery_j, initial_j=battery_j)
    elif battery_j is not None or battery is None:
        raise InputError(f"{run.path}: a lifetime needs battery_j, as a positive number of joules.")
    whole = usage(run).query("can_run_down")
    steady = usage(run, _checked(run, recurring)).loc[whole.index]
    setup = run.energy.query("phase == 'setup'").groupby("node")["energy_j"].sum()
    nodes = run.nodes.set_index("node").loc[whole.index]
    harvested_j = (
        nodes["harvested_j"].to_numpy() if "harvested_j" in nodes else np.zeros(len(nodes))
    )
    gain_w = harvested_j / (run.duration_s or 1) - battery.self_discharge_w
    left_j = battery.initial_j - setup.reindex(whole.index, fill_value=0).to_numpy()
    left_j = (left_j + gain_w * run.summary["setup_s"]).clip(0, battery.capacity_j)
    once, recurs = (
        (table["duration_s"].to_numpy(), table["energy_j"].to_numpy())
        for table in (whole[_SUMS] - steady[_SUMS], steady)
    )
    seconds = pd.Series(seconds_to_empty(left_j, once, recurs, gain_w), whole.index)
    return seconds.sort_values(kind="stable").rename("lifetime_s")


def lifetimes_by_sleep_mode(run: Run) -> "pd.Series[float]":
    """Return the seconds to the first empty battery in each of the radio's sleep modes.

    >>> changes = {"radio.backend": "ideal", "mote.battery": "2xaa", "algorithm.epochs": 2}
    >>> list(lifetimes_by_sleep_mode(wsncosim.run("collect", overrides=changes)).keys())
    ['idle', 'power_down', 'off']
    """
    modes = {
        mode: reprice(run, load_profile(run.profile, mode)) for mode in run.profile.sleep_modes
    }
    return pd.Series({mode: lifetimes(new.run).min() for mode, new in modes.items()}, dtype=float)


def _checked(run: Run, given: Collection[str] | None) -> Collection[str]:
    phases = (
        recurring_phases(run) if given is None else [given] if isinstance(given, str) else given
    )
    known = {str(phase) for phase in run.radio["phase"].unique()}.difference(NETWORK_PHASES)
    if phases is None:
        raise InputError(
            f"{run.path}: a lifetime depends on which of the phases {', '.join(sorted(known))} "
            "would go on. Pass them as recurring=, or set recurring_phases beside the agent."
        )
    if not phases:
        raise InputError(
            f"{run.path}: this run has no recurring phase, and so no lifetime: its work is done "
            "once. If a phase is to be repeated without a pause, pass it as recurring=."
        )
    if unknown := sorted(set(phases) - known):
        raise InputError(
            f"{run.path}: this run has no phase '{unknown[0]}'. {suggest(unknown[0], known)}"
        )
    return phases
