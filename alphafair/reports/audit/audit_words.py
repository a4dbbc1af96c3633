"""What a plain audit says. No sentence may claim more than its interval shows."""

from collections.abc import Iterator

import numpy as np

from alphafair.core.constraint import Constraint
from alphafair.criteria.gaps import FOUR_FIFTHS
from alphafair.rates import SELECTION
from alphafair.reports.audit.words import (
    by,
    goal_terms,
    joined,
    named,
    number,
    outcome,
    quoted,
    selected,
    series,
)
from alphafair.reports.explain.conditions import score_text
from alphafair.reports.markup import printable
from alphafair.statistics.findings import AttributeFindings, Findings
from alphafair.statistics.goals import Judgement
from alphafair.statistics.means import joint_confidence
from alphafair.statistics.measurement import FEW_ROWS

# On a huge file no score is calibrated to within chance. This much is too little to mention.
_SLIGHT_MISCALIBRATION = 0.01


def audit_headline(findings: Findings) -> str:
    return " ".join(filter(None, [same_decision(findings), _limits_headline(findings)])) or (
        _gaps_headline(findings)
    )


def audit_sentences(findings: Findings) -> Iterator[str]:
    yield from limit_sentences(findings)
    yield from impact_sentences(findings)
    gaps = [gap for each in findings.attributes for gap in each.measured.gaps.values()]
    defined = [gap for gap in gaps if gap.defined]
    if defined and not any(gap.low > 0 for gap in defined):
        largest = number(max(gap.high for gap in defined))
        yield f"That is no proof that the scores are fair: a gap may be as large as {largest}."
    yield from calibration_sentences(findings)


def same_decision(findings: Findings) -> str | None:
    """Say so if the decisions cannot differ between groups, since they are all the same."""
    volume = findings.first.measured.volume.value[0]
    if 0 < volume < 1:
        return None
    who = "everybody" if volume else "nobody"
    text = f"Every row gets the same decision: {who} is {selected(findings)}."
    if "decision" in findings.columns:
        return text
    low, high = findings.score_range or (0.0, 1.0)
    cut, least, most = (
        f"{low + each * (high - low):.4g}" for each in (findings.threshold, *findings.score_span)
    )
    return f"{text} Check the threshold: it is {cut}, and the scores run from {least} to {most}."


def _gaps_headline(findings: Findings) -> str:
    if not any(gap.defined for each in findings.attributes for gap in each.measured.gaps.values()):
        return "There is only one group, so there is no gap to measure."
    differences = [
        f"The groups{by(findings, attribute)} differ, by more than chance, in {joined(clear)}."
        for attribute in findings.attributes
        if (clear := [rate.title for rate, gap in attribute.measured.gaps.items() if gap.low > 0])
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
    judgements = findings.limits.judgements if findings.limits else ()
    headlined = next((each for each in judgements if each.holds is False), None)
    for judged in judgements:
        if judged is not headlined:
            text = _against_limit(findings, judged)
            yield f"{text[0].upper()}{text[1:]}."


def _against_limit(findings: Findings, judged: Judgement) -> str:
    goal, terms = judged.goal, goal_terms(findings, judged.goal)
    assert isinstance(goal, Constraint)
    subject, limit = f"the {terms['subject']}", f"the limit of {goal.bound:g}"
    if not judged.before.defined:
        return f"{subject} cannot be measured, as fewer than two groups have that rate"
    if judged.holds is False:
        return f"{subject} is clearly {terms['above']} {limit}"
    if goal.excess(judged.before.value):
        return f"{subject} is {terms['above']} {limit}, but by no more than chance could explain"
    return f"{subject} is within {limit}" + ", on too few rows to be sure" * (not judged.holds)


def impact_sentences(findings: Findings) -> Iterator[str]:
    """The four-fifths flags of each attribute, those that the rows can judge first."""
    for attribute in findings.attributes:
        if attribute.measured.gaps[SELECTION].defined and not same_decision(findings):
            yield from _impact_sentences(findings, attribute)


def _impact_sentences(findings: Findings, attribute: AttributeFindings) -> Iterator[str]:
    impact, names = attribute.impact(findings.adverse), attribute.groups
    small, reference = attribute.measured.small(SELECTION), quoted(names[impact.reference])
    if not impact.ratios[impact.reference].defined:
        yield f"There is no impact ratio, as nobody in {reference} gets the favourable decision."
        return
    values, highs = np.transpose([(each.value, each.high) for each in impact.ratios])
    favoured = "left unflagged" if findings.adverse else "selected"
    below = impact.below & ~small
    cases = {
        f"Clearly {favoured} less than four fifths as often as {reference}": below
        & (highs < FOUR_FIFTHS),
        f"{favoured.capitalize()} less than four fifths as often as {reference}, though chance "
        "could explain that": below & (highs >= FOUR_FIFTHS),
        f"Below four fifths, but with fewer than {FEW_ROWS} rows, too few to judge": impact.below
        & small,
        f"More favoured than the reference, {reference}": values > 1 + 1e-9,
    }
    if not impact.below.any():
        yield f"No group is {favoured} less than four fifths as often as {reference}."
    order = np.argsort(values, kind="stable")
    for text, groups in cases.items():
        if groups.any():
            yield f"{text}: {named(names, order[groups[order]])}."


def calibration_sentences(findings: Findings) -> Iterator[str]:
    """Name the groups, of those large enough to judge, whose scores are no probabilities."""
    if not findings.first.measured.quality:
        return
    reading = f"Read as chances of {outcome(findings, True)}"
    faults: dict[str, list[str]] = {}
    count = sum(len(each.groups) for each in findings.attributes)
    for attribute in findings.attributes:
        if (quality := attribute.measured.quality) is None:
            continue
        excess, small = quality.calibration.excess, attribute.measured.small(SELECTION)
        for group, each in enumerate(excess.at(joint_confidence(count)).estimates()):
            if small[group] or not quality.calibration.errors[group].value > _SLIGHT_MISCALIBRATION:
                continue
            if each.low * each.high > 0 and abs(each.value) > _SLIGHT_MISCALIBRATION:
                fault = "too high" if each.value > 0 else "too low"
            elif quality.calibration.errors[group].low > _SLIGHT_MISCALIBRATION:
                fault = "off in parts of their range"
            else:
                continue
            faults.setdefault(fault, []).append(quoted(attribute.groups[group]))
    if not faults:
        yield f"{reading}, no group's scores are shown to be miscalibrated."
    for fault, groups in faults.items():
        yield f"{reading}, the scores are miscalibrated for {series(groups)}: {fault}."


def row_sentences(findings: Findings) -> Iterator[str]:
    """What any audit, check or repair should say of rows that are easily overlooked."""
    if count := findings.at_threshold:
        threshold = score_text(findings.threshold, findings.score_range)
        yield (
            f"{count:,} {'rows score' if count > 1 else 'row scores'} exactly the threshold, "
            f"{threshold}, and {'are' if count > 1 else 'is'} not {selected(findings)}."
        )
    unknown = [
        f"{each.unknown:,} for {printable(each.name)}"
        for each in findings.attributes
        if each.unknown
    ]
    if unknown:
        yield f"Rows whose category is unknown are left out of its figures: {joined(unknown)}."
