"""One figure, period by period or threshold by threshold, for tables, charts and sentences."""

from collections.abc import Sequence
from typing import NamedTuple

from alphafair.core.constraint import Constraint
from alphafair.criteria.gaps import FOUR_FIFTHS
from alphafair.rates import SELECTION, Rate
from alphafair.reports.audit.findings import Findings
from alphafair.reports.audit.story import contrasts, measure_of
from alphafair.reports.markup import printable
from alphafair.statistics.estimates import Measure, Trend
from alphafair.statistics.goals import has_limit
from alphafair.statistics.means import CONFIDENCE, NO_CHANGE
from alphafair.statistics.means import UNDEFINED as NO_ESTIMATE


class Series(NamedTuple):
    """``parts`` are the periods or the thresholds, by name. The lists have an entry for each."""

    title: str
    parts: Sequence[tuple[str, Findings]]
    attribute: int
    measure: Measure
    trends: list[Trend]
    confidence: float = CONFIDENCE
    limit: float | None = None
    holds: list[bool | None] | None = None


def threshold_series(findings: Findings) -> list[Series]:
    """Each limit's figure, the worst first; or without limits, each attribute's lowest ratio."""
    if not (parts := [(f"{findings.in_file(x.threshold):g}", x) for x in findings.thresholds]):
        return []
    if goals := [each.goal for each in findings.worst_first if each.goal.kind != "volume"]:
        return [_of_goal(findings, parts, goal) for goal in goals]
    found = []
    for index, attribute in enumerate(findings.attributes):
        lowest = (cut.attributes[index].judged.lowest("impact_ratio") for _, cut in parts)
        trends = [Trend(each, each, NO_CHANGE) for each in lowest]
        title = f"Lowest impact ratio{findings.by(attribute)}{findings.within}"
        level = attribute.confidence
        found.append(Series(title, parts, index, SELECTION, trends, level, FOUR_FIFTHS))
    return sorted(found, key=lambda series: min(trend.before.value for trend in series.trends))


def period_series(findings: Findings) -> list[Series]:
    """Each limit's figure; or without limits, the gaps that the summary is about."""
    if not (parts := [(printable(name), period) for name, period in findings.periods]):
        return []
    if goals := [each.goal for each in findings.judgements if each.before.defined]:
        return [_of_goal(findings, parts, goal) for goal in goals]
    found = []
    for contrast in contrasts(findings):
        if isinstance(rate := contrast.measure, Rate):
            index = findings.attributes.index(contrast.attribute)
            tables = [period.attributes[index].judged for _, period in parts]
            large = [each.trend_without_small(rate) if rate in each else None for each in tables]
            trends = [
                trend or (each.trend(rate) if rate in each else Trend(*[NO_ESTIMATE] * 3))
                for trend, each in zip(large, tables, strict=True)
            ]
            subject = findings.subject(Constraint(rate, 0.0, "gap", index))
            found.append(Series(_title(subject, large), parts, index, rate, trends))
    return found


def _of_goal(findings: Findings, parts: Sequence[tuple[str, Findings]], goal: Constraint) -> Series:
    """Tiny groups are left out, as a few people could make any part look the worst."""
    judged = [(part, each) for _, part in parts for each in part.judgements if each.goal == goal]
    large = [part.among_large(each) for part, each in judged]
    verdict = parts[0][1].verdict
    return Series(
        _title(findings.subject(goal), large),
        parts,
        goal.attribute,
        measure_of(goal),
        [trend or each.figures for trend, (_, each) in zip(large, judged, strict=True)],
        verdict.confidence if verdict else CONFIDENCE,
        goal.bound if has_limit(goal) else None,
        [each.holds for _, each in judged],
    )


def _title(subject: str, large: Sequence[Trend | None]) -> str:
    return subject[0].upper() + subject[1:] + (", without tiny groups" if any(large) else "")
