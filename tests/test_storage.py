"""Nothing of the user's is overwritten, and nothing half written loads as a run."""

import json
import random
import resource
import shutil
import signal
from contextlib import contextmanager, suppress
from functools import reduce
from pathlib import Path

import pandas as pd
import pyarrow.parquet as pq
import pytest

import wsncosim
from support import ROOT, both_backends, command
from terminal import assert_refused, wsncosim_command
from wsncosim import plots

SMALL = ["--set", "network.nodes=4", "--set", "algorithm.epochs=2"]
READERS = [
    ["report", "out"],
    ["export", "out", "--out", "csv"],
    ["reprice", "out", "cc2538"],
    ["compare", "out", "out"],
]


@pytest.fixture(autouse=True)
def out(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Path("out")


@pytest.fixture(scope="module")
def original():
    return wsncosim.run("collect", overrides={"network.nodes": 4, "algorithm.epochs": 2})


@pytest.fixture
def stored(original, out):
    original.save(out)
    return out


@pytest.fixture
def released(out):
    """A run of format version 1, which has no checksums."""
    return shutil.copytree(ROOT / "traces/v1/collect", out)


def store(*options):
    return wsncosim_command("run", "collect", "--out", "out", "--no-report", *SMALL, *options)


def contents(folder):
    return {path.name: path.is_file() and path.read_bytes() for path in folder.iterdir()}


def edit_summary(folder, change):
    summary = json.loads((folder / "summary.json").read_text())
    change(summary)
    (folder / "summary.json").write_text(json.dumps(summary))


def remove(summary, key):
    *tables, name = key.split(".")
    del reduce(dict.get, tables, summary)[name]


def assert_no_command_reads(*words):
    for arguments in READERS:
        assert_refused(wsncosim_command(*arguments), *words)


@contextmanager
def files_of_at_most(size):
    """Writing past the limit fails as on a full disk."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def test_a_run_is_not_overwritten_without_force(stored):
    before = contents(stored)
    assert_refused(store("--seed", 2), "not empty", "--force")
    assert contents(stored) == before


@pytest.mark.parametrize("options", [[], ["--force"], ["--out", "out/below"]])
def test_a_file_is_no_folder(out, options):
    out.write_text("thesis")
    assert_refused(store(*options), "cannot be a run's folder")
    assert out.read_text() == "thesis"


def test_force_replaces_the_runs_own_files_and_no_others(stored):
    (stored / "report.html").write_text("of the earlier run")
    (stored / "figures").mkdir()
    own = {"notes.txt": b"mine", "mine.parquet": b"mine too"}
    for name, text in own.items():
        (stored / name).write_bytes(text)
    assert store("--force", "--seed", 2, "--set", "traces.level=summary").status == 0
    after, run = contents(stored), wsncosim.load(stored)
    assert after.items() >= own.items()
    assert after.keys() == {*own, "figures", "summary.json", *run.summary["files"]}
    assert "frames.parquet" not in after
    assert "mine" not in run.tables
    assert run.scenario["seed"] == 2


@pytest.mark.parametrize("name", ["summary.json", "report.html", "nodes.parquet", "tree.parquet"])
def test_force_keeps_a_foreign_file_with_the_name_of_a_runs(out, name):
    out.mkdir()
    (out / name).write_text('{"mine": 1}')
    assert_refused(store("--force"), name)
    assert contents(out) == {name: b'{"mine": 1}'}


def test_force_removes_nothing_else_that_a_summary_lists(stored):
    kept = [Path("beside.parquet"), stored / "notes.txt"]
    for path in kept:
        path.write_text("mine")
    edit_summary(stored, lambda s: s["files"].update({"../beside.parquet": 4, "notes.txt": 4}))
    assert store("--force").status == 0
    assert [path.read_text() for path in kept] == ["mine", "mine"]


def test_a_forced_run_that_fails_leaves_the_earlier_one(stored):
    before = contents(stored)
    assert_refused(store("--force", "--set", "radio.tree=none"), "routing tree")
    assert contents(stored) == before


@pytest.mark.parametrize("name", ["summary.json", "nodes.parquet", "frames.parquet"])
@pytest.mark.parametrize("damage", ["cut", "removed", "zeroed"])
def test_a_damaged_run_is_refused(stored, name, damage):
    whole = (stored / name).read_bytes()
    (stored / name).write_bytes(whole[:-40] if damage == "cut" else bytes(len(whole)))
    if damage == "removed":
        (stored / name).unlink()
    assert_no_command_reads(name)


def test_a_newer_run_asks_for_an_upgrade(stored):
    edit_summary(stored, lambda summary: summary.update(format_version=99))
    assert_no_command_reads("format version 99", "Upgrade")


@pytest.mark.parametrize(
    "key",
    ["checksum", "file_checksums", "files", "notes", "metrics.setup_energy_j", "scenario.seed"],
)
def test_a_summary_that_lacks_a_part_is_refused(stored, key):
    edit_summary(stored, lambda summary: remove(summary, key))
    assert_no_command_reads("summary.json", "damaged")


def test_no_flipped_bit_changes_what_is_loaded(stored):
    rng, whole = random.Random(1), wsncosim.load(stored).summary
    for path in sorted(stored.iterdir()):
        good = path.read_bytes()
        for _ in range(200 if path.suffix == ".json" else 10):
            damaged = bytearray(good)
            damaged[rng.randrange(len(good))] ^= 1 << rng.randrange(8)
            path.write_bytes(damaged)
            with suppress(wsncosim.InputError):  # 1e-05 may become 1E-05
                assert wsncosim.load(stored).summary == whole
                assert path.suffix == ".json"
        path.write_bytes(good)


def test_other_line_ends_are_no_damage(stored, original):
    path = stored / "summary.json"
    path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    assert wsncosim.load(stored).summary == original.summary


@pytest.mark.parametrize(
    "key",
    ["files", "scenario", "root", "metrics.setup_energy_j", "metrics.mse", "scenario.radio.tree"],
)
def test_a_summary_without_checksums_that_lacks_a_part_is_refused(released, key):
    edit_summary(released, lambda summary: remove(summary, key))
    assert_no_command_reads("summary.json", f"'{key}'")


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("nodes", b"died_s", b"dyed_s"),
        ("radio", b"turnaround", b"turnarpund"),
        ("links", b"PAR1", b"PAR0"),
    ],
)
def test_a_changed_table_without_checksums_is_refused(released, name, old, new):
    path = released / f"{name}.parquet"
    table = pq.read_table(path)
    pq.write_table(table, path, store_schema=name == "radio", compression=None)
    path.write_bytes(path.read_bytes().replace(old, new))
    edit_summary(
        released, lambda summary: summary["files"].update({path.name: path.stat().st_size})
    )
    assert_no_command_reads()


@pytest.mark.parametrize("force", [False, True])
def test_a_second_run_into_a_folder_is_refused_while_the_first_lasts(out, force):
    outcomes = []

    def data(study):
        outcomes.append(store(*["--force"] * force))
        return [None] * 2

    async def agent(node):
        return node.id

    wsncosim.run(
        {"network": {"nodes": 2}, "radio": {"backend": "ideal"}}, out, agent=agent, data=data
    )
    assert_refused(outcomes[0], "another run is writing")
    assert wsncosim.load(out).results == {0: 0, 1: 1}


def test_loading_imports_nothing_that_a_run_names(released, monkeypatch):
    stored = released
    Path("planted.py").write_text("open('imported', 'w').close()\n")
    monkeypatch.syspath_prepend(".")
    table = pq.read_table(stored / "nodes.parquet")
    column = {"name": "node", "pandas_type": "object", "numpy_type": "planted.Type"}
    metadata = {"pandas": json.dumps({"columns": [column], "index_columns": []})}
    pq.write_table(table.replace_schema_metadata(metadata), stored / "nodes.parquet")

    def plant(summary):
        summary["scenario"]["algorithm"]["name"] = str(Path("planted.py").absolute())
        summary["files"]["nodes.parquet"] = (stored / "nodes.parquet").stat().st_size

    edit_summary(stored, plant)
    assert list(wsncosim.load(stored).nodes.node) == [0, 1, 2, 3, 4, 5]
    assert [wsncosim_command(*arguments).status for arguments in READERS[:3]] == [0, 0, 0]
    assert not Path("imported").exists()


def test_a_killed_run_does_not_load_and_the_next_one_clears_it_away(out):
    Path("mine.py").write_text(
        "import os, signal\n"
        "async def agent(node):\n"
        "    node.record(values=[0.5] * 600_000)\n"
        "    os.kill(os.getpid(), signal.SIGKILL)\n"
    )
    settings = ["--set", "algorithm.name=mine.py", "--set", "radio.backend=ideal"]
    assert command("run", "collect", "--out", out, *settings).returncode == -signal.SIGKILL
    assert any(path.is_file() for path in out.rglob("*"))
    assert_no_command_reads("not a finished run")
    assert store().status == 0
    assert contents(out).keys() == {"summary.json", *wsncosim.load(out).summary["files"]}


def test_an_interrupt_leaves_nothing(out):
    async def agent(node):
        await node.exchange(1)
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        wsncosim.run({"network": {"nodes": 4}}, out, agent=agent)
    assert not out.exists()


@pytest.mark.parametrize("share", [0, 0.1, 0.5, 0.99])
def test_a_full_disk_leaves_the_earlier_run(stored, share):
    before = contents(stored)
    with files_of_at_most(int(share * max(map(len, before.values())))):
        outcome = store("--force")
    assert_refused(outcome, "out")
    assert contents(stored) == before


def test_a_full_disk_leaves_no_capture_that_is_cut_short(out):
    Path("mine.py").write_text("async def agent(node): await node.exchange(bytes(20_000))")
    settings = ["algorithm.name=mine.py", "network.nodes=2", "traces.pcap=true"]
    options = [word for s in [*settings, "traces.level=summary"] for word in ("--set", s)]
    arguments = ["run", "collect", "--out", out, "--no-report", *options]
    assert wsncosim_command(*arguments).status == 0
    sizes = {name: len(data) for name, data in contents(out).items()}
    assert sizes.pop("frames.pcap") > 30_000 > max(sizes.values())
    shutil.rmtree(out)

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (30_000, 30_000))

    done = command(*arguments, preexec_fn=limit)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1), done.stderr[:200]
    assert not out.exists()


def test_a_full_disk_leaves_no_half_report(stored):
    before = contents(stored)
    with files_of_at_most(20_000):
        outcome = wsncosim_command("report", stored)
    assert_refused(outcome, "report.html")
    assert contents(stored) == before


def test_a_full_disk_leaves_an_earlier_export_and_figure(original):
    arguments = ["export", original.path, "--out", "csv", "--table", "frames", "--force"]
    assert wsncosim_command(*arguments).status == 0
    figure = plots.network(original)
    plots.save(figure, "csv/network.svg")
    before = contents(Path("csv"))
    with files_of_at_most(1000):
        outcome = wsncosim_command(*arguments)
        with pytest.raises(wsncosim.InputError, match="cannot be written"):
            plots.save(figure, "csv/network.svg")
    assert_refused(outcome, "frames.csv")
    assert contents(Path("csv")) == before


def test_ids_stay_text_in_an_export(out):
    rows = "network.positions=[['=1+1',0,0],['12e4',5,0],['oak',9,0]]"
    options = ["--set", rows, "--set", "algorithm.epochs=1", "--no-report"]
    assert wsncosim_command("run", "collect", "--out", out, *options).status == 0
    assert wsncosim_command("export", out, "--out", "csv", "--table", "nodes").status == 0
    assert list(pd.read_csv("csv/nodes.csv").node) == ["'=1+1", "'12e4", "oak"]


@both_backends
def test_the_consumption_over_time_runs_from_nothing_to_the_tasks_energy(backend):
    run = wsncosim.run("collect", overrides={"network.nodes": 5, "radio.backend": backend})
    joules = run.table("consumption").energy_j
    assert joules.is_monotonic_increasing
    assert joules.iloc[[0, -1]].tolist() == pytest.approx([0, run.metrics["task_energy_j"]])
