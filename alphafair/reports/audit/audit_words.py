"""What an audit, or a check of a saved wrapper, says. No sentence claims more than is shown."""

from collections.abc import Iterator

import numpy as np

from alphafair.core.constraint import ROUNDING
from alphafair.criteria.gaps import FOUR_FIFTHS
from alphafair.drift import Shift
from alphafair.model.wrapper import FigureKind
from alphafair.rates import SELECTION
from alphafair.reports.audit.findings import Findings, RepairFindings
from alphafair.reports.markup import (
    joined,
    number,
    percent,
    plural,
    printable,
    quoted,
    sentence,
    series,
)
from alphafair.reports.wrapper.rules import score_text
from alphafair.statistics.estimates import Estimates
from alphafair.statistics.goals import Judgement, Reason
from alphafair.statistics.means import FEW_ROWS, Estimate, joint_confidence

# On a huge file no score is calibrated to within chance. This much is too little to mention.
_SLIGHT_MISCALIBRATION = 0.01
_MOST_NAMED = 4
_HEADLINES: dict[Reason, str] = {
    "within_tolerance": "No repair is called for: the {subject} is within the {limit}.",
    "noise": "No repair is called for: the {subject} cannot be told from chance.",
    "nothing_found": "The repair changes nothing that counts in this file.",
    "undefined": "These rows cannot tell whether the repair holds: there is no {subject} to "
    "measure.",
    "no_labels": "These rows cannot tell whether the repair holds: the {subject} needs outcomes.",
    "at_tolerance": "The repair still holds: the {subject} is at or {below} the {limit}, give or "
    "take chance.",
    "near_tolerance": "The repair may still hold: it {narrows} the {subject}, but the rows are too "
    "few to confirm the {limit}.",
    "large_groups_only": "The repair still {narrows} the {subject} among the groups large enough "
    "to judge.",
    "lower": "The repair still holds: it {lowers} the {subject}.",
    "others_met": "The repair still helps, though these rows leave the {subject} open.",
    "change_unclear": "These rows do not show that the repair still {lowers} the {subject}.",
    "higher": "The repair no longer holds: it {raises} the {subject}.",
    "same_for_all": "These rows cannot tell whether the repair holds.",
    "all_or_none": "The repair does not hold: nearly every row now gets the same decision.",
    "calibrated": "The repair still holds: every group is calibrated, give or take chance.",
    "better_fit": "The repair still makes the scores fit the outcomes better.",
    "worse_fit": "The repair no longer holds: some group's scores fit its outcomes worse.",
    "volume_missed": "The repair no longer holds: the {subject} is away from its {limit}.",
}
_LABELS: dict[FigureKind, str] = {
    "group_share": "share of the rows in {}",
    "base_rate": "share of positive outcomes in {}",
    "error": "original scores' error in {}",
    "mean_score": "mean original score in {}",
    "selection_rate": "share of original scores above the threshold in {}",
    "distance": "original scores' mean distance from the threshold",
    "blank_share": "share of blanks in the column {}",
    "rule_share": "share of the rows in {}",
}


def audit_headline(findings: Findings) -> str:
    return " ".join(filter(None, [same_decision(findings), _limits_headline(findings)])) or (
        _gaps_headline(findings)
    )


def audit_sentences(findings: Findings) -> Iterator[str]:
    yield from limit_sentences(findings)
    for attribute in findings.attributes:
        yield from impact_sentences(findings, attribute)
    gaps = [each.gap(rate) for each in findings.attributes for rate in each.rates]
    defined = [gap for gap in gaps if gap.defined]
    if defined and not any(gap.low > 0 for gap in defined):
        largest = number(max(gap.high for gap in defined))
        yield f"This is no proof that the scores are fair: a gap may be as large as {largest}."
    yield from calibration_sentences(findings)


def same_decision(findings: Findings) -> str | None:
    """Say so if the decisions cannot differ between groups, since they are all the same."""
    volume = findings.first.overall("volume").value
    if 0 < volume < 1:
        return None
    who = "everybody" if volume else "nobody"
    text = f"Every row gets the same decision: {who} is {findings.selected}."
    if "decision" in findings.columns:
        return text
    low, high = findings.score_range or (0.0, 1.0)
    cut, least, most = (
        f"{low + each * (high - low):.4g}" for each in (findings.threshold, *findings.score_span)
    )
    return f"{text} Check the threshold: it is {cut}, and the scores run from {least} to {most}."


def _gaps_headline(findings: Findings) -> str:
    if not any(each.gap(rate).defined for each in findings.attributes for rate in each.rates):
        return "There is only one group, so there is no gap to measure."
    alike: dict[str, list[str]] = {}
    for attribute in findings.attributes:
        if clear := [findings.rate_title(x) for x in attribute.rates if attribute.gap(x).low > 0]:
            alike.setdefault(joined(clear), []).append(findings.by(attribute).strip())
    differences = [
        f"The groups {joined(ways)}".strip() + f" differ, by more than chance, in {rates}."
        for rates, ways in alike.items()
    ]
    return " ".join(differences) or "No gap between the groups can be told from chance."


def _limits_headline(findings: Findings) -> str | None:
    if findings.limits is None:
        return None
    judgements = findings.limits.judgements
    if broken := [each for each in judgements if each.holds is False]:
        return f"A limit is broken: {_against_limit(findings, broken[0])}."
    if failed := failed_periods(findings):
        return f"A limit is broken in {failed}, though not over all the rows."
    if findings.limits.holds:
        return "Every limit is kept." if len(judgements) > 1 else "The limit is kept."
    return "No limit is clearly broken, but these rows cannot show that all are kept."


def failed_periods(findings: Findings) -> str:
    return series([printable(name) for name, each in findings.periods if each.holds is False])


def limit_sentences(findings: Findings) -> Iterator[str]:
    """One for each limit but the broken one that the headline names."""
    headlined = next((each for each in findings.judgements if each.holds is False), None)
    for judged in findings.judgements:
        if judged is not headlined:
            yield sentence(_against_limit(findings, judged))


def _against_limit(findings: Findings, judged: Judgement) -> str:
    goal, terms = judged.goal, findings.goal_terms(judged.goal)
    subject, limit = f"the {terms['subject']}", f"the limit of {goal.bound:g}"
    if not judged.before.defined:
        return f"{subject} cannot be measured, as fewer than two groups have that rate"
    if judged.holds is False:
        return f"{subject} is clearly {terms['above']} {limit}"
    if goal.excess(judged.before.value):
        return f"{subject} is {terms['above']} {limit}, but by no more than chance could explain"
    doubt = "" if judged.holds else ", on too few rows to be sure"
    return f"{subject} is within {limit}{doubt}"


def impact_sentences(findings: Findings, attribute: Estimates) -> Iterator[str]:
    """The four-fifths flags. The first sentence is about the groups large enough to judge."""
    if not attribute.gap(SELECTION).defined or same_decision(findings):
        return
    names, ratios, small = attribute.groups, attribute.by_group("impact_ratio"), attribute.small()
    reference = quoted(names[attribute.references["impact_ratio", "before"]])
    if not any(each.defined for each in ratios):
        yield f"There is no impact ratio, as nobody in {reference} gets the favourable decision."
        return
    values, highs = np.transpose([(each.value, each.high) for each in ratios])
    favoured = "left unflagged" if findings.adverse else "selected"
    less = f"{favoured} less than four fifths as often as {reference}"
    clear, below = highs < FOUR_FIFTHS, attribute.below_four_fifths()
    cases = [
        (below & ~small & clear, f"clearly {less}"),
        (below & ~small & ~clear, f"{less}, though chance could explain that"),
        (below & small, f"below four fifths on fewer than {FEW_ROWS} rows, which says little"),
        (values > 1 + ROUNDING, f"{favoured} more often than the reference group, {reference}"),
    ]
    if not (below & ~small).any():
        yield f"No group{' large enough to judge' if below.any() else ''} is {less}."
    order = np.argsort(values, kind="stable")
    for chosen, text in cases:
        if groups := [names[group] for group in order if chosen[group]]:
            yield f"{_listed(groups)} {'are' if len(groups) > 1 else 'is'} {text}."


def _listed(groups: list[str]) -> str:
    shown = list(map(quoted, groups))
    if len(shown) > _MOST_NAMED:
        shown[_MOST_NAMED:] = [f"{len(shown) - _MOST_NAMED:,} more"]
    return joined(shown)


def calibration_sentences(findings: Findings) -> Iterator[str]:
    """Name the groups, of those large enough to judge, whose scores are no probabilities."""
    if "calibration" not in findings.first:
        return
    confidence = joint_confidence(sum(len(each.groups) for each in findings.attributes))
    faults: dict[str, list[str]] = {}
    for attribute in findings.attributes:
        excess = attribute.means["excess", "before"].at(confidence).estimates()
        errors = attribute.by_group("calibration")
        for group in np.flatnonzero(~attribute.small()):
            if fault := _miscalibration(excess[group], errors[group]):
                faults.setdefault(fault, []).append(attribute.groups[group])
    found = [f"{fault} for {_listed(groups)}" for fault, groups in faults.items()]
    yield (
        f"Calibration: as chances of {findings.outcome(True)}, the scores are "
        f"{'; and '.join(found) or 'not clearly too high or too low for any group'}."
    )


def _miscalibration(excess: Estimate, error: Estimate) -> str | None:
    if excess.low * excess.high > 0 and abs(excess.value) > _SLIGHT_MISCALIBRATION:
        return "too high" if excess.value > 0 else "too low"
    return "off in parts of their range" if error.low > _SLIGHT_MISCALIBRATION else None


def row_sentences(findings: Findings) -> Iterator[str]:
    """What any audit, check or repair should say of rows that are easily overlooked."""
    if count := findings.at_threshold:
        threshold = score_text(findings.threshold, findings.score_range)
        yield (
            f"{count:,} {'rows score' if count > 1 else 'row scores'} exactly the threshold, "
            f"{threshold}, and {'are' if count > 1 else 'is'} not {findings.selected}."
        )
    unknown = [
        f"{each.unknown:,} for {printable(each.name)}"
        for each in findings.attributes
        if each.unknown
    ]
    if unknown:
        yield f"Rows whose category is unknown are left out of its figures: {joined(unknown)}."


def check_headline(findings: Findings, repair: RepairFindings) -> str:
    verdict = repair.verdict
    lead = next((each for each in verdict.judgements if each.holds is False), verdict.lead)
    if lead.holds is not False or lead.outcome == "worse" or lead.reason == "volume_missed":
        text = _HEADLINES.get(lead.reason, _HEADLINES["change_unclear"])
    elif repair.changed:
        text = "The repair no longer holds: the {subject} is {above} the {limit}."
    else:
        text = "The saved rules change nothing, and the {subject} now calls for a repair."
    text = text.format(**findings.goal_terms(lead.goal))
    if verdict.holds and lead.reason == "at_tolerance" and len(verdict.judgements) > 1:
        text = "The repair still holds: every limit is kept, give or take chance."
    if verdict.holds is not False and (failed := failed_periods(findings)):
        text = f"The repair no longer holds in {failed}."
    changed = findings.drifted or findings.changed_columns
    parts = [text, "The rows have changed since fitting." if changed else None]
    # If no limit is broken, lead with the drift.
    parts = parts if findings.holds is False else parts[::-1]
    return " ".join(
        filter(None, [None if findings.first.moved else same_decision(findings), *parts])
    )


def shift_label(shift: Shift) -> str:
    subject = (
        shift.subject if shift.kind == "rule_share" else shift.subject and quoted(shift.subject)
    )
    return _LABELS[shift.kind].format(subject or "all the rows")


def shift_sentence(shift: Shift) -> str:
    written = number if shift.kind in ("mean_score", "distance") else percent
    then, now = written(shift.then), written(shift.now)
    return f"The {shift_label(shift)} was {then} at fitting, and is now {now}."


def drift_sentences(findings: Findings) -> Iterator[str]:
    """For each kind of change: that over all the rows, or else the largest."""
    for kind in _LABELS:
        if shifts := [shift for shift in findings.drifted if shift.kind == kind]:
            lead, others = min(shifts, key=_largest_first), len(shifts) - 1
            noun = {"rule_share": "rule", "blank_share": "column"}.get(kind, "group")
            text = shift_sentence(lead)
            if others:
                count = f"{others:,} more" if lead.subject else f"{others:,}"
                text += f" It has also changed in {count} {plural(noun, others)}."
            yield text


def _largest_first(shift: Shift) -> tuple[bool, float, float]:
    """Of two groups whose shares move equally far, the smaller comes first."""
    return bool(shift.subject), -round(abs(shift.now - shift.then), 4), shift.then


def check_sentences(findings: Findings) -> Iterator[str]:
    """Where there is no drift to report, say whether it was looked for."""
    if findings.checked is None:
        return
    if findings.drift is None:
        yield "This repair has no record of its fitting rows, so it cannot tell what changed."
    elif not findings.drifted and not findings.changed_columns:
        compared = {"group_share": "groups", "base_rate": "outcomes", "mean_score": "scores"}
        kinds = {shift.kind for shift in findings.drift}
        what = ", ".join(name for kind, name in compared.items() if kind in kinds)
        yield f"No change since fitting was found in the rows ({what})."


def wrapper_sentence(findings: Findings) -> str:
    if findings.checked is None:
        return ""
    name, checksum = findings.checked
    return f"The repair is {printable(name or 'one given in Python')}, with SHA-256 {checksum}."


def period_sentences(findings: Findings) -> Iterator[str]:
    if not findings.periods:
        return
    if any(each.before.defined for each in findings.judgements):
        failed = failed_periods(findings)
        yield (
            f"A limit is clearly broken in {failed}."
            if failed
            else "No period clearly breaks a limit."
        )
    if drifted := [printable(name) for name, each in findings.periods if each.drifted]:
        yield f"The rows differ from those at fitting in {series(drifted)}."
