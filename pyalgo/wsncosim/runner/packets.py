"""Packet loads side by side: counted, in closed form, and on the ideal back end."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from wsncosim.algorithms.interface import Algorithm, Study
from wsncosim.arrays import Array, Floats, Ints
from wsncosim.backends.rows import COUNTERS
from wsncosim.errors import InputError
from wsncosim.labels import NETWORK_PHASES
from wsncosim.runner import hooks
from wsncosim.runner.simulation import Simulation
from wsncosim.services.loads import Loads
from wsncosim.topology.graphs import Graph
from wsncosim.topology.tree import Tree

#: Each node's packets by phase. A load model that does not tell phases apart has the one key None.
ByPhase = Mapping[str | None, Floats]


def counts(simulation: Simulation, *names: str, traffic: Array | None = None) -> Ints:
    """Return the sum of some counters, with a row for each phase and a column for each sensor."""
    traffic, world = simulation.totals.traffic if traffic is None else traffic, simulation.world
    table = np.zeros((len(world.phases), len(world.network) + 1), dtype=np.int64)
    columns = [COUNTERS.index(name) for name in names]
    table[traffic["phase"], traffic["node"]] = traffic["counts"][:, columns].sum(axis=1)
    return table[:, :-1]


def counted(simulation: Simulation) -> ByPhase:
    """Return the packets counted in each phase of the agents, and under None in all of them.

    Like a load model, they leave out a call that the scenario's stop cut short.
    """
    whole = simulation.log.traffic_of_whole_calls
    packets = counts(simulation, "packets_sent", "packets_received", traffic=whole).astype(float)
    by_phase: dict[str | None, Floats] = dict(zip(simulation.world.phases, packets, strict=True))
    agents = {phase: load for phase, load in by_phase.items() if phase not in NETWORK_PHASES}
    return {**agents, None: packets.sum(axis=0)}


@dataclass(frozen=True)
class Comparison:
    """The loads of one run. A level that was not worked out is empty."""

    counted: ByPhase
    model: ByPhase
    geometric: ByPhase
    ideal: ByPhase
    #: The phases that ``nodes.packets`` sums.
    measured: list[str | None]

    def total(self, level: ByPhase) -> Floats | None:
        """Return a level's load in the measured phases."""
        zero = np.zeros_like(self.counted[None])
        return sum((level.get(phase, zero) for phase in self.measured), zero) if level else None


def compare(
    algorithm: Algorithm, study: Study, simulation: Simulation, ideal: Simulation | None
) -> Comparison:
    """Evaluate the load model on the run's own graph and trees, and on the paper's."""
    model: ByPhase = {}
    geometric: ByPhase = {}
    if algorithm.load:
        planned = simulation.world.backend.planned
        model = _on_actual_trees(algorithm, study, simulation)
        tree = planned.geometric_tree() if simulation.world.routing.exists else None
        geometric = _evaluate(algorithm, study, planned.neighbors, tree)
    measured: list[str | None]
    measured = [algorithm.measured_phase] if algorithm.measured_phase else [*model] or [None]
    if algorithm.measured_phase and None in model:
        model = {algorithm.measured_phase: model[None]}
        geometric = {algorithm.measured_phase: geometric[None]}
    on_ideal = simulation if study.scenario.radio.backend == "ideal" else ideal
    return Comparison(
        counted(simulation), model, geometric, counted(on_ideal) if on_ideal else {}, measured
    )


def _on_actual_trees(algorithm: Algorithm, study: Study, simulation: Simulation) -> ByPhase:
    """Weigh the model on each tree by the share of a phase's calls that were made on it."""
    world = simulation.world
    use: defaultdict[str | None, defaultdict[Tree | None, int]] = defaultdict(
        lambda: defaultdict(int)
    )
    for (code, tree), calls in simulation.log.tree_use.items():
        use[world.phases[code]][tree] += calls
        use[None][tree] += calls
    trees = {simulation.main_tree, *use[None]}
    models = {tree: _evaluate(algorithm, study, world.network.neighbors, tree) for tree in trees}
    weighed = {}
    for phase in models[simulation.main_tree]:
        shares = use[phase] or {simulation.main_tree: 1}
        total = sum(calls * models[tree][phase] for tree, calls in shares.items())
        weighed[phase] = np.asarray(total) / sum(shares.values())
    return weighed


def _evaluate(algorithm: Algorithm, study: Study, graph: Graph, tree: Tree | None) -> ByPhase:
    assert algorithm.load
    radio = study.scenario.radio
    loads = Loads(graph, tree, radio.packing, radio.sink == "wired")
    given = hooks.call("load", algorithm.load, study, loads)
    by_phase = given if isinstance(given, Mapping) else {None: given}
    if by_phase.keys() == set(study.network.ids):
        by_phase = {None: [by_phase[id_] for id_ in study.network.ids]}
    try:
        return {
            phase: np.broadcast_to(np.asarray(load, dtype=float), len(graph))
            for phase, load in by_phase.items()
        }
    except (TypeError, ValueError):
        raise InputError(
            f"The function load must return {len(graph)} numbers, one for each node, or a dict of "
            "those by phase."
        ) from None
