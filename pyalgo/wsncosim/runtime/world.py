"""What all nodes of one run share."""

from collections.abc import Callable, Mapping
from typing import Any

from wsncosim import timing
from wsncosim.backends.base import Backend
from wsncosim.errors import ProtocolError
from wsncosim.labels import MAIN_PHASE, MAX_PHASES, NETWORK_PHASES
from wsncosim.runtime.requests import Sending
from wsncosim.runtime.routing import Routing
from wsncosim.runtime.work import Work

#: Takes a record's time, node, phase, the node's energy so far, and the agent's values.
RecordKeeper = Callable[[int, int, int, float, Mapping[str, Any]], None]


class World:
    """Starts a back end, and holds its graph, its tree and the names of the phases."""

    def __init__(
        self, backend: Backend, routing: Routing, phases: list[str], keep_record: RecordKeeper
    ) -> None:
        #: The names of the phases, by code. The list is shared with the traces, and grows.
        self.phases = phases
        phases[:] = [*NETWORK_PHASES, MAIN_PHASE]
        self.backend = backend
        #: What happened during the set-up, such as a death.
        self.first_events = backend.start()
        self.network = backend.network
        self.routing = routing
        self.work = Work(backend)
        #: The queued messages, by number.
        self.sendings: dict[int, Sending] = {}
        #: The phases that some node has entered more than once.
        self.reentered: set[str] = set()
        #: Whether a service is at work, with the radios on its schedule.
        self.in_call = False
        self._keep_record = keep_record
        self._codes = {MAIN_PHASE: len(NETWORK_PHASES)}
        self._labelled = [len(NETWORK_PHASES)] * (len(self.network) + 1)

    def phase_code(self, name: str) -> int:
        if name not in self._codes:
            if not isinstance(name, str) or name in NETWORK_PHASES:
                raise ProtocolError(
                    f"{name!r} cannot name a phase: use text other than {', '.join(NETWORK_PHASES)}"
                )
            if len(self.phases) == MAX_PHASES:
                raise ProtocolError(f"a run may have at most {MAX_PHASES:,} phases")
            self._codes[name] = len(self.phases)
            self.phases.append(name)
        return self._codes[name]

    def set_phase(self, node: int, phase: int) -> None:
        """Label a node's, or the sink's, radio time from now on."""
        if self._labelled[node] != phase:
            self._labelled[node] = phase
            self.backend.set_phase(node, phase)

    def network_energy_j(self) -> float:
        return self.backend.network_energy_j() + self.work.network_energy_j()

    def energy_j(self, node: int) -> float:
        return self.backend.energy_j(node) + self.work.energy_j(node)

    def record(self, node: int, phase: int, values: Mapping[str, Any]) -> None:
        self._keep_record(self.backend.now, node, phase, self.energy_j(node), values)

    def frame_count(self, size: int, scalars: int) -> int:
        """Return how many frames a message takes, if it may be sent at all."""
        if size <= timing.FRAME_PAYLOAD_BYTES and scalars <= 1:
            return 1
        frames = timing.frame_count(size, scalars, self.network.radio.packing)
        if frames > timing.MAX_FRAMES:
            raise ProtocolError(
                f"a message of {size:,} bytes needs {frames:,} frames, but may have at most "
                f"{timing.MAX_FRAMES:,}. Send it in parts"
            )
        return frames
