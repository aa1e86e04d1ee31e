"""``wsncosim.sweep``."""

import os
import pickle
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Any

from wsncosim.algorithms.interface import Algorithm
from wsncosim.errors import InputError
from wsncosim.scenario import Source
from wsncosim.studies import grid, inputs
from wsncosim.studies.job import Job
from wsncosim.studies.pickling import fingerprint, pack
from wsncosim.studies.plan import Entry, Plan
from wsncosim.studies.pool import LocalPool, Pool, checked_jobs, completed
from wsncosim.studies.progress import progress_bar
from wsncosim.studies.store import FAILURES, Store
from wsncosim.studies.worker import Failure

if TYPE_CHECKING:
    from wsncosim.studies.results import Sweep

#: A year; the watchdog cannot count much further.
MAX_TIME_LIMIT_S = 3.2e7


class FailedRunsWarning(UserWarning):
    """Some runs of a sweep failed, so its means are over fewer seeds."""


def sweep(
    scenario: Source,
    out: str | Path,
    *,
    vary: grid.Vary | None = None,
    seeds: int | Iterable[int] = 10,
    overrides: Mapping[str, Any] | None = None,
    agent: Callable[..., Any] | Algorithm | None = None,
    data: Callable[..., Any] | None = None,
    load: Callable[..., Any] | None = None,
    metrics: Callable[..., Any] | None = None,
    jobs: int | None = None,
    scheduler: Any = None,
    include: Iterable[str | Path] = (),
    time_limit_s: float = 3600,
    traces: bool = False,
    report: bool = True,
    force: bool = False,
    keep: bool = False,
    progress: bool = True,
) -> "Sweep":
    """Run a scenario for every combination of ``vary``, such as ``{"radio.loss": [0, 0.1]}``.

    ``seeds`` are those to use, or how many from the scenario's own on. ``overrides`` and the four
    functions are as in ``wsncosim.run``. Runs that ``out`` holds already are reused; if they were
    made from other inputs, that is an error, or with ``force`` they are discarded. With ``keep``
    they stay after an edit of a file or function that cannot change a number, such as a comment.

    The runs go to ``jobs`` local processes, or to Dask if ``scheduler`` is an address or a
    cluster; ``include`` names further files or folders that they read. A run that fails, or takes
    longer than ``time_limit_s`` (0: no limit), gets the status "failed", and a warning says so.

    ``traces`` keeps each run's full traces, ``report`` writes the page, and ``progress`` shows a
    bar.

    >>> small = {"radio.backend": "ideal", "network.nodes": 4, "algorithm.epochs": 2}
    >>> vary = {"radio.loss": [0, 0.1]}
    >>> done = wsncosim.sweep("collect", "loss", vary=vary, seeds=1, overrides=small, report=False)
    >>> done.results[["radio.loss", "seed", "status"]]
       radio.loss  seed status
    0         0.0     1     ok
    1         0.1     1     ok
    """
    checked_jobs(jobs)
    if force and keep:
        raise InputError("--force discards the stored runs and --keep keeps them: give only one.")
    if not 0 <= time_limit_s <= MAX_TIME_LIMIT_S:
        raise InputError(f"The time limit must be from 0 (none) to {MAX_TIME_LIMIT_S:,.0f} s.")
    given = {"agent": agent, "data": data, "load": load, "metrics": metrics}
    functions = {name: function for name, function in given.items() if function is not None}
    packed = pack(functions)
    digests = {name: fingerprint(function) for name, function in functions.items()}
    plan = Plan(scenario, vary or {}, seeds, overrides or {}, functions)
    included = sorted(_files_in(include, Path(out).resolve()))
    store = Store(Path(out), plan)
    try:
        with store.locked():
            store.begin(digests, included, force, keep)
            work = _Work(plan, store, packed, traces)
            if work.rows:
                with closing(work.pool(scheduler, included, jobs, time_limit_s)) as pool:
                    work.do(pool, progress)
            result = work.finish(report)
    except OSError as error:
        raise InputError(f"{out}: the sweep cannot go on: {error}.") from None
    if len(result.failed):
        warnings.warn(
            f"{result.counts()}. The first: {result.failed['reason'].iloc[0]}",
            FailedRunsWarning,
            stacklevel=2,
        )
    return result


class _Work:
    """The runs of a plan that its store lacks."""

    def __init__(self, plan: Plan, store: Store, functions: bytes, traces: bool) -> None:
        self._plan, self._store, self._traces = plan, store, traces
        self._functions = store.scratch / "functions.pickle"
        self._functions.write_bytes(functions)
        self._reasons: dict[int, str] = {}
        self._bad_input = 0
        self.rows = [
            row for row, entry in enumerate(plan.entries) if not store.has(entry, self._kept(entry))
        ]
        (store.folder / FAILURES).unlink(missing_ok=True)

    def pool(
        self, scheduler: Any, included: list[Path], jobs: int | None, time_limit_s: float
    ) -> Pool:
        if scheduler is None:
            return LocalPool(jobs, time_limit_s)
        from wsncosim.studies.cluster import DaskPool

        files = [self._functions, *self._plan.files, *included, *self._needed_files(time_limit_s)]
        return DaskPool(scheduler, files, jobs, time_limit_s)

    def do(self, pool: Pool, progress: bool) -> None:
        entries, store = self._plan.entries, self._store
        # Seed by seed, so that the mix of settings, and so the time left, holds from the start.
        rows = sorted(self.rows, key=lambda row: row % len(self._plan.seeds))
        calls = ((row, pickle.dumps(self._job(entries[row]))) for row in rows)
        title = entries[0].setting.scenario.name
        with progress_bar(title, len(entries), len(entries) - len(rows), progress) as advance:
            for row, outcome in completed(pool, calls):
                if failed := isinstance(outcome, Failure):
                    self._fail(row, outcome)
                else:
                    store.add(entries[row], outcome)
                advance(failed)

    def finish(self, report: bool) -> "Sweep":
        from wsncosim.studies.results import gather

        total = len(self._plan.entries)
        result = gather(self._plan, self._store, self._reasons, total - len(self.rows))
        if self._bad_input == total:
            raise InputError(self._reasons[0])
        if report:
            from wsncosim.studies.sweep_report import write_report

            write_report(result)
        return result

    def _kept(self, entry: Entry) -> dict[str, Any] | None:
        """Return the trace settings of a run that keeps its traces, by option or by scenario."""
        settings = entry.setting.scenario.traces
        full = settings.level == "full" and "level" in settings.model_fields_set
        kept = self._traces or full or settings.receptions or settings.pcap
        return settings.model_dump() if kept else None

    def _job(self, entry: Entry) -> Job:
        kept = self._kept(entry)
        tables = entry.setting.scenario.model_dump(exclude_unset=True)
        tables |= {"seed": entry.seed, "traces": kept or {"level": "summary"}}
        if entry.draw is not None:
            tables["network"]["skip_draws"] = entry.draw
        return Job(tables, str(self._functions), kept is not None, inputs.versions())

    def _needed_files(self, time_limit_s: float) -> Iterator[Path]:
        """Find out what each algorithm imports and each data function reads, by trying them."""
        samples: dict[str, Entry] = {}
        for entry in map(self._plan.entries.__getitem__, self.rows):
            scenario = entry.setting.scenario
            samples.setdefault(repr((scenario.algorithm.get("name"), scenario.data)), entry)
        calls = ((None, pickle.dumps(self._job(entry).needs)) for entry in samples.values())
        with closing(LocalPool(1, time_limit_s)) as pool:
            for _, paths in completed(pool, calls):
                yield from () if isinstance(paths, Failure) else map(Path, paths)

    def _fail(self, row: int, failure: Failure) -> None:
        self._reasons[row] = failure.reason.encode(errors="replace").decode()
        self._bad_input += failure.bad_input
        which = grid.describe(self._plan.entries[row].values)
        with (self._store.folder / FAILURES).open("a", encoding="utf-8", errors="replace") as log:
            log.write(f"== {which}\n{failure.reason}\n{failure.traceback}\n")


def _files_in(paths: Iterable[str | Path], out: Path) -> Iterator[Path]:
    for path in map(Path, [paths] if isinstance(paths, str | os.PathLike) else paths):
        if not path.exists():
            raise InputError(f"include: {path} does not exist.")
        for file in (path, *path.rglob("*")):
            generated = "__pycache__" in file.parts or file.resolve().is_relative_to(out)
            if file.is_file() and not generated:
                yield file.absolute()
