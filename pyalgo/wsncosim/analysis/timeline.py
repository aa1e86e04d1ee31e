"""What the radios did in a stretch of time."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from wsncosim.arrays import Floats
from wsncosim.data.ids import NodeId
from wsncosim.errors import InputError
from wsncosim.timing import BYTE, PHY_BYTES, SECOND
from wsncosim.traces.parquet import batches
from wsncosim.traces.run import Run

_COLUMNS = ["time_s", "duration_s", "node", "state"]
LONGEST_FRAME_S = (PHY_BYTES + 127) * BYTE / SECOND
_LOOK_AHEAD = 300
_MOST_WAKE_UPS = 5_000_000


def awake_between(run: Run, nodes: Sequence[NodeId], start_s: float, end_s: float) -> pd.DataFrame:
    """Return some nodes' intervals other than sleep that reach into a stretch of time."""
    pieces = list(_awake(run, nodes, start_s, end_s))
    if run.traced("wake_ups"):
        pieces.append(idle_wake_ups(run, nodes, start_s, end_s))
    pieces = [piece for piece in pieces if len(piece)]
    return pd.concat(pieces, ignore_index=True) if pieces else pd.DataFrame(columns=_COLUMNS)


def airtime_s(frames: pd.DataFrame) -> Floats:
    return np.asarray((frames["bytes"] + PHY_BYTES) * (BYTE / SECOND), float)


def idle_wake_ups(run: Run, nodes: Sequence[NodeId], start_s: float, end_s: float) -> pd.DataFrame:
    """Return the single intervals that the ``summed`` ones stand for, in a stretch of time."""
    steps = pd.DataFrame(run.summary["wake_up"])
    margin_s = steps["offset_s"].abs().max() + steps["duration_s"].max()
    rows = run.table(
        "wake_ups", filters=[("node", "in", list(nodes)), ("time_s", "<", end_s + margin_s)]
    )
    first, last = (
        np.ceil((edge - rows["time_s"]) / rows["period_s"]).clip(0, rows["count"]).astype(int)
        for edge in (start_s - margin_s, end_s + margin_s)
    )
    if (total := (last - first).sum()) > _MOST_WAKE_UPS:
        raise InputError(f"{run.path}: this stretch has {total:,} wake-ups. Choose a shorter one.")
    each = rows.loc[rows.index.repeat(last - first)]
    numbers = first[each.index] + each.groupby(level=0).cumcount()
    each = each.assign(time_s=each["time_s"] + numbers * each["period_s"]).sort_values(
        ["node", "time_s"]
    )
    # Cells of two slotframes that meet in one slot are one wake-up.
    each = each[~(each.groupby("node")["time_s"].diff() < 1e-4)]
    parts = each.merge(steps, how="cross")
    parts["time_s"] += parts["offset_s"]
    within = (parts["time_s"] < end_s) & (parts["time_s"] + parts["duration_s"] > start_s)
    return parts.loc[within, _COLUMNS]


def busy_nodes(run: Run, most: int) -> list[NodeId]:
    """Return the node with the most packets, and then those that sent it the most frames."""
    nodes = run.nodes.sort_values("packets", ascending=False, kind="stable")["node"].tolist()
    links = run.links.dropna(subset=["sender", "receiver"])
    partners = links[links["receiver"] == nodes[0]].sort_values("frames", ascending=False)
    return list(dict.fromkeys([nodes[0], *partners["sender"].tolist()]))[:most]


def busy_moment(run: Run, node: NodeId, duration_s: float) -> float:
    """Return the start of a stretch, early in the measured phases, in which a node does much."""
    calls = run.calls["time_s"][run.calls["phase"].isin(run.summary["measured_phases"])]
    earliest = float(calls.min()) if len(calls) else 0.0
    starts: list[float] = []
    for piece in _awake(run, [node], earliest, math.inf):
        starts += piece["time_s"][piece["time_s"] >= earliest].tolist()
        if len(starts) >= _LOOK_AHEAD:
            break
    if not starts:
        return earliest
    times = np.sort(starts)[:_LOOK_AHEAD]
    following = np.searchsorted(times, times + 0.9 * duration_s) - np.arange(len(times))
    return float(times[following.argmax()]) - 0.05 * duration_s


def _awake(
    run: Run, nodes: Sequence[NodeId], start_s: float, end_s: float
) -> Iterator[pd.DataFrame]:
    nodes = list(map(run.node_id, nodes))
    summed = ["summed"] * run.traced("wake_ups")
    for batch in batches(run.file("intervals"), _COLUMNS + summed, (start_s, end_s)):
        if summed:
            batch = batch.filter(~pc.field("summed")).select(_COLUMNS)
        starts, durations = batch["time_s"].to_numpy(), batch["duration_s"].to_numpy()
        theirs = pc.is_in(batch["node"], pa.array(nodes, batch["node"].type)).to_numpy()
        piece = batch.filter(theirs & (starts < end_s) & (starts + durations > start_s)).to_pandas()
        yield piece[piece["state"] != "sleep"]
