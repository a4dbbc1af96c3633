"""A repair's price, doubts and side effects. No sentence may claim more than the rows show."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from alphafair.errors import Note
from alphafair.rates import SELECTION
from alphafair.reports.audit.chance_words import chance_cautions
from alphafair.reports.audit.findings import Findings, RepairFindings, named
from alphafair.reports.audit.story import figures
from alphafair.reports.audit.verdict_words import against_limit, fit_headline, lead_of
from alphafair.reports.markup import joined, number, percent, plural, quoted, sentence, series
from alphafair.statistics.estimates import Estimates
from alphafair.statistics.goals import SLACK, Judgement
from alphafair.statistics.means import FEW_ROWS
from alphafair.statistics.verdict import COSTLY, SideEffect

LEGAL = Note(
    "Scoring people by a protected attribute, or by a proxy for one, is not lawful everywhere, "
    "even to close a gap. A repair does one or the other."
)
# Beyond this, the ratio of the errors' prices is set by a few rows at the end of the scale.
_MOST_TIMES = 1_000


def price_sentence(findings: Findings) -> str:
    titles = {"volume": f"The share {findings.selected}", "error": "the share of wrong decisions"}
    parts = [f"{title} {_goes(findings, x)}" for x, title in titles.items() if x in findings.first]
    return f"{', and '.join(parts)}."


def cost_sentences(findings: Findings, repair: RepairFindings) -> Iterator[str]:
    """For specialists."""
    if "error" in findings.first:
        if repair.price is not None:
            yield f"With {price_clause(repair.price)}, the cost {_goes(findings, 'cost')}."
        yield f"The AUC, which is 1 for a perfect ranking, {_goes(findings, 'auc')}."
    if repair.changed:
        yield reads_sentence(repair)


def _goes(findings: Findings, measure: str) -> str:
    values = [findings.first.overall(measure, side).value for side in findings.first.sides]
    texts = [percent(x, 1) if measure in ("volume", "error") else number(x) for x in values]
    if measure == "cost":
        texts = [f"{100 * x:.1f}" for x in values]
        texts[-1] += " per 100 people"
    verb = "goes" if findings.repair and findings.repair.changed else "would go"
    return f"{verb} from {texts[0]} to {texts[1]}" if findings.first.moved else f"is {texts[0]}"


def reads_sentence(repair: RepairFindings) -> str:
    return f"The rules read {joined(['the score', *map(quoted, repair.reads)])}."


def price_clause(price: float) -> str:
    dear, cheap = ("negative", "positive") if price <= 0.5 else ("positive", "negative")
    times = max(price, 1 - price) / max(min(price, 1 - price), 1e-12)
    rounded = f"over {_MOST_TIMES:,}" if times >= _MOST_TIMES else f"{float(f'{times:.2g}'):,g}"
    priced = f"at {rounded} times" if times >= 1.05 else "about the same as"
    return f"a false {dear} priced {priced} a false {cheap}"


def repair_notes(findings: Findings, repair: RepairFindings) -> Iterator[Note]:
    """What else follows the summary of a fit, or of a check, the weightiest first."""
    yield from repair.notes
    for judged in repair.verdict.judgements:
        if judged.reason in ("no_labels", "undefined") and judged is not lead_of(findings):
            yield Note(sentence(against_limit(findings, judged)))
    for attribute in findings.attributes:
        if attribute.moved and "calibration" in attribute and findings.probabilities:
            yield from map(Note, _calibration_cost(attribute))
    yield from map(Note, _doubts(findings, repair.verdict.lead))


def unchanged_note(findings: Findings, repair: RepairFindings) -> Note:
    futile = ("undefined", "nothing_found", "same_for_all", "within_tolerance")
    forcible = repair.verdict.lead.reason not in futile and not repair.forced
    tried = "A repair was tried, and not kept. " if findings.first.moved else ""
    advice = "Add --force to repair them anyway." if forcible else ""
    return Note(f"{tried}The saved repair leaves every score unchanged.", advice)


def reason_unchanged(findings: Findings, repair: RepairFindings) -> str:
    """For the wrapper file."""
    return fit_headline(replace(findings, repair=repair), repair)


def blind_sentence(findings: Findings, repair: RepairFindings) -> str:
    told = [
        f"{quoted(attribute.name)} with an AUC of {area:.2f}"
        for attribute, area in zip(findings.attributes, repair.stand_in, strict=False)
        if not np.isnan(area)
    ]
    if not told:
        return "The rules read no group, but what they do read may stand in for one."
    return f"The rules read no group, but predict {joined(told)} (0.5 is chance, 1 certainty)."


def _doubts(findings: Findings, judged: Judgement) -> Iterator[str]:
    """What the rows leave open, and how many more would settle it."""
    goal, attribute = judged.goal, findings.attributes[judged.goal.attribute]
    if goal.kind not in ("gap", "ratio"):
        return
    if goal.kind == "gap":
        worst = f"the gap may be as large as {number(judged.before.high)}"
        aim = f"rule out a gap above {goal.bound + SLACK:g}"
    else:
        worst = f"the ratio may be as low as {number(judged.before.low)}"
        aim = f"rule out a ratio well below {goal.bound:g}"
    if judged.reason == "noise":
        aim = "tell a gap of this size from chance"
        yield (
            "No two groups differ by more than both the limit and chance, so a repair could "
            f"follow an accident. That is no proof that the scores are fair: {worst}."
        )
    wanted = [
        f"about {rows:,} rows of {quoted(attribute.groups[group])} "
        f"(now {attribute.counts()[group]:,})"
        for group, rows in judged.rows_needed.items()
    ]
    if wanted:
        yield f"To {aim} would take {series(wanted)}."


def _calibration_cost(attribute: Estimates) -> Iterator[str]:
    old, new = attribute.means["excess", "before"], attribute.means["excess", "after"]
    # Only where the interval shows it: a small group's mean is off by chance.
    further = np.abs(new.value) - np.maximum(*new.margins(new.z)) - np.abs(old.value)
    if groups := np.flatnonzero(further > COSTLY).tolist():
        yield (
            f"The new scores of {named(attribute.groups, groups)} are off the true chances by up "
            f"to {100 * np.abs(new.value[groups]).max():.0f} points on average, so they should "
            "not be read as probabilities."
        )


_OWN_ROWS = (
    "The repairs that were fitted on parts of the rows differ in kind from the saved one, as "
    "happens with tied scores. So the figures are the saved repair's own, on the rows that it "
    "was fitted on, and may flatter it."
)


def cautions(findings: Findings) -> list[Note]:
    """Reasons to doubt the figures or a repair, and a repair's side effects."""
    if (repair := findings.repair) is None:
        return list(chance_cautions(findings))
    effects = [_side_effect(findings, each) for each in repair.verdict.side_effects]
    found = [*repair.cautions, Note(_OWN_ROWS)] if repair.own_rows else [*repair.cautions]
    found += chance_cautions(findings)
    return list(dict.fromkeys(found + effects if findings.first.moved else found))


def _side_effect(findings: Findings, effect: SideEffect) -> Note:
    attribute, rate = findings.attributes[effect.attribute], effect.rate or SELECTION
    title, which = findings.rate_title(rate), findings.by(attribute)
    if effect.kind == "widens":
        table = attribute if effect.crude else attribute.judged
        trend, gap = table.trend(rate), "crude gap" if effect.crude else "gap"
        which += "" if effect.crude else findings.within
        if trend.change.low <= 0:
            trend = table.trend_without_small(rate) or trend
            which += f" among the groups with at least {FEW_ROWS} {rate.counted_rows}"
        sizes = f"from {number(trend.before.value)} to {number(trend.after.value)}"
        return Note(f"The repair widens the {gap} in {title}{which}, {sizes}.")
    if effect.kind == "moves_volume":
        was, now, _ = (each.value for each in attribute.overall_trend("volume"))
        more = "more" if now > was else "fewer"
        return Note(
            f"Many {more} people are {findings.selected} than before: "
            f"{100 * abs(now - was):.1f} {more} in every 100."
        )
    if effect.kind == "costly":
        chance = attribute.overall("cost", "change").low <= 0
        doubt = ", though that could be chance" if chance else ""
        return Note(f"The cost of wrong decisions {_goes(findings, 'cost')}{doubt}.")
    if effect.kind == "scores_only":
        return Note(
            f"Close mean scores are not equal decisions: the gap in selection rate{which} is "
            f"still {number(attribute.gap(SELECTION, 'after').value)}.",
            "The criterion selection_rate closes that one.",
        )
    size = _goes(findings, "volume")
    if effect.groups:
        old, new = attribute.values(rate), attribute.values(rate, "after")
        group = max(effect.groups, key=lambda each: abs(new[each] - old[each]))
        ends, others = figures(findings, rate, old[group], new[group]), len(effect.groups) - 1
        size = f"of {quoted(attribute.groups[group])} goes from {ends[0]} to {ends[1]}"
        size += f" (and by less in {others} more {plural('group', others)})" if others else ""
    if effect.kind == "levels_down":
        return Note(
            f"The repair closes the gap mostly by harm: the {title} {size}, and the worst-off "
            "group gains little or nothing."
        )
    whom = "everybody" if effect.kind == "selects_everybody" else "nobody"
    verb = "flags" if findings.adverse else "selects"
    where = " in a group" if effect.groups else ""
    return Note(f"The repair {verb} {whom}{where}, or nearly so: the share {size}.")
