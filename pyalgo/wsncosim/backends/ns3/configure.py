"""A scenario in the terms of the module."""

import math
import tempfile
from array import array
from typing import Any

import numpy as np

from wsncosim import timing
from wsncosim.backends import rows
from wsncosim.backends.base import REQUEST_WINDOW, Backend
from wsncosim.layouts import CcaMode, State, TreeKind
from wsncosim.macs import MAC_TYPES
from wsncosim.profiles import MAX_POWER_DBM, MIN_POWER_DBM
from wsncosim.settings import Interferer
from wsncosim.topology.cells import LOCK_BELOW_SENSITIVITY_DB
from wsncosim.topology.channel import MeasuredLinks, PathLoss
from wsncosim.topology.graphs import Graph


def settings(module: Any, backend: Backend, devices: bool) -> Any:
    """Return the module's ``Settings`` for a back end's scenario."""
    network, scenario, waits = backend.network, backend.scenario, backend.waits
    radio, profile, channel = network.radio, network.drawn, network.channel
    battery, foreign = network.supply.battery, devices or radio.stock_channel
    measured_on = radio.links_channel if radio.links_channel in range(11, 27) else None
    discover = scenario.network.graph == "discovered"
    values = {
        "seed": scenario.seed,
        "fadingM": radio.fading_m or 0.0,
        "loss": radio.loss,
        "measured": isinstance(channel, MeasuredLinks),
        "stockChannel": radio.stock_channel,
        "sensitivityDbm": profile.sensitivity_dbm,
        "ccaDbm": profile.cca_dbm,
        "ccaMode": CcaMode[profile.cca_mode.upper()],
        "captureDb": profile.capture_db,
        "supplyVoltageV": profile.voltage_v,
        "rxCurrentA": profile.current_a(State.RX),
        "listenCurrentA": profile.current_a(State.LISTEN),
        "wakeCurrentA": profile.current_a(State.WAKE),
        "sleepCurrentA": profile.current_a(State.SLEEP),
        "selfDischargeA": battery.self_discharge_w / profile.voltage_v if battery else 0.0,
        "restartJ": battery.restart_j if battery else 0.0,
        # ns-3's own devices begin on channel 11.
        "channel": radio.channel_number
        or (11 if foreign else measured_on or timing.DEFAULT_CHANNEL),
        "probingNs": timing.nanoseconds(radio.probing_s or 0) * (radio.mac != "scheduled"),
        "warmUpNs": timing.nanoseconds(radio.warm_up_s),
        "mobile": network.mobility is not None,
        "wakeNs": waits.wake - timing.TURNAROUND,
        "txPowerDbm": radio.tx_power_dbm,
        "mac": _mac(backend),
        "devices": devices,
        "hopTries": radio.route_tries,
        "queueMessages": radio.queue_messages,
        "neverSleep": radio.sleep == "never",
        "guardNs": waits.guard,
        "driftPpm": radio.clock_drift_ppm,
        "repeatNs": waits.repeat,
        "firstFrameNs": waits.first_frame,
        "silenceNs": waits.silence,
        "requestWindowNs": REQUEST_WINDOW,
        "tree": TreeKind[radio.tree.upper()],
        "root": network.root,
        "maxChildren": radio.max_children or len(network),
        "discover": discover,
        "minPdr": radio.min_pdr,
        "upkeepPeriodNs": timing.nanoseconds(radio.upkeep_period_s),
        "keepTraces": scenario.traces.level == "full",
        "keepReceptions": scenario.traces.receptions,
        "chunkRows": rows.CHUNK_ROWS,
    }
    if radio.tree != "none":
        heard = network.audible(max(network.powers_dbm) + LOCK_BELOW_SENSITIVITY_DB)
        values["contenders"] = int(np.percentile([len(others) for others in heard], 90))
    if isinstance(channel, PathLoss):
        values |= {
            "rangeM": channel.range_m,
            "pathLossExponent": channel.exponent,
            "shadowingDb": channel.shadowing_db,
            "disk": channel.disk,
        }
    result = module.Settings()
    for name, value in values.items():
        # Reading first fails for a name that the module lacks; setting alone would not.
        kind = type(getattr(result, name))
        setattr(result, name, value if isinstance(value, str) else kind(value))
    return result


def _mac(backend: Backend) -> str:
    """Return the MAC's type and attributes, as ns-3's ``ObjectFactory`` reads them."""
    radio = backend.network.radio
    values: dict[str, Any] = {}
    if table := getattr(backend.scenario, radio.mac, None):
        values = table.model_dump(exclude={"address_bytes", "reuse_slots"}, exclude_none=True)
    elif radio.mac in ("scheduled", "csma"):
        values = {"min_be": radio.min_backoff_exponent, "max_be": radio.max_backoff_exponent}
        values |= {"max_backoffs": radio.max_backoffs, "max_retries": radio.max_retries}
    if backend.cells:
        slots = values.pop("slots") | {"owned": backend.cells.length}
        values |= {f"slots_{name}": length for name, length in slots.items()}
        for key in ("channels", "unicast_offsets"):
            if items := values.pop(key):
                values[key] = ",".join(map(str, items))
    attributes = "|".join(
        f"{key.title().replace('_', '')}={str(value).lower()}" for key, value in values.items()
    )
    contiki = (radio.mac, radio.backoff) == ("csma", "contiki")
    return f"ns3::wsn::{'Contiki' * contiki}{MAC_TYPES[radio.mac]}" + f"[{attributes}]" * bool(
        attributes
    )


def build(bridge: Any, backend: Backend) -> None:
    """Build the network as it stands before the set-up."""
    network = backend.network
    places = np.zeros((len(network), 3))
    if network.positions is not None:
        places[:, : network.positions.shape[1]] = network.positions
    battery = network.supply.battery
    for place, initial_j in zip(places.tolist(), backend.batteries, strict=True):
        mains = initial_j == math.inf
        bridge.AddSensor(
            *place, battery.capacity_j if battery and not mains else math.inf, initial_j
        )
    if cells := backend.cells:
        bridge.SetCells(array("q", cells.slots + cells.address_bytes).tobytes())
    bridge.Build()
    for power_dbm in range(MIN_POWER_DBM, MAX_POWER_DBM + 1):
        bridge.SetTxCurrentA(power_dbm, network.drawn.current_a(State.TX, power_dbm))
    for node, power_dbm in enumerate(network.powers_dbm[:-1]):
        bridge.SetTxPowerDbm(node, power_dbm)
    for node, drift in enumerate(backend.drifts):
        bridge.SetDriftPpm(node, drift * 1e6)
    set_neighbors(bridge, network.neighbors)
    _measure(bridge, backend, None)
    for _, watts in network.supply.harvest[:1]:
        bridge.Harvest(0, watts)


def set_neighbors(bridge: Any, graph: Graph) -> None:
    for node, others in enumerate(graph):
        bridge.SetNeighbors(node, array("q", others).tobytes(), len(others))


def schedule_changes(bridge: Any, backend: Backend, origin: int) -> None:
    """Schedule the failures and the measured links' changes, once the set-up has ended."""
    _measure(bridge, backend, origin)
    for node, at in backend.kills.items():
        bridge.Kill(origin + at, node)
    for link, at in backend.cuts.items():
        bridge.Cut(origin + at, *link)
    for time_s, watts in backend.network.supply.harvest[1:]:
        bridge.Harvest(origin + timing.nanoseconds(time_s), watts)
    for interferer in backend.scenario.interferers:
        if interferer.duty:
            _interfere(bridge, interferer, origin)
    if backend.network.mobility:
        _move(bridge, backend)


def _interfere(bridge: Any, source: Interferer, origin: int) -> None:
    watts, period = 10 ** (source.power_dbm / 10 - 3), timing.nanoseconds(source.period_s)
    on_time, chance = round(period * source.duty), 1.0
    if source.kind == "wifi":  # A channel's 2 MHz get their share of its 22.
        watts, chance = watts * 2 / 22, source.duty
        period = on_time = timing.nanoseconds(source.burst_s)
    bridge.Interfere(
        origin + timing.nanoseconds(source.start_s),
        *(*source.position, 0.0)[:3],
        watts,
        sum(1 << channel for channel in set(source.covered)),
        period,
        on_time,
        chance,
    )


def _move(bridge: Any, backend: Backend) -> None:
    network, settings = backend.network, backend.scenario.mobility
    assert network.mobility
    assert network.positions is not None
    assert settings
    nodes, file = network.mobility
    if file is None:
        plane = np.pad(network.positions, ((0, 0), (0, 1)))[:, :2]
        corners = [*plane.min(axis=0).tolist(), *plane.max(axis=0).tolist()]
        for node in nodes:
            bridge.AddRandomWaypoints(node, *corners, settings.speed_m_s, settings.pause_s)
    elif file.kind == "ns-2":
        numbers = array("q", [-1] * (max(file.points) + 1))
        with tempfile.NamedTemporaryFile("w") as plain:
            for node, place in nodes.items():
                numbers[place] = node
                for axis, value in zip("XYZ", file.points[place][0, 1:], strict=True):
                    print(f"$node_({place}) set {axis}_ {value:.9f}", file=plain)
                print(*file.commands[place], sep="\n", file=plain, flush=True)
            bridge.ReadNs2(plain.name, numbers.tobytes(), len(numbers))
    else:
        for node, place in nodes.items():
            points, jumps = file.points[place], file.kind == "Cooja"
            times = {} if jumps else {0: points[0, 1:].tolist()}
            times |= {timing.nanoseconds(time): point for time, *point in points.tolist()}
            for after, point in times.items():
                bridge.AddWaypoint(node, after, *point, jumps)


def _measure(bridge: Any, backend: Backend, origin: int | None) -> None:
    """Hand over a trace's rows after time 0; before ``origin`` is known, those of time 0."""
    links = backend.network.channel
    if isinstance(links, MeasuredLinks):
        times = (links.time_s * timing.SECOND).astype(np.int64) + (origin or 0)
        due = (links.time_s == 0) == (origin is None)
        columns = (times, links.sender, links.receiver, links.channel, links.pdr, links.rssi_dbm)
        for row in zip(*(column[due].tolist() for column in columns), strict=True):
            bridge.Measure(*row)
