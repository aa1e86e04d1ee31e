"""Self-contained HTML pages, in which every user's text stays text.

::

    blocks = [heading("Energy"), paragraph("..."), image(ax, "A caption"), table(frame)]
    write_page(path, "A title", blocks)
"""

import base64
import io
from collections.abc import Callable, Iterable, Mapping
from functools import cache
from hashlib import sha256
from importlib.metadata import distribution
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from wsncosim import __version__
from wsncosim.analysis.wording import number
from wsncosim.errors import InputError
from wsncosim.plots.style import save
from wsncosim.traces.files import whole_file

#: Columns of names, whose whole numbers are written without thousands marks.
_IDS = ("node", "parent", "sender", "receiver", "seed")
_BOKEH = ("bokeh", "bokeh-api")


@cache
def environment() -> jinja2.Environment:
    """Return the templates. A page of another form can extend ``base.html``."""
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("wsncosim.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.globals["version"] = __version__
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    return templates


def _block(macro: str, *values: Any) -> Markup:
    return Markup(getattr(environment().get_template("blocks.html").module, macro)(*values))


def heading(text: str) -> Markup:
    return _block("heading", text)


def paragraph(*sentences: str) -> Markup:
    return _block("paragraph", sentences)


def bullets(items: Iterable[str], *, lead: bool = False) -> Markup:
    """Return a list; with ``lead``, set off as the page's main finding."""
    return _block("bullets", list(items), lead)


def folded(title: str, *blocks: Markup) -> Markup:
    """Return blocks that are hidden until their title is clicked."""
    return _block("folded", title, blocks)


def image(picture: Axes | Figure, caption: str) -> Markup:
    """Return a figure as an inline image."""
    drawn = io.BytesIO()
    save(picture, drawn, "svg")
    return _block("image", base64.b64encode(drawn.getvalue()).decode(), caption)


def table(
    frame: pd.DataFrame,
    formats: Mapping[str, Callable[[Any], str]] | None = None,
    most: int = 200,
) -> Markup:
    """Return the first rows of a table's columns. ``formats`` say how to write some of them."""
    writers = {**dict.fromkeys(_IDS, str), **(formats or {})}
    columns = [
        [number(None) if cell is None else writers.get(str(name), number)(cell) for cell in cells]
        for name, cells in frame.head(most).astype(object).where(frame.notna(), None).items()
    ]
    numeric = [pd.api.types.is_numeric_dtype(kind) for kind in frame.dtypes]
    rows = zip(*columns, strict=True)
    return _block("table", list(frame.columns), numeric, rows, max(len(frame) - most, 0))


def replay(data: Mapping[str, Any]) -> Markup:
    """Return the replay, which stays hidden until ``replay_scripts`` have run."""
    return Markup(environment().get_template("replay.html").render(data=data))


def replay_scripts() -> list[str]:
    """Return the installed BokehJS and our own script. Importing Bokeh would take a second."""
    bokeh = distribution("bokeh")
    paths = [
        Path(str(bokeh.locate_file(f"bokeh/server/static/js/{name}.min.js"))) for name in _BOKEH
    ]
    paths.append(Path(__file__).parent / "templates" / "replay.js")
    return [path.read_text(encoding="utf-8") for path in paths]


def write_page(
    path: str | Path,
    title: str,
    blocks: Iterable[str],
    subtitle: str = "",
    scripts: Iterable[str] = (),
) -> Path:
    """Write a page. A block that none of the functions here made is shown as text.

    A browser will run the ``scripts``, and no others.
    """
    allowed = {base64.b64encode(sha256(own.encode()).digest()).decode(): own for own in scripts}
    template = environment().get_template("base.html")
    html = template.render(title=title, subtitle=subtitle, blocks=blocks, scripts=allowed)
    with whole_file(path) as file:
        file.write(html.encode(errors="replace"))
    return Path(path)


def checked_target(path: str | Path) -> Path:
    """Return where a page may go: a new file, or one that holds an earlier page of ours."""
    target = Path(path)
    try:
        if target.exists():
            with target.open("rb") as file:
                start = file.read(1000)
            if start and b'name="generator" content="wsncosim' not in start:
                raise InputError(f"{path}: this file is no report, so it is kept. Name another.")
        target.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"{path}: it cannot be written: {error.strerror}.") from None
    return target
