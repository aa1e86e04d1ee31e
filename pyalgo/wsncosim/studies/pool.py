"""Worker processes that are started once, and replaced when a call hangs or kills one.

An executor loses all its calls when one of its processes dies, so each worker has its own.
"""

import itertools
import multiprocessing
import os
import pickle
import re
import threading
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import BrokenExecutor, Future, ThreadPoolExecutor
from pathlib import Path
from queue import SimpleQueue
from tempfile import TemporaryDirectory
from typing import Any, Protocol, TypeVar

import loky

from wsncosim.errors import InputError, WsncosimError
from wsncosim.studies import worker
from wsncosim.studies.worker import Failure

Tag = TypeVar("Tag")

MAX_JOBS = 1024
_LIBRARIES = ("OPENBLAS_NUM", "OMP_NUM", "MKL_NUM", "BLIS_NUM", "VECLIB_MAXIMUM")
#: Sums depend on the number of threads, and the order of a set of texts on the hash seed.
_REPEATABLE = {f"{name}_THREADS": "1" for name in _LIBRARIES} | {"PYTHONHASHSEED": "0"}
#: Large runs are no leak, of which loky would warn.
_NO_RESTARTS = {"LOKY_MAX_MEMORY_LEAK_SIZE": "1e18"}


class Pool(Protocol):
    """Somewhere to run pickled calls. A call's future holds its pickled result or ``Failure``."""

    def submit(self, call: bytes) -> "Future[bytes]": ...

    def capacity(self) -> int:
        """Return how many calls to have under way."""

    def close(self) -> None: ...


def completed(pool: Pool, calls: Iterable[tuple[Tag, bytes]]) -> Iterator[tuple[Tag, Any]]:
    """Yield each call's tag and its result or ``Failure``, as they finish."""
    waiting = iter(calls)
    running: dict[Future[bytes], Tag] = {}
    done: SimpleQueue[Future[bytes]] = SimpleQueue()
    while True:
        for tag, call in itertools.islice(waiting, max(pool.capacity() - len(running), 0)):
            running[future := pool.submit(call)] = tag
            future.add_done_callback(done.put)
        if not running:
            return
        future = done.get()
        yield running.pop(future), pickle.loads(future.result())


class LocalPool:
    """Workers on this machine: by default one for each core that this process may use."""

    def __init__(
        self,
        jobs: int | None,
        time_limit_s: float | None = None,
        folder: str = ".",
        environment: Mapping[str, str] | None = None,
    ) -> None:
        self._jobs: int = checked_jobs(jobs) or loky.cpu_count()
        self._time_limit_s, self._folder = time_limit_s, os.path.abspath(folder)
        self._environment = _REPEATABLE | _NO_RESTARTS | dict(environment or {})
        self._threads = ThreadPoolExecutor(self._jobs)
        self._lock, self._closed = threading.Lock(), False
        #: Each thread's executor, and the folder for its temporary files.
        self._workers: dict[int, tuple[Any, TemporaryDirectory[str]]] = {}

    def submit(self, call: bytes) -> "Future[bytes]":
        return self._threads.submit(self.call, call)

    def call(self, call: bytes) -> bytes:
        """Answer a call in the worker of this thread."""
        with self._lock:
            if self._closed:
                raise WsncosimError("The workers were stopped.")
            if (thread := threading.get_ident()) not in self._workers:
                self._workers[thread] = self._start()
            executor, scratch = self._workers[thread]
            try:
                future = executor.submit(worker.answer, call, self._time_limit_s)
            except BrokenExecutor:  # It was killed while it had nothing to do.
                executor, scratch = self._workers[thread] = self._start()
                future = executor.submit(worker.answer, call, self._time_limit_s)
        try:
            return bytes(future.result())
        except BrokenExecutor as error:
            return pickle.dumps(self._cause(error, Path(scratch.name, worker.CRASH_LOG)))

    def capacity(self) -> int:
        return 2 * self._jobs

    def close(self) -> None:
        with self._lock:
            self._closed = True
        for executor, scratch in self._workers.values():
            executor.shutdown(kill_workers=True)
            scratch.cleanup()
        self._threads.shutdown(cancel_futures=True)

    def _start(self) -> tuple[Any, TemporaryDirectory[str]]:
        if old := self._workers.get(threading.get_ident()):
            old[1].cleanup()
        multiprocessing.current_process().daemon = False  # Dask's workers may not have children.
        scratch = TemporaryDirectory(prefix="wsncosim-worker-", ignore_cleanup_errors=True)
        arguments = (scratch.name, self._folder, os.getpid())
        executor = loky.ProcessPoolExecutor(
            1, initializer=worker.start, initargs=arguments, env=self._environment
        )
        return executor, scratch

    def _cause(self, error: BrokenExecutor, log: Path) -> Failure:
        words = log.read_text(errors="replace") if log.exists() else ""
        if words.startswith("Timeout"):
            return Failure(f"It ran past the time limit of {self._time_limit_s:g} s.", words)
        if not (code := re.search(r"(SIG[A-Z]+)\(-|EXIT\((\d+)", str(error))):
            return Failure(f"Its worker ended: {error}", words)
        how = f"was killed by signal {code[1]}" if code[1] else f"exited with status {code[2]}"
        return Failure(f"Its worker {how}.", words)


def checked_jobs(jobs: int | None) -> int | None:
    if jobs is not None and not 1 <= jobs <= MAX_JOBS:
        raise InputError(f"jobs = {jobs}: it must be from 1 to {MAX_JOBS}.")
    return jobs
