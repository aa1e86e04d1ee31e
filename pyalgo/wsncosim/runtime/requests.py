"""What an agent can wait for. Each of these is yielded to the scheduler, and awaited by agents."""

from collections.abc import Callable, Generator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from wsncosim.data.ids import NodeId
from wsncosim.errors import ProtocolError
from wsncosim.labels import Service
from wsncosim.runtime.payload import Payload


class Message(NamedTuple):
    """A message that arrived whole. ``rssi_dbm`` is that of its last frame."""

    sender: NodeId
    payload: Payload
    rssi_dbm: float

    @property
    def origin(self) -> NodeId:
        """The node whose agent sent it. ``sender`` is that of the last hop."""
        return self.sender

    @property
    def hops(self) -> int:
        return 1


class RoutedMessage(Message):
    """One that came by ``route``."""

    origin: NodeId = 0
    hops: int = 0


class Total(NamedTuple):
    """What ``aggregate`` gives the root. ``value`` is None if nothing reached the sink."""

    value: Any
    #: How many nodes' values are in it.
    count: int  # type: ignore[assignment]
    #: All other nodes: those that abstained, were lost, are dead or have no route.
    missing: tuple[NodeId, ...]


class Wait:
    """Until a time, in a mode of the radio; in ``AWAIT_ARRIVAL``, at most until a message."""

    __slots__ = ("mode", "port", "until")

    def __init__(self, until: int, mode: int, port: int = 0) -> None:
        self.port = port
        self.until = until
        self.mode = mode


class Sending:
    """A queued message. Awaiting it gives whether it was acknowledged or, if broadcast, sent."""

    __slots__ = ("outcome", "waiting")

    def __init__(self) -> None:
        self.outcome: bool | None = None
        self.waiting: tuple[Any, ...] = ()

    def __await__(self) -> Generator["Sending", None, bool]:
        if self.outcome is None:
            yield self
        return bool(self.outcome)


class Spawned:
    """A further task of a node. Awaiting it gives its return value, or None if it was cancelled."""

    def __init__(self, cancel: Callable[[], None]) -> None:
        self._cancel = cancel
        #: Whether it has returned or was cancelled.
        self.done = False
        self.result: Any = None
        self.waiting: tuple[Any, ...] = ()

    def cancel(self) -> None:
        """End the task where it waits. Its ``finally`` blocks run."""
        if not self.done:
            self._cancel()

    def __await__(self) -> Generator["Spawned", None, Any]:
        if not self.done:
            yield self
        return self.result


@dataclass(slots=True)
class Call:
    """One node's part in a service. ``options`` must be the same on all nodes; ``own`` need not."""

    service: Service
    value: Any
    options: tuple[Any, ...] = ()
    own: Any = None


class Rejoin:
    """Until the other nodes have reached their next service call."""


class Combiner(NamedTuple):
    """A node's functions for ``aggregate``; None stands for the sum and the identity."""

    merge: Callable[[Any, Any], Payload] | None
    evaluate: Callable[[Any], Any] | None


class Turn(NamedTuple):
    """A node's functions for ``turns``."""

    act: Callable[[Mapping[NodeId, Payload]], Payload]
    hear: Callable[[NodeId, Payload], object] | None
    answer: Callable[[NodeId], Payload] | None


def forgotten(request: object) -> ProtocolError:
    """Return the error for a request that was never awaited."""
    name = "rejoin" if isinstance(request, Rejoin) else "sleep"
    if isinstance(request, str):
        name = request
    elif isinstance(request, Call):
        name = request.service.name.lower()
    return ProtocolError(f"it called {name} without 'await'")
