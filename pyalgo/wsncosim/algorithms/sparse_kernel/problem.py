"""The learning problem of one run: each node's share of it, and what is kept for scoring."""

from dataclasses import dataclass

import numpy as np

from wsncosim.algorithms.interface import Study
from wsncosim.algorithms.numerics import leave_one_out, rms
from wsncosim.algorithms.sparse_kernel import sources
from wsncosim.algorithms.sparse_kernel.examples import Examples, gaussian
from wsncosim.algorithms.sparse_kernel.model import Scaling
from wsncosim.algorithms.sparse_kernel.params import KernelParams
from wsncosim.algorithms.sparse_kernel.partition import split
from wsncosim.algorithms.sparse_kernel.wire import Format
from wsncosim.arrays import Floats, Ints
from wsncosim.errors import InputError

#: Kernel values held at once: 400 MB, or 7,000 examples at the sink.
MAX_KERNEL_ENTRIES = 50_000_000
_WIDTH_SAMPLE = 400

ASSUMPTIONS = (
    "Nodes know the range of each feature over all training examples and, in regression, the "
    "mean and spread of the labels.",
    "Nodes share the kernel's parameters, and each has a range of example ids of its own.",
)


@dataclass(frozen=True)
class Share:
    """What a node starts with."""

    examples: Examples
    form: Format


@dataclass(frozen=True)
class Problem:
    """What no node knows."""

    rows: sources.Rows
    scaling: Scaling
    form: Format
    #: The scaled features of all that can be a key, by id: first the training examples.
    points: Floats
    #: The number of training examples at each node.
    counts: Ints
    test: Ints


def data(study: Study, source: sources.Source) -> list[Share]:
    """Divide the data, and complete ``study.params`` with the values that suit it."""
    params: KernelParams = study.params
    if not params.improved:
        study.note_unused("in the paper variant", "silence")
    rows = sources.rows(study, source)
    owned, test = split(study, source, rows)
    train, counts = np.concatenate(owned), np.array([len(own) for own in owned])
    if (entries := params.kernel_entries(counts, study.network.neighbors)) > MAX_KERNEL_ENTRIES:
        raise InputError(
            f"data: with {len(train):,} training examples this method needs {entries:,} kernel "
            f"values, but may have at most {MAX_KERNEL_ENTRIES:,}. Lower data.per_node."
        )
    regression = not rows.classes
    scaling = Scaling.of(rows.x[train], rows.y[train] if regression else None)
    x, y = scaling.features(rows.x[train]), (rows.y[train] - scaling.offset) / scaling.unit

    if source.file or regression:
        if params.sigma is None:
            sample = study.rng.permutation(len(x))[:_WIDTH_SAMPLE]
            params = params.completed(None, choose_width(x[sample], y[sample]))
            study.notes.append(
                f"sigma = {params.sigma:g} was chosen by cross-validation on {len(sample)} "
                "training examples, at no cost to the network."
            )
        params = params.completed(None)
    study.params = params = params.completed(source.name or "synthetic")

    form = Format.choose(
        len(x), x.shape[1], params.width, regression=regression, compact=params.improved
    )
    examples = form.rounded(Examples(np.arange(len(x)), x, y))
    study.truth = Problem(rows, scaling, form, examples.x, counts, test)
    return [Share(examples[ids], form) for ids in np.split(examples.ids, np.cumsum(counts)[:-1])]


def choose_width(x: Floats, y: Floats) -> float:
    """Return the sigma with the least leave-one-out error in kernel ridge regression."""

    def error(sigma: float) -> float:
        return rms(leave_one_out(1 + gaussian(x, x, sigma), y, np.array([0.5])))

    spread = max(float(np.sqrt(x.var(axis=0).sum())), 0.01)
    return min((float(f"{spread * 2**power:.2g}") for power in np.arange(-4, 2.5, 0.5)), key=error)
