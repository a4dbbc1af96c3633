"""Choose the comparisons that a summary opens with: on what, and between which two groups."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from alphafair.rates import MEAN_SCORE, NON_SELECTION, SELECTION, Rate
from alphafair.statistics.estimates import Estimates, Measure, Side
from alphafair.statistics.findings import Findings

_MOST_CONTRASTS = 4
# The measure of each group that stands behind a goal of this kind.
_LOSSES = {"cvar": "log_loss", "calibration": "calibration"}


@dataclass(frozen=True)
class Contrast:
    """The worst-off and the best-off group, among those large enough to judge if there are two.

    ``clear`` says that the difference is more than chance explains. It is None for a loss.
    """

    attribute: Estimates
    measure: Measure
    worse: int
    better: int
    clear: bool | None


def contrasts(findings: Findings) -> list[Contrast]:
    """Those that a repair or a limit is about, or else an audit's most telling."""
    asked: dict[tuple[int, Measure], None] = {}
    for goal in (each.goal for each in findings.judgements if each.goal.kind != "volume"):
        measure = _LOSSES[goal.kind] if goal.is_loss else goal.rate
        asked[goal.attribute, SELECTION if measure == NON_SELECTION else measure] = None
    found = [
        contrast
        for index, measure in asked
        if (contrast := contrast_of(findings.attributes[index], measure))
    ]
    found = [each for each in found if each.clear is not False] or found
    found.sort(key=width, reverse=True)
    if not found:
        found = [each for by in findings.attributes for each in _telling(findings, by)]
        found.sort(key=lambda each: (not each.clear, each.measure != SELECTION, -width(each)))
    return found[:_MOST_CONTRASTS]


def contrast_of(attribute: Estimates, measure: Measure, side: Side = "before") -> Contrast | None:
    """None where fewer than two groups have the measure."""
    values, large = attribute.values(measure, side), attribute.large(measure)
    if np.isfinite(values).sum() < 2:
        return None
    if large is not None:
        values = np.where(large, values, np.nan)
    clear, harm = None, 1
    if isinstance(measure, Rate):
        clear = attribute.disparity(measure, side, groups=large).low > 0
        harm = measure.harm(attribute.adverse)
    order = np.argsort(-harm * values, kind="stable")
    order = order[np.isfinite(values[order])]
    return Contrast(attribute, measure, int(order[0]), int(order[-1]), clear)


def is_told(told: Sequence[Contrast], attribute: Estimates, rate: Rate, group: int) -> bool:
    """Whether these comparisons already give that group's rate."""
    return any(
        each.attribute is attribute and each.measure == rate and group in (each.worse, each.better)
        for each in told
    )


def is_bounded(findings: Findings, attribute: Estimates, rate: Rate) -> bool:
    """Whether a repair or a limit bounds the gap in this rate."""
    return any(
        (goal.kind, goal.rate) == ("gap", rate) and findings.attributes[goal.attribute] is attribute
        for goal in (each.goal for each in findings.judgements)
    )


def _telling(findings: Findings, attribute: Estimates) -> list[Contrast]:
    """Who is selected, and the other decisions that clearly differ; failing those, the scores."""
    rates = [rate for rate in attribute.rates if rate.quantity in ("decision", "score")]
    found = [each for rate in rates if (each := contrast_of(attribute, rate))]
    decided = [each for each in found if each.clear and each.measure != MEAN_SCORE]
    others = [each for each in decided or found if each.clear and each.measure != SELECTION]
    selection = [each for each in found if each.measure == SELECTION]
    return selection + (others if len(findings.attributes) == 1 or not decided else [])


def width(contrast: Contrast) -> float:
    """How far apart the two groups are, under the original scores."""
    values = contrast.attribute.values(contrast.measure)
    return abs(float(values[contrast.worse] - values[contrast.better]))
