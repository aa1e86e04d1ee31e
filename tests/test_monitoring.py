"""``collect`` and ``send-on-change``."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import wsncosim
from support import line


def monitor(folder, readings, radio=None, **algorithm):
    np.savetxt(folder / "readings.csv", readings, delimiter=",", header="0,1,2,3", comments="")
    scenario = {"network": line(4), "radio": {"backend": "ideal"} | (radio or {})}
    return wsncosim.run(
        scenario | {"algorithm": algorithm, "data": {"file": folder / "readings.csv"}}
    )


def walk(seed, epochs=60):
    rng = np.random.default_rng(seed)
    return (
        20 + rng.normal(0, 0.2, (epochs, 4)).cumsum(axis=0) + 50 * (rng.random((epochs, 4)) < 0.02)
    )


@given(
    st.integers(0, 99),
    st.sampled_from([0.1, 0.5, 3]),
    st.sampled_from([1, 7]),
    st.sampled_from([0, 0.6]),
)
def test_what_the_sink_vouches_for_is_within_the_bound(
    tmp_path_factory, seed, epsilon, batch, loss
):
    readings, radio = walk(seed), {"loss": loss, "repair_rounds": 0, "max_retries": 0}
    keys = {"name": "send-on-change", "epsilon": epsilon, "batch": batch, "refresh": 20}
    run = monitor(tmp_path_factory.mktemp("walk"), readings, radio, **keys)
    if "estimates" in run.tables:
        values, confirmed = (np.stack(run.table("estimates")[c]) for c in ("value", "confirmed"))
        assert np.abs(values - readings)[confirmed].max(initial=0) <= epsilon
    if not loss:
        assert confirmed.all()
        assert run.nodes.packets.tolist() == run.nodes.model_packets.tolist()


@pytest.mark.parametrize("keys", [{"step": 0.5}, {"step": 0.5, "batch": 7}, {"step": 0.001}])
def test_collection_in_steps_errs_by_half_a_step(tmp_path, keys):
    readings = walk(1)
    run = monitor(tmp_path, readings, name="collect", **keys)
    rounded = np.rint(readings / keys["step"]) * keys["step"]
    assert run.metrics["mse"] == pytest.approx(np.mean((rounded - readings) ** 2), rel=1e-2)
    assert run.nodes.packets.tolist() == run.nodes.model_packets.tolist()
    assert run.metrics["delivery"] == 1


def test_sampling_less_often_holds_the_last_reading(tmp_path):
    readings = walk(2)
    held = readings[::5].repeat(5, axis=0)
    run = monitor(tmp_path, readings, name="collect", every=5)
    assert run.metrics["mse"] == pytest.approx(np.mean((held - readings) ** 2), rel=1e-4)


def test_improved_compression_costs_less_than_collection():
    pca = {"name": "pca", "variant": "improved", "application": "compress", "epsilon": 0.5}
    ours, raw = (
        wsncosim.run({"base": "collect", "algorithm": keys | {"epochs": 20}}).metrics
        for keys in (pca, {})
    )
    assert ours["max_error"] <= 0.5
    assert ours["awake_energy_j"] < 0.75 * raw["awake_energy_j"]


def test_improved_pca_finds_a_sensor_that_spikes_between_its_snapshots(tmp_path):
    rng = np.random.default_rng(0)
    readings = 20 + np.sin(np.arange(600) / 40)[:, None] + rng.normal(0, 0.05, (600, 4))
    readings[2::100, 2] += [100, -100] * 3
    keys = {"name": "pca", "components": 2, "train_epochs": 400, "epochs": 200}
    ours = monitor(tmp_path, readings, variant="improved", **keys).metrics
    exact = monitor(tmp_path, readings, basis="centralised", **keys).metrics
    assert ours["retained_variance"] > exact["retained_variance"] - 0.01 > 0.98
