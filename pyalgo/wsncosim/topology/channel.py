"""How signals fall off with distance, or what was measured between pairs of nodes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from wsncosim.arrays import Array, Floats, Ints
from wsncosim.data.ids import NodeId
from wsncosim.errors import InputError
from wsncosim.settings import RadioSettings

#: ``range_m`` is the distance at which 0 dBm has fallen to minus this.
LOSS_AT_RANGE_DB = 95.0
#: No two antennas couple better than this, however close they stand.
MIN_LOSS_DB = 20.0


@dataclass(frozen=True)
class PathLoss:
    """Log-distance path loss with log-normal shadowing; a disk passes nothing beyond its range."""

    range_m: float
    exponent: float
    shadowing_db: float
    disk: bool

    def distance_at(self, loss_db: float) -> float:
        """Return the distance at which the mean loss is ``loss_db``."""
        distance = self.range_m * float(10 ** ((loss_db - LOSS_AT_RANGE_DB) / (10 * self.exponent)))
        return min(distance, self.range_m) if self.disk else distance

    def loss_db(self, distance: Floats) -> Floats:
        """Return the mean loss over distances."""
        decades = np.log10(np.maximum(distance / self.range_m, 1e-30))
        return np.asarray(np.maximum(LOSS_AT_RANGE_DB + 10 * self.exponent * decades, MIN_LOSS_DB))


@dataclass(frozen=True)
class MeasuredLinks:
    """Directed links between numbered nodes. Each row holds until its link's next row."""

    sender: Ints
    receiver: Ints
    time_s: Floats
    pdr: Floats
    rssi_dbm: Floats
    #: The channel that each row holds on; 0 for all.
    channel: Ints

    def both_ways(self) -> dict[tuple[int, int], float]:
        """Return, for each pair heard at all, its worse direction's mean delivery ratio."""
        links, inverse = np.unique(
            np.column_stack([self.sender, self.receiver, self.channel]), axis=0, return_inverse=True
        )
        order = np.lexsort((self.time_s, inverse.ravel()))
        link, start = inverse.ravel()[order], self.time_s[order]
        # The last rows hold for as long as the trace's usual step.
        end = start.max() * (1 + 1 / max(len(np.unique(start)) - 1, 1)) or 1.0
        held_s = np.where(np.append(np.diff(link) == 0, False), np.roll(start, -1), end) - start
        means = np.bincount(link, self.pdr[order] * held_s) / np.bincount(link, held_s)
        one_way: dict[tuple[int, int], float] = {}
        for (a, b, _), mean in zip(links.tolist(), means / len(set(links[:, 2])), strict=True):
            if mean:
                one_way[a, b] = one_way.get((a, b), 0.0) + mean
        return {(a, b): min(pdr, one_way.get((b, a), 0.0)) for (a, b), pdr in one_way.items()}


def read_measured(
    path: str,
    channels: Sequence[int | None],
    index: Mapping[NodeId, int] | None,
    radio: RadioSettings,
) -> tuple[MeasuredLinks, list[NodeId], list[str]]:
    """Return a file's links among the nodes of ``index`` (default: all), its ids, and notes."""
    from wsncosim.data.links import better_direction, read_channels

    tables = read_channels(Path(path), channels, radio.links_where)
    if radio.links_both_ways:
        tables = [better_direction(table, path) for table in tables]
    senders = [id_ for table in tables for id_ in table.sender]
    receivers = [id_ for table in tables for id_ in table.receiver]
    ids = sorted({*senders, *receivers}, key=lambda id_: (isinstance(id_, str), id_))
    if index is None:
        index = {id_: number for number, id_ in enumerate(ids)}
    sender = np.array([index.get(id_, -1) for id_ in senders])
    receiver = np.array([index.get(id_, -1) for id_ in receivers])
    known = (sender >= 0) & (receiver >= 0)
    if not known.any():
        raise InputError(f"{path}: no link joins two nodes of this network. Do the ids match?")
    values = np.hstack([[table.time_s, table.pdr, table.rssi_dbm] for table in tables])
    numbers = [channel or 0 for channel in channels] if len(tables) > 1 else [0]
    channel = np.repeat(numbers, [len(table.pdr) for table in tables])
    columns: tuple[Array, ...] = (sender, receiver, *values, channel)
    notes = list(dict.fromkeys(note for table in tables for note in table.notes))
    return MeasuredLinks(*(column[known] for column in columns)), ids, notes


def fit_path_loss(positions: Floats, links: MeasuredLinks, source: str) -> PathLoss:
    """Fit ``rssi = a - 10 n log10(distance)`` by least squares, taking the senders at 0 dBm.

    The spread of the residuals becomes the shadowing.
    """
    distance = np.linalg.norm(positions[links.sender] - positions[links.receiver], axis=1)
    usable = np.isfinite(links.rssi_dbm) & (distance > 0)
    decades, rssi = np.log10(distance[usable]), links.rssi_dbm[usable]
    if len(np.unique(decades)) < 3:
        raise InputError(f"{source}: a fit needs RSSI values at three or more distances.")
    slope, intercept = np.polyfit(decades, rssi, 1)
    if not 1 <= -slope / 10 <= 10:
        raise InputError(
            f"{source}: the fitted path-loss exponent is {-slope / 10:.2f}, outside 1 to 10. "
            "Do the links belong to these positions?"
        )
    return PathLoss(
        range_m=float(10 ** ((-LOSS_AT_RANGE_DB - intercept) / slope)),
        exponent=float(-slope / 10),
        shadowing_db=float(np.std(rssi - intercept - slope * decades, ddof=2)),
        disk=False,
    )
