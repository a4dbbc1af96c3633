"""Check a saved repair on new rows: whether it holds, and what has changed since its fit."""

import hashlib
import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from alphafair.arrays import Ints
from alphafair.core.constraint import ROUNDING
from alphafair.data.grouping import UNKNOWN_GROUP, reference_groups
from alphafair.drift import MOST_ROWS, Shift, describe, find_shifts
from alphafair.errors import AlphaFairError, Note, listing, warn
from alphafair.metrics import BETA
from alphafair.model.new_rows import Watch
from alphafair.model.storage import dumps, loads, read_wrapper_file
from alphafair.model.wrapper import FitRecord, Wrapper
from alphafair.reports.audit.findings import CheckedWrapper, Findings, RepairFindings
from alphafair.reports.wrapper.rules import in_file
from alphafair.statistics.goals import goals_of
from alphafair.statistics.verdict import Verdict, judge_limits, judge_repair, judge_scores
from alphafair.workflow.inputs import Inputs
from alphafair.workflow.measuring import compare_rows, joining_repeats, measure_rows, stand_in

_SEEN_BEFORE = (
    "These seem to be the rows that the repair was fitted on, which flatter it. Only new rows can "
    "show that it holds."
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


def check_wrapper(
    wrapper: Wrapper, fitted: FitRecord, keep_unknown: bool, inputs: Inputs, periods: int
) -> Findings:
    """Judge the wrapper by the goals in ``fitted``. The rows are one of so many ``periods``."""
    frame = pd.DataFrame(inputs.wrapper_columns)
    known = _known_groups(wrapper, frame, keep_unknown)
    goals = goals_of(fitted.criteria, fitted.constraints, len(inputs.rows.attributes))
    if inputs.thresholds and not np.isclose(inputs.threshold, wrapper.threshold):
        # The share to select was asked of one threshold.
        goals = tuple(each for each in goals if each.kind != "volume") or goals
    beta = fitted.criteria.get("cvar", {}).get("beta", BETA)
    findings = measure_rows(inputs, goals, beta, fitted.price)
    repaired = wrapper.transform(frame, inputs.rows.scores, known)
    findings = compare_rows(inputs, findings, repaired)
    unmoved = judge_limits if findings.first.estimators else judge_scores
    judge = judge_repair if findings.first.moved else unmoved
    verdict = judge(goals, findings.attributes, periods)
    drift = None
    if wrapper.snapshot and wrapper.snapshot.figures:
        figures = describe(wrapper, replace(inputs.rows, features=frame), known)
        drift = tuple(find_shifts(wrapper, list(figures), periods))
    cautions = list(_differences(wrapper, inputs, known))
    if wrapper.changed and _seen_before(fitted, findings.rows, verdict, drift):
        cautions.insert(0, _SEEN_BEFORE)
        judged = (replace(x, holds=None) if x.holds else x for x in verdict.judgements)
        verdict = replace(verdict, judgements=tuple(judged))
    repair = RepairFindings(
        wrapper,
        fitted.criterion,
        verdict,
        price=findings.first.price,
        stand_in=stand_in(inputs, wrapper, frame),
        cautions=tuple(map(Note, cautions)),
    )
    changes = Watch(wrapper).add(frame).changes()
    for change in changes:
        warn(change.text)
    columns, broken = tuple(each.text for each in changes), any(each.broken for each in changes)
    return replace(findings, repair=repair, drift=drift, changed_columns=columns, broken=broken)


def _known_groups(wrapper: Wrapper, frame: pd.DataFrame, keep_unknown: bool) -> Ints | None:
    """Each row's group as the wrapper numbers them, or None if it reads no group."""
    if not wrapper.group_columns:
        return None
    try:
        return wrapper.grouping.encode(frame, allow_unknown=keep_unknown)
    except AlphaFairError as error:
        raise AlphaFairError(
            f"{error}\nFit again, or audit such rows unchanged with --keep-unknown."
        ) from None


def _differences(wrapper: Wrapper, inputs: Inputs, known: Ints | None) -> Iterator[str]:
    """Whatever makes this check differ from what the repair was fitted for."""
    groupings = [grouping for grouping, _ in inputs.rows.attributes]
    if inputs.rows.chances:
        names = (column.name for each in wrapper.attributes for column in each.columns)
        yield f"The repair was fitted for the groups of {listing(dict.fromkeys(names))}."
    elif [each.columns for each in groupings] != [each.columns for each in wrapper.attributes]:
        yield "These are not the groups that the repair was fitted for."
    else:
        present = {name.casefold() for each in groupings for name in each.names}
        names = (name for each in wrapper.attributes for name in each.names)
        if absent := [name for name in names if name.casefold() not in present]:
            yield f"The file has no rows of {listing(absent)}, so the check leaves that out."
    if known is not None and (unknown := int((known == UNKNOWN_GROUP).sum())):
        yield f"Rows in groups that the repair does not know keep their scores: {unknown:,}."
    if inputs.roles.within != (wrapper.columns.within if wrapper.columns else ()):
        yield "The repair was not fitted to compare the groups within this column."
    if inputs.threshold != wrapper.threshold:
        cut = in_file(wrapper.threshold, wrapper)
        yield f"The repair was fitted for the threshold {cut:g}, not this one."


def _seen_before(
    fitted: FitRecord, rows: int, verdict: Verdict, drift: Sequence[Shift] | None
) -> bool:
    reached = dict(zip(fitted.constraints, fitted.reached, strict=False))
    same = [
        abs(value - judged.trend.after.value) < ROUNDING
        for judged in verdict.judgements
        for goal, value in reached.items()
        if goal == judged.goal and value is not None and judged.trend
    ]
    if drift and rows <= MOST_ROWS:
        same += [abs(each.then - each.now) < 1e-5 for each in drift if each.kind == "mean_score"]
    return fitted.rows == rows and all(same)
