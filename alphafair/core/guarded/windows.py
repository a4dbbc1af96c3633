"""The fast case: one gap between the groups at the roots, closed by one line for each group."""

from collections.abc import Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np

from alphafair.arrays import Array, Floats, Ints
from alphafair.core.constraint import Constraint, Problem
from alphafair.core.correction import added_loss, logit, sigmoid
from alphafair.core.guarded.newton import IDENTITY, followed_by
from alphafair.core.guarded.scale import Scale
from alphafair.core.sample import blocks, rows_by_group, weighted_sum, weights_of


def has_window(problem: Problem) -> bool:
    first, *others = problem.constraints
    if others or first.kind != "gap" or first.rate.quantity == "mistake":
        return False
    return np.array_equal(problem.groups(first)[0], problem.sample.groups)


def group_lines(
    problem: Problem, goals: Sequence[Constraint], scale: Scale, logits: Floats
) -> Floats:
    """Each group's slope and offset for these calibrated logits, of shape (groups, 2).

    ``goals`` are the gap to reach and, unless it is in mean scores, the band of the volume.
    """
    sample, constraint = problem.sample, problem.constraints[0]
    lines, compared = np.tile(IDENTITY, (sample.n_groups, 1)), problem.compared[constraint]
    counted = problem.counted_weights(constraint)
    groups = [
        (logits[rows], None if counted is None else counted[rows], weights_of(sample.weights, rows))
        for rows in compress(rows_by_group(sample.groups, sample.n_groups), compared)
    ]
    if constraint.rate.quantity == "score":
        slope, offset = scale.outward
        means = [MeanCurve(slope * own + offset, among, mass) for own, among, mass in groups]
        found = mean_lines(means, goals[0].bound)
        inside = followed_by(followed_by(scale.outward, found), scale.back_in)
        lines[compared] = np.where((found == IDENTITY).all(axis=1, keepdims=True), found, inside)
    else:
        curves = [rate_curve(*group, scale.price) for group in groups]
        weight = len(logits) if sample.weights is None else float(sample.weights.sum())
        others = ~compared.take(sample.groups) & (logits > logit(scale.price))
        middle = goals[1].bound * weight - weighted_sum(others.astype(np.float64), sample.weights)
        band = middle - goals[1].slack * weight, middle + goals[1].slack * weight
        lines[compared, 1] = rate_shifts(curves, goals[0].bound, weight, band)
    return lines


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
    selected: Floats
    unchanged: int


def rate_curve(
    logits: Floats, counted: Array | None, weights: Floats | None, threshold: float
) -> RateCurve:
    """``counted`` are the rows' weights in the rate, and ``weights`` those in the cost."""
    boundary = float(logit(threshold))
    order = np.argsort(-logits)
    falling = logits.take(order)
    mass = np.ones(len(order)) if weights is None else weights.take(order)
    hits = np.cumsum(np.r_[0.0, mass if counted is None else counted.take(order)])
    # A threshold τ prices a false positive at τ and a false negative at 1 − τ.
    costs = np.cumsum(np.r_[0.0, 2 * mass * (threshold - sigmoid(falling))])
    selected_now = int(np.count_nonzero(falling > boundary))
    padded = np.r_[falling[0] + 0.1, falling, falling[-1] - 0.1]
    separable = padded[:-1] - padded[1:] > _TIED_LOGITS
    separable[selected_now] = True
    choices = np.flatnonzero(separable)
    unchanged = int(np.searchsorted(choices, selected_now))
    shifts = boundary - (padded[:-1] + padded[1:]).take(choices) / 2
    shifts[unchanged] = 0.0
    rates = hits.take(choices) / hits[-1]
    selected = np.cumsum(np.r_[0.0, mass]).take(choices)
    return RateCurve(shifts, rates, costs.take(choices) - costs[selected_now], selected, unchanged)


def rate_shifts(
    curves: Sequence[RateCurve],
    tolerance: float,
    weight: float,
    band: tuple[float, float] = (-np.inf, np.inf),
) -> Floats:
    """Each group's offset, for the cheapest window.

    ``weight`` is that of all rows, and the weight of those selected must lie in ``band``.
    """
    before = np.array([curve.rates[curve.unchanged] for curve in curves])
    now = sum(curve.selected[curve.unchanged] for curve in curves)
    if np.ptp(before) <= tolerance + _ROUNDING and band[0] <= now <= band[1]:
        return np.zeros(len(curves))
    width = max(tolerance - 1e-9, 0.0)  # so that rounding never takes the gap past it
    floors = _window_floors(curves, width)
    cost, ideal, selected = np.zeros((3, len(floors)))
    lowest, highest = np.ones(len(floors)), np.zeros(len(floors))
    for curve in curves:
        choice, ideal_cost = _enter(curve, floors, width)
        cost += curve.costs[choice]
        ideal += ideal_cost
        selected += curve.selected[choice]
        lowest = np.minimum(lowest, curve.rates[choice])
        highest = np.maximum(highest, curve.rates[choice])
    worth = min(sum(curve.costs[end] for curve in curves) for end in (0, -1)) - ideal.min()
    allowance = min(MAX_EXTRA_ERROR * weight, MAX_LOST_WORTH * worth)
    allowed = (band[0] <= selected) & (selected <= band[1])
    reachable = allowed & (highest - lowest <= width + 2 * _ROUNDING)
    reachable &= cost <= ideal.min(where=allowed, initial=np.inf) + allowance + _ROUNDING * weight
    nearer = allowed & (highest - lowest < np.ptp(before) - _ROUNDING)
    if not (reachable.any() or nearer.any()):
        return np.zeros(len(curves))
    totals = (
        np.where(reachable, cost, np.inf) if reachable.any() else np.where(nearer, ideal, np.inf)
    )
    floor = floors[[np.argmax(totals <= totals.min() + _ROUNDING * weight)]]
    return np.array([curve.shifts[_enter(curve, floor, width)[0][0]] for curve in curves])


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


def _enter(curve: RateCurve, floors: Floats, width: float) -> tuple[Ints, Floats]:
    """For each window: the group's choice, and the cost were ties split.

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
    return np.where(inside | (overshoot < missing - _ROUNDING), reached, short), ideal


SLOPES = 2 ** (np.arange(-14, 4) / 6)
_MEAN_WINDOWS = 33
_CELLS_PER_LOGIT, _LAST_CELL = 4, 100
_BISECTIONS = 20
_EDGE = 1e-15


class MeanCurve:
    """One group's mean score, and what it costs to move it.

    The search runs on a coarse histogram of the logits; only the final offset uses every row.
    """

    def __init__(self, logits: Floats, counted: Array | None, weights: Floats | None) -> None:
        mass = np.ones(len(logits)) if weights is None else weights
        counted_mass = mass if counted is None else counted
        self._logits, self._shares = logits, counted_mass / counted_mass.sum()
        self.unchanged = self._mean(1.0, 0.0)
        cells = np.clip(np.rint(logits * _CELLS_PER_LOGIT), -_LAST_CELL, _LAST_CELL) + _LAST_CELL
        sums = np.array(
            [np.bincount(cells.astype(np.intp), w) for w in (mass, mass * logits, self._shares)]
        )
        self._cell_mass, moments, self._cell_shares = sums[:, sums[0] > 0]
        self._centres = moments / self._cell_mass

    def _mean(self, slope: float, shift: float) -> float:
        mean = sum(
            weighted_sum(sigmoid(slope * self._logits[block] + shift), self._shares[block])
            for block in blocks(len(self._logits))
        )
        return min(max(mean, _EDGE), 1 - _EDGE)

    def costs(self, means: Floats) -> Floats:
        """The expected log-loss added by moving to each mean, by slope: (means, slopes)."""
        scaled = SLOPES[:, None] * self._centres
        goals = logit(means)[:, None]
        low, high = goals - scaled.max(axis=1), goals - scaled.min(axis=1)
        for _ in range(_BISECTIONS):
            middle = (low + high) / 2
            reached = np.einsum("msc,c", sigmoid(scaled + middle[..., None]), self._cell_shares)
            short = reached < means[:, None]
            low, high = np.where(short, middle, low), np.where(short, high, middle)
        added = added_loss(self._centres, scaled + (low + high)[..., None] / 2)
        # Where the slope makes no difference, rounding must not choose one other than 1.
        added += 1e-5 * np.abs(np.log(SLOPES))[:, None]
        costs: Floats = np.einsum("msc,c", added, self._cell_mass)
        return costs

    def shift_to(self, mean: float, slope: float) -> float:
        from scipy.optimize import brentq  # takes longer to load than most fits take

        # On the logit scale the mean is nearly linear in the offset, so few steps are needed.
        goal = float(logit(mean))
        bracket = goal - slope * self._logits.max() - 1, goal - slope * self._logits.min() + 1
        return float(brentq(lambda b: logit(self._mean(slope, b)) - goal, *bracket, xtol=1e-11))


def mean_lines(curves: Sequence[MeanCurve], tolerance: float) -> Floats:
    """Each group's slope and offset, of shape (groups, 2), for the cheapest window.

    An offset alone would do it, but lifts a group's high scores as much as its low ones. Flattening
    the group as it rises reaches the same mean with less log-loss and fewer changed decisions.
    """
    lines = np.tile([1.0, 0.0], (len(curves), 1))
    before = np.array([curve.unchanged for curve in curves])
    if np.ptp(before) <= tolerance + 1e-12:
        return lines
    width = max(tolerance - 1e-9, 0.0)  # so that rounding never takes the gap past it
    floors = np.linspace(before.min(), before.max() - width, _MEAN_WINDOWS)
    means = np.clip(before[:, None], floors, floors + width)
    costs = np.array([curve.costs(goals) for curve, goals in zip(curves, means, strict=True)])
    moved = np.abs(means - before[:, None]) > 1e-12
    window = np.argmin((costs.min(axis=2) * moved).sum(axis=0))
    for group in np.flatnonzero(moved[:, window]).tolist():
        slope = SLOPES[np.argmin(costs[group, window])]
        lines[group] = slope, curves[group].shift_to(means[group, window], slope)
    return lines
