"""Check a saved wrapper on new rows."""

import argparse
from collections.abc import Iterator
from dataclasses import replace

from alphafair.arrays import Ints
from alphafair.data.grouping import UNKNOWN_GROUP, Grouping
from alphafair.errors import AlphaFairError, listing
from alphafair.model.wrapper import Wrapper
from alphafair.statistics.comparison import Comparison, compare
from alphafair.statistics.findings import Findings, Repair
from alphafair.statistics.verdict import judge, reason_to_leave
from alphafair.workflow.audit import audit_rows
from alphafair.workflow.inputs import Inputs


def check_wrapper(wrapper: Wrapper, rows: Inputs, arguments: argparse.Namespace) -> Findings:
    known = None if wrapper.proxy else _known_groups(wrapper, rows, arguments.keep_unknown)
    grouping = rows.rows.attributes[0].grouping
    people, findings = audit_rows(rows)
    repaired = wrapper.transform(rows.wrapper_columns, rows.rows.scores, known)
    comparison = compare(people, rows.rows.scores, repaired, findings.audit)
    criterion, tolerance = wrapper.fitted.criterion, wrapper.fitted.tolerance
    verdict = None if comparison.moved else reason_to_leave(findings.audit, criterion, tolerance)
    repair = Repair(
        criterion,
        tolerance,
        wrapper.fitted.method,
        verdict or judge(comparison, criterion, tolerance),
        comparison,
        wrapper.changed,
        notes=tuple(_notes(wrapper, rows, grouping, known)),
        cautions=tuple(_seen_before(wrapper, rows, comparison)),
    )
    return replace(findings, repair=repair)


def _known_groups(wrapper: Wrapper, rows: Inputs, keep_unknown: bool) -> Ints:
    known = wrapper.grouping.encode(rows.wrapper_columns, allow_unknown=True)
    if not keep_unknown and (known == UNKNOWN_GROUP).any():
        try:
            wrapper.grouping.encode(rows.wrapper_columns)
        except AlphaFairError as error:
            raise AlphaFairError(
                f"{error}\nFit again, or audit such rows unchanged with --keep-unknown."
            ) from None
    return known


def _notes(wrapper: Wrapper, rows: Inputs, grouping: Grouping, known: Ints | None) -> Iterator[str]:
    """Whatever makes this check differ from what the wrapper was fitted for."""
    if grouping.columns != wrapper.grouping.columns:
        yield "These are not the groups that the wrapper was fitted for."
    else:
        present = {name.casefold() for name in grouping.names}
        if absent := [name for name in wrapper.grouping.names if name.casefold() not in present]:
            yield f"The file has no rows of {listing(absent)}, so the check leaves that out."
    if known is not None and (unknown := int((known == UNKNOWN_GROUP).sum())):
        yield f"Rows in groups that the wrapper does not know keep their scores: {unknown:,}."
    if rows.threshold != wrapper.threshold:
        yield f"The wrapper was fitted for the threshold {wrapper.threshold:g}, not this one."


def _seen_before(wrapper: Wrapper, rows: Inputs, comparison: Comparison) -> Iterator[str]:
    fitted = wrapper.fitted
    gap = comparison.after.headline(fitted.criterion).value
    same_gap = fitted.gap is None or abs(fitted.gap - gap) < 1e-9
    if wrapper.changed and fitted.rows == len(rows.rows.scores) and same_gap:
        yield (
            f"These {'may be' if fitted.gap is None else 'seem to be'} the rows that the wrapper "
            "was fitted on, which flatter it. Only new rows can show whether it holds."
        )
