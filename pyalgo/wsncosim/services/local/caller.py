"""One node's end of its calls: what it can post and expect."""

import zlib
from collections import deque
from collections.abc import Generator, Sequence
from functools import cache
from typing import Any

from wsncosim.backends.base import LocalBackend
from wsncosim.labels import Service
from wsncosim.layouts import Part
from wsncosim.runtime.node import Node
from wsncosim.runtime.payload import Packed
from wsncosim.runtime.world import World

#: A node's part in a call. It yields what ``expect`` returns, and is sent the messages by peer.
Movement = Generator[bool, dict[int, bytes], Any]


@cache
def tag_of(service: Service, phase: str) -> int:
    """Return the byte by which a frame tells its call from others of the same number."""
    return service << 5 | zlib.crc32(phase.encode()) & 31


class Caller:
    def __init__(self, world: World, backend: LocalBackend, node: Node, number: int) -> None:
        self.world, self._backend, self.node, self.number = world, backend, node, number
        self.network = world.network
        #: The number of its present or last call, and its parent in that: at the root, the sink.
        self.call = self.parent = -1
        #: Whether it missed the root's latest decision, and how many in a row to no purpose.
        self.behind, self.misses = False, 0
        self.movement: Movement | None = None
        #: The messages that the present wait has brought, and the peers that have more to send.
        self.heard: dict[int, bytes] = {}
        self.more: set[int] = set()
        #: After its agent has ended: the numbers and tags of the calls that it is needed in.
        self.needed: deque[tuple[int, int]] = deque()
        #: The sink, if a wire joins it to this node, and the message that is on that.
        wired = node.is_root and self.network.radio.sink == "wired"
        self._wired, self._wire = self.network.sink if wired else None, b""

    def post(
        self,
        part: Part,
        to: int,
        message: Packed,
        *,
        chunk: int = 0,
        more: bool = False,
        repair: bool = True,
        at: int | None = None,
    ) -> None:
        """Send an agent's data, or the word that there is none; ``at`` the sink, from there."""
        data, scalars = message
        if self._wired is not None and self._wired in (to, at):
            self._wire = data
            return
        frames = self.world.frame_count(len(data), scalars) if data else 0
        sender = self.number if at is None else at
        self._backend.post(sender, part, chunk, to, data, frames, scalars, more, repair or not data)

    def notify(self, part: Part, to: int, data: bytes, chunk: int = 0) -> None:
        """Send something that is no agent's data."""
        self._backend.post(self.number, part, chunk, to, data, 0, 0, False, True)

    def expect(
        self,
        part: Part,
        peers: Sequence[int],
        *,
        chunk: int = 0,
        leave: bool = False,
        at: int | None = None,
    ) -> bool:
        """Begin to wait, and return whether that is over already.

        To ``leave`` is to end the call, once its own messages have left.
        """
        self.heard, self.more = {}, set()
        if self._wired is not None and self._wired in (at, *peers):
            self.heard, self._wire = {peers[0]: self._wire} if self._wire else {}, b""
            return True
        return self._backend.expect(self.number if at is None else at, part, chunk, peers, leave)

    def leave(self) -> bool:
        return self.expect(Part.ALL, (), leave=True)
