"""All that an audit or a repair found, and the names that its text, JSON and page share."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from alphafair.core.constraint import Constraint
from alphafair.core.sample import FEWEST_PEOPLE
from alphafair.drift import Shift
from alphafair.errors import Note
from alphafair.model.wrapper import Wrapper
from alphafair.rates import SELECTION, Rate
from alphafair.reports.markup import UNDEFINED, number, printable, quoted, series
from alphafair.statistics.estimates import AT_MEDIAN, SCORING, Estimates, Measure, Trend
from alphafair.statistics.goals import Judgement
from alphafair.statistics.means import FEW_ROWS, Estimate, worst
from alphafair.statistics.verdict import Verdict

FEW = "*"
MOST_AT_THE_TOP = 8


@dataclass(frozen=True)
class RepairFindings:
    """A repair that was judged: a saved one on new rows, or one just fitted, by cross-fitting.

    Attributes
    ----------
    wrapper : the one that is saved. It changes no score if the one that was tried is dropped.
    criterion : the names of the criteria that it is judged by.
    folds : how many were used to cross-fit, or None for a saved wrapper.
    notes, cautions : further sentences for the reader, of which the cautions come first.
    price : a false positive's share of the two errors' prices, or None if nothing implies one.
    tied : whether many rows share one score, and the fitting rows miss a bound.
    own_rows : whether the folds' wrappers were so unlike the saved one that its own figures, on
        its fitting rows, stand in place of theirs.
    stand_in : for blind rules, the AUC with which they tell each attribute's groups apart.
    """

    wrapper: Wrapper
    criterion: str
    verdict: Verdict
    folds: int | None = None
    notes: tuple[Note, ...] = ()
    cautions: tuple[Note, ...] = ()
    forced: bool = False
    price: float | None = None
    tied: bool = False
    own_rows: bool = False
    stand_in: tuple[float, ...] = ()

    @property
    def changed(self) -> bool:
        return self.wrapper.changed

    @property
    def reads(self) -> tuple[str, ...]:
        """The columns that the rules read. A fit that changes nothing has no rules."""
        return () if self.folds and not self.changed else self.wrapper.required_columns

    @property
    def held_out(self) -> bool:
        """Whether the figures after the repair come from cross-fitting."""
        return self.folds is not None and not self.own_rows


class CheckedWrapper(NamedTuple):
    """A wrapper's file name, or None if it was given in Python, and the SHA-256 of its text."""

    name: str | None
    checksum: str


@dataclass(frozen=True)
class Findings:
    """The result of an audit, a check or a repair.

    Attributes
    ----------
    source : the file's name.
    columns : which column had which role, as text for the reader.
    threshold : on the scale from 0 to 1, onto which ``score_range`` is mapped.
    dropped : the rows left out for blanks.
    attributes : a table for the group columns' intersection, if any, then for each one on its own.
    score_span, at_threshold : the lowest and highest score, and the rows exactly at the threshold.
    limits : the verdict on the limits that a plain audit was given.
    drift : in a check, every figure then and now. None if the wrapper remembers none.
    changed_columns : those of the warnings that say how a tested column has changed.
    broken : whether one has changed so much that `apply` would refuse the rows.
    periods : each period's name and findings, in order.
    thresholds : the findings at each of several. The other fields are then those of the worst.
    outcomes : the negative and the positive label as the file spells them, or "" if absent.
    negatives : for the label and the decision, the negative values, if an option chose them.
    """

    source: str
    columns: dict[str, str]
    threshold: float
    dropped: int
    attributes: tuple[Estimates, ...]
    score_range: tuple[float, float] | None = None
    outcomes: tuple[str, str] = ("", "")
    negatives: tuple[tuple[str, list[str]], ...] = ()
    repair: RepairFindings | None = None
    warnings: tuple[Note, ...] = ()
    score_span: tuple[float, float] = (0.0, 1.0)
    at_threshold: int = 0
    limits: Verdict | None = None
    checked: CheckedWrapper | None = None
    drift: tuple[Shift, ...] | None = None
    changed_columns: tuple[str, ...] = ()
    broken: bool = False
    period_column: str | None = None
    periods: tuple[tuple[str, "Findings"], ...] = ()
    thresholds: tuple["Findings", ...] = ()

    @property
    def first(self) -> Estimates:
        """Figures over all the rows are the same for every attribute, so they are read here."""
        return self.attributes[0]

    @property
    def wrapper(self) -> Wrapper | None:
        return self.repair.wrapper if self.repair else None

    @property
    def adverse(self) -> bool:
        return self.first.adverse

    @property
    def within(self) -> str:
        """Words such as " within 'job'", if groups are compared within strata."""
        adjusted = self.first.adjusted
        return f" within {' and '.join(map(quoted, adjusted.within))}" if adjusted else ""

    @property
    def at_cut(self) -> str:
        """Words such as " at 0.8", if there are several thresholds."""
        return f" at {self.in_file(self.threshold):g}" if self.thresholds else ""

    @property
    def rows(self) -> int:
        return int(self.first.counts().sum()) + self.first.ungrouped

    @property
    def drifted(self) -> list[Shift]:
        return [shift for shift in self.drift or () if shift.changed]

    @property
    def drifted_periods(self) -> list[tuple[str, "Findings"]]:
        return [(name, each) for name, each in self.periods if each.drifted]

    @property
    def by_median(self) -> bool:
        """With no threshold, decision or outcome, groups are compared at the median score."""
        return self.first.default_cut and "label" not in self.columns and not self.repair

    @property
    def ratio(self) -> str:
        """The measure that leads an audit."""
        return "scoring_ratio" if self.by_median else "impact_ratio"

    @property
    def rate(self) -> Rate:
        """The rate behind the `ratio`."""
        return SCORING if self.by_median else SELECTION

    @property
    def judges_probabilities(self) -> bool:
        return any(each.goal.is_loss for each in self.judgements)

    @property
    def decides(self) -> bool:
        """False for a repair of probabilities for which nobody gave a threshold."""
        return not (self.repair and self.first.default_cut and self.judges_probabilities)

    @property
    def probabilities(self) -> bool:
        """Points on a scale of their own, such as a credit bureau's, claim to be no chances."""
        return self.score_range in (None, (0, 1), (0, 100)) or self.judges_probabilities

    @property
    def lowest(self) -> float:
        """The lowest ratio of any attribute."""
        return worst((each.judged.lowest(self.ratio) for each in self.attributes), np.min).value

    def lowest_ratios(self) -> list[tuple[Estimates, int]]:
        """The attributes' groups together, worst first, without tiny ones."""
        found = [
            (each.values(self.ratio)[group], each, group)
            for each in (attribute.judged for attribute in self.attributes)
            for group in np.flatnonzero(each.sizeable() & np.isfinite(each.values(self.ratio)))
        ]
        found.sort(key=lambda entry: entry[0])
        return [(each, int(group)) for _, each, group in found[:MOST_AT_THE_TOP]]

    def in_file(self, score: float) -> float:
        low, high = self.score_range or (0.0, 1.0)
        return low + score * (high - low)

    @property
    def verdict(self) -> Verdict | None:
        """On the repair, or else on any limits."""
        return self.repair.verdict if self.repair else self.limits

    @property
    def judgements(self) -> tuple[Judgement, ...]:
        return self.verdict.judgements if self.verdict else ()

    @property
    def worst_first(self) -> list[Judgement]:
        def rank(judged: Judgement) -> tuple[int, bool, float]:
            at_median = judged.goal.rate in AT_MEDIAN.values()
            return (False, None, True).index(judged.holds), not at_median, judged.room

        return sorted(self.judgements, key=rank)

    @property
    def holds(self) -> bool | None:
        """Whether the limits or the repair hold. False if they clearly do not in some period."""
        if self.broken or any(each.holds is False for _, each in self.periods):
            return False
        return self.verdict.holds if self.verdict else None

    @property
    def selected(self) -> str:
        """What a positive decision does to a person."""
        return "flagged" if self.adverse else "selected"

    @property
    def doubt(self) -> str:
        """What an interval allows for."""
        return "chance or the choice of estimator" if self.first.estimators else "chance"

    def outcome(self, positive: bool) -> str:
        """Words such as "employed = 1", by the label's own name and values."""
        label, value = self.columns.get("label"), self.outcomes[positive]
        if label and value:
            return printable(f"{label} = {value}")
        return f"a {'positive' if positive else 'negative'} outcome"

    def by(self, attribute: Estimates) -> str:
        """Words such as " by sex", where there are several attributes to tell apart."""
        return f" by {printable(attribute.name)}" if len(self.attributes) > 1 else ""

    def rate_title(self, rate: Rate) -> str:
        return "share flagged" if self.adverse and rate == SELECTION else rate.title

    @property
    def few_names(self) -> set[str]:
        """The groups with few rows, for tables that know a group by its name alone."""
        return {
            printable(name)
            for attribute in self.attributes
            for name, small in zip(attribute.groups, attribute.small(), strict=True)
            if small
        }

    @property
    def few_note(self) -> str:
        unequal = {"weight", "id"} & self.columns.keys() or self.first.estimators
        kind = "effective rows" if unequal else "rows"
        return (
            f"{FEW} Rests on a tiny group: fewer than {FEW_ROWS} {kind} count, too few to say much."
        )

    def footnote(self, rows: Iterable[Sequence[str]]) -> list[str]:
        """The `few_note`, if some cell of a table is marked."""
        return [self.few_note] if any(FEW in cell.split() for row in rows for cell in row) else []

    def subject(self, goal: Constraint) -> str:
        """The figure that a goal is about, in words."""
        ratio = "scoring ratio" if goal.rate in AT_MEDIAN.values() else "impact ratio"
        subjects = {
            "cvar": "worst-served groups' log-loss",
            "calibration": "worst group's calibration error",
            "ratio": f"lowest {ratio}",
            "gap": f"gap in {self.rate_title(goal.rate)}",
        }
        if goal.kind == "volume":
            return f"share {self.selected}"
        within = "" if goal.is_loss else self.within
        return subjects[goal.kind] + self.by(self.attributes[goal.attribute]) + within

    def among_large(self, judged: Judgement) -> Trend | None:
        """A gap or a ratio without the tiny groups, unless it is they that break the limit."""
        goal = judged.goal
        if goal.kind not in ("gap", "ratio") or not judged.before.defined or not self.verdict:
            return None
        attribute, confidence = self.attributes[goal.attribute], self.verdict.confidence
        trend = attribute.judged.trend_without_small(goal.rate, goal.kind, confidence)
        if trend and judged.holds is False and not goal.excess(trend.after.value):
            return None
        return trend


def interval(estimate: Estimate, *, signed: bool = False) -> str:
    if not estimate.defined:
        return UNDEFINED
    return f"{number(estimate.low, signed=signed)} to {number(estimate.high, signed=signed)}"


def interval_title(confidence: float) -> str:
    return f"{100 * confidence:.3g}% interval"


def with_interval(estimate: Estimate, *, signed: bool = False, limit: float = 0.0) -> str:
    if not estimate.defined:
        return UNDEFINED
    value = number(estimate.value, signed=signed, limit=limit)
    return f"{value} ({interval(estimate, signed=signed)})"


def group_labels(attribute: Estimates, measure: Measure = SELECTION) -> list[str]:
    """The groups' names for a table or a chart, marked where the rate rests on few rows."""
    pairs = zip(attribute.groups, attribute.small(measure).tolist(), strict=True)
    return [marked(printable(name), small) for name, small in pairs]


def marked(label: str, few: object) -> str:
    """The label, with a mark if its figure rests on ``few`` rows."""
    return f"{label} {FEW}" if few else label


def members(attribute: Estimates, group: int) -> str:
    """Words such as "with sex = F", to follow "people". A column of chances is a bare name."""
    name = attribute.groups[group]
    return f"in {quoted(name)}" if attribute.estimators else f"with {printable(name)}"


def named(names: Sequence[str], groups: Iterable[int]) -> str:
    return series([quoted(names[group]) for group in groups])


def why_undefined(attribute: Estimates, rate: Rate, group: int) -> str | None:
    if attribute.means[rate, "before"].defined[group]:
        return None
    if group in attribute.withheld:
        return f"fewer than {FEWEST_PEOPLE} people"
    if attribute.estimators:
        return f"no {rate.counted_rows} that the chances can tell from other groups'"
    if rate.needs_labels and attribute.without_outcome:
        return f"no {rate.counted_rows} among those with an outcome"
    rows = attribute.table["rows", "before", group].value
    positives = attribute.table["positives", "before", group].value if rate.needs_labels else 0
    counted = {"all": rows, "positives": positives, "negatives": rows - positives}[rate.among]
    return f"no {rate.counted_rows}{' with a weight above 0' if counted else ''}"


def why_no_gap(rate: Rate) -> str:
    return f"fewer than two groups have {rate.counted_rows}"
