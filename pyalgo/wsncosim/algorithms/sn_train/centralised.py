"""The centralised baseline: every sample goes to the sink, which fits one function."""

from typing import Any

import numpy as np

from wsncosim.algorithms import flops
from wsncosim.algorithms.calls import load_of
from wsncosim.algorithms.interface import Study
from wsncosim.algorithms.sn_train import fields, maths, scoring
from wsncosim.algorithms.sn_train.params import Regression
from wsncosim.algorithms.sn_train.sensor import ASSUMPTIONS, Sensor
from wsncosim.arrays import Ints
from wsncosim.runtime.node import Node
from wsncosim.services.loads import Loads, Size

assumptions = ASSUMPTIONS
#: Unless ``regularization`` is given, the sink tries these multiples of its default.
_CANDIDATES = np.logspace(-1, 6, 29)
recurring_phases = ()


async def agent(node: Node, params: Regression) -> None:
    with node.phase("collect"):
        await node.sense()
        rows = await node.collect(node.data.sample)
        if not rows:
            node.record(sweep=0)
            return
        samples = np.array(list(rows.values()), dtype=float)
        inputs, penalty = samples[:, :-1], params.penalty(len(rows))
        await node.compute(flops.eigenpairs(len(rows)) + flops.inverse(len(rows)), sink=True)
        gram = node.data.kernel(inputs, inputs)
        if "regularization" not in params.model_fields_set:
            penalty = maths.cross_validated(gram, samples[:, -1], penalty * _CANDIDATES)
        u = maths.gain(gram, penalty) @ samples[:, -1]
        node.record(
            sweep=0,
            members=list(map(node.data.address, rows)),
            coefficients=u / penalty,
            penalty=penalty,
        )


def data(study: Study, source: fields.Source) -> list[Sensor]:
    return fields.sensors(study, source, [len(study.network)])


def expected_calls(study: Study) -> int:
    return 1


def load(study: Study, loads: Loads) -> dict[str, Ints]:
    sample = Size.vector(study.truth.inputs.shape[1] + 1, study.params.precision)
    return {"collect": load_of(study, loads, "collect", [("collect", sample)])}


def metrics(study: Study) -> dict[str, Any]:
    figures, history = scoring.score(study, "single", 1)
    samples = sum(len(members) for members in history[-1].members) if history else 0
    return {"mse": figures["mse"], "mse_of_mean": figures["mse_of_mean"], "samples": samples}
