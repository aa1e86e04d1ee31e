"""``collect-classify``: the examples, or a sample, go to the sink, which tunes and trains there."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from pydantic import Field

from wsncosim.algorithms import flops
from wsncosim.algorithms.calls import collects, load_of
from wsncosim.algorithms.interface import Study
from wsncosim.algorithms.sensing import spans
from wsncosim.algorithms.sparse_kernel import basis as maths
from wsncosim.algorithms.sparse_kernel import classification
from wsncosim.algorithms.sparse_kernel.basis import Basis
from wsncosim.algorithms.sparse_kernel.central import BATCH_BYTES
from wsncosim.algorithms.sparse_kernel.classification import Share
from wsncosim.arrays import Floats, Ints
from wsncosim.runtime.node import Node
from wsncosim.services.loads import Loads
from wsncosim.validation import Table

data = classification.data
assumptions = (*classification.ASSUMPTIONS, "The model stays at the sink.")
recurring_phases = ()
#: The most examples that choose the kernel, that choose an SVM's cost, and that train one.
_CHOOSING, _TUNING, _SVM = 400, 1200, 5000


class Params(Table):
    bits: int = Field(8, ge=1, le=16)
    per_node: int | None = Field(None, ge=1)


def messages(share: Share, params: Params) -> Iterator[tuple[range, bytes | None]]:
    """Yield a node's examples in batches, since a message arrives whole or not at all."""
    each = share.nodes * (share.x.shape[1] * params.bits + 1) / 8
    for batch in spans(
        min(params.per_node or share.most, share.most), math.ceil(BATCH_BYTES / each)
    ):
        x, y = (part[batch.start : batch.stop] for part in (share.x, share.y))
        yield batch, maths.pack_examples(x, y, params.bits) if len(y) else None


async def agent(node: Node, params: Params) -> dict[str, Any] | None:
    share: Share = node.data
    arrived: list[bytes] = []
    with node.phase("collect"):
        for batch, message in messages(share, params):
            values = share.x[batch.start : batch.stop].size
            await node.compute((flops.EXP + 2) * values, memory_bytes=len(message or b""))
            arrived += (await node.collect(message) or {}).values()
        if not arrived:
            return None
        x, y = maths.unpack_examples(arrived, share.x.shape[1], params.bits)
        order = node.rng.permutation(len(y))
        basis, weights = train(x[order], y[order])
        await node.compute(flops.kernel(len(y), min(len(y), _SVM), x.shape[1]), sink=True)
    return {"examples": len(y), "basis": basis._asdict(), "weights": weights}


def train(x: Floats, y: Floats) -> tuple[Basis, Floats]:
    """Choose the transform as ``newton`` does; then the SVM's kernel and cost by cross-validation.

    With too many examples for an SVM, a logistic model of all competes with an SVM of some.
    """
    basis = maths.choose_basis(x[:_CHOOSING], y[:_CHOOSING], _CHOOSING, 0)
    models = []
    if min(np.sum(y[:_TUNING] > 0), np.sum(y[:_TUNING] < 0)) >= 3:
        models.append(_svm(basis, x[:_SVM], y[:_SVM]))
    if len(y) > _SVM or not models:
        models.append((basis, maths.fit(basis.features(x), y, maths.penalty(basis, x))))
    later = slice(_SVM, _SVM + _TUNING)
    return max(models, key=lambda own: np.sum(own[0].features(x[later]) @ own[1] * y[later] > 0))


def _svm(basis: Basis, x: Floats, y: Floats) -> tuple[Basis, Floats]:
    from sklearn.model_selection import GridSearchCV
    from sklearn.svm import SVC

    t = basis.inputs(x)
    grid = {"C": [1, 4, 16], "gamma": [0.125, 0.5, 2]}
    search = GridSearchCV(SVC(), grid, cv=3, refit=False)
    best = search.fit(t[:_TUNING] * basis.scales, y[:_TUNING]).best_params_
    svm = SVC(**best).fit(t * basis.scales, y)
    weights = np.concatenate([svm.intercept_, np.zeros(x.shape[1]), svm.dual_coef_[0]])
    return Basis(basis.root, basis.scales * math.sqrt(2 * best["gamma"]), t[svm.support_]), weights


def expected_calls(study: Study) -> int:
    return len(list(messages(study.truth.shares[0], study.params)))


def load(study: Study, loads: Loads) -> dict[str, Ints]:
    sent = (messages(share, study.params) for share in study.truth.shares)
    return {"collect": load_of(study, loads, "collect", collects(sent))}


def metrics(study: Study) -> dict[str, Any]:
    root = study.network.ids[study.network.root]
    result = study.results[root] or {"examples": 0, "weights": ()}
    basis = Basis(**result.pop("basis")) if result["examples"] else None
    accuracy = classification.score(study, basis, result.pop("weights"))
    return {"accuracy": accuracy, "examples": result["examples"]}
