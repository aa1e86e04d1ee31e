"""The testbed of Ji et al. (2016, section 5): every method's traffic in turn, without learning."""

from typing import Any

import numpy as np
from pydantic import Field

from wsncosim.algorithms.interface import Study
from wsncosim.arrays import Floats, Ints
from wsncosim.runtime.node import Node
from wsncosim.services.loads import Loads, Size
from wsncosim.validation import Table

#: Table 3: the bytes that each node broadcasts in a round, and the rounds.
TRAFFIC = {
    "csvm": (140, 20),
    "l1-ckmse": (140, 20),
    "l1-dkmse": (26, 16),
    "dkls": (312, 6),
    "dpsvm": (67, 9),
    "ndsvm-1": (35, 85),
    "ndsvm-2": (51, 87),
}
#: Table 4: the voltage of two 18650 cells in series, by the per cent of their capacity left.
VOLTAGE = {
    **{0: 6.0, 5: 6.84, 10: 7.02, 20: 7.16, 30: 7.24, 40: 7.3},
    **{50: 7.36, 60: 7.46, 70: 7.58, 80: 7.74, 90: 7.94, 100: 8.4},
}
CLAIMED_SAVING = 0.7716
#: A saving this close to the claim, or above it, counts as the claim appearing.
MARGIN = 0.1

assumptions = (
    "Each method starts on a full battery, which feeds the radio through a linear regulator.",
)
recurring_phases = ()


class Params(Table):
    #: The paper names the cells but not their capacity.
    capacity_mah: float = Field(2600.0, gt=0)
    #: Table 3 may count scalars. 4 reads it as float32 values.
    bytes_per_unit: int = Field(1, ge=1, le=64)


def voltage(left: Floats) -> Floats:
    """Return the battery's voltage for the share of its capacity that is left."""
    return np.interp(100 * left, list(VOLTAGE), list(VOLTAGE.values()))


def _payload(units: int, params: Params) -> bytes:
    """With its one byte of type, the message has just the stated size."""
    return bytes(units * params.bytes_per_unit - 1)


async def agent(node: Node, params: Params) -> None:
    for method, (units, rounds) in TRAFFIC.items():
        with node.phase(method):
            for _ in range(rounds):
                await node.exchange(_payload(units, params))


def load(study: Study, loads: Loads) -> dict[str, Ints]:
    return {
        method: study.calls.get((method, "exchange"), 0)
        * loads.exchange(Size.of(_payload(units, study.params)))
        for method, (units, _) in TRAFFIC.items()
    }


def expected_calls(study: Study) -> int:
    return sum(rounds for _, rounds in TRAFFIC.values())


def metrics(study: Study) -> dict[str, Any]:
    """Give each method's cost to the average node, and L1-DKMSE's saving over DPSVM."""
    radio, methods = study.traces.energy, list(TRAFFIC)
    joules = {
        counting: np.array([rows["energy_j"][rows["phase"] == name].sum() for name in methods])
        / len(study.network)
        for counting, rows in (("sending", radio[radio["state"] == "tx"]), ("everything", radio))
    }
    used = joules["everything"] / study.network.profile.voltage_v / 3.6 / study.params.capacity_mah
    volts, (units, rounds) = voltage(1 - used), np.array(list(TRAFFIC.values())).T
    study.keep(
        "testbed",
        method=methods,
        bytes=units * rounds * study.params.bytes_per_unit,
        sending_j=joules["sending"],
        total_j=joules["everything"],
        capacity_used=used,
        voltage_v=volts,
    )
    ours, theirs = methods.index("l1-dkmse"), methods.index("dpsvm")
    fair = joules["sending"][theirs] > 0 and all(
        status == "finished" for status in study.traces.table("nodes")["status"]
    )
    savings = {key: 1 - j[ours] / j[theirs] if fair else None for key, j in joules.items()}
    study.notes.extend(_verdict(counting, saving) for counting, saving in savings.items())
    study.notes.extend(
        f"{name}, per node: {1e3 * joules['sending'][n]:.2f} mJ sending and "
        f"{1e3 * joules['everything'][n]:.1f} mJ in all, which uses {100 * used[n]:.6f}% of the "
        f"battery and leaves it at {volts[n]:.7f} V."
        for n, name in enumerate(methods)
    )
    study.picture(
        "Energy of one node: sending only (below) and everything (above)",
        "bytes that it broadcasts",
        "joules",
        {
            name: (
                units[n] * rounds[n] * study.params.bytes_per_unit,
                [j[n] for j in joules.values()],
            )
            for n, name in enumerate(methods)
        },
    )
    figures = {f"saving_{counting}": saving for counting, saving in savings.items()}
    for name, n in (("l1_dkmse", ours), ("dpsvm", theirs)):
        figures |= {
            f"{name}_energy_j": joules["everything"][n],
            f"{name}_capacity_used": used[n],
            f"{name}_voltage_v": volts[n],
        }
    return figures


def _verdict(counting: str, saving: float | None) -> str:
    if saving is None:
        return f"Counting {counting}, there is no verdict: not every node sent every round."
    return (
        f"Counting {'only sending, as the paper does' if counting == 'sending' else counting}, "
        f"L1-DKMSE needs {abs(saving):.1%} {'less' if saving >= 0 else 'more'} energy than DPSVM. "
        f"The claimed saving of {CLAIMED_SAVING:.0%} "
        f"{'appears' if saving >= CLAIMED_SAVING - MARGIN else 'does not appear'}."
    )
