"""Which rows are held out for testing, and which node gets each of the others."""

import numpy as np

from wsncosim.algorithms.interface import Study
from wsncosim.algorithms.sparse_kernel.sources import PER_NODE, TEST, Rows, Source
from wsncosim.arrays import Floats, Ints
from wsncosim.errors import InputError
from wsncosim.topology.network import Network


def split(study: Study, source: Source, rows: Rows) -> tuple[list[Ints], Ints]:
    """Return each node's rows, and the test rows.

    The papers' sets have equally many of each class in both. A file keeps its own proportions.
    """
    nodes, rng = len(study.network), study.rng
    order = _stratified(rows, rng, balanced=not source.file)
    held = source.test or (TEST if source.generated else min(TEST, len(order) // 4 + 1))
    if source.name and not source.test and len(order) >= 2 * TEST:
        held = TEST
    test, train = order[:held], order[held:]
    if rows.owners is not None:
        if source.skew:
            raise InputError(f"data.skew: {rows.origin} already says which node has each row.")
        shares = [train[rows.owners[train] == node][: source.per_node] for node in range(nodes)]
    elif len(train) < nodes * (source.per_node or 1):
        raise InputError(
            f"{rows.origin}: {len(order):,} usable rows are too few for {held:,} test rows and "
            f"{source.per_node or 1:,} at each of {nodes:,} nodes. Lower data.per_node, "
            "data.test or network.nodes."
        )
    else:
        train = train[: nodes * (source.per_node or PER_NODE)]
        shares = _by_node(train, rows.y, source.skew, study.network, rng)
    used = np.concatenate(shares)
    if len(np.unique(rows.y[used])) < 2:
        raise InputError(f"{rows.origin}: the {len(used):,} training rows have only one label.")
    if source.file:
        rest = len(order) - len(used) - held
        study.notes.append(
            f"{'Classification' if rows.classes else 'Regression'} with {len(used):,} training "
            f"and {held:,} test rows."
            + (f" {rest:,} rows are not used: see data.per_node." if rest else "")
        )
    return shares, test


def _stratified(rows: Rows, rng: np.random.Generator, *, balanced: bool) -> Ints:
    """Return rows in a random order, of which every stretch has the same mix of classes."""
    order = rng.permutation(len(rows.y))
    if not rows.classes:
        return order
    groups = [order[rows.y[order] == label] for label in (-1, 1)]
    if balanced:
        groups = [group[: min(map(len, groups))] for group in groups]
    places = np.concatenate([(np.arange(len(group)) + 0.5) / len(group) for group in groups])
    return np.concatenate(groups)[np.argsort(places, kind="stable")]


def _by_node(
    train: Ints, y: Floats, skew: float, network: Network, rng: np.random.Generator
) -> list[Ints]:
    nodes = len(network)
    cut = nodes * round(skew * (len(train) // nodes))
    in_order = np.split(train[:cut][np.argsort(y[train[:cut]], kind="stable")], nodes)
    mixed = np.array_split(train[cut:], nodes)
    places = np.arange(nodes)
    if (positions := network.positions) is not None:
        along = positions[:, np.ptp(positions, axis=0).argmax()]
        places = np.argsort(np.argsort(along, kind="stable"))
    return [rng.permutation(np.concatenate([in_order[p], mixed[p]])) for p in places]
