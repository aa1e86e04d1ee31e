"""Scores the functions that the nodes recorded, and stores the last of them."""

from typing import TYPE_CHECKING, Any, get_args

import numpy as np

from wsncosim.algorithms.interface import Study
from wsncosim.algorithms.numerics import rms
from wsncosim.algorithms.sn_train import maths
from wsncosim.algorithms.sn_train.estimate import Evaluator, Functions
from wsncosim.algorithms.sn_train.kernels import BUILT_IN
from wsncosim.algorithms.sn_train.params import Fusion
from wsncosim.arrays import Floats
from wsncosim.topology.graphs import Graph, surviving

if TYPE_CHECKING:
    import pandas as pd

FUSIONS: tuple[Fusion, ...] = get_args(Fusion)
#: Sensors whose functions are evaluated together, which bounds the size of the kernel matrix.
_BLOCK = 128
#: The sweeps have converged if the last moved the functions by this share of the readings' spread.
_SETTLED = 0.001


def score(study: Study, fusion: Fusion, k: int) -> tuple[dict[str, Any], list[Functions]]:
    """Return the test errors at the end, and the living sensors' functions after each sweep."""
    truth, records = study.truth, _records(study, "coefficients")
    history = [
        Functions(rows["number"].to_numpy(), list(rows["members"]), list(rows["coefficients"]))
        for _, rows in records.groupby("sweep")
    ]
    dead = np.flatnonzero(study.traces.table("nodes")["status"] == "dead")
    # A sensor that died since the last sweep holds nothing.
    if history:
        history[-1] = history[-1].without(dead)
    if history and not len(history[-1].owners):
        history = []
    names = [*(f"mse_{rule}" for rule in FUSIONS), "mse"]
    figures = dict.fromkeys(["mse", *names, "mse_of_mean"])
    if not history:
        study.notes.append("There is no mse: no node got as far as fitting a function.")
        return figures, history

    errors = np.full((len(history), len(FUSIONS)), np.nan)
    estimate = truth.test_values
    if len(truth.test_values):
        evaluator = Evaluator(truth.kernel, truth.inputs, truth.test_inputs, k)
        for sweep, functions in enumerate(history):
            estimates = evaluator.fused(functions, *FUSIONS)
            errors[sweep] = np.mean((estimates - truth.test_values) ** 2, axis=1)
        estimate = estimates[FUSIONS.index(fusion)]
        figures["mse_of_mean"] = np.mean((truth.test_values - truth.readings.mean()) ** 2)
        if errors[-1, FUSIONS.index(fusion)] > figures["mse_of_mean"]:
            study.notes.append(
                "mse exceeds mse_of_mean: the mean reading predicts the test points better than "
                "the learned field does."
            )
    columns = dict(zip(names, [*errors.T, errors[:, FUSIONS.index(fusion)]], strict=True))
    ends = _records(study, "sweep").groupby("sweep")["time_s"].max().to_numpy()
    study.keep(
        "progress", sweep=range(len(history)), time_s=ends, energy_j=_energy(study), **columns
    )
    _keep_model(study, history[-1], fusion, k)
    _draw(study, estimate)
    return figures | {name: column[-1] for name, column in columns.items()}, history


def convergence(study: Study, history: list[Functions]) -> dict[str, float | None]:
    """Compare each f_s(x_s) with the survivors' closed form, and z with what it should be."""
    if len(history) < 2:
        return {"closed_form_rms": None, "drift": None}
    truth, params, last = study.truth, study.params, history[-1]
    alive, records = last.owners, _records(study, "z")
    final = records[(records["sweep"] == len(history) - 1) & records["number"].isin(alive)]
    u = [c * params.penalty(len(c)) for c in last.coefficients]
    written = np.bincount(np.concatenate(last.members), np.concatenate(u), len(truth.readings))
    drift = rms(final["z"].to_numpy() - (truth.readings - written)[alive])
    if params.variant == "paper" and drift > 1e-3 * rms(truth.readings):
        study.notes.append(
            f"Lost messages or dead nodes have in effect altered the readings by {drift:.3g} RMS. "
            'The paper\'s method never recovers from that; variant = "improved" does.'
        )
    step = rms((_at_home(study, last) - _at_home(study, history[-2]))[alive])
    if step > _SETTLED * truth.readings.std():
        study.notes.append(
            f"The sweeps had not converged: the last of {len(history) - 1} still moved the "
            f"sensors' functions by {step:.3g} RMS."
        )
    figures = {"closed_form_rms": None, "drift": drift if params.variant == "paper" else None}

    graph = _surviving_graph(study, set(alive.tolist()), final["time_s"].max())
    ends = zip(alive, last.members, strict=True)
    if astray := sum({*graph[sensor], sensor} != {*members} for sensor, members in ends):
        study.notes.append(
            f"{astray} of {len(alive)} sensors ended with other neighbours than the living ones: "
            "they did not hear some, or had not yet noticed a failure."
        )
    penalties = [params.penalty(len(others) + 1) for others in graph]
    problems = maths.local_problems(truth.inputs, graph, truth.kernel, penalties)
    z = maths.closed_form([problems[sensor] for sensor in alive], truth.readings)
    if z is None:
        return figures
    distances = [rms(_at_home(study, f)[alive] - z[alive]) for f in history]
    study.keep("convergence", sweep=range(len(history)), closed_form_rms=distances)
    study.picture(
        "Distance from the exact solution for the surviving nodes",
        "sweep",
        "RMS of each sensor's function at its own position",
        {params.variant: (np.arange(len(history)), distances)},
        lines=[params.variant],
        scale="log" if min(distances) > 0 else "linear",
    )
    return figures | {"closed_form_rms": distances[-1]}


def queries(study: Study) -> dict[str, float | None]:
    """Store the answers that reached the sink, and return the network's joules for one."""
    params, count = study.params, study.calls.get(("query", "aggregate"), 0)
    if not count:
        return {"query_energy_j": None}
    rows = _records(study, "sensors")
    if len(rows):
        numbers = rows["query"].to_numpy(int)
        points = study.truth.asked(numbers) * params.scale_m + params.centre_m
        answers = {"answer": rows["answer"].to_numpy(), "sensors": rows["sensors"].to_numpy(int)}
        study.keep("queries", query=numbers, position_m=points, **answers)
    radio = study.traces.energy
    return {"query_energy_j": radio["energy_j"][radio["phase"] == "query"].sum() / count}


def _records(study: Study, column: str) -> "pd.DataFrame":
    """Return the records that have a column, in the network's order, with each node's number."""
    records = study.traces.table("records")
    if column not in records:
        return records.iloc[:0].assign(sweep=0)
    records = records[records[column].notna()]
    numbered = records.assign(number=records["node"].astype(str).map(study.network.text_index))
    return numbered.sort_values("number", kind="stable")


def _energy(study: Study) -> Floats:
    """Return the network's joules after each sweep. A dead node counts with all it used."""
    nodes, records = study.traces.table("nodes"), _records(study, "sweep")
    sweeps = records["sweep"].to_numpy(int)
    used = np.tile(nodes["energy_j"].to_numpy(), (sweeps.max() + 1, 1))
    used[sweeps, records["number"].to_numpy()] = records["node_energy_j"]
    return np.asarray(used.sum(axis=1) - nodes["setup_energy_j"].sum())


def _surviving_graph(study: Study, alive: set[int], until_s: float) -> Graph:
    network = study.network
    cuts = [f.link for f in study.scenario.failures if f.link and f.at_s <= until_s]
    cut = {(network.index[a], network.index[b]) for link in cuts for a, b in (link, link[::-1])}
    graph = surviving(network.neighbors, set(range(len(network))) - alive, cut)
    return [tuple(j for j in others if s in graph[j]) for s, others in enumerate(graph)]


def _at_home(study: Study, functions: Functions) -> Floats:
    """Return each f_s(x_s), by the sensor's number."""
    truth = study.truth
    values = np.full(len(truth.inputs), np.nan)
    for start in range(0, len(functions.owners), _BLOCK):
        part = slice(start, start + _BLOCK)
        owners, members = functions.owners[part], functions.members[part]
        used, places = np.unique(np.concatenate(members), return_inverse=True)
        gram = truth.kernel(truth.inputs[owners], truth.inputs[used])
        rows = np.repeat(np.arange(len(owners)), [len(each) for each in members])
        terms = gram[rows, places] * np.concatenate(functions.coefficients[part])
        values[owners] = np.bincount(rows, terms)
    return values


def _keep_model(study: Study, functions: Functions, fusion: Fusion, k: int) -> None:
    params = study.params
    study.keep("inputs", input=study.truth.inputs, reading=study.truth.readings + params.offset)
    study.keep(
        "functions",
        owner=functions.owners,
        members=list(functions.members),
        coefficients=list(functions.coefficients),
    )
    keys = ("width", "scale_m", "centre_m", "offset", "precision")
    settings = {key: [getattr(params, key)] for key in keys}
    kernel = params.kernel if params.kernel in BUILT_IN else "user"
    study.keep("regression", kernel=[kernel], fusion=[fusion], k=[k], **settings)


def _draw(study: Study, estimate: Floats) -> None:
    truth, params = study.truth, study.params
    sensors, tests = (
        x * params.scale_m + params.centre_m for x in (truth.inputs, truth.test_inputs)
    )
    if not np.ptp(sensors[:, 1:], axis=0).any():
        order = np.argsort(tests[:, 0])
        series = {
            "readings": (sensors[:, 0], truth.readings + params.offset),
            "true field": (tests[order, 0], truth.test_values[order] + params.offset),
            "estimate": (tests[order, 0], estimate[order] + params.offset),
        }
        study.picture("The learned field", "x (m)", "value", series, lines=list(series)[1:])
    elif len(tests):
        study.picture(
            "The learned field at the test points",
            "x (m)",
            "y (m)",
            {"test points": tuple(tests.T[:2]), "sensors": tuple(sensors.T[:2])},
            values=estimate + params.offset,
            value_label="estimate",
        )
