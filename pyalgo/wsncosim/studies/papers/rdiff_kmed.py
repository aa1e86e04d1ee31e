"""Robust and adaptive diffusion-based classification in distributed networks."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import pandas as pd

from wsncosim.studies.context import Context
from wsncosim.studies.figures import plot_means
from wsncosim.studies.statistics import means
from wsncosim.traces.run import Run

Overrides = dict[str, Any]

SCENARIO = "rdiff-kmed"
IDEAL = {"radio.backend": "ideal"}
SCATTERS = ("Euclidean", "sample", "MAD", "Huber")
METHODS: dict[str, Overrides] = {
    **{f"RDiff, {kind}": {"algorithm.scatter": kind} for kind in SCATTERS},
    **{
        f"CE, {kind}": {"algorithm.name": "ce-rdiff-kmed", "algorithm.scatter": kind}
        for kind in SCATTERS
    },
    "DKM": {"algorithm.name": "dkm"},
    "DKM, 20": {"algorithm.name": "dkm", "algorithm.iterations": 20},
    "improved": {"algorithm.variant": "improved"},
    "refit": {"algorithm.name": "refit"},
    "collect all": {"algorithm.name": "collect-cluster"},
}
RDIFF, CE, EUCLIDEAN, SAMPLE = "RDiff, MAD", "CE, MAD", "RDiff, Euclidean", "RDiff, sample"
HUBER, DKM, IMPROVED, COLLECT = "RDiff, Huber", "DKM", "improved", "collect all"
DATA: dict[str, Overrides] = {
    "Gaussian": {},
    "chi-square": {"data.outlier_kind": "chi-square"},
    "eight": {"data.name": "eight"},
}
CAPTIONS = {
    "Gaussian": "Three classes with a cluster of outliers at (10, 10, 10) (Fig. 6).",
    "chi-square": "Three classes with chi-square outliers (Fig. 7).",
    "eight": "Eight classes with a cluster of outliers at (10, 10, 10) (Fig. 10).",
}
#: The methods that are also run on ns-3, by data and share of outliers.
ON_NS3 = {
    ("Gaussian", 0.0): (RDIFF, EUCLIDEAN, CE, DKM, IMPROVED, "refit", COLLECT),
    ("Gaussian", 0.3): (RDIFF, SAMPLE),
    ("chi-square", 0.0): (RDIFF,),
    ("chi-square", 0.3): (RDIFF, SAMPLE),
    ("eight", 0.0): (RDIFF, EUCLIDEAN, DKM),
}
#: Large scatter matrices and neighbourhoods do not fit the scenario's period.
UNHURRIED = IDEAL | {"algorithm.epoch_s": 30}
PLOT = "plot only"
JUMP = 2.0


def reproduce(ctx: Context) -> None:
    ctx.note(
        "All data is generated. The paper gives its results as plots, which were not available, so "
        "the thresholds of the claims are ours. The improved variant ran on the ideal network. "
        "Joules are those of the methods' own traffic."
    )
    _error_claims(ctx, _outliers(ctx), _on_ns3(ctx))
    _start(ctx)
    _dimension(ctx)
    _samples(ctx)
    _tracking(ctx)
    _cost(ctx)


def _methods(names: Iterable[str]) -> dict[str, Overrides]:
    return {name: METHODS[name] for name in names}


def _seeds(ctx: Context, quick: int = 5) -> int:
    return ctx.seeds(quick, full=100)


def _plot(ctx: Context, name: str, caption: str, rows: pd.DataFrame, x: str, y: str) -> None:
    with ctx.figure(name, f"{caption} Bars are 95% intervals.") as [ax]:
        plot_means(rows, x, y, by="method", ax=ax)


def _first_centres(run: Run) -> dict[str, Any]:
    """Return the share of nodes that start with a centre in the cluster of outliers."""
    records = run.records[run.records["phase"] == "start"]
    if records.empty:
        return {}
    centres = np.array(records["centres"].tolist()).reshape(len(records), -1, 3)
    return {"captured": (np.linalg.norm(centres - 10, axis=2) < 4).any(axis=1).mean()}


def _outliers(ctx: Context) -> pd.DataFrame:
    ctx.section("Outliers")
    shares = ctx.pick([0.0, 0.1, 0.3], [0.0, 0.1, 0.2, 0.3])
    methods = _methods(name for name in METHODS if ctx.full or name != "DKM, 20")
    vary = {"classes": DATA, "data.outliers": shares, "method": methods}
    rows = ctx.runs(SCENARIO, vary, seeds=_seeds(ctx), overrides=IDEAL)
    rows = rows.rename(columns={"data.outliers": "outliers"})
    for name, caption in CAPTIONS.items():
        part = rows[rows["classes"] == name]
        caption += " Bars are 95% intervals; DKM runs until it converges, or for 20 iterations."
        with ctx.figure(f"outliers-{name.lower()}", caption, rows=3, sharey=True) as axes:
            for ax, family in zip(axes, ("RDiff", "CE", "DKM|improved|refit|collect"), strict=True):
                shown = part[part["method"].str.match(family)]
                plot_means(shown, "outliers", "error_rate", by="method", ax=ax)
    table = means(rows, ["classes", "outliers", "method"], ["error_rate"])
    ctx.table("errors", "Mean error rates with 95% intervals.", table.drop(columns="metric"))
    vary |= {"method": _methods([RDIFF, IMPROVED])}
    vary["classes"] = {name: DATA[name] for name in ("Gaussian", "eight")}
    starts = ctx.runs(
        SCENARIO,
        vary,
        seeds=ctx.seeds(2, 30),
        overrides=IDEAL,
        extract=_first_centres,
        records=True,
    )
    ctx.table(
        "captured",
        "The share of nodes that start with a centre within 4 of the cluster of outliers.",
        starts.pivot_table("captured", ["classes", "data.outliers"], "method"),
    )
    return rows


def _on_ns3(ctx: Context) -> pd.DataFrame:
    ctx.section("On ns-3")
    parts = [
        ctx.runs(
            SCENARIO,
            {"method": _methods(methods)},
            seeds=_seeds(ctx),
            overrides=DATA[name] | {"data.outliers": share},
        ).assign(classes=name, outliers=share)
        for (name, share), methods in ON_NS3.items()
    ]
    rows = pd.concat(parts, ignore_index=True)
    shown = ["error_rate", "delivery", "scalars", "awake_energy_j", "task_energy_j"]
    table = rows.groupby(["classes", "outliers", "method"], sort=False)[shown].mean()
    ctx.table("ns3", "The same seeds on ns-3, with the default radio settings.", table)
    return rows


def _error_claims(ctx: Context, ideal: pd.DataFrame, ns3: pd.DataFrame) -> None:
    Cell = tuple[str, float, str]

    def mean(rows: pd.DataFrame, cell: Cell, metric: str) -> float:
        chosen = rows[(rows[["classes", "outliers", "method"]] == cell).all(axis=1)]
        return float(chosen.assign(joules=chosen["awake_energy_j"])[metric].mean())

    def compare(
        text: str,
        cells: tuple[Cell, Cell],
        test: Callable[[float, float], bool],
        improved: tuple[int, ...] = (0,),
        metric: str = "error_rate",
        paper: str | None = PLOT,
    ) -> None:
        """Judge two cells. The improved variant takes the places that ``improved`` lists."""
        ours = [(*c[:2], IMPROVED) if n in improved else c for n, c in enumerate(cells)]
        number = {"error_rate": "{:.1%}", "joules": "{:.2f} J", "scalars": "{:,.0f}"}[metric]
        ctx.claim(
            text,
            paper=paper,
            ideal=[mean(ideal, cell, metric) for cell in cells],
            ns3=[mean(ns3, cell, metric) for cell in cells],
            improved=[mean(ideal, cell, metric) for cell in ours] if improved else None,
            holds=test,
            show=f"{number} against {number}",
        )

    def close(first: float, second: float) -> bool:
        return first <= second + 0.05

    def lower(first: float, second: float) -> bool:
        return first < second

    for name in ("Gaussian", "chi-square"):
        text = f"30% {name} outliers add at most 5 points to the error of RDiff with MAD"
        compare(text, ((name, 0.3, RDIFF), (name, 0.0, RDIFF)), close, improved=(0, 1))
        text = f"With 30% {name} outliers, MAD errs at least a tenth less than the sample scatter"
        compare(text, ((name, 0.3, RDIFF), (name, 0.3, SAMPLE)), lambda a, b: a <= 0.9 * b, ())
    for name, count in (("Gaussian", 3), ("eight", 8)):
        text = f"{count} clean classes: Mahalanobis distance (MAD) errs less than Euclidean"
        compare(text, ((name, 0.0, RDIFF), (name, 0.0, EUCLIDEAN)), lower)
        text = f"{count} clean classes: RDiff errs at most 5 points more than DKM"
        compare(text, ((name, 0.0, RDIFF), (name, 0.0, DKM)), close)
    pair = ("Gaussian", 0.0, CE), ("Gaussian", 0.0, RDIFF)
    compare("3 clean classes: CE errs at most 5 points more than RDiff", pair, close)
    for metric, verb in (("scalars", "sends"), ("joules", "uses")):
        text = f"CE {verb} at most three quarters of the {metric} of RDiff"
        compare(text, pair, lambda a, b: a <= 0.75 * b, metric=metric)
    pair = ("Gaussian", 0.0, RDIFF), ("Gaussian", 0.0, COLLECT)
    compare(
        "Ours: fewer joules than collecting all, and labelling at the sink",
        pair,
        lower,
        metric="joules",
        paper=None,
    )
    compare("Ours: errs at most 5 points more than that", pair, close, paper=None)


def _start(ctx: Context) -> None:
    ctx.section("What the paper leaves open")
    struck = {"data.outliers": 0.2}
    known = struck | {"algorithm.centres": "known"}
    changes: dict[str, Overrides] = {
        "as published": {},
        "greedy alignment": {"algorithm.alignment": "greedy"},
        "alpha 0.2": {"algorithm.alpha": 0.2},
        "alpha 0.8": {"algorithm.alpha": 0.8},
        "20% outliers, 20 restarts": struck | {"algorithm.restarts": 20},
        "20% outliers, true centres": known,
        "the same with Huber": known | {"algorithm.scatter": "huber"},
    }
    vary = {"method": _methods([RDIFF, CE]), "change": changes}
    rows = ctx.runs(SCENARIO, vary, seeds=_seeds(ctx, 4), overrides=IDEAL)
    caption = "Three classes, clean unless stated, with other starts and weights."
    _plot(ctx, "choices", caption, rows, "change", "error_rate")


def _dimension(ctx: Context) -> None:
    ctx.section("Dimension and computing time")
    sizes = ctx.pick([3, 6, 12], [3, 6, 9, 12, 24])
    methods = _methods([EUCLIDEAN, RDIFF, HUBER, CE, DKM, IMPROVED])
    vary = {"method": methods, "data.dimensions": sizes}
    timed = UNHURRIED | {"algorithm.timed": True}
    rows = ctx.runs(SCENARIO, vary, seeds=_seeds(ctx, 3), overrides=timed)
    _plot(ctx, "dimension", "Error by dimension (Fig. 5).", rows, "data.dimensions", "error_rate")
    caption = "An agent's processor time on this computer, by dimension (Fig. 13)."
    _plot(ctx, "time", caption, rows, "data.dimensions", "compute_s_per_sample")
    _falls(ctx, "RDiff errs less in 12 dimensions than in 3", rows, "data.dimensions", (12, 3))
    micros = 1e6 * rows.groupby("method")["compute_s_per_sample"].mean()
    ctx.claim(
        "Huber computes at least 1.25 times as long as MAD, and CE less than RDiff",
        paper=PLOT,
        ideal=(micros[HUBER], micros[RDIFF], micros[CE]),
        holds=lambda huber, mad, ce: huber >= 1.25 * mad and ce < mad,
        show="{:.0f}, {:.0f} and {:.0f} µs a sample",
    )


def _samples(ctx: Context) -> None:
    ctx.section("Samples per node")
    counts = ctx.pick([40, 80, 160], [40, 80, 120, 160, 320])
    vary = {"method": _methods([RDIFF, CE, "DKM, 20", IMPROVED]), "data.samples": counts}
    rows = ctx.runs(SCENARIO, vary, seeds=_seeds(ctx, 4), overrides=IDEAL)
    _plot(ctx, "samples", "Error by stream length (Fig. 8).", rows, "data.samples", "error_rate")
    _falls(ctx, "RDiff errs less on 160 samples than on 40", rows, "data.samples", (160, 40))


def _falls(ctx: Context, text: str, rows: pd.DataFrame, key: str, at: tuple[int, int]) -> None:
    errors = rows.pivot_table("error_rate", key, "method").loc[list(at)]
    ctx.claim(
        text,
        paper=PLOT,
        ideal=errors[RDIFF].tolist(),
        improved=errors[IMPROVED].tolist(),
        holds=lambda more, fewer: more < fewer,
        show="{:.1%} against {:.1%}",
    )


def _moved_centre(run: Run) -> dict[str, Any]:
    """Return the nodes' mean distance from the centre that jumped, from the jump on."""
    records = run.records.query(f"step >= {run.summary['scenario']['data']['jump_at']}")
    offsets = np.array(records["centres"].tolist())[:, :3] - [1 + JUMP, 1, 1]
    errors = records.assign(error=np.linalg.norm(offsets, axis=1)).groupby("step")["error"]
    return {"course": errors.mean().to_numpy()}


def _tracking(ctx: Context) -> None:
    ctx.section("A centre that jumps")
    pairs = [(10, 0.2), (25, 0.2), (50, 0.2), (25, 0.5), (25, 0.8)]
    names = [f"window {window}, alpha {alpha}" for window, alpha in pairs]
    settings = {
        name: {"algorithm.window": window, "algorithm.alpha": alpha}
        for name, (window, alpha) in zip(names, pairs, strict=True)
    }
    methods = [EUCLIDEAN, "CE, Euclidean", IMPROVED]
    vary = {"method": _methods(methods), "setting": settings}
    # The claims are judged on the last jump, by which even the longest window is full.
    for at in (21, 61):
        data = {"name": "three-apart", "jump": JUMP, "jump_at": at, "samples": at + 59}
        overrides = IDEAL | {"data": data, "algorithm.centres": "known"}
        seeds = _seeds(ctx, 2)
        rows = ctx.runs(
            SCENARIO, vary, seeds=seeds, overrides=overrides, extract=_moved_centre, records=True
        )
        courses = {
            key: np.mean(part["course"].tolist(), axis=0)
            for key, part in rows.groupby(["method", "setting"])
        }
        caption = f"The error of a centre that moves by {JUMP:g} at sample {at} (Fig. 11 has 21)."
        with ctx.figure(f"tracking-{at}", caption, rows=3, sharex=True, sharey=True) as axes:
            for ax, method in zip(axes, methods, strict=True):
                for name in names[:3] if method == IMPROVED else names:
                    label = name.partition(",")[0] if method == IMPROVED else name
                    ax.plot(at + np.arange(60), courses[method, name], label=label)
                ax.set(title=method, xlabel="sample", ylabel="distance from the true centre")
                ax.legend()

    def halving(method: str, name: str) -> float:
        return float(np.sum(courses[method, name] > JUMP / 2))

    ctx.claim(
        "A window of 10 halves the error of a moved centre in fewer steps than one of 50",
        paper=PLOT,
        ideal=[halving(EUCLIDEAN, names[n]) for n in (0, 2)],
        improved=[halving(IMPROVED, names[n]) for n in (0, 2)],
        holds=lambda short, long: short < long,
        show="{:.0f} against {:.0f} steps",
    )
    ctx.claim(
        "With a window of 25, RDiff halves that error at least 2 steps sooner than CE",
        paper=PLOT,
        ideal=[halving(method, names[1]) for method in methods[:2]],
        holds=lambda rdiff, ce: rdiff <= ce - 2,
        show="{:.0f} against {:.0f} steps",
    )
    ctx.claim(
        "With a window of 25, CE settles at a lower error than RDiff",
        paper=PLOT,
        ideal=[courses[method, names[1]][-20:].mean() for method in methods[1::-1]],
        holds=lambda ce, rdiff: ce < rdiff,
        show="{:.2f} against {:.2f}",
    )


def _received(run: Run) -> dict[str, Any]:
    return {"scalars received per node": run.table("traffic")["scalars_received"].sum() / 10}


def _cost(ctx: Context) -> None:
    ctx.section("Cost by neighbourhood size")
    methods = _methods([EUCLIDEAN, RDIFF, HUBER, CE, DKM, IMPROVED])
    vary = {"method": methods, "network.nearest": ctx.pick([2, 5, 9], list(range(2, 10)))}
    rows = ctx.runs(SCENARIO, vary, seeds=ctx.seeds(2, 10), overrides=UNHURRIED, extract=_received)
    caption = "Values received as each node links to more of its nearest (Fig. 12)."
    _plot(ctx, "cost", caption, rows, "network.nearest", "scalars received per node")
    caption = "The network's joules in the same runs, on the ideal network."
    _plot(ctx, "energy", caption, rows, "network.nearest", "awake_energy_j")
