"""Opens a run of format version 1: checks what no checksum covers, and adds the later figures.

Its files stay as they are, and so does every figure that it stored.
"""

import math
from typing import TYPE_CHECKING, Any

import pyarrow.parquet as pq

from wsncosim.errors import InputError
from wsncosim.traces.energy import own_traffic
from wsncosim.traces.folder import SUMMARY
from wsncosim.traces.parquet import reading

if TYPE_CHECKING:
    import pandas as pd

    from wsncosim.traces.run import Run

_NUMBER, _NULL = int | float, type(None)
_ID = int | str
_PACKETS = [f"{most}{level}packets" for most in ("", "max_") for level in ("", "model_", "ideal_")]
#: The parts of a summary that are read, with their types. A tuple stands for a list of such items.
_SUMMARY: dict[str, Any] = {
    **dict.fromkeys(("profile", "results", "versions", "energy_by_state_j"), dict),
    **dict.fromkeys(("task_metrics", "measured_phases", "notes", "assumptions"), (str,)),
    "duration_s": _NUMBER,
    "setup_s": _NUMBER,
    "root": _ID,
    "unreachable": (_ID,),
    "load_source": str | None,
    "pictures": (
        dict.fromkeys(("table", "title", "x_label", "y_label", "value_label", "scale"), object)
        | {"lines": list},
    ),
    "metrics": dict.fromkeys(("energy_j", "setup_energy_j", "max_energy_j", "frames"), _NUMBER)
    | dict.fromkeys(("delivery", "duty_cycle", "first_death_s", "partition_s"), _NUMBER | _NULL)
    | dict.fromkeys(_PACKETS, _NUMBER | _NULL),
    "scenario": {
        "name": str,
        "description": str,
        "seed": int,
        "network": {"range_m": _NUMBER},
        "radio": dict.fromkeys(("backend", "tree", "sleep"), str)
        | {"battery_j": _NUMBER | _NULL, "mains": list, "tx_power_dbm": int},
        "algorithm": {"name": str},
        "failures": ({"at_s": _NUMBER, "node": _ID | _NULL},),
        "traces": dict,
    },
}
_COLUMNS = {
    "nodes": "node parent depth x_m y_m z_m packets model_packets geometric_packets ideal_packets "
    "frames_sent frames_received tx_s rx_s listen_s transition_s sleep_s energy_j setup_energy_j "
    "died_s status",
    "loads": "node phase packets model_packets geometric_packets ideal_packets",
    "traffic": "node phase packets_sent packets_received frames_sent frames_received bytes_sent "
    "bytes_received ack_frames upkeep_frames overheard_frames retry_frames packets_missed",
    "radio": "node phase purpose activity state power_dbm duration_s",
    "links": "sender receiver frames delivered",
    "neighbors": "node neighbor",
    "picture": "series x y value",
}
_ONE_OFF = "dkm sn-train sn-central l1-dkmse l1-dkmse-pp l1-ckmse l1-local csvm dpsvm ndsvm dkls"
_RECURRING = {
    **{name: ["monitor"] for name in ("collect", "pca", "pca-aggregation")},
    **{name: ["online"] for name in ("rdiff-kmed", "ce-rdiff-kmed")},
    **{name: [] for name in _ONE_OFF.split()},
}
_OLD_MEANINGS = (
    "This run was stored by wsncosim 0.1.0, whose delivery and task figures leave out what dead "
    "and cut-off nodes never sent, and whose first_death_s and partition_s count scripted failures "
    "and the planned graph. Run it again before comparing them with newer runs."
)


def upgrade_nodes(run: "Run", nodes: "pd.DataFrame") -> "pd.DataFrame":
    """Add the later columns. A sweep's run without ``radio`` cannot tell its awake joules."""
    nodes["task_energy_j"] = nodes["energy_j"] - nodes["setup_energy_j"]
    nodes["awake_energy_j"] = nodes["duty_cycle"] = nodes["join_s"] = math.nan
    nodes["restarts"] = 0
    if "radio" in run.tables:
        awake = own_traffic(run.radio, run.mac).groupby("node")["energy_j"].sum()
        nodes["awake_energy_j"] = awake.reindex(nodes["node"], fill_value=0.0).to_numpy()
        after = run.radio[run.radio["phase"] != "setup"]
        on = after["duration_s"] * ~after["state"].isin(["sleep", "wake"])
        shares = on.groupby(after["node"]).sum() / after.groupby("node")["duration_s"].sum()
        nodes["duty_cycle"] = shares.reindex(nodes["node"]).to_numpy()
    return nodes


def upgrade_summary(run: "Run") -> None:
    """Check a run, and add the later keys and metrics to its summary."""
    _check(run)
    summary, nodes, metrics = run.summary, run.nodes, run.summary["metrics"]
    later = {
        "task_energy_j": metrics["energy_j"] - metrics["setup_energy_j"],
        "max_task_energy_j": float(nodes["task_energy_j"].max()),
        "awake_energy_j": float(nodes["awake_energy_j"].sum()) if "radio" in run.tables else None,
    }
    # An algorithm's own figure may have had one of the new names.
    renamed = {name: f"own_{name}" for name in summary["task_metrics"] if name in later}
    algorithm = run.scenario["algorithm"]["name"].lower()
    unknown = ("latency_s", "latency_p95_s", "max_power_w", "lifetime_s", "share_lost_s")
    later |= {name: None for name in unknown if name not in metrics}
    battery_j = run.scenario["radio"]["battery_j"]
    summary |= {
        "metrics": {renamed.get(name, name): value for name, value in metrics.items()} | later,
        "task_metrics": [renamed.get(name, name) for name in summary["task_metrics"]],
        "died": nodes["node"][nodes["died_s"].notna()].tolist(),
        "recurring_phases": _RECURRING.get(algorithm),
        "functions": {},
        "events": None,
        "wake_up": [],
        "platform": None,
        "battery": battery_j and {"capacity_j": battery_j, "initial_j": battery_j},
    }
    lossy = metrics["delivery"] is not None and metrics["delivery"] < 1
    if lossy or summary["died"] or summary["unreachable"] or run.scenario["failures"]:
        summary["notes"].append(_OLD_MEANINGS)


def _check(run: "Run") -> None:
    summary, path = run.summary, run.path / SUMMARY
    key = _misshapen(summary, _SUMMARY, "") or _misshapen(
        summary["metrics"], dict.fromkeys(summary["task_metrics"], object), "metrics"
    )
    if key:
        raise InputError(f"{path}: it is damaged: '{key}' is missing or changed.")
    for name in run.tables:
        with reading(run.file(name)):
            names = pq.read_schema(run.file(name)).names
        pictured = any(name == about["table"] for about in summary["pictures"])
        if absent := set(_COLUMNS.get("picture" if pictured else name, "").split()) - set(names):
            raise InputError(f"{run.file(name)}: it is damaged: it has no '{min(absent)}'.")
    for name in {"nodes", "radio"}.intersection(run.tables):
        joules = (run.radio if name == "radio" else run.table(name))["energy_j"].sum()
        if not math.isclose(joules, summary["metrics"]["energy_j"], abs_tol=1e-12):
            raise InputError(f"{run.file(name)}: it or {SUMMARY} is damaged: their joules differ.")


def _misshapen(value: Any, shape: Any, key: str) -> str | None:
    """Return the key of the first part of a value that does not have its shape."""
    if isinstance(shape, dict) and isinstance(value, dict):
        named = {name: f"{key}.{name}".lstrip(".") for name in shape}
        faults = (
            _misshapen(value[name], shape[name], own) if name in value else own
            for name, own in named.items()
        )
    elif isinstance(shape, tuple) and isinstance(value, list):
        faults = (_misshapen(item, shape[0], key) for item in value)
    else:
        return key if isinstance(shape, dict | tuple) or not isinstance(value, shape) else None
    return next(filter(None, faults), None)
