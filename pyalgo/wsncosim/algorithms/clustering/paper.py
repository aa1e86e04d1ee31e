"""RDiff K-Med and CE RDiff K-Med as published. Steps are numbered as in the paper's section 4.1."""

import numpy as np

from wsncosim.algorithms.clustering import estimators
from wsncosim.algorithms.clustering.classifier import Classifier
from wsncosim.algorithms.clustering.memory import Memory
from wsncosim.algorithms.clustering.params import Diffusion
from wsncosim.algorithms.clustering.stream import Result, Stream, record_labels, record_model
from wsncosim.algorithms.epochs import Epochs
from wsncosim.algorithms.flops import Tally
from wsncosim.arrays import Floats, Ints
from wsncosim.runtime.node import Node


async def agent(node: Node, params: Diffusion, shares_vectors: bool) -> Result:
    """Label a stream. A node that missed the alignment is silent until it hears a neighbour."""
    stream: Stream = node.data
    train, features, unaligned = params.train_samples, stream.vectors.shape[1], 0
    timer = Epochs(node, params.epoch_s)

    with node.phase("start"):
        await node.sense(train)
        await timer.until(train)
        vectors = stream.vectors[:train]
        classifier, labels, aligned = await _start(node, params, vectors)
        memory = Memory(classifier, params.scatter)
        memory.add(1, vectors, labels)
        if shares_vectors and train:
            await _share(node, memory, 1, vectors, labels, aligned)
        record_labels(node, train, labels, classifier)

    with node.phase("online"):
        for step in range(train + 1, stream.steps + 1):
            await timer.until(step)
            await node.sense()
            if shares_vectors and step > train + 1:  # 1. Share the previous vector.
                await _share(node, memory, step - 1, vectors, labels, aligned)
            own = memory.adapt(step - (params.window or step))  # 2. Adapt.
            heard = await node.exchange(memory.message() if aligned else None)  # 3. Exchange.
            others = np.array(list(heard.values()), dtype=float).reshape(-1, *own.shape)
            if heard and not aligned:
                order = estimators.alignment(others[0, :, :features], own[:, :features])
                own, aligned = memory.reorder(order), True
            combined = estimators.combine(own, others, features, params.alpha)  # 4. Combine.
            classifier, vectors = memory.classifier(combined), stream.vectors[step - 1 : step]
            labels = classifier.labels(vectors)  # 5. Classify.
            memory.add(step, vectors, labels)
            memory.tally.add(4 * others.size + classifier.flops(len(labels)))
            await memory.tally.pay(node)
            record_labels(node, step, labels, classifier)
            unaligned += 0 if aligned else len(labels)
        await timer.finish(stream.steps)
        record_model(node, classifier)
    return {"unaligned_labels": unaligned}


async def _start(node: Node, params: Diffusion, vectors: Floats) -> tuple[Classifier, Ints, bool]:
    """Cluster the first vectors, and number the classes as the root does, if its flood arrives."""
    stream: Stream = node.data
    if stream.known is not None:
        return stream.known, stream.known.labels(vectors), True
    tally = Tally()
    centres = estimators.k_medians(vectors, stream.classes, params.restarts, node.rng, tally=tally)
    await tally.pay(node)
    reference = await node.feedback(centres.astype(np.float32).ravel())
    if reference is not None and not node.is_root:
        greedy = params.alignment == "greedy"
        order = estimators.alignment(reference.reshape(centres.shape), centres, greedy=greedy)
        centres = centres[order]
    labels = estimators.l1_distances(centres, vectors).argmin(axis=0)
    return Classifier.euclidean(centres), labels, node.is_root or reference is not None


async def _share(
    node: Node, memory: Memory, first_step: int, vectors: Floats, labels: Ints, aligned: bool
) -> None:
    """Exchange labelled vectors of consecutive steps, and store the neighbours'."""
    message = (vectors.astype(np.float32).ravel(), labels.astype(np.uint8))
    heard = await node.exchange(message if aligned and len(labels) else None)
    if aligned:
        for values, their_labels in heard.values():
            memory.add(first_step, values.reshape(len(their_labels), -1), their_labels)
