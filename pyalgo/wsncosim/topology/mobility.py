"""Which nodes move, and along what."""

from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from wsncosim.arrays import Floats
from wsncosim.data.ids import NodeId
from wsncosim.errors import InputError
from wsncosim.settings import Scenario

if TYPE_CHECKING:
    from wsncosim.data.movements import Movements


class Mobility(NamedTuple):
    #: The numbers of the nodes that move, each with its index in the file.
    nodes: dict[int, int]
    #: None for random waypoints.
    file: "Movements | None"


def plan_mobility(
    scenario: Scenario, ids: list[NodeId], root: int, positions: Floats
) -> tuple[Mobility, Floats]:
    """Return the plan and the starting positions, which a file has its own of."""
    settings = scenario.mobility
    assert settings
    index = {id_: number for number, id_ in enumerate(ids)}
    if unknown := [id_ for id_ in settings.nodes or () if id_ not in index]:
        raise InputError(f"mobility.nodes: the network has no node {unknown[0]!r}.")
    chosen = None if settings.nodes is None else {index[id_] for id_ in settings.nodes}
    if settings.model == "waypoint":
        if not np.ptp(positions[:, :2], axis=0).any():
            raise InputError("mobility: all nodes are in one spot, so there is no room to move in.")
        chosen = set(range(len(ids))) - {root} if chosen is None else chosen
        return Mobility(
            {node: node for node in sorted(chosen) if settings.speed_m_s}, None
        ), positions

    from wsncosim.data.movements import read_movements

    path = Path(settings.model)
    if not (file := read_movements(path)):
        raise InputError(
            f"{path}: this is not a file of ns-2's movements, BonnMotion's (.movements) or Cooja's "
            "(.dat, with index, time, x and y)."
        )
    if scenario.network.positions in (None, settings.model) and set(ids) <= file.points.keys():
        nodes = {index[place]: place for place in file.points if place in index}
    elif max(file.points) >= len(ids):
        raise InputError(
            f"{path}: it moves node {max(file.points)}, counting from 0, but the network has "
            f"{len(ids)} nodes."
        )
    else:
        nodes = {place: place for place in file.points}
    if absent := (chosen or set()) - nodes.keys():
        raise InputError(f"{path}: it has no movements for node {ids[min(absent)]!r}.")
    nodes = {node: place for node, place in nodes.items() if chosen is None or node in chosen}
    starts = np.pad(positions, ((0, 0), (0, 3 - positions.shape[1])))
    for node, place in nodes.items():
        if file.kind != "Cooja" or not file.points[place][0, 0]:
            starts[node] = file.points[place][0, 1:]
    flat = positions.shape[1] < 3 and not any(own[:, 3].any() for own in file.points.values())
    return Mobility(nodes, file), starts[:, :2] if flat else starts
