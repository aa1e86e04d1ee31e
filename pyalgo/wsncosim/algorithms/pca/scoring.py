"""A run's figures, tables and pictures, and notes on whatever weakened the basis."""

from typing import Any

import numpy as np

from wsncosim.algorithms.estimates import Estimates, score
from wsncosim.algorithms.interface import Study
from wsncosim.algorithms.pca import applications
from wsncosim.algorithms.pca.sink import SinkLog
from wsncosim.algorithms.sensing import spans
from wsncosim.arrays import Floats
from wsncosim.data.ids import listing

_PHASES = {"train": "train", "eigenvectors": "eigenvector", "upload": "upload"}
_STOPS = {
    "negative": "the next eigenvalue is negative",
    "no variance": "no variance is left",
    "given up": "too many rounds were lost",
}


def metrics(study: Study) -> dict[str, Any]:
    log = SinkLog(study)
    figures: dict[str, Any] = dict.fromkeys(("retained_variance", "mse", "max_error"))
    if not log.rows:
        study.notes.append("The sink has no basis: it never got the nodes' data.")
    else:
        basis = log.basis
        ids = study.traces.table("nodes")["node"].tolist()
        study.keep("basis", node=ids, mean=basis.mean, row=basis.vectors)
        if log.due:
            figures = _monitored(study, log)
        figures |= _soundness(study, log)
    return figures | costs(study)


def _monitored(study: Study, log: SinkLog) -> dict[str, Any]:
    scores, application = log.scores("monitor"), log.params.application
    study.keep("scores", epoch=np.arange(len(scores.counts)), count=scores.counts, z=scores.values)
    _progress(study, log, scores.values)
    if application == "compress":
        return applications.compress(study, log)
    rebuilt = (
        Estimates(span, log.basis.rebuild(scores.values[span.start : span.stop]))
        for span in spans(log.due, study.truth.piece)
    )
    own = getattr(applications, application)(study, log, scores) if log.params.calibrates else {}
    figures: dict[str, Any] = own | score(study, log.due, rebuilt)
    if log.params.shed_scores:
        limits = log.having("limit", "monitor")["limit"].to_numpy(dtype=int)
        figures["scores_sent"] = np.minimum(limits, log.width).sum() / log.due
    return figures


def _soundness(study: Study, log: SinkLog) -> dict[str, Any]:
    """Return, and explain, how the basis falls short of a whole orthonormal one."""
    vectors, wanted = log.basis.vectors, log.params.components
    if outside := [id_ for id_ in study.network.text_index if id_ not in log.rows]:
        study.notes.append(
            f"Not in the basis, for lack of readings or of contact: {listing(outside)}. The sink "
            "takes them to read the others' mean."
        )
    for unheard in log.having("unheard")["unheard"]:
        if passive := [id_ for id_ in unheard if id_ in log.rows]:
            study.notes.append(f"Fitted to components that they had no say in: {listing(passive)}.")
    stops = log.having("outcome")
    if len(stops):
        columns = stops.columns.intersection(["iterations", "eigenvalue", "outcome"])
        study.keep("iterations", **{name: stops[name].tolist() for name in columns})
    if unsettled := (stops["outcome"] == "not converged").sum():
        what = f"{unsettled} of the components" if log.params.method == "power" else "The subspace"
        study.notes.append(
            f"{what} had not converged after algorithm.max_iterations = "
            f"{log.params.max_iterations}."
        )
    cause = _STOPS.get(stops["outcome"].iloc[-1]) if len(stops) else None
    if cause or log.width < wanted:
        cause = cause or "the training readings span no more"
        study.notes.append(f"The search ended with {log.width} of {wanted} components: {cause}.")
    return {
        "components": min(log.width, wanted),
        "nodes_in_basis": len(log.rows),
        "orthogonality_error": np.abs(vectors.T @ vectors - np.eye(log.width)).max(initial=0),
    }


def costs(study: Study) -> dict[str, Any]:
    """Return the joules of each phase, and the share of the learning's values that arrived."""
    joules = study.traces.energy.groupby("phase", observed=True)["energy_j"].sum()
    figures = {f"{name}_energy_j": joules.get(phase, 0.0) for phase, name in _PHASES.items()}
    calls = study.traces.table("calls")
    calls = calls[calls["phase"].isin(list(_PHASES))]
    offered, delivered = calls["offered"].sum(), calls["delivered"].sum()
    if delivered < offered:
        study.notes.append(
            f"{offered - delivered:,} of {offered:,} values were lost while the basis was learned."
        )
    return figures | {
        "monitor_energy_j": joules.get("monitor", 0.0),
        "learning_delivery": delivered / offered if offered else None,
    }


def _progress(study: Study, log: SinkLog, scores: Floats) -> None:
    """Keep what the sink retains with its first 1, 2, ... scores, and the joules to learn them."""
    nodes = study.traces.table("nodes").set_index("node")
    ready = log.having("ready").set_index("node")["node_energy_j"]
    # A node that died before has spent all that it ever will.
    at_end, found = ready.reindex(nodes.index).fillna(nodes["energy_j"]), log.having("found")
    basis, centre = log.basis, study.truth.centre(log.due)
    errors, spread = np.zeros(min(log.width, log.params.components)), 0.0
    for span in spans(log.due, study.truth.piece):
        readings = study.truth.monitored(span)
        spread += np.nansum((readings - centre) ** 2)
        rest = readings - basis.mean
        for k in range(len(errors)):
            rest -= np.outer(scores[span.start : span.stop, k], basis.vectors[:, k])
            errors[k] += np.nansum(rest**2)
    retained = 1 - errors / (spread or np.nan)
    counts, joules = np.arange(1, len(retained) + 1), []
    times = np.array([found["time_s"][found["found"] == count].max() for count in counts], float)
    times = np.where(np.isnan(times), log.having("ready")["time_s"].max(), times)
    for count in counts:
        then = found[found["found"] >= count].groupby("node", observed=True)["node_energy_j"].min()
        joules.append((then.reindex(nodes.index).fillna(at_end) - nodes["setup_energy_j"]).sum())
    study.keep(
        "progress", components=counts, time_s=times, energy_j=joules, retained_variance=retained
    )
