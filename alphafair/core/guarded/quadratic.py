"""The small quadratic programme of one Newton step, solved in its dual."""

from contextlib import AbstractContextManager
from functools import cache
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from alphafair.arrays import Floats

# Prices are drawn toward their last values by this much. That makes the dual strictly convex where
# limits repeat or contradict each other, and changes nothing once the prices have settled.
_SOFT, _HARD = 1e-3, 1e-7


def constrained_step(
    model: tuple[Floats, Floats],
    others: tuple[Floats, Floats],
    soft: tuple[Floats, Floats, Floats, Floats],
    hard: tuple[Floats, Floats],
    shortfall: float,
) -> tuple[Floats, Floats, Floats]:
    """The step x, the step y of some other variables, and the prices of the soft rows.

    Parameters
    ----------
    model, others
        H and g, and D and c, of the objective ½·xᵀHx + gᵀx + ½·yᵀ·diag(D)·y + cᵀy.
    soft
        A, B and e of the rows A·x + B·y + e ≤ 0, and their last prices.
    hard
        A and e of the rows A·x + e ≤ 0.
    shortfall
        The last of the other variables, which must not fall below 0.
    """
    (hessian, gradient), (damping, slope) = model, others
    n_soft, n_hard = len(soft[2]), len(hard[1]) + 1
    rows = np.vstack([soft[0], hard[0], np.zeros(len(gradient))])
    extra = np.vstack([soft[1], np.zeros((n_hard, len(damping)))])
    extra[-1, -1] = -1
    solved = np.linalg.solve(hessian, np.column_stack([gradient, rows.T]))
    free, response = -solved[:, 0], solved[:, 1:]
    dual = rows @ response
    own = np.diag(dual)
    pull = np.r_[_SOFT * (own[:n_soft] + 1), _HARD * (own[n_soft:] + 1)]
    dual = dual + (extra / damping) @ extra.T + np.diag(pull)
    last = np.r_[soft[3], np.zeros(n_hard)]
    excess = np.r_[soft[2], hard[1], -shortfall] + rows @ free - extra @ (slope / damping)
    prices = nonnegative_minimum(dual, excess + pull * last, last)
    return free - response @ prices, -(slope + prices @ extra) / damping, prices[:n_soft]


def nonnegative_minimum(matrix: Floats, vector: Floats, guess: Floats) -> Floats:
    """The x ≥ 0 that minimises ½·xᵀ·matrix·x − vectorᵀx, for a positive definite matrix.

    Most of x is 0, so only the entries that are not 0 in ``guess``, or ask to rise, are solved for.
    """
    from scipy.linalg import cholesky, solve_triangular  # slow to import
    from scipy.optimize import nnls

    scale = np.sqrt(np.diag(matrix))
    matrix, vector = matrix / np.outer(scale, scale), vector / scale
    working = (guess > 1e-9) | (vector > matrix @ (guess * scale))
    while True:
        found = np.zeros(len(vector))
        if working.any():
            root = cholesky(matrix[np.ix_(working, working)])
            target = solve_triangular(root, vector[working], trans="T")
            found[working] = nnls(root, target, maxiter=50 * len(target))[0]
        rising = ~working & (vector - matrix @ found > 1e-12)
        if not rising.any():
            return np.asarray(found / scale)
        working |= rising


def one_blas_thread() -> AbstractContextManager[Any]:
    """Threads only slow such small matrices, and would make the last digits depend on the cores."""
    limit: AbstractContextManager[Any] = _libraries().limit(limits=1, user_api="blas")
    return limit


@cache
def _libraries() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401  SciPy has its own BLAS, which must be loaded to be found

    return ThreadpoolController()
