"""What an audit or a repair says of groups that are compared within strata."""

from collections.abc import Iterator

import numpy as np

from alphafair.rates import SELECTION, Rate, favourable_rate
from alphafair.reports.audit.findings import Findings, with_interval
from alphafair.reports.audit.story import figures, measure_title
from alphafair.reports.markup import number, percent, printable, sentence
from alphafair.statistics.adjusted import Adjusted
from alphafair.statistics.estimates import Estimates
from alphafair.statistics.gaps import gap_interval


def leading(findings: Findings) -> tuple[Estimates, Adjusted, Rate, str] | None:
    """The crude and the adjusted table, the rate and the kind of figure that matter most."""
    if not findings.within:
        return None
    if bounded := [x for x in findings.worst_first if x.goal.kind in ("gap", "ratio")]:
        goal = bounded[0].goal
        crude, rate, kind = findings.attributes[goal.attribute], goal.rate, goal.kind
    else:
        rate, kind = findings.rate, "gap"
        crude = max(findings.attributes, key=lambda each: each.judged.gap(rate).low)
    return (crude, crude.adjusted, rate, kind) if crude.adjusted and rate in crude else None


def like_with_like(findings: Findings) -> Iterator[str]:
    """The adjusted rates of the pair furthest apart, the crude figure and the worst stratum."""
    if not (lead := leading(findings)):
        return
    crude, adjusted, rate, kind = lead
    names, last = list(map(printable, crude.groups)), crude.sides[-1]
    now = " now" if crude.moved else ""
    # A ratio of those not flagged is told as the shares that are.
    told = SELECTION if rate == favourable_rate(crude.adverse) else rate
    if pair := adjusted.widest(rate, "before", kind):
        order = np.argsort(-told.harm(crude.adverse) * adjusted.pairs[told, "before"][pair].value)
        worse, better = (pair[at] for at in order)
        sides = [adjusted.pairs[told, side][pair].value[order] for side in crude.sides]
        (first, second), *after = (figures(findings, told, *each) for each in sides)
        plainly = " against ".join(figures(findings, told, *crude.values(told)[[worse, better]]))
        yield (
            f"{measure_title(findings, told)},{findings.within}: {first} for {names[worse]} "
            f"against {second} for {names[better]} (crudely, {plainly})."
        )
        if after:
            yield f"With the repair: {' against '.join(after[0])}."
        large, figure = crude.large(rate), "gap" if kind == "gap" else "ratio"
        own, plain = (each.disparity(rate, last, kind, groups=large) for each in (adjusted, crude))
        the = "the" if len(names) == 2 else "the worst"
        yield sentence(
            f"{the} {figure} is{now} {with_interval(own)}, "
            f"and {the} crude one {number(plain.value)}"
        )
    if worst := adjusted.worst[told, last]:
        high, low = figures(findings, told, *worst.means.value)
        chance = "" if gap_interval(worst.means).low > 0 else ", perhaps by chance"
        yield sentence(
            f"the worst large stratum is{now} {printable(worst.name)}: {high} for "
            f"{names[worst.pair[0]]}, {low} for {names[worst.pair[1]]}{chance}"
        )
    else:
        yield "No stratum is large enough to judge on its own."
    lost = f"{percent(adjusted.lost[rate])} of the" if adjusted.lost[rate] else "No"
    yield f"{lost} {rate.counted_rows} are lost for want of another group in their stratum."
