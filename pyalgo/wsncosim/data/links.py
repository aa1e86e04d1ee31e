"""Reads measured links, static or changing, and neighbour graphs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow.compute as pc

from wsncosim.arrays import Floats
from wsncosim.data import k7, names
from wsncosim.data.cells import Integers, matches
from wsncosim.data.ids import NodeId, listing
from wsncosim.data.table import FilePath, Table, read_table
from wsncosim.errors import InputError
from wsncosim.timing import DEFAULT_CHANNEL

_TOSSIM_NOISE_DBM = -98
# Free space at 2.4 GHz. Beyond, the loss grows with the third power, as it does by default.
_AT_ONE_METRE_DBM = -40
_SHARES = {"%": 0.01, "pct": 0.01, "percent": 0.01, "ratio": 1.0, "0-1": 1.0}
_MOST_WITH_DUPLICATES = 1.5  # a receiver that counts repeated packets reports a share above 1


@dataclass(frozen=True)
class Links:
    """Rows sorted by time. Each holds for its directed link until that link's next row.

    Every link has a row at time 0. A link without rows delivers nothing.
    """

    sender: list[NodeId]
    receiver: list[NodeId]
    time_s: Floats
    pdr: Floats
    rssi_dbm: Floats
    notes: list[str]


def read_links(path: FilePath, *, channel: int | None = None) -> Links:
    """Read one channel of a table of delivery ratios or of a K7 trace, or a TOSSIM topology."""
    return read_channels(path, [channel])[0]


def read_channels(
    path: FilePath, channels: Sequence[int | None], where: Mapping[str, str | int] | None = None
) -> list[Links]:
    """Read some channels on one time base; or the links once, if the file names no channels.

    Only the rows are read that have, in each column of ``where``, its value.
    """
    table = read_table(path, short_rows=True)
    if not table.has_header and matches(table.column(0).cells, "^(gain|noise)$").all():
        return [_tossim(table)]
    if table.has_header:
        table.refuse_short_rows()
    table = _titled(table, ["sender", "receiver", "pdr"])
    table = rows_where(table, where or {})
    if len(channels) > 1 and np.isnan(_channels(table)).all():
        channels = [None]
    parts = [_read_channel(table, channel) for channel in channels]
    first = min(start for _, start in parts)
    # Each channel's first values hold from the beginning.
    return [
        replace(links, time_s=links.time_s + (links.time_s > 0) * (start - first))
        for links, start in parts
    ]


def rows_where(table: Table, where: Mapping[str, str | int]) -> Table:
    """Return the rows that have given values in some columns."""
    for title, value in where.items():
        cells = np.array(table.require(names.key(title)).texts())
        if not (chosen := np.char.lower(cells) == str(value).lower()).any():
            raise table.error(f"no row has {title} = {value}, only {listing(sorted(set(cells)))}.")
        table = table.where(chosen)
    return table


def better_direction(links: Links, path: FilePath) -> Links:
    """Return links that are, both ways, as good as the better direction of their pair."""
    if links.time_s.any():
        raise InputError(f"{path}: radio.links_both_ways is for links that do not change.")
    best: dict[tuple[NodeId, NodeId], int] = {}
    for row in np.argsort(links.pdr, kind="stable").tolist():
        pair = links.sender[row], links.receiver[row]
        best[pair] = best[pair[::-1]] = row
    rows, (senders, receivers) = list(best.values()), map(list, zip(*best, strict=True))
    return Links(
        senders, receivers, links.time_s[rows], links.pdr[rows], links.rssi_dbm[rows], links.notes
    )


def _read_channel(table: Table, channel: int | None) -> tuple[Links, float]:
    """Return a channel's links, and the time in the file at which they begin."""
    notes = list(table.notes)
    is_k7 = table.find("tx_count") or any(line.startswith("{") for line in table.preamble)
    table = _on_channel(table, channel, notes)
    if is_k7:
        ends = (table.require(*end).missing() for end in (names.SENDER, names.RECEIVER))
        if (overall := np.logical_or(*ends)).any():
            notes.append(f"Dropped {overall.sum()} rows that are over all neighbours of a node.")
            table = table.where(~overall)
    table = _between_two_nodes(table, notes)
    pdr = _delivery(table, notes)
    if (unknown := np.isnan(pdr)).any():
        notes.append(f"Dropped {unknown.sum()} rows without a delivery ratio.")
        table, pdr = table.where(~unknown), pdr[~unknown]
    rssi = _rssi(table, pdr, notes)
    from_codes, from_ids = table.require(*names.SENDER).node_codes()
    to_codes, to_ids = table.require(*names.RECEIVER).node_codes()
    links = from_codes * len(to_ids) + to_codes
    clock = table.time()
    times = clock.seconds() if clock else np.zeros(len(table))
    start = float(times.min())
    times = times - start
    kept = _without_repeats(table, links, times, pdr)
    links, times, pdr, rssi = links[kept], times[kept], pdr[kept], rssi[kept]
    if is_k7 and pdr.all() and (sweeps := k7.complete(from_codes[kept], links, times)):
        links, times, source = sweeps
        cause = "the trace is made of whole sweeps, so a link absent from one delivered nothing"
    else:
        if is_k7 and times.any():
            notes.append("Each link of the trace holds its value until its own next row.")
            times = k7.from_the_start(links, times)
        late = np.setdiff1d(links, links[times == 0])
        source = np.append(np.arange(len(links)), np.full(len(late), -1))
        links, times = np.append(links, late), np.append(times, np.zeros(len(late)))
        cause = "a link delivers nothing before its first row"
    if added := int((source < 0).sum()):
        notes.append(f"Added {added} rows with a delivery ratio of 0: {cause}.")
    order = np.argsort(times, kind="stable")
    sender = [from_ids[code] for code in (links[order] // len(to_ids)).tolist()]
    receiver = [to_ids[code] for code in (links[order] % len(to_ids)).tolist()]
    if set(zip(sender, receiver, strict=True)).isdisjoint(zip(receiver, sender, strict=True)):
        notes.append("No link has a row for its way back, so all links are one-way.")
    pdr, rssi = np.append(pdr, 0.0)[source], np.append(rssi, np.nan)[source]
    return Links(sender, receiver, times[order], pdr[order], rssi[order], notes), start


def _tossim(table: Table) -> Links:
    """Turn lines of 'gain SENDER RECEIVER dB' and 'noise NODE FLOOR RANGE' into links."""
    from scipy.special import erfc

    table.refuse_short_rows()
    is_gain, floors = matches(table.column(0).cells, "gain"), {}
    if not is_gain.all():
        noise = table.where(~is_gain)
        floors = dict(zip(noise.column(1).nodes(), noise.column(2).numbers(), strict=True))
    gains = _titled(table.where(is_gain), ["gain", "sender", "receiver", "rssi"])
    pairs, rssi = _pairs(gains), gains.column(3).numbers()
    gains.column(3).refuse(rssi > 0, "is not a gain in dB")
    snr_db = rssi - [floors.get(receiver, _TOSSIM_NOISE_DBM) for _, receiver in pairs]
    pdr = np.round((1 - erfc(0.9794 * (snr_db - 2.3851) / np.sqrt(2)) / 2) ** 46, 3)
    kept = [row for row, (a, b) in enumerate(pairs) if a != b and pdr[row]]
    if not kept:
        raise table.error("every gain is below the noise, so no link delivers anything.")
    note = (
        "Gains became delivery ratios by TOSSIM's curve for the CC2420, at 0 dBm and each "
        f"receiver's noise floor (default {_TOSSIM_NOISE_DBM} dBm). {len(pairs) - len(kept)} of "
        f"{len(pairs)} links deliver nothing."
    )
    senders, receivers = ([pairs[row][end] for row in kept] for end in (0, 1))
    return Links(senders, receivers, np.zeros(len(kept)), pdr[kept], rssi[kept], [note])


def read_edges(path: FilePath) -> list[tuple[NodeId, NodeId]]:
    """Read pairs of neighbours, each once, without self-links and rows of weight 0."""
    table = _titled(read_table(path), ["sender", "receiver"])
    if len(table.titles) == 2 and not (table.find(*names.SENDER) and table.find(*names.RECEIVER)):
        table = table.named(["sender", "receiver"])
    if weight := table.find(*names.DELIVERY, "weight", units=_SHARES):
        table = table.where(weight.numbers() != 0)
    return list(dict.fromkeys(pair for pair in _pairs(table) if pair[0] != pair[1]))


def _titled(table: Table, titles: list[str]) -> Table:
    if table.has_header:
        return table
    if len(table.titles) != len(titles):
        raise table.error(f"expected {', '.join(titles)}, or a header. {table.outline}")
    return table.named(titles)


def _pairs(table: Table) -> list[tuple[NodeId, NodeId]]:
    senders, receivers = (table.require(*end).nodes() for end in (names.SENDER, names.RECEIVER))
    return list(zip(senders, receivers, strict=True))


def _between_two_nodes(table: Table, notes: list[str]) -> Table:
    loops = np.array([sender == receiver for sender, receiver in _pairs(table)])
    if loops.any():
        notes.append(f"Dropped {loops.sum()} rows that link a node to itself.")
    return table.where(~loops)


def _channels(table: Table) -> Floats:
    """Return each row's channel, or NaN for all."""
    if not (column := table.find("channel", "channels", "chan", "ch")):
        return np.full(len(table), np.nan)
    channels = replace(column, cells=pc.utf8_trim(column.cells, "[]")).numbers(allow_missing=True)
    column.refuse(channels % 1 > 0, "is not a channel number")
    return np.where(channels == -1, np.nan, channels)  # TSCH-Sim writes -1 for all


def _on_channel(table: Table, channel: int | None, notes: list[str]) -> Table:
    if np.isnan(channels := _channels(table)).all():
        if channel is not None:
            notes.append(f"The links name no channel, so they are used for channel {channel}.")
        return table
    found, counts = np.unique(channels[~np.isnan(channels)], return_counts=True)
    measured = [int(number) for number in found]
    if channel is None:
        channel = DEFAULT_CHANNEL if DEFAULT_CHANNEL in measured else measured[counts.argmax()]
        reason = "clear of most Wi-Fi" if channel == DEFAULT_CHANNEL else "with the most rows"
        if len(measured) > 1:
            notes.append(f"Of {len(measured)} measured channels, used {channel}, the one {reason}.")
    elif channel not in measured and not np.isnan(channels).any():
        raise table.error(f"channel {channel} was not measured, only {listing(measured, 16)}.")
    # A row without a channel holds for all.
    return table.where(np.isnan(channels) | (channels == channel))


def _delivery(table: Table, notes: list[str]) -> Floats:
    acknowledged = None if table.find(*names.DELIVERY, units=_SHARES) else table.find("ackratio")
    column = acknowledged or table.require(*names.DELIVERY, units=_SHARES)
    signed = matches(column.cells, "%$")
    bare = replace(column, cells=pc.utf8_rtrim(column.cells, "% "), scale=1.0)
    values = bare.numbers(allow_missing=True)
    if np.isnan(values).all():
        column.refuse(np.isnan(values), "has no value")
    column.refuse(values < 0, "is not a delivery ratio")
    if signed.any():
        column.refuse(~signed & (values > 0), "lacks the per cent sign that other rows have")
    large = 2 * np.sum(values > _MOST_WITH_DUPLICATES) > np.sum(values > 0)
    if signed.any() or column.scale != 1 or (large and not column.unit):
        notes.append(f"Read column {column.title!r} as per cent.")
        values = values / 100
    column.refuse(
        values > _MOST_WITH_DUPLICATES,
        "is too large for a delivery ratio. For per cent, name the column 'pdr (%)'",
    )
    if above := int(np.sum(values > 1)):
        notes.append(f"Clipped {above} delivery ratios above 1.")
    if acknowledged:
        notes.append("A frame and its ACK must both arrive, so each gets the root of ack_ratio.")
    return np.minimum(np.sqrt(values) if acknowledged else values, 1.0)


def _rssi(table: Table, pdr: Floats, notes: list[str]) -> Floats:
    column = table.find(*names.RSSI, units={"dbm": 1.0})
    if column is None and (distance := table.find("distance", units={"m": 1.0})):
        notes.append("The links have no RSSI, so in a collision their lengths decide which wins.")
        decades = np.log10(distance.numbers(allow_missing=True).clip(0.1))
        return np.asarray(_AT_ONE_METRE_DBM - 30 * decades)
    if column is None:
        return np.full(len(table), np.nan)
    values = np.where(pdr > 0, column.numbers(allow_missing=True), np.nan)
    column.refuse((values > 20) | (values < -150), "is not a received power in dBm")
    return values


def _without_repeats(table: Table, links: Integers, times: Floats, pdr: Floats) -> Integers:
    """Return the rows to keep. Two rows for one link and time must agree."""
    order = np.lexsort((times, links))
    same = (np.diff(links[order]) == 0) & (np.diff(times[order]) == 0)
    if (clash := same & (np.diff(pdr[order]) != 0)).any():
        first, second = order[clash.argmax() :][:2]
        raise table.error(
            f"this link has another delivery ratio on line {table.rows.lines[first]}. Remove one, "
            "or add a column 'time' or 'channel'.",
            int(second),
        )
    return np.sort(order[np.append(True, ~same)])
