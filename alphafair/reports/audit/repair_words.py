"""A repair's verdict in words. No sentence may claim more than its interval shows."""

from collections.abc import Iterator

import numpy as np

from alphafair.core.constraint import Constraint
from alphafair.reports.audit.words import (
    FIRST_INTERVAL,
    MOST_GROUPS_IN_A_SENTENCE,
    goal_terms,
    named,
    number,
    quoted,
    series,
    why_no_gap,
    with_interval,
)
from alphafair.statistics.comparison import Trend
from alphafair.statistics.findings import AttributeFindings, Findings, RepairFindings
from alphafair.statistics.goals import SLACK, Judgement, Reason
from alphafair.statistics.measurement import FEW_ROWS
from alphafair.statistics.side_effects import COSTLY

_HEADLINES: dict[Reason, str] = {
    "within_tolerance": "Not needed: the {subject} is within the {limit}.",
    "noise": "No repair is called for: the {subject} cannot be told from noise.",
    "nothing_found": "No change was found that {lowers} the {subject}.",
    "undefined": "Inconclusive: there is no {subject} to measure.",
    "no_labels": "Inconclusive: the {subject} needs outcomes.",
    "at_tolerance": "Met: the {subject} is {down} to the {limit}, within noise.",
    "near_tolerance": "Improved: the {subject} is {smaller}, and may be {down} to the {limit}.",
    "above_tolerance": "Improved: the {subject} is {smaller}, but still {above} the {limit}.",
    "large_groups_only": "Improved: the {subject} is {smaller} among the groups large enough to "
    "judge.",
    "lower": "Improved: the {subject} is {lower}.",
    "others_met": "Improved: the rows are too few to judge the {subject}, and the rest is met.",
    "change_unclear": "Inconclusive: the change in the {subject} cannot be told from noise.",
    "higher": "Worse: the repair {raises} the {subject}.",
    "volume_missed": "The repair does not keep the {subject} at its {limit}.",
}


def fit_headline(findings: Findings, repair: RepairFindings) -> str:
    lead, count = repair.verdict.lead, len(repair.verdict.judgements)
    if count > 1 and lead.outcome == "met":
        return f"Met: each of the {count} constraints is kept, within noise."
    return _HEADLINES[lead.reason].format(**goal_terms(findings, lead.goal))


def repair_sentences(findings: Findings, repair: RepairFindings) -> Iterator[str]:
    """What follows the headline of a fit, or of a check."""
    verdict = repair.verdict
    for judged in verdict.judgements:
        yield from _goal_sentences(findings, repair, judged)
    if compared := findings.first.moved:
        if error := compared.overall.get("error"):
            yield (
                f"The error goes from {number(error.before.value)} to {number(error.after.value)}, "
                f"a change of {with_interval(error.change, signed=True)}."
            )
        yield (
            f"Of {findings.rows:,} decisions, {compared.raised.sum():,} turn positive and "
            f"{compared.lowered.sum():,} turn negative."
        )
    for attribute in findings.attributes:
        yield from _calibration_cost(attribute)
    yield from _doubts(findings, verdict.lead)
    if repair.folds and not repair.changed:
        forcible = verdict.lead.reason not in ("undefined", "nothing_found") and not repair.forced
        yield "The saved wrapper leaves every score unchanged." + (
            " --force repairs them anyway." * forcible
        )
    elif repair.folds and verdict.outcome == "inconclusive":
        yield "The saved wrapper does change the scores. Check it on more rows before use."
    yield from repair.notes


def reason_unchanged(findings: Findings, repair: RepairFindings) -> str:
    """For the wrapper file."""
    measured = next(_goal_sentences(findings, repair, repair.verdict.lead))
    return f"{fit_headline(findings, repair)} {measured}"


def _goal_sentences(findings: Findings, repair: RepairFindings, judged: Judgement) -> Iterator[str]:
    goal, terms = judged.goal, goal_terms(findings, judged.goal)
    subject, label = terms["subject"], FIRST_INTERVAL
    if judged is not repair.verdict.judgements[0]:
        label = ""
    elif len(repair.verdict.judgements) > 1:
        label = f"{100 * repair.verdict.confidence:.3g}% interval "
    bound = f"{goal.bound:g}" if isinstance(goal, Constraint) else ""
    if judged.reason == "no_labels":
        yield f"The {subject} is left out, as the rows have no outcomes."
    elif judged.reason == "undefined" and isinstance(goal, Constraint):
        yield f"The {subject} is undefined, as {why_no_gap(goal.rate)}."
    elif judged.trend and findings.first.moved:
        where = "On these rows" if repair.folds is None else "On rows held out from fitting"
        allowed = bound and f" The {terms['limit']} is {bound}."
        yield f"{where}, the {subject} {_goes(judged.trend, label)}.{allowed}"
        if judged.among_large and isinstance(goal, Constraint):
            among = f"Among the groups with at least {FEW_ROWS} {goal.rate.counted_rows}"
            yield f"{among}, it {_goes(judged.among_large)}."
    else:
        allowed = bound and f", and the {terms['limit']} {bound}"
        yield f"The {subject} is {with_interval(judged.before, label=label)}{allowed}."


def _goes(trend: Trend, label: str = "") -> str:
    return (
        f"goes from {with_interval(trend.before, label=label)} to {with_interval(trend.after)}, "
        f"a change of {with_interval(trend.change, signed=True)}"
    )


def _doubts(findings: Findings, judged: Judgement) -> Iterator[str]:
    """What the rows leave open, and how many more would settle it."""
    goal, attribute = judged.goal, findings.attributes[judged.goal.attribute]
    if not isinstance(goal, Constraint):
        return
    if goal.kind == "gap":
        worst = f"the gap may be as large as {number(judged.before.high)}"
        aim = f"rule out a gap above {goal.bound + SLACK:g}"
    else:
        worst = f"the ratio may be as low as {number(judged.before.low)}"
        aim = f"rule out a ratio well below {goal.bound:g}"
    if judged.reason == "noise":
        aim = "tell a gap of this size from noise"
        yield (
            "No two groups differ by more than both the tolerance and noise, so a repair could be "
            f"fitting chance. That is no proof that the scores are fair: {worst}."
        )
    wanted = [
        f"about {rows:,} rows of {quoted(attribute.groups[group])} "
        f"(now {attribute.measured.rows[group]:,})"
        for group, rows in judged.rows_needed.items()
    ]
    if len(wanted) > MOST_GROUPS_IN_A_SENTENCE:
        wanted = [f'more rows of {len(wanted)} groups: see "Rows needed" below']
    if wanted:
        yield f"To {aim} would take {series(wanted)}."


def _calibration_cost(attribute: AttributeFindings) -> Iterator[str]:
    compared = attribute.moved
    if not (compared and compared.before.quality and compared.after.quality):
        return
    old, new = compared.before.quality.calibration.excess, compared.after.quality.calibration.excess
    # Only where the interval shows it: a small group's mean is off by chance.
    further = np.abs(new.value) - np.maximum(*new.margins(new.z)) - np.abs(old.value)
    if groups := np.flatnonzero(further > COSTLY).tolist():
        yield (
            f"The new scores of {named(attribute.groups, groups)} are further from the true "
            "outcomes' rate, so they should not be read as probabilities."
        )
