"""Node ids, in the one form that every file and scenario shares."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from decimal import Decimal

from wsncosim.errors import InputError

NodeId = int | str

# An exponent counts only after a point or with a sign: "12e4" is a hexadecimal address.
_NUMBER = re.compile(r"[+-]?\d+(\.\d*([eE][+-]?\d{1,2})?|[eE][+-]\d{1,2})?")


def node_id(value: object) -> NodeId:
    """Return an id's canonical form: an int for a whole number however it is spelt, else text.

    16, "16", "16.0" and "016" are one node, because a spreadsheet turns each into the others.
    Text keeps its letter case. Numbers beyond 64 bits stay text.
    """
    text = unicodedata.normalize("NFC", str(value)).strip()
    if not text or value is None:
        raise InputError("A node id is empty.")
    if _NUMBER.fullmatch(text):
        number = Decimal(text)
        if -(2**63) <= number < 2**63 and number == int(number):
            return int(number)
    return text


def listing(items: Sequence[object], most: int = 12) -> str:
    """Return the first few items, for a message."""
    shown = ", ".join(str(item) for item in items[:most])
    return shown if len(items) <= most else f"{shown} and {len(items) - most} more"


def matching(written: Iterable[NodeId], own: Iterable[NodeId]) -> dict[NodeId, NodeId]:
    """Return which of the ``own`` ids each one of a log stands for: itself, or its last number.

    >>> matching(["m3-3", "m3-4", "gate"], [3, "gate"])
    {'m3-3': 3, 'gate': 'gate'}
    """
    known, given = {node_id(id_): id_ for id_ in own}, list(dict.fromkeys(written))
    numbers = [re.split("[-_]", str(id_))[-1] for id_ in given]
    plain = [
        id_ if id_ in known or numbers.count(number) > 1 or not number else node_id(number)
        for id_, number in zip(given, numbers, strict=True)
    ]
    return {id_: known[key] for id_, key in zip(given, plain, strict=True) if key in known}
