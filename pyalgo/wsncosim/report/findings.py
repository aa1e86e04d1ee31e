"""A report's opening sentences, made from the numbers."""

import math
from collections.abc import Iterator

import pandas as pd

from wsncosim import analysis
from wsncosim.analysis.account import OVERHEADS, running_j
from wsncosim.analysis.lifetime import recurring_phases, usage
from wsncosim.analysis.wording import (
    CAUSE_WORDS,
    counted,
    duration,
    largest_causes,
    listed,
    number,
    percent,
    quantity,
)
from wsncosim.traces.run import Run

_OVERHEADS = {part: part for part in OVERHEADS} | {"acks": "ACKs"}


def run_findings(run: Run, gap: pd.DataFrame, scores: pd.DataFrame) -> list[str]:
    """Return the findings of a run, given its ``gap_by_phase`` and its ``score_models``."""
    after = gap.drop(index="setup", errors="ignore")
    groups = (_outcome(run), _packets(after), _energy(after), _model(run, scores), _troubles(run))
    return [text for group in groups if (text := " ".join(group))]


def _outcome(run: Run) -> Iterator[str]:
    metrics, setup_s = run.metrics, run.summary["setup_s"]
    setup_j = metrics["setup_energy_j"]
    yield (
        f"{counted(len(run.nodes), 'node')} used {quantity(running_j(run), 'J')}"
        f"{'' if run.platform else ' of radio energy'} in {duration(run.duration_s - setup_s)}"
        + (f", after {quantity(setup_j, 'J')} to set up the network." if setup_j else ".")
    )
    if run.mac == "scheduled" and not run.always_on:
        yield (
            "These joules are a best case: the radios slept on a schedule that real motes do not "
            "get for free."
        )
    if names := run.summary["task_metrics"]:
        value = metrics[names[0]]
        yield f"The task's {names[0]} is {'not known' if value is None else number(value)}."
    if metrics["delivery"] is not None:
        phases = run.summary["measured_phases"]
        within = f" in {_phases(phases)}" if phases else ""
        yield f"Of the values due{within}, {percent(metrics['delivery'])} arrived."


def _phases(names: list[str]) -> str:
    return listed([f"'{name}'" for name in names[:5]] + ["other phases"] * (len(names) > 5))


def _packets(gap: pd.DataFrame) -> Iterator[str]:
    modelled, sums = gap.dropna(subset="geometric"), gap.sum()
    if not sums["frames"] and not sums["geometric"]:
        return
    if len(modelled):
        own = modelled.sum()
        phases = _phases(list(modelled.index))
        model = own["geometric"] + own["topology"]
        shift = f" on the run's own tree and graph ({number(own['geometric'])} on the geometric)"
        yield (
            f"For {phases} the model predicts {counted(model, 'packet')}"
            f"{shift if own['topology'] else ''}, and {number(own['packets'])} were counted."
        )
    extras = [f"{number(sums[part])} {_OVERHEADS[part]}" for part in OVERHEADS if sums[part]]
    yield (
        f"In all, the radios sent or received {counted(sums['frames'], 'frame')} for "
        f"{counted(sums['packets'], 'packet')}"
        + (f": the others are {listed(extras)}." if extras else ".")
    )


def _energy(gap: pd.DataFrame) -> Iterator[str]:
    sums = gap.sum()
    joules = pd.Series({name: sums[f"{cause}_j"] for cause, name in CAUSE_WORDS.items()})
    if not joules.any():
        return
    yield f"The energy went above all to {largest_causes(joules)}."
    standing = [
        CAUSE_WORDS[cause]
        for cause in ("sleep", "check", "idle_cell", "upkeep", "processor", "board")
    ]
    traffic = joules.drop(standing)
    if 0 < traffic.sum() < joules.sum() / 2:
        beyond = listed([name for name in standing if joules[name]])
        yield (
            f"The {quantity(traffic.sum(), 'J')} beyond {beyond} went to {largest_causes(traffic)}."
        )


def _model(run: Run, scores: pd.DataFrame) -> Iterator[str]:
    score = scores.loc["packets"].to_dict()
    if not score["energy_j"] > 0 or math.isnan(score["error"]):
        return
    whole, awake = (percent(1 + score[name]) for name in ("error", "awake_error"))
    without_sleep = f" ({awake} without sleep)" * (awake != whole)
    yield f"Pricing each packet by its airtime gives {whole} of the energy{without_sleep}."
    if len(run.nodes) > 1:
        named = "names" if score["finds_first_death"] else "does not single out"
        if math.isfinite(score["lifetime_error"]):
            yield (
                f"A packet count {named} the node whose battery runs down first, and predicts "
                f"{number(1 + score['lifetime_error'], 3)} times the network's lifetime."
            )
        elif not recurring_phases(run):
            yield "No phase is known to recur, so the run gives no lifetime."
        used = usage(run)["energy_j"]
        if used.max() > 1.01 * used.mean():
            yield (
                f"Node {used.idxmax()} used the most: {quantity(used.max(), 'J')}, or "
                f"{number(used.max() / used.mean(), 3)} times the mean."
            )


def _troubles(run: Run) -> Iterator[str]:
    died = run.nodes.set_index("node")["died_s"].dropna()
    if len(died):
        yield (
            f"{counted(len(died), 'node')} died, beginning with node {died.idxmin()} "
            + (f"after {duration(died.min())}." if died.min() >= 0 else "during the set-up.")
        )
    elif run.battery and recurring_phases(run):
        for node, seconds in analysis.lifetimes(run).dropna().head(1).items():
            if math.isinf(seconds):
                yield "On average, every node harvests more than it uses."
                continue
            yield f"At this rate, node {node}'s battery lasts {duration(seconds)}."
            if (
                len(modes := analysis.lifetimes_by_sleep_mode(run))
                and modes.max() > 1.1 * modes.min()
            ):
                each = [
                    f"{duration(life) if life < math.inf else 'for ever'} in {mode}"
                    for mode, life in modes.items()
                ]
                yield f"That rests on the radio's sleep mode: {listed(each)}."
    if unreachable := run.summary["unreachable"]:
        yield f"At the end, {counted(len(unreachable), 'living node')} had no route to the root."


def comparison_findings(table: pd.DataFrame, processor_w: float) -> list[str]:
    """Return a sentence on each run of ``analysis.compare`` against the first."""
    first, *others = table.reset_index().to_dict("records")
    joules = "phase_energy_j" if "phase_energy_j" in table else "task_energy_j"
    sentences = [f"{first['run']} used {quantity(first[joules], 'J')}."]
    for row in others:
        sentence = f"{row['run']} used {quantity(row[joules], 'J')}"
        sentence += f", {number(row['ratio'], 3)} times as much." if row["ratio"] >= 0 else "."
        if row["processor_s"] > 0:
            sentence += (
                f" Another {duration(row['processor_s'])} of computing at each node, at "
                f"{quantity(processor_w, 'W')}, would erase the saving."
            )
        sentences.append(sentence)
    return sentences
