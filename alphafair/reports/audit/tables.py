"""An audit's tables, as text cells for the terminal and the page alike."""

from collections.abc import Iterator

from alphafair.rates import SELECTION, Rate
from alphafair.reports.audit.words import (
    MOST_GROUPS_IN_A_SENTENCE,
    UNDEFINED,
    by,
    interval,
    named,
    number,
    why_no_gap,
    why_undefined,
    with_interval,
)
from alphafair.reports.markup import TextTable, printable
from alphafair.statistics.comparison import BeforeAfter
from alphafair.statistics.findings import AttributeFindings, Findings
from alphafair.statistics.measurement import FEW_ROWS, Measurement

_FEW = "*"
_OVERALL = {
    "cost": "cost at the price",
    "cvar": "worst groups' log-loss (cvar)",
    "error": "error",
    "log_loss": "log-loss",
    "volume": "share selected",
}


def group_tables(findings: Findings) -> list[TextTable]:
    held_out = ", each row held out" if findings.repair and findings.repair.folds else ""
    tables = []
    for attribute in findings.attributes:
        title = f"Groups{by(findings, attribute)}"
        sides = {title: attribute.measured}
        if attribute.moved:
            sides = {
                f"{title} before the repair": attribute.measured,
                f"{title} after the repair{held_out}": attribute.moved.after,
            }
        tables += [_group_table(findings, attribute.groups, *side) for side in sides.items()]
    return tables


def gap_tables(findings: Findings) -> list[TextTable]:
    tables = []
    for attribute in findings.attributes:
        if attribute.moved:
            tables.append(_change_table(findings, attribute, attribute.moved))
            tables.append(_decision_table(findings, attribute, attribute.moved))
        else:
            tables.append(_gap_table(findings, attribute))
    lead = findings.repair.verdict.lead if findings.repair else None
    if lead and len(lead.rows_needed) > MOST_GROUPS_IN_A_SENTENCE:
        attribute = findings.attributes[lead.goal.attribute]
        rows = [
            [
                printable(attribute.groups[group]),
                f"{attribute.measured.rows[group]:,}",
                f"{count:,}",
            ]
            for group, count in lead.rows_needed.items()
        ]
        tables.append(TextTable("Rows needed", ["group", "now", "needed, about"], rows))
    return tables


def _group_table(
    findings: Findings, names: tuple[str, ...], title: str, measured: Measurement
) -> TextTable:
    columns = {"group": list(map(printable, names)), "rows": [f"{n:,}" for n in measured.rows]}
    if measured.accuracy:
        columns["base rate"] = list(map(number, measured.accuracy.base_rate.value))
    for rate in sorted(measured.rates, key=lambda rate: (rate.quantity, rate.among != "all")):
        cells = zip(measured.small(rate), measured.rates[rate].value, strict=True)
        columns[rate.title] = [_FEW * bool(small) + number(value) for small, value in cells]
    if measured.quality:
        columns["log-loss"] = list(map(number, measured.quality.losses))
        columns["calibration error"] = list(map(number, measured.quality.calibration.error))
    rows = [list(row) for row in zip(*columns.values(), strict=True)]
    return TextTable(
        title, list(columns), rows, notes=list(_group_notes(findings, names, measured))
    )


def _group_notes(
    findings: Findings, names: tuple[str, ...], measured: Measurement
) -> Iterator[str]:
    if any(measured.small(rate).any() for rate in measured.rates):
        kind = "effective rows" if {"weight", "id"} & findings.columns.keys() else "rows"
        yield f"{_FEW} Fewer than {FEW_ROWS} {kind} count toward this rate, so it says little."
    for rate in (rate for rate in measured.rates if rate.among != "all"):
        reasons: dict[str, list[int]] = {}
        for group in range(len(names)):
            if reason := why_undefined(measured, rate, group):
                reasons.setdefault(reason, []).append(group)
        for reason, groups in reasons.items():
            yield (
                f"{UNDEFINED}: no {rate.title} for {named(names, groups)}, as there are "
                f"{reason}. That gap is taken over the other groups."
            )


def _gap_table(findings: Findings, attribute: AttributeFindings) -> TextTable:
    measured, rows, notes = attribute.measured, [], []
    for rate, gap in measured.gaps.items():
        rows.append([_gap_label(rate), number(gap.value), interval(gap)])
        if rest := measured.gap_without_small(rate):
            rows.append([f"  without groups marked {_FEW}", number(rest.value), interval(rest)])
        if not gap.defined:
            notes.append(f"{UNDEFINED}: {why_no_gap(rate)}.")
    if measured.accuracy:
        figures = f"error {number(measured.accuracy.error.value)}"
        if quality := measured.quality:
            figures += (
                f", log-loss {number(quality.log_loss.value)}, AUC {number(quality.auc)}, "
                f"{_OVERALL['cvar']} {number(quality.cvar.value)}"
            )
        notes.append(f"Over all rows: {figures}.")
    title = f"Gaps{by(findings, attribute)}: highest group minus lowest"
    return TextTable(title, ["rate", "gap", "95% interval"], rows, notes=list(dict.fromkeys(notes)))


def _change_table(
    findings: Findings, attribute: AttributeFindings, compared: BeforeAfter
) -> TextTable:
    trends = {f"gap in {_gap_label(rate)}": compared.trend(rate) for rate in compared.paired}
    trends |= {_OVERALL[key]: trend for key, trend in sorted(compared.overall.items())}
    rows = [
        [label, number(before.value), number(after.value), with_interval(change, signed=True)]
        for label, (before, after, change) in trends.items()
    ]
    header = ["measure", "before", "after", "change (95% interval)"]
    return TextTable(f"Before and after{by(findings, attribute)}", header, rows)


def _decision_table(
    findings: Findings, attribute: AttributeFindings, compared: BeforeAfter
) -> TextTable:
    rows = [
        [printable(name), f"{total:,}", *(f"{count:,} ({count / total:.1%})" for count in turned)]
        for name, total, *turned in zip(
            attribute.groups, compared.before.rows, compared.raised, compared.lowered, strict=True
        )
    ]
    header = ["group", "rows", "turned positive", "turned negative"]
    notes = ["These count rows, whatever their weights."] if "weight" in findings.columns else []
    return TextTable(f"Decisions changed{by(findings, attribute)}", header, rows, notes=notes)


def _gap_label(rate: Rate) -> str:
    return rate.title if rate == SELECTION else f"{rate.title} ({rate.name})"
