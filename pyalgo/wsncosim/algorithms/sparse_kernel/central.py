"""Bringing every example to the sink, for the centralised methods."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from wsncosim.algorithms.calls import load_of
from wsncosim.algorithms.interface import Study
from wsncosim.algorithms.sparse_kernel import journal, problem, scoring
from wsncosim.algorithms.sparse_kernel.examples import Examples
from wsncosim.algorithms.sparse_kernel.sources import Source
from wsncosim.arrays import Ints
from wsncosim.runtime.node import Node
from wsncosim.services.loads import Loads

#: A message arrives whole or not at all, so the examples travel in batches of about this size.
BATCH_BYTES = 32_000
ASSUMPTIONS = (*problem.ASSUMPTIONS, "The model stays at the sink: returning it is not counted.")


@dataclass(frozen=True)
class Share(problem.Share):
    batches: int


def data(study: Study, source: Source) -> list[Share]:
    shares = problem.data(study, source)
    return [Share(share.examples, share.form, expected_calls(study)) for share in shares]


def expected_calls(study: Study) -> int:
    counts, form = study.truth.counts, study.truth.form
    batches = math.ceil(form.examples_size(int(counts.sum())).bytes / BATCH_BYTES)
    return min(batches, int(counts.max()))


async def gather(node: Node) -> Examples | None:
    """Return, at the root, the examples that reached the sink, if any did."""
    share: Share = node.data
    arrived = []
    with node.phase("collect"):
        for batch in range(share.batches):
            mine = share.examples[batch :: share.batches]
            rows = await node.collect(share.form.pack_examples(mine) if len(mine) else None)
            arrived += [share.form.unpack_examples(row) for row in (rows or {}).values()]
            journal.log(node, batch + 1)
    if not arrived:
        return None
    examples = arrived[0].joined(*arrived[1:])
    return examples[np.argsort(examples.ids)]


def load(study: Study, loads: Loads) -> dict[str, Ints]:
    truth, batches = study.truth, expected_calls(study)
    counts = ([len(range(batch, n, batches)) for n in truth.counts] for batch in range(batches))
    calls = (("collect", truth.form.examples_sizes(each)) for each in counts)
    return {"collect": load_of(study, loads, "collect", calls)}


def metrics(study: Study) -> dict[str, Any]:
    result, total = study.results[study.network.ids[study.network.root]], study.truth.counts.sum()
    if (arrived := result["examples"] if result else 0) < total:
        study.notes.append(f"The sink trained on {arrived:,} of the {total:,} examples.")
    return scoring.metrics(study, holders=1)
