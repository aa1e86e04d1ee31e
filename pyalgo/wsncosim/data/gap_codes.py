"""Finds the numbers that loggers write in place of a reading, such as -9999."""

import re

import numpy as np

from wsncosim.arrays import Floats

#: Nines and eights, the ends of 8, 16 and 32 bits, and the codes of Campbell's loggers, of the
#: DS18B20 and of the UCI air quality set.
_CODE = re.compile(
    r"-?(99+(\.9+)?|888+(\.8+)?|[67]999|3276\.?[78]|327\.6[78]|6553\.?5|655\.35|214748364[78])"
    r"|4294967295|255|85|-(9\.9+|100+|12[78]|200|273(\.15)?)|-?[\d.]+e\+[23]\d"
)
#: Any other whole number is a code if it repeats this many ranges of the readings away from them.
_FAR = 10


def gap_codes(values: Floats) -> Floats:
    """Return the values that stand for no reading.

    A usual code counts if no reading comes halfway to it, so -99 stays among signal strengths.

    >>> gap_codes(np.array([20.5, -200, 21.0, 9999, 19.5])).tolist()
    [-200.0, 9999.0]
    >>> gap_codes(np.array([-70.0, -99, -85])).tolist()
    []
    """
    found, counts = np.unique(values.ravel(order="K"), return_counts=True)
    found, counts = found[np.isfinite(found)], counts[np.isfinite(found)]
    ends = np.union1d(np.arange(len(found))[:3], np.arange(len(found))[-3:])
    usual = [end for end in ends if _CODE.fullmatch(f"{found[end]:.10g}")]
    while usual and len(rest := np.delete(found, usual)):
        near = [end for end in usual if (rest / found[end]).max() > 0.5]
        if not near:
            break
        usual = [end for end in usual if end not in near]
    if len(rest := np.delete(found, usual)) == 0:
        return found[np.abs(found) >= 999]
    times = np.delete(counts, usual)
    others = [
        rest[end]
        for end, readings in ((0, rest[1:]), (-1, rest[:-1]))
        if len(readings) > 10
        and 1 < times[end] < times.sum() / 4
        and _is_apart(rest[end], readings)
    ]
    return np.sort(np.append(found[usual], others))


def _is_apart(value: float, readings: Floats) -> bool:
    if value == -1:  # among readings that cannot be negative, and do not count in whole numbers
        return bool(
            readings.min() > 1
            or (readings.min() >= 0 and (readings % 1).any() and readings.max() > 10)
        )
    distance = np.abs(readings - value).min()
    return bool(value and value % 1 == 0 and distance > _FAR * np.ptp(readings))
