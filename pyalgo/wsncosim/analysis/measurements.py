"""Reads what was measured on motes, and pairs it with a run's times in each state."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from wsncosim.analysis.alignment import MIN_WINDOWS, History, current_names
from wsncosim.arrays import Floats
from wsncosim.data import names
from wsncosim.data.ids import NodeId, listing, matching, node_id
from wsncosim.data.meters import Traces, quantity, read_meter
from wsncosim.data.table import Column, Table
from wsncosim.errors import InputError
from wsncosim.traces.run import Run


@dataclass(frozen=True)
class Observations:
    """Mean currents that were measured, each with the shares of its time spent in each state."""

    #: A column for each current, such as ``rx``, ``listen``, ``wake``, ``sleep``, ``tx 0 dBm``.
    shares: pd.DataFrame
    current_ma: Floats
    #: Whether they come from energy per node, whose errors grow with its size, or from a trace.
    totals: bool
    notes: list[str]


def read_observations(
    run: Run,
    path: str | Path,
    voltage_v: float,
    node: NodeId | None = None,
    start_s: float | None = None,
) -> Observations:
    """Read a file of energy or charge per node, or of current or power over time."""
    table, notes = read_meter(Path(path), voltage_v)
    if not isinstance(table, Table):
        return _traces(run, Path(path), table, list(notes), node, start_s)
    energy = quantity(table, ("energy", "totalenergy", "e"), names.JOULES)
    total = energy or quantity(table, ("charge", "q"), names.COULOMBS)
    if not total:
        raise table.error(
            "expected the columns node and energy_j (or charge_mah), or time_s and current_ma (or "
            f"power_mw). {table.outline}"
        )
    coulombs = total.numbers() / (voltage_v if energy else 1)
    total.refuse(coulombs <= 0, "is not a positive amount")
    ids = table.require(*names.ID)
    nodes = pd.Index(_own_ids(run, ids))
    ids.refuse(nodes.duplicated(), "is there twice. Give one total for each node")
    seconds = run.radio.groupby(["node", current_names(run.radio)])["duration_s"].sum()
    times = seconds.unstack(fill_value=0).reindex(nodes, fill_value=0.0)
    lived = times.sum(axis=1).to_numpy()
    ids.refuse(lived == 0, "did not live in this run")
    metered = lived
    if span := table.find("duration", "time", "elapsed", "runtime", units=names.SECONDS):
        metered = span.numbers()
        span.refuse(np.full(len(table), not span.unit), "has no unit. Name it duration_s")
        span.refuse(metered <= 0, "is not a positive time")
    return Observations(times.div(lived, axis=0), 1000 * coulombs / metered, True, table.notes)


def _own_ids(run: Run, column: Column) -> list[NodeId]:
    """Return a column's ids as the run's tables spell them."""
    codes, ids = column.node_codes()
    own = matching(ids, known := run.nodes["node"].tolist())
    strangers = np.array([id_ not in own for id_ in ids])
    column.refuse(strangers[codes], f"is none of the run's nodes: {listing(known)}")
    return [own[ids[code]] for code in codes.tolist()]


def _traces(
    run: Run,
    path: Path,
    traces: Traces,
    notes: list[str],
    node: NodeId | None,
    start_s: float | None,
) -> Observations:
    known = run.nodes["node"].tolist()
    if node is not None and len(traces) == 1:
        traces = {node_id(node): next(iter(traces.values()))}
    own = matching([id_ for id_ in traces if id_ is not None], known)
    if node is not None:
        own = {id_: owner for id_, owner in own.items() if node_id(node) in (id_, node_id(owner))}
    if not own or (node is None and len(own) < len(traces)):
        raise InputError(
            f"{path}: say whose trace this is, with --node or a column 'node'. The run has "
            f"{listing(known)}."
        )
    parts = []
    for id_, owner in own.items():
        order = np.argsort(traces[id_][0], kind="stable")
        times, current_ma = (values[order] for values in traces[id_])
        if len(times) < MIN_WINDOWS:
            raise InputError(f"{path}: a node's trace needs at least {MIN_WINDOWS} samples.")
        if not (steps := np.diff(times)).all():
            raise InputError(
                f"{path}: the time {times[steps.argmin()]:.15g} s is there twice for node {owner}. "
                "Write the times with more digits."
            )
        guess_s = times[0] if start_s is None else start_s
        found = History(run, owner).match(times - times[0], current_ma, guess_s)
        if found is None:
            raise InputError(
                f"{path}: node {owner}'s current does not follow its radio states anywhere in the "
                "run, even in long means. Check --node, or give the energy per node instead."
            )
        parts.append(found.windows)
        notes.append(
            f"Node {owner}'s trace begins at {found.start_s:.6f} s of the run, and its clock is "
            f"off by {found.drift_ppm:.1f} ppm. {found.samples:,} of its {len(times):,} samples "
            f"fit the run, in {len(found.windows):,} windows."
        )
    joined = pd.concat(parts).fillna(0.0)
    return Observations(joined.drop(columns="ma"), joined["ma"].to_numpy(), False, notes)
