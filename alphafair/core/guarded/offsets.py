"""The general case: an offset for each leaf, so that any set of constraints holds together.

A linear programme mixes offsets, on expected rates. Its few mixed leaves are rounded, and a search
then brings the counted rates inside their bounds.
"""

from typing import NamedTuple

import numpy as np

from alphafair.arrays import Floats, Ints
from alphafair.core.constraint import Constraint
from alphafair.core.guarded.programme import Mixture, Options, best_mixture
from alphafair.core.guarded.search import Search
from alphafair.core.guarded.tables import COARSE, REACH, OffsetTables, between_coarse

# Selecting everybody meets most constraints, and is no repair. So a repair may give up only this
# share of what the scores are worth over one decision for all; and less if it then fails anyway.
MOST_WORTH_LOST = 0.75
MOST_WORTH_LOST_IF_UNMET = 0.25
_NO_BUDGET = 100.0
# The share of that worth by which the budget may be passed, and the fine that then enforces it.
_OVERSHOOT, _STRICT_FINE = 0.05, 1e6
_CORRECTIONS = 3
_RECOUNTS = 8
# A rate that is off by less than this is left to the search.
_NEGLIGIBLE_MISS = 0.001
_LARGE_MISS = 0.01
_FEW_MIXED = 4
# Beyond this many rates each programme is slow, so fewer and smaller ones are solved.
MANY_RATES = 40
_NEUTRAL = len(COARSE) // 2


class Offsets(NamedTuple):
    """Each leaf's offset, and what they come to.

    Attributes
    ----------
    violation
        How far in all the rates break their bounds, and the cost its budget; 0 if neither does.
    duals
        What one more unit of each rate would cost: the programme's dual values.
    sampling_error
        Each counted rate minus the expected one.
    conflict
        Where there is a violation, the constraints that pull against each other.
    """

    shifts: Floats
    violation: float
    cost: float
    duals: Floats
    sampling_error: Floats
    conflict: tuple[Constraint, ...] = ()


def best_offsets(tables: OffsetTables, worth_lost: float = MOST_WORTH_LOST) -> Offsets:
    """The cheapest offsets that are found."""
    budget = _NO_BUDGET
    if all(constraint.kind != "volume" for constraint in tables.constraints):
        budget = min(tables.unrepaired + worth_lost * tables.worth, budget)

    search, (mixture, constants) = Search(tables, budget), _corrected_mixture(tables)
    choice, duals = search.best_from(_rounded(tables, mixture, constants, budget)), mixture.duals
    if tables.total_cost(choice) > budget + _OVERSHOOT * tables.worth:
        # With many groups, or scores of little worth, the violations can outweigh the usual fine.
        choice = Search(tables, budget, _STRICT_FINE).best_from(choice)
    for _ in range(_RECOUNTS):
        if search.rank(choice)[0] or (exact := tables.recounted(choice)) is None:
            break
        tables, search = exact, Search(exact, budget)
        choice = search.best_from(choice)
    rates = tables.rates(choice)
    sampling_error = tables.rates(choice, tables.sampling_error)
    found = Offsets(tables.shifts(choice), *search.rank(choice), duals, sampling_error)
    if not found.violation:
        return found
    binding = tuple(
        constraint
        for constraint, part in tables.constraints.items()
        if np.abs(duals[part]).max() > 1e-6 or constraint.outside(rates[part]) > 1e-12
    )
    return found._replace(conflict=binding or tuple(tables.constraints))


def mixed_leaves(tables: OffsetTables) -> list[int]:
    """The leaves that want two far-apart offsets at once, the worst first."""
    mixture, _ = _corrected_mixture(tables)
    _, miss = _mean_offsets(tables, _every_option(tables), mixture)
    return [leaf for leaf in np.argsort(-miss, kind="stable").tolist() if miss[leaf] > _LARGE_MISS]


def _every_option(tables: OffsetTables) -> Options:
    return Options(*np.divmod(np.arange(tables.smooth_cost.size), len(COARSE)))


def _corrected_mixture(tables: OffsetTables) -> tuple[Mixture, Floats]:
    """The best mixture, with the constants that make its expected rates equal the counted ones."""
    surplus = tables.counted[:, COARSE] - tables.expected
    constants = tables.by_rate(surplus[:, _NEUTRAL])
    for _ in range(1 if tables.n_rates > MANY_RATES else _CORRECTIONS):
        used = constants
        mixture = best_mixture(tables, _every_option(tables), used, _NO_BUDGET)
        shares = mixture.shares.reshape(tables.smooth_cost.shape)[tables.leaf_of_term]
        constants = tables.by_rate((shares * surplus).sum(axis=1))
        if np.abs(constants - used).max() <= _NEGLIGIBLE_MISS:
            break
    return mixture, used


def _mean_offsets(tables: OffsetTables, options: Options, mixture: Mixture) -> tuple[Ints, Floats]:
    """Each leaf's mean offset, and how far that puts the rates from the mixture's."""
    shares, owner = np.zeros(tables.smooth_cost.shape), tables.leaf_of_term
    shares[options] = mixture.shares
    choice = np.rint(shares @ COARSE).astype(np.intp)
    at_mean = between_coarse(tables.expected, choice[owner])
    miss = np.abs((shares[owner] * tables.expected).sum(axis=1) - at_mean)
    return choice, np.bincount(owner, miss, len(choice)).astype(np.float64).round(9)


def _rounded(tables: OffsetTables, mixture: Mixture, constants: Floats, budget: float) -> Ints:
    """Hold leaves that mix far-apart offsets near one, and solve again, until none is left."""
    options, held = _every_option(tables), np.zeros(len(tables.cost), dtype=bool)
    # Smoothing adds to every cost, so the budget moves with it.
    budget += float(tables.smooth_cost[:, _NEUTRAL].sum() - tables.cost[:, REACH].sum())
    if mixture.value > budget:
        mixture = best_mixture(tables, options, constants, budget)
    if tables.n_rates > MANY_RATES:
        near = np.convolve(mixture.shares > 1e-9, np.ones(3), mode="same") > 0
        options = Options(options.leaves[near], options.columns[near])
        mixture = mixture._replace(shares=mixture.shares[near])
    while True:
        choice, miss = _mean_offsets(tables, options, mixture)
        n_mixed = np.count_nonzero((miss > _NEGLIGIBLE_MISS) & ~held)
        if not n_mixed:
            return choice
        # A few leaves are held one at a time, each at the best of three offsets. Many are held
        # half at a time, each where most of it is.
        one_by_one = not held.any() or (n_mixed <= _FEW_MIXED and tables.n_rates <= MANY_RATES)
        leaves = np.argsort(-miss * ~held, kind="stable")[
            : 1 if one_by_one else max(n_mixed // 2, 1)
        ]
        held[leaves], trials = True, []
        shares = np.zeros(tables.smooth_cost.shape)
        shares[options] = mixture.shares.round(9)
        used = shares > 0
        lowest, highest = used.argmax(axis=1), len(COARSE) - 1 - used[:, ::-1].argmax(axis=1)
        three = lowest, highest, np.searchsorted(COARSE, choice)
        for place in three if one_by_one else [shares.argmax(axis=1)]:
            near = np.abs(options.columns - place[options.leaves]) <= 1
            # A leaf keeps all its offsets if it is not held, or has none near that place.
            kept = near | ~np.isin(options.leaves, np.intersect1d(leaves, options.leaves[near]))
            fewer = Options(options.leaves[kept], options.columns[kept])
            trials.append((best_mixture(tables, fewer, constants, budget), fewer))
        mixture, options = min(trials, key=lambda trial: round(trial[0].value, 9))
