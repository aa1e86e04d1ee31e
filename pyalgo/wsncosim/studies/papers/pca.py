"""Distributed principal component analysis (Le Borgne, Raybaud and Bontempi, 2008)."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse.csgraph import minimum_spanning_tree
from scipy.spatial.distance import cdist

from wsncosim.algorithms.pca.maths import eigenpairs, retained_variance
from wsncosim.studies.context import Context
from wsncosim.studies.papers import _pca_distributed, _pca_improved
from wsncosim.studies.papers._pca_lab import (
    FOLDS,
    LOSSLESS,
    SCALAR,
    SCENARIO,
    algorithm,
    curve,
    held_out,
    percent,
    readings,
    variances,
)
from wsncosim.traces.run import Run

_CENTRALISED = LOSSLESS | algorithm(basis="centralised", components=25)
_RANGES_M = [6.0, 10.0, 20.0, 30.0, 40.0, 50.0]


def reproduce(ctx: Context) -> None:
    ctx.note(
        "Unless a section says otherwise: the Intel lab's temperatures, 52 motes, a range of 10 m. "
        "The agents learn a basis from one block. The other blocks are then projected on it "
        "directly, and centred on the training mean. The data: Bodik, Hong, Guestrin, Madden, "
        "Paskin and Thibaux (2004)."
    )
    dataset(ctx)
    full = accuracy(ctx)
    training_length(ctx)
    loads(ctx)
    _pca_distributed.reproduce(ctx, full)
    _pca_improved.reproduce(ctx)


def dataset(ctx: Context) -> None:
    ctx.section("The data")
    [run] = ctx.runs(SCENARIO, overrides=_CENTRALISED, extract=lambda run: {"run": run})["run"]
    rows, ids = readings(run), run.nodes["node"].tolist()
    correlations = pd.DataFrame(rows).corr().to_numpy()
    first, second = np.unravel_index(correlations.argmin(), correlations.shape)
    ctx.claim(
        "The least correlated motes are 21 and 49, at 0.59 (within 0.02)",
        paper=(21, 49, 0.59),
        ideal=(ids[first], ids[second], correlations.min()),
        holds=lambda a, b, r: (a, b) == (21, 49) and abs(r - 0.59) <= 0.02,
        roughly=lambda a, b, r: (a, b) == (21, 49) and abs(r - 0.59) <= 0.15,
        show="{:.0f} and {:.0f}, {:.2f}",
    )
    points = run.nodes[["x_m", "y_m"]].to_numpy()
    ctx.claim(
        "6 m is the smallest range that connects all motes",
        paper=6,
        ideal=minimum_spanning_tree(cdist(points, points)).max(),
        holds=lambda metres: 5 < metres <= 6,
        show="{:.2f} m",
    )
    basis, days = run.table("basis"), np.arange(len(rows)) * 30 / 86_400
    vectors, mean, mote = np.stack(basis["row"].tolist()), basis["mean"].to_numpy(), ids.index(49)
    caption = "Mote 49, and its approximations with a basis from the first 12 hours."
    with ctx.figure("approximations", caption, 3, 1, sharex=True, sharey=True) as axes:
        for ax, q in zip(axes, (1, 5, 15), strict=True):
            rebuilt = mean[mote] + (rows - mean) @ vectors[:, :q] @ vectors[mote, :q]
            ax.plot(days, rows[:, mote], color="0.7", label="measured")
            ax.plot(days, rebuilt, linewidth=0.8, label=f"q = {q}")
            ax.set(ylabel="°C")
            ax.legend(loc="upper right", ncols=2)
        axes[-1].set(xlabel="days")
    with ctx.figure("motes", "The least correlated motes.", 1, 2) as [series, pair]:
        series.plot(days, rows[:, first], linewidth=0.8)
        series.set(xlabel="days", ylabel=f"mote {ids[first]} (°C)")
        pair.plot(rows[:, first], rows[:, second], ".", markersize=1)
        pair.set(xlabel=f"mote {ids[first]} (°C)", ylabel=f"mote {ids[second]} (°C)")


def _with_bounds(run: Run) -> dict[str, Any]:
    mean, test = held_out(run)
    centred = np.nan_to_num(test - np.nanmean(test, axis=0))
    random = np.random.default_rng(run.scenario["data"]["fold"]).normal(size=(len(mean), 25))
    return variances(run) | {
        "bound": retained_variance(eigenpairs(centred.T @ centred)[1][:, :25], centred),
        "random": retained_variance(random, test - mean),
    }


def accuracy(ctx: Context) -> pd.DataFrame:
    """Return the ten folds of centralised PCA."""
    ctx.section("Retained variance")
    rows = ctx.runs(SCENARIO, {"data.fold": FOLDS}, overrides=_CENTRALISED, extract=_with_bounds)
    curves = {
        "basis and mean of the test blocks": curve(rows, "bound"),
        "trained basis, test mean": curve(rows, "centred"),
        "trained basis and mean": curve(rows),
    }
    with ctx.figure("variance", "Variance retained on the test blocks, ten folds.") as [ax]:
        for label, shares in curves.items():
            ax.plot(np.arange(1, 26), 100 * shares, marker=".", label=label)
        ax.set(xlabel="components", ylabel="retained variance (%)")
        ax.legend()
    table = pd.DataFrame({k: percent(v, (1, 4, 5, 10, 15)) for k, v in curves.items()}).T
    ctx.table("variance", "The same, in per cent.", table.rename_axis("model"))
    ctx.claim(
        "1, 4 and 10 components keep about 80, 90 and 95% (within 2 points)",
        paper=(0.8, 0.9, 0.95),
        ideal=curve(rows)[[0, 3, 9]].tolist(),
        holds=lambda *kept: np.allclose(kept, (0.8, 0.9, 0.95), rtol=0, atol=0.02),
        show="{:.1%}",
    )
    return rows


def training_length(ctx: Context) -> None:
    ctx.section("Length of the training block")
    counts = ctx.pick([2, 10, 20], [2, 3, 5, 10, 15, 20, 30])
    blocks = {
        (count, fold): {"data.fold": fold, "algorithm.train_epochs": 14_400 // count}
        for count in counts
        for fold in range(count)
    }
    named = {"block": {f"{count}:{fold}": keys for (count, fold), keys in blocks.items()}}
    rows = ctx.runs(SCENARIO, named, overrides=_CENTRALISED, extract=variances)
    rows["folds"] = [count for count, _ in blocks]
    kept = {count: curve(rows[rows["folds"] == count]) for count in counts}
    with ctx.figure("folds", "More folds mean a shorter training block.") as [ax]:
        for q in (1, 5, 15):
            ax.plot(counts, [100 * kept[count][q - 1] for count in counts], "o-", label=f"q = {q}")
        ax.set(xlabel="folds", ylabel="retained variance (%)")
        ax.legend()
    ctx.claim(
        "20 folds keep a few points (1 to 10) less than 10 folds, with 5 components",
        paper="a few per cent",
        ideal=(kept[20][4], kept[10][4]),
        holds=lambda short, long: 0.01 <= long - short <= 0.1,
        roughly=lambda short, long: short < long,
        show="{:.1%} against {:.1%}",
    )


def _per_epoch(run: Run) -> dict[str, Any]:
    nodes = run.nodes
    return {
        "load": nodes["packets"].to_numpy() / run.scenario["algorithm"]["epochs"],
        "tree": (nodes["depth"].max(), nodes["parent"].value_counts().max()),
    }


def loads(ctx: Context) -> None:
    ctx.section("Packets an epoch")
    ctx.note("One scalar a packet. On ns-3 the tree is the one that the motes build themselves.")
    schemes = {"D": algorithm(name="collect", train_epochs=0)} | {
        f"A, q = {q}": algorithm(components=q, train_epochs=27) for q in (1, 4, 5, 14, 15)
    }
    scalar = SCALAR | {"algorithm.epochs": 5}
    paper = scalar | {"radio.backend": "ideal", "radio.tree": "geometric"}
    grid = {"scheme": {name: schemes[name] for name in ("D", "A, q = 1")}}
    by_range = ctx.runs(
        "intel-lab", {**grid, "network.range_m": _RANGES_M}, overrides=paper, extract=_per_epoch
    )
    labels = [f"{metres:g}" for metres in _RANGES_M]
    with ctx.figure("load-by-range", "Loads of D and A, on the paper's trees.", 1, 3) as axes:
        for ax, (name, part) in zip(axes[1:], by_range.groupby("scheme", sort=False), strict=True):
            axes[0].plot(_RANGES_M, part["load"].map(np.sum), "o-", label=name)
            ax.boxplot(part["load"].tolist(), tick_labels=labels)
            ax.set(xlabel="range (m)", ylabel=f"packets a node: {name}")
        axes[0].set(xlabel="range (m)", ylabel="packets in all", ylim=0)
        axes[0].legend()

    levels = {"ideal": paper, "ns3": scalar}
    rows = ctx.runs("intel-lab", {"level": levels, "scheme": schemes}, extract=_per_epoch)
    load = rows.set_index(["level", "scheme"])["load"]
    with ctx.figure("load-by-components", "Loads at 10 m.", 1, 2, sharey=True) as axes:
        shown = ["D", "A, q = 1", "A, q = 5", "A, q = 15"]
        for ax, level in zip(axes, levels, strict=True):
            ax.boxplot([load[level, name] for name in shown], tick_labels=shown)
            ax.set(title=level.replace("ns3", "ns-3"), ylabel="packets a node")

    def exact(text: str, paper: tuple[int, int], figures: dict[str, Any]) -> None:
        ctx.claim(
            text,
            paper=paper,
            **figures,
            holds=lambda *ours: np.allclose(ours, paper, rtol=0, atol=0.5),
            roughly=lambda *ours: np.allclose(ours, paper, rtol=0.3),
            show="{:.0f}",
        )

    trees = rows[rows["scheme"] == "D"].set_index("level")["tree"]
    exact("At 10 m the tree has depth 7 and at most 6 children", (7, 6), dict(trees))
    for text, name, figures in (
        ("D costs 466 packets, 103 of them at the root", "D", (466, 103)),
        ("A costs 103 packets, at most 7 at a node", "A, q = 1", (103, 7)),
    ):
        exact(text, figures, {k: (load[k, name].sum(), load[k, name].max()) for k in levels})
    star = by_range["load"].iloc[-1]
    exact(
        "At 50 m A costs 103 packets, 52 at the root", (103, 52), {"ideal": (sum(star), max(star))}
    )
    for text, measure, q, paper_loads in (
        ("In all, A exceeds D from 5 components on", np.sum, 5, (412, 466, 515)),
        ("At the busiest node, A exceeds D from 15 components on", np.max, 15, (98, 103, 105)),
    ):
        names = (f"A, q = {q - 1}", "D", f"A, q = {q}")
        ours: dict[str, Any] = {k: [measure(load[k, name]) for name in names] for k in levels}
        ctx.claim(
            f"{text} (A with {q - 1}, D, A with {q})",
            paper=paper_loads,
            **ours,
            holds=lambda fewer, raw, more: fewer <= raw < more,
            show="{:.0f}",
        )
