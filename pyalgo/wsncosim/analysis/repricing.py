"""A stored run's times at another radio's currents."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from wsncosim.analysis.wording import quantity
from wsncosim.errors import InputError
from wsncosim.profiles import Profile, load_profile
from wsncosim.traces.energy import priced
from wsncosim.traces.run import Run


@dataclass(frozen=True)
class Repriced:
    """A run at another radio's currents."""

    profile: Profile
    #: As ``run.radio``, with the new ``energy_j``.
    radio: pd.DataFrame
    #: Each node's joules: ``stored_j`` as it ran, and ``energy_j`` now.
    nodes: pd.DataFrame
    #: What a new run with this radio would do differently.
    caveats: list[str]

    @property
    def energy_j(self) -> float:
        return float(self.radio["energy_j"].sum())


def reprice(run: Run, profile: str | Path | Profile) -> Repriced:
    """Price a run for a built-in profile, a TOML file or a ``Profile``, without running it."""
    new = load_profile(profile, None, run.scenario["radio"].get("keep_oscillator", False))
    strongest = run.radio["power_dbm"][run.radio["state"] == "tx"].max()
    if strongest > new.max_power_dbm:
        raise InputError(
            f"{run.path}: this run sent at {strongest} dBm, but '{new.name}' has no current above "
            f"{new.max_power_dbm} dBm."
        )
    radio = priced(run.radio, new)
    nodes = run.nodes.set_index("node")["energy_j"].to_frame("stored_j")
    nodes["energy_j"] = radio.groupby("node")["energy_j"].sum().reindex(nodes.index, fill_value=0.0)
    return Repriced(new, radio, nodes, _caveats(run, new))


def _caveats(run: Run, new: Profile) -> list[str]:
    old = run.profile
    differences = {
        "Only currents and voltage change. Every frame, loss and time stays as it was.": True,
        f"The links are those of a sensitivity of {old.sensitivity_dbm:g} dBm. At "
        f"{new.sensitivity_dbm:g} dBm the tree, the losses and the overhearing would differ.": (
            old.sensitivity_dbm != new.sensitivity_dbm
        ),
        f"Carrier sense and capture are those of '{old.name}'.": any(
            getattr(old, key) != getattr(new, key) for key in ("cca_dbm", "cca_mode", "capture_db")
        ),
        f"Each waking still takes {quantity(old.wake_s, 's')}, not {quantity(new.wake_s, 's')}.": (
            old.wake_s != new.wake_s
        ),
        "Batteries would run down at other times, and agents would read other energies from "
        "them.": run.scenario["radio"]["battery_j"] is not None,
    }
    return [sentence for sentence, applies in differences.items() if applies]
