"""The improved variant: the components of a few dozen epochs, spread over the training block.

With Y the centred readings of those epochs, a row for each node, the components are Y's left
singular vectors: W = Y U / sqrt(lambda), where Y'Y = U diag(lambda) U'. Y'Y is a sum over the
nodes, so one A and one F operation replace all iterations, and no covariance is masked.
"""

import numpy as np

from wsncosim.algorithms import flops
from wsncosim.algorithms.epochs import Epochs
from wsncosim.algorithms.flops import FLOAT_BYTES
from wsncosim.algorithms.packing import pack_symmetric, unpack_symmetric
from wsncosim.algorithms.pca import maths
from wsncosim.algorithms.pca.params import Params
from wsncosim.algorithms.pca.rows import Learned, Rows, as_row, as_rows, numbers_in
from wsncosim.algorithms.transfer import hand_in, hand_out, make_up, sum_all
from wsncosim.arrays import Floats
from wsncosim.runtime.node import Node


async def learn(node: Node, params: Params, timer: Epochs) -> Learned:
    with node.phase("train"):
        await node.sense(params.train_epochs)
        await timer.until(params.train_epochs)
        await node.compute(
            6 * params.train_epochs, memory_bytes=FLOAT_BYTES * params.snapshot_count
        )
        mean, deviations = maths.centre(node.data.training)
        own = maths.snapshots(deviations, params.snapshot_count, node.data.address)
    decompose = _in_the_network if params.basis == "distributed" else _at_the_sink
    row, rows, held = await decompose(node, mean, own, params.components)
    return Learned(row, rows, {"train": numbers_in(own), "eigenvectors": held})


async def _in_the_network(
    node: Node, mean: float, own: Floats, count: int
) -> tuple[Floats | None, Rows, int]:
    with node.phase("eigenvectors"):
        record = pack_symmetric(np.outer(own, own)).astype(np.float32)
        work = len(record) * (1 + len(node.children)) + 2 * len(own) * count
        await node.compute(work, memory_bytes=2 * record.nbytes)
        gram, answer = await sum_all(node, record), None
        if gram is not None:
            await node.compute(flops.eigenpairs(len(own)), sink=True)
            gram = unpack_symmetric(gram.astype(float))
            answer = maths.whitening(gram)[:, :count].astype(np.float32)
        mixing = await make_up(node, await node.feedback(answer), answer)
        node.record(found=count)
    with node.phase("upload"):
        row, rows = await hand_in(node, None if mixing is None else as_row(mean, own @ mixing))
    return row, rows, numbers_in(own, record)


async def _at_the_sink(
    node: Node, mean: float, own: Floats, count: int
) -> tuple[Floats | None, Rows, int]:
    with node.phase("eigenvectors"):
        _, arrived = await hand_in(node, as_row(mean, own))
        table, rows = np.array(list(arrived.values()), dtype=float), {}
        if arrived:
            means, readings = table[:, 0], table[:, 1:]
            await node.compute(2 * table.size * len(own) + flops.eigenpairs(len(own)), sink=True)
            vectors = readings @ maths.whitening(readings.T @ readings)[:, :count]
            rows = as_rows(list(arrived), means, vectors)
        return await hand_out(node, rows), rows, numbers_in(own, table)
