"""``pca-aggregation``: the sink finds the basis, and the network sums the scores."""

from wsncosim.algorithms.epochs import Epochs
from wsncosim.algorithms.interface import Study
from wsncosim.algorithms.pca import centralised, general, load_model, monitoring, scoring
from wsncosim.algorithms.pca.params import AggregationParams, in_full
from wsncosim.runtime.node import Node

data, metrics, assumptions = general.data, scoring.metrics, general.assumptions
load, expected_calls = load_model.load, load_model.expected_calls
recurring_phases = ("monitor",)
measured_phase = "monitor"
load_source = "Le Borgne, Raybaud and Bontempi (2008)"


async def agent(node: Node, params: AggregationParams) -> None:
    full, timer = in_full(params), Epochs(node, params.epoch_s)
    await monitoring.apply(node, full, timer, await centralised.learn(node, full, timer))


def values_due(study: Study) -> int:
    return load_model.values_due(study, ["monitor"])
