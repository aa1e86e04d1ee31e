"""L1-DKMSE-PP: L1-regularized kernel machines trained by parallel projections"""

import numpy as np

from wsncosim.studies.context import Context
from wsncosim.studies.papers import _l1_dkmse as shared
from wsncosim.studies.papers._l1_dkmse import Comparison

DKLS = "DKLS, no queries"
OTHERS = ["CSVM", "L1-CKMSE", DKLS, "DPSVM"]
METHODS = [*OTHERS, "PP", "PP, consensus", "PP, improved", *shared.BASELINES]
METRICS = ["accuracy", "sparse_rate", "scalars", "joules"]
AVERAGING = {"PP": "averaged over the tree", "PP, consensus": "averaged by consensus"}


def reproduce(ctx: Context) -> None:
    synthetic(ctx)
    waveforms(ctx)


def synthetic(ctx: Context) -> None:
    ctx.section("Generated data (figures 1 to 3)")
    ctx.note(
        "PP averages over the tree unless consensus is stated. DKLS stands in for the paper's "
        "AP-DKMSE. The improved column is on ns-3."
    )
    runs = Comparison(ctx, METHODS, ["synthetic"], ctx.seeds(3, 30))
    runs.draw("synthetic", METRICS)
    _quality(runs, "Synthetic")
    saved = dict(zip(OTHERS, (0.3794, 0.3238, 0.6941, -0.1257), strict=True))
    for method, how in AVERAGING.items():
        text = f"Synthetic, {how}: fewer scalars than CSVM / L1-CKMSE / DKLS / DPSVM"
        runs.saving(text, method, "scalars", saved)


def waveforms(ctx: Context) -> None:
    ctx.section("Waveform data (figures 1 to 3)")
    if not (sets := shared.installed(ctx, ["waveform", "waveform_noise"])):
        return
    ctx.note("The paper's table of parameters was not available. Ours are untuned: see the docs.")
    runs = Comparison(ctx, METHODS, sets, ctx.seeds(1, 30))
    runs.draw("waveforms", METRICS)
    _quality(runs, on := " / ".join(sets))
    for method, how in AVERAGING.items():
        runs.claim(
            f"{on}, {how}: fewer scalars than the cheapest other method (ratio, at most 0.8)",
            "significantly",
            lambda means, ours: (
                means(ours, "scalars") / np.min([means(m, "scalars") for m in OTHERS], axis=0)
            ),
            method,
            lambda ratio: ratio <= 0.8,
            lambda ratio: ratio < 1,
            "{:.2f}",
        )


def _quality(runs: Comparison, on: str) -> None:
    runs.against_collection(on, "PP")
    runs.gap(f"{on}: as accurate as L1-CKMSE", "PP", "L1-CKMSE", "equal")
    runs.claim(
        f"{on}: more keys than L1-CKMSE (ratio, above 1)",
        "plot only",
        lambda means, ours: means(ours, "keys") / means("L1-CKMSE", "keys"),
        "PP",
        lambda ratio: ratio > 1,
        show="{:.1f}",
    )
    runs.claim(
        f"{on}: fewer keys than the sparsest of CSVM, DKLS and DPSVM (ratio, below 1)",
        "plot only",
        lambda means, ours: (
            means(ours, "keys") / np.min([means(m, "keys") for m in ("CSVM", DKLS, "DPSVM")], 0)
        ),
        "PP",
        lambda ratio: ratio < 1,
        show="{:.2f}",
    )
