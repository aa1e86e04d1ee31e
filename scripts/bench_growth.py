"""How the cost of each algorithm, service and channel grows with ten times the nodes or the work.

    python scripts/bench_growth.py [CASE ...] [MAC ...]

For each case, on the ideal back end and on each MAC, it prints processor seconds at the usual
size, and then the time and the frames at ten times the size, as multiples. Time should grow no
faster than frames.
"""

import sys
import time

import numpy as np

import wsncosim
from wsncosim.macs import MAC_TYPES

SEED = 4242
FIELD = {"layout": "random", "nodes": 40, "spacing_m": 4.5}
TEN_FIELDS = {"network.nodes": 400}
#: Ten times the nodes on ten times the area. A random layout of so few links would not connect.
TEN_GRIDS = {"network.layout": "grid", "network.nodes": 300, "network.spacing_m": 7.0}
LEVELS = {"ideal": {"radio.backend": "ideal"}} | {mac: {"radio.mac": mac} for mac in MAC_TYPES}
SHORT = {"algorithm.epochs": 20, "algorithm.train_epochs": 27, "algorithm.epoch_s": 120}


async def service(node, name, calls=10):
    value = np.zeros(10, np.float32)
    for _ in range(calls):
        if name == "turns":
            await node.turns(lambda _: value)
        elif name == "scatter":
            await node.scatter(dict.fromkeys(node.data, value) if node.is_root else None)
        else:
            await getattr(node, name)(value)


def everyone(study):
    return [study.network.ids] * len(study.network)


def cases():
    """Yield a name, a scenario, its usual overrides, and those for more nodes and for more work."""
    for name in ("collect", "pca-aggregation", "pca"):
        yield name, name, SHORT, {"network.nodes": 520}, {"algorithm.epochs": 200}
    wide = {"network.nodes": 500, "network.side_m": 400.0, "algorithm.scale_m": 200.0}
    yield "sn-train", "sn-train", {"algorithm.sweeps": 1}, wide, {"algorithm.sweeps": 10}
    for name in ("l1-dkmse", "l1-dkmse-pp", "l1-ckmse", "csvm", "dkls", "dpsvm", "ndsvm"):
        yield name, name, {"data.per_node": 20}, TEN_GRIDS, {"data.per_node": 200}
    for name in ("rdiff-kmed", "ce-rdiff-kmed", "dkm"):
        yield name, name, {}, {"network.nodes": 100, "network.side_m": 32.0}, {"data.samples": 800}
    for name in ("exchange", "collect", "aggregate", "feedback", "scatter", "turns"):
        scenario = {"network": FIELD, "radio": {"tree": "geometric"}}
        yield f"node.{name}", scenario, {}, TEN_FIELDS, {"algorithm.calls": 100}
    for key, value in {"channel": "disk", "shadowing_db": 4, "fading_m": 1, "loss": 0.2}.items():
        scenario = {"base": "collect", "network": FIELD, "radio": {key: value}}
        yield f"radio.{key}", scenario, SHORT, TEN_FIELDS, {"algorithm.epochs": 200}


def measure(name, scenario, overrides):
    own = {}
    if name.startswith("node."):

        async def agent(node, calls=10):
            await service(node, name.removeprefix("node."), calls)

        own = {"agent": agent, "data": everyone}
    start = time.process_time()
    run = wsncosim.run(scenario, seed=SEED, overrides=overrides, **own)
    return np.array([time.process_time() - start, run.metrics["frames"]])


def growth(name, scenario, overrides, base):
    try:
        seconds, frames = measure(name, scenario, overrides) / base
    except wsncosim.InputError as error:
        if "than their period" not in str(error):
            raise
        return f"{'period not kept':>22}"
    return f"{seconds:>13.1f}x{frames:>7.1f}x"


def main():
    chosen = set(sys.argv[1:])
    names = chosen - set(LEVELS)
    print(f"{'':<32}{'usual':>8}{'10x nodes':>14}{'frames':>8}{'10x work':>14}{'frames':>8}")
    for name, scenario, usual, *larger in cases():
        for level in (chosen & set(LEVELS) or LEVELS) if name in (names or [name]) else ():
            overrides = usual | LEVELS[level]
            # The first run pays for imports.
            base = min((measure(name, scenario, overrides) for _ in range(2)), key=lambda m: m[0])
            cells = "".join(growth(name, scenario, overrides | more, base) for more in larger)
            print(f"{name:<20}{level:<12}{base[0]:>6.2f} s{cells}", flush=True)


if __name__ == "__main__":
    main()
