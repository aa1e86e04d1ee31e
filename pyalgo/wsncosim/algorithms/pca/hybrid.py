"""The basis from local covariances, which the sink decomposes."""

from collections.abc import Mapping, Sequence

import numpy as np

from wsncosim.algorithms import flops
from wsncosim.algorithms.epochs import Epochs
from wsncosim.algorithms.pca import local, maths
from wsncosim.algorithms.pca.params import Params
from wsncosim.algorithms.pca.rows import Learned, Rows, as_rows, numbers_in
from wsncosim.algorithms.transfer import hand_in, hand_out
from wsncosim.arrays import Floats
from wsncosim.data.ids import NodeId
from wsncosim.runtime.node import Node

#: The addresses of a node's later neighbours; its mean, scale, diagonal and entries with those.
Entries = tuple[bytes, Floats]


async def learn(node: Node, params: Params, timer: Epochs) -> Learned:
    own = await local.train(node, params, timer)
    with node.phase("eigenvectors"):
        heard = await node.exchange(np.uint16(node.data.address))
        addresses = np.array([heard.get(id_, 0) for id_ in node.neighbors], "<u2")
        later = addresses > node.data.address
        values = np.array([own.mean, own.scale, own.diagonal, *own.entries[later]], np.float32)
        message = None if np.isnan(own.mean) else (addresses[later].tobytes(), values)
        _, entries = await hand_in(node, message)
        if entries:
            await node.compute(flops.eigenpairs(len(entries)), sink=True)
        rows = decompose(node.data.roster, entries, params.components) if entries else {}
        row = await hand_out(node, rows)
    kept = numbers_in(own, *rows.values(), *([] if row is None else [row]))
    return Learned(row, rows, {"train": own.stored, "eigenvectors": kept})


def decompose(roster: Sequence[NodeId], entries: Mapping[NodeId, Entries], count: int) -> Rows:
    """Return the rows of the nodes whose entries arrived."""
    known = [address for address, id_ in enumerate(roster) if id_ in entries]
    ids = [roster[address] for address in known]
    half = np.zeros((len(roster), len(roster)))
    for address, id_ in zip(known, ids, strict=True):
        others, values = entries[id_]
        half[address, [address, *np.frombuffer(others, "<u2")]] = values[2:]
    mean, scale = np.array([entries[id_][1][:2] for id_ in ids], dtype=float).T
    _, vectors = maths.eigenpairs((half + np.triu(half, 1).T)[np.ix_(known, known)])
    return as_rows(ids, mean, np.linalg.qr(scale[:, None] * vectors[:, :count])[0])
