"""Joules from a radio's times, and which of them are the agents' own."""

from functools import partial
from typing import TYPE_CHECKING

from wsncosim.errors import InputError
from wsncosim.labels import NETWORK_PHASES, State
from wsncosim.motes import Platform
from wsncosim.profiles import Profile

if TYPE_CHECKING:
    import pandas as pd


def is_own_traffic(mac: str, phase: str, purpose: str, activity: str, state: str) -> bool:
    """Tell whether radio time with these labels counts in ``awake_energy_j``.

    Only on a schedule do the agents decide when a radio listens.
    """
    idle = activity in ("idle", "check", "idle cell") and mac != "scheduled"
    standing = idle or purpose == "upkeep" or state == "sleep"
    return phase not in NETWORK_PHASES and not standing


def own_traffic(times: "pd.DataFrame", mac: str) -> "pd.DataFrame":
    """Return the rows of the table ``radio`` that count in ``awake_energy_j``."""
    labels = (times[name] for name in ("phase", "purpose", "activity", "state"))
    return times.loc[list(map(partial(is_own_traffic, mac), *labels))]


def priced(times: "pd.DataFrame", profile: Profile) -> "pd.DataFrame":
    """Return the table ``radio`` or ``intervals`` with ``energy_j``, for a radio profile."""
    groups = times.groupby(["state", "power_dbm"], observed=True)
    if unknown := set(times["state"].unique()) - set(State.words()):
        raise InputError(f"A run has the radio state {unknown.pop()!r}, whose current is unknown.")
    watts = [
        profile.power_w(State(State.words().index(state)), dbm)
        for state, dbm in groups.size().index
    ]
    return times.assign(energy_j=times["duration_s"] * groups.ngroup().map(dict(enumerate(watts))))


def by_consumer(
    radio: "pd.DataFrame", work: "pd.DataFrame", platform: Platform, voltage_v: float, mac: str
) -> "pd.DataFrame":
    """Return the table ``energy``: the priced ``radio``, and rows for a platform's other parts."""
    import pandas as pd

    cpu_ma = {word: platform.cpu_ma(State(code), mac) for code, word in enumerate(State.words())}
    charges = {
        "cpu": radio["duration_s"] * radio["state"].map(cpu_ma).astype(float),
        "board": radio["duration_s"] * platform.board_ma,
    }
    parts = [radio.assign(consumer="radio")] + [
        radio.assign(consumer=name, duration_s=0.0, energy_j=charge * voltage_v / 1000)
        for name, charge in charges.items()
    ]
    blank = work[["node", "phase"]].assign(
        purpose="data", state="sleep", power_dbm=0, duration_s=0.0
    )
    for name, activity, charge in (
        ("cpu", "computing", work["flops"] * platform.flop_s * platform.computing_ma),
        ("sensor", "sensing", work["readings"] * platform.reading_s * platform.sensor_ma),
    ):
        parts.append(
            blank.assign(consumer=name, activity=activity, energy_j=charge * voltage_v / 1000)
        )
    kinds = {name: radio[name].dtype for name in ("phase", "purpose", "state")}
    table = pd.concat([part for part in parts if len(part)], ignore_index=True)
    table = table.astype(kinds | {"activity": "category"})
    return table[(table["consumer"] == "radio") | (table["energy_j"] > 0)].reset_index(drop=True)
