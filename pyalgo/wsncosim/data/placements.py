"""Reads node positions from the files of other tools: Cooja, ns-2, BonnMotion and IoT-LAB."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from wsncosim.data.ids import NodeId, listing, node_id
from wsncosim.data.movements import is_number, read_movements
from wsncosim.data.rows import read_text
from wsncosim.errors import InputError

#: Where a node stands in its file, its id, and its coordinates as they are written.
_Entry = tuple[str, Any, Sequence[Any]]
MOVES = (
    "The file has movements too, but only the starting positions are used. mobility.model takes a "
    "file of movements."
)


def read_placements(path: Path, notes: list[str]) -> dict[NodeId, list[float]] | None:
    """Return each node's coordinates in metres, or None if the file is a plain table."""
    text = read_text(path)
    entries: Iterable[_Entry]
    if text.lstrip().startswith("<"):
        entries = _cooja(path, text, notes)
    elif re.match(r'\s*(\[\s*\{|\{\s*")', text):
        entries = _iotlab(path, text, notes)
    elif movements := read_movements(path, text):
        starts = movements.points.items()
        entries = [(f"node {node}", node, points[0, 1:].tolist()) for node, points in starts]
        if movements.kind == "Cooja":
            notes.append(f"Read {path.name} as Cooja's movements: node, time, x and y.")
        notes += [MOVES] * movements.moves
    else:
        return None
    places: dict[NodeId, list[float]] = {}
    for where, id_, written in entries:
        if node_id(id_) in places:
            raise InputError(f"{path}, {where}: node {id_} is listed twice.")
        if not all(map(is_number, written)) or len(written) < 2:
            raise InputError(f"{path}, {where}: {list(written)!s:.80} is not a position.")
        places[node_id(id_)] = [float(value) for value in written]
    if not places:
        raise InputError(f"{path}: it places no node.")
    return places


def _cooja(path: Path, text: str, notes: list[str]) -> Iterator[_Entry]:
    """Older versions list the motes after their types, with <x>; newer inside them, with <pos>."""
    try:
        root = ElementTree.fromstring(text.lstrip())
    except ElementTree.ParseError as error:
        raise InputError(f"{path}: this is not well-formed XML: {error}.") from None
    simulation = next(root.iter("simulation"), None)
    if simulation is None:
        raise InputError(f"{path}: it is XML, but not a Cooja simulation.")
    for number, mote in enumerate(simulation.iter("mote"), 1):
        pos = mote.find(".//pos")
        x, y, z = (mote.findtext(f".//{axis}") if pos is None else pos.get(axis) for axis in "xyz")
        yield f"mote {number}", (mote.findtext(".//id") or "").strip() or number, (x, y, z or 0)
    if range_m := simulation.findtext(".//transmitting_range"):
        notes.append(
            f"Only the positions of the Cooja file are used, not its range of {range_m.strip()} m."
        )
    if any("Mobility" in (plugin.text or "") for plugin in root.iter("plugin")):
        notes.append(MOVES)


def _iotlab(path: Path, text: str, notes: list[str]) -> Iterator[_Entry]:
    try:
        content = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: this is not valid JSON: {error}.") from None
    items = content.get("items", content.get("nodes")) if isinstance(content, dict) else content
    if not isinstance(items, list) or not all(isinstance(item, dict) for item in items):
        raise InputError(f"{path}: it is JSON, but not a list of nodes with x and y.")
    unplaced = []
    for number, item in enumerate(items, 1):
        id_ = str(item.get("network_address", "")).partition(".")[0] or item.get("id", number)
        x, y, z = ("" if item.get(axis) is None else str(item[axis]).strip() for axis in "xyz")
        if x or y:
            yield f"item {number}", id_, (x, y, z or 0)
        else:
            unplaced.append(id_)
    if unplaced:
        notes.append(f"Left out for lack of a position: {listing(unplaced)}.")
