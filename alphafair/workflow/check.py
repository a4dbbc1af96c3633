"""Check a saved wrapper on new rows."""

import hashlib
import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from alphafair.arrays import Ints
from alphafair.core.constraint import ROUNDING, Constraint
from alphafair.criteria import Criteria, ImpactRatio, Tolerances, parse_criteria
from alphafair.data.grouping import UNKNOWN_GROUP, reference_groups
from alphafair.errors import AlphaFairError, Note, listing, warn
from alphafair.metrics import BETA
from alphafair.model.new_rows import feature_cautions
from alphafair.model.storage import dumps, loads, read_wrapper_file
from alphafair.model.wrapper import FitRecord, Wrapper
from alphafair.statistics.drift import MOST_ROWS, Shift, describe, find_shifts
from alphafair.statistics.findings import CheckedWrapper, Findings, RepairFindings
from alphafair.statistics.goals import goals_of
from alphafair.statistics.verdict import Verdict, judge_repair, judge_scores
from alphafair.workflow.inputs import Inputs
from alphafair.workflow.measuring import (
    compare_rows,
    joining_repeats,
    measure_rows,
)


def open_wrapper(given: object) -> tuple[Wrapper, CheckedWrapper]:
    """From a path or a fitted AlphaTree, whose checksum is that of the file that it would save."""
    if isinstance(given, str | os.PathLike):
        name, content = Path(given).name, read_wrapper_file(given)
        wrapper = loads(content, str(given))
    elif isinstance(found := getattr(given, "wrapper_", None), Wrapper):
        name, content, wrapper = None, dumps(found).encode(), found
    else:
        raise AlphaFairError(
            "wrapper must be a fitted AlphaTree, such as a repair's tree, or the path of a saved "
            f"one. This {type(given).__name__} is neither."
        )
    return wrapper, CheckedWrapper(name, hashlib.sha256(content).hexdigest())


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


def with_limits(
    record: FitRecord,
    criterion: Criteria | None,
    tolerance: Tolerances,
    min_ratio: float | None,
    adverse: bool,
) -> FitRecord:
    """A wrapper's record, with other limits in place of its own."""
    if criterion is None and tolerance is None and min_ratio is None:
        return record
    if criterion is None:
        # Only the bounds change, since a wrapper's own rate need have no name to be asked for by.
        limits, names = list(record.constraints), list(record.criteria)
        if tolerance is not None:
            one_for_all = np.size(tolerance) == 1 and record.tolerance is not None
            given = find_limits("eoo" if one_for_all else names, tolerance, None, adverse)
            bounds = {each.rate: each.bound for each in given}
            limits = [
                replace(each, bound=bounds.get(each.rate, given[0].bound))
                if each.kind == "gap"
                else each
                for each in limits
            ]
        if min_ratio is not None:
            limits = [each for each in limits if each.kind != "ratio"]
            limits += find_limits(None, None, min_ratio, adverse)
            names.append(ImpactRatio.name)
    else:
        limits = find_limits(criterion, tolerance, min_ratio, adverse)
        names = [each.name for each in parse_criteria(criterion)]
    criteria: dict[str, dict[str, object]] = {name: {} for name in names}
    return replace(record, criteria=criteria, constraints=tuple(limits), reached=())


def ready_to_check(wrapper: Wrapper, inputs: Inputs) -> Inputs:
    """Count copies once, as the fit did, and forget a reference group that these rows lack."""
    if inputs.rows.labels is not None:
        inputs = joining_repeats(inputs)
    try:
        for grouping, _ in inputs.rows.attributes:
            reference_groups(grouping, inputs.roles.reference)
    except AlphaFairError:
        if not wrapper.columns or inputs.roles.reference != wrapper.columns.reference:
            raise
        warn("No row is in the repair's reference group, so the most favoured takes its place.")
        return replace(inputs, roles=replace(inputs.roles, reference=()))
    return inputs


def check_wrapper(wrapper: Wrapper, keep_unknown: bool, inputs: Inputs, periods: int) -> Findings:
    """Judge the wrapper by its goals. The rows are one of so many ``periods``."""
    fitted, frame = wrapper.fitted, pd.DataFrame(inputs.wrapper_columns)
    known = _known_groups(wrapper, frame, keep_unknown)
    goals = goals_of(fitted.criteria, fitted.constraints, len(inputs.rows.attributes))
    findings = measure_rows(inputs, goals, fitted.criteria.get("cvar", {}).get("beta", BETA))
    repaired = wrapper.transform(frame, inputs.rows.scores, known)
    findings = compare_rows(inputs, findings, repaired, fitted.price)
    judge = judge_repair if findings.first.moved else judge_scores
    verdict = judge(goals, findings.attributes, periods)
    drift = None
    if wrapper.snapshot:
        figures = describe(wrapper, replace(inputs.rows, features=frame), known)
        drift = tuple(find_shifts(wrapper, list(figures), periods))
    repair = RepairFindings(
        fitted.criterion,
        fitted.tolerance,
        fitted.method,
        verdict,
        wrapper.changed,
        price=findings.first.price,
        reads=wrapper.required_columns,
        notes=tuple(map(Note, _notes(wrapper, inputs, known))),
        cautions=tuple(map(Note, _seen_before(wrapper, findings.rows, verdict, drift or ()))),
    )
    columns = tuple(feature_cautions(wrapper, frame))
    for caution in columns:
        warn(caution)
    return replace(findings, repair=repair, drift=drift, changed_columns=columns)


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
    """Whatever makes this check differ from what the repair was fitted for."""
    groupings = [grouping for grouping, _ in inputs.rows.attributes]
    if [each.columns for each in groupings] != [each.columns for each in wrapper.attributes]:
        yield "These are not the groups that the repair was fitted for."
    else:
        present = {name.casefold() for each in groupings for name in each.names}
        names = (name for each in wrapper.attributes for name in each.names)
        if absent := [name for name in names if name.casefold() not in present]:
            yield f"The file has no rows of {listing(absent)}, so the check leaves that out."
    if known is not None and (unknown := int((known == UNKNOWN_GROUP).sum())):
        yield f"Rows in groups that the repair does not know keep their scores: {unknown:,}."
    if inputs.threshold != wrapper.threshold:
        yield f"The repair was fitted for the threshold {wrapper.threshold:g}, not this one."


def _seen_before(
    wrapper: Wrapper, rows: int, verdict: Verdict, drift: Sequence[Shift]
) -> Iterator[str]:
    fitted = wrapper.fitted
    reached = dict(zip(fitted.constraints, fitted.reached, strict=False))
    same = [
        abs(value - judged.trend.after.value) < ROUNDING
        for judged in verdict.judgements
        for goal, value in reached.items()
        if goal == judged.goal and value is not None and judged.trend
    ]
    if rows <= MOST_ROWS:
        same += [abs(each.then - each.now) < 1e-5 for each in drift if each.kind == "mean_score"]
    if wrapper.changed and fitted.rows == rows and all(same):
        yield (
            f"These {'seem to be' if same else 'may be'} the rows that the repair was fitted on, "
            "which flatter it. Only new rows can show whether it holds."
        )
