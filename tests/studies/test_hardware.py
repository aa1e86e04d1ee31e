"""A quick subset of the cases measured on motes, and the figures that they are held against."""

import numpy as np
import pandas as pd
import pytest

import wsncosim
from support import command
from wsncosim.studies.hardware.cases import CASES
from wsncosim.studies.hardware.validation import validate

BY_NAME = {case.name: case for case in CASES}


def test_the_star_needs_no_data(tmp_path, monkeypatch):
    monkeypatch.setenv("WSNCOSIM_DATA", str(tmp_path / "empty"))
    done = command("validate", "star", "--seeds", 3, "--out", tmp_path)
    assert done.returncode == 0, done.stderr
    table = pd.read_parquet(tmp_path / "validation.parquet")
    assert {"case", "metric", "measured", "simulated", "calibrated"} <= set(table)
    assert table.case.nunique() == 12
    assert table.query("not on_target").empty
    assert not table[table.case.str.endswith(", 1 s")].calibrated.any()
    assert "<img" in (tmp_path / "report.html").read_text()
    with pytest.raises(wsncosim.InputError, match="data fetch rise-testbed"):
        validate("rise")


@pytest.mark.parametrize(
    "name",
    [
        *(name for name in BY_NAME if name.startswith(("capture", "cc2650", "m3"))),
        "rise-csma",
        "iotlab-dense, sender-based, 19 slots",
        "iotlab-dense, receiver-based, 43 slots",
    ],
)
def test_other_cases_are_on_target(name, request):
    case = BY_NAME[name]
    if case.data:
        request.getfixturevalue("real_data")
    simulated = case.simulate(1)
    for metric, figure in case.figures.items():
        assert simulated[metric] == pytest.approx(figure.measured, abs=figure.tolerance)


def test_the_sparse_network_is_deep(real_data):
    run = wsncosim.run("iotlab-sparse", overrides={"algorithm.packets": 20})
    assert 8 <= run.nodes.depth.max() <= 13


def test_the_figures_are_those_of_the_measured_tables(real_data):
    def measured(name, metric):
        return BY_NAME[name].figures[metric].measured

    for row in pd.read_csv(real_data / "motes/cc2650-star/summary.csv").itertuples():
        name = f"star-{row.mac}, {row.interval_s:g} s"
        assert measured(name, "delivery") == pytest.approx(row.delivery_pct / 100)
        assert measured(name, "latency_s") == pytest.approx(row.latency_median_ms / 1000)
        if row.mac != "csma":
            on = row.sender_on_median_pct if row.mac == "contikimac" else row.sender_on_pct
            assert measured(name, "duty_cycle") == pytest.approx(on / 100)
    names = {"sb": "sender-based", "rb-storing": "receiver-based", "rb-nonstoring": "non-storing"}
    results = pd.read_csv(real_data / "motes/iotlab-orchestra/results.csv")
    for row in results.query(
        "traffic == 'collection' and scheduler.str.startswith('orch')"
    ).itertuples():
        name = f"iotlab-dense, {names[row.scheduler[10:]]}, {row.slotframe} slots"
        np.testing.assert_allclose(
            [measured(name, "delivery"), measured(name, "duty_cycle")],
            [row.delivery_pct / 100, row.radio_on_pct / 100],
        )
