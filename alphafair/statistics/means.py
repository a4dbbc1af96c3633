"""Each group's mean of a bounded quantity, and how far off that mean may be."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import betaincinv, ndtr

from alphafair.arrays import Bools, Floats, Ints

Z_95 = 1.959963984540054
# A limit is computed as if one more row had been seen, with this share of it at the end of the
# range that the limit looks toward. For a rate, 1 is Clopper and Pearson's interval, which is
# wider than needed, and 1/2 is Jeffreys's, which misses too often in tiny groups.
_UNSEEN_SHARE = 0.95


@dataclass(frozen=True)
class Estimate:
    """A value with its 95% interval. All three are NaN where it is undefined."""

    value: float
    low: float
    high: float

    @property
    def defined(self) -> bool:
        return not np.isnan(self.value)


UNDEFINED = Estimate(np.nan, np.nan, np.nan)


@dataclass(frozen=True)
class Means:
    """One entry for each group, NaN where a group has no rows.

    Attributes
    ----------
    value, variance : the weighted mean, and the variance of single rows about it.
    size : the effective number of rows.
    floor, ceiling : the range of a single row.
    """

    value: Floats
    variance: Floats
    size: Floats
    floor: float = 0.0
    ceiling: float = 1.0

    @property
    def defined(self) -> Bools:
        return self.size > 0

    def of(self, groups: Bools | Ints) -> "Means":
        return replace(
            self, value=self.value[groups], variance=self.variance[groups], size=self.size[groups]
        )

    def margins(self, z: float = Z_95) -> tuple[Floats, Floats]:
        """How far below and above its estimate each mean may lie, at ``z`` normal deviations."""
        span = self.ceiling - self.floor
        mean = np.clip((self.value - self.floor) / span, 0, 1)
        variance = self.variance / span**2
        return (
            span * _margin_above(1 - mean, variance, self.size, z),
            span * _margin_above(mean, variance, self.size, z),
        )

    def estimates(self) -> list[Estimate]:
        """Each group's mean with its own 95% interval."""
        below, above = self.margins()
        return [
            Estimate(float(value), float(value - down), float(value + up))
            for value, down, up in zip(self.value, below, above, strict=True)
        ]


def _margin_above(mean: Floats, variance: Floats, size: Floats, z: float) -> Floats:
    """On [0, 1]: a quantile of the beta law with the Bayesian bootstrap's mean and variance."""
    total = size + 1
    centre = (size * mean + _UNSEEN_SHARE) / total
    unseen = _UNSEEN_SHARE * (1 - _UNSEEN_SHARE) + size / total * (mean - _UNSEEN_SHARE) ** 2
    spread = (size * variance + unseen) / total
    concentration = centre * (1 - centre) * (total + 1) / spread - 1
    limit = betaincinv(centre * concentration, (1 - centre) * concentration, ndtr(z))
    return np.asarray(np.maximum(limit - mean, 0.0))


def means_by_group(
    values: Floats,
    groups: Ints,
    n_groups: int,
    weights: Floats,
    bounds: tuple[float, float] = (0.0, 1.0),
) -> Means:
    """Summarise ``values``, which lie within ``bounds``. Rows of weight 0 do not count."""

    def total(terms: Floats) -> Floats:
        return np.asarray(np.bincount(groups, terms, n_groups), dtype=np.float64)

    mass = total(weights)
    with np.errstate(divide="ignore", invalid="ignore"):
        value = total(weights * values) / mass
        squares = weights * (values - value[groups]) ** 2
        variance = total(squares) / mass
        kish = mass**2 / total(weights**2)
        # Kish's size is too large where the heavy rows are the unusual ones.
        observed = variance * mass**2 / total(weights * squares)
    # Without spread, `observed` is a ratio of rounding errors.
    size = np.where(variance > 1e-20, np.fmin(kish, observed), kish)
    return Means(value, variance, np.where(mass > 0, size, 0.0), *bounds)


def overall_mean(values: Floats, weights: Floats, bounds: tuple[float, float]) -> Estimate:
    everybody = np.zeros(len(values), dtype=np.intp)
    return means_by_group(values, everybody, 1, weights, bounds).estimates()[0]
