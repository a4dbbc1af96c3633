"""A guarded leaf's slope and offset: a ridge logistic regression on the black box's logit."""

from dataclasses import dataclass

import numpy as np

from alphafair.arrays import Bools, Floats
from alphafair.core.correction import sigmoid, softplus
from alphafair.core.rows import blocks
from alphafair.core.weights import weighted_sum

# The pull toward the parent's values, worth about 40 rows of evidence.
RIDGE = 10.0
# A positive slope keeps the order of the scores within a leaf.
MIN_SLOPE = 0.05
_MAX_STEPS = 50
_CONVERGED = 1e-7


@dataclass(frozen=True)
class LeafRows:
    """A leaf's own copy of the black box's logits, the labels and the weights."""

    logits: Floats
    labels: Bools
    weights: Floats | None

    def derivatives(self, line: Floats, block: slice) -> list[Floats]:
        """By row: the log-loss's gradient (α, β) and Hessian (αα, αβ, ββ) at ``line`` = (α, β)."""
        logits = self.logits[block]
        scores = sigmoid(line[0] * logits + line[1])
        gradient, curvature = scores - self.labels[block], scores * (1 - scores)
        if self.weights is not None:
            gradient *= self.weights[block]
            curvature *= self.weights[block]
        mixed = curvature * logits
        return [gradient * logits, gradient, mixed * logits, mixed, curvature]

    def derivative_sums(self, line: Floats) -> Floats:
        sums = np.zeros(5)
        for block in blocks(len(self.logits)):
            sums += [values.sum() for values in self.derivatives(line, block)]
        return sums

    def loss(self, line: Floats) -> float:
        total = 0.0
        for block in blocks(len(self.logits)):
            logits = line[0] * self.logits[block] + line[1]
            weights = None if self.weights is None else self.weights[block]
            total += weighted_sum(softplus(logits) - logits * self.labels[block], weights)
        return total

    def weight_per_row(self) -> float:
        """Σw² / Σw. Dividing the weights by it makes them sum to the effective sample size."""
        if self.weights is None:
            return 1.0
        return weighted_sum(self.weights, self.weights) / float(self.weights.sum())


def second_order_gain(sums: Floats, ridge: float) -> Floats:
    """The fall in loss that one Newton step predicts, ½ gᵀ(H + λI)⁻¹g, from the five sums."""
    g_slope, g_offset, h_slope, h_mixed, h_offset = sums
    h_slope, h_offset = h_slope + ridge, h_offset + ridge
    numerator = g_slope**2 * h_offset - 2 * g_slope * g_offset * h_mixed + g_offset**2 * h_slope
    result: Floats = numerator / (2 * (h_slope * h_offset - h_mixed**2))
    return result


def fit_line(rows: LeafRows, parent: Floats) -> tuple[Floats, float]:
    """Minimise the log-loss plus a ridge toward ``parent``. Return (α, β) and the fall."""
    ridge = RIDGE * rows.weight_per_row()
    line = parent
    initial = objective = rows.loss(line)
    for _ in range(_MAX_STEPS):
        sums = rows.derivative_sums(line)
        gradient = sums[:2] + ridge * (line - parent)
        step = _newton_step(gradient, sums[2] + ridge, sums[3], sums[4] + ridge, line[0])
        predicted = -float(gradient[0] * step[0] + gradient[1] * step[1]) / 2
        if np.abs(step).max() ** 2 < _CONVERGED:
            # Convergence is quadratic, so this last step needs no pass to check it.
            return line + step, initial - objective + predicted
        for _ in range(_MAX_STEPS):
            trial = line + step
            reached = rows.loss(trial) + ridge / 2 * float(np.square(trial - parent).sum())
            if reached <= objective:
                line, objective = trial, reached
                break
            step = step / 2
    return line, initial - objective


def _newton_step(
    gradient: Floats, h_slope: float, h_mixed: float, h_offset: float, slope: float
) -> Floats:
    """The minimum of the quadratic model, subject to α ≥ MIN_SLOPE."""
    free = (h_mixed * gradient[1] - h_offset * gradient[0]) / (h_slope * h_offset - h_mixed**2)
    slope_step = max(free, MIN_SLOPE - slope)
    return np.array([slope_step, -(gradient[1] + h_mixed * slope_step) / h_offset])
