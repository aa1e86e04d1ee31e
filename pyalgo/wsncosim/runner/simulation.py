"""One pass of the agents over one back end."""

import gc
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from wsncosim.backends.base import LocalBackend, ScheduledBackend
from wsncosim.backends.rows import Totals
from wsncosim.runtime.routing import Routing
from wsncosim.runtime.scheduler import Agent, Scheduler, Transport
from wsncosim.runtime.task import Task
from wsncosim.runtime.world import World
from wsncosim.services.local.transport import LocalTransport
from wsncosim.services.log import CallLog
from wsncosim.services.scheduled.transport import ScheduledTransport
from wsncosim.settings import Scenario
from wsncosim.timing import SECOND
from wsncosim.topology.network import Network
from wsncosim.topology.tree import Tree
from wsncosim.traces.consumption import Consumption
from wsncosim.traces.folder import PCAP
from wsncosim.traces.writer import TraceWriter

#: Takes the simulated seconds and the number of service calls so far.
Tick = Callable[[float, int], None]


@dataclass(frozen=True)
class Simulation:
    """What a pass leaves behind, beside the streamed tables."""

    world: World
    log: CallLog
    tasks: list[Task]
    totals: Totals
    restarts: Counter[int]

    @property
    def emptied(self) -> dict[int, int]:
        """When each battery first ran down. A scripted failure is not that."""
        scripted = self.world.backend.is_scripted
        return {node: at for node, at in self.died.items() if not scripted(node, at)}

    @property
    def died(self) -> dict[int, int]:
        """When each node first died."""
        return {node: at for at, node, dead in reversed(self.world.routing.outages) if dead}

    @property
    def main_tree(self) -> Tree | None:
        """The tree on which most calls were made."""
        history = self.world.routing.history
        use = {tree: 0 for _, tree in history}
        for (_, tree), calls in self.log.tree_use.items():
            use[tree] += calls
        return max(use, key=use.__getitem__, default=None)


@contextmanager
def _seldom_collecting() -> Iterator[None]:
    """Keep the garbage collector from going over all nodes whenever messages pile up."""
    thresholds = gc.get_threshold()
    gc.set_threshold(200_000, *thresholds[1:])
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)


def simulate(
    scenario: Scenario,
    network: Network,
    agent: Agent,
    data: Sequence[Any],
    writer: TraceWriter | None,
    *,
    folder: Path | None = None,
    perfect: bool = False,
    tree: Tree | None = None,
    setup: Callable[[Any], object] | None = None,
    tick: Tick | None = None,
) -> Simulation:
    """Run the agents to their end.

    On the ideal back end, all links may be ``perfect``, and ``tree`` may replace the computed one.
    """

    def discard(*_: object) -> None:
        """Without a writer only the totals are wanted."""

    backend: ScheduledBackend
    record = writer.add_rows if writer else discard
    if scenario.radio.backend == "ideal":
        from wsncosim.backends.ideal.backend import IdealBackend

        backend = IdealBackend(network, scenario, record, perfect)
    else:
        from wsncosim.backends.ns3.backend import Ns3Backend

        pcap = folder / PCAP if folder and scenario.traces.pcap else None
        backend = Ns3Backend(network, scenario, record, pcap, setup)

    with closing(backend):
        routing = Routing(backend, tree)
        world = World(
            backend,
            routing,
            writer.phases if writer else [],
            writer.records.add if writer else discard,
        )
        log = CallLog(backend, writer.add_call if writer else discard)
        consumption = Consumption(world.network_energy_j)
        if writer:
            backend.add_sampler(consumption.sample)
        on_time = (lambda now: tick(now / SECOND, log.calls.total())) if tick else None
        transport: Transport
        if scenario.radio.mac != "scheduled" and isinstance(backend, LocalBackend):
            transport = LocalTransport(world, backend, log)
        else:
            transport = ScheduledTransport(world, backend, log)
        scheduler = Scheduler(world, transport, agent, data, on_time)
        with _seldom_collecting():
            scheduler.run()
        log.journeys.flush()
        if writer:
            writer.append("consumption", consumption.table(backend.now))
        if routing.in_use:
            routing.note_change()
        totals = backend.finish()
        routing.dead.update(totals.deaths)
        routing.outages += [(at, node, True) for node, at in totals.deaths]
        return Simulation(world, log, scheduler.tasks, totals, scheduler.restarts)
