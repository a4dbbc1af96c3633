"""The headline of a saved wrapper's check on new rows."""

from alphafair.reports.audit.words import goal_terms
from alphafair.statistics.findings import Findings, RepairFindings
from alphafair.statistics.goals import Reason

_HEADLINES: dict[Reason, str] = {
    "within_tolerance": "No repair is called for: the {subject} is within the {limit}.",
    "noise": "No repair is called for: the {subject} cannot be told from noise.",
    "nothing_found": "The wrapper changes no score in this file.",
    "undefined": "These rows cannot tell whether the repair holds: there is no {subject} to "
    "measure.",
    "no_labels": "These rows cannot tell whether the repair holds: the {subject} needs outcomes.",
    "at_tolerance": "The repair still holds: the {subject} is at or {below} the {limit}, within "
    "noise.",
    "near_tolerance": "The repair still helps, and these rows do not show the {subject} {above} "
    "the {limit}.",
    "above_tolerance": "The repair still helps, but the {subject} is now {above} the {limit}.",
    "large_groups_only": "The repair still {narrows} the {subject} among the groups large enough "
    "to judge.",
    "lower": "The repair still holds: it {lowers} the {subject}.",
    "others_met": "These rows are too few to judge the {subject}. The rest of the repair holds.",
    "change_unclear": "These rows do not show that the repair still {lowers} the {subject}.",
    "higher": "The repair no longer holds: it {raises} the {subject}.",
    "volume_missed": "The repair no longer keeps the {subject} at its {limit}.",
}


def check_headline(findings: Findings, repair: RepairFindings) -> str:
    verdict = repair.verdict
    lead = next((each for each in verdict.judgements if each.holds is False), verdict.lead)
    text = _HEADLINES[lead.reason]
    if lead.holds is False and lead.reason not in ("higher", "above_tolerance", "volume_missed"):
        text = "The repair does not hold: the {subject} is {above} the {limit}."
        if not repair.changed:
            text = "The wrapper changes nothing, and the {subject} now calls for a repair."
    return text.format(**goal_terms(findings, lead.goal))
