"""A paired interval for the change in a gap, from two scores on the same rows.

A gap has a kink wherever two groups tie, so neither the delta method nor the bootstrap holds.
But the change is  max over pairs p of  min over pairs q of  (p's difference after − q's before),
and each term is linear. A limit for each term therefore gives one for the change: the maximum
costs no allowance for multiplicity, and the minimum that of choosing q.
"""

from dataclasses import dataclass, replace

import numpy as np

from alphafair.arrays import Bools, Floats, Ints
from alphafair.core.sample import Sample
from alphafair.rates import Rate
from alphafair.statistics.gaps import pair_limits, selection_z
from alphafair.statistics.means import UNDEFINED, Estimate, Means, means_by_group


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
    old, new = (
        rate.values(scores, sample.outcomes, sample.threshold) for scores in (sample.scores, after)
    )
    return PairedMeans(
        *(sides or (means_by_group(sample, old, rate), means_by_group(sample, new, rate))),
        means_by_group(sample, new - old, rate, (-1.0, 1.0)),
        means_by_group(sample, new + old, rate, (0.0, 2.0)),
    )


def gap_change(paired: PairedMeans) -> Estimate:
    """The gap after minus the gap before, among the groups whose rate is defined."""
    paired = paired.in_own_order()
    if len(paired.before.value) < 2:
        return UNDEFINED
    value = float(np.ptp(paired.after.value) - np.ptp(paired.before.value))
    return Estimate(value, -_largest_rise(paired.reversed()), _largest_rise(paired))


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
