"""Drives each node through its calls, and through those that it only relays in."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

from wsncosim.backends import base
from wsncosim.backends.base import Event, LocalBackend
from wsncosim.labels import Service
from wsncosim.layouts import PARENT, Part
from wsncosim.runtime.requests import Call
from wsncosim.runtime.scheduler import Scheduler
from wsncosim.runtime.task import Task
from wsncosim.runtime.world import World
from wsncosim.services import steps
from wsncosim.services.local import on_tree, one_hop
from wsncosim.services.local.caller import Caller, Movement, tag_of
from wsncosim.services.local.observer import Observer, Sighting
from wsncosim.services.log import CallLog

_ON_TREE = {
    Service.COLLECT: on_tree.collect,
    Service.AGGREGATE: on_tree.aggregate,
    Service.FEEDBACK: on_tree.feedback,
    Service.SCATTER: on_tree.scatter,
}
#: Calls in which nothing arrives and no wait ends for so many hop times would wait for ever.
_PATIENCE = 40_000
_OUT_OF_STEP = object()


class LocalTransport:
    """The services of one run, where nothing but frames connects the nodes."""

    def __init__(self, world: World, backend: LocalBackend, log: CallLog) -> None:
        self._world, self._backend = world, backend
        self._observer = Observer(world, log)
        self._callers: dict[int, Caller] = {}
        #: By node, the task that waits for its call's result.
        self._tasks: dict[int, Task] = {}
        self._progress_at = 0
        #: The nodes that have started again, and made no call since.
        self._restarted: set[int] = set()

    def enter(self, scheduler: Scheduler, task: Task) -> None:
        caller = self._caller(task)
        self._tasks[task.number] = task
        if task.number in self._restarted:
            self._restarted.remove(task.number)
            skipped = task.node._skipped_calls
            caller.call = self._observer.readmit(task.number, skipped) - 1
            caller.behind = skipped is None and not task.node.is_root
        request = task.request
        caller.movement = (
            self._serve(scheduler, caller, task, request)
            if isinstance(request, Call)
            else self._rejoin(caller)
        )
        self._drive(scheduler, caller, None)

    def leave(self, scheduler: Scheduler, agent: Task) -> None:
        if self._tasks.pop(agent.number, None) or agent.status == "dead":
            self._caller(agent).movement = None
        if agent.status not in ("dead", "stopped"):
            self._backend.retire(agent.number)
        self._observer.advance(scheduler, agent.number, None)

    def readmit(self, scheduler: Scheduler, agent: Task) -> None:
        self._callers.pop(agent.number, None)
        self._restarted.add(agent.number)

    def absorb(self, scheduler: Scheduler, event: Event) -> None:
        kind, node, value, _ = event
        task = scheduler.tasks[
            self._world.network.root if node == self._world.network.sink else node
        ]
        caller = self._caller(task)
        if kind == base.SETTLED:
            _, peer, more, caller.heard[value[1]] = value
            if more:
                caller.more.add(peer)
        elif kind == base.LOST:
            for seen in self._observer.open.get(value[0], {}).values():
                seen.fates[node] = value[1]
        elif kind == base.READY:
            if caller.movement:
                self._drive(scheduler, caller, caller.heard)
        elif task.status != "dead":
            caller.needed.append(value[:2])
            if not caller.movement:
                caller.movement = self._relay_as_needed(caller)
                self._drive(scheduler, caller, None)

    def proceed(self, scheduler: Scheduler) -> bool:
        return False

    def is_working(self) -> bool:
        waited = (self._backend.now - self._progress_at) / self._backend.hop_time
        if waited > _PATIENCE / 2 and self._backend.busy():
            self._progress_at, waited = self._backend.now, 0
        return bool(self._tasks) and waited < _PATIENCE

    def _caller(self, task: Task) -> Caller:
        if task.number not in self._callers:
            self._callers[task.number] = Caller(self._world, self._backend, task.node, task.number)
        return self._callers[task.number]

    def _drive(self, scheduler: Scheduler, caller: Caller, heard: dict[int, bytes] | None) -> None:
        assert caller.movement is not None
        self._progress_at, self._world.in_call = self._backend.now, True
        try:
            while caller.movement.send(heard):  # type: ignore[arg-type]
                heard = caller.heard
        except StopIteration as stop:
            self._world.in_call, caller.movement = False, None
            if stop.value is _OUT_OF_STEP:
                scheduler.end(caller.number, "out of step")
            elif task := self._tasks.pop(caller.number, None):
                scheduler.resume(task, stop.value)
                self._observer.advance(scheduler, caller.number, caller.call + 1)
        self._world.in_call = False

    def _serve(self, scheduler: Scheduler, caller: Caller, task: Task, call: Call) -> Movement:
        world, phase = self._world, caller.node._phase
        if call.service in _ON_TREE and not world.routing.exists:
            raise steps.no_tree(task, call.service)
        tag = tag_of(call.service, world.phases[phase])
        while caller.behind:
            if not (following := (yield from self._ask_for_next(caller))):
                if caller.node.parent is not None:
                    return _OUT_OF_STEP
                break
            if following == (call.service, world.phases[phase]):
                caller.behind = False
            else:
                yield from self._relay(caller, caller.call + 1, tag_of(*following))
                caller.behind = True
        self._begin(caller, caller.call + 1, tag, call.service, phase)
        seen = self._observer.enter(caller, tag, task, call, phase)
        result = yield from self._move(caller, call, seen)
        seen.end = self._backend.now
        if call.service in steps.DOWNWARD:
            hopeless = (
                seen.end == seen.entered[caller.number]
                or scheduler.tasks[world.network.root].status != "running"
            )
            caller.misses = caller.misses + 1 if caller.behind and hopeless else 0
        return _OUT_OF_STEP if caller.misses > steps.MAX_UNANSWERED_DECISIONS else result

    def _begin(self, caller: Caller, number: int, tag: int, service: Service, phase: int) -> None:
        world, name = self._world, bytes([service]) + self._world.phases[phase].encode()
        world.set_phase(caller.number, phase)
        caller.call, caller.parent = number, self._backend.enter(caller.number, number, tag, name)
        if caller.node.is_root and service in _ON_TREE and world.network.radio.sink == "radio":
            world.set_phase(world.network.sink, phase)
            self._backend.enter(world.network.sink, number, tag, b"")

    def _move(self, caller: Caller, call: Call, seen: Sighting) -> Movement:
        seen.parents[caller.number] = caller.parent
        if call.service == Service.TURNS:
            ranks = self._parallel_ranks if call.options[1] else range(len(self._world.network))
            return one_hop.in_order(caller, call, seen, ranks)
        return _ON_TREE.get(call.service, one_hop.share)(caller, call, seen)

    @cached_property
    def _parallel_ranks(self) -> Sequence[int]:
        return steps.parallel_ranks(self._world.network.neighbors)

    def _relay(self, caller: Caller, number: int, tag: int) -> Movement:
        """Go through the others' call without a value. The program says what it merges by."""
        if not (seen := self._observer.open.get(number, {}).get(tag)):
            caller.call = max(caller.call, number)
            self._backend.enter(caller.number, caller.call, tag, b"")
            yield caller.leave()
            return
        self._begin(caller, number, tag, seen.first.service, seen.phase)
        if seen.first.service in _ON_TREE:
            yield from self._move(caller, replace(seen.first, value=None), seen)
        else:
            yield caller.leave()
        self._world.set_phase(caller.number, caller.node._phase)

    def _relay_as_needed(self, caller: Caller) -> Movement:
        while caller.needed:
            yield from self._relay(caller, *caller.needed.popleft())

    def _ask_for_next(self, caller: Caller) -> Movement:
        """Return the service and phase of the parent's next call, or None."""
        if not self._world.routing.exists or caller.node.is_root:
            return None
        for data in (yield caller.expect(Part.NEXT, (PARENT,))).values():
            caller.call += int.from_bytes(data[:2], "little")
            return Service(data[2]), data[3:].decode()
        return None

    def _rejoin(self, caller: Caller) -> Movement:
        following = yield from self._ask_for_next(caller)
        caller.behind = False
        return following and following[1]
