"""Intervals for how well scores fit outcomes: calibration, and the worst groups' log-loss (CVaR).

CVaR has a kink wherever groups tie at the edge of the tail, and its estimate is biased upward
there. So the error is simulated, from the normal law of the groups' losses, about several
plausible truths: the estimates, those moved toward a tie, and those moved away from one. The
interval spans them all. The groups' shares are taken as given.
"""

from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
from scipy.special import ndtri

from alphafair.arrays import Floats
from alphafair.core.sample import Sample
from alphafair.metrics import (
    BETA,
    CALIBRATION_BINS,
    calibration_cells,
    calibration_errors,
    inward_bounds,
    ratio,
    row_losses,
    tail_weights,
)
from alphafair.statistics.means import (
    UNDEFINED,
    Estimate,
    Means,
    group_shares,
    means_by_group,
    row_weights,
)

_DRAWS = 1_000
# How far a group's true loss is supposed to lie from its estimate, in standard errors.
_REACH = 2.5
# A little over 95%, since losses are skewed.
_TAILS = (0.02, 0.98)


@dataclass(frozen=True)
class _Losses:
    """``values`` is (2, groups), before and after; ``covariance`` is (2, 2, groups)."""

    values: Floats
    covariance: Floats
    shares: Floats
    beta: float

    def cvar(self, losses: Floats) -> Floats:
        """Along the last axis."""
        return np.asarray((tail_weights(losses, self.shares, self.beta) * losses).sum(axis=-1))

    def noise(self) -> Floats:
        """Errors of the estimates, as (draws, 2, groups)."""
        first, second = _normal_draws(len(self.shares))
        before = np.sqrt(self.covariance[0, 0]) * first
        return np.stack(
            [before, self._slope(0)[1] * before + self._remaining_error(0) * second], axis=1
        )

    def truths(self, side: int) -> list[Floats]:
        """Move one side's losses about the edge of its tail; the other side follows.

        The bias is greatest where one side ties and the other does not, so the other side's tail
        also draws clear, as far as the pairing allows.
        """
        losses = self.values[side]
        reach = _REACH * np.sqrt(self.covariance[side, side])
        edge = self._edge(losses)
        # The group at the edge may itself fall, to meet those below it.
        levels = losses[edge] - reach[edge] * np.array([0.0, 0.5, 1.0])
        moves = [np.clip(level - losses, -reach, reach) for level in levels]
        moves.append(self._apart(losses, reach))
        truths = [self.values + self._slope(side) * move for move in moves]
        for truth in truths[:-1]:
            truth[1 - side] += self._apart(truth[1 - side], _REACH * self._remaining_error(side))
        return truths

    def _edge(self, losses: Floats) -> int:
        """The best-served group that is still in the tail."""
        order = np.argsort(-losses, kind="stable")
        filled = np.searchsorted(np.cumsum(self.shares[order]), 1 - self.beta - 1e-9)
        return int(order[filled])

    def _apart(self, losses: Floats, reach: Floats) -> Floats:
        return np.where(losses >= losses[self._edge(losses)] - 1e-9, reach, -reach)

    def _remaining_error(self, side: int) -> Floats:
        """The other side's standard error, once this side is known."""
        other = 1 - side
        rest = self.covariance[other, other] - self._slope(side)[other] * self.covariance[0, 1]
        return np.asarray(np.sqrt(np.maximum(rest, 0.0)))

    def _slope(self, side: int) -> Floats:
        variance = self.covariance[side, side]
        return np.asarray(self.covariance[side] / np.where(variance > 0, variance, np.inf))


@lru_cache(maxsize=8)
def _normal_draws(n_groups: int) -> Floats:
    """A Latin hypercube. Its seed is fixed, so the same rows give the same interval."""
    quantiles = ndtri((np.arange(_DRAWS) + 0.5) / _DRAWS)
    columns = np.broadcast_to(quantiles[:, None], (2, _DRAWS, n_groups))
    return np.random.default_rng(0).permuted(columns, axis=1)


def log_losses(sample: Sample, scores: Floats) -> Floats:
    """Each row's. The sample's own scores set the ends of the scale, before and after a repair."""
    return row_losses(sample.labels, scores, inward_bounds(sample.scores, sample.threshold))


def cvar_interval(losses: Means, shares: Floats, beta: float) -> Estimate:
    """From each group's log-loss. The tail is the worst 1 − ``beta`` of the rows."""
    if not losses.defined.any():
        return UNDEFINED
    found = _interval(shares, beta, losses, losses, np.zeros(len(shares)), (0.0, 1.0))
    return Estimate(found.value, max(found.low, 0.0), found.high)


def cvar_change(sample: Sample, old: Floats, new: Floats, beta: float = BETA) -> Estimate:
    """CVaR of the rows' ``new`` log-losses, minus that of their ``old`` ones."""
    first, second, rise = (means_by_group(sample, losses) for losses in (old, new, new - old))
    return _interval(group_shares(sample), beta, first, second, _squared_error(rise), (-1.0, 1.0))


def _squared_error(means: Means) -> Floats:
    return np.asarray(means.variance / np.maximum(means.size - 1, 0.5))


def _interval(
    shares: Floats,
    beta: float,
    before: Means,
    after: Means,
    rise: Floats,
    signs: tuple[float, float],
) -> Estimate:
    """For signs[0] × CVaR before + signs[1] × CVaR after."""
    old, new = _squared_error(before), _squared_error(after)
    shared = np.clip((old + new - rise) / 2, -np.sqrt(old * new), np.sqrt(old * new))
    # Groups meet their random numbers in an order that does not depend on their names.
    order = np.lexsort(np.round([shares, after.value, before.value], 9))
    order = order[before.defined[order]]
    losses = _Losses(
        np.array([before.value, after.value])[:, order],
        np.array([[old, shared], [shared, new]])[..., order],
        shares[order],
        beta,
    )
    value = float(losses.cvar(losses.values) @ signs)
    sides = [side for side, sign in enumerate(signs) if sign]
    truths = np.array([losses.values, *(truth for side in sides for truth in losses.truths(side))])
    truths = truths[:, None, sides]
    shifts = losses.cvar(truths + losses.noise()[:, sides]) - losses.cvar(truths)
    errors = shifts @ np.array(signs)[sides]
    least, most = np.quantile(errors, _TAILS, axis=1)
    return Estimate(value, value - max(float(most.max()), 0), value - min(float(least.min()), 0))


def calibration_bins(sample: Sample) -> Floats:
    """Of shape (4, groups, bins): each bin's mean score, mean outcome, weight and rows."""
    cells, weights = calibration_cells(sample.scores, sample.groups), row_weights(sample)
    mass, rows, scores, outcomes = (
        np.bincount(cells, terms, sample.n_groups * CALIBRATION_BINS).astype(np.float64)
        for terms in (weights, weights > 0, weights * sample.scores, weights * sample.labels)
    )
    table = np.array([ratio(scores, mass), ratio(outcomes, mass), mass, rows])
    return table.reshape(4, -1, CALIBRATION_BINS)


def observed_over_expected(observed: Means, expected: Means, excess: Means) -> list[Estimate]:
    """The base rate over the mean score. ``excess`` is the mean of score minus label.

    For a ratio R, the noise is that of label − R × score, skewed as the base rate's is.
    """
    value = ratio(observed.value, expected.value)
    variance = (1 - value) * (observed.variance - value * expected.variance)
    variance = np.clip(variance + value * excess.variance, 0, observed.variance)
    noise = replace(observed, variance=variance, size=np.minimum(observed.size, excess.size))
    below, above = (ratio(margin, expected.value) for margin in noise.margins(noise.z))
    ends = np.transpose([value, value - below, value + above])
    return [Estimate(*each) for each in ends.tolist()]


def calibration_intervals(sample: Sample, bins: Floats, excess: Means) -> list[Estimate]:
    """Each group's calibration error.

    Noise in any bin adds to the error, so the lower limit takes off all that it could add.
    """
    values = calibration_errors(
        sample.labels, sample.scores, sample.groups, sample.n_groups, row_weights(sample)
    )
    scores, outcomes, mass, _ = bins
    size = np.where(excess.defined, excess.size, np.nan)
    shares = ratio(mass, mass.sum(axis=1, keepdims=True))
    variances = shares * np.maximum(scores * (1 - scores), outcomes * (1 - outcomes))
    variances = np.nan_to_num(variances / size[:, None])
    # The last term is for outcomes so rare that none was seen.
    margin = excess.z * np.sqrt(variances.sum(axis=1)) + 1 / size
    bias = np.sqrt(2 / np.pi * variances).sum(axis=1)
    ends = [values, np.maximum(values - bias - margin, 0.0), np.minimum(values + margin, 1.0)]
    return [Estimate(*each) for each in np.transpose(ends).tolist()]
