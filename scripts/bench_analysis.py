"""Time the analysis of a long run and the report of a wide one.

python scripts/bench_analysis.py FOLDER [--frames N]

The runs are made in FOLDER on the first call, which takes minutes, and kept for later ones.
"""

import argparse
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

import wsncosim
from wsncosim import analysis

#: On the tree below, each of 100 nodes sends four frames and gets four ACKs a round.
_FRAMES_A_ROUND = 800


async def agent(node: wsncosim.Node, rounds: int) -> None:
    for _ in range(rounds):
        await node.aggregate(np.ones(100, np.float32))


def analyse(folder: Path) -> None:
    run = wsncosim.load(folder)
    analysis.gap(run)
    analysis.score_models(run, None)
    analysis.fit_packet_model([run])
    analysis.reprice(run, "cc2538")
    assert analysis.frame_fates(run, ["sender", "kind"]).to_numpy().sum() >= run.metrics["frames"]


def measure(title: str, *arguments: object) -> None:
    start = time.perf_counter()
    child = subprocess.Popen([sys.executable, *map(str, arguments)], stdout=subprocess.DEVNULL)
    _, status, used = os.wait4(child.pid, 0)
    child.returncode = os.waitstatus_to_exitcode(status)
    if child.returncode:
        sys.exit(f"{title} failed")
    print(
        f"  {title:<10}{time.perf_counter() - start:6.1f} s, "
        f"{used.ru_utime + used.ru_stime:6.1f} s of processor, {used.ru_maxrss / 1024:6.0f} MB"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--frames", type=int, default=10_000_000)
    parser.add_argument("--step", choices=["make", "analyse"], help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.step == "analyse":
        analyse(options.folder)
    elif options.step == "make":
        make(options.folder, options.frames)
    else:
        # A child's peak memory starts from its parent's, so the runs are made elsewhere.
        subprocess.run([sys.executable, *sys.argv, "--step", "make"], check=True)
        for name in ("ordinary", "wide", "long"):
            folder = options.folder / name
            run = wsncosim.load(folder)
            print(f"{name}: {len(run.results):,} nodes, {run.metrics['frames']:,} frames")
            measure("analysis", __file__, folder, "--step", "analyse")
            measure("report", "-m", "wsncosim", "report", folder)
            print(f"  {(folder / 'report.html').stat().st_size / 1e6:.2f} MB of HTML")


def make(folder: Path, frames: int) -> None:
    ideal = {"radio.backend": "ideal", "radio.loss": 0.02}
    if not (folder / "ordinary" / "summary.json").exists():
        wsncosim.run("collect", folder / "ordinary", overrides=ideal)
    if not (folder / "wide" / "summary.json").exists():
        wide = {"network.layout": "grid", "network.nodes": 1000, "network.spacing_m": 6}
        wsncosim.run("collect", folder / "wide", overrides=ideal | wide | {"algorithm.epoch_s": 90})
    if not (folder / "long" / "summary.json").exists():
        scenario = {
            "network": {"layout": "grid", "nodes": 100, "spacing_m": 6},
            "algorithm": {"rounds": -(-frames // _FRAMES_A_ROUND)},
        }
        wsncosim.run(scenario, folder / "long", agent=agent, overrides=ideal)


if __name__ == "__main__":
    main()
