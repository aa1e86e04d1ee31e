"""From a name, a file or a dict to a checked ``Scenario`` and its ``Algorithm``.

A scenario is a stack of layers: its bases, itself and the overrides. All are read first. Then the
algorithm that the top one names is looked up, the layers are merged, and the result is checked.
"""

import copy
import dataclasses
import os
import tomllib
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from wsncosim.algorithms.interface import Algorithm
from wsncosim.algorithms.parameters import signature
from wsncosim.algorithms.registry import find_algorithm, scenario_files, split_file_name
from wsncosim.algorithms.sensing import own_column
from wsncosim.errors import InputError, suggest
from wsncosim.settings import GRAPH_NAMES, Scenario
from wsncosim.validation import (
    MAX_DEPTH,
    read_toml,
    refuse_unstorable,
    tables_of,
    unstorable,
    validate,
)

Source = str | Path | Mapping[str, Any] | Scenario

#: A path that starts with this lies in the folder of real data sets.
DATA_PREFIX = "data:"
#: The keys that may name a file.
FILE_KEYS = (
    ("network", "positions"),
    ("network", "graph"),
    ("radio", "links"),
    ("radio", "rssi"),
    ("radio", "profile"),
    ("tsch", "address_bytes"),
    ("mote", "platform"),
    ("mote", "harvest_mw"),
    ("mobility", "model"),
    ("algorithm", "name"),
    ("algorithm", "kernel"),
    ("data", "file"),
    ("data", "labels"),
)
_OPEN_TABLES = ("algorithm", "data")
#: Setting a key on the left takes the place of the inherited keys on the right.
_REPLACES = {
    "positions": ("layout", "nodes", "spacing_m", "side_m"),
    "layout": ("positions", "exclude", "root"),
    "spacing_m": ("side_m",),
    "side_m": ("spacing_m",),
}


def load_scenario(
    source: Source, overrides: Mapping[str, Any] | None = None, algorithm: Algorithm | None = None
) -> Scenario:
    """Return the checked settings of a built-in name, a TOML file or a dict.

    A key of ``overrides`` is a path through tables and lists, whose items count from 0. If the
    overrides name another algorithm, or ``algorithm`` is given in place of a named one, the
    scenario's parameters that the new one lacks are left out.

    >>> changes = {"radio.loss": 0.1, "failures.0.node": 3, "failures.0.at_s": 5}
    >>> scenario = wsncosim.load_scenario("collect", changes)
    >>> scenario.radio.loss, scenario.failures[0].at_s
    (0.1, 5.0)
    """
    return _load(source, overrides or {}, algorithm, {}, find_algorithm)[0]


def resolve(
    source: Source,
    overrides: Mapping[str, Any] | None = None,
    *,
    agent: Callable[..., Any] | Algorithm | None = None,
    find: Callable[[str], Algorithm] = find_algorithm,
    **hooks: Any,
) -> tuple[Scenario, Algorithm]:
    """Return a scenario and what runs on it: ``agent`` or the named algorithm, with ``hooks``."""
    own = agent if agent is None or isinstance(agent, Algorithm) else Algorithm(agent)
    given = {name: hook for name, hook in hooks.items() if hook is not None}
    scenario, algorithm = _load(source, overrides or {}, own, given, find)
    return scenario, algorithm()


def parameter_functions(algorithm: Algorithm) -> dict[str, Callable[..., Any]]:
    """Return the functions whose parameters are the keys of ``[algorithm]`` and ``[data]``."""
    return {"algorithm": algorithm.agent, "data": algorithm.data or own_column}


def parse_overrides(assignments: Iterable[str]) -> dict[str, Any]:
    """Return the overrides that texts like ``radio.loss=0.1`` stand for."""
    overrides = {}
    for assignment in assignments:
        key, equals, text = assignment.partition("=")
        if not equals:
            raise InputError(f"'{assignment}' is not of the form table.key=value.")
        overrides[key.strip()] = parse_value(text)
    return overrides


def parse_value(text: str) -> Any:
    """Return a value written as in TOML. Text needs no quotes."""
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except (ValueError, RecursionError):
        return text.strip()


def _load(
    source: Source,
    overrides: Mapping[str, Any],
    own: Algorithm | None,
    hooks: Mapping[str, Any],
    find: Callable[[str], Algorithm],
) -> tuple[Scenario, Callable[[], Algorithm]]:
    """Return a scenario, and a function for its algorithm, as finding one runs a user's file."""
    label = str(source) if isinstance(source, str | Path) else "scenario"
    layers = _layers(source, ())
    if own and _algorithm_name(layers):
        layers.append({"algorithm": {"name": None}, "description": ""})
    changes, inner = _split(overrides)
    if inner or changes.keys() - {"name", "seed", "traces"}:
        changes.setdefault("description", "")  # it may no longer be true
    layers.append(changes)

    @cache
    def algorithm() -> Algorithm:
        name = _algorithm_name(layers)
        if not own and not isinstance(name, str):
            raise InputError(f"{label}: algorithm.name must say which algorithm to run.")
        return dataclasses.replace(own or find(name), **hooks)

    tables: dict[str, Any] = {}
    for layer in layers:
        if (old := _algorithm_name([tables])) and _algorithm_name([tables, layer]) != old:
            _keep_accepted(tables, str(old), algorithm(), find)
        _merge(tables, layer)
    if _algorithm_name([tables]) is None:
        tables.get("algorithm", {}).pop("name", None)
    for path, value in inner:
        tables = _assigned(_with_default(tables, path, algorithm), path, value)
    return validate(Scenario, tables, label), algorithm


def _layers(source: Source, chain: tuple[Path, ...]) -> list[dict[str, Any]]:
    """Return the tables of a source's bases, the lowest first, and then its own."""
    folder, label = Path.cwd(), "scenario"
    if isinstance(source, Scenario):
        refuse_unstorable({"algorithm": source.algorithm, "data": source.data}, label)
        tables = source.model_dump(exclude_unset=True)
    elif isinstance(source, Mapping):
        tables = dict(source)
    else:
        built_in, label = scenario_files(), str(source)
        path = built_in.get(label.lower()) if isinstance(source, str) else None
        if path is None and not os.path.exists(source):
            hint = "" if Path(source).suffix else f" {suggest(label, built_in)}"
            raise InputError(f"'{source}' is neither a built-in scenario nor a file.{hint}")
        path = (path or Path(source)).absolute()
        if path.resolve() in chain:
            raise InputError(f"{source}: it is its own base.")
        folder, chain = path.parent, (*chain, path.resolve())
        tables = {"name": path.stem, **read_toml(path)}
    refuse_unstorable(tables, label)
    tables = _normalised(tables, folder)
    if (base := tables.pop("base", None)) is None:
        return [tables]
    base = base if str(base).lower() in scenario_files() else folder / str(base)
    return [*_layers(base, chain), {"description": "", **tables}]


def _split(overrides: Mapping[str, Any]) -> tuple[dict[str, Any], list[tuple[list[str], Any]]]:
    """Return overrides as a layer, and apart from it those that reach into a value, by path."""
    refuse_unstorable(overrides, "overrides")
    changes: dict[str, Any] = {}
    inner = []
    for key, value in overrides.items():
        table, *names = key.split(".", MAX_DEPTH)
        if len(names) > 1 or "".join(names).isdecimal():
            exact = table.lower() in _OPEN_TABLES
            inner.append(([table.lower(), *(n if exact else n.lower() for n in names)], value))
            continue
        change = {names[0]: value} if names else value
        if table not in changes:
            changes[table] = change
        elif isinstance(change, Mapping) and isinstance(changes[table], Mapping):
            changes[table] = {**changes[table], **change}
        else:
            raise InputError(f"'{key}' is set beside another value for '{table}'.")
    return _normalised(changes, Path.cwd()), inner


def _algorithm_name(layers: Sequence[Mapping[str, Any]]) -> Any:
    tables = [layer.get("algorithm", {}) for layer in reversed(layers)]
    return next((table["name"] for table in tables if "name" in table), None)


def _normalised(tables: Mapping[str, Any], folder: Path) -> dict[str, Any]:
    """Return tables with the settings' keys in small letters, and with absolute paths."""
    result = {}
    for name, table in tables.items():
        if name.lower() in result:
            raise InputError(f"'{name}' is given twice, in different letter case.")
        if isinstance(table, Mapping):
            if not all(isinstance(key, str) for key in table):
                raise InputError(f"[{name}]: a key must be text.")
            keys = [key if name.lower() in _OPEN_TABLES else key.lower() for key in table]
            if len(set(keys)) < len(keys):
                raise InputError(f"[{name}] has a key twice, in different letter case.")
            table = dict(zip(keys, table.values(), strict=True))
        elif name.lower() in _OPEN_TABLES:
            raise InputError(f"'{name}' must be a table, as in [{name}].")
        result[name.lower()] = table
    for name, key in FILE_KEYS:
        table = result.get(name)
        if isinstance(table, dict) and isinstance(table.get(key), str | Path):
            table[key] = _located(key, str(table[key]), folder)
    return result


def _located(key: str, value: str, folder: Path) -> str:
    if not value.strip() or "\0" in value:
        raise InputError(f"{key} = {value!r}: this is not a name.")
    if value.startswith(DATA_PREFIX):
        from wsncosim.data.datasets import locate

        return str(locate(value.removeprefix(DATA_PREFIX)).absolute())
    if key == "graph" and value.lower() in GRAPH_NAMES:
        return value.lower()
    if key == "model" and value.lower() == "waypoint":
        return value.lower()
    if key in ("name", "kernel") and not split_file_name(value):
        return value
    if key in ("profile", "platform") and "." not in value:
        return value
    path = str(folder / os.path.expanduser(value))
    if unstorable(path):
        raise InputError(f"{path}: this name is not valid Unicode. Rename the file or its folder.")
    return path


def _merge(tables: dict[str, Any], layer: Mapping[str, Any]) -> None:
    for name, table in layer.items():
        if isinstance(table, dict) and isinstance(tables.get(name), dict):
            replaced = [old for key in table if name == "network" for old in _REPLACES.get(key, ())]
            below = {k: v for k, v in tables[name].items() if k not in replaced}
            if name == "tsch" and all(
                isinstance(each.get("slots"), Mapping) for each in (below, table)
            ):
                table = {**table, "slots": {**below["slots"], **table["slots"]}}
            table = below | table
        tables[name] = copy.copy(table)


def _with_default(
    tables: dict[str, Any], path: Sequence[str], algorithm: Callable[[], Algorithm]
) -> dict[str, Any]:
    """Write out the default that a path reaches into, so that its other parts are kept."""
    name, key = path[:2]
    table = tables.get(name, {})
    if not isinstance(table, dict) or key in table:
        return tables
    if name in _OPEN_TABLES:
        models = {name: signature(parameter_functions(algorithm())[name]).model}
    else:
        models = tables_of(Scenario)
    field = models[name].model_fields.get(key) if name in models else None
    if field is None or field.is_required():
        return tables
    return {**tables, name: {**table, key: field.get_default(call_default_factory=True)}}


def _assigned(whole: Any, path: Sequence[str], value: Any, depth: int = 0) -> Any:
    """Return a copy of a table or list with a value at a path. A list grows by its next item."""
    if depth == len(path):
        return value
    key, place = path[depth], ".".join(path[:depth])
    if whole is None:
        whole = [] if key.isdecimal() else {}
    if isinstance(whole, Mapping | BaseModel):
        parts = dict(whole)
        known = next((own for own in parts if str(own) == key), key)
        return {**parts, known: _assigned(parts.get(known), path, value, depth + 1)}
    if not isinstance(whole, list | tuple):
        raise InputError(f"{'.'.join(path)}: {place} = {whole!r:.60} is not a table or a list.")
    if key not in map(str, range(len(whole) + 1)):
        raise InputError(
            f"{'.'.join(path):.100}: {place} is a list of length {len(whole)}. Its items count "
            f"from 0, and {place}.{len(whole)} adds one."
        )
    items, index = list(whole), int(key)
    old = items[index] if index < len(items) else None
    items[index : index + 1] = [_assigned(old, path, value, depth + 1)]
    return items


def _keep_accepted(
    tables: dict[str, Any], old_name: str, new: Algorithm, find: Callable[[str], Algorithm]
) -> None:
    """Drop the parameters that only the old algorithm has. A misspelt one stays, to be refused."""
    foreign = _refused(tables, new)
    if foreign:
        with suppress(InputError):  # without the old algorithm, all of them go
            foreign -= _refused(tables, find(old_name))
    for name, key in foreign:
        del tables[name][key]


def _refused(tables: Mapping[str, Any], algorithm: Algorithm) -> set[tuple[str, str]]:
    return {
        (name, key)
        for name, function in parameter_functions(algorithm).items()
        for key in tables.get(name, {})
        if (name, key) != ("algorithm", "name") and not signature(function).accepts(key)
    }
