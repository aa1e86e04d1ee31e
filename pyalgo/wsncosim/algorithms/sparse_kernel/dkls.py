"""DKLS, after Predd, Kulkarni and Poor (2006): alternating projections on shared targets."""

from collections.abc import Iterable, Mapping

import numpy as np

from wsncosim.algorithms import flops
from wsncosim.algorithms.calls import load_of
from wsncosim.algorithms.interface import Study
from wsncosim.algorithms.numerics import rms
from wsncosim.algorithms.sparse_kernel import journal, problem, scoring
from wsncosim.algorithms.sparse_kernel.examples import Examples, Expansion, gaussian
from wsncosim.algorithms.sparse_kernel.params import KernelParams, Penalty, Rounds, Variant
from wsncosim.algorithms.sparse_kernel.wire import Message, message_size
from wsncosim.arrays import Ints
from wsncosim.data.ids import NodeId
from wsncosim.runtime.node import Node
from wsncosim.services.loads import Loads, Size

data, metrics, assumptions = problem.data, scoring.metrics, problem.ASSUMPTIONS

#: A node has converged if the last sweep moved its targets by less than this, RMS.
SETTLED = 0.02
recurring_phases = ()


class Params(KernelParams):
    family, scope = "dkls", "neighborhood"

    variant: Variant = "paper"
    regularization: Penalty | None = None
    sweeps: Rounds = 6
    #: Ask the neighbours for their examples' current targets before each turn. Without that, a
    #: node misses what was changed two hops away, and the projections are no longer exact.
    query: bool = True


class Projection:
    """One node's model on its neighbourhood's examples, and its copy of their targets z."""

    def __init__(self, examples: Examples, sigma: float, regularization: float) -> None:
        self.examples = examples[np.argsort(examples.ids)]
        self.targets = self.examples.y.copy()
        self._weights = np.zeros(len(examples))
        self._regularization = regularization
        kernel = gaussian(self.examples.x, self.examples.x, sigma)
        self._inverse = np.linalg.inv(kernel + regularization * np.eye(len(examples)))

    @property
    def model(self) -> Expansion:
        return Expansion.sparse(self.examples, np.append(0.0, self._weights))

    def project(self) -> None:
        """a <- (K + lambda I)^-1 (z + lambda a), and then z <- K a."""
        pulled = self.targets + self._regularization * self._weights
        self._weights = self._inverse @ pulled
        self.targets = pulled - self._regularization * self._weights

    def message(self, ids: Ints) -> Message | None:
        """Return the targets of rising ids, after the ends of each run of consecutive ids."""
        if not len(ids):
            return None
        runs = np.split(ids, np.flatnonzero(np.diff(ids) > 1) + 1)
        ends = np.array([(run[0], run[-1] + 1) for run in runs], dtype=np.uint32).ravel()
        return ends, self.targets[self.examples.rows(ids)].astype(np.float32)

    def hear(self, sender: NodeId, message: Message) -> None:
        ends, targets = message
        rows = self.examples.rows(
            np.concatenate([np.arange(*run) for run in ends.reshape(-1, 2).tolist()])
        )
        self.targets[rows[rows >= 0]] = targets[rows >= 0]


async def agent(node: Node, params: Params) -> dict[str, int]:
    own, form = node.data.examples, node.data.form
    with node.phase("share"):
        heard = await node.exchange(form.pack_examples(own) if len(own) else None)
        journal.log(node, 0)
    known = own.joined(*map(form.unpack_examples, heard.values()))
    state = Projection(known, params.width, params.penalty)
    # Neighbours that can ask for a node's own targets need not be told them.
    told = np.setdiff1d(known.ids, own.ids if params.query else [])

    def act(answers: Mapping[NodeId, Message]) -> Message | None:
        for sender, answer in answers.items():
            state.hear(sender, answer)
        state.project()
        return state.message(told)

    def answer(asker: NodeId) -> Message | None:
        return state.message(own.ids)

    size, features = known.x.shape
    with node.phase("train"):
        held = flops.FLOAT_BYTES * size * (size + features + 3)
        await node.compute(
            flops.kernel(size, size, features) / 2 + flops.inverse(size), memory_bytes=held
        )
        for sweep in range(1, params.sweeps + 1):
            before = state.targets.copy()
            await node.turns(act, state.hear, answer=answer if params.query else None)
            await node.compute(2 * size * (size + 2))
            journal.log(node, sweep, state.model)
    return {"keys": len(known), "settled": rms(state.targets - before) < SETTLED}


def _size(owners: Iterable[int], counts: Ints) -> Size | None:
    """Return the size of the targets of some nodes' examples, whose ids rise with the node."""
    ends = np.cumsum(counts)
    stretches = [(ends[node] - counts[node], ends[node]) for node in owners if counts[node]]
    runs = {start for start, _ in stretches} - {end for _, end in stretches}
    targets = sum(end - start for start, end in stretches)
    return message_size((2 * len(runs), 4), (int(targets), 4)) if targets else None


def load(study: Study, loads: Loads) -> dict[str, Ints]:
    counts, query = study.truth.counts, study.params.query
    told = ([*others, *[node] * (not query)] for node, others in enumerate(loads.graph))
    sweep = loads.turns([_size(owners, counts) for owners in told])
    if query:
        answers = np.array([loads.packets(_size([node], counts)) for node in range(len(counts))])
        received = [answers[list(others)].sum() for others in loads.graph]
        sweep = sweep + loads.exchange(Size.of(None)) + loads.degrees * answers + received
    share = [("exchange", study.truth.form.examples_sizes(counts))]
    return {
        "share": load_of(study, loads, "share", share),
        "train": study.calls.get(("train", "turns"), 0) * sweep,
    }


def expected_calls(study: Study) -> int:
    return 1 + int(study.params.sweeps)
