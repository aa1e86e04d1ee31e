"""Asks the trained network for the field at a point, through the tree."""

from collections.abc import Callable
from functools import partial

import numpy as np

from wsncosim.algorithms import flops
from wsncosim.algorithms.calls import Call
from wsncosim.algorithms.sn_train.params import Params
from wsncosim.arrays import Floats
from wsncosim.runtime.node import Node
from wsncosim.services.loads import Loads, Size


async def query(
    node: Node, params: Params, number: int, value_at: Callable[[Floats], float], size: int
) -> None:
    """Flood a point and fuse the sensors' values there. The root records the answer.

    For the connectivity rule, relays add up (|N_s|, |N_s| f_s(x)). For the others they keep the
    best k of (rank, f_s(x)), where the rank is the distance to x, or the address.
    """
    sensor = node.data
    point = await node.feedback(sensor.questions[number] if node.is_root else None)
    record = None
    if point is not None:
        await node.compute(flops.kernel(1, size, len(point)) + 2 * size)
        value = value_at(point.astype(float))
        pair = {
            "connectivity": (size, size * value),
            "nearest": (np.linalg.norm(point - sensor.sample[:-1]), value),
            "single": (sensor.address(node.id), value),
        }[params.fusion]
        record = np.array([pair], dtype=params.precision)
    summed = params.fusion == "connectivity"
    total = await node.aggregate(record, merge=None if summed else partial(_best, _kept(params)))
    if total is not None:
        answer = np.nan
        if total.value is not None:
            first, second = total.value.astype(float).mean(axis=0)
            answer = (second / first if summed else second) + params.offset
        node.record(query=number, answer=answer, sensors=total.count)


def query_calls(params: Params, loads: Loads, dimensions: int) -> list[Call]:
    """Return the calls of one query."""
    rows = np.clip(loads.tree.sizes, 1, _kept(params))
    records = [Size.of(np.zeros((count, 2), params.precision)) for count in rows]
    return [("feedback", Size.vector(dimensions, params.precision)), ("aggregate", tuple(records))]


def _kept(params: Params) -> int:
    return params.k if params.fusion == "nearest" else 1


def _best(count: int, first: Floats, second: Floats) -> Floats:
    both = np.vstack([first, second])
    return both[np.argsort(both[:, 0], kind="stable")[:count]]
