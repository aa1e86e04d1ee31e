"""Each node routes packets to the root, or exchanges requests and replies with it."""

import math
from collections.abc import Iterator
from typing import Annotated, Any, Literal

from pydantic import Field

from wsncosim.algorithms.interface import Study
from wsncosim.data.ids import NodeId
from wsncosim.runtime.node import Node
from wsncosim.validation import AnyCase, Table

_PACKETS, _REPLIES = 0, 1
_SERIAL_BYTES = 4


class Params(Table):
    #: "report": node to root. "echo": the root replies. "request": the root asks, the node replies.
    pattern: Annotated[Literal["report", "echo", "request"], AnyCase] = "report"
    #: "periodic": from a random phase on. "random": with exponential gaps.
    timing: Annotated[Literal["periodic", "random"], AnyCase] = "periodic"
    #: The mean time between one node's packets.
    interval_s: float = Field(10.0, ge=0.001, le=1e7)
    packets: int = Field(30, ge=1, le=10**8)
    payload_bytes: int = Field(20, ge=_SERIAL_BYTES, le=100_000)
    #: How long all stay after the last packet was due.
    linger_s: float = Field(15.0, ge=0, le=1e7)


def data(study: Study) -> list[list[NodeId]]:
    """Return the nodes that each node opens an exchange with."""
    ids, root = study.network.ids, study.network.ids[study.network.root]
    if study.params.pattern == "request":
        return [[other for other in ids if other != root] if id_ == root else [] for id_ in ids]
    return [[] if id_ == root else [root] for id_ in ids]


async def agent(node: Node, params: Params) -> dict[str, float]:
    counts = {"sent": 0.0, "received": 0.0, "replies": 0.0, "round_trips_s": 0.0}
    asked: dict[tuple[NodeId, bytes], float] = {}

    async def send(to: NodeId) -> None:
        for serial, time in enumerate(_times(node, params)):
            await node.sleep_until(time)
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
            counts["replies"] += 1
            counts["round_trips_s"] += node.now - asked.pop(
                (message.origin, message.payload[:_SERIAL_BYTES])
            )

    for task in (answer(), time_replies(), *map(send, node.data)):
        node.spawn(task)
    await node.sleep_until(params.packets * params.interval_s + params.linger_s)
    return counts


def _times(node: Node, params: Params) -> Iterator[float]:
    """Yield the times of one flow's packets, which all lie within ``packets`` intervals."""
    if params.timing == "periodic":
        phase = node.rng.random()
        yield from ((phase + number) * params.interval_s for number in range(params.packets))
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
    legs = 1 if params.pattern == "report" else 2
    return round(share * legs * int(params.packets) * (len(study.network) - 1))


def metrics(study: Study) -> dict[str, Any]:
    results = [counts for counts in study.results.values() if counts]
    replies, round_trips_s = (
        sum(each[key] for each in results) for key in ("replies", "round_trips_s")
    )
    hops = study.traces.table("journeys", ["hops", "arrived"]).query("arrived")["hops"]
    return {
        "mean_hops": hops.mean() if len(hops) else None,
        "round_trip_s": round_trips_s / replies if replies else None,
    }
