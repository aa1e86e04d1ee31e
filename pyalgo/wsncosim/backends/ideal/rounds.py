"""A slot's transfers on the ideal channel: who is awake when, and how losses are repaired."""

from collections.abc import Generator, Iterable, Sequence

from wsncosim import timing
from wsncosim.backends import rows
from wsncosim.backends.base import REQUEST_WINDOW, Waits
from wsncosim.backends.ideal.channel import Channel, Message
from wsncosim.backends.ideal.meters import Meter
from wsncosim.labels import Kind, Purpose

_FIRST, _RETRY = int(Purpose.DATA), int(Purpose.RETRY)
#: How often in a row a frame may fail before its sender waits for the next round.
_MAX_FAILURES = 3


class Rounds:
    """Runs transfers as the module's link layer does. Methods yield the instants to go on at."""

    def __init__(
        self, channel: Channel, meters: Sequence[Meter], waits: Waits, powers_dbm: Sequence[int]
    ) -> None:
        self._powers_dbm = powers_dbm
        self._channel = channel
        self._meters = meters
        self._waits = waits

    def run(
        self, message: Message, starts: Sequence[int], window: int, silent_rounds: int
    ) -> Generator[int, None, None]:
        """Carry a message, or the silence of a message without frames, through its rounds."""
        waits, meters = self._waits, self._meters
        broadcast = message.addressee == rows.BROADCAST
        pending = list(range(message.frames))
        listeners = list(message.addressees)
        asked = False
        for number, start in enumerate(starts):
            purpose = _RETRY if number else _FIRST
            if number:
                repeats = self._channel.lossy and message.exhausted and not broadcast
                message.exhausted = False
                listeners = [
                    node
                    for node in listeners
                    if (
                        repeats
                        if message.is_at(node)
                        else number <= silent_rounds or node in message.alerted
                    )
                ]
                attends = (
                    broadcast and message.frames > 0 and (asked or number <= max(silent_rounds, 1))
                )
                if not (listeners or pending or attends):
                    break
                if broadcast and message.frames:
                    yield start - REQUEST_WINDOW - waits.wake
                    pending, asked = yield from self._ask(message, listeners, attends, start)

            yield start - waits.guard - waits.wake
            for node in listeners:
                meters[node].hold(start - waits.guard - waits.wake, purpose)
            message.listening = dict.fromkeys(listeners, purpose)
            now, last = start, -1
            if pending:
                now, last = yield from self._burst(message, pending, start, start + window, purpose)
            for node, reason in message.listening.items():
                if now == start or node not in message.alerted:
                    until = start + waits.first_frame
                elif broadcast and last in message.held[node]:
                    until = now
                elif message.is_at(node):
                    until = now - timing.TURNAROUND - timing.ACK + waits.repeat
                else:
                    until = min(now + waits.silence, start + window)
                meters[node].release(until, reason)
            message.listening = {}
        if message.frames:
            self._channel.finish(message)

    def _burst(
        self, message: Message, pending: list[int], now: int, deadline: int, purpose: int
    ) -> Generator[int, None, tuple[int, int]]:
        """Send frames and strike those that got through. Return the time and the last frame."""
        sender = self._meters[message.sender]
        sender.hold(now - self._waits.wake, purpose)
        done, failures, answered, index = 0, 0, False, pending[0]
        while done < len(pending) and now < deadline and sender.alive:
            index = pending[done]
            now, through = yield from self._channel.frame(message, index, now)
            if through:
                done, failures, answered = done + 1, 0, True
                if done < len(pending):
                    now = self._channel.pause(message, index, now)
                continue
            failures += 1
            if not answered or failures == _MAX_FAILURES or index == message.frames - 1:
                break
        del pending[:done]
        sender.release(now, purpose)
        return now, index

    def _ask(
        self, message: Message, askers: Iterable[int], attends: bool, start: int
    ) -> Generator[int, None, tuple[list[int], bool]]:
        """Let receivers ask for frames. Return those wanted, and if the sender heard anyone."""
        waits, opens = self._waits, start - REQUEST_WINDOW
        sender = self._meters[message.sender]
        if attends:
            sender.hold(opens - waits.wake, _RETRY)
        wanted: set[int] = set()
        heard = False
        for node in askers:
            missing = sorted(set(range(message.frames)) - message.held[node])
            request = Message(
                message.number,
                message.service,
                node,
                message.sender,
                (message.sender,),
                _request(message.held[node], missing[0]),
                1,
                0,
                message.phase,
                self._powers_dbm[node],
                opens,
            )
            request.kind = Kind.REQUEST
            self._meters[node].hold(opens - waits.wake, _RETRY)
            end = _to_its_end(self._channel.frame(request, 0, opens))
            self._meters[node].release(end, _RETRY)
            heard = heard or bool(request.alerted)
            if attends and request.held[message.sender]:
                wanted.update(missing)
        yield opens
        if attends:
            patience = min(waits.silence, REQUEST_WINDOW) if heard else waits.first_frame
            sender.release(opens + patience, _RETRY)
        return sorted(wanted), heard and attends


def _request(held: set[int], first_missing: int) -> bytes:
    """Return a stand-in of the length of a request: an index, and a bit for each later frame."""
    span = max(max(held, default=0) + 1 - first_missing, 0) if held else 0
    return bytes(min(2 + -(-span // 8), timing.FRAME_PAYLOAD_BYTES))


def _to_its_end(steps: Generator[int, None, tuple[int, bool]]) -> int:
    """Run a request without waiting for the clock, as all of one window's requests overlap."""
    while True:
        try:
            next(steps)
        except StopIteration as stop:
            return int(stop.value[0])
