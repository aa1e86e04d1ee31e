"""A sweep's page."""

from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from wsncosim.plots.style import plain
from wsncosim.plots.task import quality_curve
from wsncosim.report import page
from wsncosim.studies.figures import plot_curves, plot_front, plot_heat_map, plot_means
from wsncosim.studies.grid import as_text, describe
from wsncosim.studies.results import Sweep, direction
from wsncosim.traces.folder import REPORT

_MAX_SERIES = 8
_MAX_CATEGORIES = 40
_MAX_FIGURES = 4
#: Curves are drawn from at most so many runs.
_MAX_CURVES = 400


def write_report(sweep: Sweep, path: Path | None = None) -> Path:
    seeds = sweep.results["seed"].nunique()
    subtitle = f"{len(sweep.results):,} runs, {seeds:,} for each setting."
    target = page.checked_target(path or sweep.path / REPORT)
    return page.write_page(target, f"Sweep of {sweep.name}", _blocks(sweep), subtitle)


def _blocks(sweep: Sweep) -> Iterator[str]:
    failed = sweep.failed
    warning = f"{len(failed):,} of the runs failed. The figures below leave them out."
    if remarks := [warning] * (len(failed) > 0) + sweep.notes:
        yield page.bullets(remarks, lead=True)
    if sweep.main_metrics:
        yield page.heading("Means")
        yield page.paragraph(
            "Each is a mean over the seeds, with half of its 95% interval (Student's t).",
            "n is the number of runs that have the metric, where some lack it or failed.",
        )
        yield page.table(sweep.overview(sweep.means))
        for metric in sweep.task_metrics[:_MAX_FIGURES]:
            yield from _quality(sweep, metric)
        yield page.heading("Each metric")
        for metric in sweep.main_metrics:
            yield from _figures(sweep, metric)
        yield page.folded("All metrics", page.table(sweep.means, most=1000))
    for key, part in sweep.differences.groupby("key", sort=False):
        yield page.heading(f"Paired differences from {key} = {sweep.results[key].iloc[0]}")
        yield page.paragraph(
            "Each setting minus the one that differs only in this key, on the same seeds.",
            "An interval that leaves out zero is a difference at the 5% level,",
            "without a correction for the number of comparisons.",
        )
        yield page.table(sweep.overview(part))
    if len(failed):
        yield page.heading("Failed runs")
        yield page.table(failed)


def _quality(sweep: Sweep, metric: str) -> Iterator[str]:
    """Set a task's figure against joules and against time."""
    rows = sweep.results.dropna(subset=metric)
    short = rows[sweep.keys].rename(columns=lambda key: key.rpartition(".")[2]).to_dict("records")
    names = [
        ", ".join(v if isinstance(v, str) else f"{k} {as_text(v)}" for k, v in own.items())
        for own in short
    ] or [""] * len(rows)
    rows, keys = rows.assign(setting=names, step=0), ", ".join(sweep.keys)
    yield page.heading(f"{metric} against energy and time")
    if 1 < (settings := len(set(names))) <= _MAX_CATEGORIES:
        ax = plot_curves(rows, "task_energy_j", metric)
        if direction(metric):
            plot_front(ax, sweep.best(metric), "task_energy_j", metric)
        yield page.image(
            ax,
            f"Each setting of {keys} at its end, with 95% intervals."
            + " Those that no other beats are ringed." * bool(direction(metric)),
        )
    for way in ([direction(metric)] if direction(metric) else ["higher", "lower"]) * (settings > 1):
        yield page.paragraph(f"No other setting's means beat these in both, if {way} is better:")
        yield page.table(sweep.best(metric, way))
    if settings <= _MAX_SERIES:
        course = _course(sweep, rows.groupby("setting").head(_MAX_CURVES // settings), metric)
        for x in ["task_energy_j"] * bool(course["step"].any()) + ["time_s"]:
            runs = (
                f"the first {_MAX_CURVES // settings} seeds"
                if len(rows) > _MAX_CURVES
                else "all seeds"
            )
            caption = f"The same as it develops, over {runs}, with 95% bands. The mark is the end."
            yield page.image(plot_curves(course, x, metric), caption)


def _course(sweep: Sweep, rows: pd.DataFrame, metric: str) -> pd.DataFrame:
    """Return each run's table ``progress``, or its end. One that has ended keeps its figures."""
    curves = []
    for row, own in rows.to_dict("index").items():
        run = sweep.run(int(str(row)))
        end = {"energy_j": own["task_energy_j"], "time_s": run.duration_s - run.summary["setup_s"]}
        curve = quality_curve(run) if "progress" in run.tables else None
        if curve is None or len(curve) == 1 or metric not in curve:
            curve = pd.DataFrame([end | {metric: own[metric]}])
        else:
            times = run.table("progress").get("time_s")
            curve = curve.assign(time_s=float("nan") if times is None else times)
        curves.append(
            curve.rename(columns={"energy_j": "task_energy_j"}).assign(setting=own["setting"])
        )
    steps = pd.concat(curves).reset_index().groupby("setting")["index"].max()
    filled = [own.reindex(range(steps[own["setting"][0]] + 1), method="ffill") for own in curves]
    return pd.concat(filled).rename_axis("step").reset_index()


def _figures(sweep: Sweep, metric: str) -> Iterator[str]:
    """Plot a metric against the number with the most values; other keys make lines or figures."""
    rows = sweep.results
    sizes = {key: size for key in sweep.keys if (size := rows[key].nunique(dropna=False)) > 1}
    if not sizes:
        rows = rows.dropna(subset=metric)
        yield page.image(plot_means(rows, "seed", metric), f"{metric} of each run.")
        return
    numeric = {key: rows[key].dtype.kind in "iuf" for key in sizes}
    x, *others = sorted(sizes, key=lambda key: (not numeric[key], -sizes[key]))
    if len(others) == 1 and metric in (*sweep.task_metrics, "task_energy_j"):
        yield page.image(plot_heat_map(rows, x, others[0], metric), f"The mean {metric}.")
    if not numeric[x] and sizes[x] > _MAX_CATEGORIES:
        return
    by, series = [], 1
    for key in others:
        if series * sizes[key] <= _MAX_SERIES:
            by.append(key)
            series *= sizes[key]
    apart = [key for key in others if key not in by]
    parts = list(rows.groupby(apart, sort=False, dropna=False)) if apart else [((), rows)]
    for values, part in parts[:_MAX_FIGURES]:
        ax = plot_means(part, x, metric, by)
        ax.set_title(plain(describe(dict(zip(apart, values, strict=True))), 90), loc="left")
        yield page.image(ax, f"{metric} by {x}: means with 95% intervals.")
    if len(parts) > _MAX_FIGURES:
        yield page.paragraph(f"These are the first {_MAX_FIGURES} of {len(parts):,} such figures.")
