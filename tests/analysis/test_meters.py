"""Traces as meters write them, on clocks of their own."""

import gzip

import numpy as np
import pandas as pd
import pytest

import wsncosim
from wsncosim import InputError, analysis
from wsncosim.analysis.timeline import awake_between
from wsncosim.data import meters

TRUE_MA = {"tx": 21.0, "rx": 25.0, "listen": 20.0, "turnaround": 20.0, "wake": 1.0}


@pytest.fixture(scope="module")
def run():
    return wsncosim.run("collect", overrides={"network.nodes": 9, "algorithm.epochs": 20})


def means_ma(run, edges):
    """Node 3's mean current between times of the run. Asleep it draws 0.05 mA."""
    rows = awake_between(run, [3], -1e9, 1e9).sort_values("time_s")
    extra = rows.duration_s * (rows.state.astype(str).map(TRUE_MA) - 0.05)
    times = np.column_stack([rows.time_s, rows.time_s + rows.duration_s]).ravel()
    charge = np.interp(
        edges, np.maximum.accumulate(times), np.append(0, extra.cumsum()).repeat(2)[1:-1]
    )
    return 0.05 + np.diff(charge) / np.diff(edges)


def fitted(run, path, **options):
    return analysis.fit_currents([(run, path)], **options)


def write(path, times, milliamps):
    pd.DataFrame({"time_s": times, "current_ma": milliamps}).to_csv(path, index=False)
    return path


@pytest.mark.parametrize("ppm", [10, -40])
def test_the_offset_and_the_clock_rate_are_found(run, tmp_path, ppm):
    times = np.arange(0, 300, 0.001)
    current = means_ma(run, 77.7777 + np.append(times, 300) / (1 + ppm * 1e-6))
    fit = fitted(run, write(tmp_path / "trace.csv", times, current), node=3)
    assert fit.currents.determined.all()
    assert fit.currents.fitted_ma.tolist() == pytest.approx(
        [TRUE_MA.get(name.split()[0], 0.05) for name in fit.currents.index], rel=0.03
    )
    assert f"off by {ppm:.1f} ppm" in " ".join(fit.notes)


@pytest.mark.parametrize("start_s", [None, 5])
def test_a_trace_of_the_set_up_says_nothing_about_sleep(run, tmp_path, start_s):
    times = np.arange(0, 2, 0.0002)
    current = means_ma(run, 0.01 - run.summary["setup_s"] + np.append(times, 2))
    fit = fitted(run, write(tmp_path / "trace.csv", times, current), node=3, start_s=start_s)
    assert not fit.currents.determined.get("sleep", False)
    assert fit.currents.fitted_ma[["rx", "listen"]].tolist() == pytest.approx([25, 20], rel=0.01)


@pytest.mark.parametrize("kind", ["constant", "noise", "ramp", "square"])
def test_a_trace_of_something_else_is_refused(run, tmp_path, kind):
    times = np.arange(0, 20, 0.001)
    noise = np.random.default_rng(0).normal(0, 0.1, len(times))
    current = {
        "constant": 0,
        "noise": noise,
        "ramp": times / 10,
        "square": -18 * (times % 0.7 > 0.1),
    }
    with pytest.raises(InputError, match="does not follow"):
        fitted(run, write(tmp_path / "trace.csv", times, 18.8 + current[kind]), node=3)


@pytest.mark.parametrize("mac", ["contikimac", "tsch"])
def test_idle_wake_ups_are_part_of_the_history(mac, tmp_path):
    overrides = {"network.nodes": 4, "algorithm.epochs": 2, "radio.mac": mac}
    each = wsncosim.run("collect", overrides=overrides | {f"{mac}.every_wake_up": True})
    times = np.arange(0, 20, 0.0002)
    path = write(tmp_path / "trace.csv", times, means_ma(each, 25 + np.append(times, 20)))
    fit = fitted(wsncosim.run("collect", overrides=overrides), path, node=3)
    assert fit.profile.listen_ma == pytest.approx(20, rel=0.02)
    assert fit.profile.sleep_ma == pytest.approx(0.05, abs=0.01)


OML = (
    "protocol: 4\ndomain: 1\nstart-time: 1700000000\nsender-id: m3-3\napp-name: x\n"
    "schema: 0 _experiment_metadata subject:string\nschema: 1 consumption timestamp_s:uint32 "
    "timestamp_us:uint32 power:double voltage:double current:double \ncontent: text\n\n"
)
FORMATS = {
    "m3_3.oml": (OML, "9.5\t1\t1\t{whole}\t{us}\tnan\t3.3\t{a:.6f}"),
    "power.oml": (OML, "9.5\t1\t1\t{whole}\t{us}\t{w:.7f}\t3.0\tnan"),
    "joulescope.csv": ("#time,current,voltage,power,charge,energy\n", "{t},{a},3,0,0,0"),
    "dated.csv": (
        "#time,current,voltage,power,charge,energy\n",
        "20240301T1000{t:09.6f}Z,{a},3,0,0,0",
    ),
    "waveform.csv": ("# time,JS220-1.i,JS220-1.v\n", "{t},{a},3"),
    "Main current - Arc.csv": ('"Timestamp","Value"\n', "{t},{a}"),
    "Main power - Arc.csv": ('"Timestamp","Value"\n', "{t},{w}"),
    "otii.csv": ("Timestamp (S),Arc Main Current (A),Arc Main Voltage (V)\n", "{t},{a},3"),
    "ppk2.csv": ("Timestamp(ms),Current(uA),D0-D7\n", "{ms},{ua},0X-00000"),
    "flocklab.csv": ("timestamp,observer_id,node_id,current_mA,voltage_V\n", "{t},7,3,{ma},3"),
}


@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize("name", FORMATS)
def test_each_meters_file_gives_the_same_trace(name, streamed, tmp_path, monkeypatch):
    monkeypatch.setattr(meters, "_WHOLE_BYTES", 0 if streamed else 1 << 25)
    header, row = FORMATS[name]
    rows = [
        row.format(
            t=n / 100,
            ms=10 * n,
            whole=1700000000 + n // 100,
            us=n % 100 * 10_000,
            a=ma / 1e3,
            w=3 * ma / 1e3,
            ma=ma,
            ua=1000 * ma,
        )
        for n, ma in enumerate(np.arange(300) % 20)
    ]
    (tmp_path / name).write_text(header + "\n".join(rows) + "\n")
    ((node, (times, milliamps)),) = meters.read_meter(tmp_path / name, 3.0)[0].items()
    assert node == {"m3_3.oml": "m3-3", "power.oml": "m3-3", "flocklab.csv": 3}.get(name)
    np.testing.assert_allclose(times - times[0], np.arange(300) / 100, atol=1e-6)
    np.testing.assert_allclose(milliamps, np.arange(300) % 20, atol=1e-9)


def test_iotlabs_own_file_gives_its_charge(real_data):
    path = real_data / "motes/iotlab-m3-power/consumption.oml"
    times, milliamps = meters.read_meter(path, 3.3)[0]["m3-1"]
    known = pd.read_csv(path.with_name("discharge.csv"))
    np.testing.assert_allclose(times - times[0], known.time_s, atol=0.01)
    np.testing.assert_allclose(milliamps, known.current_ma, atol=1e-3)


def test_a_long_trace_is_read_in_means(tmp_path, monkeypatch):
    monkeypatch.setattr(meters, "MAX_SAMPLES", 1001)
    current = np.random.default_rng(0).random(200_000).round(6)
    text = "".join(f"{n},{value}\n" for n, value in enumerate(current))
    (tmp_path / "long.csv.gz").write_bytes(gzip.compress(f"#time,current\n{text}7".encode(), 1))
    traces, notes = meters.read_meter(tmp_path / "long.csv.gz", 3.0)
    times, milliamps = traces[None]
    assert "means of 256 samples" in notes[0]
    assert times.tolist() == list(range(0, 781 * 256, 256))
    np.testing.assert_allclose(milliamps, 1000 * current[: 781 * 256].reshape(-1, 256).mean(axis=1))


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("Main voltage.csv", '"Timestamp","Value"\n0,3\n', "must say 'current'"),
        ("a.csv", "#time,current\n0,1\n1,oops\n", "oops"),
        ("a.oml", OML, "no samples"),
    ],
)
def test_bad_files(run, tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=message):
        fitted(run, tmp_path / name, node=3)
