"""Messages that are sent once in a run, and so are sent again until they arrive.

Where nothing was lost the further calls cost listening, and a feedback one empty packet.
"""

from collections.abc import Mapping

from wsncosim.data.ids import NodeId
from wsncosim.runtime.node import Node
from wsncosim.runtime.payload import Payload

RETRIES = 2
#: A message that says only who sent it, or whom it is for.
TOKEN = b""


async def make_up(node: Node, got: Payload, flooded: Payload) -> Payload:
    """Return what the root ``flooded``. It floods that again if a node's ``got`` is None."""
    for _ in range(RETRIES):
        lacking = await node.collect(TOKEN if got is None else None)
        again = await node.feedback(flooded if lacking else None)
        got = again if got is None else got
    return got


async def hand_out(node: Node, rows: Mapping[NodeId, Payload]) -> Payload:
    """Return this node's row of the root's ``rows``, or None if it never arrived."""
    row = await node.scatter(rows)
    for _ in range(RETRIES):
        lacking = await node.collect(TOKEN if row is None else None) or {}
        again = await node.scatter({id_: rows.get(id_) for id_ in lacking})
        row = again if row is None else row
    return row


async def hand_in(node: Node, own: Payload) -> tuple[Payload, dict[NodeId, Payload]]:
    """Send a row to the sink. Return it if the sink confirmed it, and at the root all rows."""
    rows: dict[NodeId, Payload] = {}
    confirmed = False
    for _ in range(1 + RETRIES):
        arrived = await node.collect(None if confirmed else own) or {}
        rows |= arrived
        confirmed |= await node.scatter(dict.fromkeys(arrived, TOKEN)) is not None
    return own if confirmed else None, rows


async def sum_all(node: Node, own: Payload) -> Payload:
    """Return at the root the sum of all values that arrived, each counted once, or None."""
    total = await node.aggregate(own)
    value, missing = (total.value, set(total.missing)) if total else (None, set())
    for _ in range(RETRIES):
        asked = await node.scatter(dict.fromkeys(missing, TOKEN)) is not None
        total = await node.aggregate(own if asked else None)
        if total and total.count:
            value = total.value if value is None else value + total.value
            missing &= set(total.missing)
    if missing:
        node.record(unheard=sorted(map(str, missing)))
    return value
