"""What a repair is judged on, and what some rows say about one such goal."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np
from scipy.special import ndtri

from alphafair.core.chances import WITHIN_PLACE
from alphafair.core.constraint import VOLUME_SLACK, Constraint, Kind
from alphafair.rates import SELECTION
from alphafair.statistics.estimates import AT_MEDIAN, Estimates, Side, Trend
from alphafair.statistics.means import (
    CONFIDENCE,
    FEW_ROWS,
    NO_CHANGE,
    UNDEFINED,
    Estimate,
    joint_confidence,
    worst,
)
from alphafair.statistics.power import rows_to_confirm, rows_to_detect

# A repair ends near its limit, so no number of rows could show the whole interval to be within it.
# The figure itself must be, and its interval may pass the limit by this much.
SLACK = 0.03
# A ratio is allowed the same slack in its rates, but never more than this in itself.
_MOST_RATIO_SLACK = 0.1
# A group counts as calibrated with an error up to this, and as harmed if its log-loss rises by more
# than the second.
CALIBRATED = 0.02
_HARMFUL_LOSS = 0.002

Outcome = Literal["worse", "inconclusive", "improved", "met", "not_needed"]
Reason = Literal[
    "within_tolerance",  # not_needed
    "noise",  # not_needed: it may be beyond the tolerance, but chance could have made it so
    "nothing_found",  # not_needed for a loss; inconclusive for a constraint
    "undefined",  # inconclusive: fewer than two groups have the rate
    "no_labels",  # inconclusive: it needs outcomes, and the rows have none
    "lopsided",  # inconclusive: it needs outcomes, which one of the decisions seldom has
    "no_place",  # inconclusive: the groups are chances, which cannot show it without their place
    "at_tolerance",  # met
    "near_tolerance",  # improved: the interval holds the tolerance, but met is not shown
    "above_tolerance",  # improved
    "large_groups_only",  # improved, once the groups too small to judge are set aside
    "lower",  # improved, for a loss or where the fit fell short of the tolerance
    "others_met",  # improved, overall: other goals have gained or are met, and this one is open
    "change_unclear",  # inconclusive
    "higher",  # worse
    "same_for_all",  # inconclusive: every row has the same decision, so no gap can show
    "all_or_none",  # worse: the repair selects everybody or nobody, or nearly
    "calibrated",  # met
    "better_fit",  # improved, for calibration
    "worse_fit",  # worse, for calibration
    "volume_missed",  # inconclusive; worse if the repair moved it far from the share asked for
]


@dataclass(frozen=True)
class Judgement:
    """What some rows say about one goal. Its figures are on the goal's own scale.

    Attributes
    ----------
    before : the figure under the original scores.
    trend : None where no repair was tried.
    rows_needed : for the groups too small to settle the matter, the most lacking first.
    holds : whether the rows show the goal to be kept, or to be missed. None if neither.
    unjudged : the groups that have rows but no figure, and so keep the goal from holding.
    """

    goal: Constraint
    outcome: Outcome
    reason: Reason
    before: Estimate
    trend: Trend | None = None
    rows_needed: dict[int, int] = field(default_factory=dict)
    holds: bool | None = None
    unjudged: tuple[int, ...] = ()

    @property
    def figures(self) -> Trend:
        """The trend, which is flat where no repair moved the scores."""
        return self.trend or Trend(self.before, self.before, NO_CHANGE)

    @property
    def room(self) -> float:
        """How far the last figure lies inside its limit. A volume has no side to lie on."""
        room = self.goal.bound - float(np.nan_to_num(self.figures.after.value))
        return {"ratio": -room, "volume": np.inf}.get(self.goal.kind, room)

    @property
    def gained(self) -> bool:
        """Whether the repair has clearly helped with a goal that needed it."""
        if self.outcome != "met" or self.goal.is_loss:
            return self.outcome in ("met", "improved")
        return self.goal.kind != "volume" and self.goal.excess(self.before.value) > 0


def goals_of(
    criteria: Iterable[str], constraints: Iterable[Constraint], n_attributes: int
) -> tuple[Constraint, ...]:
    """A fit's goals, on each of so many attributes. Criteria without constraints lower a loss."""
    attributes = range(n_attributes)
    spread = (
        replace(each, attribute=0 if each.kind == "volume" else attribute)
        for each in constraints
        for attribute in attributes
    )
    loss: Kind = "cvar" if "cvar" in criteria else "calibration"
    losses = tuple(Constraint(SELECTION, np.inf, loss, attribute) for attribute in attributes)
    return tuple(dict.fromkeys(spread)) or losses


def judge_unrepaired(goal: Constraint, found: Estimates, confidence: float) -> Judgement:
    """Whether scores keep a goal as they are. Where ``holds`` is False, a repair is called for."""
    return _for_every_group(_unrepaired(goal, found.judged, confidence), found.judged)


def judge_repaired(goal: Constraint, found: Estimates, confidence: float, alone: bool) -> Judgement:
    """Judge a repair on rows that it has not seen. ``alone``: there is no other goal."""
    return _for_every_group(_repaired(goal, found.judged, confidence, alone), found.judged)


def has_limit(goal: Constraint) -> bool:
    """A loss has none, unless an audit gives calibration one."""
    return bool(np.isfinite(goal.bound))


def _for_every_group(judged: Judgement, found: Estimates) -> Judgement:
    """A limit that the other groups keep is not shown to hold for one that was not measured."""
    goal = judged.goal
    if goal.kind == "volume" or not has_limit(goal) or not judged.before.defined:
        return judged
    if found.estimators:
        # More rows would not bring the estimators together.
        judged = replace(judged, rows_needed={})
        if judged.holds and WITHIN_PLACE not in found.estimators:
            return replace(judged, outcome="inconclusive", reason="no_place", holds=None)
    if found.lopsided and goal.rate.needs_labels and judged.holds is not False:
        # Among the accepted alone, every group's true-positive rate is 1.
        unproved = replace(judged, outcome="inconclusive", reason="lopsided")
        return replace(unproved, rows_needed={}, holds=None)
    lacking = found.small() if goal.is_loss else np.isnan(found.values(goal.rate))
    present = found.values("rows" if found.estimators else "effective rows") > 0
    unjudged = tuple(np.flatnonzero(lacking & present).tolist())
    holds = None if unjudged and judged.holds else judged.holds
    return replace(judged, unjudged=unjudged, holds=holds)


def _unrepaired(goal: Constraint, found: Estimates, confidence: float) -> Judgement:
    if goal.is_loss:
        if "cvar" not in found:
            return Judgement(goal, "inconclusive", "no_labels", UNDEFINED)
        if has_limit(goal):
            return _calibration_limit(goal, found, "before", confidence)
        level = (
            found.overall("cvar") if goal.kind == "cvar" else _worst_calibration(found, "before")
        )
        return Judgement(goal, "not_needed", "nothing_found", level)
    if goal.kind == "volume":
        volume, kept = _volume(goal, found, "before", confidence)
        if kept:
            return Judgement(goal, "not_needed", "within_tolerance", volume, holds=True)
        return Judgement(goal, "inconclusive", "volume_missed", volume, holds=False)
    if goal.rate not in found:
        return Judgement(goal, "inconclusive", "no_labels", UNDEFINED)
    means = found.means[goal.rate, "before"].at(confidence)
    level = found.disparity(goal.rate, "before", goal.kind, confidence)
    if not level.defined:
        return Judgement(goal, "inconclusive", "undefined", level)
    decided = goal.rate.quantity != "score" and goal.rate not in AT_MEDIAN.values()
    if decided and _same_for_all(found, "before"):
        return Judgement(goal, "inconclusive", "same_for_all", level)
    gap, (tolerance, slack) = _as_gap(goal, level), _limits(goal, found, "before")
    unit = _unit(goal, found, "before")
    if not goal.excess(level.value):
        if gap.high <= tolerance + slack:
            return Judgement(goal, "not_needed", "within_tolerance", level, holds=True)
        needed = rows_to_confirm(means, found.counts(), unit * (tolerance + slack - gap.value))
        return Judgement(goal, "not_needed", "within_tolerance", level, rows_needed=needed)
    # One and the same pair must be beyond both the tolerance and noise.
    if not goal.excess(level.clear):
        needed = rows_to_detect(means, found.counts(), unit * gap.value)
        return Judgement(goal, "not_needed", "noise", level, rows_needed=needed)
    return Judgement(goal, "inconclusive", "nothing_found", level, holds=False)


def _repaired(goal: Constraint, found: Estimates, confidence: float, alone: bool) -> Judgement:
    start = _unrepaired(goal, found, confidence)
    if start.reason == "no_labels":
        return start
    if goal.kind == "calibration":
        return _judge_calibration(start, found, confidence)
    if goal.kind == "cvar":
        return _judge_cvar(start, found)
    if goal.kind == "volume":
        return _judge_volume(goal, found, confidence)
    trend = found.trend(goal.rate, goal.kind, confidence)
    if start.reason == "undefined":
        return replace(start, trend=trend)
    if _same_for_all(found, "before") and _same_for_all(found, "after"):
        return Judgement(goal, "inconclusive", "same_for_all", trend.before, trend)
    large = found.trend_without_small(goal.rate, goal.kind, confidence)
    tolerance, slack = _limits(goal, found, "after")
    after, change = _as_gap(goal, trend.after), _as_gap(goal, trend.change, equal=0.0)
    broken = after.low > tolerance
    outcome: Outcome = "improved"
    reason: Reason = "near_tolerance"
    kept = after.high <= tolerance + slack and not goal.excess(trend.after.value)
    if not alone and not broken and (start.holds is not False or kept):
        # With several goals, a gap that ends within its limit counts as met, even if it grew.
        outcome, reason = ("met", "at_tolerance") if kept else ("not_needed", "noise")
    elif change.low > 0 and (alone or broken):
        outcome, reason = "worse", "higher"
    elif kept and (change.high < 0 or after.high <= tolerance):
        outcome, reason = "met", "at_tolerance"
    elif change.high < 0 and broken:
        reason = "above_tolerance"
    elif large and _as_gap(goal, large.change, equal=0.0).high < 0:
        reason = "large_groups_only"
    elif change.high >= 0:
        turned = any(found.counts(name, "change").any() for name in ("raised", "lowered"))
        moved = found.moved if goal.rate.quantity == "score" else turned
        outcome, reason = "inconclusive", "change_unclear" if moved else "nothing_found"
    needed = {}
    if reason in ("near_tolerance", "large_groups_only", "change_unclear"):
        means = found.means[goal.rate, "after"].at(confidence)
        needed = rows_to_confirm(means, found.counts(), slack * _unit(goal, found, "after"))
    holds = True if outcome == "met" else False if broken or outcome == "worse" else None
    return Judgement(goal, outcome, reason, trend.before, trend, needed, holds)


def short_of_bound(judged: Judgement) -> Judgement:
    """Do not claim the tolerance if the fitting rows miss it, or no held-out rows confirm it."""
    goal, trend = judged.goal, judged.trend
    claimed = judged.reason in ("at_tolerance", "near_tolerance")
    if not claimed or trend is None or goal.kind not in ("gap", "ratio"):
        return judged
    withdrawn = replace(judged, rows_needed={}, holds=None)
    if _as_gap(goal, trend.change, equal=0.0).high < 0:
        return replace(withdrawn, outcome="improved", reason="lower")
    if not goal.excess(judged.before.value):
        return replace(withdrawn, outcome="not_needed", reason="noise")
    return replace(withdrawn, outcome="inconclusive", reason="change_unclear")


def _same_for_all(found: Estimates, side: Side) -> bool:
    return round(found.overall("volume", side).value, 12) in (0, 1)


def _volume(
    goal: Constraint, found: Estimates, side: Side, confidence: float
) -> tuple[Estimate, bool]:
    """The share selected, and whether its interval reaches the share asked for."""
    volume = found.means["volume", side].at(confidence).estimates()[0]
    return volume, volume.low - VOLUME_SLACK <= goal.bound <= volume.high + VOLUME_SLACK


def _worst_calibration(found: Estimates, side: Side) -> Estimate:
    """The highest calibration error, among the groups large enough to show one if there are any."""
    errors, rows = found.by_group("calibration", side), found.values("effective rows")
    return worst(errors[group] for group in np.flatnonzero(rows >= min(FEW_ROWS, rows.max())))


def _calibration_limit(
    goal: Constraint, found: Estimates, side: Side, confidence: float
) -> Judgement:
    """The worst group's error against a limit, with an interval that allows for every group."""
    level = _worst_calibration(found, side)
    if not level.defined:
        return Judgement(goal, "inconclusive", "undefined", level)
    z, usual = ndtri((1 - np.array([confidence, CONFIDENCE])) / [2 * len(found.groups), 2])
    extra = (level.high - level.value) * float(z / usual - 1)
    level = Estimate(level.value, max(level.low - extra, 0.0), min(level.high + extra, 1.0))
    if level.low > goal.bound:
        return Judgement(goal, "inconclusive", "above_tolerance", level, holds=False)
    if goal.excess(level.value):
        return Judgement(goal, "not_needed", "noise", level)
    holds = level.high <= goal.bound + SLACK or None
    return Judgement(goal, "not_needed", "within_tolerance", level, holds=holds)


def _judge_calibration(start: Judgement, found: Estimates, confidence: float) -> Judgement:
    """A gain is shown by the log-loss, in some group or in all, which is paired and unbiased."""
    rises, overall = found.means["log_loss", "change"], found.overall("log_loss", "change")
    rises = rises.of(rises.defined)
    changes = rises.at(joint_confidence(len(rises.value), confidence)).estimates()
    before, after = start.before, _worst_calibration(found, "after")
    change = after.minus(before)
    start = replace(start, trend=Trend(before, after, change if found.moved else NO_CHANGE))
    if has_limit(start.goal):
        now = _calibration_limit(start.goal, found, "after", confidence)
        now = replace(now, before=before, trend=Trend(before, now.before, start.figures.change))
        return replace(now, outcome="met", reason="calibrated") if now.holds else now
    off = after.low > CALIBRATED
    if overall.low > 0 or any(each.low > _HARMFUL_LOSS for each in changes):
        return replace(start, outcome="worse", reason="worse_fit", holds=False)
    if not any(each.high < 0 for each in (overall, *changes)):
        unclear = replace(start, outcome="inconclusive", reason="change_unclear")
        return unclear if found.moved else start
    if after.high <= CALIBRATED + SLACK and after.value <= CALIBRATED:
        return replace(start, outcome="met", reason="calibrated", holds=True)
    return replace(start, outcome="improved", reason="better_fit", holds=False if off else None)


def _judge_cvar(start: Judgement, found: Estimates) -> Judgement:
    start = replace(start, trend=found.overall_trend("cvar"))
    change = found.overall("cvar", "change")
    if change.low > 0:
        return replace(start, outcome="worse", reason="higher", holds=False)
    if change.high < 0:
        return replace(start, outcome="improved", reason="lower", holds=True)
    return replace(start, outcome="inconclusive", reason="change_unclear") if found.moved else start


def _judge_volume(goal: Constraint, found: Estimates, confidence: float) -> Judgement:
    trend = found.overall_trend("volume")
    _, kept = _volume(goal, found, "after", confidence)
    if kept:
        return Judgement(goal, "met", "at_tolerance", trend.before, trend, holds=True)
    further = abs(trend.after.value - goal.bound) - abs(trend.before.value - goal.bound)
    outcome: Outcome = "worse" if further > SLACK else "inconclusive"
    return Judgement(goal, outcome, "volume_missed", trend.before, trend, holds=False)


def _as_gap(goal: Constraint, estimate: Estimate, equal: float = 1.0) -> Estimate:
    """Turn a ratio into its shortfall from ``equal``, so that lower is always better."""
    if goal.kind == "gap":
        return estimate
    return Estimate(equal - estimate.value, equal - estimate.high, equal - estimate.low)


def _unit(goal: Constraint, found: Estimates, side: Side) -> float:
    """The difference in rates that a shortfall of 1 stands for."""
    if goal.kind == "gap":
        return 1.0
    return max(float(np.nanmax(found.values(goal.rate, side))), 1 / float(found.counts().sum()))


def _limits(goal: Constraint, found: Estimates, side: Side) -> tuple[float, float]:
    """The tolerance and the slack, on the scale of `_as_gap`."""
    if goal.kind == "gap":
        return goal.bound, SLACK
    return 1 - goal.bound, min(SLACK / _unit(goal, found, side), _MOST_RATIO_SLACK)
