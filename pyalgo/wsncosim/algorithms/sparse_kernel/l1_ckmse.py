"""L1-CKMSE: the sink collects all examples, and solves one lasso."""

from wsncosim.algorithms.sparse_kernel import central, journal
from wsncosim.algorithms.sparse_kernel.kmse import Learner
from wsncosim.algorithms.sparse_kernel.params import L1Params, Variant
from wsncosim.runtime.node import Node

data, load, metrics = central.data, central.load, central.metrics
expected_calls, assumptions = central.expected_calls, central.ASSUMPTIONS
recurring_phases = ()


class Params(L1Params):
    scope = "network"

    variant: Variant = "paper"


async def agent(node: Node, params: Params) -> dict[str, int] | None:
    if (examples := await central.gather(node)) is None:
        return None
    learner = Learner(examples, params.width, params.penalty)
    journal.log(node, node.data.batches, learner.solve())
    await learner.tally.pay(node, sink=True)
    return {"examples": len(examples)}
