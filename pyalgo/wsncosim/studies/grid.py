"""The settings and seeds that a study runs."""

import itertools
import json
import math
import tomllib
from collections.abc import Iterable, Mapping
from pathlib import PurePath
from typing import Any, TypeGuard

import numpy as np

from wsncosim.errors import InputError
from wsncosim.scenario import parse_value

#: Each key's values; or a name of your own, with the overrides for each of its labels.
Vary = Mapping[str, Iterable[Any]]

MAX_SETTINGS = 100_000
MAX_RUNS = 1_000_000


def parse_vary(assignments: Iterable[str]) -> dict[str, list[Any]]:
    """Return the values that texts like ``radio.loss=0,0.1`` stand for."""
    vary: dict[str, list[Any]] = {}
    for assignment in assignments:
        key, equals, text = (part.strip() for part in assignment.partition("="))
        try:
            values = tomllib.loads(f"values = [{text}]")["values"]
        except tomllib.TOMLDecodeError:
            values = [parse_value(part) for part in text.split(",")]
            if any(str(value).startswith(("[", "{")) or value == "" for value in values):
                values = []
        if not (key and equals and values):
            raise InputError(f"'{assignment}' is not of the form table.key=a,b,c.")
        if key in vary:
            raise InputError(f"'{key}' is varied twice. Give all its values at once.")
        vary[key] = values
    return vary


def combinations(vary: Vary) -> list[dict[str, Any]]:
    """Return every combination of the values, with the last key changing fastest."""
    axes = {}
    for key, given in vary.items():
        if key.lower() == "seed":
            raise InputError("'seed' cannot be varied like a setting: give the seeds.")
        if (isinstance(given, str | Mapping) and not _is_named(given)) or not isinstance(
            given, Iterable
        ):
            raise InputError(f"'{key}' must be varied over a list of values, not {given!r}.")
        axes[key] = [plain(value) for value in itertools.islice(given, MAX_SETTINGS + 1)]
        if not axes[key]:
            raise InputError(f"'{key}' is varied over no values.")
    if math.prod(map(len, axes.values())) > MAX_SETTINGS:
        raise InputError(f"A study may have at most {MAX_SETTINGS:,} settings.")
    return [dict(zip(axes, values, strict=True)) for values in itertools.product(*axes.values())]


def overrides(vary: Vary, values: Mapping[str, Any]) -> dict[str, Any]:
    """Return what one of the ``combinations`` sets."""
    changes: dict[str, Any] = {}
    for key, value in values.items():
        changes |= axis[value] if _is_named(axis := vary[key]) else {key: value}
    return changes


def _is_named(axis: object) -> TypeGuard[Mapping[Any, Mapping[str, Any]]]:
    return isinstance(axis, Mapping) and all(isinstance(own, Mapping) for own in axis.values())


def seed_list(seeds: int | Iterable[int], first: int, settings: int) -> list[int]:
    """Return the seeds; a number stands for so many, from ``first`` on."""
    given = seeds if isinstance(seeds, Iterable) else range(first, first + seeds)
    listed = [plain(seed) for seed in itertools.islice(given, MAX_RUNS + 1)]
    if len(listed) * settings > MAX_RUNS:
        raise InputError(f"A study may have at most {MAX_RUNS:,} runs.")
    if not listed:
        raise InputError("seeds: at least one is needed.")
    if len(set(listed)) < len(listed) or not all(type(s) is int and 0 <= s < 2**32 for s in listed):
        raise InputError(f"seeds: they must be different whole numbers from 0 to {2**32 - 1}.")
    return listed


def plain(value: Any) -> Any:
    """Return NumPy's values and paths as a scenario file would give them."""
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    return str(value) if isinstance(value, PurePath) else value


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, default=str)


def describe(values: Mapping[str, Any]) -> str:
    """Return a setting as it is written on the command line."""
    return ", ".join(f"{key}={as_text(value)}" for key, value in values.items())
