"""The experiments: what was measured in each, and how it is simulated.

The figures are their publishers', who are credited in ``docs/validation.md``.
"""

import math
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any, NamedTuple

import wsncosim
from wsncosim.profiles import load_profile
from wsncosim.runtime.node import Node
from wsncosim.traces.energy import priced

#: What the star's board draws with its processor alone.
_CPU_MA = 4.3


class Figure(NamedTuple):
    measured: float
    #: The target: the most that the simulated figure may differ by, in the same unit.
    tolerance: float
    #: Whether a constant was taken from this very measurement.
    calibrated: bool = False


class Case(NamedTuple):
    #: A scenario's name, or that of a bench experiment, and then the settings.
    name: str
    #: Takes a seed.
    simulate: Callable[[int], Mapping[str, float]]
    figures: dict[str, Figure]
    #: The data set that it needs.
    data: str | None = None


def _within(measured: float, share: float, calibrated: bool = False) -> Figure:
    return Figure(measured, share * measured, calibrated)


def _mirror(scenario: str, overrides: Mapping[str, Any], seed: int) -> dict[str, float]:
    run = wsncosim.run(scenario, seed=seed, overrides={"traces.level": "summary", **overrides})
    figures = run.metrics
    if "hops" in run.records:
        trips = run.records.groupby("hops")["round_trip_s"].mean()
        offset_s = run.scenario["algorithm"]["latency_offset_s"]
        figures |= {f"latency_s at hop {hops}": trip + offset_s for hops, trip in trips.items()}
    return figures


#: At 16, 4 and 1 s: the senders' radio on in per cent (on ContikiMAC their median), the delivery
#: in per cent, and the median latency in milliseconds.
_STAR: dict[str, list[tuple[float | None, float, float]]] = {
    "tsch-minimal": [(3.602, 100, 57.3), (3.786, 100, 57.3), (4.587, 99.69, 65.2)],
    "tsch-dedicated": [(0.073, 100, 59.1), (0.179, 100, 51.2), (0.716, 100, 51.4)],
    "contikimac": [(1.316, 99.43, 96.8), (1.757, 100, 111.8), (3.893, 99.92, 130.3)],
    "csma": [(None, 100, 4.8), (None, 99.42, 4.8), (None, 99.71, 4.8)],
}


def _star() -> Iterator[Case]:
    for mac, rows in _STAR.items():
        on_share, late_share = (0.1, 0.2) if "tsch" in mac else (0.2, 0.3)
        for interval_s, (on, delivery, latency_ms) in zip((16, 4, 1), rows, strict=True):
            seen = interval_s > 1
            figures = {"duty_cycle": _within(on / 100, on_share, seen)} if on else {}
            figures["delivery"] = Figure(delivery / 100, 0.01)
            figures["latency_s"] = _within(latency_ms / 1000, late_share, seen and mac == "csma")
            simulate = partial(_mirror, f"star-{mac}", {"algorithm.interval_s": interval_s})
            yield Case(f"star-{mac}, {interval_s} s", simulate, figures)


def _rise() -> Iterator[Case]:
    trips = enumerate((0.305, 0.570, 0.850, 1.061), 1)
    orchestra = {
        "duty_cycle": _within(0.02395, 0.1),
        "delivery": Figure(0.9984, 0.005),
        "latency_s": _within(0.611, 0.2),
        **{f"latency_s at hop {hops}": _within(trip, 0.2) for hops, trip in trips},
    }
    csma = {"delivery": Figure(0.99986, 0.01), "latency_s": _within(0.177, 0.3)}
    for name, figures in (("rise-orchestra", orchestra), ("rise-csma", csma)):
        yield Case(name, partial(_mirror, name, {}), figures, "rise-testbed")


#: With 7, 19, 43 and 101 unicast slots: the delivery and the radio on, in per cent.
_IOTLAB = {
    "sender-based": [(99.98, 5.71), (99.96, 3.22), (99.95, 2.00), (76.58, 1.48)],
    "receiver-based": [(99.98, 4.36), (96.51, 2.47), (41.6, 2.34), (16.6, 1.80)],
    "non-storing": [(99.98, 4.34), (80.58, 3.00), (31.61, 2.56), (14.0, 1.99)],
}


def _iotlab() -> Iterator[Case]:
    for name, rows in _IOTLAB.items():
        kind = {"tsch.sender_based": name == "sender-based", "tsch.storing": name != "non-storing"}
        for slots, (delivery, on) in zip((7, 19, 43, 101), rows, strict=True):
            figures = {
                "duty_cycle": _within(on / 100, 0.25),
                "delivery": Figure(
                    delivery / 100, delivery / 100 - 0.97 if delivery > 99 else 0.15
                ),
            }
            simulate = partial(_mirror, "iotlab-dense", {**kind, "tsch.slots.unicast": slots})
            yield Case(
                f"iotlab-dense, {name}, {slots} slots", simulate, figures, "iotlab-orchestra"
            )


def _capture(difference_db: int, seed: int) -> dict[str, float]:
    """Two nodes send at once to a third between them. What counts is that either frame arrives."""

    async def agent(node: Node) -> int:
        for turn in range(trials := 500):
            await node.sleep_until(turn / 10)
            if not node.is_root:
                node.broadcast(bytes(20))
        await node.sleep_until(trials / 10)
        return len(node.drain())

    radio = {"mac": "csma", "tree": "none", "profile": "nrf52840", "clock_drift_ppm": 0}
    radio |= {"min_backoff_exponent": 0, "node_power_dbm": {2: -difference_db}}
    scenario = {"network": {"positions": [[0, 0, 0], [1, -2, 0], [2, 2, 0]]}, "radio": radio}
    return {"delivery": wsncosim.run(scenario, agent=agent, seed=seed).results[0] / 500}


def _charge(mac: str, seed: int) -> dict[str, float]:
    """A full frame of the star's firmware, at the levels that the whole board was seen to draw."""
    board = load_profile("cc2650").model_dump() | {"name": "spes-2", "sleep_modes": {}}
    board |= {"rx_ma": 12.7, "listen_ma": 12.7, "wake_ma": _CPU_MA, "sleep_ma": 0}
    board |= {"tx_ma": {5: 15.8 if mac == "contikimac" else 18.8}}
    overrides: dict[str, Any] = {
        "network.positions": [[1, 0, 0], [2, 0.5, 0]],
        "radio.profile": board,
    }
    overrides |= {"radio.tx_power_dbm": 5, "algorithm.payload_bytes": 93, "algorithm.packets": 200}
    run = wsncosim.run(f"star-{mac}", seed=seed, overrides=overrides)
    rows = priced(run.intervals.query("not summed or activity == 'strobe'"), run.profile)
    rows = rows[rows["state"] != "sleep"].sort_values(["node", "time_s"])
    # An exchange lasts until the radio stays off, and the processor runs throughout.
    ends = rows["time_s"] + rows.groupby(["node", "time_s"])["duration_s"].transform("sum")
    gaps = (rows["time_s"] - ends.groupby(rows["node"]).shift()).clip(lower=0)
    within = gaps < 0.003
    rows["charge"] = rows["energy_j"] / 3 + gaps.where(within, 0) * _CPU_MA / 1000
    rows["data"] = rows["activity"] == "payload"
    exchanges = rows.groupby(["node", (~within).cumsum()]).agg({"charge": "sum", "data": "any"})
    usual = exchanges.query("data").groupby("node")["charge"].median()
    return {"send_c": usual[2], "receive_c": usual[1]}


def _discharge(seed: int) -> dict[str, float]:
    """A load of 38 mA on the M3's cell. What its firmware did is not known."""

    async def agent(node: Node) -> None:
        await node.sleep(math.inf, radio_off=True)

    load = {"name": "load", "board_ma": 38.0, "active_ma": 0, "radio": "at86rf231"}
    load |= {"clock_mhz": 1, "cycles_per_flop": 1, "ram_bytes": 1}
    scenario = {"network": {"nodes": 1}, "mote": {"platform": load, "battery": "lipo-650"}}
    return wsncosim.run(scenario | {"radio": {"tree": "none"}}, agent=agent, seed=seed).metrics


def _bench() -> Iterator[Case]:
    for difference_db, share in enumerate((0.263, 0.562, 0.788, 0.986, 0.998)):
        figure = Figure(share, share - 0.95 if difference_db >= 3 else 0.2, True)
        yield Case(
            f"capture, {difference_db} dB", partial(_capture, difference_db), {"delivery": figure}
        )
    for mac, send, receive in (("tsch-minimal", 122.6, 105.2), ("contikimac", 379.0, 107.1)):
        figures = {
            "send_c": _within(send * 1e-6, 0.15, True),
            "receive_c": _within(receive * 1e-6, 0.15, True),
        }
        yield Case(f"cc2650-charge, {mac}", partial(_charge, mac), figures)
    yield Case("m3-discharge", _discharge, {"first_death_s": _within(16.4 * 3600, 0.1)})


CASES = [*_star(), *_rise(), *_iotlab(), *_bench()]
