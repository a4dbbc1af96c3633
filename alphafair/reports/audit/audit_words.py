"""What a plain audit says. No sentence may claim more than its interval shows."""

from collections.abc import Iterator

import numpy as np

from alphafair.reports.audit.words import FIRST_INTERVAL, by, joined, number, quoted, with_interval
from alphafair.statistics.findings import AttributeFindings, Findings


def audit_headline(findings: Findings) -> str:
    if not any(gap.defined for each in findings.attributes for gap in each.measured.gaps.values()):
        return "There is only one group, so there is no gap to measure."
    differences = [
        f"The groups{by(findings, attribute)} differ, by more than noise, in {joined(clear)}."
        for attribute in findings.attributes
        if (clear := [rate.title for rate, gap in attribute.measured.gaps.items() if gap.low > 0])
    ]
    return " ".join(differences) or "No gap between the groups can be told from noise."


def audit_sentences(findings: Findings) -> Iterator[str]:
    for attribute in findings.attributes:
        yield from _gap_sentences(findings, attribute)
    gaps = [gap for each in findings.attributes for gap in each.measured.gaps.values()]
    defined = [gap for gap in gaps if gap.defined]
    if defined and not any(gap.low > 0 for gap in defined):
        largest = number(max(gap.high for gap in defined))
        yield f"That is no proof that the scores are fair: a gap may be as large as {largest}."


def _gap_sentences(findings: Findings, attribute: AttributeFindings) -> Iterator[str]:
    measured, label = attribute.measured, FIRST_INTERVAL
    for rate, gap in measured.gaps.items():
        if not gap.defined:
            continue
        text = (
            f"The gap in {rate.title}{by(findings, attribute)} is {with_interval(gap, label=label)}"
        )
        label = ""
        if gap.low == 0:
            yield f"{text}, which chance alone could give."
            continue
        rates = measured.rates[rate].value
        low, high = (
            f"{number(rates[group])} for {quoted(attribute.groups[group])}"
            + (" (few rows)" if measured.small(rate)[group] else "")
            for group in (int(np.nanargmin(rates)), int(np.nanargmax(rates)))
        )
        yield f"{text}: from {low} to {high}."
