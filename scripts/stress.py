"""Random runs that mix MACs, tasks, routing, sleep, deaths, collisions, overload and long messages.

    python scripts/stress.py --runs 1000

Each run must end, deliver only what was sent and nothing twice, settle every queued message, and
account for every instant of every radio and for every frame.
"""

import argparse
import faulthandler
import random

import numpy as np
import pandas as pd

import wsncosim
from wsncosim.macs import DUTY_CYCLED, MAC_TYPES

SERVICES = ["exchange", "collect", "aggregate", "feedback", "scatter", "turns"]
STEPS = ["direct", "flood", "route", *SERVICES]
STATES = ["tx_s", "rx_s", "listen_s", "transition_s", "sleep_s"]
CAUSES = ["ack_frames", "upkeep_frames", "overheard_frames", "retry_frames"]
CAUSES += ["ask_frames", "wait_frames", "route_frames", "strobe_frames"]
SECONDS_PER_RUN = 120


def payload(sender, serial, size):
    return bytes([sender, serial % 256, serial // 256]) + bytes([sender ^ serial % 256]) * size


async def direct(node, size, count, serials, seen):
    """Send a burst at random, sleep or listen at random, and wait until the queue is empty."""
    sendings = []
    for _ in range(count):
        message = payload(node.id, next(serials), int(node.rng.integers(size + 1)))
        if node.neighbors and node.rng.random() < 0.6:
            sendings.append(node.send(node.rng.choice(node.neighbors), message))
        else:
            sendings.append(node.broadcast(message, power_dbm=int(node.rng.integers(-10, 1))))
        await node.sleep(node.rng.exponential(0.002), radio_off=node.rng.random() < 0.4)
    for sending in sendings:
        await sending
    for message in [await node.receive(timeout=0.01), *node.drain()]:
        if message:
            serial = message.payload[1] + 256 * message.payload[2]
            assert message.payload == payload(message.sender, serial, len(message.payload) - 3)
            assert (message.sender, serial) not in seen
            seen.add((message.sender, serial))


async def read_routed(node, seen):
    while message := await node.receive(port=1):
        serial = message.payload[1] + 256 * message.payload[2]
        assert message.payload == payload(message.origin, serial, len(message.payload) - 3)
        assert (message.origin, serial) not in seen
        seen.add((message.origin, serial))


async def route(node, size, nodes, serials):
    for _ in range(4):
        node.route(payload(node.id, next(serials), size), int(node.rng.integers(nodes)), port=1)
        await node.sleep(node.rng.exponential(0.05))


async def agent(node, steps, nodes, routes):
    serials, seen = iter(range(65_536)), set()
    if routes:
        node.spawn(read_routed(node, seen))
    for step, (service, size, pause) in enumerate(steps):
        mine = payload(node.id, step, size) if node.rng.random() < 0.9 else None
        got = {}
        if service == "direct":
            await direct(node, size, 3, serials, seen)
        elif service == "flood":
            await direct(node, min(size, 150), 25, serials, seen)
        elif service == "route":
            task = node.spawn(route(node, min(size, 600), nodes, serials)) if routes else None
            if task and node.rng.random() < 0.3:
                await node.sleep(0.06)
                task.cancel()
        elif service == "exchange":
            got = await node.exchange(mine)
        elif service == "collect":
            got = await node.collect(mine) or {}
        elif service == "aggregate":
            if total := await node.aggregate(np.full(1 + size // 8, 4.0**node.id)):
                absent = sum(4.0**id_ for id_ in total.missing)
                nodes = total.count + len(total.missing)
                value = 0 if total.value is None else total.value[-1]
                assert value + absent == (4.0**nodes - 1) / 3
        elif service == "feedback":
            assert await node.feedback(payload(0, step, size)) in (None, payload(0, step, size))
        elif service == "scatter":
            row = await node.scatter({id_: payload(id_, step, size) for id_ in range(2)})
            assert row in (None, payload(node.id, step, size))
        else:
            reply = payload(node.id, step, 0)
            await node.turns(lambda _, x=mine: x, got.__setitem__, answer=lambda _, x=reply: x)
        assert all(value == payload(id_, step, size) for id_, value in got.items())
        await node.sleep(pause, radio_off=step % 3 > 0 or pause > 1)


def mac_tables(draw):
    contikimac = {
        "check_rate_hz": draw.choice([2, 8, 8, 64]),
        "cca_on_us": draw.choice([320, 700]),
        "min_frame_bytes": draw.choice([45, 45, 0]),
        "phase_lock": draw.random() < 0.8,
        "broadcast_bursts": draw.random() < 0.5,
    }
    tsch = {
        "schedule": draw.choice(["orchestra", "orchestra", "minimal", "dedicated"]),
        "slot_us": draw.choice([10_000, 10_000, 15_000]),
        "on_from_slot_start": draw.random() < 0.2,
        "detect_us": draw.choice([0, 0, 160]),
        "channels": draw.choice([[15, 25, 26, 20], [26]]),
        "sender_based": draw.random() < 0.3,
        "reuse_slots": draw.random() < 0.5,
        "broadcast_cells": draw.random() < 0.5,
        "broadcast_doze": draw.choice([1, 1, 3]),
        "burst_frames": draw.choice([0, 8]),
        "start_joined": draw.random() < 0.5,
        "desync_s": draw.choice([120, 120, 30]),
    }
    for table in (contikimac, tsch):
        table |= {"max_attempts": draw.choice([8, 8, 1]), "queue_frames": draw.choice([8, 8, 1])}
    return {"contikimac": contikimac, "tsch": tsch}


def scenario(seed, mac=None):
    draw = random.Random(seed)
    nodes = draw.randint(2, 16)
    steps = [
        [
            draw.choice(STEPS),
            draw.choice([0, 20, 107, 108, 600, 4000]),
            draw.choice([0, 0.003, 20]),
        ]
        for _ in range(draw.randint(2, 7))
    ]
    horizon = draw.choice([0.02, 0.5, 5, 60])
    failures = [
        {"at_s": draw.uniform(0, horizon), **draw.choice([{"node": a}, {"link": [a, b]}])}
        for a, b in (draw.sample(range(nodes), 2) for _ in range(draw.randint(0, 3)))
    ]
    radio = {
        "backend": draw.choice(["ns3"] * 5 + ["ideal"]),
        "channel": draw.choice(["log-distance", "disk"]),
        "stock_channel": draw.random() < 0.1,
        "shadowing_db": draw.choice([0, 0, 6]),
        "fading_m": draw.choice([None, None, 1]),
        "loss": draw.choice([0, 0, 0.1, 0.6]),
        "profile": draw.choice(["cc2420", "at86rf233"]),
        "battery_j": draw.choice([None, None, draw.uniform(0.001, 0.6)]),
        "tree": draw.choice(["etx", "hops", "geometric"]),
        "max_children": draw.choice([None, 2]),
        "sleep": draw.choice(["scheduled"] * 3 + ["never"]),
        "clock_drift_ppm": draw.choice([0, 20, 1000]),
        "upkeep_period_s": draw.choice([5, 30]),
        "slots": draw.random() < 0.7,
        "repair_rounds": draw.choice([0, 1, 3]),
        "queue_messages": draw.choice([2, 10_000]),
        "min_backoff_exponent": draw.choice([0, 3, 3]),
        "max_backoff_exponent": draw.choice([3, 5, 8]),
        "max_backoffs": draw.choice([0, 4, 5]),
        "max_retries": draw.choice([0, 3, 7]),
    }
    radio["mac"] = mac or (
        draw.choice(list(MAC_TYPES)) if radio["backend"] == "ns3" else "scheduled"
    )
    if radio["mac"] in DUTY_CYCLED:
        radio |= {"backend": "ns3", "stock_channel": False}
        radio["battery_j"] = radio["battery_j"] and radio["battery_j"] * draw.choice([1, 50])
        radio["clock_drift_ppm"] = draw.choice([0, 20, 80, 1000])
    routes = radio["mac"] != "scheduled" or radio["sleep"] == "never"
    network = {
        "layout": draw.choice(["random", "line", "grid"]),
        "nodes": nodes,
        "connected": False,
    }
    network |= {"spacing_m": draw.uniform(2, 10), "graph": draw.choice(["range", "discovered"])}
    return {
        "seed": seed,
        "network": network,
        "radio": radio,
        "algorithm": {"steps": steps, "nodes": nodes, "routes": routes},
        "failures": failures,
        "stop": draw.choice(
            [{}, {}, {}, {"at_s": draw.uniform(0, horizon)}, {"first_death": True}]
        ),
        "traces": {"receptions": draw.random() < 0.2},
        **mac_tables(draw),
    }


def check(run):
    nodes, traffic = run.nodes, run.traffic
    lived = (nodes.died_s + run.summary["setup_s"]).fillna(run.duration_s)
    np.testing.assert_allclose(nodes[STATES].sum(axis=1), lived, atol=1e-8)
    timeline = run.intervals.groupby("node").duration_s.sum().reindex(nodes.node, fill_value=0)
    np.testing.assert_allclose(timeline, lived, atol=1e-7)
    assert run.frames.query("on_air").sender.count() == nodes.frames_sent.sum()
    causes = traffic[["packets_sent", "packets_received", *CAUSES]]
    assert (causes >= 0).all(axis=None)
    assert causes.sum(axis=1).equals(traffic.frames_sent + traffic.frames_received)
    journeys = run.journeys
    assert journeys.lost_at.isna().equals(journeys.arrived)
    assert (journeys.fate == "delivered").equals(journeys.arrived)
    if battery := run.scenario["radio"]["battery_j"]:
        assert nodes.energy_j.max() < battery + 1e-9


def check_arithmetic(seed, mac):
    """Booking idle wake-ups by arithmetic must give just what simulating each of them does."""
    booked, simulated = (
        wsncosim.run(scenario(seed, mac), agent=agent, overrides={f"{mac}.every_wake_up": each})
        for each in (False, True)
    )
    check(booked)
    for name in ("frames", "radio", "links", "journeys", "nodes"):
        tables = [run.table(name) for run in (booked, simulated)]
        tables = [table.sort_values(list(table.columns), ignore_index=True) for table in tables]
        pd.testing.assert_frame_equal(*tables, check_exact=True, obj=name)
    return booked


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=1000)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--mac", choices=DUTY_CYCLED, help="only this, with each wake-up as well")
    arguments = parser.parse_args()
    frames = 0
    for seed in range(arguments.first_seed, arguments.first_seed + arguments.runs):
        print(f"seed {seed}", end="\r", flush=True)
        faulthandler.dump_traceback_later(SECONDS_PER_RUN, exit=True)
        if arguments.mac:
            run = check_arithmetic(seed, arguments.mac)
        else:
            check(run := wsncosim.run(scenario(seed), agent=agent))
        frames += run.metrics["frames"]
    faulthandler.cancel_dump_traceback_later()
    print(f"{arguments.runs} runs with {frames:,} frames: all in order")


if __name__ == "__main__":
    main()
