"""`alphafair.audit`: measure the gaps in some scores, or check a repair on new rows."""

import re
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from alphafair.atomic import refuse_overwrite
from alphafair.core.constraint import Constraint
from alphafair.errors import AlphaFairError, AlphaFairWarning, warn
from alphafair.options import Options, show_options, with_defaults
from alphafair.reports.audit.summary import summarise
from alphafair.statistics.findings import Findings
from alphafair.statistics.goals import goals_of
from alphafair.statistics.verdict import judge_limits
from alphafair.workflow.check import (
    check_wrapper,
    find_limits,
    open_wrapper,
    ready_to_check,
    with_limits,
)
from alphafair.workflow.inputs import Inputs, read_inputs
from alphafair.workflow.measuring import measure_rows
from alphafair.workflow.result import AuditResult, collected_warnings


class LimitBrokenError(AlphaFairError):
    """A strict audit failed. ``result`` has what it found."""

    result: AuditResult


def audit(data: Any, **keywords: Any) -> AuditResult:
    """Measure how some scores or decisions treat each group, as `alphafair audit` does.

    Parameters
    ----------
    data : DataFrame or path
        A row for each person.
    **options

    Returns
    -------
    AuditResult

    Examples
    --------
    ::

        alphafair.audit(frame, score="score", label="y", each=["sex", "age:25"]).groups
    """
    options = Options(**with_defaults("audit", keywords))
    wrapper, report = options.wrapper, options.report
    limits = options.criterion, options.tolerance, options.min_ratio
    refuse_overwrite([data, wrapper], [report])
    options.require_page(report, "--report OUT.html")
    if options.strict and all(each is None for each in (wrapper, *limits)):
        raise AlphaFairError(
            "--strict has no limit to judge by. Add --min-ratio 0.8, --criterion or --wrapper."
        )
    with collected_warnings() as warned:
        fitted, checked = (None, None) if wrapper is None else open_wrapper(wrapper)
        if fitted and options.decision:
            raise AlphaFairError(
                "A wrapper is checked against the decisions that the scores give. "
                "Leave out --decision or --wrapper."
            )
        inputs = read_inputs(data, options, fitted, keep_partly_known=not fitted)
        if fitted:
            inputs = ready_to_check(fitted, inputs)
            record = with_limits(fitted.fitted, *limits, inputs.adverse)
            examine = partial(check_wrapper, replace(fitted, fitted=record), options.keep_unknown)
        else:
            examine = partial(_judge, find_limits(*limits, inputs.adverse))
        findings = replace(examine(inputs, 1), checked=checked, by=options.by)
        parts = dict(_by_period(inputs))
        # The whole file has had its warnings.
        with warnings.catch_warnings(action="ignore", category=AlphaFairWarning):
            periods = tuple((name, examine(part, len(parts))) for name, part in parts.items())
    findings = replace(findings, periods=periods, warnings=tuple(warned))
    result = AuditResult(findings, fitted)
    if report is not None:
        result.save_report(report, owner=options.owner, purpose=options.purpose)
    if options.strict and result.holds is False:
        error = LimitBrokenError(summarise(findings, fitted).headline)
        error.result = result
        raise error
    return result


show_options("audit", audit)


def _judge(limits: Sequence[Constraint], inputs: Inputs, periods: int) -> Findings:
    if not limits:
        return measure_rows(inputs)
    for rate in (each.rate for each in limits):
        if rate.needs_labels and inputs.rows.labels is None:
            raise AlphaFairError(f"A limit on the {rate.title} needs outcomes. Add --label.")
        if rate.quantity == "score" and not inputs.scored:
            raise AlphaFairError(f"A limit on the {rate.title} needs scores. Add --score.")
    goals = goals_of((), limits, len(inputs.rows.attributes))
    findings = measure_rows(inputs, goals)
    return replace(findings, limits=judge_limits(goals, findings.attributes, periods))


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
