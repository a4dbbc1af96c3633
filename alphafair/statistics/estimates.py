"""The table of estimates, from which every verdict, sentence, chart and JSON value is selected.

A row of the table is a measure, a side and a group, with a value and its interval. `Findings` has
such a table for each attribute and period. A measure is a `Rate`, or one of these names:

- Of each group: rows, selected, positives (counts, whatever the weights); effective rows, effective
  positive rows, effective negative rows; base_rate, log_loss, calibration, observed_over_expected;
  impact_ratio, smd, scoring_rate, scoring_ratio; and as changes, raised and lowered (counts).
- Of all the rows: volume, base_rate, error, cost, log_loss, auc, cvar.

A measure that the rows cannot give, for want of labels or scores, is not in the table.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np

from alphafair.arrays import Bools, Floats, Ints
from alphafair.core.constraint import ROUNDING
from alphafair.criteria.gaps import FOUR_FIFTHS
from alphafair.metrics import BETA
from alphafair.rates import SELECTION, Rate
from alphafair.statistics.gaps import Disparity, PairedMeans, gap_change, gap_interval
from alphafair.statistics.means import CONFIDENCE, FEW_ROWS, NO_CHANGE, UNDEFINED, Estimate, Means
from alphafair.statistics.ratios import lowest_ratio, ratio_change

Measure = Rate | str
# Under the original scores, under the repaired ones, and the paired difference between the two.
Side = Literal["before", "after", "change"]
# A group's number, all the rows together, or the highest group minus the lowest.
Group = int | Literal["all", "gap"]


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
    adverse : whether a positive decision is the bad one for the person.
    candidates : the groups that fit the reference that the user named, if any.
    beta : CVaR's tail is the worst 1 − ``beta`` of the rows.
    price : a false positive's share of the two errors' costs, or None if no repair was tried.
    moved : whether a repair changed any score.
    means, paired : the moments behind the table, for intervals at other levels of confidence.
    references : the group that each ratio is taken against.
    bins : each side's `calibration_bins`.
    """

    name: str = ""
    groups: tuple[str, ...] = ()
    unknown: int = 0
    ungrouped: int = 0
    adverse: bool = False
    candidates: tuple[int, ...] = ()
    beta: float = BETA
    price: float | None = None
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
        if isinstance(figures, Means):
            self.means[measure, side] = figures
            figures = figures.estimates()
        for group, each in enumerate(figures):
            estimate = each if isinstance(each, Estimate) else Estimate(*[float(each)] * 3)
            self.table[measure, side, group] = estimate

    def __contains__(self, measure: Measure) -> bool:
        return (measure, "before", 0) in self.table or (measure, "before", "all") in self.table

    @property
    def rates(self) -> list[Rate]:
        return [rate for rate, side in self.means if isinstance(rate, Rate) and side == "before"]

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
        return self.values(measure, side).astype(np.intp)

    def overall(self, measure: str, side: Side = "before") -> Estimate:
        return self.table[measure, side, "all"]

    def overall_trend(self, measure: str) -> Trend:
        before = self.overall(measure)
        if not self.moved:
            return Trend(before, before, NO_CHANGE)
        return Trend(before, self.overall(measure, "after"), self.overall(measure, "change"))

    def cost(self, price: float, side: Side = "before") -> float:
        """What the wrong decisions cost for each row. At a price of ½ it is the error."""
        if "error" not in self:
            return np.nan
        # The error is the sum of the two kinds, and the volume less the base rate their difference.
        surplus = self.overall("volume", side).value - self.overall("base_rate").value
        return self.overall("error", side).value + (2 * price - 1) * surplus

    def below_four_fifths(self, side: Side = "before") -> Bools:
        """Like the rule, this goes by the ratio and not by its interval."""
        return self.values("impact_ratio", side) < FOUR_FIFTHS - ROUNDING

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
        means = self.means[rate, side].at(confidence)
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
        paired = self.paired[rate].at(confidence)
        change = gap_change if kind == "gap" else ratio_change
        after = self.disparity(rate, "after", kind, confidence, groups)
        return Trend(before, after, change(paired if groups is None else paired.of(groups)))

    def trend_without_small(
        self, rate: Rate, kind: str = "gap", confidence: float = CONFIDENCE
    ) -> Trend | None:
        large = self.large(rate)
        return None if large is None else self.trend(rate, kind, confidence, large)
