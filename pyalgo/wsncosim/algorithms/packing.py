"""Numbers in few bits, for the methods and for the collect baselines alike."""

import math
from functools import cache

import numpy as np
from numpy.typing import ArrayLike

from wsncosim.arrays import Array, Floats, Ints
from wsncosim.runtime.payload import read_varint, varint

MAX_HALF = 60_000


def quantise(values: ArrayLike, bits: int, low: ArrayLike = 0.0, high: ArrayLike = 1.0) -> Ints:
    """Return the nearest of 2**bits even levels from ``low`` to ``high``, numbered from 0.

    >>> quantise([0.0, 0.3, 7.0], bits=2).tolist()
    [0, 1, 3]
    """
    span = np.subtract(high, low, dtype=float)
    shares = np.subtract(values, low, dtype=float) / np.where(span > 0, span, np.inf)
    levels: Ints = np.rint(np.clip(shares, 0, 1) * (2**bits - 1)).astype(np.int64)
    return levels


def dequantise(levels: Array, bits: int, low: ArrayLike = 0.0, high: ArrayLike = 1.0) -> Floats:
    """Return the values that the levels of ``quantise`` stand for."""
    values: Floats = np.add(low, levels / (2**bits - 1) * np.subtract(high, low, dtype=float))
    return values


def pack_bits(*fields: tuple[ArrayLike, int]) -> bytes:
    """Return pairs of whole numbers and the bits for each, in order and padded only at the end.

    >>> pack_bits(([1, 0], 1), ([5, 2], 3))
    b'\\xaa'
    """
    digits = [
        np.asarray(numbers, dtype=np.int64).reshape(-1, 1) >> np.arange(bits)[::-1] & 1
        for numbers, bits in fields
    ]
    return np.packbits(np.concatenate(digits, axis=None)).tobytes()


class BitReader:
    """Reads the fields of ``pack_bits``, one after the other.

    >>> reader = BitReader(b'\\xaa')
    >>> reader.read(2, bits=1).tolist(), reader.read(2, bits=3).tolist()
    ([1, 0], [5, 2])
    """

    def __init__(self, data: bytes) -> None:
        self._digits = np.unpackbits(np.frombuffer(data, np.uint8))

    def read(self, count: int, bits: int) -> Ints:
        field, self._digits = np.split(self._digits, [count * bits])
        numbers: Ints = field.reshape(count, bits) @ (1 << np.arange(bits)[::-1])
        return numbers


def pack_signed(numbers: ArrayLike) -> bytes:
    """Return whole numbers as zigzag varints: a byte each from -64 to 63, two up to 8,191.

    >>> unpack_signed(pack_signed([0, -64, 64])).tolist(), len(pack_signed([0, -64, 64]))
    ([0, -64, 64], 4)
    """
    return b"".join(varint(2 * n if n >= 0 else -2 * n - 1) for n in np.ravel(numbers).tolist())


def unpack_signed(data: bytes) -> Ints:
    numbers, at = [], 0
    while at < len(data):
        code, at = read_varint(data, at)
        numbers.append(code >> 1 ^ -(code & 1))
    return np.array(numbers, dtype=np.int64)


def pack_symmetric(matrices: Floats) -> Floats:
    """Return the upper triangle of a symmetric matrix, or of each in a stack.

    >>> pack_symmetric(np.array([[4, 1], [1, 2]])).tolist()
    [4, 1, 2]
    """
    rows, columns, _ = _triangle(matrices.shape[-1])
    return matrices[..., rows, columns]


def unpack_symmetric(values: Floats, size: int | None = None) -> Floats:
    """Return the matrices, of ``size`` rows, that ``pack_symmetric`` turned into ``values``."""
    return values[..., _triangle(size or math.isqrt(2 * values.shape[-1]))[2]]


def unpack_triangular(values: Floats) -> Floats:
    """The same for matrices that were upper triangular."""
    return np.triu(unpack_symmetric(values))


def as_half(values: ArrayLike) -> Floats:
    """Return values in half precision, with those that would overflow at its limit."""
    return np.asarray(np.clip(values, -MAX_HALF, MAX_HALF), np.float16)


@cache
def _triangle(size: int) -> tuple[Ints, Ints, Ints]:
    rows, columns = np.triu_indices(size)
    places = np.zeros((size, size), dtype=np.intp)
    places[rows, columns] = places[columns, rows] = np.arange(len(rows))
    return rows, columns, places
