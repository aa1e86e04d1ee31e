"""From a scenario's settings to its network."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from wsncosim.arrays import Floats
from wsncosim.data.degrees import looks_like_degrees
from wsncosim.data.ids import NodeId, listing
from wsncosim.errors import InputError, suggest
from wsncosim.motes import load_platform
from wsncosim.profiles import load_profile
from wsncosim.seeds import Stream, generator
from wsncosim.settings import (
    GRAPH_NAMES,
    MAX_DRAWS,
    MAX_NODES,
    MAX_PAIRS,
    NetworkSettings,
    Scenario,
)
from wsncosim.topology import graphs, layouts
from wsncosim.topology.cells import check_radio
from wsncosim.topology.channel import MeasuredLinks, PathLoss, fit_path_loss, read_measured
from wsncosim.topology.graphs import Graph
from wsncosim.topology.mobility import plan_mobility
from wsncosim.topology.network import HARMLESS_BELOW_SENSITIVITY_DB, Network
from wsncosim.topology.supply import plan_supply

#: All draws together place at most this many nodes, so that a hopeless layout is refused soon.
MAX_DRAWN_NODES = 300_000
#: Map projections stay far below this.
MAX_COORDINATE_M = 1e9


def build_network(scenario: Scenario, notes: list[str]) -> Network:
    """Return the scenario's network, and add to ``notes`` what its user should know of it."""
    settings, radio = scenario.network, scenario.radio
    platform = load_platform(scenario.mote.platform) if scenario.mote.platform else None
    if platform and "profile" not in radio.model_fields_set:
        radio = radio.model_copy(update={"profile": platform.radio})
    profile = load_profile(radio.profile, radio.sleep_mode, radio.keep_oscillator)
    powers = {f"node_power_dbm.{id_}": dbm for id_, dbm in radio.node_power_dbm.items()}
    powers["tx_power_dbm"] = radio.tx_power_dbm
    strongest, power_dbm = max(powers.items(), key=lambda item: item[1])
    if power_dbm > profile.max_power_dbm:
        raise InputError(
            f"radio.{strongest} = {power_dbm}: the {profile.name} profile ends at "
            f"{profile.max_power_dbm} dBm."
        )
    ids, positions = _place(scenario, notes)
    index = {id_: number for number, id_ in enumerate(ids)}
    if settings.root is not None and settings.root not in index:
        raise InputError(f"network.root: the network has no node {settings.root!r}.")
    root, mobility = 0 if settings.root is None else index[settings.root], None
    if scenario.mobility and positions is not None:
        mobility, positions = plan_mobility(scenario, ids, root, positions)

    channel: PathLoss | MeasuredLinks = PathLoss(
        settings.range_m, radio.path_loss_exponent, radio.shadowing_db, radio.channel == "disk"
    )
    if table := radio.links or radio.rssi:
        channel, _, file_notes = read_measured(table, _channels(scenario), index, radio)
        notes.extend(file_notes)
        if radio.rssi and positions is not None:
            channel = fit_path_loss(positions, channel, table)
            notes.append(
                f"Path loss is fitted to {Path(table).name}: exponent {channel.exponent:.2f}, "
                f"shadowing {channel.shadowing_db:.1f} dB, -95 dBm at {channel.range_m:.0f} m. "
                "network.range_m only decides who is a neighbour."
            )

    if positions is not None and isinstance(channel, PathLoss):
        margin_db = HARMLESS_BELOW_SENSITIVITY_DB + profile.capture_db + channel.shadowing_db
        reach_m = channel.distance_at(power_dbm - profile.sensitivity_dbm + margin_db)
        _check_density(positions, reach_m)

    if settings.graph not in GRAPH_NAMES:
        neighbors = _graph_from_file(settings, index)
    elif positions is not None:
        neighbors = _geometric_graph(settings, positions)
    elif isinstance(channel, MeasuredLinks) and settings.graph in ("range", "discovered"):
        good = [pair for pair, pdr in channel.both_ways().items() if pdr >= radio.min_pdr]
        neighbors = graphs.from_pairs(len(ids), good)
    else:
        raise InputError(f'network.graph = "{settings.graph}" needs network.positions.')

    supply = plan_supply(scenario, profile.voltage_v)
    network = Network(
        ids, positions, root, neighbors, channel, radio, profile, platform, supply, mobility
    )
    check_radio(scenario, network)
    return network


def _channels(scenario: Scenario) -> Sequence[int | None]:
    if scenario.radio.mac == "tsch" and scenario.radio.links:
        return sorted(set(scenario.tsch.channels))
    return [scenario.radio.links_channel or scenario.radio.channel_number]


def _place(scenario: Scenario, notes: list[str]) -> tuple[list[NodeId], Floats | None]:
    settings, radio = scenario.network, scenario.radio
    positions: Floats | None
    ids: list[NodeId]
    moving = scenario.mobility and scenario.mobility.model != "waypoint" and scenario.mobility.model
    placed = settings.positions is not None or settings.layout or settings.nodes
    if isinstance(file := settings.positions if placed else moving, str):
        from wsncosim.data.placements import MOVES
        from wsncosim.data.positions import read_positions

        table = read_positions(Path(file))
        ids, positions = table.ids, table.coordinates
        notes.extend(note for note in table.notes if note != MOVES or not moving)
    elif settings.positions is not None:
        ids = [row[0] for row in settings.positions]
        positions = np.array([(*row[1:], 0.0)[:3] for row in settings.positions]).reshape(-1, 3)
        positions = positions if positions[:, 2].any() else positions[:, :2]
        if repeated := [id_ for id_, count in Counter(ids).items() if count > 1]:
            raise InputError(f"network.positions: node {repeated[0]!r} is listed twice.")
        if (
            len(ids) > 1
            and np.ptp(positions, axis=0).any()
            and looks_like_degrees(positions[:, :2])
        ):
            raise InputError(
                "network.positions: these look like latitudes and longitudes. Put them in a file "
                "with the header id,lat,lon if they are, or id,x_m,y_m if they are metres."
            )
    elif radio.links and not (settings.layout or settings.nodes):
        ids = read_measured(radio.links, _channels(scenario), None, radio)[1]
        positions = None
    else:
        positions = _draw([settings], scenario.seed)[1]
        ids = list(range(len(positions)))

    excluded = set(settings.exclude)
    if unknown := excluded.difference(ids):
        raise InputError(f"network.exclude: the network has no node {min(unknown, key=str)!r}.")
    kept = [number for number, id_ in enumerate(ids) if id_ not in excluded]
    if not 1 <= len(kept) <= MAX_NODES:
        raise InputError(f"network: {len(kept):,} nodes, but 1 to {MAX_NODES:,} are possible.")
    ids, positions = (
        [ids[number] for number in kept],
        None if positions is None else positions[kept],
    )
    if settings.positions is not None and positions is not None:
        _check_places(ids, positions, notes)
    return ids, positions


def _check_places(ids: Sequence[NodeId], positions: Floats, notes: list[str]) -> None:
    if (far := np.abs(positions).max(axis=1) > MAX_COORDINATE_M).any():
        raise InputError(
            f"network.positions: node {ids[far.argmax()]!r} is over {MAX_COORDINATE_M:g} m from "
            "the origin."
        )
    places = list(map(tuple, positions.tolist()))
    counts = Counter(places)
    if shared := [id_ for id_, place in zip(ids, places, strict=True) if counts[place] > 1]:
        notes.append(f"In the same place as another: nodes {listing(shared)}.")


def _check_density(positions: Floats, distance: float) -> None:
    """Refuse more than ``MAX_PAIRS`` pairs within a distance, without listing them."""
    count = len(positions)
    if count * (count - 1) // 2 <= MAX_PAIRS:
        return
    sample = positions[np.random.default_rng(0).choice(count, 100, replace=False)]
    axes = np.ascontiguousarray(positions.T)
    near = [np.sum(((axes - point[:, None]) ** 2).sum(axis=0) <= distance**2) for point in sample]
    _check_pairs(count * (float(np.mean(near)) - 1) / 2, f"lie within {distance:.3g} m")


def _check_pairs(pairs: float, relation: str) -> None:
    if pairs > MAX_PAIRS:
        raise InputError(
            f"network: about {pairs:,.0f} pairs of nodes {relation}, but at most {MAX_PAIRS:,} may "
            "be in reach of each other. Use fewer nodes, more room or a shorter range_m."
        )


def first_suitable_draw(variants: Sequence[NetworkSettings], seed: int) -> int:
    """Return the ``skip_draws`` with which all variants of a network take the same layout."""
    return _draw(variants, seed)[0]


def _draw(variants: Sequence[NetworkSettings], seed: int) -> tuple[int, Floats]:
    """Return a layout and its number. A random one is drawn until its graph suits all variants."""
    first, rng = variants[0], generator(seed, Stream.LAYOUT)
    for _ in range(first.skip_draws if first.layout == "random" else 0):
        layouts.generate(first, rng)
    tries = min(MAX_DRAWS - first.skip_draws + 1, MAX_DRAWN_NODES // (first.nodes or 1))
    for number in range(first.skip_draws, first.skip_draws + tries):
        positions = layouts.generate(first, rng)
        if all(_suits(settings, positions) for settings in variants):
            return number, positions
    raise InputError(
        f"network: none of {tries} random layouts was connected with at least "
        f"{first.min_degree} neighbours per node. Raise range_m, lower the spacing, or set "
        "connected = false."
    )


def _suits(settings: NetworkSettings, positions: Floats) -> bool:
    if settings.layout != "random" or settings.graph not in GRAPH_NAMES:
        return True
    graph = _geometric_graph(settings, positions)
    whole = not settings.connected or len(graphs.reachable(graph, 0)) == len(graph)
    return whole and min(map(len, graph)) >= settings.min_degree


def _geometric_graph(settings: NetworkSettings, positions: Floats) -> Graph:
    if settings.graph == "nearest":
        count = len(positions)
        _check_pairs(count * min(settings.nearest, count - 1) / 2, "are each other's nearest")
        return graphs.nearest(positions, settings.nearest)
    _check_density(positions, settings.range_m)
    if settings.graph == "capped":
        return graphs.capped(positions, settings.range_m, settings.max_degree)
    return graphs.within(positions, settings.range_m)


def _graph_from_file(settings: NetworkSettings, index: dict[NodeId, int]) -> Graph:
    from wsncosim.data.links import read_edges

    path = Path(settings.graph)
    if not path.exists():
        raise InputError(
            f"network.graph: '{path.name}' is neither a kind of graph nor a file. "
            + suggest(path.name, GRAPH_NAMES)
        )
    edges = [edge for edge in read_edges(path) if not set(edge) & set(settings.exclude)]
    if unknown := [id_ for edge in edges for id_ in edge if id_ not in index]:
        raise InputError(f"{path}: the network has no node {unknown[0]!r}.")
    return graphs.from_pairs(len(index), [(index[a], index[b]) for a, b in edges])
