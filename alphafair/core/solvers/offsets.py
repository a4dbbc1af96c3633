"""The general case: an offset for each leaf, so that any set of constraints holds together.

A linear programme mixes offsets, on expected rates. Its few mixed leaves are rounded, and small
moves then bring the counted rates inside their bounds. A *choice* gives each leaf's offset as a
place among STEPS.
"""

from typing import NamedTuple, cast

import numpy as np

from alphafair.arrays import Floats, Ints
from alphafair.core.constraint import Constraint
from alphafair.core.solvers.programme import Mixture, Options, best_mixture
from alphafair.core.solvers.tables import COARSE, REACH, STEPS, OffsetTables, between_coarse

# Selecting everybody meets most constraints, and is no repair. So a repair may give up only this
# share of what the scores are worth over one decision for all; and less if it then fails anyway.
MOST_WORTH_LOST = 0.75
WORTH_LOST_IN_VAIN = 0.25
_NO_BUDGET = 100.0
_CORRECTIONS = 3
# A rate that is off by less than this is left to the small moves.
_NEGLIGIBLE_MISS = 0.001
_COSTLY_ROUNDING = 2.5e-4
_MOVES = np.unique(np.outer([-1, 1], np.geomspace(1, 2 * REACH, 32).round())).astype(np.intp)
_MOST_HELD = 8
_MOST_MOVES = 400
_FEW_OPTIONS = 256
_NEUTRAL = len(COARSE) // 2


class Offsets(NamedTuple):
    """Each leaf's offset, and what they come to.

    Attributes
    ----------
    violation
        How far in all the rates break their bounds, and the cost its budget; 0 if neither does.
    prices
        What one more unit of each rate would cost: the programme's dual values.
    conflict
        Where there is a violation, the constraints that pull against each other.
    """

    shifts: Floats
    violation: float
    cost: float
    prices: Floats
    conflict: tuple[Constraint, ...] = ()


def best_offsets(
    tables: OffsetTables, worth_lost: float = MOST_WORTH_LOST, patient: bool = True
) -> Offsets:
    """The cheapest offsets that are found. If ``patient``, a failure is searched again, slowly."""
    budget = _NO_BUDGET
    if all(constraint.kind != "volume" for constraint in tables.constraints):
        budget = min(tables.unrepaired + worth_lost * tables.worth, budget)

    def rank(choice: Ints) -> tuple[float, float]:
        cost = tables.total_cost(choice)
        over = _NO_BUDGET * max(cost - budget - 1e-9, 0.0)
        return round(float(tables.violation(tables.rates(choice))) + over, 12), cost

    smooth, prices, _ = _smooth_choice(tables, budget)
    choice = min(_adjusted(tables, smooth, budget), np.full(len(smooth), REACH), key=rank)
    options = _distinct_options(tables)
    # Ties and few leaves move the rates in steps, which a smooth programme cannot see.
    if len(options.leaves) <= _FEW_OPTIONS or (patient and rank(choice)[0]):
        whole = _whole_choice(tables, _thinned(options, choice), budget)
        choice = (
            choice if whole is None else min(choice, _adjusted(tables, whole, budget), key=rank)
        )
    found, rates = Offsets(tables.step * STEPS[choice], *rank(choice), prices), tables.rates(choice)
    if not found.violation:
        return found
    binding = tuple(
        constraint
        for constraint, part in tables.constraints.items()
        if np.abs(prices[part]).max() > 1e-6 or constraint.outside(rates[part]) > 1e-12
    )
    return found._replace(conflict=binding or tuple(tables.constraints))


def costly_mixture(tables: OffsetTables) -> int | None:
    """The leaf that most wants two offsets at once, if having only one costs much."""
    _, _, loss = _smooth_choice(tables, _NO_BUDGET)
    return int(loss.argmax()) if loss.sum() > _COSTLY_ROUNDING else None


def _smooth_choice(tables: OffsetTables, budget: float) -> tuple[Ints, Floats, Floats]:
    """The rounded programme's choice, its prices, and what rounding cost in each leaf."""
    options = Options(*np.divmod(np.arange(tables.smooth_cost.size), len(COARSE)))
    # A constant for each rate makes the expected rates equal the counted ones at the last mixture.
    surplus = tables.counted[:, COARSE] - tables.expected
    constants = tables.by_rate(surplus[:, _NEUTRAL])
    for _ in range(_CORRECTIONS):
        used, mixture = constants, _mixture(tables, options, constants, _NO_BUDGET)
        shares = mixture.shares.reshape(tables.smooth_cost.shape)[tables.leaf_of_term]
        constants = tables.by_rate((shares * surplus).sum(axis=1))
        if np.abs(constants - used).max() <= _NEGLIGIBLE_MISS:
            break
    prices = mixture.prices
    # Smoothing adds to every cost, so the budget moves with it.
    budget += float(tables.smooth_cost[:, _NEUTRAL].sum() - tables.cost[:, REACH].sum())
    if mixture.value > budget:
        mixture = _mixture(tables, options, used, budget)
    choice, loss = _rounded(tables, options, mixture, used, budget)
    return choice, prices, loss


def _mixture(tables: OffsetTables, options: Options, constants: Floats, budget: float) -> Mixture:
    found = best_mixture(tables, options, tables.expected, tables.smooth_cost, constants, budget)
    return cast(Mixture, found)


def _rounded(
    tables: OffsetTables, options: Options, mixture: Mixture, constants: Floats, budget: float
) -> tuple[Ints, Floats]:
    """Hold each leaf that mixes far-apart offsets near one of them, and solve again.

    Return the choice, and what holding each leaf cost.
    """
    n_leaves, owner = len(tables.cost), tables.leaf_of_term
    loss, held = np.zeros(n_leaves), np.zeros(n_leaves, dtype=bool)
    while True:
        shares = np.zeros(tables.smooth_cost.shape)
        shares[options] = mixture.shares
        choice = np.rint(shares @ COARSE).astype(np.intp)
        # How far a leaf's mean offset leaves the rates from where its mixture has them.
        at_mean = between_coarse(tables.expected, choice[owner])
        miss = np.abs((shares[owner] * tables.expected).sum(axis=1) - at_mean)
        miss = np.bincount(owner, miss, n_leaves) * ~held
        if miss.max() <= _NEGLIGIBLE_MISS or held.sum() >= _MOST_HELD:
            return choice, loss
        leaf = int(miss.round(9).argmax())
        held[leaf], trials = True, []
        mixed = np.flatnonzero(shares[leaf] > 1e-6)
        for place in sorted({mixed[0], mixed[-1], np.searchsorted(COARSE, choice[leaf])}):
            kept = (options.leaves != leaf) | (np.abs(options.columns - place) <= 1)
            fewer = Options(options.leaves[kept], options.columns[kept])
            trials.append((_mixture(tables, fewer, constants, budget), fewer))
        before = mixture.value
        mixture, options = min(trials, key=lambda trial: round(trial[0].value, 9))
        loss[leaf] = mixture.value - before


def _adjusted(tables: OffsetTables, choice: Ints, budget: float) -> Ints:
    """Move one leaf at a time, taking the most off the violation for the least cost."""
    choice, leaves = choice.copy(), np.arange(len(choice))
    terms, owner = np.arange(len(tables.counted)), tables.leaf_of_term
    for _ in range(_MOST_MOVES):
        rates = tables.rates(choice)
        if (violation := tables.violation(rates)) <= 1e-13:
            break
        moves = np.clip(choice[:, None] + _MOVES, 0, len(STEPS) - 1)
        change = np.zeros((len(rates), *moves.shape))
        now = tables.counted[terms, choice[owner]]
        change[tables.rate_of_term, owner] = (
            tables.counted[terms[:, None], moves[owner]] - now[:, None]
        )
        relief = violation - tables.violation(rates[:, None, None] + change)
        added = tables.cost[leaves[:, None], moves] - tables.cost[leaves, choice][:, None]
        allowed = (relief > 1e-13) & (added <= budget + 1e-9 - tables.total_cost(choice))
        if not allowed.any():
            break
        # Among moves that cost nothing, the shortest comes first.
        merit = np.where(allowed, relief / (np.maximum(added, 0.0) + 1e-8 * np.abs(_MOVES)), 0.0)
        leaf, move = divmod(int(np.argmax(merit >= merit.max() * (1 - 1e-7))), len(_MOVES))
        choice[leaf] = moves[leaf, move]
    return choice


def _distinct_options(tables: OffsetTables) -> Options:
    """For each set of rows that a leaf could select, the offset nearest to 0 that does so."""
    differs = np.zeros((len(tables.cost), len(STEPS) - 1), dtype=bool)
    term, place = np.nonzero(np.diff(tables.counted, axis=1))
    differs[tables.leaf_of_term[term], place] = True
    return Options(*np.nonzero(np.insert(differs, REACH, True, axis=1)))


def _thinned(options: Options, kept: Ints) -> Options:
    """About _FEW_OPTIONS of them, evenly spaced, and each leaf's ``kept`` and its offset 0."""
    stride = -(-len(options.leaves) // _FEW_OPTIONS)
    firsts = np.arange(len(kept)) * len(STEPS)
    spaced = (options.leaves * len(STEPS) + options.columns)[::stride]
    return Options(*np.divmod(np.unique(np.r_[spaced, firsts + kept, firsts + REACH]), len(STEPS)))


def _whole_choice(tables: OffsetTables, options: Options, budget: float) -> Ints | None:
    nothing = np.zeros(tables.n_rates)
    found = best_mixture(tables, options, tables.counted, tables.cost, nothing, budget, whole=True)
    return None if found is None else options.columns[found.shares > 0.5]
