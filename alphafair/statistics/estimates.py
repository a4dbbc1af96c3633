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
from copy import deepcopy
from dataclasses import dataclass, field, replace
from itertools import compress
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np

from alphafair.arrays import Bools, Floats, Ints
from alphafair.core.constraint import ROUNDING
from alphafair.core.sample import Sample
from alphafair.criteria.gaps import FOUR_FIFTHS
from alphafair.metrics import BETA, auc
from alphafair.rates import MEAN_SCORE, NON_SELECTION, SELECTION, STANDARD_RATES, Rate
from alphafair.statistics.gaps import (
    Disparity,
    PairedMeans,
    gap_change,
    gap_interval,
    lowest_ratio,
    pair_up,
    ratio_change,
    ratios_to,
    ratios_to_best,
)
from alphafair.statistics.losses import (
    calibration_bins,
    calibration_intervals,
    cvar_change,
    cvar_interval,
    log_losses,
    observed_over_expected,
)
from alphafair.statistics.means import (
    CONFIDENCE,
    FEW_ROWS,
    NO_CHANGE,
    UNDEFINED,
    Estimate,
    Means,
    group_shares,
    means_by_group,
    overall_mean,
    row_weights,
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
# The figures of fewer people would give away one person's score or outcome, but for these.
FEWEST_SHOWN = 5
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
    withheld : the groups with fewer than `FEWEST_SHOWN` people.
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
            rest |= rows >= max(_REFERENCE_SHARE * rows.sum(), FEWEST_SHOWN)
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


def measure(
    sample: Sample,
    rates: Iterable[Rate] = STANDARD_RATES,
    *,
    decisions: Bools | None = None,
    scored: bool = True,
    **about: Any,
) -> Estimates:
    """Measure the sample's scores, leaving out whatever its rows cannot give.

    Parameters
    ----------
    decisions
        Those actually made, where they are not the scores above the threshold.
    scored
        False if there are only ``decisions``. The sample's scores are then not read.
    **about
        The fields of `Estimates` that describe the attribute. Groups are numbered unless named.
    """
    found = Estimates(**{"groups": tuple(map(str, range(sample.n_groups))), **about})
    (seen, _), (known, _) = sample.with_outcomes(), _in_groups(sample)
    rates = [rate for rate in rates if scored or rate.quantity != "score"]
    rates = [rate for rate in rates if seen.outcomes is not None or not rate.needs_labels]
    found.ungrouped = len(sample.groups) - len(known.groups)
    found.without_outcome = 0 if sample.known is None else int((~sample.known).sum())
    found.estimators = tuple(sample.chances.estimators) if sample.chances else ()
    found.add("rows", "before", _count(known))
    found.withheld = _too_few_to_show(known, found.counts())
    # Free of the scores, so that the same groups are small before and after a repair.
    zeros = np.zeros(len(known.groups), dtype=bool)
    for rows, rate in {rate.counted_rows: rate for rate in rates}.items():
        sizes = means_by_group(known, zeros, known.counted(rate)).size
        found.add(f"effective {rows}", "before", sizes)
    if seen.outcomes is not None:
        positive = np.asarray(known.outcomes)
        found.add("positives", "before", _count(known, positive))
        found.add("base_rate", "before", means_by_group(known, positive, known.known))
        found.table["base_rate", "before", "all"] = _overall(seen, seen.labels)
    _add_side(found, "before", sample, rates, decisions, scored)
    if seen.outcomes is not None and scored:
        _add_losses(found, "before", seen, log_losses(seen, seen.scores))
    return found


def compare(sample: Sample, before: Estimates, scores: Floats) -> Estimates:
    """A copy of the sample's table, with the rows for repaired ``scores`` and for the change."""
    found, repaired = deepcopy(replace(before, adjusted=None)), replace(sample, scores=scores)
    found.moved = not np.array_equal(sample.scores, scores)
    old, new = sample.scores > sample.threshold, scores > sample.threshold

    def add_change(name: str, rises: Floats, widest: float = 1.0) -> None:
        change = _overall(sample, rises, (-widest, widest)) if found.moved else NO_CHANGE
        found.table[name, "change", "all"] = change

    _add_side(found, "after", repaired, before.rates, new, scored=True)
    for rate in before.rates:
        sides = found.means[rate, "before"], found.means[rate, "after"]
        found.paired[rate] = pair_up(sample, rate, scores, sides)
    found.add("raised", "change", _count(sample, new & ~old))
    found.add("lowered", "change", _count(sample, old & ~new))
    add_change("volume", new.astype(float) - old)
    # All that follows needs outcomes.
    sample, rows = sample.with_outcomes()
    if sample.outcomes is None:
        return found
    scores, old, new = scores[rows], old[rows], new[rows]
    repaired = replace(sample, scores=scores)
    for name, turned in {"raised": new & ~old, "lowered": old & ~new}.items():
        counts, positives = _count(sample, turned), _count(sample, turned & sample.labels)
        shown = np.where((counts < FEWEST_SHOWN) | bool(found.estimators), np.nan, counts)
        found.add(f"{name}_base_rate", "change", positives / shown)
    more_errors = (new != sample.labels).astype(float) - (old != sample.labels)
    costs, dearest = _error_costs(sample, found.price)
    add_change("error", more_errors)
    add_change("cost", costs * more_errors, dearest)
    losses = log_losses(sample, scores)
    _add_losses(found, "after", repaired, losses)
    rises = losses - log_losses(sample, sample.scores)
    widest = float(np.abs(rises).max(where=row_weights(sample) > 0, initial=1e-12))
    if not found.estimators:
        tail = cvar_change(sample, scores, found.beta) if found.moved else NO_CHANGE
        found.table["cvar", "change", "all"] = tail
        found.add("log_loss", "change", means_by_group(sample, rises, bounds=(-widest, widest)))
    add_change("log_loss", rises, widest)
    return found


def _add_side(
    found: Estimates,
    side: Side,
    sample: Sample,
    rates: Iterable[Rate],
    decisions: Bools | None,
    scored: bool,
) -> None:
    """The rates and their gaps, and each group against the reference group."""
    decided = sample.scores > sample.threshold if decisions is None else decisions
    known, rows = _in_groups(sample)
    for rate in rates:
        values: Floats | Bools = sample.scores
        if rate.quantity != "score":
            values = rate.values(decided, sample.outcomes, 0.5).astype(bool)
        means = means_by_group(known, values[rows], known.counted(rate))
        found.add(rate, side, means)
        found.table[rate, side, "gap"] = gap_interval(found.means[rate, side])
    found.add("selected", side, _count(known, decided[rows]))
    found.means["volume", side] = volume = overall_mean(sample, decided)
    found.table["volume", side, "all"] = volume.estimates()[0]
    seen, rows = sample.with_outcomes()
    if seen.outcomes is not None:
        wrong, (costs, dearest) = decided[rows] != seen.labels, _error_costs(seen, found.price)
        found.table["error", side, "all"] = _overall(seen, wrong)
        found.table["cost", side, "all"] = _overall(seen, costs * wrong, (0.0, dearest))
    reference = _add_ratios(found, "impact_ratio", side, found.means[SELECTION, side])
    if scored:
        median = found.median if side == "before" else None
        if median is None:
            median = median_score(sample.scores, sample.weights)
        found.table["median", side, "all"] = Estimate(*[median] * 3)
        found.add(SCORING, side, means_by_group(known, known.scores > median))
        found.add(NON_SCORING, side, found.means[SCORING, side].complement())
        _add_ratios(found, "scoring_ratio", side, found.means[SCORING, side])
        found.add("smd", side, _standardised(found, side, group_shares(known), reference))


def median_score(scores: Floats, weights: Floats | None) -> float:
    """The lower of two middle scores. The same rows lie above it as above their midpoint."""
    return float(np.quantile(scores, 0.5, weights=weights, method="inverted_cdf"))


def _add_ratios(found: Estimates, name: str, side: Side, means: Means) -> int:
    """Return the reference: the most favoured candidate, or group, that is large enough."""
    groups = np.array(found.candidates or range(len(found.groups)))
    for preferred in (means.defined, found.sizeable()):
        if preferred[groups].any():
            groups = groups[preferred[groups]]
    favourable = means.complement() if found.adverse else means
    found.references[name, side], ratios = ratios_to_best(favourable, groups)
    found.add(name, side, ratios)
    reference = found.references[name, side]
    for estimator, part in zip(found.estimators, favourable.estimators, strict=True):
        for group, ratio in enumerate(ratios_to(part, reference)):
            shown = ratio if ratios[group].defined else UNDEFINED
            found.table[own(estimator, name), side, group] = shown
    return reference


def _standardised(found: Estimates, side: Side, shares: Floats, reference: int) -> Floats:
    """Cohen's d against the reference group. It is NaN where neither group's scores vary."""
    scores, rows = found.means[MEAN_SCORE, side], found.values("effective rows")
    squares, both = shares * scores.variance, rows + rows[reference]
    with np.errstate(divide="ignore", invalid="ignore"):
        pooled = (squares + squares[reference]) / (shares + shares[reference]) * both / (both - 2)
        deviation = np.sqrt(np.where(pooled > 1e-20, pooled, np.nan))
    return np.asarray((scores.value - scores.value[reference]) / deviation)


def _add_losses(found: Estimates, side: Side, sample: Sample, losses: Floats) -> None:
    """The measures that need both labels and scores. ``losses`` has each row's log-loss."""
    found.table["log_loss", side, "all"] = _overall(sample, losses, (0.0, float(losses.max())))
    area = auc(sample.labels, sample.scores, sample.weights)
    found.table["auc", side, "all"] = Estimate(area, area, area)
    if found.estimators:
        return
    known, rows = _in_groups(sample)
    by_group = means_by_group(known, losses[rows])
    found.add("log_loss", side, by_group.value)
    found.table["cvar", side, "all"] = cvar_interval(by_group, group_shares(known), found.beta)
    excess = means_by_group(known, known.scores - known.labels, bounds=(-1.0, 1.0))
    found.means["excess", side], found.bins[side] = excess, calibration_bins(known)
    found.add("calibration", side, calibration_intervals(known, found.bins[side], excess))
    observed, expected = found.means["base_rate", "before"], means_by_group(known, known.scores)
    found.add("observed_over_expected", side, observed_over_expected(observed, expected, excess))


def _too_few_to_show(known: Sample, rows: Ints) -> tuple[int, ...]:
    people = rows
    if known.ids is not None and not known.chances:
        pairs = np.unique(known.ids.astype(np.int64) * known.n_groups + known.groups)
        people = np.bincount(pairs % known.n_groups, minlength=known.n_groups)
    return tuple(np.flatnonzero((people > 0) & (people < FEWEST_SHOWN)).tolist())


def _error_costs(sample: Sample, price: float) -> tuple[Floats, float]:
    """What a wrong decision costs for each row, and the most that it can cost."""
    return 2 * np.where(sample.labels, 1 - price, price), 2 * max(price, 1 - price)


def _overall(
    sample: Sample, values: Floats | Bools, bounds: tuple[float, float] = (0.0, 1.0)
) -> Estimate:
    return overall_mean(sample, values, bounds).estimates()[0]


def _count(sample: Sample, marked: Bools | None = None) -> Ints:
    if sample.chances:
        return sample.chances.rows if marked is None else sample.chances.count(marked)
    groups = sample.groups if marked is None else sample.groups.compress(marked)
    return np.bincount(groups, minlength=sample.n_groups)


def _in_groups(sample: Sample) -> tuple[Sample, Ints | slice]:
    """The rows whose group is known, and their positions. Only overall figures count the rest."""
    rows = slice(None) if sample.groups.min() >= 0 else np.flatnonzero(sample.groups >= 0)
    return sample.take(rows), rows
