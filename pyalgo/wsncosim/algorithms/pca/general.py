"""``pca``: find a basis in one of the paper's three ways, or ours, and run an application on it."""

from typing import Any, cast

from wsncosim.algorithms.collect import on_change
from wsncosim.algorithms.epochs import Epochs
from wsncosim.algorithms.interface import Study
from wsncosim.algorithms.pca import (
    centralised,
    hybrid,
    load_model,
    monitoring,
    power,
    readings,
    scoring,
    snapshots,
    subspace,
)
from wsncosim.algorithms.pca.params import Params
from wsncosim.arrays import Ints
from wsncosim.runtime.node import Node
from wsncosim.services.loads import Loads

data = readings.data
load_source = "Le Borgne, Raybaud and Bontempi (2008), and ours for what they do not count"
assumptions = ("The sink knows all nodes' ids and short addresses.",)
recurring_phases = ("monitor",)
_METHODS = {
    "centralised": centralised.learn,
    "hybrid": hybrid.learn,
    "power": power.learn,
    "subspace": subspace.learn,
    "snapshots": snapshots.learn,
}


async def agent(node: Node, params: Params) -> dict[str, Any]:
    if params.on_change:
        await on_change.agent(node, cast(on_change.Params, params))
        return {"stored": {}}
    timer = Epochs(node, params.epoch_s)
    learned = await _METHODS[params.method](node, params, timer)
    await monitoring.apply(node, params, timer, learned)
    return {"stored": learned.stored}


def load(study: Study, loads: Loads) -> dict[str, Ints]:
    return (on_change.load if study.params.on_change else load_model.load)(study, loads)


def expected_calls(study: Study) -> int:
    return (on_change.expected_calls if study.params.on_change else load_model.expected_calls)(
        study
    )


def values_due(study: Study) -> int:
    return (on_change.values_due if study.params.on_change else load_model.values_due)(study)


def metrics(study: Study) -> dict[str, Any]:
    if not study.params.on_change:
        return scoring.metrics(study)
    study.notes.append("Improved compression is send-on-change, which needs no basis.")
    return on_change.metrics(study) | scoring.costs(study)
