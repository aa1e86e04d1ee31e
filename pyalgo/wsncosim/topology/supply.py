"""What feeds the nodes: their batteries, and what they harvest."""

from typing import NamedTuple

from wsncosim.errors import InputError
from wsncosim.motes import BATTERIES, Battery
from wsncosim.settings import Scenario

#: By default, a node starts again at this share of its battery's capacity.
_RESTART_SHARE = 0.1


class Supply(NamedTuple):
    battery: Battery | None = None
    #: Seconds on the agents' clock, each with the watts harvested from then on.
    harvest: tuple[tuple[float, float], ...] = ()


def plan_supply(scenario: Scenario, voltage_v: float) -> Supply:
    mote, capacity_j, leak_ma = scenario.mote, scenario.radio.battery_j, 0.0
    if mote.battery:
        mah, leak_ma = BATTERIES[mote.battery]
        capacity_j = mah * 3.6 * voltage_v
    if capacity_j is None:
        return Supply()
    for key in ("initial_j", "restart_j"):
        if (joules := getattr(mote, key) or 0) > capacity_j:
            raise InputError(f"mote.{key} = {joules:g}: the battery holds {capacity_j:g} J.")
    if isinstance(mote.harvest_mw, str):
        from wsncosim.data.harvest import read_harvest

        times, watts = read_harvest(mote.harvest_mw)
        harvest = tuple(zip(times.tolist(), watts.tolist(), strict=True))
    else:
        harvest = ((0.0, mote.harvest_mw / 1000),) * (mote.harvest_mw > 0)
    battery = Battery(
        capacity_j=capacity_j,
        initial_j=mote.initial_j or capacity_j,
        restart_j=(mote.restart_j or _RESTART_SHARE * capacity_j) if harvest else 0.0,
        self_discharge_w=leak_ma / 1000 * voltage_v,
    )
    return Supply(battery, harvest)
