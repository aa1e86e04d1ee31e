"""Sharing models with neighbours over links that may lose a message."""

from collections.abc import Mapping

import numpy as np

from wsncosim.algorithms.sparse_kernel import journal
from wsncosim.algorithms.sparse_kernel.examples import Examples, Expansion
from wsncosim.algorithms.sparse_kernel.wire import Contents, Format, Message
from wsncosim.data.ids import NodeId
from wsncosim.runtime.node import Node


class Sharing:
    """The examples that one node knows, and which of them it has sent or lacks.

    With ``once``, a key's features are sent the first time only. A neighbour that lost that
    message cannot evaluate later models. It sets them aside and asks for the examples, in its
    own broadcast.
    """

    def __init__(self, form: Format, examples: Examples, *, once: bool) -> None:
        self.form, self.known, self._once = form, examples, once
        #: The last model that was sent, with its weights as rounded.
        self.sent = Expansion(examples.ids[:0], np.zeros(1))
        self._shared: set[int] = set()
        self._lacking: dict[NodeId, set[int]] = {}
        self._asked: set[int] = set()
        self._owes = True

    @property
    def must_speak(self) -> bool:
        """Whether it has never spoken, lacks an example, or was asked for one."""
        return self._owes or any(self._lacking.values())

    async def exchange(
        self, node: Node, round_: int, model: Expansion | None
    ) -> dict[NodeId, Expansion]:
        """Broadcast a model, or stay silent, and return the neighbours'."""
        if model is not None:
            journal.offer(node, round_, model)
        return self.read(await node.exchange(None if model is None else self.compose(model)))

    def compose(self, model: Expansion) -> Message:
        old = np.array([id_ in self._shared for id_ in model.ids.tolist()], dtype=bool)
        order = np.argsort(old, kind="stable")
        weights = np.concatenate([model.weights[:1], model.weights[1:][order]])
        kind = self.form.weight_type(float(np.linalg.norm(weights)))
        self.sent = Expansion(model.ids[order], weights.astype(kind))
        if self._once:
            self._shared.update(model.ids.tolist())
        # The answer to the last request is only now on its way.
        self._asked = set().union(*self._lacking.values()) - self._asked
        wanted = np.array(sorted(self._asked), dtype=np.int64)
        contents = Contents(self.sent, self.known[self.known.rows(model.ids[~old])], wanted)
        self._owes = False
        return self.form.pack_model(contents, self.known)

    def read(self, heard: Mapping[NodeId, Message]) -> dict[NodeId, Expansion]:
        """Add the new examples to ``known``. Return the models whose keys are all known."""
        contents = {sender: self.form.unpack_model(message) for sender, message in heard.items()}
        self.known = self.known.joined(*(each.fresh for each in contents.values()))
        known = set(self.known.ids.tolist())
        for sender, (model, _, wanted) in contents.items():
            self._lacking[sender] = set(model.ids.tolist())
            if again := self._shared.intersection(wanted.tolist()):
                self._shared -= again
                self._owes = True
        self._lacking = {sender: ids - known for sender, ids in self._lacking.items()}
        return {s: each.model for s, each in contents.items() if not self._lacking[s]}
