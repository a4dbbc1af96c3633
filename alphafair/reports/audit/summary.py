"""The words that open the terminal's output, the page and the JSON, put together in one place."""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from alphafair.errors import Note
from alphafair.model.wrapper import Wrapper
from alphafair.reports.audit import audit_words, check_words, repair_words, story
from alphafair.reports.audit.cautions import cautions
from alphafair.reports.audit.contrasts import contrasts
from alphafair.reports.audit.pass_marks import what_was_done
from alphafair.reports.audit.words import by, joined, plural, selected
from alphafair.reports.explain.conditions import score_text
from alphafair.statistics.findings import Findings


class Summary(NamedTuple):
    """``points`` has the headline and the story in the order of reading, each under its title."""

    headline: str
    points: dict[str, list[str]]
    cautions: list[Note]
    notes: list[Note]

    @property
    def sentences(self) -> list[str]:
        """All of it, with the headline and the cautions first."""
        told = (text for texts in self.points.values() for text in texts if text != self.headline)
        return [self.headline, *map(str, self.cautions), *told, *map(str, self.notes)]


def summarise(findings: Findings, wrapper: Wrapper | None) -> Summary:
    repair, told = findings.repair, contrasts(findings)
    if repair is None:
        headline = audit_words.audit_headline(findings)
        notes = list(map(Note, audit_words.audit_sentences(findings)))
    else:
        write = repair_words.fit_headline if repair.folds else check_words.check_headline
        headline, notes = write(findings, repair), list(repair_words.repair_notes(findings, repair))
    differ = any(each.clear is not False for each in told)
    applied = repair and repair.changed and findings.first.moved
    prices = list(repair_words.price_sentences(findings))
    # The share selected, and that of wrong decisions. The cost and the AUC are for specialists.
    plain_prices = prices[: 2 if "error" in findings.first else 1]
    judged = findings.limits or (repair and not repair.folds)
    verdict = "Verdict" if repair or findings.limits else "Finding"
    points = {
        # Whoever reads a check, or an audit against limits, wants to know first if it passed.
        verdict: [headline] if judged or audit_words.same_decision(findings) else [],
        "What changed": check_words.drift_sentences(findings),
        "Who was worse off" if differ else "The groups": story.who_was_worse_off(findings, told),
        "Impact ratios": [] if repair else _main_impacts(findings),
        "What was done": _done(findings, wrapper),
        "How it stands": story.how_it_stands(findings, told),
        "The price": [*story.who_pays(findings, told), *plain_prices] if applied else [],
        "By period": check_words.period_sentences(findings),
    }
    shown = {title: texts for title, each in points.items() if (texts := list(each))}
    rest = [*prices, *audit_words.row_sentences(findings), *check_words.check_sentences(findings)]
    said = {text for texts in shown.values() for text in texts}
    notes = [note for note in (*notes, *map(Note, rest)) if note.fact not in said]
    return Summary(headline, shown | {verdict: [headline]}, cautions(findings), notes)


def _main_impacts(findings: Findings) -> Iterator[str]:
    """Each attribute's first sentence, which is about the groups large enough to judge."""
    for attribute in findings.attributes:
        yield from islice(audit_words.impact_sentences(findings, attribute), 1)


def _done(findings: Findings, wrapper: Wrapper | None) -> Iterator[str]:
    if wrapper and wrapper.changed:
        yield from what_was_done(wrapper, findings.adverse)
    elif findings.first.moved and findings.repair and not findings.repair.changed:
        yield "A repair was tried, and not kept."


def about_the_rows(findings: Findings, wrapper: Wrapper | None) -> str:
    columns = findings.columns
    groups = [
        f"{len(each.groups)} {plural('group', len(each.groups))}{by(findings, each)}"
        for each in findings.attributes
    ]
    dropped = f" ({findings.dropped:,} more dropped for blanks)" if findings.dropped else ""
    rows = plural("weighted row" if "weight" in columns else "row", findings.rows)
    sentences = [f"From {findings.source}: {findings.rows:,} {rows}{dropped} in {joined(groups)}."]
    if "decision" in columns:
        sentences.append(f"The column {columns['decision']} says who was {selected(findings)}.")
    elif not (wrapper and wrapper.changed and wrapper.threshold == findings.threshold):
        # Otherwise the summary gives this threshold, as the old pass mark.
        threshold = score_text(findings.threshold, findings.score_range)
        sentences.append(f"People with a score above {threshold} are {selected(findings)}.")
    if findings.adverse:
        sentences.append("To be flagged is bad for the person.")
    if scale := columns.get("score range"):
        sentences.append(f"Mean scores are mapped from {scale} onto 0 to 1.")
    return " ".join([*sentences, check_words.wrapper_sentence(findings)]).rstrip()
