"""One node's part in the services among neighbours: with all at once, or with each in turn."""

from collections.abc import Sequence

from wsncosim.backends.rows import BROADCAST
from wsncosim.layouts import Part
from wsncosim.runtime.requests import Call
from wsncosim.services import steps
from wsncosim.services.local.caller import Caller, Movement
from wsncosim.services.local.observer import Sighting
from wsncosim.services.steps import SILENCE


def share(caller: Caller, call: Call, seen: Sighting) -> Movement:
    """Broadcast once, and expect the same of each neighbour."""
    if neighbors := caller.network.neighbors[caller.number]:
        caller.post(Part.ALL, BROADCAST, call.value or SILENCE, repair=call.options[0])
    seen.spoke[caller.number] = call.value is not None
    heard = yield caller.expect(Part.ALL, neighbors, leave=True)
    seen.reached.update(heard.keys())
    return steps.by_sender(heard, caller.network.ids)


def in_order(caller: Caller, call: Call, seen: Sighting, ranks: Sequence[int]) -> Movement:
    """Go through the neighbourhood by rank. Distant nodes overlap, with the values of one sweep."""
    node, number, ids = caller.node, caller.number, caller.network.ids
    neighbors, (query, _, repair) = caller.network.neighbors[number], call.options
    for other in sorted((number, *neighbors), key=ranks.__getitem__):
        if other == number:
            answers = (yield caller.expect(Part.ANSWER, neighbors)) if query else {}
            seen.answers_heard.update(answers.keys())
            update = steps.act(node, call.own, steps.by_sender(answers, ids))
            seen.spoke[number] = update is not None
            if neighbors:
                caller.post(Part.ALL, BROADCAST, update or SILENCE, repair=repair)
            continue
        if query:
            answer = steps.answer(node, call.own, ids[other])
            seen.answers_given[number] += bool(answer[0])
            caller.post(Part.ANSWER, other, answer, repair=repair)
        if heard := (yield caller.expect(Part.ALL, (other,))):
            seen.reached[other] += 1
            steps.hear(node, call.own, ids[other], heard[other])
    yield caller.leave()
