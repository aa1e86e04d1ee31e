"""The operations of common steps, for ``node.compute``. A sum or a product is one."""

from collections.abc import Awaitable

from wsncosim.runtime.node import Node

#: An exponential, a logarithm or a root, in software.
EXP = 30
#: A median by selection, for each value.
MEDIAN = 3
#: A mote holds its numbers in single precision.
FLOAT_BYTES = 4


def kernel(rows: int, columns: int, features: int) -> float:
    """A Gaussian kernel matrix."""
    return rows * columns * (2 * features + 4 + EXP)


def solve(size: int) -> float:
    """A linear system, by elimination."""
    return 2 * size**3 / 3 + 2 * size**2


def inverse(size: int) -> float:
    return 2 * size**3


def eigenpairs(size: int) -> float:
    """All of a symmetric matrix's."""
    return 9 * size**3


class Tally:
    """Counts work whose amount shows only as it is done, until an agent pays for it."""

    def __init__(self) -> None:
        self.flops = 0.0
        #: The most numbers that were held at once.
        self.numbers = 0

    def add(self, flops: float, numbers: int = 0) -> None:
        self.flops, self.numbers = self.flops + flops, max(self.numbers, numbers)

    def pay(self, node: Node, *, sink: bool = False) -> Awaitable[None]:
        flops, self.flops = self.flops, 0.0
        return node.compute(flops, memory_bytes=FLOAT_BYTES * self.numbers, sink=sink)
