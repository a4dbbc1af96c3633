"""`alphafair.audit`: measure the gaps in some scores, or check a repair on new rows."""

import re
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from alphafair.atomic import Destination, refuse_overwrite
from alphafair.core.constraint import Constraint
from alphafair.criteria import Criteria, Tolerances
from alphafair.errors import AlphaFairError, AlphaFairWarning, warn
from alphafair.reports.audit.summary import summarise
from alphafair.statistics.findings import Findings
from alphafair.statistics.goals import goals_of
from alphafair.statistics.limits import find_limits, judge_limits
from alphafair.workflow.check import check_wrapper, open_wrapper, ready_to_check, with_limits
from alphafair.workflow.inputs import Inputs, read_inputs
from alphafair.workflow.keywords import refuse_unknown, require_page
from alphafair.workflow.measuring import measure_rows
from alphafair.workflow.result import AuditResult, collected_warnings

if TYPE_CHECKING:
    from alphafair.alpha_tree import AlphaTree


class LimitBrokenError(AlphaFairError):
    """A strict audit failed. ``result`` has what it found."""

    result: AuditResult


def audit(
    data: Any,
    *,
    wrapper: "AlphaTree | Destination | None" = None,
    keep_unknown: bool = False,
    criterion: Criteria | None = None,
    tolerance: Tolerances = None,
    min_ratio: float | None = None,
    strict: bool = False,
    report: Destination | None = None,
    owner: str | None = None,
    purpose: str | None = None,
    **options: Any,
) -> AuditResult:
    """Measure how some scores or decisions treat each group, as `alphafair audit` does.

    Parameters
    ----------
    data : DataFrame or path
        A row for each person.
    wrapper : AlphaTree or path, optional
        A repair to check on these rows. The options then default to those it was fitted with.
    keep_unknown : bool
        Audit groups that the wrapper does not know, with their scores unchanged.
    criterion, tolerance, min_ratio : optional
        Limits to judge by, named as in `repair`. The result's ``holds`` has the verdict.
    strict : bool
        Raise `AlphaFairError` where ``holds`` is False, after writing any report.
    report, owner, purpose : optional
        Where to write the page, and what heads it, as for the result's ``save_report``.
    **options
        The command's other options, with underscores: ``score``, ``label``, ``decision``,
        ``group``, ``each``, ``reference``, ``by``, ``threshold`` and so on. One that can be
        repeated takes a list.

    Returns
    -------
    AuditResult

    Examples
    --------
    ::

        alphafair.audit(frame, score="score", label="y", each=["sex", "age:25"]).groups
    """
    refuse_unknown("audit", options, barred=("features", "ignore", "categorical"))
    refuse_overwrite([data, wrapper], [report])
    require_page(report, owner, purpose, "--report OUT.html")
    if strict and all(each is None for each in (wrapper, criterion, tolerance, min_ratio)):
        raise AlphaFairError(
            "--strict has no limit to judge by. Add --min-ratio 0.8, --criterion or --wrapper."
        )
    with collected_warnings() as warned:
        fitted, checked = (None, None) if wrapper is None else open_wrapper(wrapper)
        if fitted and options.get("decision"):
            raise AlphaFairError(
                "A wrapper is checked against the decisions that the scores give. "
                "Leave out --decision or --wrapper."
            )
        inputs = read_inputs(data, wrapper=fitted, keep_partly_known=not fitted, **options)
        if fitted:
            inputs = ready_to_check(fitted, inputs)
            record = with_limits(fitted.fitted, criterion, tolerance, min_ratio, inputs.adverse)
            examine = partial(check_wrapper, replace(fitted, fitted=record), keep_unknown)
        else:
            examine = partial(_judge, find_limits(criterion, tolerance, min_ratio, inputs.adverse))
        findings = replace(examine(inputs, 1), checked=checked, by=options.get("by"))
        parts = dict(_by_period(inputs))
        # The whole file has had its warnings.
        with warnings.catch_warnings(action="ignore", category=AlphaFairWarning):
            periods = tuple((name, examine(part, len(parts))) for name, part in parts.items())
    findings = replace(findings, periods=periods, warnings=tuple(warned))
    result = AuditResult(findings, fitted)
    if report is not None:
        result.save_report(report, owner=owner, purpose=purpose)
    if strict and result.holds is False:
        error = LimitBrokenError(summarise(findings, fitted).headline)
        error.result = result
        raise error
    return result


def _judge(limits: Sequence[Constraint], inputs: Inputs, periods: int) -> Findings:
    if not limits:
        return measure_rows(inputs)
    for rate in (each.rate for each in limits):
        if rate.needs_labels and inputs.rows.labels is None:
            raise AlphaFairError(f"A limit on the {rate.title} needs outcomes. Add --label.")
        if rate.quantity == "score" and not inputs.scored:
            raise AlphaFairError(f"A limit on the {rate.title} needs scores. Add --score.")
    goals = goals_of({}, limits, len(inputs.rows.attributes))
    findings = measure_rows(inputs, goals)
    measured = [each.measured for each in findings.attributes]
    return replace(findings, limits=judge_limits(goals, measured, periods))


def _by_period(inputs: Inputs) -> Iterator[tuple[str, Inputs]]:
    """Each period that has rows with a weight. It keeps the whole file's groups and threshold."""
    if inputs.periods is None:
        return
    grouping, periods = inputs.periods
    if all(re.fullmatch(r"[34]\d{4}", name) for (name,) in grouping.keys):
        warn(
            f"The periods, such as {grouping.keys[0][0]}, look like a spreadsheet's numbers for "
            "days. To go by month, save that column as dates."
        )
    decisions, columns = inputs.decisions, inputs.wrapper_columns
    for period, (name,) in enumerate(grouping.keys):
        chosen = np.flatnonzero(periods == period)
        rows = inputs.rows.take(chosen)
        if rows.weights is None or rows.weights.any():
            part = replace(
                inputs,
                rows=rows,
                dropped=0,
                unknown=tuple(int((groups < 0).sum()) for _, groups in rows.attributes),
                decisions=None if decisions is None else decisions[chosen],
                wrapper_columns=None if columns is None else columns.iloc[chosen],
            )
            yield name, part
