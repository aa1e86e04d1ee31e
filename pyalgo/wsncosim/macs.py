"""The MACs, and the tables of those that have one. ``docs/macs.md`` explains each key.

Each key is an attribute of the MAC in the module: ``slots.eb`` is ``SlotsEb``.
"""

import math
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from wsncosim.data.ids import NodeId
from wsncosim.timing import MAX_SECONDS
from wsncosim.validation import AnyCase, Table

#: Each MAC's class in the namespace ``ns3::wsn``.
MAC_TYPES = {
    "scheduled": "ScheduledMac",
    "csma": "CsmaMac",
    "contikimac": "ContikiMac",
    "tsch": "TschMac",
}
#: Those that wake by a cycle of their own.
DUTY_CYCLED = ("contikimac", "tsch")

Channel = Annotated[int, Field(ge=11, le=26)]
#: 0 switches a timer off.
_Timer = Annotated[float, Field(ge=0, le=MAX_SECONDS)]
_Slots = Annotated[int, Field(ge=1, le=10_000)]


class _DutyCycled(Table):
    max_attempts: int = Field(8, ge=1, le=100)
    queue_frames: int = Field(8, ge=1, le=1000)
    every_wake_up: bool = False


class ContikiMacSettings(_DutyCycled):
    """Low-power listening."""

    check_rate_hz: Literal[2, 4, 8, 16, 32, 64] = 8
    cca_dbm: float | None = Field(None, ge=-110, lt=0)
    cca_on_us: int = Field(320, ge=320, le=3000)
    cca_gap_us: int = Field(488, ge=1, le=3000)
    guard_us: int = Field(15_869, ge=0, le=500_000)
    locked_train_us: int = Field(16_663, ge=1, le=500_000)
    jitter_us: int = Field(400, ge=0, le=10_000)
    min_frame_bytes: int = Field(45, ge=0, le=127)
    phase_lock: bool = True
    broadcast_bursts: bool = False


class Slotframes(Table):
    """Their lengths, in slots."""

    minimal: _Slots = 7
    eb: _Slots = 397
    unicast: _Slots = 17
    common: _Slots = 31
    #: 0: the least that fits.
    owned: int = Field(0, ge=0, le=10_000)


class TschSettings(_DutyCycled):
    """Time-slotted channel hopping."""

    schedule: Annotated[Literal["orchestra", "minimal", "dedicated"], AnyCase] = "orchestra"
    slot_us: Literal[10_000, 15_000] = 10_000
    rx_wait_us: int = Field(2200, ge=100, le=3800)
    on_from_slot_start: bool = False
    detect_us: int = Field(0, ge=0, le=700)
    channels: list[Channel] = Field([15, 25, 26, 20], min_length=1, max_length=64)
    slots: Slotframes = Field(default_factory=Slotframes)
    address_bytes: dict[NodeId, Annotated[int, Field(ge=0, le=255)]] | str = {}
    sender_based: bool = False
    storing: bool = True
    unicast_offsets: list[Annotated[int, Field(ge=0, le=63)]] = Field([], max_length=64)
    downlink: bool = True
    reuse_slots: bool = False
    broadcast_cells: bool = False
    broadcast_doze: int = Field(1, ge=1, le=64)
    max_backoff_exponent: int = Field(5, ge=1, le=8)
    burst_frames: int = Field(0, ge=0, le=1000)
    eb_period_s: _Timer = 16.0
    only_root_beacons: bool = False
    scan_dwell_s: float = Field(1.0, ge=0.01, le=MAX_SECONDS)
    start_joined: bool = False
    keepalive_s: _Timer = 12.0
    learned_keepalive_s: float = Field(60.0, ge=0.1, le=MAX_SECONDS)
    desync_s: _Timer = 120.0
    adaptive_sync: bool = True

    @property
    def owns_cells(self) -> bool:
        """Whether each node has a cell of its own."""
        return self.schedule == "dedicated" or self.broadcast_cells

    @property
    def lengths(self) -> dict[str, int]:
        """The slotframes in use, other than that of the owned cells."""
        used = {"minimal": ["minimal"], "orchestra": ["eb", "unicast", "common"], "dedicated": []}
        return {name: getattr(self.slots, name) for name in used[self.schedule]}

    @model_validator(mode="after")
    def _check(self) -> Self:
        owned = {"owned": self.slots.owned} if self.owns_cells and self.slots.owned else {}
        for name, length in (self.lengths | owned).items():
            if math.gcd(length, count := len(self.channels)) > 1:
                raise ValueError(
                    f"slots.{name} = {length} shares a factor with the {count} channels, so its "
                    "cells would not hop over all of them"
                )
        if owned and self.schedule != "dedicated":
            common = self.slots.common if self.schedule == "orchestra" else self.slots.minimal
            if common == 1 or math.gcd(common, self.slots.owned) > 1:
                raise ValueError("slots.owned shares a factor with the common slotframe's length")
        if self.owns_cells and 1 in self.lengths.values():
            raise ValueError("a slotframe of one slot leaves no room for broadcast cells")
        for name in ("eb_period_s", "keepalive_s", "desync_s"):
            if 0 < getattr(self, name) < 0.1:
                raise ValueError(f"'{name}' is at least 0.1, or 0 for never")
        if not self.eb_period_s and not self.start_joined:
            raise ValueError("no node can join without beacons: set start_joined = true")
        return self
