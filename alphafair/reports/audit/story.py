"""Who was worse off, how it stands after a repair, and who pays, for a reader new to statistics."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from alphafair.core.constraint import Constraint
from alphafair.rates import (
    FALSE_POSITIVE,
    MEAN_SCORE,
    NON_SELECTION,
    SELECTION,
    TRUE_POSITIVE,
    Rate,
)
from alphafair.reports.audit.findings import Findings, members
from alphafair.reports.markup import joined, percent, percents, printable, sentence, series
from alphafair.statistics.estimates import NON_SCORING, SCORING, Estimates, Measure, Side
from alphafair.statistics.means import CONFIDENCE, FEW_ROWS, joint_confidence

_SELECTING: dict[Measure, Measure] = {NON_SELECTION: SELECTION, NON_SCORING: SCORING}
_MOST_CONTRASTS = 4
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
        asked[goal.attribute, measure_of(goal)] = None
    found = [
        contrast
        for index, measure in asked
        if (contrast := contrast_in(findings.attributes[index], measure))
    ]
    found = [each for each in found if each.clear is not False] or found
    broken = {measure_of(each.goal) for each in findings.judgements if each.holds is False}
    found.sort(key=lambda x: (x.measure not in broken, x.measure != SCORING, -_width(x)))
    if not found:
        found = [each for by in findings.attributes for each in _main_contrasts(findings, by)]
        found.sort(
            key=lambda each: (
                not each.clear,
                each.measure not in _SELECTING.values(),
                -_width(each),
            )
        )
    return found[:_MOST_CONTRASTS]


def measure_of(goal: Constraint) -> Measure:
    """The figure of each group that stands behind a goal."""
    return _LOSSES.get(goal.kind) or _SELECTING.get(goal.rate, goal.rate)


def contrast_in(
    attribute: Estimates, measure: Measure, side: Side = "before", confidence: float = CONFIDENCE
) -> Contrast | None:
    """None where fewer than two groups have the measure."""
    values, large = attribute.values(measure, side), attribute.large(measure)
    if np.isfinite(values).sum() < 2:
        return None
    if large is not None:
        values = np.where(large, values, np.nan)
    clear, harm = None, 1
    if isinstance(measure, Rate):
        clear = attribute.disparity(measure, side, "gap", confidence, large).low > 0
        harm = measure.harm(attribute.adverse)
    order = np.argsort(-harm * values, kind="stable")
    order = order[np.isfinite(values[order])]
    return Contrast(attribute, measure, int(order[0]), int(order[-1]), clear)


def is_bounded(findings: Findings, attribute: Estimates, rate: Rate) -> bool:
    """Whether a repair or a limit bounds the gap in this rate."""
    return any(
        (goal.kind, goal.rate) == ("gap", rate) and findings.attributes[goal.attribute] is attribute
        for goal in (each.goal for each in findings.judgements)
    )


def _main_contrasts(findings: Findings, attribute: Estimates) -> list[Contrast]:
    """Who is selected, and the other decisions that clearly differ; failing those, the scores."""
    if findings.by_median:
        return list(filter(None, [contrast_in(attribute, SCORING)]))
    rates = [rate for rate in attribute.rates if rate.quantity in ("decision", "score")]
    found = [each for rate in rates if (each := contrast_in(attribute, rate))]
    decided = [each for each in found if each.clear and each.measure != MEAN_SCORE]
    others = [each for each in decided or found if each.clear and each.measure != SELECTION]
    selection = [each for each in found if each.measure == SELECTION]
    return selection + (others if len(findings.attributes) == 1 or not decided else [])


def _width(contrast: Contrast, side: Side = "before") -> float:
    values = contrast.attribute.values(contrast.measure, side)
    return abs(float(values[contrast.worse] - values[contrast.better]))


# A smaller change in a rate would vanish when it is rounded to whole percent.
SWAPS = {"raised": "newly", "lowered": "no longer"}
_MOST_SWAPS = 2
_VISIBLE_CHANGE = 0.01


def who_was_worse_off(findings: Findings, told: Sequence[Contrast]) -> Iterator[str]:
    checking = findings.repair and not findings.repair.folds and findings.first.moved
    for each in told:
        text = _comparison(findings, each, "before")
        if checking and each is told[0]:
            text = f"without the repair, {text}"
        if findings.within and each is told[0]:
            text = f"crudely, {text}"
        if each.clear is False and _width(each) > 0:
            text += f", a difference that {findings.doubt} could explain"
        yield sentence(text)
    if any(each.attribute.large(each.measure) is not None for each in told):
        few = f"with fewer than {FEW_ROWS} such people, too few"
        few = "of which the chances say too little" if findings.first.estimators else few
        yield f"This leaves out groups {few} to judge."


def how_it_stands(findings: Findings, told: Sequence[Contrast]) -> Iterator[str]:
    """The same groups under the repaired scores, and any others that are now further apart."""
    if not (findings.repair and findings.first.moved and told):
        return
    where = "with the repair"
    if findings.repair.held_out:
        where = "on unseen rows" if findings.repair.changed else "in a trial on unseen rows"
    if findings.within:
        where = f"crudely, {where}"
    for each in told:
        values = each.attribute.values(each.measure, "after")
        text = _comparison(findings, each, "after")
        yield sentence(f"{where}, {text}" if each is told[0] else text)
        widest = contrast_in(each.attribute, each.measure, "after") or each
        widths = [abs(values[pair.worse] - values[pair.better]) for pair in (each, widest)]
        if widths[1] > widths[0] + _VISIBLE_CHANGE:
            names = []
            for group in (widest.worse, widest.better):
                names.append(printable(each.attribute.groups[group]))
                if group not in (each.worse, each.better):
                    names[-1] += f" (at {figures(findings, each.measure, values[group])[0]})"
            yield f"The widest gap is now that between {joined(names)}."


def who_pays(findings: Findings) -> Iterator[str]:
    """The group whose decisions worsen most: for each kind of error, if both are made equal."""
    rates = [FALSE_POSITIVE, TRUE_POSITIVE] if "error" in findings.first else [SELECTION]
    losses: dict[Rate, tuple[float, str]] = {}
    for attribute, rate in product(findings.attributes, rates):
        sign = rate.harm(findings.adverse)
        was, now = attribute.values(rate), attribute.values(rate, "after")
        harm = np.where(attribute.small(rate), 0, np.nan_to_num(sign * (now - was)))
        if harm[group := int(harm.argmax())] > losses.get(rate, (_VISIBLE_CHANGE,))[0]:
            old, new = percents(was[group], now[group])
            text = (
                f"{_people(findings, rate)} {members(attribute, group)} are "
                f"{findings.selected} {new} of the time, {'up' if sign > 0 else 'down'} from {old}"
            )
            losses[rate] = harm[group], sentence(text)
    both = all(is_bounded(findings, findings.first, rate) for rate in rates)
    yield from (text for _, text in sorted(losses.values(), reverse=True)[: 2 if both else 1])


def who_was_swapped(findings: Findings) -> Iterator[str]:
    """The groups with most people newly selected, and no longer, with how those people fared."""
    first = findings.first
    for key, words in SWAPS.items():
        counts, rates = first.counts(key, "change"), first.values(f"{key}_base_rate", "change")
        largest = np.argsort(-counts, kind="stable")[: min(np.count_nonzero(counts), _MOST_SWAPS)]
        parts = [
            f"{counts[at]:,} {members(first, at)}"
            + (
                ""
                if np.isnan(rates[at])
                else f" ({percent(rates[at])} had {findings.outcome(True)})"
            )
            for at in largest
        ]
        if rest := counts.sum() - counts[largest].sum():
            parts.append(f"{rest:,} more")
        yield sentence(f"{words} {findings.selected}: {'; '.join(parts) or 'nobody'}")


def worst_period(findings: Findings, told: Sequence[Contrast]) -> Iterator[str]:
    """The period in which two groups lie furthest apart, beyond chance."""
    rated = [each for each in told if isinstance(each.measure, Rate)]
    confidence, found = joint_confidence(len(findings.periods) * len(rated)), []
    for (name, part), each in product(findings.periods, rated):
        attribute = part.attributes[findings.attributes.index(each.attribute)]
        if each.measure not in attribute:
            continue
        side = attribute.sides[-1]
        if (pair := contrast_in(attribute, each.measure, side, confidence)) and pair.clear:
            found.append((_width(pair, side), printable(name), _comparison(part, pair, side)))
    if found:
        _, widest, text = max(found)
        yield f"The widest gap is in {widest}: {text}."
        others = [name for name in dict.fromkeys(name for _, name, _ in found) if name != widest]
        if others and not findings.judgements:
            yield f"The groups also differ in {series(others)}."
    elif findings.periods and rated and not findings.judgements:
        yield f"In no single period do these groups differ by more than {findings.doubt}."


def figures(findings: Findings, measure: Measure, *values: float) -> list[str]:
    """Shares in percent, and scores on the file's own scale."""
    if is_share(measure):
        return percents(*values)
    if isinstance(measure, Rate) and findings.score_range:
        return [f"{findings.in_file(value):.4g}" for value in values]
    return [f"{value:.2f}" for value in values]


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
    worse = members(contrast.attribute, contrast.worse)
    rest = (
        "the others" if len(names) == 2 else f"those {members(contrast.attribute, contrast.better)}"
    )
    if small[contrast.worse]:
        worse += " (very few)"
    if small[contrast.better]:
        rest += " (very few)"
    first, second = figures(findings, measure, values[contrast.worse], values[contrast.better])
    if not isinstance(measure, Rate):
        what = "log-loss (a penalty for being sure and wrong)" if side == "before" else "log-loss"
        if measure == "calibration":
            what = f"mean distance from the true chance of {findings.outcome(True)}"
            first = first.replace("%", " percentage points")
            second = second.removesuffix("%")
        return (
            f"for people {worse}, the scores' {what} {'was' if side == 'before' else 'is'} "
            f"{first}, against {second} for {rest}"
        )
    done = f"{_done(findings, measure)} {first} of the time"
    if measure.quantity == "score":
        done = f"scored {first} on average"
    other = f"and {rest} {second}" if len(names) == 2 else f"against {second} for {rest}"
    return f"{_people(findings, measure)} {worse} {verb} {done}, {other}"


def _people(findings: Findings, rate: Rate) -> str:
    if rate.among == "all":
        return "people"
    return f"of people with {findings.outcome(rate.among == 'positives')}, those"


def _done(findings: Findings, rate: Rate) -> str:
    if rate == SCORING:
        return "above the median score"
    if rate.quantity == "mistake":
        return "misjudged"
    return f"not {findings.selected}" if rate.quantity == "no_decision" else findings.selected
