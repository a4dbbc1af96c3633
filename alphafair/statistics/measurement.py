"""Audit one set of scores: each group's rates and calibration, and the gaps between groups."""

from dataclasses import dataclass

import numpy as np

from alphafair.arrays import Bools, Floats, Ints
from alphafair.metrics import auc, ratio, row_losses
from alphafair.statistics.gaps import Gap, gap_interval
from alphafair.statistics.means import Estimate, Means, overall_mean
from alphafair.statistics.people import GAP_NAMES, People
from alphafair.statistics.tail import cvar_interval

# A rate from fewer effective rows is known to no better than about ±0.2.
FEW_ROWS = 30
CALIBRATION_BINS = 10


@dataclass(frozen=True)
class Calibration:
    """``scores``, ``outcomes`` and ``rows`` are (groups, bins), for equal bands of the score.

    Attributes
    ----------
    excess : each group's mean of score minus label.
    error : the mean distance, over a group's bins, between score and outcome (ECE).
    """

    excess: Means
    error: Floats
    scores: Floats
    outcomes: Floats
    rows: Ints


@dataclass(frozen=True)
class Audit:
    """Arrays and `Means` have an entry for each group; dictionaries one for each of `GAP_NAMES`."""

    rows: Ints
    positives: Ints
    shares: Floats
    base_rate: Means
    effective_rows: dict[str, Floats]
    rates: dict[str, Means]
    losses: Floats
    calibration: Calibration
    gaps: dict[str, Gap]
    cvar: Estimate
    error: Estimate
    log_loss: float
    auc: float

    def small(self, gap: str) -> Bools:
        """The groups whose rate is defined, but rests on too few rows to say much."""
        return self.rates[gap].defined & (self.effective_rows[gap].round(6) < FEW_ROWS)

    def gap_without_small(self, gap: str) -> Gap | None:
        """One tiny group can widen an interval to all of [0, 1], and hide what the rest show."""
        small = self.small(gap)
        rest = gap_interval(self.rates[gap].of(~small))
        return rest if small.any() and rest.defined else None

    def headline(self, criterion: str) -> Estimate:
        return self.cvar if criterion == "cvar" else self.gaps[criterion]


def measure(people: People, scores: Floats) -> Audit:
    rates = {gap: people.means(people.compared(gap, scores), gap) for gap in GAP_NAMES}
    losses = row_losses(people.labels, scores)
    mistakes = np.abs(people.decisions(scores) - people.labels)
    return Audit(
        rows=people.rows,
        positives=np.bincount(people.groups[people.labels == 1], minlength=people.n_groups),
        shares=people.shares,
        base_rate=people.means(people.labels),
        # From the weights alone, so that the same groups are small before and after a repair.
        effective_rows={gap: people.means(np.zeros(len(scores)), gap).size for gap in GAP_NAMES},
        rates=rates,
        losses=people.means(losses).value,
        calibration=_calibration(people, scores),
        gaps={gap: gap_interval(means) for gap, means in rates.items()},
        cvar=cvar_interval(people, scores),
        error=overall_mean(mistakes, people.weights, (0.0, 1.0)),
        log_loss=float(np.average(losses, weights=people.weights)),
        auc=auc(people.labels, scores, people.weights),
    )


def _calibration(people: People, scores: Floats) -> Calibration:
    # The nudge keeps a score of 0.7 in the same bin when it arrives as float32.
    bins = np.minimum((scores * CALIBRATION_BINS + 1e-6).astype(np.intp), CALIBRATION_BINS - 1)
    cells = people.groups * CALIBRATION_BINS + bins

    def total(terms: Floats) -> Floats:
        sums = np.bincount(cells, terms, people.n_groups * CALIBRATION_BINS)
        return sums.astype(np.float64).reshape(-1, CALIBRATION_BINS)

    mass = total(people.weights)
    predicted, observed = total(people.weights * scores), total(people.weights * people.labels)
    return Calibration(
        excess=people.means(scores - people.labels, bounds=(-1.0, 1.0)),
        error=ratio(np.abs(predicted - observed).sum(axis=1), mass.sum(axis=1)),
        scores=ratio(predicted, mass),
        outcomes=ratio(observed, mass),
        rows=total(np.sign(people.weights)).astype(np.intp),
    )
