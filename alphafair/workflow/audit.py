"""`alphafair.audit`: measure the gaps in some scores, or check a repair on new rows."""

import re
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from alphafair.atomic import refuse_overwrite
from alphafair.core.constraint import Constraint
from alphafair.errors import AlphaFairError, AlphaFairWarning, warn
from alphafair.options import Options, show_options, with_defaults
from alphafair.rates import SELECTION
from alphafair.reports.audit.findings import Findings
from alphafair.reports.audit.verdict_words import headline
from alphafair.statistics.estimates import AT_MEDIAN
from alphafair.statistics.goals import goals_of
from alphafair.statistics.verdict import judge_limits
from alphafair.workflow.check import check_wrapper, open_wrapper, ready_to_check
from alphafair.workflow.inputs import Inputs, read_inputs
from alphafair.workflow.limits import find_limits, with_limits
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
        if fitted and options.probabilities and fitted.group_columns:
            raise AlphaFairError(
                "This wrapper reads each row's group, which chances do not give. With "
                "--probabilities, only one that was fitted with --blind or --proxy can be checked."
            )
        if fitted and options.decision:
            raise AlphaFairError(
                "A wrapper is checked against the decisions that the scores give. "
                "Leave out --decision or --wrapper."
            )
        inputs = read_inputs(data, options, fitted, keep_partly_known=not fitted)
        if fitted:
            inputs = ready_to_check(fitted, inputs)
            record = with_limits(fitted.fitted, *limits, inputs.adverse)
            examine = partial(check_wrapper, fitted, record, options.keep_unknown)
        else:
            examine = partial(_judge, find_limits(*limits, inputs.adverse))
        cuts = []
        for threshold in inputs.thresholds or [inputs.threshold]:
            found = _with_periods(examine, replace(inputs, threshold=threshold))
            cuts.append(replace(found, checked=checked, period_column=options.by))
    findings = replace(min(cuts, key=_standing), warnings=tuple(warned))
    findings = replace(findings, thresholds=tuple(cuts) if inputs.thresholds else ())
    result = AuditResult(findings)
    if report is not None:
        result.save_report(report, owner=options.owner, purpose=options.purpose)
    if options.strict and (result.holds is False or _nothing_judged(findings)):
        error = LimitBrokenError(headline(findings))
        error.result = result
        raise error
    return result


show_options("audit", audit)


def _with_periods(examine: Callable[[Inputs, int], Findings], inputs: Inputs) -> Findings:
    """At one threshold. Its verdicts allow for the other thresholds and periods."""
    cuts = max(len(inputs.thresholds), 1)
    findings, parts = examine(inputs, cuts), dict(_by_period(inputs))
    _require_estimates(findings)
    # The whole file has had its warnings.
    with warnings.catch_warnings(action="ignore", category=AlphaFairWarning):
        periods = tuple((name, examine(part, cuts * len(parts))) for name, part in parts.items())
    return replace(findings, periods=periods)


def _nothing_judged(findings: Findings) -> bool:
    """Whether no limit has a figure at all. A gate that measured nothing must not pass."""
    limits = (each for each in findings.judgements if each.goal.kind != "volume")
    reasons = {each.reason for each in limits}
    return bool(reasons) and reasons <= {"no_labels", "undefined", "lopsided"}


def _standing(findings: Findings) -> tuple[int, float]:
    """Lowest for the threshold that fares worst, which then speaks for them all."""
    if findings.verdict:
        room = min(each.room for each in findings.judgements)
        return (False, None, True).index(findings.holds), room
    return 0, float(np.nan_to_num(findings.lowest, nan=np.inf))


def _judge(limits: Sequence[Constraint], inputs: Inputs, periods: int) -> Findings:
    if any(each.is_loss for each in limits) and (inputs.rows.labels is None or not inputs.scored):
        raise AlphaFairError("A limit on calibration needs outcomes and scores: --label, --score.")
    for rate in (each.rate for each in limits):
        if rate.needs_labels and inputs.rows.labels is None:
            raise AlphaFairError(f"A limit on the {rate.title} needs outcomes. Add --label.")
        if rate.quantity == "score" and not inputs.scored:
            raise AlphaFairError(f"A limit on the {rate.title} needs scores. Add --score.")
    goals = goals_of((), limits, len(inputs.rows.attributes)) if limits else ()
    findings = measure_rows(inputs, goals)
    if findings.by_median:
        # Nobody chose the threshold, so a limit must not pass on the strength of it alone.
        goals += tuple(replace(x, rate=AT_MEDIAN[x.rate]) for x in goals if x.rate in AT_MEDIAN)
    verdict = judge_limits(goals, findings.attributes, periods) if goals else None
    return replace(findings, limits=verdict)


def _require_estimates(findings: Findings) -> None:
    """Refuse chances that cannot tell their groups apart."""
    first = findings.first
    if (
        first.estimators
        and not first.gap(SELECTION).defined
        and np.count_nonzero(first.counts()) > 1
    ):
        place = findings.columns.get("place")
        where = f"within the places of {place!r}" if place else "from row to row"
        raise AlphaFairError(
            f"The chances do not vary enough {where} to tell the groups apart. They must come "
            "from names as well as places, and several people must share a place."
        )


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
                median=None,
                unknown=tuple(int((groups < 0).sum()) for _, groups in rows.attributes),
                decisions=None if decisions is None else decisions[chosen],
                wrapper_columns=None if columns is None else columns.iloc[chosen],
            )
            yield name, part
