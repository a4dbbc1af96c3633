"""A result for each period, as tables and charts: of what is judged, or else of the main gaps."""

from collections.abc import Iterator
from typing import NamedTuple

from alphafair.rates import Rate
from alphafair.reports.audit.charts import BarChart, BarRow, bar_chart
from alphafair.reports.audit.story import contrasts
from alphafair.reports.audit.tables import HOLDS, figure_cells, figure_headings
from alphafair.reports.audit.words import (
    by,
    few_note,
    goal_terms,
    marked,
    number,
    rate_title,
)
from alphafair.reports.markup import TextTable, printable
from alphafair.statistics.estimates import Trend
from alphafair.statistics.findings import Findings
from alphafair.statistics.means import CONFIDENCE


class _Series(NamedTuple):
    """Each list has an entry for each period. ``holds`` is None where nothing is judged."""

    title: str
    trends: list[Trend]
    few: list[bool]
    confidence: float = CONFIDENCE
    limit: float | None = None
    holds: list[bool | None] | None = None


def period_tables(findings: Findings) -> list[TextTable]:
    tables = []
    for series in _series(findings):
        columns = {"holds": [HOLDS[each] for each in series.holds]} if series.holds else {}
        if findings.drift is not None:
            columns["rows changed"] = [HOLDS[bool(each.drifted)] for _, each in findings.periods]
        lines = zip(findings.periods, series.trends, series.few, *columns.values(), strict=True)
        rows = [
            [
                marked(printable(name), few),
                f"{part.rows:,}",
                *figure_cells(findings, trend)[:2],
                *rest,
            ]
            for (name, part), trend, few, *rest in lines
        ]
        headings = figure_headings(findings, series.confidence)[:2]
        header = [printable(findings.by or ""), "rows", *headings, *columns]
        notes = [few_note(findings)] if any(series.few) else []
        tables.append(TextTable(series.title, header, rows, notes=notes))
    return tables


def period_charts(findings: Findings) -> list[BarChart]:
    charts = []
    for series in _series(findings):
        rows = []
        for (name, _), trend, few in zip(findings.periods, series.trends, series.few, strict=True):
            marks = list(trend[: len(findings.first.sides)])
            texts = [number(mark.value) for mark in marks]
            rows.append(BarRow(marked(printable(name), few), marks, texts, few))
        note = f"The thin lines are {100 * series.confidence:.3g}% intervals."
        if any(series.few):
            note += f" {few_note(findings)}"
        charts.append(bar_chart(series.title, rows, note, series.limit))
    return charts


def _series(findings: Findings) -> Iterator[_Series]:
    if not (periods := [period for _, period in findings.periods]):
        return
    judged = [(i, each.goal) for i, each in enumerate(findings.judgements) if each.before.defined]
    for index, goal in judged:
        found = [period.judgements[index] for period in periods]
        subject = goal_terms(findings, goal)["subject"]
        yield _Series(
            subject[0].upper() + subject[1:],
            [each.figures for each in found],
            [bool(each.attributes[goal.attribute].small(goal.rate).any()) for each in periods],
            periods[0].verdict.confidence if periods[0].verdict else CONFIDENCE,
            None if goal.is_loss else goal.bound,
            [each.holds for each in found],
        )
    for contrast in () if judged else contrasts(findings):
        if isinstance(rate := contrast.measure, Rate):
            index = findings.attributes.index(contrast.attribute)
            parts = [period.attributes[index] for period in periods]
            yield _Series(
                f"Gap in {rate_title(findings, rate)}{by(findings, contrast.attribute)}",
                [each.trend(rate) for each in parts],
                [bool(each.small(rate).any()) for each in parts],
            )
