"""A repair's side effects in words."""

from alphafair.rates import SELECTION
from alphafair.reports.audit.words import by, named, rate_title, selected
from alphafair.statistics.comparison import BeforeAfter
from alphafair.statistics.findings import Findings
from alphafair.statistics.measurement import FEW_ROWS
from alphafair.statistics.side_effects import SideEffect, higher_is_better

_OWN_ROWS = (
    "The repairs that were fitted on parts of the rows differ in kind from the saved one, as "
    "happens with tied scores. So the figures are the saved repair's own, on the rows that it "
    "was fitted on, and may flatter it."
)


def cautions(findings: Findings) -> list[str]:
    repair = findings.repair
    if repair is None:
        return []
    effects = (
        _caution(findings, effect, compared)
        for effect in repair.verdict.side_effects
        if (compared := findings.attributes[effect.attribute].moved)
    )
    return list(dict.fromkeys([*repair.cautions, *[_OWN_ROWS] * repair.own_rows, *effects]))


def _caution(findings: Findings, effect: SideEffect, compared: BeforeAfter) -> str:
    attribute, rate = findings.attributes[effect.attribute], effect.rate or SELECTION
    who, which = named(attribute.groups, effect.groups), by(findings, attribute)
    title = rate_title(findings, rate)
    if effect.kind == "widens":
        if compared.trend(rate).change.low <= 0:
            which += f" among the groups with at least {FEW_ROWS} {rate.counted_rows}"
        return f"The repair widens the gap in {title}{which}."
    if effect.kind == "moves_volume":
        more = "more" if compared.overall["volume"].change.value > 0 else "fewer"
        return f"Many {more} people are {selected(findings)} than before."
    if effect.kind == "costly":
        doubt = "" if compared.overall["cost"].change.low > 0 else ", though that could be chance"
        return f"The repair raises the cost of wrong decisions by much{doubt}."
    if effect.kind == "scores_only":
        return (
            f"Close mean scores are not equal decisions: the gap in selection rate{which} stays "
            "wide. The criterion selection_rate closes that one."
        )
    if effect.kind == "levels_down":
        verb = "lowers" if higher_is_better(rate, findings.adverse) else "raises"
        return (
            f"The repair closes the gap mostly by harm: it {verb} the {title} of {who}, and "
            "the worst-off group gains little or nothing."
        )
    whom = "everybody" if effect.kind == "selects_everybody" else "nobody"
    verb = "flags" if findings.adverse else "selects"
    return f"The repair {verb} {whom}{f' in {who}' if who else ''}, or nearly so."
