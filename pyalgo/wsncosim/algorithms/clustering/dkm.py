"""DKM, the batch benchmark: fuzzy c-means by consensus ADMM.

It is rebuilt from the objective (19) that the RDiff K-Med paper quotes, and was not checked
against its own source, so ``penalty`` may be scaled differently there.
"""

import numpy as np

from wsncosim.algorithms import voting
from wsncosim.algorithms.clustering import scoring, sources
from wsncosim.algorithms.clustering.classifier import Classifier
from wsncosim.algorithms.clustering.estimators import draw_centres
from wsncosim.algorithms.clustering.params import Batch
from wsncosim.algorithms.clustering.stream import (
    Result,
    Stream,
    record_labels,
    record_model,
    with_stopwatch,
)
from wsncosim.algorithms.flops import FLOAT_BYTES
from wsncosim.algorithms.interface import Study
from wsncosim.arrays import Floats, Ints
from wsncosim.runtime.node import Node
from wsncosim.services.loads import Loads, Size

#: The nodes vote on stopping after every so many iterations.
TEST_EVERY = 10

assumptions = (
    "All nodes know the number of classes, and when the last sample is "
    "in. Features from a file are centred and scaled for them.",
)
metrics = scoring.score_batch
recurring_phases = ()


def data(study: Study, source: sources.Source) -> list[Stream]:
    if study.scenario.radio.tree == "none" and not study.params.iterations:
        # Without a tree the nodes cannot vote.
        study.params = study.params.model_copy(update={"iterations": study.params.max_iterations})
    return sources.streams(study, source)


async def agent(node: Node, params: Batch) -> Result:
    work = _cluster(node, params)
    return await (with_stopwatch(work) if params.timed else work)


async def _cluster(node: Node, params: Batch) -> Result:
    """Each link has a multiplier of its own, so a neighbour that is not heard drops out whole.

    Its multiplier is then halved. The two ends no longer cancel, and would drive each other apart.
    """
    stream: Stream = node.data
    vectors, nu = stream.vectors, params.penalty
    centres = draw_centres(vectors, stream.classes, node.rng)
    multipliers = {other: np.zeros_like(centres) for other in node.neighbors}
    await node.sense(len(vectors))
    await node.sleep_until(stream.steps * params.epoch_s, radio_off=True)
    unit = _spread(vectors) if len(vectors) else np.inf
    vote, before = voting.Vote(node, "iterate"), centres.copy()
    limit = params.iterations or params.max_iterations

    with node.phase("iterate"):
        for iteration in range(1, limit + 1):
            sent = centres.astype(np.float32)
            heard = await node.exchange(sent.ravel())
            weights = memberships(vectors, centres, params.fuzziness) ** params.fuzziness
            sums, counts = weights @ vectors, weights.sum(axis=1)[:, None] + 2 * nu * len(heard)
            theirs = {other: row.reshape(sent.shape).astype(float) for other, row in heard.items()}
            for other in multipliers.keys() - theirs.keys():
                multipliers[other] /= 2
            for other, their in theirs.items():
                if iteration > 1:
                    multipliers[other] += nu / 2 * (sent - their)
                sums += nu * (sent + their) - 2 * multipliers[other]
            np.divide(sums, counts, out=centres, where=counts > 0)

            work = len(vectors) * (5 * centres.size + 6 * len(centres)) + 7 * centres.size * len(
                heard
            )
            held = FLOAT_BYTES * (vectors.size + centres.size * (2 + len(multipliers)))
            await node.compute(work, memory_bytes=held)
            last = iteration == limit
            if last or iteration % TEST_EVERY == 0:
                apart = max(np.abs(sent - other).max() for other in (before, *theirs.values()))
                settled, before = bool(apart <= params.tolerance * unit), centres.copy()
                last = last or (not params.iterations and await vote.all_agree(settled))
            classifier = Classifier.euclidean(centres)
            if last or iteration % 10 ** max(len(str(iteration - 1)) - 2, 0) == 0:
                labels = classifier.labels(vectors if last else vectors[:0])
                record_labels(node, iteration, labels, classifier)
            if last:
                break
        record_model(node, classifier)
    return {"iterations": iteration, "settled": settled}


def _spread(vectors: Floats) -> float:
    distances = np.linalg.norm(vectors - np.median(vectors, axis=0), axis=1)
    return float(np.median(distances)) or np.inf


def memberships(vectors: Floats, centres: Floats, fuzziness: float) -> Floats:
    """Return each vector's share in each class, with a row for each class."""
    squares = ((centres[:, None] - vectors) ** 2).sum(axis=2) + 1e-12
    closeness = (squares.min(axis=0) / squares) ** (1 / (fuzziness - 1))
    return np.asarray(closeness / closeness.sum(axis=0))


def expected_calls(study: Study) -> int:
    return int(study.params.iterations or 500)


def load(study: Study, loads: Loads) -> dict[str, Ints]:
    size = Size.vector(study.truth.classes * study.truth.features)
    exchanges = study.calls.get(("iterate", "exchange"), 0) * loads.exchange(size)
    return {"iterate": exchanges, **voting.load(study, loads, "iterate")}
