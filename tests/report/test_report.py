import base64
import re
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import pytest
from matplotlib.figure import Figure

import wsncosim
from support import line, simulate
from wsncosim import InputError, analysis, plots
from wsncosim.analysis import wording
from wsncosim.analysis.timeline import awake_between
from wsncosim.report import Comparison, write_figures, write_report

MARKUP = '<img src="probe.png" onerror="document.title=1">'
NAMES = ["<b>a</b>", r"$\x$ _節", "_c&amp;"]


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.links, self.text = set(), [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data * (self.lasttag != "script")

    def drawn(self):
        """Return all text in the figures."""
        images = [base64.b64decode(link.partition(",")[2]) for link in self.links]
        return [text.strip() for svg in images for text in ElementTree.fromstring(svg).itertext()]


def page_of(run):
    return Page(write_report(run).read_text(encoding="utf-8"))


async def agent(node, rounds=3):
    with node.phase("<i>$x^$"):
        for _ in range(rounds):
            await node.collect(np.float32(1))


def metrics(study):
    study.keep("progress", step=[1, 2], energy_j=[0.1, 0.2], **{"$\\y$": [1.0, 0.001]})
    series = {"_$a$": ([0, 1], [1, 2]), "<u>": ([0, 1], [2, 1])}
    study.picture(MARKUP, "$\\z$", "y\x00", series, lines=["<u>"], values=[1, 2], scale="log")
    return {MARKUP: 0.5, "words": "<s>", "none": None, "list": [1, 2]}


@pytest.fixture(scope="module")
def hostile():
    scenario = {
        "name": MARKUP,
        "description": "</p><script>document.title=2</script>",
        "network": {"positions": [[name, 6 * x, 0] for x, name in enumerate(NAMES)]},
        "radio": {"backend": "ideal", "loss": 0.2},
    }
    run = wsncosim.run(scenario, agent=agent, metrics=metrics, load=lambda study, loads: [15, 9, 3])
    write_report(run)
    return run


def test_users_text_stays_text(hostile):
    page = Page((hostile.path / "report.html").read_text(encoding="utf-8"))
    assert not page.tags & {"b", "i", "s", "u"}
    assert all(link.startswith("data:image/svg+xml;base64,") for link in page.links)
    assert all(text in page.text for text in (MARKUP, *NAMES, "<i>$x^$"))
    assert {*NAMES, "<i>$x^$", "$\\y$", "$\\z$", "_$a$", "<u>"} <= set(page.drawn())


def test_the_finding_is_made_from_the_numbers():
    def load(study, loads):
        return [15, 9, 3]

    run = simulate(agent, line(3), "ideal", packing="scalar", load=load, battery_j=100.0)
    text = page_of(run).text
    assert f"3 nodes used {1000 * run.metrics['energy_j']:.3g} mJ" in text
    assert "predicts 27 packets, and 27 were counted" in text
    assert "54 frames for 27 packets: the others are 27 ACKs" in text
    assert "node 0's battery lasts" in text
    assert "No frame missed an addressee" in text


async def talk(node):
    await node.exchange(1.0)
    await node.sleep(1)


async def nothing(node):
    return None


@pytest.mark.parametrize(
    ("function", "network", "options", "sentence"),
    [
        (agent, line(1), {}, "1 node used"),
        (nothing, line(2), {}, "No energy was used"),
        (talk, line(3), {"tree": "none"}, "this run has no tree"),
        (talk, line(3), {"battery_j": 0.01}, "3 nodes died"),
        (agent, line(3), {"tables": {"failures": [{"node": 1, "at_s": 0}]}}, "had no route"),
        (agent, line(2), {"loss": 1.0, "tables": {"traces": {"level": "summary"}}}, "A timeline"),
    ],
    ids=["alone", "idle", "no tree", "all dead", "cut off", "summary"],
)
def test_unusual_runs(function, network, options, sentence):
    text = page_of(simulate(function, network, "ideal", **options)).text
    assert sentence in text
    assert not re.search(r"\b(nan|inf|None)\b", text)


@pytest.mark.parametrize("tree", ["geometric", "none"])
def test_without_positions(tmp_path, tree):
    links = tmp_path / "links.csv"
    links.write_text("sender,receiver,pdr\na,b,1\nb,a,1\nb,c,0.9\nc,b,0.9\n")
    run = simulate(talk, {}, "ideal", channel="measured", links=str(links), tree=tree)
    ax = plots.network(run)
    assert len({text.get_position() for text in ax.texts}) == 3
    assert len(ax.collections[0].get_segments()) == 2
    assert "first order, full range" in analysis.score_models(run).index


def test_figures_hold_the_tables_numbers(hostile):
    ax = Figure().add_subplot()
    assert plots.causes(hostile, ax=ax) is ax
    assert sum(bar.get_width() for bar in ax.patches) == pytest.approx(hostile.metrics["energy_j"])
    *steps, frames = plots.gap_steps(hostile).patches
    assert steps[0].get_width() == 27
    assert steps[-1].get_x() + steps[-1].get_width() == frames.get_width()
    assert frames.get_width() == hostile.nodes[["frames_sent", "frames_received"]].to_numpy().sum()


def test_the_timeline_has_every_interval_in_its_stretch(hostile):
    start, end = hostile.intervals["time_s"].quantile([0.3, 0.6]) + 1e-5
    expected = hostile.intervals.query(
        "state != 'sleep' and time_s < @end and time_s + duration_s > @start"
    )
    assert len(awake_between(hostile, NAMES, start, end)) == len(expected) > 10
    ax = plots.timeline(hostile, NAMES, start, end - start)
    assert sum(len(boxes.get_paths()) for boxes in ax.collections) == len(expected)
    with pytest.raises(InputError, match="no node 7"):
        plots.timeline(hostile, [7])


def test_figures_as_pdf(tmp_path):
    paths = write_figures(simulate(talk, line(2), "ideal"), tmp_path)
    assert {"network.pdf", "gap_steps.pdf", "causes.pdf", "timeline.pdf"} <= {p.name for p in paths}
    assert all(b"/Type3" not in path.read_bytes() for path in paths)


def test_a_comparison_page(hostile, tmp_path):
    other = simulate(agent, line(4), "ideal", tables={"algorithm": {"rounds": 1}})
    page = Page(Comparison([hostile, other]).write(tmp_path / "both.html").read_text("utf-8"))
    assert all(link.startswith("data:") for link in page.links)
    assert "would erase the saving" in page.text
    assert "different numbers of nodes" in page.text


def test_another_file_is_not_overwritten(hostile):
    with pytest.raises(InputError, match="is no report"):
        write_report(hostile, hostile.path / "summary.json")


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        (wording.percent(0.99996), "99.9960%"),
        (wording.percent(0.00004), "0.0040%"),
        (wording.percent(1 - 1e-15), "100%"),
        (wording.quantity(0.00099996, "J"), "1 mJ"),
        (wording.quantity(0.0, "J"), "0 J"),
        (wording.number(999.96, 3), "1,000"),
        (wording.duration(3 * 86_400), "3 days"),
    ],
)
def test_wording(written, expected):
    assert written == expected
