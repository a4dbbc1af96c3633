"""Whether a repair is called for, and what rows that it was not fitted on say about it."""

from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from alphafair.statistics.comparison import Comparison
from alphafair.statistics.measurement import Audit
from alphafair.statistics.people import GAP_NAMES
from alphafair.statistics.sample_size import rows_to_confirm, rows_to_detect

# The guarded wrapper stops at the tolerance, so on new rows its gap is the tolerance give or take
# noise, and no number of rows could show it to be lower. `met` allows this much for that noise.
SLACK = 0.03
COSTLY = 0.05
# With enough rows every repair clearly moves every gap, so a rise this small is not named.
_WIDER = 0.02
_FURTHER_APART = 0.05
_NEARLY_ALL = 0.99
_ROUNDING = 1e-9

Outcome = Literal["met", "improved", "inconclusive", "worse", "not_needed"]
Reason = Literal[
    "within_tolerance",  # not_needed
    "noise",  # not_needed: beyond the tolerance, but chance could have made it
    "nothing_found",  # not_needed, for CVaR; inconclusive for a gap
    "undefined",  # inconclusive: fewer than two groups have the rate
    "at_tolerance",  # met
    "near_tolerance",  # improved: the interval holds the tolerance, but is too wide for met
    "above_tolerance",  # improved
    "large_groups_only",  # improved, once the groups too small to judge are set aside
    "lower",  # improved, for CVaR or where the fit fell short of the tolerance
    "change_unclear",  # inconclusive
    "higher",  # worse
]
SideEffect = Literal["selects_everybody", "selects_nobody", "levels_down", "costly", "scores_only"]


@dataclass(frozen=True)
class Verdict:
    """``rows_needed`` has the groups too small to settle the matter, the most lacking first.

    ``side_effects`` gives the groups concerned, or none where it is about all the rows.
    ``widened`` names the other gaps that the repair clearly widens.
    """

    outcome: Outcome
    reason: Reason
    rows_needed: dict[int, int] = field(default_factory=dict)
    side_effects: dict[SideEffect, list[int]] = field(default_factory=dict)
    widened: tuple[str, ...] = ()


def reason_to_leave(audit: Audit, criterion: str, tolerance: float | None) -> Verdict | None:
    """Why a gap should not be repaired, or None if it should. CVaR is judged only after a fit."""
    if tolerance is None:
        return None
    gap = audit.gaps[criterion]
    if not gap.defined:
        return Verdict("inconclusive", "undefined")
    if gap.value <= tolerance + _ROUNDING:
        sure = gap.high <= tolerance + SLACK
        needed = {} if sure else rows_to_confirm(audit, criterion, tolerance + SLACK - gap.value)
        return Verdict("not_needed", "within_tolerance", needed)
    # One and the same pair must be beyond both the tolerance and noise.
    if gap.clear <= tolerance + _ROUNDING:
        return Verdict("not_needed", "noise", rows_to_detect(audit, criterion, gap.value))
    return None


def judge(comparison: Comparison, criterion: str, tolerance: float | None) -> Verdict:
    """Judge a repair on rows that it has not seen. CVaR has no tolerance."""
    outcome, reason = _outcome(comparison, criterion, tolerance)
    needed = {}
    if tolerance is not None and reason in (
        "near_tolerance",
        "large_groups_only",
        "change_unclear",
    ):
        needed = rows_to_confirm(comparison.after, criterion, SLACK)
    widened = tuple(gap for gap in GAP_NAMES if gap != criterion and _widens(comparison, gap))
    return Verdict(outcome, reason, needed, _side_effects(comparison, criterion), widened)


def short_of_tolerance(verdict: Verdict, comparison: Comparison, criterion: str) -> Verdict:
    """Withdraw any word of the tolerance, for a repair that missed it on its own fitting rows."""
    if verdict.reason not in ("at_tolerance", "near_tolerance"):
        return verdict
    if comparison.changes[criterion].high < 0:
        return replace(verdict, outcome="improved", reason="lower", rows_needed={})
    return replace(verdict, outcome="inconclusive", reason="change_unclear", rows_needed={})


def worth_keeping(verdict: Verdict, criterion: str) -> bool:
    """A gap has passed `reason_to_leave` by now; CVaR's only test of noise is this one."""
    return verdict.outcome == "improved" if criterion == "cvar" else verdict.outcome != "worse"


def _outcome(
    comparison: Comparison, criterion: str, tolerance: float | None
) -> tuple[Outcome, Reason]:
    change, after = comparison.changes[criterion], comparison.after.headline(criterion)
    if not change.defined:
        return "inconclusive", "undefined"
    if change.low > 0:
        return "worse", "higher"
    if tolerance is None:
        if not comparison.moved:
            return "not_needed", "nothing_found"
        return ("improved", "lower") if change.high < 0 else ("inconclusive", "change_unclear")
    if after.high <= tolerance:
        return "met", "at_tolerance"
    if change.high < 0:
        if after.low > tolerance:
            return "improved", "above_tolerance"
        if after.high <= tolerance + SLACK:
            return "met", "at_tolerance"
        if not comparison.before.small(criterion).any():
            return "improved", "near_tolerance"
    among_large = comparison.changes_without_small.get(criterion)
    if among_large and among_large.high < 0:
        return "improved", "large_groups_only"
    if change.high < 0:
        return "improved", "near_tolerance"
    return "inconclusive", "change_unclear" if comparison.moved else "nothing_found"


def _widens(comparison: Comparison, gap: str) -> bool:
    changes = (comparison.changes[gap], comparison.changes_without_small.get(gap))
    return any(change and change.low > 0 and change.value > _WIDER for change in changes)


def _side_effects(comparison: Comparison, criterion: str) -> dict[SideEffect, list[int]]:
    before, after = comparison.before, comparison.after
    found: dict[SideEffect, list[int]] = {}
    old, new = before.rates["selection_rate"].value, after.rates["selection_rate"].value
    telling = ~before.small("selection_rate")
    extremes: dict[SideEffect, int] = {"selects_everybody": 1, "selects_nobody": 0}
    for effect, end in extremes.items():
        was, now = 1 - np.abs(old - end), 1 - np.abs(new - end)
        overall_was, overall_now = np.nansum(before.shares * was), np.nansum(after.shares * now)
        # Where few were selected to begin with, "nobody" means that most of those few are gone.
        groups = telling & (now >= _NEARLY_ALL) & (1 - now < (1 - was) / 2)
        if overall_now >= _NEARLY_ALL and 1 - overall_now < (1 - overall_was) / 2:
            found[effect] = []
        elif groups.any():
            found[effect] = np.flatnonzero(groups).tolist()
    if criterion != "cvar" and (lowered := _levelled_down(comparison, criterion)):
        found["levels_down"] = lowered
    if comparison.changes["error"].value > COSTLY:
        found["costly"] = []
    # Scores can meet in the mean without one of them crossing the threshold.
    decided, scored = after.gaps["selection_rate"], after.gaps["sp"]
    if criterion == "sp" and decided.low > scored.value + _FURTHER_APART:
        found["scores_only"] = []
    return found


def _levelled_down(comparison: Comparison, criterion: str) -> list[int]:
    """The best-off groups, if nine tenths of the gap's fall came from their losing."""
    rates = comparison.before.rates[criterion]
    judged = rates.defined & ~comparison.before.small(criterion)
    groups = np.flatnonzero(judged if judged.sum() > 1 else rates.defined)
    if len(groups) < 2:
        return []
    # Of the false-positive rates, the lowest is the best.
    sign = -1 if criterion == "fpr" else 1
    old, new = sign * rates.value[groups], sign * comparison.after.rates[criterion].value[groups]
    closed = np.ptp(old) - np.ptp(new)
    if closed <= 0.005 or new.min() - old.min() > closed / 10:
        return []
    return [int(group) for group in groups[old - new > closed / 10]]
