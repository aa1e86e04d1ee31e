"""A setting does what it says on both back ends, or the run says that it did not."""

import tracemalloc

import numpy as np
import pytest

import wsncosim
from support import both_backends, line, simulate
from wsncosim.algorithms import sensing

SMALL = {"network.nodes": 6, "algorithm.epochs": 3}


def notes(run):
    return " ".join(run.summary["notes"])


@both_backends
def test_a_link_that_the_power_cannot_span_does_not_work(backend):
    weak = SMALL | {"radio.backend": backend, "radio.tx_power_dbm": -25}
    run = wsncosim.run("collect", overrides=weak)
    assert run.metrics["delivery"] == 1 / 6
    assert "does not span" in notes(run)


@both_backends
def test_single_nodes_have_a_power_of_their_own(backend):
    async def agent(node):
        return list(await node.exchange(1.0))

    run = simulate(agent, line(3), backend, tree="none", node_power_dbm={"2": -20})
    assert run.results == {0: [1], 1: [0], 2: [1]}
    sent = run.frames.groupby("sender").power_dbm.unique().map(list)
    assert sent.to_dict() == {0: [0], 1: [0], 2: [-20]}


@pytest.mark.parametrize(
    ("changes", "note"),
    [
        ({"failures": [{"at_s": 500, "node": 3}]}, "1 of 1 failures never happened"),
        ({"radio.shadowing_db": 10}, "radio.shadowing_db: no effect on the ideal back end"),
        ({"stop.first_death": True}, "stop.first_death: no effect without a battery"),
        ({"network.nearest": 2}, "network.nearest: no effect"),
        ({"radio.tx_power_dbm": -30}, "priced as at -25 dBm"),
    ],
)
def test_a_setting_without_effect_gets_a_note(changes, note):
    ideal = SMALL | {"radio.backend": "ideal"}
    assert note in notes(wsncosim.run("collect", overrides=ideal | changes))
    assert note not in notes(wsncosim.run("collect", overrides=ideal))


def test_a_run_that_outlasts_its_link_trace_says_so(tmp_path):
    (tmp_path / "links.csv").write_text("time_s,src,dst,pdr\n0,0,1,1\n0,1,0,1\n40,1,0,0.9\n")
    radio = {"channel": "measured", "links": tmp_path / "links.csv"}
    run = wsncosim.run({"radio": radio, "algorithm": {"name": "collect", "epochs": 3}})
    assert "The link trace ended at 40 s" in notes(run)


def test_a_longer_period_reads_the_file_in_longer_epochs(tmp_path):
    (tmp_path / "r.csv").write_text("time_s,0\n" + "".join(f"{30 * n},{n}\n" for n in range(40)))
    given = {"radio.backend": "ideal", "network.nodes": 1, "data.file": tmp_path / "r.csv"}
    by_algorithm, by_data = (
        wsncosim.run("collect", overrides=given | {"algorithm.epochs": 3, f"{table}.epoch_s": 300})
        for table in ("algorithm", "data")
    )
    assert by_algorithm.metrics == by_data.metrics
    assert by_algorithm.records.readings.map(list).tolist() == [[4.5], [14.5], [24.5]]


@pytest.mark.parametrize(("profile", "milliamps"), [("at86rf233", 11.8), ("at86rf231", 11.6)])
def test_sending_is_priced_at_its_own_level(profile, milliamps):
    assert wsncosim.load_profile(profile).tx_ma[0] == milliamps


async def disagreeing(node):
    if node.is_root:
        node.broadcast(b"go")
    told = node.is_root or await node.receive(timeout=1) is not None
    await (node.collect(1.0) if told else node.exchange(1.0))


async def mistaken(node):
    await (node.collect(1.0) if node.is_root else node.aggregate(1.0))


@both_backends
def test_agents_may_disagree_only_after_a_loss(backend):
    assert simulate(disagreeing, line(2), backend, loss=1.0).metrics["delivery"] == 0
    with pytest.raises(wsncosim.InputError, match="must call the same services"):
        simulate(mistaken, line(3), backend, tables={"failures": [{"at_s": 0, "node": 2}]})


def test_a_direct_message_from_inside_a_turn_is_refused():
    async def agent(node):
        await node.turns(lambda _: node.broadcast(b"direct") and None)

    with pytest.raises(wsncosim.InputError, match="from a function that a service calls"):
        simulate(agent, line(2), "ideal")


def test_no_run_lasts_beyond_100_years():
    async def agent(node):
        await node.sleep(4e9, radio_off=True)

    with pytest.raises(wsncosim.InputError, match="100 years"):
        simulate(agent, line(2), tree="none")


def test_the_free_wait_for_a_call_is_declared():
    async def agent(node, delay_s=0.0):
        await node.sleep(delay_s * node.id, radio_off=True)
        await node.exchange(None)

    run = simulate(agent, line(2), "ideal", tables={"algorithm": {"delay_s": 42.125}})
    assert "up to 42.125 s apart" in notes(run)
    assert any("when the last agent reaches it" in line for line in run.summary["assumptions"])
    assert "apart" not in notes(simulate(agent, line(2), "ideal"))


@both_backends
def test_a_receiver_stays_to_acknowledge_a_repeat(backend):
    settings = {"radio.backend": backend, "radio.loss": 0.5, "network.nodes": 20}
    run = wsncosim.run("collect", overrides=settings | {"algorithm.epochs": 10})
    frames = run.frames.query("phase == 'monitor' and kind == 'data' and on_air")
    assert (frames.fate == "asleep").mean() < 0.1


@both_backends
def test_silence_draws_no_requests(backend):
    async def agent(node):
        for _ in range(10):
            await node.feedback(b"news")
            await node.exchange(b"news" if node.id % 3 == 0 else None)

    run = simulate(agent, {"layout": "grid", "nodes": 16}, backend, loss=0.7)
    requests = run.frames.query("kind == 'request'")
    assert len(requests) > 20
    assert requests.message.notna().all()


def test_upkeep_goes_on_during_a_long_call():
    async def agent(node):
        await node.turns(lambda _: bytes(20_000))

    run = simulate(agent, line(12), tree="etx", upkeep_period_s=10)
    beacons = run.frames.query("phase == 'upkeep' and kind == 'beacon' and sender == 0")
    assert run.calls.duration_s[0] > 50
    assert len(beacons) >= run.calls.duration_s[0] // 10 - 1


def test_readings_are_made_and_scored_in_flat_memory(monkeypatch):
    monkeypatch.setattr(sensing, "_PIECE_EPOCHS", 50)
    monkeypatch.setattr("wsncosim.traces.records._CHUNK_VALUES", 2000)
    monkeypatch.setattr("wsncosim.traces.writer._CALLS_PER_CHUNK", 50)
    monkeypatch.setattr("wsncosim.algorithms.estimates._PICTURED_EPOCHS", 50)
    settings = {"radio.backend": "ideal", "network.nodes": 3, "traces.level": "summary"}

    def peak(epochs):
        tracemalloc.start()
        run = wsncosim.run("collect", overrides=settings | {"algorithm.epochs": epochs})
        assert run.metrics["max_error"] < 1e-5
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    peak(10)
    assert peak(2000) < 1.5 * peak(400)


def test_the_intel_lab_is_scored_on_one_set_of_rows_against_a_trivial_baseline(real_data):
    settings = {"radio.backend": "ideal", "traces.level": "summary", "algorithm.name": "collect"}
    settings |= {"failures": [{"at_s": 20, "node": 16}]}
    first, second = (
        wsncosim.run("intel-lab", overrides=settings | {"algorithm.train_epochs": train}).metrics
        for train in (1440, 0)
    )
    assert first["delivery"] == 1 / 1440
    assert first["retained_variance"] == second["retained_variance"] < 0.5
    np.testing.assert_allclose(first["baseline_mse"], first["mse"], rtol=1e-5)
