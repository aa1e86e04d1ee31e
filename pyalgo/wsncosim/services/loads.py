"""The packet load of each service in closed form, on a lossless network.

A node's load is the packets it sends plus those it receives as an addressee. With one scalar a
packet, D, A and F are those of Le Borgne, Raybaud and Bontempi (2008); the other forms are ours.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from wsncosim.arrays import Ints
from wsncosim.errors import InputError
from wsncosim.runtime.payload import Payload, encode, varint
from wsncosim.services.bundles import NODE_BYTES
from wsncosim.timing import frame_count
from wsncosim.topology.graphs import Graph
from wsncosim.topology.tree import Tree


class Size(NamedTuple):
    """The size of a payload, which is all that its load depends on.

    >>> Size.of(np.float32(1)), Size.vector(10)
    (Size(bytes=5, scalars=1), Size(bytes=41, scalars=10))
    """

    bytes: int
    scalars: int

    @classmethod
    def of(cls, payload: Payload) -> "Size":
        data, scalars = encode(payload)
        return cls(len(data), scalars)

    @classmethod
    def vector(cls, length: int, dtype: DTypeLike = np.float32) -> "Size":
        return cls(1 + length * np.dtype(dtype).itemsize, length)


#: One size for all nodes, or one for each in the network's order, with None for silence.
Sizes = Size | Sequence[Size | None]


class Loads:
    """The loads of single calls on one graph and tree, as arrays in the network's node order.

    A load is packets sent plus packets received. Each method takes one ``Size`` for all nodes, or
    one for each with None for silence. An algorithm's ``load`` is given this object.

    >>> async def agent(node):
    ...     await node.exchange(1.0)
    ...     await node.collect(1.0)
    >>> def load(study, loads):
    ...     return loads.exchange(Size.of(1.0)) + loads.collect(Size.of(1.0))
    >>> wsncosim.run(line, agent=agent, load=load).nodes["model_packets"].tolist()
    [4.0, 5.0, 3.0]
    """

    def __init__(self, graph: Graph, tree: Tree | None, packing: str, wired: bool = False) -> None:
        self.graph = graph
        self.packing = packing
        self._tree = tree
        #: Whether the hop between the root and the sink takes no packets.
        self._wired = wired
        #: The number of neighbours of each node.
        self.degrees: Ints = np.array([len(others) for others in graph])
        self._others = np.array([other for others in graph for other in others], dtype=np.int64)
        self._owners = np.repeat(np.arange(len(graph)), self.degrees)

    @property
    def tree(self) -> Tree:
        if self._tree is None:
            raise InputError('This load model needs a routing tree, but radio.tree is "none".')
        return self._tree

    def packets(self, size: Size | None) -> int:
        """Return the number of packets in one message."""
        return frame_count(*size, self.packing) if size else 0

    def broadcast(self, sizes: Sizes) -> Ints:
        """Every node broadcasts once: its own packets, and those of each neighbour."""
        sent: Ints = np.array([self.packets(size) for size in self._each(sizes)])
        return sent + np.bincount(self._owners, sent[self._others], len(sent)).astype(np.int64)

    def exchange(self, sizes: Sizes) -> Ints:
        """As ``broadcast``, but a node without neighbours sends nothing."""
        return self.broadcast(sizes) * (self.degrees > 0)

    def turns(self, updates: Sizes, answer: Size | None = None) -> Ints:
        """One update from each node and, with ``answer``, a query that all neighbours answer."""
        if answer is None:
            return self.exchange(updates)
        asking = self.exchange(Size.of(None)) + 2 * self.degrees * self.packets(answer)
        return self.exchange(updates) + asking

    def collect(self, rows: Sizes) -> Ints:
        """D: with R nodes in a subtree and a scalar each, its top node has a load of 2 R - 1."""
        groups: list[dict[Size, int]] = [{size: 1} if size else {} for size in self._each(rows)]
        sent = np.zeros(len(self.graph), dtype=np.int64)
        for level in reversed(self.tree.levels):
            for node in level:
                mine = groups[node]
                for child in self.tree.children[node]:
                    for size, count in groups[child].items():
                        mine[size] = mine.get(size, 0) + count
                if mine:
                    total = sum(_section_bytes(size, count) for size, count in mine.items())
                    scalars = sum(size.scalars * count for size, count in mine.items())
                    sent[node] = self.packets(Size(total, scalars))
        return self._along_tree(sent)

    def scatter(self, rows: Sizes) -> Ints:
        """The messages of ``collect``, sent the other way."""
        return self.collect(rows)

    def aggregate(self, records: Sizes) -> Ints:
        """A: with C children and q scalars, a load of q (C + 1). Sizes are of merged records."""
        sent = [
            self.packets(size and Size(size.bytes + 1, size.scalars))
            for size in self._each(records)
        ]
        return self._along_tree(np.array(sent) * (self.tree.sizes > 0))

    def feedback(self, value: Size) -> Ints:
        """F: each packet is received by every node, and sent by all but the leaves."""
        return self.packets(value) * (np.minimum(self.tree.sizes, 2) - self._at_wire)

    def _each(self, sizes: Sizes) -> Sequence[Size | None]:
        return [sizes] * len(self.graph) if isinstance(sizes, Size) else sizes

    def _along_tree(self, sent: Ints) -> Ints:
        """Add to what each node sends to its parent what its children send to it."""
        parents = np.array(self.tree.parents)
        received = np.bincount(parents[parents >= 0], sent[parents >= 0], len(sent))
        return np.asarray(sent * (1 - self._at_wire) + received.astype(np.int64))

    @property
    def _at_wire(self) -> Ints:
        return np.asarray((np.arange(len(self.graph)) == self.tree.root) * self._wired, np.int64)


def _section_bytes(row: Size, count: int) -> int:
    return len(varint(count) + varint(row.bytes - 1)) + 1 + count * (NODE_BYTES + row.bytes - 1)
