"""What a wrapper does, told as pass marks on the scale of the user's own scores."""

import math
from collections.abc import Iterator, Sequence
from itertools import groupby

from alphafair.core.correction import logit
from alphafair.core.tree import Correction
from alphafair.model.wrapper import Wrapper
from alphafair.reports.audit.words import joined
from alphafair.reports.explain.row_arithmetic import worked_example
from alphafair.reports.explain.rules import (
    ALL_ROWS,
    deciding_score,
    leaf_rules,
    pass_mark,
    score_scale,
)
from alphafair.reports.markup import printable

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
    if any(rule.alpha < 0 for rule in rules):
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
