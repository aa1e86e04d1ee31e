"""Causes and fates, worked out by hand for the CC2420 at 3 V."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support import both_backends, line, placed, simulate
from wsncosim import Size, analysis
from wsncosim.analysis.account import PACKET_PARTS

TX_W, RX_W, WAKE_W, SLEEP_W = 0.0522, 0.0564, 0.001278, 0.00006
US = 1e-6
#: With its byte of type, this is on the air for 320 us, after 736 us of headers.
TEN_BYTES = bytes(9)
WAKING_J = 1000 * US * WAKE_W + 192 * US * RX_W


def direct(agent, network, backend, **options):
    """Without a tree there is no upkeep, and with an exponent of 0 no random backoff."""
    return simulate(
        agent, network, backend, **{"tree": "none", "min_backoff_exponent": 0, **options}
    )


def rows(run):
    return analysis.gap(run).drop(columns="phase").groupby("node").sum()


def fates(run, kind="data"):
    counts = analysis.frame_fates(run, "kind").loc[kind]
    return counts[counts > 0].to_dict()


async def one_to_zero(node, asleep=False):
    if node.id == 1:
        await node.sleep(0.01, radio_off=True)
        await node.send(0, TEN_BYTES)
    else:
        await node.sleep(0.05, radio_off=asleep)
    await node.sleep_until(0.1, radio_off=True)


@both_backends
def test_one_acknowledged_frame(backend):
    receiver, sender = rows(direct(one_to_zero, line(2), backend)).to_dict("records")

    assert sender["payload_j"] == pytest.approx(320 * US * TX_W)
    assert sender["header_j"] == pytest.approx(736 * US * TX_W)
    assert sender["ack_j"] == pytest.approx((192 + 352) * US * RX_W)
    assert sender["wake_j"] == pytest.approx(WAKING_J)
    # The assessment and the turnaround, and at most the space after the frame.
    assert round(sender["backoff_j"] / RX_W / US) in (128 + 192, 128 + 192 + 640)
    assert receiver["payload_j"] == pytest.approx(320 * US * RX_W)
    assert receiver["header_j"] == pytest.approx(736 * US * RX_W)
    turnarounds = 2 if backend == "ns3" else 1
    assert receiver["ack_j"] == pytest.approx(
        (352 * TX_W + turnarounds * 192 * RX_W) * US, rel=1e-5
    )
    busy_us = 1192 + 1056 + 352 + turnarounds * 192
    assert receiver["idle_j"] == pytest.approx((50_000 - busy_us) * US * RX_W)
    assert receiver["sleep_j"] == pytest.approx(0.05 * SLEEP_W)
    for own in (sender, receiver):
        assert (own["packets"], own["acks"], own["frames"]) == (1, 1, 2)
        assert own["retry_j"] == own["upkeep_j"] == own["overhearing_j"] == own["setup_j"] == 0


def test_a_third_node_overhears_the_frame_and_its_ack():
    run = direct(one_to_zero, placed(0, 3, 5), "ns3")
    bystander = rows(run).loc[2]
    assert bystander["overhearing_j"] == pytest.approx((1056 + 352) * US * RX_W)
    assert (bystander["packets"], bystander["overheard"], bystander["frames"]) == (0, 2, 2)
    assert fates(run) == fates(run, "ack") == {"delivered": 1}


@both_backends
def test_a_sleeping_addressee_costs_three_retries(backend):
    run = direct(one_to_zero, line(2), backend, tables={"algorithm": {"asleep": True}})
    receiver, sender = rows(run).to_dict("records")
    assert fates(run) == {"asleep": 4}
    assert (sender["packets"], sender["retries"], sender["frames"]) == (1, 3, 4)
    assert (receiver["unforeseen"], receiver["lost"], receiver["frames"]) == (1, -1, 0)
    attempt_j = (1056 * TX_W + (128 + 192 + 864) * RX_W) * US
    assert sender["retry_j"] == pytest.approx(3 * attempt_j, abs=640 * US * RX_W * 1.001)
    sending = analysis.breakdown(run, ["cause", "state"]).loc["retry", "tx"]
    assert sending["energy_j"] == pytest.approx(3 * 1056 * US * TX_W)


@both_backends
@pytest.mark.parametrize(
    ("fate", "network", "options"),
    [
        ("too weak", placed(0, 40), {}),
        ("lost", line(2), {"loss": 1.0}),
        ("dead", line(2), {"tables": {"failures": [{"node": 0, "at_s": 0.005}]}}),
    ],
)
def test_four_attempts_share_a_fate(backend, fate, network, options):
    run = direct(one_to_zero, network, backend, **options)
    assert fates(run) == {fate: 4}
    assert analysis.link_fates(run)[fate] == analysis.link_fates(run).sum() == 4


def test_hidden_senders_collide():
    async def agent(node):
        await node.sleep(0.01)
        if node.id != 1:
            await node.broadcast(bytes(100))
        await node.sleep_until(0.05)

    run = direct(agent, placed(0, 9.5, 19), "ns3")
    assert fates(run) == {"collided": 2}
    assert rows(run).loc[1, ["unforeseen", "lost", "packets"]].tolist() == [2, -2, 0]


def test_a_busy_channel_denies_access():
    async def agent(node):
        await node.sleep(0.01 + 0.001 * node.id)
        await node.broadcast(bytes(100))
        await node.sleep_until(0.05)

    run = direct(agent, placed(0, 2), "ns3", max_backoffs=0)
    assert fates(run) == {"delivered": 1, "no channel access": 1}
    assert rows(run)[["unforeseen", "lost", "packets"]].to_numpy().tolist() == [[2, -1, 1]] * 2


@both_backends
def test_a_full_queue_drops_messages(backend):
    async def agent(node):
        await node.sleep(0.01)
        for _ in range(5 * node.id):
            node.send(0, TEN_BYTES)
        await node.sleep(0.05)

    run = direct(agent, line(2), backend, queue_messages=2)
    assert fates(run) == {"delivered": 2, "queue full": 3}
    assert rows(run)[["unforeseen", "lost", "packets"]].to_numpy().tolist() == [[5, -3, 2]] * 2


def test_the_rest_of_a_failed_message_runs_out_of_time():
    async def agent(node):
        await node.collect(bytes(300) if node.id else None)

    run = direct(agent, line(2), "ns3", tree="geometric", loss=1.0, repair_rounds=0)
    assert fates(run)["out of time"] == 1
    sent = run.frames.query("on_air")["fragment"].nunique()
    assert rows(run)[["unforeseen", "lost"]].to_numpy().tolist() == [[3, -3], [3, sent - 3]]


async def collect(node, epochs=1, pause_s=0.0):
    with node.phase("monitor"):
        for _ in range(epochs):
            await node.collect(np.float32(1))
            await node.sleep(pause_s, radio_off=True)


def collect_load(study, loads):
    return {"monitor": study.params.epochs * loads.collect(Size.of(np.float32(1)))}


def test_set_up_and_upkeep_are_priced_frame_by_frame():
    tables = {"algorithm": {"epochs": 3, "pause_s": 30.0}}
    run = simulate(collect, line(3), tree="etx", tables=tables, load=collect_load)
    sending = analysis.breakdown(run, ["cause", "state"])["energy_j"]
    frames = run.frames[run.frames["on_air"] & run.frames["sender"].notna()]
    for cause, phases in (("setup", ["setup"]), ("upkeep", ["upkeep", "repair"])):
        sizes = frames["bytes"][frames["phase"].isin(phases)]
        assert len(sizes) >= 3
        assert sending[cause, "tx"] == pytest.approx((sizes + 6).sum() * 32 * US * TX_W)
    assert analysis.gap_by_phase(run).loc["upkeep", "upkeep"] >= 3


def test_topology_is_the_models_change_from_the_geometric_tree():
    network = {"positions": [[0, 0, 0], [1, 6, 0], [2, 12, 0], [3, 6, 7]], "range_m": 9.5}
    tables = {"failures": [{"link": [0, 3], "at_s": 0}], "algorithm": {"epochs": 10}}
    run = simulate(collect, network, "ideal", tables=tables, load=collect_load, packing="scalar")
    table = analysis.gap(run).query("phase == 'monitor'")
    # Node 3 goes through node 1, whose subtree grows from 2 to 3: a load of 2 R - 1.
    assert table["geometric"].tolist() == [70, 30, 10, 10]
    assert table["topology"].tolist() == [0, 20, 0, 0]
    assert table["packets"].tolist() == [70, 50, 10, 10]
    handling = table[["payload_j", "header_j", "ack_j", "backoff_j"]].to_numpy().sum()
    assert table["topology_j"].sum() == pytest.approx(handling * 20 / 140)


def counted_in_frames(run):
    """Return each node's packets as offered, by ``messages``, and as missed, by ``frames``."""

    def by_node(table, end, column):
        return table.groupby(end)[column].sum().reindex(run.nodes["node"], fill_value=0).to_numpy()

    how = {"sender": "first", "addressee": "first", "on_air": "any", "reached": "max"}
    packets = run.frames.query("kind == 'data'").groupby(["message", "fragment"]).agg(how)
    offered = sum(by_node(run.messages, end, "packets") for end in ("sender", "addressee"))
    counted = by_node(packets, "sender", "on_air") + by_node(packets, "addressee", "reached")
    return offered, offered - counted


@both_backends
def test_each_part_of_the_packets_against_a_count_of_the_frames(backend):
    network = {"positions": [[0, 0, 0], [1, 6, 0], [2, 12, 0], [3, 6, 7]], "range_m": 9.5}
    options = {"load": collect_load, "packing": "scalar", "repair_rounds": 0, "max_retries": 0}
    options |= {"tables": {"algorithm": {"epochs": 20}}, "channel": "disk"}
    planned, _ = counted_in_frames(simulate(collect, network, "ideal", **options))
    options["tables"]["failures"] = [{"link": [0, 3], "at_s": 0}]
    rerouted, _ = counted_in_frames(simulate(collect, network, "ideal", **options))
    # ns-3 keeps the geometric tree as it is.
    options["tables"]["failures"] = options["tables"]["failures"] * (backend == "ideal")
    run = simulate(collect, network, backend, loss=0.2, **options)
    offered, missed = counted_in_frames(run)
    model = rerouted if backend == "ideal" else planned
    table = analysis.gap(run).query("phase == 'monitor'")
    assert table["geometric"].tolist() == planned.tolist()
    assert table["topology"].tolist() == (model - planned).tolist()
    assert table["unforeseen"].tolist() == (offered - model).tolist()
    assert table["lost"].tolist() == (-missed).tolist()
    assert missed.any()
    assert (offered < model).any()


def test_one_model_for_several_phases_joins_them():
    async def agent(node):
        for name in ("first", "second"):
            with node.phase(name):
                await node.exchange(1.0)

    run = simulate(agent, line(2), "ideal", load=lambda study, loads: [4, 4])
    both = analysis.gap_by_phase(run).loc["first, second"]
    assert both[["geometric", "unforeseen", "packets"]].tolist() == [8, 0, 8]


@both_backends
@settings(max_examples=6)
@given(
    seed=st.integers(0, 99),
    loss=st.sampled_from([0, 0.1, 0.4]),
    tree=st.sampled_from(["etx", "geometric"]),
    battery_j=st.sampled_from([None, 0.5]),
    level=st.sampled_from(["full", "summary"]),
)
def test_the_parts_add_up(backend, seed, loss, tree, battery_j, level):
    async def agent(node):
        await collect(node, 2, 20.0)
        await node.exchange(bytes(300))
        await node.feedback(bytes(200))
        node.broadcast(bytes(150))
        await node.sleep(9 * node.rng.random())

    network = {"layout": "grid", "nodes": 6, "spacing_m": 6}
    radio = {"loss": loss, "tree": tree, "battery_j": battery_j}
    tables = {"traces": {"level": level}}
    run = simulate(
        agent, network, backend, seed=seed, tables=tables, load=lambda study, loads: 3.5, **radio
    )
    table = analysis.gap(run)
    joules = [f"{cause}_j" for cause in analysis.CAUSES]
    for parts, total in (
        (PACKET_PARTS, "packets"),
        (analysis.FRAME_PARTS, "frames"),
        (joules, "energy_j"),
    ):
        np.testing.assert_allclose(table[list(parts)].sum(axis=1), table[total], rtol=0, atol=1e-9)
    nodes, totals = run.nodes, rows(run)
    np.testing.assert_allclose(totals["energy_j"], nodes["energy_j"], rtol=0, atol=1e-9)
    np.testing.assert_allclose(totals["setup_j"], nodes["setup_energy_j"], rtol=0, atol=1e-9)
    assert totals["frames"].tolist() == (nodes["frames_sent"] + nodes["frames_received"]).tolist()
