"""Resumes tasks in simulated time. Ties break by time, then by the order of asking."""

import copy
import heapq
import itertools
import math
from collections import Counter, deque
from collections.abc import Callable, Coroutine, Iterable, Sequence
from functools import partial
from typing import Any, Protocol

from wsncosim import timing
from wsncosim.backends import base
from wsncosim.backends.base import Event
from wsncosim.errors import DeadlockError, ProtocolError
from wsncosim.runtime.node import Node
from wsncosim.runtime.payload import decode
from wsncosim.runtime.requests import (
    Call,
    Message,
    Rejoin,
    RoutedMessage,
    Sending,
    Spawned,
    Wait,
    forgotten,
)
from wsncosim.runtime.task import Task, blame, describe_deadlock, on_behalf_of
from wsncosim.runtime.world import World

Agent = Callable[[Node], Coroutine[Any, Any, Any]]

#: Tasks that resume this often without time passing are taken to loop for ever.
MAX_STEPS_PER_INSTANT = 1_000_000
#: How many spawned tasks may be running at once, on all nodes together.
MAX_TASKS = 200_000
#: A run without ``stop.at_s`` ends when a node starts again for this many times.
MAX_RESTARTS = 100
_new_tuple = tuple.__new__
_RETURNED: Any = object()


class Transport(Protocol):
    """Carries out the tasks' service calls, and resumes them with their results."""

    def enter(self, scheduler: "Scheduler", task: Task) -> None:
        """Take a task that has asked for a ``Call`` or a ``Rejoin``."""

    def leave(self, scheduler: "Scheduler", agent: Task) -> None:
        """Forget a node whose agent has ended."""

    def readmit(self, scheduler: "Scheduler", agent: Task) -> None:
        """Take a node whose agent begins anew, after a brown-out."""

    def absorb(self, scheduler: "Scheduler", event: Event) -> None:
        """Take an event that is not for the agents themselves."""

    def proceed(self, scheduler: "Scheduler") -> bool:
        """Do what can be done before time passes. Return whether there was anything."""

    def is_working(self) -> bool:
        """Tell whether a call may yet end if time passes, though no task does anything."""


class Scheduler:
    """Runs one agent per node, and its further tasks, until all have ended or the run stops."""

    def __init__(
        self,
        world: World,
        transport: Transport,
        agent: Agent,
        data: Sequence[Any],
        tick: Callable[[int], None] | None,
    ) -> None:
        self._world = world
        self._backend = world.backend
        self._transport = transport
        #: It is given each time at which tasks run.
        self._tick = tick
        self._agent = agent
        #: For agents that begin anew.
        self._data = copy.deepcopy(list(data)) if world.network.supply.harvest else []
        #: How often each node has started again.
        self.restarts: Counter[int] = Counter()
        nodes = [Node(world, number, own, self._spawn) for number, own in enumerate(data)]
        #: The agents.
        self.tasks = [Task(number, node, agent(node)) for number, node in enumerate(nodes)]
        self.running = len(self.tasks)
        #: The further tasks that are running, by node, and how many they are.
        self._others: dict[int, dict[Task, None]] = {}
        self.spawned = 0
        self._inboxes = [node._inboxes[0] for node in nodes]
        #: For each node, how many of its tasks are in each mode.
        self._modes = [[0] * (base.AWAIT_SENT + 1) for _ in nodes]
        self._ready: deque[tuple[Task, Any]] = deque((task, None) for task in self.tasks)
        self._timers: list[tuple[int, int, Task, Wait]] = []
        self._order = itertools.count()
        #: By node, the tasks that wait for a message, with their ports.
        self._receiving: dict[int, dict[Task, int]] = {}
        self._calling: set[int] = set()
        self._instant = self._steps = 0
        #: Whether some task has waited for a message in vain.
        self.timed_out = False

    def run(self) -> None:
        backend = self._backend
        try:
            self.absorb(self._world.first_events)
            self._world.routing.refresh()
            while not backend.halted:
                if self._ready or backend.now == self._instant:
                    self._run_ready()
                if not self.running and not self._await_a_restart():
                    self.absorb(backend.drain())
                    break
                if not self._ready and not self._transport.proceed(self):
                    self._pass_time(timing.NEVER)
        finally:
            for task in self.tasks:
                self.end(task.number, "stopped")

    def _await_a_restart(self) -> bool:
        """If all agents have browned out, let time pass until one runs again, or none can."""
        backend, (battery, harvest) = self._backend, self._world.network.supply
        if battery and harvest and all(task.status == "dead" for task in self.tasks):
            last_s, watts = harvest[-1]
            gain_w = watts - battery.self_discharge_w
            charging_s = battery.restart_j / gain_w + 1 if gain_w > 0 else 0
            limit = max(backend.now, timing.nanoseconds(last_s)) + timing.nanoseconds(charging_s)
            while (
                not self.running
                and not backend.halted
                and backend.now < limit <= timing.LONGEST_RUN
            ):
                self._pass_time(limit)
        return self.running > 0

    def _restart(self, number: int) -> None:
        world, old = self._world, self.tasks[number]
        world.routing.note_restart(number)
        self.restarts[number] += 1
        if self.restarts[number] >= MAX_RESTARTS and self._backend.stop_at == timing.NEVER:
            self._backend.halted = True
        if old.status == "dead":
            node = Node(world, number, copy.deepcopy(self._data[number]), self._spawn)
            node.rng = old.node.rng
            world.set_phase(number, node._phase)
            task = self.tasks[number] = Task(number, node, self._agent(node))
            self._inboxes[number] = node._inboxes[0]
            self.running += 1
            self._ready.append((task, None))
            self._transport.readmit(self, task)

    def run_until(self, time: int) -> None:
        """Let the tasks that are in no call go on, while the transport has time pass."""
        while self._backend.now < time and not self._backend.halted:
            self._run_ready()
            self._pass_time(time)

    def resume(self, task: Task, value: Any = None) -> None:
        """Let a task go on in this instant, with ``value`` as what it awaited."""
        if task.mode == base.AWAIT_ARRIVAL:
            self._stop_receiving(task)
        elif type(task.request) is not Wait and type(task.request) in (Call, Rejoin):
            self._calling.discard(task.number)
        task.request = None
        self._ready.append((task, value))

    def end(self, number: int, status: str) -> None:
        """End a node's agent wherever it waits, and with it all its tasks."""
        if (agent := self.tasks[number]).status == "running":
            self.running -= 1
            self._inboxes[number] = deque(maxlen=0)
            self._close(agent, status)
            while others := self._others.get(number):
                self._close(others.popitem()[0], "stopped")
            self._calling.discard(number)
            self._transport.leave(self, agent)

    def _run_ready(self) -> None:
        ready = self._ready
        if self._backend.now != self._instant:
            self._instant, self._steps = self._backend.now, 0
            if self._tick:
                self._tick(self._instant)
        while True:
            self._steps += 1 + len(ready)
            if self._steps > MAX_STEPS_PER_INSTANT:
                raise DeadlockError(
                    f"The agents keep running at {self._instant / timing.SECOND:.6f} s without "
                    "letting simulated time pass."
                )
            for _ in range(len(ready)):
                self._step(*ready.popleft())
            if not ready:
                return

    def _step(self, task: Task, value: Any) -> None:
        if task.status != "running":
            return
        node = task.node
        try:
            request = task.request = task.coroutine.send(value)
        except StopIteration as stop:
            request, task.result = _RETURNED, stop.value
        except Exception as error:
            raise blame(node, error) from error
        if node._unawaited is not None and node._unawaited is not request:
            raise blame(node, forgotten(node._unawaited))
        node._unawaited = None
        kind, mode = type(request), base.OFF
        if task.status != "running":  # It has cancelled itself.
            self._close(task, "stopped")
        elif kind is Wait:
            until, mode = request.until, request.mode
            if until <= timing.LONGEST_RUN:
                heapq.heappush(self._timers, (until, next(self._order), task, request))
            if mode == base.AWAIT_ARRIVAL:
                self._receiving.setdefault(task.number, {})[task] = request.port
        elif kind is Call or kind is Rejoin:
            if task.number in self._calling:
                raise blame(
                    node, ProtocolError(f"{task.place()}: two of its tasks call services at once")
                )
            self._calling.add(task.number)
            self._transport.enter(self, task)
        elif kind is Sending or kind is Spawned:
            request.waiting += (task,)
            mode = base.AWAIT_SENT if kind is Sending else mode
        elif request is not _RETURNED:
            raise ProtocolError(
                f"{task.place()}: an agent can only await its node. Use node.sleep and "
                "node.spawn, not asyncio."
            )
        elif task.handle:
            self._close(task, "finished")
        else:
            self.end(task.number, "finished")
        if mode != task.mode:
            self._set_mode(task, mode)

    def _set_mode(self, task: Task, mode: int) -> None:
        counts = self._modes[task.number]
        counts[task.mode] -= 1
        counts[mode] += 1
        task.mode = mode
        if self.spawned or task.handle:
            for other in (base.LISTEN, base.AWAIT_ARRIVAL, base.AWAIT_SENT):
                mode |= other if counts[other] else 0
        self._backend.set_mode(task.number, mode)

    def _stop_receiving(self, task: Task) -> None:
        waiting = self._receiving.get(task.number, {})
        if waiting.pop(task, None) is not None and not waiting:
            del self._receiving[task.number]

    def _spawn(self, node: Node, coroutine: Coroutine[Any, Any, Any]) -> Spawned:
        if self.spawned >= MAX_TASKS:
            coroutine.close()
            raise ProtocolError(
                f"it spawns a task while {MAX_TASKS:,} are running, which is the limit"
            )
        task = Task(node._number, node, coroutine)
        task.handle = Spawned(partial(self._cancel, task))
        self._others.setdefault(task.number, {})[task] = None
        self.spawned += 1
        self._ready.append((task, None))
        return task.handle

    def _cancel(self, task: Task) -> None:
        if type(task.request) in (Call, Rejoin):
            raise ProtocolError(
                "it cancels a task that is in a service call, which others count on"
            )
        if getattr(task.coroutine, "cr_running", False):
            task.status = "stopped"
        else:
            self._close(task, "stopped")

    def _close(self, task: Task, status: str) -> None:
        task.status, task.request = status, None
        self._stop_receiving(task)
        if task.mode != base.OFF:
            self._set_mode(task, base.OFF)
        if handle := task.handle:
            self._others[task.number].pop(task, None)
            self.spawned -= 1
            handle.done, handle.result = True, task.result
            self._resume_waiting(handle)
        with on_behalf_of(task.node):
            task.coroutine.close()

    def _resume_waiting(self, awaited: Sending | Spawned) -> None:
        for task in awaited.waiting:
            if task.request is awaited:
                self.resume(task)

    def _pass_time(self, limit: int) -> None:
        backend, timers, routing = self._backend, self._timers, self._world.routing
        while timers and timers[0][2].request is not timers[0][3]:
            heapq.heappop(timers)
        until = timers[0][0] if timers and timers[0][0] < limit else limit
        if until == timing.NEVER:
            if self._transport.is_working() or backend.busy():
                until = (backend.now // timing.SECOND + 1) * timing.SECOND
            elif not self._an_end_is_coming():
                others = itertools.chain(*self._others.values())
                raise DeadlockError(describe_deadlock([*self.tasks, *others], backend.now))
        if events := backend.advance(until if until < routing.due else routing.due):
            self.absorb(events)
        now = backend.now
        if now >= routing.due:
            routing.refresh()
        while timers and timers[0][0] <= now:
            _, _, task, wait = heapq.heappop(timers)
            if task.request is wait:
                self.timed_out |= wait.mode == base.AWAIT_ARRIVAL
                self.resume(task)

    def _an_end_is_coming(self) -> bool:
        """Return whether waiting on will stop the run or end one of the agents that hold it up."""
        backend = self._backend
        drains = not backend.network.supply.harvest
        return backend.stop_at < timing.NEVER or any(
            task.status == "running"
            and task.number not in self._calling
            and (
                task.number in backend.kills
                or (drains and backend.batteries[task.number] < math.inf)
            )
            for task in self.tasks
        )

    def absorb(self, events: Iterable[Event]) -> None:
        """Deliver messages and outcomes, and take note of deaths and new routes."""
        world, inboxes, receiving = self._world, self._inboxes, self._receiving
        for event in events:
            kind, node, value, arrivals = event
            if kind == base.ARRIVED:
                sender, payload = world.network.ids[node], None
                for receiver, rssi_dbm in arrivals:
                    # Bytes cannot be changed, so their receivers may share them.
                    if type(payload) is not bytes:
                        payload = decode(value)
                    inboxes[receiver].append(_new_tuple(Message, (sender, payload, rssi_dbm)))
                    if receiver in receiving:
                        self._wake(receiver, 0)
            elif kind in (base.SENT, base.FAILED):
                sending = world.sendings.pop(value)
                sending.outcome = kind == base.SENT
                if sending.waiting:
                    self._resume_waiting(sending)
            elif kind == base.DELIVERED:
                self._deliver(event)
            elif kind == base.DIED:
                world.routing.note_death(node, value)
                self.end(node, "dead")
            elif kind == base.RESTARTED:
                self._restart(node)
            elif kind == base.REROUTED:
                world.routing.note_change()
            elif kind == base.UNHEARD:
                self._refuse_sleeping_relay(node, value)
            else:
                self._transport.absorb(self, event)

    def _deliver(self, event: Event) -> None:
        _, sender, (port, origin, hops, data), arrivals = event
        ids = self._world.network.ids
        for receiver, rssi_dbm in arrivals:
            if self.tasks[receiver].status == "running":
                message = RoutedMessage(ids[sender], decode(data), rssi_dbm)
                message.origin, message.hops = ids[origin], hops
                self.tasks[receiver].node._inboxes[port].append(message)
                self._wake(receiver, port)

    def _wake(self, node: int, port: int) -> None:
        for task, wanted in list(self._receiving.get(node, {}).items()):
            if wanted == port:
                self.resume(task)

    def _refuse_sleeping_relay(self, node: int, sender: int) -> None:
        ids, root = self._world.network.ids, self.tasks[self._world.network.root]
        if root.status == "running" or self.tasks[node].status == "running":
            raise ProtocolError(
                f"At {self._backend.now / timing.SECOND:.6f} s node {ids[sender]!r} could not "
                f"route a message over node {ids[node]!r}, whose radio is off. Set radio.mac = "
                '"csma" or radio.sleep = "never", or keep the nodes on the path listening.'
            )
