"""Frames on a channel without contention, and the record of them.

A method that takes time is a generator. It yields each instant at which it wants to go on.
"""

import random
from collections import defaultdict
from collections.abc import Container, Generator, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from wsncosim import timing
from wsncosim.arrays import Array
from wsncosim.backends import rows
from wsncosim.backends.base import ARRIVED, CARRIED, DELIVERED, LOST, Event
from wsncosim.backends.ideal.costs import FrameCosts, as_header, frame_costs, mean_access
from wsncosim.backends.ideal.meters import Meters
from wsncosim.labels import Fate, Kind, Purpose, Service
from wsncosim.layouts import LINK_ROW
from wsncosim.topology.network import Network

_PACKETS_SENT, _PACKETS_RECEIVED = rows.places("packets_sent", "packets_received")
_FRAMES_SENT, _FRAMES_RECEIVED = rows.places("frames_sent", "frames_received")
_BYTES_SENT, _BYTES_RECEIVED = rows.places("bytes_sent", "bytes_received")
_MESSAGES_SENT, _MESSAGES_RECEIVED = rows.places("messages_sent", "messages_received")
_SCALARS_SENT, _SCALARS_RECEIVED = rows.places("scalars_sent", "scalars_received")
_DIRECT_OFFERED, _DIRECT_REACHED = rows.places("direct_offered", "direct_reached")
_ACK_FRAMES, _OVERHEARD_FRAMES = rows.places("ack_frames", "overheard_frames")
_RETRY_FRAMES, _PACKETS_MISSED = rows.places("retry_frames", "packets_missed")
_DELIVERED, _TOO_WEAK, _ASLEEP, _LOST, _DEAD = map(
    int, (Fate.DELIVERED, Fate.TOO_WEAK, Fate.ASLEEP, Fate.LOST, Fate.DEAD)
)
_DATA, _ACK, _FIRST, _RETRY = map(int, (Kind.DATA, Kind.ACK, Purpose.DATA, Purpose.RETRY))
_FRAME_BYTES = timing.MAC_BYTES + timing.LINK_BYTES


class Message:
    """A message on its way. ``listeners`` may get it; ``addressees`` are meant to."""

    def __init__(
        self,
        number: int,
        service: int,
        sender: int,
        addressee: int,
        addressees: Sequence[int],
        payload: bytes,
        frames: int,
        scalars: int,
        phase: int,
        power_dbm: int,
        time: int,
    ) -> None:
        self.number = number
        self.service = service
        self.sender = sender
        self.addressee = addressee
        self.addressees = self.listeners = addressees
        self.payload = payload
        self.frames = frames
        self.scalars = scalars
        self.phase = phase
        self.power_dbm = power_dbm
        self.time = time
        self.kind = _DATA
        self.attempts = [0] * frames
        #: The frames that each listener has.
        self.held: defaultdict[int, set[int]] = defaultdict(set)
        #: Listeners that have picked up a frame, if only a corrupt one.
        self.alerted: set[int] = set()
        #: In a slot, the receivers that listen until they have it all, with their purpose.
        self.listening: dict[int, int] = {}
        #: Whether its latest frame took all its attempts, so that more may follow.
        self.exhausted = False
        self.port = 0
        #: How the last of its frames that failed did so.
        self.failure = _LOST
        self.reached = 0
        self.latency = -1

    def is_at(self, node: int) -> bool:
        """Tell whether a node has the whole message."""
        return 0 < self.frames == len(self.held[node])

    def size(self, index: int) -> int:
        total = len(self.payload)
        return (index + 1) * total // self.frames - index * total // self.frames


class Channel:
    """Carries frames between the radios, losing only what the scenario says."""

    def __init__(
        self,
        network: Network,
        meters: Meters,
        cuts: Mapping[tuple[int, int], int],
        out_of_reach: Container[tuple[int, int]],
        seed: int,
        keep: Iterable[str],
    ) -> None:
        self._network = network
        self._radio = network.radio
        self._channel_number = network.radio.channel_number or timing.DEFAULT_CHANNEL
        self._meters = meters.by_node
        self._cuts = cuts
        #: The graph's links that their sender's own power cannot span.
        self._out_of_reach = out_of_reach
        #: Whether ACKs get lost often enough for a receiver to stay for a repeat.
        self.lossy = network.radio.loss >= 0.01
        #: The messages that are not yet recorded, in their order.
        self.in_transit: dict[Message, None] = {}
        self._draw = random.Random(seed).random
        self._access = mean_access(network.radio.min_backoff_exponent)
        self._traffic: defaultdict[tuple[int, int], list[int]] = defaultdict(
            lambda: [0] * len(rows.COUNTERS)
        )
        self._links: defaultdict[tuple[int, int], list[int]] = defaultdict(lambda: [0] * len(Fate))
        self._rssi: dict[tuple[int, int], float] = {}
        #: The rows of each kept stream that are not yet handed over.
        self.kept: dict[str, list[tuple[Any, ...]]] = {name: [] for name in keep}
        self._frames = self.kept.get("frames")
        self._receptions = self.kept.get("receptions")
        self.events: list[Event] = []

    def steps(self, message: Message, index: int, purpose: int) -> FrameCosts:
        return frame_costs(
            message.size(index),
            message.phase,
            purpose,
            message.power_dbm,
            self._network.powers_dbm[message.addressee],
            self._radio.min_backoff_exponent,
        )

    def frame(
        self, message: Message, index: int, now: int
    ) -> Generator[int, None, tuple[int, bool]]:
        """Send one frame, again if it goes unacknowledged. Return the time and the outcome."""
        sender = self._meters[message.sender]
        for attempt in range(1 + self._radio.max_retries):
            message.exhausted = attempt == self._radio.max_retries
            purpose = _RETRY if message.attempts[index] or message.kind != _DATA else _FIRST
            steps = self.steps(message, index, purpose)
            if not sender.book(now, steps.access):
                break
            now += self._access
            yield now
            start = now
            message.attempts[index] += 1
            got = self._transmit(message, index, steps, purpose, start)
            now += timing.airtime(message.size(index))
            if message.addressee == rows.BROADCAST:
                yield now
                self._accept(message, index, got, now)
                return now, sender.alive
            acknowledged = bool(got) and self._acknowledge(message, index, steps, purpose, now)
            sender.book(now, steps.receive_ack if acknowledged else steps.miss_ack)
            end = now
            now += timing.TURNAROUND + timing.ACK if acknowledged else timing.ACK_WAIT
            yield now
            self._accept(message, index, got, end)
            if acknowledged:
                return now, True
        return now, False

    def pause(self, message: Message, index: int, now: int) -> int:
        """Book the interframe space after a frame, and return its end."""
        pause = self.steps(message, index, _FIRST if message.attempts[index] == 1 else _RETRY).pause
        self._meters[message.sender].book(now, pause)
        return now + pause[0][1]

    def drop(self, message: Message, fate: Fate, now: int) -> None:
        """Record that a message's first frame never went on the air."""
        message.failure = fate
        for addressee in message.addressees:
            self._links[message.sender, addressee][fate] += 1
        self._frame_row(message, 0, _FIRST, now, fate, 0)

    def finish(self, message: Message) -> None:
        """Record the end of a message."""
        del self.in_transit[message]
        counts = self._traffic[message.sender, message.phase]
        counts[_MESSAGES_SENT] += 1
        counts[_PACKETS_MISSED] += message.attempts.count(0)
        for node in message.addressees:
            if missed := message.frames - len(message.held[node]):
                self._traffic[node, message.phase][_PACKETS_MISSED] += missed
        counts[_SCALARS_SENT] += message.scalars
        if message.service == Service.DIRECT:
            counts[_DIRECT_OFFERED] += len(message.addressees)
            counts[_DIRECT_REACHED] += message.reached
        elif not message.reached and message.service != Service.ROUTE:
            self.events.append((LOST, message.sender, (0, message.failure, 0, b""), ()))
        if self._frames is not None:
            self.kept["messages"].append(
                (message.number, message.time, message.latency, message.sender, message.addressee)
                + (len(message.payload), message.scalars, message.frames, message.phase)
                + (len(message.addressees), message.reached, message.service)
            )

    def count_journey(self, origin: int, phase: int, arrived: bool) -> None:
        self._traffic[origin, phase][_DIRECT_OFFERED] += 1
        self._traffic[origin, phase][_DIRECT_REACHED] += arrived

    def traffic(self) -> Array:
        table = [(*key, counts) for key, counts in self._traffic.items()]
        return np.array(table, dtype=rows.TRAFFIC)

    def links(self) -> Array:
        powers_dbm = self._network.powers_dbm
        table = [
            (*link, fates[_DELIVERED] * (powers_dbm[link[0]] + self._gain_db(*link)), fates)
            for link, fates in self._links.items()
        ]
        return np.array(table, dtype=LINK_ROW)

    def _gain_db(self, sender: int, receiver: int) -> float:
        if (sender, receiver) not in self._rssi:
            network = self._network
            first, second = (network.root if n == network.sink else n for n in (sender, receiver))
            self._rssi[sender, receiver] = network.rssi_dbm(first, second, 0)
        return self._rssi[sender, receiver]

    def _transmit(
        self, message: Message, index: int, steps: FrameCosts, purpose: int, start: int
    ) -> list[int]:
        """Put a frame on the air, and return who decodes it."""
        sender, phase, own = message.sender, message.phase, message.kind != _DATA
        whole = self._meters[sender].book(start, as_header(steps.send) if own else steps.send)
        counts = self._traffic[sender, phase]
        counts[_FRAMES_SENT] += 1
        if purpose == _FIRST:
            counts[_PACKETS_SENT] += 1
            counts[_BYTES_SENT] += message.size(index)
        else:
            counts[_RETRY_FRAMES] += 1

        receive = as_header(steps.receive) if own else steps.receive
        everyone = message.listeners is message.addressees
        fates = dict.fromkeys(message.addressees, _TOO_WEAK)
        got = []
        weak = self._out_of_reach if message.power_dbm <= self._network.powers_dbm[sender] else ()
        for node in message.listeners:
            meter = self._meters[node]
            addressed = everyone or node in fates
            if not meter.alive:
                fate = _DEAD
            elif meter.ready > start:
                fate = _ASLEEP
            elif (self._cuts and self._cuts.get((sender, node), timing.NEVER) <= start) or (
                weak and (sender, node) in weak
            ):
                fate = _TOO_WEAK
            elif not (meter.book(start, receive if addressed else steps.overhear) and whole):
                fate = _DEAD
            else:
                message.alerted.add(node)
                fate = _LOST if self._radio.loss and self._draw() < self._radio.loss else _DELIVERED
            if fate == _DELIVERED:
                counts = self._traffic[node, phase]
                counts[_FRAMES_RECEIVED] += 1
                # ``_accept`` counts it as a packet instead, if it is new.
                counts[_RETRY_FRAMES if addressed else _OVERHEARD_FRAMES] += 1
                got.append(node)
            if addressed:
                fates[node] = fate
            if self._receptions is not None:
                rssi_dbm = message.power_dbm + self._gain_db(sender, node)
                row = (start, message.number, sender, node, rssi_dbm, fate, addressed)
                self._receptions.append(row)

        for node, fate in fates.items():
            self._links[sender, node][fate] += 1
            message.failure = message.failure if fate == _DELIVERED else fate
        if self._frames is not None:
            failures = [fate for fate in fates.values() if fate != _DELIVERED]
            worst = max(sorted(failures), key=failures.count, default=_DELIVERED)
            self._frame_row(message, index, purpose, start, worst, len(fates) - len(failures))
        return got

    def _acknowledge(
        self, message: Message, index: int, steps: FrameCosts, purpose: int, now: int
    ) -> bool:
        sender, receiver, phase = message.addressee, message.sender, message.phase
        if not self._meters[sender].book(now, steps.send_ack):
            return False
        fate = _LOST if self._radio.loss and self._draw() < self._radio.loss else _DELIVERED
        if (sender, receiver) in self._out_of_reach:
            fate = _TOO_WEAK
        counts = self._traffic[sender, phase]
        counts[_FRAMES_SENT] += 1
        counts[_ACK_FRAMES] += 1
        if fate == _DELIVERED:
            counts = self._traffic[receiver, phase]
            counts[_FRAMES_RECEIVED] += 1
            counts[_ACK_FRAMES] += 1
        self._links[sender, receiver][fate] += 1
        start, power_dbm = now + timing.TURNAROUND, self._network.powers_dbm[sender]
        if self._frames is not None:
            self._frames.append(
                (start, message.number, sender, receiver, phase, index, 1, fate == _DELIVERED)
                + (message.attempts[index], timing.ACK_BYTES, 0, _ACK, purpose, fate, power_dbm)
                + (self._channel_number,)
            )
        if self._receptions is not None:
            rssi_dbm = power_dbm + self._gain_db(sender, receiver)
            self._receptions.append((start, message.number, sender, receiver, rssi_dbm, fate, True))
        return fate == _DELIVERED

    def _accept(self, message: Message, index: int, got: Sequence[int], now: int) -> None:
        """Give a decoded frame to its receivers, who drop it if they have it already."""
        size = message.size(index)
        arrivals = []
        for node in got:
            held = message.held[node]
            if index in held:
                continue
            held.add(index)
            if message.kind != _DATA:
                continue
            whole = len(held) == message.frames
            if message.listeners is message.addressees or node in message.addressees:
                counts = self._traffic[node, message.phase]
                counts[_RETRY_FRAMES] -= 1
                counts[_PACKETS_RECEIVED] += 1
                counts[_BYTES_RECEIVED] += size
                if whole:
                    counts[_MESSAGES_RECEIVED] += 1
                    counts[_SCALARS_RECEIVED] += message.scalars
                    message.reached += 1
                    message.latency = now - message.time
            if whole:
                if (purpose := message.listening.pop(node, None)) is not None:
                    if self.lossy and message.addressee != rows.BROADCAST:
                        self._meters[node].hold(now, _RETRY)
                        message.listening[node] = _RETRY
                    self._meters[node].release(now, purpose)
                arrivals.append((node, message.power_dbm + self._gain_db(message.sender, node)))
        if arrivals and message.port:
            details = message.port, message.sender, 1, message.payload
            self.events.append((DELIVERED, message.sender, details, arrivals))
        elif arrivals and message.service != Service.ROUTE:
            kind = ARRIVED if message.service == Service.DIRECT else CARRIED
            self.events.append((kind, message.sender, message.payload, arrivals))

    def _frame_row(
        self, message: Message, index: int, purpose: int, time: int, fate: int, reached: int
    ) -> None:
        if self._frames is not None:
            size = message.size(index)
            self._frames.append(
                (time, message.number, message.sender, message.addressee, message.phase, index)
                + (len(message.addressees), reached, max(message.attempts[index], 1))
                + (_FRAME_BYTES + size, size if message.kind == _DATA else 0, message.kind)
                + (purpose, fate, message.power_dbm, self._channel_number * (fate <= _DEAD))
            )
