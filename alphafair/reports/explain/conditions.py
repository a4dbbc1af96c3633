"""A tree's tests in the user's own words: one at a time, or merged along a path."""

import math
from collections.abc import Sequence

from alphafair.core.sample import MISSING
from alphafair.core.tree import Path, Question
from alphafair.data.date_numbers import date_text
from alphafair.data.features import Feature


def printable(text: str) -> str:
    """Spell out line breaks and terminal codes, which a user's names and values may hold."""
    return "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in text)


def number_text(value: float) -> str:
    """Write a number in full, so that a row at a cut can be checked."""
    return repr(float(value) + 0.0).removesuffix(".0")


def score_text(score: float, score_range: tuple[float, float] | None, digits: int = 6) -> str:
    """Write a probability, and the score that it stands for where the file has its own scale."""
    if score_range is None:
        return f"{score:.{digits}g}"
    low, high = score_range
    return f"{score:.{digits}g} ({low + score * (high - low):g} in the file)"


def question_text(question: Question, features: Sequence[Feature]) -> str:
    """Word a test, so that whatever it does not name takes the no branch."""
    return _condition(features[question.feature], ((question, True),))


def conditions(path: Path, features: Sequence[Feature]) -> tuple[str, ...]:
    """Merge a path into one condition for each feature that it tests."""
    tested = dict.fromkeys(question.feature for question, _ in path)
    return tuple(
        _condition(features[index], tuple(step for step in path if step[0].feature == index))
        for index in tested
    )


def _condition(feature: Feature, path: Path) -> str:
    name = printable(feature.name)
    takes_missing = all(
        (MISSING in question.codes or question.missing_yes) == answer for question, answer in path
    )
    values = (_interval if feature.categories is None else _membership)(feature, name, path)
    if values is None:
        return f"{name} is missing" if takes_missing else f"{name} cannot have any value"
    return f"{values} (or is missing)" if takes_missing else values


def _interval(feature: Feature, name: str, path: Path) -> str | None:
    """Word which numbers pass, or give None if none does."""
    low = max((question.cut for question, yes in path if yes), default=-math.inf)
    high = min((question.cut for question, yes in path if not yes), default=math.inf)
    if low >= high:
        return None
    write = date_text if feature.date else number_text
    if high == math.inf:
        return f"{name} is not missing" if low == -math.inf else f"{name} > {write(low)}"
    if low == -math.inf:
        return f"{name} ≤ {write(high)}"
    return f"{write(low)} < {name} ≤ {write(high)}"


def _membership(feature: Feature, name: str, path: Path) -> str | None:
    """Word which categories pass, or give None if none does."""
    required = [set(question.codes) for question, yes in path if yes]
    excluded = {code for question, yes in path if not yes for code in question.codes}
    codes = set.intersection(*required) - excluded if required else excluded
    labels = sorted(printable((feature.categories or ())[code]) for code in codes - {MISSING})
    if not labels:
        return None if required else f"{name} is not missing"
    if len(labels) == 1:
        return f"{name} {'=' if required else '≠'} {labels[0]}"
    quoted = [f'"{label}"' if "," in label else label for label in labels]
    return f"{name} is {'one' if required else 'none'} of {{{', '.join(quoted)}}}"
