"""Writes docs/findings.md and its figure: each method against collection, level by level.

    python scripts/findings.py [--seeds 10] [--out runs/findings]

The Intel lab and the UCI sets must be in WSNCOSIM_DATA. The sweeps resume.
"""

import argparse
import warnings
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

import wsncosim
from wsncosim import plots
from wsncosim.analysis.wording import listed
from wsncosim.studies.statistics import means
from wsncosim.studies.sweeping import FailedRunsWarning
from wsncosim.traces.energy import own_traffic

DOCS = Path(__file__).parent.parent / "docs"
#: A ratio counts as a saving if all of its interval lies below this.
CHEAPER = 0.99
LEVELS = {
    "Ideal": {"radio.backend": "ideal"},
    "Schedule": {},
    "ContikiMAC": {"radio.mac": "contikimac"},
    "TSCH": {"radio.mac": "tsch"},
    "TelosB": {"mote.platform": "telosb"},
    "nRF52840": {"mote.platform": "nrf52840"},
}


class Row(NamedTuple):
    """A method's ``[algorithm]``, and the ratio to collection that its paper claims."""

    label: str
    keys: dict
    claimed: str = "-"
    busiest: bool = False


class Task(NamedTuple):
    scenario: str
    overrides: dict
    collection: dict
    rows: list[Row]


LAB = {"algorithm.epochs": 120}
IMPROVED, NEWTON, CLASSIFY = (
    {"variant": "improved"},
    {"name": "newton"},
    {"name": "collect-classify"},
)
TASKS = {
    "lab": Task(
        "intel-lab",
        LAB,
        {"name": "collect"},
        [
            Row("PCA, 1 score, busiest node", {"components": 1}, "0.15", busiest=True),
            Row("PCA, 5 scores, busiest node", {}, "0.4", busiest=True),
            Row("PCA, 5 scores", {}, "1.1"),
            Row("Ours: send on change", {"name": "send-on-change"}),
        ],
    ),
    "field": Task(
        "sn-train-intel",
        {},
        {"name": "sn-central"},
        [
            Row("SN-Train", {"queries": 0}),
            Row("Ours: improved SN-Train", IMPROVED | {"queries": 0}),
        ],
    ),
    "synthetic": Task(
        "l1-dkmse",
        {},
        CLASSIFY,
        [
            Row("L1-DKMSE, synthetic", {}, "0.15"),
            Row("L1-DKMSE-PP, synthetic", {"name": "l1-dkmse-pp"}, "0.68"),
            Row("Ours: Newton, synthetic", NEWTON),
        ],
    ),
    "magic": Task(
        "l1-dkmse",
        {"data.name": "magic"},
        CLASSIFY,
        [
            Row("L1-DKMSE, magic", {}, "below 1"),
            Row("Ours: improved L1-DKMSE, magic", IMPROVED),
            Row("Ours: Newton, magic", NEWTON),
        ],
    ),
    **{
        name: Task(
            "l1-dkmse", {"data.name": name}, CLASSIFY, [Row(f"Ours: Newton, {name}", NEWTON)]
        )
        for name in ("credit", "spambase")
    },
    "stream": Task(
        "rdiff-kmed",
        {"data.outliers": 0.3},
        {"name": "collect-cluster"},
        [
            Row("RDiff K-Med", {}),
            Row("Ours: improved RDiff K-Med", IMPROVED),
            Row("Ours: refit", {"name": "refit"}),
        ],
    ),
}


def joules(run):
    """Return each node's joules for the method's own work, and all its joules."""
    energy = run.energy[run.energy["phase"] != "setup"]
    own = pd.concat([own_traffic(energy, run.mac), energy[energy["activity"] == "computing"]])
    share = 1.0
    if "monitor" in run.summary["measured_phases"]:  # The papers' claims leave learning out.
        seconds = energy.groupby("phase", observed=True)["duration_s"].sum()
        steady = seconds["monitor"] / seconds.drop(["upkeep", "repair"], errors="ignore").sum()
        own = own[own["phase"] == "monitor"]
        share = (energy["phase"] == "monitor") + steady * (energy["phase"] == "upkeep")
    whole = (energy["energy_j"] * share).groupby(energy["node"]).sum()
    return own.groupby("node")["energy_j"].sum(), whole


def measure(task, out, levels, seeds):
    """Return a row for each method, level and seed, with its ratios to collection."""
    tables = {repr(keys): keys for keys in (task.collection, *(row.keys for row in task.rows))}
    methods = {name: {f"algorithm.{k}": v for k, v in own.items()} for name, own in tables.items()}
    vary = {"method": methods, "level": {name: LEVELS[name] for name in levels}}
    with warnings.catch_warnings(action="ignore", category=FailedRunsWarning):
        sweep = wsncosim.sweep(
            task.scenario,
            out,
            vary=vary,
            seeds=seeds,
            overrides=task.overrides,
            report=False,
            force=True,
        )
    if len(others := sweep.failed[~sweep.failed["reason"].str.contains("than their period")]):
        raise SystemExit(others["reason"].iloc[0])
    done = sweep.results.query("status == 'ok'")
    runs = {tuple(key): sweep.run(n) for n, *key in done[["method", "level", "seed"]].itertuples()}
    found = []
    for row in task.rows:
        for level, seed in sweep.results[["level", "seed"]].drop_duplicates().to_numpy():
            found.append({"method": row.label, "level": level, "own": np.nan, "all": np.nan})
            if not (run := runs.get((repr(row.keys), level, seed))):
                continue
            plain = runs[repr(task.collection), level, seed]
            for name, ours, theirs in zip(("own", "all"), joules(run), joules(plain), strict=True):
                total = np.max if row.busiest else np.sum
                found[-1][name] = np.log(total(ours) / total(theirs))
            figure = "mse" if "mse" in run.metrics else run.summary["task_metrics"][0]
            found[-1] |= {
                "figure": figure,
                "ours": run.metrics[figure],
                "theirs": plain.metrics[figure],
            }
            ram = run.platform.ram_bytes if run.platform else np.inf
            found[-1]["too_large"] = run.work["memory_bytes"].max() > ram
    return pd.DataFrame(found)


def ratios(found, which):
    """Return the geometric means of the paired ratios, with their 95% intervals."""
    table = means(found, ["method", "level"], [which]).set_index(["method", "level"])
    return np.exp(table[["mean", "low", "high"]])


def digits(value):
    return f"{value:.2f}" if value < 10 else f"{float(f'{value:.3g}'):,.0f}"


def cell(ratio, too_large=False):
    if np.isnan(ratio["mean"]):
        return "too slow"
    half = (ratio["high"] - ratio["low"]) / 2 / ratio["mean"]
    text = digits(ratio["mean"]) + f" ± {half:.0%}" * bool(half >= 0) + " †" * bool(too_large)
    return f"**{text}**" if ratio["high"] < CHEAPER else text


def markdown(rows):
    lines = [rows[0], ["---"] * len(rows[0]), *rows[1:]]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def verdict(row, own):
    wins = [level for level in LEVELS if own.loc[(row.label, level), "high"] < CHEAPER]
    rest = [level for level in LEVELS if level not in wins]
    if len(wins) > len(rest):
        where = f"cheaper at every level{f' but {listed(rest)}' * bool(rest)}"
    else:
        where = f"cheaper only on {listed(wins)}" if wins else "never cheaper"
    if row.claimed[0] in "-1":
        return where.capitalize()[0] + where[1:]
    return f"The saving {'survives' if len(wins) > len(rest) else 'reverses'}: {where}"


def draw(own, labels):
    with plots.drawing(size=(7, 5)) as ax:
        entries = []
        for number, (level, mark) in enumerate(zip(LEVELS, "os^DvP", strict=True)):
            part = own.xs(level, level="level").loc[labels]
            places = np.arange(len(labels)) + (number - 2.5) / 9
            ax.hlines(places, part["low"], part["high"], color=plots.COLORS[number], lw=1)
            entries.append(
                (ax.plot(part["mean"], places, mark, color=plots.COLORS[number])[0], level)
            )
        ax.axvline(1, color="black", lw=1)
        ax.set(
            xscale="log", xlabel="joules of traffic and computing, as a multiple of collection's"
        )
        ax.xaxis.set_major_formatter(lambda value, _: f"{value:,g}")
        ax.set_yticks(range(len(labels)), labels)
        ax.invert_yaxis()
        ax.grid()
        plots.legend(ax, entries)
    plots.save(ax, DOCS / "findings.png")


def write(found, seeds):
    rows = [row for task in TASKS.values() for row in task.rows]
    rows.sort(key=lambda row: row.label.startswith("Ours"))
    own, whole = ratios(found, "own"), ratios(found, "all")
    large = found.groupby(["method", "level"])["too_large"].any()

    def table(ratio):
        cells = [
            [row.label, row.claimed]
            + [cell(ratio.loc[row.label, level], large[row.label, level]) for level in LEVELS]
            for row in rows
        ]
        return markdown([["Method", "Claimed", *LEVELS], *cells])

    quality = found[found["level"] == "Schedule"].groupby("method")
    quality = quality.agg({"figure": "first", "ours": "mean", "theirs": "mean"})
    conclusions = [["Method", "Traffic and computing", "Its quality", "Collection's"]]
    for row in rows:
        figure, ours, theirs = quality.loc[row.label]
        shown = [f"{x:.2f}" if figure == "mse" else f"{x:.1%}" for x in (ours, theirs)]
        conclusions.append([row.label, verdict(row, own), f"`{figure}` {shown[0]}", shown[1]])
    draw(own, [row.label for row in rows])
    page = (Path(__file__).parent / "findings.md.in").read_text(encoding="utf-8")
    parts = {"own": table(own), "all": table(whole), "conclusions": markdown(conclusions)}
    (DOCS / "findings.md").write_text(page.format(seeds=seeds, **parts), encoding="utf-8")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--out", type=Path, default=Path("runs/findings"))
    options = parser.parse_args()
    parts = [measure(own, options.out / name, LEVELS, options.seeds) for name, own in TASKS.items()]
    write(pd.concat(parts, ignore_index=True), options.seeds)
