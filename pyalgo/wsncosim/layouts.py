"""The module's codes and row layouts, written by ``scripts/make_layouts.py``."""

from enum import IntEnum

import numpy as np


class Vocabulary(IntEnum):
    """A set of codes that are stored as words."""

    @classmethod
    def words(cls) -> list[str]:
        return [member.name.lower().replace("_", " ") for member in cls]


class State(Vocabulary):
    """What the transceiver does, which fixes its current."""

    TX = 0
    RX = 1
    LISTEN = 2
    TURNAROUND = 3
    WAKE = 4
    SLEEP = 5


class Activity(Vocabulary):
    """What a stretch of radio time is spent on."""

    PAYLOAD = 0
    HEADER = 1
    ACK = 2
    BACKOFF = 3
    OVERHEARING = 4
    IDLE = 5
    WAKE = 6
    STROBE = 7
    CHECK = 8
    IDLE_CELL = 9
    SCAN = 10
    SLEEP = 11


class Purpose(Vocabulary):
    """Why a frame is sent, or a radio is on."""

    DATA = 0
    RETRY = 1
    UPKEEP = 2
    CONTROL = 3


class Kind(Vocabulary):
    """The type of a frame."""

    DATA = 0
    ACK = 1
    REQUEST = 2
    BEACON = 3
    JOIN = 4
    JOIN_REPLY = 5
    ROUTES = 6
    ENHANCED_BEACON = 7
    KEEP_ALIVE = 8
    ASK = 9
    NOTICE = 10
    STROBE = 11


class Fate(Vocabulary):
    """What became of a frame."""

    DELIVERED = 0
    COLLIDED = 1
    TOO_WEAK = 2
    ASLEEP = 3
    LOST = 4
    DEAD = 5
    NO_CHANNEL_ACCESS = 6
    QUEUE_FULL = 7
    OUT_OF_TIME = 8
    NOT_JOINED = 9


class Service(Vocabulary):
    """The part of the node API that a message came from."""

    DIRECT = 0
    EXCHANGE = 1
    COLLECT = 2
    AGGREGATE = 3
    FEEDBACK = 4
    SCATTER = 5
    TURNS = 6
    ROUTE = 7


class Part(Vocabulary):
    """Which of a call's messages one is, where nodes decide locally."""

    ALL = 0
    ANSWER = 1
    UP = 2
    GO = 3
    DOWN = 4
    NEXT = 5
    PAST = 6


class TreeKind(Vocabulary):
    """How the routing tree comes about."""

    NONE = 0
    GEOMETRIC = 1
    HOPS = 2
    ETX = 3


class CcaMode(Vocabulary):
    """What makes the channel busy, beside energy above the threshold."""

    ENERGY = 0
    FRAME = 1
    LOCK = 2


class EventKind(Vocabulary):
    """What has happened to a node."""

    ARRIVED = 0
    CARRIED = 1
    DELIVERED = 2
    SETTLED = 3
    SENT = 4
    FAILED = 5
    DIED = 6
    REROUTED = 7
    LOST = 8
    UNHEARD = 9
    READY = 10
    CALLED = 11
    RESTARTED = 12


STATES = 6
FATES = 10
NO_ROUTE = 10
PHASE_SETUP = 0
PHASE_UPKEEP = 1
PHASE_REPAIR = 2
PHASE_MAIN = 3
POWER_OFFSET = 32
POWER_LEVELS = 64
STATE_SHIFT = 6
ACTIVITY_SHIFT = 9
PURPOSE_SHIFT = 13
PHASE_SHIFT = 15
SUMMED_SHIFT = 31
BROADCAST = -1
NO_MESSAGE = -1
ANYONE = -2
PARENT = -3
CHILDREN = -4
PORTS = 256
ROUTE_HEADER_BYTES = 10
MODE_LISTEN = 1
MODE_AWAIT_ARRIVAL = 2
MODE_AWAIT_SENT = 4

FRAME_ROW = np.dtype(
    [
        ("time", "i8"),
        ("message", "i8"),
        ("sender", "i4"),
        ("addressee", "i4"),
        ("phase", "u2"),
        ("fragment", "u2"),
        ("addressees", "u2"),
        ("reached", "u2"),
        ("attempt", "u2"),
        ("bytes", "u1"),
        ("payload_bytes", "u1"),
        ("kind", "u1"),
        ("purpose", "u1"),
        ("fate", "u1"),
        ("power_dbm", "i1"),
        ("channel", "u1"),
    ],
    align=True,
)

MESSAGE_ROW = np.dtype(
    [
        ("message", "i8"),
        ("time", "i8"),
        ("latency", "i8"),
        ("sender", "i4"),
        ("addressee", "i4"),
        ("bytes", "u4"),
        ("scalars", "u4"),
        ("packets", "u2"),
        ("phase", "u2"),
        ("addressees", "u2"),
        ("reached", "u2"),
        ("service", "u1"),
    ],
    align=True,
)

JOURNEY_ROW = np.dtype(
    [
        ("time", "i8"),
        ("latency", "i8"),
        ("origin", "i4"),
        ("destination", "i4"),
        ("lost_at", "i4"),
        ("hops", "u2"),
        ("phase", "u2"),
        ("service", "u1"),
        ("fate", "u1"),
    ],
    align=True,
)

INTERVAL_ROW = np.dtype(
    [
        ("time", "i8"),
        ("duration", "i8"),
        ("node", "u4"),
        ("label", "u4"),
    ],
    align=True,
)

WAKE_UP_ROW = np.dtype(
    [
        ("time", "i8"),
        ("count", "i8"),
        ("period", "f8"),
        ("node", "u4"),
    ],
    align=True,
)

STEP_ROW = np.dtype(
    [
        ("offset", "i8"),
        ("duration", "i8"),
        ("state", "u1"),
    ],
    align=True,
)

RECEPTION_ROW = np.dtype(
    [
        ("time", "i8"),
        ("message", "i8"),
        ("sender", "i4"),
        ("receiver", "i4"),
        ("rssi_dbm", "f4"),
        ("fate", "u1"),
        ("addressed", "u1"),
    ],
    align=True,
)

TIME_ROW = np.dtype(
    [
        ("duration", "i8"),
        ("node", "u4"),
        ("label", "u4"),
    ],
    align=True,
)

TRAFFIC_ROW = np.dtype(
    [
        ("node", "u4"),
        ("phase", "u4"),
        ("packets_sent", "i8"),
        ("packets_received", "i8"),
        ("frames_sent", "i8"),
        ("frames_received", "i8"),
        ("bytes_sent", "i8"),
        ("bytes_received", "i8"),
        ("messages_sent", "i8"),
        ("messages_received", "i8"),
        ("scalars_sent", "i8"),
        ("scalars_received", "i8"),
        ("direct_offered", "i8"),
        ("direct_reached", "i8"),
        ("ack_frames", "i8"),
        ("upkeep_frames", "i8"),
        ("overheard_frames", "i8"),
        ("retry_frames", "i8"),
        ("packets_missed", "i8"),
        ("ask_frames", "i8"),
        ("wait_frames", "i8"),
        ("route_frames", "i8"),
        ("strobe_frames", "i8"),
    ],
    align=True,
)

LINK_ROW = np.dtype(
    [
        ("sender", "i4"),
        ("receiver", "i4"),
        ("rssi_sum", "f8"),
        ("fates", "(10,)i8"),
    ],
    align=True,
)

STATUS_ROW = np.dtype(
    [
        ("now", "i8"),
        ("events", "i4"),
        ("any_death", "u1"),
    ],
    align=True,
)

EVENT_ROW = np.dtype(
    [
        ("kind", "i4"),
        ("node", "i4"),
        ("value", "i8"),
        ("first", "i4"),
        ("second", "i4"),
        ("begin", "u4"),
        ("middle", "u4"),
        ("end", "u4"),
    ],
    align=True,
)

ARRIVAL_ROW = np.dtype(
    [
        ("receiver", "i8"),
        ("rssi_dbm", "f8"),
    ],
    align=True,
)
