"""A mixture of offsets for each leaf, as a linear programme.

HiGHS could round it too, but its integer solver prints to standard output, into our JSON.
"""

from typing import NamedTuple

import numpy as np

from alphafair.arrays import Floats, Ints
from alphafair.core.guarded.tables import OffsetTables
from alphafair.errors import AlphaFairError

# The cost of each unit by which a rate breaks its bound. No choice of offsets costs more than 1.
_FINE = 100.0


class Options(NamedTuple):
    """The offsets on offer: each one's leaf, and its place among COARSE."""

    leaves: Ints
    columns: Ints


class Mixture(NamedTuple):
    """Each option's share of its leaf, the cost with any fines, and each rate's dual value."""

    shares: Floats
    value: float
    duals: Floats


def best_mixture(
    tables: OffsetTables, options: Options, constants: Floats, budget: float
) -> Mixture:
    """Minimise the smoothed cost, with a heavy fine for breaking a constraint or the ``budget``.

    The rates are the expected ones plus ``constants``.
    """
    # Imported here, since scipy.optimize takes longer to load than most fits take.
    from scipy import sparse
    from scipy.optimize import linprog

    n_options, n_rates, n_leaves = len(options.leaves), tables.n_rates, len(tables.cost)
    of_leaf = sparse.csr_array(
        (np.ones(n_options), (options.leaves, np.arange(n_options))), (n_leaves, n_options)
    )
    term, option = of_leaf[tables.leaf_of_term].nonzero()
    adds = sparse.csr_array(
        (tables.expected[term, options.columns[option]], (tables.rate_of_term[term], option)),
        (n_rates, n_options),
    )
    cost = tables.smooth_cost[options.leaves, options.columns]
    windows, limits = _windows(tables)
    n_others = windows.shape[1]
    n_fined = n_others - n_rates - len(tables.constraints)
    # The variables: the options' shares, the rates, a top for each window, and what is fined.
    defined = sparse.eye_array(n_rates, n_others)
    over_budget = -sparse.eye_array(1, n_others, k=n_others - 1)
    fines = np.r_[np.zeros(n_others - n_fined), np.full(n_fined - 1, _FINE), _FINE**2]
    result = linprog(
        np.r_[cost, fines],
        A_ub=sparse.block_array([[None, sparse.csr_array(windows)], [cost[None, :], over_budget]]),
        b_ub=np.r_[limits, budget],
        A_eq=sparse.block_array([[adds, -defined], [of_leaf, None]]),
        b_eq=np.r_[-constants, np.ones(n_leaves)],
        bounds=[(0, 1)] * n_options + [(None, None)] * (n_others - n_fined) + [(0, None)] * n_fined,
        options={"presolve": False},
    )
    if not result.success:  # the fines make every programme feasible, so only rounding can do this
        raise AlphaFairError(
            f"The offsets could not be found: {result.message} Try a slightly different tolerance."
        )
    return Mixture(result.x[:n_options], float(result.fun), -result.eqlin.marginals[:n_rates])


def _windows(tables: OffsetTables) -> tuple[Floats, Floats]:
    """Inequalities that hold each rate, but for its fine, in its constraint's window."""
    n_rates, n_windows = tables.n_rates, len(tables.constraints)
    matrix = np.zeros((2, n_rates, 2 * n_rates + n_windows + 1))
    limits = np.zeros((2, n_rates))
    for position, (constraint, part) in enumerate(tables.constraints.items()):
        for side, (slope, offset) in enumerate(constraint.window()):
            sign = 1 if side else -1
            matrix[side, part, n_rates + position] = -sign * slope
            limits[side, part] = sign * offset
    rates = np.arange(n_rates)
    matrix[:, rates, rates] = [[-1.0], [1.0]]
    matrix[:, rates, n_rates + n_windows + rates] = -1.0
    return matrix.reshape(2 * n_rates, -1), limits.ravel()
