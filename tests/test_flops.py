"""The operations that algorithms declare, against those that their arrays really go through."""

import sys
from typing import get_args

import numpy as np
import pytest

import wsncosim
from wsncosim.algorithms import flops
from wsncosim.algorithms.clustering import mixture
from wsncosim.algorithms.clustering.classifier import Classifier
from wsncosim.algorithms.clustering.estimators import Scatter
from wsncosim.algorithms.pca.maths import MOMENT_FLOPS, Moments
from wsncosim.algorithms.sparse_kernel import basis, solvers
from wsncosim.algorithms.sparse_kernel.examples import Examples, gaussian
from wsncosim.algorithms.sparse_kernel.kmse import Learner
from wsncosim.runtime import scheduler
from wsncosim.scenario import resolve
from wsncosim.services import steps

RNG = np.random.default_rng(0)
SLOW = {"exp", "log", "log1p", "sqrt", "logaddexp"}


class Counted(np.ndarray):
    """An array that counts the operations on it, and on all that is made from it."""

    total = 0

    def __array_ufunc__(self, ufunc, method, *inputs, **options):
        plain = [np.asarray(each) for each in inputs]
        if isinstance(options.get("where"), Counted):
            options["where"] = np.asarray(options["where"])
        if "out" in options:
            options["out"] = tuple(map(np.asarray, options["out"]))
        result = getattr(ufunc, method)(*plain, **options)
        if ufunc is np.matmul:
            Counted.total += 2 * np.size(result) * plain[0].shape[-1]
        elif np.asarray(result).dtype.kind == "f":
            size = max(np.size(result), plain[0].size)
            Counted.total += size * (flops.EXP if ufunc.__name__ in SLOW else 1)
        return counted(result)

    def __array_function__(self, function, types, arguments, options):
        if function is np.linalg.solve:
            matrices, size = np.prod(arguments[0].shape[:-2]), arguments[0].shape[-1]
            Counted.total += matrices * 2 * size**3 / 3 + 2 * size * np.size(arguments[1])
            return counted(function(*map(np.asarray, arguments)))
        if function is np.linalg.inv:
            Counted.total += 2 * arguments[0].size * arguments[0].shape[-1]
            return counted(function(np.asarray(arguments[0])))
        if function is np.einsum and "," in arguments[0]:
            subscripts, *factors = arguments
            axes = zip(subscripts.split("->")[0].split(","), factors, strict=True)
            sizes = {k: n for names, array in axes for k, n in zip(names, array.shape, strict=True)}
            Counted.total += 2 * np.prod(list(sizes.values()))
        if function is np.sort and arguments[0].dtype.kind == "f":
            Counted.total += flops.MEDIAN * arguments[0].size
        return counted(super().__array_function__(function, types, arguments, options))


def counted(value):
    return value.view(Counted) if isinstance(value, np.ndarray) else value


def assert_declared(declared, work, within=1.6):
    Counted.total = 0
    work()
    assert 1 / within < declared() / Counted.total < within


def points(rows, columns):
    return counted(RNG.random((rows, columns)))


def test_a_kernel_matrix():
    assert_declared(
        lambda: flops.kernel(50, 40, 9), lambda: gaussian(points(50, 9), points(40, 9), 1), 1.1
    )


def test_elimination_as_a_mote_would_loop():
    def eliminate(size=40):
        system = points(size, size + 1)
        for row in range(size - 1):
            system[row + 1 :, row:] -= (
                system[row + 1 :, row, None] / system[row, row] * system[row, row:]
            )

    assert_declared(lambda: flops.solve(40), eliminate, 1.1)


def test_a_round_of_newton():
    own, x, y = basis.Basis(True, np.ones(10), points(37, 10)), points(60, 10), np.ones(60)
    assert_declared(
        lambda: own.flops(60), lambda: basis.loss_and_gradient(own.features(x), y, np.ones(48)), 1.1
    )


def test_the_lasso_and_the_dual_svm():
    design, y, tally = gaussian(*[points(80, 5)] * 2, 0.5), RNG.normal(size=80), flops.Tally()
    gram, correlation = design.T @ design, y @ design
    assert_declared(
        lambda: tally.flops, lambda: solvers.lasso(gram, correlation, 0.1, np.zeros(80), tally)
    )
    tally.flops = 0
    assert_declared(
        lambda: tally.flops, lambda: solvers.box_minimum(design, y, 2.0, np.zeros(80), tally)
    )


def test_setting_up_a_learner_takes_half_of_what_numpy_does_with_symmetric_matrices():
    examples, made = Examples(np.arange(60), points(60, 10), np.ones(60)), []
    assert_declared(
        lambda: 2 * made[0].tally.flops, lambda: made.append(Learner(examples, 1, 1)), 1.1
    )


@pytest.mark.parametrize("matrices", [False, True])
def test_labelling(matrices):
    rule = Classifier(
        points(4, 6), points(4, 6)[..., None] * np.eye(6) if matrices else points(4, 6)
    )
    assert_declared(lambda: rule.flops(30), lambda: rule.distances(points(30, 6)))


def test_the_search_for_classes():
    vectors = RNG.normal(size=(200, 3))
    search = mixture._Mixtures(vectors, np.zeros(3))
    search._vectors, search._products = counted(search._vectors), counted(search._products)
    assert_declared(
        lambda: mixture.search_flops(vectors, 3, 2), lambda: search.shrink(12, 3, RNG), 2
    )


def test_covariances_of_a_batch():
    moments, readings = Moments(1, 8), points(27, 8)
    # NumPy multiplies by a mask where a mote would only add.
    assert_declared(
        lambda: MOMENT_FLOPS * readings.size, lambda: moments.add(readings[:, :1], readings), 1.8
    )


class CountedNumpy:
    """NumPy, but all arrays that its functions return are counted."""

    def __getattr__(self, name):
        part = getattr(np, name)
        if not callable(part) or isinstance(part, type | np.ufunc):
            return part
        return lambda *arguments, **options: counted(part(*arguments, **options))


@pytest.fixture
def counts(monkeypatch):
    """Run a scenario, and return the operations that all but the root declare and carry out."""
    done = []

    def counting(function, node_of):
        def call(*arguments):
            Counted.total = 0
            try:
                return function(*arguments)
            finally:
                done.append(Counted.total * (not node_of(*arguments).is_root))

        return call

    step = counting(scheduler.Scheduler._step, lambda _, task, value: task.node)
    monkeypatch.setattr(scheduler.Scheduler, "_step", step)
    for name in ("merge", "act", "hear", "answer"):
        monkeypatch.setattr(steps, name, counting(getattr(steps, name), lambda node, *_: node))

    def run(name, changes):
        changes = {"radio.backend": "ideal", "traces.level": "summary"} | changes
        resolve(name, changes)  # This imports the algorithm.
        for module, names in list(sys.modules.items()):
            ours = module.startswith(("wsncosim.algorithms", "wsncosim.runtime.payload"))
            if ours and vars(names).get("np") is np:
                monkeypatch.setattr(names, "np", CountedNumpy())
        run = wsncosim.run(name, overrides=changes)
        return run.work.flops[run.work.node != run.summary["root"]].sum(), sum(done)

    return run


PCA = {"network.nodes": 16, "algorithm.epochs": 10, "algorithm.train_epochs": 108}
FEW = {"network.nodes": 8}
IMPROVED = {"algorithm.variant": "improved"}


@pytest.mark.parametrize(
    ("name", "changes"),
    [
        ("pca", PCA),
        ("pca", PCA | IMPROVED),
        ("pca", PCA | {"algorithm.solver": "subspace"}),
        ("pca", PCA | {"algorithm.basis": "hybrid"}),
        ("pca", PCA | {"algorithm.epochs": 200, "algorithm.application": "compress"}),
        ("pca-aggregation", PCA | {"algorithm.epochs": 200}),
        ("sn-train-plane", {}),
        ("sn-train-plane", IMPROVED),
        *[("rdiff-kmed", {"algorithm.scatter": kind}) for kind in get_args(Scatter)],
        ("ce-rdiff-kmed", {}),
        ("rdiff-kmed", IMPROVED),
        ("dkm", {"algorithm.iterations": 20}),
        ("refit", {}),
        ("collect-cluster", {}),
        ("l1-dkmse", FEW),
        ("l1-dkmse", FEW | IMPROVED),
        ("l1-dkmse-pp", FEW | {"algorithm.averaging": "consensus"}),
        *[
            ("l1-dkmse", FEW | {"algorithm.name": name})
            for name in ("dkls", "dpsvm", "ndsvm", "l1-local")
        ],
        ("newton", FEW),
        ("collect-classify", FEW),
    ],
    ids=str,
)
def test_a_whole_run_declares_what_its_nodes_carry_out(counts, name, changes):
    declared, done = counts(name, changes)
    assert 0.5 < declared / done < 2
