"""The convex problems that nodes solve. The two active-set methods are exact, and start warm."""

import numpy as np

from wsncosim.algorithms import flops
from wsncosim.algorithms.sparse_kernel.examples import Examples, Expansion, gaussian
from wsncosim.arrays import Floats, Ints
from wsncosim.errors import InputError

#: Added to the diagonal, relative to its largest entry: equal examples make a matrix singular.
_RIDGE = 1e-12
_TOLERANCE = 1e-7
_MAX_STEPS_PER_VARIABLE = 100


def lasso(
    gram: Floats,
    correlation: Floats,
    penalty: float,
    start: Floats,
    tally: flops.Tally | None = None,
) -> Floats:
    """Minimise |K a - t|^2 / 2 + penalty |a|_1, given K'K and K't.

    With the support and its signs fixed, the problem is a linear system. A weight leaves the
    support where it would change sign, and the one that violates optimality most joins it.
    """
    support = np.flatnonzero(start)
    values = start[support]
    signs, ridge = np.sign(values), _RIDGE * gram.diagonal().max()
    for _ in range(_MAX_STEPS_PER_VARIABLE * len(start)):
        goal = _solve_on(gram, support, correlation[support] - penalty * signs, ridge)
        if tally:
            tally.add(flops.solve(len(support)) + 2 * len(support) * len(start))
        if len(crossing := np.flatnonzero(goal * signs <= 0)):
            if not values[-1] and crossing[-1] == len(values) - 1:
                break  # The newest weight only seemed to help, through rounding.
            steps = values[crossing] / (values[crossing] - goal[crossing])
            values = values + steps.min() * (goal - values)
            stays = values * signs > 0
            stays[crossing[steps.argmin()]] = False
            support, values, signs = support[stays], values[stays], signs[stays]
            continue
        values = goal
        residual = correlation - values @ gram[support]
        residual[support] = 0
        worst = np.abs(residual).argmax()
        if abs(residual[worst]) <= penalty + _TOLERANCE:
            break
        support, values = np.append(support, worst), np.append(values, 0.0)
        signs = np.append(signs, np.sign(residual[worst]))
    else:
        raise InputError("The lasso did not converge. Raise algorithm.regularization.")
    weights = np.zeros(len(start))
    weights[support] = values
    return weights


def box_minimum(
    quadratic: Floats, linear: Floats, upper: float, start: Floats, tally: flops.Tally | None = None
) -> Floats:
    """Minimise x'Qx / 2 - p'x for 0 <= x <= upper, as in the dual of an SVM without a free bias."""
    x, free = start.copy(), (start > 0) & (start < upper)
    if not len(x):
        return x
    ridge = _RIDGE * quadratic.diagonal().max()
    for _ in range(_MAX_STEPS_PER_VARIABLE * len(x)):
        rows = np.flatnonzero(free)
        move = _solve_on(quadratic, rows, linear[rows] - quadratic[rows] @ x, ridge)
        if tally:
            tally.add(flops.solve(len(rows)) + 2 * len(x) * (len(rows) + len(x)))
        bounds = np.where(move > 0, upper, 0.0)
        room = np.abs(bounds - x[rows])
        if len(blocked := np.flatnonzero(np.abs(move) > room)):
            steps = room[blocked] / np.abs(move[blocked])
            first = blocked[steps.argmin()]
            x[rows] += steps.min() * move
            x[rows[first]], free[rows[first]] = bounds[first], False
            continue
        x[rows] += move
        gain = (linear - quadratic @ x) * np.where(x > 0, -1, 1) * ~free
        if gain.max() <= _TOLERANCE * max(upper, 1):
            return x
        free[gain.argmax()] = True
    raise InputError("A node's SVM did not converge. Lower algorithm.cost.")


def svm(
    kernel: Floats, y: Floats, cost: float, regression: bool, tally: flops.Tally | None = None
) -> Floats:
    """Return the bias and the weights of a soft-margin SVM. One class alone gives a constant."""
    from sklearn import config_context
    from sklearn.svm import SVC, SVR

    weights = np.zeros(len(y) + 1)
    if len(np.unique(y)) < 2:
        weights[0] = y[0] if len(y) else 0
        return weights
    with config_context(assume_finite=True, skip_parameter_validation=True):
        machine = (SVR if regression else SVC)(kernel="precomputed", C=cost).fit(kernel, y)
    if tally:  # A step of SMO chooses a pair, and updates all gradients.
        tally.add(10 * len(y) * np.sum(machine.n_iter_))
    weights[0], weights[machine.support_ + 1] = machine.intercept_[0], machine.dual_coef_[0]
    return weights


def train_svm(
    examples: Examples, sigma: float, cost: float, regression: bool, tally: flops.Tally
) -> Expansion:
    size, features = examples.x.shape
    tally.add(flops.kernel(size, size, features) / 2, size * (size // 2 + features + 3))
    kernel = gaussian(examples.x, examples.x, sigma)
    return Expansion.sparse(examples, svm(kernel, examples.y, cost, regression, tally))


def _solve_on(matrix: Floats, rows: Ints, right: Floats, ridge: float) -> Floats:
    block = matrix.take(rows, axis=0).take(rows, axis=1)
    block.flat[:: len(rows) + 1] += ridge
    return np.linalg.solve(block, right)
