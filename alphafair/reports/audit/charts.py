"""The geometry of the page's charts, in percent of their width and height.

The template draws them as SVG beside ordinary text. So they follow the screen's width, break
across printed pages, and show a group's name in any script.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from alphafair.criteria.gaps import FOUR_FIFTHS
from alphafair.rates import Rate
from alphafair.reports.audit.adjusted_words import leading
from alphafair.reports.audit.audit_words import favoured_share
from alphafair.reports.audit.chance_words import TITLES
from alphafair.reports.audit.findings import MOST_AT_THE_TOP, Findings, group_labels, interval_title
from alphafair.reports.audit.series import Series, period_series, threshold_series
from alphafair.reports.audit.story import contrasts, is_share, measure_title
from alphafair.reports.markup import number, percents
from alphafair.statistics.estimates import Estimates, Measure
from alphafair.statistics.means import Estimate

# A bin with fewer rows would show only noise.
FEWEST_IN_BIN = 10


@dataclass(frozen=True)
class BarRow:
    """``marks`` and ``texts`` have an entry for before and, if there is one, for after."""

    label: str
    marks: list[Estimate]
    texts: list[str]
    few: bool = False
    flagged: bool = False


@dataclass(frozen=True)
class BarChart:
    title: str
    ticks: list[tuple[float, str]]
    rows: list[BarRow]
    limit: tuple[float, str] | None
    note: str


def opening_chart(findings: Findings) -> BarChart | None:
    """An audit's impact ratios, or else the summary's first comparison."""
    if findings.thresholds:
        return _series_chart(findings, threshold_series(findings)[0], "threshold ")
    if findings.repair and (chart := _adjusted_chart(findings)):
        return chart
    if not findings.repair and not findings.judges_probabilities:
        return _ratio_chart(findings)
    if not (told := contrasts(findings)):
        return None
    attribute, measure = told[0].attribute, told[0].measure
    values, large = attribute.values(measure), attribute.large(measure)
    shown = np.flatnonzero(np.isfinite(values) if large is None else large)
    shown = shown[np.argsort(values[shown], kind="stable")]
    half = MOST_AT_THE_TOP // 2
    ends = list(dict.fromkeys([*shown[:half].tolist(), *shown[-half:].tolist()]))
    note = f" Shown are {len(ends)} of {len(values)} groups, from both ends, without tiny ones."
    return _group_chart(findings, attribute, measure, ends, note if len(ends) < len(values) else "")


def _lines(findings: Findings) -> str:
    if names := findings.first.estimators:
        return (
            f"Bars: the {TITLES[names[0]]} estimate. Thin lines span all estimators' 95% intervals."
        )
    return "The thin lines are 95% intervals."


def _adjusted_chart(findings: Findings) -> BarChart | None:
    """The adjusted figure beside the crude one."""
    if not (lead := leading(findings)):
        return None
    crude, adjusted, rate, kind = lead
    rows = []
    for label, table in {findings.within.strip(): adjusted, "crude": crude}.items():
        marks: list[Estimate] = [
            table.disparity(rate, side, kind, groups=crude.large(rate)) for side in crude.sides
        ]
        rows.append(BarRow(label, marks, [number(mark.value) for mark in marks]))
    goal = next((x.goal for x in findings.worst_first if x.goal.kind == kind), None)
    title = f"Gap in {findings.rate_title(rate)}" if kind == "gap" else "Lowest impact ratio"
    return bar_chart(
        findings, title + findings.by(crude), rows, _lines(findings), goal.bound if goal else None
    )


def _ratio_chart(findings: Findings) -> BarChart | None:
    rows = []
    for attribute, group in findings.lowest_ratios():
        ratio, small = attribute.by_group(findings.ratio)[group], attribute.small()[group]
        text = number(ratio.value, limit=FOUR_FIFTHS)
        below = attribute.below_four_fifths(ratio=findings.ratio)[group]
        label = group_labels(attribute)[group]
        for crude in (each for each in findings.attributes if each.adjusted is attribute):
            label += f" (crude {number(crude.values(findings.ratio)[group])})"
        rows.append(BarRow(label, [ratio], [text], small, below))
    if len(rows) < 2:
        return None
    note, groups = _lines(findings), sum(len(each.groups) for each in findings.attributes)
    if len(rows) < groups:
        note += f" Shown are the lowest {len(rows)} of the {groups} groups, without tiny ones."
    if findings.within and groups > 2:
        note += " The lowest ratio is that of any two groups, so it can be below all of these."
    title = f"The {favoured_share(findings)}, over that of the reference group"
    # A small group's interval can run far above 1, and would squeeze the rest.
    return bar_chart(findings, title, rows, note, FOUR_FIFTHS, top=max(1, rows[-1].marks[0].value))


def calibration_charts(findings: Findings) -> list[tuple[str, list[list[list[float]]]]]:
    """Each group's label, and for each side the points of its curve."""
    charts = []
    for attribute in findings.attributes:
        for group, label in enumerate(
            group_labels(attribute) if attribute.bins and findings.probabilities else ()
        ):
            curves = []
            for side in attribute.sides:
                scores, outcomes, _, rows = attribute.bins[side][:, group]
                points = np.transpose([scores, 1 - outcomes])[rows >= FEWEST_IN_BIN]
                curves.append(np.round(100 * points, 2).tolist())
            charts.append((label, curves))
    return charts


def bar_chart(
    findings: Findings,
    title: str,
    rows: Sequence[BarRow],
    note: str,
    limit: float | None = None,
    share: bool = False,
    top: float = 0.0,
) -> BarChart:
    """Put the rows on an axis from 0 to a round number that holds them all."""
    note = " ".join([note, *findings.footnote([row.label] for row in rows)])
    ends = [mark.high for row in rows for mark in row.marks if mark.defined]
    top = top or max([*ends, limit or 0.0, 0.005])
    power = 10.0 ** math.floor(math.log10(top / 4))
    step = next(size * power for size in (1, 2, 2.5, 5, 10) if top <= 4.000001 * size * power)
    count = math.ceil(round(top / step, 6))

    def place(value: float) -> float:
        return round(min(100 * value / (count * step), 100.0), 2)

    placed = [
        replace(row, marks=[Estimate(*map(place, (x.value, x.low, x.high))) for x in row.marks])
        for row in rows
    ]
    ticks = [
        (place(at), f"{100 * at:g}%" if share else f"{at:g}")
        for at in (index * step for index in range(count + 1))
    ]
    return BarChart(
        title, ticks, placed, None if limit is None else (place(limit), f"{limit:g}"), note
    )


def _group_chart(
    findings: Findings,
    attribute: Estimates,
    measure: Measure,
    groups: Sequence[int],
    note: str = "",
) -> BarChart:
    series = [attribute.by_group(measure, side) for side in attribute.sides]
    if isinstance(measure, Rate):
        note = _lines(findings) + note
    else:
        series = [[Estimate(x.value, x.value, x.value) for x in each] for each in series]
    labels, small = group_labels(attribute, measure), attribute.small(measure)
    marks = [[each[group] for each in series] for group in groups]
    values = [mark.value for row in marks for mark in row]
    texts = iter(percents(*values) if is_share(measure) else map(number, values))
    rows = [
        BarRow(labels[group], row, [next(texts) for _ in row], bool(small[group]))
        for group, row in zip(groups, marks, strict=True)
    ]
    title = measure_title(findings, measure)
    if which := findings.by(attribute):
        title += f",{which}"
    return bar_chart(findings, title, rows, note, share=is_share(measure))


def period_charts(findings: Findings) -> list[BarChart]:
    return [_series_chart(findings, each) for each in period_series(findings)]


def _series_chart(findings: Findings, series: Series, prefix: str = "") -> BarChart:
    rows = []
    for (name, _), trend in zip(series.parts, series.trends, strict=True):
        marks = list(trend[: len(findings.first.sides)])
        texts = [number(mark.value, limit=series.limit or 0.0) for mark in marks]
        rows.append(BarRow(prefix + name, marks, texts))
    note = f"The thin lines are {interval_title(series.confidence)}s."
    return bar_chart(findings, series.title, rows, note, series.limit)
