"""What the runtime and the services need from a network.

Nodes are numbered from 0, and the sink comes last. Times are nanoseconds since the agents started.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Final, NamedTuple

from wsncosim import timing
from wsncosim.arrays import Array, Floats
from wsncosim.backends.rows import Recorder, Totals
from wsncosim.labels import Service
from wsncosim.layouts import MODE_AWAIT_ARRIVAL, MODE_AWAIT_SENT, MODE_LISTEN, EventKind
from wsncosim.seeds import Stream, generator
from wsncosim.settings import Scenario
from wsncosim.topology.cells import plan_cells
from wsncosim.topology.network import Network

# An event is (kind, node, value, arrivals); ``wsn-events.h`` says what each kind means. Plain
# integers and tuples keep the hot loop quick. An arrival is a receiver and an RSSI in dBm.
Event = tuple[int, int, Any, Iterable[tuple[int, float]]]
# The value of these is a payload.
ARRIVED: Final = int(EventKind.ARRIVED)
CARRIED: Final = int(EventKind.CARRIED)
# That of these is a number.
SENT: Final = int(EventKind.SENT)
FAILED: Final = int(EventKind.FAILED)
DIED: Final = int(EventKind.DIED)
RESTARTED: Final = int(EventKind.RESTARTED)
REROUTED: Final = int(EventKind.REROUTED)
UNHEARD: Final = int(EventKind.UNHEARD)
READY: Final = int(EventKind.READY)
# That of these is the value, first, second, and a payload.
DELIVERED: Final = int(EventKind.DELIVERED)
SETTLED: Final = int(EventKind.SETTLED)
LOST: Final = int(EventKind.LOST)
CALLED: Final = int(EventKind.CALLED)

# What a task asks of its radio, and which events should end ``advance`` early. They are or-ed.
OFF: Final = 0
LISTEN: Final = MODE_LISTEN
AWAIT_ARRIVAL: Final = MODE_LISTEN | MODE_AWAIT_ARRIVAL
AWAIT_SENT: Final = MODE_AWAIT_SENT

#: Between a broadcast's rounds, the time in which receivers may ask for missing frames.
REQUEST_WINDOW = 12 * timing.MILLISECOND

#: One message of a slot: its sender, receivers, payload, frames and scalars, how long each round
#: may last, and when each begins from the slot's start. The first round carries all frames, and a
#: later one those still missing. An empty payload is silence, but its receivers listen.
Transfer = tuple[int, Sequence[int], bytes, int, int, int, Sequence[int]]


class Slot(NamedTuple):
    """Transfers that end at one instant.

    They are acknowledged unicasts, or broadcasts repaired on request. A receiver that heard
    nothing at all cannot tell silence from loss, and goes on for ``silent_rounds`` repair rounds.
    """

    service: Service
    transfers: Sequence[Transfer]
    length: int
    acknowledged: bool
    silent_rounds: int


@dataclass(frozen=True)
class Waits:
    """The times that the link layer and the schedule must agree on."""

    #: From sleep to listening.
    wake: int
    #: How early a receiver listens, for the drift of its clock over one upkeep period.
    guard: int
    #: How long after its start a first frame may still begin, on a free channel.
    first_frame: int
    #: The silence after which a receiver that has heard something gives up.
    silence: int
    #: How long after a frame its repeat may still begin, if the ACK was lost.
    repeat: int

    @classmethod
    def of(cls, network: Network) -> "Waits":
        radio = network.radio
        first_frame = timing.longest_access(radio.min_backoff_exponent) + timing.BYTE
        return cls(
            wake=timing.nanoseconds(network.profile.wake_s) + timing.TURNAROUND,
            guard=timing.nanoseconds(radio.clock_drift_ppm * 1e-6 * radio.upkeep_period_s),
            first_frame=first_frame,
            repeat=timing.ACK_WAIT + first_frame,
            silence=timing.longest_access(radio.max_backoff_exponent) + timing.ACK_WAIT,
        )


class Backend(ABC):
    """A network of radios that carries bytes and records what that takes."""

    def __init__(self, network: Network, scenario: Scenario, record: Recorder) -> None:
        #: The network as the scenario describes it, and with the graph that the set-up found.
        self.planned = self.network = network
        self.scenario = scenario
        self.record = record
        self.waits = Waits.of(network)
        self.now = 0
        #: Whether the scenario's end has come. Time stands still from then on.
        self.halted = False
        stop = scenario.stop.at_s
        self.stop_at = timing.NEVER if stop is None else timing.nanoseconds(stop)
        #: When nodes are killed, and when links (listed both ways) are cut.
        self.kills: dict[int, int] = {}
        self.cuts: dict[tuple[int, int], int] = {}
        for failure in sorted(scenario.failures, key=lambda failure: -failure.at_s):
            at = timing.nanoseconds(failure.at_s)
            if failure.node is not None:
                self.kills[network.number(failure.node, "failures")] = at
            elif failure.link is not None:
                first, second = (network.number(id_, "failures") for id_ in failure.link)
                self.cuts[first, second] = self.cuts[second, first] = at
        mains = {network.number(id_, "radio.mains") for id_ in scenario.radio.mains}
        battery = network.supply.battery
        capacity = battery.initial_j if battery else float("inf")
        #: What each battery holds at first.
        self.batteries = [float("inf") if n in mains else capacity for n in range(len(network))]

        #: By how much each node's clock runs fast, as a share. A schedule has one clock for all.
        self.drifts = [0.0] * len(network)
        if scenario.radio.mac != "scheduled":
            shares = generator(scenario.seed, Stream.CLOCK).uniform(-0.5, 0.5, len(network))
            self.drifts = (shares * scenario.radio.clock_drift_ppm * 1e-6).tolist()
        self.cells = plan_cells(network, scenario.tsch) if scenario.radio.mac == "tsch" else None
        #: The links that a tree can use: those that the set-up found, or else the graph's.
        self.links = network.neighbors
        #: The samplers, each with when it is next due, and the first of those times.
        self._samplers: dict[Callable[[int], int], int] = {}
        self._sample_at = timing.NEVER

    def add_sampler(self, sampler: Callable[[int], int]) -> None:
        """Call ``sampler`` with the time, now and whenever it says. That changes no result."""
        self._samplers[sampler] = self.now
        self._sample()

    def _sample(self) -> None:
        for sampler, due in self._samplers.items():
            if due <= self.now:
                self._samplers[sampler] = sampler(self.now)
        self._sample_at = min(self._samplers.values())

    def is_scripted(self, node: int, time: int) -> bool:
        """Tell whether a death was one of the scenario's failures, and not an empty battery."""
        return self.kills.get(node) == time

    def position(self, node: int) -> Floats | None:
        """Return where a node is now."""
        positions = self.network.positions
        return None if positions is None else positions[node].copy()

    @abstractmethod
    def start(self) -> list[Event]:
        """Do the network's set-up, after which the time is zero."""

    @abstractmethod
    def parents(self) -> list[int] | None:
        """Return the tree protocol's present parents, or None if the tree is a computed one."""

    @abstractmethod
    def use_tree(self, parents: Sequence[int]) -> None:
        """Take note of a computed tree."""

    @abstractmethod
    def send(
        self,
        node: int,
        addressee: int,
        payload: bytes,
        frames: int,
        scalars: int,
        power_dbm: int,
        port: int,
    ) -> int:
        """Queue a message outside the services, and return its number."""

    @abstractmethod
    def route(
        self, node: int, to: int, payload: bytes, frames: int, scalars: int, port: int
    ) -> int:
        """Queue a message for any node of the tree, and return its number."""

    @abstractmethod
    def set_mode(self, node: int, mode: int) -> None:
        """Set what an agent asks of its radio."""

    @abstractmethod
    def set_phase(self, node: int, phase: int) -> None:
        """Label what a node does from now on."""

    @abstractmethod
    def energy_j(self, node: int) -> float:
        """Return what a node has used so far, without its loads."""

    @abstractmethod
    def network_energy_j(self) -> float:
        """Return the same for all nodes together."""

    @abstractmethod
    def set_load(self, node: int, current_a: float) -> None:
        """Draw a further current from a node's battery."""

    @abstractmethod
    def energy_left_j(self, node: int) -> float:
        """Return what a node's battery still holds."""

    @abstractmethod
    def traffic(self) -> Array:
        """Return the counters so far, as ``rows.TRAFFIC``."""

    @abstractmethod
    def busy(self) -> bool:
        """Return whether an agent's message is still under way."""

    @abstractmethod
    def advance(self, until: int) -> list[Event]:
        """Let time pass. It may stop early, and does at a death or an event that is awaited."""

    @abstractmethod
    def drain(self) -> list[Event]:
        """Let all messages come to their end, and an open upkeep window close."""

    @abstractmethod
    def finish(self) -> Totals:
        """Record what is still held, and return the totals."""

    @abstractmethod
    def close(self) -> None:
        """Free the network, whether or not the run finished."""


class ScheduledBackend(Backend):
    """One whose radios can follow a global schedule."""

    @abstractmethod
    def begin_call(self) -> list[Event]:
        """Let queued messages leave, and put off upkeep until the call's end or next slot."""

    @abstractmethod
    def begin_slot(self, slot: Slot) -> list[Event]:
        """Hold an overdue upkeep window, and then lay down a slot from now on."""

    @abstractmethod
    def end_slot(self) -> list[Event]:
        """Close a slot whose time has passed."""

    @abstractmethod
    def end_call(self) -> None:
        """Allow upkeep windows again."""


class LocalBackend(Backend):
    """One whose nodes can carry out calls by themselves, as ``wsn-call-layer.h`` describes."""

    #: The longest that one frame takes over one hop on a quiet channel.
    hop_time: int

    @abstractmethod
    def routes(self, node: int) -> list[int]:
        """Return what a node takes for its parent and its depth, or -1, and then its children."""

    @abstractmethod
    def enter(self, node: int, call: int, tag: int, name: bytes) -> int:
        """Begin a node's call, and return its parent in it, or -1."""

    @abstractmethod
    def post(
        self,
        node: int,
        part: int,
        chunk: int,
        to: int,
        payload: bytes,
        frames: int,
        scalars: int,
        more: bool,
        repair: bool,
    ) -> None:
        """Send a message of a call. Without ``frames``, it holds none of an agent's data."""

    @abstractmethod
    def expect(self, node: int, part: int, chunk: int, peers: Sequence[int], leave: bool) -> bool:
        """Have a message of each peer ``SETTLED`` if it comes, and the node then ``READY``.

        Return whether it is ready at once instead, without any.
        """

    @abstractmethod
    def retire(self, node: int) -> None:
        """Take note that a node's agent has ended."""
