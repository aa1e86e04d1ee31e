"""TSCH with Orchestra beside TSCH-Sim, on one grid with a packet a minute from each node.

    python scripts/bench_tsch.py FOLDER_OF_TSCH_SIM [--agreement]

It needs Node.js, and TSCH-Sim takes a quarter of an hour at 1000 nodes. Each time is the
processor time of a whole command. With --agreement, it compares the two tools' means over 20 seeds
instead, on small networks. As in TSCH-Sim, clocks do not drift and turnarounds do not count.
"""

import argparse
import json
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

import wsncosim

#: Columns, rows, and simulated hours of traffic.
CASES = [(9, 6, 1), (9, 6, 10), (40, 25, 1)]
SPACING_M, PAYLOAD_BYTES, QUEUE = 6.5, 20, 16


def timed(command):
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    subprocess.run(command, check=True, capture_output=True)
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def grid(columns, rows):
    """Return the places, with the root's, in the middle, first."""
    places = [(x, y) for x in range(columns) for y in range(rows)]
    return sorted(places, key=lambda place: place != (columns // 2, rows // 2))


def ours(places, hours, folder, seed=1, schedule="orchestra"):
    positions = [[n, SPACING_M * x, SPACING_M * y] for n, (x, y) in enumerate(places)]
    (folder / "grid.toml").write_text(
        f"""
        seed = {seed}
        tsch.schedule = "{schedule}"
        network = {{ positions = {positions}, root = 0 }}
        traces.level = "summary"
        [radio]
        mac = "tsch"
        channel = "disk"
        queue_messages = {QUEUE}
        route_tries = 1
        clock_drift_ppm = 0
        [algorithm]
        name = "traffic"
        interval_s = 60
        packets = {60 * hours}
        payload_bytes = {PAYLOAD_BYTES}
        """
    )
    run = ["run", folder / "grid.toml", "--out", folder / "run", "--no-report"]
    seconds = timed([sys.executable, "-m", "wsncosim", *run])
    run = wsncosim.load(folder / "run")
    times = run.radio.query("phase != 'setup'")
    on = times.query("state in ('tx', 'rx', 'listen')").duration_s.sum() / times.duration_s.sum()
    return run.summary["setup_s"], (seconds, run.metrics["delivery"], run.metrics["latency_s"], on)


def theirs(places, hours, warm_up_s, folder, peer, seed=1, schedule="orchestra"):
    ids = {place: number for number, place in enumerate(places, 1)}
    steps = [(x, y) for x in (-1, 0, 1) for y in (-1, 0, 1) if x or y]
    links = [
        {"FROM_ID": id_, "TO_ID": ids[x + dx, y + dy], "LINK_MODEL": "Fixed"}
        | {"LINK_QUALITY": 1, "RSSI": -94 if dx and dy else -89}
        for (x, y), id_ in ids.items()
        for dx, dy in steps
        if (x + dx, y + dy) in ids
    ]
    packets = {"APP_PACKET_PERIOD_SEC": 60, "TO_ID": 1, "APP_PACKET_SIZE": PAYLOAD_BYTES}
    topics = "Main Node App RPL TSCH Link Routing Scheduler"
    config = {
        "SIMULATION_SEED": seed,
        "SCHEDULING_ALGORITHM": {"orchestra": "Orchestra", "minimal": "6tischMin"}[schedule],
        "SIMULATION_DURATION_SEC": round(warm_up_s) + 3600 * hours,
        "APP_WARMUP_PERIOD_SEC": round(warm_up_s),
        "MAC_QUEUE_SIZE": QUEUE,
        "RESULTS_DIR": str(folder / "peer"),
        "LOG_LEVELS": dict.fromkeys(topics.split(), 0),
        "NODE_TYPES": [{"NAME": "n", "START_ID": 1, "COUNT": len(ids), "APP_PACKETS": packets}],
        "CONNECTIONS": links,
    }
    (folder / "config.json").write_text(json.dumps(config))
    seconds = timed(["node", peer / "source" / "main.mjs", folder / "config.json"])
    stats = next(iter(json.loads((folder / "peer" / "stats.json").read_text()).values()))
    whole = stats.pop("global-stats")
    on = np.mean([node["radio_duty_cycle_joined"] for node in stats.values()])
    delivery, latency = whole["e2e-delivery"][0]["value"], whole["e2e-latency"][0]["mean"]
    return seconds, delivery / 100, latency, on / 100


def both(places, hours, peer, *settings):
    with tempfile.TemporaryDirectory() as folder:
        setup_s, own = ours(places, hours, Path(folder), *settings)
        return own, theirs(places, hours, setup_s, Path(folder), peer, *settings)


def agreement(peer):
    print("| Network | Schedule | Delivery | Mean latency | Radio on |")
    print("|---" * 5 + "|")
    for name, places in (("line of 9", grid(9, 1)), ("grid of 25", grid(5, 5))):
        for schedule in ("orchestra", "minimal"):
            pairs = [both(places, 1, peer, seed, schedule) for seed in range(1, 21)]
            _, delivery, latency, on = np.mean(pairs, axis=0).T
            cells = "{:.1%}, {:.1%} | {:.3f}, {:.3f} s | {:.2%}, {:.2%}"
            print(f"| {name} | {schedule} |", cells.format(*delivery, *latency, *on), "|")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer", type=Path)
    parser.add_argument("--agreement", action="store_true")
    options = parser.parse_args()
    if options.agreement:
        agreement(options.peer)
        return
    print("| Nodes | Hours | Tool | Processor time | Delivery | Latency | Radio on |")
    print("|---" * 7 + "|")
    for columns, rows, hours in CASES:
        places = grid(columns, rows)
        own, other = both(places, hours, options.peer)
        for tool, (seconds, delivery, latency, on) in (("wsncosim", own), ("TSCH-Sim", other)):
            print(
                f"| {len(places)} | {hours} | {tool} | {seconds:.1f} s ({seconds / own[0]:.1f}x) | "
                f"{delivery:.1%} | {latency:.2f} s | {on:.2%} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
