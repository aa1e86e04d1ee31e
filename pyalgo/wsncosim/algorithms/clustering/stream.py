"""A node's stream of vectors, and how an agent puts its labels and its model on record."""

import time
import types
from collections.abc import Coroutine, Generator
from contextlib import closing
from typing import Any, NamedTuple

import numpy as np

from wsncosim.algorithms.clustering.classifier import Classifier
from wsncosim.arrays import Floats, Ints
from wsncosim.runtime.node import Node

Result = dict[str, Any]


class Stream(NamedTuple):
    """``node.data``. Vector n, counted from 1, arrives at time step n."""

    vectors: Floats
    #: The length of the network's longest stream.
    steps: int
    classes: int
    #: Centres and variances that are known beforehand.
    known: Classifier | None


def record_labels(
    node: Node, step: int, labels: Ints, classifier: Classifier, **owner: str
) -> None:
    """Record the labels of a stream's next vectors, and the centres. The sink names an owner."""
    node.record(step=step, labels=labels, centres=classifier.centres.ravel(), **owner)


def record_model(node: Node, classifier: Classifier, **owner: str) -> None:
    """Record what completes the last recorded centres to the final classifier."""
    bias = np.zeros(len(classifier.centres)) + classifier.bias
    node.record(scatters=classifier.matrices().ravel(), bias=bias, **owner)


@types.coroutine
def with_stopwatch(agent: Coroutine[Any, Any, Result]) -> Generator[Any, Any, Result]:
    """Run an agent, and add to its result the processor time that it took between its awaits."""
    spent, reply = 0.0, None
    with closing(agent):
        while True:
            start = time.process_time()
            try:
                request = agent.send(reply)
            except StopIteration as end:
                return {**end.value, "compute_s": spent + time.process_time() - start}
            spent += time.process_time() - start
            reply = yield request
