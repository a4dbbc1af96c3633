"""The verdict of an audit, a fit or a check, with its figure and its limit."""

from collections.abc import Iterator

from alphafair.criteria.gaps import FOUR_FIFTHS
from alphafair.reports.audit.findings import Findings, RepairFindings, named, why_no_gap
from alphafair.reports.markup import joined, number, printable, sentence, series
from alphafair.statistics.goals import Judgement, Reason, has_limit

# What the figure and the limit alone do not say about a repair.
_REASONS: dict[Reason, str] = {
    "nothing_found": "No change was found that helps.",
    "change_unclear": "The change cannot be told from chance.",
    "others_met": "The repair helps, but not every limit is shown to be kept.",
    "higher": "The repair makes it worse.",
    "all_or_none": "Nearly every row, or nearly a whole group, now gets the same decision.",
    "calibrated": "Every group's scores are calibrated.",
    "better_fit": "The scores fit the outcomes better, and in no group clearly worse.",
    "worse_fit": "In some group, the new scores fit the outcomes worse.",
}
_TIES = "Many rows are tied on one score, which limits the repair."
_MOST_FURTHER_LIMITS = 2


def headline(findings: Findings) -> str:
    if (repair := findings.repair) and repair.folds:
        return fit_headline(findings, repair)
    same = None if findings.first.moved else same_decision(findings)
    if findings.verdict is None:
        return " ".join(filter(None, [same, _finding(findings)]))
    part, where = findings, ""
    if findings.verdict.holds is not False and (failed := failed_periods(findings)):
        part, where = failed[0][1], f" in {series([printable(name) for name, _ in failed])}"
    lead = lead_of(part)
    opening = (_check_opening(part, repair, lead) if repair else _audit_opening(part)) + where
    if findings.thresholds:
        opening += (
            f" at every threshold, most narrowly{findings.at_cut}"
            if part.holds
            else findings.at_cut
        )
    there = f"in {printable(failed[0][0])}, " if where and len(failed) > 1 else ""
    parts = [same, f"{opening}: {there}{against_limit(part, lead)}."]
    if repair and part.first.moved:
        parts.append(_REASONS.get(lead.reason))
    if findings.drifted or findings.changed_columns or findings.drifted_periods:
        parts.append("The rows have changed since fitting.")
    return " ".join(filter(None, parts))


def fit_headline(findings: Findings, repair: RepairFindings) -> str:
    verdict, lead = repair.verdict, lead_of(findings)
    opening = verdict.outcome.replace("_", " ").capitalize()
    if verdict.outcome == "met" and len(verdict.judgements) > 1:
        opening += f", for each of the {len(verdict.judgements)} limits"
    reason = _REASONS.get(lead.reason)
    parts = [same_decision(findings), f"{opening}: {against_limit(findings, lead)}.", reason]
    return " ".join(filter(None, [*parts, _TIES if repair.tied else None]))


def further_verdicts(findings: Findings) -> Iterator[str]:
    """The other limits that are broken, and the groups that could not be judged."""
    if findings.verdict is None:
        return
    lead = lead_of(findings)
    broken = [each for each in findings.worst_first if each.holds is False]
    broken = [each for each in broken if each.goal != lead.goal]
    yield from (sentence(against_limit(findings, each)) for each in broken[:_MOST_FURTHER_LIMITS])
    if (more := len(broken) - _MOST_FURTHER_LIMITS) > 0:
        yield f"Further limits that are broken: {more}."
    for index, attribute in enumerate(findings.attributes):
        others = [x for x in findings.judgements if x.goal.attribute == index]
        unjudged = {group for each in others for group in each.unjudged}
        if groups := sorted(unjudged - set(lead.unjudged if lead.goal.attribute == index else ())):
            yield f"Not every limit could be judged for {named(attribute.groups, groups)}."


def lead_of(findings: Findings) -> Judgement:
    """The judgement that the headline gives. Where all hold, it is the nearest to its limit."""
    first, repair = findings.worst_first[0], findings.repair
    if repair and not repair.verdict.holds and (repair.folds or first.holds is not False):
        return repair.verdict.lead
    return first


def against_limit(findings: Findings, judged: Judgement) -> str:
    """A clause with the figure, and where it stands. No clause claims more than is shown."""
    goal, subject = judged.goal, f"the {findings.subject(judged.goal)}"
    if judged.reason == "no_labels":
        return f"{subject} needs outcomes"
    if findings.first.lopsided and goal.rate.needs_labels and judged.holds is None:
        return f"{subject} cannot be judged, as one of the decisions seldom has an outcome"
    if not judged.before.defined:
        return f"{subject} cannot be measured, as {why_no_gap(goal.rate)}"
    large = findings.among_large(judged)
    before, after, _ = large or judged.figures
    was, now = (number(each.value, limit=goal.bound) for each in (before, after))
    verb = "goes" if findings.repair and findings.repair.changed else "would go"
    text = subject + (f" {verb} from {was} to {now}" if findings.first.moved else f" is {now}")
    if large:
        text += " among the groups large enough to judge"
    if goal.kind == "volume":
        return f"{text}, against a target of {goal.bound:.3g}"
    if not has_limit(goal):
        return text
    beyond = f"{'below' if goal.kind == 'ratio' else 'above'} the limit of {goal.bound:g}"
    if not goal.excess(after.value):
        doubt = judged.holds is None and not judged.unjudged and judged.reason != "same_for_all"
        text += f", within the limit of {goal.bound:g}"
        text += ", though these rows cannot confirm it" if doubt else ""
    elif goal.excess(after.low) and goal.excess(after.high):
        text += f", clearly {beyond}"
    elif findings.first.estimators:
        text += f", {beyond}, though not clearly so by every estimator"
    else:
        text += f", {beyond} by an amount that cannot be told from chance"
    if judged.unjudged:
        groups = named(findings.attributes[goal.attribute].groups, judged.unjudged)
        lacking = "rows" if goal.is_loss else goal.rate.counted_rows
        text += f", and {groups} could not be judged, for too few {lacking}"
    return text


def _audit_opening(findings: Findings) -> str:
    if findings.holds:
        return "Every limit is kept" if len(findings.judgements) > 1 else "The limit is kept"
    unclear = findings.holds is None
    return "These rows cannot tell whether a limit is broken" if unclear else "A limit is broken"


def _check_opening(findings: Findings, repair: RepairFindings, lead: Judgement) -> str:
    if findings.broken:
        return "The check fails, as a column that the rules test is broken. On these faulty rows"
    if findings.holds:
        return "The repair still holds" if repair.changed else "No repair is called for"
    if findings.holds is False:
        unchanged = "The saved rules change nothing, and the file now calls for a repair"
        return "The repair no longer holds" if repair.changed else unchanged
    if lead.outcome == "improved":
        return "The repair may still hold"
    return "These rows cannot tell whether the repair holds"


def _finding(findings: Findings) -> str:
    """In place of a verdict, for an audit without limits."""
    gaps = [(rate, each.judged.gap(rate)) for each in findings.attributes for rate in each.rates]
    if not any(gap.defined for _, gap in gaps):
        return "There is only one group, so there is no gap to measure."
    clear = list(dict.fromkeys(findings.rate_title(rate) for rate, gap in gaps if gap.low > 0))
    text = "No gap between the groups can be told from chance."
    if findings.first.estimators:
        text = "No gap between the groups is clear by every estimator."
    if clear:
        text = f"The groups differ, by more than chance, in {joined(clear)}."
    if len(findings.lowest_ratios()) < 2 or (same_decision(findings) and not findings.by_median):
        return text
    figure, name = number(findings.lowest, limit=FOUR_FIFTHS), findings.ratio.replace("_", " ")
    name += findings.within + findings.at_cut
    return f"The lowest {name} is {figure}, where the four-fifths rule asks for 0.8. {text}"


def same_decision(findings: Findings) -> str | None:
    """Say so if the decisions cannot differ between groups, since they are all the same."""
    volume = findings.first.overall("volume").value
    if 0 < volume < 1 or not findings.decides:
        return None
    who = "everybody" if volume else "nobody"
    text = f"Every row gets the same decision: {who} is {findings.selected}."
    if "decision" in findings.columns:
        return text
    cut, least, most = (
        f"{findings.in_file(each):.4g}" for each in (findings.threshold, *findings.score_span)
    )
    return f"{text} Check the threshold: it is {cut}, and the scores run from {least} to {most}."


def failed_periods(findings: Findings) -> list[tuple[str, Findings]]:
    return [(name, each) for name, each in findings.periods if each.holds is False]


def beyond_a_limit(findings: Findings) -> bool:
    """Whether any figure is, even if by chance."""
    limited = (each for each in findings.judgements if each.goal.kind != "volume")
    return any(
        each.goal.excess((findings.among_large(each) or each.figures).after.value)
        for each in limited
        if has_limit(each.goal)
    )
