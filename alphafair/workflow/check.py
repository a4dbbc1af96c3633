"""Check a saved wrapper on new rows."""

from collections.abc import Iterator
from dataclasses import replace

import pandas as pd

from alphafair.arrays import Ints
from alphafair.core.constraint import ROUNDING
from alphafair.data.grouping import UNKNOWN_GROUP
from alphafair.errors import AlphaFairError, listing
from alphafair.model.wrapper import Wrapper
from alphafair.statistics.findings import Findings, RepairFindings
from alphafair.statistics.goals import goals_of
from alphafair.statistics.verdict import RepairVerdict, judge_repair, judge_scores
from alphafair.workflow.inputs import Inputs
from alphafair.workflow.measuring import compare_rows, measure_rows, with_comparisons


def check_wrapper(wrapper: Wrapper, inputs: Inputs, keep_unknown: bool) -> Findings:
    """Judge the wrapper by its own goals, on each attribute of ``inputs``."""
    fitted, frame = wrapper.fitted, pd.DataFrame(inputs.wrapper_columns)
    known = _known_groups(wrapper, frame, keep_unknown)
    goals = goals_of(fitted.criteria, fitted.constraints, len(inputs.rows.attributes))
    findings = measure_rows(inputs, goals)
    repaired = wrapper.transform(frame, inputs.rows.scores, known)
    comparisons = compare_rows(inputs, findings, repaired)
    if comparisons[0].moved:
        verdict = judge_repair(goals, comparisons)
    else:
        verdict = judge_scores(goals, [each.before for each in comparisons])
    repair = RepairFindings(
        fitted.criterion,
        fitted.tolerance,
        fitted.method,
        verdict,
        wrapper.changed,
        notes=tuple(_notes(wrapper, inputs, known)),
        cautions=tuple(_seen_before(wrapper, findings.rows, verdict)),
    )
    return replace(with_comparisons(findings, comparisons), repair=repair)


def _known_groups(wrapper: Wrapper, frame: pd.DataFrame, keep_unknown: bool) -> Ints | None:
    """Each row's group as the wrapper numbers them, or None if it reads no group."""
    if wrapper.proxy or not wrapper.grouping.columns:
        return None
    try:
        return wrapper.grouping.encode(frame, allow_unknown=keep_unknown)
    except AlphaFairError as error:
        raise AlphaFairError(
            f"{error}\nFit again, or audit such rows unchanged with --keep-unknown."
        ) from None


def _notes(wrapper: Wrapper, inputs: Inputs, known: Ints | None) -> Iterator[str]:
    """Whatever makes this check differ from what the wrapper was fitted for."""
    groupings = [grouping for grouping, _ in inputs.rows.attributes]
    if [each.columns for each in groupings] != [each.columns for each in wrapper.attributes]:
        yield "These are not the groups that the wrapper was fitted for."
    else:
        present = {name.casefold() for each in groupings for name in each.names}
        names = (name for each in wrapper.attributes for name in each.names)
        if absent := [name for name in names if name.casefold() not in present]:
            yield f"The file has no rows of {listing(absent)}, so the check leaves that out."
    if known is not None and (unknown := int((known == UNKNOWN_GROUP).sum())):
        yield f"Rows in groups that the wrapper does not know keep their scores: {unknown:,}."
    if inputs.threshold != wrapper.threshold:
        yield f"The wrapper was fitted for the threshold {wrapper.threshold:g}, not this one."


def _seen_before(wrapper: Wrapper, rows: int, verdict: RepairVerdict) -> Iterator[str]:
    fitted = wrapper.fitted
    reached = dict(zip(fitted.constraints, fitted.reached, strict=False))
    same = [
        abs(value - judged.trend.after.value) < ROUNDING
        for judged in verdict.judgements
        for goal, value in reached.items()
        if goal == judged.goal and value is not None and judged.trend
    ]
    if wrapper.changed and fitted.rows == rows and all(same):
        yield (
            f"These {'seem to be' if same else 'may be'} the rows that the wrapper was fitted on, "
            "which flatter it. Only new rows can show whether it holds."
        )
