"""A load model as the calls of a phase, so that it covers just those that a run completed."""

from collections import Counter
from collections.abc import Iterable, Iterator
from functools import lru_cache

import numpy as np

from wsncosim.algorithms.interface import Study
from wsncosim.arrays import Ints
from wsncosim.runtime.payload import Payload
from wsncosim.services.loads import Loads, Size

#: A service, and one size for all nodes or one for each. None is silence.
Call = tuple[str, Size | tuple[Size | None, ...] | None]


def load_of(study: Study, loads: Loads, phase: str, calls: Iterable[Call]) -> Ints:
    """Return each node's packets in as many of ``calls``, in their order, as a phase completed."""
    left = Counter({service: n for (name, service), n in study.calls.items() if name == phase})
    load = lru_cache(256)(lambda service, sizes: getattr(loads, service)(sizes) if sizes else 0)
    total = np.zeros(len(study.network), dtype=np.int64)
    for service, sizes in calls if left else ():
        if left[service]:
            left[service] -= 1
            total += load(service, sizes)
        elif not left.total():
            break
    return total


def collects(senders: Iterable[Iterable[tuple[range, Payload]]]) -> Iterator[Call]:
    """Yield the calls of ``collect`` in which each node sends its next message, or None."""
    for messages in zip(*senders, strict=True):
        yield "collect", tuple(None if each is None else Size.of(each) for _, each in messages)
