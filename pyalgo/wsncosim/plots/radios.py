"""The radios' states over time."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.patches import Patch

from wsncosim.analysis.timeline import awake_between, busy_moment, busy_nodes
from wsncosim.data.ids import NodeId
from wsncosim.plots import style
from wsncosim.plots.style import drawing, legend, plain, plain_ticks
from wsncosim.traces.run import Run

STATE_COLORS = {
    "tx": style.RED,
    "rx": style.BLUE,
    "listen": "#f3cf83",
    "turnaround": style.GREEN,
    "wake": style.GREY,
}
_DEFAULT_NODES = 10


def timeline(
    run: Run,
    nodes: Sequence[NodeId] | None = None,
    start_s: float | None = None,
    duration_s: float = 0.1,
    ax: Axes | None = None,
) -> Axes:
    """Draw some radios' states in a stretch of time; sleep is blank. It needs full traces.

    The default is a busy moment of the busiest node, with the nodes that it hears most from.

    >>> timeline(wsncosim.load("traces/v1/collect")).get_xlabel()
    'time after 30.346 s (ms)'
    """
    nodes = list(nodes or busy_nodes(run, _DEFAULT_NODES))
    start_s = busy_moment(run, nodes[0], duration_s) if start_s is None else start_s
    awake = awake_between(run, nodes, start_s, start_s + duration_s)
    scale, unit = (1000, "ms") if duration_s < 1 else (1, "s")
    with drawing(ax, (6.4, 0.8 + 0.22 * max(len(nodes), 5))) as ax:
        for state, colour in STATE_COLORS.items():
            own = awake[awake["state"] == state]
            left = (own["time_s"].to_numpy(float) - start_s) * scale
            right = left + own["duration_s"].to_numpy(float) * scale
            row = own["node"].map({node: row for row, node in enumerate(nodes)}).to_numpy(float)
            xs, ys = np.array([left, right, right, left]), row + [[-0.38], [-0.38], [0.38], [0.38]]
            boxes = PolyCollection(list(np.stack([xs, ys]).T), facecolors=colour, linewidths=0)
            boxes.set_rasterized(len(awake) > style.MAX_VECTOR_MARKS)
            ax.add_collection(boxes)
        ax.set_yticks(range(len(nodes)), [plain(node, 20) for node in nodes])
        ax.set(xlim=(0, duration_s * scale), ylim=(len(nodes) - 0.4, -0.6), ylabel="node")
        ax.set_xlabel(f"time after {start_s:,.3f} s ({unit})")
        plain_ticks(ax.xaxis)
        legend(ax, [(Patch(color=colour), state) for state, colour in STATE_COLORS.items()])
    return ax
