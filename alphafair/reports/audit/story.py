"""Who was worse off, how it stands after a repair, and who pays, for a reader new to statistics."""

from collections.abc import Iterator, Sequence

import numpy as np

from alphafair.rates import FALSE_POSITIVE, SELECTION, TRUE_POSITIVE, Rate
from alphafair.reports.audit.contrasts import (
    Contrast,
    contrast_of,
    is_bounded,
    is_told,
    width,
)
from alphafair.reports.audit.words import (
    joined,
    outcome,
    percent,
    selected,
    sentence,
)
from alphafair.reports.markup import printable
from alphafair.statistics.estimates import Measure, Side
from alphafair.statistics.findings import Findings
from alphafair.statistics.means import FEW_ROWS

# A smaller change in a rate would vanish when it is rounded to whole percent.
_WORTH_TELLING = 0.01


def who_was_worse_off(findings: Findings, told: Sequence[Contrast]) -> Iterator[str]:
    checking = findings.repair and not findings.repair.folds and findings.first.moved
    for each in told:
        text = _comparison(findings, each, "before")
        if checking and each is told[0]:
            text = f"without the repair, {text}"
        if each.clear is False and width(each) > 0:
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
        values, text = (
            each.attribute.values(each.measure, "after"),
            _comparison(findings, each, "after"),
        )
        yield sentence(f"{where}, {text}" if each is told[0] else text)
        widest = contrast_of(each.attribute, each.measure, "after") or each
        widths = [abs(values[pair.worse] - values[pair.better]) for pair in (each, widest)]
        if widths[1] > widths[0] + _WORTH_TELLING:
            names = []
            for group in (widest.worse, widest.better):
                names.append(printable(each.attribute.groups[group]))
                if group not in (each.worse, each.better):
                    names[-1] += f" (at {figure(each.measure, values[group])})"
            yield f"The widest gap is now that between {joined(names)}."


def who_pays(findings: Findings, told: Sequence[Contrast]) -> Iterator[str]:
    """The group whose decisions worsen most, among people with either outcome if that is known."""
    rates = [FALSE_POSITIVE, TRUE_POSITIVE] if "error" in findings.first else [SELECTION]
    largest, text = _WORTH_TELLING, None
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
                    f"{selected(findings)} {percent(now[group])} of the time, "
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
    return f"{what}, of people with {outcome(findings, measure.among == 'positives')}"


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
            what = f"mean distance from the true chance of {outcome(findings, True)}"
            first, second = first.replace("%", " percentage points"), second.removesuffix("%")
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
    return f"of people with {outcome(findings, rate.among == 'positives')}, those"


def _done(findings: Findings, rate: Rate) -> str:
    if rate.quantity == "mistake":
        return "misjudged"
    return f"not {selected(findings)}" if rate.quantity == "no_decision" else selected(findings)
