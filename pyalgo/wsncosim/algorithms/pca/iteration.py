"""The rounds that power and subspace iteration share: exchange, aggregate, feedback.

Each decision of the sink states where the iteration stands. So a node that missed one sits out a
round, and catches up with the next.
"""

import struct
from collections.abc import Awaitable, Callable
from enum import IntFlag
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from wsncosim.algorithms.flops import FLOAT_BYTES
from wsncosim.algorithms.pca.local import LocalRow
from wsncosim.algorithms.pca.params import Params
from wsncosim.algorithms.pca.rows import Learned, as_row
from wsncosim.algorithms.transfer import hand_in, make_up
from wsncosim.arrays import Floats
from wsncosim.data.ids import NodeId
from wsncosim.runtime.node import Node
from wsncosim.runtime.payload import Payload
from wsncosim.runtime.requests import Total

#: A round in which the count of contributions falls below this share of the last one is repeated.
QUORUM = 0.75
#: Under loss the sink gives up after this many times the rounds that it would need without.
PATIENCE = 3
_HEADER = struct.Struct("<HB")


class Order(IntFlag):
    """What the nodes are to do with a decision, and in the round after it."""

    #: Move on to the next iterate.
    UPDATE = 1
    #: Sum in double precision: a start vector is not normalised.
    WIDE = 2
    #: Also sum the products of the vectors found.
    CHECK = 4
    DONE = 8


class Decision(NamedTuple):
    order: Order
    #: How many components are complete.
    found: int
    values: Floats
    #: The multiple of the identity that is added to the matrix; None if it never is.
    shift: float | None

    def pack(self) -> Payload:
        shift = [] if self.shift is None else [self.shift]
        return _HEADER.pack(self.found, self.order), np.array([*self.values, *shift], np.float32)

    @classmethod
    def unpack(cls, payload: Payload, shifted: bool) -> "Decision":
        (found, order), values = _HEADER.unpack(payload[0]), payload[1].astype(float)
        if shifted:
            return cls(Order(order), found, values[:-1], values[-1])
        return cls(Order(order), found, values, None)


def as_record(values: ArrayLike, order: Order) -> Floats:
    return np.asarray(values, np.float64 if Order.WIDE in order else np.float32)


class Rounds:
    """One node's calls in an iteration. At the root, ``sink`` turns a sum into a decision."""

    def __init__(self, node: Node, sink: Callable[[Total], Decision], params: Params) -> None:
        self._node, self._sink, self._shifted = node, sink, params.shift > 0
        self._made: Payload = None
        self._got: Payload = None
        self._in_step, self._made_up = True, False
        self.over = False

    def exchange(self, value: Payload) -> Awaitable[dict[NodeId, Payload]]:
        return self._node.exchange(value if self._in_step else None)

    async def decide(self, record: Floats, flops: float, numbers: int) -> Decision | None:
        """Pay for the round's work, sum the records, and return the decision if it arrives."""
        node = self._node
        flops += len(record) * (1 + len(node.children))
        await node.compute(flops, memory_bytes=FLOAT_BYTES * (numbers + len(record)))
        if (total := await node.aggregate(record if self._in_step else None)) is not None:
            decision = self._sink(total)
            self._made, self.over = decision.pack(), Order.DONE in decision.order
        self._got = await node.feedback(self._made)
        self._in_step = self._got is not None
        if not self._in_step and not node.is_root:
            self.over = await node.rejoin() != "eigenvectors"
        if self.over and not self._in_step:
            await self._make_up()
        if self._got is None:
            return None
        decision = Decision.unpack(self._got, self._shifted)
        self.over |= Order.DONE in decision.order
        return decision

    async def upload(self, own: LocalRow, weights: Floats, numbers: int) -> Learned:
        """Send the sink this node's row of the components, which it needs to rebuild readings."""
        if not self._made_up:
            await self._make_up()
        with self._node.phase("upload"):
            row = None if self._got is None else as_row(own.mean, weights)
            return Learned(
                *await hand_in(self._node, row), {"train": own.stored, "eigenvectors": numbers}
            )

    async def _make_up(self) -> None:
        with self._node.phase("upload"):
            self._got, self._made_up = await make_up(self._node, self._got, self._made), True
