"""A person's reasons: the lines that moved them furthest toward the unfavourable decision."""

from collections import defaultdict
from itertools import groupby

import numpy as np
import pyarrow as pa

from alphafair.arrays import Ints
from alphafair.core.constraint import ROUNDING
from alphafair.model.wrapper import Wrapper
from alphafair.reader import REASON_COLUMNS
from alphafair.reports.wrapper.rules import ALL_ROWS, Rule, leaf_rules, shift


def reason_lines(wrapper: Wrapper) -> list[Rule]:
    """The lines that can be reasons, harshest first. A person's are the first that they meet.

    Such a line does harm, and more than its tree does to the group on average. So a group's own
    offset, which a single tree holds in every leaf, is never blamed on a feature. Where the offset
    is a line of its own, it is a reason like any other: leaving it out would hide the true cause.
    """
    sign = 1 if wrapper.fitted.adverse else -1
    # Trees of a chain may repeat a line, which then has the same people, and counts once.
    first: dict[tuple[str, str], Rule] = {}
    harm: dict[tuple[str, str], float] = defaultdict(float)
    usual: dict[tuple[str, str], float] = defaultdict(float)
    for _, members in groupby(leaf_rules(wrapper), lambda rule: (rule.tree, rule.group)):
        rules = list(members)
        harms = [sign * shift(rule.correction, wrapper) for rule in rules]
        mean = float(np.average(harms, weights=[max(rule.rows, 1) for rule in rules]))
        for rule, own in zip(rules, harms, strict=True):
            line = rule.group, rule.words
            first.setdefault(line, rule)
            harm[line] += own
            usual[line] += mean if rule.conditions or rule.group == ALL_ROWS else 0.0
    found = [line for line in first if harm[line] > max(usual[line], 0) + ROUNDING]
    shared = {words for group, words in found if group == ALL_ROWS}
    distinct = [
        (group, words) for group, words in found if group == ALL_ROWS or words not in shared
    ]
    return [first[line] for line in sorted(distinct, key=lambda line: -harm[line])]


def reason_words(rule: Rule, wrapper: Wrapper) -> str:
    kind = "predicted group" if wrapper.proxy else "group"
    return rule.words or f"the offset for the {kind} {rule.group.replace('≥', '>=')}"


class Reasons:
    """Looks up the reasons of many rows at once."""

    def __init__(self, wrapper: Wrapper) -> None:
        rules = reason_lines(wrapper)
        words = [reason_words(rule, wrapper) for rule in rules]
        self._words = pa.array([*words, None], pa.large_string())
        # By tree and node, with a last place for leaf −1. Every other line ranks as the blank.
        self._blank = len(rules)
        self._ranks = [np.full(len(tree.rows) + 1, self._blank, np.int32) for tree in wrapper.trees]
        for rank, rule in enumerate(rules):
            self._ranks[rule.tree - 1][rule.leaf] = rank

    def of(self, leaves: Ints) -> list[pa.Array]:
        """A column of words for each of `REASON_COLUMNS`, for ``leaves`` of shape (n, trees)."""
        met = [ranks[nodes] for ranks, nodes in zip(self._ranks, leaves.T, strict=True)]
        blanks = np.full((len(leaves), len(REASON_COLUMNS)), self._blank, np.int32)
        harshest = np.sort(np.column_stack([*met, blanks]), axis=1)[:, : len(REASON_COLUMNS)]
        return [self._words.take(np.ascontiguousarray(ranks)) for ranks in harshest.T]
