"""One verdict on a repair, from the judgements on all of its goals."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import get_args

from alphafair.statistics.comparison import BeforeAfter
from alphafair.statistics.goals import (
    Goal,
    Judgement,
    LossGoal,
    Outcome,
    judge_repaired,
    judge_unrepaired,
)
from alphafair.statistics.means import joint_confidence
from alphafair.statistics.measurement import Measurement
from alphafair.statistics.side_effects import SideEffect, find_side_effects

_WORST_FIRST = get_args(Outcome)


@dataclass(frozen=True)
class RepairVerdict:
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
    def holds(self) -> bool | None:
        """True if every goal is shown to be kept, False if any is shown to be missed."""
        answers = {each.holds for each in self.judgements}
        return False if False in answers else None if None in answers else True

    @property
    def calls_for_repair(self) -> bool:
        """For `judge_scores`. A loss has no bound, so only a fit can show whether it can fall."""
        return any(
            isinstance(each.goal, LossGoal) or (each.holds is False and each.goal.kind != "volume")
            for each in self.judgements
        )

    @property
    def worth_keeping(self) -> bool:
        """A constraint has passed `calls_for_repair` by now; a loss has no other noise test."""
        if self.outcome == "worse" or any(e.reason == "same_for_all" for e in self.judgements):
            return False
        found = not isinstance(self.lead.goal, LossGoal) and self.lead.reason != "nothing_found"
        return self._gained or found

    @property
    def _gained(self) -> bool:
        return any(each.gained for each in self.judgements)


def judge_scores(
    goals: Sequence[Goal], measurements: Sequence[Measurement], periods: int = 1
) -> RepairVerdict:
    """Judge scores as they are. ``measurements`` has an entry for each attribute.

    ``periods`` is the number of such verdicts that will be read together.
    """
    confidence = _confidence(goals, periods)
    judged = (judge_unrepaired(goal, measurements[goal.attribute], confidence) for goal in goals)
    return RepairVerdict(tuple(judged), confidence)


def judge_repair(
    goals: Sequence[Goal],
    comparisons: Sequence[BeforeAfter],
    adverse: bool = False,
    periods: int = 1,
) -> RepairVerdict:
    """Judge a repair on rows that it has not seen. ``comparisons`` has one for each attribute."""
    confidence = _confidence(goals, periods)
    alone = sum(goal.kind != "volume" for goal in goals) == 1
    judged = [
        judge_repaired(goal, comparisons[goal.attribute], confidence, alone) for goal in goals
    ]
    effects = find_side_effects(goals, comparisons, adverse)
    if any(each.all_or_none for each in effects):
        # Equal rates are then no achievement.
        judged = [
            replace(each, outcome="worse", reason="all_or_none", rows_needed={}, holds=False)
            for each in judged
        ]
    return RepairVerdict(tuple(judged), confidence, effects)


def _confidence(goals: Sequence[Goal], periods: int) -> float:
    """A volume never calls for a repair, and CVaR's interval has one level, so neither counts."""
    counted = sum(goal.kind not in ("volume", "cvar") for goal in goals)
    return joint_confidence(max(counted, 1) * periods)
