"""Each node solves the lasso on its own examples: what can be had without a radio."""

from wsncosim.algorithms.interface import Study
from wsncosim.algorithms.sparse_kernel import journal, problem, scoring
from wsncosim.algorithms.sparse_kernel.kmse import Learner
from wsncosim.algorithms.sparse_kernel.params import L1Params
from wsncosim.runtime.node import Node
from wsncosim.services.loads import Loads

data, metrics, assumptions = problem.data, scoring.metrics, problem.ASSUMPTIONS
recurring_phases = ()


async def agent(node: Node, params: L1Params) -> dict[str, int]:
    learner = Learner(node.data.examples, params.width, params.penalty)
    model = learner.solve()
    await learner.tally.pay(node)
    journal.log(node, 0, model)
    return {"keys": len(model.ids)}


def load(study: Study, loads: Loads) -> int:
    return 0


def expected_calls(study: Study) -> int:
    return 0
