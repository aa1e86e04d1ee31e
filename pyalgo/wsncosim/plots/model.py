"""The models against the simulation."""

from collections.abc import Sequence
from itertools import cycle

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from wsncosim import analysis
from wsncosim.analysis.account import LOCAL_OVERHEADS, OVERHEADS, PACKET_PARTS
from wsncosim.analysis.wording import packets
from wsncosim.plots.style import (
    BLACK,
    BLUE,
    COLORS,
    GREEN,
    GREY,
    MAX_VECTOR_MARKS,
    ORANGE,
    drawing,
    label_point,
    legend,
    plain_ticks,
)
from wsncosim.traces.run import Run

_STEPS = {
    "geometric": "model, geometric tree",
    "topology": "topology",
    "unforeseen": "unforeseen",
    "lost": "lost",
    "packets": "packets counted",
    "retries": "retries",
    "strobes": "further strobes",
    "acks": "ACKs",
    "asking": "asking",
    "waiting": "waiting",
    "routing": "routing",
    "upkeep": "upkeep",
    "overheard": "overheard",
    "frames": "frames sent and received",
}


def gap_steps(run: Run, ax: Axes | None = None) -> Axes:
    """Draw the steps from the model's packets to the simulated frames, after the set-up.

    >>> gap_steps(wsncosim.load("traces/v1/collect")).get_xlabel()
    'summed over all nodes'
    """
    sums = analysis.gap_by_phase(run).drop(index="setup", errors="ignore").sum(min_count=1)
    steps = sums[list(_STEPS)].dropna()
    if run.mac == "scheduled":
        steps = steps.drop(list(LOCAL_OVERHEADS))
    elif run.mac != "contikimac":
        steps = steps.drop("strobes")
    parts = steps[steps.index.isin([*PACKET_PARTS, *OVERHEADS])]
    starts = (parts.cumsum() - parts).reindex(steps.index, fill_value=0.0)
    is_level = steps.index.isin(["geometric", "packets", "frames"])
    colours = np.where(is_level, BLUE, np.where(steps < 0, GREEN, ORANGE))
    with drawing(ax, (6.4, 2.9)) as ax:
        ax.barh(range(len(steps)), steps, left=starts, color=colours)
        for row, (count, start, level) in enumerate(zip(steps, starts, is_level, strict=True)):
            sign = "+" if count > 0.05 and not level else ""
            label_point(ax, max(start, start + count), row, sign + packets(count))
        ax.set_yticks(range(len(steps)), [_STEPS[name] for name in steps.index])
        ax.set_xlim(0, 1.25 * max([1, *(starts + steps)]))
        ax.set(xlabel="summed over all nodes")
        ax.invert_yaxis()
        plain_ticks(ax.xaxis)
    return ax


def packet_loads(run: Run, ax: Axes | None = None) -> Axes:
    """Draw each node's packets and frames against the model's packets, in the modelled phases.

    >>> packet_loads(wsncosim.load("traces/v1/collect")).get_xlabel()
    "packets by the model, on the run's own tree"
    """
    nodes = analysis.gap(run).dropna(subset="geometric").drop(columns="phase").groupby("node").sum()
    series = nodes[["frames", "packets"]].set_axis([_STEPS["frames"], _STEPS["packets"]], axis=1)
    with drawing(ax, (6.4, 3.0)) as ax:
        _against(ax, nodes["geometric"] + nodes["topology"], series, "linear")
        ax.set(xlabel="packets by the model, on the run's own tree", ylabel="simulated")
    return ax


def energy_models(
    run: Run, fitted: analysis.PacketModel | None = None, ax: Axes | None = None
) -> Axes:
    """Draw each model's joules for each node against the trace's.

    >>> energy_models(wsncosim.load("traces/v1/collect")).get_xlabel()
    'energy in the trace, after set-up (J)'
    """
    table = analysis.predictions(run, fitted).query("measured > 0")
    models = table.drop(columns="measured")
    with drawing(ax, (6.4, 3.2)) as ax:
        scale = "log" if (models > 0).any(axis=None) else "linear"
        _against(ax, table["measured"], models.where(models > 0), scale)
        ax.set(xlabel="energy in the trace, after set-up (J)", ylabel="energy by the model (J)")
    return ax


def _against(ax: Axes, across: "pd.Series[float]", series: pd.DataFrame, scale: str) -> None:
    """Draw a point for each node and series, and the line on which the two would be equal."""
    many = len(across) > MAX_VECTOR_MARKS // 3
    size = 2 if many else 4
    entries = [
        (ax.plot(across, values, mark, color=colour, ms=size, mfc="none", rasterized=many)[0], name)
        for (name, values), mark, colour in zip(series.items(), cycle("os^D"), cycle(COLORS))
    ]
    ends = [0.9 * across.min(), 1.1 * across.max()]
    entries.append((ax.plot(ends, ends, color=GREY, lw=1, zorder=0)[0], "equal"))
    ax.set(xscale=scale, yscale=scale)
    legend(ax, entries)
    plain_ticks(ax.xaxis)
    plain_ticks(ax.yaxis)


def pca_costs(runs: Sequence[Run], ax: Axes | None = None) -> Axes:
    """Draw aggregation's joules as a share of raw collection's, by the number of components.

    >>> small = {"radio.backend": "ideal", "network.nodes": 9, "algorithm.epochs": 2}
    >>> small |= {"algorithm.train_epochs": 30}
    >>> runs = [wsncosim.run(name, overrides=small) for name in ("collect", "pca-aggregation")]
    >>> pca_costs(runs).get_xlabel()
    'components'
    """
    costs, formula = analysis.pca_costs(runs), analysis.pca_formula(runs[0]).iloc[:, 0]
    with drawing(ax) as ax:
        entries = [(ax.axhline(1, color=BLACK, lw=1), "raw collection")]
        for (name, shares), colour in zip((costs / costs.loc[0]).items(), COLORS, strict=False):
            entries.append((ax.plot(shares.iloc[1:], "o-", color=colour)[0], str(name)))
            limit = ax.axvline(formula[str(name)], color=colour, ls=":")
            entries.append((limit, "its break-even by formula"))
        ax.set(xlabel="components", ylabel="energy beyond sleep, relative", ylim=(0, None))
        ax.locator_params("x", integer=True)
        legend(ax, entries)
    return ax
