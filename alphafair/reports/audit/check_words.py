"""What a check of a saved wrapper says, and what any audit says of its periods."""

from collections.abc import Iterator

from alphafair.model.wrapper import FigureKind
from alphafair.reports.audit.audit_words import failed_periods, same_decision
from alphafair.reports.audit.words import (
    goal_terms,
    number,
    percent,
    plural,
    quoted,
    series,
)
from alphafair.reports.markup import printable
from alphafair.statistics.drift import Shift
from alphafair.statistics.findings import Findings, RepairFindings
from alphafair.statistics.goals import Reason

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


def check_headline(findings: Findings, repair: RepairFindings) -> str:
    verdict = repair.verdict
    lead = next((each for each in verdict.judgements if each.holds is False), verdict.lead)
    if lead.holds is not False or lead.outcome == "worse" or lead.reason == "volume_missed":
        text = _HEADLINES.get(lead.reason, _HEADLINES["change_unclear"])
    elif repair.changed:
        text = "The repair no longer holds: the {subject} is {above} the {limit}."
    else:
        text = "The saved rules change nothing, and the {subject} now calls for a repair."
    text = text.format(**goal_terms(findings, lead.goal))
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
            lead, others = min(shifts, key=_most_telling_first), len(shifts) - 1
            noun = {"rule_share": "rule", "blank_share": "column"}.get(kind, "group")
            text = shift_sentence(lead)
            if others:
                count = f"{others:,} more" if lead.subject else f"{others:,}"
                text += f" It has also changed in {count} {plural(noun, others)}."
            yield text


def _most_telling_first(shift: Shift) -> tuple[bool, float, float]:
    """Two groups' shares move alike, and the smaller group's says more."""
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
