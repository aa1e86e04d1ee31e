"""What RDiff K-Med and CE RDiff K-Med share: the choice of variant, and the load models."""

from collections import Counter
from collections.abc import Callable, Iterable

import numpy as np

from wsncosim.algorithms.clustering import improved, moments, paper
from wsncosim.algorithms.clustering.params import Diffusion
from wsncosim.algorithms.clustering.sources import Truth
from wsncosim.algorithms.clustering.stream import Result, with_stopwatch
from wsncosim.algorithms.epochs import due
from wsncosim.algorithms.interface import Study
from wsncosim.arrays import Ints
from wsncosim.runtime.node import Node
from wsncosim.services.loads import Loads, Size

ASSUMPTIONS = (
    "All nodes know the number of classes, the length of the longest stream, and any class "
    "parameters that the scenario gives.",
    "All nodes sample at the same instants. Features from a file are centred and scaled for them.",
)


async def run(node: Node, params: Diffusion, shares_vectors: bool) -> Result:
    if params.variant == "paper":
        agent = paper.agent(node, params, shares_vectors)
    else:
        agent = improved.agent(node, params)
    return await (with_stopwatch(agent) if params.timed else agent)


def expected_calls(study: Study, shares_vectors: bool) -> int:
    params, steps = study.params, study.truth.steps - study.params.train_samples
    floods = params.centres is None
    if params.variant == "improved":
        return int(2 * floods - (-steps // params.exchange_every))
    return int(floods + steps * (1 + shares_vectors))


def values_due(study: Study, shares_vectors: bool) -> int:
    """Count a value for each link and exchange, also from nodes that loss has left silent."""
    params, lengths, calls = study.params, study.truth.lengths, study.traces.table("calls")
    degrees = np.array([len(others) for others in study.network.neighbors])
    on_tree = int(calls["offered"][calls["service"] != "exchange"].sum())
    if (study.traces.table("nodes")["status"] == "stopped").any():
        return int(calls["offered"].sum())
    train, steps = params.train_samples, due(study, study.truth.steps, 0)
    if params.variant == "improved":
        return on_tree + int(degrees.sum()) * len(range(train, steps, params.exchange_every))
    # The first vectors are shared at once, and each later one but the last in the next step.
    shares = (train > 0) * (lengths > 0) + np.clip(np.minimum(lengths, steps - 1) - train, 0, None)
    return on_tree + int(degrees @ (max(steps - train, 0) + shares_vectors * shares))


def load(study: Study, loads: Loads, shares_vectors: bool) -> dict[str, Ints]:
    """Return each node's packets in the calls that were completed."""
    if study.params.variant == "improved":
        return _improved_load(study, loads)
    truth: Truth = study.truth
    train, features = study.params.train_samples, truth.features

    def labelled(counts: Iterable[int]) -> Ints:
        def size(count: int) -> Size:
            return Size.of((np.zeros(count * features, np.float32), np.zeros(count, np.uint8)))

        return loads.exchange([size(count) if count else None for count in counts])

    start = _times(study, "feedback", lambda: loads.feedback(Size.vector(truth.classes * features)))
    start = start + _times(study, "exchange", lambda: labelled(np.minimum(truth.lengths, train)))

    exchanges = study.calls.get(("online", "exchange"), 0)
    shares = exchanges // 2 * shares_vectors
    lengths = {"euclidean": features, "mad": 2 * features}
    row = lengths.get(study.params.scatter, moments.row_length(features) - 1)
    online = (exchanges - shares) * loads.exchange(Size.vector(truth.classes * row))
    speakers = Counter(tuple(truth.lengths > train + share) for share in range(shares))
    for speaking, count in speakers.items():
        online += count * labelled(map(int, speaking))
    return {"start": start, "online": online}


def _improved_load(study: Study, loads: Loads) -> dict[str, Ints]:
    truth: Truth = study.truth
    model = Size.vector(truth.classes * moments.row_length(truth.features))

    def pooling() -> Ints:
        own = np.minimum(truth.lengths, study.params.train_samples)
        below = [own[list(loads.tree.subtree(node))].sum() for node in range(len(own))]
        shapes = [(min(count, study.params.pool), truth.features) for count in below]
        return loads.aggregate([Size.of((np.uint32(0), np.zeros(s, np.float32))) for s in shapes])

    start = _times(study, "aggregate", pooling)
    start = start + _times(study, "feedback", lambda: loads.feedback(model))
    online = study.calls.get(("online", "exchange"), 0) * loads.exchange(model)
    return {"start": start, "online": online}


def _times(study: Study, service: str, one_call: Callable[[], Ints]) -> Ints:
    """Return the load of a service of the start. One that was not called needs no tree."""
    if calls := study.calls.get(("start", service)):
        return calls * one_call()
    return np.zeros(len(study.network), dtype=np.int64)
