"""ContikiMAC and TSCH, against closed forms, tshark, and simulating every wake-up."""

import subprocess

import numpy as np
import pytest

import stress
import wsncosim
from support import assert_times_add_up, line, placed, simulate
from wsncosim import analysis
from wsncosim.analysis.timeline import awake_between
from wsncosim.errors import InputError

each_mac = pytest.mark.parametrize("mac", ["contikimac", "tsch"])
#: Joined, and with nothing of its own to send.
QUIET = {"start_joined": True, "eb_period_s": 0, "keepalive_s": 0, "desync_s": 0}
US = 1e-6


def on(mac, agent, network, table=None, *, tables=None, **radio):
    own = {mac: (QUIET if mac == "tsch" else {}) | (table or {})}
    radio = {"mac": mac, "tree": "none", "clock_drift_ppm": 0} | radio
    return simulate(agent, network, tables=own | (tables or {}), **radio)


def idle(seconds):
    async def agent(node):
        await node.sleep(seconds)

    return agent


def sending(count, size, to, gap_s=1.0, jitter_s=0.125):
    """Node 0 sends frames of ``size`` bytes, and the others return what they got."""

    async def agent(node):
        for serial in range(count * (node.id == 0)):
            await node.sleep_until(gap_s * serial + jitter_s * node.rng.random())
            payload = serial.to_bytes(2, "little").ljust(size - 18, b"\0")
            node.broadcast(payload) if to is None else node.send(to, payload)
        await node.sleep_until(gap_s * count + 1)
        return [int.from_bytes(message.payload[:2], "little") for message in node.drain()]

    return agent


def on_time_s(run, node, query="True"):
    radio = run.radio.query(f"node == {node} and state not in ('sleep', 'wake')")
    return radio.duration_s.sum() if query == "True" else radio.query(query).duration_s.sum()


# Idle radios


@pytest.mark.parametrize(
    ("mac", "table", "percent"),
    [
        ("contikimac", {}, [0.512] * 3),
        ("contikimac", {"check_rate_hz": 16}, [1.024] * 3),
        ("tsch", {"schedule": "minimal"}, [3.417] * 3),
        ("tsch", {"schedule": "minimal", "slots": {"minimal": 101}}, [0.237] * 3),
        ("tsch", {"schedule": "minimal", "rx_wait_us": 1800}, [3.417 * 1992 / 2392] * 3),
        ("tsch", {}, [2.133, 2.188, 2.188]),
        ("tsch", {"sender_based": True}, [None, 3.546, 2.188]),
        ("tsch", {"schedule": "dedicated"}, [None, 23.92 * 3 / 5, 23.92 * 2 / 5]),
    ],
)
def test_idle_radios_are_on_as_the_closed_form_says(mac, table, percent):
    run = on(mac, idle(86_400), line(3), table, tree="geometric")
    for share, expected in zip(run.nodes.duty_cycle, percent, strict=True):
        assert expected is None or 100 * share == pytest.approx(expected, abs=0.001)
    assert run.metrics["awake_energy_j"] == 0
    assert_times_add_up(run)


@pytest.mark.parametrize(("keep", "microamps"), [(False, 121), (True, 520)])
def test_an_idle_cc2420_draws_what_its_oscillator_adds(keep, microamps):
    run = on("contikimac", idle(1000), line(1), keep_oscillator=keep)
    assert run.metrics["energy_j"] / 3 / 1000 / US == pytest.approx(microamps, abs=1)
    assert analysis.reprice(run, "cc2420").energy_j == pytest.approx(run.metrics["energy_j"])


@each_mac
def test_an_idle_week_costs_no_more_than_an_idle_hour(mac):
    hour, week = (on(mac, idle(3600 * hours), line(5)) for hours in (1, 168))
    assert week.summary["events"] == hour.summary["events"] < 50
    assert len(week.intervals) < 100


def test_a_link_beyond_the_planned_range_works_though_slots_are_reused():
    async def agent(node):
        await node.exchange(b"1")
        await node.feedback(b"1")

    network = {"layout": "line", "nodes": 14, "spacing_m": 8.18, "graph": "discovered"}
    tsch = {"schedule": "dedicated", "reuse_slots": True, "broadcast_cells": True}
    tables = {"tsch": tsch | {"start_joined": True}, "stop": {"at_s": 2000}}
    run = simulate(agent, network, tables=tables, mac="tsch", tree="etx", profile="at86rf233")
    assert (run.neighbors.node - run.neighbors.neighbor).max() > 1
    assert set(run.nodes.status) == {"finished"}
    assert run.metrics["delivery"] == 1


@each_mac
def test_the_timeline_has_each_wake_up(mac):
    booked, simulated = (
        on(mac, sending(3, 45, 1), line(2), {"every_wake_up": each}, clock_drift_ppm=80)
        for each in (False, True)
    )
    assert booked.intervals.summed.any()
    assert not simulated.intervals.summed.any()
    drawn, real = (
        awake_between(run, [0, 1], 0.5, 3.3)
        .query("state in ('listen', 'tx')")
        .sort_values(["node", "time_s"])[["time_s", "duration_s"]]
        for run in (booked, simulated)
    )
    np.testing.assert_allclose(drawn, real, rtol=0, atol=1e-8)


@each_mac
@pytest.mark.parametrize("seed", range(8))
def test_arithmetic_equals_simulating_every_wake_up(mac, seed):
    stress.check_arithmetic(seed, mac)


@each_mac
def test_a_battery_runs_down_in_the_same_nanosecond_either_way(mac):
    booked, simulated = (
        on(mac, sending(200, 60, 1), line(3), {"every_wake_up": each}, battery_j=0.05)
        for each in (False, True)
    )
    assert booked.nodes.died_s.notna().all()
    assert booked.nodes.died_s.tolist() == simulated.nodes.died_s.tolist()
    np.testing.assert_allclose(booked.nodes.energy_j, 0.05, rtol=0, atol=1e-10)


# ContikiMAC


@pytest.mark.parametrize(
    ("size", "lock", "to", "sender_ms", "receiver_ms"),
    [
        (45, False, 1, 67.9, 3.3 + 0.544),
        (127, False, 1, 71.9, 7.3 + 0.544),
        (45, True, 1, 15.8, None),
        (127, True, 1, 18.4, None),
        (45, True, None, 107.7, 3.3),
        (127, True, None, 122.0, 7.3),
    ],
)
def test_contikimac_on_times(size, lock, to, sender_ms, receiver_ms):
    count, summary = 4000, {"traces": {"level": "summary"}}
    # A lock keeps the phase that it began with, unless the clocks drift through all phases.
    run = on(
        "contikimac",
        sending(count, size, to),
        line(2),
        {"phase_lock": lock},
        tables=summary,
        clock_drift_ppm=300 * lock,
    )
    assert run.results[1] == list(range(count))
    assert run.traffic.retry_frames.sum() == 0
    busy = "activity != 'check'"
    assert on_time_s(run, 0, busy) / count * 1e3 == pytest.approx(sender_ms, rel=0.02)
    # One or both CCAs of the check that finds the frame belong to its cost.
    spent_ms = on_time_s(run, 1, busy) / count * 1e3 + 0.42
    assert receiver_ms is None or spent_ms == pytest.approx(receiver_ms, rel=0.05)


def test_a_train_costs_a_few_events_whatever_its_copies():
    short, long = (
        on("contikimac", sending(50, 45, None), line(2), {"check_rate_hz": hz}) for hz in (32, 2)
    )
    assert long.metrics["frames"] > 12 * short.metrics["frames"]
    assert long.summary["events"] < 1.2 * short.summary["events"] < 50 * 25


def test_a_phase_lock_is_lost_to_drift_and_regained():
    def attempts(gap_s):
        run = on("contikimac", sending(12, 45, 1, gap_s), line(2), clock_drift_ppm=1000)
        return run.frames.query("kind == 'data'").groupby("message").fate.agg(list), run

    steady, _ = attempts(1)
    assert steady.map(len).eq(1).all()
    stale, run = attempts(200)
    assert stale.map(len).max() == 8
    # Each lock costs whole frames until it is given up, and the next full train finds a new one.
    assert 4 <= len(run.results[1]) < 12


@pytest.mark.parametrize(("bursts", "trains"), [(False, 10), (True, 1)])
def test_broadcast_bursts_need_one_train(bursts, trains):
    async def agent(node):
        if node.id == 0:
            node.broadcast(bytes(1090))
        return len((await node.receive(timeout=3) or [0, b""])[1])

    run = on("contikimac", agent, line(2), {"broadcast_bursts": bursts})
    assert run.results[1] == 1090
    assert run.metrics["frames"] == 27 * trains + 10 - trains


def test_a_long_unicast_follows_its_first_frame_at_once():
    run = on("contikimac", sending(1, 2000, 1), line(2))
    assert run.messages.latency_s.item() < 0.14 + 19 * 0.0055


def test_a_link_below_the_threshold_cannot_wake_its_receiver():
    run = on("contikimac", sending(3, 45, 1), line(2, 8), {"cca_dbm": -90})
    assert run.results[1] == []
    assert "2 of the graph's 2 directed links lie below" in " ".join(run.summary["notes"])
    assert on("contikimac", sending(3, 45, 1), line(2, 10)).results[1] == [0, 1, 2]


def test_senders_that_hear_each_other_defer_and_hidden_ones_collide():
    async def agent(node):
        for second in range(100 * (node.id != 1)):
            await node.sleep_until(second + 0.05 * node.rng.random())
            node.broadcast(bytes(100))
        await node.sleep_until(105)
        return len(node.drain())

    near, hidden = (on("contikimac", agent, line(3, spacing)).results[1] for spacing in (3, 8))
    assert near > 180
    assert hidden < 80


# TSCH


@pytest.mark.parametrize("size", [30, 127])
def test_tsch_slot_on_times(size):
    airtime, ack, count = 32 * (size + 6), 608, 20
    minimal, busy = {"schedule": "minimal", "max_attempts": 1}, "activity != 'idle cell'"
    # A receiver's wait for the frame, 1292 us, is booked to its idle cell.
    for network, to, sender, receiver in [
        (line(2), None, 192 + airtime, airtime),
        (line(2), 1, 584 + airtime + ack, 192 + airtime + ack),
        (line(2, 9) | {"range_m": 10}, 1, 784 + airtime, None),
    ]:
        run = on("tsch", sending(count, size, to), network, minimal, loss=float(receiver is None))
        assert on_time_s(run, 0, busy) / count == pytest.approx(sender * US, abs=US)
        if receiver:
            assert on_time_s(run, 1, busy) / count == pytest.approx(receiver * US, abs=US)
            waits = on_time_s(run, 1, "activity == 'idle cell'") - on_time_s(run, 0, f"not {busy}")
            assert waits / count == pytest.approx(1292 * US, abs=US)


def test_without_corrections_a_node_goes_deaf_when_its_clock_has_slipped():
    async def agent(node):
        await node.sleep_until(100)
        slip = node.now
        for second in range(100 * node.id):
            await node.sleep_until(slip + 10 * second)
            node.broadcast(b"")
        await node.sleep_until(1200)

    run = on("tsch", agent, line(2), {"schedule": "minimal"}, clock_drift_ppm=10, seed=3)
    rates = np.diff(wsncosim.seeds.generator(3, wsncosim.seeds.Stream.CLOCK).uniform(-0.5, 0.5, 2))
    deaf_s = 1100 * US / abs(rates.item() * 10 * US)
    assert 120 < deaf_s < 1000
    frames = run.frames
    assert ((frames.fate == "delivered") == (frames.time_s < deaf_s)).all()


@pytest.mark.parametrize("channels", [[26], [15, 25, 26, 20]])
def test_a_scan_takes_its_closed_form_and_keeps_the_radio_on(channels):
    """The nodes are too far apart to hear any but the root."""
    star = {"positions": [[0, 0, 0], [1, 9, 0], [2, -9, 0]]}
    table = {"channels": channels, "start_joined": False, "eb_period_s": 16, "schedule": "minimal"}
    runs = [on("tsch", idle(0), star, table, seed=seed).nodes[1:] for seed in range(120)]
    joins = np.concatenate([nodes.join_s for nodes in runs])
    assert joins.mean() == pytest.approx(14 * (len(channels) - 0.5), rel=0.2)
    assert (np.concatenate([nodes.setup_energy_j for nodes in runs]) >= joins * 0.0563).all()


def test_a_node_leaves_when_cut_off_and_scans_until_it_can_join_again(tmp_path):
    rows = [f"{t},{a},{1 - a},{pdr}" for t, pdr in ((0, 1), (100, 0), (500, 1)) for a in (0, 1)]
    (tmp_path / "links.csv").write_text("\n".join(["time_s,src,dst,pdr", *rows]))

    async def agent(node):
        for second in range(0, 1500 * node.id, 10):
            await node.sleep_until(second)
            node.send(0, b"")
        await node.sleep_until(1600)

    radio = {"mac": "tsch", "channel": "measured", "links": tmp_path / "links.csv"}
    run = wsncosim.run({"radio": radio}, agent=agent)
    scan = run.intervals.query("activity == 'scan' and phase == 'repair'")
    assert 200 < scan.time_s.min() < 221
    data = run.frames.query("kind == 'data'")
    assert set(data.query("230 < time_s < 500").fate) == {"not joined"}
    assert set(data.query("time_s > 1000").fate) == {"delivered"}
    assert run.tree.query("node == 1").parent.isna().tolist() == [False, True, False]
    assert analysis.breakdown(run).energy_j["scan"] > 280 * 0.056


def test_keep_alives_become_rare_once_the_drift_is_learned():
    table = {"keepalive_s": 12, "desync_s": 120}
    learned, plain = (
        on("tsch", idle(3000), line(2), table | {"adaptive_sync": adaptive}, clock_drift_ppm=40)
        .frames.query("kind == 'keep alive' and time_s > 600")
        .time_s.diff()
        .dropna()
        for adaptive in (True, False)
    )
    assert learned.between(53.5, 60.5).all()
    assert len(learned) > 30
    assert plain.between(10.5, 12.5).all()
    assert len(plain) > 150


def test_a_delay_stays_the_same_for_hours_without_drift():
    table = {"schedule": "minimal", "keepalive_s": 12, "desync_s": 120}
    run = on("tsch", sending(1000, 45, 1, 7 * 1.5 * 2, 0), line(2), table)
    assert np.ptp(run.messages.latency_s[1:]) < 1e-8


def k7(path, dead=None, channels=(15, 20, 25, 26)):
    rows = [f"{a},{1 - a},{c},{int(c != dead or a == 1)}" for c in channels for a in (0, 1)]
    path.write_text("\n".join(["src,dst,channel,pdr", *rows]))
    return {"channel": "measured", "links": path}


def test_a_link_that_is_dead_on_one_channel_loses_a_quarter_of_its_first_attempts(tmp_path):
    run = on("tsch", sending(2000, 45, 1, 3, 1), {}, **k7(tmp_path / "links.csv", 25))
    first = run.frames.query("kind == 'data' and attempt == 1 and fate != 'asleep'")
    assert ((first.fate != "delivered") == (first.channel == 25)).all()
    assert (first.channel == 25).mean() == pytest.approx(0.25, abs=0.03)


def test_broadcast_cells_carry_a_round_that_the_common_cell_loses():
    async def agent(node):
        for round_ in range(30):
            await node.sleep_until(5 * round_)
            node.broadcast(bytes(20))
        await node.sleep(5)

    clique = {"nodes": 9, "spacing_m": 2}
    for table in ({}, {"broadcast_doze": 4}, {"schedule": "dedicated", "reuse_slots": True}):
        owned = on("tsch", agent, clique, table | {"broadcast_cells": True})
        assert owned.metrics["delivery"] >= 0.99
    common = on("tsch", agent, clique)
    assert common.metrics["delivery"] == 0
    assert "Most broadcasts were lost" in common.summary["notes"][0]
    assert "tsch.broadcast_cells = true" in common.summary["notes"][0]


@pytest.mark.parametrize(
    ("table", "to", "seconds"),
    [
        ({}, 1, 10 * 0.17),
        ({"burst_frames": 10}, 1, 0.17 + 0.1),
        ({"broadcast_cells": True, "broadcast_doze": 8, "slots": {"owned": 5}}, None, 0.4 + 0.55),
    ],
)
def test_frame_pending_keeps_a_receiver_for_the_next_frame(table, to, seconds):
    run = on("tsch", sending(1, 1100, to), line(2), table)
    assert seconds - 0.5 < run.messages.latency_s.item() < seconds + 0.02


# Both


@each_mac
def test_under_loss_a_message_comes_once_and_in_order(mac):
    run = on(mac, sending(300, 60, 1, 3), line(2), loss=0.4)
    got = run.results[1]
    assert len(got) > 250
    assert got == sorted(set(got))
    assert run.traffic.query("node == 1").retry_frames.sum() > 0


@pytest.mark.parametrize(("mac", "between"), [("csma", 65_535), ("contikimac", 255), ("tsch", 255)])
def test_a_message_is_not_taken_for_a_duplicate_when_a_number_wraps(mac, between):
    async def agent(node):
        if node.id == 1:
            for to in [0, *[2] * between, 0]:
                await node.send(to, b"x")
        await node.sleep_until(1000)
        return len(node.drain())

    tables = {"traces": {"level": "summary"}, "tsch": QUIET}
    run = simulate(agent, line(3), tables=tables, mac=mac, tree="none", clock_drift_ppm=0)
    assert run.results[0] == 2


@each_mac
def test_a_power_moves_the_rssi_and_the_current(mac):
    async def agent(node):
        for power_dbm in (0, -5, 0) * (node.id == 0):
            await node.send(1, bytes(50), power_dbm=power_dbm)
        await node.sleep_until(10)
        return [message.rssi_dbm for message in node.drain()]

    run = on(mac, agent, placed(0, 3))
    assert np.diff(run.results[1]) == pytest.approx([-5, 5])
    weak = run.radio.query("power_dbm == -5")
    assert weak.energy_j.sum() / weak.duration_s.sum() == pytest.approx(3 * 13.9e-3)


@each_mac
def test_tshark_reads_every_frame(mac, tmp_path, tool):
    changes = {"radio.mac": mac, "network.nodes": 4, "algorithm.epochs": 4, "traces.pcap": True}
    run = wsncosim.run("collect", tmp_path / "run", overrides=changes)
    fields = "wpan.fcs_ok _ws.malformed wpan.frame_type wpan-tap.ch_num wpan-tap.asn wpan.tsch.asn"
    fields += " wpan.header_ie.time_correction.value wpan.dst16"
    command = [tool("tshark"), "-r", run.path / "frames.pcap", "-T", "fields"]
    command += [f"--disable-protocol={name}" for name in ("lwm", "6lowpan", "zbee_nwk")]
    command += ["--disable-protocol=zbee_nwk_gp", *(f"-e{field}" for field in fields.split())]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
    assert len(lines) == run.frames.on_air.sum()
    for ok, malformed, kind, channel, asn, announced, correction, to in (
        row.split("\t") for row in lines
    ):
        assert ok in ("1", "True")
        assert not malformed
        if mac == "tsch" and int(kind, 16) == 2:
            assert abs(int(correction)) < 1100
        elif mac == "tsch":
            beacon = int(kind, 16) == 0
            offset = 1 if beacon else 0 if to == "0xffff" else 2 + int(to, 16) % 2
            assert int(channel) == [15, 25, 26, 20][(int(asn) + offset) % 4]
            assert announced == asn * beacon
    link_type = (run.path / "frames.pcap").read_bytes()[20:24]
    assert int.from_bytes(link_type, "little") == (283 if mac == "tsch" else 195)


@each_mac
def test_every_frame_and_joule_has_a_cause(mac):
    run = wsncosim.run("pca", overrides={"radio.mac": mac, "network.nodes": 9, "radio.loss": 0.1})
    gap = analysis.gap(run)
    assert np.allclose(gap[list(analysis.FRAME_PARTS)].sum(axis=1), gap.frames)
    assert np.allclose(gap[[f"{cause}_j" for cause in analysis.CAUSES]].sum(axis=1), gap.energy_j)
    sent = run.frames.query("kind == 'strobe'").sender.count()
    assert sent <= gap.strobes.sum() <= 1.05 * sent


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"tsch.slots.unicast": 8}, "slots.unicast = 8 shares a factor with the 4 channels"),
        ({"tsch.eb_period_s": 0}, "no node can join without beacons"),
        ({"tsch.schedule": "dedicated", "tsch.slots.owned": 7}, "needs 53 slots"),
        ({"radio.stock_channel": True}, "leave out 'stock_channel'"),
        ({"radio.links_channel": 26}, "leave out 'links_channel'"),
        ({"radio.backend": "ideal"}, 'needs backend = "ns3"'),
        ({"radio.mac": "xmac"}, "none of scheduled, csma, contikimac, tsch"),
        ({"radio.mac": "contikimac", "contikimac.cca_dbm": -105}, "lies in the noise"),
    ],
)
def test_settings_that_cannot_work_are_refused(changes, message):
    with pytest.raises(InputError, match=message):
        wsncosim.run("collect", overrides={"radio.mac": "tsch"} | changes)


def test_a_channel_that_the_trace_lacks_is_refused(tmp_path):
    with pytest.raises(InputError, match="channel 25 was not measured"):
        on("tsch", idle(1), {}, **k7(tmp_path / "links.csv", channels=(15, 20, 26)))


@pytest.mark.parametrize("mac", ["scheduled", "csma", "contikimac", "tsch"])
def test_agents_that_send_nothing_have_no_awake_energy(mac):
    async def agent(node):
        await node.sleep(600, radio_off=True)

    run = simulate(agent, line(3), mac=mac, tree="etx")
    assert len(run.frames.query("time_s > 0")) > 0
    assert run.metrics["awake_energy_j"] == 0


@each_mac
def test_a_run_does_not_depend_on_when_its_traces_are_written(mac, monkeypatch):
    async def agent(node):
        node.broadcast(bytes(500))

    usual = on(mac, agent, line(3))
    monkeypatch.setattr("wsncosim.backends.rows.CHUNK_ROWS", 1)
    piecemeal = on(mac, agent, line(3))
    assert piecemeal.duration_s == usual.duration_s
    assert piecemeal.nodes.equals(usual.nodes)
    assert piecemeal.summary["events"] == usual.summary["events"]
