"""The node table, the load table and the metrics that every run has."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from wsncosim.arrays import Floats
from wsncosim.columns import NodeColumn, numbers, seconds, texts, words
from wsncosim.labels import NETWORK_PHASES, Activity, Purpose, State, unpack_label
from wsncosim.motes import CONSUMERS
from wsncosim.runner.packets import Comparison, counts
from wsncosim.runner.remarks import unreachable
from wsncosim.runner.simulation import Simulation
from wsncosim.runner.survival import Survival
from wsncosim.timing import SECOND
from wsncosim.traces.energy import is_own_traffic
from wsncosim.traces.lifetime import seconds_to_empty, steady_shares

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
        self._survival = Survival(simulation)
        self._ids = NodeColumn(self._world.network.ids)
        times = simulation.totals.times
        labels, which = np.unique(times["label"].astype(np.int64), return_inverse=True)
        phase, purpose, activity, state, power_dbm = unpack_label(labels)
        network = self._world.network
        platform, per_ma = network.platform, network.profile.voltage_v / 1000
        states = [(State(code), dbm) for code, dbm in zip(state, power_dbm, strict=True)]
        watts = {"radio": [network.profile.power_w(*each) for each in states]}
        if platform:
            watts["cpu"] = [platform.cpu_ma(each, network.radio.mac) * per_ma for each, _ in states]
            watts["board"] = [platform.board_ma * per_ma] * len(states)
        # The rows of work follow the radio's, and take none of its time.
        keys, done = self._world.work.table()
        rows = (0, len(keys))
        self._nodes = np.append(times["node"], keys[:, 0])
        self._phase = np.append(phase[which], keys[:, 1])
        self._seconds = np.pad(times["duration"] / SECOND, rows)
        self._state = np.pad(state[which], rows, constant_values=State.SLEEP)
        self._parts = {
            name: self._seconds * np.pad(np.array(own)[which], rows) for name, own in watts.items()
        }
        if platform:
            cpu_j, sensor_j = np.pad(
                done[:, :2] * self._world.work.unit_j, ((len(times), 0), (0, 0))
            ).T
            self._parts |= {"cpu": self._parts["cpu"] + cpu_j, "sensor": sensor_j}
        self._joules: Floats = np.sum(list(self._parts.values()), axis=0)
        self._setup = self._phase == NETWORK_PHASES.index("setup")
        vocabularies = self._world.phases, Purpose.words(), Activity.words(), State.words()
        named = zip(vocabularies, (phase, purpose, activity, state), strict=True)
        is_own = partial(is_own_traffic, self._world.network.radio.mac)
        own = map(is_own, *([names[code] for code in codes] for names, codes in named))
        self._own_traffic = np.pad(np.fromiter(own, bool)[which], rows)

    def nodes(self) -> pa.Table:
        simulation, comparison, network = self._simulation, self._comparison, self._world.network
        count, tree = len(network), simulation.main_tree
        depths = np.array(tree.depths if tree else [-1] * count)
        first = simulation.died
        died = np.array([first.get(node, np.nan) for node in range(count)])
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
            "restarts": numbers(np.array([simulation.restarts[node] for node in range(count)])),
            "status": texts([task.status for task in simulation.tasks]),
        }
        for name in CONSUMERS if network.platform else ():
            columns[f"{name}_energy_j"] = numbers(self._by_node(self._parts[name]))
        if network.supply.battery:
            charges = zip(
                ("harvested_j", "spilled_j", "left_j"), simulation.totals.charges.T, strict=True
            )
            columns |= {name: numbers(joules) for name, joules in charges}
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
        for name in CONSUMERS if self._world.network.platform else ():
            metrics[f"{name}_energy_j"] = self._parts[name].sum()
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
            "partition_s": self._survival.partition_s(),
        }

    def lifetimes(self, recurring: Sequence[str] | None) -> dict[str, float | None]:
        """Return the metrics that look beyond the run, if its ``recurring`` phases went on."""
        power_w, foreseen = self._lifetimes(recurring)
        first = min(self._simulation.emptied.values() or foreseen.values(), default=None)
        share = self._world.backend.scenario.mote.lost_share
        return {
            "max_power_w": power_w,
            "lifetime_s": None if first is None else max(first, 0) / SECOND,
            "share_lost_s": self._survival.share_lost_s(share, foreseen),
        }

    def energy_by_state(self) -> dict[str, float]:
        return {
            name.removesuffix("_s"): float(self._parts["radio"][np.isin(self._state, states)].sum())
            for name, states in _STATE_COLUMNS.items()
        }

    def _duty_cycles(self) -> Floats:
        """Return each node's share of time on after the set-up; NaN if it had none."""
        running = self._seconds * ~self._setup
        lived, on = self._by_node(running), ~np.isin(self._state, [State.SLEEP, State.WAKE])
        return np.asarray(self._by_node(running * on) / np.where(lived > 0, lived, np.nan))

    def _by_node(self, values: Floats) -> Floats:
        return np.bincount(self._nodes, values, len(self._world.network)).astype(float)

    def _lifetimes(self, recurring: Sequence[str] | None) -> tuple[float | None, dict[int, float]]:
        """Return the highest steady power, and the nanoseconds at which batteries will be empty."""
        world, simulation = self._world, self._simulation
        phases, (battery, _) = np.array(world.phases)[self._phase], world.network.supply
        own = set(phases[~np.isin(phases, NETWORK_PHASES)])
        chosen = np.isin(
            phases, list(own if recurring is None and len(own) == 1 else recurring or [])
        )
        if not chosen.any():
            return None, {}
        caused = world.backend.scenario.failures or simulation.died or unreachable(simulation)
        seconds = self._seconds * ~self._setup * ~((phases == "repair") & bool(caused))
        upkeep = np.isin(phases, ["upkeep"] if caused else ["upkeep", "repair"])
        shares = steady_shares(self._nodes, seconds, chosen, upkeep)
        steady_s, steady_j, whole_s, whole_j = (
            self._by_node(values * part)
            for part in (shares, ~self._setup)
            for values in (self._seconds, self._joules)
        )
        power_w = float((steady_j / np.where(steady_s > 0, steady_s, np.inf)).max())
        if not battery:
            return power_w, {}
        setup_s, span_s = simulation.totals.setup / SECOND, self._span_s
        gain_w = simulation.totals.charges[:, 0] / (span_s or 1) - battery.self_discharge_w
        left_j = battery.initial_j - self._by_node(self._joules * self._setup) + gain_w * setup_s
        once = whole_s - steady_s, whole_j - steady_j
        lives = seconds_to_empty(
            left_j.clip(0, battery.capacity_j), once, (steady_s, steady_j), gain_w
        )
        return power_w, {
            node: max(life * SECOND, simulation.totals.end)
            for node, life in enumerate(lives.tolist())
            if node not in world.routing.dead and max(life, world.backend.batteries[node]) < np.inf
        }

    @property
    def _span_s(self) -> float:
        return (self._simulation.totals.setup + self._simulation.totals.end) / SECOND


def _load_columns(levels: list[Floats | None], count: int) -> dict[str, pa.Array]:
    counted, *others = (np.full(count, np.nan) if level is None else level for level in levels)
    names = ("model_packets", "geometric_packets", "ideal_packets")
    return {
        "packets": numbers(counted.astype(np.int64)),
        **{
            name: numbers(load, np.isfinite(load)) for name, load in zip(names, others, strict=True)
        },
    }
