"""What each step of sending and receiving a frame costs a radio, on a free channel."""

from functools import lru_cache
from typing import NamedTuple

from wsncosim import timing
from wsncosim.backends.ideal.meters import Intervals
from wsncosim.labels import Activity, State, pack_label


class FrameCosts(NamedTuple):
    #: The mean first backoff, the clear-channel assessment and the turnaround.
    access: Intervals
    send: Intervals
    receive: Intervals
    overhear: Intervals
    send_ack: Intervals
    receive_ack: Intervals
    miss_ack: Intervals
    #: The interframe space before the sender's next frame.
    pause: Intervals


def mean_access(exponent: int) -> int:
    """Return the mean time from the start of a backoff to the first bit."""
    return (timing.longest_access(exponent) + timing.longest_access(0)) // 2


@lru_cache(maxsize=4096)
def frame_costs(
    size: int, phase: int, purpose: int, power_dbm: int, ack_dbm: int, exponent: int
) -> FrameCosts:
    """Return the steps for a frame that carries ``size`` bytes after its link header."""

    def part(activity: Activity, state: State, duration: int, dbm: int = 0) -> tuple[int, int]:
        return pack_label(phase, purpose, activity, state, dbm), duration

    def frame(state: State, dbm: int) -> Intervals:
        body = Activity.PAYLOAD
        return part(Activity.HEADER, state, timing.HEADER, dbm), part(
            body, state, size * timing.BYTE, dbm
        )

    turn = part(Activity.ACK, State.TURNAROUND, timing.TURNAROUND)
    return FrameCosts(
        access=(
            part(Activity.BACKOFF, State.LISTEN, mean_access(exponent) - timing.TURNAROUND),
            part(Activity.BACKOFF, State.TURNAROUND, timing.TURNAROUND),
        ),
        send=frame(State.TX, power_dbm),
        receive=frame(State.RX, 0),
        overhear=(part(Activity.OVERHEARING, State.RX, timing.airtime(size)),),
        send_ack=(turn, part(Activity.ACK, State.TX, timing.ACK, ack_dbm)),
        receive_ack=(turn, part(Activity.ACK, State.RX, timing.ACK)),
        miss_ack=(turn, part(Activity.ACK, State.LISTEN, timing.ACK_WAIT - timing.TURNAROUND)),
        pause=(part(Activity.BACKOFF, State.LISTEN, timing.interframe_space(size)),),
    )


def as_header(steps: Intervals) -> Intervals:
    """Return the intervals of a frame of the link layer's own, which has no payload."""
    (label, header), (_, body) = steps
    return ((label, header + body),)
