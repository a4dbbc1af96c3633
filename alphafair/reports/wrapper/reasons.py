"""A person's reasons: the lines that moved them furthest toward the unfavourable decision."""

from collections import defaultdict
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from alphafair.arrays import Ints
from alphafair.core.correction import logit
from alphafair.model.wrapper import Wrapper
from alphafair.reader import REASON_COLUMNS
from alphafair.reports.wrapper.rules import ALL_ROWS, Rule, leaf_rules

_ROUNDING = 1e-9  # of a logit


class Reason(NamedTuple):
    """``harm`` is how far the line moves a logit at the threshold, the unfavourable way."""

    rule: Rule
    harm: float


def reason_lines(wrapper: Wrapper) -> list[Reason]:
    """The lines that can be reasons, harshest first. A person's are the first that they meet.

    Such a line does harm, and more than its tree does to the group on average. So a group's own
    offset, which a single tree holds in every leaf, is never blamed on a feature. Where the offset
    is a line of its own, it is a reason like any other: leaving it out would hide the true cause.
    """
    start, sign = float(logit(wrapper.threshold)), 1 if wrapper.fitted.adverse else -1
    by_root: dict[tuple[int, str], list[Rule]] = defaultdict(list)
    for rule in leaf_rules(wrapper):
        by_root[rule.tree, rule.group].append(rule)
    # Trees of a chain may repeat a line, which then has the same people, and counts once.
    repeats: dict[tuple[str, str], list[tuple[Rule, float, float]]] = defaultdict(list)
    for rules in by_root.values():
        harms = [sign * (rule.correction.apply(start) - start) for rule in rules]
        usual = float(np.average(harms, weights=[max(rule.rows, 1) for rule in rules]))
        if len(rules) == 1 and rules[0].group != ALL_ROWS:
            rules, usual = [replace(rules[0], words=_offset_words(wrapper, rules[0].group))], 0.0
        for rule, harm in zip(rules, harms, strict=True):
            repeats[rule.group, rule.words].append((rule, harm, usual))
    found = {}
    for key, lines in repeats.items():
        harm, usual = np.sum([line[1:] for line in lines], axis=0).tolist()
        if harm > max(usual, 0) + _ROUNDING:
            found[key] = Reason(lines[0][0], harm)
    distinct = (
        reason
        for (group, words), reason in found.items()
        if group == ALL_ROWS or (ALL_ROWS, words) not in found
    )
    return sorted(distinct, key=lambda reason: -reason.harm)


def _offset_words(wrapper: Wrapper, group: str) -> str:
    kind = "predicted group" if wrapper.proxy else "group"
    return f"the offset for the {kind} {group.replace('≥', '>=')}"


class Reasons:
    """Looks up the reasons of many rows at once."""

    def __init__(self, wrapper: Wrapper) -> None:
        rules = [reason.rule for reason in reason_lines(wrapper)]
        self._words = pa.array([*(rule.words for rule in rules), None], pa.large_string())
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
