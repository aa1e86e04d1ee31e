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
from wsncosim.backends.ideal.air import Air, Flight
from wsncosim.backends.ideal.forwarding import Forwarder, Journey
from wsncosim.backends.ideal.ledger import Ledger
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
        self._ledger = Ledger(network.drawn, self.batteries, self.kills, self.stop_at, full)
        battery = network.supply.battery
        self._leak_w = battery.self_discharge_w if battery else 0.0
        for account in self._ledger.accounts:
            account.load_w = self._leak_w
        self._accounts = self._ledger.accounts
        seed = int(generator(scenario.seed, Stream.LOSS).integers(2**63))
        self._air = Air(network, self._ledger, self.cuts, broken, seed, keep)
        self._rounds = Rounds(self._air, self._accounts, self.waits, network.powers_dbm)
        self._forwarder = Forwarder(network, self._air, self._send_hop)
        #: The routed messages, by their present hops.
        self._journeys: dict[Flight, Journey] = {}
        self._agenda: list[tuple[int, int, Iterator[int]]] = []
        self._order = itertools.count()
        self._numbers = itertools.count()
        self._modes = [base.OFF] * len(network)
        self._queues: dict[int, deque[Flight]] = {}
        #: When each sender's last interframe space ends.
        self._paused = [0] * len(network)
        self._reach: dict[tuple[int, bool], Graph] = {}
        self._examined = 0

    def start(self) -> list[Event]:
        if self.network.radio.sleep == "never":
            for account in self._accounts:
                account.holds[_DATA], account.ready = 1, 0
                account.relabel()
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
        flight = self._compose(Service.DIRECT, node, addressee, payload, frames, scalars, power_dbm)
        flight.port = port
        self._enqueue(flight)
        return flight.number

    def route(
        self, node: int, to: int, payload: bytes, frames: int, scalars: int, port: int
    ) -> int:
        number, phase = next(self._numbers), self._accounts[node].phase
        payload = bytes(ROUTE_HEADER_BYTES) + payload
        journey = Journey(number, self.now, node, to, port, payload, frames, scalars, phase)
        self._forwarder.forward(journey, node, node, self.now)
        return number

    def _send_hop(self, node: int, addressee: int, journey: Journey) -> None:
        message = journey.payload, journey.frames, journey.scalars
        hop = self._compose(Service.ROUTE, node, addressee, *message, self.network.powers_dbm[node])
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
    ) -> Flight:
        addressees = self.network.neighbors[node] if addressee == rows.BROADCAST else (addressee,)
        message = payload, frames, scalars, self._accounts[node].phase, power_dbm, self.now
        return Flight(next(self._numbers), service, node, addressee, addressees, *message)

    def _enqueue(self, flight: Flight) -> None:
        node, addressee, addressees = flight.sender, flight.addressee, flight.addressees
        broadcast, power_dbm = addressee == rows.BROADCAST, flight.power_dbm
        reached = self._reached_at(power_dbm, power_dbm >= self.network.powers_dbm[node])[node]
        if broadcast and reached != addressees:
            flight.listeners = reached
        elif not broadcast and addressee not in reached:
            flight.listeners = ()
        self._air.in_transit[flight] = None
        queue = self._queues.setdefault(node, deque())
        if len(queue) >= self.network.radio.queue_messages:
            self._air.drop(flight, Fate.QUEUE_FULL, self.now)
            self._retire(flight, False)
        else:
            queue.append(flight)
            if len(queue) == 1:
                self._schedule(self._empty_queue(node, queue))

    def set_mode(self, node: int, mode: int) -> None:
        was_on, is_on = self._modes[node] & base.LISTEN, mode & base.LISTEN
        self._modes[node] = mode
        if is_on and not was_on:
            self._accounts[node].hold(self.now, _DATA)
        elif was_on and not is_on:
            self._accounts[node].release(self.now, _DATA)

    def set_phase(self, node: int, phase: int) -> None:
        account = self._accounts[node]
        account.book(self.now)
        account.phase = phase
        account.relabel()

    def energy_j(self, node: int) -> float:
        self._accounts[node].book(self.now)
        return self._accounts[node].energy_j()

    def energy_left_j(self, node: int) -> float:
        self._accounts[node].book(self.now)
        return self._accounts[node].battery_j

    def set_load(self, node: int, current_a: float) -> None:
        account = self._accounts[node]
        account.book(self.now)
        account.load_w = self._leak_w + current_a * self.network.profile.voltage_v
        self._ledger.note_load(account)

    def traffic(self) -> Array:
        return self._air.traffic()

    def busy(self) -> bool:
        return bool(self._queues)

    def advance(self, until: int) -> list[Event]:
        return self._run(until, watchful=True)

    def begin_call(self) -> list[Event]:
        return self.drain()

    def drain(self) -> list[Event]:
        events = self._run(self.now, watchful=False)
        while self._queues and not self.halted:
            events += self._run(self._agenda[0][0], watchful=False)
        return events

    def begin_slot(self, slot: Slot) -> list[Event]:
        now, powers_dbm = self.now, self.network.powers_dbm
        for sender, receivers, payload, frames, scalars, window, offsets in slot.transfers:
            starts = [now + offset for offset in offsets]
            flight = Flight(
                next(self._numbers) if frames else rows.NO_MESSAGE,
                slot.service,
                sender,
                receivers[0] if slot.acknowledged else rows.BROADCAST,
                receivers,
                payload,
                frames,
                scalars,
                self._accounts[sender].phase,
                powers_dbm[sender],
                starts[0],
            )
            if frames:
                self._air.in_transit[flight] = None
            self._schedule(self._rounds.run(flight, starts, window, slot.silent_rounds))
        return []

    def end_slot(self) -> list[Event]:
        events: list[Event] = []
        while self._agenda and not self.halted:
            events += self._run(self._agenda[0][0], watchful=False)
        return events

    def end_call(self) -> None:
        """There is no upkeep to resume."""

    def finish(self) -> rows.Totals:
        end = max([self.now] + [account.cursor for account in self._accounts if account.alive])
        for account in self._accounts:
            account.book(end)
        for flight in list(self._air.in_transit):
            self._air.land(flight)
        for hop, journey in self._journeys.items():
            self._forwarder.end(journey, hop.sender, Fate.OUT_OF_TIME)
        self._hand_over()
        deaths = [(account.node, account.limit) for account in self._ledger.deaths]
        totals = self._ledger.times(), self._air.traffic(), self._air.links()
        charges = np.array([(0, 0, account.battery_j) for account in self._accounts[:-1]])
        return rows.Totals(0, end, *totals, deaths, charges=charges)

    def close(self) -> None:
        self._agenda.clear()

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
            heapq.heappush(self._agenda, (at, next(self._order), process))

    def _empty_queue(self, node: int, queue: deque[Flight]) -> Iterator[int]:
        account, air = self._accounts[node], self._air
        account.hold(self.now, _DATA)
        while queue:
            flight, through = queue[0], True
            for index in range(flight.frames):
                now = max(self.now, account.ready, self._paused[node])
                now, through = yield from air.frame(flight, index, now)
                if not through:
                    break
                if index + 1 < flight.frames or len(queue) > 1:
                    air.pause(flight, index, now)
                self._paused[node] = now + timing.interframe_space(flight.size(index))
            self._retire(flight, through)
            # An agent that awaits the outcome can queue its next message before the radio sleeps.
            yield self.now
            queue.popleft()
        del self._queues[node]
        account.release(self.now, _DATA)

    def _retire(self, flight: Flight, through: bool) -> None:
        self._air.land(flight)
        if journey := self._journeys.pop(flight, None):
            self._forwarder.after_hop(
                journey, flight, self._accounts[flight.sender].alive, self.now
            )
        else:
            outcome = base.SENT if through else base.FAILED
            self._air.events.append((outcome, flight.sender, flight.number, ()))

    def _run(self, until: int, *, watchful: bool) -> list[Event]:
        """Work through the agenda up to ``until``; if ``watchful``, only up to an awaited event."""
        agenda, ledger, events = self._agenda, self._ledger, self._air.events
        until = min(until, self.stop_at)
        while not self.halted:
            if watchful and len(events) > self._examined and self._awaited():
                break
            due = agenda[0][0] if agenda and agenda[0][0] <= until else None
            target = until if due is None else due
            if target >= ledger.safe_until and not ledger.deaths:
                end, account = ledger.next_death(self.now)
                if account is not None and end <= target and end < self.stop_at:
                    account.book(end + 1)
            if ledger.deaths:
                self._bury()
            elif due is None:
                self.now = max(self.now, until)
                self.halted = self.now >= self.stop_at
                break
            else:
                self.now = max(self.now, due)
                self._schedule(heapq.heappop(agenda)[2])
        if len(ledger.intervals or ()) // 4 + len(self._air.kept["journeys"]) > rows.CHUNK_ROWS:
            self._hand_over()
        happened = events[:]
        events.clear()
        self._examined = 0
        return happened

    def _awaited(self) -> bool:
        events, modes = self._air.events, self._modes
        fresh, self._examined = events[self._examined :], len(events)
        return any(
            any(modes[receiver] & MODE_AWAIT_ARRIVAL for receiver, _ in arrivals)
            if kind in (base.ARRIVED, base.DELIVERED)
            else kind in (base.DIED, base.UNHEARD)
            or (kind in (base.SENT, base.FAILED) and modes[node] & base.AWAIT_SENT)
            for kind, node, _, arrivals in fresh
        )

    def _bury(self) -> None:
        for account in self._ledger.deaths:
            self._air.events.append((base.DIED, account.node, account.limit, ()))
            self.now = max(self.now, account.limit)
            if self.scenario.stop.first_death and not self.is_scripted(account.node, account.limit):
                self.halted = True
        self._ledger.deaths.clear()

    def _hand_over(self) -> None:
        if self._ledger.intervals is not None:
            self.record("intervals", self._ledger.take_intervals())
        for name, kept in self._air.kept.items():
            self.record(name, np.array(kept, dtype=rows.STREAMS[name]))
            kept.clear()
