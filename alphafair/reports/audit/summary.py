"""The one list of sentences that the terminal, the page and the JSON all show."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, groupby
from typing import NamedTuple

from alphafair.core.tree import Correction
from alphafair.errors import Note
from alphafair.model.wrapper import Wrapper
from alphafair.reports.audit import audit_words, repair_words, story, tables, verdict_words
from alphafair.reports.audit.adjusted_words import like_with_like
from alphafair.reports.audit.chance_words import estimator_sentences
from alphafair.reports.audit.findings import Findings
from alphafair.reports.audit.repair_words import cautions
from alphafair.reports.audit.story import contrasts
from alphafair.reports.markup import joined, plural, quoted, to_terminal, wrap
from alphafair.reports.wrapper import card
from alphafair.reports.wrapper.rules import (
    ALL_ROWS,
    in_file,
    leaf_rules,
    mark_decimals,
    mark_or_end,
)
from alphafair.reports.wrapper.text import worked_example

CAUTIONS = "Cautions"
_SCREEN_LINES = 28
_MOST_CONTRASTS = 2
# These points give way, in this order, where the terminal's screen is too short for all.
_SWAPPED, _STANDS = _GIVE_WAY = "Who was swapped", "How it stands"


class Summary(NamedTuple):
    """``points`` are the first screen, each under its title. The headline is the first of them.

    ``notes`` follow as far as there is room, and ``details`` are for a statistician.
    """

    points: dict[str, list[Note]]
    notes: list[Note]
    details: list[Note]

    @property
    def sentences(self) -> list[str]:
        return [str(note) for note in chain(*self.points.values(), self.notes, self.details)]


def summarise(findings: Findings) -> Summary:
    repair, told = findings.repair, contrasts(findings)
    # A repair has more to say, so it gives a second comparison only of the same two groups.
    simple = not repair or sum(len(each.groups) for each in findings.attributes) == 2
    simple &= not findings.thresholds
    main = told[: _MOST_CONTRASTS if simple else 1]
    # Within strata, the crude comparison can point the other way, so it goes to the details.
    main = [] if findings.within else main
    differ = any(each.clear is not False for each in told)
    applied = repair and repair.changed and findings.first.moved
    price = [*story.who_pays(findings), repair_words.price_sentence(findings)] if repair else []
    verdict = [verdict_words.headline(findings), *verdict_words.further_verdicts(findings)]
    points: dict[str, Iterable[str | Note]] = {
        "Verdict" if findings.verdict else "Finding": verdict,
        CAUTIONS: [*cautions(findings), *([repair_words.LEGAL] if applied else [])],
        "By threshold": audit_words.threshold_sentences(findings),
        "Like with like": like_with_like(findings),
        "What changed": audit_words.what_changed(findings),
        "Who was worse off" if differ else "The groups": story.who_was_worse_off(findings, main),
        "Four fifths": [] if repair else audit_words.impact_sentences(findings),
        "Estimates": estimator_sentences(findings),
        "What was done": _done(findings),
        _STANDS: story.how_it_stands(findings, main),
        "The price": price if applied and findings.decides else [],
        _SWAPPED: story.who_was_swapped(findings) if applied and findings.decides else [],
        "By period": chain(
            audit_words.period_sentences(findings), story.worst_period(findings, told)
        ),
    }
    shown = {title: notes for title, each in points.items() if (notes := _notes(each))}
    rest = (
        repair_words.repair_notes(findings, repair) if repair else audit_words.audit_notes(findings)
    )
    further = told[len(main) :]
    details = [
        *story.who_was_worse_off(findings, further),
        *story.how_it_stands(findings, further),
        *audit_words.drift_sentences(findings),
        *(
            [*price, *repair_words.cost_sentences(findings, repair)]
            if repair and findings.decides
            else []
        ),
    ]
    said = set(chain(*shown.values()))
    notes = _notes(chain(rest, audit_words.row_sentences(findings)))
    return Summary(shown, notes, [note for note in _notes(details) if note not in said])


def _notes(texts: Iterable[str | Note]) -> list[Note]:
    return [each if isinstance(each, Note) else Note(each) for each in texts]


def _done(findings: Findings) -> Iterator[str | Note]:
    """Said once for the whole file, and not for each period of a check."""
    if not (repair := findings.repair) or not (repair.folds or findings.checked):
        return
    wrapper = repair.wrapper
    if not repair.changed:
        yield repair_words.unchanged_note(findings, repair)
        return
    if findings.decides:
        yield from what_was_done(wrapper, findings.adverse)
    else:
        yield f"The repair rescales the scores, by {_columns(wrapper.required_columns)}."
    if not wrapper.grouping.columns and any(each.columns for each in wrapper.attributes):
        yield repair_words.blind_sentence(findings, repair)


def about_the_rows(findings: Findings) -> str:
    columns, wrapper = findings.columns, findings.wrapper
    groups = [
        f"{len(each.groups)} {plural('group', len(each.groups))}{findings.by(each)}"
        for each in findings.attributes
    ]
    dropped = f" ({findings.dropped:,} more dropped for blanks)" if findings.dropped else ""
    rows = plural("weighted row" if "weight" in columns else "row", findings.rows)
    rows = "people" if "count" in columns else rows
    sentences = [f"From {findings.source}: {findings.rows:,} {rows}{dropped} in {joined(groups)}."]
    if "decision" in columns:
        sentences.append(
            f"The column {quoted(columns['decision'])} says who was {findings.selected}."
        )
    elif not findings.decides:
        sentences.append("No threshold was given.")
    elif not (wrapper and wrapper.changed and wrapper.threshold == findings.threshold):
        # Otherwise the summary gives this threshold, as the old pass mark.
        threshold = f"{findings.in_file(findings.threshold):g}"
        given = "No threshold was given, so people" if findings.by_median else "People"
        sentences.append(f"{given} with a score above {threshold} are {findings.selected}.")
    sentences += [
        f"In the column {quoted(columns[role])}, these count as negative: "
        f"{joined(list(map(quoted, values)))}."
        for role, values in findings.negatives
    ]
    if blank := findings.first.without_outcome:
        sentences.append(f"Figures that need outcomes leave out the {blank:,} without one.")
    if findings.adverse:
        sentences.append("To be flagged is bad for the person.")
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
        elif worth := [*card.offsets_sentences(wrapper), *card.bound_sentences(wrapper)]:
            yield from (f"It now depends on {columns}.", *worth)
        else:
            move = _move(wrapper, [example.correction])
            yield f"It now depends on {columns}. For example, for {example.who}, it {move}."
    if wrapper.fitted.constraints:
        yield from card.harshest_sentences(wrapper)
    if any(rule.correction.alpha < 0 for rule in rules):
        yield "Some rules reverse the scores, so that there a low score counts as a high one."


def _move(wrapper: Wrapper, corrections: Sequence[Correction]) -> str:
    """Words such as "falls to 0.34", to follow "it"."""
    marks = [mark_or_end(each, wrapper.threshold) for each in corrections]
    old, low, high = (_mark_text(wrapper, x) for x in (wrapper.threshold, min(marks), max(marks)))
    if old == low == high:
        return _STAYS
    if old in (low, high):
        return f"stays, or {f'rises as far as {high}' if old == low else f'falls as far as {low}'}"
    if min(marks) < wrapper.threshold < max(marks):
        return f"is now between {low} and {high}"
    verb = "falls" if min(marks) < wrapper.threshold else "rises"
    return f"{verb} to {low}" if low == high else f"{verb} to between {low} and {high}"


def _mark_text(wrapper: Wrapper, score: float) -> str:
    return f"{in_file(score, wrapper):z.{mark_decimals(wrapper, 2)}f}"


def _columns(names: Sequence[str]) -> str:
    shown = list(map(quoted, dict.fromkeys(names))) or ["the score"]
    if len(shown) > _MOST_COLUMNS + 1:
        shown[_MOST_COLUMNS:] = [f"{len(shown) - _MOST_COLUMNS} other columns"]
    return joined(shown)


def findings_text(findings: Findings, verbose: bool) -> str:
    """The first screen, and then all the rest, or whatever of it fits on that screen."""
    summary = summarise(findings)
    points = dict(summary.points)
    for title in () if verbose else _GIVE_WAY:
        if len(first_screen(findings, points).splitlines()) >= _SCREEN_LINES:
            points.pop(title, None)
    text = first_screen(findings, points)
    notes = summary.notes + summary.details if verbose else summary.notes
    appendix = tables.appendix(findings)
    shown = appendix["thresholds"][:1] + appendix["periods"] + appendix["adjusted"][:1]
    shown += appendix["groups"][: 0 if findings.repair else 1]
    if verbose:
        shown = [table for section in appendix.values() for table in section]
    bullets = [wrap(str(note), "- ") for note in notes]
    # A fit's first note, such as a limit out of reach, is shown even where there is no room.
    always = bullets[:1] if findings.repair and findings.repair.notes else []
    for block in bullets + [f"\n{to_terminal(table)}" for table in shown]:
        fits = len(f"{text}\n{block}".splitlines()) < _SCREEN_LINES
        text += f"\n{block}" if verbose or fits or block in always else ""
    text = text.replace("\n\n\n", "\n\n").rstrip()
    left = sum(each not in text for each in bullets)
    rest = f"{left} more {plural('note', left)} and " if left else ""
    return text if verbose else f"{text}\n\nAdd --verbose for {rest}all the figures."


def first_screen(findings: Findings, points: dict[str, list[Note]]) -> str:
    """Each point is one paragraph, but each caution begins a line."""
    width, lines = max(map(len, points)) + 2, [wrap(about_the_rows(findings)), ""]
    for title, notes in points.items():
        texts = list(map(str, notes))
        for index, text in enumerate(texts if title == CAUTIONS else [" ".join(texts)]):
            lines.append(wrap(text, ("" if index else f"{title}:").ljust(width)))
    return "\n".join([*lines, ""])
