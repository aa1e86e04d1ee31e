"""Subspace iteration: all components at once, with V <- C V R^-1 where (C V)'(C V) = R'R.

A last round, without a product, scales each row and makes the columns orthonormal.
"""

import math

import numpy as np

from wsncosim.algorithms.epochs import Epochs
from wsncosim.algorithms.packing import pack_symmetric, unpack_symmetric, unpack_triangular
from wsncosim.algorithms.pca import local, maths
from wsncosim.algorithms.pca.iteration import PATIENCE, QUORUM, Decision, Order, Rounds, as_record
from wsncosim.algorithms.pca.params import Params
from wsncosim.algorithms.pca.rows import Learned, numbers_in
from wsncosim.arrays import Floats
from wsncosim.runtime.node import Node
from wsncosim.runtime.requests import Total


async def learn(node: Node, params: Params, timer: Epochs) -> Learned:
    """Node i's side, with its rows of V and of C V."""
    own = await local.train(node, params, timer)  # Row i of C.
    rounds = Rounds(node, Sink(node, params).decide, params)
    v = np.append(own.diagonal, node.rng.normal(size=params.components - 1))
    w, order, shift = np.zeros(0), Order.WIDE, 0.0
    work = len(v) * (2 * len(own.entries) + 2 + len(v))
    with node.phase("eigenvectors"):
        while not rounds.over:
            last = Order.CHECK in order
            heard = await rounds.exchange(None if last else v.astype(np.float32))  # 1. Exchange.
            product = own.around(heard, 0 * v) + (own.diagonal + shift) * v  # 2. (C V)[i].
            y = own.scale * v if last else product
            record = as_record(pack_symmetric(np.outer(y, y)), order)
            # 3. Sum Y'Y, and feed back the inverse of its Cholesky factor.
            if decision := await rounds.decide(record, work, numbers_in(own, v, product)):
                order, shift = decision.order, decision.shift or 0.0
                if Order.UPDATE in order:  # 4. Orthonormalise.
                    v = product @ unpack_triangular(decision.values)
                elif decision.found:
                    w = own.scale * v @ unpack_triangular(decision.values)
                    node.record(found=len(w))
    return await rounds.upload(own, w, numbers_in(own, v, product, w))


class Sink:
    """Factors each round's sums. It stops when the mean logarithm of R's diagonal settles."""

    def __init__(self, node: Node, params: Params) -> None:
        self._node, self._params = node, params
        self._rounds_left = PATIENCE * (params.max_iterations + 1)
        self._steps = self._count = 0
        self._growth, self._shift = math.inf, 0.0
        self._outcome: str | None = None

    def decide(self, total: Total) -> Decision:
        params, quorate = self._params, total.count >= max(QUORUM * self._count, 1)
        self._count = total.count
        self._rounds_left -= 1
        if not quorate and self._rounds_left >= 0:
            return self._decision(Order.WIDE, 0, np.eye(0))
        gram = unpack_symmetric(total.value.astype(float)) if quorate else np.eye(params.components)
        mixing = maths.inverse_cholesky(gram)
        if self._outcome or self._rounds_left < 0:
            self._node.record(iterations=self._steps, outcome=self._outcome or "given up")
            if not self._outcome:
                mixing = np.eye(params.components)
            return self._decision(Order.DONE, params.components, mixing)

        self._steps += 1
        if self._steps == 2:
            self._shift = params.shift * math.sqrt(gram[0, 0])
        before, self._growth = self._growth, -float(np.log(mixing.diagonal()).mean())
        if self._steps > 3 and abs(self._growth - before) < params.tolerance:
            self._outcome = "converged"
        elif self._steps >= params.max_iterations:
            self._outcome = "not converged"
        return self._decision(Order.UPDATE, 0, mixing)

    def _decision(self, order: Order, found: int, mixing: Floats) -> Decision:
        order |= Order.CHECK * bool(self._outcome)
        shift = self._shift if self._params.shift else None
        return Decision(order, found, pack_symmetric(mixing), shift)
