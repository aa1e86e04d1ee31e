"""``refit``: the sink fits the classes anew, ever more rarely, and the nodes label on arrival."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from wsncosim.algorithms.calls import collects, load_of
from wsncosim.algorithms.clustering import at_the_sink, diffusion, scoring, sources
from wsncosim.algorithms.clustering.at_the_sink import classifier_of, pack_vectors, unpack_vectors
from wsncosim.algorithms.clustering.mixture import find_classes, search_flops
from wsncosim.algorithms.clustering.moments import Moments, row_length
from wsncosim.algorithms.clustering.params import Refit
from wsncosim.algorithms.clustering.stream import Stream, record_labels, record_model
from wsncosim.algorithms.epochs import Epochs
from wsncosim.algorithms.flops import FLOAT_BYTES
from wsncosim.algorithms.interface import Study
from wsncosim.arrays import Floats, Ints
from wsncosim.runtime.node import Node
from wsncosim.services.loads import Loads, Size

data, metrics, assumptions = sources.streams, scoring.score_stream, diffusion.ASSUMPTIONS
#: Its reports grow ever rarer.
recurring_phases = ()


def reports(vectors: Floats, steps: int, params: Refit) -> Iterator[tuple[range, bytes | None]]:
    """Yield the time steps that each report covers, and an even sample of their vectors."""
    start, stop = 0, params.train_samples
    while stop < steps:
        new = vectors[start:stop]
        count = min(len(new), params.report if start else len(new))
        yield (
            range(start, stop),
            pack_vectors(new[np.arange(count) * len(new) // max(count, 1)], params.bits),
        )
        start, stop = stop, max(int(stop * params.growth), stop + 1)


async def agent(node: Node, params: Refit) -> dict[str, Any]:
    stream: Stream = node.data
    vectors, features, timer = stream.vectors, stream.vectors.shape[1], Epochs(node, params.epoch_s)
    due = {steps.stop: report for steps, report in reports(vectors, stream.steps, params)}
    store, classifier, aligned, labelled, unaligned = vectors[:0], None, False, 0, 0
    with node.phase("online"):
        for step in range(params.train_samples, stream.steps + 1):
            await timer.sense(range(labelled + 1, step + 1))
            new, labelled, before = vectors[labelled:step], step, classifier
            if step in due:
                await node.compute(at_the_sink.PACKING_FLOPS * len(due[step] or b""))
                arrived, message = await node.collect(due[step]) or {}, None  # 1. Report.
                store = np.vstack(
                    [
                        store,
                        *(unpack_vectors(own, features, params.bits) for own in arrived.values()),
                    ]
                )
                if arrived:
                    classes = await at_the_sink.fit(node, store, params)  # 2. Fit.
                    if classifier and aligned:  # 3. Keep the numbering.
                        order = scoring.best_matching(
                            classifier.labels(store),
                            classifier_of(classes).labels(store),
                            stream.classes,
                        )
                        order[order < 0] = np.setdiff1d(range(stream.classes), order)
                        classes = Moments(*(part[order] for part in classes))
                    message = at_the_sink.pack_classes(classes)
                flooded = await node.feedback(message)
                if (message := message if flooded is None else flooded) is not None:
                    classifier, aligned = classifier_of(at_the_sink.unpack_classes(message)), True
            if classifier is None:
                own = new if len(new) else np.zeros((1, features))
                await node.compute(search_flops(own, stream.classes, params.spares))
                found = find_classes(own, stream.classes, params.spares, node.rng)
                classifier = classifier_of(found.weighing(len(own)))
            # 4. Label, by the model that the node had when the vector came.
            held = FLOAT_BYTES * (params.report * features + classifier.scatters.size)
            await node.compute(classifier.flops(len(new)), memory_bytes=held)
            record_labels(node, step, (before or classifier).labels(new), classifier)
            unaligned += len(new) * (not aligned and before is not None)
        await timer.finish(stream.steps)
        assert classifier
        record_model(node, classifier)
    return {"unaligned_labels": unaligned}


def expected_calls(study: Study) -> int:
    return 2 * len(list(reports(study.truth.vectors[0], study.truth.steps, study.params)))


def load(study: Study, loads: Loads) -> dict[str, Ints]:
    """A D and an F operation for each report."""
    truth = study.truth
    calls = list(collects(reports(own, truth.steps, study.params) for own in truth.vectors))
    rows = np.zeros(truth.classes * row_length(truth.features), np.float16)
    flood = "feedback", Size.of((np.zeros(2 * truth.features, np.float32), rows))
    return {"online": load_of(study, loads, "online", calls + [flood] * len(calls))}
