"""One node's row of a matrix that is zero between nodes that are not neighbours."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from wsncosim.algorithms.epochs import Epochs
from wsncosim.algorithms.flops import FLOAT_BYTES
from wsncosim.algorithms.pca import maths
from wsncosim.algorithms.pca.params import Params
from wsncosim.algorithms.pca.rows import numbers_in
from wsncosim.arrays import Floats
from wsncosim.data.ids import NodeId
from wsncosim.runtime.node import Node
from wsncosim.runtime.payload import Payload


@dataclass
class LocalRow:
    mean: float
    diagonal: float
    neighbors: tuple[NodeId, ...]
    entries: Floats
    #: The matrix's eigenvectors are multiplied by this to give components.
    scale: float
    #: How many numbers the training held.
    stored: int
    #: What the neighbours said in the round before.
    earlier: Mapping[NodeId, Payload] = field(default_factory=dict)

    def around(self, heard: Mapping[NodeId, Payload], zero: Payload) -> Payload:
        """Return the sum of c_ij v_j over the neighbours.

        A neighbour that is not heard keeps its value for one round, and then counts as gone.
        """
        earlier, self.earlier = self.earlier, heard
        if len(heard) < len(self.neighbors):
            heard = {**earlier, **heard}
        values = [heard.get(id_, zero) for id_ in self.neighbors]
        return self.entries @ np.array(values, dtype=float) if values else zero


async def train(node: Node, params: Params, timer: Epochs) -> LocalRow:
    """Learn this node's row of the masked covariance, or of the matrix that replaces it."""
    neighbors = node.neighbors
    with node.phase("train"):
        if params.matrix == "graph":
            await node.sense(params.train_epochs)
            await node.compute(maths.MOMENT_FLOPS * params.train_epochs)
            await timer.until(params.train_epochs)
            moments = maths.Moments(1, 1)
            moments.add(node.data.training[:, None], node.data.training[:, None])
        else:
            moments = await _exchange_readings(node, params, timer)
        covariances = moments.covariance()[0]
        variance, scale = max(covariances[0], 0.0), 1.0
        if params.matrix == "tapered":
            covariances[1:] *= await _taper(node)
        elif params.matrix == "normalised":
            spread = math.sqrt(variance)
            products = spread * np.array([spread, *await _swap(node, spread)])
            correlations = np.clip(covariances / np.where(products, products, np.inf), -1, 1)
            covariances, scale = await _normalise(node, correlations, spread)
        elif params.matrix == "graph":
            links = np.ones(1 + len(neighbors))
            covariances, scale = await _normalise(node, links, math.sqrt(variance))
    mean, stored = moments.means()[0], numbers_in(moments)
    return LocalRow(mean, covariances[0], neighbors, covariances[1:], scale, stored)


async def _exchange_readings(node: Node, params: Params, timer: Epochs) -> maths.Moments:
    moments = maths.Moments(1, 1 + len(node.neighbors))
    for batch in params.batches:
        await node.sense(batch.stop - batch.start)
        await timer.until(batch.stop, refuse=False)
        own = node.data.training[batch]
        heard, lost = await node.exchange(own), np.full_like(own, np.nan)
        readings = np.array([own, *(heard.get(id_, lost) for id_ in node.neighbors)]).T
        moments.add(readings[:, :1], readings)
        held = readings.nbytes + FLOAT_BYTES * numbers_in(moments)
        await node.compute(maths.MOMENT_FLOPS * readings.size, memory_bytes=held)
    return moments


async def _swap(node: Node, value: float) -> Floats:
    """Return the neighbours' values. This node's own stands in for one that is not heard."""
    heard = await node.exchange(np.float32(value))
    return np.array([heard.get(id_, value) for id_ in node.neighbors], dtype=float)


async def _normalise(node: Node, row: Floats, spread: float) -> tuple[Floats, float]:
    """Return r_ij / sqrt(g_i g_j) and s_i / sqrt(g_i), where g_i is the sum of all |r_ij|."""
    degree = max(float(np.abs(row).sum()), 1.0)
    degrees = np.array([degree, *await _swap(node, degree)])
    return row / np.sqrt(degree * degrees), spread / math.sqrt(degree)


async def _taper(node: Node) -> Floats:
    assert node.position is not None
    heard = await node.exchange(node.position)
    metres = [math.dist(heard[j], node.position) if j in heard else np.inf for j in node.neighbors]
    return maths.taper(np.array(metres) / node.data.range_m)
