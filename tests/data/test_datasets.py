"""Downloads come from a loopback server with made-up files in the publishers' layouts."""

import dataclasses
import gzip
import io
import json
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from typer.testing import CliRunner

from wsncosim.cli.data import app
from wsncosim.data.convert import CONVERTERS
from wsncosim.data.datasets import DATASETS, fetch, locate
from wsncosim.data.links import read_links
from wsncosim.data.positions import read_positions
from wsncosim.data.readings import read_readings
from wsncosim.data.samples import read_samples
from wsncosim.errors import InputError

CUT_SHORT = b"1,2,3"


@pytest.fixture(autouse=True)
def publish(tmp_path, monkeypatch):
    """Point every download at a local server. `publish(name, *bodies)` gives it a set's files."""
    served = {}

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            body = served.get(self.path, b"")
            self.send_response(200 if self.path in served else 404)
            self.send_header("Content-Length", str(len(body) + 100 * (body == CUT_SHORT)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    def publish(name, *bodies):
        for url, body in zip(DATASETS[name].urls, bodies, strict=True):
            served[url.removeprefix("https:/")] = body.encode() if isinstance(body, str) else body

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setenv("WSNCOSIM_MIRROR", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("WSNCOSIM_DATA", str(tmp_path))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield publish
        server.shutdown()


def compress(text):
    """Return the .Z format, with literal codes only: valid up to 255 bytes."""
    bits = sum(byte << 9 * place for place, byte in enumerate(text.encode()))
    return b"\x1f\x9d\x90" + bits.to_bytes((9 * len(text) + 7) // 8, "little")


def publish_intel_lab(publish):
    readings = [("00:00", 1, 20), ("00:30", 1, 122.153), ("01:00", 1, 21), ("00:00", 2, 18)]
    readings += [("00:00", 5, 19)]
    raw = "".join(f"2004-02-28 01:{at}.1 1 {mote} {t} 37 45 2.7\r\n" for at, mote, t in readings)
    publish("intel-lab", gzip.compress(raw.encode()), "1 0 0\n2 5 0\n5 9 0\n", "0 31\n1 2 0.5\n")


def test_intel_lab_becomes_a_full_matrix_and_says_that_it_is_not_the_papers(publish):
    publish_intel_lab(publish)
    result = CliRunner().invoke(app, ["fetch", "intel-lab"])
    assert "It is not the matrix" in result.output
    assert "Madden" in result.output
    readings = read_readings(locate("intel-lab/temperature.csv.gz"), [1, 2])
    assert (readings.values.tolist(), readings.notes) == ([[20, 18], [20.5, 18], [21, 18]], [])
    assert read_positions(locate("intel-lab/mote_locs.txt")).ids == [1, 2, 5]
    listed = CliRunner().invoke(app, ["list"]).output
    assert "intel-lab (present)" in listed
    assert "magic (not fetched)" in listed


def test_a_file_that_is_already_there_is_kept(publish, tmp_path):
    publish_intel_lab(publish)
    own = tmp_path / "intel-lab/temperature.csv.gz"
    own.parent.mkdir()
    own.write_text("the authors' matrix")
    assert fetch("intel-lab")[0] == f"Kept {own}: it is already here."
    assert own.read_text() == "the authors' matrix"
    assert read_links(locate("intel-lab/connectivity.txt")).pdr.tolist() == [0.5]


def labelled(width, labels=(1, 0), before=""):
    return "".join(f"{before}{'7,' * (width - 1)}0.5,{label}\n" for label in labels)


CREDIT_HEADER = ",".join(["ID", *(f"X{n}" for n in range(1, 24)), "Y\n"])


@pytest.mark.parametrize(
    ("name", "bodies", "width", "last"),
    [
        ("magic", [labelled(10, "gh")], 10, "fDist"),
        ("credit_default", [CREDIT_HEADER + labelled(23, before="1,")], 23, "PAY_AMT6"),
        ("spambase", [labelled(2), "| x\na: continuous.\nc_$:  continuous.\n"], 2, "c_dollar"),
        ("waveform", [compress(labelled(21))], 21, "x21"),
        ("waveform_noise", [compress(labelled(40))], 40, "x40"),
    ],
)
def test_uci_sets(publish, name, bodies, width, last):
    publish(name, *bodies)
    fetch(name)
    samples = read_samples(locate(f"uci/{name}.csv.gz"))
    assert samples.x.tolist() == [[7] * (width - 1) + [0.5]] * 2
    assert (samples.y.tolist(), samples.features[-1]) == ([1, 0], last)


def test_grenoble_is_checked_against_its_checksum(real_data, publish, tmp_path):
    body = (real_data / "iotlab/grenoble.k7.gz").read_bytes()
    publish("grenoble", gzip.compress(gzip.decompress(body)[:-40]))
    with pytest.raises(InputError, match="has the SHA-256"):
        fetch("grenoble")
    assert not list(tmp_path.rglob("*.gz"))
    publish("grenoble", body)
    fetch("grenoble")
    assert locate("iotlab/grenoble.k7.gz").read_bytes() == body


def unchecked(monkeypatch, name):
    monkeypatch.setitem(DATASETS, name, dataclasses.replace(DATASETS[name], checksums=()))


def test_rise_links_count_the_attempts_under_traffic(publish, monkeypatch, tmp_path):
    unchecked(monkeypatch, "rise-testbed")
    line = (
        "{}\tID:2\t[INFO: RPL       ] packet sent to LL-0010, status {}, tx {}, new link metric 9\n"
    )
    log = "".join(line.format(*row) for row in ((5.5, 0, 1), (100.1, 0, 2), (200.1, 2, 8)))
    archives = []
    for job in (5878, 5982):
        with zipfile.ZipFile(body := io.BytesIO(), "w") as archive:
            archive.writestr(f"{job}.txt", log)
        archives.append(body.getvalue())
    publish("rise-testbed", *archives, "  { 10, {{0x00,0x12,0xb1,0x63}}},\n  {  0, {{0}}}")
    fetch("rise-testbed")
    folder = tmp_path / "motes/rise-testbed"
    assert (folder / "links.csv").read_text().splitlines()[1] == "5878,2,10,2,10,1,0.1"
    assert (folder / "nodes.csv").read_text().splitlines()[1:] == ["5878,10,99", "5982,10,99"]


def test_iotlab_links_hold_their_value_over_the_rounds(publish, monkeypatch, tmp_path):
    unchecked(monkeypatch, "iotlab-orchestra")
    rows = ((1, 1, 2, 100), (20, 2, 1, 50), (40, 1, 2, 40))
    trace = "0;addnode;1.0\n" + "".join(
        "{};setedgex;{}.0;{}.0;{};-90;85;15\n".format(*row) for row in rows
    )
    places = "0x3061, // x=0.0 y=1.0\n0x9168, // x=3.0 y=5.0\n"
    header = f"/* 3 neighbors per node: */ {places} /* 10-11 neighbors per node: */ {places}"
    publish("iotlab-orchestra", trace, trace, header)
    fetch("iotlab-orchestra")
    links = (tmp_path / "motes/iotlab-orchestra/links.csv").read_text().splitlines()
    assert links[3:] == ["dense,1,2,0.8,5.0", "dense,2,1,0.3333,5.0"]


def test_strasbourg(publish):
    nodes = [
        {
            "archi": "m3:rf",
            "network_address": f"m3-{n}.site",
            "mac": mac,
            "x": n,
            "y": "8",
            "z": "1",
        }
        for n, mac in ((2, "bb"), (1, "aa"))
    ]
    body = io.BytesIO()
    with zipfile.ZipFile(body, "w") as archive:
        archive.writestr("top/metas/strasbourg.json", json.dumps([*nodes, {"archi": "wsn430:cc"}]))
        for kind, value in (("pdr", 70.0), ("rssi", -64.714)):
            name = f"top/datasets/processed/strasbourg/{kind}_freq/one_to_one/bb/aa.json"
            archive.writestr(name, json.dumps({"x": ["11"], "y": [value]}))
    publish("strasbourg", body.getvalue())
    fetch("strasbourg")
    links = read_links(locate("iotlab/strasbourg_links.csv.gz"))
    assert (*links.sender, *links.receiver, *links.pdr, *links.rssi_dbm) == (2, 1, 0.7, -64.71)
    assert read_positions(locate("iotlab/strasbourg_nodes.csv")).ids == [1, 2]


@pytest.mark.parametrize("name", CONVERTERS)
@pytest.mark.parametrize("body", [None, CUT_SHORT, "<html>\n<p>Please log in</p>\n</html>\n"])
def test_a_failed_download_leaves_no_file(publish, tmp_path, name, body):
    if body:
        publish(name, *[body] * len(DATASETS[name].urls))
    with pytest.raises(
        InputError, match="nothing was kept" if isinstance(body, str) else "Cannot download"
    ):
        fetch(name)
    assert [path for path in tmp_path.rglob("*") if path.is_file()] == []


def test_messages_give_the_next_step():
    with pytest.raises(InputError, match="`wsncosim data fetch magic`"):
        locate("uci/magic.csv.gz")
    with pytest.raises(InputError, match="Did you mean 'intel-lab'"):
        fetch("intel_lab")
