"""How well each group's scores match its outcomes."""

from dataclasses import dataclass, replace

import numpy as np

from alphafair.arrays import Floats, Ints
from alphafair.core.sample import Sample
from alphafair.metrics import CALIBRATION_BINS, ratio
from alphafair.statistics.means import UNDEFINED, Estimate, Means, means_by_group


@dataclass(frozen=True)
class Reliability:
    """Each group's calibration.

    Attributes
    ----------
    excess : the mean of score minus label.
    observed_over_expected : the base rate over the mean score.
    errors : the mean distance, over a group's bins, between score and outcome (ECE).
    scores, outcomes, rows : of shape (groups, bins), for equal bands of the score.
    """

    excess: Means
    observed_over_expected: list[Estimate]
    errors: list[Estimate]
    scores: Floats
    outcomes: Floats
    rows: Ints

    @property
    def error(self) -> Floats:
        return np.array([each.value for each in self.errors])


def find_reliability(sample: Sample, base_rate: Means, mean_score: Means) -> Reliability:
    scores, weights = sample.scores, sample.weights
    # The nudge keeps a score of 0.7 in the same bin when it arrives as float32.
    bins = np.minimum((scores * CALIBRATION_BINS + 1e-6).astype(np.intp), CALIBRATION_BINS - 1)
    cells = np.multiply(sample.groups, CALIBRATION_BINS, dtype=np.intp) + bins

    def total(terms: Floats | None) -> Floats:
        sums = np.bincount(cells, terms, sample.n_groups * CALIBRATION_BINS)
        return sums.astype(np.float64).reshape(-1, CALIBRATION_BINS)

    mass = total(weights)
    predicted, observed = (
        ratio(total(each if weights is None else each * weights), mass)
        for each in (scores, sample.labels.astype(np.float64))
    )
    excess = means_by_group(sample, scores - sample.labels, bounds=(-1.0, 1.0))
    return Reliability(
        excess,
        _observed_over_expected(base_rate, mean_score, excess),
        _errors(predicted, observed, ratio(mass, mass.sum(axis=1, keepdims=True)), excess),
        predicted,
        observed,
        (mass if weights is None else total(np.sign(weights))).astype(np.intp),
    )


def _observed_over_expected(observed: Means, expected: Means, excess: Means) -> list[Estimate]:
    """For a ratio R, the noise is that of label − R × score, skewed as the base rate's is."""
    value = ratio(observed.value, expected.value)
    variance = (1 - value) * (observed.variance - value * expected.variance)
    variance = np.clip(variance + value * excess.variance, 0, observed.variance)
    noise = replace(observed, variance=variance, size=np.minimum(observed.size, excess.size))
    below, above = (ratio(margin, expected.value) for margin in noise.margins(noise.z))
    ends = np.transpose([value, value - below, value + above])
    return [Estimate(*each) for each in ends.tolist()]


def _errors(predicted: Floats, observed: Floats, shares: Floats, excess: Means) -> list[Estimate]:
    """Noise in any bin adds to the error, so the lower limit takes off all that it could add."""
    found = []
    for group, size in enumerate(excess.size.tolist()):
        used = shares[group] > 0
        if not size:
            found.append(UNDEFINED)
            continue
        score, outcome, share = (each[group, used] for each in (predicted, observed, shares))
        value = float(share @ np.abs(score - outcome))
        variances = share * np.maximum(score * (1 - score), outcome * (1 - outcome)) / size
        # The last term is for outcomes so rare that none was seen.
        margin = excess.z * float(np.sqrt(variances.sum())) + 1 / size
        bias = float(np.sqrt(2 / np.pi * variances).sum())
        found.append(Estimate(value, max(value - bias - margin, 0.0), min(value + margin, 1.0)))
    return found
