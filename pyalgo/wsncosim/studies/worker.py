"""What runs in a worker process: it answers pickled calls until its parent goes away."""

import faulthandler
import os
import pickle
import shutil
import sys
import tempfile
import threading
import time
import traceback
from pathlib import Path
from typing import NamedTuple

import cloudpickle

from wsncosim.errors import InputError, WsncosimError

#: The file in a worker's scratch folder that says where a call hung or crashed.
CRASH_LOG = "crash.txt"


class Failure(NamedTuple):
    """Why a call gave no result."""

    reason: str
    traceback: str = ""
    bad_input: bool = False

    @classmethod
    def of(cls, error: BaseException) -> "Failure":
        name = "" if isinstance(error, WsncosimError) else f"{type(error).__name__}: "
        lines = traceback.format_exception(error)
        return cls(f"{name}{error}", "".join(lines), isinstance(error, InputError))


def start(scratch: str, folder: str, parent: int) -> None:
    """Prepare a new worker. Whatever it prints goes to standard error."""
    os.setpgid(0, 0)  # Ctrl-C is for the parent, which then ends its workers.
    os.chdir(folder)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    sys.stdout, tempfile.tempdir = sys.stderr, scratch

    def end_with_parent() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        shutil.rmtree(scratch, ignore_errors=True)
        os._exit(0)

    threading.Thread(target=end_with_parent, daemon=True).start()


def answer(call: bytes, time_limit_s: float | None) -> bytes:
    with Path(tempfile.gettempdir(), CRASH_LOG).open("w") as log:
        faulthandler.enable(log, all_threads=False)
        if time_limit_s:  # This watchdog needs no interpreter lock, so it also ends a loop in C++.
            faulthandler.dump_traceback_later(time_limit_s, file=log, exit=True)
        try:
            return bytes(cloudpickle.dumps(pickle.loads(call)()))
        except BaseException as error:
            return pickle.dumps(Failure.of(error))
        finally:
            faulthandler.cancel_dump_traceback_later()
            faulthandler.disable()
