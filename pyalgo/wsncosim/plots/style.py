"""The look that all figures share."""

import io
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import IO, Any

import matplotlib as mpl
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator
from matplotlib.transforms import offset_copy

from wsncosim.errors import InputError
from wsncosim.traces.files import whole_file

#: Okabe and Ito's colours, which stay apart for colour-blind readers.
BLUE, ORANGE, GREEN, RED, SKY, PINK, YELLOW, BLACK = COLORS = (
    "#0072b2",
    "#e69f00",
    "#009e73",
    "#d55e00",
    "#56b4e9",
    "#cc79a7",
    "#f0e442",
    "#222222",
)
GREY = "#b8b8b8"
#: Inches: a page's width of text.
SIZE = (6.4, 3.6)
#: More points or patches than this are drawn as an image, even in a vector file.
MAX_VECTOR_MARKS = 1500

_SETTINGS: dict[Any, Any] = {
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "axes.prop_cycle": cycler(color=COLORS),
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 10,
    "font.size": 9,
    "grid.color": "#e6e6e6",
    "legend.frameon": False,
    "legend.handlelength": 1.4,
    "legend.handletextpad": 0.3,
    "legend.labelspacing": 0.3,
    "lines.markersize": 4,
    "pdf.fonttype": 42,
    "ps.fonttype": 42,
    "savefig.dpi": 200,
    "svg.fonttype": "none",
    "svg.hashsalt": "wsncosim",
    "text.usetex": False,
}


@contextmanager
def style() -> Iterator[None]:
    """Apply the shared style, and leave Matplotlib's settings as they were afterwards."""
    with mpl.rc_context(_SETTINGS):
        yield


class _OwnAxes(Axes):
    """Axes that a notebook shows as their figure, although pyplot does not know it."""

    def _repr_png_(self) -> tuple[bytes, dict[str, int]]:
        picture = io.BytesIO()
        save(self, picture, "png")
        return picture.getvalue(), {"width": round(self.figure.bbox.width)}


@contextmanager
def drawing(ax: Axes | None = None, size: tuple[float, float] = SIZE) -> Iterator[Axes]:
    """Yield ``ax``, or else the axes of a new figure that pyplot does not know, in the style.

    ``size`` is in inches.

    >>> with drawing(size=(4, 3)) as ax:
    ...     _ = ax.plot([1, 2])
    >>> ax.figure.get_size_inches().tolist()
    [4.0, 3.0]
    """
    with style():
        yield ax or Figure(figsize=size, layout="constrained").add_subplot(axes_class=_OwnAxes)


def plain(text: object, most: int = 60) -> str:
    """Return a user's text such that Matplotlib draws it as written, on one short line.

    >>> plain("a rather long name", most=10)
    'a rather …'
    """
    line = "".join(letter if letter.isprintable() else " " for letter in str(text))
    return (line if len(line) <= most else f"{line[: most - 1]}…").replace("$", r"\$")


def legend(ax: Axes, entries: Iterable[tuple[Artist, object]], *, above: bool = False) -> None:
    """Put a legend right of or above the axes, where it hides nothing. Its labels stay text.

    Each of the ``entries`` is what was drawn, with its label.

    >>> with drawing() as ax:
    ...     legend(ax, [(ax.plot([1, 2])[0], "ours")])
    >>> ax.get_legend().get_texts()[0].get_text()
    ' ours'
    """
    if pairs := list(entries):
        # Matplotlib drops a label that begins with an underscore.
        labels = [f" {plain(label, 36)}" for _, label in pairs]
        handles = [handle for handle, _ in pairs]
        if above:
            ax.legend(handles, labels, loc="lower left", bbox_to_anchor=(0, 1), ncols=3)
        else:
            ax.legend(handles, labels, loc="upper left", bbox_to_anchor=(1, 1))


def label_point(ax: Axes, x: float, y: float, text: str, *, raised: bool = False) -> None:
    """Write a short text just right of a point."""
    shift = offset_copy(ax.transData, ax.figure.figure, 3 + raised, 5 * raised, "points")
    label = ax.text(x, y, text, size=8 - raised, va="center", transform=shift)
    label.set_in_layout(False)


def plain_ticks(axis: Axis) -> None:
    """Give a linear or logarithmic axis a few ticks, written as ordinary numbers."""
    low, high = sorted(axis.get_view_interval())
    if axis.get_scale() == "log" and high > 5 * low:
        steps = (1.0,) if high > 100 * low else (1.0, 2.0, 5.0)
        axis.set_major_locator(LogLocator(subs=steps, numticks=8))
    else:
        axis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
    axis.set_minor_locator(NullLocator())
    noise = 1e-12 * (high - low) if axis.get_scale() == "linear" else 0
    axis.set_major_formatter(lambda value, _: f"{value if abs(value) > noise else 0:,.10g}")


def save(picture: Axes | Figure, target: str | Path | IO[bytes], format: str | None = None) -> None:
    """Write a figure with its text as text, and no date. The default format is the suffix's.

    ``picture`` is a figure or its axes, and ``target`` a path or an open file.

    >>> from wsncosim import plots
    >>> save(plots.network(wsncosim.load("traces/v1/collect")), "tree.pdf")
    >>> Path("tree.pdf").read_bytes()[:4]
    b'%PDF'
    """
    figure = picture.figure if isinstance(picture, Axes) else picture
    assert isinstance(figure, Figure)
    kind = format or Path(str(target)).suffix[1:].lower()
    if kind not in figure.canvas.get_supported_filetypes():
        raise InputError(f"{target}: '{kind}' is no figure format. Use pdf, svg or png.")
    undated = {"pdf": {"CreationDate": None}, "svg": {"Date": None}}.get(kind)
    with style(), warnings.catch_warnings():
        if kind == "svg":  # the viewer's fonts draw the text
            warnings.filterwarnings("ignore", "Glyph .* missing from")
        picture_bytes = io.BytesIO()
        figure.savefig(picture_bytes, format=kind, metadata=undated)
    with whole_file(target) if isinstance(target, str | Path) else nullcontext(target) as file:
        file.write(picture_bytes.getvalue())
