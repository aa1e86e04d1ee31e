"""Times large files of readings in three layouts: python scripts/bench_readings.py FOLDER"""

import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd

from wsncosim.data.readings import read_readings

NODES = 50


def write(path):
    epochs = {"wide": 660_000, "long": 235_000, "dated": 135_000}[path.stem]
    steps = np.random.default_rng(0).normal(0, 0.02, (epochs, NODES))
    table = pd.DataFrame(22 + steps.cumsum(axis=0) % 9).round(2).rename_axis(columns="node")
    table.index = pd.Index(30 * np.arange(epochs), name="time_s")
    if path.stem == "dated":
        table.index = pd.to_datetime(table.index + 1.7e9, unit="s").rename("time")
    (table if path.stem == "wide" else table.stack().rename("value")[:9_900_000]).to_csv(path)


for name in ("wide", "long", "dated"):
    if not (path := Path(sys.argv[1], f"{name}.csv")).exists():
        write(path)
    start = time.perf_counter()
    shape = read_readings(path, range(NODES)).values.shape
    print(
        f"{name}: {path.stat().st_size / 1e6:.0f} MB, {shape}, {time.perf_counter() - start:.1f} s"
    )
