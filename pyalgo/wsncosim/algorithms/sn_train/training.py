"""SN-Train: each sensor in turn fits its neighbourhood's values, and writes its fit back."""

from collections import Counter
from typing import Any

import numpy as np

from wsncosim.algorithms.calls import load_of
from wsncosim.algorithms.interface import Study
from wsncosim.algorithms.sn_train import fields, scoring
from wsncosim.algorithms.sn_train.neighborhood import Neighborhood, address_list
from wsncosim.algorithms.sn_train.params import Params
from wsncosim.algorithms.sn_train.querying import query, query_calls
from wsncosim.algorithms.sn_train.rules import RULES
from wsncosim.algorithms.sn_train.sensor import ASSUMPTIONS, Sensor
from wsncosim.arrays import Ints
from wsncosim.errors import InputError
from wsncosim.runtime.node import Node
from wsncosim.services.loads import Loads, Size

assumptions = ASSUMPTIONS
recurring_phases = ()


async def agent(node: Node, params: Params) -> dict[str, Any]:
    neighborhood = Neighborhood(node, params)
    with node.phase("introduce"):
        await node.sense()
        neighborhood.meet(await node.exchange(neighborhood.introduction()))
    rule = RULES[params.variant](neighborhood, params)

    with node.phase("train"):
        for sweep in range(params.sweeps + 1):
            if sweep:
                await node.turns(
                    rule.act,
                    rule.hear,
                    answer=rule.answer,
                    parallel=params.parallel,
                    repair=bool(params.repair),
                )
                rule.settle()
            await neighborhood.tally.pay(node)
            node.record(
                sweep=sweep, members=rule.members, coefficients=rule.coefficients, z=rule.z[0]
            )

    with node.phase("query"):
        for number in range(params.queries or 0):
            await query(node, params, number, rule.value_at, len(rule.members))
    return {
        "given_up": [
            id_ for id_, slot in neighborhood.slots.items() if not neighborhood.active[slot]
        ]
    }


def data(study: Study, source: fields.Source) -> list[Sensor]:
    params, tree = study.params, study.scenario.radio.tree != "none"
    if params.queries and not tree:
        raise InputError('algorithm.queries: a query needs a tree, but radio.tree is "none".')
    defaults = {"queries": int(tree), "repair": params.variant == "paper"}
    unset = {key: value for key, value in defaults.items() if getattr(params, key) is None}
    study.params = params.model_copy(update=unset)
    if params.variant == "paper":
        study.note_unused("in the paper variant", "int8_until", "int16_until", "false_alarm")
    sizes = [len(others) + 1 for others in study.network.neighbors]
    return fields.sensors(study, source, sizes, study.params.queries)


def expected_calls(study: Study) -> int:
    return int(1 + study.params.sweeps + 2 * study.params.queries)


def load(study: Study, loads: Loads) -> dict[str, Ints]:
    """With d neighbours, a sweep of the paper's costs d + 2 packets sent and 3 d received."""
    params, dimensions = study.params, study.truth.inputs.shape[1]
    sweeps, dtype = study.calls.get(("train", "turns"), 0), np.dtype(params.precision)

    def sizes(values: Any, *rest: Any) -> list[Size]:
        return [Size.of((np.zeros(degree, values), *rest)) for degree in loads.degrees]

    if params.variant == "paper":
        train = sweeps * loads.turns(sizes(dtype), Size.of(dtype.type(0)))
    else:
        train = np.zeros_like(loads.degrees)
        for values, count in Counter(map(params.update_type, range(1, sweeps + 1))).items():
            train += count * loads.turns(sizes(values, np.zeros(2, dtype)))
    sample = np.zeros(dimensions + 1, dtype)
    introductions = [
        Size.of((sample, address_list(np.array(others, int))) if params.sweeps else (sample,))
        for others in loads.graph
    ]
    phases = {
        "introduce": load_of(study, loads, "introduce", [("exchange", tuple(introductions))]),
        "train": train,
    }
    if ("query", "feedback") in study.calls:
        calls = query_calls(params, loads, dimensions) * params.queries
        phases["query"] = load_of(study, loads, "query", calls)
    return phases


def metrics(study: Study) -> dict[str, Any]:
    params = study.params
    figures, history = scoring.score(study, params.fusion, params.k)
    return figures | scoring.convergence(study, history) | scoring.queries(study)
