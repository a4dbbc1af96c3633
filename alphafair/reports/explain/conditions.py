"""A tree's tests in the user's own words: one at a time, or merged along a path."""

import math
from collections.abc import Iterable, Sequence
from itertools import accumulate

from alphafair.core.sample import MISSING
from alphafair.core.tree import Path, Question
from alphafair.data.dates import date_text
from alphafair.data.features import Feature
from alphafair.reports.markup import printable


def shortened(texts: Iterable[str], most: int) -> dict[str, str]:
    """Cut the middle out of texts over ``most`` letters long, but not what tells them apart."""
    alike: dict[str, list[str]] = {}
    for text in dict.fromkeys(texts):
        alike.setdefault(_cut(text, most), []).append(text)
    short = {}
    for cut, members in alike.items():
        if len(members) == 1:
            short[members[0]] = cut
            continue
        # From a little before the first difference to a little after the last.
        start = max(_shared_start(members) - 8, 0)
        end = max(_shared_start([text[::-1] for text in members]) - 8, 0)
        kept = most // 4
        for text in members:
            stop = max(len(text) - end, start)
            short[text] = (
                _cut(text[:start], kept, kept) + text[start:stop] + _cut(text[stop:], kept, 0)
            )
    return short


def _shared_start(texts: Sequence[str]) -> int:
    """How many letters all the texts begin with alike."""
    differing = (
        at for at, letters in enumerate(zip(*texts, strict=False)) if len(set(letters)) > 1
    )
    return next(differing, min(map(len, texts)))


def _cut(text: str, most: int, head: int | None = None) -> str:
    """Keep ``most`` letters, ``head`` of them from the start and the rest from the end."""
    head = most // 2 if head is None else head
    return text if len(text) <= most + 1 else f"{text[:head]}…{text[len(text) - most + head :]}"


def number_text(value: float) -> str:
    """Write a number in full, so that a row at a cut can be checked."""
    return repr(float(value) + 0.0).removesuffix(".0")


def score_text(score: float, score_range: tuple[float, float] | None) -> str:
    """Write a probability, and the score that it stands for where the file has its own scale."""
    if score_range is None:
        return f"{score:.6g}"
    low, high = score_range
    return f"{score:.6g} ({low + score * (high - low):g} in the file)"


def question_text(question: Question, features: Sequence[Feature], most: float = math.inf) -> str:
    """Word a test, so that whatever it does not name takes the no branch.

    A set's categories after the first ``most`` letters are only counted.
    """
    return _condition(features[question.feature], ((question, True),), most)


def conditions(path: Path, features: Sequence[Feature]) -> tuple[str, ...]:
    """Merge a path into one condition for each feature that it tests."""
    tested = dict.fromkeys(question.feature for question, _ in path)
    return tuple(
        _condition(features[index], tuple(step for step in path if step[0].feature == index))
        for index in tested
    )


def _condition(feature: Feature, path: Path, most: float = math.inf) -> str:
    name = printable(feature.name)
    takes_missing = all(question.takes_missing == answer for question, answer in path)
    if feature.categories is None:
        values = _interval(feature, name, path)
    else:
        values = _membership(feature.categories, name, path, most)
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


def _membership(categories: Sequence[str], name: str, path: Path, most: float) -> str | None:
    """Word which categories pass, or give None if none does."""
    required = [set(question.codes) for question, yes in path if yes]
    excluded = {code for question, yes in path if not yes for code in question.codes}
    codes = set.intersection(*required) - excluded if required else excluded
    labels = [printable(categories[code]) for code in codes - {MISSING}]
    labels.sort(key=lambda label: (len(label) if label.isdigit() else math.inf, label))
    if not labels:
        return None if required else f"{name} is not missing"
    if len(labels) == 1:
        return f"{name} {'=' if required else '≠'} {labels[0]}"
    quoted = [f'"{label}"' if "," in label else label for label in labels]
    shown = max(1, sum(length <= most for length in accumulate(len(each) + 2 for each in quoted)))
    rest = f" and {len(quoted) - shown:,} more" if shown < len(quoted) else ""
    return f"{name} is {'one' if required else 'none'} of {{{', '.join(quoted[:shown])}{rest}}}"
