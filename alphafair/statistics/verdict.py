"""One verdict on some scores or a repair, from the judgements on its goals, and side effects."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal, get_args

import numpy as np

from alphafair.core.constraint import Constraint, large_move
from alphafair.rates import MEAN_SCORE, SELECTION, Rate
from alphafair.statistics.estimates import Estimates, Trend
from alphafair.statistics.goals import Judgement, Outcome, judge_repaired, judge_unrepaired
from alphafair.statistics.means import FEW_ROWS, joint_confidence

COSTLY = 0.05
# With enough rows every repair clearly moves every gap, so a rise this small is not named.
_WIDER = 0.02
# How far the gap in decisions may exceed the gap in mean scores before it is named.
_FURTHER_APART = 0.05
_NEARLY_ALL = 0.99

EffectKind = Literal[
    "selects_everybody",
    "selects_nobody",
    "moves_volume",
    "costly",
    "levels_down",
    "widens",
    "scores_only",
]


@dataclass(frozen=True)
class SideEffect:
    """``groups`` are those concerned, or none if all are. ``rate`` is the one concerned, if any."""

    kind: EffectKind
    attribute: int = 0
    groups: tuple[int, ...] = ()
    rate: Rate | None = None
    crude: bool = False

    @property
    def all_or_none(self) -> bool:
        """Whether nearly all the rows, or nearly a whole group, now get the same decision."""
        return self.kind in ("selects_everybody", "selects_nobody")


def find_side_effects(
    goals: Sequence[Constraint], attributes: Sequence[Estimates]
) -> tuple[SideEffect, ...]:
    """What a repair does that meeting its goals would hide."""
    if attributes[0].default_cut and all(goal.is_loss for goal in goals):
        # Probabilities were mended, and nobody decides at the middle of their scale.
        return ()
    bounded = [goal for goal in goals if goal.kind in ("gap", "ratio")]
    effects = list(_overall_effects(attributes[0]))
    for attribute, found in enumerate(attributes):
        rates = [goal.rate for goal in bounded if goal.attribute == attribute]
        effects += _effects(attribute, found, rates)
    return tuple(dict.fromkeys(effects))


def _overall_effects(found: Estimates) -> Iterator[SideEffect]:
    was, now, change = found.overall_trend("volume")
    if _to_an_extreme(1 - was.value, 1 - now.value):
        yield SideEffect("selects_everybody")
    elif _to_an_extreme(was.value, now.value):
        yield SideEffect("selects_nobody")
    elif abs(change.value) > large_move(was.value) and not change.low <= 0 <= change.high:
        yield SideEffect("moves_volume")
    # Every cost is smaller at a price far from ½, and so is the rise that matters.
    if found.overall("cost", "change").value > COSTLY * 4 * found.price * (1 - found.price):
        yield SideEffect("costly")


def _effects(attribute: int, found: Estimates, repaired: list[Rate]) -> Iterator[SideEffect]:
    for rate in found.paired:
        # Closing an adjusted gap can widen the crude one.
        crude = rate in repaired
        table = found if crude else found.judged
        if (found.adjusted or not crude) and (
            _wider(table.trend(rate)) or _wider(table.trend_without_small(rate))
        ):
            yield SideEffect("widens", attribute, rate=rate, crude=crude)
    yield from _extreme_groups(attribute, found)
    for rate in repaired:
        if rate in found.paired and (groups := _levelled_down(found, rate)):
            yield SideEffect("levels_down", attribute, groups, rate)
    # Scores can meet in the mean without one of them crossing the threshold.
    decided, scored = found.gap(SELECTION, "after"), found.gap(MEAN_SCORE, "after")
    if repaired == [MEAN_SCORE] and decided.low > scored.value + _FURTHER_APART:
        yield SideEffect("scores_only", attribute)


def _wider(trend: Trend | None) -> bool:
    return trend is not None and trend.change.low > 0 and trend.change.value > _WIDER


def _to_an_extreme(was: float, now: float) -> bool:
    """Whether a decision's share fell to 1% or less, and to under half of what it was."""
    return now <= 1 - _NEARLY_ALL and now < was / 2


def _extreme_groups(attribute: int, found: Estimates) -> Iterator[SideEffect]:
    rates, (before, after, _) = found.paired[SELECTION], found.overall_trend("volume")
    extremes: dict[EffectKind, int] = {"selects_everybody": 1, "selects_nobody": 0}
    for kind, end in extremes.items():
        # The shares that get the other decision, of which enough people must have had it.
        was, now = np.abs(rates.before.value - end), np.abs(rates.after.value - end)
        groups = np.flatnonzero((now < was / 10) & (was * found.counts() >= FEW_ROWS))
        if len(groups) and not _to_an_extreme(abs(before.value - end), abs(after.value - end)):
            yield SideEffect(kind, attribute, tuple(groups.tolist()))


def _levelled_down(found: Estimates, rate: Rate) -> tuple[int, ...]:
    """The groups that lose, if under a tenth of the gap's fall comes from the worst-off gaining."""
    rates, large = found.paired[rate], found.large(rate)
    groups = np.flatnonzero(rates.before.defined if large is None else large)
    if len(groups) < 2:
        return ()
    sign = -rate.harm(found.adverse)
    old, new = sign * rates.before.value[groups], sign * rates.after.value[groups]
    closed = np.ptp(old) - np.ptp(new)
    if closed <= 0.005 or new.min() - old.min() > closed / 10:
        return ()
    return tuple(groups[old - new > closed / 10].tolist())


_WORST_FIRST = get_args(Outcome)


@dataclass(frozen=True)
class Verdict:
    """A judgement for each goal, with intervals at a ``confidence`` that allows for them all."""

    judgements: tuple[Judgement, ...]
    confidence: float
    side_effects: tuple[SideEffect, ...] = ()

    @property
    def lead(self) -> Judgement:
        """The judgement that decides the whole: the worst."""
        worst = min(
            self.judgements,
            key=lambda each: (
                _WORST_FIRST.index(each.outcome),
                each.holds is not False,
                each.reason != "noise",
                each.goal.kind == "volume",
            ),
        )
        unsettled = [each for each in self.judgements if each.holds is None]
        if worst.outcome == "met" and unsettled:
            return replace(unsettled[0], outcome="improved", reason="others_met")
        if worst.reason == "change_unclear" and worst.holds is None and self._gained:
            return replace(worst, outcome="improved", reason="others_met")
        return worst

    @property
    def outcome(self) -> Outcome:
        return self.lead.outcome

    @property
    def tolerance(self) -> float | None:
        """The bound on the first gap."""
        return next((each.goal.bound for each in self.judgements if each.goal.kind == "gap"), None)

    @property
    def holds(self) -> bool | None:
        """True if every goal is shown to be kept, False if any is shown to be missed."""
        answers = {each.holds for each in self.judgements}
        return False if False in answers else None if None in answers else True

    @property
    def calls_for_repair(self) -> bool:
        """For `judge_scores`. A loss has no bound, so only a fit can show whether it can fall."""
        return any(
            each.goal.is_loss or (each.holds is False and each.goal.kind != "volume")
            for each in self.judgements
        )

    @property
    def worth_keeping(self) -> bool:
        """Only a clear gain is worth changing anybody's decision."""
        return self.outcome not in ("worse", "inconclusive") and (
            self.outcome != "not_needed" or self._gained
        )

    @property
    def _gained(self) -> bool:
        return any(each.gained for each in self.judgements)


def judge_scores(
    goals: Sequence[Constraint], attributes: Sequence[Estimates], periods: int = 1
) -> Verdict:
    """Judge scores as they are.

    ``periods`` is the number of such verdicts that will be read together.
    """
    confidence = _confidence(goals, periods)
    judged = (judge_unrepaired(goal, attributes[goal.attribute], confidence) for goal in goals)
    return Verdict(tuple(judged), confidence)


def judge_limits(
    goals: Sequence[Constraint], attributes: Sequence[Estimates], periods: int = 1
) -> Verdict:
    """As `judge_scores`, but a limit is broken only if its whole interval is beyond it."""

    def by_interval(judged: Judgement) -> Judgement:
        if judged.holds is not False or judged.goal.is_loss:
            return judged
        if judged.goal.excess(judged.before.low) and judged.goal.excess(judged.before.high):
            return replace(judged, reason="above_tolerance")
        return replace(judged, reason="near_tolerance", holds=None)

    verdict = judge_scores(goals, attributes, periods)
    return replace(verdict, judgements=tuple(map(by_interval, verdict.judgements)))


def judge_repair(
    goals: Sequence[Constraint], attributes: Sequence[Estimates], periods: int = 1
) -> Verdict:
    """Judge a repair on rows that it has not seen."""
    confidence = _confidence(goals, periods)
    alone = sum(goal.kind != "volume" for goal in goals) == 1
    judged = [judge_repaired(goal, attributes[goal.attribute], confidence, alone) for goal in goals]
    effects = find_side_effects(goals, attributes)
    if any(each.all_or_none for each in effects):
        # Equal rates are then no achievement.
        judged = [
            replace(each, outcome="worse", reason="all_or_none", rows_needed={}, holds=False)
            for each in judged
        ]
    return Verdict(tuple(judged), confidence, effects)


def _confidence(goals: Sequence[Constraint], periods: int) -> float:
    """Allow for every goal but a volume, which calls for no repair, and CVaR, fixed at 95%."""
    counted = sum(goal.kind not in ("volume", "cvar") for goal in goals)
    return joint_confidence(max(counted, 1) * periods)
