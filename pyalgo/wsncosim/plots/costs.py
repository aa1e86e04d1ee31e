"""Where the joules and the frames went."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.patches import Patch

from wsncosim import analysis
from wsncosim.analysis.comparison import run_names
from wsncosim.analysis.wording import percent, quantity
from wsncosim.labels import Fate
from wsncosim.plots import style
from wsncosim.plots.style import drawing, label_point, legend, plain, plain_ticks
from wsncosim.traces.run import Run

CAUSE_COLORS = {
    "payload": style.BLACK,
    "header": style.BLUE,
    "ack": style.SKY,
    "backoff": style.GREEN,
    "overhearing": style.PINK,
    "idle": style.ORANGE,
    "wake": style.YELLOW,
    "strobe": "#a33a86",
    "check": "#c9b458",
    "idle_cell": "#e8c8a0",
    "scan": "#5c6b2e",
    "retry": style.RED,
    "control": "#1b6f6a",
    "upkeep": "#7b5ea7",
    "setup": "#8c6d4f",
    "sleep": style.GREY,
    "processor": "#4d5b8c",
    "computing": "#b2182b",
    "sensing": "#8fbf6a",
    "board": "#6b6b6b",
}
_FATE_COLORS = dict(zip(Fate.words()[1:], [*style.COLORS, "#7b5ea7"], strict=True))
_MAX_NAMED_NODES = 60
_MAX_ROWS = 30


def causes(run: Run, phase: str | None = None, ax: Axes | None = None) -> Axes:
    """Draw the network's joules by cause, after the set-up or in one phase.

    >>> causes(wsncosim.load("traces/v1/collect")).get_xlabel()
    'energy of all nodes (J)'
    """
    sums = analysis.joules_by_cause(run, "phase", phase).sum()
    with drawing(ax, (6.4, 0.7 + 0.21 * max(len(sums), 3))) as ax:
        rows = range(len(sums))
        ax.barh(rows, sums, color=[CAUSE_COLORS[cause] for cause in sums.index])
        for row, joules, share in zip(rows, sums, sums / sums.sum(), strict=True):
            label_point(ax, joules, row, f"{quantity(joules, 'J')}, {percent(share)}")
        ax.set_yticks(rows, [cause.replace("_", " ") for cause in sums.index])
        ax.set(xlabel="energy of all nodes (J)", xlim=(0, 1.3 * max(sums, default=0) or 1))
        ax.invert_yaxis()
        plain_ticks(ax.xaxis)
    return ax


def node_causes(run: Run, phase: str | None = None, ax: Axes | None = None) -> Axes:
    """Draw each node's joules by cause, after the set-up or in one phase, the hungriest first.

    >>> node_causes(wsncosim.load("traces/v1/collect")).get_xlabel()
    'node'
    """
    table = analysis.joules_by_cause(run, "node", phase)
    table = table.loc[table.sum(axis=1).sort_values(ascending=False, kind="stable").index]
    with drawing(ax, (6.4, 3.2)) as ax:
        edges = np.repeat(np.arange(len(table) + 1), 2)[1:-1] + 0.5
        tops = np.repeat(table.cumsum(axis=1).to_numpy(), 2, axis=0).T
        for cause, top, floor in zip(table.columns, tops, [0, *tops], strict=False):
            many = len(table) > style.MAX_VECTOR_MARKS // 3
            ax.fill_between(edges, floor, top, color=CAUSE_COLORS[cause], lw=0, rasterized=many)
        ax.set(xlim=(0.5, max(len(table), 1) + 0.5), ylim=(0, None), ylabel="energy (J)")
        if len(table) <= _MAX_NAMED_NODES:
            for place, id_ in enumerate(table.index, 1):  # far quicker to draw than ticks
                name = ax.text(place, -0.015, plain(id_, 10), rotation=90, size=6, va="top")
                name.set(transform=ax.get_xaxis_transform(), ha="center", in_layout=False)
            longest = max((len(plain(id_, 10)) for id_ in table.index), default=0)
            ax.set_xticks([])
            ax.set_xlabel("node", labelpad=6 + 4 * longest)
        else:
            ax.set_xlabel("nodes, by rank")
            plain_ticks(ax.xaxis)
        plain_ticks(ax.yaxis)
        legend(ax, [(Patch(color=CAUSE_COLORS[cause]), cause) for cause in table.columns[::-1]])
    return ax


def run_causes(runs: Sequence[Run], phase: str | None = None, ax: Axes | None = None) -> Axes:
    """Draw several runs' joules by cause, after the set-up or in one phase.

    >>> runs = [wsncosim.load(f"traces/v1/{name}") for name in ("collect", "failure")]
    >>> run_causes(runs).get_xlabel()
    'energy of all nodes (J)'
    """
    sums = [analysis.joules_by_cause(run, "phase", phase).sum().to_dict() for run in runs]
    table = pd.DataFrame(sums, run_names(runs), list(CAUSE_COLORS), dtype=float).fillna(0.0)
    return _stacked(table, CAUSE_COLORS, "energy of all nodes (J)", ax)


def losses(run: Run, ax: Axes | None = None) -> Axes:
    """Draw the share of frames lost to each cause: by phase or, without full traces, in all.

    >>> losses(wsncosim.load("traces/v1/collect")).get_xlabel()
    'frames that missed an addressee (%)'
    """
    if "frames" in run.tables:
        counts, label = analysis.frame_fates(run), "frames that missed an addressee (%)"
        shown = counts.sum(axis=1).nlargest(_MAX_ROWS).index
        order = run.traffic["phase"].cat.categories
        counts = counts.loc[order.intersection(shown, sort=False).union(shown, sort=False)]
    else:
        counts, label = analysis.link_fates(run).to_frame("all").T, "addressees missed (%)"
    shares = 100 * counts.div(counts.sum(axis=1).clip(lower=1), axis=0)
    return _stacked(shares.drop(columns="delivered"), _FATE_COLORS, label, ax)


def _stacked(table: pd.DataFrame, colours: Mapping[str, str], label: str, ax: Axes | None) -> Axes:
    """Draw a bar for each row, in which each column has its colour."""
    table = table.loc[:, table.sum() > 0]
    height = 0.8 + max(0.3 * len(table), 0.19 * len(table.columns), 0.6)
    with drawing(ax, (6.4, min(height, 40))) as ax:
        rows, ends = np.arange(len(table)), table.cumsum(axis=1)
        for name in table.columns:
            bars = [
                [(x, row + y) for x, y in ((a, -0.35), (b, -0.35), (b, 0.35), (a, 0.35))]
                for row, a, b in zip(rows, ends[name] - table[name], ends[name], strict=True)
            ]
            ax.add_collection(PolyCollection(bars, facecolors=colours[name]))
        ax.set_yticks(rows, [plain(name, 30) for name in table.index])
        longest = max(table.sum(axis=1), default=0) or 1
        ax.set(xlabel=label, xlim=(0, 1.03 * longest), ylim=(max(len(table), 1) - 0.4, -0.6))
        plain_ticks(ax.xaxis)
        legend(ax, [(Patch(color=colours[name]), name) for name in table.columns])
    return ax
