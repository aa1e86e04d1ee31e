"""``wsncosim.run``."""

import copy
import dataclasses
import platform
import shutil
import tempfile
import weakref
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from wsncosim import __version__
from wsncosim.algorithms.interface import Algorithm, Study
from wsncosim.algorithms.parameters import signature
from wsncosim.errors import InputError
from wsncosim.labels import NETWORK_PHASES, State
from wsncosim.runner import delivery, hooks, packets, remarks
from wsncosim.runner.figures import Figures
from wsncosim.runner.repeatable import repeatable
from wsncosim.runner.simulation import Simulation, Tick, simulate
from wsncosim.runtime.scheduler import Agent
from wsncosim.scenario import Source, resolve
from wsncosim.settings import Scenario, TraceSettings
from wsncosim.timing import SECOND
from wsncosim.topology.channel import PathLoss
from wsncosim.topology.supply import Supply
from wsncosim.traces.folder import FORMAT_VERSION, staged, write_summary
from wsncosim.traces.run import Run
from wsncosim.traces.writer import TraceWriter
from wsncosim.validation import refuse_unstorable

#: Takes the back end at work, the simulated seconds, and the share done if that is known.
Progress = Callable[[str, float, float | None], None]


def run(
    scenario: Source,
    out: str | Path | None = None,
    *,
    seed: int | None = None,
    overrides: Mapping[str, Any] | None = None,
    agent: Callable[..., Any] | Algorithm | None = None,
    data: Callable[..., Any] | None = None,
    load: Callable[..., Any] | None = None,
    metrics: Callable[..., Any] | None = None,
    setup: Callable[[Any], object] | None = None,
    ideal: bool = False,
    force: bool = False,
    progress: Progress | None = None,
) -> Run:
    """Run a scenario: a built-in name, a TOML file, a dict or a ``Scenario``.

    The run is stored in ``out``, which must be new or empty unless ``force``. Without ``out`` it
    lives in a temporary folder for as long as the returned object does; ``Run.save`` keeps it.

    ``overrides`` change settings, as in ``{"radio.loss": 0.1}``. ``agent``, ``data``, ``load`` and
    ``metrics`` take the place of the algorithm's own; see ``Algorithm``. ``setup`` is given the
    ns-3 nodes and channel before the start. With ``ideal``, the agents run a second time, on the
    ideal back end with the same graph and tree, to fill in ``ideal_packets``. ``progress`` is
    called now and then with the back end, the simulated seconds and the share done.

    >>> small = {"radio.backend": "ideal", "network.nodes": 4, "algorithm.epochs": 2}
    >>> wsncosim.run("collect", overrides=small).metrics["delivery"]
    1.0
    """
    changes = {**(overrides or {}), **({} if seed is None else {"seed": seed})}
    checked, algorithm = resolve(
        scenario, changes, agent=agent, data=data, load=load, metrics=metrics
    )
    if checked.radio.backend == "ideal" and (setup or checked.traces.pcap):
        raise InputError(f'{"setup=" if setup else "traces.pcap"} needs radio.backend = "ns3".')

    folder = Path(tempfile.mkdtemp(prefix="wsncosim-")) if out is None else Path(out)
    result = Run(folder, {})
    if out is None:
        weakref.finalize(result, shutil.rmtree, folder, ignore_errors=True)
    given = {"agent": agent, "data": data, "load": load, "metrics": metrics, "setup": setup}
    if isinstance(agent, Algorithm):
        given |= {name: getattr(algorithm, name) for name in given if name != "setup"}
    functions = {name: hooks.describe(part) for name, part in given.items() if part is not None}
    # An OSError in one of these is the user's, and must not pass for a fault of the folder.
    setup = setup and partial(hooks.call, "setup", setup)
    progress = progress and partial(hooks.call, "progress", progress)
    with staged(folder, force) as stage, repeatable(checked.seed):
        result.summary = _execute(checked, algorithm, stage, setup, ideal, progress)
        result.summary["functions"] = functions
        write_summary(stage, result.summary)
    return result


def _execute(
    scenario: Scenario,
    algorithm: Algorithm,
    folder: Path,
    setup: Callable[[Any], object] | None,
    ideal: bool,
    progress: Progress | None,
) -> dict[str, Any]:
    study, data, source = hooks.prepare(scenario, algorithm)
    bound, params = signature(algorithm.agent), study.params

    def agent(node: Any) -> Any:
        return bound.call(node, params)

    twice = ideal and scenario.radio.backend == "ns3" and algorithm.load is not None
    with closing(TraceWriter(folder, study.network.ids, scenario.traces)) as writer:
        simulation = simulate(
            scenario,
            study.network,
            agent,
            [copy.deepcopy(own) for own in data] if twice else data,
            writer,
            folder=folder,
            setup=setup,
            tick=_ticker(progress, scenario.radio.backend, algorithm, study),
        )
        _store_totals(writer, simulation)
        tick = _ticker(progress, "ideal", algorithm, study)
        ideal_pass = _on_ideal(simulation, agent, data, tick) if twice else None
        summary = _head(study, algorithm, source, simulation)
        _inform(study, simulation, Run(folder, summary))
        figures = Figures(
            simulation, comparison := packets.compare(algorithm, study, simulation, ideal_pass)
        )
        writer.append("nodes", figures.nodes())
        writer.append("loads", figures.loads())
        writer.close()
        task = hooks.call("metrics", algorithm.metrics, study) if algorithm.metrics else {}
        _store_kept(writer, study, folder)
        values = delivery.count(algorithm, study, simulation, comparison.measured)

    common = figures.metrics(values.share)
    if not isinstance(task, Mapping) or not all(isinstance(name, str) for name in task):
        raise InputError("The function metrics must return a dict from names to figures.")
    if taken := task.keys() & common.keys() - {"delivery", "duty_cycle"}:
        raise InputError(f"The function metrics returns '{min(taken)}', which every run has.")
    # An algorithm may define some figures in its own way, as an experiment did.
    recurring = hooks.jsonable(_recurring(algorithm, simulation), "recurring_phases")
    common |= writer.latencies.metrics() | figures.lifetimes(recurring)
    common = {name: value for name, value in common.items() if name not in task}
    ids = study.network.ids
    summary |= {
        "metrics": hooks.jsonable({**task, **common}, "The result of metrics"),
        "task_metrics": list(task),
        "values": values._asdict(),
        "energy_by_state_j": figures.energy_by_state(),
        "measured_phases": [phase for phase in comparison.measured if phase],
        "recurring_phases": recurring,
        "load_source": hooks.jsonable(algorithm.load_source, "load_source")
        if algorithm.load
        else None,
        "died": [ids[node] for node in sorted(simulation.died)],
        "unreachable": [ids[node] for node in remarks.unreachable(simulation)],
        "notes": [
            *_sentences(study.notes, "study.notes"),
            *remarks.notes(simulation, algorithm.measured_phase),
        ],
        "assumptions": [
            *remarks.assumptions(simulation),
            *_sentences(algorithm.assumptions, "assumptions"),
        ],
        "pictures": hooks.jsonable(study.pictures, "A picture"),
        "results": {
            str(id_): hooks.jsonable(value, f"The return value of node {id_!r}")
            for id_, value in study.results.items()
        },
    }
    return summary


def _recurring(algorithm: Algorithm, simulation: Simulation) -> Sequence[str] | None:
    """Return the phases that would go on for ever: as declared, or all if none is done once."""
    named = simulation.world.phases[len(NETWORK_PHASES) :]
    if algorithm.recurring_phases is None and simulation.world.reentered >= set(named[1:]):
        return named
    return algorithm.recurring_phases


def _sentences(values: Sequence[Any], what: str) -> list[str]:
    return [str(value) for value in hooks.jsonable(list(values), what)]


def _ticker(
    progress: Progress | None, backend: str, algorithm: Algorithm, study: Study
) -> Tick | None:
    if progress is None:
        return None
    expected = algorithm.expected_calls and hooks.call(
        "expected_calls", algorithm.expected_calls, study
    )
    stop_s = study.scenario.stop.at_s

    def tick(seconds: float, calls: int) -> None:
        shares = [done / whole for done, whole in ((calls, expected), (seconds, stop_s)) if whole]
        progress(backend, seconds, min(max(shares), 1.0) if shares else None)

    return tick


def _on_ideal(
    simulation: Simulation, agent: Agent, data: Sequence[Any], tick: Tick | None
) -> Simulation | None:
    """Run the agents again without loss, on the same graph and tree, if they all ran to the end."""
    if simulation.restarts or any(task.status in ("dead", "stopped") for task in simulation.tasks):
        return None
    scenario = simulation.world.backend.scenario
    changes = {"backend": "ideal", "mac": "scheduled", "loss": 0.0, "battery_j": None}
    if scenario.radio.mac != "scheduled":
        changes["sleep"] = "never"
    radio = scenario.radio.model_copy(update=changes)
    still: dict[str, Any] = {"failures": [], "interferers": [], "mobility": None}
    lossless = scenario.model_copy(
        update={"radio": radio, "traces": TraceSettings(level="summary"), **still}
    )
    network = dataclasses.replace(
        simulation.world.network, radio=radio, supply=Supply(), mobility=None
    )
    return simulate(
        lossless, network, agent, data, None, perfect=True, tree=simulation.main_tree, tick=tick
    )


def _store_totals(writer: TraceWriter, simulation: Simulation) -> None:
    convert, totals, world = writer.convert, simulation.totals, simulation.world
    sensors = totals.traffic[totals.traffic["node"] != world.network.sink]
    writer.append("radio", convert.radio(np.sort(totals.times, order=["node", "label"])))
    writer.append(
        "traffic", convert.traffic(sensors[np.lexsort((sensors["phase"], sensors["node"]))])
    )
    links = totals.links[np.lexsort((totals.links["receiver"], totals.links["sender"]))]
    writer.append("links", convert.links(links))
    writer.append("neighbors", convert.neighbors(world.network.neighbors))
    writer.append("tree", convert.tree([(at, tree.parents) for at, tree in world.routing.history]))
    writer.append("work", convert.work(*world.work.table()))
    if simulation.restarts:
        writer.append("outages", convert.outages(world.routing.outages))
    writer.finish()


def _store_kept(writer: TraceWriter, study: Study, folder: Path) -> None:
    for name, columns in study.kept.items():
        if (folder / f"{name}.parquet").exists() or hasattr(Run, name):
            raise InputError(f"study.keep: '{name}' is a name that every run uses already.")
        refuse_unstorable(columns, f"study.keep: '{name}'")
        try:
            writer.append(name, pa.table({k: _as_column(v) for k, v in columns.items()}))
        except (pa.ArrowException, TypeError, OverflowError) as error:
            raise InputError(f"study.keep: '{name}' is not a table: {error}") from None


def _as_column(values: Any) -> Any:
    """A matrix becomes a column of vectors."""
    return list(values) if isinstance(values, np.ndarray) and values.ndim == 2 else values


def _head(
    study: Study, algorithm: Algorithm, source: Mapping[str, Any], simulation: Simulation
) -> dict[str, Any]:
    """Return the part of the summary that needs none of the algorithm's hooks."""
    scenario, totals, channel = study.scenario, simulation.totals, study.network.channel
    name = scenario.algorithm.get("name") or getattr(algorithm.agent, "__name__", "agent")
    resolved = scenario.model_dump(exclude={"algorithm", "data"})
    resolved |= {"algorithm": {"name": name, **dict(study.params)}, "data": source}
    resolved["radio"] = study.network.radio.model_dump()
    mote, battery = study.network.platform, study.network.supply.battery
    versions = {
        "wsncosim": __version__,
        "python": platform.python_version(),
        "numpy": np.__version__,
    }
    return {
        "format_version": FORMAT_VERSION,
        "versions": versions | ({"ns3": "3.44"} if scenario.radio.backend == "ns3" else {}),
        "scenario": hooks.jsonable(resolved, None),
        "profile": study.network.profile.model_dump(mode="json"),
        "platform": mote and mote.model_dump(),
        "battery": battery and battery.model_dump(),
        "path_loss": dataclasses.asdict(channel) if isinstance(channel, PathLoss) else None,
        "root": study.network.ids[study.network.root],
        "duration_s": (totals.setup + totals.end) / SECOND,
        "setup_s": totals.setup / SECOND,
        "events": totals.events,
        "wake_up": [
            {"state": State.words()[state], "offset_s": at / SECOND, "duration_s": length / SECOND}
            for at, length, state in totals.wake_up.tolist()
            if length
        ],
    }


def _inform(study: Study, simulation: Simulation, traces: Run) -> None:
    """Tell the study how the run went."""
    world = simulation.world
    study.network, study.traces = world.network, traces
    study.results = {task.node.id: task.result for task in simulation.tasks}
    study.calls = {
        (world.phases[phase], service.name.lower()): calls
        for (phase, service), calls in simulation.log.calls.items()
    }
