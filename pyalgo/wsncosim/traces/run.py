"""A stored run. Reading one needs no ns-3, and executes nothing from it."""

import os
import shutil
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from wsncosim.data.ids import NodeId, node_id
from wsncosim.errors import InputError, suggest
from wsncosim.motes import Battery, Platform
from wsncosim.profiles import Profile
from wsncosim.traces import parquet
from wsncosim.traces.energy import by_consumer, priced
from wsncosim.traces.folder import REPORT, SUMMARY, read_summary, staged
from wsncosim.traces.upgrade import upgrade_nodes, upgrade_summary
from wsncosim.validation import validate

if TYPE_CHECKING:
    import pandas as pd

_KEPT_BY = {
    "frames": 'traces.level = "full"',
    "messages": 'traces.level = "full"',
    "intervals": 'traces.level = "full"',
    "wake_ups": 'traces.level = "full" on ContikiMAC or TSCH',
    "journeys": "a wsncosim later than 0.1.0",
    "work": "a wsncosim later than 0.1.0",
    "consumption": "a wsncosim later than 0.1.0",
    "positions": '[mobility] and traces.level = "full"',
    "outages": "a node that starts again",
    "receptions": "traces.receptions = true",
}


_SINCE_VERSION_2 = ("journeys", "wake_ups", "work", "consumption", "positions", "outages")


def _table(name: str) -> "cached_property[pd.DataFrame]":
    def read(run: "Run") -> "pd.DataFrame":
        return run.table(name)

    return cached_property(read)


class Run:
    """A run's summary, and its tables as DataFrames, each read when first used.

    ``docs/traces.md`` defines the tables and their columns.

    >>> run = wsncosim.load("traces/v1/collect")
    >>> run.metrics["delivery"], run.nodes["packets"].tolist()
    (1.0, [12, 6, 3, 3, 6, 3])
    """

    loads = _table("loads")
    traffic = _table("traffic")
    links = _table("links")
    neighbors = _table("neighbors")
    tree = _table("tree")
    calls = _table("calls")
    journeys = _table("journeys")
    records = _table("records")
    frames = _table("frames")
    messages = _table("messages")
    intervals = _table("intervals")
    wake_ups = _table("wake_ups")
    receptions = _table("receptions")
    work = _table("work")
    consumption = _table("consumption")
    positions = _table("positions")
    outages = _table("outages")

    def __init__(self, path: Path, summary: dict[str, Any]) -> None:
        self.path = path
        self.summary = summary

    def __repr__(self) -> str:
        return f"<Run {self.scenario['name']!r}: {self.metrics}>"

    @property
    def scenario(self) -> dict[str, Any]:
        """Every setting of the run, defaults included."""
        return dict(self.summary["scenario"])

    @property
    def metrics(self) -> dict[str, Any]:
        return dict(self.summary["metrics"])

    @property
    def results(self) -> dict[NodeId, Any]:
        """Each agent's return value, by node id; None for one that did not finish."""
        return {node_id(id_): value for id_, value in self.summary["results"].items()}

    @property
    def duration_s(self) -> float:
        """The simulated time, set-up included."""
        return float(self.summary["duration_s"])

    @property
    def mac(self) -> str:
        return str(self.summary["scenario"]["radio"].get("mac", "scheduled"))

    @property
    def always_on(self) -> bool:
        """Whether the radios never slept."""
        never = self.summary["scenario"]["radio"]["sleep"] == "never"
        return self.mac == "csma" or (self.mac == "scheduled" and never)

    @property
    def profile(self) -> Profile:
        return validate(Profile, self.summary["profile"], str(self.path / SUMMARY), "profile")

    @property
    def platform(self) -> Platform | None:
        """The board around the radio; None if the radio alone is priced."""
        return self.summary["platform"] and Platform.model_validate(self.summary["platform"])

    @property
    def battery(self) -> Battery | None:
        return self.summary["battery"] and Battery.model_validate(self.summary["battery"])

    @cached_property
    def energy(self) -> "pd.DataFrame":
        """As ``radio``, with rows for each other ``consumer``. They add up to ``energy_j``."""
        if not (platform := self.platform):
            return self.radio.assign(consumer="radio")
        idle = self.radio[:0].assign(flops=0.0, readings=0.0)
        work = idle if self.summary["format_version"] == 1 else self.work
        return by_consumer(self.radio, work, platform, self.profile.voltage_v, self.mac)

    @cached_property
    def nodes(self) -> "pd.DataFrame":
        """Each sensor's place, packets, times and joules."""
        nodes = self.table("nodes")
        return upgrade_nodes(self, nodes) if self.summary["format_version"] == 1 else nodes

    @cached_property
    def radio(self) -> "pd.DataFrame":
        """Each node's time by phase, purpose, activity and state, with its joules."""
        return priced(self.table("radio"), self.profile)

    @property
    def tables(self) -> list[str]:
        """The names of all stored tables, including those that the algorithm kept."""
        # While a run's own metrics read it, its files are not yet listed.
        names = self.summary.get("files") or os.listdir(self.path)
        return sorted(name.removesuffix(".parquet") for name in names if name.endswith(".parquet"))

    def traced(self, name: str) -> bool:
        """Tell whether a trace is stored. An algorithm of 0.1.0 could use a later trace's name."""
        return name in self.tables and (
            self.summary["format_version"] > 1 or name not in _SINCE_VERSION_2
        )

    def node_id(self, name: NodeId) -> NodeId:
        """Return the id that a number or a text stands for."""
        ids = {str(id_): id_ for id_ in self.nodes["node"].tolist()}
        if (found := ids.get(str(name), ids.get(str(node_id(str(name)))))) is None:
            raise InputError(
                f"{self.path}: this run has no node {name!r}. {suggest(str(name), ids)}"
            )
        return cast(NodeId, found)

    def checked_time(self, time_s: float) -> float:
        """Return a time, if it lies between the set-up and the end."""
        end_s = self.duration_s - self.summary["setup_s"]
        if not 0 <= time_s <= end_s:
            raise InputError(f"{self.path}: this run lasts from 0 to {end_s:g} s, not {time_s:g}.")
        return time_s

    def file(self, name: str) -> Path:
        """Return the Parquet file of a table."""
        if name not in self.tables:
            hint = f"Run with {_KEPT_BY[name]}." if name in _KEPT_BY else suggest(name, self.tables)
            raise InputError(f"{self.path}: this run has no table '{name}'. {hint}")
        return self.path / f"{name}.parquet"

    def table(
        self, name: str, columns: Sequence[str] | None = None, filters: Any = None
    ) -> "pd.DataFrame":
        """Read a table, or some of its ``columns`` and rows (``filters`` as in PyArrow).

        Whole numbers stay whole where a column has gaps, as ``parent`` has at the root.

        >>> run = wsncosim.load("traces/v1/collect")
        >>> run.table("calls", ["service", "delivered"], [("time_s", "<", 1)])
           service  delivered
        0  collect          6
        """
        return parquet.read(self.file(name), columns, filters)

    def pieces(self, name: str, columns: Sequence[str] | None = None) -> Iterator["pd.DataFrame"]:
        """Yield a table, or some of its ``columns``, in its order and in pieces of bounded size.

        >>> run = wsncosim.load("traces/v1/collect")
        >>> sum(len(piece) for piece in run.pieces("calls", ["delivered"]))
        3
        """
        return map(parquet.as_frame, parquet.batches(self.file(name), columns))

    def save(self, out: str | Path, *, force: bool = False) -> "Run":
        """Copy the run to a folder, and return the copy.

        ``out`` must be new or empty, unless ``force``.

        >>> wsncosim.load("traces/v1/collect").save("copy").path.name
        'copy'
        """
        with staged(Path(out), force) as stage:
            for name in (*self.summary["files"], SUMMARY, REPORT):
                if (self.path / name).exists():
                    shutil.copyfile(self.path / name, stage / name)
        return load(out)


def load(folder: str | Path) -> Run:
    """Open a stored run.

    ``folder`` is where ``wsncosim.run`` stored it, in this release or an earlier one.

    >>> load("traces/v1/collect").scenario["name"]
    'collect'
    """
    run = Run(Path(folder), read_summary(Path(folder)))
    if run.summary["format_version"] == 1:
        upgrade_summary(run)
    return run
