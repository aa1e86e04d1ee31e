"""The arithmetic of a battery's life, for a run's metrics and for later analysis alike."""

import numpy as np

from wsncosim.arrays import Array, Floats, Ints


def steady_shares(nodes: Ints, seconds: Floats, recurring: Array, upkeep: Array) -> Floats:
    """Return how much of each row of time would go on for ever.

    That is all of a ``recurring`` row, and of one of ``upkeep`` the part that falls in their time.
    """
    part, whole = (np.bincount(nodes, seconds * rows) for rows in (recurring, ~upkeep))
    share = np.divide(part, whole, out=np.zeros(len(part)), where=whole > 0)
    return np.where(upkeep, share[nodes], recurring)


def seconds_to_empty(
    left_j: Floats, once: tuple[Floats, Floats], steady: tuple[Floats, Floats], gain_w: Floats
) -> Floats:
    """Return each battery's life, which is infinite if it gains more than it gives.

    ``once`` and ``steady`` are the seconds and joules of the one-off and the recurring phases.
    ``gain_w`` is the mean harvest less the self-discharge.
    """
    (once_s, once_j), (steady_s, steady_j) = once, steady
    once_j, steady_j = once_j - gain_w * once_s, steady_j - gain_w * steady_s
    with np.errstate(divide="ignore", invalid="ignore"):
        later = np.where(steady_j > 0, once_s + (left_j - once_j) * steady_s / steady_j, np.inf)
        # A battery may run down before the recurring phases begin.
        sooner = np.nan_to_num(left_j * once_s / once_j)
    return np.where((left_j > once_j) & (steady_s > 0), later, sooner)
