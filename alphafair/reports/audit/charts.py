"""The geometry of the page's charts, in percent of their width and height.

The template draws them as SVG beside ordinary text. So they follow the screen's width, break
across printed pages, and show a group's name in any script.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from alphafair.reports.audit.words import RATES, number, with_interval
from alphafair.reports.explain.conditions import printable
from alphafair.statistics.findings import Findings
from alphafair.statistics.means import Estimate
from alphafair.statistics.measurement import Audit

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


def gap_chart(findings: Findings) -> IntervalChart:
    repair, audits = findings.repair, _audits(findings)
    rows = [
        IntervalRow(
            RATES[name],
            [audit.gaps[name] for audit in audits],
            [with_interval(audit.gaps[name]) for audit in audits],
            repair.tolerance if repair and repair.criterion == name else None,
        )
        for name in RATES
    ]
    return _scaled("Gaps between the highest and the lowest group", rows)


def rate_charts(findings: Findings) -> list[IntervalChart]:
    """The repaired rate comes first."""
    criterion = findings.repair.criterion if findings.repair else None
    charts = []
    for name in sorted(RATES, key=lambda name: name != criterion):
        estimates = [audit.rates[name].estimates() for audit in _audits(findings)]
        rows = [
            IntervalRow(printable(group), marks, [number(mark.value) for mark in marks])
            for group, *marks in zip(findings.names, *estimates, strict=True)
        ]
        charts.append(_scaled(RATES[name].capitalize(), rows))
    return charts


def calibration_charts(findings: Findings) -> list[CalibrationChart]:
    calibrations = [audit.calibration for audit in _audits(findings)]
    excesses = [calibration.excess.estimates() for calibration in calibrations]
    charts = []
    for group, name in enumerate(findings.names):
        curves = []
        for calibration in calibrations:
            shown = calibration.rows[group] >= FEWEST_IN_BIN
            points = [calibration.scores[group, shown], 1 - calibration.outcomes[group, shown]]
            curves.append([(x, y) for x, y in np.round(100 * np.array(points).T, 2).tolist()])
        texts = [with_interval(excess[group], signed=True) for excess in excesses]
        charts.append(CalibrationChart(printable(name), curves, texts))
    return charts


def _audits(findings: Findings) -> list[Audit]:
    return [findings.audit, *([findings.comparison.after] if findings.comparison else [])]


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
