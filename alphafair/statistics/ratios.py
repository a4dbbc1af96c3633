"""Intervals for a ratio of two rates, for the lowest over the highest, and for its change.

One minus a ratio is a relative gap, so the arguments of `gaps` carry over.
Only the limits of one pair differ: they are Fieller's, from each rate's own unequal margins
(the MOVER method: Donner and Zou, 2012).
"""

import numpy as np

from alphafair.arrays import Floats, Ints
from alphafair.statistics.gaps import (
    UNDEFINED_DISPARITY,
    Disparity,
    PairedMeans,
    pair_limits,
    selection_z,
)
from alphafair.statistics.means import UNDEFINED, Estimate, Means, joint_confidence

# A ratio above 1 is never the lowest, so capping it changes no result and keeps sums finite.
_CAP = 2.0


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
    return reference, ratios_to(means.at(joint_confidence(int(rivals))), reference)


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
    value = float(_relative_gaps(paired.before).max() - _relative_gaps(paired.after).max())
    return Estimate(value, -_largest_fall(paired), _largest_fall(paired.reversed()))


def _ratio_limits(means: Means, z: float) -> tuple[Floats, Floats]:
    """Limits of mean j / mean i at [i, j]."""
    below, above = means.margins(z)
    squares, products = means.value**2, np.outer(means.value, means.value)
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
