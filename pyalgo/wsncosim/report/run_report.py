"""The report of one run."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
from markupsafe import Markup
from matplotlib.axes import Axes

from wsncosim import analysis, plots
from wsncosim.analysis.account import (
    FRAME_PARTS,
    LOCAL_OVERHEADS,
    OVERHEADS,
    PACKET_PARTS,
    running_j,
)
from wsncosim.analysis.comparison import settings
from wsncosim.analysis.wording import counted, number, packets, percent, quantity
from wsncosim.data.ids import NodeId
from wsncosim.errors import InputError
from wsncosim.plots.task import quality_curve
from wsncosim.report import page
from wsncosim.report.findings import run_findings
from wsncosim.report.replay import Replay
from wsncosim.traces.folder import REPORT
from wsncosim.traces.run import Run

_MAX_PICTURES = 8
_MAX_NODE_ROWS = 100
_MAX_CELL = 300
_SCORES = {
    "energy_j": "energy (J)",
    "error": "error in total",
    "awake_error": "the same, without sleep",
    "node_error": "error by node",
    "scaled_error": "the same, rescaled",
    "rank_correlation": "rank correlation",
    "finds_first_death": "finds first death",
    "lifetime_error": "error in lifetime",
}


class _Figure(NamedTuple):
    name: str
    axes: Axes
    caption: str


_Blocks = Iterator[str | _Figure]


def write_report(
    run: Run,
    path: str | Path | None = None,
    *,
    at_s: Sequence[float] = (),
    nodes: Sequence[NodeId] = (),
) -> Path:
    """Write a run's report, by default as ``report.html`` in its folder, and return its path.

    The replay shows the radios of ``nodes`` in detail around the times ``at_s``, in seconds.

    >>> write_report(wsncosim.load("traces/v2/collect"), "page.html", at_s=[30], nodes=[0, 1]).name
    'page.html'
    """
    target = page.checked_target(path or run.path / REPORT)
    scenario = run.scenario
    backend = "ns-3" if scenario["radio"]["backend"] == "ns3" else "the ideal back end"
    backend += "" if run.mac == "scheduled" else f" with the MAC {run.mac}"
    about = f"{Path(scenario['algorithm']['name']).name} on {backend}, seed {scenario['seed']}"
    lasted = run.duration_s > run.summary["setup_s"]
    replay = [page.replay(Replay(run).data(at_s, nodes))] if lasted else []
    blocks = [
        page.image(block.axes, block.caption) if isinstance(block, _Figure) else block
        for block in _blocks(run, replay)
    ]
    subtitle = " \N{MIDDLE DOT} ".join(filter(None, [scenario["description"], about]))
    return page.write_page(
        target, scenario["name"], blocks, subtitle, page.replay_scripts() * lasted
    )


def write_figures(run: Run, folder: str | Path, format: str = "pdf") -> list[Path]:
    """Write each figure of a run's report as a file of its own.

    ``format`` is any of Matplotlib's.

    >>> sorted(path.name for path in write_figures(wsncosim.load("traces/v1/collect"), "out"))[:2]
    ['causes.pdf', 'energy_models.pdf']
    """
    try:
        Path(folder).mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"{folder}: this cannot be a folder: {error.strerror}.") from None
    paths = []
    for block in _blocks(run):
        if isinstance(block, _Figure):
            paths.append(Path(folder, f"{block.name}.{format}"))
            plots.save(block.axes, paths[-1])
    return paths


def scores_table(scores: pd.DataFrame) -> str:
    """Return the scores of energy models as a block."""
    signed = partial(percent, signed=True)
    formats: dict[str, Callable[[Any], str]] = {
        "error": signed,
        "awake_error": signed,
        "node_error": percent,
        "scaled_error": percent,
        "rank_correlation": "{:.2f}".format,
        "lifetime_error": signed,
    }
    titled = scores.reset_index().rename(columns=_SCORES)
    return page.table(titled, {_SCORES[name]: write for name, write in formats.items()})


def _blocks(run: Run, replay: Sequence[str] = ()) -> _Blocks:
    gap, scores = analysis.gap_by_phase(run), analysis.score_models(run)
    yield page.bullets(run_findings(run, gap, scores), lead=True)
    if notes := run.summary["notes"]:
        yield page.bullets(notes)
    yield from replay
    yield from _network(run)
    yield from _models(run, gap, scores)
    yield from _causes(run, gap)
    yield from _timeline(run)
    yield from _losses(run)
    yield from _task(run)
    yield from _assumptions(run)


def _network(run: Run) -> _Blocks:
    nodes = run.nodes
    yield page.heading("The network")
    has_tree = nodes["depth"].notna().any()
    caption = [
        "The routing tree that was used most; the root is a square."
        if has_tree
        else "The neighbour graph; this run has no tree.",
        "The positions are not known." * bool(nodes["x_m"].isna().any()),
        "Seen from above." * (nodes["z_m"].nunique() > 1),
        "Crosses mark nodes that died." * bool(nodes["died_s"].notna().any()),
    ]
    yield _Figure("network", plots.network(run), " ".join(filter(None, caption)))
    columns = [
        "node",
        "parent",
        "depth",
        "model_packets",
        "packets",
        "energy_j",
        "died_s",
        "status",
    ]
    ranked = nodes.sort_values("energy_j", ascending=False, kind="stable")[columns]
    table = page.table(ranked.dropna(axis=1, how="all"), most=_MAX_NODE_ROWS)
    yield page.folded("The nodes, by energy with set-up", table)


def _models(run: Run, gap: pd.DataFrame, scores: pd.DataFrame) -> _Blocks:
    yield page.heading("Model against simulation")
    source = run.summary["load_source"]
    yield page.paragraph(
        f"Load model: {source}." if source else "This algorithm has no load model.",
        "A packet or a frame counts once at its sender, and once at each node that receives it.",
    )
    if not gap[list(FRAME_PARTS)].drop(index="setup", errors="ignore").any(axis=None):
        yield page.paragraph("Nothing was sent after the set-up.")
        return
    caption = "From packets to frames, after the set-up. Each step is counted on its own."
    yield _Figure("gap_steps", plots.gap_steps(run), caption)
    counts = gap[[*PACKET_PARTS, "packets", *OVERHEADS, "frames"]]
    if run.mac == "scheduled":
        counts = counts.drop(columns=list(LOCAL_OVERHEADS))
    yield page.table(counts.reset_index(), dict.fromkeys(PACKET_PARTS, packets))
    if shift_j := gap["topology_j"].sum():
        yield page.paragraph(
            "At each phase's mean cost of a packet, the run's own tree and graph "
            f"{'add' if shift_j > 0 else 'save'} about {quantity(abs(shift_j), 'J')} against the "
            "geometric ones."
        )
    if source:
        caption = "Each node's load, in the phases that the model covers."
        yield _Figure("packet_loads", plots.packet_loads(run), caption)
    if scores["energy_j"].any():
        caption = "Each node's energy by the usual models, given the packets and bytes counted."
        yield _Figure("energy_models", plots.energy_models(run), caption)
        yield scores_table(scores)


def _causes(run: Run, gap: pd.DataFrame) -> _Blocks:
    yield page.heading("Where the energy went")
    if not running_j(run):
        yield page.paragraph("No energy was used after the set-up.")
        return
    caption = (
        "After the set-up. Every joule has one cause. Retries, control and upkeep include their "
        "own frames, ACKs, listening and waking."
    )
    yield _Figure("causes", plots.causes(run), caption)
    yield _Figure("node_causes", plots.node_causes(run), "The same for each node.")
    joules = gap[[f"{cause}_j" for cause in analysis.CAUSES]].set_axis(analysis.CAUSES, axis=1)
    by_phase = joules.loc[:, joules.any()].assign(total=gap["energy_j"])
    yield page.paragraph("Joules by phase:")
    if len(by_phase) < len(by_phase.columns):
        by_phase = by_phase.T.rename(columns=str).rename_axis("cause")
    yield page.table(by_phase.reset_index(allow_duplicates=True))
    by_purpose = analysis.breakdown(run, ["purpose", "activity"])["energy_j"].unstack(fill_value=0)
    yield page.folded(
        "Joules by purpose and activity, with set-up",
        page.table(by_purpose.rename(columns=str).reset_index()),
    )


def _timeline(run: Run) -> _Blocks:
    yield page.heading("The radios over time")
    share = run.metrics["duty_cycle"]
    if share is not None:
        yield page.paragraph(f"After the set-up, a radio was on for {percent(share)} of its time.")
    if "intervals" not in run.tables:
        yield page.paragraph('A timeline needs a run with traces.level = "full".')
    elif share:
        caption = "A busy moment of the busiest node, and the nodes it hears most. Blank is sleep."
        yield _Figure(
            "timeline",
            plots.timeline(run, duration_s=0.5 if run.summary["wake_up"] else 0.1),
            caption,
        )


def _losses(run: Run) -> _Blocks:
    yield page.heading("Losses")
    missed = analysis.link_fates(run).drop("delivered")
    if missed.any():
        caption = "Losses on the link by cause, before any retry or repair."
        yield _Figure("losses", plots.losses(run), caption)
    else:
        yield page.paragraph("No frame missed an addressee.")
    if len(run.calls):
        calls = run.calls.groupby(["phase", "service"], observed=True, sort=False).agg(
            calls=("offered", "size"), due=("offered", "sum"), arrived=("delivered", "sum")
        )
        calls["share"] = calls["arrived"] / calls["due"]
        yield page.paragraph("Values due in the services, and what arrived in the end:")
        yield page.table(calls.reset_index(), {"share": percent}, most=30)


def _task(run: Run) -> _Blocks:
    names, pictures, metrics = run.summary["task_metrics"], run.summary["pictures"], run.metrics
    curve = quality_curve(run)
    if not names and not pictures and curve is None:
        return
    yield page.heading("What was learned")
    if curve is not None:
        caption = "The task's quality against joules."
        if len(curve) == 1:
            caption += " This run gives one point; wsncosim compare sets others beside it."
        yield _Figure("quality", plots.quality(run), caption)
    if names:
        yield _pairs({name: metrics[name] for name in names}, "metric")
    for index, about in enumerate(pictures[:_MAX_PICTURES]):
        yield _Figure(about["table"], plots.picture(run, index), about["title"])
    if left_out := len(pictures[_MAX_PICTURES:]):
        yield page.paragraph(
            f"wsncosim.plots.picture draws another {counted(left_out, 'picture')}."
        )


def _assumptions(run: Run) -> _Blocks:
    profile = run.profile
    yield page.heading("Assumptions")
    radio = (
        f"The radio is {profile.name} at {profile.voltage_v:g} V: {profile.listen_ma:g} mA while "
        f"listening, {profile.sleep_ma:g} mA asleep. Source: {profile.source}"
    )
    parts = [*run.summary["assumptions"], radio]
    if mote := run.platform:
        parts.append(
            f"The mote is {mote.name}: {mote.active_ma:g} mA and {quantity(mote.flop_s, 's')} an "
            f"operation while computing, {quantity(mote.reading_s, 's')} at {mote.sensor_ma:g} mA "
            f"a reading. Source: {mote.source}"
        )
    yield page.bullets(parts)
    given = {key: value for key, value in settings(run).items() if value not in (None, [], {}, "")}
    versions = _pairs(run.summary["versions"], "version of")
    yield page.folded("All settings", _pairs(given, "setting"), versions)


def _pairs(values: dict[str, Any], title: str) -> Markup:
    cells = [number(value, 6) for value in values.values()]
    short = [cell if len(cell) <= _MAX_CELL else f"{cell[:_MAX_CELL]}…" for cell in cells]
    return page.table(pd.DataFrame({title: list(values), "value": short}))
