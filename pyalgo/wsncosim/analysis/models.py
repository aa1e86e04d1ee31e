"""The energy models of the literature, and a corrected one, each against the trace."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from wsncosim import timing
from wsncosim.analysis.account import breakdown, running_j
from wsncosim.analysis.lifetime import recurring_phases, usage
from wsncosim.errors import InputError
from wsncosim.labels import State
from wsncosim.motes import whole_mote
from wsncosim.traces.parquet import as_frame, batches
from wsncosim.traces.run import Run

#: The first-order radio model's usual constants: joules a bit, and joules a bit and square metre.
ELECTRONICS_J, AMPLIFIER_J = 50e-9, 100e-12

_TIE = 1e-9


@dataclass(frozen=True)
class PacketModel:
    """A node's joules after the set-up, as a sum of prices."""

    sent_j: float
    received_j: float
    #: For each byte of payload sent or received, on top of its packet's price.
    byte_j: float
    #: For each second of life.
    standing_w: float
    #: Marks of the runs that it was fitted to.
    fitted_to: frozenset[bytes] = field(default=frozenset(), repr=False)

    def predict(self, run: Run, phases: Collection[str] | None = None) -> "pd.Series[float]":
        """Return each node's joules, in all or in some ``phases``."""
        prices = [self.sent_j, self.received_j, self.byte_j, self.standing_w]
        return _terms(usage(run, phases)).mul(prices).sum(axis=1)


def predictions(
    run: Run, fitted: PacketModel | None = None, phases: Collection[str] | None = None
) -> pd.DataFrame:
    """Return each node's joules after the set-up or in ``phases``: ``measured``, and by model.

    The models are given the packets and bytes that were counted, so only their pricing is tested.

    >>> run = wsncosim.load("traces/v1/collect")
    >>> list(predictions(run))
    ['measured', 'packets', 'bytes', 'first order']
    """
    used, profile = usage(run, phases), run.profile
    radio = run.scenario["radio"]
    own = radio.get("node_power_dbm", {})
    levels = [own.get(str(id_), radio["tx_power_dbm"]) for id_ in used.index]
    sending_w = np.array([profile.power_w(State.TX, dbm) for dbm in levels])
    receiving_w, byte_s = profile.power_w(State.RX), timing.BYTE / timing.SECOND
    packets = used["packets_sent"] + used["packets_received"]
    size = used["bytes_sent"] + used["bytes_received"]
    frame_s = timing.HEADER / timing.SECOND + byte_s * size.sum() / max(packets.sum(), 1)
    table = {
        "measured": used["energy_j"],
        "packets": packets * frame_s * (sending_w + receiving_w) / 2,
        "bytes": byte_s * (used["bytes_sent"] * sending_w + used["bytes_received"] * receiving_w),
    }
    if "messages" in run.tables and run.nodes["x_m"].notna().all():
        name, spread = "first order", _byte_square_metres(run, phases)
    else:
        name = "first order, full range"
        spread = used["bytes_sent"] * run.scenario["network"]["range_m"] ** 2
    table[name] = 8 * (ELECTRONICS_J * size + AMPLIFIER_J * spread)
    return pd.DataFrame(table | ({"fitted": fitted.predict(run, phases)} if fitted else {}))


def score_models(run: Run, fitted: PacketModel | None = None) -> pd.DataFrame:
    """Return a row of scores for each model. ``docs/analysis.md`` defines them.

    ``fitted`` adds a model of ``fit_packet_model``, which must not have seen this run.

    >>> run = wsncosim.load("traces/v1/collect")
    >>> score_models(run)["node_error"].round(2).to_dict()
    {'packets': 0.97, 'bytes': 0.99, 'first order': 1.0}
    """
    if fitted and _mark(run) in fitted.fitted_to:
        raise InputError(f"{run.path}: the model was fitted to this run. Score it on another.")
    used, predicted = usage(run), predictions(run, fitted).drop(columns="measured")
    scores = {name: _score(joules, used) for name, joules in predicted.items()}
    if recurring := recurring_phases(run):
        used, predicted = usage(run, recurring), predictions(run, fitted, recurring)
    for name, score in scores.items():
        finds, error = _score_lifetime(predicted[name], used)
        score |= {"finds_first_death": finds, "lifetime_error": error if recurring else np.nan}
    if fitted:  # the only model that prices sleep
        scores["fitted"]["awake_error"] = np.nan
    return pd.DataFrame.from_dict(scores, orient="index").rename_axis("model")


def fit_packet_model(runs: Sequence[Run]) -> PacketModel:
    """Return the prices, none negative, with the least squared relative error over all nodes.

    The standing power is not fitted but read from the traces, as that of rest and upkeep: where all
    nodes send equally often, a fit could not tell it from the price of sending.

    >>> runs = [wsncosim.load(f"traces/v1/{name}") for name in ("collect", "failure")]
    >>> model = fit_packet_model(runs[:1])
    >>> model.predict(runs[1]).round(3).tolist()
    [0.013, 0.006, 0.011, 0.012]
    """
    return _fit([_Sample.of(run) for run in runs])


class _Sample(NamedTuple):
    """What a fit needs of a run."""

    run: Run
    used: pd.DataFrame
    upkeep_j: float

    @classmethod
    def of(cls, run: Run) -> "_Sample":
        standing = breakdown(run)["energy_j"].reindex(["upkeep", "check", "idle_cell"])
        return cls(run, usage(run), float(standing.sum()))


def _fit(samples: Sequence[_Sample]) -> PacketModel:
    from scipy.optimize import nnls

    runs = [sample.run for sample in samples]
    if len({_radio(run) for run in runs}) != 1:
        raise InputError(
            "A packet model needs runs that share their radio profile, transmit power and sleep."
        )
    used = pd.concat(sample.used for sample in samples).query("energy_j > 0")
    if used.empty:
        raise InputError("These runs used no energy after their set-up: there is nothing to fit.")
    mote = whole_mote(runs[0].profile, runs[0].platform, runs[0].mac)
    standing_w = mote.power_w(State.LISTEN)
    if not runs[0].always_on:
        upkeep_w = sum(sample.upkeep_j for sample in samples) / float(used["duration_s"].sum())
        standing_w = mote.power_w(State.SLEEP) + upkeep_w
    *terms, seconds = _terms(used).div(used["energy_j"], axis=0).to_numpy().T
    norms = np.linalg.norm(terms, axis=1).clip(min=np.finfo(float).tiny)
    prices = nnls(np.transpose(terms) / norms, 1 - standing_w * seconds)[0] / norms
    sent, received, byte = prices.tolist()
    return PacketModel(sent, received, byte, standing_w, frozenset(map(_mark, runs)))


def can_cross_validate(runs: Sequence[Run]) -> bool:
    """Say whether there are two different runs, all with one radio and some energy to explain."""
    spent = all(running_j(run) > 0 for run in runs)
    return spent and len(set(map(_mark, runs))) > 1 and len(set(map(_radio, runs))) == 1


def cross_validate(runs: Sequence[Run]) -> pd.DataFrame:
    """Score all models on each run, the fitted one having seen only the other runs.

    The index is the run's place in ``runs``, and the model.

    >>> runs = [wsncosim.load(f"traces/v1/{name}") for name in ("collect", "failure")]
    >>> cross_validate(runs).loc[0].index.tolist()
    ['packets', 'bytes', 'first order', 'fitted']
    """
    marks = [_mark(run) for run in runs]
    if len(set(marks)) < 2:
        raise InputError("Scoring a fitted model takes at least two different runs.")
    samples = [_Sample.of(run) for run in runs]
    scores = [
        score_models(
            run, _fit([s for s, other in zip(samples, marks, strict=True) if other != mark])
        )
        for run, mark in zip(runs, marks, strict=True)
    ]
    return pd.concat(scores, keys=range(len(runs)), names=["run"])


def _terms(used: pd.DataFrame) -> pd.DataFrame:
    both = used.assign(bytes=used["bytes_sent"] + used["bytes_received"])
    return both[["packets_sent", "packets_received", "bytes", "duration_s"]]


def _mark(run: Run) -> bytes:
    """Tell runs apart by what they measured, since a copy or a repeat is no new evidence."""
    return run.nodes["energy_j"].to_numpy().tobytes()


def _radio(run: Run) -> tuple[str, int, str, bool]:
    radio = run.scenario["radio"]
    return f"{run.profile} {run.platform}", radio["tx_power_dbm"], run.mac, run.always_on


def _byte_square_metres(run: Run, phases: Collection[str] | None) -> "pd.Series[float]":
    """Sum each node's bytes, each times the square of the distance that it is sent over."""
    ids = pd.Index(run.nodes["node"])
    places = run.nodes[["x_m", "y_m", "z_m"]].to_numpy()
    reach_m2 = run.scenario["network"]["range_m"] ** 2
    keys, total = ["sender", "addressee", "hop", "phase"], np.zeros(len(ids))
    for batch in batches(run.file("messages"), [*keys, "bytes"]):
        links = as_frame(batch.group_by(keys, use_threads=False).aggregate([("bytes", "sum")]))
        if phases is not None:
            links = links[links["phase"].isin(phases)]
        sender, addressee = (ids.get_indexer(links[end]) for end in keys[:2])
        square_m2 = np.select(  # the sink is beside the root
            [links["hop"] == "unicast", links["hop"] == "broadcast"],
            [np.square(places[sender] - places[addressee]).sum(axis=1), reach_m2],
        )
        total += np.bincount(np.maximum(sender, 0), links["bytes_sum"] * square_m2, len(ids))
    return pd.Series(total, ids)


def _score(predicted: "pd.Series[float]", used: pd.DataFrame) -> dict[str, Any]:
    measured, total = used["energy_j"], predicted.sum()
    scaled = predicted * _ratio(measured.sum(), total)
    return {
        "energy_j": total,
        "error": _ratio(total, measured.sum()) - 1,
        "awake_error": _ratio(total, used["awake_j"].sum()) - 1,
        "node_error": _ratio((predicted - measured).abs().sum(), measured.sum()),
        "scaled_error": _ratio((scaled - measured).abs().sum(skipna=False), measured.sum()),
        "rank_correlation": _rank_correlation(predicted, measured),
    }


def _score_lifetime(predicted: "pd.Series[float]", used: pd.DataFrame) -> tuple[bool, float]:
    """Return whether a model names the node that dies first, and its error in the lifetime."""
    mortal = used[used["can_run_down"]]
    drawn_w = mortal["energy_j"] / mortal["duration_s"]
    foreseen_w = predicted[mortal.index] / mortal["duration_s"]
    first = _highest(-mortal["died_s"] if mortal["died_s"].notna().any() else drawn_w)
    named = _highest(foreseen_w[foreseen_w > 0])
    return bool(named) and named <= first, _ratio(drawn_w.max(), foreseen_w.max()) - 1


def _ratio(part: float, whole: float) -> float:
    return part / whole if whole > 0 else np.nan


def _highest(values: "pd.Series[float]") -> set[Any]:
    return set(values.index[np.isclose(values, values.max(), rtol=_TIE, atol=0)])


def _rank_correlation(first: "pd.Series[float]", second: "pd.Series[float]") -> float:
    """Spearman's coefficient, in which values that differ only by rounding are ties."""
    ranks = [(values / (values.max() or 1)).round(12).rank() for values in (first, second)]
    return ranks[0].corr(ranks[1]) if all(rank.nunique() > 1 for rank in ranks) else np.nan
