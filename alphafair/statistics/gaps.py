"""Intervals for how far apart groups are, as a gap or a ratio, and for a repair's change in that.

The gap is the largest difference over ordered pairs of groups, so its limits are the largest of
the pairs' limits. The upper one needs no allowance for the number of pairs: it is right whenever
the limit of the truly widest pair is. The lower one does, as any pair can look wide by chance.

One minus a ratio is a relative gap, so only the limits of one pair differ: they are Fieller's,
from each rate's own unequal margins (the MOVER method: Donner and Zou, 2012).
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from scipy.special import ndtr, ndtri

from alphafair.arrays import Bools, Floats, Ints
from alphafair.core.sample import Sample
from alphafair.rates import Rate
from alphafair.statistics.means import (
    UNDEFINED,
    Estimate,
    Means,
    joint_confidence,
    means_by_group,
    worst,
)

# Square-and-add is too short where two small groups' rates are near opposite ends. A continuity
# correction of this many rows of the larger group restores the upper limit's coverage.
_CONTINUITY = 0.25


# From means and a number of normal deviations to the lower and upper limits of every pair.
PairLimits = Callable[[Means, float], tuple[Floats, Floats]]
# A ratio above 1 is never the lowest, so capping it changes no result and keeps sums finite.
_CAP = 2.0


@dataclass(frozen=True)
class Disparity(Estimate):
    """How far apart groups are: a gap, or the lowest rate over the highest.

    Attributes
    ----------
    clear : the same figure for the widest pair that noise does not explain. With no such pair it
        is that of equal groups: 0 for a gap, and 1 for a ratio.
    """

    clear: float


UNDEFINED_DISPARITY = Disparity(np.nan, np.nan, np.nan, np.nan)


@cache
def tukey_z(n_groups: int, confidence: float) -> float:
    """The deviations that no difference among so many equal groups exceeds, at this confidence.

    This is ``scipy.stats.studentized_range``, whose import would double a small audit's time.
    """
    if n_groups <= 2:
        return float(ndtri((1 + confidence) / 2))
    lowest, step = np.linspace(-9, 9, 721, retstep=True)
    density = n_groups * step * np.exp(-(lowest**2) / 2) / np.sqrt(2 * np.pi)
    below, short, long = ndtr(lowest), 0.0, 16.0
    while long - short > 1e-13:
        width = (short + long) / 2
        within = density @ (ndtr(lowest + width) - below) ** (n_groups - 1)
        short, long = (width, long) if within < confidence else (short, width)
    return float(long / np.sqrt(2))


def pair_limits(means: Means, z: float) -> tuple[Floats, Floats]:
    """Limits of mean i − mean j at [i, j], by Newcombe's square-and-add. The diagonal is −∞."""
    if means.estimators:
        return means.union(lambda each: pair_limits(each, z))
    below, above = means.margins(z)
    differences = np.subtract.outer(means.value, means.value)
    np.fill_diagonal(differences, -np.inf)
    margins = np.hypot.outer(below, above)
    if means.correlation is not None:
        margins = np.sqrt(np.abs(margins**2 - 2 * means.correlation * np.outer(below, above)))
    return differences - margins, differences + margins.T


def selection_z(means: Means, limits: PairLimits = pair_limits) -> float:
    """The deviations to allow for having picked the pair that looks widest.

    Pairs that are plainly narrower than some other pair were never in the running, so they do
    not count. With one clear highest and one clear lowest group, nothing is added to 1.96.
    """
    z = tukey_z(len(means.value), means.confidence)
    lows, highs = limits(means, z)
    if lows.max() <= 0:
        return z
    contenders = np.count_nonzero(highs >= lows.max())
    return min(z, -float(ndtri((1 - means.confidence) / 2 / contenders)))


def gap_interval(means: Means) -> Disparity:
    """The gap among the groups whose mean is defined. It is undefined with fewer than two."""
    means = means.of(means.defined)
    if len(means.value) < 2:
        return UNDEFINED_DISPARITY
    lows, _ = pair_limits(means, selection_z(means))
    _, highs = pair_limits(means, means.z)
    span = means.ceiling - means.floor
    highs += _CONTINUITY * span / np.maximum.outer(means.size, means.size)
    differences = np.subtract.outer(means.value, means.value)
    return Disparity(
        value=float(differences.max()),
        low=max(float(lows.max()), 0.0),
        high=min(float(highs.max()), span),
        clear=float(differences.max(where=lows > 0, initial=0.0)),
    )


@dataclass(frozen=True)
class PairedMeans:
    """Each group's rate before and after. Their row-by-row sum and difference hold the pairing."""

    before: Means
    after: Means
    rise: Means
    both: Means

    def of(self, groups: Bools | Ints) -> "PairedMeans":
        parts = (self.before, self.after, self.rise, self.both)
        return PairedMeans(*(part.of(groups) for part in parts))

    def at(self, confidence: float) -> "PairedMeans":
        parts = (self.before, self.after, self.rise, self.both)
        return PairedMeans(*(part.at(confidence) for part in parts))

    def in_own_order(self) -> "PairedMeans":
        """The groups that have the rate, sorted by their figures, so that names break no tie."""
        keys = (self.before.size, self.rise.variance, self.after.value, self.before.value)
        order = np.lexsort(np.round(keys, 9))
        return self.of(order[self.before.defined[order]])

    def reversed(self) -> "PairedMeans":
        fall = replace(self.rise, value=-self.rise.value)
        return PairedMeans(self.after, self.before, fall, self.both)


def pair_up(
    sample: Sample, rate: Rate, after: Floats, sides: tuple[Means, Means] | None = None
) -> PairedMeans:
    """The rate under the sample's own scores and under ``after``, which ``sides`` may have."""
    old, new = (rate.values(x, sample.outcomes, sample.threshold) for x in (sample.scores, after))
    counted = sample.counted(rate)
    return PairedMeans(
        *(sides or (means_by_group(sample, old, counted), means_by_group(sample, new, counted))),
        means_by_group(sample, new - old, counted, (-1.0, 1.0)),
        means_by_group(sample, new + old, counted, (0.0, 2.0)),
    )


def gap_change(paired: PairedMeans) -> Estimate:
    """The gap after minus the gap before, among the groups whose rate is defined.

    A gap has a kink wherever two groups tie, so neither the delta method nor the bootstrap holds.
    But the change is  max over pairs p of  min over pairs q of  (p's difference after − q's
    before), and each term is linear. A limit for each term therefore gives one for the change: the
    maximum costs no allowance for multiplicity, and the minimum that of choosing q.
    """
    paired = paired.in_own_order()
    if len(paired.before.value) < 2:
        return UNDEFINED
    if paired.before.estimators:
        return _inferred_change(paired, gap_interval)
    value = float(np.ptp(paired.after.value) - np.ptp(paired.before.value))
    return Estimate(value, -_largest_rise(paired.reversed()), _largest_rise(paired))


def _inferred_change(paired: PairedMeans, disparity: Callable[[Means], Disparity]) -> Estimate:
    """The union of each estimator's change. It is not paired, which needs independent groups."""
    sides = zip(paired.before.estimators, paired.after.estimators, strict=True)
    changes = [disparity(after).minus(disparity(before)) for before, after in sides]
    return Estimate(changes[0].value, worst(changes, np.min).low, worst(changes).high)


def _largest_rise(paired: PairedMeans) -> float:
    """For each pair p after, q is p itself or the pair that most clearly differed before."""
    z = selection_z(paired.before)
    lows, _ = pair_limits(paired.before, z)
    _, against_itself = pair_limits(paired.rise, z)
    top, bottom = divmod(int(lows.round(12).argmax()), len(lows))
    against_widest = _against_pair(paired, top, bottom, z)
    return min(float(np.minimum(against_itself, against_widest).max()), 1.0)


def _against_pair(paired: PairedMeans, top: int, bottom: int, z: float) -> Floats:
    """At [i, j], the upper limit of (after i − after j) − (before top − before bottom)."""
    before_down, before_up = paired.before.margins(z)
    rise_down, rise_up = paired.rise.margins(z)
    both_down, both_up = paired.both.margins(z)
    # Groups are independent. One that stands in both pairs has one margin for its two terms.
    as_j, as_i = paired.after.margins(z)
    as_i[top], as_i[bottom] = rise_up[top], both_up[bottom]
    as_j[top], as_j[bottom] = both_down[top], rise_down[bottom]
    squares = np.add.outer(as_i**2, as_j**2)
    for group, margin in ((top, before_down[top]), (bottom, before_up[bottom])):
        others = np.arange(len(as_i)) != group
        squares += np.outer(others, others) * margin**2
    after, before = paired.after.value, paired.before.value
    limits: Floats = np.subtract.outer(after, after) - (before[top] - before[bottom])
    return limits + np.sqrt(squares)


def ratios_to(means: Means, reference: int) -> list[Estimate]:
    """Each group's mean over the reference group's. Undefined where that is 0, or either absent."""
    if not means.value[reference] > 0:
        return [UNDEFINED] * len(means.value)
    lows, highs = _ratio_limits(means, means.z)
    lows[reference, reference] = highs[reference, reference] = 1.0
    ends = zip(means.value / means.value[reference], lows[reference], highs[reference], strict=True)
    return [UNDEFINED if np.isnan(each[0]) else Estimate(*map(float, each)) for each in ends]


def ratios_to_best(means: Means, candidates: Ints) -> tuple[int, list[Estimate]]:
    """The candidate group with the highest mean, and each group's ratio to it."""
    among = means.of(candidates)
    # Of equal rates, the one that rests on more rows.
    best = int(np.lexsort((among.size, np.nan_to_num(among.value).round(12)))[-1])
    # Chance helps a group to come first, so the intervals allow for each that could have.
    rivals = np.count_nonzero(pair_limits(among, among.z)[0][best] <= 0) - 1
    reference = int(candidates[best])
    return reference, ratios_to(
        means.at(joint_confidence(int(rivals), means.confidence)), reference
    )


def lowest_ratio(means: Means) -> Disparity:
    """The lowest of the defined means over the highest; 1 if all are 0."""
    means = means.of(means.defined)
    if len(means.value) < 2:
        return UNDEFINED_DISPARITY
    gaps = _relative_gaps(means)
    lows, _ = _relative_limits(means, selection_z(means, _relative_limits))
    _, highs = _relative_limits(means, means.z)
    return Disparity(
        value=1 - float(gaps.max()),
        low=1 - float(highs.max()),
        high=1 - max(float(lows.max()), 0.0),
        clear=1 - float(gaps.max(where=lows > 0, initial=0.0)),
    )


def ratio_change(paired: PairedMeans) -> Estimate:
    """`lowest_ratio` after, minus that before."""
    paired = paired.in_own_order()
    if len(paired.before.value) < 2:
        return UNDEFINED
    if paired.before.estimators:
        return _inferred_change(paired, lowest_ratio)
    value = float(_relative_gaps(paired.before).max() - _relative_gaps(paired.after).max())
    return Estimate(value, -_largest_fall(paired), _largest_fall(paired.reversed()))


def _ratio_limits(means: Means, z: float) -> tuple[Floats, Floats]:
    """Limits of mean j / mean i at [i, j]."""
    if means.estimators:
        return means.union(lambda each: _ratio_limits(each, z))
    below, above = means.margins(z)
    squares, products = means.value**2, np.outer(means.value, means.value)
    if means.correlation is not None:
        products -= means.correlation * np.outer(above, below)
    numerators, denominators = np.maximum(squares - below**2, 0.0), squares - above**2
    roots = np.sqrt(np.maximum(products**2 - np.outer(denominators, numerators), 0.0))
    with np.errstate(divide="ignore", invalid="ignore"):
        lows = np.nan_to_num(numerators / (products + roots))
        return lows, 1 / lows.T


def _relative_gaps(means: Means) -> Floats:
    """1 − mean j / mean i at [i, j]."""
    with np.errstate(divide="ignore", invalid="ignore"):
        ratios = np.nan_to_num(means.value / means.value[:, None], nan=1.0)
    return np.asarray(1 - np.minimum(ratios, _CAP))


def _relative_limits(means: Means, z: float) -> tuple[Floats, Floats]:
    """Limits of `_relative_gaps`. No group is compared with itself, so the diagonal is lowest."""
    highs, lows = (1 - np.minimum(ends, _CAP) for ends in _ratio_limits(means, z))
    for ends in (lows, highs):
        np.fill_diagonal(ends, 1 - _CAP)
    return lows, highs


def _largest_fall(paired: PairedMeans) -> float:
    """Each pair after is set against itself before, and against the most clearly unequal pair."""
    z = selection_z(paired.before, _relative_limits)
    old, new = _relative_gaps(paired.before), _relative_gaps(paired.after)
    lows, highs = _relative_limits(paired.before, z)[0], _relative_limits(paired.after, z)[1]
    own = np.arange(old.size).reshape(old.shape)
    limits = []
    for pairs in (own, np.full_like(own, lows.round(12).argmax())):
        top, bottom = pairs // len(old), pairs % len(old)
        up, down = highs - new, (old - lows)[top, bottom]
        squares = up**2 + down**2 - 2 * _correlation(paired, top, bottom, z) * up * down
        limits.append(new - old[top, bottom] + np.sqrt(np.maximum(squares, 0.0)))
    return min(float(np.minimum(*limits)[~np.eye(len(old), dtype=bool)].max()), 1.0)


def _correlation(paired: PairedMeans, top: Ints, bottom: Ints, z: float) -> Floats:
    """At [i, j], that of after j / after i with before bottom / before top, to first order.

    Margins stand in for standard errors, so that a small group is never taken to be exact.
    """
    old, new = (np.mean(means.margins(z), axis=0) for means in (paired.before, paired.after))
    rise = np.maximum(*paired.rise.margins(z))
    shared = np.clip((old**2 + new**2 - rise**2) / 2, -old * new, old * new)
    before, after = paired.before.value, paired.after.value
    i, j = np.indices((len(before), len(before)))
    with_i, with_j = (
        shared[group] * (before[top] * (group == bottom) - before[bottom] * (group == top))
        for group in (i, j)
    )
    errors = np.hypot(after[i] * new[j], after[j] * new[i])
    errors *= np.hypot(before[top] * old[bottom], before[bottom] * old[top])
    return np.asarray(
        (after[i] * with_j - after[j] * with_i) / np.where(errors > 0, errors, np.inf)
    )
