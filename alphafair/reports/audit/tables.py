"""An audit's tables, as text cells for the terminal and the page alike."""

from collections.abc import Iterator
from dataclasses import dataclass

from alphafair.reports.audit.verdict import MOST_GROUPS_IN_A_SENTENCE
from alphafair.reports.audit.words import (
    RATES,
    UNDEFINED,
    interval,
    named,
    number,
    why_no_gap,
    why_undefined,
    with_interval,
)
from alphafair.reports.explain.conditions import printable
from alphafair.statistics.comparison import Comparison
from alphafair.statistics.findings import Findings
from alphafair.statistics.measurement import FEW_ROWS, Audit

_FEW = "*"
_SHOWN_RATES = ("selection_rate", "eoo", "fpr", "sp")


@dataclass(frozen=True)
class Table:
    """The first column names the row, and the others hold numbers."""

    title: str
    header: list[str]
    rows: list[list[str]]
    notes: list[str]


def _group_table(findings: Findings, audit: Audit, title: str) -> Table:
    rows = [
        [
            printable(name),
            f"{audit.rows[group]:,}",
            number(audit.base_rate.value[group]),
            *(_rate(audit, gap, group) for gap in _SHOWN_RATES),
            number(audit.losses[group]),
            number(audit.calibration.error[group]),
        ]
        for group, name in enumerate(findings.names)
    ]
    rates = [RATES[gap] for gap in _SHOWN_RATES]
    header = ["group", "rows", "base rate", *rates, "log-loss", "calibration error"]
    return Table(title, header, rows, list(_group_notes(findings, audit)))


def _gap_table(audit: Audit) -> Table:
    rows, notes = [], []
    for name, gap in audit.gaps.items():
        rows.append([_gap_label(name), number(gap.value), interval(gap)])
        if rest := audit.gap_without_small(name):
            rows.append([f"  without groups marked {_FEW}", number(rest.value), interval(rest)])
        if not gap.defined:
            notes.append(f"{UNDEFINED}: {why_no_gap(name)}.")
    notes = list(dict.fromkeys(notes))
    notes.append(
        f"Over all rows: error {number(audit.error.value)}, log-loss {number(audit.log_loss)}, "
        f"AUC {number(audit.auc)}, worst groups' log-loss (cvar) {number(audit.cvar.value)}."
    )
    return Table("Gaps: highest group minus lowest", ["rate", "gap", "95% interval"], rows, notes)


def _change_table(comparison: Comparison) -> Table:
    before, after = comparison.before, comparison.after
    measures = [
        *((f"gap in {_gap_label(name)}", name) for name in before.gaps),
        ("worst groups' log-loss (cvar)", "cvar"),
        ("error", "error"),
        ("log-loss", "log_loss"),
    ]

    def level(audit: Audit, name: str) -> str:
        overall = {"error": audit.error.value, "log_loss": audit.log_loss}
        return number(overall[name] if name in overall else audit.headline(name).value)

    rows = [
        [
            label,
            level(before, name),
            level(after, name),
            with_interval(comparison.changes[name], signed=True),
        ]
        for label, name in measures
    ]
    return Table(
        "Before and after", ["measure", "before", "after", "change (95% interval)"], rows, []
    )


def _decision_table(findings: Findings, comparison: Comparison) -> Table:
    rows = [
        [printable(name), f"{total:,}", *(f"{count:,} ({count / total:.1%})" for count in turned)]
        for name, total, *turned in zip(
            findings.names, findings.audit.rows, comparison.raised, comparison.lowered, strict=True
        )
    ]
    header = ["group", "rows", "turned positive", "turned negative"]
    notes = ["These count rows, whatever their weights."] if "weight" in findings.columns else []
    return Table("Decisions changed", header, rows, notes)


def gap_tables(findings: Findings) -> list[Table]:
    if comparison := findings.comparison:
        tables = [_change_table(comparison), _decision_table(findings, comparison)]
    else:
        tables = [_gap_table(findings.audit)]
    needed = findings.repair.verdict.rows_needed if findings.repair else {}
    if len(needed) > MOST_GROUPS_IN_A_SENTENCE:
        rows = [
            [printable(findings.names[group]), f"{findings.audit.rows[group]:,}", f"{count:,}"]
            for group, count in needed.items()
        ]
        tables.append(Table("Rows needed", ["group", "now", "needed, about"], rows, []))
    return tables


def group_tables(findings: Findings) -> list[Table]:
    if findings.comparison is None:
        return [_group_table(findings, findings.audit, "Groups")]
    held_out = ", each row held out" if findings.repair and findings.repair.folds else ""
    return [
        _group_table(findings, findings.audit, "Groups before the repair"),
        _group_table(findings, findings.comparison.after, f"Groups after the repair{held_out}"),
    ]


def _gap_label(name: str) -> str:
    return RATES[name] if name == "selection_rate" else f"{RATES[name]} ({name})"


def _rate(audit: Audit, gap: str, group: int) -> str:
    return _FEW * bool(audit.small(gap)[group]) + number(audit.rates[gap].value[group])


def _group_notes(findings: Findings, audit: Audit) -> Iterator[str]:
    if any(audit.small(gap).any() for gap in _SHOWN_RATES):
        kind = "effective rows" if "weight" in findings.columns else "rows"
        yield f"{_FEW} Fewer than {FEW_ROWS} {kind} count toward this rate, so it says little."
    for gap in ("eoo", "fpr"):
        reasons: dict[str, list[int]] = {}
        for group in range(len(findings.names)):
            if reason := why_undefined(audit, gap, group):
                reasons.setdefault(reason, []).append(group)
        for reason, groups in reasons.items():
            yield (
                f"{UNDEFINED}: no {RATES[gap]} for {named(findings.names, groups)}, as there are "
                f"{reason}. That gap is taken over the other groups."
            )
