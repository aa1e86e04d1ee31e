"""Reads how nodes move, from the files of ns-2, BonnMotion and Cooja."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from wsncosim.arrays import Floats
from wsncosim.data.rows import read_text
from wsncosim.errors import InputError

_Rows = Sequence[tuple[int, list[str]]]
_NS2_LINE = re.compile(
    r'(?:\$ns_\s+at\s+(?P<time>\S+)\s+"\s*)?\$node_\((?P<node>\d+)\)\s+'
    r'(?:set\s+(?P<axis>[XYZ])_|setdest)\s+(?P<values>[^"#]*?)\s*"?\s*;?\s*(?:#.*)?'
)


class Movements(NamedTuple):
    #: BonnMotion's nodes go straight from point to point, and Cooja's jump.
    kind: Literal["ns-2", "BonnMotion", "Cooja"]
    #: By each node's index, rows of time, x, y and z. Of ns-2's only the start.
    points: dict[int, Floats]
    #: Whether any node leaves its start.
    moves: bool
    #: ns-2's commands for each node, written plainly for ns-3's reader.
    commands: dict[int, list[str]]


def read_movements(path: Path, text: str | None = None) -> Movements | None:
    """Return a file's movements, or None if it is of no such kind."""
    text = read_text(path) if text is None else text
    rows = [
        (number, line.split())
        for number, line in enumerate(text.splitlines(), 1)
        if line.strip() and not line.lstrip().startswith("#")
    ]
    suffixes, cells = [suffix.lower() for suffix in path.suffixes], [row for _, row in rows]
    if "$node_(" in text:
        return _ns2(path, rows)
    if ".movements" in suffixes or _are_waypoints(cells):
        points = _bonnmotion(path, rows, 3 if re.match(r"\s*#\s*3D", text) else 2)
        kind: Literal["BonnMotion", "Cooja"] = "BonnMotion"
    elif ".dat" in suffixes and _are_timed(cells):
        points, kind = _cooja(path, rows), "Cooja"
    else:
        return None
    moves = any(np.ptp(own[:, 1:], axis=0).any() for own in points.values())
    return Movements(kind, points, moves, {})


def is_number(value: object) -> bool:
    try:
        return bool(np.isfinite(float(value)))  # type: ignore[arg-type]
    except (TypeError, ValueError):
        return False


def _numbers(path: Path, line: int, cells: Sequence[str], width: int) -> Floats:
    if not cells or len(cells) % width or not all(map(is_number, cells)):
        raise InputError(f"{path}, line {line}: {list(cells)!s:.80} is not a position.")
    return np.array(cells, dtype=float).reshape(-1, width)


def _ns2(path: Path, rows: _Rows) -> Movements:
    starts: dict[int, dict[str, float]] = {}
    commands: dict[int, list[str]] = {}
    for line, cells in rows:
        if "$node_(" not in (command := " ".join(cells)):
            continue
        if not (found := _NS2_LINE.fullmatch(command)):
            continue  # such as "random-motion 0"
        node, axis = int(found["node"]), found["axis"]
        written = [found["time"] or "0", *found["values"].split()]
        time, *values = _numbers(path, line, written, 2 if axis else 4)[0].tolist()
        if time < 0 or (not axis and values[2] < 0):
            raise InputError(f"{path}, line {line}: a time or a speed is negative.")
        start, own = starts.setdefault(node, {}), commands.setdefault(node, [])
        if axis and not time:
            start[axis] = values[0]
        else:
            order = f"set {axis}_" if axis else "setdest"
            numbers = " ".join(f"{value:.9f}" for value in values)
            own.append(f'$ns_ at {time:.9f} "$node_({node}) {order} {numbers}"')
    points = {}
    for node, start in sorted(starts.items()):
        if not {"X", "Y"} <= start.keys():
            raise InputError(f"{path}, node {node}: {start} is not a position.")
        points[node] = np.array([[0, start["X"], start["Y"], start.get("Z", 0)]])
    return Movements("ns-2", points, any(commands.values()), commands)


def _are_waypoints(rows: Sequence[list[str]]) -> bool:
    """Tell whether each line has triples of time, x and y, and all begin at time 0."""
    shaped = all(len(row) % 3 == 0 and is_number(row[0]) and not float(row[0]) for row in rows)
    return shaped and len(rows) > 1 and max(map(len, rows)) > 3


def _bonnmotion(path: Path, rows: _Rows, dimensions: int) -> dict[int, Floats]:
    points = {}
    for node, (line, cells) in enumerate(rows):
        own = _numbers(path, line, cells, dimensions + 1)
        if own[0, 0] < 0 or (np.diff(own[:, 0]) < 0).any():
            raise InputError(f"{path}, line {line}: its times do not rise from 0.")
        points[node] = np.pad(own, ((0, 0), (0, 3 - dimensions)))
    return points


def _are_timed(rows: Sequence[list[str]]) -> bool:
    """Tell Cooja's index, time, x and y from id, x, y and z: nodes repeat, or all times are 0."""
    if not rows or not all(len(row) == 4 and all(map(is_number, row)) for row in rows):
        return False
    return len({row[0] for row in rows}) < len(rows) or not any(float(row[1]) for row in rows)


def _cooja(path: Path, rows: _Rows) -> dict[int, Floats]:
    table = np.array([cells for _, cells in rows], dtype=float)
    if (bad := (table[:, 0] % 1 > 0) | (table[:, :2] < 0).any(axis=1)).any():
        raise InputError(f"{path}, line {rows[bad.argmax()][0]}: expected an index and a time.")
    table = np.pad(table[np.lexsort((table[:, 1], table[:, 0]))], ((0, 0), (0, 1)))
    indices, firsts = np.unique(table[:, 0], return_index=True)
    return dict(zip(map(int, indices), np.split(table[:, 1:], firsts[1:]), strict=True))
