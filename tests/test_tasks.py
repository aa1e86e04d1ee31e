"""Spawned tasks, ports and routed messages, on both back ends and every MAC."""

import numpy as np
import pytest

import wsncosim
from support import assert_times_add_up, line, placed, simulate
from wsncosim.errors import AgentError, DeadlockError, InputError, ProtocolError

RADIOS = {"ideal": {"backend": "ideal"}, "scheduled": {}, "csma": {"mac": "csma"}}
everywhere = pytest.mark.parametrize("radio", RADIOS.values(), ids=RADIOS)
GRID = {"layout": "grid", "nodes": 49, "spacing_m": 6.0}


@everywhere
def test_a_node_listens_on_two_ports_while_it_sends(radio):
    async def listen(node, port, heard):
        while message := await node.receive(port=port):
            heard.append([port, message.payload, message.origin, message.hops])

    async def agent(node):
        heard = []
        for port in (0, 7):
            node.spawn(listen(node, port, heard))
        await node.sleep(0.01 + 0.1 * node.id, radio_off=True)
        for port in (7, 0, 9):
            await node.broadcast(port + node.id, port=port)
        await node.sleep_until(1, radio_off=True)
        return heard, [message.payload for message in node.drain(port=9)], node.root

    run = simulate(agent, line(2), **radio)
    assert run.results[0] == [[[7, 8, 1, 1], [0, 1, 1, 1]], [10], 0]
    assert run.results[1] == [[[7, 7, 0, 1], [0, 0, 0, 1]], [9], 0]
    assert_times_add_up(run)


@everywhere
def test_tasks_are_awaited_cancelled_and_ended_with_their_agent(radio):
    log = []

    async def work(node, name, seconds):
        try:
            await node.sleep(seconds)
            return name
        finally:
            log.append((name, round(node.now, 3)))

    async def quit_itself(node, handle):
        handle[0].cancel()
        await node.sleep(0.1)
        log.append("unreachable")

    async def agent(node):
        quick, slow = node.spawn(work(node, "quick", 1)), node.spawn(work(node, "slow", 5))
        node.spawn(work(node, "endless", 1e6))
        handle = []
        handle.append(node.spawn(quit_itself(node, handle)))
        first = await quick
        slow.cancel()
        await node.sleep(1)
        return first, await slow, slow.done, await quick

    run = simulate(agent, line(1), **radio)
    assert run.results[0] == ["quick", None, True, "quick"]
    assert log == [("quick", 1), ("slow", 1), ("endless", 2)]


def test_the_radio_sleeps_only_while_no_task_listens():
    async def listen(node):
        await node.receive(timeout=2)

    async def agent(node):
        node.spawn(listen(node))
        await node.sleep(10, radio_off=True)

    assert simulate(agent, line(1), tree="none").nodes.sleep_s[0] == pytest.approx(8)


@everywhere
def test_other_tasks_keep_their_times_during_a_service_call(radio):
    async def tick(node, ticks):
        while True:
            await node.sleep(0.05)
            ticks.append(node.now)
            node.broadcast(b"tick")

    async def agent(node):
        ticks = []
        node.spawn(tick(node, ticks))
        rows = await node.collect(bytes(3000))
        return len(rows or ()), ticks

    results = simulate(agent, line(3), **radio).results
    assert results[0][0] == 3
    assert len(results[0][1]) > 5
    np.testing.assert_allclose(np.diff(results[0][1]), 0.05, atol=1e-6)


@everywhere
def test_an_exception_in_a_task_names_its_node_and_time(radio):
    async def fail(node):
        await node.sleep(2)
        return 1 / (node.id - 1)

    async def agent(node):
        node.spawn(fail(node))
        await node.sleep(5)

    with pytest.raises(AgentError, match=r"node 1 at [12]\.[09]\d+ s raised ZeroDivisionError"):
        simulate(agent, line(2), **radio)


async def spawn_for_ever(node):
    while True:
        node.spawn(node.receive())


async def send_for_ever(node):
    while True:
        node.route(b"")


async def call_twice(node):
    async def call():
        await node.exchange(1)

    node.spawn(call())
    await call()


async def spawn_a_function(node):
    node.spawn(call_twice)


async def use_a_wrong_port(node):
    node.broadcast(b"", port=256)


@pytest.mark.parametrize(
    ("agent", "cause"),
    [
        (spawn_for_ever, "while 1,000 are running"),
        (send_for_ever, "while 1,000 are queued"),
        (call_twice, "call services at once"),
        (spawn_a_function, "a call of an async function"),
        (use_a_wrong_port, "from 0 to 255"),
    ],
)
@everywhere
def test_misuse_is_refused(radio, agent, cause, monkeypatch):
    monkeypatch.setattr("wsncosim.runtime.scheduler.MAX_TASKS", 1000)
    monkeypatch.setattr("wsncosim.runtime.node.MAX_QUEUED", 1000)
    with pytest.raises(ProtocolError, match=cause):
        simulate(agent, line(2), **radio)


@everywhere
def test_tasks_that_wait_for_ever_are_reported(radio):
    async def agent(node):
        await (node.spawn(node.receive()) if node.id else node.aggregate(1))

    with pytest.raises(DeadlockError, match="node 1 for a task"):
        simulate(agent, line(2), **radio)


@everywhere
@pytest.mark.parametrize("tree", ["geometric", "etx"])
def test_a_message_takes_the_trees_path_between_any_two_nodes(radio, tree):
    """The root, node 0, has the branches 1, 2 and 3, 4."""

    async def agent(node):
        for to in range(5):
            await node.sleep_until(node.id + to / 5)
            await node.route(bytes([node.id]) * 250, to=to, port=3)
        await node.sleep_until(6)
        got = node.drain(port=3)
        assert all(message.payload == bytes([message.origin]) * 250 for message in got)
        return [[message.origin, message.hops] for message in got]

    steps = [0, 1, 2, -1, -2]
    network = placed(*(7 * step for step in steps)) | {"root": 0}
    run = simulate(agent, network, tree=tree, **radio)
    for node, step in enumerate(steps):
        assert run.results[node] == [[n, abs(step - other)] for n, other in enumerate(steps)]
    journeys = run.journeys
    assert len(journeys) == 25
    assert run.metrics["delivery"] == 1
    assert run.metrics["latency_s"] == pytest.approx(journeys.latency_s.mean())
    assert run.metrics["latency_p95_s"] == pytest.approx(journeys.latency_s.quantile(0.95))
    assert (journeys.latency_s >= journeys.hops * 261 * 32e-6).all()
    assert run.messages.query("service == 'route'").reached.sum() == journeys.hops.sum()


@pytest.mark.parametrize("backend", ["ideal", "ns3"])
def test_routing_over_a_sleeping_relay_says_what_to_set(backend):
    async def agent(node):
        if node.id == 2:
            node.route(b"")
        await node.sleep(10, radio_off=node.id == 1)

    with pytest.raises(ProtocolError, match=r'over node 1.*radio\.mac = "csma"'):
        simulate(agent, line(3), backend)


@everywhere
def test_a_lost_journey_names_the_node_and_the_cause(radio):
    async def agent(node):
        await node.sleep(1)
        if node.id == 3:
            node.route(bytes(2000))
        await node.sleep(1)
        node.route(b"")
        await node.sleep(20)
        await node.collect(1)

    failures = [{"at_s": 1.19, "node": 2}]
    run = simulate(agent, line(4), tables={"failures": failures}, **radio)
    lost = run.journeys.sort_values("time_s").query("not arrived")[
        ["service", "origin", "lost_at", "fate"]
    ]
    assert lost.values.tolist() == [
        ["route", 3, 2, "dead"],
        ["route", 3, 3, "no route"],
        ["collect", 3, 3, "no route"],
    ]


def traffic(seed, failures=(), **changes):
    overrides = {"radio.mac": "csma", "radio.loss": 0.2, "failures": list(failures)} | changes
    return wsncosim.run("traffic", seed=seed, overrides=overrides)


@pytest.mark.parametrize("pattern", ["report", "echo", "request"])
def test_routed_messages_arrive_once_under_loss(pattern):
    run = traffic(3, **{"algorithm.pattern": pattern, "algorithm.timing": "random"})
    assert run.metrics["delivery"] >= 0.97
    read = sum(counts["received"] + counts["replies"] for counts in run.results.values())
    assert read == run.journeys.arrived.sum() == run.summary["values"]["delivered"]


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_a_subtree_delivers_again_soon_after_its_relay_dies(seed):
    short = {"algorithm.interval_s": 4, "algorithm.packets": 20, "algorithm.pattern": "echo"}
    nodes = traffic(seed, **short).nodes.query("depth > 0")
    relay = nodes.nlargest(1, "packets").node.item()
    run = traffic(seed, [{"at_s": 30, "node": relay}], **short)
    journeys = run.journeys.query("destination != @relay")
    later = journeys.query("time_s > 40")
    assert later.arrived.mean() >= 0.99
    assert later.latency_s.quantile(0.95) < 2
    assert journeys.query("not arrived").lost_at.notna().all()


def test_clocks_drift_off_the_schedule():
    async def agent(node):
        await node.sleep_until(1000)
        assert 1000 <= node.now < 1000 + 1e-8
        node.record(woke=True)

    def errors_ppm(**radio):
        run = simulate(agent, GRID, tree="none", clock_drift_ppm=40, **radio)
        return (run.records.time_s - 1000) * 1000

    assert not errors_ppm().any()
    errors = errors_ppm(mac="csma")
    assert -20.001 < errors.min() < -16
    assert 16 < errors.max() < 20.001


def test_the_ideal_back_end_refuses_another_mac():
    with pytest.raises(InputError, match='mac = "csma" needs backend = "ns3"'):
        wsncosim.run("collect", overrides={"radio.mac": "csma", "radio.backend": "ideal"})


@everywhere
def test_a_task_goes_on_waiting_when_another_takes_the_message(radio):
    async def wait(node):
        return (await node.receive(5)).payload

    async def agent(node):
        if node.id == 0:
            tasks = [node.spawn(wait(node)) for _ in range(2)]
            return sorted([await task for task in tasks])
        for value in (1, 2):
            await node.sleep(1)
            await node.broadcast(value)
        return None

    assert simulate(agent, line(2), **radio).results[0] == [1, 2]


@everywhere
def test_routed_messages_beyond_the_queue_are_lost_at_their_origin(radio):
    async def agent(node):
        for value in range(10 * (node.id == 1)):
            node.route(value)
        await node.sleep(5)
        return [message.payload for message in node.drain()]

    run = simulate(agent, line(2), queue_messages=4, **radio)
    assert run.results[0] == [0, 1, 2, 3]
    lost = run.journeys.query("not arrived")
    assert lost[["lost_at", "fate"]].to_numpy().tolist() == [[1, "queue full"]] * 6


def test_a_message_that_comes_by_two_parents_is_read_once(tmp_path):
    """Node 3's first parent goes on hearing it, but its ACKs stop arriving."""
    pairs = [(0, 1, 1), (0, 2, 1), (1, 3, 1), (2, 3, 0.6)]
    rows = [f"0,{a},{b},{pdr}\n0,{b},{a},{pdr}\n" for a, b, pdr in pairs]
    (tmp_path / "links.csv").write_text("".join(["time_s,sender,receiver,pdr\n", *rows, "5,1,3,0"]))

    async def agent(node):
        await node.sleep(10)
        if node.id == 3:
            node.route(7)
        await node.sleep(60)
        return [message.payload for message in node.drain()]

    radio = {"channel": "measured", "links": tmp_path / "links.csv", "mac": "csma", "tree": "etx"}
    run = simulate(agent, {}, **radio)
    assert set(run.messages.query("addressee == 0 and reached > 0").sender) == {1, 2}
    assert run.results[0] == [7]


@everywhere
def test_a_collected_values_latency_is_the_time_until_the_root_has_it(radio):
    async def agent(node):
        await node.sleep_until(1)
        await node.collect(1.0)
        return node.now - 1

    run = simulate(agent, line(4), clock_drift_ppm=0, **radio)
    assert run.journeys.latency_s.tolist() == pytest.approx([run.results[0]] * 4, abs=0.001)
    assert run.results[0] > 0.005
