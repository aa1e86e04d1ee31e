"""Each node routes packets to the root, or exchanges requests and replies with it."""

import math
from collections.abc import Iterator
from typing import Annotated, Any, Literal

from pydantic import Field

from wsncosim.algorithms.interface import Study
from wsncosim.data.ids import NodeId
from wsncosim.runtime.node import Node
from wsncosim.settings import Id
from wsncosim.validation import AnyCase, Table

_PACKETS, _REPLIES = 0, 1
_SERIAL_BYTES = 4


class Params(Table):
    """``docs/macs.md`` explains each key."""

    pattern: Annotated[Literal["report", "echo", "request", "poll"], AnyCase] = "report"
    timing: Annotated[Literal["periodic", "jittered", "random"], AnyCase] = "periodic"
    interval_s: float = Field(10.0, ge=0.001, le=1e7)
    packets: int = Field(30, ge=1, le=10**8)
    payload_bytes: int = Field(20, ge=_SERIAL_BYTES, le=100_000)
    linger_s: float = Field(15.0, ge=0, le=1e7)
    # How an experiment defined its figures.
    latency: Annotated[Literal["mean", "median", "round trip"], AnyCase] = "mean"
    latency_offset_s: float = Field(0.0, ge=0, le=1e3)
    leave_out: list[Id] = []


def data(study: Study) -> list[list[list[NodeId]]]:
    """Return each node's flows: the nodes among which each picks the addressee of a packet."""
    ids, root = study.network.ids, study.network.ids[study.network.root]
    for id_ in study.params.leave_out:
        study.network.number(id_, "algorithm.leave_out")
    others = [id_ for id_ in ids if id_ != root]
    roots = {"request": [[other] for other in others], "poll": [others] * bool(others)}
    if study.params.pattern in roots:
        return [roots[study.params.pattern] if id_ == root else [] for id_ in ids]
    return [[] if id_ == root else [[root]] for id_ in ids]


async def agent(node: Node, params: Params) -> dict[str, float]:
    counts = {"sent": 0.0, "received": 0.0, "replies": 0.0, "round_trips_s": 0.0}
    asked: dict[tuple[NodeId, bytes], float] = {}
    started = node.now

    async def send(flow: list[NodeId]) -> None:
        for serial, time in enumerate(_times(node, params)):
            if time < started:  # during a brown-out
                continue
            await node.sleep_until(time)
            to = flow[node.rng.integers(len(flow))] if len(flow) > 1 else flow[0]
            head = serial.to_bytes(_SERIAL_BYTES, "little")
            if params.pattern != "report":
                asked[to, head] = node.now
            node.route(head.ljust(params.payload_bytes, b"\0"), to, port=_PACKETS)
            counts["sent"] += 1

    async def answer() -> None:
        while message := await node.receive(port=_PACKETS):
            counts["received"] += 1
            if params.pattern != "report":
                node.route(message.payload, message.origin, port=_REPLIES)

    async def time_replies() -> None:
        while message := await node.receive(port=_REPLIES):
            since = asked.pop((message.origin, message.payload[:_SERIAL_BYTES]), None)
            if since is not None:
                counts["replies"] += 1
                counts["round_trips_s"] += node.now - since
                if params.latency == "round trip":
                    node.record(
                        peer=str(message.origin), hops=message.hops, round_trip_s=node.now - since
                    )

    for task in (answer(), time_replies(), *map(send, node.data)):
        node.spawn(task)
    await node.sleep_until(params.packets * params.interval_s + params.linger_s)
    return counts


def _times(node: Node, params: Params) -> Iterator[float]:
    """Yield the times of one flow's packets, which all lie within ``packets`` intervals."""
    if params.timing != "random":
        phase, jittered = node.rng.random(), params.timing == "jittered"
        for number in range(params.packets):
            yield (number + (node.rng.random() if jittered else phase)) * params.interval_s
        return
    # The instants of a Poisson process with a given count are sorted uniform draws.
    rest = 1.0
    for left in range(params.packets, 0, -1):
        rest *= math.pow(node.rng.random(), 1 / left)
        yield (1 - rest) * params.packets * params.interval_s


def values_due(study: Study) -> int:
    """Count what was to be sent, or as much of it as the scenario's stop left time for."""
    params, stop_s = study.params, study.scenario.stop.at_s
    if (study.traces.table("nodes")["status"] == "stopped").any():
        journeys = study.traces.table("journeys", ["time_s"])
        if stop_s is None or study.traces.table("nodes")["died_s"].isna().all():
            return len(journeys)
    share = 1 if stop_s is None else min(stop_s / (params.packets * params.interval_s), 1)
    legs, flows = 1 if params.pattern == "report" else 2, len(study.network) - 1
    return round(
        share * legs * int(params.packets) * (min(flows, 1) if params.pattern == "poll" else flows)
    )


def metrics(study: Study) -> dict[str, Any]:
    params, results = study.params, [counts for counts in study.results.values() if counts]
    replies, round_trips_s = (
        sum(each[key] for each in results) for key in ("replies", "round_trips_s")
    )
    journeys = study.traces.table("journeys", ["origin", "hops", "arrived", "latency_s"])
    left_out = list(map(str, params.leave_out))
    arrived = journeys[journeys["arrived"] & ~journeys["origin"].astype(str).isin(left_out)]
    figures = {
        "mean_hops": arrived["hops"].mean() if len(arrived) else None,
        "round_trip_s": round_trips_s / replies if replies else None,
    }
    if params.latency == "round trip":
        figures["delivery"] = 2 * replies / due if (due := values_due(study)) else None
    if params.latency != "mean" or params.latency_offset_s:
        seconds = figures["round_trip_s"]
        if params.latency != "round trip":
            seconds = arrived["latency_s"].agg(params.latency) if len(arrived) else None
        figures["latency_s"] = seconds and seconds + params.latency_offset_s
    if left_out:
        nodes = study.traces.table("nodes", ["node", "duty_cycle"])
        kept = ~nodes["node"].astype(str).isin(left_out)
        figures["duty_cycle"] = nodes["duty_cycle"][kept].mean()
        senders = kept.drop(study.network.root)
        if params.pattern == "report" and (owed := values_due(study) * senders.mean()) > 0:
            figures["delivery"] = min(len(arrived) / owed, 1.0)
    return figures
