"""A result for each period, as tables and charts: of what is judged, or else of the main gaps."""

from collections.abc import Iterator
from dataclasses import dataclass

from alphafair.core.constraint import Constraint
from alphafair.rates import SELECTION, Rate
from alphafair.reports.audit.charts import BarChart, BarRow, bar_chart
from alphafair.reports.audit.contrasts import contrasts
from alphafair.reports.audit.tables import HOLDS, figure_cells, figure_headings
from alphafair.reports.audit.words import FEW, by, few_note, goal_terms, number, rate_title
from alphafair.reports.markup import TextTable, printable
from alphafair.statistics.comparison import NO_CHANGE, Trend
from alphafair.statistics.findings import Findings
from alphafair.statistics.means import CONFIDENCE, Estimate


@dataclass(frozen=True)
class _Series:
    """Each list has an entry for each period. ``holds`` is None where nothing is judged."""

    title: str
    figures: list[Estimate | Trend]
    few: list[bool]
    limit: float | None = None
    holds: list[bool | None] | None = None


def period_tables(findings: Findings) -> list[TextTable]:
    tables = []
    for series in _series(findings):
        columns = {"holds": [HOLDS[each] for each in series.holds]} if series.holds else {}
        if findings.drift is not None:
            columns["rows changed"] = [HOLDS[bool(each.drifted)] for _, each in findings.periods]
        rows = [
            [label, f"{period.rows:,}", *figure_cells(figure)[:2], *rest]
            for label, (_, period), figure, *rest in zip(
                _labels(findings, series),
                findings.periods,
                series.figures,
                *columns.values(),
                strict=True,
            )
        ]
        headings = figure_headings(findings, _confidence(findings))[:2]
        header = [printable(findings.by or ""), "rows", *headings, *columns]
        notes = [few_note(findings)] * any(series.few)
        tables.append(TextTable(series.title, header, rows, notes=notes))
    return tables


def period_charts(findings: Findings) -> list[BarChart]:
    charts = []
    for series in _series(findings):
        rows = [
            BarRow(label, marks, [number(mark.value) for mark in marks], few)
            for label, figure, few in zip(
                _labels(findings, series), series.figures, series.few, strict=True
            )
            for marks in [[figure] if isinstance(figure, Estimate) else list(figure[:2])]
        ]
        note = f"The thin lines are {100 * _confidence(findings):.3g}% intervals."
        note += f" {few_note(findings)}" * any(series.few)
        charts.append(bar_chart(series.title, rows, note, series.limit))
    return charts


def _series(findings: Findings) -> Iterator[_Series]:
    periods = [period for _, period in findings.periods]

    def few(attribute: int, rate: Rate) -> list[bool]:
        return [bool(each.attributes[attribute].measured.small(rate).any()) for each in periods]

    def paired(before: Estimate, trend: Trend | None) -> Estimate | Trend:
        """A repair may move scores in the whole file, and none in one period."""
        return (trend or Trend(before, before, NO_CHANGE)) if findings.first.moved else before

    judged = [(i, each.goal) for i, each in enumerate(findings.judgements) if each.before.defined]
    for index, goal in judged if periods else ():
        found = [period.judgements[index] for period in periods]
        subject = goal_terms(findings, goal)["subject"]
        yield _Series(
            subject[0].upper() + subject[1:],
            [paired(each.before, each.trend) for each in found],
            few(goal.attribute, goal.rate if isinstance(goal, Constraint) else SELECTION),
            goal.bound if isinstance(goal, Constraint) else None,
            [each.holds for each in found],
        )
    for contrast in contrasts(findings) if periods and not judged else ():
        if isinstance(rate := contrast.measure, Rate):
            index = [each is contrast.attribute for each in findings.attributes].index(True)
            parts = [period.attributes[index] for period in periods]
            yield _Series(
                f"Gap in {rate_title(findings, rate)}{by(findings, contrast.attribute)}",
                [
                    paired(x.measured.gaps[rate], x.moved.trend(rate) if x.moved else None)
                    for x in parts
                ],
                few(index, rate),
            )


def _labels(findings: Findings, series: _Series) -> list[str]:
    pairs = zip(findings.periods, series.few, strict=True)
    return [printable(name) + f" {FEW}" * few for (name, _), few in pairs]


def _confidence(findings: Findings) -> float:
    verdict = findings.periods[0][1].verdict
    judged = verdict and any(each.before.defined for each in findings.judgements)
    return verdict.confidence if verdict and judged else CONFIDENCE
