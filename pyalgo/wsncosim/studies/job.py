"""What a worker does for one run."""

import copy
import json
import os
import pickle
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from wsncosim.algorithms.registry import split_file_name
from wsncosim.errors import InputError
from wsncosim.runner.api import run
from wsncosim.runner.hooks import prepare
from wsncosim.runner.repeatable import repeatable
from wsncosim.scenario import resolve
from wsncosim.studies import inputs
from wsncosim.studies.pickling import own_modules
from wsncosim.studies.worker import Failure
from wsncosim.traces.folder import SUMMARY, summary_text

#: On a cluster, this variable names the folder that has the user's files under their full paths.
COPIES = "WSNCOSIM_COPIES"
#: The one table of a summary-level run that a sweep leaves out, as it can be large.
RECORDS = "records.parquet"


class Finished(NamedTuple):
    """The files of a run, and the digests of the files that it read."""

    files: dict[str, bytes]
    read: dict[str, str]


@dataclass(frozen=True)
class Job:
    """One run of a sweep."""

    tables: dict[str, Any]
    #: The file with the pickled functions for ``wsncosim.run``. Each run starts from a new copy.
    functions: str
    traces: bool
    versions: dict[str, str]

    def __call__(self) -> Finished | Failure:
        copies = os.environ.get(COPIES, "")
        try:
            if copies and inputs.versions() != self.versions:
                raise InputError(
                    f"A worker has {inputs.versions()}, but the sweep {self.versions}."
                )
            with self._started(copies) as (tables, functions), inputs.files_read() as read:
                result = run(tables, **functions)
        except Exception as error:
            reason, traceback, bad_input = Failure.of(error)
            return Failure(reason.replace(copies, ""), traceback.replace(copies, ""), bad_input)
        kept = {k: v for k, v in result.summary["files"].items() if self.traces or k != RECORDS}
        summary = json.dumps({**result.summary, "files": kept})
        files = {name: (result.path / name).read_bytes() for name in kept}
        moved = json.loads(summary.replace(json.dumps(copies)[1:-1], ""))
        files[SUMMARY] = summary_text(moved).encode()
        return Finished(files, {path.removeprefix(copies): own for path, own in read.items()})

    def needs(self) -> list[str]:
        """Return the files that the run reads before its agents start."""
        with (
            self._started("") as (tables, functions),
            inputs.files_read() as read,
            suppress(Exception),  # the run itself reports it
        ):
            prepare(*resolve(tables, **functions))
        return list(read)

    @contextmanager
    def _started(self, copies: str) -> Iterator[tuple[dict[str, Any], dict[str, Any]]]:
        """Yield the scenario and the functions, with nothing left over from an earlier run."""
        tables = _relocated(self.tables, copies) if copies else self.tables
        before = set(sys.modules)
        try:
            with repeatable(tables["seed"]):  # also while the user's files are imported
                yield tables, pickle.loads(Path(copies + self.functions).read_bytes())
        finally:
            if sys.modules.keys() - before:
                _forget_modules_beside(tables.get("algorithm", {}).values())


def _forget_modules_beside(values: Iterable[object]) -> None:
    """Have the modules next to any of the files of code imported afresh."""
    named = (split_file_name(value) for value in values if isinstance(value, str))
    folders = [Path(code[0]).parent for code in named if code]
    for name, module in own_modules().items():
        if any(Path(str(module.__file__)).is_relative_to(folder) for folder in folders):
            del sys.modules[name]


def _relocated(tables: dict[str, Any], copies: str) -> dict[str, Any]:
    """Return a scenario that names the copies of its files, and in ``[data]`` of its folders."""
    tables = copy.deepcopy(tables)
    for name, table in tables.items():
        there = os.path.exists if name == "data" else os.path.isfile
        for key, value in table.items() if isinstance(table, dict) else ():
            absolute = isinstance(value, str) and os.path.isabs(value)
            if absolute and there(copies + (split_file_name(value) or [value])[0]):
                table[key] = copies + value
    return tables
