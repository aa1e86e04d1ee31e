"""Pieces together what became of each call, for the traces. No node's decision reads this."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import partial

from wsncosim import timing
from wsncosim.errors import ProtocolError
from wsncosim.labels import Service
from wsncosim.runtime.node import Node
from wsncosim.runtime.requests import Call
from wsncosim.runtime.scheduler import Scheduler
from wsncosim.runtime.task import Task
from wsncosim.runtime.world import World
from wsncosim.services.counting import Attendance, Outcome
from wsncosim.services.local.caller import Caller
from wsncosim.services.log import CallLog
from wsncosim.services.steps import DOWNWARD, ON_TREE, UPWARD


class Sighting:
    """What was seen of the nodes that made one call, by number and tag."""

    def __init__(self, world: World, first: Task, call: Call, phase: int) -> None:
        self._backend = world.backend
        self.first, self.place, self.phase = call, first.place(), phase
        self.start = self.end = world.backend.now
        self.calls: dict[int, Call] = {}
        self.nodes: dict[int, Node] = {}
        self.entered: dict[int, int] = {}
        #: Whether any of them had not missed a decision.
        self.in_step = False
        #: Of relays too: the parent in this call, and how a unicast failed.
        self.parents: dict[int, int] = {}
        self.fates: dict[int, int] = {}
        #: The children whose message their parent took: all of it, or the rows of some nodes.
        self.taken: dict[int, set[int] | None] = {}
        #: When each node's value reached the sink; or which nodes got theirs from the root.
        self.arrived: dict[int, int] = {}
        #: Between neighbours: whether each node had something to say, and how many heard it.
        self.spoke: dict[int, bool] = {}
        self.reached: Counter[int] = Counter()
        self.answers_given: Counter[int] = Counter()
        self.answers_heard: Counter[int] = Counter()

    def note_arrivals(self, nodes: Iterable[int]) -> None:
        self.arrived.update(dict.fromkeys(nodes, self._backend.now))

    def note_taken(self, child: int, nodes: Iterable[int]) -> None:
        rows = self.taken.setdefault(child, set())
        assert rows is not None
        rows.update(nodes)

    def note_decision(self, caller: Caller, heard: bool, own: bool) -> None:
        """Take note whether a node ``heard`` from the root, and got a value of its ``own``."""
        caller.behind = not heard and not caller.node.is_root
        if own:
            self.note_arrivals((caller.number,))

    def handed_on(self, origin: int, node: int) -> bool:
        return node in self.taken and ((rows := self.taken[node]) is None or origin in rows)


class Observer:
    """Logs a call once every running agent has got past it."""

    def __init__(self, world: World, log: CallLog) -> None:
        self._world, self._log = world, log
        #: By number and tag.
        self.open: dict[int, dict[int, Sighting]] = {}
        #: How many calls each running agent has got past, and how many agents are at each count.
        self._passed = dict.fromkeys(range(len(world.network)), 0)
        self._counts = Counter({0: len(world.network)})
        self._logged = 0

    def enter(self, caller: Caller, tag: int, task: Task, call: Call, phase: int) -> Sighting:
        # A node that has started again may come to a call that is logged already.
        sightings = self.open.setdefault(caller.call, {}) if caller.call >= self._logged else {}
        if not (seen := sightings.get(tag)):
            seen = sightings[tag] = Sighting(self._world, task, call, phase)
        number = caller.number
        seen.calls[number], seen.nodes[number] = call, caller.node
        seen.entered[number] = self._world.backend.now
        seen.in_step |= not caller.behind
        if caller.node.is_root and call.service in ON_TREE:
            self._log.tree_use[phase, self._world.routing.tree] += 1
        return seen

    def readmit(self, number: int, call: int | None) -> int:
        """Count again on a node that has started anew, from its own ``call`` or the others'."""
        self._log.lossy = True
        call = self._logged if call is None else call
        self._passed[number] = max(call, self._logged)
        self._counts[self._passed[number]] += 1
        return call

    def advance(self, scheduler: Scheduler, number: int, passed: int | None) -> None:
        """Take note of how many calls an agent has got past; None if it has ended."""
        if number not in self._passed:
            return
        counts = self._counts
        counts[before := self._passed.pop(number)] -= 1
        if not counts[before]:
            del counts[before]
        if passed is not None:
            self._passed[number] = passed = max(passed, self._logged)
            counts[passed] += 1
        elif scheduler.tasks[number].status == "stopped":
            counts[before] += 1  # A call that the scenario's stop cut short is left out.
        while self._logged not in counts and (counts or self.open):
            if sightings := self.open.pop(self._logged, None):
                self._close(scheduler, list(sightings.values()))
            self._logged += 1

    def _close(self, scheduler: Scheduler, sightings: Sequence[Sighting]) -> None:
        root = self._world.network.root
        seen = max(sightings, key=lambda each: (root in each.calls, len(each.calls)))
        service, tasks = seen.first.service, scheduler.tasks
        if not seen.in_step and tasks[root].status == "finished":
            return  # An intact network would not have made this call.
        others = {node for each in sightings if each is not seen for node in each.calls}
        absent: set[int] = set()
        if len(seen.calls) < len(tasks):
            gone = (task.number for task in tasks if task.status != "finished")
            absent = others.union(gone).difference(seen.calls)
        self._check(scheduler, seen, sightings)
        attendance = Attendance(seen.calls, absent, root)
        if service in UPWARD:
            offered = {node for node, call in seen.calls.items() if call.value is not None}
            outcome = attendance.upward(len(seen.arrived), lost := offered - seen.arrived.keys())
            self._add_journeys(seen, lost)
        elif service in DOWNWARD:
            rows = (
                seen.calls[root].value
                if service == Service.SCATTER and root in seen.calls
                else None
            )
            outcome = attendance.downward(
                seen.arrived.keys(), None if rows is None else rows.keys()
            )
        else:
            outcome = self._between_neighbors(seen, attendance)
        self._log.add(seen.start, seen.end, service, seen.phase, outcome)

    def _between_neighbors(self, seen: Sighting, attendance: Attendance) -> Outcome:
        outcome, graph = Outcome(), self._world.network.neighbors
        query = seen.first.service == Service.TURNS and seen.first.options[0]
        for node, neighbors in enumerate(graph):
            attendance.one_hop(outcome, node, neighbors, seen.spoke.get(node), seen.reached[node])
            if query:
                given = len(neighbors) if node in attendance.absent else seen.answers_given[node]
                outcome.offered += given
                outcome.delivered += seen.answers_heard[node]
                if seen.answers_heard[node] < given:
                    outcome.missing.add(node)
        return outcome

    def _add_journeys(self, seen: Sighting, lost: Iterable[int]) -> None:
        journeys, service, phase = self._log.journeys, seen.first.service, seen.phase
        hops = {self._world.network.root: 0}
        for node, time in seen.arrived.items():
            journeys.arrive(
                service,
                phase,
                (node,),
                (_depth(node, seen.parents, hops),),
                seen.entered[node],
                time,
            )
        for node in sorted(lost):
            path = seen.parents, partial(seen.handed_on, node), seen.fates
            journeys.lose(service, phase, node, seen.entered[node], *path, self._world.routing.dead)

    def _check(self, scheduler: Scheduler, seen: Sighting, sightings: Sequence[Sighting]) -> None:
        """Refuse calls that differ between neighbours, though nothing has been lost."""
        world, first = self._world, seen.first
        root = scheduler.tasks[world.network.root]
        cause = None
        if (
            first.service in ON_TREE
            and root.status == "finished"
            and root.number not in seen.calls
            and len(sightings) == 1
        ):
            cause = (
                f"Agents call {self._describe(seen)}, but the root's agent has already returned."
            )
        for each in sightings:
            for node, call in each.calls.items():
                if (
                    each is not seen or call.options != first.options
                ) and not seen.calls.keys().isdisjoint(world.network.neighbors[node]):
                    cause = (
                        f"At {each.entered[node] / timing.SECOND:.6f} s node "
                        f"{world.network.ids[node]!r} calls {self._describe(each)}, but others "
                        f"call {self._describe(seen)}. Agents must call the same services "
                        "in the same order, with equal options and in one phase."
                    )
        if cause and not self._log.anything_lost(bool(world.routing.dead)):
            raise ProtocolError(cause)

    def _describe(self, seen: Sighting) -> str:
        phase = self._world.phases[seen.phase]
        return f"{seen.first.service.name.lower()} in the phase '{phase}' ({seen.place})"


def _depth(node: int, parents: Mapping[int, int], known: dict[int, int]) -> int:
    path = []
    while node not in known:
        path.append(node)
        node = parents[node]
    for below in reversed(path):
        known[below], node = known[node] + 1, below
    return known[node]
