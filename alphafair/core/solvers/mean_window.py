"""A slope and an offset for each group that bring the groups' mean scores into one window.

An offset alone would do it, but lifts a group's high scores as much as its low ones. Flattening
the group as it rises reaches the same mean with less log-loss and fewer changed decisions.
"""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import brentq

from alphafair.arrays import Bools, Floats
from alphafair.core.correction import added_loss, logit, sigmoid
from alphafair.core.rows import blocks
from alphafair.core.weights import weighted_sum

SLOPES = 2 ** (np.arange(-14, 4) / 6)
_WINDOWS = 33
_CELLS_PER_LOGIT, _LAST_CELL = 4, 100
_BISECTIONS = 20
_EDGE = 1e-15


class MeanCurve:
    """One group's mean score, and what it costs to move it.

    The search runs on a coarse histogram of the logits; only the final offset uses every row.
    """

    def __init__(self, logits: Floats, counted: Bools | None, weights: Floats | None) -> None:
        mass = np.ones(len(logits)) if weights is None else weights
        counted_mass = mass if counted is None else mass * counted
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
        # On the logit scale the mean is nearly linear in the offset, so few steps are needed.
        goal = float(logit(mean))
        bracket = goal - slope * self._logits.max() - 1, goal - slope * self._logits.min() + 1
        return float(brentq(lambda b: logit(self._mean(slope, b)) - goal, *bracket, xtol=1e-11))


def mean_lines(curves: Sequence[MeanCurve], tolerance: float) -> Floats:
    """Each group's slope and offset, of shape (groups, 2), for the cheapest window."""
    lines = np.tile([1.0, 0.0], (len(curves), 1))
    before = np.array([curve.unchanged for curve in curves])
    if np.ptp(before) <= tolerance + 1e-12:
        return lines
    width = max(tolerance - 1e-9, 0.0)  # so that rounding never takes the gap past it
    floors = np.linspace(before.min(), before.max() - width, _WINDOWS)
    means = np.clip(before[:, None], floors, floors + width)
    costs = np.array([curve.costs(goals) for curve, goals in zip(curves, means, strict=True)])
    moved = np.abs(means - before[:, None]) > 1e-12
    window = np.argmin((costs.min(axis=2) * moved).sum(axis=0))
    for group in np.flatnonzero(moved[:, window]).tolist():
        slope = SLOPES[np.argmin(costs[group, window])]
        lines[group] = slope, curves[group].shift_to(means[group, window], slope)
    return lines
