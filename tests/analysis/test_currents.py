import numpy as np
import pandas as pd
import pytest

import wsncosim
from support import line, simulate
from wsncosim import InputError, analysis
from wsncosim.traces.energy import priced

TRUE_MA = {"tx 0 dBm": 21.0, "rx": 25.0, "listen": 20.0, "sleep": 0.05}
TRUE = wsncosim.load_profile("cc2420").model_copy(
    update={"tx_ma": {0: 21.0}, "rx_ma": 25.0, "listen_ma": 20.0, "sleep_ma": 0.05}
)


async def varied(node):
    """In turn, nodes send more or less; each listens to a share of the others, and then idles."""
    for turn in range(24):
        await node.sleep_until(turn, radio_off=True)
        if turn == node.id:
            await node.sleep(0.005)
            await node.broadcast(bytes(int(node.rng.integers(100, 12_000))))
        elif node.id % 3 == 0 and abs(turn - node.id) <= 2:
            await node.sleep(0.7 * node.rng.random())
    await node.sleep(node.rng.random() * (node.id % 2))
    await node.sleep_until(30, radio_off=True)


@pytest.fixture(scope="module")
def run():
    return simulate(varied, line(24, 4.0), "ideal", tree="none")


def energies(run, noise, seed=0):
    joules = analysis.reprice(run, TRUE).nodes["energy_j"]
    return joules * (1 + noise * np.random.default_rng(seed).normal(size=len(joules)))


def fit_text(run, tmp_path, text, **options):
    (tmp_path / "motes.csv").write_text(text, encoding="utf-8")
    return analysis.fit_currents([(run, tmp_path / "motes.csv")], **options)


def test_intervals_hold_the_true_currents(run, tmp_path):
    fits = [fit_text(run, tmp_path, energies(run, 0.01, seed).to_csv()) for seed in range(40)]
    for state in ("tx 0 dBm", "rx", "listen"):
        rows = pd.DataFrame([fit.currents.loc[state] for fit in fits])
        assert rows["determined"].all()
        assert rows["fitted_ma"].mean() == pytest.approx(TRUE_MA[state], rel=0.01)
        assert (
            (rows["low_ma"] < TRUE_MA[state]) & (TRUE_MA[state] < rows["high_ma"])
        ).mean() > 0.87
    assert fits[0].profile.wake_ma == 0.426


def test_the_saved_profile_prices_the_run_as_measured(run, tmp_path):
    fit_text(run, tmp_path, energies(run, 0).to_csv()).save(tmp_path / "fitted.toml")
    repriced = analysis.reprice(run, tmp_path / "fitted.toml")
    np.testing.assert_allclose(repriced.nodes["energy_j"], energies(run, 0), rtol=1e-5)
    assert repriced.profile.tx_ma[-25] == pytest.approx(8.5 + 21 - 17.4)


@pytest.mark.parametrize(
    ("title", "factor"),
    [("Energy (mJ)", 1e3), ("energy_µJ", 1e6), ("energy_mWh", 1 / 3.6), ("charge_mAh", 1 / 10.8)],
)
def test_units(run, tmp_path, title, factor):
    text = (energies(run, 0) * factor).rename(title).to_csv(sep=";", decimal=",")
    assert fit_text(run, tmp_path, text).profile.rx_ma == pytest.approx(25)


def test_a_longer_measurement_states_its_duration(run, tmp_path):
    table = (4 * energies(run, 0)).to_frame().assign(duration_min=2)
    assert fit_text(run, tmp_path, table.to_csv()).profile.rx_ma == pytest.approx(25)


def test_currents_that_cannot_be_separated_are_named(tmp_path):
    async def pairs(node):
        for _ in range(1 + node.id // 2):
            await node.sleep(0.005)
            for speaker in (0, 1):
                start = node.now
                if node.id % 2 == speaker:
                    await node.broadcast(bytes(100))
                await node.sleep_until(start + 0.02)
        await node.sleep((node.id * 7 % 5) / 10)
        await node.sleep_until(2, radio_off=True)

    # Each node receives exactly as long as it sends.
    network = {"positions": [[n, n // 2 * 100 + n % 2, 0] for n in range(12)]}
    run = simulate(pairs, network, "ideal", tree="none")
    fit = fit_text(run, tmp_path, energies(run, 0.001).to_csv())
    assert any("cannot separate 'tx 0 dBm' from 'rx'" in note for note in fit.notes)
    assert fit.currents.loc[["tx 0 dBm", "rx"], "fitted_ma"].isna().all()
    assert fit.profile.listen_ma == pytest.approx(20, rel=0.01)
    assert fit.profile.rx_ma + fit.profile.tx_ma[0] == pytest.approx(46, rel=0.05)


def test_sleep_is_scaled_apart_from_the_other_undetermined_currents(tmp_path):
    overrides = {"radio.backend": "ideal", "algorithm.epochs": 3}
    run = wsncosim.run("collect", overrides=overrides)
    fit = fit_text(run, tmp_path, energies(run, 0.02).to_csv())
    assert not fit.currents.loc["rx", "determined"]
    assert fit.profile.sleep_ma == pytest.approx(0.05, rel=0.05)
    assert fit.profile.rx_ma == pytest.approx(TRUE.rx_ma, rel=0.2)


def test_one_node_determines_nothing(run, tmp_path):
    fit = fit_text(run, tmp_path, "node,energy_j\n3,0.2\n")
    assert not fit.currents["determined"].any()
    assert (fit.profile.rx_ma, fit.profile.sleep_ma) == (18.8, 0.02)


def trace(run, times, delay_s=0.0):
    own = priced(run.intervals.query("node == 3"), TRUE)
    milliamps = (own["energy_j"] / own["duration_s"] / 0.003).to_numpy()
    current = milliamps[np.searchsorted(own["time_s"], times - delay_s, side="right") - 1]
    current = current + np.random.default_rng(0).normal(0, 0.3, len(times))
    return pd.DataFrame({"time_s": times, "current_ma": current})


def test_a_current_trace(run, tmp_path):
    samples = trace(run, np.arange(0.50001, 6, 0.0002))
    samples["time_s"] += 1000
    fit = fit_text(run, tmp_path, samples.to_csv(index=False), node=3, start_s=0.50001)
    for state, milliamps in TRUE_MA.items():
        assert fit.currents.loc[state, "fitted_ma"] == pytest.approx(milliamps, abs=0.03)
    assert fit.currents.loc[list(TRUE_MA), "determined"].all()
    found = fit_text(run, tmp_path, samples.to_csv(index=False), node=3)
    start_s = float(" ".join(found.notes).split("begins at ")[1].split()[0])
    assert start_s == pytest.approx(0.5, abs=0.0002)
    assert found.profile.rx_ma == pytest.approx(25, abs=0.03)


def test_a_trace_with_other_backoffs_is_averaged(run, tmp_path):
    times = np.arange(0.50001, 6, 0.0002)
    fit = fit_text(
        run, tmp_path, trace(run, times, 0.001 * np.sin(9 * times)).to_csv(index=False), node=3
    )
    for state, row in (
        fit.currents.query("determined").drop(index="wake", errors="ignore").iterrows()
    ):
        assert row["fitted_ma"] == pytest.approx(TRUE_MA[state], rel=0.02, abs=0.01)
    assert fit.profile.listen_ma == pytest.approx(20, rel=0.1)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("node,energy\n1,2\n", "no unit"),
        ("node,energy (kcal)\n1,2\n", "unknown unit"),
        ("node,energy_j\n1,2\n99,1\n", "line 3.*none of the run's nodes"),
        ("node,energy_j\n1,2\n1,1\n", "line 3.*twice"),
        ("node,energy_j\n1,-2\n", "not a positive"),
        ("node,energy_j,time\n1,2,30\n", "no unit. Name it duration_s"),
        ("node,volts\n1,2\n", "expected the columns"),
        ("time_s,current_ma\n1,2\n", "whose trace"),
    ],
)
def test_bad_files(run, tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        fit_text(run, tmp_path, text)
