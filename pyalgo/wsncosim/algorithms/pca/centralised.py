"""The basis from raw readings: collect them all, decompose at the sink, send each node its row."""

import numpy as np

from wsncosim.algorithms import flops
from wsncosim.algorithms.epochs import Epochs
from wsncosim.algorithms.pca import maths
from wsncosim.algorithms.pca.params import Params
from wsncosim.algorithms.pca.rows import Learned, Rows, as_rows, numbers_in
from wsncosim.algorithms.transfer import hand_out
from wsncosim.runtime.node import Node


async def learn(node: Node, params: Params, timer: Epochs) -> Learned:
    roster = node.data.roster
    moments = maths.Moments(len(roster), len(roster))
    with node.phase("train"):
        for batch in params.batches:
            await node.sense(batch.stop - batch.start)
            await timer.until(batch.stop, refuse=False)
            own = node.data.training[batch]
            if arrived := await node.collect(own):
                lost = np.full_like(own, np.nan)
                readings = np.column_stack([arrived.get(id_, lost) for id_ in roster])
                moments.add(readings, readings)
    with node.phase("eigenvectors"):
        rows: Rows = {}
        if len(known := np.flatnonzero(moments.counts.diagonal())):
            work = 2 * params.train_epochs * len(known) ** 2 + flops.eigenpairs(len(known))
            await node.compute(work, sink=True)
            _, vectors = maths.eigenpairs(moments.covariance()[np.ix_(known, known)])
            minor_from = max(len(known) - params.minor_components, params.components)
            vectors = np.hstack([vectors[:, : params.components], vectors[:, minor_from:]])
            rows = as_rows([roster[number] for number in known], moments.means()[known], vectors)
        row = await hand_out(node, rows)
    kept = numbers_in(*rows.values(), *([] if row is None else [row]))
    return Learned(row, rows, {"train": numbers_in(moments), "eigenvectors": kept})
