"""``send-on-change``: a node reports only when the sink's value would be off by more than epsilon.

The node and the sink hold the same level h, which stands for the reading h epsilon / 2. Silence can
also be loss or death. So each report says how long ago the one before it was sent, and the sink
vouches for the silence between the two only if it has both.
"""

import math
from collections import defaultdict
from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np
from pydantic import Field

from wsncosim.algorithms import estimates, sensing
from wsncosim.algorithms.calls import collects, load_of
from wsncosim.algorithms.epochs import Epochs, due
from wsncosim.algorithms.interface import Study
from wsncosim.algorithms.packing import pack_signed, unpack_signed
from wsncosim.arrays import Ints
from wsncosim.data.ids import NodeId
from wsncosim.errors import InputError
from wsncosim.runtime.node import Node
from wsncosim.services.loads import Loads

measured_phase = "monitor"
recurring_phases = ("monitor",)
data = sensing.data
#: To test a reading against the bound.
_FLOPS = 4


class Params(sensing.Monitoring):
    epsilon: float = Field(0.5, gt=0)
    batch: int = Field(1, ge=1, le=10_000)
    refresh: int = Field(120, ge=1)


def reports(
    sensor: sensing.Sensor, params: Params, first: int = 0
) -> Iterator[tuple[range, bytes | None]]:
    """Yield each batch of epochs with a node's report, or None.

    A report has the batches since the one before (0 if there was none), the level at the batch's
    start, and then the place in the batch and the step of each change.
    """
    readings, epsilon = islice(sensor.monitored(), first, None), params.epsilon
    level: int | None = None
    age = 0
    for batch in sensing.spans(params.epochs, params.batch, first):
        start, changes = level, []
        refresh = age * params.batch >= params.refresh or batch.stop == params.epochs
        for place, x in enumerate(map(float, islice(readings, len(batch)))):
            if math.isnan(x):
                continue
            if (rounding := 2**-23 * abs(x)) > epsilon / 2:
                raise InputError(
                    f"algorithm.epsilon = {epsilon:g} is finer than a reading of {x:g}."
                )
            # 1. Test the bound.
            if level is None or abs(x - level * epsilon / 2) + rounding > epsilon:
                before, level = level, round(2 * x / epsilon)
                if before is None or not place:
                    start, refresh = level, True
                else:
                    changes += [place, level - before]
        if start is not None and (changes or refresh):  # 2. Report a change, or a sign of life.
            yield batch, pack_signed([age, start, *changes])
            age = 1
        else:
            yield batch, None
            age += age > 0


async def agent(node: Node, params: Params) -> None:
    timer = Epochs(node, params.epoch_s, start_s=0)
    #: At the sink: the first epoch of each node's last report.
    heard: dict[NodeId, int] = {}
    with node.phase("monitor"):
        for batch, report in reports(node.data, params, timer.resume(params.batch)):
            await timer.sense(batch)
            await node.compute(_FLOPS * len(batch), memory_bytes=16 + len(report or b""))
            if not (arrived := await node.collect(report)):  # 3. Collect.
                continue
            values: defaultdict[int, dict[str, float]] = defaultdict(dict)
            since = []
            for sender, sent in arrived.items():
                age, start, *changes = unpack_signed(sent).tolist()
                levels = np.cumsum([start, *changes[1::2]])
                for place, level in zip([0, *changes[::2]], levels, strict=True):  # 4. Hold.
                    values[batch.start + place][str(sender)] = level * params.epsilon / 2
                before = batch.start - age * params.batch
                since.append(before if heard.get(sender) == before else batch.start)  # 5. Vouch.
                heard[sender] = batch.start
            for epoch, own in sorted(values.items()):
                vouched = since if epoch == batch.start else []
                node.record(
                    epoch=epoch, senders=list(own), readings=list(own.values()), since=vouched
                )
        await timer.finish(params.epochs)


def expected_calls(study: Study) -> int:
    return math.ceil(int(study.params.epochs) / int(study.params.batch))


def _sent(study: Study) -> list[Iterator[tuple[range, bytes | None]]]:
    return [reports(sensor, study.params) for sensor in study.truth.sensors(trains=False)]


def _due(study: Study) -> int:
    completed = study.calls.get(("monitor", "collect"), 0) * study.params.batch
    return due(study, study.params.epochs, completed)


def load(study: Study, loads: Loads) -> dict[str, Ints]:
    """One D operation a batch, of the nodes that have a report."""
    return {"monitor": load_of(study, loads, "monitor", collects(_sent(study)))}


def values_due(study: Study) -> int:
    batches = islice(zip(*_sent(study), strict=True), -(-_due(study) // study.params.batch))
    return sum(report is not None for batch in batches for _, report in batch)


def metrics(study: Study) -> dict[str, Any]:
    epochs, index = _due(study), study.network.text_index
    stretches = [
        (index[sender], since, row["epoch"] + study.params.batch)
        for piece in study.traces.pieces("records")
        for row in piece.to_dict("records")
        for sender, since in zip(row["senders"], row["since"], strict=False)
    ]
    nodes, *edges = np.array(stretches, dtype=np.int64).reshape(-1, 3).T

    def marked(piece: estimates.Estimates) -> estimates.Estimates:
        steps = np.zeros((len(piece.epochs) + 1, len(index)))
        for edge, sign in zip(edges, (1, -1), strict=True):
            np.add.at(steps, ((edge - piece.epochs.start).clip(0, len(piece.epochs)), nodes), sign)
        return piece._replace(confirmed=steps.cumsum(axis=0)[:-1] > 0)

    return estimates.score(study, epochs, map(marked, estimates.held(study, epochs)))
