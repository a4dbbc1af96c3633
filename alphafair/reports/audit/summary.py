"""The words that open the terminal's output, the page and the JSON, put together in one place."""

from typing import NamedTuple

from alphafair.reports.audit.audit_words import audit_headline, audit_sentences, row_sentences
from alphafair.reports.audit.cautions import cautions
from alphafair.reports.audit.check_words import (
    check_headline,
    check_sentences,
    drift_sentences,
    period_sentences,
    wrapper_sentence,
)
from alphafair.reports.audit.repair_words import fit_headline, price_sentences, repair_sentences
from alphafair.reports.audit.words import by, joined
from alphafair.reports.explain.conditions import score_text
from alphafair.statistics.findings import Findings


class Opening(NamedTuple):
    headline: str
    cautions: list[str]
    sentences: list[str]


def opening(findings: Findings) -> Opening:
    repair = findings.repair
    notes = [*period_sentences(findings), *row_sentences(findings), *check_sentences(findings)]
    if repair is None:
        return Opening(audit_headline(findings), [], [*audit_sentences(findings), *notes])
    headline = (fit_headline if repair.folds else check_headline)(findings, repair)
    return Opening(
        headline,
        [*drift_sentences(findings), *cautions(findings)],
        [*price_sentences(findings), *repair_sentences(findings, repair), *notes],
    )


def about_the_rows(findings: Findings) -> str:
    columns = findings.columns
    groups = [
        f"{len(each.groups)} group{'s' * (len(each.groups) > 1)}{by(findings, each)}"
        for each in findings.attributes
    ]
    dropped = f" ({findings.dropped:,} more dropped for blanks)" if findings.dropped else ""
    scale = columns.get("score range")
    threshold = score_text(findings.threshold, findings.score_range)
    decided = f"A score above {threshold} is a positive decision."
    if "decision" in columns:
        decided = f"The decisions are those in {columns['decision']}."
    return (
        f"{findings.source}: {findings.rows:,} {'weighted ' * ('weight' in columns)}"
        f"row{'s' * (findings.rows > 1)}{dropped} in {joined(groups)}. "
        + (f"Scores are mapped from {scale} onto 0 to 1. " if scale else "")
        + f"{decided} {wrapper_sentence(findings)}".strip()
    )
