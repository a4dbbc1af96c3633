"""The geometry of the page's charts, in percent of their width and height.

The template draws them as SVG beside ordinary text. So they follow the screen's width, break
across printed pages, and show a group's name in any script.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from alphafair.core.constraint import Constraint
from alphafair.reports.audit.words import by, number, with_interval
from alphafair.reports.markup import printable
from alphafair.statistics.findings import AttributeFindings, Findings
from alphafair.statistics.means import Estimate
from alphafair.statistics.measurement import Measurement

# A bin with fewer rows would show only noise.
FEWEST_IN_BIN = 10
_STEPS = (0.005, 0.01, 0.02, 0.05, 0.1, 0.2)


@dataclass(frozen=True)
class IntervalRow:
    """``marks`` and ``texts`` have an entry for before and, if there is one, for after."""

    label: str
    marks: list[Estimate]
    texts: list[str]
    tolerance: float | None = None


@dataclass(frozen=True)
class IntervalChart:
    title: str
    ticks: list[tuple[float, str]]
    rows: list[IntervalRow]


@dataclass(frozen=True)
class CalibrationChart:
    label: str
    curves: list[list[tuple[float, float]]]
    texts: list[str]


def gap_charts(findings: Findings) -> list[IntervalChart]:
    charts = []
    for index, attribute in enumerate(findings.attributes):
        bounded = (each for each in _constraints(findings) if each.kind == "gap")
        tolerances = {each.rate: each.bound for each in bounded if each.attribute == index}
        rows = []
        for rate in attribute.measured.gaps:
            gaps: list[Estimate] = [side.gaps[rate] for side in _sides(attribute)]
            texts = [with_interval(gap) for gap in gaps]
            rows.append(IntervalRow(rate.title, gaps, texts, tolerances.get(rate)))
        title = f"Gaps between the highest and the lowest group{by(findings, attribute)}"
        charts.append(_scaled(title, rows))
    return charts


def rate_charts(findings: Findings) -> list[IntervalChart]:
    """The repaired rates come first."""
    repaired = {each.rate for each in _constraints(findings)}
    charts = []
    for attribute in findings.attributes:
        for rate in sorted(attribute.measured.rates, key=lambda rate: rate not in repaired):
            estimates = [side.rates[rate].estimates() for side in _sides(attribute)]
            rows = [
                IntervalRow(printable(group), marks, [number(mark.value) for mark in marks])
                for group, *marks in zip(attribute.groups, *estimates, strict=True)
            ]
            charts.append(_scaled(rate.title.capitalize() + by(findings, attribute), rows))
    return charts


def calibration_charts(findings: Findings) -> list[CalibrationChart]:
    charts = []
    for attribute in findings.attributes:
        sides = [side.quality.calibration for side in _sides(attribute) if side.quality]
        excesses = [side.excess.estimates() for side in sides]
        for group, name in enumerate(attribute.groups if sides else ()):
            curves = []
            for side in sides:
                shown = side.rows[group] >= FEWEST_IN_BIN
                points = [side.scores[group, shown], 1 - side.outcomes[group, shown]]
                curves.append([(x, y) for x, y in np.round(100 * np.array(points).T, 2).tolist()])
            texts = [with_interval(excess[group], signed=True) for excess in excesses]
            charts.append(CalibrationChart(printable(name), curves, texts))
    return charts


def _constraints(findings: Findings) -> list[Constraint]:
    judgements = findings.repair.verdict.judgements if findings.repair else ()
    return [each.goal for each in judgements if isinstance(each.goal, Constraint)]


def _sides(attribute: AttributeFindings) -> list[Measurement]:
    """Before, and after if the scores changed."""
    return [attribute.measured, *([attribute.moved.after] if attribute.moved else [])]


def _scaled(title: str, rows: Sequence[IntervalRow]) -> IntervalChart:
    """Put the rows on an axis from 0 to a round number that holds them all."""
    ends = [mark.high for row in rows for mark in row.marks if mark.defined]
    top = min(max([*ends, *(row.tolerance or 0.0 for row in rows), _STEPS[0]]), 1.0)
    step = next(step for step in _STEPS if top <= 5 * step)
    count = math.ceil(round(top / step, 9))

    def place(value: float) -> float:
        return round(min(100 * value / (count * step), 100.0), 2)

    placed = [
        IntervalRow(
            row.label,
            [Estimate(place(mark.value), place(mark.low), place(mark.high)) for mark in row.marks],
            row.texts,
            None if row.tolerance is None else place(row.tolerance),
        )
        for row in rows
    ]
    ticks = [(place(index * step), f"{index * step:g}") for index in range(count + 1)]
    return IntervalChart(title, ticks, placed)
