"""Classifiers on a basis that the sink chooses from a sample: the maths, and the bytes."""

from typing import NamedTuple, Self

import numpy as np

from wsncosim.algorithms import flops
from wsncosim.algorithms.numerics import leave_one_out
from wsncosim.algorithms.packing import BitReader, dequantise, pack_bits, quantise
from wsncosim.algorithms.sparse_kernel.examples import gaussian
from wsncosim.arrays import Floats
from wsncosim.runtime.payload import read_varint, varint

_WIDTHS, _RIDGES = (0.7, 1.0), np.array([0.1, 0.3, 1, 3, 10])
#: Of each feature of a sampled example, and of a centre.
BITS = 4
#: The range of the logarithm of a feature's scale.
_SCALES = (-4.0, 8.0)


def pack_examples(x: Floats, y: Floats, bits: int) -> bytes:
    """Return the count, the labels and the features' roots; with a bitmap if that is shorter."""
    levels = quantise(np.sqrt(x), bits).ravel()
    dense = pack_bits((0, 1), (y > 0, 1), (levels, bits))
    sparse = pack_bits((1, 1), (y > 0, 1), (levels > 0, 1), (levels[levels > 0], bits))
    return varint(len(y)) + min(dense, sparse, key=len)


def unpack_examples(messages: list[bytes], features: int, bits: int) -> tuple[Floats, Floats]:
    xs, ys = [], []
    for message in messages:
        count, at = read_varint(message, 0)
        reader, levels = BitReader(message[at:]), np.zeros(count * features)
        sparse, labels = reader.read(1, 1)[0], reader.read(count, 1)
        sent = reader.read(len(levels), 1) > 0 if sparse else levels == 0
        levels[sent] = reader.read(int(sent.sum()), bits)
        xs.append(dequantise(levels, bits).reshape(count, features) ** 2)
        ys.append(2.0 * labels - 1)
    return np.vstack(xs), np.concatenate(ys)


class Basis(NamedTuple):
    """The features (1, t, exp(-|a (t - c_k)|^2 / 2)), where t is x or its root."""

    root: bool
    scales: Floats
    centres: Floats

    def inputs(self, x: Floats) -> Floats:
        return np.sqrt(x.clip(0)) if self.root else x

    def features(self, x: Floats) -> Floats:
        t = self.inputs(x)
        kernel = gaussian(t * self.scales, self.centres * self.scales, 1.0)
        return np.column_stack([np.ones(len(t)), t, kernel])

    def flops(self, examples: int) -> float:
        """The operations for so many examples' features, and a loss and gradient from them."""
        count, features = map(int, self.centres.shape)
        each = features * (5 + self.root * flops.EXP) + 4 * count + 2 * flops.EXP
        return examples * each + flops.kernel(examples, count, features)

    def pack(self) -> bytes:
        head = [self.root, len(self.centres)]
        scales = quantise(np.log(self.scales), 8, *_SCALES)[: self.centres.size]
        return pack_bits((head, 8), (scales, 8), (quantise(self.centres, BITS), BITS))

    @classmethod
    def unpack(cls, data: bytes, features: int) -> Self:
        reader, count = BitReader(data[2:]), data[1]
        scales = np.exp(dequantise(reader.read(features, 8), 8, *_SCALES)) if count else 1.0
        centres = dequantise(reader.read(count * features, BITS), BITS).reshape(count, features)
        return cls(bool(data[0]), scales * np.ones(features), centres)


def choose_basis(x: Floats, y: Floats, centres: int, seed: int) -> Basis:
    """Return the transform and kernel with the least leave-one-out squared hinge error."""
    from sklearn.cluster import kmeans_plusplus

    options = []
    for root in (False, True):
        t = np.sqrt(x) if root else x
        variances = t.var(axis=0) + 1e-9
        scales = (t.shape[1] * (variances + 0.1 * variances.mean())) ** -0.5
        centred = (t - t.mean(axis=0)) * scales
        options.append((_hinge_error(1 + centred @ centred.T, y), root, scales, t[:0]))
        for width in _WIDTHS if centres else ():
            error = _hinge_error(1 + gaussian(centred, centred, width), y)
            options.append((error, root, scales / width, t))
    _, root, scales, t = min(options, key=lambda option: option[0])
    if len(t := np.unique(t, axis=0)) > centres:
        points = t * scales
        means = kmeans_plusplus(points, centres, random_state=seed)[0]
        for _ in range(10):
            members = gaussian(means, points, 1.0).argmax(axis=0) == np.arange(centres)[:, None]
            means = (members @ points + 1e-9 * means) / (members.sum(axis=1)[:, None] + 1e-9)
        t = means / scales
    return Basis(root, scales, t)


def _hinge_error(kernel: Floats, y: Floats) -> float:
    """Of kernel ridge regression, at its best ridge."""
    residuals = leave_one_out(kernel, y, _RIDGES)
    return float(np.mean((y[:, None] * residuals).clip(0) ** 2, axis=0).min())


def penalty(basis: Basis, x: Floats) -> Floats:
    """Return R of the loss sum of log(1 + exp(-y w'phi)) + w'Rw / 2."""
    from scipy.linalg import block_diag

    variances, centres = basis.inputs(x).var(axis=0) + 1e-9, basis.centres * basis.scales
    among = 0.03 * (gaussian(centres, centres, 1.0) + 0.001 * np.eye(len(centres)))
    return np.asarray(block_diag(0.001 * np.eye(1), np.diag(variances + variances.mean()), among))


def loss_and_gradient(features: Floats, y: Floats, weights: Floats) -> Floats:
    """Return the examples' mean logistic loss, and then its gradient."""
    margins = y * (features @ weights)
    slopes = -y * np.exp(-np.logaddexp(0, margins))
    return np.append(np.logaddexp(0, -margins).mean(), slopes @ features / len(y))


def curvature(features: Floats, weights: Floats, least: float = 0.0) -> Floats:
    """Return the mean Hessian, in which no example weighs less than ``least``."""
    spread = np.maximum(0.25 / np.cosh((features @ weights).clip(-60, 60) / 2) ** 2, least)
    return np.asarray((features.T * spread) @ features / len(features))


def fit(features: Floats, y: Floats, ridge: Floats) -> Floats:
    """Return the weights of least penalised loss."""
    from scipy.optimize import minimize

    def objective(weights: Floats) -> tuple[float, Floats]:
        both, pull = loss_and_gradient(features, y, weights), ridge @ weights / len(y)
        return both[0] + weights @ pull / 2, both[1:] + pull

    def hessian(weights: Floats) -> Floats:
        return curvature(features, weights) + ridge / len(y)

    start = np.zeros(features.shape[1])
    return np.asarray(minimize(objective, start, jac=True, hess=hessian, method="trust-exact").x)
