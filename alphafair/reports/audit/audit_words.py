"""What a plain audit says. No sentence may claim more than its interval shows."""

from collections.abc import Iterator

import numpy as np

from alphafair.core.constraint import ROUNDING
from alphafair.criteria.gaps import FOUR_FIFTHS
from alphafair.rates import SELECTION
from alphafair.reports.audit.words import (
    by,
    goal_terms,
    joined,
    number,
    outcome,
    quoted,
    rate_title,
    selected,
    sentence,
    series,
)
from alphafair.reports.markup import printable
from alphafair.reports.wrapper.rules import score_text
from alphafair.statistics.estimates import Estimates
from alphafair.statistics.findings import Findings
from alphafair.statistics.goals import Judgement
from alphafair.statistics.means import FEW_ROWS, Estimate, joint_confidence

# On a huge file no score is calibrated to within chance. This much is too little to mention.
_SLIGHT_MISCALIBRATION = 0.01
_MOST_NAMED = 4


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
    text = f"Every row gets the same decision: {who} is {selected(findings)}."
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
        if clear := [rate_title(findings, x) for x in attribute.rates if attribute.gap(x).low > 0]:
            alike.setdefault(joined(clear), []).append(by(findings, attribute).strip())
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
    goal, terms = judged.goal, goal_terms(findings, judged.goal)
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
        f"Calibration: as chances of {outcome(findings, True)}, the scores are "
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
            f"{threshold}, and {'are' if count > 1 else 'is'} not {selected(findings)}."
        )
    unknown = [
        f"{each.unknown:,} for {printable(each.name)}"
        for each in findings.attributes
        if each.unknown
    ]
    if unknown:
        yield f"Rows whose category is unknown are left out of its figures: {joined(unknown)}."
