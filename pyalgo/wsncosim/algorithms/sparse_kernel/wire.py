"""Examples and models as payloads, and the sizes of those in closed form."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from wsncosim.algorithms.sparse_kernel.examples import Examples, Expansion
from wsncosim.arrays import Array, Ints
from wsncosim.runtime.payload import varint
from wsncosim.services.loads import Size

Message = tuple[Array, ...]

#: Rounding to 8 bits may move an example by this share of the kernel's width, on average.
_MAX_SHIFT = 0.05
#: Rounding to float16 moves the predictions by less than 0.005 RMS up to this norm of the weights.
_MAX_HALF_NORM = 20.0
_NO_IDS = np.zeros(0, dtype=np.int64)


class Contents(NamedTuple):
    """A model's message. The first keys come with their example; ``wanted`` asks for others."""

    model: Expansion
    fresh: Examples
    wanted: Ints = _NO_IDS


@dataclass(frozen=True)
class Format:
    """The precision of all that is sent. A tag is an example's id, with its class in one bit."""

    features: int
    feature_type: np.dtype[Any]
    tag_type: np.dtype[Any]
    regression: bool

    @classmethod
    def choose(
        cls, examples: int, features: int, sigma: float, *, regression: bool, compact: bool
    ) -> Self:
        """Return float32 throughout or, if ``compact``, the fewest bits that the kernel allows."""
        shift = np.sqrt(features / 12) / sigma
        enough = [t for t in (np.uint8, np.uint16) if shift / np.iinfo(t).max <= _MAX_SHIFT]
        feature_type = enough[0] if compact and enough else np.float32
        tag_type = np.uint16 if examples <= 2**15 else np.uint32
        return cls(features, np.dtype(feature_type), np.dtype(tag_type), regression)

    def rounded(self, examples: Examples) -> Examples:
        """Return examples as a receiver gets them. Their owner works with the same values."""
        return self.unpack_examples(self.pack_examples(examples))

    def weight_type(self, norm: float) -> np.dtype[Any]:
        half = self.feature_type.kind == "u" and norm <= _MAX_HALF_NORM
        return np.dtype(np.float16 if half else np.float32)

    def pack_examples(self, examples: Examples) -> Message:
        return _trimmed(self._tags(examples), *self._values(examples))

    def unpack_examples(self, message: Message) -> Examples:
        return self._examples(*_padded(message, 3))

    def examples_size(self, count: int) -> Size:
        """A tag and d features an example, and its label in regression."""
        return message_size((count, self.tag_type.itemsize), *self._value_parts(count))

    def examples_sizes(self, counts: Iterable[int]) -> tuple[Size | None, ...]:
        """The same for each node. One without examples is silent."""
        return tuple(self.examples_size(count) if count else None for count in counts)

    def pack_model(self, contents: Contents, known: Examples) -> Message:
        """Return the message, with the weights in the type that they have."""
        tags = self._tags(known[known.rows(contents.model.ids)])
        wanted = contents.wanted.astype(self.tag_type)
        return _trimmed(contents.model.weights, tags, *self._values(contents.fresh), wanted)

    def unpack_model(self, message: Message) -> Contents:
        weights, tags, x, y, wanted = _padded(message, 5)
        model = Expansion(tags.astype(np.int64) >> 1, weights)
        fresh = self._examples(tags[: len(x) // self.features], x, y)
        return Contents(model, fresh, wanted.astype(np.int64))

    def model_size(self, keys: int, fresh: int, weight_bytes: int = 4) -> Size:
        """The bias, a weight and a tag a key, and d features for each key that is fresh."""
        tag = self.tag_type.itemsize
        return message_size((keys + 1, weight_bytes), (keys, tag), *self._value_parts(fresh))

    @property
    def _levels(self) -> int:
        return int(np.iinfo(self.feature_type).max) if self.feature_type.kind == "u" else 1

    def _tags(self, examples: Examples) -> Array:
        return (examples.ids << 1 | (examples.y > 0)).astype(self.tag_type)

    def _values(self, examples: Examples) -> tuple[Array, Array]:
        x = examples.x if self._levels == 1 else np.rint(examples.x * self._levels)
        y = examples.y if self.regression else examples.y[:0]
        return x.astype(self.feature_type).ravel(), y.astype(np.float32)

    def _value_parts(self, count: int) -> list[tuple[int, int]]:
        return [(count * self.features, self.feature_type.itemsize), (count * self.regression, 4)]

    def _examples(self, tags: Array, x: Array, y: Array) -> Examples:
        tags = tags.astype(np.int64)
        features = x.astype(float).reshape(len(tags), self.features) / self._levels
        return Examples(tags >> 1, features, y.astype(float) if len(y) else (tags & 1) * 2.0 - 1)


def message_size(*parts: tuple[int, int]) -> Size:
    """Return the size of a tuple of vectors, each given by its length and its bytes per value."""
    last = max((number for number, (length, _) in enumerate(parts) if length), default=0)
    sizes = [1 + length * width for length, width in parts[: last + 1]]
    return Size(1 + sum(len(varint(size)) + size for size in sizes), sum(n for n, _ in parts))


def _trimmed(*parts: Array) -> Message:
    """Leave out the empty parts at the end."""
    while len(parts) > 1 and not len(parts[-1]):
        parts = parts[:-1]
    return parts


def _padded(message: Message, length: int) -> Message:
    return message + (_NO_IDS,) * (length - len(message))
