"""Several runs side by side."""

import math
import re
import sys
from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from wsncosim.analysis.account import in_phase
from wsncosim.analysis.break_even import PROCESSOR_W, processor_break_even
from wsncosim.analysis.cautions import conditions
from wsncosim.analysis.wording import number
from wsncosim.errors import InputError
from wsncosim.traces.energy import own_traffic
from wsncosim.traces.run import Run

#: The folder of a temporary run, or of one in a sweep.
_UNNAMED = re.compile(r".*/wsncosim-\w{8}|[0-9a-f]{16}/seed-[-\w]+")
_METRICS = (
    "task_energy_j",
    "max_task_energy_j",
    "awake_energy_j",
    "setup_energy_j",
    "energy_j",
    "max_energy_j",
    "packets",
    "frames",
)


def run_names(runs: Sequence[Run]) -> list[str]:
    """Return the shortest names that tell runs apart.

    These are their folders', with parents if need be, or where the user named no folder, the
    settings in which they differ.
    """
    paths = [run.path.resolve() for run in runs]
    if any(_UNNAMED.fullmatch(f"{path.parent.name}/{path.name}") for path in paths):
        return _by_settings(runs)
    if len(set(paths)) < len(paths):
        raise InputError(f"{max(paths, key=paths.count)}: this run is named twice.")
    for depth in range(1, max(len(path.parts) for path in paths) + 1):
        names = ["/".join(path.parts[-depth:]) for path in paths]
        if len(set(names)) == len(names):
            break
    return names


def _by_settings(runs: Sequence[Run]) -> list[str]:
    each = [settings(run) for run in runs]
    keys = dict.fromkeys(["algorithm.name", "algorithm.variant", *(k for own in each for k in own)])
    labels: list[tuple[str, ...]] = [()] * len(runs)
    for key in sorted(keys, key=lambda key: key in ("name", "description", "seed")):
        short = key.removeprefix("algorithm.")
        longer = [
            (*label, f"{short}={number(own.get(key))}")
            for label, own in zip(labels, each, strict=True)
        ]
        if len(set(longer)) > len(set(labels)):
            labels = longer
    names = [", ".join(label) or own["name"] for label, own in zip(labels, each, strict=True)]
    if len(set(names)) < len(names):
        return [f"{place}: {name}" for place, name in enumerate(names, 1)]
    return names


def settings(run: Run) -> dict[str, Any]:
    """Return a run's settings under keys such as ``radio.loss``."""
    flat: dict[str, Any] = {}
    for name, table in {**run.scenario, "functions": run.summary["functions"]}.items():
        keys = table if isinstance(table, Mapping) else {"": table}
        flat |= {f"{name}.{key}".removesuffix("."): value for key, value in keys.items()}
    return flat


def is_figure(value: Any) -> bool:
    """Tell whether a metric is a number that can stand in a column or on an axis."""
    return isinstance(value, int | float) and abs(value) <= sys.float_info.max


def differences(runs: Sequence[Run]) -> pd.DataFrame:
    """Return the settings in which runs differ, with a column for each run.

    >>> runs = [wsncosim.load(f"traces/v1/{name}") for name in ("collect", "failure")]
    >>> "network.nodes" in differences(runs).index
    True
    """
    each = [settings(run) for run in runs]
    keys = [key for own in each for key in own if key not in ("name", "description")]
    rows = {key: [own.get(key) for own in each] for key in keys}
    differing = {key: row for key, row in rows.items() if any(value != row[0] for value in row)}
    return pd.DataFrame(list(differing.values()), list(differing), run_names(runs), dtype=object)


def compare(
    runs: Sequence[Run], *, phase: str | None = None, processor_w: float = PROCESSOR_W
) -> pd.DataFrame:
    """Return a row for each run: its metrics, and its saving against the first.

    ``ratio`` is that of ``task_energy_j`` or, for one ``phase``, of ``phase_energy_j``.
    ``processor_s`` is how long each node could compute at ``processor_w`` watts for the saving.

    >>> runs = [wsncosim.load(f"traces/v1/{name}") for name in ("collect", "failure")]
    >>> compare(runs)["died"].to_dict()
    {'collect': 0, 'failure': 1}
    """
    if not runs:
        raise InputError("There is no run to compare.")
    table = pd.DataFrame([_row(run, phase) for run in runs], pd.Index(run_names(runs), name="run"))
    joules = table["task_energy_j" if phase is None else "phase_energy_j"]
    savings = zip(joules.iloc[0] - joules, table["nodes"], strict=True)
    processor_s = [processor_break_even(saved, nodes, processor_w) for saved, nodes in savings]
    table.insert(1, "processor_s", processor_s)
    table.insert(1, "ratio", joules / (joules.iloc[0] or math.nan))
    return table


def _row(run: Run, phase: str | None) -> dict[str, Any]:
    metrics = {name: math.nan if value is None else value for name, value in run.metrics.items()}
    common = {} if phase is None else _phase_figures(run, phase)
    common |= {name: metrics[name] for name in _METRICS} | conditions(run.summary)
    common |= {"lifetime_s": metrics["lifetime_s"]} if run.battery else {}
    taken = {*common, "ratio", "processor_s", "run"}
    return common | {
        f"task_{name}" if name in taken else name: metrics[name]
        for name in run.summary["task_metrics"]
        if is_figure(metrics[name])
    }


def _phase_figures(run: Run, phase: str) -> dict[str, Any]:
    radio, traffic = (in_phase(run, table, phase) for table in (run.energy, run.traffic))
    by_node = radio.groupby("node")[["duration_s", "energy_j"]].sum()
    return {
        "phase_energy_j": radio["energy_j"].sum(),
        "phase_max_energy_j": max(by_node["energy_j"], default=0.0),
        "phase_awake_energy_j": own_traffic(radio, run.mac)["energy_j"].sum(),
        "phase_packets": (traffic["packets_sent"] + traffic["packets_received"]).sum(),
        "phase_frames": traffic["frames_sent"].sum(),
        "phase_duration_s": max(by_node["duration_s"], default=0.0),
    }
