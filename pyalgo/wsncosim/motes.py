"""A mote beside its radio: the processor, the sensor, the board and the battery."""

from pathlib import Path
from typing import Any

from pydantic import Field

from wsncosim.errors import InputError, suggest
from wsncosim.layouts import State
from wsncosim.macs import DUTY_CYCLED
from wsncosim.profiles import Milliamps, Profile
from wsncosim.validation import Table, read_toml, validate

#: The parts of ``energy_j``.
CONSUMERS = ("radio", "cpu", "sensor", "board")


class Platform(Table):
    """What a board draws beyond its radio, at the radio's voltage."""

    name: str
    source: str = "not stated"
    #: A built-in profile, or a TOML file.
    radio: str = "cc2420"
    #: Whether the radio's currents asleep and waking are those of the whole chip.
    on_chip: bool = False
    active_ma: Milliamps
    sleep_ma: Milliamps = 0.0
    clock_mhz: float = Field(gt=0, le=10_000)
    cycles_per_flop: float = Field(gt=0, le=1e6)
    ram_bytes: int = Field(ge=1)
    sensor_ma: Milliamps = 0.0
    reading_s: float = Field(0.0, ge=0, le=3600)
    board_ma: Milliamps = 0.0

    @property
    def flop_s(self) -> float:
        return self.cycles_per_flop / self.clock_mhz / 1e6

    @property
    def computing_ma(self) -> float:
        """What the processor draws at work, beyond asleep."""
        return max(self.active_ma - self.sleep_ma, 0.0)

    def cpu_ma(self, state: State, mac: str) -> float:
        """Return the processor's current in a state of the radio.

        It runs while a frame passes and while the radio starts. A duty-cycled MAC also times each
        wait for a frame in a busy loop, where the others sleep until an interrupt.
        """
        listening = mac in DUTY_CYCLED
        busy = {State.TX: True, State.RX: True, State.WAKE: not self.on_chip, State.SLEEP: False}
        return self.sleep_ma + self.computing_ma * busy.get(state, listening)


class Battery(Table):
    """A store of charge, as a run used it."""

    capacity_j: float
    initial_j: float
    #: The charge at which a node that has browned out starts again; 0 without harvesting.
    restart_j: float = 0.0
    self_discharge_w: float = 0.0


_SHT11 = {"sensor_ma": 0.55, "reading_s": 0.32}
_ASSUMED = "Assumed: the TelosB's sensor."
_CORTEX_M3 = "Second hand: 55 cycles an operation, from IAR's and Keil's libraries."
_PLATFORMS: dict[str, dict[str, Any]] = {
    "telosb": {
        "source": "Crossbow 6020-0094-01 and TI SLAS368G, at Contiki-NG's 3.9 MHz. Second hand: "
        "the SHT11's time for a temperature. Unconfirmed: its current, and 300 cycles an "
        "operation.",
        "radio": "cc2420",
        "active_ma": 1.8,
        "sleep_ma": 0.0026,
        "clock_mhz": 3.9,
        "cycles_per_flop": 300,
        "ram_bytes": 10 * 1024,
        "board_ma": 0.0025,
    },
    "iotlab-m3": {
        "source": "ST DS5792, with the peripherals off; IoT-LAB's own figure is 14 mA. "
        f"{_CORTEX_M3} Assumed: a board that draws nothing. {_ASSUMED}",
        "radio": "at86rf231",
        "active_ma": 30.5,
        "sleep_ma": 0.025,
        "clock_mhz": 72,
        "cycles_per_flop": 55,
        "ram_bytes": 64 * 1024,
    },
    "firefly": {
        "source": "TI SWRS096D, at Contiki-NG's 16 MHz. Only half of the RAM is kept asleep. "
        f"{_CORTEX_M3} Assumed: a board that draws nothing. {_ASSUMED}",
        "radio": "cc2538",
        "on_chip": True,
        "active_ma": 7.0,
        "clock_mhz": 16,
        "cycles_per_flop": 55,
        "ram_bytes": 32 * 1024,
    },
    "cc2650": {
        "source": f"TI SWRS158. {_CORTEX_M3} Second hand too: a board that sleeps at 10 uA in all, "
        f"from Contiki-NG's benchmarks. {_ASSUMED}",
        "radio": "cc2650",
        "on_chip": True,
        "active_ma": 2.9,
        "clock_mhz": 48,
        "cycles_per_flop": 55,
        "ram_bytes": 20 * 1024,
        "board_ma": 0.0088,
    },
    "nrf52840": {
        "source": "Nordic's product specification, second hand. Unconfirmed: 3 cycles an "
        f"operation, with its loads. Assumed: a board that draws nothing. {_ASSUMED}",
        "radio": "nrf52840",
        "on_chip": True,
        "active_ma": 3.3,
        "clock_mhz": 64,
        "cycles_per_flop": 3,
        "ram_bytes": 256 * 1024,
    },
}
#: The usable milliampere hours, and the self-discharge in milliamperes.
BATTERIES = {"2xaa": (2400, 0.008), "cr2032": (170, 0.0003), "lipo-650": (650, 0.0)}


def load_platform(platform: str | Path | Platform) -> Platform:
    """Return a built-in platform by name, or a user's own from a TOML file.

    >>> round(1e6 * load_platform("telosb").flop_s)  # microseconds an operation
    77
    """
    if isinstance(platform, Platform):
        return platform
    name, path = str(platform).lower(), Path(platform)
    if name in _PLATFORMS:
        return Platform.model_validate({"name": name, **_SHT11, **_PLATFORMS[name]})
    if path.suffix.lower() != ".toml":
        raise InputError(
            f"'{platform}' is neither a platform nor a .toml file. {suggest(name, _PLATFORMS)}"
        )
    own = validate(Platform, {"name": path.stem, **read_toml(path)}, str(path))
    return own.model_copy(
        update={"radio": str(path.parent / own.radio)} if "." in own.radio else {}
    )


def whole_mote(profile: Profile, platform: Platform | None, mac: str) -> Profile:
    """Return a profile of what the radio, the processor and the board draw together."""
    if platform is None:
        return profile
    extra = {state: platform.cpu_ma(state, mac) + platform.board_ma for state in State}
    currents = {
        f"{name}_ma": getattr(profile, f"{name}_ma") + extra[State[name.upper()]]
        for name in ("rx", "listen", "wake", "sleep")
    }
    levels = {dbm: current + extra[State.TX] for dbm, current in profile.tx_ma.items()}
    return profile.model_copy(update={**currents, "tx_ma": levels})
