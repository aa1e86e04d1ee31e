"""Holds each service call when the last agent has reached it."""

from wsncosim.backends.base import Event, ScheduledBackend
from wsncosim.labels import Service
from wsncosim.runtime.requests import Call
from wsncosim.runtime.scheduler import Scheduler
from wsncosim.runtime.task import Task
from wsncosim.runtime.world import World
from wsncosim.services import steps
from wsncosim.services.counting import Outcome
from wsncosim.services.log import CallLog
from wsncosim.services.scheduled import on_tree, one_hop
from wsncosim.services.scheduled.barrier import Barrier
from wsncosim.services.scheduled.call import SharedCall
from wsncosim.services.scheduled.slots import Schedule

_ONE_HOP = {Service.EXCHANGE: one_hop.share, Service.TURNS: one_hop.in_order}
_ON_TREE = {
    Service.COLLECT: on_tree.collect,
    Service.AGGREGATE: on_tree.aggregate,
    Service.FEEDBACK: on_tree.feedback,
    Service.SCATTER: on_tree.scatter,
}


class ScheduledTransport:
    """The services of one run, on a schedule that the nodes get for free."""

    def __init__(self, world: World, backend: ScheduledBackend, log: CallLog) -> None:
        self._world, self._backend, self._log = world, backend, log
        self._barrier = Barrier()
        self._schedule = Schedule(world)
        self._neighborhoods = one_hop.Neighborhoods(world.network.neighbors, self._schedule)
        self._levels: on_tree.Levels | None = None
        #: Since when an agent has waited for the others in the coming call.
        self._first_waiting: int | None = None
        #: What a slot has brought while the scheduler had the back end.
        self._events: list[Event] = []
        stop = backend.scenario.stop
        self._may_stop = stop.at_s is not None or stop.first_death

    def enter(self, scheduler: Scheduler, task: Task) -> None:
        self._barrier.waiting[task.number] = task
        if (
            self._first_waiting is None
            and type(task.request) is Call
            and task.number not in self._barrier.behind
        ):
            self._first_waiting = self._backend.now

    def leave(self, scheduler: Scheduler, agent: Task) -> None:
        self._barrier.waiting.pop(agent.number, None)

    def readmit(self, scheduler: Scheduler, agent: Task) -> None:
        self._log.lossy = True
        self._barrier.behind.add(agent.number)

    def proceed(self, scheduler: Scheduler) -> bool:
        world, backend, barrier = self._world, self._backend, self._barrier
        if len(barrier.waiting) < scheduler.running:
            return False
        if self._first_waiting is not None:
            self._log.note_wait(backend.now - self._first_waiting)
        self._first_waiting = None
        scheduler.absorb(backend.begin_call())
        if backend.halted or not barrier.waiting:
            return True
        root = scheduler.tasks[world.network.root]
        lead, callers = barrier.choose(
            root, lambda: self._log.anything_lost(scheduler.timed_out and bool(world.routing.dead))
        )
        if len(callers) < len(barrier.waiting) and (rejoining := barrier.take_rejoining()):
            for task in rejoining:
                scheduler.resume(task, world.phases[lead.node._phase] if lead else None)
        elif lead is None:
            for task in list(barrier.waiting.values()):
                scheduler.end(task.number, "out of step")
        else:
            call = SharedCall(
                world,
                backend,
                self._schedule,
                scheduler,
                self._events,
                self._log.journeys,
                lead,
                callers,
            )
            results = self._perform(call, scheduler.tasks).results
            barrier.note_results(root, call.service, callers, results)
            for number, task in callers.items():
                if barrier.waiting.get(number) is task:
                    del barrier.waiting[number]
                    scheduler.resume(task, results.get(number))
        backend.end_call()
        return True

    def absorb(self, scheduler: Scheduler, event: Event) -> None:
        self._events.append(event)

    def is_working(self) -> bool:
        return False

    def _perform(self, call: SharedCall, tasks: list[Task]) -> Outcome:
        world, phase = self._world, call.lead.node._phase
        # Whoever only relays, and the sink, work in the phase of the call.
        for number in (*call.relays, world.network.sink):
            world.set_phase(number, phase)
        before = self._backend.traffic() if self._may_stop else None
        world.in_call = True
        if call.service in _ONE_HOP:
            outcome = _ONE_HOP[call.service](call, self._neighborhoods)
        else:
            outcome = _ON_TREE[call.service](call, self._levels_for(call))
        world.in_call = False
        if self._backend.halted:
            self._log.traffic_of_whole_calls = before
        else:
            self._log.add(call.start, self._backend.now, call.service, phase, outcome)
        for number in call.relays:
            world.set_phase(number, tasks[number].node._phase)
        return outcome

    def _levels_for(self, call: SharedCall) -> on_tree.Levels:
        world = self._world
        if not world.routing.exists:
            raise steps.no_tree(call.lead, call.service)
        tree = world.routing.tree
        if self._levels is None or self._levels.tree is not tree:
            self._levels = on_tree.Levels(tree, world.network.sink, self._schedule)
        self._log.tree_use[call.lead.node._phase, tree] += 1
        return self._levels
