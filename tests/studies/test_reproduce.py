import json
import sys
import textwrap

import pytest
from typer.testing import CliRunner

from wsncosim.cli.app import app
from wsncosim.errors import AgentError, InputError
from wsncosim.studies import papers
from wsncosim.studies.claims import Claim, judge, markdown
from wsncosim.studies.context import Context
from wsncosim.studies.reproduction import reproduce

NAN = float("nan")


@pytest.mark.parametrize(
    ("ours", "verdict"),
    [
        ((9, 9, 9), "holds"),
        ((None, 7, None), "holds roughly"),
        ((0, None, None), "fails"),
        ((9, 0, None), "holds on ideal, fails on ns-3"),
        ((0, 0, 9), "fails; improved holds"),
        ((9, NAN, 0), "holds on ideal, undecided on ns-3; improved fails"),
        ((None, None, 9), "improved holds"),
    ],
)
def test_the_verdict_follows_from_the_figures(ours, verdict):
    assert judge("", 10, ours, lambda x: x > 8, lambda x: x > 6, "{:g}").verdict == verdict


def test_a_claim_needs_a_figure():
    with pytest.raises(ValueError, match="no figure"):
        judge("", 10, (None, None, None), bool, None, "{:g}")


def test_claims_as_markdown():
    claim = judge("|x| <b>\nless", "plot", ((1, 2), None, None), min, None, "{:g} to {:g}")
    row = r"| \|x\| \<b> less | plot | 1 to 2 | - | - | holds |"
    assert markdown([claim]).splitlines()[2] == row


@pytest.fixture
def example(tmp_path, monkeypatch):
    """The example in the docstring of ``papers``, as the paper "an-example"."""
    code = papers.__doc__.split("::\n\n")[1].split("\n\n``ctx.table")[0]
    imports = "\nfrom wsncosim.studies.figures import plot_means\n"
    title, rest = textwrap.dedent(code).split("\n", 1)
    (tmp_path / "an_example.py").write_text(
        f"{title}\nfrom __future__ import annotations{imports}{rest}"
    )
    (tmp_path / "_shared.py").touch()
    monkeypatch.setattr(papers, "__path__", [str(tmp_path)])
    yield
    sys.modules.pop(f"{papers.__name__}.an_example", None)


@pytest.mark.usefixtures("example")
def test_the_documented_example_gives_figures_claims_and_a_page(tmp_path):
    assert list(papers.paper_modules()) == ["an-example"]
    out = tmp_path / "out"
    ended = CliRunner().invoke(app, ["reproduce", "an-example", f"--out={out}", "--jobs=1"])
    assert ended.exit_code == 0, ended.exception
    [claim] = (Claim(**row) for row in json.loads((out / "claims.json").read_text())["claims"])
    assert (claim.paper, claim.ideal) == ("100.0%", "100.0%")
    assert claim.verdict.startswith("holds")
    assert claim.claim in ended.output
    assert (out / "claims.md").read_text() == markdown([claim])
    assert (out / "figures" / "delivery.png").read_bytes().startswith(b"\x89PNG")
    page = (out / "report.html").read_text()
    assert all(part in page for part in ("Raw collection under loss", claim.claim, "<img", "Quick"))
    with pytest.raises(InputError, match="other than a full reproduction"):
        reproduce("an-example", out, full=True)
    with pytest.raises(InputError, match="Did you mean 'an-example'"):
        reproduce("an_example", out)


def test_named_axes_and_a_failure(tmp_path):
    sizes = {"small": {"network.nodes": 4}, "large": {"network.nodes": 6}}
    few = {"radio.backend": "ideal", "algorithm.epochs": 1}
    with Context.open(tmp_path, "Title", full=True, jobs=1) as ctx:
        rows = ctx.runs(
            "collect",
            {"size": sizes},
            seeds=ctx.pick(1, 2),
            overrides=few,
            extract=lambda run: {"nodes": len(run.results)},
        )
        assert list(rows.nodes) == [4, 4, 6, 6]
        ctx.table("nodes", "Nodes.", rows.groupby("size", sort=False)[["nodes"]].max())
        with pytest.raises(AgentError, match=r"size=small, seed=1 failed: .*ZeroDivisionError"):
            ctx.runs("collect", {"size": sizes}, overrides=few, metrics=lambda study: 1 / 0)
    assert (tmp_path / "tables" / "nodes.csv").read_text().split() == [
        "size,nodes",
        "small,4",
        "large,6",
    ]


def test_the_users_changes_reach_the_runs_on_ns3_alone_and_runs_are_reused(tmp_path):
    def runs():
        with Context.open(tmp_path, "Title", jobs=1, overrides={"radio.mac": "csma"}) as ctx:
            return ctx.runs(
                "collect",
                {"radio.backend": ["ideal", "ns3"]},
                overrides={"algorithm.epochs": 1, "network.nodes": 4},
                extract=lambda run: {"mac": run.mac, "made": run.path.stat().st_mtime_ns},
            )

    first = runs()
    assert list(first.mac) == ["scheduled", "csma"]
    assert list(runs().made) == list(first.made)
    assert "On ns-3: radio.mac=csma" in (tmp_path / "report.html").read_text()


def test_a_real_reproduction(tmp_path, monkeypatch):
    monkeypatch.setenv("WSNCOSIM_DATA", str(tmp_path / "none"))
    claims = reproduce("l1-dkmse-pp", tmp_path / "out", max_seeds=1, jobs=1)
    verdicts = {claim.claim.partition(" (")[0]: claim.verdict for claim in claims}
    assert verdicts["Synthetic: more keys than L1-CKMSE"] == "holds"
    assert verdicts["Ours, Synthetic: fewer joules than 'Collect all'"] == "fails"
    assert "waveform are left out" in (tmp_path / "out" / "report.html").read_text()
