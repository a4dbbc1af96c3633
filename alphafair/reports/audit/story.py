"""Who was worse off, how it stands after a repair, and who pays, for a reader new to statistics."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from alphafair.rates import (
    FALSE_POSITIVE,
    MEAN_SCORE,
    NON_SELECTION,
    SELECTION,
    TRUE_POSITIVE,
    Rate,
)
from alphafair.reports.audit.findings import Findings
from alphafair.reports.markup import joined, percent, printable, sentence
from alphafair.statistics.estimates import Estimates, Measure, Side
from alphafair.statistics.means import FEW_ROWS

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
    """Those that a repair or a limit is about, or else an audit's main ones."""
    asked: dict[tuple[int, Measure], None] = {}
    for goal in (each.goal for each in findings.judgements if each.goal.kind != "volume"):
        measure = _LOSSES[goal.kind] if goal.is_loss else goal.rate
        asked[goal.attribute, SELECTION if measure == NON_SELECTION else measure] = None
    found = [
        contrast
        for index, measure in asked
        if (contrast := _contrast(findings.attributes[index], measure))
    ]
    found = [each for each in found if each.clear is not False] or found
    found.sort(key=_width, reverse=True)
    if not found:
        found = [each for by in findings.attributes for each in _main_contrasts(findings, by)]
        found.sort(key=lambda each: (not each.clear, each.measure != SELECTION, -_width(each)))
    return found[:_MOST_CONTRASTS]


def _contrast(attribute: Estimates, measure: Measure, side: Side = "before") -> Contrast | None:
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


def _main_contrasts(findings: Findings, attribute: Estimates) -> list[Contrast]:
    """Who is selected, and the other decisions that clearly differ; failing those, the scores."""
    rates = [rate for rate in attribute.rates if rate.quantity in ("decision", "score")]
    found = [each for rate in rates if (each := _contrast(attribute, rate))]
    decided = [each for each in found if each.clear and each.measure != MEAN_SCORE]
    others = [each for each in decided or found if each.clear and each.measure != SELECTION]
    selection = [each for each in found if each.measure == SELECTION]
    return selection + (others if len(findings.attributes) == 1 or not decided else [])


def _width(contrast: Contrast) -> float:
    """How far apart the two groups are, under the original scores."""
    values = contrast.attribute.values(contrast.measure)
    return abs(float(values[contrast.worse] - values[contrast.better]))


# A smaller change in a rate would vanish when it is rounded to whole percent.
_VISIBLE_CHANGE = 0.01


def who_was_worse_off(findings: Findings, told: Sequence[Contrast]) -> Iterator[str]:
    checking = findings.repair and not findings.repair.folds and findings.first.moved
    for each in told:
        text = _comparison(findings, each, "before")
        if checking and each is told[0]:
            text = f"without the repair, {text}"
        if each.clear is False and _width(each) > 0:
            text += ", a difference that chance could explain"
        yield sentence(text)
    if any(each.attribute.large(each.measure) is not None for each in told):
        yield f"This leaves out groups with fewer than {FEW_ROWS} such people, too few to judge."


def how_it_stands(findings: Findings, told: Sequence[Contrast]) -> Iterator[str]:
    """The same groups under the repaired scores, and any others that are now further apart."""
    if not (findings.repair and findings.first.moved and told):
        return
    where = "with the repair"
    if findings.repair.held_out:
        where = "on unseen rows" if findings.repair.changed else "in a trial on unseen rows"
    for each in told:
        values = each.attribute.values(each.measure, "after")
        text = _comparison(findings, each, "after")
        yield sentence(f"{where}, {text}" if each is told[0] else text)
        widest = _contrast(each.attribute, each.measure, "after") or each
        widths = [abs(values[pair.worse] - values[pair.better]) for pair in (each, widest)]
        if widths[1] > widths[0] + _VISIBLE_CHANGE:
            names = []
            for group in (widest.worse, widest.better):
                names.append(printable(each.attribute.groups[group]))
                if group not in (each.worse, each.better):
                    names[-1] += f" (at {figure(each.measure, values[group])})"
            yield f"The widest gap is now that between {joined(names)}."


def who_pays(findings: Findings, told: Sequence[Contrast]) -> Iterator[str]:
    """The group whose decisions worsen most, among people with either outcome if that is known."""
    rates = [FALSE_POSITIVE, TRUE_POSITIVE] if "error" in findings.first else [SELECTION]
    largest, text = _VISIBLE_CHANGE, None
    for attribute in findings.attributes:
        # `repair_words` names every group that loses by equal error rates.
        if len(rates) > 1 and all(is_bounded(findings, attribute, rate) for rate in rates):
            continue
        for rate in rates:
            sign = rate.harm(findings.adverse)
            was, now = attribute.values(rate), attribute.values(rate, "after")
            harm = np.where(attribute.small(rate), 0, np.nan_to_num(sign * (now - was)))
            harm[[is_told(told, attribute, rate, group) for group in range(len(harm))]] = 0
            if harm[group := int(harm.argmax())] > largest:
                largest = harm[group]
                text = (
                    f"{_people(findings, rate)} with {printable(attribute.groups[group])} are "
                    f"{findings.selected} {percent(now[group])} of the time, "
                    f"{'up' if sign > 0 else 'down'} from {percent(was[group])}"
                )
    if text:
        yield sentence(text)


def figure(measure: Measure, value: float) -> str:
    return percent(value) if is_share(measure) or np.isnan(value) else f"{value:.2f}"


def is_share(measure: Measure) -> bool:
    return measure.quantity != "score" if isinstance(measure, Rate) else measure == "calibration"


def measure_title(findings: Findings, measure: Measure) -> str:
    """What a chart of this measure shows."""
    if not isinstance(measure, Rate):
        return "How far the scores are off the true chances" if is_share(measure) else "Log-loss"
    what = "Mean score" if measure.quantity == "score" else f"Share {_done(findings, measure)}"
    if measure.among == "all":
        return what
    return f"{what}, of people with {findings.outcome(measure.among == 'positives')}"


def _comparison(findings: Findings, contrast: Contrast, side: Side) -> str:
    measure, names = contrast.measure, contrast.attribute.groups
    values, small = contrast.attribute.values(measure, side), contrast.attribute.small(measure)
    verb = "were" if side == "before" else "are"
    worse = printable(names[contrast.worse])
    rest = "the others" if len(names) == 2 else f"those with {printable(names[contrast.better])}"
    if small[contrast.worse]:
        worse += " (very few)"
    if small[contrast.better]:
        rest += " (very few)"
    first, second = (figure(measure, values[g]) for g in (contrast.worse, contrast.better))
    if not isinstance(measure, Rate):
        what = "log-loss (a penalty for being sure and wrong)" if side == "before" else "log-loss"
        if measure == "calibration":
            what = f"mean distance from the true chance of {findings.outcome(True)}"
            first = percent(values[contrast.worse], unit=" percentage points")
            second = percent(values[contrast.better], unit="")
        return (
            f"for people with {worse}, the scores' {what} {'was' if side == 'before' else 'is'} "
            f"{first}, against {second} for {rest}"
        )
    done = f"{_done(findings, measure)} {first} of the time"
    if measure.quantity == "score":
        done = f"scored {first} on average"
    other = f"and {rest} {second}" if len(names) == 2 else f"against {second} for {rest}"
    return f"{_people(findings, measure)} with {worse} {verb} {done}, {other}"


def _people(findings: Findings, rate: Rate) -> str:
    if rate.among == "all":
        return "people"
    return f"of people with {findings.outcome(rate.among == 'positives')}, those"


def _done(findings: Findings, rate: Rate) -> str:
    if rate.quantity == "mistake":
        return "misjudged"
    return f"not {findings.selected}" if rate.quantity == "no_decision" else findings.selected
