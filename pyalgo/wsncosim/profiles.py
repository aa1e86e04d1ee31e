"""Radio profiles: what a transceiver draws in each state, and how it senses and receives."""

from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

from wsncosim.errors import InputError, suggest
from wsncosim.layouts import POWER_LEVELS, POWER_OFFSET, State
from wsncosim.validation import Table, read_toml, validate

MIN_POWER_DBM, MAX_POWER_DBM = -POWER_OFFSET, POWER_LEVELS - POWER_OFFSET - 1

Milliamps = Annotated[float, Field(ge=0, le=1000)]
PowerLevel = Annotated[int, Field(ge=MIN_POWER_DBM, le=MAX_POWER_DBM)]


class SleepMode(Table):
    """What a radio draws while off, and how long it then takes before it can turn around."""

    sleep_ma: Milliamps
    wake_s: float = Field(ge=0, le=0.1)


class Profile(Table):
    """A transceiver's currents, carrier sense and capture.

    Between two levels of ``tx_ma`` the current is interpolated. Below the lowest level it is that
    level's, which overestimates it. A level above the highest is refused.

    >>> radio = wsncosim.load_profile("cc2420")
    >>> radio.voltage_v, radio.tx_ma[0]
    (3.0, 17.4)
    """

    name: str
    source: str = "not stated"
    voltage_v: float = Field(gt=0, le=50)
    tx_ma: dict[PowerLevel, Milliamps] = Field(min_length=1)
    rx_ma: Milliamps
    listen_ma: Milliamps
    wake_ma: Milliamps
    sleep_ma: Milliamps
    wake_s: float = Field(ge=0, le=0.1)
    sensitivity_dbm: float = Field(ge=-106.58, le=-85)
    cca_dbm: float = Field(-77.0, ge=-110, le=0)
    cca_mode: Literal["energy", "frame", "lock"] = "energy"
    capture_db: float = Field(3.0, ge=0, le=20)
    #: The choices for ``sleep_ma`` and ``wake_s``, by name.
    sleep_modes: dict[str, SleepMode] = {}

    @property
    def max_power_dbm(self) -> int:
        return max(self.tx_ma)

    def current_a(self, state: State, power_dbm: int = 0) -> float:
        """Return the current in a state. The synthesiser runs in a turnaround, as in listening."""
        if state == State.TX:
            levels = sorted(self.tx_ma)
            return float(np.interp(power_dbm, levels, [self.tx_ma[dbm] for dbm in levels])) / 1000
        milliamps = {State.RX: self.rx_ma, State.WAKE: self.wake_ma, State.SLEEP: self.sleep_ma}
        return milliamps.get(state, self.listen_ma) / 1000

    def power_w(self, state: State, power_dbm: int = 0) -> float:
        """Return the power drawn from the supply in a state."""
        return self.voltage_v * self.current_a(state, power_dbm)


def _modes(default: str, **modes: tuple[float, float]) -> dict[str, Any]:
    """Return a profile's sleep modes, from the milliamps and seconds of each."""
    tables = {name: {"sleep_ma": ma, "wake_s": wake_s} for name, (ma, wake_s) in modes.items()}
    return {"sleep_modes": tables, **tables[default]}


_CAPTURE = "The capture margin is the CC2420's."
_CC2420 = {
    "source": "TI data sheet SWRS041c, at 3 V.",
    "tx_ma": {0: 17.4, -1: 16.5, -3: 15.2, -5: 13.9, -7: 12.5, -10: 11.2, -15: 9.9, -25: 8.5},
    "rx_ma": 18.8,
    "listen_ma": 18.8,
    "wake_ma": 0.426,
    **_modes("power_down", idle=(0.426, 0), power_down=(0.02, 1e-3), off=(2e-5, 1.3e-3)),
    "sensitivity_dbm": -95,
    "cca_dbm": -77,
    "cca_mode": "frame",
}
_BUILT_IN: dict[str, dict[str, Any]] = {
    "cc2420": _CC2420,
    "at86rf233": {
        "source": "Atmel data sheet 8351B, at 3 V. Unconfirmed: the transmit currents below +4 "
        f"dBm, the current in SLEEP, the times to wake and the carrier sense. {_CAPTURE}",
        "tx_ma": {4: 13.8, 0: 11.8, -17: 7.2},
        "rx_ma": 11.8,
        "listen_ma": 11.8,
        "wake_ma": 0.3,
        **_modes("sleep", trx_off=(0.3, 0), sleep=(2e-4, 210e-6), deep_sleep=(2e-5, 360e-6)),
        "sensitivity_dbm": -101,
        "cca_dbm": -80,
    },
    "at86rf231": {
        "source": "Atmel data sheet 8111, at 3 V. Second hand: the transmit currents below +3 dBm, "
        f"from Avrora's model. Unconfirmed: the time to wake and the carrier sense. {_CAPTURE}",
        "tx_ma": {3: 14.0, 0: 11.6, -17: 7.4},
        "rx_ma": 12.3,
        "listen_ma": 12.3,
        "wake_ma": 0.4,
        **_modes("sleep", trx_off=(0.4, 0), sleep=(2e-5, 380e-6)),
        "sensitivity_dbm": -101,
        "cca_dbm": -77,
    },
    "cc2538": {
        "source": "TI data sheet SWRS096D, at 3 V, with the processor idle except while waking. "
        "Receiving is priced as at -50 dBm; the weakest frames draw as much as listening. Second "
        f"hand: the carrier sense, from the user's guide. {_CAPTURE}",
        "tx_ma": {7: 34.0, 0: 24.0},
        "rx_ma": 20.0,
        "listen_ma": 24.0,
        "wake_ma": 7.0,
        # The data sheet's 504 and 636 microseconds include the turnaround.
        **_modes("pm2", pm1=(0.6, 312e-6), pm2=(0.0013, 444e-6)),
        "sensitivity_dbm": -97,
        "cca_dbm": -81,
    },
    "cc2650": {
        "source": "TI data sheet SWRS158, at 3 V, with the processor idle except while waking. "
        "The current at 0 dBm is the single-ended one. The time to wake leaves out the radio's "
        f"set-up. The carrier sense is Contiki-NG's. {_CAPTURE}",
        "tx_ma": {5: 9.1, 0: 6.1},
        "rx_ma": 6.1,
        "listen_ma": 6.1,
        "wake_ma": 2.9,
        **_modes("standby", idle=(0.55, 14e-6), standby=(0.0012, 301e-6)),
        "sensitivity_dbm": -100,
        "cca_dbm": -90,
    },
    "nrf52840": {
        "source": "Nordic's product specification, at 3 V with DC/DC. The current at +8 dBm is for "
        "Bluetooth mode, and that at -32 dBm is interpolated from -40. Second hand: the currents "
        "asleep and waking. Unconfirmed: the time to wake, the sensitivity and the carrier sense "
        "of Nordic's driver. The capture margin is calibrated on Jacob et al. (2020).",
        "capture_db": 2,
        "tx_ma": {8: 16.4, 0: 6.4, -32: 4.34},
        "rx_ma": 6.53,
        "listen_ma": 6.53,
        "wake_ma": 3.3,
        **_modes("system_on", system_on=(0.00316, 400e-6)),
        "sensitivity_dbm": -100,
        "cca_dbm": -75,
    },
    "ns3": {
        **_CC2420,
        "source": "The CC2420 of TI data sheet SWRS041c, with ns-3.44's carrier sense and capture.",
        "cca_dbm": -85,
        "cca_mode": "lock",
        "capture_db": 0,
    },
}
PROFILE_NAMES = tuple(_BUILT_IN)


def load_profile(
    profile: str | Path | Profile, sleep_mode: str | None = None, keep_oscillator: bool = False
) -> Profile:
    """Return a built-in profile by name, or a user's own from a TOML file.

    With ``sleep_mode``, the radio sleeps in that one of the profile's ``sleep_modes``. With
    ``keep_oscillator`` it draws ``wake_ma`` while off, and need not wake.

    >>> load_profile("cc2420").rx_ma
    18.8
    """
    loaded = profile if isinstance(profile, Profile) else _load(profile)
    if keep_oscillator:
        return loaded.model_copy(update={"sleep_ma": loaded.wake_ma, "wake_s": 0.0})
    if sleep_mode is None:
        return loaded
    for name, mode in loaded.sleep_modes.items():
        if _plain(name) == _plain(sleep_mode):
            return loaded.model_copy(update=mode.model_dump())
    raise InputError(
        f"radio.sleep_mode = '{sleep_mode}': the {loaded.name} profile has "
        f"{', '.join(loaded.sleep_modes) or 'no [sleep_modes]'}."
    )


def _plain(name: str) -> str:
    return "".join(filter(str.isalnum, name.lower()))


def _load(profile: str | Path) -> Profile:
    name = str(profile).lower()
    if name in _BUILT_IN:
        return Profile.model_validate({"name": name, "voltage_v": 3.0, **_BUILT_IN[name]})
    path = Path(profile)
    if path.suffix.lower() != ".toml":
        raise InputError(
            f"'{profile}' is neither a radio profile nor a .toml file. {suggest(name, _BUILT_IN)}"
        )
    return validate(Profile, {"name": path.stem, **read_toml(path)}, str(path))
