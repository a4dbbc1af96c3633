"""Fairness and accuracy of scores, on plain arrays. An undefined value is NaN."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from alphafair.arrays import Array, Floats, Ints
from alphafair.rates import POSITIVES_SCORE, STANDARD_RATES, Rate, favourable_rate

# The rates whose gaps are always measured.
MEASURED_RATES = (*STANDARD_RATES, POSITIVES_SCORE)
CALIBRATION_BINS = 10
# CVaR's tail is the worst 1 − β of the rows.
BETA = 0.9
# As in scikit-learn's log_loss, so that a certain and wrong score has a finite loss.
_EPSILON = float(np.finfo(np.float64).eps)


def _cross_entropy(target: Array, scores: Floats) -> Floats:
    scores = np.clip(scores, _EPSILON, 1 - _EPSILON)
    return np.asarray(-(target * np.log(scores) + (1.0 - target) * np.log(1 - scores)))


def ratio(sums: Floats, weights: Floats) -> Floats:
    """Means from sums, with NaN where there is no weight."""
    means = np.full(np.shape(sums), np.nan)
    np.divide(sums, weights, out=means, where=weights > 0)
    return means


def inward_bounds(scores: Floats, threshold: float) -> tuple[float, float]:
    """Where the scores 0 and 1 belong: half a step inward, since decile 1 is no certainty.

    A step reaches to the nearest other score. An end that no score is at stays, and none moves
    more than halfway to the threshold.
    """
    low, high = 0.0, 1.0
    if scores.min(initial=1.0) == 0:
        low = float(scores.min(where=scores > 0, initial=threshold)) / 2
    if scores.max(initial=0.0) == 1:
        high = (1 + float(scores.max(where=scores < 1, initial=threshold))) / 2
    return low, high


def row_losses(labels: Array, scores: Floats, ends: tuple[float, float] | None = None) -> Floats:
    """Each row's log-loss. Scores of 0 and 1 count as ``ends``, by default `inward_bounds`."""
    low, high = ends or inward_bounds(scores, 0.5)
    if low > 0 or high < 1:
        scores = np.select([scores == 0, scores == 1], [low, high], scores)
    return _cross_entropy(labels, scores)


def group_means(
    values: Array, groups: Ints, n_groups: int, weights: Floats | None = None
) -> Floats:
    sums = np.bincount(groups, values if weights is None else values * weights, n_groups)
    totals = np.bincount(groups, weights, n_groups)
    return ratio(sums.astype(np.float64), totals.astype(np.float64))


def gap(rates: Floats) -> float:
    """The highest minus the lowest of the defined rates; undefined with fewer than two."""
    defined = rates[~np.isnan(rates)]
    return float(np.ptp(defined)) if len(defined) > 1 else np.nan


def lowest_over_highest(rates: Floats) -> float:
    """The lowest of the defined rates over the highest; 1 if all are 0."""
    if np.isnan(gap(rates)):
        return np.nan
    highest = float(np.nanmax(rates))
    return float(np.nanmin(rates)) / highest if highest else 1.0


def tail_weights(losses: Floats, shares: Floats, beta: float) -> Floats:
    """Each group's weight in CVaR: worst first, each takes share / (1 − β) until 1 is used.

    The groups are along the last axis of ``losses``.
    """
    order = np.argsort(-losses, kind="stable")
    used = np.minimum(np.cumsum(shares[order], axis=-1) / (1 - beta), 1.0)
    weights = np.empty(losses.shape)
    np.put_along_axis(weights, order, np.diff(used, prepend=0.0), axis=-1)
    return weights


def cvar(losses: Floats, shares: Floats, beta: float = BETA) -> float:
    """min over ρ of ρ + Σ share · max(0, loss − ρ) / (1 − β)."""
    present = shares > 0
    if not present.any():
        return np.nan
    return float((tail_weights(losses[present], shares[present], beta) * losses[present]).sum())


def auc(labels: Array, scores: Floats, weights: Floats | None = None) -> float:
    """The chance that a positive row outscores a negative one, a tie counting half."""
    sides = labels == 0, labels != 0
    negatives, positives = (np.sort(scores.compress(rows)) for rows in sides)
    below, not_above = negatives.searchsorted(positives), negatives.searchsorted(positives, "right")
    if weights is None:
        wins, pairs = below.sum() + not_above.sum(), len(negatives) * len(positives)
    else:
        weights = weights / (weights.max(initial=0) or 1.0)
        against, mass = (weights.compress(at).take(scores.compress(at).argsort()) for at in sides)
        up_to, pairs = np.r_[0.0, np.cumsum(against)], mass.sum() * against.sum()
        wins = (mass * (up_to.take(below) + up_to.take(not_above))).sum()
    return float(wins / 2 / pairs) if pairs > 0 else np.nan


def calibration_cells(scores: Floats, groups: Ints) -> Ints:
    """Each row's place in a flat table of groups by ten score bins of equal width."""
    # The nudge keeps a score of 0.7 in the same bin when it arrives as float32.
    bins = np.minimum((scores * CALIBRATION_BINS + 1e-6).astype(np.intp), CALIBRATION_BINS - 1)
    return np.asarray(groups.astype(np.intp) * CALIBRATION_BINS + bins)


def calibration_errors(
    labels: Array, scores: Floats, groups: Ints, n_groups: int, weights: Floats | None = None
) -> Floats:
    """Each group's mean distance between score and outcome rate, over the bins (ECE)."""
    excess = scores - labels if weights is None else (scores - labels) * weights
    cells = calibration_cells(scores, groups)
    sums = np.bincount(cells, excess, n_groups * CALIBRATION_BINS).reshape(n_groups, -1)
    return ratio(np.abs(sums).sum(axis=1), np.bincount(groups, weights, n_groups).astype(float))


class RunningMetrics:
    """Every metric of one set of rows, updated from only the rows whose score changed.

    Parameters
    ----------
    labels, groups : arrays of shape (n,)
        Outcomes of 0 or 1, and groups from 0 to ``n_groups`` − 1.
    reference : array of shape (n,), optional
        The scores that ``kl`` measures the distance from.
    beta : float
        CVaR's tail is the worst 1 − ``beta`` of the rows.
    threshold : float, or array of shape (n,)
        A score above it is a positive decision.
    randomised : bool
        Whether a score is the chance of a positive decision. Rates are then expectations.
    rates : sequence of Rate
        More rates whose gaps are wanted, each under its name.
    adverse : bool
        Whether ``impact_ratio`` takes a negative decision as the favourable one.
    """

    def __init__(
        self,
        labels: Array,
        groups: Ints,
        n_groups: int,
        *,
        reference: Floats | None = None,
        weights: Floats | None = None,
        beta: float = BETA,
        threshold: float | Floats = 0.5,
        randomised: bool = False,
        rates: Sequence[Rate] = (),
        adverse: bool = False,
    ) -> None:
        self._groups, self._favourable = groups, favourable_rate(adverse)
        self._rates = (*MEASURED_RATES, *rates)
        self._labels = np.asarray(labels, dtype=np.float64)
        self._reference, self._weights = reference, weights
        self._beta, self._randomised = beta, randomised
        self._threshold = np.broadcast_to(threshold, len(groups))
        # Sums are kept by cell, a cell being a group's negative or positive rows.
        self._cells = 2 * groups.astype(np.intp) + self._labels.astype(np.intp)
        self._mass = np.bincount(self._cells, weights, 2 * n_groups).reshape(-1, 2).astype(float)
        self._ends: tuple[float, float] | None = None
        self._terms = np.zeros((4, len(groups)))
        self._sums = np.zeros((4, 2 * n_groups))
        self._reference_entropy = (
            np.nan if reference is None else self._mean(_cross_entropy(reference, reference))
        )

    def update(self, changed: Ints | None, scores: Floats) -> dict[str, float]:
        """The metrics of ``scores``, of which only ``changed`` (None for all) are new."""
        rows = slice(None) if changed is None else changed
        new, cells = scores[rows], self._cells[rows]
        if self._ends is None:
            # As in an audit, the scores before any repair set the ends of the scale.
            threshold = float(self._threshold.mean()) if len(scores) else 0.5
            self._ends = inward_bounds(scores, threshold)
        terms = [
            new,
            new if self._randomised else (new > self._threshold[rows]).astype(np.float64),
            row_losses(self._labels[rows], new, self._ends),
            new if self._reference is None else _cross_entropy(self._reference[rows], new),
        ]
        for term, stored, sums in zip(terms, self._terms, self._sums, strict=True):
            weighted = term if self._weights is None else term * self._weights[rows]
            if changed is None:
                sums[:] = np.bincount(cells, weighted, len(sums))
            else:
                sums += np.bincount(cells, weighted - stored.take(changed), len(sums))
            stored[rows] = weighted
        return self._summary(scores)

    def _mean(self, values: Floats) -> float:
        return float(np.average(values, weights=self._weights)) if len(values) else np.nan

    def _summary(self, scores: Floats) -> dict[str, float]:
        score, selected, loss, cross_entropy = self._sums.reshape(4, -1, 2)
        mass = self._mass
        group_mass, total = mass.sum(axis=1), mass.sum() or np.nan

        def distance_from_labels(sums: Floats) -> float:
            return float((sums[:, 0] + mass[:, 1] - sums[:, 1]).sum() / total)

        def group_rates(rate: Rate) -> Floats:
            counts, constant, slope = rate.coefficients()
            outputs = score if rate.quantity == "score" else selected
            return ratio(mass @ constant + outputs @ slope, mass @ counts)

        gaps = {rate.name: gap(group_rates(rate)) for rate in self._rates}
        miscalibration = calibration_errors(
            self._labels, scores, self._groups, len(mass), self._weights
        )
        values = {
            **gaps,
            "equalized_odds": float(np.fmax(gaps["eoo"], gaps["fpr"])),
            "impact_ratio": lowest_over_highest(group_rates(self._favourable)),
            "calibration": float(np.fmax.reduce(miscalibration)),
            "cvar": cvar(ratio(loss.sum(axis=1), group_mass), group_mass / total, self._beta),
            "md": distance_from_labels(score),
            "error": distance_from_labels(selected),
            "log_loss": float(loss.sum() / total),
            "auc": auc(self._labels, scores, self._weights),
            # Rounded, so that no change reads as 0 and not as ±1e-16.
            "kl": abs(round(float(cross_entropy.sum() / total - self._reference_entropy), 12)),
        }
        if self._randomised:
            values |= dict.fromkeys(("cvar", "log_loss", "kl", "calibration", "auc"), np.nan)
        return values


def evaluate(
    labels: Array, scores: Floats, groups: Ints, n_groups: int, **options: Any
) -> dict[str, float]:
    """Every metric of ``scores``, by name. ``options`` are those of :class:`RunningMetrics`."""
    return RunningMetrics(labels, groups, n_groups, **options).update(None, scores)
