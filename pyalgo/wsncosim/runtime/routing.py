"""Which tree is in force."""

from wsncosim import timing
from wsncosim.backends.base import Backend, LocalBackend
from wsncosim.topology.graphs import surviving
from wsncosim.topology.tree import NO_PARENT, Tree


class Routing:
    """The tree that the protocol has formed or, where none runs, the computed one.

    A computed tree is mended for free after a death or a cut link.
    """

    def __init__(self, backend: Backend, fixed: Tree | None = None) -> None:
        self._backend = backend
        self._fixed = fixed
        self._cuts_seen = 0
        self._stale = True
        local = backend.scenario.radio.mac != "scheduled"
        self._local = backend if local and isinstance(backend, LocalBackend) else None
        #: Whether the nodes use the tree at any time, and not only in calls on a schedule.
        self.in_use = local
        #: When the tree has to be brought up to date, whether or not a call asks for it.
        self.due = timing.NEVER
        #: When each dead node died.
        self.dead: dict[int, int] = {}
        #: Each death and each restart so far: its time, its node, and whether it is a death.
        self.outages: list[tuple[int, int, bool]] = []
        #: Each tree there has been, with the time from which it was used.
        self.history: list[tuple[int, Tree]] = []

    def note_death(self, node: int, time: int) -> None:
        self.dead[node] = time
        self.outages.append((time, node, True))
        self._stale = True
        if self.in_use:
            self.refresh()

    def note_restart(self, node: int) -> None:
        del self.dead[node]
        self.outages.append((self._backend.now, node, False))
        self.note_change()

    def note_change(self) -> None:
        self._stale = True
        self.refresh()

    @property
    def exists(self) -> bool:
        return self._backend.network.radio.tree != "none"

    @property
    def tree(self) -> Tree:
        self.refresh()
        return self.history[-1][1]

    def known_to(self, node: int) -> list[int]:
        """Return what a node takes for its parent and its depth, or -1, and then its children."""
        if not self.exists:
            return [NO_PARENT, -1]
        if self._local:
            return self._local.routes(node)
        tree = self.tree
        return [tree.parents[node], tree.depths[node], *tree.children[node]]

    def refresh(self) -> None:
        """Bring the tree up to date, if there is one."""
        backend = self._backend
        cut = {link for link, at in backend.cuts.items() if at <= backend.now}
        if self.in_use and backend.cuts:
            self.due = min(
                (at for at in backend.cuts.values() if at > backend.now), default=timing.NEVER
            )
        if self.exists and (self._stale or len(cut) != self._cuts_seen):
            self._stale, self._cuts_seen = False, len(cut)
            if (parents := backend.parents()) is not None:
                tree = Tree(parents, backend.network.root)
            else:
                network = backend.network
                graph = backend.links if network.runs_protocol else network.neighbors
                tree = self._fixed or network.geometric_tree(surviving(graph, self.dead, cut))
                backend.use_tree(tree.parents)
            if not self.history or tree.parents != self.history[-1][1].parents:
                self.history.append((backend.now, tree))
