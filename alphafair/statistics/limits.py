"""The limits that an audit is judged by, and whether some scores clearly break them."""

from collections.abc import Sequence
from dataclasses import replace

from alphafair.core.constraint import Constraint
from alphafair.criteria import Criteria, ImpactRatio, Tolerances, parse_criteria
from alphafair.errors import AlphaFairError
from alphafair.statistics.goals import Goal, Judgement
from alphafair.statistics.measurement import Measurement
from alphafair.statistics.verdict import RepairVerdict, judge_scores


def find_limits(
    criterion: Criteria | None, tolerance: Tolerances, min_ratio: float | None, adverse: bool
) -> list[Constraint]:
    """The limits as a user names them. ``min_ratio`` needs no criterion beside it."""
    if criterion is None and tolerance is not None:
        raise AlphaFairError("--tolerance limits a gap. Say which, as in --criterion eoo.")
    if criterion is None and min_ratio is None:
        return []
    limits: list[Constraint] = []
    for each in parse_criteria(criterion or ImpactRatio.name, tolerance, min_ratio):
        if not (constraints := each.constraints(True, adverse)):
            raise AlphaFairError(
                f"The criterion {each.name} has no limit to judge by. Every audit with outcomes "
                "reports it, so leave it out."
            )
        limits += constraints
    return limits


def judge_limits(
    goals: Sequence[Goal], measurements: Sequence[Measurement], periods: int = 1
) -> RepairVerdict:
    """As `judge_scores`, but a limit is broken only if its whole interval is beyond it."""
    verdict = judge_scores(goals, measurements, periods=periods)
    return replace(verdict, judgements=tuple(map(_given_the_doubt, verdict.judgements)))


def _given_the_doubt(judged: Judgement) -> Judgement:
    goal, level = judged.goal, judged.before
    if judged.holds is not False or not isinstance(goal, Constraint):
        return judged
    if goal.excess(level.low) and goal.excess(level.high):
        return replace(judged, reason="above_tolerance")
    return replace(judged, reason="near_tolerance", holds=None)
