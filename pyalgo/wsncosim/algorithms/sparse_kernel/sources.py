"""The ``[data]`` table: generated examples, the papers' UCI sets, or a user's file."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import BeforeValidator, Field, model_validator

from wsncosim.algorithms.interface import Study
from wsncosim.algorithms.sparse_kernel.params import PUBLISHED
from wsncosim.arrays import Array, Floats, Ints
from wsncosim.data.ids import listing
from wsncosim.errors import InputError, suggest
from wsncosim.validation import AnyCase, Table

PER_NODE, TEST = 60, 1000
MAX_GENERATED = 2_000_000
#: Whole numbers with more values than this are measurements, not classes.
_MAX_CLASSES = 20


def _data_set(name: Any) -> Any:
    name = str(name).strip().lower().replace("-", "_")
    name = "credit_default" if name == "credit" else name
    if name not in PUBLISHED:
        raise ValueError(f"there is no data set '{name}'. {suggest(name, PUBLISHED)}")
    return name


class Source(Table):
    name: Annotated[str, BeforeValidator(_data_set)] | None = None
    file: str | None = None
    #: Columns of the file, by title or by number from 1.
    label: str | int | None = None
    node: str | int | None = None
    task: Annotated[Literal["classification", "regression"], AnyCase] | None = None
    #: The two classes to tell apart, or one class to tell from all others.
    classes: list[str | int | float] | None = Field(None, min_length=1, max_length=2)
    per_node: int | None = Field(None, ge=1, le=MAX_GENERATED)
    test: int | None = Field(None, ge=2, le=100_000)
    #: The share of examples that are dealt in the order of their labels, along the network.
    skew: float = Field(0.0, ge=0, le=1)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.name and self.file:
            raise ValueError("give either 'name' or 'file', not both")
        if not self.file and (self.label is not None or self.node is not None):
            raise ValueError("'label' and 'node' name columns of a 'file'")
        if self.classes and (self.task == "regression" or self.generated):
            raise ValueError("'classes' chooses among the classes of a file or a UCI set")
        return self

    @property
    def generated(self) -> bool:
        return not self.file and self.name in (None, "synthetic")


@dataclass(frozen=True)
class Rows:
    """Unscaled examples. In classification, y is -1 for ``classes[0]`` and 1 for ``classes[1]``."""

    origin: str
    x: Floats
    y: Floats
    features: list[str]
    classes: list[Any] = field(default_factory=list)
    #: Each row's node, as an index into the network's ids, where a file says.
    owners: Ints | None = None


def rows(study: Study, source: Source) -> Rows:
    if source.generated:
        return _generated(study, source)
    from wsncosim.data.datasets import locate
    from wsncosim.data.samples import read_samples

    path = Path(source.file) if source.file else locate(f"uci/{source.name}.csv.gz")
    samples = read_samples(path, label=source.label, node=source.node)
    assert samples.y is not None
    study.notes.extend(samples.notes)
    owners = None
    if samples.nodes is not None:
        owners = np.array([study.network.index.get(id_, -1) for id_ in samples.nodes])
        strangers = set(samples.nodes) - {*study.network.ids, *study.scenario.network.exclude}
        if strangers:
            raise InputError(f"{path}: the network has no node {min(strangers, key=str)!r}.")
    y, classes = _targets(samples.y, source, path)
    kept = np.isfinite(y) & (True if owners is None else owners >= 0)
    owners = None if owners is None else owners[kept]
    return Rows(str(path), samples.x[kept], y[kept], samples.features, classes, owners)


def _targets(labels: Array, source: Source, path: Path) -> tuple[Floats, list[Any]]:
    """Return each row's target, NaN if its class is left out, and the two classes."""
    found, numeric = np.unique(labels).tolist(), labels.dtype.kind in "if"
    if len(found) < 2:
        raise InputError(f"{path}: every label is {found[0]!r}, so there is nothing to learn.")
    measured = numeric and len(found) > (2 if labels.dtype.kind == "f" else _MAX_CLASSES)
    if source.task == "regression" or (measured and not source.task and not source.classes):
        if not numeric:
            raise InputError(f"{path}: regression needs numbers as labels, not {found[0]!r}.")
        return labels.astype(float), []
    by_text = {str(name): name for name in found}
    chosen = [by_text.get(str(name), name) for name in source.classes or ()]
    classes = chosen or (found[:2] if source.name else found)
    if len(classes) > 2:
        raise InputError(
            f"{path}: these methods tell two classes apart, but the labels are "
            f"{listing(list(map(repr, found)))}. Set data.classes to a list of two of them, or of "
            'one to tell from the rest; or set data.task = "regression".'
        )
    if absent := [name for name in classes if name not in found]:
        raise InputError(
            f"data.classes: {path} has no class {absent[0]!r}. " + suggest(str(absent[0]), by_text)
        )
    if len(set(classes)) == 1:
        return np.where(labels == classes[0], 1.0, -1.0), ["other", str(classes[0])]
    return np.select([labels == name for name in classes], [-1.0, 1.0], np.nan), list(classes)


def _generated(study: Study, source: Source) -> Rows:
    half = (len(study.network) * (source.per_node or PER_NODE) + (source.test or TEST)) // 2 + 2
    if 2 * half > MAX_GENERATED:
        raise InputError(f"data.per_node: at most {MAX_GENERATED:,} examples can be generated.")
    rng = study.rng
    if source.task == "regression":
        study.notes.append("The data is generated: sin x1 cos x2, plus noise of variance 0.01.")
        x = rng.uniform(-3, 3, (2 * half, 2))
        y = np.sin(x[:, 0]) * np.cos(x[:, 1]) + rng.normal(0, 0.1, len(x))
        return Rows("synthetic", x, y, ["x1", "x2"])
    study.notes.append("The data is generated: the papers' Gaussian class between two others.")
    x = rng.normal(0, np.sqrt([0.6, 0.4]), (2 * half, 2))
    x[half:] += rng.choice([-2.0, 2.0], (half, 1), p=[0.3, 0.7])
    return Rows("synthetic", x, np.repeat([-1.0, 1.0], half), ["x1", "x2"], [-1, 1])
