"""Measure one set of scores on one attribute: each group's rates, and the gaps between groups."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from alphafair.arrays import Bools, Floats, Ints
from alphafair.core.sample import Sample
from alphafair.metrics import auc
from alphafair.rates import MEAN_SCORE, STANDARD_RATES, Rate
from alphafair.statistics.calibration import Reliability, find_reliability
from alphafair.statistics.gaps import Disparity, gap_interval
from alphafair.statistics.means import Estimate, Means, means_by_group, overall_mean, row_weights
from alphafair.statistics.tail import BETA, cvar_interval, group_shares, log_losses

# A rate from fewer effective rows is known to no better than about ±0.2.
FEW_ROWS = 30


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
    rows, selected : all the rows and those with a positive decision, whatever their weights.
    ungrouped : the rows that are in no group, and count only toward figures over all the rows.
    effective_rows : by the rows that count ("all", "positives" or "negatives"), allowing for
        weights and for the rows of one person.
    rates, gaps : only the rates that these rows can give.
    volume : the share of all the rows that get a positive decision.
    above_median : the share that scores above the median of all the rows; None without scores.
    """

    rows: Ints
    selected: Ints
    ungrouped: int
    shares: Floats
    effective_rows: dict[str, Floats]
    rates: dict[Rate, Means]
    gaps: dict[Rate, Disparity]
    volume: Means
    above_median: Means | None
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
    repaired: Floats | None = None,
    decisions: Bools | None = None,
    scored: bool = True,
    beta: float = BETA,
) -> Measurement:
    """Measure the sample's scores, leaving out whatever its rows cannot give.

    Parameters
    ----------
    repaired
        Scores to measure in place of the sample's own.
    decisions
        Those actually made, where they are not the scores above the threshold.
    scored
        False if there are only ``decisions``. The sample's scores are then not read.
    """
    original, labels = sample, sample.outcomes
    if repaired is not None:
        sample = replace(sample, scores=repaired)
    decided = sample.scores > sample.threshold if decisions is None else decisions
    # Figures over all the rows count those whose group is unknown, and the groups' figures do not.
    rows = slice(None) if sample.groups.min() >= 0 else np.flatnonzero(sample.groups >= 0)
    known = _taken(sample, rows)
    means = {}
    for rate in rates:
        of_scores = rate.quantity == "score"
        if (scored or not of_scores) and (labels is not None or not rate.needs_labels):
            values = sample.scores if of_scores else rate.values(decided, labels, 0.5).astype(bool)
            means[rate] = means_by_group(known, values[rows], rate)
    shares, accuracy, quality, above_median = group_shares(known), None, None, None
    if labels is not None:
        accuracy = Accuracy(
            _count(known, known.labels),
            means_by_group(known, known.labels),
            overall_mean(sample, decided != labels).estimates()[0],
        )
    if accuracy and scored:
        losses = log_losses(original, sample.scores)
        by_group = means_by_group(known, losses[rows])
        quality = ScoreQuality(
            losses=by_group.value,
            calibration=find_reliability(known, accuracy.base_rate, means[MEAN_SCORE]),
            beta=beta,
            cvar=cvar_interval(by_group, shares, beta),
            log_loss=overall_mean(sample, losses, (0.0, float(losses.max()))).estimates()[0],
            auc=auc(
                sample.labels,
                sample.scores,
                None if sample.weights is None else row_weights(sample),
            ),
        )
    if scored:
        above_median = means_by_group(known, known.scores > _median(sample))
    zeros = np.zeros(len(known.groups), dtype=bool)
    counted = {"all": None} | {rate.among: rate for rate in means}
    return Measurement(
        rows=np.bincount(known.groups, minlength=known.n_groups),
        selected=_count(known, decided[rows]),
        ungrouped=len(sample.groups) - len(known.groups),
        shares=shares,
        # Free of the scores, so that the same groups are small before and after a repair.
        effective_rows={
            among: means_by_group(known, zeros, rate).size for among, rate in counted.items()
        },
        rates=means,
        gaps={rate: gap_interval(each) for rate, each in means.items()},
        volume=overall_mean(sample, decided),
        above_median=above_median,
        accuracy=accuracy,
        quality=quality,
    )


def _count(sample: Sample, marked: Bools) -> Ints:
    return np.bincount(sample.groups.compress(marked), minlength=sample.n_groups)


def _taken(sample: Sample, rows: Ints | slice) -> Sample:
    names = ("outcomes", "scores", "groups", "weights", "ids")
    arrays = {name: each[rows] for name in names if (each := getattr(sample, name)) is not None}
    return replace(sample, **arrays)


def _median(sample: Sample) -> float:
    """The lower of two middle scores. The same rows lie above it as above their midpoint."""
    return float(np.quantile(sample.scores, 0.5, weights=sample.weights, method="inverted_cdf"))
