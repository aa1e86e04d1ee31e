"""PCA beyond the paper's experiments: joules on ns-3, other fields, and the applications."""

import math
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from wsncosim.arrays import Floats
from wsncosim.studies.context import Context
from wsncosim.studies.papers._pca_lab import FOLDS, LOSSLESS, SCENARIO, algorithm, curve, variances
from wsncosim.traces.run import Run

_METHODS = {
    "paper": algorithm(negative_stop=False),
    "paper, 5 iterations": algorithm(negative_stop=False, max_iterations=5),
    "improved": algorithm(variant="improved"),
    "normalised": algorithm(covariance="normalised"),
    "graph only": algorithm(covariance="graph"),
    "hybrid": algorithm(basis="hybrid"),
    "centralised": algorithm(basis="centralised"),
    "collected snapshots": algorithm(basis="centralised", variant="improved"),
}
_LEARNING = ["train", "eigenvectors", "upload"]


def reproduce(ctx: Context) -> None:
    energy(ctx)
    against_collection(ctx)
    other_fields(ctx)
    applications(ctx)


def _awake(run: Run) -> dict[str, Any]:
    """Return each node's joules outside sleep: for each part of the learning, and an epoch."""
    radio = run.radio[run.radio["state"] != "sleep"]
    joules = radio.pivot_table("energy_j", "node", "phase", "sum", observed=True)
    joules = joules.reindex(index=run.nodes["node"], columns=[*_LEARNING, "monitor"]).fillna(0)
    joules["monitor"] /= run.scenario["algorithm"]["epochs"]
    learned = variances(run) if "basis" in run.tables else {}
    return learned | {str(phase): column.to_numpy() for phase, column in joules.items()}


def payback(learning: Floats, epoch: Floats, raw: Floats) -> tuple[float, float]:
    """Return the epoch from which PCA has cost less than raw collection: in all, and at the
    busiest node. The arguments are each node's joules."""

    def epochs(cost: Floats, saving: Floats) -> float:
        return float(np.ceil(np.max(cost / saving))) if np.all(saving > 0) else math.inf

    return epochs(learning.sum(), raw.sum() - epoch.sum()), epochs(learning, raw.max() - epoch)


def energy(ctx: Context) -> None:
    ctx.section("Joules on ns-3")
    epoch_s = ctx.pick(5.0, 30.0)
    ctx.note(
        f"Default radio settings, and an epoch every {epoch_s:g} s. The paper's method takes "
        "at most 20 iterations, or 5, without the negative stop. Every method ends with the basis "
        "at the sink, and each node's row at that node."
    )
    common = algorithm(epochs=30, epoch_s=epoch_s) | {"traces.level": "summary"}
    seeds = ctx.seeds(1, 3)
    vary: dict[str, Any] = {"algorithm.components": [5, 15], "method": _METHODS}
    vary["data.fold"] = ctx.pick([0, 5], FOLDS)
    rows = ctx.runs(SCENARIO, vary, seeds=seeds, overrides=common, extract=_awake)
    collect = common | algorithm(name="collect", train_epochs=0)
    raw = ctx.runs(SCENARIO, seeds=seeds, overrides=collect, extract=_awake)
    lines = {}
    for key, part in rows.groupby(["algorithm.components", "method"], sort=False):
        awake = {phase: curve(part, phase) for phase in [*_LEARNING, "monitor"]}
        learning = np.sum([awake[phase] for phase in _LEARNING], axis=0)
        in_all, busiest = payback(learning, awake["monitor"], curve(raw, "monitor"))
        lines[key] = {
            "runs": len(part),
            "retained (%)": 100 * curve(part)[-1],
            "about the test mean": 100 * curve(part, "centred")[-1],
            "train, awake (J)": awake["train"].sum(),
            "eigenvectors, awake (J)": awake["eigenvectors"].sum(),
            "upload, awake (J)": awake["upload"].sum(),
            "learning, awake (J)": learning.sum(),
            "whole run, with sleep (J)": part["task_energy_j"].mean(),
            "an epoch, awake (mJ)": 1000 * awake["monitor"].sum(),
            "pays back from epoch": in_all,
            "at the busiest node": busiest,
        }
    table = pd.DataFrame(lines).T.rename_axis(["components", "method"])
    caption = (
        "Mean joules of the network. Sleep and the tree's upkeep cost the same with or without "
        "PCA, so the pay-back leaves them out. "
        f"Raw collection takes {1000 * curve(raw, 'monitor').sum():.1f} mJ an epoch."
    )
    ctx.table("energy", caption, table.round(2).astype(object).replace(math.inf, "never"))
    with ctx.figure("energy", "What learning 5 components costs, outside sleep.") as [ax]:
        five = table.xs(5)
        left: Any = 0.0
        for phase in _LEARNING:
            ax.barh(five.index, joules := five[f"{phase}, awake (J)"], left=left, label=phase)
            left = left + joules
        ax.set(xlabel="joules")
        ax.invert_yaxis()
        ax.legend()

    kept, joules = table["retained (%)"] / 100, table["learning, awake (J)"]
    ctx.claim(
        "5 distributed components keep at least 90%",
        paper="90% (centralised)",
        ns3=kept[5, "paper"],
        improved=kept[5, "improved"],
        holds=lambda share: share >= 0.9,
        show="{:.1%}",
    )
    for q, other in product((5, 15), ("paper, 5 iterations", "collected snapshots")):
        ctx.claim(
            f"Ours: {q} components within a point of '{other}', for at most half its joules",
            improved=(
                kept[q, "improved"],
                kept[q, other],
                joules[q, "improved"] / joules[q, other],
            ),
            holds=lambda ours, theirs, ratio: ours >= theirs - 0.01 and ratio <= 0.5,
            show="{:.1%} against {:.1%}, for {:.2f}",
        )


def against_collection(ctx: Context) -> None:
    ctx.section("Monitoring against collection")
    byte, on_change = algorithm(name="collect", step=1.0), algorithm(name="send-on-change")
    methods = {
        "paper": _METHODS["paper, 5 iterations"],
        "improved": _METHODS["improved"],
        "collect": algorithm(name="collect"),
        "collect a byte": byte,
        "a byte every second epoch": byte | algorithm(every=2),
        "send on change": on_change,
    }
    epochs = algorithm(epochs=ctx.pick(120, 1440))
    rows = ctx.runs(
        SCENARIO, {"method": methods}, seeds=ctx.seeds(1, 3), overrides=epochs, extract=_awake
    )
    rows["awake_mj"] = 1000 * rows["monitor"].map(np.sum)
    table = rows.groupby("method", sort=False)[["awake_mj", "mse", "max_error"]].mean()
    caption = "An epoch of monitoring on ns-3, with 5 components. Learning is not charged."
    ctx.table("monitoring", caption, table)
    ratios: Any = (table / table.loc["collect a byte"])[["awake_mj", "mse"]]
    ctx.claim(
        "Ours: 5 scores cost fewer joules than a byte a reading, and err no more (both ratios)",
        ns3=ratios.loc["paper"].tolist(),
        improved=ratios.loc["improved"].tolist(),
        holds=lambda joules, error: joules < 1 and error <= 1,
        show="{:.2f}",
    )


def other_fields(ctx: Context) -> None:
    ctx.section("Other fields")
    ctx.note("Generated readings, on the ideal back end: 5 components, 1440 training epochs.")
    methods = {name: _METHODS[name] for name in ("centralised", "improved", "graph only")}
    day = algorithm(train_epochs=1440, batch_epochs=360, epochs=ctx.pick(200, 1440))
    ideal = day | {"radio.backend": "ideal", "data.circuits": 4}
    wider = methods | {name: _METHODS[name] for name in ("normalised", "paper")}
    rows = ctx.runs("pca", {"method": wider}, seeds=ctx.seeds(3, 10), overrides=ideal)
    circuits = rows.groupby("method", sort=False)["retained_variance"].mean()

    large = {"network.nodes": 500, "network.layout": "random", "data.missing": 0.02}
    large |= algorithm(train_epochs=1440, epochs=ctx.pick(40, 240))
    seeds = ctx.seeds(1, 10)
    lossless = large | {"radio.backend": "ideal", "algorithm.batch_epochs": 1440}
    rows = ctx.runs("pca", {"method": methods}, seeds=seeds, overrides=lossless)
    many = rows.groupby("method", sort=False)["retained_variance"].mean()
    table = pd.DataFrame({"four circuits": circuits, "500 nodes, 2% missing": many})
    table = (100 * table).round(1).astype(object).fillna("-").rename_axis("method")
    ctx.table("fields", "Per cent retained. Neighbours are on different circuits.", table)
    ctx.claim(
        "Ours: within 3 points of centralised PCA, where the graph alone trails it by 15",
        improved=circuits[["improved", "centralised", "graph only"]].tolist(),
        holds=lambda ours, best, graph: best - ours <= 0.03 and best - graph >= 0.15,
        show="{:.1%}",
    )
    ctx.claim(
        "Ours: within 3 points of centralised PCA on 500 nodes with 2% of readings missing",
        improved=many[["improved", "centralised"]].tolist(),
        holds=lambda ours, best: best - ours <= 0.03,
        show="{:.1%} against {:.1%}",
    )


def applications(ctx: Context) -> None:
    ctx.section("Applications")
    folds, epochs = ctx.pick([0], [0, 5]), ctx.pick(300, 2880)
    ctx.note(f"Five components, folds {folds}, and the first {epochs:,} of the other epochs.")
    ideal = LOSSLESS | algorithm(basis="centralised", epochs=epochs)
    grid: dict[str, Any] = {"algorithm.epsilon": [0.5, 1.0, 2.0], "data.fold": folds}
    rows = ctx.runs(SCENARIO, grid, overrides=ideal | algorithm(application="compress"))
    groups = rows.groupby("algorithm.epsilon")
    table = groups.agg({"corrected": "mean", "confirmed": "mean", "max_confirmed_error": "max"})
    ctx.table("compression", "Supervised compression, without loss.", table.round(4))
    lossy = algorithm(
        covariance="snapshots", application="compress", epsilon=0.5, epochs=100, epoch_s=20.0
    )
    on_air = ctx.runs(SCENARIO, overrides=lossy | {"radio.loss": 0.3}).iloc[0]
    ctx.claim(
        "With epsilon = 0.5, confirmed values are within it (on ns-3: with 30% of frames lost)",
        paper="all, without loss",
        ideal=table[["max_confirmed_error", "confirmed"]].iloc[0].tolist(),
        ns3=on_air[["max_confirmed_error", "confirmed"]].tolist(),
        holds=lambda error, _: error <= 0.5,
        show="{:.4f}, {:.1%} confirmed",
    )
    detectors = {
        "rise of the residual": {},
        "residual": algorithm(alarm_window=0),
        "10 minor components": algorithm(alarm_window=0, minor_components=10),
    }
    grid = {"detector": detectors, "data.fold": folds}
    rows = ctx.runs(SCENARIO, grid, overrides=ideal | algorithm(application="detect"))
    table = rows.groupby("detector", sort=False)[["detection_rate", "false_alarm_rate"]].mean()
    ctx.table("detection", "One mote is off by 5 °C in 5% of the epochs.", table.round(3))
