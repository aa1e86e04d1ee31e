import pytest

from support import line, simulate
from wsncosim import InputError, analysis


def summary(number=0, tx=0.5, rx=6.0, rate=32768, seconds=60, late=0):
    total, tx, rx = seconds * rate + late, int(tx * rate), int(rx * rate)
    states = {"CPU": rate, "LPM": total - rate, "Deep LPM": 0, "Radio Tx": tx, "Radio Rx": rx}
    lines = [f"--- Period summary #{number} ({total // rate} seconds)", f"Total time  : {total:10}"]
    for name, ticks in (states | {"Radio total": tx + rx}).items():
        lines.append(f"{name:12}: {ticks:10}/{total:10} ({1000 * ticks // total} permil)")
    return [f"[INFO: Energest  ] {text}" for text in lines]


def read(tmp_path, lines, name="7.log", **options):
    (tmp_path / name).write_bytes("\r\n".join(lines).encode("latin-1"))
    return analysis.read_energest(tmp_path / name, **options)


@pytest.mark.parametrize(
    "prefix",
    [
        "01:00.236\tID:{}\t",
        "1:01:00.236\tID:{}\t",
        "60236\tID:{}\t",
        "60236000 {} ",
        "60236000:{}:",
        "60236000:{} ",
        "60236000 node-{} ",
        "1600000000.25,7,{},r,",
        "1600000000.25;{};",
        "60236000 {} \x1b[0;96m",
    ],
)
def test_interleaved_nodes(tmp_path, prefix):
    lines = ["Starting COOJA logger", "\xff\xfe noise"]
    for first, second in zip(summary(), summary(tx=0.25), strict=True):
        lines += [prefix.format(1) + first, prefix.format(12) + second, "5 1 [INFO: App] CPU: 3"]
    log = read(tmp_path, lines)
    assert log.periods.to_numpy().tolist() == [
        [1, 0, 60, 1, 59, 0, 0.5, 6],
        [12, 0, 60, 1, 59, 0, 0.25, 6],
    ]
    assert not log.notes


@pytest.mark.parametrize(
    "prefix", ["", "[2024-01-31 12:00:00.123] ", "12:00:00 ", "12:00:00.5 -> "]
)
def test_one_mote_is_named_after_its_file(tmp_path, prefix):
    log = read(tmp_path, [prefix + text for text in summary(0) + summary(1)])
    assert log.periods[["node", "period"]].to_numpy().tolist() == [[7, 0], [7, 1]]


@pytest.mark.parametrize("rate", [32768, 31250, 62500, 65536, 1_000_000])
@pytest.mark.parametrize(("seconds", "late"), [(60, 39), (60, -1), (10, 0), (10, -1)])
def test_the_tick_rate_is_found(tmp_path, rate, seconds, late):
    periods = read(tmp_path, summary(rate=rate, seconds=seconds, late=late)).periods
    assert periods["rx_s"].tolist() == [6]


def test_an_unknown_tick_rate_must_be_given(tmp_path):
    with pytest.raises(InputError, match="ticks-per-second"):
        read(tmp_path, summary(rate=50_000))
    assert read(tmp_path, summary(rate=50_000), ticks_per_second=50_000).periods["rx_s"][0] == 6


def test_damaged_periods_are_left_out_and_named(tmp_path):
    garbled = [text.replace("16384", "1684") for text in summary(1)]
    log = read(tmp_path, summary(0) + garbled + summary(2) + summary(3, 9)[1:] + summary(4)[:4])
    assert log.periods[["period", "tx_s"]].to_numpy().tolist() == [[0, 0.5], [2, 0.5]]
    assert "skipped 2 periods" in log.notes[0]
    assert "skips 1 period" in log.notes[1]


def test_what_cannot_be_read_is_refused(tmp_path):
    with pytest.raises(InputError, match="no complete summary"):
        read(tmp_path, ["P 1.0 0 5 6 7"])
    with pytest.raises(InputError, match=r"line 9.*no id"):
        read(tmp_path, [f"<mote {n}> {text}" for n in "ab" for text in summary()])
    with pytest.raises(InputError, match="No such file"):
        analysis.read_energest(tmp_path / "absent")


def test_shares_node_by_node(tmp_path):
    async def agent(node):
        await node.sleep(2.001)  # the receiver is off for the first millisecond
        await node.sleep_until(10, radio_off=True)

    run = simulate(agent, line(2), "ideal", tree="none")
    with pytest.raises(InputError, match="has the nodes 7"):
        analysis.compare_energest(run, read(tmp_path, summary()))
    table = analysis.compare_energest(run, analysis.read_energest([(1, tmp_path / "7.log")]))
    shares = table.loc[1, ["mote_tx", "run_tx", "mote_rx", "run_rx", "rx_ratio"]]
    assert shares.tolist() == pytest.approx([0.5 / 60, 0, 0.1, 0.2, 2])
    assert table["mote_s"].isna().tolist() == [True, False]


def test_powertrace(tmp_path):
    sums = "4294967000 5 800 6000 0 5000"
    lines = [
        f" 15365 P 8.0 1 {sums} 32768 1933312 16384 196608 0 2500 (radio 0.17% / 0.17% tx)",
        f" 15365 SP 8.0 1 {sums} 1 1 1 1 0 0",
        f"label 15370 P 1.1 1 {sums} 32768 1933312 8192 196608 0 2500 (radio 0.17% / 0.17% tx)",
    ]
    assert read(tmp_path, lines).periods.to_numpy().tolist() == [
        [8, 1, 60, 1, 59, 0, 0.5, 6],
        [257, 1, 60, 1, 59, 0, 0.25, 6],
    ]


@pytest.mark.parametrize(
    ("driver", "sender_us", "receiver_us"),
    [(None, 1408 - 160, 0), ("cc2538", 1408 + 192, 0), ("cooja", 1408, 352)],
)
def test_sending_is_timed_as_the_driver_times_it(tmp_path, driver, sender_us, receiver_us):
    async def agent(node):
        await node.sleep(0.01)
        if node.id:
            await node.send(0, bytes(20))  # 38 bytes, and the PHY's 6
        await node.sleep_until(1)

    run = simulate(agent, line(2), "ideal", tree="none")
    log = read(tmp_path, [f"1.5;m3-{node};{text}" for node in (0, 1) for text in summary()])
    table = analysis.compare_energest(run, log, driver)
    assert (1e6 * table.run_tx).tolist() == pytest.approx([receiver_us, sender_us], abs=1e-6)
    assert (table.run_tx + table.run_rx).tolist() == pytest.approx([0.999, 0.999])
    assert table.mote_s.tolist() == [60, 60]
