"""An audit's tables, for the terminal and the page alike: of gaps, of groups and of periods."""

from alphafair.rates import NON_SELECTION
from alphafair.reports.audit.findings import (
    Findings,
    group_labels,
    interval,
    interval_title,
    marked,
    why_no_gap,
    with_interval,
)
from alphafair.reports.audit.group_tables import (
    BELOW,
    adjusted_tables,
    calibration_table,
    group_tables,
)
from alphafair.reports.audit.series import Series, period_series, threshold_series
from alphafair.reports.audit.story import contrast_in, is_bounded
from alphafair.reports.markup import UNDEFINED, TextTable, number, percent, printable
from alphafair.statistics.estimates import Estimates, Measure, Trend
from alphafair.statistics.goals import has_limit
from alphafair.statistics.means import CONFIDENCE

# A cell in capitals is a flag, which the page also colours.
_BROKEN, _CHANGED = "NO", "CHANGED"
FLAGS = BELOW, _BROKEN, _CHANGED
_HOLDS = {True: "yes", False: _BROKEN, None: "unclear"}
_BOUND_SIGNS = {"gap": "≤ ", "calibration": "≤ ", "ratio": "≥ ", "volume": ""}
_WITHOUT_SMALL = "  the same, without tiny groups"


def appendix(findings: Findings) -> dict[str, list[TextTable]]:
    """Every table, by its section. Each figure stands once."""
    calibrated = [each for each in findings.attributes if each.bins and findings.probabilities]
    sections = {
        "thresholds": [_series_table(findings, each, False) for each in threshold_series(findings)],
        "periods": [_series_table(findings, each, True) for each in period_series(findings)],
        "adjusted": adjusted_tables(findings),
        "gaps": [_goal_table(findings), _other_gaps(findings), _overall(findings)],
        "groups": group_tables(findings),
        "calibration": [calibration_table(findings, each) for each in calibrated],
    }
    return {name: [each for each in tables if each.rows] for name, tables in sections.items()}


def _overall(findings: Findings) -> TextTable:
    first = findings.first
    judged = {each.goal.kind for each in findings.judgements}
    titles = {
        "volume": f"share {findings.selected}",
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
            title = f"worst-served groups' log-loss{findings.by(each)}"
            lines.append((title, each.overall_trend("cvar")))
    if "auc" in first and not first.moved:
        area = number(first.overall("auc").value)
        notes = [f"AUC {area}: a coin gives 0.5, and a perfect ranking 1."]
    return _table(findings, "Over all rows", lines, notes, CONFIDENCE)


def _goal_table(findings: Findings) -> TextTable:
    if (verdict := findings.verdict) is None:
        return TextTable("", [], [])
    rows, notes = [], []
    for judged in (each for each in verdict.judgements if each.reason != "no_labels"):
        goal, subject = judged.goal, findings.subject(judged.goal)
        if goal.kind in ("gap", "ratio"):
            subject = marked(subject, findings.attributes[goal.attribute].small(goal.rate).any())
        limit = f"{_BOUND_SIGNS[goal.kind]}{goal.bound:.4g}" if has_limit(goal) else "none"
        cells = _figure_cells(findings, judged.figures, goal.bound)
        rows.append([subject, limit, *cells, _HOLDS[judged.holds]])
        if large := findings.among_large(judged):
            rows.append([_WITHOUT_SMALL, "", *_figure_cells(findings, large, goal.bound), ""])
    if verdict.confidence != CONFIDENCE:
        notes.append("These intervals are wider than 95% ones, so that all hold together.")
    header = ["measure", "limit", *_figure_headings(findings, verdict.confidence), "holds"]
    return TextTable("What is judged", header, rows, notes=findings.footnote(rows) + notes)


def _other_gaps(findings: Findings) -> TextTable:
    lines, notes = [], []
    for attribute in findings.attributes:
        for rate in attribute.rates:
            # The gap in those not selected is that in those selected.
            if rate == NON_SELECTION or (
                is_bounded(findings, attribute, rate) and not findings.within
            ):
                continue
            title = findings.rate_title(rate) + findings.by(attribute)
            lines.append((marked(title, attribute.small(rate).any()), attribute.trend(rate)))
            if rest := attribute.trend_without_small(rate):
                lines.append((_WITHOUT_SMALL, rest))
            if not attribute.gap(rate).defined:
                notes.append(f"{UNDEFINED}: {why_no_gap(rate)}.")
    title = f"{'Other gaps' if findings.judgements else 'Gaps'}: highest group minus lowest"
    if findings.within:
        title = "Crude gaps: highest group minus lowest"
    if scale := findings.columns.get("score range"):
        notes.append(f"In the tables, scores are mapped from {scale} onto 0 to 1.")
    return _table(findings, title, lines, list(dict.fromkeys(notes)), findings.first.confidence)


def _table(
    findings: Findings, title: str, lines: list[tuple[str, Trend]], notes: list[str], level: float
) -> TextTable:
    rows = [[label, *_figure_cells(findings, trend)] for label, trend in lines]
    header = ["measure", *_figure_headings(findings, level)]
    return TextTable(title, header, rows, notes=findings.footnote(rows) + notes)


def _figure_headings(findings: Findings, confidence: float) -> list[str]:
    level = interval_title(confidence)
    if findings.first.moved:
        return ["before", f"after ({level})", f"change ({level})"]
    return ["value", level]


def _figure_cells(findings: Findings, trend: Trend, limit: float = 0.0) -> list[str]:
    before, after, change = trend
    was = number(before.value, limit=limit)
    if not findings.first.moved:
        return [was, interval(before)]
    return [was, with_interval(after, limit=limit), with_interval(change, signed=True)]


def _series_table(findings: Findings, series: Series, by_period: bool) -> TextTable:
    names, parts = zip(*series.parts, strict=True)
    tables = (part.attributes[series.attribute].judged for part in parts)
    heading = "worst off after" if findings.first.moved else "worst off"
    columns = {heading: [_worst_off(each, series.measure) for each in tables]}
    if by_period:
        columns["rows"] = [f"{part.rows:,}" for part in parts]
    else:
        volumes = (part.first.overall_trend("volume").after for part in parts)
        columns[f"{findings.selected} overall"] = [percent(each.value) for each in volumes]
    cells = [_figure_cells(findings, each, series.limit or 0.0) for each in series.trends]
    for place, heading in enumerate(_figure_headings(findings, series.confidence)[:2]):
        columns[heading] = [each[place] for each in cells]
    if series.holds:
        columns["holds"] = [_HOLDS[each] for each in series.holds]
    if by_period and findings.drifted_periods:
        columns["since fitting"] = [_CHANGED if part.drifted else "" for part in parts]
    header = [printable(findings.period_column or "") if by_period else "threshold", *columns]
    rows = list(zip(names, *columns.values(), strict=True))
    return TextTable(series.title, header, rows, 2, findings.footnote(rows))


def _worst_off(attribute: Estimates, measure: Measure) -> str:
    pair = contrast_in(attribute, measure, attribute.sides[-1])
    if pair is None:
        return UNDEFINED
    values = attribute.values(measure, attribute.sides[-1])
    equal = values[pair.worse] == values[pair.better]
    return "nobody" if equal else group_labels(attribute, measure)[pair.worse]
