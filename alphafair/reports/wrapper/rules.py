"""A wrapper as a list of rules, one for each leaf, in the user's own column names and values."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import ROUND_CEILING, ROUND_FLOOR, Decimal
from itertools import accumulate

import numpy as np

from alphafair.arrays import Floats
from alphafair.core.correction import logit, sigmoid
from alphafair.core.sample import MISSING
from alphafair.core.tree import Correction, Path, Question, Tree
from alphafair.data.features import Feature
from alphafair.data.notation import date_text
from alphafair.model.wrapper import Wrapper
from alphafair.reports.markup import printable, quoted

# What a leaf can do to scores, and what that means.
EFFECTS = {
    "sharpens": "α > 1",
    "dampens": "0 ≤ α < 1",
    "reverses": "α < 0",
    "shifts": "α = 1, with an offset",
    "clips": "α = 1",
    "unchanged": "α = 1",
}
_BRANCH_NOTE = (
    "A missing value meets only the conditions that say so. A category that was not seen in "
    'fitting meets every "is not", "is none of", "anything else" and "new", and no other.'
)
# Any other category is quoted, since it could be read as part of the sentence round it.
_PLAIN_WORD = re.compile(r"(?!missing$|not$)[^\s,]+")
ALL_ROWS = "all rows"
# Multiplying the odds by more than this takes a score of 0.5 beyond 0.83.
LARGE_ODDS_FACTOR = 5
MOVED_FAR = (
    f"the odds at the threshold change more than {LARGE_ODDS_FACTOR}-fold, "
    f"or α is below {1 / LARGE_ODDS_FACTOR:g}"
)


@dataclass(frozen=True)
class Rule:
    """A leaf: the rows that reach it, and what happens to their scores.

    Attributes
    ----------
    tree
        The tree's place in the chain, from 1.
    group
        The group's name, or `ALL_ROWS` in a tree with one root.
    conditions
        All of them hold. With none, the rule covers the whole group.
    rows
        The fitting rows that reached it, or 0 where that is unknown, as in a composed wrapper.
    """

    tree: int
    leaf: int
    group: str
    conditions: tuple[str, ...]
    rows: int
    correction: Correction

    @property
    def effect(self) -> str:
        """One of `EFFECTS`."""
        return effect_of(self.correction)

    @property
    def words(self) -> str:
        return " and ".join(self.conditions)


def effect_of(correction: Correction) -> str:
    """Name what a correction does, by one of `EFFECTS`."""
    if not math.isclose(alpha := correction.alpha, 1):
        return "sharpens" if alpha > 1 else "dampens" if alpha >= 0 else "reverses"
    return "shifts" if correction.offset else "clips" if correction.clipped else "unchanged"


def root_names(wrapper: Wrapper, tree: Tree) -> dict[int, str]:
    """Name the rows that start at each of a tree's roots."""
    names = wrapper.grouping.names
    shared = len(tree.roots) < len(names)
    return dict(zip(tree.roots.tolist(), [ALL_ROWS] if shared else names, strict=True))


def leaf_rules(wrapper: Wrapper) -> list[Rule]:
    """List the leaves tree by tree and group by group, in the order in which they are drawn."""
    return [
        Rule(
            number,
            leaf,
            printable(group),
            conditions(path, wrapper.features),
            int(tree.rows[leaf]),
            tree.correction(leaf),
        )
        for number, tree in enumerate(wrapper.trees, 1)
        for root, group in root_names(wrapper, tree).items()
        for leaf, path in tree.paths(root)
    ]


def proxy_rules(wrapper: Wrapper) -> list[tuple[str, str]]:
    """List each predicted group with a condition that leads to it; nothing without a proxy."""
    if (proxy := wrapper.proxy) is None:
        return []
    found = [
        (int(proxy.group_of_node[leaf]), " and ".join(conditions(path, proxy.features)))
        for leaf, path in proxy.tree.paths(proxy.tree.root(0))
    ]
    names = wrapper.grouping.names
    return [(printable(names[group]), when or "every row") for group, when in sorted(found)]


def score_scale(wrapper: Wrapper) -> tuple[float, float]:
    """The scores in the user's file that stand for 0 and 1."""
    return (wrapper.columns and wrapper.columns.score_range) or (0.0, 1.0)


def in_file(score: float, wrapper: Wrapper) -> float:
    low, high = score_scale(wrapper)
    return low + score * (high - low)


def mark_decimals(wrapper: Wrapper, digits: int) -> int:
    """Those that show ``digits`` of the threshold's distance from the nearer end of the scale."""
    low, high = score_scale(wrapper)
    distance = min(wrapper.threshold, 1 - wrapper.threshold) * (high - low)
    return max(digits - 1 - math.floor(math.log10(distance)), 0)


def on_scale(scores: Floats, scale: tuple[float, float]) -> Floats:
    """Scores from 0 to 1 on the file's scale, rounded so that an unchanged 612 is again 612."""
    low, high = scale
    if scale == (0, 1):
        return scores
    return np.round(low + scores * (high - low), scale_digits(scale))


def scale_digits(scale: tuple[float, float]) -> int:
    """The decimals that leave 13 digits in all."""
    return 13 - math.ceil(math.log10(max(map(abs, scale))))


def deciding_score(correction: Correction, threshold: float) -> float | None:
    """The score from 0 to 1 at which the decision changes, or None if it never does."""
    needed = float(logit(threshold))
    bottom, top = sorted(map(correction.apply, (-math.inf, math.inf)))
    if top <= needed or bottom > needed:
        return None
    return float(sigmoid((needed - correction.offset) / correction.alpha))


def constant_decision(correction: Correction, threshold: float) -> int:
    """The decision that every score gets, where there is no `deciding_score`."""
    return int(correction.apply(0.0) > logit(threshold))


def mark_or_end(correction: Correction, threshold: float) -> float:
    """The `deciding_score`. Where all scores get one decision, it is at an end of the scale."""
    mark = deciding_score(correction, threshold)
    return 1.0 - constant_decision(correction, threshold) if mark is None else mark


def pass_mark(correction: Correction, wrapper: Wrapper) -> str | None:
    """Write the score at which the decision changes, on the scale of the user's file.

    It is rounded away from the scores that get a positive decision, so that a score with no more
    digits than it has is on the right side of it. None means that all get the same decision.
    """
    if (score := deciding_score(correction, wrapper.threshold)) is None:
        return None
    low, high = score_scale(wrapper)
    step = Decimal(1).scaleb(Decimal(f"{score * (high - low):.12g}").adjusted() - 3)
    mark = Decimal(f"{in_file(score, wrapper):.12g}")
    rounding = ROUND_FLOOR if correction.alpha > 0 else ROUND_CEILING
    return number_text(float((mark / step).to_integral_value(rounding) * step))


def passing_scores(correction: Correction, wrapper: Wrapper) -> str:
    """Which of the user's own scores get a positive decision after this correction."""
    if (mark := pass_mark(correction, wrapper)) is None:
        return "any score" if constant_decision(correction, wrapper.threshold) else "no score"
    return f"a score {'above' if correction.alpha > 0 else 'below'} {mark}"


def shift(correction: Correction, wrapper: Wrapper) -> float:
    """What a correction adds to the logit of a score at the threshold."""
    start = float(logit(wrapper.threshold))
    return correction.apply(start) - start


def moves_far(correction: Correction, wrapper: Wrapper) -> bool:
    """Whether a correction that closes a gap shifts or flattens the scores by much."""
    far = abs(shift(correction, wrapper)) > math.log(LARGE_ODDS_FACTOR)
    return (far or correction.alpha < 1 / LARGE_ODDS_FACTOR) and bool(wrapper.fitted.constraints)


def ranking_note(wrapper: Wrapper) -> str | None:
    """Name the rules that move scores so far that the fair score is no probability."""
    chain = len(wrapper.trees) > 1
    names = [
        f"line {leaf} of tree {number}" if chain else f"line {leaf}"
        for number, tree in enumerate(wrapper.trees, 1)
        if not (tree.cap and max(-tree.cap.low, tree.cap.high) <= math.log(LARGE_ODDS_FACTOR))
        for leaf in tree.leaves.tolist()
        if moves_far(tree.correction(leaf), wrapper)
    ]
    if not names:
        return None
    rest = f" and {len(names) - 6:,} more" if len(names) > 6 else ""
    return (
        f"In {', '.join(names[:6])}{rest} of the rules, {MOVED_FAR}. Use the fair score there to "
        "rank and to decide, and do not read it as a probability."
    )


def reading_notes(wrapper: Wrapper) -> list[str]:
    """What follows the rules, wherever they are shown."""
    notes = [_BRANCH_NOTE if wrapper.feature_columns else None, ranking_note(wrapper)]
    return [note for note in notes if note]


def number_text(value: float) -> str:
    """Write a number in full, so that a row at a cut can be checked."""
    return repr(float(value) + 0.0).removesuffix(".0")


def count_text(rows: int) -> str:
    """A node's fitting rows, where 0 means that they are not known."""
    return f"{rows:,}" if rows else "–"


def question_text(question: Question, features: Sequence[Feature], most: float = math.inf) -> str:
    """Word a test, so that whatever it does not name takes the no branch.

    A set's categories after the first ``most`` letters are only counted.
    """
    return _condition(features[question.feature], ((question, True),), most)


def conditions(path: Path, features: Sequence[Feature]) -> tuple[str, ...]:
    """Merge a path into one condition for each feature that it tests.

    They have no symbols, so that anybody can read them, and any encoding can hold them.
    """
    steps: dict[int, Path] = {}
    for step in path:
        steps[step[0].feature] = (*steps.get(step[0].feature, ()), step)
    return tuple(_condition(features[index], own) for index, own in steps.items())


def _condition(feature: Feature, path: Path, most: float = math.inf) -> str:
    # A spreadsheet would run a cell that starts with a name such as =A1 as a formula.
    name = printable(feature.name) if feature.name[:1].isalnum() else quoted(feature.name)
    takes_missing = all(question.takes_missing == answer for question, answer in path)
    if feature.categories is None:
        values = _interval(feature, name, path)
    elif _takes_the_rest(feature, path):
        rest = Question(0, codes=tuple(range(len(feature.others))))
        values = _membership(feature.others, name, ((rest, True),), most)
        return f"{values} (or is {'missing, ' if takes_missing else ''}rare or new)"
    else:
        values = _membership(feature.categories, name, path, most)
    if values is None:
        return f"{name} is missing" if takes_missing else f"{name} cannot have any value"
    return f"{values} (or is missing)" if takes_missing else values


def _takes_the_rest(feature: Feature, path: Path) -> bool:
    """Whether a path rules out several categories, which are all that the rules name."""
    excluded = {code for question, _ in path for code in question.codes} - {MISSING}
    every = len(excluded) == len(feature.categories or ()) > 1
    return every and bool(feature.others) and not any(yes for _, yes in path)


def _interval(feature: Feature, name: str, path: Path) -> str | None:
    """Word which numbers pass, or give None if none does."""
    low = max((question.cut for question, yes in path if yes), default=-math.inf)
    high = min((question.cut for question, yes in path if not yes), default=math.inf)
    if low >= high:
        return None
    if (low, high) == (-math.inf, math.inf):
        return f"{name} is not missing"
    write = date_text if feature.date else number_text
    words = ("after", "no later than") if feature.date else ("above", "at most")
    ends = [
        f"{word} {write(end)}"
        for word, end in zip(words, (low, high), strict=True)
        if math.isfinite(end)
    ]
    return f"{name} is {' and '.join(ends)}"


def _membership(categories: Sequence[str], name: str, path: Path, most: float) -> str | None:
    """Word which categories pass, or give None if none does."""
    required = [set(question.codes) for question, yes in path if yes]
    excluded = {code for question, yes in path if not yes for code in question.codes}
    codes = set.intersection(*required) - excluded if required else excluded
    labels = [printable(categories[code]) for code in codes - {MISSING}]
    labels.sort(key=lambda label: (len(label) if label.isdigit() else math.inf, label))
    if not labels:
        return None if required else f"{name} is not missing"
    items = [label if _PLAIN_WORD.fullmatch(label) else f'"{label}"' for label in labels]
    if len(items) == 1:
        return f"{name} {'is' if required else 'is not'} {items[0]}"
    shown = max(1, sum(length <= most for length in accumulate(len(each) + 2 for each in items)))
    rest = f" and {len(items) - shown:,} more" if shown < len(items) else ""
    return f"{name} is {'one' if required else 'none'} of {{{', '.join(items[:shown])}{rest}}}"
