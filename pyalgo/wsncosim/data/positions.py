"""Reads node positions, in metres."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from wsncosim.arrays import Floats
from wsncosim.data import names
from wsncosim.data.cells import matches
from wsncosim.data.degrees import looks_like_degrees
from wsncosim.data.ids import NodeId
from wsncosim.data.placements import read_placements
from wsncosim.data.table import Column, FilePath, Table, read_table

_EQUATOR_RADIUS_M = 6_378_137.0  # WGS 84
_ECCENTRICITY_SQUARED = 6.69437999014e-3
_MAX_PROJECTED_M = 100_000.0
_PART = r"(\d+(?:[.,]\d+)?)"
_ANGLE = re.compile(
    rf"([-+\u2212NSEW]?) *{_PART}(?:[°ºd: ]+(?:{_PART}(?:['\u2032\u2019m: ]+"
    rf"(?:{_PART}[\"'\u2033\u201d\u2019s ]*)?)?)?)?([NSEW]?)"
)


@dataclass(frozen=True)
class Positions:
    """Nodes in the file's order, with one row of two or three coordinates in metres for each."""

    ids: list[NodeId]
    coordinates: Floats
    notes: list[str]


def read_positions(path: FilePath) -> Positions:
    """Read `id, x, y[, z]`, named latitudes and longitudes, or the file of another tool."""
    notes: list[str] = []
    if places := read_placements(Path(path), notes):
        return Positions(list(places), np.array(list(places.values())), notes)
    table = read_table(path)
    if not table.has_header:
        if len(table.titles) not in (3, 4):
            raise table.error(f"expected id, x, y and perhaps z, or a header. {table.outline}")
        table = table.named(["id", "x", "y", "z"][: len(table.titles)])
        fractional = matches(table.column(0).cells, r"^-?\d*[.,]\d*[1-9]\d*$")
        table.column(0).refuse(fractional, "looks like a coordinate. Add a header: id,x,y or x,y,z")
    notes += table.notes
    plane = _plane(table, notes)
    height = table.find(*names.Z, *names.ALTITUDE, units=names.METRES)
    if height and not height.missing().all():
        plane = np.column_stack([plane, _metres(height, notes)])
    return Positions(_ids(table, notes), plane, notes)


def _ids(table: Table, notes: list[str]) -> list[NodeId]:
    column = table.find(*names.ID)
    if column is None:
        axes = {*names.X, *names.Y, *names.Z, *names.LATITUDE, *names.LONGITUDE, *names.ALTITUDE}
        units = names.METRES | names.DEGREES
        others = [
            i for i, t in enumerate(table.titles) if names.split_unit(t, units)[0] not in axes
        ]
        if not others:
            notes.append("The positions have no ids, so the nodes are numbered from 1.")
            return list(range(1, len(table) + 1))
        if others != [0]:
            return table.require(*names.ID).nodes()
        column = table.column(0)
        notes.append(f"Took the first column ({column.title!r}) for the node ids.")
    rows: dict[NodeId, int] = {}
    for row, node in enumerate(column.nodes()):
        if rows.setdefault(node, row) != row:
            raise table.error(
                f"node {node} is already on line {table.rows.lines[rows[node]]}.", row
            )
    return list(rows)


def _plane(table: Table, notes: list[str]) -> Floats:
    latitude = table.find(*names.LATITUDE, units=names.DEGREES)
    if latitude and not table.find(*names.X, units=names.METRES):
        return _project(latitude, table.require(*names.LONGITUDE, units=names.DEGREES), notes)
    x, y = (table.require(*axis, units=names.METRES) for axis in (names.X, names.Y))
    plane = np.column_stack([_metres(x, notes), _metres(y, notes)])
    if x.scale != y.scale and not (x.unit and y.unit):
        raise table.error(f"only one of {x.title!r} and {y.title!r} has a unit. Give both one.")
    if not (x.unit and y.unit) and looks_like_degrees(plane):
        raise table.error(
            f"({plane[0, 0]}, {plane[0, 1]}) and the other positions look like latitudes and "
            "longitudes. Give the header id,lat,lon or id,lon,lat if they are, or id,x_m,y_m if "
            "they are metres.",
            0,
        )
    return plane


def _metres(column: Column, notes: list[str]) -> Floats:
    if column.scale != 1:
        notes.append(f"Converted column {column.title!r} to metres.")
    return column.numbers()


def _degrees(column: Column, hemispheres: str) -> Floats:
    """Return decimal degrees, also from degrees, minutes and seconds such as 46°12'06"N."""
    if not matches(column.cells, r"[°ºNSEW:d]|\d \d").any():
        return column.numbers()
    values = np.full(len(column.table), np.nan)
    for row, text in enumerate(column.texts()):
        if match := _ANGLE.fullmatch(text):
            before, *parts, after = match.groups("")
            whole, minutes, seconds = (float(part.replace(",", ".") or 0) for part in parts)
            side = (before + after).replace("\u2212", "-")
            if side in ("", "+", "-", *hemispheres) and max(minutes, seconds) < 60:
                sign = -1 if side in ("-", hemispheres[1]) else 1
                values[row] = sign * (whole + minutes / 60 + seconds / 3600)
    column.refuse(np.isnan(values), f"is not an angle such as 46.2 or 46°12'06{hemispheres[0]}")
    return values


def _project(latitude: Column, longitude: Column, notes: list[str]) -> Floats:
    """Return metres east and north, by the ellipsoid's two radii at the network's middle."""
    north, east = _degrees(latitude, "NS"), _degrees(longitude, "EW")
    latitude.refuse(np.abs(north) > 90, "is not a latitude in degrees")
    longitude.refuse(np.abs(east) > 360, "is not a longitude in degrees")
    north, east = np.radians(north), np.unwrap(np.radians(east))
    middle = (north.min() + north.max()) / 2
    squeeze = 1 - _ECCENTRICITY_SQUARED * np.sin(middle) ** 2
    across = _EQUATOR_RADIUS_M / np.sqrt(squeeze)
    along = across * (1 - _ECCENTRICITY_SQUARED) / squeeze
    plane = np.column_stack([east * across * np.cos(middle), north * along])
    far = np.abs(plane - np.median(plane, axis=0)).max(axis=1) > _MAX_PROJECTED_M
    latitude.refuse(far, f"is in a position over {_MAX_PROJECTED_M / 1e3:g} km from the others")
    notes.append("Projected latitudes and longitudes to metres east (x) and north (y).")
    return np.asarray(plane - plane.min(axis=0))
