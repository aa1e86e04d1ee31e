"""What a run's numbers depend on beside its scenario: the files that it reads, and the versions."""

import hashlib
import importlib.metadata
import importlib.util
import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

from wsncosim import __version__
from wsncosim.studies.pickling import PACKAGE, is_installed

_LIBRARIES = ("numpy", "scipy", "scikit-learn")
#: The parts of the package that no run executes.
_AFTER_A_RUN = ("analysis", "cli", "plots", "report", "studies")
_SYSTEM = ("/etc", "/proc", "/sys", "/usr/lib", "/usr/share", "~/.cache", "~/.config")


@cache
def versions() -> dict[str, str]:
    """Return the versions of all that computes. A digest tells apart edited copies of wsncosim."""
    files = (path.relative_to(PACKAGE) for path in PACKAGE.rglob("*"))
    code = sorted(
        file
        for file in files
        if file.suffix in (".py", ".toml") and file.parts[0] not in _AFTER_A_RUN
    )
    source = hashlib.sha256(b"".join((PACKAGE / file).read_bytes() for file in code))
    return {
        "wsncosim": f"{__version__} ({source.hexdigest()[:8]})",
        "python": f"{sys.version_info.major}.{sys.version_info.minor}",
        **{name: importlib.metadata.version(name) for name in _LIBRARIES},
    }


def digest(path: str | Path) -> str | None:
    """Return the digest of a file's content, or None if there is no such file."""
    with suppress(OSError, ValueError):
        if os.path.isfile(path):
            state = os.stat(path)
            return _digest(str(path), state.st_size, state.st_mtime_ns, state.st_ctime_ns)
    return None


@lru_cache(maxsize=4096)
def _digest(path: str, *_state: int) -> str:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@cache
def _opened() -> dict[str, str | None]:
    """Return the files opened from now on, with the digests of inputs that were first read.

    An audit hook fills it. Hooks cannot be removed, so only workers call this.
    """
    opened: dict[str, str | None] = {}

    def note(event: str, arguments: tuple[Any, ...]) -> None:
        if event != "open" or isinstance(arguments[0], int):
            return
        path = str(Path(os.fsdecode(arguments[0])).absolute())
        with suppress(ValueError):
            path = importlib.util.source_from_cache(path)
        if path not in opened:
            opened[path] = None  # The digest opens it again.
            if not arguments[2] & (os.O_WRONLY | os.O_RDWR) and _is_input(Path(path)):
                opened[path] = digest(path)

    sys.addaudithook(note)
    return opened


@contextmanager
def files_read() -> Iterator[dict[str, str]]:
    """Yield a dict that afterwards has the digest of each user's file that was read."""
    found: dict[str, str] = {}
    _opened().clear()
    yield found
    found.update({path: content for path, content in _opened().items() if content})


def _is_input(path: Path) -> bool:
    if path.is_relative_to(tempfile.gettempdir()) or is_installed(str(path)):
        return False
    data_set = path.match("wsncosim/data/*/*")
    return data_set or not any(path.is_relative_to(os.path.expanduser(top)) for top in _SYSTEM)
