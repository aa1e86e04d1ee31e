"""Means and paired differences over seeds, with Student's 95% intervals."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import stdtrit


def means(rows: pd.DataFrame, keys: Sequence[str], metrics: Sequence[str]) -> pd.DataFrame:
    """Return ``n``, ``mean``, ``low`` and ``high`` for each setting of ``keys`` and each metric.

    ``n`` counts the runs that have the metric. With fewer than two there is no interval. If a run
    lacks it, there is no mean either: the others would be the runs that went well, or ended early.
    Runs whose ``status`` is "failed" are left out.
    """
    setting, table = _settings(rows, keys)
    groups = rows[list(metrics)].astype(float).groupby(setting)
    n, mean, error = (
        part.to_numpy().ravel() for part in (groups.count(), groups.mean(), groups.sem())
    )
    finished = _finished(rows).groupby(setting).sum().to_numpy()
    mean = np.where(n == finished.repeat(len(metrics)), mean, np.nan)
    half = error * stdtrit(np.maximum(n - 1, 1), 0.975)
    table = table.loc[table.index.repeat(len(metrics))].reset_index(drop=True)
    names = pd.Series(list(metrics) * groups.ngroups, dtype=str)
    return table.assign(metric=names, n=n, mean=mean, low=mean - half, high=mean + half)


def differences(rows: pd.DataFrame, keys: Sequence[str], metrics: Sequence[str]) -> pd.DataFrame:
    """Return the same for each setting minus a baseline, seed by seed.

    For each of ``keys`` in turn, named in ``key``, the baseline is the setting that has that key's
    first value and is otherwise the same. ``n`` counts the seeds for which both have the metric.
    """
    values, finished, parts = rows[list(metrics)].astype(float), _finished(rows), []
    for key in keys:
        pair, _ = _settings(rows, [*(other for other in keys if other != key), "seed"])
        first = (_settings(rows, [key])[0] == 0).to_numpy()
        baseline = values[first].set_axis(pair[first]).reindex(pair).to_numpy()
        both = (
            finished
            & finished[first].set_axis(pair[first]).reindex(pair, fill_value=False).to_numpy()
        )
        rounding = np.isclose(values, baseline, rtol=1e-13, atol=0)
        paired = pd.concat([rows[list(keys)], (values - baseline).mask(rounding, 0.0)], axis=1)
        paired = paired.assign(status=np.where(both, "ok", "failed"))[~first]
        parts.append(means(paired, keys, metrics).assign(key=key))
    columns = ["key", *keys, "metric", "n", "mean", "low", "high"]
    return pd.concat(parts, ignore_index=True)[columns] if parts else pd.DataFrame(columns=columns)


def pareto_front(cost: ArrayLike, error: ArrayLike) -> list[int]:
    """Return the places of the pairs that no other equals in one and beats in the other.

    >>> pareto_front([3, 1, 2, 2, 1], [1, 5, 5, 6, 5])
    [1, 4, 0]
    """
    pairs = np.column_stack([cost, error])
    front: list[int] = []
    for place in np.lexsort(pairs.T[::-1]).tolist():
        if (
            not front
            or pairs[place, 1] < pairs[front[-1], 1]
            or all(pairs[place] == pairs[front[-1]])
        ):
            front.append(place)
    return front


def _finished(rows: pd.DataFrame) -> "pd.Series[bool]":
    return rows["status"] != "failed" if "status" in rows else pd.Series(True, rows.index)


def _settings(rows: pd.DataFrame, keys: Sequence[str]) -> tuple["pd.Series[int]", pd.DataFrame]:
    """Return the number of each row's setting, in the order of appearance, and the settings."""
    if keys:
        number = rows.groupby(list(keys), sort=False, dropna=False).ngroup()
    else:
        number = pd.Series(0, index=rows.index)
    return number, rows.loc[~number.duplicated(), list(keys)].reset_index(drop=True)
