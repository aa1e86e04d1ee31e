"""Notes on settings that a run was given, but that did not do what they suggest."""

from collections.abc import Iterator

from wsncosim.macs import DUTY_CYCLED
from wsncosim.runner.simulation import Simulation
from wsncosim.settings import Scenario
from wsncosim.timing import SECOND
from wsncosim.topology.channel import MeasuredLinks


def notes(simulation: Simulation) -> list[str]:
    backend, end_s = simulation.world.backend, simulation.totals.end / SECOND
    scenario, network = backend.scenario, simulation.world.network
    said = list(_without_effect(scenario))
    if late := [failure.at_s for failure in scenario.failures if failure.at_s > end_s]:
        said.append(
            f"{len(late)} of {len(scenario.failures)} failures never happened: the run ended at "
            f"{end_s:.6g} s, and the next was due at {min(late):g} s."
        )
    if (weakest := min(network.powers_dbm)) < (lowest := min(network.profile.tx_ma)):
        said.append(
            f"Sending at {weakest} dBm is priced as at {lowest} dBm, the lowest level of the "
            f"{network.profile.name} profile."
        )
    chip = network.profile.cca_mode != "lock" or network.profile.capture_db
    if scenario.radio.stock_channel and scenario.radio.backend == "ns3" and chip:
        said.append(
            f"radio.stock_channel: carrier sense and capture are ns-3's, not those of "
            f'{network.profile.name}. Compare it with radio.profile = "ns3".'
        )
    links = sum(map(len, network.neighbors)) // 2
    if beyond := links - sum(map(len, network.spanned)) // 2:
        said.append(f"The transmit power does not span {beyond:,} of the graph's {links:,} links.")
    if isinstance(network.channel, MeasuredLinks) and scenario.radio.backend == "ns3":
        last_s = network.channel.time_s.max()
        if 0 < last_s < end_s:
            said.append(f"The link trace ended at {last_s:g} s. Its last values held from then on.")
    return said


def _without_effect(scenario: Scenario) -> Iterator[str]:
    network, radio = scenario.network, scenario.radio
    measured, batteries = radio.channel == "measured", radio.battery_j or scenario.mote.battery
    #: Each cause, whether it holds, and the settings that it leaves without effect.
    causes = [
        (
            "on the ideal back end, whose links work or do not",
            radio.backend == "ideal",
            "radio.shadowing_db radio.fading_m radio.stock_channel radio.max_backoffs",
        ),
        ("without a battery", not batteries, "radio.mains stop.first_death"),
        ("without harvesting", not scenario.mote.harvest_mw, "mote.restart_j"),
        (f"on the MAC {radio.mac}", radio.mac != "csma", "radio.backoff"),
        ("on TSCH, which hops", radio.mac == "tsch", "radio.channel_number"),
        (
            "on radios that never sleep",
            radio.mac == "csma" or (radio.mac, radio.sleep) == ("scheduled", "never"),
            "radio.sleep_mode radio.keep_oscillator",
        ),
        (
            f"on the MAC {radio.mac}",
            radio.mac != "scheduled",
            "radio.sleep radio.slots radio.repair_rounds radio.upkeep_period_s",
        ),
        (
            f"on the MAC {radio.mac}, which has a table of its own",
            radio.mac in DUTY_CYCLED,
            "radio.min_backoff_exponent radio.max_backoff_exponent radio.max_backoffs "
            "radio.max_retries",
        ),
        ("on the schedule", radio.mac == "scheduled", "radio.probing_s"),
        (
            "unless the nodes form the tree",
            radio.backend == "ideal" or radio.tree in ("none", "geometric"),
            "radio.probing_s radio.warm_up_s",
        ),
        ("without a tree", radio.tree == "none", "radio.max_children"),
        ("on measured links", measured, "radio.path_loss_exponent"),
        ("where path loss is fitted", radio.rssi, "radio.path_loss_exponent radio.shadowing_db"),
        (
            "without a file of links",
            not (radio.links or radio.rssi),
            "radio.links_channel radio.links_where radio.links_both_ways",
        ),
        ('unless network.graph is "nearest"', network.graph != "nearest", "network.nearest"),
        ('unless network.graph is "capped"', network.graph != "capped", "network.max_degree"),
        (
            "on given or random positions",
            network.positions is not None or network.layout == "random",
            "network.jitter_m",
        ),
        (
            'unless network.layout is "random"',
            network.layout != "random",
            "network.dimensions network.min_degree network.skip_draws",
        ),
    ]
    for cause, holds, keys in causes:
        if holds and (given := [key for key in keys.split() if _is_changed(scenario, key)]):
            yield f"{' and '.join(given)}: no effect {cause}."
    if measured and radio.backend == "ideal":
        yield (
            "radio.links: the measured losses have no effect on the ideal back end, where every "
            "link of the graph works."
        )


def _is_changed(scenario: Scenario, key: str) -> bool:
    name, field = key.split(".")
    table = getattr(scenario, name)
    return bool(getattr(table, field) != type(table).model_fields[field].default)
