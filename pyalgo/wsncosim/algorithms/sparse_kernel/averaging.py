"""Averaging all nodes' models. A model is a sparse vector by id, so the keys are the union."""

import functools

import numpy as np

from wsncosim.algorithms import flops, voting
from wsncosim.algorithms.calls import load_of
from wsncosim.algorithms.interface import Study
from wsncosim.algorithms.numerics import rms
from wsncosim.algorithms.sparse_kernel import journal
from wsncosim.algorithms.sparse_kernel.examples import Expansion
from wsncosim.algorithms.sparse_kernel.l1_dkmse import Trained
from wsncosim.algorithms.sparse_kernel.wire import Contents, Format, Message
from wsncosim.arrays import Floats, Ints
from wsncosim.runtime.node import Node
from wsncosim.services.loads import Loads, Size

#: Consensus is tested after this many rounds each, on the predictions at this many keys.
_PERIOD, _PROBES = 10, 16
_DEGREE = np.uint16


async def over_tree(node: Node, trained: Trained) -> bool:
    """Sum the models up the tree, and flood their mean. Return whether it arrived.

    Every key travels with its features, as a parent need not have heard its child before.
    """
    form, known, model = trained.sharing.form, trained.sharing.known, trained.model
    own = _whole(form, Contents(model, known[known.rows(model.ids)]))
    total, mean = await node.aggregate(own, merge=functools.partial(_add, form)), None
    if total is not None and total.value is not None:
        mean = (total.value[0] / np.float32(total.count), *total.value[1:])
    mean = await node.feedback(mean)
    journal.log(node, trained.rounds + 1, None if mean is None else form.unpack_model(mean).model)
    return mean is not None


def _whole(form: Format, contents: Contents) -> Message:
    (ids, weights), keys, _ = contents
    return form.pack_model(Contents(Expansion(ids, weights.astype(np.float32)), keys), keys)


def _add(form: Format, *messages: Message) -> Message:
    first, second = map(form.unpack_model, messages)
    keys = first.fresh.joined(second.fresh)
    weights = first.model.dense(keys) + second.model.dense(keys)
    return _whole(form, Contents(Expansion(keys.ids, weights), keys))


async def by_consensus(
    node: Node, trained: Trained, sigma: float, tolerance: float, max_rounds: int
) -> bool:
    """Mix models with neighbours, by Metropolis weights. Return whether they came to agree.

    No node knows the average, but its predictions lie between the nodes' highest and lowest. So
    they stop when that spread is below ``tolerance``, RMS.
    """
    model, sharing, vote = trained.model, trained.sharing, voting.Vote(node, "average")
    degree = len(node.neighbors)
    degrees = await node.exchange(_DEGREE(degree))

    def close(extremes: Floats) -> bool:
        return rms(extremes[:_PROBES] + extremes[_PROBES:]) < tolerance

    for step in range(1, max_rounds + 1):
        heard = await sharing.exchange(node, trained.rounds + step, model)
        known = sharing.known
        weights, mine = model.dense(known), sharing.sent.dense(known)
        for other, theirs in heard.items():
            weights += (theirs.dense(known) - mine) / (1 + max(degree, int(degrees.get(other, 0))))
        model = Expansion.sparse(known, weights)
        await node.compute(
            3 * len(weights) * len(heard), memory_bytes=flops.FLOAT_BYTES * known.x.size
        )

        stop, due = False, step % _PERIOD == 0
        if due:
            keys = known.x[known.rows(np.sort(model.ids))]
            keys = keys if len(keys) else np.zeros((1, sharing.form.features))
            values = model.at(keys[np.arange(_PROBES) * len(keys) // _PROBES], known, sigma)
            stop = await vote.decide(np.concatenate([values, -values], dtype=np.float32), close)
        shown = model if due or step == max_rounds else None
        journal.log(node, trained.rounds + step, shown)
        if stop:
            return True
    return False


def load(study: Study, loads: Loads, shared: list[set[int]] | None) -> dict[str, Ints]:
    form: Format = study.truth.form
    if ("average", "exchange") in study.calls:
        calls = [("exchange", Size.of(_DEGREE(0))), *journal.exchanges(study, "average", shared)]
        votes = voting.load(study, loads, "average", Size.vector(2 * _PROBES))
        return {"average": load_of(study, loads, "average", calls), **votes}
    if ("average", "aggregate") not in study.calls:
        return {}
    records, tree = journal.read(study), loads.tree
    last = records[(records["phase"] == "train") & records["ids"].notna()].drop_duplicates(
        "node", keep="last"
    )
    unions: list[set[int]] = [set() for _ in tree.parents]
    for node, ids in zip(last["node"], last["ids"], strict=True):
        unions[node].update(ids)
    for level in reversed(tree.levels[1:]):
        for node in level:
            unions[tree.parents[node]] |= unions[node]
    floods = study.calls.get(("average", "feedback"), 0)
    sizes = [form.model_size(len(keys), len(keys)) for keys in unions]
    return {"average": loads.aggregate(sizes) + floods * loads.feedback(sizes[tree.root])}
