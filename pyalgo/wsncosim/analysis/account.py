"""The account of the gap: from the model's packets to the frames and joules that were simulated."""

from collections.abc import Sequence

import pandas as pd

from wsncosim.data.ids import listing
from wsncosim.errors import InputError, suggest
from wsncosim.labels import MAIN_PHASE, Activity
from wsncosim.traces.run import Run

#: The parts that add up to ``packets``.
PACKET_PARTS = ("geometric", "topology", "unforeseen", "lost")
#: What ``frames`` has beyond ``packets``, and the counter that each is read from.
OVERHEADS = {
    "retries": "retry_frames",
    "strobes": "strobe_frames",
    "acks": "ack_frames",
    "asking": "ask_frames",
    "waiting": "wait_frames",
    "routing": "route_frames",
    "upkeep": "upkeep_frames",
    "overheard": "overheard_frames",
}
#: Those that only nodes which decide locally have.
LOCAL_OVERHEADS = ("strobes", "asking", "waiting", "routing")
#: The parts that add up to ``frames``.
FRAME_PARTS = (*PACKET_PARTS, *OVERHEADS)
#: Each joule has one of these causes.
CAUSES = (
    *(activity.name.lower() for activity in Activity if activity != Activity.SLEEP),
    *("retry", "control", "upkeep", "setup", "sleep"),
    *("processor", "computing", "sensing", "board"),
)
#: The causes that grow with each packet.
PER_PACKET = ("payload", "header", "ack", "backoff", "strobe")

_KEYS = ["node", "phase"]


def with_cause(times: pd.DataFrame) -> pd.DataFrame:
    """Return the table ``energy``, ``radio`` or ``intervals`` with the column ``cause``.

    All of the set-up is "setup", and all other sleep and scanning are that. The remaining time has
    its purpose as its cause if that is not "data", and otherwise its activity. What the processor
    draws beside computing is "processor".
    """
    activities = times["activity"].cat.rename_categories(lambda name: name.replace(" ", "_"))
    codes = activities.cat.set_categories(CAUSES).cat.codes
    for purpose in ("retry", "control", "upkeep"):
        codes = codes.mask(times["purpose"] == purpose, CAUSES.index(purpose))
    for activity in ("scan", "sleep"):
        codes = codes.mask(activities == activity, CAUSES.index(activity))
    if "consumer" in times:
        standing = (times["consumer"] == "cpu") & (activities != "computing")
        codes = codes.mask(standing, CAUSES.index("processor"))
        codes = codes.mask(times["consumer"] == "board", CAUSES.index("board"))
    codes = codes.mask(times["phase"] == "setup", CAUSES.index("setup"))
    return times.assign(cause=pd.Categorical.from_codes(codes.to_numpy(), pd.Index(CAUSES)))


def breakdown(run: Run, by: str | Sequence[str] = "cause") -> pd.DataFrame:
    """Return seconds, joules and the share of all joules, by any of the radio's labels.

    These are ``node``, ``phase``, ``purpose``, ``activity``, ``state``, ``consumer`` and ``cause``.

    >>> run = wsncosim.load("traces/v1/collect")
    >>> breakdown(run, "state")["energy_j"].idxmax()
    'listen'
    """
    keys = [by] if isinstance(by, str) else list(by)
    sums = with_cause(run.energy).groupby(keys, observed=True)[["duration_s", "energy_j"]].sum()
    return sums.assign(share=sums["energy_j"] / sums["energy_j"].sum())


def in_phase(run: Run, table: pd.DataFrame, phase: str | None = None) -> pd.DataFrame:
    """Return a table's rows in one phase of a run, or by default all after the set-up."""
    known = {str(name) for name in run.energy["phase"].unique()}
    if phase is not None and phase not in known:
        raise InputError(f"{run.path}: this run has no phase '{phase}'. {suggest(phase, known)}")
    return table[table["phase"] != "setup" if phase is None else table["phase"] == phase]


def running_j(run: Run) -> float:
    """Return the network's joules after the set-up."""
    return float(in_phase(run, run.energy)["energy_j"].sum())


def joules_by_cause(run: Run, by: str, phase: str | None = None) -> pd.DataFrame:
    """Return joules after the set-up, or in one phase, with a column for each cause that occurs.

    ``by`` labels the rows, as in ``breakdown``.

    >>> run = wsncosim.load("traces/v1/collect")
    >>> joules_by_cause(run, "node")["sleep"].round(4).tolist()
    [0.0054, 0.0054, 0.0054, 0.0054, 0.0054, 0.0054]
    """
    times = with_cause(in_phase(run, run.energy, phase))
    joules = times.groupby([by, "cause"], observed=True)["energy_j"].sum()
    return joules.unstack(fill_value=0).sort_index(axis=1)


def gap(run: Run) -> pd.DataFrame:
    """Return the whole account, with a row for each node and phase.

    ``FRAME_PARTS`` add up to ``frames``, and the joules of the ``CAUSES`` to ``energy_j``. Each
    part and each total is counted on its own. ``docs/analysis.md`` defines the columns.

    >>> run = wsncosim.load("traces/v1/collect")
    >>> gap(run).query("phase == 'monitor'")["packets"].astype(int).tolist()
    [12, 6, 3, 3, 6, 3]
    """
    loads = run.loads.dropna(subset="model_packets")
    traffic, radio = run.traffic, with_cause(run.energy)
    joined: dict[str, str] = {}
    if loads["phase"].isna().any():  # one model for all phases in which the agents send
        active = traffic["phase"][_packets(traffic) + traffic["packets_missed"] > 0]
        names = list(active.drop_duplicates().sort_values())
        shared = listing(names, 4) or MAIN_PHASE
        joined, loads = dict.fromkeys(names, shared), loads.assign(phase=shared)
    order = [joined.get(name, name) for name in radio["phase"].cat.categories]
    loads, traffic, radio = (
        table.assign(phase=table["phase"].map(lambda name: joined.get(name, name)).astype(str))
        for table in (loads, traffic, radio)
    )
    joules = radio.groupby([*_KEYS, "cause"], observed=True)["energy_j"].sum().unstack()
    counts, loads = traffic.groupby(_KEYS).sum(), loads.set_index(_KEYS)
    rows = joules.index.union(counts.index).union(loads.index)
    counts, loads = counts.reindex(rows, fill_value=0), loads.reindex(rows)
    joules = joules.reindex(index=rows, columns=CAUSES).fillna(0.0).add_suffix("_j", axis=1)

    offered = _packets(counts) + counts["packets_missed"]
    table = pd.DataFrame(
        {
            "geometric": loads["geometric_packets"],
            "topology": loads["model_packets"] - loads["geometric_packets"],
            "unforeseen": offered - loads["model_packets"].fillna(0),
            "lost": -counts["packets_missed"],
            "packets": _packets(counts),
            **{part: counts.get(counter, 0) for part, counter in OVERHEADS.items()},
            "frames": counts["frames_sent"] + counts["frames_received"],
            **{name: joules[name] for name in joules.columns},
            "energy_j": radio.groupby(_KEYS)["energy_j"].sum().reindex(rows, fill_value=0.0),
        }
    ).reset_index()
    phases = table.groupby("phase")
    handling = phases[[f"{cause}_j" for cause in PER_PACKET]].transform("sum").sum(axis=1)
    packets = phases["packets"].transform("sum")
    table["topology_j"] = table["topology"] * handling / packets.where(packets > 0)
    used = set(table["phase"])
    order = [name for name in dict.fromkeys([*order, *table["phase"].unique()]) if name in used]
    table["phase"] = pd.Categorical(table["phase"], order)
    return table.sort_values(_KEYS, ignore_index=True)


def gap_by_phase(run: Run) -> pd.DataFrame:
    """Return ``gap`` summed over the nodes.

    >>> run = wsncosim.load("traces/v1/collect")
    >>> int(gap_by_phase(run).loc["monitor", "packets"])
    33
    """
    return gap(run).drop(columns="node").groupby("phase", observed=True).sum(min_count=1)


def _packets(traffic: pd.DataFrame) -> "pd.Series[int]":
    return traffic["packets_sent"] + traffic["packets_received"]
