"""The ``[algorithm]`` tables. ``docs/algorithms/pca.md`` explains each key."""

from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import Field, model_validator

from wsncosim.algorithms.sensing import Monitoring
from wsncosim.validation import AnyCase

_LOCAL = ("masked", "tapered", "normalised", "graph")
#: What each way of finding the basis can decompose.
_COVARIANCES = {
    "centralised": ("full", "snapshots"),
    "hybrid": _LOCAL,
    "distributed": (*_LOCAL, "snapshots"),
}
_IMPROVED = {"centralised": "snapshots", "hybrid": "normalised", "distributed": "snapshots"}
#: A node's message grows with the square of the number of snapshots.
MAX_SNAPSHOTS = 500


class AggregationParams(Monitoring):
    components: int = Field(5, ge=1, le=1000)
    train_epochs: int = Field(1440, ge=2)
    #: Training readings are sent this many at a time. The default fills a frame.
    batch_epochs: int = Field(27, ge=1, le=10_000)

    @property
    def batches(self) -> list[slice]:
        """The training epochs that are sent together."""
        return [
            slice(start, min(start + self.batch_epochs, self.train_epochs))
            for start in range(0, self.train_epochs, self.batch_epochs)
        ]


class Params(AggregationParams):
    """A key that is None follows from the others: use the property that is named beside it."""

    variant: Annotated[Literal["paper", "improved"], AnyCase] = "paper"
    basis: Annotated[Literal["distributed", "hybrid", "centralised"], AnyCase] = "distributed"
    #: ``matrix``.
    covariance: Annotated[
        Literal["full", "masked", "tapered", "normalised", "graph", "snapshots"] | None, AnyCase
    ] = None
    #: ``method``.
    solver: Annotated[Literal["power", "subspace"] | None, AnyCase] = None
    max_iterations: int = Field(20, ge=1, le=100_000)
    tolerance: float = Field(1e-3, ge=0, le=1e6)
    negative_stop: bool = True
    shift: float = Field(0.0, ge=0, le=100)
    #: ``snapshot_count``.
    snapshots: int | None = Field(None, ge=2, le=MAX_SNAPSHOTS)

    application: Annotated[Literal["monitor", "compress", "classify", "detect"], AnyCase] = (
        "monitor"
    )
    shed_scores: bool = False
    epsilon: float = Field(1.0, gt=0)
    classifier: Annotated[Literal["logistic", "svm", "forest"], AnyCase] = "logistic"
    alarm_quantile: float = Field(0.99, gt=0, le=1)
    alarm_window: int = Field(5, ge=0, le=100_000)
    minor_components: int = Field(0, ge=0, le=1000)
    #: For ``on_change``.
    batch: ClassVar[int] = 1
    refresh: ClassVar[int] = 120

    @property
    def matrix(self) -> str:
        if self.covariance:
            return self.covariance
        return _IMPROVED[self.basis] if self.variant == "improved" else _COVARIANCES[self.basis][0]

    @property
    def method(self) -> str:
        """How the basis is found: centralised, hybrid, snapshots, power or subspace."""
        if self.matrix == "snapshots":
            return "snapshots"
        if self.basis != "distributed":
            return self.basis
        return self.solver or ("subspace" if self.matrix in ("normalised", "graph") else "power")

    @property
    def snapshot_count(self) -> int:
        usual = min(max(40, 2 * self.components + 10), MAX_SNAPSHOTS)
        return min(self.snapshots or usual, self.train_epochs)

    @property
    def on_change(self) -> bool:
        """Whether ``send-on-change`` does the work: it keeps the bound with one call, not three."""
        return (self.variant, self.application) == ("improved", "compress")

    @property
    def calibrates(self) -> bool:
        """Whether the sink needs the scores of the training epochs."""
        return self.application in ("classify", "detect")

    @property
    def sums_squares(self) -> bool:
        """Whether the squared deviation from the mean is summed after the scores."""
        return self.application == "detect" and not self.minor_components

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.matrix not in (allowed := _COVARIANCES[self.basis]):
            raise ValueError(f"a {self.basis} basis takes covariance = {' or '.join(allowed)}")
        if self.method == "power" and self.matrix in ("normalised", "graph"):
            raise ValueError(f'covariance = "{self.matrix}" needs solver = "subspace"')
        if self.minor_components and (self.application, self.matrix) != ("detect", "full"):
            raise ValueError(
                "'minor_components' needs application = \"detect\" and the paper's centralised "
                "basis: the other methods find only leading components"
            )
        if self.shed_scores and self.application != "monitor":
            raise ValueError("'shed_scores' needs application = \"monitor\"")
        return self


def in_full(params: Any) -> Params:
    """Return the parameters of ``pca`` that do what those of either algorithm do."""
    return params if isinstance(params, Params) else Params(basis="centralised", **dict(params))
