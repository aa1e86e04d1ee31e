"""The streams of a run, generated or from a file, and the truth that they are scored against."""

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import model_validator

from wsncosim.algorithms.clustering.classifier import Classifier
from wsncosim.algorithms.clustering.generated import OUTLIER, Recipe, generate, matrix
from wsncosim.algorithms.clustering.params import (
    MAX_CLASSES,
    MAX_FEATURES,
    MAX_VALUE,
    AtTheSink,
    Diffusion,
)
from wsncosim.algorithms.clustering.stream import Stream
from wsncosim.algorithms.interface import Study
from wsncosim.algorithms.packing import MAX_HALF
from wsncosim.arrays import Array, Floats, Ints
from wsncosim.data.ids import NodeId, listing
from wsncosim.errors import InputError
from wsncosim.validation import AnyCase


class Source(Recipe):
    """The ``[data]`` table."""

    file: str | None = None
    label: str | int | None = None
    node: str | int | None = None
    #: The label of the file's rows that are not to be scored. Default: "outlier", if it occurs.
    outlier_label: str | int | None = None
    scale: Annotated[Literal["common", "feature", "none"], AnyCase] = "common"

    @model_validator(mode="after")
    def _check(self) -> Self:
        for key in self.model_dump(exclude_defaults=True):
            if (key in Recipe.model_fields) != (self.file is None):
                need = "needs 'file'" if self.file is None else "is for generated data, not a file"
                raise ValueError(f"'{key}' {need}")
        return self


@dataclass
class Truth:
    """The streams in the agents' units. ``origin + unit * vector`` is in those of the user."""

    vectors: list[Floats]
    #: Each vector's class as an index into ``names``, or OUTLIER. Without labels all are 0.
    labels: list[Ints]
    names: list[str]
    feature_names: list[str]
    #: The true centres by time step, from step 0. The last holds for all later steps.
    centres: Floats | None
    origin: Floats
    unit: Floats
    variances: Floats | None = None
    #: The number of classes that the agents look for.
    classes: int = 0

    @property
    def features(self) -> int:
        return len(self.feature_names)

    @cached_property
    def lengths(self) -> Ints:
        return np.array([len(own) for own in self.vectors])

    @property
    def steps(self) -> int:
        return int(self.lengths.max())


def streams(study: Study, source: Source) -> list[Stream]:
    """Return each node's stream, and settle the number of classes."""
    params = study.params
    truth = study.truth = _generated(study, source) if source.file is None else _read(study, source)
    place = source.file or "data"
    if truth.features > MAX_FEATURES:
        raise InputError(f"{place}: {truth.features} features, but {MAX_FEATURES} is the most.")
    if truth.steps <= params.train_samples:
        raise InputError(
            f"{place}: no node has more than {truth.steps} samples, which leaves none to label "
            f"after algorithm.train_samples = {params.train_samples}."
        )
    known = _known(params, truth) if isinstance(params, Diffusion) else None
    truth.classes = params.classes or (len(known.centres) if known else len(truth.names))
    if not 1 <= truth.classes <= MAX_CLASSES:
        found = f"{truth.classes} different labels" if truth.classes else "no labels"
        raise InputError(f"{place}: it has {found}. Set algorithm.classes, at most {MAX_CLASSES}.")
    study.params = params.model_copy(update={"classes": truth.classes})
    if isinstance(params, Diffusion):
        _check_start(study, params, truth)
    elif isinstance(params, AtTheSink):
        _check_precision(place, truth)
    return [Stream(own.copy(), truth.steps, truth.classes, known) for own in truth.vectors]


def _check_precision(place: str, truth: Truth) -> None:
    """Refuse features that a report's range, in half precision, could not hold."""
    for name, values in zip(truth.feature_names, np.concatenate(truth.vectors).T, strict=True):
        low, high = np.quantile(values, [0.1, 0.9])
        if (size := max(-low, high)) > MAX_HALF or 0 < high - low < max(size * 1e-4, 1e-6):
            raise InputError(
                f"{place}: most values of {name!r} lie between {low:.8g} and {high:.8g}, which "
                "does not suit half precision. Centre and scale them, as "
                'data.scale = "feature" does.'
            )


def _check_start(study: Study, params: Diffusion, truth: Truth) -> None:
    if params.variant == "paper":
        study.note_unused("in the paper variant", "pool", "spares", "exchange_every")
    else:
        study.note_unused("in the improved variant", "scatter", "alpha", "restarts", "alignment")
    if params.centres is not None:
        return
    root = study.network.root
    if params.variant == "paper" and not truth.lengths[root]:
        raise InputError(
            f"network.root: node {study.network.ids[root]!r} has no samples, so it cannot be the "
            "reference for the labels. Name another."
        )
    seen = np.concatenate([labels[: params.train_samples] for labels in truth.labels])
    if absent := [name for label, name in enumerate(truth.names) if label not in seen]:
        study.notes.append(
            f"No node's first {params.train_samples} samples hold the class {listing(absent)}, so "
            "the start cannot find it."
        )


def _known(params: Diffusion, truth: Truth) -> Classifier | None:
    """Return the class parameters that the scenario gives, in the agents' units."""
    if params.centres is None:
        return None
    if "known" in (params.centres, params.variances) and truth.variances is None:
        raise InputError('algorithm.centres: "known" needs generated data. List the values.')
    if isinstance(params.centres, str):
        assert truth.centres is not None
        given = truth.centres[0]
    else:
        given = matrix(params.centres, "algorithm.centres")
    shape = (params.classes or len(given), truth.features)
    centres = (matrix(given, "algorithm.centres", shape) - truth.origin) / truth.unit
    variances = truth.variances if isinstance(params.variances, str) else params.variances
    if variances is None:
        return Classifier.euclidean(centres)
    scaled = matrix(variances, "algorithm.variances", shape) / truth.unit**2
    return Classifier(centres, np.maximum(scaled, 1e-12))


def _generated(study: Study, recipe: Recipe) -> Truth:
    vectors, labels, centres, variances = generate(recipe, len(study.network), study.rng)
    classes, features = variances.shape
    study.notes.append("The vectors are generated, not measured.")
    return Truth(
        list(vectors),
        list(labels),
        names=[str(number + 1) for number in range(classes)],
        feature_names=[f"feature {number + 1}" for number in range(features)],
        centres=centres,
        origin=np.zeros(features),
        unit=np.ones(features),
        variances=variances,
    )


def _read(study: Study, source: Source) -> Truth:
    from wsncosim.data.samples import read_samples

    assert source.file is not None
    labelled = source.label is not None
    samples = read_samples(
        source.file, label=source.label, node=source.node, require_label=labelled
    )
    study.notes.extend(samples.notes)
    rows = _rows_by_node(study, source.file, samples.nodes, len(samples.x))
    used = samples.x[np.concatenate(rows)]
    if not len(used):
        raise InputError(f"{source.file}: all its rows belong to excluded nodes.")
    origin, unit = _scaling(used, source.scale)
    vectors = (samples.x - origin) / unit
    if (wild := np.argwhere(np.abs(vectors) > MAX_VALUE)).size:
        row, column = wild[0]
        raise InputError(
            f"{source.file}: {samples.x[row, column]:g} in column {samples.features[column]!r} is "
            "too large to compute with. If it marks a missing value, leave the cell empty."
        )
    names, labels = _numbered(samples.y, source, len(vectors))
    medians = None
    if 0 < len(names) <= MAX_CLASSES:
        medians = np.array([[np.median(vectors[labels == k], axis=0) for k in range(len(names))]])
    own_vectors: list[Floats] = [vectors[own] for own in rows]
    own_labels = [labels[own] for own in rows]
    return Truth(own_vectors, own_labels, names, samples.features, medians, origin, unit)


def _scaling(vectors: Floats, scale: str) -> tuple[Floats, Floats]:
    """Return an origin and a unit in which features spread by about 1, as the paper's do."""
    features = vectors.shape[1]
    if scale == "none":
        return np.zeros(features), np.ones(features)
    origin = np.median(vectors, axis=0)
    deviations = [column[column > 0] for column in np.abs(vectors - origin).T]
    spreads = np.array([np.median(column) if len(column) else np.nan for column in deviations])
    common = 1.0 if np.isnan(spreads).all() else float(np.nanmedian(spreads))
    own = np.nan_to_num(spreads, nan=common)
    return origin, own if scale == "feature" else np.full(features, common)


def _numbered(given: Array | None, source: Source, count: int) -> tuple[list[str], Ints]:
    """Return the names of a file's classes, and each row's number among them."""
    names, labels = np.unique([] if given is None else given, return_inverse=True)
    texts = [str(name) for name in names]
    wanted = "outlier" if source.outlier_label is None else str(source.outlier_label)
    stray = np.array([text.casefold() == wanted.casefold() for text in texts], dtype=bool)
    if source.outlier_label is not None and not stray.any():
        raise InputError(f"{source.file}: no row has the data.outlier_label {wanted!r}.")
    if given is None:
        return [], np.zeros(count, dtype=np.int64)
    numbers = np.where(stray, OUTLIER, np.cumsum(~stray) - 1)
    return [text for text, out in zip(texts, stray, strict=True) if not out], numbers[labels]


def _rows_by_node(study: Study, file: str, owners: list[NodeId] | None, count: int) -> list[Ints]:
    """Return the rows of each node of the network, in the file's order."""
    ids, settings = study.network.ids, study.scenario.network
    if owners is None:
        study.notes.append("The file has no node column, so its rows are dealt out in turn.")
        return [np.arange(first, count, len(ids)) for first in range(len(ids))]
    rows: dict[NodeId, list[int]] = {}
    for row, owner in enumerate(owners):
        rows.setdefault(owner, []).append(row)
    names = [name for name in rows if name not in settings.exclude]
    if unknown := [name for name in names if name not in study.network.index]:
        laid_out = settings.positions is None and study.network.positions is not None
        if not laid_out or len(names) != len(ids):
            raise InputError(
                f"{file}: the network has no node {listing(unknown)}. Give network.positions with "
                f"the file's ids, or a layout of network.nodes = {len(names)}."
            )
        study.notes.append(
            f"The file's nodes {listing(names)} are placed on the generated nodes {listing(ids)}."
        )
        ids = names
    if idle := [id_ for id_ in ids if id_ not in rows]:
        study.notes.append(f"Nodes without samples in the file: {listing(idle)}.")
    return [np.array(rows.get(id_, []), dtype=np.int64) for id_ in ids]
