"""A sweep's runs, checked before any of them starts."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import BaseModel

from wsncosim.algorithms.interface import Algorithm
from wsncosim.algorithms.parameters import signature
from wsncosim.algorithms.registry import find_algorithm, split_file_name
from wsncosim.data.datasets import data_home
from wsncosim.errors import InputError
from wsncosim.scenario import DATA_PREFIX, FILE_KEYS, Source, parameter_functions, resolve
from wsncosim.settings import NetworkSettings, Scenario
from wsncosim.studies import grid, inputs, layouts
from wsncosim.studies.pickling import fingerprint

_NO_EFFECT_ON_NUMBERS = {"name", "description", "seed", "traces"}
#: Left out, these parameters follow the data or the network, whatever their default is.
_INFERRED = {"epoch_s", "epochs", "components", "regularization"}


@dataclass(frozen=True)
class Setting:
    """One combination of the varied values."""

    values: dict[str, Any]
    scenario: Scenario
    #: What decides its numbers, by keys like "radio.loss", with the algorithm's defaults.
    resolved: dict[str, Any]

    @cached_property
    def name(self) -> str:
        """The folder of its runs: the same for the same scenario, however it was arrived at."""
        return folder_name(self.resolved)


def folder_name(resolved: Mapping[str, Any]) -> str:
    return hashlib.sha256(json.dumps(resolved, sort_keys=True).encode()).hexdigest()[:16]


class Entry(NamedTuple):
    """One run."""

    setting: Setting
    seed: int
    #: The draw of a random layout that it shares with the other settings, unless that is its own.
    draw: int | None

    @property
    def folder(self) -> str:
        draw = "" if self.draw is None else f"-draw-{self.draw}"
        return f"{self.setting.name}/seed-{self.seed}{draw}"

    @property
    def values(self) -> dict[str, Any]:
        return {**self.setting.values, "seed": self.seed}


class Plan:
    """The runs of a sweep in the order of its table, and the files that its scenarios name."""

    def __init__(
        self,
        source: Source,
        vary: grid.Vary,
        seeds: int | Iterable[int],
        overrides: Mapping[str, Any],
        functions: Mapping[str, Any],
    ) -> None:
        self.keys = list(vary)
        self.files: set[Path] = set()
        self.notes: list[str] = []
        self._source, self._functions = source, functions
        self._find = cache(find_algorithm)
        in_file = isinstance(source, str | Path) and Path(source).is_file()
        self._home = Path(str(source)).resolve().parent if in_file else Path.cwd()

        names = [key.lower() for key in (*vary, *overrides)]
        if twice := [key for key in vary if names.count(key.lower()) > 1]:
            raise InputError(f"'{twice[0]}' is varied, so it cannot also be set or varied again.")
        if "agent" in functions and "algorithm.name" in names:
            raise InputError("agent= takes the place of algorithm.name: give only one of them.")
        fixed = {key: grid.plain(value) for key, value in overrides.items()}
        changes = [(values, grid.overrides(vary, values)) for values in grid.combinations(vary)]
        #: The scenario's keys that the settings set.
        self.varied = list({key.lower(): None for _, own in changes for key in own})
        self.settings = [self._setting(fixed, *each) for each in changes]
        self._refuse_repeats()
        self.seeds = grid.seed_list(seeds, self.settings[0].scenario.seed, len(self.settings))
        self.entries = self._entries()

    def label(self, path: str | Path) -> str:
        """Return a name for a file that stays when the scenario's folder or the data moves."""
        path = Path(path).parent.resolve() / Path(path).name
        for home, prefix in ((data_home().resolve(), DATA_PREFIX), (self._home, "")):
            if path.is_relative_to(home):
                return prefix + path.relative_to(home).as_posix()
        return str(path)

    def path(self, label: str) -> Path:
        """Return the file that a label names."""
        home = data_home().absolute() if label.startswith(DATA_PREFIX) else self._home
        return home / label.removeprefix(DATA_PREFIX)

    def shared(self) -> dict[str, Any]:
        """Return the resolved values that all settings have in common."""
        first, *others = (setting.resolved for setting in self.settings)
        return {k: v for k, v in first.items() if all(k in o and o[k] == v for o in others)}

    def _setting(
        self, fixed: dict[str, Any], labels: dict[str, Any], values: dict[str, Any]
    ) -> Setting:
        scenario, algorithm = self._load({**fixed, **values})
        others = {key: value for key, value in values.items() if key.lower() != "network.range_m"}
        if len(others) < len(values) and layouts.spacing_follows_range(scenario):
            spacing_m = layouts.default_spacing_m(self._load({**fixed, **others})[0])
            scenario, algorithm = self._load({**fixed, **values, "network.spacing_m": spacing_m})
            self._note(f"network.spacing_m stays {spacing_m:g}, whatever the range.")

        tables = scenario.model_dump(exclude=_NO_EFFECT_ON_NUMBERS)
        if layouts.spacing_follows_range(scenario):
            tables["network"]["spacing_m"] = layouts.default_spacing_m(scenario)
        name = tables["algorithm"].pop("name", None)
        left_out: set[str] = set()
        for table, function in parameter_functions(algorithm).items():
            given = {k: v for k, v in getattr(scenario, table).items() if k in tables[table]}
            params = signature(function).check(given, scenario.name, table)
            tables[table] = dict(params)
            left_out |= {f"{table}.{key}" for key in _absent(params)}
        tables["algorithm"]["name"] = name
        if scenario.mote.platform and "profile" not in scenario.radio.model_fields_set:
            tables["radio"]["profile"] = "the platform's"
        for table, key in FILE_KEYS:
            if (
                isinstance(value := (tables[table] or {}).get(key), str | Path)
                and Path(value).is_absolute()
            ):
                tables[table][key] = self._named_file(f"{table}.{key}", str(value))
        flat = {name: tables.pop(name) for name in ("failures", "interferers")} | {
            f"{table}.{key}": value
            for table, keys in tables.items()
            for key, value in (keys or {}).items()
        }
        flat |= {key: {"left out": flat[key]} for key in left_out}
        return Setting(labels, scenario, {key: _comparable(value) for key, value in flat.items()})

    def _load(self, overrides: Mapping[str, Any]) -> tuple[Scenario, Algorithm]:
        return resolve(self._source, overrides, find=self._find, **self._functions)

    def _named_file(self, key: str, value: str) -> str:
        """Return what identifies a file: its content, and for code also its place."""
        code = split_file_name(value)
        file = Path(code[0] if code else value)
        if not file.exists():
            raise InputError(f"{key}: {file} does not exist.")
        self.files.add(file)
        name = f"{self.label(file)}:{code[1]}" if code else file.name
        return f"{name} ({inputs.digest(file)!s:.16})"

    def _refuse_repeats(self) -> None:
        seen: dict[str, Setting] = {}
        for setting in self.settings:
            if (first := seen.setdefault(setting.name, setting)) is not setting:
                raise InputError(
                    f"'{grid.describe(first.values)}' and '{grid.describe(setting.values)}' are "
                    "the same setting. Give each once."
                )

    def _entries(self) -> list[Entry]:
        alike: defaultdict[str, dict[str, NetworkSettings]] = defaultdict(dict)
        for setting in self.settings:
            network = setting.scenario.network
            alike[layouts.placement(network)][repr(network)] = network
        draws = {
            variant: by_seed
            for variants in alike.values()
            for variant, by_seed in layouts.shared_draws(variants, self.seeds).items()
        }
        if any(draws.values()):
            self._note("Each seed has the first random layout that suits all of the settings.")
        return [
            Entry(setting, seed, by_seed.get(seed))
            for setting in self.settings
            for by_seed in [draws.get(repr(setting.scenario.network), {})]
            for seed in self.seeds
        ]

    def _note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)


def _absent(params: BaseModel) -> set[str]:
    """Return the left-out keys whose absence can matter: of a user's own model, any."""
    keys = set(type(params).model_fields) - params.model_fields_set
    return keys & _INFERRED if type(params).__module__.startswith("wsncosim.") else keys


def _comparable(value: Any) -> Any:
    """Return a value as it comes back from JSON; what JSON cannot hold, as a digest."""
    try:
        return json.loads(json.dumps(value, default=fingerprint, allow_nan=False))
    except (TypeError, ValueError):
        return fingerprint(value)
