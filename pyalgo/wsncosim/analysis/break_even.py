"""Where a saving ends: at a number of components, or at an amount of processor time."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from wsncosim.errors import InputError
from wsncosim.labels import State
from wsncosim.topology import graphs
from wsncosim.topology.tree import Tree, geometric_tree
from wsncosim.traces.run import Run

#: An assumed 1.8 mA at 3 V, of the order of a busy 16-bit microcontroller.
PROCESSOR_W = 0.0054
RAW, AGGREGATION = "collect", "pca-aggregation"
_MEASURES = ["busiest node", "network"]


def processor_break_even(saving_j: float, nodes: int, processor_w: float = PROCESSOR_W) -> float:
    """Return the extra seconds of computing, at every node, that would use up a saving.

    ``processor_w`` is what a busy processor draws beyond an idle one. No saving gives NaN.

    >>> round(processor_break_even(saving_j=0.54, nodes=10))
    10
    """
    if not 0 < processor_w < math.inf:
        raise InputError("The processor's power must be a positive number.")
    return saving_j / nodes / processor_w if saving_j > 0 else math.nan


def pca_formula(run: Run) -> pd.DataFrame:
    """Return the fewest components at which aggregation takes no fewer packets than raw readings.

    This is the count of Le Borgne, Raybaud and Bontempi (2008), with one scalar a packet. For p
    nodes with C children and subtrees of size R, it is the first q with q (max C + 1) >= 2 p - 1 at
    the busiest node, and with q (2 p - 1) >= 2 sum R - p in the network.

    >>> run = wsncosim.load("traces/v1/collect")
    >>> pca_formula(run)["own tree"].to_dict()
    {'busiest node': 3, 'network': 2}
    """
    if run.scenario["radio"]["tree"] == "none":
        raise InputError(f"{run.path}: this run has no routing tree.")
    ids = pd.Index(run.nodes["node"])
    root = ids.astype(str).tolist().index(str(run.summary["root"]))
    places = run.nodes[["x_m", "y_m", "z_m"]].to_numpy()
    trees = {}
    if np.isfinite(places).all():
        graph = graphs.within(places, run.scenario["network"]["range_m"])
        points = places.tolist()
        trees["geometric tree"] = geometric_tree(
            graph, root, lambda first, second: math.dist(points[first], points[second])
        )
    trees["own tree"] = Tree(ids.get_indexer(pd.Index(run.nodes["parent"])).tolist(), root)
    return pd.DataFrame({name: _formula(tree) for name, tree in trees.items()}, _MEASURES)


def _formula(tree: Tree) -> list[int]:
    members, sizes = int(tree.sizes.max()), int(tree.sizes.sum())
    busiest = (2 * members - 1) / (max(map(len, tree.children)) + 1)
    return [math.ceil(busiest), math.ceil((2 * sizes - members) / (2 * members - 1))]


def pca_costs(runs: Sequence[Run]) -> pd.DataFrame:
    """Return the joules that an epoch of monitoring takes beyond sleep, as means over the seeds.

    ``runs`` are of ``collect`` and of ``pca-aggregation``, on one network and radio. The index is
    the number of components, with 0 for raw readings.

    >>> small = {"radio.backend": "ideal", "network.nodes": 9, "algorithm.epochs": 2}
    >>> small |= {"algorithm.train_epochs": 30}
    >>> runs = [wsncosim.run(name, overrides=small) for name in ("collect", "pca-aggregation")]
    >>> pca_costs(runs).index.tolist()
    [0, 5]
    """
    if {run.scenario["algorithm"]["name"] for run in runs} != {RAW, AGGREGATION}:
        raise InputError(f"This takes runs of both '{RAW}' and '{AGGREGATION}', and no others.")
    for table in ("network", "radio", "failures"):
        if any(run.scenario[table] != runs[0].scenario[table] for run in runs):
            raise InputError(f"The runs differ in [{table}], so their joules are not comparable.")
    groups = pd.DataFrame(map(_epoch_cost, runs)).groupby("components")
    if groups["seed"].agg(frozenset).nunique() > 1:
        raise InputError("Raw collection and each number of components need the same seeds.")
    return groups[_MEASURES].mean()


def _epoch_cost(run: Run) -> dict[str, Any]:
    service = "collect" if run.scenario["algorithm"]["name"] == RAW else "aggregate"
    epochs = ((run.calls["phase"] == "monitor") & (run.calls["service"] == service)).sum()
    if not epochs:
        raise InputError(f"{run.path}: this run ended before it monitored an epoch.")
    radio, scenario = run.energy[run.energy["phase"] == "monitor"], run.scenario
    if run.always_on:
        raise InputError(
            f"{run.path}: a radio that never sleeps draws much the same whatever it sends."
        )
    beyond = radio["energy_j"] - radio["duration_s"] * run.profile.power_w(State.SLEEP)
    joules = beyond.groupby(radio["node"]).sum() / epochs
    return {
        "components": scenario["algorithm"].get("components", 0),
        "seed": scenario["seed"],
        **dict(zip(_MEASURES, (joules.max(), joules.sum()), strict=True)),
    }


def pca_break_even(runs: Sequence[Run]) -> pd.DataFrame:
    """Return ``pca_formula``, and the same in joules from the runs that ``pca_costs`` takes.

    ``stops_at`` is the fewest components among the runs at which aggregation costs no less than raw
    readings, and ``pays_at`` the next fewer. Nothing between or beyond them is guessed.

    >>> small = {"radio.backend": "ideal", "network.nodes": 9, "algorithm.epochs": 2}
    >>> small |= {"algorithm.train_epochs": 30}
    >>> runs = [wsncosim.run(name, overrides=small) for name in ("collect", "pca-aggregation")]
    >>> list(pca_break_even(runs))
    ['geometric tree', 'own tree', 'pays_at', 'stops_at']
    """
    costs = pca_costs(runs)
    table = pca_formula(runs[0])
    components = costs.index[1:].to_series()
    stops = [components[costs[name].iloc[1:] >= costs[name][0]].min() for name in _MEASURES]
    pays = [components[~(components >= stop)].max() for stop in stops]
    return table.assign(pays_at=pd.array(pays, "Int64"), stops_at=pd.array(stops, "Int64"))
