"""Prints the kernel machines' accuracy, keys and scalars on 30 nodes, without loss.

The UCI sets must be in WSNCOSIM_DATA.
"""

import argparse
from collections.abc import Sequence
from typing import Any

import pandas as pd

import wsncosim

SETS = ["synthetic", "magic", "credit_default", "spambase", "waveform", "waveform_noise"]
#: Consensus is slow, so it runs on the sets of its own paper only.
PP_SETS = ["synthetic", "waveform", "waveform_noise"]
METHODS: dict[str, dict[str, Any]] = {
    "Local": {"name": "l1-local"},
    "L1-CKMSE": {"name": "l1-ckmse"},
    "CSVM": {"name": "csvm"},
    "L1-DKMSE, 16 rounds": {"rounds": 16},
    "the same, sent once": {"rounds": 16, "send_once": True},
    "PP, before averaging": {"name": "l1-dkmse-pp", "averaging": "none"},
    "PP, tree": {"name": "l1-dkmse-pp"},
    "PP, consensus": {"name": "l1-dkmse-pp", "averaging": "consensus"},
    "DKLS": {"name": "dkls"},
    "DKLS, no queries": {"name": "dkls", "query": False},
    "DPSVM": {"name": "dpsvm"},
    "NDSVM": {"name": "ndsvm"},
}


def table(sets: Sequence[str], methods: Sequence[str], seeds: int) -> None:
    print("Method", *sets, sep=" | ")
    for method in methods:
        print(method, *(cell(method, data_set, seeds) for data_set in sets), sep=" | ", flush=True)


def cell(method: str, data_set: str, seeds: int) -> str:
    if method == "PP, consensus" and data_set not in PP_SETS:
        return "-"
    overrides = {"algorithm": METHODS[method], "data.name": data_set}
    overrides |= {"radio.backend": "ideal", "traces.level": "summary"}
    runs = (wsncosim.run("l1-dkmse", seed=seed + 1, overrides=overrides) for seed in range(seeds))
    mean = pd.DataFrame(run.metrics for run in runs).astype(float).mean()
    return f"{100 * mean.accuracy:.1f} / {mean['keys']:.0f} / {mean.scalars / 1e3:,.1f}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--sets", nargs="+", choices=SETS, default=SETS)
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=list(METHODS))
    table(**vars(parser.parse_args()))
