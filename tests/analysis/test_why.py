"""Each test plants a cause, which ``why`` must name."""

import numpy as np
import pytest

import wsncosim
from support import ROOT, line, placed, simulate
from terminal import wsncosim_command
from wsncosim import InputError, why


async def report(node, count=10, pause_s=10.0, size=20):
    for _ in range(count):
        await node.collect(bytes(size))
        await node.sleep(pause_s, radio_off=True)


async def route(node, count=30, pause_s=0.5, senders=(2,)):
    for _ in range(count):
        if node.id in senders:
            node.route(bytes(100))
        await node.sleep(pause_s)
    await node.sleep(20)


@pytest.mark.parametrize("mac", ["scheduled", "csma"])
def test_a_dead_relay(mac):
    run = simulate(
        report, line(4, 9.0), mac=mac, tree="etx", tables={"failures": [{"node": 1, "at_s": 25}]}
    )
    text = why(run, 3)
    arrived = run.journeys.query("origin == 3").arrived.sum()
    assert f"of which {arrived} arrived" in text
    assert "node 1" in text
    assert "The scenario killed it at 25 s" in text
    assert "arrived after" in why(run, 3, at_s=5)
    assert "3 > 2 > 1 > 0, the root" in why(run, 3, at_s=5)
    assert "was lost" in why(run, 3, at_s=run.duration_s - run.summary["setup_s"])


def test_a_cut_link():
    run = simulate(report, line(3), "ideal", tables={"failures": [{"link": [0, 1], "at_s": 25}]})
    assert "cut the link from 1 to 0 at 25 s" in why(run, 2)


def test_an_empty_battery():
    run = simulate(report, line(3), "ideal", battery_j=0.004, mains=[0, 2])
    assert "Its battery ran down at" in why(run, 2)


@pytest.mark.parametrize("level", ["full", "summary"])
def test_the_interferer_that_is_in_reach_and_on_the_channel(level):
    interferers = [
        {"position": [900, 0]},
        {"position": [12, 1], "channels": [11]},
        {"position": [12, 2], "duty": 0.9, "period_s": 4, "start_s": 2},
    ]
    tables = {"interferers": interferers, "traces": {"level": level}}
    text = why(simulate(route, line(3), mac="csma", channel_number=20, tables=tables), 2)
    assert "interferer 2 at (12.0, 2.0)" in text
    assert text.count("interferer") == text.count("interferer 2")


def test_a_hidden_terminal():
    async def shout(node):
        for _ in range(50):
            if node.id:
                node.broadcast(bytes(100))
            await node.sleep(0.01)

    text = why(simulate(shout, placed(0, -9.5, 9.5), mac="csma", tree="none"), 1)
    assert "its frames collided" in text
    assert "the strongest rival was node 2" in text


def test_a_full_queue():
    tables = {"algorithm": {"pause_s": 0.0}}
    assert "lost at node 2: its queue was full" in why(
        simulate(route, line(3), mac="csma", queue_messages=2, tables=tables), 2
    )


def test_random_loss():
    run = simulate(report, line(3), loss=0.6, repair_rounds=0, max_retries=0)
    assert "dropped the frames at random" in why(run, 2)


def test_the_joules_are_the_nodes_own():
    run = simulate(report, line(3), "ideal", sleep="never")
    text, joules = why(run, "1"), run.nodes.task_energy_j[1]
    assert f"It used {joules:.3g} J" in text
    assert "above all for idle listening (99" in text
    assert "No frame of node 1 missed" in text


def test_a_released_run_and_the_command():
    outcome = wsncosim_command("why", str(ROOT / "traces/v1/failure"), "--node", "hall")
    assert "3.5 mJ after the set-up" in outcome.out
    assert "The scenario killed it at 45 s" in outcome.out


@pytest.mark.parametrize(
    ("node", "at_s", "message"),
    [("lap", None, "Did you mean 'lab'"), ("lab", np.nan, "lasts from 0 to 90")],
)
def test_bad_input(node, at_s, message):
    with pytest.raises(InputError, match=message):
        why(wsncosim.load(ROOT / "traces/v2/failure"), node, at_s)
