"""``collect``: the readings go to the sink. This is the baseline of all monitoring.

By default it is the D operation of Le Borgne, Raybaud and Bontempi (2008).
"""

import math
from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np
from pydantic import Field

from wsncosim.algorithms import estimates, sensing
from wsncosim.algorithms.calls import collects, load_of
from wsncosim.algorithms.epochs import Epochs, due
from wsncosim.algorithms.interface import Study
from wsncosim.arrays import Array, Floats, Ints
from wsncosim.errors import InputError
from wsncosim.runtime.node import Node
from wsncosim.runtime.payload import Payload
from wsncosim.services.loads import Loads, Size

measured_phase = "monitor"
recurring_phases = ("monitor",)
load_source = "Le Borgne, Raybaud and Bontempi (2008)"
data = sensing.data
_LEVEL_TYPES = [np.iinfo(code) for code in ("u1", "i1", "u2", "i2", "i4")]


class Params(sensing.Monitoring):
    step: float | None = Field(None, gt=0)
    batch: int = Field(1, ge=1, le=10_000)
    every: int = Field(1, ge=1, le=10_000)

    @property
    def span(self) -> int:
        """The epochs from one message to the next."""
        return self.batch * self.every


async def agent(node: Node, params: Params) -> None:
    timer = Epochs(node, params.epoch_s, start_s=0)
    with node.phase("monitor"):
        for epochs, message in messages(node.data, params, timer.resume(params.span)):
            await timer.sense(epochs)
            if (rows := await node.collect(message)) is None:
                continue
            table = np.array([_readings(row, params.step) for row in rows.values()])
            for epoch, readings in zip(
                epochs, table.reshape(len(rows), len(epochs)).T, strict=True
            ):
                known = np.isfinite(readings)
                senders = [str(id_) for id_, has in zip(rows, known, strict=True) if has]
                node.record(epoch=epoch, senders=senders, readings=readings[known])
        await timer.finish(params.epochs)


def messages(
    sensor: sensing.Sensor, params: Params, first: int = 0
) -> Iterator[tuple[range, Payload]]:
    """Yield the epochs whose readings a node sends together, and its message or None."""
    sampled = islice(sensor.monitored(), first, None, params.every)
    if params.span == 1 and not params.step:
        for epoch, reading in enumerate(sampled, first):
            yield range(epoch, epoch + 1), None if math.isnan(reading) else reading
        return
    for span in sensing.spans(params.epochs, params.span, first):
        readings = np.fromiter(sampled, np.float32, len(epochs := span[:: params.every]))
        if np.isnan(readings).all():
            yield epochs, None
        else:
            yield epochs, _levels(readings, params.step) if params.step else readings


def _levels(readings: Floats, step: float) -> Array:
    """Return multiples of a step in the fewest bytes. The type's largest stands for a gap."""
    levels = np.rint(readings.astype(float) / step)
    for kind in _LEVEL_TYPES:
        if kind.min <= np.nanmin(levels) and np.nanmax(levels) < kind.max:
            return np.asarray(np.nan_to_num(levels, nan=kind.max), kind.dtype)
    raise InputError(f"algorithm.step = {step:g} is finer than the readings' own precision.")


def _readings(row: Array, step: float | None) -> Array:
    return np.where(row == np.iinfo(row.dtype).max, np.nan, row * float(step)) if step else row


def expected_calls(study: Study) -> int:
    return math.ceil(int(study.params.epochs) / int(study.params.span))


def load(study: Study, loads: Loads) -> dict[str, Ints]:
    """One D operation for each message."""
    params = study.params
    if params.span > 1 or params.step:
        sent = (messages(sensor, params) for sensor in study.truth.sensors(trains=False))
        return {"monitor": load_of(study, loads, "monitor", collects(sent))}
    total, size = np.zeros(len(study.network), dtype=np.int64), Size.of(np.float32(0))
    for piece in study.truth.pieces(_completed(study)):
        for present, count in zip(
            *np.unique(np.isfinite(piece), axis=0, return_counts=True), strict=True
        ):
            total += count * loads.collect([size if known else None for known in present])
    return {"monitor": total}


def values_due(study: Study) -> int:
    """A value is a message with any reading in it."""
    params, truth = study.params, study.truth
    total = 0
    for span in sensing.spans(_due(study), params.span * max(truth.piece // params.span, 1)):
        taken = np.isfinite(truth.monitored(span)[:: params.every])
        total += int(np.logical_or.reduceat(taken, range(0, len(taken), params.batch)).sum())
    return total


def metrics(study: Study) -> dict[str, Any]:
    epochs = _due(study)
    return estimates.score(study, epochs, estimates.held(study, epochs))


def _completed(study: Study) -> int:
    return int(study.calls.get(("monitor", "collect"), 0) * study.params.span)


def _due(study: Study) -> int:
    return due(study, study.params.epochs, _completed(study))
