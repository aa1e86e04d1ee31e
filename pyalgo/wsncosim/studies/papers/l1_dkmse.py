"""A Distributed Learning Method for L1-Regularized Kernel Machine over Wireless Sensor Networks"""

from typing import Any

import numpy as np

from wsncosim.algorithms.sparse_kernel.testbed import CLAIMED_SAVING, MARGIN
from wsncosim.plots.style import BLACK, BLUE, COLORS, GREY, ORANGE, plain_ticks
from wsncosim.studies.context import Context
from wsncosim.studies.papers import _l1_dkmse as shared
from wsncosim.studies.papers._l1_dkmse import BACKENDS, BASELINES, Comparison
from wsncosim.traces.run import Run

OURS, DKLS = "L1-DKMSE", "DKLS, no queries"
METHODS = ["Local", "L1-CKMSE", "CSVM", DKLS, "DPSVM", "NDSVM-1", OURS, "L1-DKMSE, improved"]
METHODS += ["L1-DKMSE, sent once", "Newton", *BASELINES]
METRICS = ["accuracy", "sparse_rate", "scalars", "rounds", "joules"]
#: Section 4.2: points of accuracy and share of keys below L1-CKMSE, and traffic saved over DKLS.
UCI = {
    "magic": (1.61, 0.4504, 0.5702),
    "credit_default": (2.12, 0.1681, 0.4169),
    "spambase": (2.64, 0.2296, 0.1971),
}
_PALETTE = [*COLORS[2:7], ORANGE, BLUE, BLACK]


def reproduce(ctx: Context) -> None:
    synthetic(ctx)
    uci(ctx)
    testbed(ctx)
    accuracy_against_energy(ctx)
    printed_loss(ctx)


def synthetic(ctx: Context) -> None:
    ctx.section("Generated data (figure 1)")
    ctx.note(
        "The paper counts one broadcast a turn for DKLS, so the claims use it without queries. "
        "L1-DKMSE runs to convergence, unless 16 rounds are stated. Improved is on ns-3."
    )
    fixed = "L1-DKMSE, 16 rounds"
    methods = [*METHODS[:3], "DKLS", *METHODS[3:6], "NDSVM-2", fixed, *METHODS[6:]]
    runs = Comparison(ctx, methods, ["synthetic"], ctx.seeds(2, 30))
    runs.draw("synthetic", METRICS)
    runs.gap("Synthetic: as accurate as L1-CKMSE", OURS, "L1-CKMSE", "equal")
    runs.claim(
        "Synthetic: much more accurate than NDSVM-1 / NDSVM-2 (points gained, at least 2)",
        "plot only",
        lambda means, ours: [
            100 * (means(ours, "accuracy") - means(f"NDSVM-{n}", "accuracy")) for n in (1, 2)
        ],
        OURS,
        lambda gained: gained >= 2,
        show="{:.1f}",
    )
    runs.saving("Synthetic: fewer keys than L1-CKMSE", OURS, "keys", {"L1-CKMSE": 1 - 1 / 1.1975})
    central = {"L1-CKMSE": 0.8546}
    others = {DKLS: 0.7756, "DPSVM": 0.2785, "NDSVM-1": 0.8706, "NDSVM-2": 0.9124}
    for method, how in ((OURS, "until it converges"), (fixed, "16 rounds")):
        start = f"Synthetic, {how}: fewer scalars than"
        runs.saving(f"{start} collecting all data", method, "scalars", central)
        runs.saving(f"{start} DKLS / DPSVM / NDSVM-1 / NDSVM-2", method, "scalars", others)
    runs.claim(
        "Synthetic: more rounds than DPSVM, but at most twice as many (ratio)",
        16 / 9,
        lambda means, ours: means(ours, "rounds") / means("DPSVM", "rounds"),
        OURS,
        lambda ratio: (ratio > 1) & (ratio <= 2),
        show="{:.2f}",
    )
    runs.against_collection("synthetic", OURS)


def uci(ctx: Context) -> None:
    ctx.section("UCI data (figure 2)")
    if not (sets := shared.installed(ctx, list(UCI))):
        return
    methods = [*METHODS[:6], *ctx.pick([], ["NDSVM-2"]), *METHODS[6:]]
    runs = Comparison(ctx, methods, sets, ctx.seeds(1, 30))
    runs.draw("uci", METRICS)
    lost, keys, traffic = np.array([UCI[name] for name in sets]).T
    on = " / ".join(name.removesuffix("_default") for name in sets)
    runs.gap(f"{on}: nearly as accurate as L1-CKMSE", OURS, "L1-CKMSE", lost.tolist(), 3)
    runs.gap(f"{on}: L1-CKMSE is as accurate as CSVM", "L1-CKMSE", "CSVM", "equal")
    runs.gap(f"{on}: as accurate as NDSVM-1", OURS, "NDSVM-1", "slightly better", 0)
    runs.saving(f"{on}: fewer keys than L1-CKMSE", OURS, "keys", {"L1-CKMSE": keys})
    runs.saving(f"{on}: fewer scalars than DKLS", OURS, "scalars", {DKLS: traffic})
    runs.against_collection(on, OURS)
    runs.claim(
        f"{on}: fewer scalars than collecting all data (saving, at least 20%)",
        "significantly",
        lambda means, ours: 1 - means(ours, "scalars") / means("L1-CKMSE", "scalars"),
        OURS,
        lambda saved: saved >= 0.2,
        lambda saved: saved > 0,
    )


def _costs(run: Run) -> dict[str, Any]:
    return {"costs": run.table("testbed")}


def testbed(ctx: Context) -> None:
    ctx.section("The testbed (tables 3 and 4, figure 3)")
    rows = ctx.runs("l1-dkmse-testbed", {"radio.backend": BACKENDS}, extract=_costs)
    ideal, ns3 = (row for _, row in rows.iterrows())
    costs = ns3["costs"].set_index("method")
    with ctx.figure("testbed", "Energy of one node on ns-3, for the traffic of table 3.") as [ax]:
        ax.barh(costs.index, 1e3 * costs["total_j"], color=GREY, label="everything")
        ax.barh(costs.index, 1e3 * costs["sending_j"], color=BLUE, label="sending only")
        ax.set(xlabel="energy of one node (mJ)")
        ax.invert_yaxis()
        ax.legend()
    ctx.table("testbed", "One node on ns-3, with a battery of 2,600 mAh.", costs)
    for counting in ("sending", "everything"):
        ctx.claim(
            f"Testbed, counting {counting}: less energy than DPSVM (at most 10 points short)",
            paper=CLAIMED_SAVING,
            ideal=ideal[f"saving_{counting}"],
            ns3=ns3[f"saving_{counting}"],
            holds=lambda saved: saved >= CLAIMED_SAVING - MARGIN,
            show="{:.0%}",
        )


def accuracy_against_energy(ctx: Context) -> None:
    ctx.section("Accuracy against energy")
    methods = ["L1-CKMSE", "CSVM", "DKLS", "DPSVM", "NDSVM-1", "PP", OURS, "L1-DKMSE, improved"]
    points = {"Newton": "X", **dict(zip(BASELINES, "1+", strict=True))}
    sets, skews = ["synthetic", *shared.installed(ctx, ["magic"])], {0.0: "even", 0.9: "skewed"}
    vary: dict[str, Any] = {"data.name": sets, "data.skew": list(skews)}
    vary["method"] = shared.axis([*methods, "Local", *points])
    rows = ctx.runs("l1-dkmse", vary, seeds=ctx.seeds(1, 30), extract=shared.progress)
    caption = (
        "Mean accuracy of the nodes against the network's energy on ns-3, round by round; the "
        "marker is the end. With skewed classes, 95% of a node's examples are of one class."
    )
    with ctx.figure("accuracy_energy", caption, len(sets), 2, sharex="row") as axes:
        panels = [(data_set, skew) for data_set in sets for skew in skews]
        for ax, (data_set, skew) in zip(axes, panels, strict=True):
            panel = rows[(rows["data.name"] == data_set) & (rows["data.skew"] == skew)]
            alone = panel.loc[panel["method"] == "Local", "accuracy"].mean()
            ax.axhline(alone, color=GREY, linestyle="--", label="Local")
            for method, color, marker in zip(methods, _PALETTE, "sD^vP*oo", strict=True):
                curve = shared.mean_progress(panel[panel["method"] == method])
                style: dict[str, Any] = {"color": color, "marker": marker, "markersize": 6}
                ax.plot(curve["energy_j"], curve["accuracy"], markevery=[-1], label=method, **style)
            for method, marker in points.items():
                end = panel.loc[panel["method"] == method, ["task_energy_j", "accuracy"]].mean()
                ax.plot(*end, marker, color=BLACK, markersize=8, label=method)
            ax.set(xscale="log", xlabel="network energy (J)", ylabel="accuracy")
            ax.set_title(f"{data_set}, {skews[skew]} classes")
            plain_ticks(ax.xaxis)
        axes[0].figure.legend(*axes[0].get_legend_handles_labels(), loc="outside right upper")
    shown = ["accuracy", "awake_energy_j", "task_energy_j"]
    ends = rows.groupby(["data.name", "data.skew", "method"])[shown].mean()
    ctx.table("accuracy_energy", "Where the curves end.", ends)


def printed_loss(ctx: Context) -> None:
    ctx.section("The loss as printed")
    rows = ctx.runs(
        "l1-dkmse",
        {"algorithm.printed_loss": [False, True]},
        seeds=ctx.seeds(2, 30),
        overrides={"radio.backend": "ideal", "algorithm.rounds": 50},
        extract=shared.progress,
    )
    caption = "Divided by the number of examples, the loss is outweighed by the published penalty."
    with ctx.figure("printed_loss", caption) as [ax]:
        for printed, runs in rows.groupby("algorithm.printed_loss"):
            label = "mean loss, as printed" if printed else "summed loss"
            ax.plot(shared.mean_progress(runs)["accuracy"], label=label)
        ax.set(xlabel="round", ylabel="accuracy")
        ax.legend()
    ctx.claim(
        "Synthetic: the equations as printed learn a classifier (accuracy at round 50, over 90%)",
        paper="implied",
        ideal=rows.loc[rows["algorithm.printed_loss"], "accuracy"].mean(),
        holds=lambda accuracy: accuracy > 0.9,
        show="{:.1%}",
    )
