"""The network, coloured by energy."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import Normalize
from matplotlib.lines import Line2D

from wsncosim.analysis.lifetime import usage
from wsncosim.arrays import Floats, Ints
from wsncosim.plots.style import (
    GREY,
    MAX_VECTOR_MARKS,
    RED,
    drawing,
    label_point,
    plain,
    plain_ticks,
)
from wsncosim.traces.run import Run

_ENERGY = "energy after set-up (J)"
_MAX_LABELS = 64
_LABEL_SHARE = 0.03
_MAX_EDGES = 30_000


def network(run: Run, ax: Axes | None = None) -> Axes:
    """Draw the tree, or without one the graph, with each node's joules after the set-up.

    The root is a square, and a node that died is crossed out. Nodes in a row stand as high as
    their energy.

    >>> network(wsncosim.load("traces/v1/collect")).get_xlabel()
    'x (m)'
    """
    nodes, ids = run.nodes, pd.Index(run.nodes["node"])
    joules = usage(run)["energy_j"].to_numpy()
    has_tree, placed = nodes["depth"].notna().any(), bool(nodes["x_m"].notna().all())
    places, edges = places_and_edges(run)
    in_a_row = placed and len(nodes) > 1 and nodes["y_m"].nunique() == 1
    if in_a_row:  # where edges and labels would hide each other
        places = np.column_stack([nodes["x_m"], joules])
    area = float(np.clip(9000 / len(nodes), 2, 70))
    with drawing(ax, (6.4, 4.4)) as ax:
        if len(edges) <= _MAX_EDGES:
            lines = LineCollection(list(places[edges]), colors=GREY, linewidths=0.7, zorder=1)
            lines.set_rasterized(len(edges) > MAX_VECTOR_MARKS)
            ax.add_collection(lines)
        colours = Normalize(
            *(joules.min(), joules.max()) if _varies(joules) else (0, joules.max() or 1)
        )
        is_root = (ids.astype(str) == str(run.summary["root"])) & has_tree
        for chosen, marker, size in ((~is_root, "o", area), (is_root, "s", max(area * 1.3, 30))):
            x, y = places[chosen].T
            dots = ax.scatter(x, y, size, joules[chosen], marker=marker, norm=colours, zorder=2)
            dots.set_rasterized(len(nodes) > MAX_VECTOR_MARKS)
        dead = places[nodes["died_s"].notna()]
        ax.add_line(Line2D(*dead.T, ls="", marker="x", ms=1.2 * area**0.5, color=RED, zorder=3))
        bar = ax.figure.colorbar(dots, ax=ax, label=_ENERGY, aspect=30)
        plain_ticks(bar.ax.yaxis)
        for node in _labelled(places, joules):
            label_point(ax, places[node, 0], places[node, 1], plain(ids[node], 14), raised=True)
        ax.margins(0.08)
        if in_a_row:
            ax.set_ylim(0, 1.1 * joules.max() or 1)
        if placed:
            ax.set_aspect("auto" if in_a_row else "equal", adjustable="datalim")
            ax.set(xlabel="x (m)", ylabel=_ENERGY if in_a_row else "y (m)")
            plain_ticks(ax.xaxis)
            plain_ticks(ax.yaxis)
        else:
            ax.set_axis_off()
    return ax


def places_and_edges(run: Run) -> tuple[Floats, Ints]:
    """Return where to draw each node, and the main tree's or else the graph's pairs of nodes."""
    nodes, ids = run.nodes, pd.Index(run.nodes["node"])
    has_tree = nodes["depth"].notna().any()
    ends = nodes[["node", "parent"]] if has_tree else run.neighbors
    edges = np.column_stack([ids.get_indexer(pd.Index(column)) for _, column in ends.items()])
    edges = edges[(edges[:, 1] >= 0) if has_tree else (edges[:, 0] < edges[:, 1])]
    placed = nodes["x_m"].notna().all()
    return nodes[["x_m", "y_m"]].to_numpy() if placed else _invented_places(nodes, edges), edges


def _labelled(places: Floats, joules: Floats) -> list[int]:
    """Choose nodes to name, the hungriest first, such that the names do not cover each other."""
    spans = np.ptp(places, axis=0)
    spread = places / np.where(spans > 0, spans, 1)
    chosen: list[int] = []
    for node in np.argsort(-joules, kind="stable")[
        : _MAX_LABELS if len(joules) <= _MAX_LABELS else 5
    ]:
        if not (np.abs(spread[chosen] - spread[node]) < _LABEL_SHARE).all(axis=1).any():
            chosen.append(int(node))
    return chosen


def _varies(joules: Floats) -> bool:
    return bool(np.ptp(joules) > 1e-6 * joules.max())


def _invented_places(nodes: pd.DataFrame, edges: Ints) -> Floats:
    """Without positions: a row for each depth with children under parents, or else a circle."""
    if nodes["depth"].isna().all():
        angles = np.linspace(0, 2 * np.pi, len(nodes), endpoint=False)
        return np.column_stack([np.cos(angles), np.sin(angles)])
    depths = nodes["depth"].fillna(nodes["depth"].max() + 1).to_numpy(dtype=int)
    parents, across = np.zeros(len(nodes), dtype=int), np.zeros(len(nodes))
    parents[edges[:, 0]] = edges[:, 1]
    for depth in np.unique(depths):
        level = np.flatnonzero(depths == depth)
        level = level[np.argsort(across[parents[level]], kind="stable")]
        across[level] = (np.arange(len(level)) + 0.5) / len(level)
    return np.column_stack([across, -depths])
