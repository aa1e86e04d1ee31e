"""Interferers and moving nodes."""

import numpy as np
import pytest

import wsncosim
from support import line, placed, simulate
from wsncosim.errors import InputError

JAMMER = {"position": [3, 1], "power_dbm": 10}


def jammed(mac, **jammer):
    overrides = {"network.nodes": 4, "radio.mac": mac, "interferers": [JAMMER | jammer]}
    return wsncosim.run("traffic", overrides=overrides).metrics["delivery"]


def test_a_jammer_ruins_csma_on_its_channel_while_tsch_hops_past():
    assert jammed("csma", channels=[26]) == 0
    assert jammed("csma", channels=[25]) == 1
    assert jammed("contikimac", channels=[26]) == 0
    assert jammed("tsch", channels=[26]) == 1
    assert jammed("tsch") == 0


def beacons(count, size):
    async def agent(node):
        for _ in range(count):
            await node.sleep(node.rng.uniform(0.01, 0.2))
            if node.id == 0:
                node.broadcast(bytes(size))
        await node.sleep(30)

    return agent


def share_heard(interferer, size, **radio):
    """The interferer is beside the receiver, and too weak for the sender to sense."""
    tables = {"interferers": [{"position": [7, 0], "power_dbm": -10} | interferer]}
    run = simulate(
        beacons(3000, size), placed(0, 6), tables=tables, mac="csma", tree="none", **radio
    )
    return run.metrics["delivery"], (run.frames.bytes.iloc[0] + 6) * 32e-6


@pytest.mark.parametrize(("duty", "period_s", "size"), [(0.2, 0.1, 20), (0.1, 0.01, 100)])
def test_a_periodic_interferer_takes_its_duty_and_a_frames_length(duty, period_s, size):
    share, airtime_s = share_heard({"duty": duty, "period_s": period_s}, size)
    assert share == pytest.approx(1 - duty - airtime_s / period_s, abs=0.025)


def test_wifi_bursts_at_random_on_the_channels_that_it_covers():
    wifi = {"kind": "wifi", "duty": 0.2, "wifi_channel": 6, "power_dbm": 0}
    share, airtime_s = share_heard(wifi, 38, channel_number=17)
    assert share == pytest.approx(0.8 ** (1 + airtime_s / 0.001), abs=0.03)
    assert share_heard(wifi, 38, channel_number=20)[0] == 1


def test_an_interferer_can_be_swept(tmp_path):
    scenario = {"base": "traffic", "network": {"nodes": 4}, "interferers": [JAMMER]}
    vary = {"interferers.0.duty": [0, 1]}
    overrides = {"radio.mac": "csma", "algorithm.packets": 3}
    sweep = wsncosim.sweep(
        scenario, tmp_path, vary=vary, seeds=1, overrides=overrides, report=False
    )
    assert sweep.results.delivery.tolist() == [1, 0]


async def surveyor(node):
    places = []
    for second in range(21):
        await node.sleep_until(second)
        places.append(node.position)
    return places


def moving(agent, network, mobility, **radio):
    radio = {"mac": "csma", "tree": "none", "clock_drift_ppm": 0} | radio
    return simulate(agent, network, tables={"mobility": mobility}, **radio)


def test_random_waypoints_start_from_the_given_positions():
    grid = {"layout": "grid", "nodes": 9, "spacing_m": 50}
    run = moving(surveyor, grid, {"speed_m_s": 2, "sample_s": 5})
    paths = np.array(list(run.results.values()))
    np.testing.assert_allclose(paths[:, 0], run.nodes[["x_m", "y_m"]])
    steps = np.linalg.norm(np.diff(paths, axis=1), axis=2)
    assert not steps[0].any()
    assert np.median(steps[1:]) == pytest.approx(2)
    assert steps.max() < 2 + 1e-9
    assert 0 <= paths.min() <= paths.max() <= 100
    sampled = run.positions.query("node == 4")
    np.testing.assert_allclose(sampled[["x_m", "y_m"]][:4], paths[4, :20:5])
    other = moving(surveyor, grid, {"speed_m_s": 2, "nodes": [4]})
    np.testing.assert_allclose(other.results[4], paths[4])
    assert other.results[3][0] == other.results[3][-1]


FILES = {
    "walk.ns_movements": """$node_(0) set X_ 0
$node_(0) set Y_ 0
$node_(1) set X_ 2.0
$node_(1) set Y_ 0.0
$ns_ at 2.0 "$node_(1) setdest 32.0 0.0 3.0"
""",
    "walk.movements": "0 0 0\n0 2 0 2 2 0 12 32 0\n",
    "positions.dat": "#node time x y\n0 0 0 0\n"
    + "".join(f"1 {max(t - 0.5, 0)} {2 + 3 * max(t - 2, 0)} 0\n" for t in range(13)),
}


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize("network", [{}, line(2)])
def test_files_of_movements(name, network, tmp_path):
    (tmp_path / name).write_text(FILES[name])
    run = moving(surveyor, network, {"model": tmp_path / name}, tree="etx")
    expected = [2 + 3 * min(max(second - 2, 0), 10) for second in range(21)]
    assert [x for x, *_ in run.results[1]] == pytest.approx(expected)
    assert "starting positions" not in " ".join(run.summary["notes"])


def test_links_follow_the_positions_at_each_frame(tmp_path):
    (tmp_path / "walk.movements").write_text("0 0 0\n0 1 0 8 9 0\n")

    async def agent(node):
        for second in range(8):
            await node.sleep_until(second + 0.5)
            if node.id == 0:
                node.broadcast(b"")
        await node.sleep(1)
        return [message.rssi_dbm for message in node.drain()]

    rssi = moving(agent, {}, {"model": tmp_path / "walk.movements"}).results[1]
    assert rssi == pytest.approx(-95 - 30 * np.log10((1.5 + np.arange(8)) / 10), abs=0.05)


@pytest.mark.parametrize("mac", ["csma", "contikimac", "tsch"])
def test_the_tree_follows_a_node_along_a_line(mac, tmp_path):
    fixed = "".join(f"0 {6 * node} 0\n" for node in range(5))
    (tmp_path / "walk.movements").write_text(fixed + "0 0 3 1200 27 3\n")
    overrides = {"radio.mac": mac, "mobility.model": tmp_path / "walk.movements"}
    run = wsncosim.run({"algorithm": {"name": "traffic", "packets": 130}}, overrides=overrides)
    parents = run.tree.query("node == 5").parent.dropna()
    assert parents.iloc[0] == 0
    assert parents.iloc[-1] >= 3
    assert run.journeys.query("origin == 5").arrived.mean() > 0.9


@pytest.mark.parametrize(("mac", "speed_m_s"), [("csma", 1), ("contikimac", 0.05)])
def test_repairs_do_not_choke_a_network_in_which_all_move(mac, speed_m_s):
    overrides = {"radio.mac": mac, "mobility.speed_m_s": speed_m_s, "network.root": 24}
    overrides |= {"algorithm.interval_s": 30, "algorithm.packets": 12, "traces.level": "summary"}
    assert wsncosim.run("traffic", overrides=overrides).metrics["delivery"] > 0.97


@pytest.mark.parametrize(
    ("overrides", "cause"),
    [
        ({"mobility.speed_m_s": 1}, '"csma", "contikimac" or "tsch"'),
        ({"mobility.nodes": [99], "radio.mac": "csma"}, "no node 99"),
        ({"mobility.model": "walk", "radio.mac": "csma"}, "walk"),
        ({"interferers": [JAMMER], "radio.backend": "ideal"}, "interferers needs"),
        ({"interferers": [JAMMER | {"duty": 20}]}, "20% is 0.2"),
    ],
)
def test_mistakes(overrides, cause):
    with pytest.raises(InputError, match=cause):
        wsncosim.run("collect", overrides=overrides)


def test_the_ideal_pass_leaves_the_environment_out():
    overrides = {"network.nodes": 4, "algorithm.epochs": 3, "radio.mac": "csma"}
    overrides |= {"interferers": [JAMMER | {"duty": 0.1}], "mobility.speed_m_s": 0.01}
    metrics = wsncosim.run("collect", overrides=overrides, ideal=True).metrics
    assert metrics["ideal_packets"] == metrics["model_packets"]
