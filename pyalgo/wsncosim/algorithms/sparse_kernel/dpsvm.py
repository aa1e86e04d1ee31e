"""DPSVM, after Lu, Roychowdhury and Vandenberghe (2008): neighbours pass on support vectors."""

from typing import Any

import numpy as np

from wsncosim.algorithms import flops, voting
from wsncosim.algorithms.calls import load_of
from wsncosim.algorithms.interface import Study
from wsncosim.algorithms.sparse_kernel import journal, problem, scoring
from wsncosim.algorithms.sparse_kernel.examples import Examples, Expansion
from wsncosim.algorithms.sparse_kernel.params import Rounds, SvmParams, Variant
from wsncosim.algorithms.sparse_kernel.solvers import train_svm
from wsncosim.arrays import Ints
from wsncosim.runtime.node import Node
from wsncosim.services.loads import Loads

data, metrics, assumptions = problem.data, scoring.metrics, problem.ASSUMPTIONS
recurring_phases = ()


class Params(SvmParams):
    scope = "network"

    variant: Variant = "paper"
    max_rounds: Rounds = 100


async def agent(node: Node, params: Params) -> dict[str, Any]:
    own, form = node.data.examples, node.data.form
    known, shared, vote = own, own.ids[:0], voting.Vote(node, "train")
    tally = flops.Tally()
    model, retrained = train_svm(own, params.width, params.penalty, form.regression, tally), True
    with node.phase("train"):
        await tally.pay(node)
        for round_ in range(1, params.max_rounds + 1):
            # A node that has seen one class only has no support vectors yet, and offers its own.
            fresh = np.setdiff1d(model.ids if len(model.ids) else own.ids, shared)
            shared = np.concatenate([shared, fresh])
            message = form.pack_examples(known[known.rows(fresh)]) if len(fresh) else None
            journal.offer(node, round_, model)
            heard = await node.exchange(message)
            before, known = len(known), known.joined(*map(form.unpack_examples, heard.values()))
            retrained = _violated(model, known, before, params, form.regression)
            if retrained:
                model = train_svm(known, params.width, params.penalty, form.regression, tally)
            tally.add(flops.kernel(len(known) - before, len(model.ids), form.features))
            await tally.pay(node)
            stop = await vote.all_agree(len(known) == before)
            shown = model if retrained or round_ == 1 else None
            journal.log(node, round_, shown)
            if stop:
                break
    return {"keys": len(model.ids), "rounds": round_, "settled": stop and not retrained}


def _violated(
    model: Expansion, known: Examples, before: int, params: Params, regression: bool
) -> bool:
    """Return whether the new examples change the SVM. Those beyond its margin do not."""
    new = known[before:]
    if regression or not len(new):
        return bool(len(new))
    return bool((new.y * model.at(new.x, known, params.width) < 1).any())


def load(study: Study, loads: Loads) -> dict[str, Ints]:
    """Each round a node sends those of its support vectors that it has not sent before."""
    truth, calls = study.truth, []
    own = np.split(np.arange(truth.counts.sum()), np.cumsum(truth.counts)[:-1])
    shared: list[set[int]] = [set() for _ in own]
    for models in journal.offers(study, "train"):
        before = np.array(list(map(len, shared)))
        for node, (keys, _) in models.items():
            shared[node] |= keys or set(own[node])
        calls.append(("exchange", truth.form.examples_sizes(list(map(len, shared)) - before)))
    return {"train": load_of(study, loads, "train", calls), **voting.load(study, loads, "train")}


def expected_calls(study: Study) -> int:
    return 3 * min(int(study.params.max_rounds), 22)
