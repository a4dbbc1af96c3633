"""A tree's tests in the user's own words: one at a time, or merged along a path."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from alphafair.core.sample import MISSING
from alphafair.core.tree import Tree
from alphafair.data.date_numbers import date_text
from alphafair.data.features import Feature

# Each node that was tested on the way to a leaf, and whether the answer was yes.
Path = tuple[tuple[int, bool], ...]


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


@dataclass(frozen=True)
class NamedTree:
    """A tree with the features that it tests."""

    tree: Tree
    features: Sequence[Feature]

    def paths(self, root: int) -> Iterator[tuple[int, Path]]:
        """Give each leaf below ``root`` with its path, the yes side first."""
        waiting: list[tuple[int, Path]] = [(root, ())]
        while waiting:
            node, path = waiting.pop()
            if self.tree.feature[node] < 0:
                yield node, path
            else:
                waiting.append((int(self.tree.no[node]), (*path, (node, False))))
                waiting.append((int(self.tree.yes[node]), (*path, (node, True))))

    def feature_at(self, node: int) -> Feature:
        return self.features[int(self.tree.feature[node])]

    def value_text(self, feature: Feature, value: float) -> str:
        dated = feature.date and math.isfinite(value)
        return date_text(value) if dated else number_text(value)

    def test(self, node: int) -> str:
        """Word a node's test, so that whatever it does not name takes the no branch."""
        return self.conditions(((node, True),))[0]

    def conditions(self, path: Path) -> tuple[str, ...]:
        """Merge a path into one condition for each feature."""
        by_feature: dict[Feature, list[tuple[int, bool]]] = {}
        for step in path:
            by_feature.setdefault(self.feature_at(step[0]), []).append(step)
        return tuple(self._condition(feature, steps) for feature, steps in by_feature.items())

    def _condition(self, feature: Feature, steps: list[tuple[int, bool]]) -> str:
        name = printable(feature.name)
        takes_missing = all(self._missing_answer(node) == yes for node, yes in steps)
        passed = [float(self.tree.cut[node]) for node, yes in steps if yes]
        failed = [float(self.tree.cut[node]) for node, yes in steps if not yes]
        if feature.categories is None:
            low, high = max(passed, default=-math.inf), min(failed, default=math.inf)
            values = self._interval(feature, low, high) if low < high else None
        else:
            values = _membership(feature.categories, name, passed, failed)
        if values is None:
            return f"{name} is missing" if takes_missing else f"{name} cannot have any value"
        return f"{values} (or is missing)" if takes_missing else values

    def _missing_answer(self, node: int) -> bool:
        question = self.tree.question(node)
        return question.cut == MISSING if question.categorical else question.missing_yes

    def _interval(self, feature: Feature, low: float, high: float) -> str:
        name = printable(feature.name)
        above, up_to = self.value_text(feature, low), self.value_text(feature, high)
        if high == math.inf:
            return f"{name} is not missing" if low == -math.inf else f"{name} > {above}"
        return f"{name} ≤ {up_to}" if low == -math.inf else f"{above} < {name} ≤ {up_to}"


def _membership(
    categories: Sequence[str], name: str, passed: list[float], failed: list[float]
) -> str | None:
    """Word which categories pass, or give None if none does. A cut of -1 asks "is it missing?"."""
    if passed:
        possible = len(set(passed)) == 1 and passed[0] >= 0 and passed[0] not in failed
        return f"{name} = {printable(categories[int(passed[0])])}" if possible else None
    excluded = [printable(categories[int(cut)]) for cut in failed if cut >= 0]
    if not excluded:
        return f"{name} is not missing"
    if len(excluded) == 1:
        return f"{name} ≠ {excluded[0]}"
    quoted = [f'"{value}"' if "," in value else value for value in excluded]
    return f"{name} is none of {{{', '.join(quoted)}}}"
