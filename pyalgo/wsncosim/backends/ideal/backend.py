"""The ideal back end's clock and queues."""

import heapq
import itertools
from collections import deque
from collections.abc import Iterator, Sequence

import numpy as np

from wsncosim import timing
from wsncosim.arrays import Array
from wsncosim.backends import base, rows
from wsncosim.backends.base import Event, Slot
from wsncosim.backends.ideal.channel import Channel, Message
from wsncosim.backends.ideal.forwarding import Forwarder, Journey
from wsncosim.backends.ideal.meters import Meters
from wsncosim.backends.ideal.rounds import Rounds
from wsncosim.labels import Fate, Purpose, Service
from wsncosim.layouts import MODE_AWAIT_ARRIVAL, ROUTE_HEADER_BYTES
from wsncosim.seeds import Stream, generator
from wsncosim.settings import Scenario
from wsncosim.topology.graphs import Graph
from wsncosim.topology.network import Network

_DATA = int(Purpose.DATA)


class IdealBackend(base.ScheduledBackend):
    """Every backoff takes its mean, and no frame meets another.

    There is no set-up and no upkeep. Frames are lost only to ``radio.loss``, failures, sleep and,
    unless all links are ``perfect``, a power that cannot span the distance.
    """

    def __init__(
        self, network: Network, scenario: Scenario, record: rows.Recorder, perfect: bool = False
    ) -> None:
        super().__init__(network, scenario, record)
        self.links = network.neighbors if perfect else network.spanned
        broken = {
            (node, other)
            for node, others in enumerate(network.neighbors)
            for other in set(others).difference(self.links[node])
            if not network.spans(node, other)
        }
        full = scenario.traces.level == "full"
        keep = (
            ["journeys"]
            + ["frames", "messages"] * full
            + ["receptions"] * scenario.traces.receptions
        )
        self._all_meters = Meters(network.drawn, self.batteries, self.kills, self.stop_at, full)
        battery = network.supply.battery
        self._leak_w = battery.self_discharge_w if battery else 0.0
        self._meters = self._all_meters.by_node
        for meter in self._meters:
            meter.load_w = self._leak_w
        seed = int(generator(scenario.seed, Stream.LOSS).integers(2**63))
        self._channel = Channel(network, self._all_meters, self.cuts, broken, seed, keep)
        self._rounds = Rounds(self._channel, self._meters, self.waits, network.powers_dbm)
        self._forwarder = Forwarder(network, self._channel, self._send_hop)
        #: The routed messages, by their present hops.
        self._journeys: dict[Message, Journey] = {}
        self._pending: list[tuple[int, int, Iterator[int]]] = []
        self._order = itertools.count()
        self._numbers = itertools.count()
        self._modes = [base.OFF] * len(network)
        self._queues: dict[int, deque[Message]] = {}
        #: When each sender's last interframe space ends.
        self._paused = [0] * len(network)
        self._reach: dict[tuple[int, bool], Graph] = {}
        self._examined = 0

    def start(self) -> list[Event]:
        if self.network.radio.sleep == "never":
            for meter in self._meters:
                meter.holds[_DATA], meter.ready = 1, 0
                meter.relabel()
        return self.advance(0)

    def parents(self) -> None:
        return None

    def use_tree(self, parents: Sequence[int]) -> None:
        self._forwarder.parents = parents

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
        message = self._compose(
            Service.DIRECT, node, addressee, payload, frames, scalars, power_dbm
        )
        message.port = port
        self._enqueue(message)
        return message.number

    def route(
        self, node: int, to: int, payload: bytes, frames: int, scalars: int, port: int
    ) -> int:
        number, phase = next(self._numbers), self._meters[node].phase
        payload = bytes(ROUTE_HEADER_BYTES) + payload
        journey = Journey(number, self.now, node, to, port, payload, frames, scalars, phase)
        self._forwarder.forward(journey, node, node, self.now)
        return number

    def _send_hop(self, node: int, addressee: int, journey: Journey) -> None:
        fields = journey.payload, journey.frames, journey.scalars
        hop = self._compose(Service.ROUTE, node, addressee, *fields, self.network.powers_dbm[node])
        hop.phase = journey.phase
        self._journeys[hop] = journey
        self._enqueue(hop)

    def _compose(
        self,
        service: Service,
        node: int,
        addressee: int,
        payload: bytes,
        frames: int,
        scalars: int,
        power_dbm: int,
    ) -> Message:
        addressees = self.network.neighbors[node] if addressee == rows.BROADCAST else (addressee,)
        fields = payload, frames, scalars, self._meters[node].phase, power_dbm, self.now
        return Message(next(self._numbers), service, node, addressee, addressees, *fields)

    def _enqueue(self, message: Message) -> None:
        node, addressee, addressees = message.sender, message.addressee, message.addressees
        broadcast, power_dbm = addressee == rows.BROADCAST, message.power_dbm
        reached = self._reached_at(power_dbm, power_dbm >= self.network.powers_dbm[node])[node]
        if broadcast and reached != addressees:
            message.listeners = reached
        elif not broadcast and addressee not in reached:
            message.listeners = ()
        self._channel.in_transit[message] = None
        queue = self._queues.setdefault(node, deque())
        if len(queue) >= self.network.radio.queue_messages:
            self._channel.drop(message, Fate.QUEUE_FULL, self.now)
            self._retire(message, False)
        else:
            queue.append(message)
            if len(queue) == 1:
                self._schedule(self._empty_queue(node, queue))

    def set_mode(self, node: int, mode: int) -> None:
        was_on, is_on = self._modes[node] & base.LISTEN, mode & base.LISTEN
        self._modes[node] = mode
        if is_on and not was_on:
            self._meters[node].hold(self.now, _DATA)
        elif was_on and not is_on:
            self._meters[node].release(self.now, _DATA)

    def set_phase(self, node: int, phase: int) -> None:
        meter = self._meters[node]
        meter.book(self.now)
        meter.phase = phase
        meter.relabel()

    def energy_j(self, node: int) -> float:
        self._meters[node].book(self.now)
        return self._meters[node].energy_j(self.now)

    def network_energy_j(self) -> float:
        return sum(meter.energy_j(self.now) for meter in self._meters[: len(self.network)])

    def energy_left_j(self, node: int) -> float:
        self._meters[node].book(self.now)
        return self._meters[node].battery_j

    def set_load(self, node: int, current_a: float) -> None:
        meter = self._meters[node]
        meter.book(self.now)
        meter.load_w = self._leak_w + current_a * self.network.profile.voltage_v
        self._all_meters.note_load(meter)

    def traffic(self) -> Array:
        return self._channel.traffic()

    def busy(self) -> bool:
        return bool(self._queues)

    def advance(self, until: int) -> list[Event]:
        return self._run(until, watchful=True)

    def begin_call(self) -> list[Event]:
        return self.drain()

    def drain(self) -> list[Event]:
        events = self._run(self.now, watchful=False)
        while self._queues and not self.halted:
            events += self._run(self._pending[0][0], watchful=False)
        return events

    def begin_slot(self, slot: Slot) -> list[Event]:
        now, powers_dbm = self.now, self.network.powers_dbm
        for sender, receivers, payload, frames, scalars, window, offsets in slot.transfers:
            starts = [now + offset for offset in offsets]
            message = Message(
                next(self._numbers) if frames else rows.NO_MESSAGE,
                slot.service,
                sender,
                receivers[0] if slot.acknowledged else rows.BROADCAST,
                receivers,
                payload,
                frames,
                scalars,
                self._meters[sender].phase,
                powers_dbm[sender],
                starts[0],
            )
            if frames:
                self._channel.in_transit[message] = None
            self._schedule(self._rounds.run(message, starts, window, slot.silent_rounds))
        return []

    def end_slot(self) -> list[Event]:
        events: list[Event] = []
        while self._pending and not self.halted:
            events += self._run(self._pending[0][0], watchful=False)
        return events

    def end_call(self) -> None:
        """There is no upkeep to resume."""

    def finish(self) -> rows.Totals:
        end = max([self.now] + [meter.cursor for meter in self._meters if meter.alive])
        for meter in self._meters:
            meter.book(end)
        for message in list(self._channel.in_transit):
            self._channel.finish(message)
        for hop, journey in self._journeys.items():
            self._forwarder.end(journey, hop.sender, Fate.OUT_OF_TIME)
        self._hand_over()
        deaths = [(meter.node, meter.limit) for meter in self._all_meters.deaths]
        totals = self._all_meters.times(), self._channel.traffic(), self._channel.links()
        charges = np.array([(0, 0, meter.battery_j) for meter in self._meters[:-1]])
        return rows.Totals(0, end, *totals, deaths, charges=charges)

    def close(self) -> None:
        self._pending.clear()

    def _reached_at(self, power_dbm: int, full: bool) -> Graph:
        """Return who hears whom: all in reach and, at a node's ``full`` power, its links."""
        if (power_dbm, full) not in self._reach:
            graph = self.network.audible(power_dbm)
            if full:
                pairs = zip(graph, self.links, strict=True)
                graph = [tuple(sorted({*heard, *linked})) for heard, linked in pairs]
            self._reach[power_dbm, full] = graph
        return self._reach[power_dbm, full]

    def _schedule(self, process: Iterator[int]) -> None:
        if (at := next(process, None)) is not None:
            heapq.heappush(self._pending, (at, next(self._order), process))

    def _empty_queue(self, node: int, queue: deque[Message]) -> Iterator[int]:
        meter, channel = self._meters[node], self._channel
        meter.hold(self.now, _DATA)
        while queue:
            message, through = queue[0], True
            for index in range(message.frames):
                now = max(self.now, meter.ready, self._paused[node])
                now, through = yield from channel.frame(message, index, now)
                if not through:
                    break
                if index + 1 < message.frames or len(queue) > 1:
                    channel.pause(message, index, now)
                self._paused[node] = now + timing.interframe_space(message.size(index))
            self._retire(message, through)
            # An agent that awaits the outcome can queue its next message before the radio sleeps.
            yield self.now
            queue.popleft()
        del self._queues[node]
        meter.release(self.now, _DATA)

    def _retire(self, message: Message, through: bool) -> None:
        self._channel.finish(message)
        if journey := self._journeys.pop(message, None):
            self._forwarder.after_hop(
                journey, message, self._meters[message.sender].alive, self.now
            )
        else:
            outcome = base.SENT if through else base.FAILED
            self._channel.events.append((outcome, message.sender, message.number, ()))

    def _run(self, until: int, *, watchful: bool) -> list[Event]:
        """Take the pending steps up to ``until``; if ``watchful``, only up to an awaited event."""
        pending, meters, events = self._pending, self._all_meters, self._channel.events
        until = min(until, self.stop_at)
        while not self.halted:
            if watchful and len(events) > self._examined and self._awaited():
                break
            due = pending[0][0] if pending and pending[0][0] <= until else None
            target = min(until if due is None else due, self._sample_at)
            if target >= meters.safe_until and not meters.deaths:
                end, meter = meters.next_death(self.now)
                if meter is not None and end <= target and end < self.stop_at:
                    meter.book(end + 1)
            if meters.deaths:
                self._report_deaths()
            elif target == self._sample_at < timing.NEVER:
                self.now = max(self.now, target)
                self._sample()
            elif due is None:
                self.now = max(self.now, until)
                self.halted = self.now >= self.stop_at
                break
            else:
                self.now = max(self.now, due)
                self._schedule(heapq.heappop(pending)[2])
        if len(meters.intervals or ()) // 4 + len(self._channel.kept["journeys"]) > rows.CHUNK_ROWS:
            self._hand_over()
        happened = events[:]
        events.clear()
        self._examined = 0
        return happened

    def _awaited(self) -> bool:
        events, modes = self._channel.events, self._modes
        fresh, self._examined = events[self._examined :], len(events)
        return any(
            any(modes[receiver] & MODE_AWAIT_ARRIVAL for receiver, _ in arrivals)
            if kind in (base.ARRIVED, base.DELIVERED)
            else kind in (base.DIED, base.UNHEARD)
            or (kind in (base.SENT, base.FAILED) and modes[node] & base.AWAIT_SENT)
            for kind, node, _, arrivals in fresh
        )

    def _report_deaths(self) -> None:
        for meter in self._all_meters.deaths:
            self._channel.events.append((base.DIED, meter.node, meter.limit, ()))
            self.now = max(self.now, meter.limit)
            if self.scenario.stop.first_death and not self.is_scripted(meter.node, meter.limit):
                self.halted = True
        self._all_meters.deaths.clear()

    def _hand_over(self) -> None:
        if self._all_meters.intervals is not None:
            self.record("intervals", self._all_meters.take_intervals())
        for name, kept in self._channel.kept.items():
            self.record(name, np.array(kept, dtype=rows.STREAMS[name]))
            kept.clear()
