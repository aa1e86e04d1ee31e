"""The runs in traces/, through the documentation, the commands and the example scripts."""

import json
import re
import runpy
import shutil
import subprocess
import sys

import pandas as pd
import pytest
from typer.testing import CliRunner

import wsncosim
from support import ROOT
from wsncosim import analysis
from wsncosim.cli.app import app
from wsncosim.report.replay import Replay

RAW, SUMMED, FAILURE = (ROOT / "traces/v1" / n for n in ("collect", "pca-aggregation", "failure"))


def command(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).output


@pytest.mark.parametrize("folder", sorted(ROOT.glob("traces/*/*")), ids=lambda path: path.name)
def test_stored_runs_open_and_add_up(folder):
    run = wsncosim.load(folder)
    for name in run.tables:
        assert len(run.table(name).columns) >= 2
    totals = analysis.gap_by_phase(run).sum()
    assert totals[list(analysis.FRAME_PARTS)].sum() == pytest.approx(totals["frames"], abs=1e-9)
    assert totals["energy_j"] == pytest.approx(run.metrics["energy_j"], abs=1e-9)
    assert not re.search(r'"(/|[A-Z]:\\\\)', (folder / "summary.json").read_text(encoding="utf-8"))


def test_every_column_is_documented():
    text = (ROOT / "docs/traces.md").read_text(encoding="utf-8")
    sections = dict(section.split("\n", 1) for section in text.split("\n## "))
    traces = {"receptions": True}
    fresh = wsncosim.run({"radio": {"backend": "ideal"}, "traces": traces}, agent=_silent)
    for name in [*fresh.tables, "summary.json"]:
        first_cells = "".join(re.findall(r"^\|([^|]*)\|", sections[name], re.MULTILINE))
        documented = set(re.findall(r"`(\w+)`", first_cells))
        assert set(getattr(fresh, name.removesuffix(".json"))) == documented, name


async def _silent(node):
    pass


def test_tables_join_by_message():
    run = wsncosim.load(RAW)
    firsts = run.frames.query("kind == 'data' and attempt == 1 and on_air")
    sent = firsts.groupby("message")["payload_bytes"].sum()
    assert sent.to_dict() == run.messages.set_index("message")["bytes"].to_dict()
    heard = run.receptions.query("addressed and fate == 'delivered'")
    assert len(heard) == run.frames["reached"].sum() == analysis.link_fates(run)["delivered"]


def test_a_report_needs_no_ns3(tmp_path):
    code = "import sys; sys.modules.update(cppyy=None, ns=None); from wsncosim.cli import main"
    arguments = ["report", RAW, "--out", tmp_path / "page.html"]
    strict = ["-W", "error::UserWarning", "-W", "ignore::DeprecationWarning"]
    subprocess.run([sys.executable, *strict, "-c", f"{code}; main()", *arguments], check=True)
    assert "to set up the network" in (tmp_path / "page.html").read_text(encoding="utf-8")


def test_compare(tmp_path):
    files = ["--csv", tmp_path / "both.csv", "--out", tmp_path / "both.html"]
    output = command("compare", RAW, SUMMED, "--phase", "monitor", *files)
    assert re.search(r"algorithm.name +collect +pca-aggregation", output)
    assert "aggregation stops paying" in output
    assert re.search(r"pca-aggregation +fitted", output)
    expected = wsncosim.load(RAW).radio.query("phase == 'monitor'")["energy_j"].sum()
    assert pd.read_csv(tmp_path / "both.csv")["phase_energy_j"][0] == pytest.approx(expected)
    assert "Where aggregation stops paying" in (tmp_path / "both.html").read_text(encoding="utf-8")


def test_export_reprice_and_fit(tmp_path):
    command("export", FAILURE, "--out", tmp_path, "--table", "nodes")
    output = command("fit", FAILURE, tmp_path / "nodes.csv", "--out", tmp_path / "same.toml")
    assert "misses the measurements by 0%" in output
    total = f"{wsncosim.load(FAILURE).metrics['energy_j']:.4g}"
    assert re.search(
        rf"total +{total} +{total}", command("reprice", FAILURE, tmp_path / "same.toml")
    )


def test_energest(tmp_path):
    states = {"CPU": 100, "LPM": 9900, "Deep LPM": 0, "Radio Tx": 50, "Radio Rx": 2500}
    lines = [f"{name} : {ticks}/ 10000 ({ticks // 10} permil)" for name, ticks in states.items()]
    log = tmp_path / "serial.txt"
    log.write_text("\n".join(["--- Period summary #0 (10 seconds)", "Total time : 10000", *lines]))
    assert re.search(r"lab +10 +90 +0.005 .* 0.25 ", command("energest", FAILURE, f"lab={log}"))


def script(name, monkeypatch, capsys, *arguments):
    path = ROOT / "scripts" / f"postprocess_{name}.py"
    monkeypatch.setattr(sys, "argv", [str(part) for part in (path, *arguments)])
    runpy.run_path(str(path), run_name="__main__")
    return [row.split() for row in capsys.readouterr().out.splitlines()]


def test_hotspots_script(monkeypatch, capsys):
    nodes = wsncosim.load(RAW).nodes.sort_values("energy_j", ascending=False)
    rows = script("hotspots", monkeypatch, capsys, RAW)[2:]
    assert [int(row[0]) for row in rows] == nodes["node"].tolist()


def test_latency_script(monkeypatch, capsys):
    rows = script("latency", monkeypatch, capsys, RAW)[2:]
    assert sum(int(row[-4]) for row in rows) == len(wsncosim.load(RAW).messages)


def test_paper_figure_script(monkeypatch, capsys, tmp_path):
    rows = script("paper_figure", monkeypatch, capsys, SUMMED, tmp_path / "figure.pdf")
    assert {"train", "monitor"} <= {row[0] for row in rows}
    assert (tmp_path / "figure.pdf").read_bytes().startswith(b"%PDF")


def test_an_old_algorithms_table_is_not_taken_for_the_trace_that_has_its_name_now(tmp_path):
    shutil.copytree(RAW, old := tmp_path / "old")
    summary = json.loads((old / "summary.json").read_text(encoding="utf-8"))
    for name in ("positions", "consumption", "journeys"):
        shutil.copy(old / "neighbors.parquet", old / f"{name}.parquet")
        summary["files"][f"{name}.parquet"] = summary["files"]["neighbors.parquet"]
    (old / "summary.json").write_text(json.dumps(summary), encoding="utf-8")
    run = wsncosim.load(old)
    assert run.table("positions").equals(run.neighbors)
    assert Replay(run).data() == Replay(wsncosim.load(RAW)).data()
    assert analysis.why(run, 1) == analysis.why(wsncosim.load(RAW), 1)
