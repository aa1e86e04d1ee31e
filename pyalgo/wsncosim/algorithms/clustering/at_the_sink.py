"""Vectors in few bits, and the classes that the sink finds in them."""

import numpy as np

from wsncosim.algorithms.clustering.classifier import Classifier
from wsncosim.algorithms.clustering.mixture import find_classes, search_flops
from wsncosim.algorithms.clustering.moments import Learner, Moments
from wsncosim.algorithms.clustering.params import AtTheSink
from wsncosim.algorithms.packing import BitReader, dequantise, pack_bits, quantise
from wsncosim.arrays import Floats
from wsncosim.runtime.node import Node
from wsncosim.runtime.payload import read_varint, varint

#: To find a value's range, and to round it.
PACKING_FLOPS = 5
_MOST_HALF = 60_000


def pack_vectors(vectors: Floats, bits: int) -> bytes | None:
    """Return the count, each feature's range in half precision, and the values within it."""
    if not len(vectors):
        return None
    ends = np.array([vectors.min(axis=0), vectors.max(axis=0)]).clip(-_MOST_HALF, _MOST_HALF)
    low, high = ends = ends.astype(np.float16)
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
