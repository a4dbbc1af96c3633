"""A repair's verdict and side effects in words. No sentence may claim more than the rows show."""

from collections.abc import Iterator, Sequence

import numpy as np

from alphafair.errors import Note
from alphafair.rates import FALSE_POSITIVE, SELECTION, TRUE_POSITIVE
from alphafair.reports.audit.audit_words import same_decision
from alphafair.reports.audit.findings import (
    MOST_GROUPS_IN_A_SENTENCE,
    Findings,
    RepairFindings,
    named,
    why_no_gap,
    with_interval,
)
from alphafair.reports.audit.story import contrasts, is_bounded, is_told
from alphafair.reports.markup import joined, number, percent, printable, quoted, series
from alphafair.statistics.estimates import Estimates
from alphafair.statistics.goals import SLACK, Judgement, Reason
from alphafair.statistics.means import FEW_ROWS
from alphafair.statistics.verdict import COSTLY, SideEffect

_HEADLINES: dict[Reason, str] = {
    "within_tolerance": "Not needed: the {subject} is within the {limit}.",
    "noise": "No repair is called for: the {subject} cannot be told from chance.",
    "nothing_found": "No change was found that {lowers} the {subject}.",
    "undefined": "Inconclusive: there is no {subject} to measure.",
    "no_labels": "Inconclusive: the {subject} needs outcomes.",
    "same_for_all": "There is no repair to judge.",
    "at_tolerance": "Met: the {subject} is {down} to the {limit}, give or take chance.",
    "calibrated": "Met: every group's scores are calibrated, give or take chance.",
    "near_tolerance": "Improved: the {subject} is {smaller}, and may be {down} to the {limit}.",
    "above_tolerance": "Improved: the {subject} is {smaller}, but still {above} the {limit}.",
    "large_groups_only": "Improved: the {subject} is {smaller} among the groups large enough to "
    "judge.",
    "lower": "Improved: the {subject} is {lower}.",
    "better_fit": "Improved: the scores fit the outcomes better, and in no group clearly worse.",
    "others_met": "Improved, though these rows leave the {subject} open.",
    "change_unclear": "Inconclusive: the change in the {subject} cannot be told from chance.",
    "higher": "Worse: the repair {raises} the {subject}.",
    "worse_fit": "Worse: in some group, the new scores fit the outcomes worse.",
    "all_or_none": "Worse: the repair gives nearly every row the same decision.",
    "volume_missed": "The repair does not keep the {subject} at its {limit}.",
}
_TIES = "Many rows are tied on one score, which limits the repair."
# A group's loss in a rate is named if it is clear, and at least this.
_LOSS = 0.01


def fit_headline(findings: Findings, repair: RepairFindings) -> str:
    lead, count = repair.verdict.lead, len(repair.verdict.judgements)
    if count > 1 and lead.reason == "at_tolerance":
        return f"Met: each of the {count} limits is kept, give or take chance."
    text = _HEADLINES[lead.reason].format(**findings.goal_terms(lead.goal))
    return " ".join(filter(None, [same_decision(findings), _TIES if repair.tied else None, text]))


def price_sentences(findings: Findings) -> Iterator[str]:
    """The volume, the cost and the AUC over all the rows, and the columns that the rules read."""
    repair, first = findings.repair, findings.first
    if repair is None:
        return

    def goes(texts: Sequence[str]) -> str:
        verb = "goes" if repair.changed else "would go"
        return f"{verb} from {texts[0]} to {texts[1]}" if first.moved else f"is {texts[0]}"

    def shares(measure: str) -> list[str]:
        return [percent(first.overall(measure, side).value, 1) for side in first.sides]

    yield f"The share {findings.selected} {goes(shares('volume'))}."
    if "error" in first:
        yield f"The share of wrong decisions {goes(shares('error'))}."
        if (price := repair.price) is not None:
            costs = [number(first.overall("cost", side).value) for side in first.sides]
            yield f"With {price_clause(price)}, the cost {goes(costs)}."
        areas = [number(first.overall("auc", side).value) for side in first.sides]
        yield f"The AUC, which is 1 for a perfect ranking, {goes(areas)}."
    if repair.changed:
        yield reads_sentence(repair)


def reads_sentence(repair: RepairFindings) -> str:
    return f"The rules read {joined(['the score', *map(quoted, repair.reads)])}."


def price_clause(price: float) -> str:
    dear, cheap = ("negative", "positive") if price <= 0.5 else ("positive", "negative")
    times = max(price, 1 - price) / min(price, 1 - price)
    priced = f"at {times:,.1f} times" if times >= 1.05 else "about the same as"
    return f"a false {dear} priced {priced} a false {cheap}"


def repair_notes(findings: Findings, repair: RepairFindings) -> Iterator[Note]:
    """What else follows the headline of a fit, or of a check."""
    verdict = repair.verdict
    for judged in verdict.judgements:
        yield from map(Note, _left_out(findings, judged))
    for attribute in findings.attributes:
        if attribute.moved and "error" in attribute:
            yield from map(Note, _more_errors(findings, attribute))
            yield from map(Note, _calibration_cost(attribute))
    yield from map(Note, _doubts(findings, verdict.lead))
    if repair.folds and not repair.changed:
        futile = ("undefined", "nothing_found", "same_for_all", "within_tolerance")
        forcible = verdict.lead.reason not in futile and not repair.forced
        advice = "Add --force to repair them anyway." if forcible else ""
        yield Note("The saved repair leaves every score unchanged.", advice)
    elif repair.folds and verdict.outcome == "inconclusive":
        yield Note("The saved repair does change the scores. Check it on more rows before use.")
    yield from repair.notes


def reason_unchanged(findings: Findings, repair: RepairFindings) -> str:
    """For the wrapper file."""
    headline, lead = fit_headline(findings, repair), repair.verdict.lead
    if not lead.before.defined:
        return headline
    subject = findings.goal_terms(lead.goal)["subject"]
    return f"{headline} The {subject} is {with_interval(lead.before)}."


def blind_note(findings: Findings, areas: Sequence[float]) -> str:
    """``areas`` has, for each attribute, the AUC with which the leaves tell one of its groups."""
    told = [
        f"{printable(attribute.name)} with an AUC of {area:.2f}"
        for attribute, area in zip(findings.attributes, areas, strict=True)
        if not np.isnan(area)
    ]
    return "The rules read no group, but the score and the features may stand in for one." + (
        f" The rules that apply predict {joined(told)}, where 0.5 is chance." if told else ""
    )


def _left_out(findings: Findings, judged: Judgement) -> Iterator[str]:
    goal, subject = judged.goal, findings.goal_terms(judged.goal)["subject"]
    if judged.reason == "no_labels":
        yield f"The {subject} is left out, as the rows have no outcomes."
    elif judged.reason == "undefined":
        yield f"The {subject} is undefined, as {why_no_gap(goal.rate)}."


def _more_errors(findings: Findings, attribute: Estimates) -> Iterator[str]:
    """Both error rates can be made equal only at the level of the group that is predicted worst."""
    if not all(is_bounded(findings, attribute, x) for x in (TRUE_POSITIVE, FALSE_POSITIVE)):
        return
    losses, told = [], contrasts(findings)
    for rate, verb, sign in ((TRUE_POSITIVE, "falls", -1), (FALSE_POSITIVE, "rises", 1)):
        rates = attribute.paired[rate]
        for group, rise in enumerate(rates.rise.estimates()):
            if min(sign * rise.low, sign * rise.high) > 0 and sign * rise.value >= _LOSS:
                loss = f"the {rate.title} of {quoted(attribute.groups[group])} {verb}"
                if not is_told(told, attribute, rate, group):
                    was, now = rates.before.value[group], rates.after.value[group]
                    loss += f" from {percent(was)} to {percent(now)}"
                losses.append(loss)
    if losses:
        yield f"Equal error rates{findings.by(attribute)} take more errors: {series(losses)}."


def _doubts(findings: Findings, judged: Judgement) -> Iterator[str]:
    """What the rows leave open, and how many more would settle it."""
    goal, attribute = judged.goal, findings.attributes[judged.goal.attribute]
    if goal.is_loss:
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
    if len(wanted) > MOST_GROUPS_IN_A_SENTENCE:
        wanted = [f'more rows of {len(wanted)} groups: see "Rows needed" below']
    if wanted:
        yield f"To {aim} would take {series(wanted)}."


def _calibration_cost(attribute: Estimates) -> Iterator[str]:
    old, new = attribute.means["excess", "before"], attribute.means["excess", "after"]
    # Only where the interval shows it: a small group's mean is off by chance.
    further = np.abs(new.value) - np.maximum(*new.margins(new.z)) - np.abs(old.value)
    if groups := np.flatnonzero(further > COSTLY).tolist():
        yield (
            f"The new scores of {named(attribute.groups, groups)} run clearly too high or too low "
            "for what happened, so they should not be read as probabilities."
        )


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
    who, which = named(attribute.groups, effect.groups), findings.by(attribute)
    title = findings.rate_title(rate)
    if effect.kind == "widens":
        if attribute.trend(rate).change.low <= 0:
            which += f" among the groups with at least {FEW_ROWS} {rate.counted_rows}"
        return Note(f"The repair widens the gap in {title}{which}.")
    if effect.kind == "moves_volume":
        more = "more" if attribute.overall("volume", "change").value > 0 else "fewer"
        return Note(f"Many {more} people are {findings.selected} than before.")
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
