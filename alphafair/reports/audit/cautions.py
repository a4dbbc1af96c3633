"""A repair's side effects in words."""

from alphafair.rates import SELECTION
from alphafair.reports.audit.words import by, named, number, with_interval
from alphafair.statistics.comparison import BeforeAfter
from alphafair.statistics.findings import Findings
from alphafair.statistics.measurement import FEW_ROWS
from alphafair.statistics.side_effects import SideEffect, higher_is_better


def cautions(findings: Findings) -> list[str]:
    repair = findings.repair
    if repair is None:
        return []
    effects = (
        _caution(findings, effect, compared)
        for effect in repair.verdict.side_effects
        if (compared := findings.attributes[effect.attribute].moved)
    )
    return [*repair.cautions, *effects]


def _caution(findings: Findings, effect: SideEffect, compared: BeforeAfter) -> str:
    attribute, rate = findings.attributes[effect.attribute], effect.rate or SELECTION
    who, which = named(attribute.groups, effect.groups), by(findings, attribute)
    if effect.kind == "widens":
        trend = compared.trend(rate)
        if trend.change.low <= 0 and (large := compared.trend_without_small(rate)):
            trend = large
            which += f" among the groups with at least {FEW_ROWS} {rate.counted_rows}"
        return (
            f"The repair widens the gap in {rate.title}{which}, from {number(trend.before.value)} "
            f"to {number(trend.after.value)}: a change of "
            f"{with_interval(trend.change, signed=True)}."
        )
    if effect.kind == "costly":
        cost = compared.overall["error"].change
        doubt = "" if cost.low > 0 else ", though that could be noise"
        return f"The repair costs {100 * cost.value:.1f} percentage points of error{doubt}."
    if effect.kind == "scores_only":
        return (
            f"Close mean scores are not equal decisions: the gap in selection rate{which} is "
            f"{with_interval(compared.after.gaps[SELECTION])} after the repair. The criterion "
            "selection_rate closes that one."
        )
    if effect.kind == "levels_down":
        verb, side = ("lowers", "lowest") if higher_is_better(rate) else ("raises", "highest")
        return (
            f"The repair only {verb} the {rate.title} of the best-off ({who}): "
            f"the {side} rate is little better than before, or no better."
        )
    whom = "everybody" if effect.kind == "selects_everybody" else "nobody"
    return f"The repair selects {whom}{f' in {who}' if who else ''}, or nearly so."
