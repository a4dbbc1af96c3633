"""Intervals for CVaR, the mean log-loss of the worst-served groups, and for its change.

CVaR has a kink wherever groups tie at the edge of the tail, and its estimate is biased upward
there. So the error is simulated, from the normal law of the groups' losses, about several
plausible truths: the estimates, those moved toward a tie, and those moved away from one. The
interval spans them all. The groups' shares are taken as given.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from alphafair.arrays import Floats
from alphafair.core.correction import inward_bounds
from alphafair.core.sample import Sample
from alphafair.metrics import cvar, row_losses
from alphafair.statistics.laws import normal_quantile
from alphafair.statistics.means import UNDEFINED, Estimate, Means, means_by_group, row_weights

BETA = 0.9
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
        order = np.argsort(-losses, axis=-1)
        used = np.minimum(np.cumsum(self.shares[order], axis=-1) / (1 - self.beta), 1.0)
        ranked = np.take_along_axis(losses, order, axis=-1)
        return np.asarray((np.diff(used, axis=-1, prepend=0.0) * ranked).sum(axis=-1))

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
    quantiles = np.array([normal_quantile((draw + 0.5) / _DRAWS) for draw in range(_DRAWS)])
    columns = np.broadcast_to(quantiles[:, None], (2, _DRAWS, n_groups))
    return np.random.default_rng(0).permuted(columns, axis=1)


def log_losses(sample: Sample, scores: Floats) -> Floats:
    """Each row's. A score at an end of the sample's scale, such as decile 1, is no certainty."""
    low, high = inward_bounds(sample.scores, sample.threshold)
    if low > 0 or high < 1:
        scores = np.select([scores == 0, scores == 1], [low, high], scores)
    return row_losses(sample.labels, scores)


def group_shares(sample: Sample) -> Floats:
    mass = np.bincount(sample.groups, row_weights(sample), sample.n_groups)
    return np.asarray(mass / (mass.sum() or 1.0), dtype=np.float64)


def cvar_interval(losses: Means, shares: Floats, beta: float) -> Estimate:
    """From each group's log-loss. The tail is the worst 1 − ``beta`` of the rows."""
    if not losses.defined.any():
        return UNDEFINED
    found = _interval(shares, beta, losses, losses, np.zeros(len(shares)), (0.0, 1.0))
    return Estimate(found.value, max(found.low, 0.0), found.high)


def cvar_change(sample: Sample, after: Floats, beta: float = BETA) -> Estimate:
    """CVaR under ``after``, minus that under the sample's own scores."""
    old, new = log_losses(sample, sample.scores), log_losses(sample, after)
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
    value = float(np.dot([cvar(side, losses.shares, beta) for side in losses.values], signs))
    sides = [side for side, sign in enumerate(signs) if sign]
    truths = np.array([losses.values, *(truth for side in sides for truth in losses.truths(side))])
    truths = truths[:, None, sides]
    shifts = losses.cvar(truths + losses.noise()[:, sides]) - losses.cvar(truths)
    errors = shifts @ np.array(signs)[sides]
    least, most = np.quantile(errors, _TAILS, axis=1)
    return Estimate(value, value - max(float(most.max()), 0), value - min(float(least.min()), 0))
