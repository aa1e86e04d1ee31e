"""The projection step, and the problem that it solves.

Sensor s has the function f_s = sum of c_sj K(., x_j) over its neighbourhood N_s. The steps keep
u_s = lambda_s c_s, which is of the size of the readings however small lambda_s is.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from wsncosim.algorithms.numerics import leave_one_out, rms
from wsncosim.algorithms.sn_train.kernels import Kernel
from wsncosim.arrays import Floats, Ints

#: How much a writer that a sensor cannot overhear holds its step back. At 2 it still converges.
_HIDDEN_WEIGHT = 3


class Local(NamedTuple):
    """One sensor's part of the relaxed problem: N_s with s first, K_s and lambda_s."""

    members: Ints
    gram: Floats
    penalty: float


def local_problems(
    inputs: Floats, graph: Sequence[Sequence[int]], kernel: Kernel, penalties: Sequence[float]
) -> list[Local]:
    neighborhoods = [np.array([sensor, *others]) for sensor, others in enumerate(graph)]
    return [
        Local(neighborhood, kernel(inputs[neighborhood], inputs[neighborhood]), penalty)
        for neighborhood, penalty in zip(neighborhoods, penalties, strict=True)
    ]


def gain(gram: Floats, penalty: float, damping: Floats | float = 1.0) -> Floats:
    """Return (K_s / lambda_s + D)^-1. The paper's step has the damping D = I."""
    return np.linalg.inv(gram / penalty + np.eye(len(gram)) * damping)


def cross_validated(gram: Floats, readings: Floats, penalties: Floats) -> float:
    """Return the penalty with which kernel ridge regression has the least leave-one-out error."""
    errors = leave_one_out(gram, readings, penalties)
    return float(penalties[np.argmin(np.sum(errors**2, axis=0))])


def project(matrix: Floats, z: Floats, u: Floats) -> tuple[Floats, Floats]:
    """Return the new z and u_s of the paper's step (18), given its ``gain``."""
    target = z + u
    u = matrix @ target
    return target - u, u


def damping(writers: Floats, audible: Floats, missed: Floats) -> Floats:
    """Return, for each z_j, about how many sensors may be correcting the same error in it.

    Of the ``writers`` to z_j, a sensor can overhear the ``audible`` ones, and has ``missed`` the
    last word of some of these. Those out of earshot partly hear one another, so they count by
    their share. With all audible this is the paper's step, and with none it is block Jacobi.
    """
    return np.minimum(1 + _HIDDEN_WEIGHT * (writers - audible) / audible + missed, writers)


def sweeps(problems: Sequence[Local], readings: Floats) -> Iterator[list[Floats]]:
    """Yield every u_s of the local-only fit, and then after each lossless sweep, without end."""
    gains = [gain(gram, penalty) for _, gram, penalty in problems]
    neighborhoods = [problem.members for problem in problems]
    yield [
        matrix @ readings[neighborhood]
        for matrix, neighborhood in zip(gains, neighborhoods, strict=True)
    ]
    z = readings.copy()
    u: list[Floats] = [np.zeros(len(neighborhood)) for neighborhood in neighborhoods]
    while True:
        for sensor, neighborhood in enumerate(neighborhoods):
            z[neighborhood], u[sensor] = project(gains[sensor], z[neighborhood], u[sensor])
        yield list(u)


def closed_form(problems: Sequence[Local], readings: Floats) -> Floats | None:
    """Return the z of the relaxed problem (13): (I + sum of lambda_s E_s' K_s^-1 E_s)^-1 y.

    A singular K_s is a hard constraint, which a tiny floor under its eigenvalues stands for. If z
    depends on that floor, as with a wide Gaussian kernel, it is beyond double precision: None.
    """
    from scipy.sparse import coo_array, eye_array
    from scipy.sparse.linalg import spsolve

    spectra = [np.linalg.eigh(gram / penalty) for _, gram, penalty in problems]
    rows = np.concatenate([np.repeat(p.members, len(p.members)) for p in problems])
    columns = np.concatenate([np.tile(p.members, len(p.members)) for p in problems])
    count = len(readings)

    def solve(floor: float) -> Floats:
        blocks = [(v / np.maximum(values, floor) @ v.T).ravel() for values, v in spectra]
        penalties = coo_array((np.concatenate(blocks), (rows, columns)), shape=(count, count))
        return np.atleast_1d(spsolve((eye_array(count) + penalties).tocsc(), readings))

    z = solve(1e-8)
    return z if rms(z - solve(1e-6)) <= 1e-4 * rms(readings) else None
