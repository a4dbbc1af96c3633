"""Intervals for CVaR, the mean log-loss of the worst-served groups, and for its change.

CVaR has a kink wherever groups tie at the edge of the tail, and its estimate is biased upward
there. So the error is simulated, from the normal law of the groups' losses, about several
plausible truths: the estimates, those moved toward a tie, and those moved away from one. The
interval spans them all. The groups' shares are taken as given.
"""

from dataclasses import dataclass

import numpy as np

from alphafair.arrays import Floats
from alphafair.audit.means import Estimate, Means
from alphafair.audit.people import People
from alphafair.metrics import cvar, row_losses

BETA = 0.9
_DRAWS = 2_000
# How far a group's true loss is supposed to lie from its estimate, in standard errors.
_REACH = 2.0
# A little over 95%, since losses are skewed.
_TAILS = (0.02, 0.98)


@dataclass(frozen=True)
class _Losses:
    """``values`` is (2, groups), before and after; ``covariance`` is (2, 2, groups)."""

    values: Floats
    covariance: Floats
    shares: Floats

    def cvar(self, losses: Floats) -> Floats:
        """Along the last axis."""
        order = np.argsort(-losses, axis=-1)
        used = np.minimum(np.cumsum(self.shares[order], axis=-1) / (1 - BETA), 1.0)
        ranked = np.take_along_axis(losses, order, axis=-1)
        return np.asarray((np.diff(used, axis=-1, prepend=0.0) * ranked).sum(axis=-1))

    def noise(self) -> Floats:
        """(draws, 2, groups). The seed is fixed, so the same rows give the same interval."""
        first, second = np.random.default_rng(0).standard_normal((2, _DRAWS, len(self.shares)))
        before = np.sqrt(self.covariance[0, 0]) * first
        slope = self._slope(0)[1]
        rest = np.maximum(self.covariance[1, 1] - slope * self.covariance[0, 1], 0.0)
        return np.stack([before, slope * before + np.sqrt(rest) * second], axis=1)

    def truths(self, side: int) -> list[Floats]:
        """Move one side's losses about the edge of its tail; the other side follows."""
        losses = self.values[side]
        reach = _REACH * np.sqrt(self.covariance[side, side])
        order = np.argsort(-losses)
        edge = min(np.searchsorted(np.cumsum(self.shares[order]), 1 - BETA), len(losses) - 1)
        # The group at the edge may itself fall, to meet those below it.
        levels = losses[order[edge]] - reach[order[edge]] * np.array([0.0, 0.5, 1.0])
        moves = [np.clip(level - losses, -reach, reach) for level in levels]
        moves.append(np.where(losses >= levels[0], reach, -reach))
        return [self.values + self._slope(side) * move for move in moves]

    def _slope(self, side: int) -> Floats:
        variance = self.covariance[side, side]
        return np.asarray(self.covariance[side] / np.where(variance > 0, variance, np.inf))


def cvar_interval(people: People, scores: Floats) -> Estimate:
    losses = people.means(row_losses(people.labels, scores))
    found = _interval(people.shares, losses, losses, np.zeros(people.n_groups), (0.0, 1.0))
    return Estimate(found.value, max(found.low, 0.0), found.high)


def cvar_change(people: People, before: Floats, after: Floats) -> Estimate:
    old, new = row_losses(people.labels, before), row_losses(people.labels, after)
    rise = _squared_error(people.means(new - old))
    return _interval(people.shares, people.means(old), people.means(new), rise, (-1.0, 1.0))


def _squared_error(means: Means) -> Floats:
    return np.asarray(means.variance / np.maximum(means.size - 1, 0.5))


def _interval(
    shares: Floats, before: Means, after: Means, rise: Floats, signs: tuple[float, float]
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
    )
    value = float(np.dot([cvar(side, losses.shares, BETA) for side in losses.values], signs))
    noise, truths = losses.noise(), [losses.values, *losses.truths(1)]
    if signs[0]:
        truths += losses.truths(0)
    errors = [(losses.cvar(truth + noise) - losses.cvar(truth)) @ signs for truth in truths]
    least, most = np.quantile(errors, _TAILS, axis=1)
    return Estimate(value, value - max(float(most.max()), 0), value - min(float(least.min()), 0))
