"""Statistical parity: the gap in mean scores."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from alphafair.arrays import Floats, Ints
from alphafair.core.correction import clip_scores
from alphafair.core.criterion import Targets
from alphafair.core.sample import Sample
from alphafair.core.weights import weights_of
from alphafair.criteria.gaps import ReferenceGap
from alphafair.errors import require_choice
from alphafair.rates import MEAN_SCORE, POSITIVES_SCORE, Rate


def transport(
    scores: Floats,
    reference: Floats,
    weights: Floats | None = None,
    reference_weights: Floats | None = None,
) -> Floats:
    """For each score, the mean of the reference's quantiles over the ranks that it occupies."""
    _, position, ranks = _distribution(scores, weights)
    values, _, reference_ranks = _distribution(reference, reference_weights)
    integral = np.r_[0.0, np.cumsum(values * np.diff(reference_ranks))]
    covered = np.diff(np.interp(ranks, reference_ranks, integral))
    means = covered / np.maximum(np.diff(ranks), 1e-300)
    result: Floats = np.clip(means, values[0], values[-1])[position]
    return result


def _distribution(scores: Floats, weights: Floats | None) -> tuple[Floats, Ints, Floats]:
    """The distinct scores, each row's position among them, and the cumulative shares from 0."""
    values, position = np.unique(scores, return_inverse=True)
    mass = np.r_[0.0, np.cumsum(np.bincount(position, weights))]
    return values, position, mass / mass[-1]


@dataclass(frozen=True)
class StatisticalParity(ReferenceGap):
    """The gap in mean scores, which is not the gap in decisions (see SelectionRate).

    Parameters
    ----------
    tolerance : float, optional
        The gap allowed. By default 0.01 for the paper's scorings, and 0.02 for guarded.
    direction, early_stop
        As for :class:`EqualOpportunity`.
    target : {"constant", "transport"}
        What the paper's scorings fit: the reference group's mean score, or its quantiles.
    positives_only : bool
        Compare the positive rows alone: the paper's score-based form of equal opportunity.
    """

    name = "sp"
    paper_tolerance: ClassVar[float] = 0.01

    target: str = "constant"
    positives_only: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        require_choice("target", self.target, ("constant", "transport"))

    @property
    def rate(self) -> Rate:  # type: ignore[override]
        return POSITIVES_SCORE if self.positives_only else MEAN_SCORE

    def targets(self, sample: Sample, clip: float, start: Floats) -> Targets:
        reference = self.reference(start)
        if self.target == "constant":
            return lambda rows: np.full(len(rows), start[reference])
        members = sample.groups == reference
        best = np.flatnonzero(members & sample.labels if self.positives_only else members)
        scores, weights = clip_scores(sample.scores, clip), sample.weights
        return lambda rows: transport(
            scores[rows], scores[best], weights_of(weights, rows), weights_of(weights, best)
        )
