import json
import os
import shutil
import signal
from pathlib import Path

import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from pydantic import BaseModel

from wsncosim.errors import InputError
from wsncosim.studies import sweep
from wsncosim.studies.sweeping import FailedRunsWarning

QUIET = {"jobs": 1, "report": False}
GRID = ["--vary", "algorithm.rounds=2,3", "--vary", "radio.loss=0.0,0.4", "--seeds", 3]


@pytest.fixture
def moved(serial, tmp_path):
    """A copy of the finished sweep and its project: the scenario file, and the sweep's folder."""
    shutil.copytree(serial.path.parent, tmp_path / "copy")
    return tmp_path / "copy" / "study" / "scenario.toml", tmp_path / "copy" / "out"


@pytest.fixture
def held(project, tmp_path, start, wait_for):
    """A sweep that has stored two runs, and the id of its worker, which waits in the third."""
    (gate := tmp_path / "gate").mkdir()
    out = tmp_path / "out"
    process = start("sweep", project, "--out", out, *GRID, "--jobs=1", "--no-report", GATE=gate)
    worker = int(wait_for(lambda: os.listdir(gate))[0])
    wait_for(lambda: len(list(out.glob("runs/*/*"))) == 2)
    yield process, worker, gate
    (gate / "open").touch()


def is_running(process_id):
    try:
        return Path(f"/proc/{process_id}/stat").read_text().split()[2] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


@pytest.mark.parametrize("blow", [signal.SIGKILL, signal.SIGINT])
def test_a_killed_sweep_leaves_no_worker_and_resumes(
    project, tmp_path, grid, serial, held, wait_for, blow
):
    process, worker, _ = held
    with pytest.raises(InputError, match="another sweep is at work"):
        sweep(project, tmp_path / "out", **grid)
    process.send_signal(blow)
    assert process.wait() == (130 if blow == signal.SIGINT else -blow)
    wait_for(lambda: not is_running(worker))
    resumed = sweep(project, tmp_path / "out", **grid, **QUIET)
    assert resumed.reused == 2
    assert_frame_equal(resumed.results, serial.results, check_exact=True)


def test_a_killed_worker_costs_one_run_which_resuming_makes_up(
    project, tmp_path, grid, serial, held
):
    process, worker, gate = held
    os.kill(worker, signal.SIGKILL)
    (gate / "open").touch()
    printed, _ = process.communicate()
    assert process.returncode == 1
    assert "12 runs: 11 new, 0 reused, 1 failed" in printed
    assert "killed by signal SIGKILL" in printed
    table = pd.read_parquet(tmp_path / "out" / "results.parquet")
    assert list(table.index[table.status == "failed"]) == [6]
    resumed = sweep(project, tmp_path / "out", **grid, **QUIET)
    assert resumed.reused == 11
    assert_frame_equal(resumed.results, serial.results, check_exact=True)
    assert not (tmp_path / "out" / "failures.log").exists()


def test_an_edit_during_the_sweep_stops_it_and_is_not_mixed_in(
    project, tmp_path, grid, serial, held
):
    process, _, gate = held
    (project.parent / "offset.txt").write_text("100")
    (gate / "open").touch()
    assert "offset.txt changed during the sweep" in process.communicate()[1]
    assert process.returncode == 2
    (project.parent / "offset.txt").write_text("0.5")
    resumed = sweep(project, tmp_path / "out", **grid, **QUIET)
    assert_frame_equal(resumed.results, serial.results, check_exact=True)


def test_runs_that_raise_hang_or_crash_fail_alone(tiny, tmp_path):
    async def agent(node, fate="fine"):
        if fate == "raise":
            raise ValueError("no good")
        if fate == "hang":
            sum(range(10**15))  # holds the interpreter's lock
        if fate == "exit":
            os._exit(3)
        if fate == "quit":
            raise SystemExit(4)
        print("talk must not reach the pipe to the parent")

    vary = {"algorithm.fate": ["raise", "hang", "exit", "quit", "fine"]}
    with pytest.warns(FailedRunsWarning, match="1 new, 0 reused, 4 failed"):
        done = sweep(tiny, tmp_path, agent=agent, vary=vary, seeds=1, jobs=2, time_limit_s=4)
    assert list(done.results.status) == ["failed"] * 4 + ["ok"]
    assert list(done.results.energy_j.isna()) == [True] * 4 + [False]
    causes = ["no good", "time limit of 4 s", "status 3", "SystemExit"]
    assert all(cause in reason for cause, reason in zip(causes, done.failed.reason, strict=True))
    assert (tmp_path / "failures.log").read_text().count("in agent\n") >= 3
    assert "4 of the runs failed" in (tmp_path / "report.html").read_text()


def test_a_wider_grid_runs_only_what_is_new(moved, serial):
    vary = {
        "radio.packing": ["frame", "scalar"],
        "radio.loss": [0.4, 0],
        "algorithm.rounds": [3, 2],
    }
    wider = sweep(*moved, vary=vary, seeds=4, **QUIET)
    assert (len(wider.results), wider.reused) == (32, 12)
    old = wider.results.query("`radio.packing` == 'frame' and seed < 4")
    old = old.sort_values([*serial.keys, "seed"], ignore_index=True)[serial.results.columns]
    assert_frame_equal(old, serial.results, check_exact=True)
    assert sweep(*moved, seeds=4, **QUIET).counts() == "4 runs: 0 new, 4 reused, 0 failed"


def test_a_damaged_run_is_run_again(moved, grid, serial):
    first, second = sorted(moved[1].glob("runs/*/*"))[:2]
    (first / "nodes.parquet").write_bytes(b"")
    (second / "summary.json").write_text("{")
    again = sweep(*moved, **grid, **QUIET)
    assert again.reused == 10
    assert_frame_equal(again.results, serial.results, check_exact=True)


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        ("scenario.toml", "[radio]", "[radio]\nmax_retries = 1", "max_retries changed from 3 to 1"),
        ("agent.py", "value +=", "value -=", "file agent.py changed"),
        ("helper.py", "return ", "return -", "file helper.py changed"),
        ("readings.csv", "4", "5", "file readings.csv changed"),
        ("offset.txt", "5", "6", "file offset.txt changed"),
        ("../out/sweep.json", '"wsncosim": "', '"wsncosim": "0.', "version of wsncosim changed"),
        ("../out/sweep.json", '"files"', '"flies"', "damaged"),
    ],
)
def test_changed_inputs_are_named_and_nothing_is_lost(moved, grid, file, old, new, message):
    path = moved[0].parent / file
    text = path.read_text()
    path.write_text(text.replace(old, new))
    with pytest.raises(InputError, match=message):
        sweep(*moved, **grid, **QUIET)
    path.write_text(text + "\n# a remark" * (file == "scenario.toml"))
    assert sweep(*moved, **grid, **QUIET).reused == 12


def test_force_discards_runs_only_if_the_inputs_changed(moved, grid, serial):
    assert sweep(*moved, force=True, **grid, **QUIET).reused == 12
    (moved[0].parent / "offset.txt").write_text("1.5")
    fresh = sweep(*moved, force=True, seeds=1, **QUIET)
    assert fresh.results.level[0] == pytest.approx(serial.results.level[0] + 1)
    assert len(list(moved[1].glob("runs/*/*"))) == 1
    assert len(json.loads((moved[1] / "sweep.json").read_text())["settings"]) == 1


@pytest.mark.parametrize(
    ("scenario", "key", "default"),
    [
        ({"base": "collect", "mote": {"platform": "firefly"}}, "radio.profile", "cc2420"),
        ({"algorithm": {"name": "sn-central"}}, "algorithm.regularization", 0.1),
    ],
)
def test_a_key_whose_absence_matters_is_not_taken_for_its_default(tmp_path, scenario, key, default):
    small = {"radio.backend": "ideal", "network.nodes": 4}
    first = sweep(scenario, tmp_path, seeds=1, overrides=small, **QUIET)
    second = sweep(scenario, tmp_path, vary={key: [default]}, seeds=1, overrides=small, **QUIET)
    assert second.reused == 0
    assert not second.results[first.main_metrics].equals(first.results[first.main_metrics])


def test_a_model_of_the_users_may_tell_a_left_out_key_from_its_default(tmp_path):
    class Params(BaseModel):
        gain: float = 1.0

    async def agent(node, params: Params):
        return params.gain if "gain" in params.model_fields_set else len(node.neighbors)

    def metrics(study):
        return {"total": sum(study.results.values())}

    small = {"radio": {"backend": "ideal"}, "network": {"nodes": 4}}
    options = {"seeds": 1, "agent": agent, "metrics": metrics, **QUIET}
    assert sweep(small, tmp_path, **options).results.total[0] > 4
    assert sweep(small, tmp_path, vary={"algorithm.gain": [1.0]}, **options).results.total[0] == 4


def test_a_file_that_a_users_model_names_by_default_is_watched(tmp_path):
    (readings := tmp_path / "readings.csv").write_text("1")

    class Source(BaseModel):
        file: str = str(readings)

    def data(study, source: Source):
        return [0] * 4

    async def agent(node):
        pass

    small = {"radio": {"backend": "ideal"}, "network": {"nodes": 4}}
    options = {"seeds": 1, "agent": agent, "data": data, **QUIET}
    sweep(small, tmp_path / "sweep", **options)
    readings.write_text("22")
    with pytest.raises(InputError, match=r"readings\.csv changed"):
        sweep(small, tmp_path / "sweep", **options)
