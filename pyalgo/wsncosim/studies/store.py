"""A sweep's folder: its finished runs, and a record of what they were made from."""

import json
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from wsncosim.errors import InputError
from wsncosim.studies import grid, inputs
from wsncosim.studies.job import RECORDS, Finished
from wsncosim.studies.plan import Entry, Plan, folder_name
from wsncosim.traces.folder import REPORT, SUMMARY, read_summary

FORMAT_VERSION = 1
RECORD = "sweep.json"
FAILURES = "failures.log"
TABLES = ("results", "means", "differences")
_RUNS, _LOCK, _PARTIAL = "runs", ".lock", ".partial"
_SHOWN_CHANGES = 5
_PARTS = {"sweep_format_version": int, "varied": list} | dict.fromkeys(
    ("versions", "functions", "named_files", "files", "scenario", "settings"), dict
)


class Store:
    """Holds only runs of the same inputs. A run is either there whole, or not at all."""

    def __init__(self, folder: Path, plan: Plan) -> None:
        self.folder = folder
        #: For files in the making. It is emptied at the start and at the end.
        self.scratch = folder.absolute() / _PARTIAL
        self._plan = plan
        self._record: dict[str, Any] = {}

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keep other sweeps out. The folder must be new, empty or a sweep's."""
        self.folder.mkdir(parents=True, exist_ok=True)
        names = set(os.listdir(self.folder)) - {_LOCK, _PARTIAL}
        if names and RECORD not in names:
            raise InputError(f"{self.folder}: this folder is neither empty nor a sweep's.")
        lock = FileLock(self.folder / _LOCK, timeout=0)
        try:
            lock.acquire()
        except Timeout:
            raise InputError(f"{self.folder}: another sweep is at work in this folder.") from None
        try:
            shutil.rmtree(self.scratch, ignore_errors=True)
            self.scratch.mkdir()
            yield
        finally:
            shutil.rmtree(self.scratch, ignore_errors=True)
            lock.release()

    def begin(
        self, functions: Mapping[str, str], included: Iterable[Path], force: bool, keep: bool
    ) -> None:
        """Record the inputs. Runs of other inputs are refused, dropped by ``force``, or kept."""
        plan = self._plan
        new: dict[str, Any] = {
            "sweep_format_version": FORMAT_VERSION,
            "versions": inputs.versions(),
            "functions": functions,
            # Those that the scenario names may move; the others are known only by their place.
            "named_files": {plan.label(path): inputs.digest(path) for path in sorted(plan.files)},
            "files": {plan.label(path): inputs.digest(path) for path in included},
            "scenario": plan.shared(),
            "varied": plan.varied,
            "settings": {f"{_RUNS}/{s.name}": grid.describe(s.values) for s in plan.settings},
        }
        new |= {"notes": plan.notes, "kept": []}
        old = read_record(self.folder) if (self.folder / RECORD).exists() else None
        if old and any(self.folder.glob(f"{_RUNS}/*/*/{SUMMARY}")):
            changes = list(self._changes(old, new))
            if changes and keep:
                self._keep(old, new)
                old["files"] = {k: inputs.digest(plan.path(k)) for k in old["files"]}
                old["files"] = {label: digest for label, digest in old["files"].items() if digest}
                old["kept"] = [*old["kept"], f"Runs were kept across a change. {' '.join(changes)}"]
                changes = []
            if changes and not force:
                more = ["More has changed."] * (len(changes) > _SHOWN_CHANGES)
                raise InputError(
                    f"{self.folder} holds runs of other inputs, which are not mixed with new ones. "
                    f"{' '.join(changes[:_SHOWN_CHANGES] + more)} "
                    "Name another folder, use --force to discard the stored runs or, if the edit "
                    "cannot change a number, --keep."
                )
            if changes:
                (self.folder / _RUNS).rename(self.scratch / _RUNS)
                self.clear_outputs()
            else:
                new |= {
                    part: old[part] | new[part] for part in ("named_files", "files", "settings")
                }
                new["kept"] = old["kept"]
        self._record = new
        self._save_record()

    @property
    def notes(self) -> list[str]:
        return list(self._record["kept"])

    def _keep(self, old: dict[str, Any], new: Mapping[str, Any]) -> None:
        """Move the runs to their new folders, whose names depend on the contents of files."""
        digests = {
            now[:16]: was[:16]
            for label, now in new["named_files"].items()
            if (was := old["named_files"].get(label))
        }
        as_before = {**old, "functions": new["functions"], "files": {}, "named_files": {}}
        if others := list(
            self._changes(as_before, {**new, "scenario": _with(new["scenario"], digests)})
        ):
            raise InputError(
                f"{self.folder}: --keep is for edits of files and functions. {others[0]}"
            )
        for setting in self._plan.settings:
            was = f"{_RUNS}/{folder_name(_with(setting.resolved, digests))}"
            target = self.folder / _RUNS / setting.name
            if (self.folder / was).exists() and not target.exists():
                (self.folder / was).rename(target)
                old["settings"].pop(was, None)

    def path(self, entry: Entry) -> Path:
        return self.folder / _RUNS / entry.folder

    def summary(self, entry: Entry) -> dict[str, Any] | None:
        """Return a run's summary, if the run is there and whole."""
        with suppress(InputError):
            return read_summary(self.path(entry))
        return None

    def has(self, entry: Entry, traces: Mapping[str, Any] | None) -> bool:
        """Tell whether a run is finished, and has any traces that are asked for."""
        summary = self.summary(entry)
        if summary is None or traces is None:
            return summary is not None
        kept = summary["scenario"]["traces"]
        lacks = [k for k, asked in traces.items() if asked in (True, "full") and kept[k] != asked]
        return RECORDS in summary["files"] and not lacks

    def add(self, entry: Entry, finished: Finished) -> None:
        """Store a run, unless it read another version of a file than the others did."""
        named, known = self._record["named_files"], self._record["files"]
        count = len(known)
        for path, content in finished.read.items():
            label = self._plan.label(path)
            if label not in named and label not in known and (here := inputs.digest(path)):
                known[label] = here
            if named.get(label, known.get(label, content)) != content:
                raise InputError(
                    f"{path} changed during the sweep, or differs on a worker, so the sweep was "
                    f"stopped. The runs in {self.folder} are kept: restore the file to resume."
                )
        if len(known) > count:
            self._save_record()
        stage, target = Path(tempfile.mkdtemp(dir=self.scratch)) / "run", self.path(entry)
        stage.mkdir()
        for name, data in finished.files.items():
            _write(stage / Path(name).name, data)
        target.parent.mkdir(parents=True, exist_ok=True)
        if target.exists():
            target.rename(stage.with_name("replaced"))
        stage.rename(target)
        shutil.rmtree(stage.parent)

    def put(self, name: str, content: bytes) -> None:
        """Replace a file of the folder in one step."""
        _write(self.scratch / name, content)
        (self.scratch / name).replace(self.folder / name)

    def clear_outputs(self) -> None:
        for name in (REPORT, *(f"{table}.parquet" for table in TABLES)):
            (self.folder / name).unlink(missing_ok=True)

    def _save_record(self) -> None:
        self.put(RECORD, json.dumps(self._record, indent=1).encode())

    def _changes(self, old: Mapping[str, Any], new: Mapping[str, Any]) -> Iterator[str]:
        for name in _differing(old["versions"], new["versions"]):
            was, now = old["versions"].get(name), new["versions"].get(name)
            yield f"The version of {name} changed from {was} to {now}."
        for name in _differing(old["functions"], new["functions"]):
            yield f"The function given as {name}=, or a value that it uses, changed."
        for label, content in old["files"].items():
            if (now := inputs.digest(self._plan.path(label))) != content:
                yield f"The file {label} {'changed' if now else 'is gone'}."
        for label, content in new["named_files"].items():
            if old["named_files"].get(label, content) != content:
                yield f"The file {label} changed."
        varied = {*old["varied"], *new["varied"]}
        for key in _differing(old["scenario"], new["scenario"]):
            # A key is not listed if the settings, or their algorithms, differ in it.
            listed = key in old["scenario"] and key in new["scenario"]
            explained = not varied.isdisjoint({key.lower(), key.partition(".")[0]})
            if not explained and (listed or "algorithm.name" not in varied):
                was, now = (
                    grid.as_text(side["scenario"].get(key, "nothing")) for side in (old, new)
                )
                yield f"{key} changed from {was:.60} to {now:.60}."


def read_record(folder: Path) -> dict[str, Any]:
    """Return what a sweep's runs were made from."""
    path = folder / RECORD
    with suppress(ValueError, OSError):
        record = json.loads(path.read_bytes())
        whole = isinstance(record, dict) and all(
            type(record.get(k)) is v for k, v in _PARTS.items()
        )
        if whole and record["sweep_format_version"] == FORMAT_VERSION:
            return {"notes": [], "kept": [], **record}
    raise InputError(
        f"{path}: it is missing, damaged, or not that of a sweep. Name another folder."
    )


def _with(values: Mapping[str, Any], digests: Mapping[str, str]) -> dict[str, Any]:
    """Return resolved settings with other digests of their files."""
    text = json.dumps(values)
    for now, was in digests.items():
        text = text.replace(f"({now})", f"({was})")
    return dict(json.loads(text))


def _differing(old: Mapping[str, Any], new: Mapping[str, Any]) -> list[str]:
    return [key for key in {**old, **new} if old.get(key, ...) != new.get(key, ...)]


def _write(path: Path, content: bytes) -> None:
    with path.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
