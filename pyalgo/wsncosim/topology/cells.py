"""The TSCH cells that are planned before a run, and the limits of the duty-cycled MACs."""

import itertools
import math
from typing import NamedTuple

import numpy as np

from wsncosim.data.ids import NodeId, node_id
from wsncosim.errors import InputError
from wsncosim.macs import TschSettings
from wsncosim.settings import Scenario
from wsncosim.topology import graphs
from wsncosim.topology.network import Network

#: Larger networks reuse slots.
_MOST_WITHOUT_REUSE = 100
_LONGEST_TSCH_WAKE_S = 0.004
#: A radio locks on frames down to this far below its sensitivity.
LOCK_BELOW_SENSITIVITY_DB = 5.4


class Cells(NamedTuple):
    #: The length of the slotframe in which each node owns a slot, and those slots.
    length: int
    slots: list[int]
    reused: bool
    #: The last byte of each node's address.
    address_bytes: list[int]


def plan_cells(network: Network, tsch: TschSettings) -> Cells:
    """Give each node a slot from 1 on: by id, or by a colouring that keeps two hops apart."""
    address_bytes = [node % 256 for node in range(len(network))]
    given = tsch.address_bytes
    for id_, byte in (_read_addresses(given, network) if isinstance(given, str) else given).items():
        address_bytes[network.number(node_id(id_), "tsch.address_bytes")] = byte
    reused = tsch.owns_cells and (tsch.reuse_slots or len(network) > _MOST_WITHOUT_REUSE)
    slots = list(range(1, len(network) + 1))
    if not tsch.owns_cells:
        return Cells(2, [1] * len(network), False, address_bytes)
    if reused:
        near = zip(network.neighbors, network.audible(max(network.powers_dbm)), strict=True)
        around = [(node, *some, *others) for node, (some, others) in enumerate(near)]
        slots = [1 + colour for colour in graphs.colour(around, None)]
    if 0 < tsch.slots.owned <= max(slots):
        raise InputError(
            f"tsch.slots.owned = {tsch.slots.owned}: this network needs {max(slots) + 1} slots"
            f"{'' if reused else ', or fewer with tsch.reuse_slots = true'}."
        )
    others = math.prod([len(tsch.channels), *tsch.lengths.values()])
    primes = (
        length
        for length in itertools.count(max(slots) + 1)
        if others % length and all(length % part for part in range(2, math.isqrt(length) + 1))
    )
    return Cells(tsch.slots.owned or next(primes), slots, reused, address_bytes)


def _read_addresses(path: str, network: Network) -> dict[NodeId, int]:
    from wsncosim.data import names
    from wsncosim.data.links import rows_where
    from wsncosim.data.table import read_table

    table = rows_where(read_table(path), network.radio.links_where)
    column = table.require("addresslastbyte", "address")
    column.refuse(~np.isin(values := column.numbers(), range(256)), "is not a byte")
    pairs = zip(table.require(*names.ID).nodes(), map(int, values), strict=True)
    return {id_: byte for id_, byte in pairs if id_ in network.index}


def check_radio(scenario: Scenario, network: Network) -> None:
    """Refuse a radio that the scenario's MAC cannot run on."""
    profile, contiki = network.profile, scenario.contikimac
    check_s = 2e-6 * (contiki.cca_on_us + contiki.cca_gap_us)
    longest_s = {"tsch": _LONGEST_TSCH_WAKE_S, "contikimac": 1 / contiki.check_rate_hz - check_s}
    if profile.wake_s > (most_s := longest_s.get(scenario.radio.mac, math.inf)):
        raise InputError(
            f"The {profile.name} profile takes {profile.wake_s:g} s to wake, but "
            f"{scenario.radio.mac} leaves it {most_s:.3g} s. Set radio.keep_oscillator = true."
        )
    lowest_dbm = profile.sensitivity_dbm - LOCK_BELOW_SENSITIVITY_DB
    if scenario.radio.mac == "contikimac" and (contiki.cca_dbm or 0) < lowest_dbm:
        raise InputError(
            f"contikimac.cca_dbm = {contiki.cca_dbm:g} lies in the noise of the {profile.name} "
            f"profile. It has to be at least {lowest_dbm:g}."
        )
