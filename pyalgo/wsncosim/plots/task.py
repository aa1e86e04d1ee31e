"""What was learned, and how well for how many joules."""

from collections.abc import Sequence
from itertools import cycle

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from wsncosim.analysis.account import running_j
from wsncosim.analysis.comparison import is_figure, run_names
from wsncosim.analysis.wording import number
from wsncosim.errors import InputError
from wsncosim.plots.style import (
    BLACK,
    COLORS,
    MAX_VECTOR_MARKS,
    PINK,
    RED,
    drawing,
    legend,
    plain,
    plain_ticks,
)
from wsncosim.traces.run import Run

_MAX_LEGEND = 14


def quality_curve(run: Run) -> pd.DataFrame | None:
    """Return ``energy_j`` and the task's figure: the table ``progress``, or their last values."""
    if "progress" in run.tables:
        table = run.table("progress")
        name = table.columns[-1]
        if "energy_j" in table and name != "energy_j" and table["energy_j"].nunique() > 1:
            curve = table[["energy_j", name]]
            if all(map(pd.api.types.is_numeric_dtype, curve.dtypes)):
                return curve.astype(float)
    metrics, names = run.metrics, run.summary["task_metrics"]
    if names and is_figure(metrics[names[0]]):
        return pd.DataFrame({"energy_j": [running_j(run)], names[0]: [metrics[names[0]]]})
    return None


def quality(runs: Run | Sequence[Run], ax: Axes | None = None) -> Axes:
    """Draw the task's figure against the network's joules, for the runs that share that figure.

    >>> quality(wsncosim.load("traces/v1/collect")).get_xlabel()
    'energy of all nodes after the set-up (J)'
    """
    runs = [runs] if isinstance(runs, Run) else runs
    named = zip(run_names(runs), map(quality_curve, runs), strict=True)
    curves = {name: curve for name, curve in named if curve is not None}
    if not curves:
        raise InputError(f"{runs[0].path}: this run's algorithm has no figure of its task.")
    figure = next(iter(curves.values())).columns[-1]
    curves = {name: curve for name, curve in curves.items() if curve.columns[-1] == figure}
    values = pd.concat(curves.values())[figure]
    with drawing(ax, (6.4, 3.0 if len(values) > 1 else 2.0)) as ax:
        entries = []
        for (name, curve), mark in zip(curves.items(), cycle("os^Dv")):
            marked = slice(None) if len(curve) <= 30 else [-1]
            (line,) = ax.plot(curve["energy_j"], curve[figure], marker=mark, markevery=marked)
            entries.append((line, name))
        if values.min() > 0 and values.max() > 100 * values.min():
            ax.set_yscale("log")
        ax.set(xlabel="energy of all nodes after the set-up (J)", ylabel=plain(figure))
        if len(values) == len(curves):
            ax.set_xlim(left=0)
        ax.grid()
        plain_ticks(ax.xaxis)
        plain_ticks(ax.yaxis)
        if len(values) == 1:
            ax.set_yticks(values.dropna(), list(map(number, values.dropna())))
        if len(runs) > 1:
            legend(ax, entries[:_MAX_LEGEND])
    return ax


def picture(run: Run, index: int = 0, ax: Axes | None = None) -> Axes:
    """Draw one of the pictures that the algorithm stored.

    >>> picture(wsncosim.load("traces/v1/collect")).get_xlabel()
    'hours'
    """
    pictures = run.summary["pictures"]
    if not 0 <= index < len(pictures):
        raise InputError(f"{run.path}: this run has {len(pictures)} pictures, counted from 0.")
    about = pictures[index]
    table = run.table(about["table"])
    many = len(table) > MAX_VECTOR_MARKS
    shaded = bool(table["value"].notna().any())
    looks = zip(cycle((RED, BLACK, PINK) if shaded else COLORS[:6]), cycle("os^Dv"))
    with drawing(ax) as ax:
        entries: list[tuple[Artist, object]] = []
        for name, series in table.groupby("series", sort=False):
            x, y = series["x"], series["y"]
            size = float(np.clip(45 / len(series) ** 0.5, 2, 7))
            if series["value"].notna().any():
                dots = ax.scatter(x, y, 2 * size**2, series["value"], lw=0, rasterized=many)
                bar = ax.figure.colorbar(dots, ax=ax, label=plain(about["value_label"]), aspect=30)
                plain_ticks(bar.ax.yaxis)
                entries.append((Line2D([], [], ls="", marker="o", color=BLACK, mfc="none"), name))
                continue
            colour, mark = next(looks)
            if name in about["lines"]:
                (line,) = ax.plot(x, y, color=colour, lw=1.3, rasterized=many)
            else:
                (line,) = ax.plot(x, y, mark, color=colour, ms=size, mew=0, rasterized=many)
            entries.append((line, name))
        ax.set(xlabel=plain(about["x_label"]), ylabel=plain(about["y_label"]))
        if about["scale"] == "log" and (table["y"] > 0).any():
            ax.set_yscale("log")
        plain_ticks(ax.xaxis)
        plain_ticks(ax.yaxis)
        if len(entries) > 1:
            legend(ax, entries[:_MAX_LEGEND], above=shaded)
    return ax
