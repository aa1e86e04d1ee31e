"""One service call in progress: who takes part, and the slots that move their bytes."""

from collections.abc import Mapping, Sequence

from wsncosim.backends.base import CARRIED, LOST, Event, ScheduledBackend
from wsncosim.runtime.requests import Call
from wsncosim.runtime.scheduler import Scheduler
from wsncosim.runtime.task import Task
from wsncosim.runtime.world import World
from wsncosim.services.counting import Attendance
from wsncosim.services.journeys import Journeys
from wsncosim.services.scheduled.slots import Colours, Outgoing, Schedule


class SharedCall:
    """The ``lead`` task's call, and those of all ``callers`` that are like it."""

    def __init__(
        self,
        world: World,
        backend: ScheduledBackend,
        schedule: Schedule,
        scheduler: Scheduler,
        events: list[Event],
        journeys: Journeys,
        lead: Task,
        callers: Mapping[int, Task],
    ) -> None:
        self.backend, self._schedule, self._scheduler = backend, schedule, scheduler
        self._world, self._events, self.journeys = world, events, journeys
        self.network, self.start = world.network, backend.now
        self.lead = lead
        self.callers = callers
        self.relays = [n for n in range(len(self.network)) if n not in callers]
        self.absent = {n for n in self.relays if scheduler.tasks[n].status != "finished"}
        self.calls: dict[int, Call] = {n: task.request for n, task in callers.items()}  # type: ignore[misc]
        self.service, self.options = (
            self.calls[lead.number].service,
            self.calls[lead.number].options,
        )
        self.attendance = Attendance(self.calls, self.absent, self.network.root)
        self.dead = world.routing.dead
        #: How each sender's unicast failed.
        self.fates: dict[int, int] = {}

    def carry(
        self,
        messages: Sequence[Outgoing],
        colours: Colours,
        *,
        acknowledged: bool,
        silent_rounds: int,
        contend: bool = True,
        repair: bool = True,
    ) -> dict[tuple[int, int], bytes]:
        """Run one slot. Return what arrived whole at a live node, by sender and receiver."""
        if not messages or self.backend.halted:
            return {}
        network, (sender, receivers, (data, _)) = self.network, messages[0]
        if network.radio.sink == "wired" and network.sink in (sender, *receivers):
            return {(sender, receivers[0]): data} if data and network.root not in self.dead else {}
        slot = self._schedule.slot(
            self.service,
            messages,
            colours,
            acknowledged=acknowledged,
            contend=contend,
            silent_rounds=silent_rounds,
            repair=repair,
        )
        backend, scheduler = self.backend, self._scheduler
        events = backend.begin_slot(slot)
        end = backend.now + slot.length
        if scheduler.spawned:
            self._world.in_call = False
            scheduler.absorb(events)
            scheduler.run_until(end)
            self._world.in_call = True
            events, self._events[:] = self._events[:], []
        while backend.now < end and not backend.halted:
            events += backend.advance(end)
        events += backend.end_slot()
        arrived = {
            (node, to): data
            for kind, node, data, arrivals in events
            if kind == CARRIED
            for to, _ in arrivals
        }
        if others := [event for event in events if event[0] != CARRIED]:
            self.fates.update((node, value[1]) for kind, node, value, _ in others if kind == LOST)
            scheduler.absorb(event for event in others if event[0] != LOST)
        if self.dead:
            arrived = {link: data for link, data in arrived.items() if link[1] not in self.dead}
        return arrived
