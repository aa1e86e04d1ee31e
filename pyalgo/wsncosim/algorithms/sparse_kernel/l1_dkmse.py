"""L1-DKMSE: neighbours exchange sparse models, and agree on their predictions by ADMM.

The steps are those of Algorithm 1 of Ji et al. (2016).
"""

from typing import Any, ClassVar, NamedTuple

from pydantic import Field

from wsncosim.algorithms import voting
from wsncosim.algorithms.calls import load_of
from wsncosim.algorithms.interface import Study
from wsncosim.algorithms.numerics import rms
from wsncosim.algorithms.sparse_kernel import journal, problem, scoring
from wsncosim.algorithms.sparse_kernel.examples import Expansion
from wsncosim.algorithms.sparse_kernel.kmse import Learner
from wsncosim.algorithms.sparse_kernel.params import L1Params, Rounds, Variant
from wsncosim.algorithms.sparse_kernel.sharing import Sharing
from wsncosim.arrays import Ints
from wsncosim.data.ids import NodeId
from wsncosim.runtime.node import Node
from wsncosim.services.loads import Loads

data, metrics, assumptions = problem.data, scoring.metrics, problem.ASSUMPTIONS
recurring_phases = ()


class Params(L1Params):
    #: Whether the duals follow (24). Parallel projections keep them at zero.
    duals: ClassVar[bool] = True

    variant: Variant = "paper"
    coupling: float = Field(1.0, gt=0, le=1e4)
    #: The RMS change of a node's predictions below which it has settled.
    tolerance: float = Field(0.02, gt=0)
    max_rounds: Rounds = 40
    #: A fixed number of rounds, in place of the stopping test.
    rounds: Rounds | None = None
    #: Send a key's features only once. The improved variant always does.
    send_once: bool = False
    #: Improved: stay silent while the predictions are this close, RMS, to the last broadcast's.
    silence: float = Field(0.02, ge=0)
    #: Rounds between stopping tests: by default 1, or 3 in the improved variant.
    vote_every: Rounds | None = None
    #: Divide the loss by the number of examples, as printed. The model then fades to zero.
    printed_loss: bool = False

    @property
    def all_rounds(self) -> range:
        return range(1, (self.rounds or self.max_rounds) + 1)

    def votes_after(self, round_: int) -> bool:
        period = self.vote_every or (3 if self.improved else 1)
        return not self.rounds and round_ > 1 and round_ % period == 0


class Trained(NamedTuple):
    model: Expansion
    sharing: Sharing
    rounds: int
    settled: bool


async def paper(node: Node, params: Params, learner: Learner) -> Trained:
    sharing = Sharing(node.data.form, learner.examples, once=params.send_once)
    vote = voting.Vote(node, "train")
    for round_ in params.all_rounds:
        model = learner.solve(params.printed_loss)  # 1. Solve, and broadcast.
        await learner.tally.pay(node)
        heard = await sharing.exchange(node, round_, model)
        learner.grow(sharing.known)  # 2. Add the neighbours' keys.
        learner.average(sharing.sent, list(heard.values()), ascend=params.duals)  # 3. (23), (24).
        settled = learner.change < params.tolerance
        stop = params.votes_after(round_) and await vote.all_agree(settled)  # 4. All stable?
        journal.log(node, round_, model)
        if stop:
            break
    return Trained(model, sharing, round_, settled)


async def improved(node: Node, params: Params, learner: Learner) -> Trained:
    """The same steps. Keys are sent once, and silence means that the last model still holds."""
    sharing = Sharing(node.data.form, learner.examples, once=True)
    vote = voting.Vote(node, "train")
    theirs: dict[NodeId, Expansion] = {}
    for round_ in params.all_rounds:
        model = learner.solve(params.printed_loss)
        moved = rms(learner.predictions(model) - learner.predictions(sharing.sent))
        await learner.tally.pay(node)
        speaks = sharing.must_speak or moved > params.silence
        theirs |= await sharing.exchange(node, round_, model if speaks else None)
        learner.grow(sharing.known)
        learner.average(sharing.sent, list(theirs.values()), ascend=params.duals)
        settled = learner.change < params.tolerance
        stop = params.votes_after(round_) and await vote.all_agree(settled)
        journal.log(node, round_, model)
        if stop:
            break
    return Trained(model, sharing, round_, settled)


async def train(node: Node, params: Params) -> Trained:
    learner = Learner(node.data.examples, params.width, params.penalty, params.coupling)
    with node.phase("train"):
        trained = await (improved if params.improved else paper)(node, params, learner)
        await learner.tally.pay(node)
    return trained


async def agent(node: Node, params: Params) -> dict[str, Any]:
    trained = await train(node, params)
    return {"keys": len(trained.model.ids), "rounds": trained.rounds, "settled": trained.settled}


def keys_sent(study: Study) -> list[set[int]] | None:
    """Return the start of ``journal.exchanges``'s account."""
    once = study.params.send_once or study.params.improved
    return [set() for _ in study.network.ids] if once else None


def load(study: Study, loads: Loads, shared: list[set[int]] | None = None) -> dict[str, Ints]:
    calls = journal.exchanges(study, "train", shared or keys_sent(study))
    return {"train": load_of(study, loads, "train", calls), **voting.load(study, loads, "train")}


def expected_calls(study: Study) -> int:
    params: Params = study.params
    return sum(1 + 2 * params.votes_after(n + 1) for n in range(params.rounds or 16))
