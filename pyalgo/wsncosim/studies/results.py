"""A finished sweep: its table, and the statistics over its seeds."""

import io
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from wsncosim.analysis.wording import number
from wsncosim.errors import InputError, suggest
from wsncosim.studies import grid, notes, statistics
from wsncosim.studies.plan import Plan
from wsncosim.studies.store import TABLES, Store, read_record
from wsncosim.traces.parquet import reading
from wsncosim.traces.run import Run, load

#: Beside the task's own figure, these are printed and plotted.
_MAIN_METRICS = (
    "task_energy_j",
    "max_task_energy_j",
    "duty_cycle",
    "delivery",
    "latency_s",
    "first_death_s",
)
_BETTER = {
    "higher": "accuracy retained delivery detection agreement lifetime saving",
    "lower": "error mse rmse mae loss latency",
}
_OWN_COLUMNS = ("seed", "status", "reason")
_READ = {"metrics", "task_metrics", "notes", "results", "died", "duration_s", "setup_s"}


@dataclass(frozen=True, repr=False)
class Sweep:
    """The outcome of ``wsncosim.sweep``."""

    path: Path
    name: str
    #: The varied keys.
    keys: list[str]
    #: A row a run: the varied keys, ``seed``, the metrics, ``status`` and ``reason``.
    results: pd.DataFrame
    #: By setting and metric: ``n``, ``mean``, and the 95% interval from ``low`` to ``high``.
    means: pd.DataFrame
    #: The same for each setting minus the one with the first value of ``key``, seed by seed.
    differences: pd.DataFrame
    #: The metrics that are printed and plotted.
    main_metrics: list[str]
    #: The first figure of each algorithm's own.
    task_metrics: list[str]
    #: How many of the runs were already there.
    reused: int
    notes: list[str]
    #: The folder of each row's run.
    folders: list[str]

    def __repr__(self) -> str:
        return f"<Sweep {self.name!r}: {self.counts()}>"

    @property
    def failed(self) -> pd.DataFrame:
        """The setting, the seed and the reason of each run that failed."""
        return self.results.loc[self.results["status"] == "failed", [*self.keys, "seed", "reason"]]

    def run(self, row: int) -> Run:
        """Open the stored run of a row of ``results``."""
        return load(self.folders[row])

    def best(
        self, quality: str | None = None, better: str | None = None, cost: str = "task_energy_j"
    ) -> pd.DataFrame:
        """Return the settings whose means no other beats in both, the cheapest first.

        ``quality`` is by default the task's figure. ``better`` is "higher" or "lower"; it may be
        left out where the name says which, as that of an error or an accuracy does.

        >>> small = {"radio.backend": "ideal", "network.nodes": 4, "algorithm.epochs": 8}
        >>> vary = {"algorithm.every": [1, 4], "radio.sleep": ["scheduled", "never"]}
        >>> done = wsncosim.sweep("collect", "best", vary=vary, seeds=1, overrides=small, jobs=1)
        >>> done.best("mse")[done.keys].to_numpy().tolist()
        [[4, 'scheduled'], [1, 'scheduled']]
        """
        quality = quality or next(iter(self.main_metrics), cost)
        for name in {quality, cost}.difference(known := self.means["metric"].unique()):
            raise InputError(f"This sweep has no metric '{name}'. {suggest(name, known)}")
        if (better := better or direction(quality)) not in ("higher", "lower"):
            raise InputError(f'Say whether {quality} is better="higher" or better="lower".')
        parts = [self.means[self.means["metric"] == name].reset_index() for name in (cost, quality)]
        table = parts[0][self.keys].assign(**{cost: parts[0]["mean"], quality: parts[1]["mean"]})
        table = table.dropna(subset=[cost, quality])
        return table.iloc[
            statistics.pareto_front(table[cost], table[quality] * (1 if better == "lower" else -1))
        ]

    def counts(self) -> str:
        """Return how many runs are new, reused and failed, in words."""
        total, failed = len(self.results), len(self.failed)
        new = total - failed - self.reused
        runs = f"{total:,} run{'s' * (total > 1)}"
        return f"{runs}: {new:,} new, {self.reused:,} reused, {failed:,} failed"

    def overview(self, table: pd.DataFrame) -> pd.DataFrame:
        """Return ``means``, or one key's ``differences``, as text with a column a metric."""
        shown = table[table["metric"].isin(self.main_metrics)]
        settings = shown.loc[shown["metric"] == next(iter(self.main_metrics), None), self.keys]
        seeds = self.results["seed"].nunique()
        cells = {
            metric: [_cell(row, seeds) for row in shown[shown["metric"] == metric].itertuples()]
            for metric in self.main_metrics
        }
        return pd.concat([settings.reset_index(drop=True).astype(str), pd.DataFrame(cells)], axis=1)


def direction(metric: str) -> str | None:
    """Return which values of a metric are better, if its name says so."""
    words = set(metric.lower().split("_"))
    found = [way for way, known in _BETTER.items() if not words.isdisjoint(known.split())]
    return found[0] if len(found) == 1 else None


def gather(plan: Plan, store: Store, reasons: Mapping[int, str], reused: int) -> Sweep:
    """Build the tables from the stored runs, and write them."""
    of_row = [row // len(plan.seeds) for row in range(len(plan.entries))]
    rows = {k: _column([s.values[k] for s in plan.settings], False).take(of_row) for k in plan.keys}
    rows["seed"] = pa.array([entry.seed for entry in plan.entries])
    folders = [store.path(entry) for entry in plan.entries]
    name, said = plan.settings[0].scenario.name, [*plan.notes, *store.notes]
    sweep = _assemble(store.folder, name, pa.table(rows), folders, reasons, reused, said)
    store.clear_outputs()
    for table in TABLES:
        getattr(sweep, table).to_parquet(content := io.BytesIO(), index=False)
        store.put(f"{table}.parquet", content.getvalue())
    return sweep


def load_sweep(folder: str | Path) -> Sweep:
    """Open a finished sweep, of this or an earlier release. Nothing is run or written.

    >>> small = {"radio.backend": "ideal", "network.nodes": 4, "algorithm.epochs": 2}
    >>> _ = wsncosim.sweep("collect", "two", seeds=2, overrides=small, report=False, jobs=1)
    >>> load_sweep("two").results["delivery"].tolist()
    [1.0, 1.0]
    """
    path, record = Path(folder), read_record(Path(folder))
    if not (file := path / "results.parquet").exists():
        raise InputError(f"{path}: this sweep is not finished. The same command resumes it.")
    with reading(file):
        stored = pq.read_table(file).replace_schema_metadata()
    if absent := set(_OWN_COLUMNS).difference(stored.column_names):
        raise InputError(f"{file}: it is damaged: it has no '{min(absent)}'.")
    rows = stored.select(range(stored.column_names.index("seed") + 1))
    places = {_spelling(setting): path / place for place, setting in record["settings"].items()}
    folders = []
    for values in rows.to_pylist():
        seed = values.pop("seed")
        place = places.get(_spelling(grid.describe(values)), path)
        runs = [*place.glob(f"seed-{seed}"), *place.glob(f"seed-{seed}-draw-*")]
        folders.append(max(runs, key=lambda run: run.stat().st_mtime, default=place / "none"))
    reasons = {row: reason for row, reason in enumerate(stored["reason"].to_pylist()) if reason}
    reused = len(rows) - len(reasons)
    return _assemble(
        path,
        path.resolve().name,
        rows,
        folders,
        reasons,
        reused,
        [*record["notes"], *record["kept"]],
    )


def _spelling(setting: str) -> str:
    """A column holds 0 beside 0.5 as 0.0."""
    return re.sub(r"\.0\b", "", setting)


def _assemble(
    path: Path,
    name: str,
    rows: pa.Table,
    folders: Sequence[Path],
    reasons: Mapping[int, str],
    reused: int,
    said: Sequence[str],
) -> Sweep:
    """``rows`` has the varied keys and the seed of the run in each of the ``folders``."""
    keys, count, failures = rows.column_names[:-1], len(rows), dict(reasons)
    summaries: dict[int, Mapping[str, Any]] = {}
    for row in sorted(set(range(count)) - failures.keys()):
        try:
            summaries[row] = {k: v for k, v in load(folders[row]).summary.items() if k in _READ}
        except InputError as error:
            failures[row] = f"Its folder was removed or damaged. {error}"
    columns: defaultdict[str, list[Any]] = defaultdict(lambda: [None] * count)
    for row, summary in summaries.items():
        for metric, value in summary["metrics"].items():
            columns[_column_name(metric, keys)][row] = value
    table = dict(zip(rows.column_names, rows.columns, strict=True))
    table |= {metric: _column(values, True) for metric, values in columns.items()}
    table["status"] = pa.array(["failed" if row in failures else "ok" for row in range(count)])
    table["reason"] = pa.array([failures.get(row, "") for row in range(count)])
    results: pd.DataFrame = pa.table(table).to_pandas()

    known = [n for n in columns if _is_number(table[n].type) and table[n].null_count < count]
    tasks = [_column_name(n, keys) for own in summaries.values() for n in own["task_metrics"][:1]]
    main = [metric for metric in dict.fromkeys([*tasks, *_MAIN_METRICS]) if metric in known]
    values = rows.drop_columns("seed").to_pylist() if keys else [{}] * count
    settings, runs = [grid.describe(values[row]) for row in summaries], list(summaries.values())
    return Sweep(
        path,
        name,
        keys,
        results,
        statistics.means(results, keys, known),
        statistics.differences(results, keys, known),
        main,
        [metric for metric in main if metric in tasks],
        reused,
        [
            *said,
            *notes.of_comparison(settings, runs),
            *notes.of_gaps(settings, results.loc[list(summaries), main]),
            *notes.of_runs(settings, runs),
        ],
        list(map(str, folders)),
    )


def _column_name(metric: str, keys: list[str]) -> str:
    return f"metrics.{metric}" if metric in (*_OWN_COLUMNS, *keys) else metric


def _is_number(kind: pa.DataType) -> bool:
    return bool(pa.types.is_floating(kind) or pa.types.is_integer(kind) or kind == pa.bool_())


def _column(values: list[Any], lists: bool) -> pa.Array:
    """Return values as one column: as text if they are of several kinds, or tables."""
    with suppress(pa.ArrowException, OverflowError):
        column = pa.array(values)
        if column.type == pa.null():
            return column.cast(pa.float64())
        inner = column.type.value_type if lists and pa.types.is_list(column.type) else column.type
        if _is_number(inner):
            return column
    return pa.array([None if value is None else grid.as_text(value) for value in values])


def _cell(row: Any, seeds: int) -> str:
    """Return a mean and half its interval, and the number of seeds if some are missing."""
    half = f" ± {number(row.high - row.mean, 2)}" if row.high >= row.mean else ""
    return f"{number(row.mean)}{half}" + (f" (n={row.n})" if 0 < row.n < seeds else "")
