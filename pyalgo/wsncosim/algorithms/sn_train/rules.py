"""What a sensor does in its turn, and with what it hears in the turns of others."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping

import numpy as np

from wsncosim.algorithms.sn_train import maths
from wsncosim.algorithms.sn_train.neighborhood import Neighborhood
from wsncosim.algorithms.sn_train.params import Params
from wsncosim.arrays import Array, Floats
from wsncosim.data.ids import NodeId
from wsncosim.runtime.payload import Payload


class Rule(ABC):
    """The functions for ``node.turns``. Until its first turn, a sensor has the local-only fit."""

    #: The number of arrays in an update, before the neighbourhood's notice.
    parts: int
    answer: Callable[[NodeId], Payload] | None = None

    def __init__(self, neighborhood: Neighborhood, params: Params) -> None:
        self.neighborhood, self.params = neighborhood, params
        self.u: Floats = np.zeros(len(neighborhood.slots))
        #: The last value of each z_j that this sensor knows of. It owns the first.
        self.z = neighborhood.readings.copy()
        self._met = neighborhood.active.copy()
        self._adopt(neighborhood.gain() @ self.z[neighborhood.active])

    def act(self, answers: Mapping[NodeId, Payload]) -> Payload:
        notice = self.neighborhood.review()
        newcomers = self.neighborhood.active & ~self._met
        self.z[newcomers] = self.neighborhood.readings[newcomers]
        self._met |= newcomers
        update = self._step(answers)
        self.neighborhood.listen_anew()
        return *update, *notice

    def hear(self, sender: NodeId, message: Payload) -> None:
        slot = self.neighborhood.heard(sender, list(message[self.parts :]))
        if slot is not None:
            self._apply(slot, *message[: self.parts])

    def value_at(self, point: Floats) -> float:
        """Return f_s(x)."""
        return float(self.neighborhood.kernel_row(point, self.members) @ self.coefficients)

    def _adopt(self, u: Floats) -> None:
        #: The sensor's function: the addresses of N_s with its own first, and c_s.
        self.members = self.neighborhood.addresses[self.neighborhood.active]
        self.coefficients = u / self.neighborhood.penalty

    @abstractmethod
    def _step(self, answers: Mapping[NodeId, Payload]) -> tuple[Array, ...]: ...

    @abstractmethod
    def settle(self) -> None:
        """Bring the function up to date, at the end of a sweep."""

    @abstractmethod
    def _apply(self, slot: int, *update: Array) -> None: ...


class PaperRule(Rule):
    """Query, solve, update. The readings live on only in z, so a lost write is never made good."""

    parts = 1

    def settle(self) -> None:
        """The function stays that of the sensor's turn: it has not been told of later changes."""

    def answer(self, asker: NodeId) -> Payload:
        return np.dtype(self.params.precision).type(self.z[0])

    def _step(self, answers: Mapping[NodeId, Payload]) -> tuple[Array, ...]:
        # 1. Query: each owner has answered with its z_j.
        self.z[[self.neighborhood.slots[owner] for owner in answers]] = list(answers.values())
        active = self.neighborhood.active
        # 2. Solve (18).
        self.z[active], self.u[active] = maths.project(
            self.neighborhood.gain(), self.z[active], self.u[active]
        )
        self._adopt(self.u[active])
        # 3. Update: the owners take their z_j from this broadcast.
        return (np.where(active, self.z, np.nan)[1:].astype(self.params.precision),)

    def _apply(self, slot: int, *update: Array) -> None:
        entries, slots = self.neighborhood.overlaps[slot]
        value = update[0][entries[slots.argmin()]]
        if not np.isnan(value):
            self.z[0] = value


class TolerantRule(Rule):
    """One broadcast of absolute values: u_s, and z_s = y_s less all that was heard for it.

    No message depends on an earlier one, so every fixed point solves the relaxed problem. In place
    of a query, a sensor takes each z_j as its owner last told it, and corrects it by the updates
    that it has overheard since. Updates that it cannot have heard are made up for by damping.
    """

    parts = 2

    def __init__(self, neighborhood: Neighborhood, params: Params) -> None:
        super().__init__(neighborhood, params)
        self._turns = 0
        self._damping: Floats = np.ones(len(neighborhood.slots))
        #: The last u that each neighbour sent, by slot, without the entry for itself.
        self._heard = np.zeros((len(neighborhood.slots), len(neighborhood.slots)))
        self.u = self._heard[0]

    def settle(self) -> None:
        self._adopt(self._fit())

    def _step(self, answers: Mapping[NodeId, Payload]) -> tuple[Array, ...]:
        neighborhood, active = self.neighborhood, self.neighborhood.active
        self.z += self._heard[~active].sum(axis=0)
        self._heard[~active] = 0
        counts = (
            neighborhood.sizes,
            neighborhood.links.sum(axis=1),
            neighborhood.links @ (active & ~neighborhood.fresh),
        )
        self._damping = maths.damping(*counts)
        u = np.zeros(len(active))
        u[active] = self._fit()

        self._turns += 1
        values, unit = self._rounded(u[1:])
        u[1:] = values.astype(float) * unit
        self.z -= u - self.u
        self.u[:] = u
        return values, np.array([self.z[0], unit], dtype=self.params.precision)

    def _fit(self) -> Floats:
        """Return the u_s that suits all that was heard so far, unrounded."""
        active = self.neighborhood.active
        damping = self._damping[active]
        return np.asarray(
            self.neighborhood.gain(damping) @ (self.z[active] + damping * self.u[active])
        )

    def _rounded(self, u: Floats) -> tuple[Array, float]:
        """Return the values to send in this turn, and their unit."""
        dtype = np.dtype(self.params.update_type(self._turns))
        if dtype.kind == "f":
            return u.astype(dtype), 1.0
        unit = np.float32(np.abs(u).max(initial=0) / np.iinfo(dtype).max)
        unit = max(unit, np.finfo(np.float32).tiny)
        return np.rint(u / unit).astype(dtype), float(unit)

    def _apply(self, slot: int, *update: Array) -> None:
        entries, slots = self.neighborhood.overlaps[slot]
        z, unit = update[1].tolist()
        u = update[0][entries].astype(float) * unit
        self.z[slots] -= u - self._heard[slot, slots]
        self._heard[slot, slots] = u
        self.neighborhood.tally.add(3 * len(u), 3 * self._heard.size)
        self.z[slot], self._met[slot] = z, True


RULES: dict[str, type[Rule]] = {"paper": PaperRule, "improved": TolerantRule}
