"""A stored run's times at another radio's currents."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from wsncosim.analysis.wording import quantity
from wsncosim.errors import InputError
from wsncosim.motes import Platform, load_platform
from wsncosim.profiles import Profile, load_profile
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
    #: The run with its tables ``radio`` and ``energy`` at the new currents. All else is as stored.
    run: Run

    @property
    def energy_j(self) -> float:
        return float(self.nodes["energy_j"].sum())


def reprice(
    run: Run,
    profile: str | Path | Profile | None = None,
    *,
    platform: str | Path | Platform | None = None,
) -> Repriced:
    """Price a run for another radio or another mote, without running it.

    Each is a built-in name, a TOML file or an object. A ``platform`` brings its own radio, unless
    ``profile`` is given; a ``profile`` alone keeps the run's platform.

    >>> run = wsncosim.load("traces/v1/collect")
    >>> reprice(run, platform="telosb").energy_j > reprice(run, "cc2420").energy_j
    True
    """
    mote = run.platform if platform is None else load_platform(platform)
    if profile is None and (platform is None or mote is None):
        raise InputError("Name a radio profile or a platform to price the run for.")
    chosen = mote.radio if profile is None and mote else profile or run.profile
    new = load_profile(chosen, None, run.scenario["radio"].get("keep_oscillator", False))
    strongest = run.radio["power_dbm"][run.radio["state"] == "tx"].max()
    if strongest > new.max_power_dbm:
        raise InputError(
            f"{run.path}: this run sent at {strongest} dBm, but '{new.name}' has no current above "
            f"{new.max_power_dbm} dBm."
        )
    changes = {"profile": new.model_dump(), "platform": mote and mote.model_dump()}
    other = Run(run.path, run.summary | changes)
    nodes = run.nodes.set_index("node")["energy_j"].to_frame("stored_j")
    joules = other.energy.groupby("node")["energy_j"].sum()
    nodes["energy_j"] = joules.reindex(nodes.index, fill_value=0.0)
    return Repriced(new, other.radio, nodes, _caveats(run, new, mote), other)


def _caveats(run: Run, new: Profile, mote: Platform | None) -> list[str]:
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
        "them.": run.battery is not None,
        "Computing and sensing are paid for, but delay nothing further.": mote != run.platform,
        "This run is too old to have counted computing and sensing.": bool(mote)
        and run.summary["format_version"] == 1,
    }
    return [sentence for sentence, applies in differences.items() if applies]
