"""Power iteration with deflation: the paper's Algorithms 2 and 3.

The tests for convergence and sign ride on the next round's sums, so a component that takes t
iterations takes t + 1 rounds.
"""

import math

import numpy as np

from wsncosim.algorithms.epochs import Epochs
from wsncosim.algorithms.packing import pack_symmetric, unpack_symmetric
from wsncosim.algorithms.pca import local, maths
from wsncosim.algorithms.pca.iteration import PATIENCE, QUORUM, Decision, Order, Rounds, as_record
from wsncosim.algorithms.pca.params import Params
from wsncosim.algorithms.pca.rows import Learned, numbers_in
from wsncosim.arrays import Floats
from wsncosim.data.ids import NodeId
from wsncosim.runtime.node import Node
from wsncosim.runtime.requests import Total

_NOTHING = np.zeros(0)


async def learn(node: Node, params: Params, timer: Epochs) -> Learned:
    """Node i's side. The comments number the lines of Algorithm 3."""
    own = await local.train(node, params, timer)  # Row i of C.
    rounds = Rounds(node, Sink(node, params).decide, params)
    w, v = _NOTHING, own.diagonal  # 3. Start from C[i, i].
    order, shift, change, sign = Order.WIDE, 0.0, 0.0, 0.0
    with node.phase("eigenvectors"):
        while not rounds.over:
            heard = await rounds.exchange(np.float32(v))  # 5. Get the neighbours' values.
            around = float(own.around(heard, 0.0))
            u = around + (own.diagonal + shift) * v  # 6. (C v)[i].
            record = [change, sign, u * u, *(u * w).tolist()]
            if Order.CHECK in order:
                record += pack_symmetric(np.outer(w, w)).tolist()
            # 7, 8. Sum the norm and the products with the vectors found, and feed them back.
            work = 2 * (len(own.entries) + len(w)) + 10
            decision = await rounds.decide(as_record(record, order), work, numbers_in(own, w))
            if decision is None:
                continue
            order, shift = decision.order, decision.shift or 0.0
            if new := decision.found - len(w):  # 10, 11. Converged: keep it, and start anew.
                w, v, own.earlier = np.array([*w, v, *[0.0] * (new - 1)]), own.diagonal, {}
                node.record(found=len(w))
            if Order.UPDATE in order:  # 9. Deflate and normalise.
                u, before = around + (own.diagonal + shift) * v, v
                v = float((u - decision.values[1:] @ w) / decision.values[0])
                change, sign = (v - before) ** 2, np.sign(v * before)
    return await rounds.upload(own, w, numbers_in(own, w))


class Sink:
    """Turns each round's sums into a decision.

    The vectors found are orthonormal only over the nodes that were summed. When those change, the
    sink has W'W measured anew and deflates by least squares.
    """

    def __init__(self, node: Node, params: Params) -> None:
        self._node, self._params = node, params
        self._rounds_left = PATIENCE * params.components * (params.max_iterations + 1)
        self._found = self._steps = self._count = 0
        self._gram: Floats = np.eye(0)
        self._missing: tuple[NodeId, ...] = ()
        self._check = False
        self._shift = 0.0
        #: The length of the last deflated product; zero if that was lost in rounding.
        self._norm = 0.0

    def decide(self, total: Total) -> Decision:
        params, found, checked = self._params, self._found, self._check
        changed, quorate = total.missing != self._missing, total.count >= QUORUM * self._count
        self._missing, self._count, self._check = total.missing, total.count, changed
        self._rounds_left -= 1
        if self._rounds_left < 0:
            self._node.record(iterations=self._steps, outcome="given up")
            return self._decision(Order.DONE)
        if total.value is None or not quorate or (changed and found and not checked):
            self._check = True
            # If nobody answers, the last update may have reached nobody.
            self._steps -= total.value is None and self._steps > 0
            return self._decision(Order(0))

        sums = total.value.astype(float)
        (change, signs, square), overlaps = sums[:3], sums[3 : 3 + found]
        if checked:
            self._gram = unpack_symmetric(sums[3 + found :])
        converged = self._steps > 1 and change <= params.tolerance**2
        if converged or self._steps >= params.max_iterations or not square:
            return self._finish(math.copysign(self._norm, signs) if square else 0.0, converged)
        fitted = np.linalg.lstsq(self._gram, overlaps, maths.RESOLUTION)[0] if found else overlaps
        rest, least = square - overlaps @ fitted, maths.RESOLUTION * square
        self._norm = math.sqrt(rest) if rest > least else 0.0
        self._steps += 1
        return self._decision(Order.UPDATE, np.append(self._norm or math.sqrt(least), fitted))

    def _finish(self, shifted: float, converged: bool) -> Decision:
        params, eigenvalue = self._params, shifted - self._shift
        outcome = "converged" if converged else "not converged"
        if not shifted:
            outcome, eigenvalue = "no variance", 0.0
        elif eigenvalue <= 0 and params.negative_stop:
            outcome = "negative"
        self._node.record(iterations=self._steps, eigenvalue=eigenvalue, outcome=outcome)
        if outcome in ("no variance", "negative"):
            return self._decision(Order.DONE)
        if not self._found:
            self._shift = params.shift * abs(eigenvalue)
        self._found, self._steps = self._found + 1, 0
        self._gram = np.pad(self._gram, (0, 1))
        self._gram[-1, -1] = 1
        return self._decision(Order.DONE if self._found == params.components else Order(0))

    def _decision(self, order: Order, values: Floats = _NOTHING) -> Decision:
        # Under loss some nodes may still hold their start vector.
        order |= Order.WIDE * (not self._steps or self._check) | Order.CHECK * self._check
        return Decision(order, self._found, values, self._shift if self._params.shift else None)
