"""What a repair is judged on, and what some rows say about one such goal."""

from collections.abc import Iterable, Mapping
from dataclasses import astuple, dataclass, field, replace
from typing import Any, Literal, cast

import numpy as np

from alphafair.core.constraint import VOLUME_SLACK, Constraint
from alphafair.statistics.comparison import DISPARITIES, NO_CHANGE, BeforeAfter, Trend
from alphafair.statistics.means import UNDEFINED, Estimate, Means
from alphafair.statistics.measurement import FEW_ROWS, Measurement, ScoreQuality
from alphafair.statistics.sample_size import rows_to_confirm, rows_to_detect
from alphafair.statistics.tail import BETA

# The guarded wrapper stops at the tolerance, so on new rows its gap is the tolerance give or take
# noise, and no number of rows could show it to be lower. `met` allows this much for that noise.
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
    "at_tolerance",  # met
    "near_tolerance",  # improved: the interval holds the tolerance, but is too wide for met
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
class LossGoal:
    """A log-loss to lower: the worst groups' (CVaR), or by calibration every group's.

    Calibration's figure is the worst group's calibration error.
    """

    kind: Literal["cvar", "calibration"]
    attribute: int = 0
    beta: float = BETA


Goal = Constraint | LossGoal


@dataclass(frozen=True)
class Judgement:
    """What some rows say about one goal. Its figures are on the goal's own scale.

    Attributes
    ----------
    before : the figure under the original scores.
    trend, among_large : None where no repair was tried; the second also with no small group.
    rows_needed : for the groups too small to settle the matter, the most lacking first.
    holds : whether the rows show the goal to be kept, or to be missed. None if neither.
    """

    goal: Goal
    outcome: Outcome
    reason: Reason
    before: Estimate
    trend: Trend | None = None
    among_large: Trend | None = None
    rows_needed: dict[int, int] = field(default_factory=dict)
    holds: bool | None = None

    @property
    def gained(self) -> bool:
        """Whether the repair has clearly helped with a goal that needed it."""
        if self.outcome != "met" or isinstance(self.goal, LossGoal):
            return self.outcome in ("met", "improved")
        return self.goal.kind != "volume" and self.goal.excess(self.before.value) > 0


def goals_of(
    criteria: Mapping[str, Mapping[str, Any]], constraints: Iterable[Constraint], n_attributes: int
) -> tuple[Goal, ...]:
    """A fit's goals, on each of so many attributes. ``criteria`` has each one's parameters."""
    attributes = range(n_attributes)
    spread = (
        replace(each, attribute=0 if each.kind == "volume" else attribute)
        for each in constraints
        for attribute in attributes
    )
    if found := tuple(dict.fromkeys(spread)):
        return found
    if "cvar" in criteria:
        beta = criteria["cvar"].get("beta", BETA)
        return tuple(LossGoal("cvar", attribute, beta) for attribute in attributes)
    return tuple(LossGoal("calibration", attribute) for attribute in attributes)


def judge_unrepaired(goal: Goal, found: Measurement, confidence: float) -> Judgement:
    """Whether scores keep a goal as they are. Where ``holds`` is False, a repair is called for."""
    if isinstance(goal, LossGoal):
        if found.quality is None:
            return Judgement(goal, "inconclusive", "no_labels", UNDEFINED)
        level = found.quality.cvar if goal.kind == "cvar" else _worst_calibration(found)
        return Judgement(goal, "not_needed", "nothing_found", level)
    if goal.kind == "volume":
        volume = found.volume.at(confidence).estimates()[0]
        if volume.low - VOLUME_SLACK <= goal.bound <= volume.high + VOLUME_SLACK:
            return Judgement(goal, "not_needed", "within_tolerance", volume, holds=True)
        return Judgement(goal, "inconclusive", "volume_missed", volume, holds=False)
    if goal.rate not in found.rates:
        return Judgement(goal, "inconclusive", "no_labels", UNDEFINED)
    means = found.rates[goal.rate].at(confidence)
    level = DISPARITIES[goal.kind][0](means)
    if not level.defined:
        return Judgement(goal, "inconclusive", "undefined", level)
    if goal.rate.quantity != "score" and _same_for_all(found):
        return Judgement(goal, "inconclusive", "same_for_all", level)
    gap, (tolerance, slack) = _as_gap(goal, level), _limits(goal, found)
    unit = _unit(goal, found)
    if not goal.excess(level.value):
        if gap.high <= tolerance + slack:
            return Judgement(goal, "not_needed", "within_tolerance", level, holds=True)
        needed = rows_to_confirm(means, found.rows, unit * (tolerance + slack - gap.value))
        return Judgement(goal, "not_needed", "within_tolerance", level, rows_needed=needed)
    # One and the same pair must be beyond both the tolerance and noise.
    if not goal.excess(level.clear):
        needed = rows_to_detect(means, found.rows, unit * gap.value)
        return Judgement(goal, "not_needed", "noise", level, rows_needed=needed)
    return Judgement(goal, "inconclusive", "nothing_found", level, holds=False)


def judge_repaired(goal: Goal, compared: BeforeAfter, confidence: float, alone: bool) -> Judgement:
    """Judge a repair on rows that it has not seen. ``alone``: there is no other goal."""
    start = judge_unrepaired(goal, compared.before, confidence)
    if start.reason == "no_labels":
        return start
    if isinstance(goal, LossGoal):
        if goal.kind == "calibration":
            return _judge_calibration(start, compared, confidence)
        return _judge_cvar(replace(start, trend=compared.overall["cvar"]), compared)
    if goal.kind == "volume":
        return _judge_volume(goal, compared, confidence)
    trend = compared.trend(goal.rate, goal.kind, confidence=confidence)
    if start.reason == "undefined":
        return replace(start, trend=trend)
    if _same_for_all(compared.before) and _same_for_all(compared.after):
        return Judgement(goal, "inconclusive", "same_for_all", trend.before, trend)
    large = compared.trend_without_small(goal.rate, goal.kind, confidence)
    tolerance, slack = _limits(goal, compared.after)
    after, change = _as_gap(goal, trend.after), _as_gap(goal, trend.change, equal=0.0)
    broken = after.low > tolerance
    outcome: Outcome = "improved"
    reason: Reason = "near_tolerance"
    shown = after.high <= tolerance + slack
    kept = shown and after.value <= tolerance
    if not alone and not broken and (start.holds is not False or kept):
        # To mend another goal, a repair may use up the room that this one had.
        outcome, reason = ("met", "at_tolerance") if shown else ("not_needed", "noise")
    elif change.low > 0 and (alone or broken):
        outcome, reason = "worse", "higher"
    elif after.high <= tolerance + (slack if change.high < 0 and not broken else 0.0):
        outcome, reason = "met", "at_tolerance"
    elif change.high < 0 and broken:
        reason = "above_tolerance"
    elif large and _as_gap(goal, large.change, equal=0.0).high < 0:
        reason = "large_groups_only"
    elif change.high >= 0:
        turned = compared.raised.any() or compared.lowered.any()
        moved = compared.moved if goal.rate.quantity == "score" else turned
        outcome, reason = "inconclusive", "change_unclear" if moved else "nothing_found"
    needed = {}
    if reason in ("near_tolerance", "large_groups_only", "change_unclear"):
        means = compared.after.rates[goal.rate].at(confidence)
        needed = rows_to_confirm(means, compared.after.rows, slack * _unit(goal, compared.after))
    holds = True if outcome == "met" else False if broken or outcome == "worse" else None
    return Judgement(goal, outcome, reason, trend.before, trend, large, needed, holds)


def short_of_bound(judged: Judgement) -> Judgement:
    """Withdraw any word of the tolerance, where the fitting rows miss it or are all there is."""
    goal, trend = judged.goal, judged.trend
    claimed = judged.reason in ("at_tolerance", "near_tolerance")
    if not claimed or trend is None or isinstance(goal, LossGoal) or goal.kind == "volume":
        return judged
    withdrawn = replace(judged, rows_needed={}, holds=None)
    if _as_gap(goal, trend.change, equal=0.0).high < 0:
        return replace(withdrawn, outcome="improved", reason="lower")
    if not goal.excess(judged.before.value):
        return replace(withdrawn, outcome="not_needed", reason="noise")
    return replace(withdrawn, outcome="inconclusive", reason="change_unclear")


def _same_for_all(found: Measurement) -> bool:
    return round(float(found.volume.value[0]), 12) in (0, 1)


def _worst_calibration(found: Measurement) -> Estimate:
    """The highest calibration error, among the groups large enough to show one if there are any."""
    errors = cast(ScoreQuality, found.quality).calibration.errors
    large = found.effective_rows["all"] >= min(FEW_ROWS, found.effective_rows["all"].max())
    ends = np.array([astuple(errors[group]) for group in np.flatnonzero(large)])
    return Estimate(*map(float, ends.max(axis=0)))


def _judge_calibration(start: Judgement, compared: BeforeAfter, confidence: float) -> Judgement:
    """A gain is shown by the log-loss, in some group or in all, which is paired and unbiased."""
    rises, overall = cast(Means, compared.loss_rises), compared.overall["log_loss"].change
    rises = rises.of(rises.defined)
    changes = rises.at(1 - (1 - confidence) / len(rises.value)).estimates()
    before, after = start.before, _worst_calibration(compared.after)
    change = Estimate(after.value - before.value, after.low - before.high, after.high - before.low)
    start = replace(start, trend=Trend(before, after, change if compared.moved else NO_CHANGE))
    off = after.low > CALIBRATED
    if overall.low > 0 or any(each.low > _HARMFUL_LOSS for each in changes):
        return replace(start, outcome="worse", reason="worse_fit", holds=False)
    if not any(each.high < 0 for each in (overall, *changes)):
        unclear = replace(start, outcome="inconclusive", reason="change_unclear")
        return unclear if compared.moved else start
    if after.high <= CALIBRATED + SLACK and not off:
        return replace(start, outcome="met", reason="calibrated", holds=True)
    return replace(start, outcome="improved", reason="better_fit", holds=False if off else None)


def _judge_cvar(start: Judgement, compared: BeforeAfter) -> Judgement:
    change = compared.overall["cvar"].change
    if change.low > 0:
        return replace(start, outcome="worse", reason="higher", holds=False)
    if change.high < 0:
        return replace(start, outcome="improved", reason="lower", holds=True)
    return (
        replace(start, outcome="inconclusive", reason="change_unclear") if compared.moved else start
    )


def _judge_volume(goal: Constraint, compared: BeforeAfter, confidence: float) -> Judgement:
    trend = compared.overall["volume"]
    if judge_unrepaired(goal, compared.after, confidence).holds:
        return Judgement(goal, "met", "at_tolerance", trend.before, trend, holds=True)
    further = abs(trend.after.value - goal.bound) - abs(trend.before.value - goal.bound)
    outcome: Outcome = "worse" if further > SLACK else "inconclusive"
    return Judgement(goal, outcome, "volume_missed", trend.before, trend, holds=False)


def _as_gap(goal: Constraint, estimate: Estimate, equal: float = 1.0) -> Estimate:
    """Turn a ratio into its shortfall from ``equal``, so that lower is always better."""
    if goal.kind == "gap":
        return estimate
    return Estimate(equal - estimate.value, equal - estimate.high, equal - estimate.low)


def _unit(goal: Constraint, found: Measurement) -> float:
    """The difference in rates that a shortfall of 1 stands for."""
    if goal.kind == "gap":
        return 1.0
    return max(float(np.nanmax(found.rates[goal.rate].value)), 1 / float(found.rows.sum()))


def _limits(goal: Constraint, found: Measurement) -> tuple[float, float]:
    """The tolerance and the slack, on the scale of `_as_gap`."""
    if goal.kind == "gap":
        return goal.bound, SLACK
    return 1 - goal.bound, min(SLACK / _unit(goal, found), _MOST_RATIO_SLACK)
