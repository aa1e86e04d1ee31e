import csv
import json

import pandas as pd
import pytest

from support import line, simulate
from wsncosim import InputError, analysis

RISKY = ["=1+1", "+a", "-b", "@c", "12e4", "1-2", "mar1", "TRUE", "'d"]
HARMLESS = ['e,"f"', "nœud", "m3-1"]


def cells(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_text_stays_text(tmp_path):
    async def agent(node):
        with node.phase("=A1"):
            node.record(**{"=key": "\t=2", "row": [1.5, -2.0], "number": -3})
            await node.collect(1.0)

    network = {"positions": [[id_, x, 0] for x, id_ in enumerate(RISKY + HARMLESS)]}
    run = simulate(agent, network, "ideal")
    paths = analysis.export_csv(run, tmp_path)
    assert {path.stem for path in paths} == {*run.tables, "gap"}
    nodes = [row["node"] for row in cells(tmp_path / "nodes.csv")]
    assert nodes == [f"'{id_}" for id_ in RISKY] + HARMLESS
    record = cells(tmp_path / "records.csv")[0]
    assert (record["phase"], record["'=key"], record["number"]) == ("'=A1", "'\t=2", "-3")
    assert json.loads(record["row"]) == [1.5, -2.0]
    for path in paths:
        values = [cell for row in cells(path) for cell in (*row, *row.values())]
        assert not [cell for cell in values if cell.startswith(("=", "+", "@", "-b"))]


def test_numbers_survive_and_files_are_kept(tmp_path):
    async def agent(node):
        await node.collect(1.0)

    run = simulate(agent, line(3), "ideal")
    analysis.export_csv(run, tmp_path, ["radio", "frames", "records"])
    for name, table in (("radio", run.radio), ("frames", run.frames)):
        again = pd.read_csv(tmp_path / f"{name}.csv", engine="pyarrow")
        numbers = table.select_dtypes("number").astype(float)
        pd.testing.assert_frame_equal(
            again[numbers.columns].astype(float), numbers, rtol=1e-14, atol=0
        )
    assert "node_energy_j" in (tmp_path / "records.csv").read_text(encoding="utf-8")
    with pytest.raises(InputError, match="exists"):
        analysis.export_csv(run, tmp_path)
    with pytest.raises(InputError, match="Did you mean 'frames'"):
        analysis.export_csv(run, tmp_path, ["nodes", "frame"])
    assert not (tmp_path / "nodes.csv").exists()
