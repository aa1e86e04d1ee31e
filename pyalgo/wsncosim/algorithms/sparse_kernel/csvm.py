"""CSVM: the sink collects all examples, and trains one support vector machine."""

from wsncosim.algorithms import flops
from wsncosim.algorithms.sparse_kernel import central, journal
from wsncosim.algorithms.sparse_kernel.params import SvmParams, Variant
from wsncosim.algorithms.sparse_kernel.solvers import train_svm
from wsncosim.runtime.node import Node

data, load, metrics = central.data, central.load, central.metrics
expected_calls, assumptions = central.expected_calls, central.ASSUMPTIONS
recurring_phases = ()


class Params(SvmParams):
    scope = "network"

    variant: Variant = "paper"


async def agent(node: Node, params: Params) -> dict[str, int] | None:
    if (examples := await central.gather(node)) is None:
        return None
    tally = flops.Tally()
    model = train_svm(examples, params.width, params.penalty, node.data.form.regression, tally)
    journal.log(node, node.data.batches, model)
    await tally.pay(node, sink=True)
    return {"examples": len(examples)}
