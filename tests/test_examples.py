"""The examples, each against an answer that is worked out here."""

import json
import math
import re
import subprocess
import sys

import nbformat
import numpy as np
import pandas as pd
import pytest
from jupyter_client import AsyncKernelManager
from nbclient import NotebookClient
from scipy.spatial.distance import cdist

import wsncosim
from support import ROOT, both_backends

EXAMPLES = ROOT / "examples"
NOTEBOOK = EXAMPLES / "federated_averaging.ipynb"
PLACES = pd.read_csv(EXAMPLES / "orchard/positions.csv", comment="#", index_col="id")
READINGS = pd.read_csv(EXAMPLES / "orchard/readings.csv", comment="#", index_col="time")
DISTANCES = pd.DataFrame(cdist(PLACES, PLACES), PLACES.index, PLACES.index)
IDEAL = {"radio.backend": "ideal"}


def example(name, overrides=None, **parts):
    return wsncosim.run(EXAMPLES / f"{name}.toml", overrides=overrides, **parts)


def test_the_orchard_alone_collects_its_readings():
    run = example("orchard/orchard", IDEAL)
    last = run.records.iloc[-1]
    assert dict(zip(last.senders, last.readings, strict=True)) == pytest.approx(
        READINGS.iloc[47].to_dict()
    )


@both_backends
def test_push_sum_without_loss_is_a_matrix_power(backend):
    changes = {"radio.backend": backend, "radio.loss": 0, "algorithm.rounds": 6}
    run = example("push_sum", changes)
    linked = (DISTANCES <= 12).to_numpy()
    mixing = np.linalg.matrix_power(linked / linked.sum(axis=0), 6)
    expected = mixing @ READINGS.iloc[0].to_numpy() / mixing.sum(axis=1)
    np.testing.assert_allclose(list(run.results.values()), expected, rtol=1e-12)
    assert list(run.nodes.packets) == list(run.nodes.model_packets) == list(6 * linked.sum(axis=0))


@pytest.mark.parametrize("epoch", [0, 41], ids=["whole", "with a gap"])
def test_push_sum_finds_the_mean_under_loss(epoch):
    run = example("push_sum", {"algorithm.epoch": epoch})
    errors = np.abs(np.array(list(run.results.values())) - READINGS.iloc[epoch].mean())
    assert run.metrics["delivery"] < 0.85
    assert run.metrics["max_error"] == pytest.approx(errors.max())
    assert errors.max() < 1e-4


@pytest.fixture(scope="module")
def leach():
    return example("leach")


def test_leach_makes_each_node_a_head_once_a_period(leach):
    heads = leach.records.dropna(subset="members").query("time_s < 360")
    turns = pd.crosstab(heads.node.astype(str), heads.time_s // 60)
    assert turns.shape == (15, 6)
    assert (turns == 1).all(axis=None)


def test_leach_members_send_to_the_nearest_head_with_the_power_that_it_needs(leach):
    frames = leach.frames.query("kind == 'data' and phase == 'main' and addressee != 'barn'")
    for (sender, head), power in frames.groupby(["sender", "addressee"], observed=True).power_dbm:
        loss_db = 95 + 30 * math.log10(DISTANCES.loc[sender, head] / 60)
        assert set(power) == {min(max(math.ceil(loss_db - 85), -25), 0)}
    assert frames.power_dbm.nunique() > 10

    heads = leach.records.dropna(subset="members")
    nearest = [
        DISTANCES.loc[member, list(rivals.node)].idxmin() == head.node
        for _, rivals in heads.groupby(heads.time_s // 12)
        for head in rivals.itertuples()
        for member in head.members
    ]
    assert np.mean(nearest) > 0.9  # adverts can collide


def test_leach_lives_until_the_batteries_are_empty(leach):
    dead = leach.nodes.dropna(subset="died_s").sort_values("died_s")
    np.testing.assert_allclose(dead.energy_j, 0.6, rtol=1e-6)
    assert "barn" not in set(dead.node)
    assert leach.metrics["half_dead_s"] == dead.died_s.iloc[7] > leach.metrics["first_death_s"]


@pytest.mark.parametrize(("backend", "loss"), [("ideal", 0), ("ns3", 0.3)])
def test_leach_counts_exactly_the_readings_that_arrive(backend, loss):
    def powers_of_two(study):
        """A sum of different ones has as many bits set as it has terms."""
        study.truth = 2.0 ** np.arange(16)[None]
        return study.truth.T

    changes = {"radio.backend": backend, "radio.loss": loss, "algorithm.rounds": 5}
    scenario = wsncosim.load_scenario(EXAMPLES / "leach.toml", changes).model_copy(
        update={"data": {}}
    )
    run = wsncosim.run(scenario, data=powers_of_two)
    sums = run.records.groupby("epoch")[["total", "count"]].sum()
    assert [int(total).bit_count() for total in sums.total] == list(sums["count"])
    assert len(sums) == 25
    if loss:
        assert 0.5 < run.metrics["readings_at_base"] / (25 * 15) < 1
    else:
        assert set(sums.total) == {2**16 - 2}
        assert run.metrics["mse"] == 0


@pytest.fixture(scope="module")
def federated():
    """The notebook's functions, without its own run."""
    names = {}
    for cell in nbformat.read(NOTEBOOK, 4).cells:
        if cell.cell_type == "code" and "def " in cell.source:
            exec(cell.source, names)
    return {name: names[name] for name in ("agent", "load", "metrics")}


def forecasting(nodes):
    """The pooled features and targets of some nodes."""
    parts = [
        pd.DataFrame({"one": 1.0, "level": (t - 13) / 4, "trend": t.diff(), "y": -t.diff(-1)})
        for _, t in READINGS[list(nodes)].items()
    ]
    rows = pd.concat(parts).dropna().to_numpy()
    return rows[:, :3], rows[:, 3]


def test_federated_averaging_with_one_step_is_gradient_descent_on_all_data(federated):
    changes = {"radio.loss": 0, "algorithm.local_steps": 1, "algorithm.rounds": 120}
    run = example("federated_averaging", IDEAL | changes, **federated)
    x, y = forecasting(PLACES.index)
    best, residual, *_ = np.linalg.lstsq(x, y)
    np.testing.assert_allclose(run.results["barn"], best, atol=1e-4)
    assert run.metrics["mse"] == pytest.approx(residual[0] / len(y))
    assert list(run.nodes.packets) == list(run.nodes.model_packets)


@both_backends
def test_federated_averaging_under_loss_averages_exactly_those_that_arrived(federated, backend):
    changes = {"radio.backend": backend, "radio.loss": 0.3, "radio.repair_rounds": 0}
    run = example("federated_averaging", changes | {"algorithm.local_steps": 1}, **federated)
    model, sizes = np.zeros(3), set()
    calls = run.calls
    floods, sums = (calls[calls.service == name].missing for name in ("feedback", "aggregate"))
    for unreached, unheard in zip(floods, sums, strict=True):
        if nodes := set(PLACES.index) - {*unreached, *unheard}:
            x, y = forecasting(nodes)
            model -= 0.3 * x.T @ (x @ model - y) / len(y)
        sizes.add(len(nodes))
    assert len(sizes) > 3
    np.testing.assert_allclose(run.results["barn"], model, atol=1e-5)


def test_the_notebook_is_stored_without_outputs_and_runs_in_a_kernel(tmp_path, monkeypatch):
    notebook = nbformat.read(NOTEBOOK, 4)
    assert not any(cell.get("outputs") for cell in notebook.cells)

    kernel = tmp_path / "kernels/this"
    kernel.mkdir(parents=True)
    argv = [sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}"]
    (kernel / "kernel.json").write_text(json.dumps({"argv": argv, "display_name": "this"}))
    for name in ("JUPYTER_PATH", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR"):
        monkeypatch.setenv(name, str(tmp_path))
    monkeypatch.delenv("MPLBACKEND", raising=False)
    manager = AsyncKernelManager(kernel_name="this", ip="127.0.0.1")
    client = NotebookClient(notebook, manager, resources={"metadata": {"path": EXAMPLES}})
    client.execute(cleanup_kc=True)

    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    (printed,) = [output.text for output in outputs if output.output_type == "stream"]
    x, y = forecasting(PLACES.index)
    least = np.linalg.lstsq(x, y)[1][0] / len(y)
    assert float(printed.split()[1]) == pytest.approx(least, rel=0.01)
    assert "image/png" in outputs[-1].data


def test_trickle_updates_every_node_and_then_grows_quiet():
    run = wsncosim.run(ROOT / "examples/trickle.toml")
    assert run.metrics["updated"] == 1
    assert run.metrics["last_update_s"] < 5
    assert 0 < len(run.frames.query("time_s > 90")) < len(run.frames.query("60 < time_s < 62"))


def test_every_event_reaches_the_sink():
    run = wsncosim.run(ROOT / "examples/events.toml")
    assert run.metrics["events_known"] == 1
    assert len(run.journeys) > 300


def test_the_demo_sets_a_claim_beside_each_mac(tmp_path):
    command = [sys.executable, ROOT / "scripts/demo.py"]
    out = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stdout
    ratios = {name: float(x) for name, x in re.findall(r"^  (\w[\w ]*?) +([\d.]+)  in", out, re.M)}
    assert list(ratios) == ["Its paper", "Ideal", "Schedule", "ContikiMAC", "TSCH", "TelosB"]
    assert ratios["TelosB"] > ratios["Schedule"] > ratios["Its paper"]
    assert (tmp_path / "runs/demo/tsch/report.html").exists()
