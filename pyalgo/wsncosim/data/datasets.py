"""The public data sets: where they are kept, whom to credit, and how to fetch them."""

import os
import tempfile
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path

from wsncosim.errors import InputError, suggest


@dataclass(frozen=True)
class Dataset:
    """A data set: its files below `data_home()`, and the publisher's files they are made from."""

    summary: str
    credit: str
    licence: str
    files: tuple[str, ...]
    urls: tuple[str, ...]
    #: The SHA-256 of each of the publisher's files, where we have seen the very file.
    checksums: tuple[str, ...] = ()


def _uci(name: str, summary: str, credit: str, doi: str, *files: str) -> Dataset:
    return Dataset(
        summary,
        f"{credit}, UCI Machine Learning Repository, doi:10.24432/{doi}",
        "see the publisher's page" if name == "waveform_noise" else "CC BY 4.0",
        (f"uci/{name}.csv.gz",),
        tuple(f"https://archive.ics.uci.edu/{file}" for file in files),
    )


_UCI_FILES = "ml/machine-learning-databases"
_MERCATOR_COMMIT = "40776bba138ad6f3527b376f8491d2b4cb988f66"
_RAW = "https://raw.githubusercontent.com"
_RISE_LOGS = (
    f"{_RAW}/contiki-ng/contiki-ng.github.io/c2f5e7e70d7ca41a888436d356e5b192bfd2a3fc/_logs"
)
_LINK_TEST = (
    f"{_RAW}/atiselsts/tsch-scheduling-comparison/5dbb966c6f4f26e3b379405070c4cb5c8c0457ec/"
    "examples/link-quality-test"
)
_SIMULATOR_COMMIT = "69b7b4458b3bb8079c33107e7956c74ad0abdcfe"

DATASETS = {
    "intel-lab": Dataset(
        "Temperatures, positions and links of 54 motes at the Intel Berkeley Research Lab, 2004",
        "P. Bodik, W. Hong, C. Guestrin, S. Madden, M. Paskin and R. Thibaux, Intel Lab Data",
        "free to use, with acknowledgement in published work",
        ("intel-lab/temperature.csv.gz", "intel-lab/mote_locs.txt", "intel-lab/connectivity.txt"),
        tuple(
            f"https://db.csail.mit.edu/labdata/{file}"
            for file in ("data.txt.gz", "mote_locs.txt", "connectivity.txt")
        ),
    ),
    "magic": _uci(
        "magic",
        "MAGIC gamma telescope: 19020 events, 10 features",
        "R. Bock (2004)",
        "C52C8B",
        f"{_UCI_FILES}/magic/magic04.data",
    ),
    "credit_default": _uci(
        "credit_default",
        "Default of credit card clients: 30000 clients, 23 features",
        "I-C. Yeh (2009)",
        "C55S3H",
        "static/public/350/data.csv",
    ),
    "spambase": _uci(
        "spambase",
        "Spambase: 4601 e-mails, 57 features",
        "M. Hopkins, E. Reeber, G. Forman and J. Suermondt (1999)",
        "C53G6X",
        f"{_UCI_FILES}/spambase/spambase.data",
        f"{_UCI_FILES}/spambase/spambase.names",
    ),
    "waveform": _uci(
        "waveform",
        "Waveform, version 1: 5000 waves, 21 features",
        "L. Breiman and C. J. Stone (1984)",
        "C5CS3C",
        f"{_UCI_FILES}/waveform/waveform.data.Z",
    ),
    "waveform_noise": _uci(
        "waveform_noise",
        "Waveform, version 2: 5000 waves, 21 features and 19 of noise",
        "L. Breiman and C. J. Stone (1984)",
        "C56014",
        f"{_UCI_FILES}/waveform/waveform-+noise.data.Z",
    ),
    "grenoble": Dataset(
        "48 hours of IEEE 802.15.4 links among 50 nodes of FIT IoT-LAB Grenoble, 2018",
        "K. Brun-Laguna, Mercator / OpenWSN, published with the 6TiSCH simulator (Inria)",
        "BSD 3-clause, as part of the simulator",
        ("iotlab/grenoble.k7.gz",),
        (
            "https://raw.githubusercontent.com/atiselsts/6tisch-simulator/"
            f"{_SIMULATOR_COMMIT}/traces/grenoble.k7.gz",
        ),
        ("0d004686a8cc0c2926228c9f0bca87a7290ddd653f55f4b50180188e3dca12e0",),
    ),
    "strasbourg": Dataset(
        "IEEE 802.15.4 links and positions of 62 nodes of FIT IoT-LAB Strasbourg, 2017",
        "Mercator / OpenWSN and FIT IoT-LAB",
        "not stated by the publisher",
        ("iotlab/strasbourg_links.csv.gz", "iotlab/strasbourg_nodes.csv"),
        (f"https://github.com/openwsn-berkeley/mercator/archive/{_MERCATOR_COMMIT}.zip",),
    ),
    "rise-testbed": Dataset(
        "Links and addresses of 25 Zolertia Fireflies in two nightly runs of Contiki-NG, 2019",
        "The Contiki-NG project and the RISE SICS testbed",
        "not stated by the publisher",
        ("motes/rise-testbed/links.csv", "motes/rise-testbed/nodes.csv"),
        (
            f"{_RISE_LOGS}/5878.zip",
            f"{_RISE_LOGS}/5982.zip",
            f"{_RAW}/contiki-ng/contiki-ng/5ea0c80ae14c96e3129405e0e39db598fb8c1a8e/"
            "examples/benchmarks/testbeds/sics-firefly.c",
        ),
        (
            "d1fda18c16bf03368e9348b35a1e97ef0202e1b79de5bd560b76d311f3ddfb7f",
            "8cf6a6ef06b66afcfe78a66577512db510daa23a195b63d559dab817501bb76a",
        ),
    ),
    "iotlab-orchestra": Dataset(
        "Links, places and addresses of two networks of 31 M3 nodes at FIT IoT-LAB Grenoble",
        "A. Elsts, S. Kim, H. Kim and C. Kim, IEEE Access 8 (2020)",
        "BSD 3-clause",
        ("motes/iotlab-orchestra/links.csv", "motes/iotlab-orchestra/nodes.csv"),
        tuple(
            f"{_LINK_TEST}/{file}"
            for file in (
                "traces/trace-3-neigh.txt",
                "traces/trace-10-neigh.txt",
                "node-id-iot-lab-grenoble.h",
            )
        ),
        (
            "4da0377d5f3ac42080a02c8bd6644784c9316c1b482b3b20d80b561706f1323c",
            "b8972af4c8963762c61f82131b42977fd93553382dca0298ff42be3f514ac8b1",
            "f76a56c6f631f2edb66276742828509d9ac55e76a335e66a1f57ee7984534ad2",
        ),
    ),
}


def data_home() -> Path:
    """Return the folder of the data sets: WSNCOSIM_DATA, or else one in the user's cache."""
    if folder := os.environ.get("WSNCOSIM_DATA"):
        return Path(folder).expanduser()
    import pooch

    return Path(pooch.os_cache("wsncosim")) / "data"


def locate(relative: str) -> Path:
    """Return the path of a data set's file, such as "intel-lab/mote_locs.txt"."""
    path = data_home() / relative
    if path.is_file():
        return path
    owners = {file: name for name, dataset in DATASETS.items() for file in dataset.files}
    if relative not in owners:
        raise InputError(f"{path} does not exist. {suggest(relative, owners)}")
    raise InputError(
        f"{path} does not exist. Download it with `wsncosim data fetch {owners[relative]}`, or "
        "set WSNCOSIM_DATA to the folder that holds it."
    )


def fetch(name: str) -> list[str]:
    """Download and convert a data set's missing files, and return sentences on what was done.

    A file appears only once it is complete, and none is overwritten. With WSNCOSIM_MIRROR set to
    an address, https://HOST/PATH is fetched from MIRROR/HOST/PATH.
    """
    if name not in DATASETS:
        raise InputError(f"There is no data set {name!r}. {suggest(name, DATASETS)}")
    home = data_home()
    targets = [home / file for file in DATASETS[name].files]
    if all(target.exists() for target in targets):
        return [f"Kept {target}: it is already here." for target in targets]
    try:
        targets[0].parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".fetching-", dir=targets[0].parent) as scratch:
            made = [Path(scratch, f"made-{target.name}") for target in targets]
            sources = zip_longest(DATASETS[name].urls, DATASETS[name].checksums)
            notes = _convert(name, [_download(*source, scratch) for source in sources], made)
            done = [] if targets[0].exists() else notes
            for file, target in zip(made, targets, strict=True):
                if target.exists():
                    done.append(f"Kept {target}: it is already here.")
                else:
                    done.append(f"Wrote {file.replace(target)}.")
    except OSError as error:
        raise InputError(f"Cannot write to {home}: {error.strerror or error}.") from None
    return done


def _download(url: str, checksum: str | None, folder: str) -> Path:
    import pooch

    if mirror := os.environ.get("WSNCOSIM_MIRROR"):
        url = f"{mirror.rstrip('/')}/{url.partition('://')[2]}"
    path = Path(folder, url.rpartition("/")[2])
    try:
        pooch.HTTPDownloader(timeout=60, chunk_size=2**16)(url, str(path), None)
    except OSError as error:  # which includes every error of the requests library
        raise InputError(f"Cannot download {url}: {error}") from None
    if checksum and (found := pooch.file_hash(str(path))) != checksum:
        raise InputError(f"{url} has the SHA-256 {found}, not {checksum}, so nothing was kept.")
    return path


def _convert(name: str, downloads: list[Path], files: list[Path]) -> list[str]:
    from subprocess import CalledProcessError
    from zipfile import BadZipFile

    from wsncosim.data.convert import CONVERTERS

    try:
        return CONVERTERS[name](downloads, files)
    except (InputError, ValueError, KeyError, BadZipFile, CalledProcessError) as error:
        cause = str(error).replace(f"{downloads[0].parent}{os.sep}", "")
        raise InputError(
            f"The download of {name!r} cannot be used, so nothing was kept: {cause}"
        ) from None
