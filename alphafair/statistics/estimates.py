"""The table of estimates, from which every verdict, sentence, chart and JSON value is selected.

A row of the table is a measure, a side and a group, with a value and its interval. `Findings` has
such a table for each attribute and period. A measure is a `Rate`, or one of these names:

- Of each group: rows, selected, positives (counts, whatever the weights); effective rows, effective
  positive rows, effective negative rows; base_rate, log_loss, calibration, observed_over_expected;
  impact_ratio, smd, scoring_ratio; and as changes, raised and lowered (counts), and
  raised_base_rate and lowered_base_rate (the share of those rows with a positive outcome).
- Of all the rows: volume, base_rate, error, cost, log_loss, auc, cvar, median.

Where groups are known only as chances, a rate or a ratio has the leading estimator's value, and the
union of all the estimators' intervals. Each one's own figures are in the rows that `own` names.

A measure that the rows cannot give, for want of labels or scores, is not in the table.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from itertools import compress
from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np

from alphafair.arrays import Bools, Floats, Ints
from alphafair.core.constraint import ROUNDING
from alphafair.core.sample import FEWEST_PEOPLE
from alphafair.criteria.gaps import FOUR_FIFTHS
from alphafair.metrics import BETA
from alphafair.rates import NON_SELECTION, SELECTION, Rate
from alphafair.statistics.gaps import (
    Disparity,
    PairedMeans,
    gap_change,
    gap_interval,
    lowest_ratio,
    ratio_change,
)
from alphafair.statistics.means import (
    CONFIDENCE,
    FEW_ROWS,
    NO_CHANGE,
    UNDEFINED,
    Estimate,
    Means,
    worst,
)

if TYPE_CHECKING:
    from alphafair.statistics.adjusted import Adjusted

Measure = Rate | str
# Under the original scores, under the repaired ones, and the paired difference between the two.
Side = Literal["before", "after", "change"]
# A group's number, all the rows together, or the highest group minus the lowest.
Group = int | Literal["all", "gap"]

# The selection rate and its complement, had the threshold been the median of all the scores.
SCORING = Rate("scoring_rate", "share above the median")
NON_SCORING = Rate("non_scoring_rate", "share not above the median", "no_decision")
AT_MEDIAN = {SELECTION: SCORING, NON_SELECTION: NON_SCORING}
# A rate that is not in the table is 1 minus this one.
OPPOSITE = {NON_SELECTION: SELECTION}
# These give no score or outcome away, so even the smallest group has them.
_ALWAYS_SHOWN = {"effective rows", "selected", "impact_ratio", "raised", "lowered", *AT_MEDIAN}
# New York's Local Law 144 lets an audit pass over only the groups with less of the rows.
_REFERENCE_SHARE = 0.02


def own(estimator: str, measure: Measure) -> str:
    """The measure that holds one estimator's own figures."""
    return f"{estimator} {measure.key if isinstance(measure, Rate) else measure}"


class Trend(NamedTuple):
    """One figure on each side."""

    before: Estimate
    after: Estimate
    change: Estimate


@dataclass(eq=False)
class Estimates:
    """The table of one attribute.

    Attributes
    ----------
    name, groups : what the attribute and its groups are called.
    unknown : the rows that are blank in this attribute, whether or not they were dropped.
    ungrouped : the rows that are in no group, and count only toward figures over all the rows.
    without_outcome : the rows with a blank label, which count only where no outcome is needed.
    withheld : the groups with fewer than `FEWEST_PEOPLE` people.
    estimators : their names, the leading one first, if the groups are known only as chances.
    lopsided : whether outcomes are known far more often after one decision than after the other.
    adverse : whether a positive decision is the bad one for the person.
    default_cut : whether nobody gave a threshold, a share to select or the decisions.
    median : that of the original scores, where it counts rows that are not in the sample.
    candidates : the groups that fit the reference that the user named, if any.
    beta : CVaR's tail is the worst 1 − ``beta`` of the rows.
    price : a false positive's share of the two errors' costs. At ½, the cost is the error.
    confidence : the least level of the groups' intervals, which is higher for several thresholds.
    adjusted : the same table within strata, if there are any.
    moved : whether a repair changed any score.
    means, paired : the moments behind the table, for intervals at other levels of confidence.
    references : the group that each ratio is taken against.
    bins : each side's `calibration_bins`.
    """

    name: str = ""
    groups: tuple[str, ...] = ()
    unknown: int = 0
    ungrouped: int = 0
    without_outcome: int = 0
    estimators: tuple[str, ...] = ()
    lopsided: bool = False
    withheld: tuple[int, ...] = ()
    adverse: bool = False
    default_cut: bool = False
    median: float | None = None
    candidates: tuple[int, ...] = ()
    beta: float = BETA
    price: float = 0.5
    confidence: float = CONFIDENCE
    adjusted: "Adjusted | None" = None
    moved: bool = False
    table: dict[tuple[Measure, Side, Group], Estimate] = field(default_factory=dict)
    means: dict[tuple[Measure, Side], Means] = field(default_factory=dict)
    paired: dict[Rate, PairedMeans] = field(default_factory=dict)
    references: dict[tuple[Measure, Side], int] = field(default_factory=dict)
    bins: dict[Side, Floats] = field(default_factory=dict)

    def add(
        self, measure: Measure, side: Side, figures: Means | Iterable[Estimate | float]
    ) -> None:
        """Add a row for each group. A plain number has no interval."""
        withheld = () if measure in _ALWAYS_SHOWN else self.withheld
        if isinstance(figures, Means):
            hide = np.isin(np.arange(len(figures.value)), withheld)
            value, size = np.where(hide, np.nan, figures.value), np.where(hide, 0, figures.size)
            figures = replace(figures, value=value, size=size).at(self.confidence)
            self.means[measure, side] = figures
            for name, part in zip(self.estimators, figures.estimators, strict=False):
                for group, estimate in enumerate(part.estimates()):
                    self.table[own(name, measure), side, group] = (
                        UNDEFINED if hide[group] else estimate
                    )
            figures = figures.estimates()
        for group, each in enumerate(figures):
            estimate = each if isinstance(each, Estimate) else Estimate(*[float(each)] * 3)
            self.table[measure, side, group] = UNDEFINED if group in withheld else estimate

    def __contains__(self, measure: Measure) -> bool:
        return (measure, "before", 0) in self.table or (measure, "before", "all") in self.table

    @property
    def judged(self) -> "Estimates":
        """The table that limits are judged on."""
        return self.adjusted or self

    @property
    def rates(self) -> list[Rate]:
        found = [rate for rate, side in self.means if isinstance(rate, Rate) and side == "before"]
        return [rate for rate in found if rate not in AT_MEDIAN.values()]

    @property
    def sides(self) -> list[Side]:
        """Before, and after if the scores changed."""
        return ["before", "after"] if self.moved else ["before"]

    def by_group(self, measure: Measure, side: Side = "before") -> list[Estimate]:
        return [self.table.get((measure, side, g), UNDEFINED) for g in range(len(self.groups))]

    def values(self, measure: Measure, side: Side = "before") -> Floats:
        """Each group's value, or NaN where the rows do not give it."""
        return np.array([each.value for each in self.by_group(measure, side)])

    def counts(self, measure: str = "rows", side: Side = "before") -> Ints:
        return np.nan_to_num(self.values(measure, side)).astype(np.intp)

    def overall(self, measure: str, side: Side = "before") -> Estimate:
        return self.table.get((measure, side, "all"), UNDEFINED)

    def overall_trend(self, measure: str) -> Trend:
        before = self.overall(measure)
        if not self.moved:
            return Trend(before, before, NO_CHANGE)
        return Trend(before, self.overall(measure, "after"), self.overall(measure, "change"))

    def below_four_fifths(self, side: Side = "before", ratio: str = "impact_ratio") -> Bools:
        """Like the rule, this goes by the ratio and not by its interval."""
        return self.values(ratio, side) < FOUR_FIFTHS - ROUNDING

    def lowest(self, ratio: str) -> Estimate:
        """The lowest impact or scoring ratio, without tiny groups."""
        return worst(compress(self.by_group(ratio), self.sizeable()), np.min)

    def small(self, measure: Measure = SELECTION) -> Bools:
        """The groups whose measure is defined, but rests on too few rows to say much."""
        rows = self._effective_rows(measure)
        return (rows > 0) & (rows.round(6) < FEW_ROWS)

    def large(self, measure: Measure) -> Bools | None:
        """The groups that are not small, if there are two or more and some other group is.

        One tiny group can widen an interval to all of [0, 1], and hide what the rest show.
        """
        rest = self._effective_rows(measure).round(6) >= FEW_ROWS
        return rest if self.small(measure).any() and rest.sum() > 1 else None

    def sizeable(self) -> Bools:
        """The groups that count for the four-fifths rule: all but tiny ones, if any is left."""
        rows = self.counts()
        rest = (rows > 0) & ~self.small()
        # Chances can say next to nothing of a group, however large it is.
        if not self.estimators:
            rest |= rows >= max(_REFERENCE_SHARE * rows.sum(), FEWEST_PEOPLE)
        return rest if rest.any() else np.ones_like(rest)

    def _effective_rows(self, measure: Measure) -> Floats:
        rows = measure.counted_rows if isinstance(measure, Rate) else "rows"
        return self.values(f"effective {rows}")

    def gap(self, rate: Rate, side: Side = "before") -> Estimate:
        return self.table[rate, side, "gap"]

    def disparity(
        self,
        rate: Rate,
        side: Side = "before",
        kind: str = "gap",
        confidence: float = CONFIDENCE,
        groups: Bools | None = None,
    ) -> Disparity:
        """The gap or the lowest ratio in a rate, among ``groups`` or among all."""
        means = self.means.get((rate, side)) or self.means[OPPOSITE[rate], side].complement()
        means = means.at(max(confidence, self.confidence))
        interval = gap_interval if kind == "gap" else lowest_ratio
        return interval(means if groups is None else means.of(groups))

    def trend(
        self,
        rate: Rate,
        kind: str = "gap",
        confidence: float = CONFIDENCE,
        groups: Bools | None = None,
    ) -> Trend:
        """The `disparity` on each side."""
        before = self.disparity(rate, "before", kind, confidence, groups)
        if not self.moved:
            return Trend(before, before, NO_CHANGE if before.defined else before)
        after = self.disparity(rate, "after", kind, confidence, groups)
        return Trend(
            before, after, self.change(rate, kind, max(confidence, self.confidence), groups)
        )

    def change(self, rate: Rate, kind: str, confidence: float, groups: Bools | None) -> Estimate:
        paired = self.paired[rate].at(confidence)
        change = gap_change if kind == "gap" else ratio_change
        return change(paired if groups is None else paired.of(groups))

    def trend_without_small(
        self, rate: Rate, kind: str = "gap", confidence: float = CONFIDENCE
    ) -> Trend | None:
        large = self.large(rate)
        return None if large is None else self.trend(rate, kind, confidence, large)
