"""Reading TOML and checking values against models, with errors that name the place."""

import re
import tomllib
from collections.abc import Iterator, Mapping
from numbers import Real
from pathlib import Path
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError
from pydantic_core import ErrorDetails

from wsncosim.errors import InputError, suggest

MAX_TOML_BYTES = 10_000_000
#: How deeply lists and tables may be nested.
MAX_DEPTH = 200
#: Python writes no number of more than 4,300 digits.
_MAX_BITS = 14_000
_MAX_PROBLEMS = 5
_SURROGATE = re.compile("[\ud800-\udfff]")


class Table(BaseModel):
    """A table of settings: unchangeable, with no unknown keys and only finite numbers."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)


Model = TypeVar("Model", bound=BaseModel)
#: Lets a word be written in any letter case.
AnyCase = BeforeValidator(lambda value: value.strip().lower() if isinstance(value, str) else value)


def read_toml(path: Path) -> dict[str, Any]:
    """Return the tables of a TOML file."""
    try:
        if path.stat().st_size > MAX_TOML_BYTES:
            raise InputError(f"{path}: a TOML file may hold at most {MAX_TOML_BYTES:,} bytes.")
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise InputError(f"{path}: this is not UTF-8 text. Save it as UTF-8.") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: this is not valid TOML: {error}.") from None


def validate(
    model: type[Model],
    values: Mapping[str, Any],
    source: str,
    table: str = "",
    elsewhere: Mapping[str, type[BaseModel]] | None = None,
) -> Model:
    """Return ``values`` as a ``model``, or raise an error that names ``source`` and the key.

    An unknown key is also looked for in the tables of ``elsewhere``, by default those of ``model``.
    """
    try:
        checked = model.model_validate(values)
    except ValidationError as error:
        problems: dict[str, str] = {}
        for detail in error.errors():
            problems.setdefault(*_describe(model, detail, table, elsewhere or tables_of(model)))
        # Where text or a table may stand, a fault inside the table is the one to tell.
        for key in {key.rpartition(".")[0] for key in problems if key}:
            problems.pop(key, None)
        raise InputError(f"{source}: {' '.join(list(problems.values())[:_MAX_PROBLEMS])}") from None
    for key, flag in _flags_taken_for_numbers(values, checked, table):
        raise InputError(f"{source}: {key} = {str(flag).lower()}: this must be a number.")
    return checked


def unstorable(value: Any, depth: int = 0) -> str | None:
    """Return what in a value no file could hold, or None if there is nothing of the kind.

    >>> unstorable({"counts": [1, 10**5000]})
    'a whole number of more than 4,000 digits'
    """
    if isinstance(value, str):
        broken = not value.isascii() and _SURROGATE.search(value)
        return "text that is not valid Unicode" if broken else None
    if isinstance(value, int):
        return (
            "a whole number of more than 4,000 digits" if value.bit_length() > _MAX_BITS else None
        )
    if getattr(getattr(value, "dtype", None), "kind", None) in ("O", "U"):  # NumPy's arrays
        return unstorable([value.tolist()], depth)
    if isinstance(value, Mapping):
        value = [*value, *value.values()]
    if not isinstance(value, list | tuple | set | frozenset):
        return None
    if depth >= MAX_DEPTH:
        return f"a list or dict that contains itself, or is nested over {MAX_DEPTH} deep"
    kinds = set(map(type, value))
    if kinds == {str}:
        return unstorable("".join(value))
    if not all(issubclass(kind, Real) and not issubclass(kind, int) for kind in kinds):
        for item in value:
            if cause := unstorable(item, depth + 1):
                return cause
    return None


def refuse_unstorable(values: Mapping[Any, Any], source: str) -> None:
    """Raise an error that names the first key whose name or value is ``unstorable``."""
    for key, value in values.items():
        if not isinstance(key, str) or unstorable(key):
            raise InputError(f"{source}: a key must be text, in valid Unicode.")
        if cause := unstorable(value):
            raise InputError(f"{source}: '{key}' holds {cause}, which cannot be stored.")


def tables_of(model: type[BaseModel]) -> dict[str, type[BaseModel]]:
    """Return the fields of a model that are tables themselves."""
    inner = {name: _table_in(field.annotation) for name, field in model.model_fields.items()}
    return {name: table for name, table in inner.items() if table is not None}


def _flags_taken_for_numbers(given: Any, checked: Any, key: str) -> Iterator[tuple[str, bool]]:
    """Yield each key at which pydantic has turned true or false into 1 or 0."""
    if isinstance(given, bool) and type(checked) in (int, float):
        yield key, given
    elif isinstance(given, Mapping) and isinstance(checked, BaseModel | Mapping):
        values = {str(name): value for name, value in dict(checked).items()}
        for name, value in given.items():
            inner = f"{key}.{name}" if key else name
            yield from _flags_taken_for_numbers(value, values.get(str(name)), inner)
    elif isinstance(given, list | tuple) and isinstance(checked, list | tuple):
        for number, (value, result) in enumerate(zip(given, checked, strict=False)):
            yield from _flags_taken_for_numbers(value, result, f"{key}.{number}")


def _describe(
    model: type[BaseModel], detail: ErrorDetails, table: str, others: Mapping[str, type[BaseModel]]
) -> tuple[str, str]:
    """Return the key that an error is about, and a sentence. Union branches share a key."""
    path = [table] if table else []
    known: type[BaseModel] | None = model
    for depth, part in enumerate(detail["loc"], 1):
        if isinstance(part, int):
            path.append(str(part))
        elif known is None:
            break
        elif part in known.model_fields:
            path.append(part)
            known = _table_in(known.model_fields[part].annotation)
        elif detail["type"] == "extra_forbidden" and depth == len(detail["loc"]):
            key = ".".join([*path, part])
            return key, f"'{key}' is not a setting. {_hint(part, known, others)}"
    key = ".".join(path)
    if detail["type"] == "missing":
        return key, f"'{key}' is missing."
    if detail["type"] == "value_error":
        cause = detail["msg"].removeprefix("Value error, ").rstrip(".")
        return key, f"{key}: {cause}." if key else f"{cause}."
    return key, f"{key} = {detail['input']!r:.80}: {_cause(detail, key)}."


def _cause(detail: ErrorDetails, key: str) -> str:
    kind, value, limit = detail["type"], detail["input"], detail.get("ctx", {})
    if kind in ("float_parsing", "int_parsing"):
        return "this must be a plain number: no unit, no % and no decimal comma"
    if kind == "list_type":
        tables = f", or tables that are each headed [[{key}]]" if isinstance(value, Mapping) else ""
        return f"this must be a list in square brackets{tables}"
    if kind == "model_type":
        return "this must be a table"
    if limit.get("le", limit.get("lt")) == 1 and isinstance(value, int | float) and 1 < value < 100:
        return f"a share runs from 0 to 1, so {value:g}% is {value / 100:g}"
    return detail["msg"][0].lower() + detail["msg"][1:].rstrip(".")


def _table_in(annotation: Any) -> type[BaseModel] | None:
    for candidate in (annotation, *get_args(annotation)):
        if isinstance(candidate, type) and issubclass(candidate, BaseModel):
            return candidate
    return None


def _hint(key: str, table: type[BaseModel], others: Mapping[str, type[BaseModel]]) -> str:
    for name, other in others.items():
        if key in other.model_fields:
            return f"Did you mean '{name}.{key}'?"
    return suggest(key, table.model_fields)
