"""Who is in a sensor's neighbourhood, as far as it can tell from what it hears."""

from collections.abc import Mapping

import numpy as np

from wsncosim.algorithms import flops
from wsncosim.algorithms.sn_train import maths
from wsncosim.algorithms.sn_train.params import Params
from wsncosim.arrays import Array, Floats, Ints
from wsncosim.data.ids import NodeId
from wsncosim.runtime.node import Node
from wsncosim.runtime.payload import Payload


def address_list(addresses: Ints) -> Ints:
    """Return short addresses as they are sent: a byte each, if they all fit."""
    return addresses.astype(np.min_scalar_type(addresses.max(initial=0)))


class Neighborhood:
    """A sensor, in slot 0, and its neighbours in the order that its updates list them.

    A neighbour is ``active`` while its introduction is known, it has not fallen silent, and it
    says the same of this sensor. All three can change back, so a false alarm does no lasting harm.
    """

    def __init__(self, node: Node, params: Params) -> None:
        self._params = params
        self._sensor = node.data
        self.slots = {id_: slot for slot, id_ in enumerate((node.id, *node.neighbors))}
        self.addresses: Ints = np.array([node.data.address(id_) for id_ in self.slots])
        self._slot_of = {address: slot for slot, address in enumerate(self.addresses.tolist())}
        count = len(self.slots)
        self._samples = np.tile(node.data.sample.astype(float), (count, 1))
        #: By neighbour: which entries of its update concern this neighbourhood, and their slots.
        self.overlaps: dict[int, tuple[Ints, Ints]] = {}
        #: Who is known to be whose neighbour, and how large each one's neighbourhood is.
        self.links = np.eye(count)
        self.links[0] = 1
        self.sizes: Floats = np.full(count, float(count))
        #: Whether each was heard since this sensor's last turn.
        self.fresh = np.ones(count, dtype=bool)
        self.active = np.arange(count) == 0
        self._known = self.active.copy()
        self._mutual = np.ones(count, dtype=bool)
        self._hits, self._misses, self._silence = np.zeros((3, count))
        self._asked = False
        self.tally = flops.Tally()
        self._gain: tuple[bytes, Floats] | None = None

    @property
    def readings(self) -> Floats:
        return self._samples[:, -1]

    @property
    def penalty(self) -> float:
        return float(self._params.penalty(np.count_nonzero(self.active)))

    def gain(self, damping: Floats | float = 1.0) -> Floats:
        """Return the matrix of the step on the active sensors. It is kept until they change."""
        key = self.active.tobytes() + np.asarray(damping).tobytes()
        if self._gain is None or self._gain[0] != key:
            inputs = self._samples[self.active, :-1]
            self._gain = key, maths.gain(self._sensor.kernel(inputs, inputs), self.penalty, damping)
            size = len(inputs)
            work = flops.kernel(size, size, inputs.shape[1]) + flops.inverse(size)
            self.tally.add(work, 2 * size**2 + self._samples.size)
        self.tally.add(2 * self._gain[1].size + 4 * len(self.active))  # Each caller takes one step.
        return self._gain[1]

    def kernel_row(self, point: Floats, members: Ints) -> Floats:
        """Return K(x, x_j) for the sensors with these addresses."""
        slots = [self._slot_of[address] for address in members.tolist()]
        return np.asarray(self._sensor.kernel(point[None], self._samples[slots, :-1])[0])

    def introduction(self) -> tuple[Array, ...]:
        """Return the sample and, if there will be updates, whom their entries are for."""
        roster = [address_list(self.addresses[1:])] if self._params.sweeps else []
        return self._sensor.sample, *roster

    def meet(self, introductions: Mapping[NodeId, Payload]) -> None:
        for sender, (sample, *roster) in introductions.items():
            slot = self.slots.get(sender)
            if slot is None or self._known[slot]:
                continue
            if roster:
                slots = np.array([self._slot_of.get(address, -1) for address in roster[0].tolist()])
                if 0 not in slots:
                    continue
                self.overlaps[slot] = np.flatnonzero(slots >= 0), slots[slots >= 0]
                self.links[slot, slots[slots >= 0]] = 1
                self.sizes[slot] = len(slots) + 1
            self._samples[slot] = sample
            self._known[slot] = self.active[slot] = True

    def review(self) -> tuple[Array, ...]:
        """At this sensor's turn, give up on the silent. Return the notice to add to its update.

        A neighbour is given up when the loss seen on its link so far would hardly explain its
        silence. The notice names those given up or never met, and repeats the introduction if a
        neighbour has named this sensor. Usually it is empty.
        """
        self._misses += self._silence * self.fresh
        self._hits += self.fresh
        self._silence = (self._silence + 1) * ~self.fresh
        loss = (self._misses + 1) / (self._misses + self._hits + 2)
        present = self._known & (self._silence * np.log(loss) > np.log(self._params.false_alarm))
        self.active = present & self._mutual
        self.tally.add((flops.EXP + 10) * len(loss))
        asked, self._asked = self._asked, False
        if not asked and present.all():
            return ()
        return address_list(self.addresses[~present]), *(self.introduction() if asked else ())

    def listen_anew(self) -> None:
        self.fresh[1:] = False

    def heard(self, sender: NodeId, notice: list[Array]) -> int | None:
        """Take note of an update. Return its sender's slot, if that is active."""
        slot = self.slots.get(sender)
        if slot is None:
            return None
        if notice[1:]:
            self.meet({sender: notice[1:]})
        named = bool(notice) and self.addresses[0] in notice[0]
        self._asked |= named
        self.fresh[slot], self._mutual[slot] = True, not named
        self.active[slot] = self._known[slot] and not named
        return slot if self.active[slot] else None
