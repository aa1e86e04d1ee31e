"""Turns the publishers' files into the tables that the scenarios read.

Each converter takes the downloads in the order of the data set's addresses, writes the data set's
files in their order, and returns what the user should know about the first of them.
"""

import csv
import gzip
import json
import math
import re
import shutil
import subprocess
import zipfile
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import numpy as np

from wsncosim.data.grid import fill_gaps
from wsncosim.data.ids import node_id
from wsncosim.data.links import read_links
from wsncosim.data.positions import read_positions
from wsncosim.data.readings import read_readings
from wsncosim.data.samples import read_samples
from wsncosim.data.table import read_table
from wsncosim.errors import InputError

Converter = Callable[[Sequence[Path], Sequence[Path]], list[str]]

_INTEL_EPOCH_S = 30
_INTEL_EPOCHS = 14_400
_INTEL_LEFT_OUT = (5, 15)  # as in the PCA paper
_RISE_TRAFFIC_S = {5878: (91, 6332), 5982: (61, 14_419)}
_IOTLAB_NETWORKS = {"sparse": "/* 3 neighbors per node", "dense": "/* 10-11 neighbors per node"}
_MAGIC = (
    "fLength",
    "fWidth",
    "fSize",
    "fConc",
    "fConc1",
    "fAsym",
    "fM3Long",
    "fM3Trans",
    "fAlpha",
    "fDist",
)
_CREDIT = (
    *("LIMIT_BAL", "SEX", "EDUCATION", "MARRIAGE", "AGE"),
    *(f"PAY_{month}" for month in (0, 2, 3, 4, 5, 6)),
    *(f"{kind}_AMT{month}" for kind in ("BILL", "PAY") for month in range(1, 7)),
)
_SPELT_OUT = {
    ";": "semicolon",
    "(": "paren",
    "[": "bracket",
    "!": "bang",
    "$": "dollar",
    "#": "hash",
}


def _write(path: Path, header: Sequence[object], rows: Iterable[Sequence[object]]) -> None:
    with (gzip.open if path.suffix == ".gz" else open)(path, "wt", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(header)
        writer.writerows(rows)


def _intel_lab(downloads: Sequence[Path], files: Sequence[Path]) -> list[str]:
    raw, places, links = downloads
    read_links(links)
    heard = set(map(node_id, filter(None, _motes(raw))))
    motes = [one for one in read_positions(places).ids if one in heard - set(_INTEL_LEFT_OUT)]
    readings = read_readings(raw, motes, epoch_s=_INTEL_EPOCH_S)
    values = readings.values[:_INTEL_EPOCHS]
    rows = enumerate(fill_gaps(values).round(4).tolist())
    _write(files[0], ["time_s", *motes], ([_INTEL_EPOCH_S * epoch, *row] for epoch, row in rows))
    shutil.copyfile(places, files[1])
    shutil.copyfile(links, files[2])
    return [
        *readings.notes,
        f"Kept the first {len(values)} epochs of {len(motes)} motes, and filled their gaps "
        f"({np.isnan(values).mean():.1%} of the values) by linear interpolation.",
        "This is made from the raw data.txt. It is not the matrix that Le Borgne et al. prepared "
        "for the PCA paper, so figures will differ from theirs.",
    ]


def _motes(raw: Path) -> list[str]:
    table = read_table(raw, short_rows=True)
    if len(table.titles) != 8:
        raise table.error(f"expected the 8 columns of data.txt. {table.outline}")
    return list(table.column(3).cells.unique().to_pylist())


def _uci(raw: Path, file: Path, features: Sequence[str]) -> list[str]:
    samples = read_samples(raw, label="Y" if features is _CREDIT else None)
    if samples.y is None or len(samples.features) != len(features):
        raise InputError(f"{raw.name} has {len(samples.features)} features, not {len(features)}.")
    labels = [{"g": 1, "h": 0}.get(label, label) for label in samples.y.tolist()]
    rows = zip(samples.x.tolist(), labels, strict=True)
    _write(file, [*features, "label"], ([*(f"{v:.12g}" for v in x), y] for x, y in rows))
    return [f"{len(labels)} samples of {len(features)} features."]


def _spambase(downloads: Sequence[Path], files: Sequence[Path]) -> list[str]:
    titles = re.findall(r"^(\S+):\s+continuous", downloads[1].read_text("latin-1"), re.MULTILINE)
    features = [title.translate(str.maketrans(_SPELT_OUT)) for title in titles]
    return _uci(downloads[0], files[0], features)


def _waveform(width: int) -> Converter:
    def convert(downloads: Sequence[Path], files: Sequence[Path]) -> list[str]:
        # Python's library cannot read the old .Z format, but gzip can.
        if not shutil.which("gzip"):
            raise InputError("unpacking this data set needs the gzip program.")
        subprocess.run(["gzip", "-d", downloads[0]], check=True, capture_output=True)
        features = [f"x{number + 1}" for number in range(width)]
        return _uci(downloads[0].with_suffix(""), files[0], features)

    return convert


def _grenoble(downloads: Sequence[Path], files: Sequence[Path]) -> list[str]:
    read_links(downloads[0])
    shutil.copyfile(downloads[0], files[0])
    return []


def _strasbourg(downloads: Sequence[Path], files: Sequence[Path]) -> list[str]:
    with zipfile.ZipFile(downloads[0]) as archive:
        members = {name.partition("/")[2]: name for name in archive.namelist()}

        def by_channel(kind: str, sender: str, receiver: str) -> dict[str, float]:
            name = f"datasets/processed/strasbourg/{kind}_freq/one_to_one/{sender}/{receiver}.json"
            plot = (
                json.loads(archive.read(members[name])) if name in members else {"x": [], "y": []}
            )
            return dict(zip(plot["x"], plot["y"], strict=True))

        nodes = {
            int(node["network_address"].split(".")[0].removeprefix("m3-")): node
            for node in json.loads(archive.read(members["metas/strasbourg.json"]))
            if node["archi"].startswith("m3:") and "mac" in node
        }
        links = []
        for sender, receiver in ((a, b) for a in sorted(nodes) for b in sorted(nodes) if a != b):
            ends = nodes[sender]["mac"], nodes[receiver]["mac"]
            rssi = by_channel("rssi", *ends)
            for channel, percent in by_channel("pdr", *ends).items():
                links.append((sender, receiver, channel, round(rssi[channel], 2), percent / 100))
    _write(files[0], ["src", "dst", "channel", "mean_rssi", "pdr"], links)
    places = (
        [n, nodes[n]["mac"], *(float(nodes[n][axis]) for axis in "xyz")] for n in sorted(nodes)
    )
    _write(files[1], ["id", "eui64", "x", "y", "z"], places)
    read_links(files[0])
    return [f"{len(links)} measurements among the {len(nodes)} M3 nodes of known position."]


def _rise(downloads: Sequence[Path], files: Sequence[Path]) -> list[str]:
    """Count each link's unicasts and attempts, while the root's requests were under way."""
    import pandas as pd

    sent = r"([\d.]+)\tID:(\d+)\t\[INFO: RPL +\] packet sent to LL-(\d{4}), status (\d+), tx (\d+),"
    addresses = re.findall(r"\{ *(\d+), \{\{[\w,]+,(0x\w\w)\}\}\}", downloads[2].read_text())
    links, nodes = [], []
    for (job, span), download in zip(_RISE_TRAFFIC_S.items(), downloads, strict=False):
        with zipfile.ZipFile(download) as archive:
            log = archive.read(f"{job}.txt").decode(errors="replace")
        rows = pd.DataFrame(
            re.findall(sent, log), columns=["time", "src", "dst", "status", "attempts"]
        ).astype(float)
        rows = rows[rows["time"].between(*span)].assign(frames=1, acked=rows["status"] == 0)
        sums = rows.groupby(["src", "dst"])[["frames", "attempts", "acked"]].sum().reset_index()
        links += [
            [job, *row, round(row[4] / row[3], 3)] for row in sums.astype(int).to_numpy().tolist()
        ]
        nodes += sorted([job, int(node), int(byte, 16)] for node, byte in addresses)
    _write(files[0], ["job", "src", "dst", "frames", "attempts", "acked", "ack_ratio"], links)
    _write(files[1], ["job", "node", "address_last_byte"], nodes)
    return [f"{len(links)} links. Collisions and lost ACKs count as their losses."]


def _iotlab_orchestra(downloads: Sequence[Path], files: Sequence[Path]) -> list[str]:
    """Average each link over the rounds of the test. The trace lists only a round's changes."""
    import pandas as pd

    header, links, nodes = downloads[2].read_text(), [], []
    for (network, title), trace in zip(_IOTLAB_NETWORKS.items(), downloads, strict=False):
        listed = re.findall(r"0x\w\w(\w\w), // x=([\d.]+) y=([\d.]+)", header.split(title)[-1])[:31]
        places = {node: (float(x), float(y)) for node, (_, x, y) in enumerate(listed, 1)}
        nodes += [
            [network, node, int(listed[node - 1][0], 16), *place] for node, place in places.items()
        ]
        columns = ["time", "command", "src", "dst", "pct", "rssi", "lqi", "channel"]
        rows = pd.read_csv(trace, sep=";", names=columns).query("command == 'setedgex'")
        rounds = rows.pivot_table("pct", "time", ["src", "dst"]).ffill().fillna(0)
        for src, dst, pct in rounds.mean().reset_index().to_numpy().tolist():
            distance_m = round(math.dist(places[int(src)], places[int(dst)]), 2)
            links.append([network, int(src), int(dst), round(pct / 100, 4), distance_m])
    _write(files[0], ["network", "src", "dst", "prr", "distance_m"], links)
    _write(files[1], ["network", "node", "address_last_byte", "x_m", "y_m"], nodes)
    return [f"{len(links)} links, each the mean of about 55 minutes."]


CONVERTERS: dict[str, Converter] = {
    "intel-lab": _intel_lab,
    "magic": lambda downloads, files: _uci(downloads[0], files[0], _MAGIC),
    "credit_default": lambda downloads, files: _uci(downloads[0], files[0], _CREDIT),
    "spambase": _spambase,
    "waveform": _waveform(21),
    "waveform_noise": _waveform(40),
    "grenoble": _grenoble,
    "strasbourg": _strasbourg,
    "rise-testbed": _rise,
    "iotlab-orchestra": _iotlab_orchestra,
}
