"""Routed messages on the ideal back end, hop by hop along the computed tree."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from wsncosim.backends import base
from wsncosim.backends.ideal.channel import Channel, Message
from wsncosim.labels import Fate, Service
from wsncosim.layouts import NO_ROUTE, ROUTE_HEADER_BYTES
from wsncosim.topology.network import Network
from wsncosim.topology.tree import NO_PARENT


@dataclass
class Journey:
    number: int
    time: int
    origin: int
    destination: int
    port: int
    payload: bytes
    frames: int
    scalars: int
    phase: int
    hops: int = 0
    failures: int = 0


class Forwarder:
    """``send`` queues a journey's next hop from one node to another."""

    def __init__(
        self, network: Network, channel: Channel, send: Callable[[int, int, Journey], None]
    ) -> None:
        self._network, self._channel, self._send = network, channel, send
        self.parents: Sequence[int] = ()

    def forward(self, journey: Journey, node: int, sender: int, now: int) -> None:
        """Go on with a message that a node has got."""
        if node == journey.destination:
            network = self._network
            rssi_dbm = (
                network.rssi_dbm(sender, node, network.powers_dbm[sender])
                if journey.hops
                else float("nan")
            )
            details = (
                journey.port,
                journey.origin,
                journey.hops,
                journey.payload[ROUTE_HEADER_BYTES:],
            )
            self._channel.events.append((base.DELIVERED, sender, details, [(node, rssi_dbm)]))
            self.end(journey, node, Fate.DELIVERED, now - journey.time)
            return
        below = journey.destination
        while below != NO_PARENT and self.parents[below] != node:
            below = self.parents[below]
        if (following := self.parents[node] if below == NO_PARENT else below) == NO_PARENT:
            self.end(journey, node, NO_ROUTE)
        else:
            self._send(node, following, journey)

    def after_hop(self, journey: Journey, hop: Message, alive: bool, now: int) -> None:
        """Go on when a hop has ended, at a sender that may no longer be ``alive``."""
        if hop.reached:
            if not journey.hops:
                self._channel.events.append((base.SENT, journey.origin, journey.number, ()))
            journey.hops, journey.failures = journey.hops + 1, 0
            self.forward(journey, hop.addressee, hop.sender, now)
        elif not alive:
            self.end(journey, hop.sender, Fate.DEAD)
        elif (
            journey.failures + 1 < self._network.radio.route_tries
            and hop.failure != Fate.QUEUE_FULL
        ):
            journey.failures += 1
            self.forward(journey, hop.sender, hop.sender, now)
        else:
            if hop.failure == Fate.ASLEEP:
                self._channel.events.append((base.UNHEARD, hop.addressee, hop.sender, ()))
            self.end(
                journey, hop.addressee if hop.failure == Fate.DEAD else hop.sender, hop.failure
            )

    def end(self, journey: Journey, node: int, fate: int, latency: int = -1) -> None:
        origin, phase = journey.origin, journey.phase
        if not journey.hops:
            outcome = base.SENT if latency >= 0 else base.FAILED
            self._channel.events.append((outcome, origin, journey.number, ()))
        self._channel.count_journey(origin, phase, latency >= 0)
        self._channel.kept["journeys"].append(
            (
                journey.time,
                latency,
                origin,
                journey.destination,
                node,
                journey.hops,
                phase,
                Service.ROUTE,
                fate,
            )
        )
