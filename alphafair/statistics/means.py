"""Each group's mean of a bounded quantity, and how far off that mean may be."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import betainccinv, ndtr, ndtri

from alphafair.arrays import Array, Bools, Floats, Ints
from alphafair.core.chances import Chances, Estimator
from alphafair.core.sample import Sample
from alphafair.metrics import ratio

CONFIDENCE = 0.95
# A rate from fewer effective rows is known to no better than about ±0.2.
FEW_ROWS = 30
# A limit is computed as if one more row had been seen, with this share of it at the end of the
# range that the limit looks toward. For a rate, 1 is Clopper and Pearson's interval, which is
# wider than needed, and 1/2 is Jeffreys's, which misses too often in tiny groups.
_UNSEEN_SHARE = 0.95
# A few people cannot show how alike one person's rows are, so this many are taken to be all alike.
_PEOPLE_TAKEN_AS_ALIKE = 4


def joint_confidence(n_intervals: int, together: float = CONFIDENCE) -> float:
    """The level at which so many intervals all hold together, 95 times in 100 (Bonferroni)."""
    return 1 - (1 - together) / max(n_intervals, 1)


@dataclass(frozen=True)
class Estimate:
    """A value with its interval, at 95% unless stated. All three are NaN where it is undefined."""

    value: float
    low: float
    high: float

    @property
    def defined(self) -> bool:
        return not np.isnan(self.value)

    def minus(self, other: "Estimate") -> "Estimate":
        """An interval that holds wherever both do, however their errors are related."""
        return Estimate(self.value - other.value, self.low - other.high, self.high - other.low)


UNDEFINED = Estimate(np.nan, np.nan, np.nan)
NO_CHANGE = Estimate(0.0, 0.0, 0.0)


def worst(estimates: Iterable[Estimate], extreme: Callable[..., Floats] = np.max) -> Estimate:
    """The most extreme value and limits among the estimates that are defined."""
    ends = [(each.value, each.low, each.high) for each in estimates if each.defined]
    return Estimate(*extreme(ends, axis=0).tolist()) if ends else UNDEFINED


@dataclass(frozen=True)
class Means:
    """One entry for each group, NaN where a group has no rows.

    Attributes
    ----------
    value, variance : the weighted mean, and the variance of single rows about it.
    size : the effective number of rows.
    floor, ceiling : the range of a single row.
    confidence : the level of every interval that is made from these means.
    correlation : that of each two groups' errors. None where no row counts in two groups.
    estimators : for groups known as chances, each estimator's means. The value is then the first
        one's, and every interval is the union of theirs.
    """

    value: Floats
    variance: Floats
    size: Floats
    floor: float = 0.0
    ceiling: float = 1.0
    confidence: float = CONFIDENCE
    correlation: Floats | None = None
    estimators: tuple["Means", ...] = ()

    @property
    def defined(self) -> Bools:
        return self.size > 0

    @property
    def z(self) -> float:
        """The normal deviations that the confidence spans on each side: 1.96 at 95%."""
        return float(ndtri((1 + self.confidence) / 2))

    def at(self, confidence: float) -> "Means":
        each = tuple(part.at(confidence) for part in self.estimators)
        return replace(self, confidence=confidence, estimators=each)

    def of(self, groups: Bools | Ints) -> "Means":
        return replace(
            self,
            value=self.value[groups],
            variance=self.variance[groups],
            size=self.size[groups],
            correlation=None if self.correlation is None else self.correlation[groups][:, groups],
            estimators=tuple(each.of(groups) for each in self.estimators),
        )

    def complement(self) -> "Means":
        """One minus a rate."""
        others = tuple(each.complement() for each in self.estimators)
        return replace(self, value=1 - self.value, estimators=others)

    def margins(self, z: float) -> tuple[Floats, Floats]:
        """How far below and above its estimate each mean may lie, at ``z`` normal deviations.

        The limits are quantiles of the beta distribution that has the Bayesian bootstrap's mean
        and variance, with the values scaled to [0, 1].
        """
        if self.estimators:
            low, high = self.union(lambda each: each.limits(z))
            return self.value - low, high - self.value
        span, size, total = self.ceiling - self.floor, self.size, self.size + 1
        scaled = np.clip((self.value - self.floor) / span, 0, 1)
        # The margin below a mean is that above its complement.
        mean = np.array([1 - scaled, scaled])
        centre = (size * mean + _UNSEEN_SHARE) / total
        unseen = _UNSEEN_SHARE * (1 - _UNSEEN_SHARE) + size / total * (mean - _UNSEEN_SHARE) ** 2
        spread = (size * self.variance / span**2 + unseen) / total
        concentration = centre * (1 - centre) * (total + 1) / spread - 1
        limit = betainccinv(centre * concentration, (1 - centre) * concentration, ndtr(-z))
        below, above = span * np.maximum(limit - mean, 0.0)
        return below, above

    def limits(self, z: float) -> tuple[Floats, Floats]:
        below, above = self.margins(z)
        return self.value - below, self.value + above

    def union(self, limits: Callable[["Means"], tuple[Floats, Floats]]) -> tuple[Floats, Floats]:
        """The lowest of the estimators' lower ``limits``, and the highest of their upper ones."""
        lows, highs = zip(*map(limits, self.estimators), strict=True)
        return np.fmin.reduce(lows), np.fmax.reduce(highs)

    def estimates(self) -> list[Estimate]:
        """Each group's mean with its own interval."""
        ends = zip(self.value, *self.limits(self.z), strict=True)
        return [Estimate(*map(float, each)) for each in ends]


def row_weights(sample: Sample) -> Floats:
    """Each row's weight, scaled to at most 1 so that squares neither overflow nor vanish."""
    if sample.weights is None:
        return np.ones(len(sample.groups))
    return np.asarray(sample.weights / (sample.weights.max(initial=0.0) or 1.0))


def means_by_group(
    sample: Sample,
    values: Floats | Bools,
    counted: Bools | Floats | None = None,
    bounds: tuple[float, float] = (0.0, 1.0),
) -> Means:
    """Each group's mean of ``values``, which lie within ``bounds``.

    ``counted`` has the measure's own row weights, which multiply the sample's: 0 leaves a row out.
    Rows that share an id count as one cluster.
    """
    if chances := sample.chances:
        each = [_inferred(chances, x, values, counted, bounds) for x in chances.estimators.values()]
        return replace(each[0], estimators=tuple(each))
    unweighted = sample.weights is None and (counted is None or counted.dtype == bool)
    if unweighted and sample.ids is None:
        return Means(*_plain_moments(sample, values, counted), *bounds)
    groups, weights = sample.groups.astype(np.intp, copy=False), row_weights(sample)
    if counted is not None:
        weights = weights * counted
    owners: Ints = groups
    sizes, sums = weights, weights * values
    if sample.ids is not None:
        members, owners = _clusters(sample.ids, groups)
        sizes, sums = (np.bincount(members, each).astype(np.float64) for each in (sizes, sums))

    def total(terms: Array, owners: Ints = owners) -> Floats:
        return np.asarray(np.bincount(owners, terms, sample.n_groups), dtype=np.float64)

    mass = total(sizes)
    with np.errstate(divide="ignore", invalid="ignore"):
        value = total(sums) / mass
        if values.dtype == bool:
            variance = value * (1 - value)
        else:
            variance = total(weights * (values - value.take(groups)) ** 2, groups) / mass
        kish = mass if unweighted else mass**2 / total(weights**2, groups)
        clusters = kish if sample.ids is None else mass**2 / total(sizes**2)
        observed = variance * mass**2 / total((sums - sizes * value.take(owners)) ** 2)
        size = _effective_size(kish, clusters, observed, variance)
    return Means(value, variance, np.where(mass > 0, size, 0.0), *bounds)


def _effective_size(kish: Floats, clusters: Floats, observed: Floats, variance: Floats) -> Floats:
    """Kish's size is too large where heavy rows are unusual, or one person's rows are alike."""
    alike = np.minimum(_PEOPLE_TAKEN_AS_ALIKE / clusters, 1.0)
    cautious = 1 / ((1 - alike) / observed + alike / clusters)
    # Without spread, `observed` is a ratio of rounding errors.
    return np.where(variance > 1e-20, np.fmin(kish, np.fmin(observed, cautious)), clusters)


@np.errstate(divide="ignore", invalid="ignore")
def _inferred(
    chances: Chances,
    estimator: Estimator,
    values: Floats | Bools,
    counted: Bools | Floats | None,
    bounds: tuple[float, float],
) -> Means:
    """One estimator's means. The chances do not hold among the counted rows alone, such as the
    positive ones, so the mean there is a ratio of two means over all the rows.
    """
    (floor, ceiling), span = bounds, bounds[1] - bounds[0]
    counts = np.ones(len(values)) if counted is None else counted.astype(np.float64)
    scaled, shares = (values - floor) / span, estimator.shares * counts
    mass = shares.sum(axis=1)
    mass[(mass < 1e-12) | (chances.rows == 0)] = np.nan
    mean = shares @ scaled / mass
    errors = chances.influence(estimator, scaled * counts)
    below = chances.plain_shares if counted is None else chances.influence(estimator, counts)
    errors -= mean[:, None] * below
    errors = chances.by_person(errors)
    covariance = errors @ errors.T / np.outer(mass, mass)
    error = np.sqrt(covariance.diagonal())
    # Some shares are negative, so a mean can fall outside its range.
    value = mean.clip(0, 1)
    variance = most = value * (1 - value)
    if values.dtype != bool:
        variance = np.clip(shares @ scaled**2 / mass - mean**2, 0, most)
    # A mean within its error of an end of the range may not be there at all.
    inward = value.clip(np.minimum(error, 0.5), np.maximum(1 - error, 0.5))
    spread = variance + inward * (1 - inward) - most
    kish, clusters = (
        mass**2 / np.einsum("ki,ki->k", x, x) for x in (shares, chances.by_person(shares))
    )
    size = _effective_size(kish, clusters, spread / error**2, np.where(error > 1e-12, spread, 0))
    size = np.where(np.isnan(mean), 0.0, np.maximum(size, 1e-6))
    # A small group's margins are wider than its error, by a part that no other group shares.
    padded = np.sqrt(np.maximum(error**2, variance / size) + 1 / size**2)
    correlation = np.nan_to_num(covariance / np.outer(padded, padded))
    return Means(
        floor + span * value, span**2 * variance, size, floor, ceiling, correlation=correlation
    )


def _plain_moments(
    sample: Sample, values: Floats | Bools, counted: Array | None
) -> tuple[Floats, Floats, Floats]:
    """Means, variances and sizes of independent rows of equal weight, in far fewer passes."""
    groups, count = sample.groups, sample.n_groups
    if count == 1 and counted is None and len(values):
        mean = values.mean(keepdims=True)
        variance = (
            mean * (1 - mean) if values.dtype == bool else values.var(keepdims=True, mean=mean)
        )
        return mean, variance, np.array([float(len(values))])
    # The rows that do not count go to groups beyond the last.
    cells = groups if counted is None else groups + np.int16(count) * ~counted
    if values.dtype == bool:
        tally = np.bincount(np.int16(2) * cells + values, minlength=2 * count)[: 2 * count]
        size = tally.reshape(count, 2).sum(axis=1).astype(np.float64)
        mean = ratio(tally[1::2].astype(np.float64), size)
        return mean, mean * (1 - mean), size
    cells = cells.astype(np.intp, copy=False)
    size = np.bincount(cells, minlength=count).astype(np.float64)
    mean = ratio(np.bincount(cells, values, count).astype(np.float64), size)
    variance = ratio(
        np.bincount(cells, (values - mean.take(cells)) ** 2, count).astype(np.float64), size
    )
    return mean[:count], variance[:count], size[:count]


def shares_of(sample: Sample) -> Means:
    """Each group's share of all the rows. One person's rows are taken to be in one group."""
    weights = row_weights(sample)
    persons = weights if sample.ids is None else np.bincount(sample.ids, weights)[sample.ids]
    mass, squares = (
        np.bincount(sample.groups, terms, sample.n_groups).astype(np.float64)
        for terms in (weights, weights * persons)
    )
    share = mass / mass.sum()
    # Heavy rows add noise to a share chiefly if they are on its rarer side.
    inside, outside = ratio(squares, mass), ratio(squares.sum() - squares, mass.sum() - mass)
    typical = np.fmax((1 - share) * inside + share * outside, squares.sum() / mass.sum())
    return Means(share, share * (1 - share), mass.sum() / typical)


def group_shares(sample: Sample) -> Floats:
    """The values of `shares_of`, without the cost of their errors."""
    if sample.chances:
        return sample.chances.group_shares
    mass = np.bincount(sample.groups, row_weights(sample), sample.n_groups)
    return np.asarray(mass / (mass.sum() or 1.0), dtype=np.float64)


def _clusters(ids: Ints, groups: Ints) -> tuple[Ints, Ints]:
    """Each row's cluster, and each cluster's group. A person in two groups makes two clusters."""
    owners = np.zeros(int(ids.max(initial=-1)) + 1, dtype=np.intp)
    if not groups.any():
        return ids, owners
    owners[ids] = groups
    if np.array_equal(owners.take(ids), groups):
        return ids, owners
    pairs, members = np.unique(groups.astype(np.int64) * len(owners) + ids, return_inverse=True)
    return members, pairs // len(owners)


def overall_mean(
    sample: Sample, values: Floats | Bools, bounds: tuple[float, float] = (0.0, 1.0)
) -> Means:
    """The mean over all the rows, as that of a single group."""
    everybody = replace(
        sample, groups=np.zeros(len(values), dtype=np.int8), n_groups=1, chances=None
    )
    return means_by_group(everybody, values, bounds=bounds)
