"""When the network falls apart, by the deaths that happened and those that are foreseen."""

import bisect
import math
from collections.abc import Mapping
from functools import cached_property

from wsncosim.runner.simulation import Simulation
from wsncosim.timing import SECOND
from wsncosim.topology import graphs
from wsncosim.topology.tree import NO_PARENT


class Survival:
    """Paths take the links that the radios found, and any that a tree has used."""

    def __init__(self, simulation: Simulation) -> None:
        self._world, end = simulation.world, simulation.totals.end
        self._cuts = {link: at for link, at in self._world.backend.cuts.items() if at <= end}
        self._outages = self._world.routing.outages
        self._times = sorted({*(at for at, _, dead in self._outages if dead), *self._cuts.values()})

    def partition_s(self) -> float | None:
        """Return when a failure first left a living node without a path to the root."""
        return next((time / SECOND for time in self._times if self._lost(time, {})[1]), None)

    def share_lost_s(self, share: float, foreseen: Mapping[int, float]) -> float | None:
        """Return when a share of the nodes is first dead or cut off.

        ``foreseen`` has the nanoseconds at which nodes will die that outlive the run.
        """
        needed = math.ceil(share * len(self._world.network) - 1e-9)

        def enough(time: float) -> bool:
            return sum(map(len, self._lost(time, foreseen))) >= needed

        later = sorted(foreseen.values())
        first = next(filter(enough, self._times), None)
        if first is None and (place := bisect.bisect_left(later, True, key=enough)) < len(later):
            return later[place] / SECOND
        return None if first is None else first / SECOND

    @cached_property
    def _links(self) -> graphs.Graph:
        world = self._world
        pairs = [(node, n) for node, others in enumerate(world.backend.links) for n in others]
        if world.network.runs_protocol:
            used = {link for _, tree in world.routing.history for link in enumerate(tree.parents)}
            pairs += [link for link in used if link[1] != NO_PARENT]
        return graphs.from_pairs(len(world.network), pairs)

    @cached_property
    def _joined(self) -> set[int]:
        return graphs.reachable(self._links, self._world.network.root)

    def _lost(self, time: float, foreseen: Mapping[int, float]) -> tuple[set[int], set[int]]:
        """Return the nodes that are dead at a time, and those that are cut off."""
        states = {node: dead for at, node, dead in self._outages if at <= time}
        dead = {node for node in states if states[node]}
        dead.update(node for node, at in foreseen.items() if at <= time)
        cut = {link for link, at in self._cuts.items() if at <= time}
        reached = graphs.reachable(
            graphs.surviving(self._links, dead, cut), self._world.network.root
        )
        return dead, self._joined - dead - reached
