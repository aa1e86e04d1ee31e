"""Every reading goes to the sink: the D operation of Le Borgne, Raybaud and Bontempi (2008)."""

import math
from typing import Any

import numpy as np

from wsncosim.algorithms import estimates, sensing
from wsncosim.algorithms.epochs import Epochs, due
from wsncosim.algorithms.interface import Study
from wsncosim.arrays import Ints
from wsncosim.runtime.node import Node
from wsncosim.services.loads import Loads, Size

measured_phase = "monitor"
recurring_phases = ("monitor",)
load_source = "Le Borgne, Raybaud and Bontempi (2008)"
data = sensing.data


async def agent(node: Node, params: sensing.Monitoring) -> None:
    timer = Epochs(node, params.epoch_s, start_s=0)
    with node.phase("monitor"):
        async for epoch, reading in timer.sensing(node.data.monitored()):
            rows = await node.collect(None if math.isnan(reading) else reading)
            if rows is not None:
                node.record(epoch=epoch, senders=list(map(str, rows)), readings=list(rows.values()))
        await timer.finish(params.epochs)


def expected_calls(study: Study) -> int:
    return int(study.params.epochs)


def load(study: Study, loads: Loads) -> dict[str, Ints]:
    total, size = np.zeros(len(study.network), dtype=np.int64), Size.of(np.float32(0))
    for piece in study.truth.pieces(_completed(study)):
        for present, count in zip(
            *np.unique(np.isfinite(piece), axis=0, return_counts=True), strict=True
        ):
            total += count * loads.collect([size if known else None for known in present])
    return {"monitor": total}


def values_due(study: Study) -> int:
    return sum(int(np.isfinite(piece).sum()) for piece in study.truth.pieces(_due(study)))


def metrics(study: Study) -> dict[str, Any]:
    epochs = _due(study)
    return estimates.score(study, epochs, estimates.held(study, epochs))


def _completed(study: Study) -> int:
    return study.calls.get(("monitor", "collect"), 0)


def _due(study: Study) -> int:
    return due(study, study.params.epochs, _completed(study))
