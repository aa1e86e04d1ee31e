"""The ``[algorithm]`` tables."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from wsncosim.algorithms.clustering.estimators import Scatter
from wsncosim.validation import AnyCase, Table

MAX_CLASSES = 50
MAX_FEATURES = 100
#: Squares of values up to this still fit into float32.
MAX_VALUE = 1e15

Value = Annotated[float, Field(ge=-MAX_VALUE, le=MAX_VALUE)]
Variance = Annotated[float, Field(ge=0, le=MAX_VALUE)]


class Common(Table):
    #: Default: as many as the data has.
    classes: int | None = Field(None, ge=1, le=MAX_CLASSES)
    #: Each node's first samples, which start the streaming methods and are never scored.
    train_samples: int = Field(20, ge=0)
    epoch_s: float = Field(5.0, gt=0, le=1e6)
    #: Measure ``compute_s_per_sample``, which differs from run to run.
    timed: bool = False


class Diffusion(Common):
    variant: Annotated[Literal["paper", "improved"], AnyCase] = "paper"
    #: In time steps. Default: nothing is forgotten.
    window: int | None = Field(None, ge=1)
    #: Known class parameters, with a row for each class; "known" takes the generator's.
    centres: Literal["known"] | list[list[Value]] | None = None
    variances: Literal["known"] | list[list[Variance]] | None = None

    scatter: Annotated[Scatter, AnyCase] = "mad"
    alpha: float = Field(0.5, ge=0, le=1)
    restarts: int = Field(3, ge=1, le=1000)
    alignment: Annotated[Literal["hungarian", "greedy"], AnyCase] = "hungarian"

    pool: int = Field(400, ge=10, le=5000)
    spares: int = Field(2, ge=0, le=10)
    exchange_every: int = Field(10, ge=1)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.centres is None and self.variances is not None:
            raise ValueError("'variances' needs 'centres'")
        if self.centres is None and not self.train_samples:
            raise ValueError("without known 'centres', 'train_samples' must be at least 1")
        return self


class AtTheSink(Common):
    bits: int = Field(8, ge=2, le=16)
    fits: int = Field(5, ge=1, le=100)
    pool: int = Field(1200, ge=10, le=5000)
    spares: int = Field(2, ge=0, le=10)


class Refit(AtTheSink):
    train_samples: int = Field(20, ge=1)
    growth: float = Field(1.5, ge=1.05)
    report: int = Field(32, ge=1)


class Batch(Common):
    #: A fixed number of iterations, in place of the stopping test.
    iterations: int | None = Field(None, ge=1, le=100_000)
    max_iterations: int = Field(5000, ge=1, le=100_000)
    #: How far a node's centres may be from its neighbours' and from its own of ten iterations ago,
    #: in units of its vectors' median distance from their median.
    tolerance: float = Field(0.01, gt=0)
    #: The exponent p of the memberships.
    fuzziness: float = Field(2.0, gt=1, le=10)
    #: The ADMM penalty nu.
    penalty: float = Field(2.0, gt=0, le=1e9)
