"""Tables of gaps and of figures over all the rows, as text for the terminal and the page alike."""

from collections.abc import Sequence

from alphafair.rates import NON_SELECTION
from alphafair.reports.audit.check_words import shift_label
from alphafair.reports.audit.story import is_bounded
from alphafair.reports.audit.words import (
    FEW,
    MOST_GROUPS_IN_A_SENTENCE,
    UNDEFINED,
    by,
    few_names,
    few_note,
    goal_terms,
    group_labels,
    interval,
    marked,
    number,
    rate_title,
    selected,
    why_no_gap,
    with_interval,
)
from alphafair.reports.markup import TextTable, printable
from alphafair.statistics.estimates import Trend
from alphafair.statistics.findings import Findings
from alphafair.statistics.means import CONFIDENCE

HOLDS = {True: "yes", False: "no", None: "unclear"}
_BOUND_SIGNS = {"gap": "≤ ", "ratio": "≥ ", "volume": ""}
_WITHOUT_SMALL = "  the same, without tiny groups"


def gap_tables(findings: Findings) -> list[TextTable]:
    """Each figure stands once: what is judged in a table of its own, and then the other gaps."""
    tables = [_goal_table(findings), _other_gaps(findings), _rows_needed(findings)]
    return [table for table in tables if table.rows]


def overall_tables(findings: Findings) -> list[TextTable]:
    first = findings.first
    judged = {each.goal.kind for each in findings.judgements}
    titles = {
        "volume": f"share {selected(findings)}",
        "error": "share of wrong decisions",
        "log_loss": "log-loss",
    }
    lines = [
        (titles[key], first.overall_trend(key))
        for key in titles
        if key in first and key not in judged
    ]
    notes = []
    if "cvar" in first and "cvar" not in judged:
        for each in findings.attributes:
            title = f"worst-served groups' log-loss{by(findings, each)}"
            lines.append((title, each.overall_trend("cvar")))
    if "auc" in first and not first.moved:
        area = number(first.overall("auc").value)
        notes = [f"AUC {area}: a coin gives 0.5, and a perfect ranking 1."]
    return [_table(findings, "Over all rows", lines, notes)] if lines else []


def drift_tables(findings: Findings) -> list[TextTable]:
    few = few_names(findings)
    rows = [
        [
            marked(shift_label(shift), printable(shift.subject or "") in few),
            *(number(shift.then), number(shift.now), HOLDS[shift.changed]),
        ]
        for shift in sorted(findings.drift or (), key=lambda shift: not shift.changed)
    ]
    header, notes = ["figure", "at fitting", "now", "changed"], _with_few_note(findings, rows)
    notes.append("A change counts if it is beyond chance, and large enough to matter.")
    return [TextTable("The rows of the fit, and these", header, rows, notes=notes)] if rows else []


def _goal_table(findings: Findings) -> TextTable:
    if (verdict := findings.verdict) is None:
        return TextTable("", [], [])
    rows, notes = [], []
    for judged in (each for each in verdict.judgements if each.reason != "no_labels"):
        goal, subject = judged.goal, goal_terms(findings, judged.goal)["subject"]
        if goal.kind in ("gap", "ratio"):
            subject = marked(subject, findings.attributes[goal.attribute].small(goal.rate).any())
        limit = "none" if goal.is_loss else f"{_BOUND_SIGNS[goal.kind]}{goal.bound:.4g}"
        rows.append([subject, limit, *figure_cells(findings, judged.figures), HOLDS[judged.holds]])
        if findings.first.moved and judged.among_large:
            rows.append([_WITHOUT_SMALL, "", *figure_cells(findings, judged.among_large), ""])
    if verdict.confidence != CONFIDENCE:
        notes.append("These intervals are wider than 95% ones, so that all hold together.")
    header = ["measure", "limit", *figure_headings(findings, verdict.confidence), "holds"]
    return TextTable("What is judged", header, rows, notes=_with_few_note(findings, rows, notes))


def _other_gaps(findings: Findings) -> TextTable:
    lines, notes = [], []
    for attribute in findings.attributes:
        for rate in attribute.rates:
            # The gap in those not selected is that in those selected.
            if rate == NON_SELECTION or is_bounded(findings, attribute, rate):
                continue
            title = rate_title(findings, rate) + by(findings, attribute)
            lines.append((marked(title, attribute.small(rate).any()), attribute.trend(rate)))
            if rest := attribute.trend_without_small(rate):
                lines.append((_WITHOUT_SMALL, rest))
            if not attribute.gap(rate).defined:
                notes.append(f"{UNDEFINED}: {why_no_gap(rate)}.")
    title = f"{'Other gaps' if findings.judgements else 'Gaps'}: highest group minus lowest"
    return _table(findings, title, lines, list(dict.fromkeys(notes)))


def _rows_needed(findings: Findings) -> TextTable:
    rows = []
    verdict = findings.verdict
    if verdict and len(verdict.lead.rows_needed) > MOST_GROUPS_IN_A_SENTENCE:
        attribute = findings.attributes[verdict.lead.goal.attribute]
        labels = group_labels(attribute)
        rows = [
            [labels[group], f"{attribute.counts()[group]:,}", f"{count:,}"]
            for group, count in verdict.lead.rows_needed.items()
        ]
    return TextTable(
        "Rows needed", ["group", "now", "needed, about"], rows, notes=_with_few_note(findings, rows)
    )


def _table(
    findings: Findings, title: str, lines: Sequence[tuple[str, Trend]], notes: Sequence[str]
) -> TextTable:
    rows = [[label, *figure_cells(findings, trend)] for label, trend in lines]
    header = ["measure", *figure_headings(findings, CONFIDENCE)]
    return TextTable(title, header, rows, notes=_with_few_note(findings, rows, notes))


def _with_few_note(
    findings: Findings, rows: Sequence[Sequence[str]], notes: Sequence[str] = ()
) -> list[str]:
    return [few_note(findings), *notes] if any(row[0].endswith(FEW) for row in rows) else [*notes]


def figure_headings(findings: Findings, confidence: float) -> list[str]:
    level = f"{100 * confidence:.3g}% interval"
    if findings.first.moved:
        return ["before", f"after ({level})", f"change ({level})"]
    return ["value", level]


def figure_cells(findings: Findings, trend: Trend) -> list[str]:
    before, after, change = trend
    if not findings.first.moved:
        return [number(before.value), interval(before)]
    return [number(before.value), with_interval(after), with_interval(change, signed=True)]
