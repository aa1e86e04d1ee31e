"""The ``[algorithm]`` tables, and the published parameters that fill in what they leave out."""

from typing import Annotated, ClassVar, Literal, Self

from pydantic import Field

from wsncosim.arrays import Ints
from wsncosim.validation import AnyCase, Table

Family = Literal["l1", "svm", "dkls", "ndsvm"]
Variant = Annotated[Literal["paper", "improved"], AnyCase]
Penalty = Annotated[float, Field(ge=1e-4, le=1e4)]
Rounds = Annotated[int, Field(ge=1, le=100_000)]

_OURS: dict[Family, tuple[float, float]] = {
    "l1": (1.0, 0.5),
    "svm": (1.0, 2.0),
    "dkls": (1.0, 1.0),
    "ndsvm": (1.0, 2.0),
}
#: Sigma, and lambda or C: section 4.1 and table 2 of Ji et al. (2016). Ours for the waveforms.
PUBLISHED: dict[str, dict[Family, tuple[float, float]]] = {
    "synthetic": {"l1": (0.2, 1.2), "svm": (0.25, 2), "dkls": (0.2, 1.2), "ndsvm": (0.25, 2)},
    "magic": {"l1": (1.1, 0.3), "svm": (0.7, 16), "dkls": (1.7, 0.3), "ndsvm": (0.7, 2)},
    "credit_default": {"l1": (1, 0.6), "svm": (0.5, 16), "dkls": (2, 1), "ndsvm": (1.4, 2)},
    "spambase": {"l1": (1, 0.4), "svm": (1, 16), "dkls": (2, 1), "ndsvm": (0.8, 2)},
    "waveform": _OURS,
    "waveform_noise": _OURS,
}


class KernelParams(Table):
    """What all methods have. Before the agents start, ``completed`` replaces each None."""

    family: ClassVar[Family]
    #: Whose examples a node's kernel matrix may come to cover, which bounds the size of a study.
    scope: ClassVar[Literal["node", "neighborhood", "network"]] = "node"

    sigma: float | None = Field(None, ge=1e-4, le=1e4)

    def completed(self, data_set: str | None, sigma: float | None = None) -> Self:
        """Return the table with a data set's published values, or else ``sigma``, in its gaps."""
        width, penalty = PUBLISHED.get(data_set or "", _OURS)[self.family]
        defaults = {"sigma": sigma or width, "regularization": penalty, "cost": penalty}
        gaps = {key: float(v) for key, v in defaults.items() if getattr(self, key, 0) is None}
        return self.model_copy(update=gaps)

    @property
    def width(self) -> float:
        assert self.sigma
        return self.sigma

    @property
    def penalty(self) -> float:
        """Lambda or C."""
        return float(getattr(self, "regularization" if self.family in ("l1", "dkls") else "cost"))

    @property
    def improved(self) -> bool:
        return getattr(self, "variant", None) == "improved"

    def kernel_entries(self, counts: Ints, graph: list[tuple[int, ...]]) -> int:
        """Return about how many kernel values are held at once, for each node's examples."""
        if self.scope == "network":
            return int(counts.sum()) ** 2
        if self.scope == "neighborhood":
            counts = counts + [counts[list(others)].sum() for others in graph]
        return int(counts @ counts)


class L1Params(KernelParams):
    family = "l1"

    regularization: Penalty | None = None


class SvmParams(KernelParams):
    family: ClassVar[Family] = "svm"

    cost: Penalty | None = None
