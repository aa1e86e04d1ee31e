"""The statistics, the grid's syntax, and the digests of functions."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from wsncosim.errors import InputError
from wsncosim.studies.grid import parse_vary
from wsncosim.studies.pickling import fingerprint
from wsncosim.studies.progress import progress_bar
from wsncosim.studies.statistics import differences, means


@given(seed=st.integers(0, 1000), seeds=st.integers(4, 12))
def test_intervals_equal_scipys_also_with_gaps_and_shuffled_rows(seed, seeds):
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(2, 2, seeds)) + 10 * rng.normal(size=seeds)
    values[0, 1, 0] = values[1, 1, 1] = np.nan
    index = pd.MultiIndex.from_product([["z", "a"], [5, 1], range(seeds)], names=["k", "j", "seed"])
    rows = pd.DataFrame({"y": values.ravel()}, index).reset_index()
    assert means(rows, ["k", "j"], ["y"])["mean"].isna().tolist() == [False, True, False, True]
    rows["status"] = np.where(rows.y.isna(), "failed", "ok")
    rows = rows.iloc[[0, *rng.permutation(np.arange(1, len(rows)))]]

    mean = means(rows, ["k", "j"], ["y"]).set_index(["k", "j"]).loc[("a", 1)]
    expected = stats.ttest_1samp(np.delete(values[1, 1], 1), 0).confidence_interval()
    assert (mean.n, mean.low, mean.high) == pytest.approx((seeds - 1, *expected))

    table = differences(rows, ["k", "j"], ["y"]).set_index(["key", "k", "j"])
    assert len(table) == 4
    paired = table.loc[("k", "a", 1)]
    expected = stats.ttest_rel(values[1, 1, 2:], values[0, 1, 2:]).confidence_interval()
    assert (paired.n, paired.low, paired.high) == pytest.approx((seeds - 2, *expected))


def test_one_seed_has_no_interval():
    table = means(pd.DataFrame({"y": [2.0]}), [], ["y"])
    assert table["mean"][0] == 2
    assert table[["low", "high"]].isna().all(axis=None)


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("0, .5,1e-3", [0, ".5", 0.001]),
        ("ideal,ns3", ["ideal", "ns3"]),
        ("true,false", [True, False]),
        ('"a,b","c"', ["a,b", "c"]),
        ("[],[5,15]", [[], [5, 15]]),
        ("a.py:f,b=c", ["a.py:f", "b=c"]),
    ],
)
def test_values_are_written_as_for_set(text, values):
    assert parse_vary([f"t.k={text}"]) == {"t.k": values}


@pytest.mark.parametrize("texts", [["t.k"], ["t.k="], ["t.k=a,,b"], ["t.k=[a,b]"], ["k=1", "k=2"]])
def test_a_malformed_grid_is_refused(texts):
    with pytest.raises(InputError):
        parse_vary(texts)


CELL = """
import numpy as np
from pydantic import BaseModel
WEIGHTS = np.arange(3)
UNUSED = 1
class Params(BaseModel):
    rounds: int = 5
class Filter:
    gain = 2
    @staticmethod
    def apply(x):
        return x * 7
def step(x, n=4):
    return step(x, n - 1) if n else Filter.apply(x) * Filter.gain * WEIGHTS
async def agent(node, params: Params):
    return [step(x) for x in node.data if x in {"a", "b", "c", "d"}]
"""


def digest_of(cell, file="cell"):
    exec(compile(cell, file, "exec"), names := {"__name__": "__main__"})
    return fingerprint(names["agent"])


def test_a_function_keeps_its_digest_in_another_cell_and_process():
    digest = digest_of(CELL)
    assert digest_of("\n\n# a remark" + CELL.replace("UNUSED = 1", ""), "other") == digest
    script = CELL + "from wsncosim.studies.pickling import fingerprint; print(fingerprint(agent))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == digest


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("(3)", "(4)"),
        ("= 5", "= 6"),
        ("= 2", "= 3"),
        ("* 7", "+ 7"),
        ("n=4", "n=3"),
        ('"d"', '"e"'),
    ],
)
def test_a_change_to_anything_that_a_function_uses_changes_its_digest(old, new):
    assert digest_of(CELL.replace(old, new)) != digest_of(CELL)


def test_the_bar_shows_the_count_the_time_left_and_failures(monkeypatch, capsys):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    with progress_bar("[b]name", 10, 4) as advance:
        advance(False)
        advance(True)
    drawn = capsys.readouterr().err
    assert all(part in drawn for part in ("[b]name", "6/10", "0:00:", "left, 1 failed"))
