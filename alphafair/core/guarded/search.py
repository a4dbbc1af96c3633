"""From offsets that nearly meet the constraints to some that do, by the counted rates.

A *choice* gives each leaf's offset as a place among STEPS.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from math import prod

import numpy as np

from alphafair.arrays import Floats, Ints
from alphafair.core.guarded.tables import REACH, STEPS, OffsetTables

_MOVES = np.unique(np.outer([-1, 1], np.geomspace(1, 2 * REACH, 32).round())).astype(np.intp)
_MOST_MOVES = 400
# Combinations of offsets, times rates, that are tried at once; and how many times.
_COMBINATIONS, _MOST_TRIES = 500_000, 24


@dataclass(frozen=True)
class Search:
    """A local search for the least violation, and then the least cost within ``budget``.

    Each unit of cost over the budget counts as ``fine`` units of violation.
    """

    tables: OffsetTables
    budget: float
    fine: float = 100.0

    def rank(self, choice: Ints) -> tuple[float, float]:
        cost = self.tables.total_cost(choice)
        return float(self._violations(self.tables.rates(choice), cost)), cost

    def best_from(self, start: Ints) -> Ints:
        choice = min(self._by_single_moves(start), np.full(len(start), REACH), key=self.rank)
        if prod(map(len, self._offers)) * self.tables.n_rates <= _COMBINATIONS:
            return self._by_combinations(choice, np.arange(len(choice)))
        # Ties, or two rates of one group, can need several leaves to move at once.
        blocks = self._blocks(choice)
        for _ in range(_MOST_TRIES):
            if not self.rank(choice)[0] or (leaves := next(blocks, None)) is None:
                break
            found = self._by_single_moves(self._by_combinations(choice, leaves))
            if self.rank(found)[0] < self.rank(choice)[0]:
                choice, blocks = found, self._blocks(found)
        return choice

    def _violations(self, rates: Floats, costs: Floats | float) -> Floats:
        over = self.fine * np.maximum(costs - self.budget - 1e-9, 0.0)
        return np.asarray(self.tables.violation(rates) + over).round(12)

    def _by_single_moves(self, choice: Ints) -> Ints:
        """Move one leaf at a time, taking the most off the violation for the least cost."""
        tables, choice, leaves = self.tables, choice.copy(), np.arange(len(choice))
        terms, owner = np.arange(len(tables.counted)), tables.leaf_of_term
        for _ in range(_MOST_MOVES):
            rates, cost = tables.rates(choice), tables.total_cost(choice)
            if not (violation := self._violations(rates, cost)):
                break
            moves = np.clip(choice[:, None] + _MOVES, 0, len(STEPS) - 1)
            change = np.zeros((len(rates), *moves.shape))
            moved = tables.counted[terms[:, None], moves[owner]]
            now = tables.counted[terms, choice[owner]]
            change[tables.rate_of_term, owner] = moved - now[:, None]
            added = tables.cost[leaves[:, None], moves] - tables.cost[leaves, choice][:, None]
            relief = violation - self._violations(rates[:, None, None] + change, cost + added)
            if relief.max() <= 0:
                break
            # Among moves that cost nothing, the shortest comes first.
            merit = relief / (np.maximum(added, 0.0) + 1e-8 * np.abs(_MOVES))
            leaf, move = divmod(int(np.argmax(merit >= merit.max() * (1 - 1e-7))), len(_MOVES))
            choice[leaf] = moves[leaf, move]
        return choice

    @cached_property
    def _offers(self) -> list[Ints]:
        """By leaf: for each set of rates that it could give, the offset nearest to 0 that does."""
        differs = np.zeros((len(self.tables.cost), len(STEPS) - 1), dtype=bool)
        term, place = np.nonzero(np.diff(self.tables.counted, axis=1))
        differs[self.tables.leaf_of_term[term], place] = True
        return [np.flatnonzero(row) for row in np.insert(differs, REACH, True, axis=1)]

    def _blocks(self, choice: Ints) -> Iterator[Ints]:
        """Sets of leaves to move together: those that weigh most in a rate at a window's edge."""
        tables, rates = self.tables, self.tables.rates(choice)
        swings = np.zeros((tables.n_rates, len(choice)))
        swings[tables.rate_of_term, tables.leaf_of_term] = np.ptp(tables.counted, axis=1).round(9)
        for constraint, part in tables.constraints.items():
            if constraint.outside(rates[part]) > 0:
                low, high = swings[part][[rates[part].argmin(), rates[part].argmax()]]
                for swing, count in ((low, 3), (high, 3), (low + high, 4), (low + high, 7)):
                    yield np.argsort(-swing, kind="stable")[: min(count, np.count_nonzero(swing))]
        yield np.argsort(-swings.sum(axis=0), kind="stable")[:8]

    def _by_combinations(self, choice: Ints, leaves: Ints) -> Ints:
        """Try every combination of these leaves' offsets or, of too many, a spread of them."""
        tables = self.tables
        tried: dict[int, Ints] = {}
        rates, costs = tables.rates(choice)[:, None], np.array([tables.total_cost(choice)])
        for leaf in sorted(leaves.tolist(), key=lambda each: len(self._offers[each])):
            room = (_COMBINATIONS / rates.size) ** (1 / (len(leaves) - len(tried)))
            now, terms = choice[leaf], np.flatnonzero(tables.leaf_of_term == leaf)
            places = tried[leaf] = _spread(self._offers[leaf], now, int(room + 1e-9))
            change = np.zeros((tables.n_rates, len(places)))
            moved = tables.counted[terms[:, None], places]
            change[tables.rate_of_term[terms]] = moved - tables.counted[terms, now][:, None]
            rates = (rates[:, :, None] + change[:, None, :]).reshape(len(rates), -1)
            costs = np.add.outer(costs, tables.cost[leaf, places] - tables.cost[leaf, now]).ravel()
        violations = self._violations(rates, costs)
        best = np.argmin(np.where(violations == violations.min(), costs.round(12), np.inf))
        picked = np.unravel_index(best, [len(places) for places in tried.values()])
        choice = choice.copy()
        for (leaf, places), at in zip(tried.items(), picked, strict=True):
            choice[leaf] = places[at]
        return choice


def _spread(offers: Ints, now: int, most: int) -> Ints:
    """At most so many of the offers, with ``now`` among them, and densest near it."""
    if len(offers) <= most:
        return offers
    at = int(np.searchsorted(offers, now))
    away = np.linspace(0, 1, (most + 1) // 2)[1:] ** 2
    places = np.r_[at - np.ceil(away * at), at + np.ceil(away * (len(offers) - at))]
    return np.union1d(offers[np.clip(places, 0, len(offers) - 1).astype(np.intp)], [now])
