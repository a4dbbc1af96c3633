"""Offsets that bring the groups' mean scores into one window of the tolerance's width."""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import brentq

from alphafair.arrays import Floats
from alphafair.core.correction import logit
from alphafair.core.rows import blocks
from alphafair.core.weights import weighted_sum

_LARGEST_LOGIT = 300.0  # twice this is still a finite exponent


class MeanCurve:
    """A group's mean score, as a function of its offset."""

    def __init__(self, logits: Floats, weights: Floats | None) -> None:
        logits = np.clip(logits, -_LARGEST_LOGIT, _LARGEST_LOGIT)
        self._odds_against = np.exp(-logits)
        self._weights = weights
        self._extremes = float(logits.min()), float(logits.max())
        self.weight = float(len(logits) if weights is None else weights.sum())
        self.unchanged = self.mean(0.0)

    def mean(self, shift: float) -> float:
        total = 0.0
        for block in blocks(len(self._odds_against)):
            scores = 1 / (1 + self._odds_against[block] * np.exp(-shift))
            total += weighted_sum(scores, None if self._weights is None else self._weights[block])
        return float(np.clip(total / self.weight, 1e-15, 1 - 1e-15))

    def shift_into(self, floor: float, ceiling: float) -> float:
        if floor <= self.unchanged <= ceiling:
            return 0.0
        # On the logit scale the mean is nearly linear in the offset, so few steps are needed.
        goal = float(logit(min(max(self.unchanged, floor), ceiling)))
        bracket = goal - self._extremes[1] - 1, goal - self._extremes[0] + 1
        return float(brentq(lambda shift: logit(self.mean(shift)) - goal, *bracket, xtol=1e-11))


def mean_shifts(curves: Sequence[MeanCurve], tolerance: float) -> Floats:
    """Each group's offset, for the window that adds the least expected log-loss.

    That loss has the slope Σ weight · offset in the window's position, so the best
    window is the one whose offsets balance.
    """
    means = [curve.unchanged for curve in curves]
    if max(means) - min(means) <= tolerance + 1e-12:
        return np.zeros(len(curves))
    width = max(tolerance - 1e-9, 0.0)  # so that rounding never takes the gap past it

    def shifts(floor: float) -> Floats:
        return np.array([curve.shift_into(floor, floor + width) for curve in curves])

    weights = np.array([curve.weight for curve in curves])
    lowest, highest = min(means), max(means) - width
    floor = brentq(lambda floor: weighted_sum(shifts(floor), weights), lowest, highest, xtol=1e-9)
    return shifts(floor)
