"""What a run's user should be told: who was left out, and what the simulation gave for free."""

from collections.abc import Iterable, Iterator

from wsncosim.labels import Service
from wsncosim.runner import unused
from wsncosim.runner.simulation import Simulation
from wsncosim.runtime import work
from wsncosim.runtime.scheduler import MAX_RESTARTS
from wsncosim.timing import SECOND


def notes(simulation: Simulation, measured_phase: str | None) -> list[str]:
    """Return a sentence on each group of nodes that did not take part as usual."""
    world, tasks = simulation.world, simulation.tasks
    dead = simulation.died
    groups = {
        "Without a route to the root at the end": unreachable(simulation),
        "Without a neighbour": [
            n for n, others in enumerate(world.network.neighbors) if not others
        ],
        "Never joined the TSCH network, and scanned throughout": [
            node
            for node, at in enumerate(simulation.totals.joins)
            if at < 0 and world.backend.cells
        ],
        "Died": sorted(dead, key=dead.__getitem__),
        "Started again after a brown-out": sorted(simulation.restarts),
        "The set-up alone, before time 0, emptied the battery": [
            node for node, at in dead.items() if at < 0
        ],
        "Missed a decision and never rejoined": [
            t.number for t in tasks if t.status == "out of step"
        ],
    }
    said = [f"{what}: {_names(simulation, nodes)}." for what, nodes in groups.items() if nodes]
    if (log := simulation.log).uneven_calls:
        said.append(
            f"The agents reached {log.uneven_calls:,} of their calls at different times, up "
            f"to {log.longest_wait / SECOND:.6g} s apart. They slept until all had come, "
            "which real nodes could not know without frames."
        )
    said += _on_the_mac(simulation)
    said += _on_the_mote(simulation)
    said += unused.notes(simulation)
    if measured_phase and measured_phase not in world.phases:
        said.append(f"No packets are counted: no agent entered measured_phase '{measured_phase}'.")
    return said


def _on_the_mac(simulation: Simulation) -> Iterator[str]:
    scenario, network = simulation.world.backend.scenario, simulation.world.network
    collided, threshold = simulation.totals.collided, scenario.contikimac.cca_dbm
    if scenario.radio.mac == "tsch" and not scenario.tsch.broadcast_cells and collided >= 0:
        yield (
            f"{'Most broadcasts were lost. ' * (collided > 0.5)}All broadcasts share one TSCH "
            f"cell, where {collided:.0%} collided. tsch.broadcast_cells = true gives each node its "
            "own, which is quicker and so often cheaper."
        )
    if scenario.radio.mac == "contikimac" and threshold is not None:
        links = [(node, other) for node, others in enumerate(network.neighbors) for other in others]
        if weak := sum(network.rssi_dbm(a, b, network.powers_dbm[a]) < threshold for a, b in links):
            yield (
                f"{weak:,} of the graph's {len(links):,} directed links lie below "
                f"contikimac.cca_dbm, and cannot wake their receivers."
            )


def _on_the_mote(simulation: Simulation) -> Iterator[str]:
    world, end_s = simulation.world, simulation.totals.end / SECOND
    platform, (keys, counts) = world.network.platform, world.work.table()
    if platform and (over := counts[:, work.MEMORY] > platform.ram_bytes).any():
        yield (
            f"The method would not fit: it holds up to {counts[:, work.MEMORY].max():,.0f} bytes, "
            f"but the RAM of {platform.name} has {platform.ram_bytes:,}, system included "
            f"({_names(simulation, sorted(set(keys[over, 0].tolist())))})."
        )
    if platform and not counts[:, : work.SINK_FLOPS + 1].any():
        yield "The agents declare no work: node.compute and node.sense would pay for it."
    if len(harvest := world.network.supply.harvest) > 1 and harvest[-1][0] < end_s:
        yield f"The harvest's trace ended at {harvest[-1][0]:g} s. Its last value held after that."
    endless = world.backend.scenario.stop.at_s is None
    if endless and max(simulation.restarts.values(), default=0) >= MAX_RESTARTS:
        yield f"The run was ended when a node had started {MAX_RESTARTS} times. Set stop.at_s."


def unreachable(simulation: Simulation) -> list[int]:
    """Return the living nodes outside the last tree."""
    routing = simulation.world.routing
    depths = routing.history[-1][1].depths if routing.history else []
    return [node for node, depth in enumerate(depths) if depth < 0 and node not in routing.dead]


def assumptions(simulation: Simulation) -> list[str]:
    """Return a sentence on each thing that the nodes got without paying for it."""
    backend, radio = simulation.world.backend, simulation.world.network.radio
    ideal = radio.backend == "ideal"
    scheduled = radio.mac == "scheduled"
    slotted = scheduled and bool(simulation.log.calls)
    turns = any(service == Service.TURNS for _, service in simulation.log.calls)
    cells, tsch = backend.cells, backend.scenario.tsch
    source = "a colouring of the network" if cells and cells.reused else "its id"
    routed = simulation.world.routing.in_use
    platform = backend.network.platform
    at_sink = simulation.world.work.table()[1][:, work.SINK_FLOPS].sum()
    gifts = {
        "All nodes share one clock.": scheduled,
        "All agents start at one instant, when the set-up has ended. From then on their clocks "
        "drift apart.": not scheduled,
        "Nodes know when each stage of the set-up ends.": not scheduled
        and simulation.totals.setup > 0,
        "All nodes start joined to the TSCH network, and in step.": bool(cells)
        and tsch.start_joined,
        f"Each node owns a TSCH cell, in a slotframe of {cells and cells.length}. Its slot "
        f"follows from {source}, and its neighbours know it.": bool(cells) and tsch.owns_cells,
        "Nodes know their places in the order of parallel turns.": turns and not scheduled,
        "Each node knows which nodes lie below each of its children.": scheduled and routed,
        "Nodes know the slot schedule, which follows from the tree, the graph and the sizes of the "
        "messages.": slotted,
        "A call starts when the last agent reaches it. The others learn of that without a frame, "
        "and sleep until then.": slotted,
        "A receiver knows whether its link loses ACKs, and only then stays awake for a "
        "repeat.": slotted and (not ideal or radio.loss > 0),
        "Nodes know who their neighbours are.": ideal
        or backend.scenario.network.graph != "discovered",
        "The routing tree is computed, and mended after a failure, at no cost.": (
            radio.tree == "geometric" or (ideal and radio.tree != "none")
        ),
        "Clocks stay in step without resynchronisation.": (
            scheduled and radio.sleep == "scheduled" and (ideal or radio.tree == "none")
        ),
        "The channel is ideal: frames never collide, and every backoff takes its mean.": ideal,
        "Only the radio uses energy. Computing and sensing take neither energy nor time.": (
            not platform
        ),
        f"The sink's {at_sink:,.0f} operations are free.": bool(platform and at_sink),
        "A wire joins the root to the sink.": radio.sink == "wired",
        "A node's clock runs on through a brown-out, after which it knows the number of the "
        "others' call.": bool(simulation.restarts),
        "Moving nodes keep the neighbours' ids of their start.": bool(backend.network.mobility),
    }
    return [gift for gift, given in gifts.items() if given]


def _names(simulation: Simulation, nodes: Iterable[int], most: int = 20) -> str:
    ids = [str(simulation.world.network.ids[node]) for node in nodes]
    more = f" and {len(ids) - most} more" if len(ids) > most else ""
    return f"node{'s' * (len(ids) > 1)} {', '.join(ids[:most])}{more}"
