"""What the replay shows, in steps of time. Its size does not grow with the run's length."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import ArrayLike

from wsncosim.analysis.account import joules_by_cause
from wsncosim.analysis.explanation import FATE_WORDS
from wsncosim.analysis.timeline import awake_between, busy_moment, busy_nodes
from wsncosim.analysis.wording import CAUSE_WORDS
from wsncosim.arrays import Floats, Ints
from wsncosim.data.ids import NodeId
from wsncosim.errors import InputError
from wsncosim.plots.layout import places_and_edges
from wsncosim.plots.radios import STATE_COLORS
from wsncosim.traces.parquet import batches
from wsncosim.traces.run import Run

_STEPS, _FEWEST_STEPS = 100, 4
#: Nodes times steps.
_MOST_CELLS = 50_000
_MOST_RADIOS, _MOST_WINDOWS, _MOST_INTERVALS = 12, 8, 6000
_MOST_LOSSES = 4


class Replay:
    """Nodes are numbered in the run's order, and a table by step has a row for each step."""

    def __init__(self, run: Run) -> None:
        self._run, self._ids = run, pd.Index(run.nodes["node"])
        self._end_s = run.duration_s - run.summary["setup_s"]
        most = min(max(_MOST_CELLS // len(self._ids), _FEWEST_STEPS), _STEPS)
        self._edges, self._joules = np.linspace(0, self._end_s, most + 1), None
        if run.traced("consumption") and len(run.table("consumption")) > 1:
            # The steps end at samples, so that no joule is shown in another step than its own.
            samples = run.table("consumption")[["time_s", "energy_j"]].to_numpy()
            stride = -(-(len(samples) - 1) // most)
            starts = samples[: -1 - stride // 2 : stride]
            self._edges, self._joules = np.vstack([starts, samples[-1:]]).T
        self._steps = len(self._edges) - 1

    def data(self, at_s: Sequence[float] = (), nodes: Sequence[NodeId] = ()) -> dict[str, Any]:
        """Return all that ``replay.js`` draws, with the radios of ``nodes`` around ``at_s``."""
        run = self._run
        joules = joules_by_cause(run, "node").reindex(self._ids, fill_value=0.0)
        journeys, first_loss_s = self._journeys()
        return {
            "ids": list(map(str, self._ids)),
            "root": int(self._ids.get_indexer(pd.Index([run.summary["root"]]))[0]),
            "edges_s": self._edges.tolist(),
            "died_s": _rounded(run.nodes["died_s"], 9),
            "restarts": run.nodes["restarts"].tolist(),
            "outages": self._outages(),
            "causes": [CAUSE_WORDS[cause] for cause in joules.columns],
            "joules": _rounded(joules),
            "power_mw": self._power(),
            "frames": self._frames(),
            **self._map(),
            **journeys,
            "radios": self._radios(at_s, nodes, first_loss_s),
        }

    def _step(self, times: ArrayLike) -> Ints:
        return np.asarray(np.searchsorted(self._edges[1:-1], np.asarray(times, float), "right"))

    def _numbers(self, ids: pa.ChunkedArray) -> Ints:
        """The sink, and any other null, is -1."""
        known = pa.array(self._ids.tolist(), ids.type)
        return np.asarray(pc.index_in(ids, known).fill_null(-1).to_numpy(), np.int64)

    def _batches(self, name: str, *columns: str) -> Iterator[tuple[pa.Table, Ints]]:
        """Yield a table in pieces, with each row's step; nothing if the run lacks it."""
        for batch in (
            batches(self._run.file(name), ["time_s", *columns]) if self._run.traced(name) else ()
        ):
            yield batch, self._step(batch["time_s"].to_numpy())

    def _sums(self, steps: Ints, weights: Any = None) -> Floats:
        return np.bincount(steps, weights, self._steps).astype(float)

    def _by_node(self, steps: Ints, nodes: Ints) -> Ints:
        cells = (steps * len(self._ids) + nodes)[nodes >= 0]
        return np.bincount(cells, minlength=self._steps * len(self._ids)).reshape(self._steps, -1)

    def _map(self) -> dict[str, Any]:
        """Return the places and the links, and by step the changes of both."""
        run, (places, edges) = self._run, places_and_edges(self._run)
        parents: dict[tuple[int, int], list[int]] = {}
        for batch, steps in self._batches("tree", "node", "parent"):
            nodes, above = (self._numbers(batch[name]).tolist() for name in ("node", "parent"))
            rows = zip(steps.tolist(), nodes, above, strict=True)
            parents |= {(step, node): [step, node, parent] for step, node, parent in rows}
        moves = [pd.DataFrame(columns=["step", "node", "x", "y"], dtype=float)]
        for batch, steps in self._batches("positions", "node", "x_m", "y_m"):
            own = {"node": self._numbers(batch["node"]), "x": batch["x_m"], "y": batch["y_m"]}
            moves.append(
                pd.DataFrame({"step": steps, **own})
                .groupby(["step", "node"], as_index=False)
                .last()
            )
        last = pd.concat(moves).groupby(["step", "node"], as_index=False).last()
        return {
            "places": _rounded(places, 5),
            "placed": bool(run.nodes["x_m"].notna().all()),
            "links": [] if parents or len(edges) > _MOST_CELLS // 2 else edges.tolist(),
            "parents": sorted(parents.values()),
            "moves": _rounded(last, 5),
        }

    def _outages(self) -> list[list[int]]:
        """Return step, node and whether it is dead at that step's end, for each change."""
        run = self._run
        changes = run.nodes[["died_s", "node"]].dropna().assign(dead=True)
        changes = run.table("outages") if run.traced("outages") else changes
        steps = self._step(np.nextafter(changes.iloc[:, 0].to_numpy(float), -np.inf))
        nodes = self._ids.get_indexer(pd.Index(changes["node"]))
        last = changes["dead"].astype(int).groupby([steps, nodes]).last()
        return list(last.reset_index().to_numpy().tolist())

    def _frames(self) -> list[list[int]] | None:
        """Return each node's frames on the air, by step."""
        total = np.zeros((self._steps, len(self._ids)), np.int64)
        for batch, steps in self._batches("frames", "sender", "on_air"):
            sent = batch["on_air"].to_numpy() & (batch["time_s"].to_numpy() >= 0)
            total += self._by_node(steps[sent], self._numbers(batch["sender"])[sent])
        return total.tolist() if "frames" in self._run.tables else None

    def _power(self) -> list[Any] | None:
        if self._joules is None:
            return None
        return _rounded(1000 * np.diff(self._joules) / np.diff(self._edges) / len(self._ids))

    def _journeys(self) -> tuple[dict[str, Any], float | None]:
        """Return delivery, latency and lost values, and when the first of those set out."""
        due, delivered, arrivals, seconds = np.zeros((4, self._steps))
        for batch, steps in self._batches("calls", "offered", "delivered"):
            due += self._sums(steps, batch["offered"].to_numpy())
            delivered += self._sums(steps, batch["delivered"].to_numpy())
        lost, sent = (
            np.zeros((self._steps, len(self._ids)), np.int64),
            np.zeros(len(self._ids), np.int64),
        )
        causes, first_s = [], None
        for batch, steps in self._batches(
            "journeys", "origin", "service", "latency_s", "lost_at", "fate"
        ):
            latency, origins = batch["latency_s"].to_numpy(), self._numbers(batch["origin"])
            arrived, routed = np.isfinite(latency), pc.equal(batch["service"], "route").to_numpy()
            due += self._sums(steps[routed])
            delivered += self._sums(steps[routed & arrived])
            arrivals += self._sums(steps[arrived])
            seconds += self._sums(steps[arrived], latency[arrived])
            sent += np.bincount(origins, minlength=len(sent))
            if len(missing := batch.filter(~arrived)):
                lost += self._by_node(steps[~arrived], origins[~arrived])
                first_s = missing["time_s"][0].as_py() if first_s is None else first_s
                own = {"origin": origins[~arrived], "at": self._numbers(missing["lost_at"])}
                causes.append(
                    pd.DataFrame(own | {"fate": missing["fate"].to_pylist()}).value_counts()
                )
        losses: list[list[Any]] = []
        if causes:
            counts = pd.concat(causes).groupby(level=[0, 1, 2]).sum().sort_values(ascending=False)
            most = min(_MOST_LOSSES, max(_MOST_CELLS // 4 // len(self._ids), 1))
            losses = counts.groupby(level=0).head(most).reset_index().to_numpy().tolist()
        known = self._run.traced("journeys")
        return {
            "delivery": _rounded(100 * delivered / np.where(due, due, np.nan), 6),
            "latency_s": _rounded(seconds / np.where(arrivals, arrivals, np.nan)),
            "sent": sent.tolist() if known else None,
            "lost": lost.tolist() if lost.any() else None,
            "losses": losses,
            "fates": FATE_WORDS,
        }, first_s

    def _radios(
        self, at_s: Sequence[float], nodes: Sequence[NodeId], first_loss_s: float | None
    ) -> dict[str, Any] | None:
        """Return some radios' states in a few windows: by default a busy one, and a loss."""
        run = self._run
        if len(at_s) > _MOST_WINDOWS or len(nodes) > _MOST_RADIOS:
            raise InputError(
                f"A report shows at most {_MOST_RADIOS} radios, at {_MOST_WINDOWS} times."
            )
        if "intervals" not in run.tables and not at_s and not nodes:
            return None
        ids = list(dict.fromkeys(map(run.node_id, nodes))) or busy_nodes(run, 10)
        length_s = 1.0 if run.summary["wake_up"] else 0.5
        starts = {f"{time_s:g} s": run.checked_time(time_s) - length_s / 10 for time_s in at_s}
        if not starts:
            starts["a busy moment"] = busy_moment(run, ids[0], length_s)
            if first_loss_s is not None:
                starts["the first lost value"] = first_loss_s
        windows = []
        for name, start_s in starts.items():
            awake = awake_between(run, ids, start_s, start_s + length_s).sort_values("time_s")
            cut = len(awake) > _MOST_INTERVALS
            awake = awake[:_MOST_INTERVALS]
            times = awake[["time_s", "duration_s"]].to_numpy(float) - [start_s, 0]
            windows.append(
                {
                    "name": name,
                    "start_s": start_s,
                    "length_s": times[-1, 0] if cut else length_s,
                    "us": np.rint(1e6 * times.T).astype(int).tolist(),
                    "row": pd.Index(ids).get_indexer(pd.Index(awake["node"])).tolist(),
                    "state": pd.Index(STATE_COLORS).get_indexer(pd.Index(awake["state"])).tolist(),
                }
            )
        rows = self._ids.get_indexer(pd.Index(ids)).tolist()
        return {"nodes": rows, "states": list(STATE_COLORS.items()), "windows": windows}


def _rounded(values: ArrayLike, digits: int = 4) -> list[Any]:
    """Return nested lists of numbers with so many digits, and None for NaN."""
    array = np.asarray(values, float)
    flat = [None if x != x else float(f"{x:.{digits}g}") for x in array.ravel().tolist()]
    return list(np.array(flat, object).reshape(array.shape).tolist())
