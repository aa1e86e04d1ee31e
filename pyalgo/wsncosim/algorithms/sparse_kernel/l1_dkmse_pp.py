"""L1-DKMSE-PP: parallel projections in place of the duals, and then one average of all models."""

from typing import Annotated, Any, Literal

from pydantic import Field

from wsncosim.algorithms.interface import Study
from wsncosim.algorithms.sparse_kernel import averaging, l1_dkmse, problem, scoring
from wsncosim.algorithms.sparse_kernel.params import Rounds
from wsncosim.arrays import Ints
from wsncosim.runtime.node import Node
from wsncosim.services.loads import Loads
from wsncosim.validation import AnyCase

data, assumptions = problem.data, problem.ASSUMPTIONS
recurring_phases = ()


class Params(l1_dkmse.Params):
    duals = False

    tolerance: float = Field(0.01, gt=0)
    max_rounds: Rounds = 30
    send_once: bool = True
    averaging: Annotated[Literal["tree", "consensus", "none"], AnyCase] = "tree"
    consensus_tolerance: float = Field(0.01, gt=0)
    max_consensus_rounds: Rounds = 1000


async def agent(node: Node, params: Params) -> dict[str, Any]:
    trained = await l1_dkmse.train(node, params)
    result = {"rounds": trained.rounds, "settled": trained.settled}
    with node.phase("average"):
        if params.averaging == "tree":
            result["averaged"] = await averaging.over_tree(node, trained)
        elif params.averaging == "consensus":
            result["averaged"] = await averaging.by_consensus(
                node, trained, params.width, params.consensus_tolerance, params.max_consensus_rounds
            )
    return result


def load(study: Study, loads: Loads) -> dict[str, Ints]:
    shared = l1_dkmse.keys_sent(study)
    return l1_dkmse.load(study, loads, shared) | averaging.load(study, loads, shared)


def expected_calls(study: Study) -> int:
    return l1_dkmse.expected_calls(study) + (300 if study.params.averaging == "consensus" else 2)


def metrics(study: Study) -> dict[str, Any]:
    if study.params.averaging != "none":
        results = study.results.values()
        if without := sum(not (result and result["averaged"]) for result in results):
            cause = "" if study.params.averaging == "tree" else ": the consensus had not converged"
            study.notes.append(
                f"{without} of the nodes did not get the average of the models{cause}."
            )
        calls = study.traces.table("calls")
        sums = calls[(calls["phase"] == "average") & (calls["service"] == "aggregate")]
        if lost := (sums["offered"] - sums["delivered"]).sum():
            study.notes.append(f"The average lacks the models of {lost} of the nodes.")
    return scoring.metrics(study)
