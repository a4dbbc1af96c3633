"""Measure one set of scores on one attribute: each group's rates, and the gaps between groups."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from alphafair.arrays import Bools, Floats, Ints
from alphafair.core.sample import Sample
from alphafair.metrics import auc, ratio, row_losses
from alphafair.rates import STANDARD_RATES, Rate
from alphafair.statistics.gaps import Disparity, gap_interval
from alphafair.statistics.means import Estimate, Means, means_by_group, overall_mean, row_weights
from alphafair.statistics.tail import BETA, cvar_interval, group_shares

# A rate from fewer effective rows is known to no better than about ±0.2.
FEW_ROWS = 30
CALIBRATION_BINS = 10


@dataclass(frozen=True)
class Reliability:
    """How well each group's scores match its outcomes.

    Attributes
    ----------
    excess : each group's mean of score minus label.
    error : the mean distance, over a group's bins, between score and outcome (ECE).
    scores, outcomes, rows : of shape (groups, bins), for equal bands of the score.
    """

    excess: Means
    error: Floats
    scores: Floats
    outcomes: Floats
    rows: Ints


@dataclass(frozen=True)
class Accuracy:
    """What needs the labels. ``error`` is the share of wrong decisions among all the rows."""

    positives: Ints
    base_rate: Means
    error: Estimate


@dataclass(frozen=True)
class ScoreQuality:
    """What needs both labels and scores. CVaR's tail is the worst 1 − ``beta`` of the rows."""

    losses: Floats
    calibration: Reliability
    beta: float
    cvar: Estimate
    log_loss: Estimate
    auc: float


@dataclass(frozen=True)
class Measurement:
    """Arrays and `Means` have an entry for each group.

    Attributes
    ----------
    effective_rows : by the rows that count ("all", "positives" or "negatives"), allowing for
        weights and for the rows of one person.
    rates, gaps : only the rates that these rows can give.
    volume : the share of all the rows that get a positive decision.
    """

    rows: Ints
    shares: Floats
    effective_rows: dict[str, Floats]
    rates: dict[Rate, Means]
    gaps: dict[Rate, Disparity]
    volume: Means
    accuracy: Accuracy | None
    quality: ScoreQuality | None

    def small(self, rate: Rate) -> Bools:
        """The groups whose rate is defined, but rests on too few rows to say much."""
        return self.rates[rate].defined & (self.effective_rows[rate.among].round(6) < FEW_ROWS)

    def large(self, rate: Rate) -> Bools | None:
        """The groups that are not small, if there are two or more and some other group is.

        One tiny group can widen an interval to all of [0, 1], and hide what the rest show.
        """
        small = self.small(rate)
        rest = self.rates[rate].defined & ~small
        return rest if small.any() and rest.sum() > 1 else None

    def gap_without_small(self, rate: Rate) -> Disparity | None:
        large = self.large(rate)
        return None if large is None else gap_interval(self.rates[rate].of(large))


def measure(
    sample: Sample,
    rates: Iterable[Rate] = STANDARD_RATES,
    *,
    decisions: Bools | None = None,
    scored: bool = True,
    beta: float = BETA,
) -> Measurement:
    """Measure the sample's scores, leaving out whatever its rows cannot give.

    Parameters
    ----------
    decisions
        Those actually made, where they are not the scores above the threshold.
    scored
        False if there are only ``decisions``. The sample's scores are then not read.
    """
    labels = sample.outcomes
    decided = (sample.scores > sample.threshold if decisions is None else decisions).astype(float)
    means = {}
    for rate in rates:
        of_scores = rate.quantity == "score"
        if (scored or not of_scores) and (labels is not None or not rate.needs_labels):
            values = rate.values(sample.scores if of_scores else decided, labels, 0.5)
            means[rate] = means_by_group(sample, values, rate)
    accuracy = None
    if labels is not None:
        accuracy = Accuracy(
            np.bincount(sample.groups[labels], minlength=sample.n_groups),
            means_by_group(sample, labels.astype(float)),
            overall_mean(sample, np.abs(decided - labels)).estimates()[0],
        )
    shares, zeros = group_shares(sample), np.zeros(len(decided))
    counted = {"all": None} | {rate.among: rate for rate in means}
    return Measurement(
        rows=np.bincount(sample.groups, minlength=sample.n_groups),
        shares=shares,
        # Free of the scores, so that the same groups are small before and after a repair.
        effective_rows={
            among: means_by_group(sample, zeros, rate).size for among, rate in counted.items()
        },
        rates=means,
        gaps={rate: gap_interval(each) for rate, each in means.items()},
        volume=overall_mean(sample, decided),
        accuracy=accuracy,
        quality=_quality(sample, shares, beta) if accuracy and scored else None,
    )


def _quality(sample: Sample, shares: Floats, beta: float) -> ScoreQuality:
    losses = row_losses(sample.labels, sample.scores)
    by_group = means_by_group(sample, losses)
    return ScoreQuality(
        losses=by_group.value,
        calibration=_reliability(sample),
        beta=beta,
        cvar=cvar_interval(by_group, shares, beta),
        log_loss=overall_mean(sample, losses, (0.0, float(losses.max()))).estimates()[0],
        auc=auc(sample.labels, sample.scores, row_weights(sample)),
    )


def _reliability(sample: Sample) -> Reliability:
    scores, weights = sample.scores, row_weights(sample)
    # The nudge keeps a score of 0.7 in the same bin when it arrives as float32.
    bins = np.minimum((scores * CALIBRATION_BINS + 1e-6).astype(np.intp), CALIBRATION_BINS - 1)
    cells = sample.groups.astype(np.intp) * CALIBRATION_BINS + bins

    def total(terms: Floats) -> Floats:
        sums = np.bincount(cells, terms, sample.n_groups * CALIBRATION_BINS)
        return sums.astype(np.float64).reshape(-1, CALIBRATION_BINS)

    mass = total(weights)
    predicted, observed = total(weights * scores), total(weights * sample.labels)
    return Reliability(
        excess=means_by_group(sample, scores - sample.labels, bounds=(-1.0, 1.0)),
        error=ratio(np.abs(predicted - observed).sum(axis=1), mass.sum(axis=1)),
        scores=ratio(predicted, mass),
        outcomes=ratio(observed, mass),
        rows=total(np.sign(weights)).astype(np.intp),
    )
