"""Numbers as they are written in sentences and tables."""

import math
from collections.abc import Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd

MISSING = "\N{EN DASH}"
#: What each cause of ``analysis.CAUSES`` is called in a sentence.
CAUSE_WORDS = {
    "payload": "payload",
    "header": "headers",
    "ack": "acknowledgements",
    "backoff": "waiting for the channel",
    "overhearing": "overhearing",
    "idle": "idle listening",
    "wake": "waking",
    "strobe": "strobing",
    "check": "channel checks",
    "idle_cell": "idle cells",
    "scan": "scanning",
    "retry": "retries",
    "control": "asking and waiting",
    "upkeep": "network upkeep",
    "sleep": "sleep",
    "processor": "the processor beside the radio",
    "computing": "computing",
    "sensing": "sensing",
    "board": "the board",
}
_PREFIXES = ((1.0, ""), (1e-3, "m"), (1e-6, "\N{MICRO SIGN}"), (1e-9, "n"))


def number(value: Any, digits: int = 4) -> str:
    """Return a number to a few significant digits, a dash for none, and anything else as it is."""
    if pd.api.types.is_scalar(value) and pd.isna(value):
        return MISSING
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if isinstance(value, list | tuple | np.ndarray):
        return f"[{', '.join(number(part, digits) for part in value)}]"
    if isinstance(value, dict):
        known = [f"{key} = {number(own, digits)}" for key, own in value.items() if own is not None]
        return f"{{{', '.join(known)}}}"
    if not isinstance(value, Real):
        return str(value)
    if isinstance(value, Integral):
        return f"{int(value):,}"
    if 10**digits - 0.5 <= abs(float(value)) < 1e15:
        return f"{value:,.0f}"
    return f"{value:,.{digits}g}"


def packets(count: float) -> str:
    """Return a count that may have a fraction, as a model weighed over several trees has."""
    return f"{round(count, 1) + 0:,.1f}".removesuffix(".0")


def quantity(value: float, unit: str) -> str:
    """Return a value to three digits with a prefixed unit, as in "1.25 mJ"."""
    if not math.isfinite(value):
        return MISSING
    rounded = abs(float(f"{value:.3g}"))
    scale, prefix = next((pair for pair in _PREFIXES if rounded >= pair[0]), _PREFIXES[0])
    return f"{number(value / scale, 3)} {prefix}{unit}"


def percent(share: float, *, signed: bool = False) -> str:
    """Return a share, with enough digits that only none reads as 0% and only all as 100%."""
    if not math.isfinite(share):
        return MISSING
    share = round(share, 12) + 0.0
    margin = min(abs(share), abs(1 - abs(share)))
    places = max(0, 1 - math.floor(math.log10(100 * margin))) if margin else 0
    return f"{share:{'+' if signed else ''},.{places}%}"


def counted(count: float, noun: str) -> str:
    """Return a count with its noun, as in "1 node" or "1,000 nodes"."""
    return f"{count:,.0f} {noun}{'' if count == 1 else 's'}"


def duration(seconds: float) -> str:
    """Return a time in the unit that suits it."""
    for unit, length in (("years", 365.25 * 86_400), ("days", 86_400), ("hours", 3600)):
        if seconds >= 2 * length and math.isfinite(seconds):
            return f"{number(seconds / length, 3)} {unit}"
    return "for ever" if seconds == math.inf else quantity(seconds, "s")


def listed(items: Sequence[str]) -> str:
    """Return items as in "a, b and c"."""
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def largest_causes(joules: "pd.Series[float]") -> str:
    """Name the three largest causes with their shares, and the payload in any case."""
    shares = joules[joules > 0] / joules.sum()
    named = shares[shares.index.isin([*shares.nlargest(3).index, "payload"])]
    return listed([f"{name} ({percent(share)})" for name, share in named.nlargest(4).items()])
