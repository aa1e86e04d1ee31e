"""Drives the C++ module through its bridge, ``ns3-module/helper/wsn-bridge.h``."""

import ctypes
import struct
import threading
from array import array
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from wsncosim import layouts, timing
from wsncosim.arrays import Array, Floats
from wsncosim.backends import base, rows
from wsncosim.backends.base import Event, Slot
from wsncosim.backends.ns3 import configure
from wsncosim.backends.ns3.loader import load_module
from wsncosim.backends.ns3.plugin import Ns3Objects, ns3_objects
from wsncosim.errors import InputError
from wsncosim.settings import Scenario
from wsncosim.topology import graphs
from wsncosim.topology.network import Network


def _unpacker(row: np.dtype[np.void]) -> struct.Struct:
    """Return a reader of single rows, for which NumPy is slow."""
    fields = "".join(row[name].char for name in row.names or ())
    return struct.Struct(f"{fields}{row.itemsize - struct.calcsize(fields)}x")


_STATUS, _EVENT = _unpacker(layouts.STATUS_ROW), _unpacker(layouts.EVENT_ROW)
_arrivals = _unpacker(layouts.ARRIVAL_ROW).iter_unpack
_DETAILED = frozenset((base.DELIVERED, base.SETTLED, base.LOST, base.CALLED))
_NUMBER, _REAL = np.dtype(np.int64), np.dtype(np.float64)

#: ns-3 has one simulator per process.
_simulator = threading.Lock()


class Ns3Backend(base.ScheduledBackend, base.LocalBackend):
    """The module's clock starts with the set-up, and the agents' clock after it."""

    def __init__(
        self,
        network: Network,
        scenario: Scenario,
        record: rows.Recorder,
        pcap: Path | None,
        setup: Callable[[Ns3Objects], object] | None,
    ) -> None:
        super().__init__(network, scenario, record)
        self._setup = setup
        #: What ``setup`` returned, kept alive as long as the simulator may call it.
        self._users_objects: object = None
        #: A view of the module's memory, in which it says what happened.
        self._report = memoryview(b"")
        self._origin = 0
        self._setting_up = True
        self._pcap = pcap
        module = load_module()
        settings = configure.settings(module, self, setup is not None)
        if not _simulator.acquire(blocking=False):
            raise InputError(
                "ns-3 can simulate only one network per process at a time. Use wsncosim.sweep to "
                "run several at once."
            )
        bridge = self._bridge = module.Bridge(settings)
        self._send, self._set_mode, self._simulate = bridge.Send, bridge.SetMode, bridge.Run
        self._expect = bridge.Expect

    def start(self) -> list[Event]:
        network, bridge = self.network, self._bridge
        configure.build(bridge, self)
        self.hop_time = bridge.GetHopTime()
        if self._pcap:
            bridge.Capture(str(self._pcap))
        if self._setup:
            numbers = {id_: bridge.GetNs3Id(n) for n, id_ in enumerate(network.ids)}
            self._users_objects = self._setup(ns3_objects(numbers))

        if self.cells and network.radio.tree == "geometric":
            self.use_tree(network.geometric_tree().parents)  # Parents are the time sources.
        bridge.Start()
        stop_at, self.stop_at = self.stop_at, timing.NEVER
        events = self.begin_call()
        self.end_call()
        self._origin, self.now, self.stop_at = self.now, 0, stop_at
        self._setting_up = False

        discovers, protocol = self.scenario.network.graph == "discovered", network.runs_protocol
        if discovers or protocol:
            self.links = graphs.from_pairs(len(network), _read(bridge.GetDiscovered(), _NUMBER))
        else:
            self.links = network.spanned
        if discovers:
            self.network = replace(network, neighbors=self.links)
            configure.set_neighbors(bridge, self.links)
        configure.schedule_changes(bridge, self, self._origin)
        if network.mobility and self.scenario.traces.level == "full":
            self.add_sampler(self._record_positions)
        events = _deaths_moved(events, -self._origin)
        self.halted = self._stops_at_a_death(events)
        return events + self.advance(0)

    def parents(self) -> list[int] | None:
        if self.network.radio.tree == "geometric":
            return None
        return list(_read(self._bridge.GetParents(), _NUMBER).tolist())

    def use_tree(self, parents: Sequence[int]) -> None:
        self._bridge.SetParents(array("q", parents).tobytes(), len(parents))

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
        number: int = self._send(
            node, addressee, payload, len(payload), frames, scalars, power_dbm, port
        )
        return number

    def route(
        self, node: int, to: int, payload: bytes, frames: int, scalars: int, port: int
    ) -> int:
        return int(self._bridge.Route(node, to, payload, len(payload), frames, scalars, port))

    def routes(self, node: int) -> list[int]:
        return list(_read(self._bridge.GetRoutes(node), _NUMBER).tolist())

    def enter(self, node: int, call: int, tag: int, name: bytes) -> int:
        return int(self._bridge.Enter(node, call, tag, name, len(name)))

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
        self._bridge.Post(
            node, part, chunk, to, payload, len(payload), frames, scalars, more, repair
        )

    def expect(self, node: int, part: int, chunk: int, peers: Sequence[int], leave: bool) -> bool:
        return bool(self._expect(node, part, chunk, array("q", peers).tobytes(), len(peers), leave))

    def retire(self, node: int) -> None:
        self._bridge.Return(node)

    def set_mode(self, node: int, mode: int) -> None:
        self._set_mode(node, mode)

    def set_phase(self, node: int, phase: int) -> None:
        self._bridge.SetPhase(node, phase)

    def energy_j(self, node: int) -> float:
        return float(self._bridge.GetEnergyJ(node))

    def network_energy_j(self) -> float:
        return float(self._bridge.GetNetworkEnergyJ(len(self.network)))

    def set_load(self, node: int, current_a: float) -> None:
        self._bridge.SetLoadA(node, current_a)

    def position(self, node: int) -> Floats | None:
        start = super().position(node)
        if start is None or self._setting_up:
            return start
        return _read(self._bridge.GetPositions(node, 1), _REAL)[: len(start)].copy()

    def energy_left_j(self, node: int) -> float:
        return float(self._bridge.GetEnergyLeftJ(node))

    def traffic(self) -> Array:
        return _read(self._bridge.GetTraffic(), rows.TRAFFIC).copy()

    def busy(self) -> bool:
        return bool(self._bridge.IsBusy())

    def advance(self, until: int) -> list[Event]:
        """The module pauses for each chunk of rows, which is when Ctrl-C gets its turn."""
        if self.halted:
            return []
        until = self._origin + (until if until < self.stop_at else self.stop_at)
        while (size := self._simulate(until)) <= 0:
            if size == self._bridge.PAUSED:
                self.now = self._sample_at
                self._sample()
            elif not self._setting_up:
                self._hand_over()
        if size > len(self._report):
            address = self._bridge.GetReportAddress()
            self._report = memoryview((ctypes.c_char * size).from_address(address))
        now, count, any_death = _STATUS.unpack_from(self._report)
        self.now = now - self._origin
        self.halted = self.now >= self.stop_at
        events: list[Event] = []
        if count:
            split = _STATUS.size + count * _EVENT.size
            heads, data = self._report[_STATUS.size : split], self._report[split:size].tobytes()
            events = [
                (kind, node, data[begin:middle], _arrivals(data[middle:end]))
                if kind <= base.CARRIED
                else (kind, node, value, ())
                if kind not in _DETAILED
                else (
                    kind,
                    node,
                    (value, first, second, data[begin:middle]),
                    _arrivals(data[middle:end]),
                )
                for kind, node, value, first, second, begin, middle, end in _EVENT.iter_unpack(
                    heads
                )
            ]
        if any_death:
            events = _deaths_moved(events, -self._origin)
            self.halted = self.halted or (not self._setting_up and self._stops_at_a_death(events))
        return events

    def drain(self) -> list[Event]:
        events = self.begin_call()
        self.end_call()
        while not self.halted and self.busy():
            events += self.advance((self.now // self.hop_time + 1) * self.hop_time)
        return events

    def begin_call(self) -> list[Event]:
        events: list[Event] = []
        while not self.halted and not self._bridge.BeginCall():
            events += self.advance(timing.NEVER)
        return events

    def begin_slot(self, slot: Slot) -> list[Event]:
        events: list[Event] = []
        if self._bridge.IsOverdue():
            self.end_call()
            events = self.begin_call()
            if self.halted:
                return events
        rounds, add = len(slot.transfers[0][-1]), self._bridge.AddTransfer
        self._bridge.BeginSlot(slot.service, slot.acknowledged, slot.silent_rounds, rounds)
        for sender, receivers, payload, frames, scalars, window, starts in slot.transfers:
            numbers = array("q", (*receivers, *starts)).tobytes()
            add(sender, payload, len(payload), frames, scalars, window, len(receivers), numbers)
        return events

    def end_slot(self) -> list[Event]:
        return self.advance(self.now) if self._bridge.EndSlot() else []

    def end_call(self) -> None:
        self._bridge.EndCall()

    def finish(self) -> rows.Totals:
        if not self._bridge.Finish():
            raise OSError("the pcap file could not be written; is the disk full?")
        self._hand_over()
        times = _read(self._bridge.GetTimes(), layouts.TIME_ROW).copy()
        links = _read(self._bridge.GetLinks(), layouts.LINK_ROW).copy()
        return rows.Totals(
            self._origin,
            self.now,
            times,
            self.traffic(),
            links,
            wake_up=_read(self._bridge.GetWakeUp(), layouts.STEP_ROW).copy(),
            joins=_read(self._bridge.GetJoinTimes(), _NUMBER).tolist(),
            charges=_read(self._bridge.GetCharges(), _REAL).reshape(-1, 3).copy(),
            collided=self._bridge.GetCollidedShare(),
            events=self._bridge.CountEvents(),
        )

    def close(self) -> None:
        self._users_objects = None
        self._bridge.__destruct__()
        _simulator.release()

    def _sample(self) -> None:
        super()._sample()
        self._bridge.PauseAt(self._origin + self._sample_at)

    def _record_positions(self, now: int) -> int:
        assert self.network.mobility
        assert self.scenario.mobility
        nodes = list(self.network.mobility.nodes)
        chunk = np.empty(len(nodes), rows.POSITION)
        places = _read(self._bridge.GetPositions(0, len(self.network)), _REAL).reshape(-1, 3)
        chunk["time"], chunk["node"], chunk["place"] = now, nodes, places[nodes]
        self.record("positions", chunk)
        return now + timing.nanoseconds(self.scenario.mobility.sample_s)

    def _stops_at_a_death(self, events: list[Event]) -> bool:
        return self.scenario.stop.first_death and any(
            kind == base.DIED and not self.is_scripted(node, at) for kind, node, at, _ in events
        )

    def _hand_over(self) -> None:
        views = self._bridge.GetRows()
        for name, dtype in rows.STREAMS.items():
            chunk = _read(getattr(views, name.replace("_u", "U")), dtype)
            chunk["time"] -= self._origin
            self.record(name, chunk)
        self._bridge.ClearRows()


def _read(view: Any, dtype: np.dtype[np.generic]) -> Array:
    """Return some of the module's memory, valid until the next call of the bridge."""
    size = view.bytes
    memory = (ctypes.c_char * size).from_address(view.address) if size else bytearray()
    return np.frombuffer(memory, dtype)


def _deaths_moved(events: list[Event], shift: int) -> list[Event]:
    return [(e[0], e[1], e[2] + shift, ()) if e[0] == base.DIED else e for e in events]
