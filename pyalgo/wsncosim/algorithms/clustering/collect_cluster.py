"""``collect-cluster``: all vectors go to the sink, which labels them at the end."""

import numpy as np

from wsncosim.algorithms.calls import collects, load_of
from wsncosim.algorithms.clustering import at_the_sink, diffusion, scoring, sources
from wsncosim.algorithms.clustering.at_the_sink import pack_vectors, unpack_vectors
from wsncosim.algorithms.clustering.params import AtTheSink
from wsncosim.algorithms.clustering.stream import Stream, record_labels, record_model
from wsncosim.algorithms.flops import FLOAT_BYTES
from wsncosim.algorithms.interface import Study
from wsncosim.arrays import Ints
from wsncosim.runtime.node import Node
from wsncosim.services.loads import Loads

data, metrics = sources.streams, scoring.score_stream
assumptions = (*diffusion.ASSUMPTIONS, "The labels and the model stay at the sink.")
recurring_phases = ()


async def agent(node: Node, params: AtTheSink) -> None:
    stream: Stream = node.data
    with node.phase("collect"):
        await node.sense(len(stream.vectors))
        await node.sleep_until(stream.steps * params.epoch_s, radio_off=True)
        size = stream.vectors.size
        await node.compute(at_the_sink.PACKING_FLOPS * size, memory_bytes=FLOAT_BYTES * size)
        if arrived := await node.collect(pack_vectors(stream.vectors, params.bits)):
            features = stream.vectors.shape[1]
            vectors = {
                id_: unpack_vectors(own, features, params.bits) for id_, own in arrived.items()
            }
            classes = await at_the_sink.fit(node, np.vstack(list(vectors.values())), params)
            classifier = at_the_sink.classifier_of(classes)
            for id_, own in vectors.items():
                record_labels(
                    node, stream.steps, classifier.labels(own), classifier, owner=str(id_)
                )
                record_model(node, classifier, owner=str(id_))


def expected_calls(study: Study) -> int:
    return 1


def load(study: Study, loads: Loads) -> dict[str, Ints]:
    sent = ([(range(0), pack_vectors(own, study.params.bits))] for own in study.truth.vectors)
    return {"collect": load_of(study, loads, "collect", collects(sent))}
