"""Each group's mean of a quantity, where rows have only a chance of being in each group.

With chances P, their totals N, and C = diag(N) − PᵀP, group k's mean of x is
(Σ p_ik·x_i + (Cβ)_k) / N_k. The estimators differ only in the slopes β of x on the chances.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from alphafair.arrays import Bools, Floats, Ints

WITHIN_PLACE, LINEAR, WEIGHTED = "within_place", "linear", "weighted"
# Chances that vary less than this, in mean square, differ by rounding errors alone.
_NO_SPREAD = 1e-12


class Estimator(NamedTuple):
    """One way to find the slopes.

    Attributes
    ----------
    slopes : shape (groups, n). β is ``slopes @ x``.
    shares : shape (groups, n). The means are ``shares @ x``. NaN for a group that cannot be told
        from the others.
    residuals : from x minus its fit on the chances, the errors that the slopes rest on.
    """

    slopes: Floats
    shares: Floats
    residuals: Callable[[Floats], Floats]


@dataclass(frozen=True, eq=False)
class Chances:
    """``values`` has shape (groups, n), and each column adds up to 1. ``places`` are codes from 0.

    ``weights`` and ``ids`` are as in a `Sample`.
    """

    values: Floats
    places: Ints | None = None
    weights: Floats | None = None
    ids: Ints | None = None

    def take(self, rows: Ints | slice) -> Self:
        if isinstance(rows, slice) and rows == slice(None):
            return self
        rest = (None if x is None else x[rows] for x in (self.places, self.weights, self.ids))
        return type(self)(self.values[:, rows], *rest)  # type: ignore[arg-type]

    @cached_property
    def _weights(self) -> Floats:
        """They add up to 1, so that squares neither overflow nor vanish."""
        weights = np.ones(self.values.shape[1]) if self.weights is None else self.weights
        return np.asarray(weights / weights.sum())

    @cached_property
    def plain_shares(self) -> Floats:
        """Each row's share of each group, by its chance and its weight alone."""
        weighted = self.values * self._weights
        with np.errstate(invalid="ignore"):
            return np.asarray(weighted / weighted.sum(axis=1, keepdims=True))

    @cached_property
    def group_shares(self) -> Floats:
        return np.asarray(self.values @ self._weights)

    @cached_property
    def estimators(self) -> dict[str, Estimator]:
        """The one that leads comes first."""
        found = {LINEAR: self._regression(self.values, lambda errors: errors)}
        if self.places is not None:
            found = {WITHIN_PLACE: self._within(self.places), **found}
        none = np.broadcast_to(0.0, self.values.shape)
        return found | {WEIGHTED: Estimator(none, self.plain_shares, lambda errors: errors)}

    @property
    def lead(self) -> Estimator:
        return next(iter(self.estimators.values()))

    def _within(self, places: Ints) -> Estimator:
        weights = self._weights
        mass = np.maximum(np.bincount(places, weights), np.finfo(float).tiny).take(places)

        def centred(x: Floats) -> Floats:
            return np.asarray(x - np.bincount(places, weights * x).take(places) / mass)

        own = weights
        if self.ids is not None:
            pairs = self.ids.astype(np.int64) * (places.max() + 1) + places
            cells = np.unique(pairs, return_inverse=True)[1]
            own = np.asarray(np.bincount(cells, weights), dtype=np.float64).take(cells)
        # A person pulls their place's mean toward them. For m equal people this is √(m / (m − 1)).
        stretch = 1 / np.sqrt(np.maximum(1 - own / mass, 1e-9))
        regressors = np.array([centred(row) for row in self.values])
        return self._regression(regressors, lambda errors: stretch * centred(errors))

    def _regression(self, regressors: Floats, residuals: Callable[[Floats], Floats]) -> Estimator:
        weighted = regressors * self._weights
        spreads, axes = np.linalg.eigh(weighted @ regressors.T)
        seen = spreads > _NO_SPREAD
        slopes = (axes[:, seen] / spreads[seen]) @ axes[:, seen].T @ weighted
        with np.errstate(invalid="ignore"):
            # C / N: how much of each group the plain weights take from each other group.
            mixing = np.eye(len(spreads)) - self.plain_shares @ self.values.T
        shares = self.plain_shares + mixing @ slopes
        # A slope that the rows do not show would silently be taken for 0.
        shares[np.abs(mixing @ axes[:, ~seen]).sum(axis=1) > 1e-4] = np.nan
        return Estimator(slopes, shares, residuals)

    def influence(self, estimator: Estimator, x: Floats) -> Floats:
        """Shape (groups, n). Less `plain_shares` times the means of ``x``, this is each row's part
        in their errors.
        """
        slopes = estimator.slopes @ x
        errors = x - slopes @ self.values
        direct = self.plain_shares * (errors + slopes[:, None])
        through_slopes = (estimator.shares - self.plain_shares) * estimator.residuals(errors)
        return np.asarray(direct + through_slopes)

    def by_person(self, terms: Floats) -> Floats:
        """Add up the columns that are one person's."""
        ids = self.ids
        return terms if ids is None else np.array([np.bincount(ids, row) for row in terms])

    @cached_property
    def _unweighted(self) -> "Chances":
        return self if self.weights is None else Chances(self.values, self.places)

    @cached_property
    def rows(self) -> Ints:
        """The rows to expect in each group. The largest remainders go up, so that they add up."""
        expected = self.values.sum(axis=1)
        counts = expected.astype(np.intp)
        counts[np.argsort(counts - expected)[: self.values.shape[1] - counts.sum()]] += 1
        return np.asarray(counts)

    def count(self, marked: Bools) -> Ints:
        """An estimate of each group's ``marked`` rows, whatever their weights."""
        shares = np.nan_to_num(self._unweighted.lead.shares @ marked).clip(0, 1)
        return np.asarray(np.rint(self.rows * shares), dtype=np.intp)
