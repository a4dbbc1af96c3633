"""The words that open the terminal's output, the page and the JSON, put together in one place."""

import math
from collections.abc import Iterator, Sequence
from itertools import groupby, islice
from typing import NamedTuple

from alphafair.core.correction import logit
from alphafair.core.tree import Correction
from alphafair.errors import Note
from alphafair.model.wrapper import Wrapper
from alphafair.reports.audit import audit_words, repair_words, story, tables
from alphafair.reports.audit.findings import Findings
from alphafair.reports.audit.repair_words import cautions
from alphafair.reports.audit.story import contrasts
from alphafair.reports.markup import joined, plural, printable, to_terminal, wrap
from alphafair.reports.wrapper.rules import (
    ALL_ROWS,
    deciding_score,
    leaf_rules,
    pass_mark,
    score_scale,
    score_text,
)
from alphafair.reports.wrapper.text import worked_example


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


def summarise(findings: Findings) -> Summary:
    repair, told = findings.repair, contrasts(findings)
    if repair is None:
        headline = audit_words.audit_headline(findings)
        notes = list(map(Note, audit_words.audit_sentences(findings)))
    else:
        write = repair_words.fit_headline if repair.folds else audit_words.check_headline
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
        "What changed": audit_words.drift_sentences(findings),
        "Who was worse off" if differ else "The groups": story.who_was_worse_off(findings, told),
        "Impact ratios": [] if repair else _main_impacts(findings),
        "What was done": _done(findings),
        "How it stands": story.how_it_stands(findings, told),
        "The price": [*story.who_pays(findings, told), *plain_prices] if applied else [],
        "By period": audit_words.period_sentences(findings),
    }
    shown = {title: texts for title, each in points.items() if (texts := list(each))}
    rest = [*prices, *audit_words.row_sentences(findings), *audit_words.check_sentences(findings)]
    said = {text for texts in shown.values() for text in texts}
    notes = [note for note in (*notes, *map(Note, rest)) if note.fact not in said]
    return Summary(headline, shown | {verdict: [headline]}, cautions(findings), notes)


def _main_impacts(findings: Findings) -> Iterator[str]:
    """Each attribute's first sentence, which is about the groups large enough to judge."""
    for attribute in findings.attributes:
        yield from islice(audit_words.impact_sentences(findings, attribute), 1)


def _done(findings: Findings) -> Iterator[str]:
    """Said once for the whole file, and not for each period of a check."""
    if not (repair := findings.repair) or not (repair.folds or findings.checked):
        return
    if repair.changed:
        yield from what_was_done(repair.wrapper, findings.adverse)
    elif findings.first.moved:
        yield "A repair was tried, and not kept."


def about_the_rows(findings: Findings) -> str:
    columns, wrapper = findings.columns, findings.wrapper
    groups = [
        f"{len(each.groups)} {plural('group', len(each.groups))}{findings.by(each)}"
        for each in findings.attributes
    ]
    dropped = f" ({findings.dropped:,} more dropped for blanks)" if findings.dropped else ""
    rows = plural("weighted row" if "weight" in columns else "row", findings.rows)
    sentences = [f"From {findings.source}: {findings.rows:,} {rows}{dropped} in {joined(groups)}."]
    if "decision" in columns:
        sentences.append(f"The column {columns['decision']} says who was {findings.selected}.")
    elif not (wrapper and wrapper.changed and wrapper.threshold == findings.threshold):
        # Otherwise the summary gives this threshold, as the old pass mark.
        threshold = score_text(findings.threshold, findings.score_range)
        sentences.append(f"People with a score above {threshold} are {findings.selected}.")
    sentences += [
        f"In the column {columns[role]}, these count as negative: {columns[f'negative {role}']}."
        for role in ("decision", "label")
        if f"negative {role}" in columns
    ]
    if blank := findings.first.without_outcome:
        sentences.append(f"Figures that need outcomes leave out the {blank:,} without one.")
    if findings.adverse:
        sentences.append("To be flagged is bad for the person.")
    if scale := columns.get("score range"):
        sentences.append(f"Mean scores are mapped from {scale} onto 0 to 1.")
    return " ".join([*sentences, audit_words.wrapper_sentence(findings)]).rstrip()


_MOST_GROUPS = 3
_MOST_COLUMNS = 3
_STAYS = "stays about the same"


def what_was_done(wrapper: Wrapper, adverse: bool) -> Iterator[str]:
    if not (example := worked_example(wrapper)):
        return
    name = "cut-off for being flagged" if adverse else "pass mark"
    old, rules = _mark_text(wrapper, wrapper.threshold), leaf_rules(wrapper)
    groups = [column.name for column in wrapper.grouping.columns]
    tested = [feature.name for feature in wrapper.features]
    people = "people predicted to have" if wrapper.proxy else "people with"
    moves = {
        group: _move(wrapper, [rule.correction for rule in members])
        for group, members in groupby(rules, lambda rule: rule.group)
    }
    stays = len(wrapper.trees) == 1 and set(moves.values()) == {_STAYS}
    if stays or not wrapper.fitted.constraints:
        yield "The repair rescales the scores."
    if stays:
        yield f"The {name} stays at about {old}."
    elif len(wrapper.trees) == 1 and 1 < len(moves) <= _MOST_GROUPS:
        yield f"The {name} was {old} for everybody."
        yield from (f"For {people} {group}, it {move}." for group, move in moves.items())
        if tested:
            yield f"A person's own mark depends on {_columns(tested)}."
    else:
        columns = _columns(groups + tested)
        yield f"The {name} was {old} for everybody."
        if len(wrapper.trees) == 1 and ALL_ROWS in moves:
            yield f"It {moves[ALL_ROWS]}, depending on {columns}."
        else:
            move = _move(wrapper, [example.correction])
            yield f"It now depends on {columns}. For example, for {example.who}, it {move}."
    constrained = [column.name for each in wrapper.attributes for column in each.columns]
    if constrained and not groups:
        yield f"The repair is blind: it neither reads nor predicts {_columns(constrained, 'or')}."
    if any(rule.correction.alpha < 0 for rule in rules):
        yield "Some rules reverse the scores, so that there a low score counts as a high one."


def decided(correction: Correction, wrapper: Wrapper) -> str:
    """The scores that get a positive decision under a rule, in words."""
    if (mark := pass_mark(correction, wrapper)) is None:
        return "no score" if _mark(correction, wrapper.threshold) else "any score"
    return f"a score {'above' if correction.alpha > 0 else 'below'} {mark}"


def _move(wrapper: Wrapper, corrections: Sequence[Correction]) -> str:
    """Words such as "falls to 0.34", to follow "it"."""
    marks = [_mark(each, wrapper.threshold) for each in corrections]
    old, low, high = (_mark_text(wrapper, x) for x in (wrapper.threshold, min(marks), max(marks)))
    if old == low == high:
        return _STAYS
    if old in (low, high):
        return f"stays, or {f'rises as far as {high}' if old == low else f'falls as far as {low}'}"
    if min(marks) < wrapper.threshold < max(marks):
        return f"is now between {low} and {high}"
    verb = "falls" if min(marks) < wrapper.threshold else "rises"
    return f"{verb} to {low}" if low == high else f"{verb} to between {low} and {high}"


def _mark(correction: Correction, threshold: float) -> float:
    """Where every score gets the same decision, the mark is at an end of the scale."""
    mark = deciding_score(correction, threshold)
    return float(correction.apply(0.0) <= logit(threshold)) if mark is None else mark


def _mark_text(wrapper: Wrapper, score: float) -> str:
    """With two digits of the threshold's distance from the nearer end of the scale."""
    low, high = score_scale(wrapper)
    distance = min(wrapper.threshold, 1 - wrapper.threshold) * (high - low)
    return f"{low + score * (high - low):z.{max(1 - math.floor(math.log10(distance)), 0)}f}"


def _columns(names: Sequence[str], word: str = "and") -> str:
    shown = list(map(printable, dict.fromkeys(names))) or ["the score"]
    if len(shown) > _MOST_COLUMNS + 1:
        shown[_MOST_COLUMNS:] = [f"{len(shown) - _MOST_COLUMNS} other columns"]
    return joined(shown, word)


def findings_text(findings: Findings, verbose: bool) -> str:
    """The summary, and the tables that do not repeat it. The page has the rest."""
    summary = summarise(findings)
    width = max(map(len, summary.points)) + 2
    points = [
        wrap(text, ("" if index else f"{title}:").ljust(width))
        for title, texts in summary.points.items()
        for index, text in enumerate(texts)
    ]
    rest = [*(f"Caution: {text}" for text in summary.cautions), *map(str, summary.notes)]
    shown = [*tables.gap_tables(findings), *tables.period_tables(findings)]
    if findings.first.moved:
        shown += tables.rate_tables(findings)
    else:
        shown += tables.group_tables(findings)
    if findings.repair is None:
        shown += tables.overall_tables(findings)
    blocks = [
        wrap(about_the_rows(findings)),
        "\n".join(points),
        "\n".join(wrap(text, "- ") for text in rest),
        *map(to_terminal, shown),
    ]
    return "\n\n".join(filter(None, blocks))
