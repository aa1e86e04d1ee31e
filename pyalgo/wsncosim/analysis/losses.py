"""What became of the frames."""

from collections.abc import Sequence

import pandas as pd
import pyarrow.compute as pc

from wsncosim.labels import Fate
from wsncosim.traces.parquet import batches
from wsncosim.traces.run import Run


def frame_fates(run: Run, by: str | Sequence[str] = "phase") -> pd.DataFrame:
    """Count the frames of each fate, by other columns of ``frames``. It needs full traces.

    A broadcast counts once, and as delivered only if all its addressees got it. A train of
    strobes counts once too.

    >>> run = wsncosim.load("traces/v1/collect")
    >>> frame_fates(run, "kind")["delivered"].to_dict()
    {'beacon': 85, 'join': 5, 'ack': 28, 'join reply': 5, 'data': 19}
    """
    keys = [by] if isinstance(by, str) else list(by)
    pieces = [
        batch.filter(pc.field("kind") != "strobe")
        .group_by([*keys, "fate"], use_threads=False)
        .aggregate([([], "count_all")])
        for batch in batches(run.file("frames"), list({*keys, "fate", "kind"}))
    ]
    counts = pd.DataFrame(
        [row for piece in pieces for row in piece.to_pylist()],
        columns=[*keys, "fate", "count_all"],
        dtype=object,
    )
    sums = counts.groupby([*keys, "fate"], dropna=False, sort=False)["count_all"].sum()
    wide = sums.unstack("fate", fill_value=0)
    return wide.reindex(columns=Fate.words(), fill_value=0).astype("int64")


def link_fates(run: Run) -> "pd.Series[int]":
    """Count each fate over the whole run, a broadcast once for each addressee. Any run has this.

    >>> run = wsncosim.load("traces/v1/collect")
    >>> int(link_fates(run)["delivered"])
    408
    """
    return fates_by_link(run.links).sum()


def fates_by_link(links: pd.DataFrame) -> pd.DataFrame:
    """Return the counts in rows of ``links``, with a column for each fate."""
    counts = links.reindex(columns=[fate.name.lower() for fate in Fate], fill_value=0)
    return counts.set_axis(Fate.words(), axis=1)
