"""A deployment: its nodes, their graph and the channel between them."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from wsncosim.arrays import Floats
from wsncosim.data.ids import NodeId
from wsncosim.errors import InputError
from wsncosim.motes import Platform, whole_mote
from wsncosim.profiles import Profile
from wsncosim.settings import RadioSettings
from wsncosim.topology import graphs
from wsncosim.topology.channel import MeasuredLinks, PathLoss
from wsncosim.topology.graphs import Graph
from wsncosim.topology.mobility import Mobility
from wsncosim.topology.supply import Supply
from wsncosim.topology.tree import Tree, geometric_tree

#: A signal this far below the sensitivity costs a link at the edge of the range under 0.5 dB.
HARMLESS_BELOW_SENSITIVITY_DB = 10.0


@dataclass(frozen=True)
class Network:
    """What is known of a deployment before it runs. ``positions`` is None if only links are."""

    ids: list[NodeId]
    positions: Floats | None
    root: int
    neighbors: Graph
    channel: PathLoss | MeasuredLinks
    radio: RadioSettings
    profile: Profile
    platform: Platform | None = None
    supply: Supply = Supply()  # noqa: RUF009
    mobility: Mobility | None = None

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def sink(self) -> int:
        """The number of the mains-powered sink beside the root, which is no sensor."""
        return len(self.ids)

    @cached_property
    def drawn(self) -> Profile:
        """What a whole mote draws in each state of its radio."""
        return whole_mote(self.profile, self.platform, self.radio.mac)

    @cached_property
    def index(self) -> dict[NodeId, int]:
        """Each node's number, by its id."""
        return {id_: number for number, id_ in enumerate(self.ids)}

    @cached_property
    def text_index(self) -> dict[str, int]:
        """The same by the id as text, as tables of mixed ids have it."""
        return {str(id_): number for id_, number in self.index.items()}

    def number(self, id_: NodeId, setting: str) -> int:
        """Return the number of the node that a setting names."""
        if id_ not in self.index:
            raise InputError(f"{setting}: the network has no node {id_!r}.")
        return self.index[id_]

    @cached_property
    def powers_dbm(self) -> list[int]:
        """Each node's transmit power, and last the sink's."""
        powers = [self.radio.tx_power_dbm] * (len(self) + 1)
        for id_, power_dbm in self.radio.node_power_dbm.items():
            powers[self.number(id_, "radio.node_power_dbm")] = power_dbm
        return powers

    @property
    def runs_protocol(self) -> bool:
        """Whether the nodes form the tree themselves, which the ideal back end does for them."""
        return self.radio.tree in ("etx", "hops")

    def spans(self, sender: int, receiver: int) -> bool:
        """Tell whether a node's own power reaches another, on average. Measured links all do."""
        if isinstance(self.channel, MeasuredLinks):
            return True
        reach = self.channel.distance_at(self.powers_dbm[sender] - self.profile.sensitivity_dbm)
        return self.distance(sender, receiver) <= reach * graphs.RANGE_TOLERANCE

    @cached_property
    def spanned(self) -> Graph:
        """The graph without the links that the power of either end cannot span."""
        return [
            tuple(other for other in others if self.spans(node, other) and self.spans(other, node))
            for node, others in enumerate(self.neighbors)
        ]

    @cached_property
    def _points(self) -> list[list[float]]:
        return [] if self.positions is None else self.positions.tolist()

    @cached_property
    def _quality(self) -> dict[tuple[int, int], float]:
        return self.channel.both_ways() if isinstance(self.channel, MeasuredLinks) else {}

    def distance(self, first: int, second: int) -> float:
        """Return metres or, without positions, a figure that grows as the link gets worse."""
        if self._points:
            return math.dist(self._points[first], self._points[second])
        return 1 - self._quality.get((first, second), 0.0)

    def rssi_dbm(self, sender: int, receiver: int, power_dbm: int) -> float:
        """Return the mean received power, or NaN where path loss does not say."""
        if isinstance(self.channel, MeasuredLinks):
            return math.nan
        return power_dbm - float(self.channel.loss_db(np.array(self.distance(sender, receiver))))

    def audible(self, power_dbm: float) -> Graph:
        """Return who gets at least the sensitivity from whom, on average, at a transmit power."""
        if isinstance(self.channel, MeasuredLinks) or self.positions is None:
            return graphs.from_pairs(len(self), list(self._quality))
        reach = self.channel.distance_at(power_dbm - self.profile.sensitivity_dbm)
        return graphs.within(self.positions, reach)

    @cached_property
    def interferers(self) -> Graph:
        """Who can disturb whom."""
        shadowing = self.channel.shadowing_db if isinstance(self.channel, PathLoss) else 0.0
        margin_db = HARMLESS_BELOW_SENSITIVITY_DB + self.profile.capture_db + shadowing
        return self.audible(max(self.powers_dbm) + margin_db)

    def geometric_tree(self, graph: Graph | None = None) -> Tree:
        """Return the computed tree, on the network's graph or on another."""
        graph = self.neighbors if graph is None else graph
        return geometric_tree(graph, self.root, self.distance, self.radio.max_children)
