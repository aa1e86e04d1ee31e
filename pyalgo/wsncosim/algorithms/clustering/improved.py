"""The improved variant: one robust start for the whole network, then sparse diffusion.

The sink finds the classes in a bounded pool of everyone's first vectors and floods them. From then
on each node labels and learns on its own, and now and then averages with its neighbours.
"""

from functools import partial

import numpy as np

from wsncosim.algorithms.clustering import estimators
from wsncosim.algorithms.clustering.classifier import Classifier
from wsncosim.algorithms.clustering.mixture import find_classes, search_flops
from wsncosim.algorithms.clustering.moments import Learner, Moments
from wsncosim.algorithms.clustering.params import Diffusion
from wsncosim.algorithms.clustering.stream import Result, Stream, record_labels, record_model
from wsncosim.algorithms.epochs import Epochs
from wsncosim.algorithms.flops import FLOAT_BYTES
from wsncosim.arrays import Floats
from wsncosim.runtime.node import Node
from wsncosim.runtime.requests import Total

#: The number of vectors that a sample was drawn from, and the sample in random order.
Sample = tuple[np.uint32, Floats]
#: Known class parameters weigh as much as this many vectors of each class at each node.
KNOWN_WEIGHT = 2.0
#: How often the network tries to pool its vectors and flood the classes.
ATTEMPTS = 4


async def agent(node: Node, params: Diffusion) -> Result:
    """Label a stream. A node that missed the flood is silent until it can copy a neighbour."""
    stream: Stream = node.data
    train, features, unaligned = params.train_samples, stream.vectors.shape[1], 0
    timer = Epochs(node, params.epoch_s)

    with node.phase("start"):
        await node.sense(train)
        await timer.until(train)
        first = stream.vectors[:train]
        start, aligned, pooled = await _start(node, params, first)
        learner = Learner(start, params.window)
        record_labels(node, train, learner.classifier.labels(first), learner.classifier)

    with node.phase("online"):
        for step in range(train + 1, stream.steps + 1):
            if (step - train - 1) % params.exchange_every == 0:
                heard = await node.exchange(learner.moments.message() if aligned else None)
                others = [Moments.read(message, features) for message in heard.values()]
                if others and not aligned:
                    learner, aligned = Learner(others.pop(), params.window), True
                learner.combine(others)
                await node.compute(5 * (len(others) + 1) * learner.moments.covariances.size)
            await timer.until(step)
            await node.sense()
            held = FLOAT_BYTES * learner.moments.covariances.size * (2 + len(node.neighbors))
            await node.compute(2 * learner.classifier.flops(1) + 3 * features**2, memory_bytes=held)
            vectors = stream.vectors[step - 1 : step]
            labels = learner.classifier.labels(vectors)
            record_labels(node, step, labels, learner.classifier)
            if len(labels):
                learner.adapt(vectors[0], labels[0])
                unaligned += not aligned
        await timer.finish(stream.steps)
        record_model(node, learner.classifier)
    return {"unaligned_labels": unaligned, **({"pooled": pooled} if node.is_root else {})}


async def _start(node: Node, params: Diffusion, first: Floats) -> tuple[Moments, bool, int]:
    """Return the classes, whether they are the network's, and at the root the vectors behind them.

    While most of the pool or the whole flood is lost, all try again. A node that is left without
    the flood finds classes in its own vectors, and the root's are then the network's.
    """
    stream: Stream = node.data
    if stream.known is not None:
        return _from_known(stream.known), True, 0

    def classes_in(vectors: Floats, nodes: int) -> Moments:
        vectors = vectors.astype(float) if len(vectors) else np.zeros((1, first.shape[1]))
        found = find_classes(vectors, stream.classes, params.spares, node.rng)
        return found.weighing(len(vectors) / nodes)

    sample = np.uint32(len(first)), node.rng.permutation(first)[: params.pool].astype(np.float32)
    best = Total((np.uint32(0), first[:0]), 0, ())
    for attempts_left in reversed(range(ATTEMPTS)):
        total = await node.aggregate(sample, merge=partial(merge_samples, most=params.pool))
        message = None
        if total is not None:
            best = total if total.count > best.count else best
            enough = best.count > len(best.missing) or len(best.value[1]) == params.pool
            if best.count and (enough or not attempts_left):
                await node.compute(
                    search_flops(best.value[1], stream.classes, params.spares), sink=True
                )
                message = classes_in(best.value[1], best.count).message()
        message = await node.feedback(message)
        if message is not None:
            return Moments.read(message, first.shape[1]), True, int(best.value[0])
        if not node.is_root and await node.rejoin() != "start":
            break
    await node.compute(search_flops(first, stream.classes, params.spares))
    return classes_in(first, 1), node.is_root, len(first)


def _from_known(known: Classifier) -> Moments:
    covariances = Classifier(known.centres, known.scatters + estimators.RIDGE).matrices()
    return Moments(np.full(len(covariances), KNOWN_WEIGHT), known.centres, covariances)


def merge_samples(one: Sample, other: Sample, most: int) -> Sample:
    """Return at most ``most`` vectors, in which both samples have their fair and even share."""
    (count, vectors), (other_count, other_vectors) = one, other
    total = int(count) + int(other_count)
    if total > most:
        taken = round(most * int(count) / total)
        vectors, other_vectors = _spaced(vectors, taken), _spaced(other_vectors, most - taken)
    return np.uint32(total), np.concatenate([vectors, other_vectors])


def _spaced(vectors: Floats, count: int) -> Floats:
    return vectors[(2 * np.arange(count) + 1) * len(vectors) // max(2 * count, 1)]
