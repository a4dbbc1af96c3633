"""From the vendor's scale to calibrated logits and back, and the price that a threshold implies.

A vendor's score is seldom a probability. A repair that took it for one would recalibrate it under
a fixed threshold, and select nearly everybody or nobody. So trees are grown on a calibrated scale,
decide there at the threshold's own price, and are mapped back.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from alphafair.arrays import Floats
from alphafair.core.constraint import Constraint
from alphafair.core.correction import NO_CLIP, UNCLIPPED, logit, sigmoid
from alphafair.core.guarded.newton import IDENTITY, Regression, fit_line, followed_by
from alphafair.core.sample import Sample
from alphafair.core.tree import Tree
from alphafair.metrics import inward_bounds

# The calibrated logits spread at least this much. Scores that say little would otherwise map back
# to offsets without bound.
_LEAST_SPREAD = 0.25
# A small ridge keeps the line finite where the scores separate the labels perfectly.
_SLIGHT_RIDGE = 0.1


@dataclass(frozen=True, eq=False)
class Scale:
    """``inward`` and ``outward`` are lines (slope, offset), to calibrated logits and from them.

    Attributes
    ----------
    price
        The calibrated chance above which a decision is positive.
    bounds
        The vendor's logits are clipped to these first.
    neutral
        Whether the way in and out again changes no decision, and so can be skipped.
    """

    inward: Floats
    outward: Floats
    price: float
    bounds: tuple[float, float]
    neutral: bool

    def calibrated(self, scores: Floats) -> Floats:
        logits: Floats = self.inward[0] * np.clip(logit(scores), *self.bounds) + self.inward[1]
        return logits

    def scores(self, calibrated: Floats) -> Floats:
        return sigmoid(self.outward[0] * calibrated + self.outward[1])

    @property
    def back_in(self) -> Floats:
        """The inverse of ``outward``."""
        return np.array([1 / self.outward[0], -self.outward[1] / self.outward[0]])

    def for_vendor(self, trees: Sequence[Tree], continued: bool = False) -> tuple[Tree, ...]:
        """A chain on calibrated logits, as one that takes and gives the vendor's.

        ``continued`` says that further trees will follow.
        """
        mapped = []
        for position, tree in enumerate(trees):
            own = np.column_stack([tree.alpha, tree.offset])
            inward, bounds = (self.back_in, UNCLIPPED) if position else (self.inward, self.bounds)
            alpha, offset = followed_by(followed_by(inward, own), self.outward).T
            low, high = (np.full(len(own), end) for end in bounds)
            if position or (self.neutral and len(trees) == 1 and not continued):
                same = (own == IDENTITY).all(axis=1)
                alpha[same], offset[same], low[same], high[same] = *IDENTITY, *UNCLIPPED
            mapped.append(replace(tree, alpha=alpha, offset=offset, low=low, high=high))
        return tuple(mapped)


def probability_scale(sample: Sample, clip: float | None, recalibrate: bool) -> Scale:
    """For the criteria about probabilities, whose output stays on the calibrated scale."""
    bounds, line = _bounds(sample, clip), IDENTITY
    if recalibrate:
        data = Regression(np.clip(logit(sample.scores), *bounds), sample.labels, sample.weights)
        fitted = _calibration(data)
        gain = data.binned.loss(IDENTITY) - data.binned.loss(fitted)
        repeats = 1 if sample.ids is None else np.bincount(sample.ids).take(sample.ids).mean()
        if gain > data.weight_per_row * repeats * np.log(max(data.effective_rows, 20)):
            line = fitted
    return Scale(line, IDENTITY, sample.threshold, bounds, line is IDENTITY and clip is None)


def decision_scale(
    sample: Sample,
    constraints: Sequence[Constraint],
    clip: float | None,
    costs: tuple[float, float] | None,
    at_threshold: bool = False,
) -> Scale:
    """For the criteria that close a gap. ``at_threshold`` keeps the boundary just there."""
    on_scores = any(each.rate.quantity == "score" for each in constraints)
    bounds = _bounds(sample, clip)
    logits, boundary = np.clip(logit(sample.scores), *bounds), float(logit(sample.threshold))
    seen, rows = replace(sample, columns=()).with_outcomes()
    if seen.outcomes is not None:
        line = _calibration(Regression(logits[rows], seen.outcomes, seen.weights))
    elif costs is None:
        # With no outcomes, a decision costs more to turn the further it is from the threshold.
        line = np.array([1.0, -boundary]) / (float(logits.std()) or 1.0)
    else:
        line = IDENTITY
    selected = sample.scores > sample.threshold
    cut = boundary
    if not (on_scores or at_threshold) and selected.any() and not selected.all():
        # On coarse scores the real boundary lies between the two scores around the threshold.
        below, above = logits.max(where=~selected, initial=-np.inf), logits.compress(selected).min()
        cut = (below + above) / 2
    implied = float(np.clip(line[0] * cut + line[1], -NO_CLIP, NO_CLIP))
    price = implied if costs is None else float(np.log(costs[0] / costs[1]))
    outward = np.array([1 / line[0], boundary - price / line[0]])
    # Moving the scores 0 and 1 inward changes no decision, but does change a mean score.
    exact = bounds == UNCLIPPED or (clip is None and not on_scores)
    return Scale(line, outward, float(sigmoid(price)), bounds, costs is None and exact)


def _bounds(sample: Sample, clip: float | None) -> tuple[float, float]:
    low, high = logit(np.array(inward_bounds(sample.scores, sample.threshold)))
    bound = NO_CLIP if clip is None else clip
    return float(np.clip(low, -bound, bound)), float(np.clip(high, -bound, bound))


def _calibration(data: Regression) -> Floats:
    """One logistic line from the logit to the label, fitted on the standardised logit."""
    binned = data.binned
    centre = float(np.average(binned.logits, weights=binned.weights))
    spread = float(np.sqrt(np.average((binned.logits - centre) ** 2, weights=binned.weights)))
    standardise = np.array([1.0, -centre]) / (spread if spread > 1e-9 else 1.0)
    logits = standardise[0] * binned.logits + standardise[1]
    standard = Regression(logits, binned.targets, binned.weights)
    ridge = _SLIGHT_RIDGE * data.weight_per_row / standard.weight_per_row
    line, _ = fit_line(standard, IDENTITY, ridge)
    return followed_by(standardise, np.array([max(line[0], _LEAST_SPREAD), line[1]]))
