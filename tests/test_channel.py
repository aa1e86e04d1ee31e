"""The medium, against stock ns-3 and against closed forms."""

import numpy as np
import pytest
from scipy import stats

import cxx
import workload
import wsncosim
from support import ROOT, line, placed, simulate

ALWAYS_ON = {"tree": "none", "sleep": "never"}


async def hidden_pair(node, size, delay_s):
    """Node 0 sends a long frame to node 1; node 2, hidden from it, sends ``delay_s`` later."""
    for step in range(100):
        await node.sleep_until(0.1 * step + 0.02 + (delay_s if node.id == 2 else 0))
        if node.id != 1:
            node.broadcast(bytes(size if node.id == 2 else 100))
    await node.sleep(0.1)
    return sum(message.sender == 0 for message in node.drain())


def heard_despite(size, delay_s, interferer_m, **radio):
    tables = {"algorithm": {"size": size, "delay_s": delay_s}}
    network = placed(0, 9, 9 + interferer_m)
    radio |= {"channel": "disk", "min_backoff_exponent": 0, **ALWAYS_ON}
    return simulate(hidden_pair, network, tables=tables, **radio)


@pytest.mark.parametrize(
    ("size", "delay_s"),
    [(5, 0.001), (100, 0.001), (100, -0.001), (5, -0.0002), (109, -0.0001), (100, 0.0)],
    ids=["inside", "later", "earlier", "over the start", "around", "together"],
)
def test_hidden_terminals_collide_whichever_starts_or_ends_first(size, delay_s):
    run = heard_despite(size, delay_s, interferer_m=2)
    assert run.results[1] == 0
    assert set(run.frames.query("sender == 0").fate) == {"collided"}


@pytest.mark.parametrize("delay_s", [0.005, -0.005])
def test_frames_that_do_not_overlap_arrive(delay_s):
    assert heard_despite(100, delay_s, interferer_m=2).results[1] >= 97


def test_the_stock_channel_forgets_an_interferer_that_ends_first():
    assert heard_despite(5, 0.001, interferer_m=2, stock_channel=True).results[1] >= 97


def survival(sinr, bits):
    """The O-QPSK error curve of IEEE 802.15.4-2006, annex E."""
    k = np.arange(2, 17)
    terms = (
        (-1.0) ** k
        * [stats.binom.pmf(n, 16, 0.5) * 2**16 for n in k]
        * np.exp(20 * sinr * (1 / k - 1))
    )
    return (1 - terms.sum() / 30) ** bits


#: ns-3's noise over 5 MHz, raised by the distance of the sensitivity from its ideal one.
NOISE_DBM = 10 * np.log10(1.3803e-23 * 290 * 5e6) + 30 + (106.58 - 95)


def snr(distance_m):
    return 10 ** ((-95 - 30 * np.log10(distance_m / 10) - NOISE_DBM) / 10)


@pytest.mark.parametrize(("profile", "weight"), [("ns3", 1), ("cc2420", 10**0.3)])
def test_an_interferer_already_on_the_air_harms_for_as_long_as_it_lasts(profile, weight):
    """It is too weak to lock on, and covers the first 3 of the frame's 3.968 ms."""
    wanted_m, interferer_m, frames = 10.0, 15.5, 3000

    async def agent(node):
        for step in range(frames):
            await node.sleep_until(0.02 * step + 0.01 - 0.000968 * (node.id == 2))
            if node.id != 1:
                node.broadcast(bytes(100))
        await node.sleep(0.1)
        return len(node.drain())

    network = placed(0, wanted_m, wanted_m + interferer_m)
    run = simulate(agent, network, min_backoff_exponent=0, profile=profile, **ALWAYS_ON)
    disturbed = snr(wanted_m) / (1 + weight * snr(interferer_m))
    expected = survival(disturbed, 750) * survival(snr(wanted_m), 242)
    assert expected < 0.8 * survival(snr(wanted_m), 992)
    assert stats.binomtest(run.results[1], frames, expected).pvalue > 0.001


@pytest.mark.parametrize("stock_channel", [False, True])
def test_a_hopeless_frame_blocks_its_receiver_as_on_the_stock_channel(stock_channel):
    """Node 0's frame is 4.4 dB below the sensitivity at node 1, which locks on it all the same."""

    async def agent(node):
        await node.sleep_until(0.01 + 0.001 * node.id)
        await node.broadcast(bytes(5 if node.id else 100))
        await node.sleep(0.1)

    radio = {"min_backoff_exponent": 0, "max_backoffs": 0, "stock_channel": stock_channel}
    run = simulate(agent, placed(0, 14, 19), profile="ns3", **radio, **ALWAYS_ON)
    assert run.frames.set_index("sender").fate[[1, 2]].tolist() == ["no channel access", "collided"]
    assert run.nodes.rx_s[1] == pytest.approx(0.003968)


@pytest.mark.parametrize(
    ("profile", "defers_dbm", "overlaps_dbm"),
    [("at86rf231", -76, -78), ("cc2650", -89, -91), ("cc2420", -94, -100), ("ns3", -100, -101)],
)
def test_a_radio_defers_down_to_its_chips_threshold(profile, defers_dbm, overlaps_dbm):
    """The CC2420 also defers to a frame that it can receive, and ns-3 to any that it locks on."""

    async def agent(node):
        for step in range(20):
            await node.sleep_until(0.1 * step + 0.01 + 0.001 * node.id)
            node.broadcast(bytes(100))

    def deferred(power_dbm):
        network = placed(0, 10 * 10 ** ((-95 - power_dbm) / 30))
        radio = {"profile": profile, "min_backoff_exponent": 0, "max_backoffs": 0, **ALWAYS_ON}
        return (~simulate(agent, network, **radio).frames.on_air).mean() * 2

    assert deferred(defers_dbm) == 1
    assert deferred(overlaps_dbm) <= 0.1


def survivors(profile, margin_db, delay_s, frames=400):
    """The share of node 0's 37-byte frames that node 1 gets through a weaker interferer."""

    async def agent(node):
        for step in range(frames):
            await node.sleep_until(0.01 * step + 0.005 + delay_s * (node.id == 2))
            if node.id != 1:
                node.broadcast(bytes(19))
        await node.sleep(0.1)
        return sum(message.sender == 0 for message in node.drain())

    network = placed(0, 1, 1 + 10 ** (margin_db / 30))
    radio = {"profile": profile, "min_backoff_exponent": 0, **ALWAYS_ON}
    return simulate(agent, network, **radio).results[1] / frames


def test_a_frame_needs_its_chips_margin_over_an_interferer():
    assert survivors("ns3", 0, 1e-6) == pytest.approx(survival(1, 43 * 8), abs=0.04)
    assert survivors("cc2420", 0, 1e-6) == pytest.approx(survival(10**-0.3, 43 * 8), abs=0.04)
    assert survivors("cc2420", 4, 1e-6) >= 0.98


def test_a_stronger_frame_captures_a_receiver_only_within_the_preamble():
    assert survivors("cc2420", 10, -100e-6) == 1
    assert survivors("cc2420", 10, -180e-6) == 0
    assert survivors("ns3", 10, -100e-6) == 0


def test_nodes_out_of_earshot_change_nothing():
    async def agent(node):
        for _ in range(100):
            await node.sleep(node.rng.exponential(0.01))
            await (node.send(0, bytes(30)) if node.id % 3 else node.broadcast(bytes(30)))

    def frames(*far):
        radio = {"fading_m": 2, "shadowing_db": 3, "loss": 0.1, **ALWAYS_ON}
        table = simulate(agent, placed(0, 8, -8, *far), **radio).frames.query("sender < 3")
        return table[["time_s", "sender", "kind", "attempt", "fate"]].astype(str).values.tolist()

    alone = frames()
    assert len({row[-1] for row in alone}) > 2
    assert frames(5000, 5004, 5008) == alone


@pytest.fixture(scope="module")
def stock_program(tmp_path_factory):
    source = ROOT / "ns3-module/examples/stock-broadcast.cc"
    return cxx.build(tmp_path_factory.mktemp("cxx") / "stock", source)


def test_delivery_under_light_load_matches_hand_written_stock_ns3(stock_program):
    sent, delivered, _ = workload.on_stock([stock_program], 25, 200, round_s=2.0)
    run = wsncosim.run(workload.scenario(25, 200, round_s=2.0))
    assert run.metrics["frames"] == sent
    assert workload.delivered(run) == pytest.approx(delivered, rel=0.01)


async def flat_out(node, share):
    end = 1.5 / share**0.5
    while node.now < end:
        await node.broadcast(bytes(20))
        await node.sleep(node.rng.exponential(0.003 * (1 / share - 1)))
    await node.sleep_until(end + 1)
    return len(node.drain())


@pytest.mark.parametrize("share", [0.02, 0.2, 1.0], ids=["light", "heavy", "saturated"])
def test_delivery_matches_the_stock_channel_where_no_terminal_is_hidden(share):
    """All sense one another, so frames overlap only if they begin within one turnaround."""
    network = {"layout": "random", "nodes": 8, "side_m": 3.0}

    def sample(stock_channel):
        tables = {"algorithm": {"share": share}, "traces": {"level": "summary"}}
        runs = [
            simulate(
                flat_out,
                network,
                tables=tables,
                seed=seed,
                profile="ns3",
                stock_channel=stock_channel,
                **ALWAYS_ON,
            )
            for seed in range(6)
        ]
        return np.array([[run.metrics["frames"], sum(run.results.values())] for run in runs])

    np.testing.assert_allclose(sample(False).sum(axis=0), sample(True).sum(axis=0), rtol=0.02)


def test_shadowing_is_seeded_symmetric_and_log_normal():
    async def agent(node):
        await node.sleep_until(0.01 * (node.id + 1))
        node.broadcast(b"")
        await node.sleep_until(1)
        return {message.sender: message.rssi_dbm for message in node.drain()}

    def deviations(seed):
        ring = np.exp(2j * np.pi * np.arange(30) / 30)
        network = {"positions": [[n, z.real, z.imag] for n, z in enumerate(ring)], "range_m": 20}
        run = simulate(agent, network, seed=seed, shadowing_db=4, **ALWAYS_ON)
        rssi = np.array([[run.results[a].get(str(b), 0) for b in range(30)] for a in range(30)])
        np.testing.assert_allclose(rssi, rssi.T)
        a, b = np.triu_indices(30, 1)
        return rssi[a, b] + 95 + 30 * np.log10(abs(ring[a] - ring[b]) / 20)

    first = deviations(1)
    assert stats.kstest(first, "norm", (0, 4)).pvalue > 0.01
    assert (first == deviations(1)).all()
    assert abs(np.corrcoef(first, deviations(2))[0, 1]) < 0.2


@pytest.mark.parametrize("stock_channel", [False, True])
def test_fading_draws_each_frames_power_anew(stock_channel):
    async def agent(node):
        for _ in range(2000 * (node.id == 0)):
            node.broadcast(b"")
        await node.sleep(10)
        return [message.rssi_dbm for message in node.drain()]

    run = simulate(agent, line(2, 1.0), fading_m=1, stock_channel=stock_channel, **ALWAYS_ON)
    gains = 10 ** ((np.array(run.results[1]) + 65) / 10)
    assert stats.kstest(gains, "expon").pvalue > 0.01


async def lone_broadcasts(node, order, frames, start_s=0.0):
    await node.sleep_until(
        start_s + order.index(node.id) * frames * 0.005, radio_off=node.now < start_s - 1
    )
    for _ in range(frames):
        node.broadcast(bytes(50))
    await node.sleep_until(start_s + len(order) * frames * 0.005)
    senders = [message.sender for message in node.drain()]
    return {id_: senders.count(id_) for id_ in order}


def test_measured_links_deliver_at_their_measured_ratios(real_data):
    frames, order = 100, [*range(1, 55)]
    table = np.loadtxt(real_data / "intel-lab/connectivity.txt")
    network = {"positions": "data:intel-lab/mote_locs.txt"}
    tables = {"algorithm": {"order": order, "frames": frames}, "traces": {"level": "summary"}}
    links = {"channel": "measured", "links": "data:intel-lab/connectivity.txt", **ALWAYS_ON}
    results = simulate(lone_broadcasts, network, tables=tables, **links).results
    table = table[table[:, 1] > 0]
    got = np.array([results[int(receiver)][str(int(sender))] for sender, receiver, _ in table])
    pdr = table[:, 2]
    assert not got[pdr == 0].any()
    z = (got - frames * pdr)[pdr > 0.05] / np.sqrt(frames * pdr * (1 - pdr))[pdr > 0.05]
    assert abs(z.mean()) < 0.1
    assert z.std() == pytest.approx(1, abs=0.07)


def test_a_k7_trace_changes_the_links_over_time(tmp_path):
    rows = [
        ("00:00", "a", "b", 1.0),
        ("00:00", "b", "a", 1.0),
        ("10:00", "a", "b", 0.2),
        ("10:00", "b", "a", 1.0),
    ]
    (tmp_path / "trace.k7").write_text(
        '{"channels": [26]}\ndatetime,src,dst,channel,mean_rssi,pdr,tx_count\n'
        + "".join(f"2018-01-11T00:{at},{a},{b},26,-70,{pdr},100\n" for at, a, b, pdr in rows)
    )

    def ratio(start_s):
        tables = {"algorithm": {"order": ["a", "b"], "frames": 1000, "start_s": start_s}}
        links = {"channel": "measured", "links": str(tmp_path / "trace.k7"), **ALWAYS_ON}
        return simulate(lone_broadcasts, {}, tables=tables, **links).results["b"]["a"] / 1000

    assert ratio(0) == 1
    assert ratio(700) == pytest.approx(0.2, abs=0.04)


def test_grenoble_runs_without_positions(real_data):
    radio = {"channel": "measured", "links": "data:iotlab/grenoble.k7.gz"}
    run = wsncosim.run({"radio": radio, "algorithm": {"name": "collect", "epochs": 20}})
    assert len(run.nodes) == 50
    assert run.nodes.x_m.isna().all()
    # On this channel seven nodes hang on one link, which delivers 30% one way and 3% back.
    assert len(run.summary["unreachable"]) == 7
    assert run.metrics["delivery"] >= 0.99 * 43 / 50


def test_path_loss_is_fitted_to_strasbourgs_rssi(real_data):
    """A least-squares fit over all channels gives -40.8 dBm at 1 m, 2.25 and 6.9 dB."""

    async def agent(node):
        node.broadcast(b"")
        await node.sleep(1)

    network = {"positions": "data:iotlab/strasbourg_nodes.csv"}
    run = simulate(agent, network, rssi="data:iotlab/strasbourg_links.csv.gz", **ALWAYS_ON)
    channel = run.summary["path_loss"]
    assert channel["exponent"] == pytest.approx(2.25, abs=0.15)
    assert channel["shadowing_db"] == pytest.approx(6.9, abs=0.5)
    assert -95 + 10 * channel["exponent"] * np.log10(channel["range_m"]) == pytest.approx(
        -40.8, abs=2
    )


def test_long_exchange_messages_arrive_whole_at_the_intel_lab(real_data):
    async def agent(node):
        heard = await node.exchange(bytes([node.id]) * 12_000)
        return sum(value == bytes([other]) * 12_000 for other, value in heard.items())

    network = {"positions": "data:intel-lab/mote_locs.txt", "exclude": [5, 15], "root": 16}
    for channel in ("disk", "log-distance"):
        run = simulate(agent, network, channel=channel)
        assert sum(run.results.values()) >= 0.99 * len(run.neighbors)


def test_a_links_mean_rssi_is_that_of_the_frames_that_arrived():
    async def agent(node):
        for _ in range(100):
            await node.sleep(0.1)
            if node.id == 0:
                await node.broadcast(b"")
        await node.sleep(1)
        return [message.rssi_dbm for message in node.drain()]

    run = simulate(agent, placed(0, 5), loss=0.5)
    assert 30 < len(run.results[1]) < 70
    assert run.links.rssi_dbm.item() == pytest.approx(np.mean(run.results[1]))
