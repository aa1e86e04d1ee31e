"""The node table, the load table and the metrics that every run has."""

from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from wsncosim.arrays import Floats
from wsncosim.labels import NETWORK_PHASES, Activity, Purpose, State, unpack_label
from wsncosim.runner.packets import Comparison, counts
from wsncosim.runner.simulation import Simulation
from wsncosim.timing import SECOND
from wsncosim.topology import graphs
from wsncosim.topology.tree import NO_PARENT
from wsncosim.traces.columns import NodeColumn, numbers, seconds, texts, words
from wsncosim.traces.energy import is_own_traffic

_STATE_COLUMNS = {
    "tx_s": [State.TX],
    "rx_s": [State.RX],
    "listen_s": [State.LISTEN],
    "transition_s": [State.TURNAROUND, State.WAKE],
    "sleep_s": [State.SLEEP],
}


class Figures:
    """Sums over a simulation's totals."""

    def __init__(self, simulation: Simulation, comparison: Comparison) -> None:
        self._simulation = simulation
        self._comparison = comparison
        self._world = simulation.world
        self._ids = NodeColumn(self._world.network.ids)
        times = simulation.totals.times
        labels, which = np.unique(times["label"].astype(np.int64), return_inverse=True)
        phase, purpose, activity, state, power_dbm = unpack_label(labels)
        power_w = self._world.network.profile.power_w
        watts = np.array([power_w(State(s), dbm) for s, dbm in zip(state, power_dbm, strict=True)])
        self._nodes = times["node"]
        self._seconds = times["duration"] / SECOND
        self._joules = self._seconds * watts[which]
        self._state = state[which]
        self._setup = phase[which] == NETWORK_PHASES.index("setup")
        vocabularies = self._world.phases, Purpose.words(), Activity.words(), State.words()
        named = zip(vocabularies, (phase, purpose, activity, state), strict=True)
        is_own = partial(is_own_traffic, self._world.network.radio.mac)
        own = map(is_own, *([names[code] for code in codes] for names, codes in named))
        self._own_traffic = np.fromiter(own, bool)[which]

    def nodes(self) -> pa.Table:
        simulation, comparison, network = self._simulation, self._comparison, self._world.network
        count, tree = len(network), simulation.main_tree
        depths = np.array(tree.depths if tree else [-1] * count)
        died = np.array([self._world.routing.dead.get(node, np.nan) for node in range(count)])
        joins = np.array(simulation.totals.joins or [-1] * count)
        columns = {
            "node": self._ids(np.arange(count)),
            "parent": self._ids(np.array(tree.parents if tree else [-1] * count)),
            "depth": numbers(depths, depths >= 0),
        }
        for axis, name in enumerate(("x_m", "y_m", "z_m")):
            known = network.positions is not None
            placed = network.positions[:, axis : axis + 1] if network.positions is not None else ()
            coordinate = np.sum(placed, axis=1) if known else np.full(count, np.nan)
            columns[name] = numbers(coordinate)
        levels = (comparison.counted, comparison.model, comparison.geometric, comparison.ideal)
        columns |= _load_columns([comparison.total(level) for level in levels], count)
        for name in ("frames_sent", "frames_received"):
            columns[name] = numbers(counts(simulation, name).sum(axis=0))
        for name, states in _STATE_COLUMNS.items():
            columns[name] = numbers(self._by_node(self._seconds * np.isin(self._state, states)))
        columns |= {
            "energy_j": numbers(self._by_node(self._joules)),
            "setup_energy_j": numbers(self._by_node(self._joules * self._setup)),
            "task_energy_j": numbers(self._by_node(self._joules * ~self._setup)),
            "awake_energy_j": numbers(self._by_node(self._joules * self._own_traffic)),
            "duty_cycle": numbers(self._duty_cycles(), np.isfinite(self._duty_cycles())),
            "join_s": seconds(joins, joins >= 0),
            "died_s": seconds(died, np.isfinite(died)),
            "status": texts([task.status for task in simulation.tasks]),
        }
        return pa.Table.from_arrays(list(columns.values()), names=list(columns))

    def loads(self) -> pa.Table:
        """Return the loads by node and phase; a null phase stands for all of the agents' phases."""
        comparison, count = self._comparison, len(self._world.network)
        active = [name for name, load in comparison.counted.items() if name and load.any()]
        phases = (
            [None] if None in comparison.model else [*dict.fromkeys([*comparison.model, *active])]
        )
        names, zero = [phase or "" for phase in phases], np.zeros(count)
        tables = []
        for code, phase in enumerate(phases or [None]):
            levels = [
                comparison.counted.get(phase, zero),
                comparison.model.get(phase),
                comparison.geometric.get(phase),
                comparison.ideal.get(phase, zero) if comparison.ideal else None,
            ]
            columns = {
                "node": self._ids(np.arange(count)),
                "phase": words(np.full(count, code), names or [""], np.full(count, bool(phase))),
                **_load_columns(levels, count),
            }
            tables.append(pa.Table.from_arrays(list(columns.values()), names=list(columns)))
        return pa.concat_tables(tables)

    def metrics(self, delivery: float | None) -> dict[str, Any]:
        simulation, comparison, emptied = (
            self._simulation,
            self._comparison,
            self._simulation.emptied,
        )
        metrics: dict[str, Any] = {
            "task_energy_j": self._joules[~self._setup].sum(),
            "max_task_energy_j": self._by_node(self._joules * ~self._setup).max(),
            "awake_energy_j": self._joules[self._own_traffic].sum(),
            "energy_j": self._joules.sum(),
            "setup_energy_j": self._joules[self._setup].sum(),
            "max_energy_j": self._by_node(self._joules).max(),
        }
        levels = {"": comparison.counted, "model_": comparison.model, "ideal_": comparison.ideal}
        for name, level in levels.items():
            total = comparison.total(level)
            metrics[f"{name}packets"] = None if total is None else total.sum()
            metrics[f"max_{name}packets"] = None if total is None else total.max()
        shares = self._duty_cycles()
        return metrics | {
            "frames": counts(simulation, "frames_sent").sum(),
            "delivery": delivery,
            "duty_cycle": np.nanmean(shares) if np.isfinite(shares).any() else None,
            "first_death_s": min(emptied.values()) / SECOND if emptied else None,
            "partition_s": self._partition_s(),
        }

    def energy_by_state(self) -> dict[str, float]:
        return {
            name.removesuffix("_s"): float(self._joules[np.isin(self._state, states)].sum())
            for name, states in _STATE_COLUMNS.items()
        }

    def _duty_cycles(self) -> Floats:
        """Return each node's share of time on after the set-up; NaN if it had none."""
        running = self._seconds * ~self._setup
        lived, on = self._by_node(running), ~np.isin(self._state, [State.SLEEP, State.WAKE])
        return np.asarray(self._by_node(running * on) / np.where(lived > 0, lived, np.nan))

    def _by_node(self, values: Floats) -> Floats:
        return np.bincount(self._nodes, values, len(self._world.network)).astype(float)

    def _partition_s(self) -> float | None:
        """Return when a failure first left a living node without a path to the root.

        Paths take the links that the radios found, and any that a tree has used.
        """
        world, end = self._world, self._simulation.totals.end
        deaths, cuts, root = world.routing.dead, world.backend.cuts, world.network.root
        times = sorted({*deaths.values(), *(at for at in cuts.values() if at <= end)})
        if not times:
            return None
        pairs = [(node, n) for node, others in enumerate(world.backend.links) for n in others]
        if world.network.runs_protocol:
            used = {link for _, tree in world.routing.history for link in enumerate(tree.parents)}
            pairs += [link for link in used if link[1] != NO_PARENT]
        links = graphs.from_pairs(len(world.network), pairs)
        joined = graphs.reachable(links, root)
        for time in times:
            dead = {node for node, at in deaths.items() if at <= time}
            graph = graphs.surviving(links, dead, {link for link, at in cuts.items() if at <= time})
            if joined - dead - graphs.reachable(graph, root):
                return time / SECOND
        return None


def _load_columns(levels: list[Floats | None], count: int) -> dict[str, pa.Array]:
    counted, *others = (np.full(count, np.nan) if level is None else level for level in levels)
    names = ("model_packets", "geometric_packets", "ideal_packets")
    return {
        "packets": numbers(counted.astype(np.int64)),
        **{
            name: numbers(load, np.isfinite(load)) for name, load in zip(names, others, strict=True)
        },
    }
