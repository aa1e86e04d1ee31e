"""``why``: where one node's values went, and what its joules paid for."""

import math
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from wsncosim.analysis.account import joules_by_cause
from wsncosim.analysis.losses import fates_by_link
from wsncosim.analysis.timeline import LONGEST_FRAME_S, airtime_s
from wsncosim.analysis.wording import (
    CAUSE_WORDS,
    counted,
    largest_causes,
    listed,
    number,
    percent,
    quantity,
)
from wsncosim.data.ids import NodeId
from wsncosim.settings import Interferer
from wsncosim.timing import DEFAULT_CHANNEL
from wsncosim.topology.channel import PathLoss
from wsncosim.traces.run import Run

#: What happened at the last node that had a value.
FATE_WORDS = {
    "collided": "its frames collided",
    "too weak": "its signal was too weak at the next hop, or the link was cut",
    "asleep": "the next hop was asleep",
    "lost": "its link dropped the frames at random, as set or as measured",
    "not joined": "it or the next hop had left the TSCH network",
    "dead": "it was dead",
    "no channel access": "it found the channel busy",
    "queue full": "its queue was full",
    "out of time": "time ran out: the slot, the next hop's wait or the run had ended",
    "no route": "it had no parent",
}
_CONTESTED = ("collided", "no channel access")
_MOST_CAUSES, _MOST_FRAMES = 3, 200
#: A relay's misses help to explain a loss if they are more than this share of its frames.
_TELLING_SHARE = 0.05
#: How long before a frame was given up the channel was last assessed.
_ASSESSING_S = 2e-4
#: A signal counts as in reach down to this far below the sensitivity.
_MARGIN_DB = 10


def why(run: Run, node: NodeId, at_s: float | None = None) -> str:
    """Say where a node's values were lost and to what, and what its joules paid for.

    With ``at_s`` (seconds after the set-up), follow the value that it sent last by then.

    >>> print(why(wsncosim.load("traces/v2/failure"), "hall"))
    Node hall sent 2 values, of which 2 arrived, after 572 ms on average.
    No frame of node hall missed an addressee.
    Node hall itself died. The scenario killed it at 45 s.
    It used 3.5 mJ after the set-up, 0.617 times the mean, as the parent of 1 node: above all ...
    """
    id_, at_s = run.node_id(node), at_s and run.checked_time(at_s)
    journeys = pd.DataFrame()
    if run.traced("journeys"):
        journeys = run.table("journeys", filters=[("origin", "==", id_)]).sort_values("time_s")
    lines = [*_values(run, id_, journeys, at_s)] if len(journeys) else []
    if not len(journeys) and "calls" in run.tables:
        times = run.calls["time_s"][[id_ in ids for ids in run.calls["missing"]]]
        if len(times):
            left = (
                f"Node {id_} was missing from {len(times):,} of {counted(len(run.calls), 'call')}."
            )
            lines.append(f"{left} {_broken_path(run, id_, times.max() + 1e-9)}".strip())
    if at_s is not None:
        lines.append(_route(run, id_, at_s))
    if not len(journeys) or (at_s is None and all(journeys["arrived"])):
        lines.append(_misses(run, id_) or f"No frame of node {id_} missed an addressee.")
    if death := _death(run, id_):
        lines.append(f"Node {id_} itself died. {death}")
    return "\n".join([*lines, _joules(run, id_)])


def _values(run: Run, node: NodeId, journeys: pd.DataFrame, at_s: float | None) -> Iterator[str]:
    # A value's frames lie between its own start and the next one's.
    journeys = journeys.assign(next_s=journeys["time_s"].shift(-1, fill_value=math.inf))
    if at_s is not None:
        last: Any = journeys.iloc[max(int((journeys["time_s"] <= at_s).sum()) - 1, 0)]
        start = f"The value that node {node} sent at {number(last['time_s'], 6)} s"
        if last["arrived"]:
            took = quantity(last["latency_s"], "s")
            yield f"{start} arrived after {took} and {counted(last['hops'], 'hop')}."
        else:
            yield f"{start} was {_loss(run, *last[['lost_at', 'fate', 'time_s', 'next_s']])}"
        return
    arrived, lost = journeys["arrived"].sum(), journeys[~journeys["arrived"]]
    took = f", after {quantity(journeys['latency_s'].mean(), 's')} on average" * bool(arrived)
    yield f"Node {node} sent {counted(len(journeys), 'value')}, of which {arrived:,} arrived{took}."
    causes = lost.groupby(["lost_at", "fate"], observed=True).agg(
        values=("fate", "size"), first_s=("time_s", "min"), last_s=("next_s", "max")
    )
    shown = causes.nlargest(_MOST_CAUSES, "values")
    for relay, fate, count, *span in shown.reset_index().itertuples(index=False):
        yield f"{count:,} {'was' if count == 1 else 'were'} {_loss(run, relay, fate, *span)}"
    if rest := len(lost) - shown["values"].sum():
        yield f"Another {rest:,} had other causes, which the table journeys lists."


def _loss(run: Run, relay: NodeId, fate: str, start_s: float = 0.0, end_s: float = math.inf) -> str:
    """Say where and how values were lost, and what is known of the cause behind that."""
    if fate == "dead":
        behind = _death(run, relay)
    elif fate in _CONTESTED:
        behind = _rivals(run, relay, fate, start_s, end_s)
    else:
        behind = _broken_path(run, relay, end_s)
        if fate in ("out of time", "no route", "queue full"):
            behind = behind or _misses(run, relay, _TELLING_SHARE)
    return f"lost at node {relay}: {FATE_WORDS[fate]}. {behind}".strip()


def _broken_path(run: Run, node: NodeId, by_s: float) -> str:
    """Name the first dead node or cut link on a node's path in the tree that it last had one in."""
    path = _path(run.tree.dropna(subset="parent"), node, by_s)
    died = run.nodes.set_index("node")["died_s"].to_dict()
    cuts = {frozenset(map(str, own["link"] or ())): own["at_s"] for own in run.scenario["failures"]}
    for child, parent in pairwise(path):
        if died[parent] < by_s:
            return f"Its way had led over node {parent}. {_death(run, parent)}"
        if (at_s := cuts.get(frozenset(map(str, (child, parent))), math.inf)) < by_s:
            return f"The scenario cut the link from {child} to {parent} at {number(at_s)} s."
    return ""


def _death(run: Run, node: NodeId) -> str:
    row = run.nodes.set_index("node").loc[[node]].iloc[0]
    if math.isnan(died_s := row["died_s"]):
        return ""
    killed = any(
        str(own["node"]) == str(node) and math.isclose(own["at_s"], died_s, abs_tol=1e-6)
        for own in run.scenario["failures"]
    )
    when = f"at {number(died_s)} s" if died_s >= 0 else "during the set-up"
    again = f", and it started again {counted(row['restarts'], 'time')}" * bool(row["restarts"])
    return f"{'The scenario killed it' if killed else 'Its battery ran down'} {when}{again}."


def _misses(run: Run, node: NodeId, least: float = 0.0) -> str:
    """Say what became of a node's frames on their one hop, if more than a share missed."""
    links = run.links[run.links["sender"].isin([node])]
    missed = fates_by_link(links).drop(columns="delivered")
    if (share := missed.sum().sum() / max(links["frames"].sum(), 1)) <= least:
        return ""
    fate = str(missed.sum().idxmax())
    receiver = links["receiver"].iloc[int(missed[fate].argmax())]
    target = "the sink" if pd.isna(receiver) else f"node {receiver}"
    words = "the addressee was dead" if fate == "dead" else FATE_WORDS[fate]
    return (
        f"Before any repair, {percent(share)} of node {node}'s frames missed an addressee, above "
        f"all {target}: {words}. " + (_rivals(run, node, fate) if fate in _CONTESTED else "")
    ).strip()


def _rivals(
    run: Run, node: NodeId, fate: str, start_s: float = 0.0, end_s: float = math.inf
) -> str:
    """Name the strongest other signal that was on the air when a node's frames met a fate."""
    places = run.nodes.set_index("node")[["x_m", "y_m", "z_m"]].fillna(0).T.to_dict("list")
    law = run.summary["path_loss"] and PathLoss(**run.summary["path_loss"])
    floor = run.profile.sensitivity_dbm - _MARGIN_DB, ""
    usual = (
        None
        if run.mac == "tsch"
        else run.scenario["radio"].get("channel_number") or DEFAULT_CHANNEL
    )
    jammers = [Interferer.model_validate(own) for own in run.scenario.get("interferers", ())]

    def strongest(victim: NodeId, channel: int | None, at_s: float, senders: Any = ()) -> str:
        signals = [(f"node {id_}", places[id_], dbm) for id_, dbm in senders] + [
            (f"interferer {n} at {own.position}", (*own.position, 0)[:3], own.power_dbm)
            for n, own in enumerate(jammers)
            if own.duty and own.start_s <= at_s and channel in (None, *own.covered)
        ]
        metres = np.array([math.dist(place, places[victim]) for _, place, _ in signals])
        losses = law.loss_db(metres) if law else 0 * metres
        return max(
            [floor, *((dbm - x, name) for (name, _, dbm), x in zip(signals, losses, strict=True))]
        )[1]

    if "frames" not in run.tables:
        found = strongest(node, usual, end_s)
        return f"It is in reach of {found}." if found else ""
    mine = [
        ("sender", "==", node),
        ("fate", "==", fate),
        ("time_s", ">=", start_s),
        ("time_s", "<", end_s),
    ]
    if (failed := run.table("frames", filters=mine).nsmallest(_MOST_FRAMES, "time_s")).empty:
        return ""
    starts = failed["time_s"].to_numpy() - _ASSESSING_S * ~failed["on_air"].to_numpy()
    ends = failed["time_s"].to_numpy() + airtime_s(failed) * failed["on_air"].to_numpy()
    span = [("time_s", ">", starts.min() - LONGEST_FRAME_S), ("time_s", "<", ends.max())]
    others = run.table("frames", filters=[*span, ("on_air", "==", True)]).sort_values("time_s")
    others = others[~others["sender"].isin([node])]
    # The sink stands beside the root.
    others = others.assign(end_s=others["time_s"] + airtime_s(others)).fillna(
        {"sender": run.summary["root"]}
    )
    rivals = []
    for start, end, frame in zip(starts, ends, failed.to_dict("records"), strict=True):
        near = others.iloc[slice(*others["time_s"].searchsorted([start - LONGEST_FRAME_S, end]))]
        channel = frame.get("channel") or usual
        near = near[
            (near["end_s"] > start) & (channel is None or near.get("channel", channel) == channel)
        ]
        victim = node if pd.isna(frame["addressee"]) or not frame["on_air"] else frame["addressee"]
        senders = zip(near["sender"], near["power_dbm"], strict=True)
        rivals.append(strongest(victim, channel, end, senders))
    counts = pd.Series(rivals).value_counts().drop("", errors="ignore").head(2)
    named = [f"{name} for {count}" for name, count in counts.items()]
    sample = f"{'the first ' * (len(failed) == _MOST_FRAMES)}{counted(len(failed), 'such frame')}"
    return f"Of {sample}, the strongest rival was {listed(named)}." if named else ""


def _path(tree: pd.DataFrame, node: NodeId, at_s: float) -> list[NodeId]:
    parents, path = (
        dict(tree.loc[tree["time_s"] <= at_s, ["node", "parent"]].to_numpy(object)),
        [node],
    )
    while not pd.isna(parent := parents.get(path[-1])) and parent not in path:
        path.append(parent)
    return path


def _route(run: Run, node: NodeId, at_s: float) -> str:
    if "tree" not in run.tables or run.tree.empty:
        return "The run has no tree."
    path = _path(run.tree, node, at_s)
    end = "the root" if path[-1] == run.summary["root"] else "which had no parent"
    return f"At {number(at_s, 6)} s its route was {' > '.join(map(str, path))}, {end}."


def _joules(run: Run, node: NodeId) -> str:
    table = joules_by_cause(run, "node").rename(columns=CAUSE_WORDS)
    if node not in table.index or not (own := table.loc[[node]].sum()).any():
        return "It used no energy after the set-up."
    mean_j = table.sum().sum() / len(run.nodes)
    children = run.nodes["parent"].isin([node]).sum()
    role = f", as the parent of {counted(children, 'node')}" * bool(children)
    return (
        f"It used {quantity(own.sum(), 'J')} after the set-up, {number(own.sum() / mean_j, 3)} "
        f"times the mean{role}: above all for {largest_causes(own)}."
    )
