"""Regression in Sensor Networks: Training Distributively with Alternating Projections.

Studies of hundreds of networks apply the agents' own step directly, on the data that the agents
would get. The first claim checks that against the agents. Everything else runs agents.
"""

from collections.abc import Mapping, Sequence
from functools import partial
from itertools import islice, product
from typing import Any

import numpy as np
import pandas as pd

import wsncosim
from wsncosim.algorithms.interface import Algorithm, Study
from wsncosim.algorithms.sn_train import maths, training
from wsncosim.algorithms.sn_train.estimate import Evaluator, Functions
from wsncosim.algorithms.sn_train.fields import generated
from wsncosim.algorithms.sn_train.params import Params
from wsncosim.algorithms.sn_train.predictor import FieldRegressor
from wsncosim.algorithms.sn_train.scoring import FUSIONS
from wsncosim.errors import InputError
from wsncosim.plots.style import BLACK, COLORS, GREY, legend
from wsncosim.runtime.node import Node
from wsncosim.studies.context import Context
from wsncosim.traces.run import Run

CASES = {"case 1": "sn-train", "case 2": "sn-train-sine"}
INTEL = "sn-train-intel"
METRES_PER_UNIT = 20.0
SWEEPS = (0, 1, 2, 3, 4, 5, 7, 10, 15, 20, 30, 50, 70, 100)
_IDEAL = {"radio.backend": "ideal"}
PRACTICAL = "case 2, lambda = 0.1 / |N|"
SETTINGS: dict[str, tuple[str, dict[str, Any]]] = {
    **{case: (scenario, {}) for case, scenario in CASES.items()},
    PRACTICAL: (CASES["case 2"], {"algorithm.regularization": 0.1, "algorithm.size_exponent": 1}),
}
_RADII = {
    "case 1": ([0.1, 0.2, 0.4, 0.6], [step / 20 for step in range(2, 13)]),
    "case 2": ([0.1, 0.5, 1.0, 1.5, 2.1], [step / 10 for step in range(1, 22)]),
}
_CENTRAL = ("centralised", "sum rule")


def reproduce(ctx: Context) -> None:
    ctx.note("The two cases and the plane are generated data. The Intel lab's readings are real.")
    estimates(ctx)
    costs = energy(ctx)
    convergence(ctx, costs)
    connectivity(ctx)
    faults(ctx)


def direct(sweeps: tuple[int, ...]) -> Algorithm:
    """Return an algorithm that sends nothing, and whose metrics are the lossless test errors."""

    async def idle(node: Node, params: Params) -> None: ...

    return Algorithm(idle, training.data, metrics=partial(_errors, sweeps))


def _errors(sweeps: tuple[int, ...], study: Study) -> dict[str, Any]:
    truth, graph, penalty = study.truth, study.network.neighbors, study.params.penalty
    penalties = [penalty(len(others) + 1) for others in graph]
    problems = maths.local_problems(truth.inputs, graph, truth.kernel, penalties)
    evaluator = Evaluator(truth.kernel, truth.inputs, truth.test_inputs)

    def error(estimate: Any) -> float:
        return float(np.mean((estimate - truth.test_values) ** 2))

    gram, tests = (truth.kernel(x, truth.inputs) for x in (truth.inputs, truth.test_inputs))
    common = {
        name: error(tests @ (maths.gain(gram, total) @ truth.readings) / total)
        for name, total in (("centralised", penalty(len(graph))), ("sum rule", sum(penalties)))
    }
    owners, members, rows = np.arange(len(graph)), [p.members for p in problems], []
    for sweep, u in enumerate(islice(maths.sweeps(problems, truth.readings), max(sweeps) + 1)):
        if sweep in sweeps:
            functions = Functions(owners, members, list(map(np.divide, u, penalties)))
            rows.append(list(map(error, evaluator.fused(functions, *FUSIONS))))
    return {"sweep": sweeps, **dict(zip(FUSIONS, np.transpose(rows), strict=True)), **common}


def _by_sweep(rows: pd.DataFrame, *keys: str) -> pd.DataFrame:
    """Return the errors with a row for each run and sweep."""
    lists = ["sweep", *FUSIONS]
    return rows[[*keys, "seed", *lists, *_CENTRAL]].explode(lists).infer_objects()


def _directly(
    ctx: Context,
    radii: Mapping[str, Sequence[float]],
    sweeps: tuple[int, ...],
    networks: int,
    tests: int,
) -> pd.DataFrame:
    parts = []
    for setting, own in radii.items():
        scenario, changes = SETTINGS[setting]
        vary = {"r": {r: {"network.range_m": r * METRES_PER_UNIT} for r in own}}
        changes = changes | _IDEAL | {"data.test_points": tests, "radio.tree": "none"}
        rows = ctx.runs(scenario, vary, seeds=networks, overrides=changes, agent=direct(sweeps))
        parts.append(_by_sweep(rows, "r").assign(setting=setting))
    return pd.concat(parts, ignore_index=True)


def estimates(ctx: Context) -> None:
    ctx.section("The two cases")
    metres = np.linspace(0, 2 * METRES_PER_UNIT, 400)[:, None]
    sweeps = ctx.pick(20, 100)

    exact, found = _IDEAL | {"algorithm.precision": "float64", "algorithm.sweeps": sweeps}, []

    def fitted(run: Run) -> dict[str, Any]:
        curves = {rule: FieldRegressor(run, rule).predict(metres) for rule in FUSIONS}
        return {"samples": run.table("inputs"), "curves": curves}

    for scenario in CASES.values():
        own = ctx.runs(scenario, overrides=exact, extract=fitted).iloc[0].to_dict()
        step = ctx.runs(scenario, overrides=exact, agent=direct((sweeps,))).iloc[0]
        found.append(own | {"gap": max(abs(own[f"mse_{r}"] / step[r][0] - 1) for r in FUSIONS)})
    x = metres[:, 0] / METRES_PER_UNIT - 1
    caption = f"Readings, the field, and the agents' estimates after {sweeps} sweeps at r = 0.5."
    with ctx.figure("estimates", caption, columns=2) as axes:
        for ax, case, own, field in zip(axes, CASES, found, ("line", "sine"), strict=True):
            samples = own["samples"]
            ax.plot(np.stack(samples["input"]), samples["reading"], ".", color=GREY)
            ax.plot(x, generated(field, x[:, None]), "--", color=BLACK, label="field")
            ax.set_ylim(ax.get_ylim())
            for color, (rule, curve) in zip(COLORS, own["curves"].items(), strict=False):
                ax.plot(x, curve, color=color, label=rule)
            ax.set(title=case, xlabel="x", ylabel="value")
        axes[0].legend()
    ctx.claim(
        "Check: the step applied directly gives the agents' errors (relative gap under 1e-6)",
        ideal=max(own["gap"] for own in found),
        holds=lambda gap: gap < 1e-6,
        show="{:.0e}",
    )


def _progress(run: Run) -> dict[str, Any]:
    if run.scenario["algorithm"]["name"] == "sn-central":
        return {}
    table = run.table("progress")
    return {"sweep": table["sweep"].tolist(), **{r: table[f"mse_{r}"].tolist() for r in FUSIONS}}


def energy(ctx: Context) -> pd.DataFrame:
    """Return the errors by sweep of both variants in the two cases, on ns-3."""
    ctx.section("Energy")
    fields = dict(CASES)
    try:
        wsncosim.load_scenario(INTEL)
        fields["Intel lab"] = INTEL
    except InputError as error:
        ctx.note(f"The Intel lab is left out. {error}")
    methods: dict[str, dict[str, Any]] = {"collect": {"algorithm.name": "sn-central"}}
    for variant, sweeps in product(("paper", "improved"), (3, 10)):
        keys = {"variant": variant, "sweeps": sweeps, "repair": True, "queries": 0}
        methods[f"{variant}, {sweeps}"] = {f"algorithm.{key}": v for key, v in keys.items()}
    count, parts, errors = ctx.seeds(5, 30), [], []
    for field, scenario in fields.items():
        if scenario == INTEL:
            vary = {
                "method": methods,
                "data.epoch": [1399 * n % 14_400 for n in range(1, count + 1)],
            }
            parts.append(ctx.runs(scenario, vary).assign(field=field))
            continue
        rows = ctx.runs(scenario, {"method": methods}, seeds=count, extract=_progress)
        parts.append(rows.assign(field=field))
        central = ctx.runs(scenario, seeds=count, overrides=_IDEAL, agent=direct((0,)))
        rows = rows[rows["method"].str.endswith("10")].merge(central[["seed", *_CENTRAL]])
        errors.append(_by_sweep(rows, "method").assign(field=field))
    groups = pd.concat(parts).groupby(["field", "method"], sort=False)
    table = groups.agg({"mse": "median", "awake_energy_j": "mean", "task_energy_j": "mean"})
    ctx.table(
        "energy",
        f"Median test errors and mean joules of {count} runs on ns-3, by method and sweeps. "
        "Both variants have their lost frames repaired. Collection leaves its model at the sink.",
        table,
    )
    with ctx.figure("energy", "Joules of the methods' own traffic, by sweeps.") as [ax]:
        bars = table["awake_energy_j"].unstack("method", sort=False)
        bars.plot.bar(
            ax=ax, rot=0, width=0.9, color=list(COLORS), ylabel="awake energy (J)", xlabel=""
        )
        groups_of_bars: Any = ax.containers
        for group in groups_of_bars:
            ax.bar_label(group, fmt="{:.2g}", fontsize="small")
        legend(ax, zip(groups_of_bars, bars.columns, strict=True))
    for field in fields:
        own: Any = table[["awake_energy_j", "mse"]].loc[field]
        for sweeps in (3, 10):
            ctx.claim(
                f"Ours, {field}, {sweeps} sweeps: at most half the paper's joules, and 1.1 times "
                "its error (both ratios)",
                improved=(own.loc[f"improved, {sweeps}"] / own.loc[f"paper, {sweeps}"]).tolist(),
                holds=lambda joules, error: joules <= 0.5 and error <= 1.1,
                show="{:.2f}",
            )
        ctx.claim(
            f"Ours, {field}: 3 sweeps cost fewer joules than collection (ratios of joules / error)",
            ns3=(own.loc["paper, 3"] / own.loc["collect"]).tolist(),
            improved=(own.loc["improved, 3"] / own.loc["collect"]).tolist(),
            holds=lambda joules, _: joules < 1,
        )
    return pd.concat(errors)


def convergence(ctx: Context, costs: pd.DataFrame) -> None:
    ctx.section("Convergence")
    places = [(case, r) for case in CASES for r in (0.5, 0.3)]
    networks = ctx.seeds(40, 200)
    rows = _directly(
        ctx, dict.fromkeys(CASES, (0.5, 0.3)) | {PRACTICAL: (0.5,)}, SWEEPS, networks, 500
    )
    for average in ("mean", "median"):
        caption = (
            f"The {average} test error over {networks} networks. Sweep 0 is the local-only fit."
        )
        with ctx.figure(f"convergence-{average}", caption, 2, 2, sharex=True) as axes:
            for ax, (case, r) in zip(axes, places, strict=True):
                curves = rows[(rows.setting == case) & (rows.r == r)].groupby("sweep")
                _draw(ax, curves[[*FUSIONS, "centralised", "sum rule"]].agg(average))
                ax.set_xscale("symlog", linthresh=1)
                ax.set(title=f"{case}, r = {r}", xlabel="sweeps", xlim=(0, 100))
            axes[0].legend()
    medians = rows[rows["sweep"].isin([0, 3, 100])].groupby(["setting", "r", "sweep"])
    ctx.table("convergence", "Median test errors.", medians[list(FUSIONS)].median())

    def ratios(case: str, *pairs: tuple[str, int, str, int], r: float = 0.5) -> dict[str, Any]:
        """Return, by column, the median over networks of one error divided by another."""
        sources = {"ideal": rows[(rows.setting == case) & (rows.r == r)]}
        if r == 0.5 and all(max(pair[1], pair[3]) <= 10 for pair in pairs):
            for column, variant in (("ns3", "paper"), ("improved", "improved")):
                sources[column] = costs[(costs.field == case) & (costs.method == f"{variant}, 10")]
        wide = {
            column: table.pivot(index="seed", columns="sweep") for column, table in sources.items()
        }
        return {
            column: [(table[a, s] / table[b, t]).median() for a, s, b, t in pairs]
            for column, table in wide.items()
        }

    ctx.note(
        "The claims give medians of ratios within a network, as the means have heavy tails: of all "
        "networks on ideal, and of the energy study's on ns-3, so a small gap between the "
        "columns may be sampling error. Unless stated, r is 0.5."
    )
    claim = partial(ctx.claim, paper="plot only", show="{:.2f}")
    for case in CASES:
        claim(
            f"{case}: after 10 sweeps, nearest is the best rule and close to centralised (its "
            "error over that of single / connectivity / centralised is at most 1.1)",
            **ratios(
                case, *(("nearest", 10, b, 10) for b in ("single", "connectivity", "centralised"))
            ),
            holds=lambda *each: max(each) <= 1.1,
        )
        for r in (0.5, 0.3):
            later = 10 if r == 0.5 else 100
            claim(
                f"{case}, r = {r}: nearest settles in 3 sweeps (error at most 1.1 times that "
                f"after {later})",
                **ratios(case, ("nearest", 3, "nearest", later), r=r),
                holds=lambda ratio: ratio <= 1.1,
                roughly=lambda ratio: ratio <= 1.25,
            )
        claim(
            f"{case}: all rules converge quickly (single / nearest / connectivity after 10 sweeps "
            "at most 1.1 times their error after 100)",
            **ratios(case, *((rule, 10, rule, 100) for rule in FUSIONS)),
            holds=lambda *each: max(each) <= 1.1,
            roughly=lambda *each: max(each) <= 1.25,
        )
        claim(
            f"{case}: 10 sweeps beat local-only (single-sensor error ratio under 1)",
            **ratios(case, ("single", 10, "single", 0)),
            holds=lambda ratio: ratio < 1,
        )
    first, second = (ratios(case, ("single", 3, "nearest", 3)) for case in CASES)
    claim(
        "The single sensor is poor, less so in case 1 (its error over nearest's after 3 sweeps, "
        "case 1 / case 2)",
        **{column: first[column] + second[column] for column in first},
        holds=lambda one, two: 1 < one < two,
    )


def connectivity(ctx: Context) -> None:
    ctx.section("Connectivity")
    networks = ctx.seeds(30, 300)
    radii = {case: ctx.pick(*own) for case, own in _RADII.items()}
    rows = _directly(ctx, radii, (0, 200), networks, 300)
    wide = rows.pivot(index=["setting", "r", "seed"], columns="sweep")
    errors = wide["single"].set_axis(["local-only", "SN-Train"], axis=1)
    errors = errors.assign(**{name: wide[name, 0] for name in ("centralised", "sum rule")})
    by_radius = errors.groupby(["setting", "r"])
    caption = f"The single sensor's test error after 200 sweeps, over {networks} networks."
    with ctx.figure("connectivity", caption, 2, 2) as axes:
        panels = [(average, case) for average in ("mean", "median") for case in CASES]
        for ax, (average, case) in zip(axes, panels, strict=True):
            _draw(ax, by_radius.agg(average).loc[case])
            ax.set(title=f"{case}, {average}", xlabel="r")
        axes[0].legend()
    ctx.table("connectivity", "Median test errors.", by_radius.median())

    medians, means = by_radius.median(), by_radius.mean()
    claim = partial(ctx.claim, paper="plot only")
    for case in CASES:
        own = medians.loc[case]
        claim(
            f"{case}: SN-Train beats local-only at every r (largest ratio of medians under 1)",
            ideal=(own["SN-Train"] / own["local-only"]).max(),
            holds=lambda ratio: ratio < 1,
        )
        claim(
            f"{case}: SN-Train improves with r until it is within 1.1 of centralised (ratio of "
            "medians at the least / greatest r)",
            ideal=(own["SN-Train"] / own["centralised"]).iloc[[0, -1]].tolist(),
            holds=lambda least, greatest: least > 1.1 >= greatest,
        )
    local = means["local-only"]
    claim(
        "Local-only improves with r in case 1 but not in case 2 (mean error at r = 0.6 / 1.0 over "
        "that at r = 0.1: under / over a half)",
        ideal=[
            local[case, r] / local[case, 0.1] for case, r in zip(CASES, (0.6, 1.0), strict=True)
        ],
        holds=lambda one, two: one < 0.5 < two,
    )


def _draw(ax: Any, curves: pd.DataFrame) -> None:
    for color, name in zip(COLORS, curves, strict=False):
        baseline = {"centralised": "--", "sum rule": ":"}.get(str(name))
        ax.plot(curves[name], baseline or ".-", color=BLACK if baseline else color, label=name)
    ax.set(yscale="log", ylabel="test error")


def _distances(run: Run) -> dict[str, Any]:
    return {"distances": run.table("convergence")["closed_form_rms"].to_numpy()}


def _midway(run: Run) -> dict[str, Any]:
    """Return the death of the best-connected node, halfway through such a run."""
    victim = 1 + int(np.bincount(run.neighbors["node"])[1:].argmax())
    return {"death": {"node": victim, "at_s": (run.duration_s - run.summary["setup_s"]) / 2}}


def _trial(
    ctx: Context, backend: str, variant: str, loss: float, dies: bool, sweeps: int, seeds: int
) -> Any:
    """Return each network's distance from the closed form, by sweep."""
    changes: dict[str, Any] = {"radio.backend": backend, "radio.loss": loss}
    changes |= {"algorithm.variant": variant, "algorithm.sweeps": sweeps, "algorithm.queries": 0}
    runs = partial(ctx.runs, "sn-train-plane", extract=_distances)
    if not dies:
        return np.stack(runs(seeds=seeds, overrides=changes)["distances"].tolist())
    deaths = runs(seeds=seeds, overrides=changes, extract=_midway)
    struck = (
        runs(seeds=[seed], overrides=changes | {"failures": [death]})["distances"][0]
        for seed, death in zip(deaths["seed"].tolist(), deaths["death"], strict=True)
    )
    return np.stack(list(struck))


def faults(ctx: Context) -> None:
    ctx.section("Loss and death")
    few, (short, long) = ctx.seeds(3, 10), ctx.pick((40, 200), (500, 500))
    trials = {
        "paper, lossless": ("ideal", "paper", 0.0, False, short, few),
        "paper, 30% loss": ("ideal", "paper", 0.3, False, short, few),
        "paper, ns-3, 30% loss": ("ns3", "paper", 0.3, False, short, few),
        "paper, ns-3, 30% loss, a death": ("ns3", "paper", 0.3, True, short, few),
        "improved, 70% loss": ("ideal", "improved", 0.7, False, long, few),
        "improved, ns-3, 30% loss": ("ns3", "improved", 0.3, False, long, few),
        "improved, ns-3, 30% loss, a death": ("ns3", "improved", 0.3, True, long, few),
    }
    curves = {name: _trial(ctx, *trial) for name, trial in trials.items()}
    caption = (
        "Median distance of each f_s(x_s) from the survivors' closed form, on 30 sensors in a "
        "plane. The paper's variant has its lost frames repaired by the link layer. Deaths come "
        "halfway."
    )
    with ctx.figure("faults", caption) as [ax]:
        for color, (name, each) in zip(COLORS, curves.items(), strict=False):
            ax.plot(np.median(each, axis=0), color=color, label=name)
        ax.set(xlabel="sweeps", ylabel="RMS distance", yscale="log")
        ax.legend(loc="upper left", bbox_to_anchor=(1, 1))
    table = pd.DataFrame(
        [
            (n, len(c), c.shape[1] - 1, np.median(c[:, -1]), c[:, -1].max())
            for n, c in curves.items()
        ],
        columns=["trial", "networks", "sweeps", "median", "worst"],
    )
    ctx.table("faults", "The distance at the end.", table)
    ends = dict(zip(table["trial"], table["median"], strict=True))
    for text, suffix in (("30% loss", ""), ("30% loss and a death", ", a death")):
        ctx.claim(
            f"Ours: with {text}, training ends within 1e-3 RMS of the survivors' closed form",
            ideal=None if suffix else ends["paper, 30% loss"],
            ns3=ends[f"paper, ns-3, 30% loss{suffix}"],
            improved=ends[f"improved, ns-3, 30% loss{suffix}"],
            holds=lambda distance: distance <= 1e-3,
            show="{:.1e}",
        )
