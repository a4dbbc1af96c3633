"""A repair's side effects in words."""

from alphafair.errors import Note
from alphafair.rates import SELECTION
from alphafair.reports.audit.words import by, named, rate_title, selected
from alphafair.statistics.findings import Findings
from alphafair.statistics.means import FEW_ROWS
from alphafair.statistics.verdict import SideEffect

_OWN_ROWS = (
    "The repairs that were fitted on parts of the rows differ in kind from the saved one, as "
    "happens with tied scores. So the figures are the saved repair's own, on the rows that it "
    "was fitted on, and may flatter it."
)


def cautions(findings: Findings) -> list[Note]:
    """Reasons to doubt a repair, and its side effects."""
    if (repair := findings.repair) is None:
        return []
    effects = [_side_effect(findings, each) for each in repair.verdict.side_effects]
    found = [*repair.cautions, Note(_OWN_ROWS)] if repair.own_rows else [*repair.cautions]
    return list(dict.fromkeys(found + effects if findings.first.moved else found))


def _side_effect(findings: Findings, effect: SideEffect) -> Note:
    attribute, rate = findings.attributes[effect.attribute], effect.rate or SELECTION
    who, which = named(attribute.groups, effect.groups), by(findings, attribute)
    title = rate_title(findings, rate)
    if effect.kind == "widens":
        if attribute.trend(rate).change.low <= 0:
            which += f" among the groups with at least {FEW_ROWS} {rate.counted_rows}"
        return Note(f"The repair widens the gap in {title}{which}.")
    if effect.kind == "moves_volume":
        more = "more" if attribute.overall("volume", "change").value > 0 else "fewer"
        return Note(f"Many {more} people are {selected(findings)} than before.")
    if effect.kind == "costly":
        doubt = (
            "" if attribute.overall("cost", "change").low > 0 else ", though that could be chance"
        )
        return Note(f"The repair raises the cost of wrong decisions by much{doubt}.")
    if effect.kind == "scores_only":
        return Note(
            f"Close mean scores are not equal decisions: the gap in selection rate{which} stays "
            "wide.",
            "The criterion selection_rate closes that one.",
        )
    if effect.kind == "levels_down":
        verb = "raises" if rate.harm(findings.adverse) > 0 else "lowers"
        return Note(
            f"The repair closes the gap mostly by harm: it {verb} the {title} of {who}, and "
            "the worst-off group gains little or nothing."
        )
    whom = "everybody" if effect.kind == "selects_everybody" else "nobody"
    verb = "flags" if findings.adverse else "selects"
    return Note(f"The repair {verb} {whom}{f' in {who}' if who else ''}, or nearly so.")
