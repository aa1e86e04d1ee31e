"""What the nodes do with the basis, epoch by epoch. The root records what reaches the sink."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from wsncosim.algorithms.epochs import Epochs
from wsncosim.algorithms.pca.params import Params
from wsncosim.algorithms.pca.rows import Learned, as_basis
from wsncosim.algorithms.transfer import TOKEN
from wsncosim.arrays import Floats
from wsncosim.runtime.node import Node
from wsncosim.runtime.payload import Payload
from wsncosim.runtime.requests import Total


async def apply(node: Node, params: Params, timer: Epochs, learned: Learned) -> None:
    """Run the application with what was learned."""
    node.record(ready=True)
    for member, row in learned.rows.items():
        node.record(member=str(member), row=row)
    if params.calibrates:
        with node.phase("calibrate"):
            await _sum_scores(node, params, learned.row, node.data.training)
    timer.restart()
    with node.phase("monitor"):
        if params.application == "compress":
            await _compress(node, params, learned, timer)
        else:
            await _sum_scores(node, params, learned.row, node.data.monitored(), timer)
        await timer.finish(params.epochs)


def _mean_and_weights(row: Floats | None) -> tuple[np.float32, Floats]:
    """Return a node's row. Without one its deviations are NaN, and it can only relay."""
    return (np.float32(np.nan), np.zeros(0)) if row is None else (row[0], row[1:])


def _record(node: Node, epoch: int, total: Total, **more: Any) -> None:
    missing = [str(id_) for id_ in total.missing]
    node.record(epoch=epoch, scores=total.value, count=total.count, missing=missing, **more)


async def _sum_scores(
    node: Node,
    params: Params,
    row: Floats | None,
    readings: Iterable[np.float32],
    timer: Epochs | None = None,
) -> None:
    """One A operation an epoch, in which node i adds W_i (x_i - m_i)."""
    mean, weights = _mean_and_weights(row)
    squares, shed = params.sums_squares, params.shed_scores
    sent, limit = weights, params.components
    work = 1 + len(weights) * (1 + len(node.children))
    for epoch, reading in enumerate(readings):
        if timer:
            await timer.until(epoch)
            await node.sense()
        await node.compute(work, memory_bytes=3 * weights.nbytes)
        deviation = float(reading - mean)
        record = None if math.isnan(deviation) else sent * deviation
        if squares and record is not None:
            record = np.append(record, np.float32(deviation**2))
        began = node.now if shed else 0.0
        if total := await node.aggregate(record):
            _record(node, epoch, total, **({"limit": limit} if shed else {}))
        if shed:
            limit = min(fitting(limit, node.now - began, params.epoch_s), params.components)
            sent = weights[:limit]


def fitting(sent: int, took_s: float, epoch_s: float) -> int:
    """Return how many scores to send next. All nodes saw the same duration, so they agree."""
    room = int(sent * epoch_s / took_s) if took_s else sent
    return max(min(room, sent + 1), 1)


async def _compress(node: Node, params: Params, learned: Learned, timer: Epochs) -> None:
    """Supervised compression: flood the scores, and correct what they do not give within epsilon.

    Silence could be a lost correction, so a node that has none says so.
    """
    row, roster = learned.row, node.data.roster
    basis = as_basis(roster, learned.rows) if learned.rows else None
    mean, weights = _mean_and_weights(row)
    for epoch, reading in enumerate(node.data.monitored()):
        await timer.until(epoch)
        await node.sense()
        await node.compute(len(weights) * (3 + len(node.children)), memory_bytes=3 * weights.nbytes)
        deviation = float(reading - mean)
        total = await node.aggregate(None if math.isnan(deviation) else weights * deviation)
        flooded = None
        if total and total.count and basis:
            absent = set(total.missing)
            present = np.array([id_ not in absent for id_ in roster])
            flooded = basis.complete(total.value, present).astype(np.float32)
        scores = await node.feedback(flooded)
        arrived = await node.collect(_report(reading, row, scores, params.epsilon))
        if total and arrived is not None:
            raw = {str(id_): x for id_, x in arrived.items() if not isinstance(x, bytes)}
            silent = [str(id_) for id_ in roster if id_ not in arrived]
            corrections = {"corrected": list(raw), "readings": list(raw.values())}
            _record(node, epoch, total, flooded=flooded, unconfirmed=silent, **corrections)


def _report(
    reading: np.float32, row: Floats | None, scores: Floats | None, epsilon: float
) -> Payload:
    """Return a token if the sink's value is surely within epsilon, or else the reading."""
    if math.isnan(reading):
        return None
    if row is None or scores is None:
        return reading
    rebuilt = float(row[0]) + row[1:].astype(float) @ scores.astype(float)
    rounding = float(np.spacing(abs(reading)))
    return TOKEN if abs(float(reading) - rebuilt) + rounding <= epsilon else reading
