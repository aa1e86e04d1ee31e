"""The same workers, started by the processes of a Dask cluster that shares no files with us."""

import hashlib
import os
import pickle
import shutil
import tempfile
import threading
import time
import warnings
from collections.abc import Iterable
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from wsncosim.data.datasets import data_home
from wsncosim.errors import InputError
from wsncosim.studies.job import COPIES
from wsncosim.studies.pool import LocalPool
from wsncosim.studies.worker import Failure

MAX_SENT_BYTES = 1_000_000_000
#: An adaptive cluster grows with the number of tasks that wait.
_LEAST_UNDER_WAY = 256
_CONNECT_S = 10
_RECOUNT_S = 10


class _Inputs(NamedTuple):
    """What a machine needs for any run of a sweep. Paths are the sender's."""

    files: dict[str, bytes]
    folder: str
    data_home: str
    time_limit_s: float | None


class DaskPool:
    """Runs calls on a cluster, to each of whose workers ``files`` are sent once."""

    def __init__(
        self, scheduler: Any, files: Iterable[Path], jobs: int | None, time_limit_s: float | None
    ) -> None:
        paths = sorted({str(path.absolute()) for path in files if path.is_file()})
        if sum(map(os.path.getsize, paths)) > MAX_SENT_BYTES:
            raise InputError(f"At most {MAX_SENT_BYTES:,} bytes of files go to a cluster.")
        if above := [path for path in paths if os.path.normpath(path[1:]).startswith("../")]:
            raise InputError(f"{above[0]}: for a cluster, name this file without '..'.")
        contents = {path: Path(path).read_bytes() for path in paths}
        home = os.path.abspath(data_home())
        inputs = pickle.dumps(_Inputs(contents, os.getcwd(), home, time_limit_s))
        self._token = hashlib.sha256(inputs).hexdigest()
        self._jobs, self._threads, self._counted = jobs, 0, -float("inf")
        self._client = _connect(scheduler)
        self._executor = self._client.get_executor(pure=False)
        with warnings.catch_warnings():
            # Data that is scattered instead is lost with the workers that hold it.
            warnings.filterwarnings("ignore", "Sending large graph")
            self._inputs = self._client.submit(bytes, inputs, key=f"files-{self._token}")

    def submit(self, call: bytes) -> "Future[bytes]":
        answer: Future[bytes] = Future()

        def settle(task: "Future[bytes]") -> None:
            if task.cancelled() or self._client.status != "running":
                answer.set_exception(_lost())
            elif error := task.exception():
                answer.set_result(pickle.dumps(Failure.of(error)))
            else:
                answer.set_result(task.result())

        if self._client.status != "running" or self._inputs.cancelled():
            raise _lost()
        task = self._executor.submit(wsncosim_run, self._token, self._inputs, call)
        task.add_done_callback(settle)
        return answer

    def capacity(self) -> int:
        if not self._jobs and time.monotonic() - self._counted > _RECOUNT_S:
            with suppress(OSError, AttributeError):  # a lost scheduler is reported by ``submit``
                self._threads = sum(self._client.nthreads().values())
            self._counted = time.monotonic()
        return self._jobs or max(2 * self._threads, _LEAST_UNDER_WAY)

    def close(self) -> None:
        with suppress(Exception):  # the cluster may be gone
            if self._client.status == "running":
                self._executor.shutdown(wait=False)
                self._client.run(
                    _leave, self._token, on_error="ignore", callback_timeout=_CONNECT_S
                )
        self._client.close()


def _connect(scheduler: Any) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise InputError("A scheduler needs Dask: pip install 'wsncosim[cluster]'.") from None
    try:
        return Client(scheduler, timeout=_CONNECT_S, set_as_default=False)  # type: ignore[no-untyped-call]
    except (OSError, TypeError, ValueError) as error:
        raise InputError(f"There is no Dask scheduler at {scheduler!r}: {error}") from None


def _lost() -> InputError:
    return InputError(
        "The Dask scheduler was lost. The finished runs are kept, and the same command resumes."
    )


class _Host:
    """A Dask worker's copy of the files, and the processes that work on it."""

    def __init__(self, inputs: _Inputs) -> None:
        from distributed import get_worker

        # Dask clears this folder after a worker that was killed.
        copies = os.path.realpath(tempfile.mkdtemp(dir=get_worker().local_directory))
        self._copies = copies
        for path, content in inputs.files.items():
            os.makedirs(os.path.dirname(copies + path), exist_ok=True)
            Path(copies + path).write_bytes(content)
        Path(copies + inputs.folder).mkdir(parents=True, exist_ok=True)
        environment = {COPIES: copies, "WSNCOSIM_DATA": copies + inputs.data_home}
        self.workers = LocalPool(1, inputs.time_limit_s, copies + inputs.folder, environment)

    def close(self) -> None:
        self.workers.close()
        shutil.rmtree(self._copies, ignore_errors=True)


_hosts: dict[str, _Host] = {}
_hosts_lock = threading.Lock()


def wsncosim_run(token: str, inputs: bytes, call: bytes) -> bytes:
    """The Dask task, whose name its dashboard shows."""
    with _hosts_lock:
        if token not in _hosts:
            _hosts[token] = _Host(pickle.loads(inputs))
        host = _hosts[token]
    return host.workers.call(call)


def _leave(token: str) -> None:
    with _hosts_lock:
        if host := _hosts.pop(token, None):
            host.close()
