"""The general case: an offset for each leaf, so that any set of constraints holds together.

A linear programme mixes offsets, on expected rates. Its few mixed leaves are rounded, and small
moves then bring the counted rates inside their bounds. A *choice* gives each leaf's offset as a
place among STEPS.
"""

from math import prod
from typing import NamedTuple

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
# Combinations of offsets, times rates, that are tried one by one.
_COMBINATIONS = 1_000_000
_NEUTRAL = len(COARSE) // 2


class Offsets(NamedTuple):
    """Each leaf's offset, and what they come to.

    Attributes
    ----------
    violation
        How far in all the rates break their bounds, and the cost its budget; 0 if neither does.
    prices
        What one more unit of each rate would cost: the programme's dual values.
    luck
        Each counted rate minus the expected one.
    conflict
        Where there is a violation, the constraints that pull against each other.
    """

    shifts: Floats
    violation: float
    cost: float
    prices: Floats
    luck: Floats
    conflict: tuple[Constraint, ...] = ()


def best_offsets(tables: OffsetTables, worth_lost: float = MOST_WORTH_LOST) -> Offsets:
    """The cheapest offsets that are found."""
    budget = _NO_BUDGET
    if all(constraint.kind != "volume" for constraint in tables.constraints):
        budget = min(tables.unrepaired + worth_lost * tables.worth, budget)

    def rank(choice: Ints) -> tuple[float, float]:
        cost = tables.total_cost(choice)
        return float(_violations(tables, tables.rates(choice), cost, budget)), cost

    smooth, prices, _ = _smooth_choice(tables, budget)
    choice = min(_adjusted(tables, smooth, budget), np.full(len(smooth), REACH), key=rank)
    offers = _distinct_offsets(tables)
    # Ties and few leaves move the rates in steps, which a smooth programme cannot see.
    if rank(choice)[0] or prod(map(len, offers)) * tables.n_rates <= _COMBINATIONS:
        choice = min(
            choice, _adjusted(tables, _enumerated(tables, choice, offers, budget), budget), key=rank
        )
    rates = tables.rates(choice)
    luck = rates - tables.by_rate(between_coarse(tables.expected, choice[tables.leaf_of_term]))
    found = Offsets(tables.step * STEPS[choice], *rank(choice), prices, luck)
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
        used, mixture = constants, best_mixture(tables, options, constants, _NO_BUDGET)
        shares = mixture.shares.reshape(tables.smooth_cost.shape)[tables.leaf_of_term]
        constants = tables.by_rate((shares * surplus).sum(axis=1))
        if np.abs(constants - used).max() <= _NEGLIGIBLE_MISS:
            break
    prices = mixture.prices
    # Smoothing adds to every cost, so the budget moves with it.
    budget += float(tables.smooth_cost[:, _NEUTRAL].sum() - tables.cost[:, REACH].sum())
    if mixture.value > budget:
        mixture = best_mixture(tables, options, used, budget)
    choice, loss = _rounded(tables, options, mixture, used, budget)
    return choice, prices, loss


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
            trials.append((best_mixture(tables, fewer, constants, budget), fewer))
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


def _distinct_offsets(tables: OffsetTables) -> list[Ints]:
    """By leaf: for each set of rates that it could give, the offset nearest to 0 that does so."""
    differs = np.zeros((len(tables.cost), len(STEPS) - 1), dtype=bool)
    term, place = np.nonzero(np.diff(tables.counted, axis=1))
    differs[tables.leaf_of_term[term], place] = True
    return [np.flatnonzero(row) for row in np.insert(differs, REACH, True, axis=1)]


def _enumerated(tables: OffsetTables, choice: Ints, offers: list[Ints], budget: float) -> Ints:
    """Try every combination of the offers; of too many, those near ``choice`` in the chief leaves."""
    room = max(_COMBINATIONS // tables.n_rates, 2)
    swings = np.bincount(tables.leaf_of_term, np.ptp(tables.counted, axis=1), len(choice))
    leaves = np.argsort(-swings.round(9), kind="stable")[: max(int(np.log(room) / np.log(3)), 1)]
    rates, costs = tables.rates(choice)[:, None], np.array([tables.total_cost(choice)])
    tried = {}
    for done, leaf in enumerate(sorted(leaves.tolist(), key=lambda each: len(offers[each]))):
        most = int((room / len(costs)) ** (1 / (len(leaves) - done)))
        now, terms = choice[leaf], np.flatnonzero(tables.leaf_of_term == leaf)
        places = offers[leaf][np.argsort(np.abs(offers[leaf] - now), kind="stable")[: max(most, 1)]]
        change = np.zeros((tables.n_rates, len(places)))
        change[tables.rate_of_term[terms]] = (
            tables.counted[terms[:, None], places] - tables.counted[terms, now][:, None]
        )
        rates = (rates[:, :, None] + change[:, None, :]).reshape(len(rates), -1)
        costs = np.add.outer(costs, tables.cost[leaf, places] - tables.cost[leaf, now]).ravel()
        tried[leaf] = places
    violations = _violations(tables, rates, costs, budget)
    best = np.argmin(np.where(violations == violations.min(), costs.round(12), np.inf))
    choice, picked = choice.copy(), np.unravel_index(best, [len(each) for each in tried.values()])
    choice[list(tried)] = [places[at] for places, at in zip(tried.values(), picked, strict=True)]
    return choice


def _violations(
    tables: OffsetTables, rates: Floats, costs: Floats | float, budget: float
) -> Floats:
    """A cost over the budget outweighs any rate's violation."""
    over = _NO_BUDGET * np.maximum(costs - budget - 1e-9, 0.0)
    return np.asarray(tables.violation(rates) + over).round(12)
