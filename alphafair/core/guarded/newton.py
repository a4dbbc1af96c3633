"""A guarded leaf's slope and offset: a ridge logistic regression on the black box's logit."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from alphafair.arrays import Array, Floats, Ints
from alphafair.core.correction import sigmoid, softplus
from alphafair.core.sample import blocks, weighted_sum, weights_of

# The pull toward the parent's values, worth about 40 rows of evidence.
RIDGE = 10.0
# A positive slope keeps the order of the scores within a leaf.
MIN_SLOPE = 0.05
IDENTITY = np.array([1.0, 0.0])
_MAX_STEPS = 50
_CONVERGED = 1e-7
# A line is fitted to this many bins of the logit, in a leaf with several times as many rows.
_LOGIT_BINS = 2_048


@dataclass(frozen=True)
class Regression:
    """What a line is fitted to. Arrays have shape (n,).

    Attributes
    ----------
    targets
        Labels, or chances of a positive label.
    repeats
        How many rows say the same as this one, itself included, because they are one person's.
        None where rows are independent.
    """

    logits: Floats
    targets: Array
    weights: Floats | None = None
    repeats: Floats | None = None

    def take(self, rows: Ints) -> "Regression":
        weights, repeats = weights_of(self.weights, rows), weights_of(self.repeats, rows)
        return Regression(self.logits.take(rows), self.targets.take(rows), weights, repeats)

    def derivatives(self, line: Floats, block: slice = slice(None)) -> list[Floats]:
        """By row: the log-loss's gradient (α, β) and Hessian (αα, αβ, ββ) at ``line`` = (α, β)."""
        logits = self.logits[block]
        scores = sigmoid(line[0] * logits + line[1])
        gradient, curvature = scores - self.targets[block], scores * (1 - scores)
        if self.weights is not None:
            gradient *= self.weights[block]
            curvature *= self.weights[block]
        mixed = curvature * logits
        return [gradient * logits, gradient, mixed * logits, mixed, curvature]

    def loss(self, line: Floats) -> float:
        logits = line[0] * self.logits + line[1]
        return weighted_sum(softplus(logits) - logits * self.targets, self.weights)

    @cached_property
    def mass(self) -> float:
        return float(len(self.logits) if self.weights is None else self.weights.sum())

    @cached_property
    def weight_per_row(self) -> float:
        """The weight of one independent row. Losses divided by it are evidence, in nats."""
        if not self.mass or (self.weights is None and self.repeats is None):
            return 1.0
        weights = np.ones(len(self.logits)) if self.weights is None else self.weights
        repeated = weights if self.repeats is None else weights * self.repeats
        return weighted_sum(repeated, weights) / self.mass

    @property
    def effective_rows(self) -> float:
        return self.mass / self.weight_per_row

    @cached_property
    def binned(self) -> "Regression":
        """Nearly the same loss from fewer rows, so that Newton's steps need no pass over all."""
        if len(self.logits) < 4 * _LOGIT_BINS:
            return self
        least = self.logits.min()
        per_logit = (_LOGIT_BINS - 1) / max(self.logits.max() - least, 1e-9)
        sums = np.zeros((3, _LOGIT_BINS))
        for block in blocks(len(self.logits)):
            logits, targets = self.logits[block], self.targets[block]
            weights = None if self.weights is None else self.weights[block]
            bins = ((logits - least) * per_logit).astype(np.intp)
            sums[0] += np.bincount(bins, weights, _LOGIT_BINS)
            for total, values in zip(sums[1:], (logits, targets), strict=True):
                weighted = values if weights is None else values * weights
                total += np.bincount(bins, weighted, _LOGIT_BINS)
        mass, logits, targets = sums[:, sums[0] > 0]
        return Regression(logits / mass, targets / mass, mass)


def repeats_of(ids: Ints, residuals: Floats) -> Floats | None:
    """1 + ρ·(m − 1) for a person with m rows, where ρ is how alike one person's residuals are."""
    counts = np.bincount(ids)
    pairs = float((counts * (counts - 1.0)).sum())
    own = weighted_sum(residuals, residuals)
    if not pairs or not own:
        return None
    shared = float(np.square(np.bincount(ids, residuals)).sum()) - own
    likeness = min(max(shared / pairs / (own / len(ids)), 0.0), 1.0)
    return np.asarray(1 + likeness * (counts.take(ids) - 1.0))


def second_order_gain(sums: Floats, ridge: float) -> Floats:
    """The fall in loss that one Newton step predicts, ½ gᵀ(H + λI)⁻¹g, from the five sums."""
    g_slope, g_offset, h_slope, h_mixed, h_offset = sums
    h_slope, h_offset = h_slope + ridge, h_offset + ridge
    numerator = g_slope**2 * h_offset - 2 * g_slope * g_offset * h_mixed + g_offset**2 * h_slope
    result: Floats = numerator / (2 * (h_slope * h_offset - h_mixed**2))
    return result


def fit_line(data: Regression, parent: Floats, ridge: float = RIDGE) -> tuple[Floats, float]:
    """Minimise the log-loss plus a ridge toward ``parent``. Return (α, β) and the fall."""
    ridge *= data.weight_per_row
    data, line, least = data.binned, parent, MIN_SLOPE
    initial = objective = data.loss(line)
    for _ in range(_MAX_STEPS):
        sums = np.sum(data.derivatives(line), axis=1)
        gradient = sums[:2] + ridge * (line - parent)
        step = _newton_step(gradient, sums[2] + ridge, sums[3], sums[4] + ridge, least - line[0])
        predicted = -float(gradient[0] * step[0] + gradient[1] * step[1]) / 2
        if np.abs(step).max() ** 2 < _CONVERGED:
            # Convergence is quadratic, so this last step needs no pass to check it.
            return line + step, initial - objective + predicted
        for _ in range(_MAX_STEPS):
            trial = line + step
            reached = data.loss(trial) + ridge / 2 * float(np.square(trial - parent).sum())
            if reached <= objective:
                line, objective = trial, reached
                break
            step = step / 2
    return line, initial - objective


def _newton_step(
    gradient: Floats, h_slope: float, h_mixed: float, h_offset: float, least: float
) -> Floats:
    """The minimum of the quadratic model, where α may change by no less than ``least``."""
    free = (h_mixed * gradient[1] - h_offset * gradient[0]) / (h_slope * h_offset - h_mixed**2)
    slope_step = max(free, least)
    return np.array([slope_step, -(gradient[1] + h_mixed * slope_step) / h_offset])


def followed_by(first: Floats, second: Floats) -> Floats:
    """One line that does what two do in turn. The last axis holds α and β."""
    slope = second[..., 0]
    return np.stack([slope * first[..., 0], slope * first[..., 1] + second[..., 1]], axis=-1)
