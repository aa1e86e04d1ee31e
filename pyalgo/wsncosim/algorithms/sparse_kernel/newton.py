"""``newton``: a sample gives the basis and the curvature, and all examples give the gradient."""

import math
from itertools import pairwise
from typing import Any

import numpy as np
from pydantic import Field

from wsncosim.algorithms import flops
from wsncosim.algorithms.calls import Call, load_of
from wsncosim.algorithms.interface import Study
from wsncosim.algorithms.packing import as_half
from wsncosim.algorithms.sparse_kernel import basis as maths
from wsncosim.algorithms.sparse_kernel import classification
from wsncosim.algorithms.sparse_kernel.basis import Basis
from wsncosim.algorithms.sparse_kernel.classification import Share
from wsncosim.algorithms.sparse_kernel.sources import Source
from wsncosim.arrays import Floats, Ints
from wsncosim.data.ids import NodeId
from wsncosim.runtime.node import Node
from wsncosim.runtime.payload import Payload
from wsncosim.runtime.requests import Total
from wsncosim.services.loads import Loads, Size
from wsncosim.validation import Table

assumptions = classification.ASSUMPTIONS
recurring_phases = ()
#: So many weights keep a round's messages in one frame each. Fewer centres than this are no use.
_WEIGHTS, _FEWEST_CENTRES = 48, 15
#: The defaults are those for so many examples a node, and grow with the root of more.
_EXAMPLES = 60
#: The most examples that choose the basis.
_CHOOSING = 600
#: A sum of fewer than this share of the most examples seen is discarded.
_QUORUM = 0.75
#: How often the sink repeats a flood that some nodes have not answered.
_REPEATS = 4
#: A flood begins with the number of its round, or with one of these. Both come with the last
#: weights, unless all nodes have confirmed those.
CONFIRM, DONE = 254, 255
_CONFIRMATION = np.uint32(1), np.zeros(0, np.float16)


class Params(Table):
    """What is None grows with the number of examples, as collecting them would cost more too."""

    sample: int | None = Field(None, ge=1, le=1000)
    rounds: int | None = Field(None, ge=0, le=100)
    centres: int | None = Field(None, ge=0, le=255)
    tolerance: float = Field(0.002, ge=0)


def data(study: Study, source: Source) -> list[Share]:
    shares = classification.data(study, source)
    growth = min(math.sqrt(max(np.mean([len(own.y) for own in shares]) / _EXAMPLES, 1)), 7)
    centres = min(int(_WEIGHTS * growth) - 1 - shares[0].x.shape[1], 255)
    defaults = {
        "sample": round(5 * growth),
        "rounds": 2 + int(math.log2(growth) * 1.5),
        "centres": centres * (centres >= _FEWEST_CENTRES),
    }
    study.params = Params(**(defaults | study.params.model_dump(exclude_none=True)))
    return shares


def _sample(share: Share, params: Params) -> bytes | None:
    x, y = share.x[: params.sample], share.y[: params.sample]
    return maths.pack_examples(x, y, maths.BITS) if len(y) else None


def _means(first: Payload, second: Payload) -> Payload:
    """Merge two counts with their means, which unlike sums cannot overflow half precision."""
    count = first[0] + second[0]
    sums = first[0] * first[1].astype(float) + second[0] * second[1].astype(float)
    return count, (sums / max(count, 1)).astype(np.float16)


async def _gradient(node: Node, basis: Basis, weights: Floats) -> Payload:
    """Return the count of this node's examples, with their mean loss and gradient."""
    x, y = node.data.x, node.data.y
    if not len(y):
        return np.uint32(0), np.zeros(len(weights) + 1, np.float16)
    held = x.size + basis.centres.size + 2 * flops.FLOAT_BYTES * len(weights)
    await node.compute(basis.flops(len(y)), memory_bytes=held)
    return np.uint32(len(y)), maths.loss_and_gradient(basis.features(x), y, weights).astype(
        np.float16
    )


async def agent(node: Node, params: Params) -> dict[str, Any]:
    share: Share = node.data
    basis, answered, holds = None, None, False
    with node.phase("sample"):
        await node.compute((flops.EXP + 2) * share.x[: params.sample].size)
        arrived = await node.collect(_sample(share, params))  # 1. Sample.
        sink = None if arrived is None else Sink(list(arrived.values()), node, params)
    with node.phase("train"):
        while True:
            made = sink.order() if sink else None
            got, record = await node.feedback(made) or made, None  # 3, 5, 7. Flood.
            if got:
                round_, packed, weights = got[0][0], got[0][1:], got[1].astype(float)
                basis = Basis.unpack(packed, share.x.shape[1]) if packed else basis
                holds |= basis is not None and round_ >= CONFIRM and len(weights) > 0
                if round_ == DONE:
                    break
                if basis and round_ not in (answered, CONFIRM):  # 5. Answer each round once.
                    record, answered = await _gradient(node, basis, weights), round_
            elif await node.rejoin() != "train":
                break
            total = await node.aggregate(_CONFIRMATION if holds else record, merge=_means)
            if sink and total:
                sink.take(total)
        if not sink:
            return {"holds": holds}
        await node.compute(sink.flops, sink=True)
    return {"holds": holds, "rounds": sink.rounds, "basis": sink.packed, "weights": sink.weights}


class Sink:
    """Chooses the basis, and takes quasi-Newton steps."""

    def __init__(self, sample: list[bytes], node: Node, params: Params) -> None:
        share: Share = node.data
        features, self._params = share.x.shape[1], params
        own = (share.x, share.y) if len(share.y) else (np.zeros((1, features)), np.ones(1))
        x, y = maths.unpack_examples(sample, features, maths.BITS) if sample else own
        some = node.rng.permutation(len(y))[:_CHOOSING]
        # 2. Basis.
        self.packed = maths.choose_basis(x[some], y[some], params.centres or 0, int(some[0])).pack()
        basis = Basis.unpack(self.packed, features)
        self._features, self._ridge = basis.features(x), maths.penalty(basis, x)
        self.weights = as_half(maths.fit(self._features, y, self._ridge)).astype(float)  # 4. Start.
        self.flops, self.rounds = 6 * flops.eigenpairs(len(some)), 0
        #: Each round's count of examples, penalised loss, weights and gradient.
        self._seen: list[tuple[int, float, Floats, Floats]] = []
        self._round, self._repeats = 0 if params.rounds else CONFIRM, 0
        self._sum: Payload = None
        #: Who has not answered this round, and who has answered none. None stands for all.
        self._missing: set[NodeId] | None = None
        self._unheard: set[NodeId] | None = None

    def order(self) -> Payload:
        """The basis goes along while some node may lack it."""
        head = bytes([self._round]) + self.packed * (self._unheard != set())
        confirmed = self._round == DONE and not self._missing
        return head, self.weights[: 0 if confirmed else None].astype(np.float16)

    def take(self, total: Total) -> None:
        self._missing, self._unheard = (
            set(total.missing) if before is None else before.intersection(total.missing)
            for before in (self._missing, self._unheard)
        )
        if total.value:
            self._sum = _means(self._sum, total.value) if self._sum else total.value
        self._repeats += 1
        if self._missing and self._repeats <= _REPEATS:
            return
        if self._round == CONFIRM:
            self._round = DONE
            return
        self._round += 1
        most = max((seen[0] for seen in self._seen), default=len(self._features))
        if self._sum and self._sum[0] >= _QUORUM * most:
            self.rounds += 1
            if self._step(int(self._sum[0]), self._sum[1].astype(float)) < self._params.tolerance:
                self._round = CONFIRM  # 7. Stop.
        if self._round == self._params.rounds:
            self._round = CONFIRM
        self._sum, self._missing, self._repeats = None, None, 0

    def _step(self, count: int, means: Floats) -> float:
        """6. Step from the weights of least loss, and return the gain that is expected."""
        pull = self._ridge @ self.weights / count
        self._seen.append(
            (count, means[0] + self.weights @ pull / 2, self.weights, means[1:] + pull)
        )
        alike = [seen for seen in self._seen if seen[0] == count]
        _, _, weights, gradient = min(alike, key=lambda seen: seen[1])
        matrix = maths.curvature(self._features, weights, least=0.06)
        matrix += self._ridge * (1 / count + 1 / len(self._features))
        for before, after in pairwise(alike):
            move, change = after[2] - before[2], after[3] - before[3]
            if move @ change > 0:  # BFGS.
                bent = matrix @ move
                matrix += np.outer(change, change) / (move @ change)
                matrix -= np.outer(bent, bent) / (move @ bent)
        step = np.linalg.solve(matrix, gradient)
        self.weights = as_half(weights - step).astype(float)
        self.flops += 2 * self._features.size * len(step) + flops.solve(len(step))
        return float(gradient @ step / 2)


def expected_calls(study: Study) -> int:
    return 4 + 2 * int(study.params.rounds)


def load(study: Study, loads: Loads) -> dict[str, Ints]:
    """A D operation, an F and an A for each round and for the last weights, and an empty F."""
    samples = (_sample(share, study.params) for share in study.truth.shares)
    sizes = tuple(None if sample is None else Size.of(sample) for sample in samples)
    calls: list[Call] = []
    if result := study.results[study.network.ids[study.network.root]]:
        weights, rounds = result["weights"].astype(np.float16), result["rounds"]
        floods = [
            (b"0" + result["basis"], weights),
            *[(b"0", weights)] * rounds,
            (b"0", weights[:0]),
        ]
        sums = [(np.uint32(0), np.append(weights, weights[0]))] * rounds + [_CONFIRMATION]
        calls += [("feedback", Size.of(flood)) for flood in floods]
        calls += [("aggregate", Size.of(record)) for record in sums]
    return {
        "sample": load_of(study, loads, "sample", [("collect", sizes)]),
        "train": load_of(study, loads, "train", calls),
    }


def metrics(study: Study) -> dict[str, Any]:
    """A node without the final model gets every class wrong."""
    result = study.results[study.network.ids[study.network.root]] or {}
    features = len(study.truth.rows.features)
    basis = Basis.unpack(result.pop("basis"), features) if result else None
    accuracy = classification.score(study, basis, result.pop("weights", ()))
    holders = np.mean([bool(own and own["holds"]) for own in study.results.values()])
    if holders < 1:
        study.notes.append(f"{1 - holders:.0%} of the nodes do not hold the model.")
    return {
        "accuracy": accuracy * holders,
        "sink_accuracy": accuracy,
        "holders": holders,
        "rounds": result.get("rounds"),
    }
