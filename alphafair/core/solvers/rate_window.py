"""Offsets that bring the groups' rates of decisions into one window of the tolerance's width."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from alphafair.arrays import Array, Bools, Floats, Ints
from alphafair.core.correction import logit, sigmoid
from alphafair.core.weights import weights_of

# Ties can leave only a far-off window, such as selecting everybody. That is no repair, and the
# tolerance counts as unreachable, if it costs this much more error than splitting the ties would,
# or this share of what the scores would then still be worth over one decision for all.
MAX_EXTRA_ERROR = 0.02
MAX_LOST_WORTH = 0.5
_WINDOWS = 2_048
_ROUNDING = 1e-12
_TIED_LOGITS = 1e-9


class RateCurve(NamedTuple):
    """A group's choices of offset, from selecting nobody to selecting everybody.

    ``costs`` are the weight of the errors added, as the scores themselves expect them. Counting
    the labels instead would tune each threshold to noise. ``unchanged`` indexes the offset 0.
    """

    shifts: Floats
    rates: Floats
    costs: Floats
    unchanged: int


def rate_curve(
    logits: Floats, counted: Bools | None, weights: Floats | None, threshold: float
) -> RateCurve:
    boundary = float(logit(threshold))
    rising, mass = _tally(logits, weights)
    counted_mass = mass
    if counted is not None:
        rows = np.flatnonzero(counted)
        values, found = _tally(logits.take(rows), weights_of(weights, rows))
        counted_mass = np.zeros(len(rising))
        counted_mass[np.searchsorted(rising, values)] = found
    falling, mass = rising[::-1], mass[::-1]
    hits = np.cumsum(np.r_[0.0, counted_mass[::-1]])
    # A threshold τ prices a false positive at τ and a false negative at 1 − τ.
    costs = np.cumsum(np.r_[0.0, 2 * mass * (threshold - sigmoid(falling))])
    selected_now = int(np.count_nonzero(falling > boundary))
    padded = np.r_[falling[0] + 0.1, falling, falling[-1] - 0.1]
    separable = padded[:-1] - padded[1:] > _TIED_LOGITS
    separable[selected_now] = True
    choices = np.flatnonzero(separable)
    unchanged = int(np.searchsorted(choices, selected_now))
    shifts = boundary - (padded.take(choices) + padded.take(choices + 1)) / 2
    shifts[unchanged] = 0.0
    rates = hits.take(choices) / hits[-1]
    return RateCurve(shifts, rates, costs.take(choices) - costs[selected_now], unchanged)


def _tally(values: Floats, weights: Floats | None) -> tuple[Floats, Array]:
    """The distinct values, and the weight of each."""
    if weights is None:  # a plain sort is several times as fast as one that keeps positions
        return np.unique(values, return_counts=True)
    distinct, positions = np.unique(values, return_inverse=True)
    return distinct, np.bincount(positions, weights)


def rate_shifts(curves: Sequence[RateCurve], tolerance: float, weight: float) -> Floats:
    """Each group's offset, for the cheapest window. ``weight`` is that of all rows."""
    before = np.array([curve.rates[curve.unchanged] for curve in curves])
    if np.ptp(before) <= tolerance + _ROUNDING:
        return np.zeros(len(curves))
    width = max(tolerance - 1e-9, 0.0)  # so that rounding never takes the gap past it
    floors = _window_floors(curves, width)
    cost, ideal = np.zeros(len(floors)), np.zeros(len(floors))
    reachable = np.ones(len(floors), dtype=bool)
    for curve in curves:
        choice, inside, ideal_cost = _enter(curve, floors, width)
        cost += curve.costs[choice]
        ideal += ideal_cost
        reachable &= inside
    worth = min(sum(curve.costs[end] for curve in curves) for end in (0, -1)) - ideal.min()
    allowance = min(MAX_EXTRA_ERROR * weight, MAX_LOST_WORTH * worth)
    reachable &= cost <= ideal.min() + allowance + _ROUNDING * weight
    totals = np.where(reachable, cost, np.inf) if reachable.any() else ideal
    floor = floors[[np.argmax(totals <= totals.min() + _ROUNDING * weight)]]
    chosen = [(curve, _enter(curve, floor, width)[0][0]) for curve in curves]
    if np.ptp([curve.rates[choice] for curve, choice in chosen]) >= np.ptp(before) - _ROUNDING:
        return np.zeros(len(curves))
    return np.array([curve.shifts[choice] for curve, choice in chosen])


def _window_floors(curves: Sequence[RateCurve], width: float) -> Floats:
    """Windows with an end at some group's rate: all of a small group's, some of a large one's."""
    most = max(_WINDOWS // len(curves), 128)
    ends = []
    for curve in curves:
        rates = curve.rates.compress(np.r_[True, curve.rates[1:] > curve.rates[:-1]])
        stride = -(-len(rates) // most)
        ends += [rates[::stride], curve.rates[[curve.unchanged, -1]]]
    rates = np.concatenate(ends)
    return np.unique(np.clip(np.r_[rates, rates - width], 0.0, max(1.0 - width, 0.0)))


def _enter(curve: RateCurve, floors: Floats, width: float) -> tuple[Ints, Bools, Floats]:
    """For each window: the group's choice, whether it is inside, and the cost were ties split.

    Cost rises on both sides of ``unchanged``, so the first choice to reach the window is best.
    A group that would jump clean over it takes the nearer side.
    """
    rates, now = curve.rates, curve.unchanged
    first = np.searchsorted(rates, floors - _ROUNDING)
    last = np.searchsorted(rates, floors + width + _ROUNDING, side="right") - 1
    reached = np.where(first > now, first, np.minimum(last, now))
    short = reached - np.sign(reached - now)
    wanted = np.clip(rates[now], floors, floors + width)
    missing = np.abs(wanted - rates[short])
    overshoot = np.abs(rates[reached] - np.clip(rates[reached], floors, floors + width))
    share = missing / np.maximum(np.abs(rates[reached] - rates[short]), _ROUNDING)
    ideal = curve.costs[short] + share * (curve.costs[reached] - curve.costs[short])
    inside = first <= last
    return np.where(inside | (overshoot < missing - _ROUNDING), reached, short), inside, ideal
