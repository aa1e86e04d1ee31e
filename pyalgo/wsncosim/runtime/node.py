"""The node API: all that an agent can see and do."""

import inspect
import math
import operator
import types
from collections import deque
from collections.abc import Awaitable, Callable, Coroutine, Generator, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import numpy as np

from wsncosim import timing
from wsncosim.arrays import Floats
from wsncosim.backends import base
from wsncosim.backends.rows import BROADCAST
from wsncosim.data.ids import NodeId
from wsncosim.errors import ProtocolError
from wsncosim.labels import NETWORK_PHASES, Service
from wsncosim.layouts import PORTS, ROUTE_HEADER_BYTES
from wsncosim.profiles import MIN_POWER_DBM
from wsncosim.runtime import work
from wsncosim.runtime.payload import Payload, encode
from wsncosim.runtime.requests import (
    Call,
    Combiner,
    Message,
    Rejoin,
    Sending,
    Spawned,
    Total,
    Turn,
    Wait,
    forgotten,
)
from wsncosim.runtime.world import World
from wsncosim.seeds import Stream, generator
from wsncosim.topology.tree import NO_PARENT

#: How many messages all nodes together may have queued.
MAX_QUEUED = 2_000_000


def _check_port(port: int) -> None:
    if port not in range(PORTS):
        raise ProtocolError(f"port = {port!r}, but ports are whole numbers from 0 to {PORTS - 1}")


class _Inboxes(dict[int, deque[Message]]):
    """The unread messages of each port."""

    def __missing__(self, port: int) -> deque[Message]:
        _check_port(port)
        return self.setdefault(port, deque())


@types.coroutine
def _suspend(request: object) -> Generator[object, Any, Any]:
    return (yield request)


class Node:
    """One mote, as its agent knows it.

    Time passes only in awaits. All agents make the same calls of the services
    (``exchange``, ``collect``, ``aggregate``, ``feedback``, ``scatter``, ``turns``), in one order.

    A payload is bytes, a number, a NumPy array or a tuple of those. The methods' examples use this
    ``line`` of three nodes, whose root is node 0.

    >>> line = {"network": {"layout": "line", "nodes": 3, "spacing_m": 8}}
    >>> line["radio"] = {"backend": "ideal"}
    >>> async def agent(node):
    ...     return node.id, node.parent
    >>> wsncosim.run(line, agent=agent).results
    {0: [0, None], 1: [1, 0], 2: [2, 1]}
    """

    def __init__(
        self,
        world: World,
        number: int,
        data: Any,
        spawn: Callable[["Node", Coroutine[Any, Any, Any]], Spawned],
    ) -> None:
        network = world.network
        self._world = world
        self._backend = world.backend
        self._number = number
        self._spawn = spawn
        self._rate = 1 + world.backend.drifts[number]
        self._inboxes = _Inboxes()
        self._open: dict[object, int] = {}
        self._phase = len(NETWORK_PHASES)
        self._entered: set[int] = set()
        #: The request that the agent has made but the scheduler has not yet seen.
        self._unawaited: object = None
        self._skipped_calls: int | None = None
        self.id: NodeId = network.ids[number]
        #: The graph's neighbours. Dead ones stay listed: agents find out for themselves.
        self.neighbors: tuple[NodeId, ...] = tuple(
            network.ids[n] for n in network.neighbors[number]
        )
        #: The root's id.
        self.root: NodeId = network.ids[network.root]
        self.is_root: bool = number == network.root
        self.data: Any = data

    def __repr__(self) -> str:
        return f"<Node {self.id!r}>"

    @cached_property
    def rng(self) -> np.random.Generator:
        """This node's own random numbers, fixed by the scenario's seed."""
        return generator(self._backend.scenario.seed, Stream.NODE, self._number)

    @property
    def position(self) -> Floats | None:
        """Its coordinates now, in metres; None in a network known only by its links."""
        return self._backend.position(self._number)

    @property
    def now(self) -> float:
        """Seconds since the agents started, by this node's own clock."""
        return self._backend.now * self._rate / timing.SECOND

    @property
    def energy_used_j(self) -> float:
        """What the node has used so far, set-up included."""
        return self._world.energy_j(self._number)

    @property
    def energy_left_j(self) -> float:
        """What the battery still holds; infinite without one."""
        return self._backend.energy_left_j(self._number)

    @property
    def parent(self) -> NodeId | None:
        """The next hop towards the root; None at the root, and for a node without a route."""
        parent = self._world.routing.known_to(self._number)[0]
        return None if parent == NO_PARENT else self._world.network.ids[parent]

    @property
    def children(self) -> tuple[NodeId, ...]:
        ids = self._world.network.ids
        return tuple(ids[n] for n in self._world.routing.known_to(self._number)[2:])

    @property
    def depth(self) -> int | None:
        """Hops to the root; None for a node without a route."""
        depth = self._world.routing.known_to(self._number)[1]
        return None if depth < 0 else depth

    def spawn(self, coroutine: Coroutine[Any, Any, Any]) -> Spawned:
        """Run a further task on this node, as in ``node.spawn(listen(node))``.

        It starts when the present task next waits, and ends with the agent at the latest. Await
        what this returns for the task's result, or ``cancel()`` it.

        >>> async def agent(node):
        ...     task = node.spawn(wait(node))
        ...     return await task
        >>> async def wait(node):
        ...     await node.sleep(2)
        ...     return node.now
        >>> wsncosim.run(line, agent=agent).results
        {0: 2.0, 1: 2.0, 2: 2.0}
        """
        if not inspect.iscoroutine(coroutine):
            raise ProtocolError(
                "spawn takes a call of an async function, as in spawn(listen(node))"
            )
        if self._world.in_call:
            coroutine.close()
            raise ProtocolError("it spawns a task from a function that a service calls")
        return self._spawn(self, coroutine)

    def broadcast(
        self, payload: Payload, *, power_dbm: int | None = None, port: int = 0
    ) -> Sending:
        """Queue a message for whoever hears it. It is neither acknowledged nor repeated.

        ``power_dbm`` is by default the scenario's. A ``port`` keeps one task's messages from
        another's. Awaiting the result waits until the message has left.

        >>> async def agent(node):
        ...     await node.sleep(0.01)
        ...     if node.id == 1:
        ...         node.broadcast(b"hello")
        ...     await node.sleep(1)
        ...     return [message.payload.decode() for message in node.drain()]
        >>> wsncosim.run(line, agent=agent).results
        {0: ['hello'], 1: [], 2: ['hello']}
        """
        return self._queue(BROADCAST, payload, power_dbm, port)

    def send(
        self, other: NodeId, payload: Payload, *, power_dbm: int | None = None, port: int = 0
    ) -> Sending:
        """Queue an acknowledged message for a node one hop away, which must be listening.

        ``other`` is its id; the rest is as in ``broadcast``. Awaiting it gives whether it was
        acknowledged.

        >>> async def agent(node):
        ...     await node.sleep(0.01)
        ...     if node.id == 2:
        ...         return await node.send(1, b"hello")
        ...     await node.sleep(1)
        >>> wsncosim.run(line, agent=agent).results
        {0: None, 1: None, 2: True}
        """
        if (addressee := self._number_of(other)) == self._number:
            raise ProtocolError("it sends to itself")
        return self._queue(addressee, payload, power_dbm, port)

    def route(self, payload: Payload, to: NodeId | None = None, *, port: int = 0) -> Sending:
        """Queue a message that goes over the tree, ``to`` any node or else to the root.

        Awaiting it gives whether the first hop was acknowledged. It arrives at most once.

        >>> async def agent(node):
        ...     await node.sleep(0.01)
        ...     if node.id == 2:
        ...         node.route(b"alarm")
        ...     message = await node.receive(timeout=1)
        ...     return message and (message.sender, message.payload.decode())
        >>> wsncosim.run(line, agent=agent).results
        {0: [1, 'alarm'], 1: None, 2: None}
        """
        world, routing = self._world, self._world.routing
        if not routing.exists:
            raise ProtocolError('route needs a routing tree, but radio.tree is "none"')
        destination = world.network.root if to is None else self._number_of(to)
        self._may_send(port)
        if not routing.in_use:
            routing.in_use = True
            routing.refresh()
        data, scalars = encode(payload)
        frames = world.frame_count(len(data) + ROUTE_HEADER_BYTES, scalars)
        number = self._backend.route(self._number, destination, data, frames, scalars, int(port))
        sending = world.sendings[number] = Sending()
        return sending

    async def receive(self, timeout: float | None = None, *, port: int = 0) -> Message | None:
        """Listen for a port's next message. Return None if ``timeout`` seconds pass first.

        A message has a ``sender`` and a ``payload``.

        >>> async def agent(node):
        ...     return await node.receive(timeout=5), node.now
        >>> wsncosim.run(line, agent=agent).results
        {0: [None, 5.0], 1: [None, 5.0], 2: [None, 5.0]}
        """
        if not (inbox := self._inboxes[port]):
            wait = Wait(
                timing.NEVER if timeout is None else self._after(timeout), base.AWAIT_ARRIVAL, port
            )
            await self._ask(wait)
            # Another task may have taken the message.
            while not inbox and self._backend.now < wait.until:
                await self._ask(Wait(wait.until, wait.mode, port))
        return inbox.popleft() if inbox else None

    def drain(self, *, port: int = 0) -> list[Message]:
        """Return a port's messages that have arrived and not been read, oldest first.

        >>> async def agent(node):
        ...     await node.sleep(0.01)
        ...     node.broadcast(b"", port=7)
        ...     await node.sleep(1)
        ...     return len(node.drain()), len(node.drain(port=7))
        >>> wsncosim.run(line, agent=agent).results
        {0: [0, 1], 1: [0, 2], 2: [0, 1]}
        """
        messages = list(inbox := self._inboxes[port])
        inbox.clear()
        return messages

    def sleep(self, seconds: float, *, radio_off: bool = False) -> Awaitable[None]:
        """Wait, listening unless ``radio_off``. Only the MAC ``scheduled`` heeds that.

        >>> async def agent(node):
        ...     await node.sleep(30, radio_off=True)
        ...     return node.now
        >>> wsncosim.run(line, agent=agent).results
        {0: 30.0, 1: 30.0, 2: 30.0}
        """
        return self._ask(Wait(self._after(seconds), base.OFF if radio_off else base.LISTEN))

    def sleep_until(self, time: float, *, radio_off: bool = False) -> Awaitable[None]:
        """Wait until ``now`` is ``time``, or not at all if that has passed.

        ``time`` is in seconds, and ``radio_off`` is as in ``sleep``.

        >>> async def agent(node):
        ...     await node.sleep(node.id)
        ...     await node.sleep_until(1.5)
        ...     return node.now
        >>> wsncosim.run(line, agent=agent).results
        {0: 1.5, 1: 1.5, 2: 2.0}
        """
        if math.isnan(time):
            raise ProtocolError("it sleeps until a time that is NaN")
        until = self._in_true_time(time) if time > 0 else 0
        return self._ask(Wait(until, base.OFF if radio_off else base.LISTEN))

    def compute(
        self, flops: float, *, memory_bytes: float = 0, sink: bool = False
    ) -> Awaitable[None]:
        """Pay for floating-point operations, with the time and energy of ``mote.platform``.

        ``memory_bytes`` is all that the node holds meanwhile. What the root does as the ``sink``
        is counted, but free.

        >>> async def agent(node):
        ...     await node.compute(flops=13_000)
        ...     return round(node.now, 3)
        >>> one = {"network": {"nodes": 1}, "radio": {"backend": "ideal"}}
        >>> wsncosim.run(one | {"mote": {"platform": "telosb"}}, agent=agent).results
        {0: 1.0}
        """
        if not (0 <= flops < math.inf and 0 <= memory_bytes < math.inf):
            raise ProtocolError(f"it computes with flops = {flops}, memory_bytes = {memory_bytes}")
        counts = self._world.work.counts[self._number, self._phase]
        if not sink:
            counts[work.MEMORY] = max(counts[work.MEMORY], memory_bytes)
        elif self.is_root:
            counts[work.SINK_FLOPS] += flops
        else:
            raise ProtocolError("it computes at the sink, but is not the root")
        return self._work("compute", work.FLOPS, 0 if sink else flops)

    def sense(self, readings: int = 1) -> Awaitable[None]:
        """Pay for readings, with the time and energy of the sensor of ``mote.platform``.

        >>> async def agent(node):
        ...     await node.sense(readings=10)
        ...     return round(node.now, 1)
        >>> wsncosim.run(line | {"mote": {"platform": "telosb"}}, agent=agent).results
        {0: 3.2, 1: 3.2, 2: 3.2}
        """
        if not 0 <= readings < math.inf:
            raise ProtocolError(f"it takes {readings} readings")
        return self._work("sense", work.READINGS, readings)

    def exchange(self, value: Payload, *, repair: bool = True) -> Awaitable[dict[NodeId, Payload]]:
        """Broadcast a value, or stay silent with None. Return what was heard, by neighbour.

        With ``repair``, a neighbour asks again for the frames that it missed.

        >>> async def agent(node):
        ...     return list(await node.exchange(b"hello"))
        >>> wsncosim.run(line, agent=agent).results
        {0: [1], 1: [0, 2], 2: [1]}
        """
        return self._ask(Call(Service.EXCHANGE, _packed(value), (repair,)))

    def collect(self, value: Payload) -> Awaitable[dict[NodeId, Payload] | None]:
        """Send a value, or None, to the sink. The root gets those that arrived, by node.

        >>> async def agent(node):
        ...     arrived = await node.collect(10 * node.id)
        ...     return arrived and sorted(arrived.items())
        >>> wsncosim.run(line, agent=agent).results
        {0: [[0, 0], [1, 10], [2, 20]], 1: None, 2: None}
        """
        return self._ask(Call(Service.COLLECT, _packed(value)))

    def aggregate(
        self,
        value: Any,
        *,
        init: Callable[[Any], Payload] | None = None,
        merge: Callable[[Any, Any], Payload] | None = None,
        evaluate: Callable[[Any], Any] | None = None,
    ) -> Awaitable[Total | None]:
        """Combine all nodes' values on their way up the tree. The root gets the ``Total``.

        ``init`` turns a value into a record, ``merge`` two records into one (by default their
        sum), and ``evaluate`` the last record into the result. With None a node only relays.

        >>> async def agent(node):
        ...     total = await node.aggregate(float(node.id), merge=max)
        ...     return total and (float(total.value), total.count)
        >>> wsncosim.run(line, agent=agent).results
        {0: [2.0, 3], 1: None, 2: None}
        """
        record = init(value) if init and value is not None else value
        return self._ask(Call(Service.AGGREGATE, record, own=Combiner(merge, evaluate)))

    def feedback(self, value: Payload = None) -> Awaitable[Payload]:
        """Flood the root's value down the tree. Return it, or None where it did not arrive.

        >>> async def agent(node):
        ...     return await node.feedback(7 if node.id == node.root else None)
        >>> wsncosim.run(line, agent=agent).results
        {0: 7, 1: 7, 2: 7}
        """
        return self._ask(Call(Service.FEEDBACK, encode(value) if self.is_root else None))

    def scatter(self, rows: Mapping[NodeId, Payload] | None = None) -> Awaitable[Payload]:
        """Hand out the root's rows, by node. Return this node's, or None if none arrived.

        >>> async def agent(node):
        ...     return await node.scatter({1: 10, 2: 20} if node.id == node.root else None)
        >>> wsncosim.run(line, agent=agent).results
        {0: None, 1: 10, 2: 20}
        """
        packed = {}
        if self.is_root and rows is not None:
            if not isinstance(rows, Mapping):
                raise ProtocolError("scatter takes a mapping from node ids to rows")
            index = self._world.network.index
            if unknown := [id_ for id_ in rows if id_ not in index]:
                raise ProtocolError(f"it scatters to node {unknown[0]!r}, which does not exist")
            packed = {index[id_]: encode(row) for id_, row in rows.items() if row is not None}
        return self._ask(Call(Service.SCATTER, packed))

    def turns(
        self,
        act: Callable[[Mapping[NodeId, Payload]], Payload],
        hear: Callable[[NodeId, Payload], object] | None = None,
        *,
        answer: Callable[[NodeId], Payload] | None = None,
        parallel: bool = False,
        repair: bool = True,
    ) -> Awaitable[None]:
        """Give every node one turn, in the network's order, with only its neighbourhood awake.

        With ``answer``, a turn opens with a query, and each neighbour that hears it sends back
        ``answer(asker)``. Then the node broadcasts ``act(answers)`` unless that is None, and each
        neighbour that gets it calls ``hear(sender, payload)``. With ``parallel``, nodes that share
        no neighbour take their turns together.

        >>> async def agent(node):
        ...     heard = []
        ...     await node.turns(lambda answers: b"mine", lambda sender, _: heard.append(sender))
        ...     return heard
        >>> wsncosim.run(line, agent=agent).results
        {0: [1], 1: [0, 2], 2: [1]}
        """
        options = (answer is not None, parallel, repair)
        return self._ask(Call(Service.TURNS, None, options, Turn(act, hear, answer)))

    def rejoin(self) -> Awaitable[str | None]:
        """After missing a decision, learn the phase of the others' next call, if there is one.

        >>> async def agent(node):
        ...     if node.id == 2:
        ...         return await node.rejoin()
        ...     with node.phase("train"):
        ...         await node.collect(1.0)
        >>> wsncosim.run(line, agent=agent).results
        {0: None, 1: None, 2: 'train'}
        """
        return self._ask(Rejoin())

    def skip_calls(self, count: int) -> None:
        """After a brown-out, say how many service calls the agent would have made by now.

        Its next call is then the others' of that number. Otherwise it joins their next one.

        >>> async def agent(node):
        ...     done = int(node.now // 60)  # More than 0 only after a restart.
        ...     node.skip_calls(done)
        ...     for epoch in range(done, 3):
        ...         await node.sleep_until(60 * epoch, radio_off=True)
        ...         await node.collect(1.0)
        >>> len(wsncosim.run(line, agent=agent).calls)
        3
        """
        self._skipped_calls = operator.index(count)

    @contextmanager
    def phase(self, name: str) -> Iterator[None]:
        """Label this node's frames, radio time and records.

        >>> async def agent(node):
        ...     with node.phase("train"):
        ...         await node.collect(1.0)
        >>> wsncosim.run(line, agent=agent).calls["phase"].tolist()
        ['train']
        """
        code = self._world.phase_code(name)
        if code in self._entered:
            self._world.reentered.add(name)
        self._entered.add(code)
        # Tasks may leave their phases in another order than they entered them.
        self._open[entry := object()] = code
        self._enter(code)
        try:
            yield
        finally:
            del self._open[entry]
            self._enter(next(reversed(self._open.values()), len(NETWORK_PHASES)))

    def record(self, **values: Any) -> None:
        """Add a row to the run's records. Values are numbers, text or vectors.

        >>> async def agent(node):
        ...     node.record(error=0.5 * node.id)
        >>> wsncosim.run(line, agent=agent).records["error"].tolist()
        [0.0, 0.5, 1.0]
        """
        self._world.record(self._number, self._phase, values)

    def _ask(self, request: Wait | Call | Rejoin) -> Awaitable[Any]:
        if self._unawaited is not None:
            raise forgotten(self._unawaited)
        self._unawaited = request
        return _suspend(request)

    def _work(self, name: str, device: int, amount: float) -> Awaitable[None]:
        if self._unawaited is not None:
            raise forgotten(self._unawaited)
        self._unawaited = name
        return self._working(device, amount)

    @types.coroutine
    def _working(self, device: int, amount: float) -> Generator[Wait, Any, None]:
        self._unawaited = None
        yield from self._world.work.do(self._number, self._phase, device, amount)

    def _enter(self, phase: int) -> None:
        self._phase = phase
        self._world.set_phase(self._number, phase)

    def _after(self, seconds: float) -> int:
        if not seconds >= 0:
            raise ProtocolError(f"it waits for {seconds} seconds")
        return self._backend.now + self._in_true_time(seconds)

    def _in_true_time(self, seconds: float) -> int:
        """Return the nanoseconds in which this node's clock advances by at least so much."""
        if self._rate == 1:
            return timing.nanoseconds(seconds)
        return timing.nanoseconds(seconds / self._rate * (1 + 1e-15)) + bool(
            0 < seconds < timing.MAX_SECONDS
        )

    def _number_of(self, other: NodeId) -> int:
        if (number := self._world.network.index.get(other)) is None:
            raise ProtocolError(f"it sends to node {other!r}, which does not exist")
        return number

    def _may_send(self, port: int) -> None:
        world = self._world
        if port:
            _check_port(port)
        if world.in_call:
            raise ProtocolError(
                "it sends a message of its own from a function that a service calls. Return the "
                "payload from that function, or send it after the call"
            )
        if len(world.sendings) >= MAX_QUEUED:
            raise ProtocolError(
                f"it sends a message while {MAX_QUEUED:,} are queued, which is the limit. Await "
                "each one, or sleep between them"
            )

    def _queue(self, addressee: int, payload: Payload, power_dbm: int | None, port: int) -> Sending:
        world = self._world
        radio = world.network.radio
        self._may_send(port)
        if power_dbm is None:
            power_dbm = world.network.powers_dbm[self._number]
        elif power_dbm not in range(MIN_POWER_DBM, world.network.profile.max_power_dbm + 1):
            raise ProtocolError(
                f"power_dbm = {power_dbm}, but this radio sends at whole dBm from {MIN_POWER_DBM} "
                f"to {world.network.profile.max_power_dbm}"
            )
        elif power_dbm and radio.channel == "measured":
            raise ProtocolError("measured links hold for one transmit power: leave out power_dbm")
        data, scalars = encode(payload)
        frames = world.frame_count(len(data), scalars)
        number = self._backend.send(
            self._number, addressee, data, frames, scalars, int(power_dbm), int(port)
        )
        sending = world.sendings[number] = Sending()
        return sending


def _packed(value: Payload) -> tuple[bytes, int] | None:
    return None if value is None else encode(value)
