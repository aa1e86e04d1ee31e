"""The figures of a study: means over seeds, with their 95% intervals."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from wsncosim.analysis.wording import number
from wsncosim.plots.style import BLACK, COLORS, drawing, legend, plain, plain_ticks
from wsncosim.studies.grid import as_text
from wsncosim.studies.statistics import means

_MARKERS = "os^Dv"
_UPRIGHT_LETTERS = 40
#: An axis of positive values is logarithmic if they are spread at least this widely.
_LOG_RATIO = 100
_MOST_WRITTEN_CELLS = 100
_LABELS = {
    "task_energy_j": "energy of all nodes after the set-up (J)",
    "max_task_energy_j": "energy of the hungriest node (J)",
    "awake_energy_j": "energy of the agents' own traffic (J)",
    "energy_j": "energy of all nodes (J)",
    "time_s": "time after the set-up (s)",
    "first_death_s": "first empty battery (s)",
    "mse": "mean squared error",
}
_UNITS = {"s": "s", "j": "J", "m": "m", "w": "W", "mw": "mW", "hz": "Hz", "db": "dB", "dbm": "dBm"}


def label(name: str) -> str:
    """Return a metric or a key as an axis shows it.

    >>> label("network.range_m"), label("duty_cycle")
    ('network range (m)', 'duty cycle')
    """
    *words, last = str(name).replace(".", " ").split("_")
    unit = f"({_UNITS[last]})" if words and last in _UNITS else last
    return plain(_LABELS.get(name, " ".join([*words, unit])))


def _look(series: int) -> dict[str, Any]:
    return {"color": COLORS[series % len(COLORS)], "marker": _MARKERS[series % len(_MARKERS)]}


def _is_wide(values: "pd.Series[float]") -> bool:
    return bool(
        0 < values.min() * _LOG_RATIO <= values.max() and values.median() < values.max() / 4
    )


def plot_means(
    rows: pd.DataFrame, x: str, y: str, by: str | Sequence[str] = (), ax: Axes | None = None
) -> Axes:
    """Draw the mean of column ``y`` against ``x``, with 95% intervals, for each value of ``by``."""
    keys = [by] if isinstance(by, str) else list(by)
    table = means(rows, [*keys, x], [y])
    numeric = table[x].dtype.kind in "iuf"
    places, names = pd.factorize(table[x], use_na_sentinel=False)
    table["place"] = table[x] if numeric else places
    series = list(table.groupby(keys, sort=False, dropna=False)) if keys else [((), table)]
    with drawing(ax) as ax:
        entries = []
        for index, (values, part) in enumerate(series):
            part, look = part.sort_values("place"), _look(index)
            if numeric:
                (line,) = ax.plot(part["place"], part["mean"], **look)
                ax.fill_between(
                    part["place"], part["low"], part["high"], color=look["color"], alpha=0.18, lw=0
                )
            else:
                aside = part["place"] + (index - (len(series) - 1) / 2) * 0.4 / len(series)
                half = part["high"] - part["mean"]
                line = ax.errorbar(aside, part["mean"], half, ls="none", capsize=2, **look).lines[0]
            entries.append((line, ", ".join(map(str, values))))
        if not numeric:
            labels = [plain(name, 30) for name in names]
            ax.set_xticks(np.arange(len(names)), labels)
            if len("".join(labels)) > _UPRIGHT_LETTERS:
                ax.set_xticklabels(labels, rotation=30, ha="right")
            ax.set_xlim(-0.5, len(names) - 0.5)
        elif _is_wide(table[x]):
            ax.set_xscale("log")
        ax.set(xlabel=label(x), ylabel=label(y))
        ax.grid(axis="y")
        legend(ax, entries if keys else [])
        if keys and (box := ax.get_legend()):
            box.set_title(plain(", ".join(keys), 40))
    return ax


def plot_curves(rows: pd.DataFrame, x: str, y: str, ax: Axes | None = None) -> Axes:
    """Draw the mean of ``y`` against that of ``x``, ``step`` by step, for each ``setting``.

    A curve has a 95% band. A setting with one step is a point, with both intervals.
    """
    table = means(rows, ["setting", "step"], [x, y])
    with drawing(ax) as ax:
        entries = []
        for index, (name, part) in enumerate(table.groupby("setting", sort=False)):
            across, up = (part[part["metric"] == metric] for metric in (x, y))
            look = _look(index)
            entries.append((ax.plot(across["mean"], up["mean"], markevery=[-1], **look)[0], name))
            if len(up) > 1:
                ax.fill_between(
                    across["mean"], up["low"], up["high"], color=look["color"], alpha=0.18, lw=0
                )
            else:
                ax.vlines(across["mean"], up["low"], up["high"], color=look["color"], lw=1)
                ax.hlines(up["mean"], across["low"], across["high"], color=look["color"], lw=1)
        for axis, metric in (("x", x), ("y", y)):
            wide = _is_wide(table["mean"][table["metric"] == metric])
            ax.set(**{f"{axis}label": label(metric), f"{axis}scale": "log" if wide else "linear"})
        ax.grid()
        plain_ticks(ax.xaxis)
        plain_ticks(ax.yaxis)
        legend(ax, entries[: len(COLORS) * 2] if len(entries) > 1 else [])
    return ax


def plot_front(ax: Axes, best: pd.DataFrame, x: str, y: str) -> None:
    """Ring and join the settings that no other beats."""
    ax.plot(best[x], best[y], "o:", color=BLACK, mfc="none", ms=11, lw=1, drawstyle="steps-post")


def plot_heat_map(rows: pd.DataFrame, x: str, y: str, metric: str, ax: Axes | None = None) -> Axes:
    """Draw the mean of a metric for each pair of values of two keys."""
    table = means(rows, [y, x], [metric])
    (row, down), (column, across) = (pd.factorize(table[k], use_na_sentinel=False) for k in (y, x))
    cells = np.full((len(down), len(across)), np.nan)
    cells[row, column] = table["mean"]
    with drawing(ax) as ax:
        image = ax.imshow(
            cells, cmap="cividis", aspect="auto", origin="lower", interpolation="none"
        )
        plain_ticks(ax.figure.colorbar(image, ax=ax, label=label(metric)).ax.yaxis)
        for axis, values in ((ax.xaxis, across), (ax.yaxis, down)):
            ticks = range(0, len(values), len(values) // 12 + 1)
            axis.set_ticks(ticks, [plain(as_text(values.tolist()[n]), 16) for n in ticks])
        for (j, i), value in np.ndenumerate(
            cells if cells.size <= _MOST_WRITTEN_CELLS else cells[:0]
        ):
            dark = np.ma.filled(image.norm(value), 1) < 0.5
            ax.text(i, j, number(value, 3), ha="center", va="center", color="w" if dark else BLACK)
        ax.set(xlabel=label(x), ylabel=label(y))
    return ax
