"""The last touch: move the roots' offsets, one or two at a time, counting decisions exactly."""

from itertools import combinations
from typing import NamedTuple

import numpy as np

from alphafair.arrays import Floats, Ints
from alphafair.core.guarded.limits import Limits

# How many distinct scores a root's pass mark may cross: any few, and then ever more, among
# this many rows on either side.
_NEAREST_ROWS = 4_000
_CROSSED = np.unique(np.r_[np.arange(10), np.geomspace(10, _NEAREST_ROWS, 14).astype(int)])
_MOST_ROOTS_FOR_PAIRS = 8
_PASSES = 4
_TIED = 1e-7
# A move must gain this much, so that rounding moves nothing.
_LEAST_GAIN = 1e-9
_SETTLED = 1e-4


class Choices(NamedTuple):
    """A root's shifts, and what each adds to the cost, and to the rates: (rates, shifts)."""

    shifts: Floats
    costs: Floats
    rates: Floats


def choices(
    limits: Limits, rows: Ints, margins: Floats, stakes: Floats, allowed: tuple[float, float]
) -> Choices:
    """The shifts within ``allowed`` for these rows, the first being 0. None parts a tie.

    A row is selected where its margin plus the shift is above 0, and then costs its stake.
    """
    parts = [Choices(np.zeros(1), np.zeros(1), np.zeros((len(limits.start), 1)))]
    own = margins[rows]
    for sign, side, reach in ((1, own <= 0, allowed[1]), (-1, own > 0, -allowed[0])):
        distances = np.where(side, np.abs(own), np.inf)
        nearest = min(_NEAREST_ROWS, len(own) - 1)
        near = distances <= np.partition(distances, nearest)[nearest] if len(own) else side
        near &= distances < reach
        if not near.any():
            continue
        # A shift goes halfway to the next score, or a little past the last.
        beyond, order = distances.min(where=~near, initial=np.inf), np.argsort(distances[near])
        turned, distances = rows[near][order], distances[near][order]
        distances = np.r_[distances, min(distances[-1] + 0.2, beyond, reach)]
        ends = np.flatnonzero(np.diff(distances) > _TIED)
        if not len(ends):
            continue
        ends = ends[np.unique(np.minimum(_CROSSED, len(ends) - 1))]
        turned, n = turned[: ends[-1] + 1], len(ends)
        stretch = np.repeat(np.arange(n), np.diff(ends, prepend=-1))
        rates = []
        for form in limits.counted:
            slots, size = form.groups[turned] * n + stretch, len(form.constants) * n
            rates.append(
                np.bincount(slots, form.slopes[turned], size).reshape(-1, n)[form.compared]
            )
        shifts = (distances[ends] + distances[ends + 1]) / 2
        costs = np.bincount(stretch, stakes[turned], n).cumsum()
        parts.append(Choices(sign * shifts, sign * costs, sign * np.vstack(rates).cumsum(axis=1)))
    return Choices(*(np.concatenate(each, axis=-1) for each in zip(*parts, strict=True)))


def best_shifts(limits: Limits, rates: Floats, roots: list[Choices]) -> tuple[Floats, bool]:
    """Each root's shift, where no one root, and among few no two, can do better.

    The flag says whether they gain so little that a further search would be in vain.
    """
    chosen, least = [0] * len(roots), float(limits.fine(rates))
    together = 2 if 1 < len(roots) <= _MOST_ROOTS_FOR_PAIRS else 1
    cost, start = 0.0, least
    for _ in range(_PASSES):
        before = least
        for block in combinations(range(len(roots)), together):
            trial_rates, trial_costs = rates[:, None], np.array([cost])
            for root in block:
                _, costs, added = roots[root]
                added = added - added[:, [chosen[root]]]
                trial_rates = (trial_rates[:, :, None] + added[:, None]).reshape(len(rates), -1)
                trial_costs = np.add.outer(trial_costs, costs - costs[chosen[root]]).ravel()
            totals = trial_costs + limits.fine(trial_rates)
            best = int(np.argmax(totals <= totals.min() + _LEAST_GAIN))
            if totals[best] < least - 2 * _LEAST_GAIN:
                least, rates, cost = totals[best], trial_rates[:, best], trial_costs[best]
                places = np.unravel_index(best, [len(roots[root].shifts) for root in block])
                for root, place in zip(block, places, strict=True):
                    chosen[root] = int(place)
        if least > before - _SETTLED or len(roots) <= together:
            break
    shifts = [root.shifts[place] for root, place in zip(roots, chosen, strict=True)]
    return np.array(shifts), least > start - _SETTLED
