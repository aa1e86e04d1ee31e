"""What an algorithm consists of, whether built in, in a user's file or in a notebook."""

import functools
import inspect
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from types import ModuleType
from typing import TYPE_CHECKING, Any, Literal, Protocol

import numpy as np
from numpy.typing import ArrayLike

from wsncosim.data.ids import NodeId
from wsncosim.errors import InputError
from wsncosim.services.loads import Loads
from wsncosim.settings import Scenario
from wsncosim.topology.network import Network

if TYPE_CHECKING:
    import pandas as pd


class Traces(Protocol):
    """The tables of the run in hand, as ``wsncosim.load`` gives them."""

    @property
    def radio(self) -> "pd.DataFrame": ...

    @property
    def energy(self) -> "pd.DataFrame": ...

    def table(self, name: str, columns: Sequence[str] | None = None) -> "pd.DataFrame": ...

    def pieces(
        self, name: str, columns: Sequence[str] | None = None
    ) -> Iterator["pd.DataFrame"]: ...


@dataclass
class Study:
    """What an algorithm's ``data``, ``load`` and ``metrics`` work with. Agents never see it.

    >>> def data(study):
    ...     study.truth = [1.0, 2.0, 6.0]
    ...     return study.truth
    >>> async def agent(node):
    ...     return node.data
    >>> def metrics(study):
    ...     study.keep("sent", value=list(study.results.values()))
    ...     study.picture("Values", "node", "value", {"true": ([0, 1, 2], study.truth)})
    ...     return {"largest": max(study.results.values())}
    >>> run = wsncosim.run(line, agent=agent, data=data, metrics=metrics)
    >>> run.metrics["largest"], run.table("sent")["value"].tolist()
    (6.0, [1.0, 2.0, 6.0])
    """

    scenario: Scenario
    network: Network
    #: The checked ``[algorithm]`` table, with the parameters as attributes.
    params: Any
    #: For generating data: it depends on the seed alone.
    rng: np.random.Generator
    #: Sentences for the user, shown after the run and in the report.
    notes: list[str]
    #: Whatever ``data`` leaves for ``metrics``, such as test data.
    truth: Any = None
    #: After the run: each agent's return value, None if it did not finish.
    results: dict[NodeId, Any] = field(default_factory=dict)
    #: After the run: the completed calls by phase and service, such as ("main", "collect").
    calls: Mapping[tuple[str, str], int] = field(default_factory=dict)
    #: After the run: its tables. ``nodes`` and ``loads`` are there for ``metrics`` only.
    traces: Traces = field(init=False, repr=False)
    kept: dict[str, dict[str, Any]] = field(default_factory=dict, repr=False)
    pictures: list[dict[str, Any]] = field(default_factory=list, repr=False)

    def keep(self, name: str, **columns: ArrayLike | Sequence[Any]) -> None:
        """Store equally long columns with the run, to be read as ``run.table(name)``."""
        if not re.fullmatch(r"[a-z][a-z0-9_]*", name):
            raise InputError(f"'{name}' cannot name a table: use small letters, digits and '_'.")
        self.kept[name] = columns

    def note_unused(self, cause: str, *keys: str) -> None:
        """Note those of some parameters that were changed, although they have no effect."""
        if changed := [key for key in keys if key in self.params.model_dump(exclude_defaults=True)]:
            self.notes.append(f"algorithm.{', '.join(changed)}: no effect {cause}.")

    def picture(
        self,
        title: str,
        x_label: str,
        y_label: str,
        series: Mapping[str, tuple[ArrayLike, ArrayLike]],
        *,
        lines: Sequence[str] = (),
        values: ArrayLike | None = None,
        value_label: str = "",
        scale: Literal["linear", "log"] = "linear",
    ) -> None:
        """Store a picture of what was learned, which the report draws.

        Each series is a pair of x and y. Those named in ``lines`` are drawn as lines, the others
        as points. ``values`` colours the points of the first series; ``scale`` is the y axis's.
        """
        pairs = [np.broadcast_arrays(*map(np.asarray, pair)) for pair in series.values()]
        x, y = (np.concatenate(axis).astype(float) for axis in zip(*pairs, strict=True))
        shade = np.full(len(x), np.nan)
        if values is not None:
            shade[: len(pairs[0][0])] = values
        table = f"picture_{len(self.pictures) + 1}"
        names = np.repeat(list(series), [len(pair[0]) for pair in pairs])
        self.keep(table, series=names, x=x, y=y, value=shade)
        labels = {
            "title": title,
            "x_label": x_label,
            "y_label": y_label,
            "value_label": value_label,
        }
        self.pictures.append({"table": table, **labels, "lines": list(lines), "scale": scale})


@dataclass(frozen=True)
class Algorithm:
    """An agent, and what may stand beside it in its file under the same names.

    The parameters of ``agent`` and of ``data`` after their first are the keys of the scenario's
    ``[algorithm]`` and ``[data]``, checked against their annotations. One parameter that is
    annotated with a pydantic model stands for the whole table.

    >>> async def agent(node, factor: int = 2):
    ...     return factor * node.data
    >>> double = Algorithm(agent, data=lambda study: [1, 2, 3])
    >>> wsncosim.run(line, agent=double).results
    {0: 2, 1: 4, 2: 6}
    """

    #: ``async def agent(node, ...)``.
    agent: Callable[..., Any]
    #: ``data(study, ...)`` returns each node's ``node.data``, in the network's order or by id.
    data: Callable[..., Sequence[Any] | Mapping[NodeId, Any]] | None = None
    #: ``load(study, loads)`` returns each node's packets in closed form, in all or by phase.
    load: Callable[[Study, Loads], ArrayLike | Mapping[str, ArrayLike]] | None = None
    #: ``metrics(study)`` returns the task's figures, the main one first.
    metrics: Callable[[Study], Mapping[str, Any]] | None = None
    #: ``expected_calls(study)`` estimates the number of service calls, for the progress bar.
    expected_calls: Callable[[Study], int] | None = None
    #: ``values_due(study)`` returns how many values an intact network would have delivered in the
    #: measured phases. Default: nodes that are dead or out of step owe as many as the others offer.
    values_due: Callable[[Study], int] | None = None
    #: The phase that ``nodes.packets`` counts. Default: those of the load model, or else all.
    measured_phase: str | None = None
    #: Whose load model it is: "ours", or the paper's authors and year.
    load_source: str = "ours"
    #: What the agents are given for free, as sentences for the report.
    assumptions: Sequence[str] = ()
    #: The phases that would go on for ever; a lifetime pays for the others once. Default: all, if
    #: there is only one, or if the agents come back to each.
    recurring_phases: Sequence[str] | None = None

    def __post_init__(self) -> None:
        for name in ("assumptions", "recurring_phases"):
            if isinstance(getattr(self, name), str):
                object.__setattr__(self, name, (getattr(self, name),))

    @classmethod
    def from_module(cls, module: ModuleType, agent: str = "agent") -> "Algorithm":
        """Return the algorithm whose parts are a module's names."""
        parts: dict[str, Any] = {"agent": getattr(module, agent)}
        for name in cls.__dataclass_fields__.keys() & vars(module).keys() - {"agent"}:
            part = getattr(module, name)
            plain = ("measured_phase", "load_source", "assumptions", "recurring_phases")
            if name in plain or _is_hook(part, module):
                parts[name] = part
        return cls(**parts)


def _is_hook(part: object, module: ModuleType) -> bool:
    """Tell a hook from something else of the same name, such as ``from json import load``."""
    if not inspect.isfunction(part) and not isinstance(part, functools.partial):
        return False
    own = getattr(part, "__module__", None) == module.__name__
    return own or list(inspect.signature(part).parameters)[:1] == ["study"]
