"""Choose the comparisons that a summary opens with: on what, and between which two groups."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from alphafair.arrays import Floats
from alphafair.core.constraint import Constraint
from alphafair.rates import MEAN_SCORE, NON_SELECTION, SELECTION, Rate
from alphafair.statistics.findings import AttributeFindings, Findings
from alphafair.statistics.goals import LossGoal
from alphafair.statistics.measurement import Measurement

_MOST_CONTRASTS = 4

# A rate, or the kind of a `LossGoal`.
Measure = Rate | Literal["cvar", "calibration"]


@dataclass(frozen=True)
class Contrast:
    """The worst-off and the best-off group, among those large enough to judge if there are two.

    ``clear`` says that the difference is more than chance explains. It is None for a loss.
    """

    attribute: AttributeFindings
    measure: Measure
    worse: int
    better: int
    clear: bool | None


def contrasts(findings: Findings) -> list[Contrast]:
    """Those that a repair or a limit is about, or else an audit's most telling."""
    asked: dict[tuple[int, Measure], None] = {}
    for goal in (each.goal for each in findings.judgements if each.goal.kind != "volume"):
        measure = goal.kind if isinstance(goal, LossGoal) else goal.rate
        asked[goal.attribute, SELECTION if measure == NON_SELECTION else measure] = None
    found = [
        contrast
        for index, measure in asked
        if (contrast := contrast_of(findings, findings.attributes[index], measure))
    ]
    found = [each for each in found if each.clear is not False] or found
    found.sort(key=width, reverse=True)
    if not found:
        found = [each for by in findings.attributes for each in _telling(findings, by)]
        found.sort(key=lambda each: (not each.clear, each.measure != SELECTION, -width(each)))
    return found[:_MOST_CONTRASTS]


def contrast_of(
    findings: Findings,
    attribute: AttributeFindings,
    measure: Measure,
    measured: Measurement | None = None,
) -> Contrast | None:
    """None where fewer than two groups have the measure. By default, of the original scores."""
    measured = measured or attribute.measured
    values = figures(measured, measure)
    if np.isfinite(values).sum() < 2:
        return None
    rate = counted(measure)
    if (large := measured.large(rate)) is not None:
        values = np.where(large, values, np.nan)
    clear, higher_is_better = None, False
    if isinstance(measure, Rate):
        clear = (measured.gap_without_small(rate) or measured.gaps[rate]).low > 0
        favours = (rate.quantity == "no_decision") == findings.adverse
        higher_is_better = favours and rate.quantity != "mistake"
    order = np.argsort(values if higher_is_better else -values, kind="stable")
    order = order[np.isfinite(values[order])]
    return Contrast(attribute, measure, int(order[0]), int(order[-1]), clear)


def is_told(told: Sequence[Contrast], attribute: AttributeFindings, rate: Rate, group: int) -> bool:
    """Whether these comparisons already give that group's rate."""
    return any(
        each.attribute is attribute and each.measure == rate and group in (each.worse, each.better)
        for each in told
    )


def counted(measure: Measure) -> Rate:
    """A rate with the same rows, by which groups are small or large. A loss counts every row."""
    return measure if isinstance(measure, Rate) else SELECTION


def figures(measured: Measurement, measure: Measure) -> Floats:
    """Each group's figure, or NaN where the rows do not give it."""
    if isinstance(measure, Rate) and measure in measured.rates:
        return measured.rates[measure].value
    if isinstance(measure, Rate) or (quality := measured.quality) is None:
        return np.full(len(measured.rows), np.nan)
    return quality.calibration.error if measure == "calibration" else quality.losses


def is_bounded(findings: Findings, attribute: AttributeFindings, rate: Rate) -> bool:
    """Whether a repair or a limit bounds the gap in this rate."""
    return any(
        isinstance(goal, Constraint)
        and (goal.kind, goal.rate) == ("gap", rate)
        and findings.attributes[goal.attribute] is attribute
        for goal in (each.goal for each in findings.judgements)
    )


def _telling(findings: Findings, attribute: AttributeFindings) -> list[Contrast]:
    """Who is selected, and the other decisions that clearly differ; failing those, the scores."""
    rates = [rate for rate in attribute.measured.gaps if rate.quantity in ("decision", "score")]
    found = [each for rate in rates if (each := contrast_of(findings, attribute, rate))]
    decided = [each for each in found if each.clear and each.measure != MEAN_SCORE]
    others = [each for each in decided or found if each.clear and each.measure != SELECTION]
    selection = [each for each in found if each.measure == SELECTION]
    return selection + (others if len(findings.attributes) == 1 or not decided else [])


def width(contrast: Contrast) -> float:
    """How far apart the two groups are, under the original scores."""
    values = figures(contrast.attribute.measured, contrast.measure)
    return abs(float(values[contrast.worse] - values[contrast.better]))
