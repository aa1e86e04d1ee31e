"""Vectors in few bits, and the classes that the sink finds in them."""

import numpy as np

from wsncosim.algorithms.clustering.classifier import Classifier
from wsncosim.algorithms.clustering.mixture import find_classes, search_flops
from wsncosim.algorithms.clustering.moments import Learner, Moments, row_length
from wsncosim.algorithms.clustering.params import AtTheSink
from wsncosim.algorithms.packing import (
    BitReader,
    as_half,
    dequantise,
    pack_bits,
    pack_symmetric,
    quantise,
    unpack_triangular,
)
from wsncosim.arrays import Floats
from wsncosim.runtime.node import Node
from wsncosim.runtime.payload import Payload, read_varint, varint

#: To find a value's range, and to round it.
PACKING_FLOPS = 5
_OUTWARDS = np.array([[-np.inf], [np.inf]], np.float16)
#: The least spread of a flooded class along any axis, in units of all classes' extent.
_LEAST_SPREAD = 1e-4


def pack_vectors(vectors: Floats, bits: int) -> bytes | None:
    """Return the count, each feature's range in half precision, and the values within it."""
    if not len(vectors):
        return None
    ends = as_half([vectors.min(axis=0), vectors.max(axis=0)])
    inside = (ends - [vectors.min(axis=0), vectors.max(axis=0)]) * [[1], [-1]] > 0
    low, high = ends = np.where(inside, np.nextafter(ends, _OUTWARDS), ends)
    return (
        varint(len(vectors))
        + ends.tobytes()
        + pack_bits((quantise(vectors, bits, low, high), bits))
    )


def unpack_vectors(message: bytes, features: int, bits: int) -> Floats:
    count, at = read_varint(message, 0)
    low, high = np.frombuffer(message, np.float16, 2 * features, at).reshape(2, -1)
    levels = BitReader(message[at + 4 * features :]).read(count * features, bits)
    return dequantise(levels.reshape(count, features), bits, low, high)


def pack_classes(classes: Moments) -> Payload:
    """Return each feature's origin and unit, and in those the classes in half precision.

    A covariance travels as its Cholesky factor, so that rounding cannot make it indefinite.
    """
    counts, means, covariances = classes
    origin = means.mean(axis=0).astype(np.float32)
    extent = np.abs(means - origin) + np.sqrt(np.einsum("kii->ki", covariances))
    unit = extent.max(axis=0).astype(np.float32)
    scaled = covariances / unit / unit[:, None] + _LEAST_SPREAD**2 * np.eye(len(unit))
    factors = pack_symmetric(np.linalg.cholesky(scaled).swapaxes(1, 2))
    rows = np.column_stack([counts, (means - origin) / unit, factors])
    return np.append(origin, unit), as_half(rows).ravel()


def unpack_classes(message: Payload) -> Moments:
    origin, unit = message[0].astype(float).reshape(2, -1)
    rows = message[1].astype(float).reshape(-1, row_length(len(unit)))
    factors = unpack_triangular(rows[:, 1 + len(unit) :]) * unit
    means = origin + unit * rows[:, 1 : 1 + len(unit)]
    return Moments(rows[:, 0], means, factors.swapaxes(1, 2) @ factors)


def classifier_of(classes: Moments) -> Classifier:
    return Learner(classes, None).classifier


async def fit(node: Node, store: Floats, params: AtTheSink) -> Moments:
    """Return, of several fits to a random pool, the one whose labels agree best with the rest."""
    from sklearn.metrics import adjusted_rand_score

    pool, count = node.rng.permutation(store)[: params.pool], node.data.classes
    await node.compute(params.fits * search_flops(pool, count, params.spares), sink=True)
    fits = [
        find_classes(pool, count, params.spares, node.rng).weighing(len(pool))
        for _ in range(params.fits)
    ]
    labels = [classifier_of(each).labels(pool) for each in fits]
    agreement = [sum(adjusted_rand_score(own, other) for other in labels) for own in labels]
    return fits[int(np.argmax(agreement))]
