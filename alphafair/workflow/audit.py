"""`alphafair.audit`: measure the gaps in some scores, or check a repair on new rows."""

import hashlib
import os
import re
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from alphafair.arrays import Ints
from alphafair.atomic import refuse_overwrite
from alphafair.core.constraint import ROUNDING, Constraint
from alphafair.criteria import (
    Calibration,
    Criteria,
    Gap,
    ImpactRatio,
    Tolerances,
    parse_criteria,
    tolerances_of,
)
from alphafair.data.grouping import UNKNOWN_GROUP, reference_groups
from alphafair.drift import MOST_ROWS, Shift, describe, find_shifts
from alphafair.errors import AlphaFairError, AlphaFairWarning, Note, listing, warn
from alphafair.metrics import BETA
from alphafair.model.new_rows import Watch
from alphafair.model.storage import dumps, loads, read_wrapper_file
from alphafair.model.wrapper import FitRecord, Wrapper
from alphafair.options import Options, show_options, with_defaults
from alphafair.rates import SELECTION
from alphafair.reports.audit.findings import CheckedWrapper, Findings, RepairFindings
from alphafair.reports.audit.verdict_words import headline
from alphafair.statistics.estimates import AT_MEDIAN
from alphafair.statistics.goals import CALIBRATED, goals_of
from alphafair.statistics.verdict import Verdict, judge_limits, judge_repair, judge_scores
from alphafair.workflow.inputs import Inputs, read_inputs
from alphafair.workflow.measuring import compare_rows, joining_repeats, measure_rows, stand_in
from alphafair.workflow.result import AuditResult, collected_warnings

_PARTS = [
    "jan",
    "feb",
    "mar",
    "apr",
    "may",
    "jun",
    "jul",
    "aug",
    "sep",
    "oct",
    "nov",
    "dec",
    "q1",
    "q2",
    "q3",
    "q4",
]
_NAMED_PERIOD = re.compile(
    rf"(?P<before>\d*)\W*(?P<part>{'|'.join(_PARTS)})[a-z]*\W*(?P<after>\d*)", re.IGNORECASE
)
_SEEN_BEFORE = (
    "These seem to be the rows that the repair was fitted on, which flatter it. Only new rows can "
    "show that it holds."
)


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
        fitted, checked = (None, None) if wrapper is None else _open_wrapper(wrapper)
        if fitted and options.probabilities and fitted.grouping.columns and not fitted.proxy:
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
            inputs = _ready_to_check(fitted, inputs)
            record = _with_limits(fitted.fitted, *limits, inputs.adverse)
            examine = partial(_check_wrapper, fitted, record, options.keep_unknown)
        else:
            examine = partial(_judge, _find_limits(*limits, inputs.adverse))
        cuts = [
            replace(_with_periods(examine, at), checked=checked, period_column=options.by)
            for at in (
                replace(inputs, threshold=x) for x in inputs.thresholds or [inputs.threshold]
            )
        ]
    findings = replace(min(cuts, key=_standing), warnings=tuple(warned))
    findings = replace(findings, thresholds=tuple(cuts) if inputs.thresholds else ())
    result = AuditResult(findings)
    if report is not None:
        result.save_report(report, owner=options.owner, purpose=options.purpose)
    if options.strict and result.holds is False:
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
    for period, name in _in_order([name for (name,) in grouping.keys]):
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


def _in_order(names: Sequence[str]) -> list[tuple[int, str]]:
    """Number the periods. If all are such as "March", "Mar-24" or "Q1 2024", go by the calendar."""
    found = [_NAMED_PERIOD.fullmatch(name) for name in names]
    times = [
        (int(x["before"] or x["after"] or 0), _PARTS.index(x["part"].lower())) for x in found if x
    ]
    if len(times) < len(names):
        return list(enumerate(names))
    return sorted(enumerate(names), key=lambda pair: times[pair[0]])


def _open_wrapper(given: object) -> tuple[Wrapper, CheckedWrapper]:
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


def _find_limits(
    criterion: Criteria | None, tolerance: Tolerances, min_ratio: float | None, adverse: bool
) -> list[Constraint]:
    """The limits as a user names them. ``min_ratio`` needs no criterion beside it."""
    if criterion is None and tolerance is not None:
        raise AlphaFairError("--tolerance limits a gap. Say which, as in --criterion eoo.")
    if criterion is None and min_ratio is None:
        return []
    if criterion is not None and Calibration() in parse_criteria(criterion):
        return _with_calibration(criterion, tolerance, min_ratio, adverse)
    limits: list[Constraint] = []
    for each in parse_criteria(criterion or ImpactRatio.name, tolerance, min_ratio):
        if not (constraints := each.constraints(True, adverse)):
            raise AlphaFairError(
                f"The criterion {each.name} has no limit to judge by. Every audit with outcomes "
                "reports it, so leave it out."
            )
        limits += constraints
    return limits


def _with_calibration(
    criterion: Criteria, tolerance: Tolerances, min_ratio: float | None, adverse: bool
) -> list[Constraint]:
    """A fit lowers the calibration error without a limit. Here it takes a tolerance, like a gap."""
    named, objects = (
        parse_criteria(criterion),
        criterion if isinstance(criterion, list | tuple) else [],
    )
    others = [each if each in objects else each.name for each in named if each != Calibration()]
    gaps = [
        x.name for x in named if x == Calibration() or (isinstance(x, Gap) and x not in objects)
    ]
    bounds = tolerances_of(tolerance, gaps, gaps)
    (gap,) = _find_limits("eoo", bounds.pop(Calibration.name, CALIBRATED), None, adverse)
    rest = _find_limits(others or None, list(bounds.values()) or None, min_ratio, adverse)
    return [Constraint(SELECTION, gap.bound, "calibration"), *rest]


def _with_limits(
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
            given = _find_limits("eoo" if one_for_all else names, tolerance, None, adverse)
            bounds = {each.rate: each.bound for each in given}
            limits = [
                replace(each, bound=bounds.get(each.rate, given[0].bound))
                if each.kind == "gap"
                else each
                for each in limits
            ]
        if min_ratio is not None:
            limits = [each for each in limits if each.kind != "ratio"]
            limits += _find_limits(None, None, min_ratio, adverse)
            names.append(ImpactRatio.name)
    else:
        limits = _find_limits(criterion, tolerance, min_ratio, adverse)
        names = [each.name for each in parse_criteria(criterion)]
    criteria: dict[str, dict[str, object]] = {name: {} for name in names}
    return replace(record, criteria=criteria, constraints=tuple(limits), reached=())


def _ready_to_check(wrapper: Wrapper, inputs: Inputs) -> Inputs:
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


def _check_wrapper(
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
    if wrapper.snapshot:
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
    if wrapper.proxy or not wrapper.grouping.columns:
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
        yield f"The repair was fitted for the threshold {wrapper.threshold:g}, not this one."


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
