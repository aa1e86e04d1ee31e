"""Prints the tables of docs/methods.md: our methods against collection, on ns-3.

    python scripts/methods.py {classifier,monitoring,clustering,map} [--out runs/methods]

The Intel lab and the UCI sets must be in WSNCOSIM_DATA. The sweeps resume.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.datasets import make_classification

import wsncosim
from findings import markdown
from wsncosim.studies.statistics import means

SETS = ["synthetic", "magic", "credit", "spambase"]
NEWTON, COLLECT = {"algorithm.name": "newton"}, {"algorithm.name": "collect-classify"}
FOUR_BITS = COLLECT | {"algorithm.bits": 4}
LOSSY = {"radio.loss": 0.3}
IMPROVED = {"algorithm.variant": "improved"}
NETWORKS = {
    "usual": {},
    "shallow": {"network.side_m": 12.0},
    "deep": {"network.layout": "line", "network.spacing_m": 7.0, "network.graph": "range"},
}
SIZES = [10, 30, 100, 300, 1000, 3000]


def sweep(out, scenario, vary, seeds=10, **overrides):
    options = {"vary": vary, "seeds": seeds, "overrides": overrides, "report": False, "force": True}
    return wsncosim.sweep(scenario, out, **options).results


def subsamples(out, cases, budgets, seeds):
    """Return for each case the largest sample that its budget of joules pays for."""
    vary = {"case": cases, "algorithm.per_node": [2, 10, 60, 300]}
    costs = sweep(out, "l1-dkmse", vary, seeds, **FOUR_BITS)
    costs = costs.pivot_table("awake_energy_j", "algorithm.per_node", "case")
    return {
        name: own
        | FOUR_BITS
        | {"algorithm.per_node": int(np.interp(budgets[name], costs[name], costs.index))}
        for name, own in cases.items()
    }


def show(rows, columns, write):
    """Print a table of methods against the values of ``columns``."""
    parts = dict(list(rows.groupby(["method", columns], sort=False)))
    names, titles = (list(rows[key].unique()) for key in ("method", columns))
    cells = [[m, *(write(parts[m, c]) for c in titles)] for m in names]
    print(markdown([["Method", *map(str, titles)], *cells]), end="\n\n")


def both(runs):
    return f"{runs.awake_energy_j.mean():#.3g} / {runs.task_energy_j.mean():#.3g}"


def classifier(out):
    methods = {
        "L1-DKMSE": {},
        "The same, `send_once`": {"algorithm.send_once": True},
        "The same, improved": IMPROVED,
        "`newton`": NEWTON,
        "`newton`, `skew = 1`": NEWTON | {"data.skew": 1},
        "`newton`, 30% loss": NEWTON | LOSSY,
        "Collect all, 8 bits": COLLECT,
        "Collect all, 4 bits": FOUR_BITS,
    }
    cases = {name: {"data.name": name} for name in SETS}
    rows = sweep(out / "all", "l1-dkmse", {"method": methods, "case": cases})
    budgets = rows[rows["method"] == "`newton`"].groupby("case")["awake_energy_j"].mean()
    samples = subsamples(out / "costs", cases, budgets, 3)
    label = "Collect a sample: " + ", ".join(str(s["algorithm.per_node"]) for s in samples.values())
    rows = pd.concat(
        [rows, sweep(out / "sample", "l1-dkmse", {"case": samples}).assign(method=label)]
    )
    show(
        rows,
        "case",
        lambda own: f"{100 * own.accuracy.mean():.1f} / {both(own)}",
    )
    print(
        "Holders at 30% loss:",
        rows[rows["method"].str.contains("loss")].groupby("case")["holders"].mean(),
    )


def monitoring(out):
    byte = {"algorithm.name": "collect", "algorithm.step": 1.0}
    change, batch = {"algorithm.name": "send-on-change"}, {"algorithm.batch": 30}
    methods = {
        "`collect`": {"algorithm.name": "collect"},
        "`collect`, a byte": byte,
        "The same, `every = 2`": byte | {"algorithm.every": 2},
        "`send-on-change`": change,
        "The same, 30% loss": change | LOSSY,
        "The same without repair": change
        | LOSSY
        | {"radio.repair_rounds": 0, "radio.max_retries": 0},
        "`collect`, a byte, `batch = 30`": byte | batch,
        "`collect`, a byte, `every = 30`": byte | {"algorithm.every": 30},
        "`send-on-change`, `batch = 30`": change | batch,
    }
    rows = sweep(out, "intel-lab", {"method": methods}).groupby("method", sort=False)
    table = 1000 / 1440 * rows[["awake_energy_j", "task_energy_j"]].mean()
    table["packets"] = rows["packets"].mean() / 1440
    table = table.join(rows[["mse", "confirmed"]].mean()).join(
        rows[["max_error", "max_confirmed_error"]].max()
    )
    print(table.round(3).to_string())


def clustering(out):
    methods = {
        "RDiff K-Med": {},
        "The same, improved": IMPROVED,
        "`refit`": {"algorithm.name": "refit"},
        "`refit`, 30% loss": {"algorithm.name": "refit"} | LOSSY,
        "`refit` once, from the first 20": {"algorithm.name": "refit", "algorithm.growth": 100},
        "`collect-cluster`": {"algorithm.name": "collect-cluster"},
    }
    vary = {"method": methods, "data.name": ["three", "eight"]}
    rows = sweep(out, "rdiff-kmed", vary, **{"data.outliers": 0.3})
    show(
        rows,
        "data.name",
        lambda own: (
            f"{100 * own.error_rate.mean():.1f} ({100 * own.error_rate.max():.0f}) / {both(own)}"
        ),
    )


def generated(folder, features, per_node):
    """Return a file of two classes of three clusters each. Up to ten features tell them apart."""
    if not (path := folder / f"{features}-{per_node}.csv").exists():
        folder.mkdir(parents=True, exist_ok=True)
        shape = {"n_informative": min(features, 10), "n_redundant": 0, "n_clusters_per_class": 3}
        x, y = make_classification(30 * SIZES[-1] + 1000, features, random_state=0, **shape)
        table = pd.DataFrame(x).add_prefix("x").assign(label=y)[: 30 * per_node + 1000]
        table.to_csv(path, index=False, float_format="%.4f")
    return str(path.absolute())


def where_it_pays(out, seeds=3):
    kinds = {f"{d} features": (d, "usual", SIZES) for d in (4, 16, 48)}
    kinds |= {f"16, {name}": (16, name, SIZES[1::2]) for name in ("shallow", "deep")}
    kinds["magic"] = (None, "usual", SIZES[:4])
    for mac in ("scheduled", "tsch"):
        cases = {}
        for kind, (features, network, sizes) in kinds.items():
            for size in sizes:
                data = (
                    {"file": generated(out / "data", features, size), "test": 1000}
                    if features
                    else {"name": "magic"}
                )
                data = {"data": data | {"per_node": size}, "radio.mac": mac}
                cases[f"{kind}:{size}"] = data | NETWORKS[network]
        vary = {"method": {"newton": NEWTON, "all": COLLECT}, "case": cases}
        rows = sweep(out / f"{mac}-all", "l1-dkmse", vary, seeds)
        budgets = rows[rows["method"] == "newton"].groupby("case")["awake_energy_j"].mean()
        samples = subsamples(out / f"{mac}-costs", cases, budgets, 1)
        sampled = sweep(out / f"{mac}-sample", "l1-dkmse", {"case": samples}, seeds)
        rows = pd.concat([rows, sampled.assign(method="sample")]).set_index(
            ["method", "case", "seed"]
        )
        rows = rows.sort_index()
        ours = rows.loc["newton"]
        gaps = {
            name: 100 * (ours["accuracy"] - rows.loc[name, "accuracy"])
            for name in ("all", "sample")
        }
        gaps["ratio"] = ours["awake_energy_j"] / rows.loc["all", "awake_energy_j"]
        table = means(pd.DataFrame(gaps).reset_index(), ["case"], list(gaps)).set_index(
            ["case", "metric"]
        )

        def write(case, table=table, cases=cases):
            if case not in cases:
                return ""
            own = table.loc[case, "mean"]
            return f"{own['ratio']:.2g}: {own['all']:+.1f} / {own['sample']:+.1f}"

        cells = [[kind, *(write(f"{kind}:{size}") for size in SIZES)] for kind in kinds]
        print(mac, markdown([["Examples a node", *map(str, SIZES)], *cells]), sep="\n")
        print(
            "Median half of the intervals:",
            (table["high"] - table["mean"]).groupby("metric").median(),
        )


if __name__ == "__main__":
    studies = {
        "classifier": classifier,
        "monitoring": monitoring,
        "clustering": clustering,
        "map": where_it_pays,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", choices=studies)
    parser.add_argument("--out", type=Path, default=Path("runs/methods"))
    options = parser.parse_args()
    studies[options.study](options.out / options.study)
