"""Tables of gaps and of figures over all the rows, as text for the terminal and the page alike."""

from collections.abc import Sequence

from alphafair.core.constraint import Constraint
from alphafair.rates import NON_SELECTION, Rate
from alphafair.reports.audit.check_words import shift_label
from alphafair.reports.audit.contrasts import is_bounded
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
    number,
    rate_title,
    selected,
    why_no_gap,
    with_interval,
)
from alphafair.reports.markup import TextTable, printable
from alphafair.statistics.comparison import Trend
from alphafair.statistics.findings import AttributeFindings, Findings
from alphafair.statistics.goals import Judgement
from alphafair.statistics.means import CONFIDENCE, Estimate

HOLDS = {True: "yes", False: "no", None: "unclear"}
_WITHOUT_SMALL = "  the same, without tiny groups"

# A label, and its figure alone or before and after a repair.
Line = tuple[str, Estimate | Trend]


def gap_tables(findings: Findings) -> list[TextTable]:
    """Each figure stands once: what is judged in a table of its own, and then the other gaps."""
    tables = [_goal_table(findings), _other_gaps(findings), _rows_needed(findings)]
    return [table for table in tables if table.rows]


def overall_tables(findings: Findings) -> list[TextTable]:
    measured, moved = findings.first.measured, findings.first.moved
    figures: dict[str, Estimate | Trend] = {"volume": measured.volume.estimates()[0]}
    if measured.accuracy:
        figures["error"] = measured.accuracy.error
    if measured.quality:
        figures["log_loss"] = measured.quality.log_loss
    judged = {each.goal.kind for each in findings.judgements}
    titles = {
        "volume": f"share {selected(findings)}",
        "error": "share of wrong decisions",
        "log_loss": "log-loss",
    }
    lines = [
        (titles[key], moved.overall[key] if moved else figure)
        for key, figure in figures.items()
        if key not in judged
    ]
    for attribute in findings.attributes:
        if (quality := attribute.measured.quality) and "cvar" not in judged:
            figure = attribute.moved.overall["cvar"] if attribute.moved else quality.cvar
            lines.append((f"worst-served groups' log-loss{by(findings, attribute)}", figure))
    notes = []
    if measured.quality and not moved:
        notes = [f"AUC {number(measured.quality.auc)}: a coin gives 0.5, and a perfect ranking 1."]
    return [_table(findings, "Over all rows", lines, notes)] if lines else []


def drift_tables(findings: Findings) -> list[TextTable]:
    few = few_names(findings)
    rows = [
        [
            shift_label(shift) + f" {FEW}" * (printable(shift.subject or "") in few),
            *(number(shift.then), number(shift.now), HOLDS[shift.changed]),
        ]
        for shift in sorted(findings.drift or (), key=lambda shift: not shift.changed)
    ]
    header, notes = ["figure", "at fitting", "now", "changed"], _with_few_note(findings, rows)
    notes.append("A change counts if it is beyond chance, and large enough to matter.")
    return [TextTable("The rows of the fit, and these", header, rows, notes=notes)] if rows else []


def _goal_table(findings: Findings) -> TextTable:
    verdict, moved = findings.verdict, findings.first.moved
    if verdict is None:
        return TextTable("", [], [])
    rows, notes = [], []
    for judged in (each for each in verdict.judgements if each.reason != "no_labels"):
        subject = goal_terms(findings, judged.goal)["subject"]
        if isinstance(goal := judged.goal, Constraint) and goal.kind != "volume":
            subject += _mark(findings.attributes[goal.attribute], goal.rate)
        cells = figure_cells((moved and judged.trend) or judged.before)
        rows.append([subject, _limit(judged), *cells, HOLDS[judged.holds]])
        if moved and judged.among_large:
            rows.append([_WITHOUT_SMALL, "", *figure_cells(judged.among_large), ""])
    if verdict.confidence != CONFIDENCE:
        notes.append("These intervals are wider than 95% ones, so that all hold together.")
    header = ["measure", "limit", *figure_headings(findings, verdict.confidence), "holds"]
    return TextTable("What is judged", header, rows, notes=_with_few_note(findings, rows, notes))


def _limit(judged: Judgement) -> str:
    if not isinstance(goal := judged.goal, Constraint):
        return "none"
    return {"gap": "≤ ", "ratio": "≥ ", "volume": ""}[goal.kind] + f"{goal.bound:.4g}"


def _other_gaps(findings: Findings) -> TextTable:
    lines: list[Line] = []
    notes = []
    for attribute in findings.attributes:
        measured, moved = attribute.measured, attribute.moved
        for rate, gap in measured.gaps.items():
            # The gap in those not selected is that in those selected.
            if rate == NON_SELECTION or is_bounded(findings, attribute, rate):
                continue
            title = rate_title(findings, rate) + by(findings, attribute) + _mark(attribute, rate)
            lines.append((title, moved.trend(rate) if moved else gap))
            rest = moved.trend_without_small(rate) if moved else measured.gap_without_small(rate)
            if rest:
                lines.append((_WITHOUT_SMALL, rest))
            if not gap.defined:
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
            [labels[group], f"{attribute.measured.rows[group]:,}", f"{count:,}"]
            for group, count in verdict.lead.rows_needed.items()
        ]
    return TextTable(
        "Rows needed", ["group", "now", "needed, about"], rows, notes=_with_few_note(findings, rows)
    )


def _table(
    findings: Findings, title: str, lines: Sequence[Line], notes: Sequence[str]
) -> TextTable:
    rows = [[label, *figure_cells(figure)] for label, figure in lines]
    return TextTable(
        title,
        ["measure", *figure_headings(findings, CONFIDENCE)],
        rows,
        notes=_with_few_note(findings, rows, notes),
    )


def _mark(attribute: AttributeFindings, rate: Rate) -> str:
    return f" {FEW}" * bool(attribute.measured.small(rate).any())


def _with_few_note(
    findings: Findings, rows: Sequence[Sequence[str]], notes: Sequence[str] = ()
) -> list[str]:
    return [few_note(findings)] * any(row[0].endswith(FEW) for row in rows) + [*notes]


def figure_headings(findings: Findings, confidence: float) -> list[str]:
    level = f"{100 * confidence:.3g}% interval"
    if findings.first.moved:
        return ["before", f"after ({level})", f"change ({level})"]
    return ["value", level]


def figure_cells(figure: Estimate | Trend) -> list[str]:
    if isinstance(figure, Estimate):
        return [number(figure.value), interval(figure)]
    before, after, change = figure
    return [number(before.value), with_interval(after), with_interval(change, signed=True)]
