"""NDSVM, after Forero, Cano and Giannakis (2010): SVMs that agree on some shared points."""

import dataclasses
from dataclasses import dataclass

import numpy as np
from pydantic import Field

from wsncosim.algorithms import flops
from wsncosim.algorithms.interface import Study
from wsncosim.algorithms.numerics import rms
from wsncosim.algorithms.sparse_kernel import journal, problem, scoring
from wsncosim.algorithms.sparse_kernel.examples import Examples, Expansion, gaussian
from wsncosim.algorithms.sparse_kernel.params import Rounds, SvmParams
from wsncosim.algorithms.sparse_kernel.solvers import box_minimum
from wsncosim.algorithms.sparse_kernel.sources import Source
from wsncosim.arrays import Floats, Ints
from wsncosim.errors import InputError
from wsncosim.runtime.node import Node
from wsncosim.services.loads import Loads, Size

metrics = scoring.metrics
assumptions = (*problem.ASSUMPTIONS, "Nodes know the shared points, and the number of nodes.")

#: A node has converged if it differs from its neighbours by less than this, RMS.
SETTLED = 0.02
recurring_phases = ()


class Params(SvmParams):
    family = "ndsvm"

    shared_points: int = Field(30, ge=1, le=1000)
    coupling: float = Field(10.0, ge=1e-4, le=1e4)
    rounds: Rounds = 85


@dataclass(frozen=True)
class Share(problem.Share):
    points: Examples
    nodes: int


class LocalSvm:
    """Minimises |phi|^2 / 2 + cost * hinge loss + l'v + stiffness |v|^2 / 2 for changing l.

    The model is f = phi + b, and v holds phi at the shared points and then b. The optimal phi is
    an expansion over the node's examples and those points, found through the dual.
    """

    def __init__(
        self, own: Examples, points: Examples, sigma: float, cost: float, stiffness: float
    ) -> None:
        self._y, self._cost, self._stiffness = own.y, cost, stiffness
        self._terms = own.joined(points)
        self._cross = gaussian(points.x, own.x, sigma)
        self._among = gaussian(points.x, points.x, sigma)
        self._inverse = np.linalg.inv(np.eye(len(points)) + stiffness * self._among)
        self._spread = self._inverse @ self._cross
        kernel = gaussian(own.x, own.x, sigma) - stiffness * self._cross.T @ self._spread
        self._quadratic = np.outer(own.y, own.y) * (kernel + 1 / stiffness)
        self._duals: Floats = np.zeros(len(own))
        (size, features), shared, self.tally = own.x.shape, len(points), flops.Tally()
        work = flops.kernel(size + shared, size + shared, features) / 2 + flops.inverse(shared)
        held = (size + shared) * (size + shared + features)
        self.tally.add(work + 2 * size * shared * (size + shared), held)

    def solve(self, pull: Floats) -> tuple[Expansion, Floats]:
        """Return the model and its v, for l = ``pull``."""
        linear = 1 + self._y * (pull[:-1] @ self._spread + pull[-1] / self._stiffness)
        self._duals = box_minimum(self._quadratic, linear, self._cost, self._duals, self.tally)
        self.tally.add(6 * self._cross.size + 4 * self._among.size)
        on_own = self._y * self._duals
        on_points = -self._inverse @ pull[:-1] - self._stiffness * (self._spread @ on_own)
        bias = (on_own.sum() - pull[-1]) / self._stiffness
        model = Expansion.sparse(self._terms, np.concatenate([[bias], on_own, on_points]))
        return model, np.append(self._cross @ on_own + self._among @ on_points, bias)


async def agent(node: Node, params: Params) -> dict[str, int]:
    share: Share = node.data
    eta, degree = params.coupling, max(len(node.neighbors), 1)
    cost = share.nodes * params.penalty
    machine = LocalSvm(share.examples, share.points, params.width, cost, 2 * eta * degree)
    dual, pull = np.zeros((2, params.shared_points + 1))
    with node.phase("train"):
        for round_ in range(1, params.rounds + 1):
            model, exact = machine.solve(pull)
            await machine.tally.pay(node)
            heard = await node.exchange(exact.astype(np.float32))
            mine = exact.astype(np.float32).astype(float)
            # A neighbour that was not heard counts as agreeing.
            apart = sum((mine - theirs for theirs in heard.values()), 0 * mine)
            dual = dual + eta / 2 * apart
            pull = 2 * dual - eta * (2 * degree * mine - apart)
            journal.log(node, round_, model)
    return {"keys": len(model.ids), "settled": rms(apart) / degree < SETTLED}


def data(study: Study, source: Source) -> list[Share]:
    shares = problem.data(study, source)
    truth: problem.Problem = study.truth
    if truth.form.regression:
        raise InputError(f"ndsvm only classifies, but {truth.rows.origin} is a regression task.")
    count = study.params.shared_points
    x = study.rng.random((count, truth.form.features))
    points = Examples(len(truth.points) + np.arange(count), x, np.zeros(count))
    for shared in (points.ids, points.x, points.y):
        shared.flags.writeable = False
    study.truth = dataclasses.replace(truth, points=np.vstack([truth.points, x]))
    return [Share(share.examples, share.form, points, len(shares)) for share in shares]


def load(study: Study, loads: Loads) -> dict[str, Ints]:
    rounds = study.calls.get(("train", "exchange"), 0)
    return {"train": rounds * loads.exchange(Size.vector(study.params.shared_points + 1))}


def expected_calls(study: Study) -> int:
    return int(study.params.rounds)
