import json

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from scipy import stats

import wsncosim
from wsncosim.errors import InputError
from wsncosim.studies import sweep
from wsncosim.studies.figures import plot_curves, plot_heat_map

QUIET = {"jobs": 1, "report": False}


async def gossip(node, rounds=2):
    for _ in range(rounds):
        await node.exchange(np.float32(node.rng.normal()))
    return node.position


def test_two_workers_give_the_serial_table_whatever_the_threads(
    project, tmp_path, grid, serial, monkeypatch
):
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "2")
    monkeypatch.setenv("PYTHONHASHSEED", "7")
    sweep(project, tmp_path / "out", jobs=2, report=False, **grid)
    assert serial.results.level.nunique() > 6
    stored = [folder / "results.parquet" for folder in (tmp_path / "out", serial.path)]
    assert stored[0].read_bytes() == stored[1].read_bytes()


@pytest.mark.parametrize("backend", ["ideal", "ns3"])
def test_a_row_equals_the_single_run(tmp_path, backend):
    fixed = {"algorithm.epochs": 2, "network.nodes": 9, "radio.backend": backend}
    done = sweep(
        "collect", tmp_path, vary={"radio.loss": [0, 0.3]}, seeds=[4, 9], overrides=fixed, **QUIET
    )
    assert list(done.results.seed) == [4, 9, 4, 9]
    assert list(done.results["radio.loss"]) == [0, 0, 0.3, 0.3]
    single = wsncosim.run("collect", seed=9, overrides={**fixed, "radio.loss": 0.3})
    row = done.results.iloc[3].dropna().drop(["radio.loss", "seed", "status", "reason"])
    assert row.to_dict() == {k: v for k, v in single.metrics.items() if v is not None}
    assert_frame_equal(done.run(3).nodes, single.nodes)
    assert set(single.tables) - set(done.run(3).tables) == {
        "records",
        "frames",
        "messages",
        "intervals",
    }
    assert_frame_equal(pd.read_parquet(tmp_path / "results.parquet"), done.results)


def test_traces_are_an_option_and_change_no_number(tiny, tmp_path):
    brief = sweep(tiny, tmp_path, agent=gossip, seeds=2, **QUIET)
    full = sweep(tiny, tmp_path, agent=gossip, seeds=2, traces=True, **QUIET)
    assert_frame_equal(brief.results, full.results)
    assert len(full.run(1).frames) == full.results.frames[1]
    assert sweep(tiny, tmp_path, agent=gossip, seeds=2, **QUIET).reused == 2


@pytest.mark.parametrize(
    "network", [{"layout": "random", "nodes": 8, "side_m": 30}, {"layout": "grid", "nodes": 4}]
)
def test_a_seed_keeps_its_positions_when_the_range_varies(tiny, tmp_path, network):
    vary = {"network.range_m": [25, 11]}
    done = sweep({**tiny, "network": network}, tmp_path, agent=gossip, vary=vary, seeds=3, **QUIET)
    for row in range(3):
        wide, narrow = done.run(row), done.run(row + 3)
        assert wide.results == narrow.results
        assert narrow.summary["unreachable"] == []


def test_a_notebook_function_starts_each_run_with_its_own_values(tiny, tmp_path):
    seen = []

    async def agent(node):
        seen.append(node.id)
        return len(seen)

    def metrics(study):
        return {"count": max(study.results.values()), "seed": "mine", "vector": [1, 2.5]}

    done = sweep(tiny, tmp_path, agent=agent, metrics=metrics, seeds=2, **QUIET)
    assert list(done.results["count"]) == [3, 3]
    assert list(done.results["metrics.seed"]) == ["mine", "mine"]
    assert list(done.results.vector[1]) == [1, 2.5]
    seen.append(0)
    with pytest.raises(InputError, match="agent=, or a value that it uses, changed"):
        sweep(tiny, tmp_path, agent=agent, metrics=metrics, seeds=2, **QUIET)


def test_curves_the_heat_map_and_the_front_hold_the_tables_numbers(tmp_path):
    fixed = {"network.nodes": 8, "network.side_m": 20, "radio.backend": "ideal"}
    methods = {"short": {"algorithm.rounds": 2}, "long": {"algorithm.rounds": 5}}
    vary = {"method": methods, "radio.sleep": ["scheduled", "never"]}
    done = sweep("l1-dkmse", tmp_path, vary=vary, seeds=3, overrides=fixed, jobs=1)
    assert list(done.results["rounds"]) == [2] * 6 + [5] * 6
    mean = done.results.groupby(done.keys, sort=False)[["task_energy_j", "accuracy"]].mean()
    beaten = [
        ((mean.task_energy_j < cost) & (mean.accuracy >= own)).any()
        for cost, own in mean.to_numpy()
    ]
    assert set(done.best().set_index(done.keys).index) == set(mean.index[np.logical_not(beaten)])
    with pytest.raises(InputError, match="Say whether keys is"):
        done.best("keys")

    cells = plot_heat_map(done.results, "radio.sleep", "method", "task_energy_j").images[0]
    np.testing.assert_allclose(cells.get_array().ravel(), mean.task_energy_j)
    tables = [done.run(row).table("progress") for row in (6, 7, 8)]
    rows = pd.concat(tables).rename(columns={"round": "step"}).assign(setting="long")
    ax = plot_curves(rows, "time_s", "accuracy")
    np.testing.assert_allclose(ax.lines[0].get_xdata(), np.mean([t.time_s for t in tables], axis=0))
    ends = [table.accuracy.iloc[-1] for table in tables]
    low, high = stats.t.interval(0.95, 2, np.mean(ends), stats.sem(ends))
    band = ax.collections[0].get_paths()[0].vertices
    last = band[band[:, 0] == band[:, 0].max(), 1]
    assert (last.min(), last.max()) == pytest.approx((low, high))
    assert "with 95% bands" in (tmp_path / "report.html").read_text()


def test_the_report_has_plots_and_keeps_text_as_text(tiny, tmp_path):
    async def agent(node, label="", rounds=1):
        await gossip(node, rounds)

    vary = {"algorithm.label": ["<b>$x^$", "_b"], "algorithm.rounds": np.arange(1, 3)}
    done = sweep({**tiny, "name": "<i>"}, tmp_path, agent=agent, vary=vary, seeds=2, jobs=1)
    page = (tmp_path / "report.html").read_text()
    assert page.count("<img") == len(done.main_metrics) + 1  # and a heat map
    assert "Paired differences from algorithm.label = &lt;b&gt;$x^$" in page
    assert "<b>" not in page
    assert "<i>" not in page
    rounds = done.differences.query("key == 'algorithm.rounds' and metric == 'frames'")
    assert list(rounds["mean"]) == [3, 3]
    assert len(json.loads((tmp_path / "sweep.json").read_text())["settings"]) == 4


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"vary": {"radio.los": [0]}}, "Did you mean 'loss'"),
        ({"vary": {"radio.loss": [0, 2]}}, "radio.loss = 2"),
        ({"vary": {"algorithm.epoch": [1]}}, "Did you mean 'epochs'"),
        ({"vary": {"radio.loss": [0, 0.0]}}, "the same setting"),
        ({"vary": {"radio.loss": []}}, "no values"),
        ({"vary": {"radio.tree": "etx"}}, "a list of values"),
        ({"vary": {"seed": [1, 2]}}, "give the seeds"),
        ({"vary": {"radio.loss": [0]}, "overrides": {"Radio.Loss": 1}}, "cannot also be set"),
        ({"vary": {"radio.loss": range(1000), "radio.mains": range(1000)}}, "100,000 settings"),
        ({"vary": {"algorithm.name": ["collect"]}, "agent": gossip}, "only one of them"),
        ({"overrides": {"data.file": "absent.csv"}}, "absent.csv does not exist"),
        ({"include": ["absent"]}, "absent does not exist"),
        ({"seeds": 0}, "at least one"),
        ({"seeds": 10**12}, "1,000,000 runs"),
        ({"seeds": [1, 1]}, "different whole numbers"),
        ({"jobs": 0}, "jobs = 0"),
        ({"time_limit_s": float("nan")}, "time limit"),
    ],
)
def test_bad_input_is_refused_before_anything_is_written(tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        sweep("collect", tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()


def test_another_folder_is_left_alone(tmp_path):
    (tmp_path / "results.parquet").write_text("mine")
    with pytest.raises(InputError, match="neither empty nor a sweep's"):
        sweep("collect", tmp_path, force=True)
    assert [path.name for path in tmp_path.iterdir()] == ["results.parquet"]


def test_input_that_no_run_can_use_is_an_error(project, tmp_path):
    (project.parents[1] / "data" / "motes.txt").write_text("1 0 0\n1 6 0\n")
    with pytest.raises(InputError, match=r"motes\.txt"):
        sweep(project, tmp_path / "out", seeds=2, **QUIET)
