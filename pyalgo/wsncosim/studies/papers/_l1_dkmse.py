"""What the reproductions of the two sparse kernel papers share."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from wsncosim.data.datasets import locate
from wsncosim.errors import InputError
from wsncosim.plots.style import BLUE, ORANGE, plain_ticks
from wsncosim.studies.context import Context
from wsncosim.traces.run import Run

ALL, SAMPLE = BASELINES = "Collect all", "Collect 20 a node"
#: Each method's ``[algorithm]`` table. The scenario's own algorithm is L1-DKMSE.
METHODS: dict[str, dict[str, Any]] = {
    "Local": {"name": "l1-local"},
    "L1-CKMSE": {"name": "l1-ckmse"},
    "CSVM": {"name": "csvm"},
    "DKLS": {"name": "dkls"},
    "DKLS, no queries": {"name": "dkls", "query": False},
    "DPSVM": {"name": "dpsvm"},
    "NDSVM-1": {"name": "ndsvm"},
    "NDSVM-2": {"name": "ndsvm", "shared_points": 50, "rounds": 87},
    "L1-DKMSE": {},
    "L1-DKMSE, 16 rounds": {"rounds": 16},
    "L1-DKMSE, improved": {"variant": "improved"},
    "L1-DKMSE, sent once": {"send_once": True},
    "Newton": {"name": "newton"},
    ALL: {"name": "collect-classify"},
    SAMPLE: {"name": "collect-classify", "bits": 4, "per_node": 20},
    "PP": {"name": "l1-dkmse-pp"},
    "PP, consensus": {"name": "l1-dkmse-pp", "averaging": "consensus"},
    "PP, improved": {"name": "l1-dkmse-pp", "variant": "improved"},
}
BACKENDS = ["ideal", "ns3"]
#: Less than this, such as the traffic of learning alone, is left off a logarithmic axis.
_NOTHING = 1e-4
_LABELS = {
    "accuracy": "accuracy",
    "keys": "keys",
    "sparse_rate": "sparse rate",
    "scalars": "scalars sent",
    "rounds": "rounds",
    "joules": "awake energy (J)",
    "task_energy_j": "all energy (J)",
}

#: Takes a method's name and a metric, and returns the metric's mean on each data set.
Means = Callable[[str, str], Any]


def axis(methods: Sequence[str]) -> dict[str, dict[str, Any]]:
    return {name: {f"algorithm.{k}": v for k, v in METHODS[name].items()} for name in methods}


def progress(run: Run) -> dict[str, Any]:
    return {"progress": run.table("progress")} if "progress" in run.tables else {}


def installed(ctx: Context, names: Sequence[str]) -> list[str]:
    """Return those of some UCI sets that are at hand, and say on the page which are not."""
    found = []
    for name in names:
        try:
            locate(f"uci/{name}.csv.gz")
            found.append(name)
        except InputError as error:
            ctx.note(f"The experiments and claims on {name} are left out: {error}")
    return found


class Comparison:
    """Some methods on some data sets, on both back ends."""

    def __init__(
        self, ctx: Context, methods: Sequence[str], sets: Sequence[str], seeds: int
    ) -> None:
        self._ctx, self._methods, self._sets = ctx, list(methods), list(sets)
        vary: dict[str, Any] = {"data.name": sets, "method": axis(methods)}
        rows = ctx.runs("l1-dkmse", vary | {"radio.backend": BACKENDS}, seeds=seeds)
        rows["joules"] = rows["awake_energy_j"]
        self._means = rows.groupby(["radio.backend", "method", "data.name"])[list(_LABELS)].mean()
        ctx.note(f"Means of {seeds} run{'s' * (seeds > 1)} on 30 nodes.")
        ctx.note(
            "Joules are those of the methods' own traffic; task_energy_j adds sleep and upkeep. "
            "The centralised methods and collection leave their model at the sink, and the others "
            "at every node."
        )

    def mean(self, backend: str, method: str, metric: str) -> Any:
        means: Any = self._means[metric]
        return means[backend, method].reindex(self._sets).to_numpy(dtype=float)

    def draw(self, name: str, metrics: Sequence[str]) -> None:
        """Add a figure for each data set, with a panel for each metric, and their table."""
        ctx, places = self._ctx, np.arange(len(self._methods))
        for number, data_set in enumerate(self._sets):
            caption = f"The methods on {data_set}."
            with ctx.figure(data_set, caption, 1, len(metrics), sharey=True) as axes:
                for ax, metric in zip(axes, metrics, strict=True):
                    for backend, color, marker in zip(BACKENDS, (BLUE, ORANGE), "ox", strict=True):
                        values = [self.mean(backend, m, metric)[number] for m in self._methods]
                        shown = [value if value > _NOTHING else np.nan for value in values]
                        ax.plot(shown, places, marker, color=color, label=backend)
                    ax.set(
                        xlabel=_LABELS[metric], xscale="linear" if metric == "accuracy" else "log"
                    )
                    plain_ticks(ax.xaxis)
                    ax.tick_params(axis="x", labelrotation=45)
                    ax.grid()
                axes[0].set_yticks(places, self._methods)
                axes[0].invert_yaxis()
                axes[0].set_title(data_set)
                axes[-1].legend(loc="upper left", bbox_to_anchor=(1, 1))
        ctx.table(name, "The figures' means.", self._means)

    def claim(
        self,
        text: str,
        paper: Any,
        figure: Callable[[Means, str], Any],
        method: str,
        holds: Callable[[Any], Any],
        roughly: Callable[[Any], Any] | None = None,
        show: str = "{:.0%}",
    ) -> None:
        """State a claim on ``figure(means, method)``. The tests must pass for all its numbers."""

        def on(backend: str, name: str) -> Any:
            if name not in self._methods:
                return None
            return np.ravel(figure(lambda m, metric: self.mean(backend, m, metric), name)).tolist()

        self._ctx.claim(
            text,
            paper=paper,
            ideal=on("ideal", method),
            ns3=on("ns3", method),
            improved=on("ns3", f"{method}, improved"),
            holds=lambda *numbers: np.all(holds(np.array(numbers))),
            roughly=roughly and (lambda *numbers: np.all(roughly(np.array(numbers)))),
            show=show,
        )

    def against_collection(self, on: str, method: str) -> None:
        """Claim that a method beats the collect baselines, which are packed and tuned like ours."""
        for baseline in BASELINES:
            self.claim(
                f"Ours, {on}: fewer joules than '{baseline}' (ratio, below 1)",
                None,
                lambda means, ours, other=baseline: means(ours, "joules") / means(other, "joules"),  # type: ignore[misc]
                method,
                lambda ratio: ratio < 1,
                show="{:.2f}",
            )
            self.gap(f"Ours, {on}: as accurate as '{baseline}'", method, baseline, None, 1.5)

    def saving(self, text: str, method: str, metric: str, paper: Mapping[str, Any]) -> None:
        """Claim the paper's savings over other methods: to 10 points, or roughly to 20."""
        claimed = np.ravel(list(paper.values()))
        self.claim(
            f"{text} (at most 10 points short)",
            claimed.tolist(),
            lambda means, ours: [1 - means(ours, metric) / means(m, metric) for m in paper],
            method,
            lambda saved: saved >= claimed - 0.1,
            lambda saved: saved >= claimed - 0.2,
        )

    def gap(self, text: str, method: str, other: str, paper: Any, points: float = 1.0) -> None:
        """Claim that a method is at most ``points`` less accurate; roughly, one point more."""
        self.claim(
            f"{text} (points lost, at most {points:g})",
            paper,
            lambda means, ours: 100 * (means(other, "accuracy") - means(ours, "accuracy")),
            method,
            lambda lost: lost <= points,
            lambda lost: lost <= points + 1,
            "{:.1f}",
        )


def mean_progress(runs: pd.DataFrame) -> pd.DataFrame:
    """Return the mean of some runs by round. A run that has ended keeps its last figures."""
    tables = [table.set_index("round") for table in runs["progress"]]
    rounds = sorted({round_ for table in tables for round_ in table.index})
    filled: pd.DataFrame = pd.concat([table.reindex(rounds).ffill() for table in tables])
    return filled.groupby(level=0).mean()
