"""Drives the replay in Chromium, and sets what it shows beside the run's tables."""

import re

import numpy as np
import pytest
from playwright.sync_api import sync_playwright

import wsncosim
from support import ROOT, line, simulate
from wsncosim import InputError, analysis
from wsncosim.analysis.wording import CAUSE_WORDS
from wsncosim.report import write_report
from wsncosim.report.replay import Replay

MARKUP = '</script><img src="probe.png" onerror="document.title=1">'
#: Where the map has drawn a node, and what a plot's first sources hold.
PIXEL = """([x, y]) => {
  const map = [...Bokeh.index].find((view) => view.el.parentElement.id === "map");
  return [map.frame.x_scale.compute(x), map.frame.y_scale.compute(y)];
}"""
DRAWN = """(id) => [...Bokeh.index].find((view) => view.el.parentElement.id === id)
  .model.renderers.map((own) => Object.fromEntries(
    Object.entries(own.data_source.data).map(([name, column]) => [name, [...column]])))"""


@pytest.fixture
def browse(tool, tmp_path):
    """Opens a run's report. Any complaint of the browser's, and any request, fails the test."""
    complaints = []
    with sync_playwright() as playwright:
        # No name resolves, so the browser's own services cannot reach any host either.
        options = ["--host-resolver-rules=MAP * ~NOTFOUND"]
        browser = playwright.chromium.launch(executable_path=tool("chromium"), args=options)

        def browse(run, width=1000, scripts=True, **choices):
            page = browser.new_page(
                viewport={"width": width, "height": 900}, java_script_enabled=scripts
            )
            address = write_report(run, tmp_path / "page.html", **choices).as_uri()
            page.on("console", lambda message: complaints.append(message.text))
            page.on("pageerror", complaints.append)
            page.on("request", lambda own: own.url == address or complaints.append(own.url))
            page.goto(address)
            if scripts:
                page.wait_for_selector("#replay[data-ready]")
            return page

        yield browse
        browser.close()
    assert complaints == []


@pytest.fixture(scope="module")
def failing():
    changes = {"network.nodes": 12, "radio.loss": 0.2, "radio.repair_rounds": 0}
    return wsncosim.run("collect", overrides=changes | {"failures": [{"node": 3, "at_s": 1510}]})


def shown(page, pattern):
    return float(re.search(pattern, page.inner_text("#now"))[1].replace(",", ""))


def test_scrubbing_shows_the_tables_figures(browse, failing):
    page = browse(failing)
    for step in (7, 30, 53):
        page.fill("#time", str(step))
        within = f"{50 * step} <= time_s < {50 * step + 50}"
        assert page.inner_text("#clock") == f"{50 * step:,} to {50 * step + 50:,} s"
        calls, journeys = failing.calls.query(within), failing.journeys.query(within)
        delivery = 100 * calls.delivered.sum() / calls.offered.sum()
        assert shown(page, r"([\d.]+)% delivered") == pytest.approx(delivery, rel=1e-3)
        assert shown(page, r"latency ([\d.]+)") == pytest.approx(
            journeys.latency_s.mean(), rel=1e-3
        )
        assert (
            shown(page, r"([\d,]+) frames")
            == failing.frames.query(f"on_air and {within}").sender.count()
        )
        awake = failing.intervals.query(f"{within} and state != 'sleep'")
        joules = wsncosim.traces.energy.priced(awake, failing.profile).energy_j.sum()
        joules += (
            (12 - (step > 29)) * 50 * failing.profile.sleep_ma * failing.profile.voltage_v / 1000
        )
        assert shown(page, r"([\d.]+) mW") == pytest.approx(1000 * joules / 50 / 12, rel=0.01)
        assert shown(page, r"(\d+) dead") == (step >= 30)
        assert (page.evaluate(DRAWN, "map")[2]["marker"][3] == "x") == (step >= 30)


def test_clicking_a_node_shows_its_joules_and_its_lost_values(browse, failing):
    page, lost = browse(failing), failing.journeys.query("not arrived")
    node = lost.origin.mode()[0]
    x, y = page.evaluate(PIXEL, failing.nodes.loc[node, ["x_m", "y_m"]].tolist())
    page.click("#map", position={"x": x, "y": y})
    page.wait_for_function(f"() => document.getElementById('node').value === '{node}'")
    rows = dict(row.split("\t") for row in page.locator("#details tr").all_inner_texts())
    joules = analysis.joules_by_cause(failing, "node").loc[node].rename(CAUSE_WORDS)
    assert {k: float(v) for k, v in rows.items()} == pytest.approx(
        joules[joules > 0].to_dict(), rel=1e-3
    )
    own, text = lost[lost.origin == node], page.inner_text("#details")
    assert f"of which {len(own)} were lost" in text
    (relay, _), count = next(own.value_counts(["lost_at", "fate"]).items())
    assert f"{count} lost at node {relay}" in text


def test_the_keyboard_alone_in_a_narrow_window(browse, failing):
    page = browse(failing, width=360)
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    for key in ("Tab", "Tab", "ArrowRight", "ArrowRight"):
        page.keyboard.press(key)
    assert page.inner_text("#clock") == "100 to 150 s"
    page.locator("#node").press("ArrowDown")
    assert "Its parent in this step is" in page.inner_text("#details")
    page.locator("#window").press("ArrowDown")
    page.get_by_text("Zoom in").press("Enter")
    assert "for 0.2 s" in page.inner_text("#span")


def test_the_timeline_has_single_strobes_in_a_chosen_window(browse):
    async def agent(node):
        await node.sleep(5)
        if node.id == 1:
            await node.broadcast(bytes(40))
        await node.sleep(5)

    run = simulate(agent, line(2), mac="contikimac", tree="none")
    sent = run.frames.query("sender == 1 and on_air and 4.9 <= time_s < 5.9")
    sending = browse(run, at_s=[5], nodes=["1"]).evaluate(DRAWN, "timeline")[1]
    assert len(sent) > 40
    assert (
        np.abs(np.subtract.outer(sent.time_s.to_numpy(), sending["left"])).min(axis=1).max() < 1e-6
    )
    airtime_s = (32e-6 * (sent["bytes"] + 6)).sum()
    assert np.subtract(sending["right"], sending["left"]).sum() == pytest.approx(
        airtime_s, rel=1e-3
    )


def test_nodes_move_and_the_tree_follows(browse):
    changes = {"network.nodes": 9, "radio.mac": "csma", "algorithm.epochs": 10}
    run = wsncosim.run(
        "collect", overrides=changes | {"mobility": {"model": "waypoint", "nodes": [4]}}
    )
    page = browse(run)
    for step in (20, 50):
        page.fill("#time", str(step))
        page.select_option("#node", "4")
        by = f"node == 4 and time_s < {5 * (step + 1)}"
        drawn = page.evaluate(DRAWN, "map")[2]
        place = run.positions.query(by).iloc[-1]
        assert [drawn["x"][4], drawn["y"][4]] == pytest.approx([place.x_m, place.y_m], rel=1e-4)
        assert f"step is {run.tree.query(by).parent.iloc[-1]}." in page.inner_text("#details")


def test_hostile_names_stay_text(browse):
    async def agent(node):
        with node.phase(MARKUP):
            await node.collect(b"1")

    names = [MARKUP, "$$x^2$$", "<!--<script>"]
    network = {"positions": [[name, 6 * x, 0] for x, name in enumerate(names)]}
    page = browse(simulate(agent, network, "ideal", tables={"name": MARKUP}))
    page.select_option("#node", "1")
    assert page.title() == page.inner_text("h1") == MARKUP
    assert page.locator("#node option").all_inner_texts() == names
    assert f"step is {MARKUP}." in page.inner_text("#details")
    assert page.locator("img[src='probe.png']").count() == 0


def test_without_scripts_the_page_still_reads(browse, failing):
    page = browse(failing, scripts=False)
    assert not page.is_visible("#replay")
    assert page.locator("img").count() > 5
    assert "12 nodes used" in page.inner_text(".lead")


@pytest.mark.parametrize("name", ["collect", "failure", "pca-aggregation"])
def test_released_runs_replay_what_they_have(browse, name):
    page = browse(wsncosim.load(ROOT / "traces/v1" / name))
    assert "mW" not in page.inner_text("#now")
    assert "sleep" in page.inner_text("#details")


def test_power_adds_up_to_the_runs_joules(failing):
    watts = np.mean(Replay(failing).data()["power_mw"]) / 1000
    assert watts * 12 * 3000 == pytest.approx(failing.metrics["task_energy_j"], rel=1e-3)


@pytest.mark.parametrize("backend", ["ns3", "ideal"])
def test_power_falls_when_nodes_die_though_no_agent_runs(backend):
    async def agent(node):
        await node.sleep(1e6)

    ends = {"stop": {"at_s": 250}, "failures": [{"node": n, "at_s": 20} for n in (1, 2, 3)]}
    run = simulate(agent, line(4), backend, tables=ends, tree="none", sleep="never")
    listening_mw = run.profile.listen_ma * run.profile.voltage_v
    shown = Replay(run).data()
    assert shown["edges_s"] == list(range(0, 255, 5))
    assert shown["power_mw"] == pytest.approx([listening_mw] * 4 + [listening_mw / 4] * 46, 1e-3)


def test_a_window_outside_the_run_is_refused(failing, tmp_path):
    with pytest.raises(InputError, match="lasts from 0 to 3000"):
        write_report(failing, tmp_path / "page.html", at_s=[4000])
