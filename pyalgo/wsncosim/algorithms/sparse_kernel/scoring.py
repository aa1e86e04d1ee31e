"""Scores the recorded models on the test examples, and stores them with the run."""

from typing import TYPE_CHECKING, Any

import numpy as np

from wsncosim.algorithms.interface import Study
from wsncosim.algorithms.sparse_kernel import journal
from wsncosim.algorithms.sparse_kernel.examples import gaussian
from wsncosim.algorithms.sparse_kernel.problem import Problem
from wsncosim.arrays import Floats
from wsncosim.labels import NETWORK_PHASES

if TYPE_CHECKING:
    import pandas as pd

_BLOCK_VALUES = 2_000_000


def metrics(study: Study, holders: int | None = None) -> dict[str, Any]:
    """Average over the ``holders`` (default: all nodes) that should end with a model.

    One that is dead or has none gets every class wrong, and predicts the labels' mean.
    """
    problem: Problem = study.truth
    figure = "accuracy" if problem.rows.classes else "mse"
    records, nodes = journal.read(study), study.traces.table("nodes")
    traffic = study.traces.table("traffic")
    traffic = traffic[~traffic["phase"].isin(NETWORK_PHASES)]
    sent = {name: int(traffic[f"{name}_sent"].sum()) for name in ("scalars", "bytes")}
    models = records[records["weights"].notna()]
    models = models.assign(keys=[len(ids) for ids in models["ids"]], score=_scores(study, models))
    last = models.drop_duplicates("node", keep="last")
    last = last[nodes["died_s"].isna().to_numpy()[last["node"].to_numpy(dtype=int)]]
    _keep_models(study, last.sort_values("node", key=lambda node: node != study.network.root))
    holders = holders or len(nodes)
    scores = np.append(last["score"], [_without_model(problem)] * (holders - len(last)))
    worst = scores.min() if problem.rows.classes else scores.max()
    figures = {figure: scores.mean(), f"worst_{figure}": worst}
    if last.empty:
        study.notes.append("No living node holds a model.")
        not_yet_due = (nodes["status"] == "stopped").any() and models.empty
        figures = dict.fromkeys(figures) if not_yet_due else figures
        return figures | {"keys": None, "sparse_rate": None} | sent
    _keep_progress(study, records, models, nodes, figure, holders)
    _draw(study, last.head(1))
    _remark(study, last["score"].mean())
    return {
        **figures,
        "keys": last["keys"].mean(),
        "sparse_rate": last["keys"].mean() / problem.counts.sum(),
        "rounds": int(records["round"].max()),
        **sent,
    }


def _without_model(problem: Problem) -> float:
    y = problem.rows.y[problem.test]
    return 0.0 if problem.rows.classes else float(np.mean((y - problem.scaling.offset) ** 2))


def _values(study: Study, models: "pd.DataFrame", block: slice) -> Floats:
    """Return each model's predictions on some test rows, in the label's units."""
    problem: Problem = study.truth
    scaling, x = problem.scaling, problem.rows.x[problem.test[block]]
    keys = [np.asarray(ids, dtype=np.int64) for ids in models["ids"]]
    used, columns = np.unique(np.concatenate(keys), return_inverse=True)
    weights = np.zeros((len(models), len(used)))
    owners = np.repeat(np.arange(len(models)), [len(ids) for ids in keys])
    weights[owners, columns] = np.concatenate([each[1:] for each in models["weights"]])
    bias = np.array([each[:1] for each in models["weights"]])
    kernel = gaussian(problem.points[used], scaling.features(x), study.params.width)
    values: Floats = scaling.offset + scaling.unit * (bias + weights @ kernel)
    return values


def _scores(study: Study, models: "pd.DataFrame") -> Floats:
    """Return each model's accuracy or mean squared error, in blocks that bound the memory."""
    problem: Problem = study.truth
    y, totals = problem.rows.y[problem.test], np.zeros(len(models))
    # One node's models share most of their keys.
    order = np.argsort(models["node"].to_numpy(), kind="stable")
    for start in range(0, len(models), 100):
        rows = order[start : start + 100]
        some = models.iloc[rows]
        width = max(_BLOCK_VALUES // max(map(len, some["weights"])), 1)
        for block in (slice(at, at + width) for at in range(0, len(y), width)):
            values = _values(study, some, block)
            each = (
                (values >= 0) == (y[block] > 0)
                if problem.rows.classes
                else (values - y[block]) ** 2
            )
            totals[rows] += each.sum(axis=1)
    return totals / len(y)


def _keep_progress(
    study: Study,
    records: "pd.DataFrame",
    models: "pd.DataFrame",
    nodes: "pd.DataFrame",
    figure: str,
    holders: int,
) -> None:
    """Store each round's figures. Traffic by round is counted from the full traces."""
    rounds = np.union1d(models["round"], [records["round"].max()])

    def latest(table: "pd.DataFrame", column: str) -> "pd.DataFrame":
        wide = table.pivot_table(column, "round", "node", aggfunc="last")
        return wide.ffill().reindex(rounds, method="ffill")

    ends = records.groupby("round")["time_s"].max().reindex(rounds).to_numpy()
    died = nodes["died_s"].to_numpy(dtype=float, na_value=np.nan)

    def living(column: str) -> "pd.DataFrame":
        wide = latest(models, column)
        return wide.mask(died[wide.columns.to_numpy()] <= ends[:, None])

    used = latest(records, "node_energy_j").reindex(columns=range(len(nodes))).to_numpy()
    used = np.where(died <= ends[:, None], nodes["energy_j"].to_numpy(), used)
    columns = {"energy_j": np.nansum(used - nodes["setup_energy_j"].to_numpy(), axis=1)}
    if study.scenario.traces.level == "full":
        messages, frames = (_sent(study, name) for name in ("messages", "frames"))
        before = np.searchsorted(messages["time_s"], ends)
        for name in ("scalars", "bytes"):
            columns[name] = np.append(0, messages[name].cumsum())[before]
        columns["frames"] = np.searchsorted(frames.loc[frames["on_air"], "time_s"], ends)
    scores = living("score")
    lacking = (holders - scores.count(axis=1)) * _without_model(study.truth)
    columns["sparse_rate"] = living("keys").mean(axis=1).to_numpy() / study.truth.counts.sum()
    columns[figure] = (scores.sum(axis=1) + lacking).to_numpy() / holders
    study.keep("progress", round=rounds, time_s=ends, **columns)


def _sent(study: Study, name: str) -> "pd.DataFrame":
    """Return what the sensors' agents sent, in the order of time."""
    table = study.traces.table(name)
    theirs = table["sender"].notna() & ~table["phase"].isin(NETWORK_PHASES)
    return table[theirs].sort_values("time_s")


def _keep_models(study: Study, last: "pd.DataFrame") -> None:
    """Store what ``model.load_model`` reads, and the test examples."""
    problem: Problem = study.truth
    rows, scaling = problem.rows, problem.scaling
    keys = [np.asarray(ids, dtype=np.int64) for ids in last["ids"]]
    names = [str(study.network.ids[node]) for node in last["node"]]
    study.keep(
        "models", node=names, ids=keys, weights=list(last["weights"]), score=list(last["score"])
    )
    used = np.unique(np.concatenate([np.zeros(0, np.int64), *keys]))
    study.keep("keys", id=used, x=problem.points[used])
    study.keep("features", feature=rows.features, low=scaling.low, span=scaling.span)
    task = {"sigma": study.params.width, "offset": scaling.offset, "unit": scaling.unit}
    study.keep("task", **{key: [value] for key, value in task.items()}, classes=[rows.classes])
    y = rows.y[problem.test]
    labels = np.array(rows.classes)[(y > 0).astype(int)] if rows.classes else y
    study.keep("test_set", x=rows.x[problem.test], y=labels)


def _draw(study: Study, shown: "pd.DataFrame") -> None:
    problem: Problem = study.truth
    rows, scaling, block = problem.rows, problem.scaling, slice(0, 2000)
    x, y = rows.x[problem.test[block]], rows.y[problem.test[block]]
    (values,), (node,), (ids,) = _values(study, shown, block), shown["node"], shown["ids"]
    title = f"The model of node {study.network.ids[node]} on the test examples"
    if x.shape[1] == 2 and np.isfinite(scaling.span).all():
        keys = scaling.low + scaling.span * problem.points[np.asarray(ids, dtype=np.int64)]
        series = {"test examples": (x[:, 0], x[:, 1]), "key examples": (keys[:, 0], keys[:, 1])}
        first, second = rows.features
        study.picture(title, first, second, series, values=values, value_label="f(x)")
    elif rows.classes:
        groups = zip(rows.classes, (np.sort(values[y < 0]), np.sort(values[y > 0])), strict=True)
        curves = {f"class {name}": (f, np.arange(1, len(f) + 1) / len(f)) for name, f in groups}
        study.picture(title, "f(x)", "share of the class below", curves, lines=list(curves))
    else:
        ends = np.array([y.min(), y.max()])
        series = {"test examples": (y, values), "exact": (ends, ends)}
        study.picture(title, "label", "prediction", series, lines=["exact"])


def _remark(study: Study, score: float) -> None:
    rows = study.truth.rows
    y = rows.y[study.truth.test]
    if score <= max(np.mean(y > 0), np.mean(y < 0)) + 0.01 if rows.classes else score >= y.var():
        study.notes.append("The models do no better than the best constant prediction.")
    calls = study.traces.table("calls")
    if lost := (offered := calls["offered"].sum()) - calls["delivered"].sum():
        study.notes.append(
            f"{lost:,} of {offered:,} values did not arrive. The models rest on the others."
        )
    results = [result for result in study.results.values() if result]
    if unsettled := sum(not result.get("settled", True) for result in results):
        study.notes.append(
            f"The method had not converged at {unsettled} of the nodes when its last round ended."
        )
