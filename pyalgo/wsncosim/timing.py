"""Sizes and durations of IEEE 802.15.4 at 2.4 GHz. Durations are whole nanoseconds."""

SECOND = 1_000_000_000
MILLISECOND = 1_000_000
#: Later than any run lasts, yet safe to add to in 64 bits.
NEVER = 2**62
#: A hundred years, generously: the clock counts nanoseconds in 64 bits.
MAX_SECONDS = 3.2e9
LONGEST_RUN = int(MAX_SECONDS) * SECOND

BYTE = 32_000
BACKOFF_UNIT = 320_000
CCA = 128_000
TURNAROUND = 192_000
ACK_WAIT = 864_000
SHORT_IFS = 192_000
LONG_IFS = 640_000

#: The usual default of TinyOS and Contiki, as it lies clear of the common Wi-Fi channels.
DEFAULT_CHANNEL = 26

PHY_BYTES = 6
MAC_BYTES = 11
LINK_BYTES = 6
ACK_BYTES = 5
MAX_SIFS_FRAME_BYTES = 18
#: What is left for an agent's bytes in the largest frame, of 127 bytes.
FRAME_PAYLOAD_BYTES = 127 - MAC_BYTES - LINK_BYTES
#: The link header numbers a message's frames in 16 bits.
MAX_FRAMES = 65_535

ACK = (PHY_BYTES + ACK_BYTES) * BYTE
HEADER = (PHY_BYTES + MAC_BYTES + LINK_BYTES) * BYTE


def nanoseconds(seconds: float) -> int:
    """Return a duration in the simulator's unit, and ``NEVER`` for any that is longer."""
    return round(seconds * SECOND) if seconds < NEVER / SECOND else NEVER


def airtime(payload_bytes: int) -> int:
    """Return how long a frame with so many bytes of an agent's is on the air."""
    return HEADER + payload_bytes * BYTE


def interframe_space(payload_bytes: int) -> int:
    """Return the pause that the MAC keeps after such a frame."""
    short = MAC_BYTES + LINK_BYTES + payload_bytes <= MAX_SIFS_FRAME_BYTES
    return SHORT_IFS if short else LONG_IFS


def longest_access(exponent: int) -> int:
    """Return the longest time from the start of one backoff to the first bit, on a free channel."""
    return ((1 << exponent) - 1) * BACKOFF_UNIT + CCA + TURNAROUND


def frame_count(size: int, scalars: int, packing: str) -> int:
    """Return the number of frames that a message of ``size`` bytes is split over, evenly."""
    return max(-(-size // FRAME_PAYLOAD_BYTES), scalars if packing == "scalar" else 1)
