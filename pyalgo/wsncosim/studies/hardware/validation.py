"""``wsncosim validate``: runs the cases, and sets measured beside simulated."""

import math
from collections.abc import Sequence
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.axes import Axes

from wsncosim.analysis.wording import counted, number, percent
from wsncosim.data.datasets import DATASETS, data_home, locate
from wsncosim.errors import AgentError, InputError, suggest
from wsncosim.plots import style
from wsncosim.report import page
from wsncosim.studies import grid, statistics
from wsncosim.studies.hardware.cases import CASES, Case
from wsncosim.studies.pickling import pack
from wsncosim.studies.pool import LocalPool, completed
from wsncosim.studies.progress import progress_bar
from wsncosim.studies.worker import Failure
from wsncosim.traces.files import whole_file
from wsncosim.traces.folder import REPORT

_TITLES = {
    "duty_cycle": "Radio on",
    "delivery": "Delivery",
    "latency_s": "Latency",
    "": "Charge and lifetime",
}


def validate(
    case: str | None = None,
    out: str | Path | None = None,
    *,
    seeds: int = 10,
    jobs: int | None = None,
) -> pd.DataFrame:
    """Return a row for each measured figure of the cases whose names begin with ``case``.

    ``simulated`` is the mean over ``seeds``, and ``low`` and ``high`` its 95% interval. ``out``
    gets ``validation.parquet`` and a report. Without a ``case``, those whose data is missing are
    left out, and ``attrs["notes"]`` says so.

    >>> table = validate("star-csma, 4 s", seeds=1, jobs=1)
    >>> table[["metric", "measured", "on_target"]].to_numpy().tolist()
    [['delivery', 0.9942, True], ['latency_s', 0.0048, True]]
    """
    cases, notes = _chosen(case)
    listed = grid.seed_list(seeds, 1, len(cases))
    target = out and page.checked_target(Path(out, REPORT))
    runs = [(each, seed) for each in cases for seed in listed]
    calls = enumerate(pack(partial(each.simulate, seed)) for each, seed in runs)
    results: list[Any] = [None] * len(runs)
    with closing(LocalPool(jobs)) as pool, progress_bar("Cases", len(runs)) as advance:
        for row, result in completed(pool, calls):
            if isinstance(result, Failure):
                raise AgentError(f"{runs[row][0].name}: {result.reason}\n{result.traceback}")
            results[row] = result
            advance(False)
    rows = [
        {"case": each.name, "figure": name, "value": result.get(name), **figure._asdict()}
        for (each, _), result in zip(runs, results, strict=True)
        for name, figure in each.figures.items()
    ]
    keys = ["case", "figure", "measured", "calibrated", "tolerance"]
    table = statistics.means(pd.DataFrame(rows), keys, ["value"]).drop(columns="metric")
    table = table.rename(columns={"figure": "metric", "mean": "simulated", "n": "seeds"})
    table["on_target"] = (table["simulated"] - table["measured"]).abs() <= table["tolerance"]
    first = ["case", "metric", "measured", "simulated", "low", "high"]
    table = table[[*first, "calibrated", "tolerance", "on_target", "seeds"]]
    table.attrs["notes"] = [_verdict(table), *notes]
    if target:
        with whole_file(target.with_name("validation.parquet")) as file:
            table.to_parquet(file)
        _write_report(table, target)
    return table


def _chosen(name: str | None) -> tuple[Sequence[Case], list[str]]:
    if name is not None:
        if not (cases := [case for case in CASES if case.name.lower().startswith(name.lower())]):
            known = {case.name.partition(",")[0] for case in CASES}
            raise InputError(f"There is no case '{name}'. {suggest(name, known)}")
        for data in {case.data for case in cases if case.data}:
            list(map(locate, DATASETS[data].files))
        return cases, []
    sets = {case.data: DATASETS[case.data].files for case in CASES if case.data}
    absent = [
        data for data in sets if not all((data_home() / file).exists() for file in sets[data])
    ]
    notes = [
        f"Left out for lack of data, which `wsncosim data fetch {data}` gets." for data in absent
    ]
    return [case for case in CASES if case.data not in absent], notes


def _verdict(table: pd.DataFrame) -> str:
    predicted = table[~table["calibrated"]]
    return (
        f"{table['on_target'].sum()} of {counted(len(table), 'figure')} are on target, and "
        f"{predicted['on_target'].sum()} of the {len(predicted)} that no constant was taken from."
    )


def readable(table: pd.DataFrame) -> pd.DataFrame:
    """Return the table as text: shares in per cent, and the error of a delivery in points."""
    rows = []
    for row in table.to_dict("records"):
        share = row["metric"] in ("delivery", "duty_cycle")
        measured, simulated, margin = (
            number(value * (100 if share else 1), digits) + "%" * share
            for value, digits in (
                (row["measured"], 4),
                (row["simulated"], 4),
                (row["high"] - row["simulated"], 2),
            )
        )
        error = percent(row["simulated"] / row["measured"] - 1, signed=True)
        if row["metric"] == "delivery":
            error = f"{100 * (row['simulated'] - row['measured']):+.1f} points"
        simulated += f" \N{PLUS-MINUS SIGN} {margin}" * math.isfinite(row["high"])
        remark = ", ".join(["calibrated"] * row["calibrated"] + ["misses"] * (not row["on_target"]))
        rows.append([row["case"], row["metric"], measured, simulated, error, remark])
    return pd.DataFrame(rows, columns=["case", "metric", "measured", "simulated", "error", ""])


def _write_report(table: pd.DataFrame, target: Path) -> None:
    blocks = [page.bullets(table.attrs["notes"], lead=True)]
    kinds = table["metric"].str.split().str[0].where(lambda names: names.isin(_TITLES), "")
    for kind, title in _TITLES.items():
        if len(rows := table[kinds == kind]):
            caption = (
                "Simulated against measured, with 95% intervals over seeds. Grey is the target; "
                "hollow marks are calibrated."
            )
            picture = page.image(_errors(rows, in_points=kind == "delivery"), caption)
            blocks += [page.heading(title), picture, page.table(readable(rows))]
    page.write_page(target, "The model against real motes", blocks)


def _errors(rows: pd.DataFrame, in_points: bool) -> Axes:
    scale = 100 if in_points else 100 / rows["measured"]
    error, low, high = (
        (rows[name] - rows["measured"]) * scale for name in ("simulated", "low", "high")
    )
    names = rows["case"].where(rows["metric"].isin(_TITLES), rows["case"] + ", " + rows["metric"])
    with style.drawing(None, (6.4, 0.8 + 0.19 * len(rows))) as ax:
        places, colours = (
            range(len(rows)),
            rows["on_target"].map({True: style.BLUE, False: style.RED}),
        )
        ax.barh(
            places, 2 * rows["tolerance"] * scale, left=-rows["tolerance"] * scale, color="#e6e6e6"
        )
        ax.axvline(0, color=style.GREY, lw=0.8)
        ax.hlines(places, low, high, colors=colours.tolist())
        faces = colours.mask(rows["calibrated"], "white")
        ax.scatter(error, places, c=faces.tolist(), edgecolors=colours.tolist(), zorder=3)
        ax.set_yticks(places, names.str.replace("latency_s at ", ""))
        ax.set(xlabel="error (points)" if in_points else "error (%)", ylim=(len(rows) - 0.4, -0.6))
        ax.use_sticky_edges = False
        ax.margins(x=0.05)
    return ax
