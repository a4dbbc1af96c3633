"""A wrapper as a scorecard: conditions, points on the scale of the user's scores, and people."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby

from alphafair.core.chain import runs
from alphafair.core.tree import Correction
from alphafair.model.wrapper import Wrapper
from alphafair.reports.markup import TextTable, percent, series
from alphafair.reports.wrapper.reasons import reason_lines
from alphafair.reports.wrapper.rules import (
    ALL_ROWS,
    Rule,
    constant_decision,
    count_text,
    deciding_score,
    leaf_rules,
    mark_decimals,
    pass_mark,
    passing_scores,
    score_scale,
    shift,
)

ROUGH_SUMS = "Points add up only roughly, since the scale is compressed toward its ends."
_LEAST_SLOPE = 1e-6


def points_text(correction: Correction, wrapper: Wrapper) -> str:
    """What a correction is worth: how far it lowers the pass mark, on the file's scale."""
    if (mark := deciding_score(correction, wrapper.threshold)) is None:
        return f"always {constant_decision(correction, wrapper.threshold)}"
    if correction.alpha < 0:
        return "reversed"
    (low, high), digits = score_scale(wrapper), mark_decimals(wrapper, 3)
    points = round((wrapper.threshold - mark) * (high - low), digits)
    return f"{points:+.{digits}f}" if points else "0"


def line_points(rule: Rule, wrapper: Wrapper) -> str:
    """What a line is worth on its own."""
    if wrapper.trees[rule.tree - 1].cap:
        return _capped_points(rule.correction.offset, rule.tree - 1, wrapper)
    return points_text(rule.correction, wrapper)


def _capped_points(offset: float, position: int, wrapper: Wrapper) -> str:
    """An offset counts for more of the score where the trees before it have flattened that."""
    slope = math.prod(tree.alpha[tree.leaves].mean() for tree in wrapper.trees[:position])
    return points_text(Correction(offset=offset / max(slope, _LEAST_SLOPE)), wrapper)


def how_to_read(wrapper: Wrapper) -> list[str]:
    fitted, old = wrapper.fitted, pass_mark(Correction(), wrapper)
    sentences = [
        f"Without the repair, the pass mark is {old}: a score above it gets decision 1.",
        "A line's points are on the scale of the scores: on its own, it lowers the pass mark by "
        f"that much. So a plus counts {'against' if fitted.adverse else 'for'} the person.",
    ]
    if len(wrapper.trees) == 1:
        return [*sentences, "Each person meets exactly one line."]
    each = "for each feature" if wrapper.is_scorecard else "in each tree"
    return [
        *sentences,
        f"Each person meets one line {each}, and their own pass mark depends on all of them.",
        ROUGH_SUMS,
        *bound_sentences(wrapper),
    ]


def bound_sentences(wrapper: Wrapper) -> Iterator[str]:
    for cap, (first, *_) in runs(wrapper.trees):
        if cap and math.isfinite(cap.low + cap.high):
            low, high = (_capped_points(end, first, wrapper) for end in (cap.low, cap.high))
            yield f"All the features together are worth from {low} to {high} points, and no more."


def offsets_sentences(wrapper: Wrapper) -> Iterator[str]:
    """Each group's offset, largest first, where the first tree reads the group and nothing else."""
    first = wrapper.trees[0]
    if len(first.roots) > 1 and not first.questions:
        rules = [rule for rule in leaf_rules(wrapper) if rule.tree == 1]
        rules.sort(key=lambda rule: -abs(shift(rule.correction, wrapper)))
        worth = series([f"{line_points(rule, wrapper)} for {rule.group}" for rule in rules])
        yield f"In points of the score, the group alone is worth {worth}."


def harshest_sentences(wrapper: Wrapper) -> Iterator[str]:
    """The line that moves its people furthest toward the unfavourable decision, if any does."""
    if (rule := next((each for each in reason_lines(wrapper) if each.conditions), None)) is None:
        return
    group = "" if rule.group == ALL_ROWS else f"{rule.group} and "
    people = f", for {percent(rule.rows / wrapper.fitted.rows)} of people" if rule.rows else ""
    worth, cap = line_points(rule, wrapper), wrapper.trees[rule.tree - 1].cap
    if not worth[0].isalpha():  # unlike "reversed" and "always 0"
        worth += " points"
    if cap and not cap.low <= rule.correction.offset <= cap.high:
        worth += " before the bound"
    yield f"The harshest rule is where {group}{rule.words}: {worth}{people}."


def card_tables(wrapper: Wrapper, selected: str = "decision 1") -> list[tuple[str, TextTable]]:
    """Every line, in tables that each come with the name of their group."""
    rules = leaf_rules(wrapper)
    if wrapper.is_scorecard:
        by_tree = groupby(rules, lambda rule: rule.tree)
        rules = [rule for _, lines in by_tree for rule in _as_on_a_card(list(lines), wrapper)]
    by_heading = groupby(_rows(rules, wrapper), lambda pair: _heading(pair[0], wrapper))
    return [
        (group, _table(title, [row for _, row in pairs], wrapper, selected))
        for (title, group), pairs in by_heading
    ]


def _as_on_a_card(lines: list[Rule], wrapper: Wrapper) -> list[Rule]:
    """One tree's lines in the order of reading. The last is that of every "no"."""
    tree, (*named, last) = wrapper.trees[lines[0].tree - 1], lines
    if not tree.questions:
        idle = not named and len(wrapper.trees) > 1 and line_points(last, wrapper) == "0"
        return [] if idle else lines
    if wrapper.features[next(iter(tree.questions.values())).feature].categories is None:
        return lines[::-1]  # so that numbers read upward
    # It would only repeat the categories of the lines above it.
    rest = re.sub(r" is none of \{.*\}", " is anything else", last.words)
    return [*named, replace(last, conditions=(rest,))]


def person_table(wrapper: Wrapper, leaves: Sequence[int]) -> TextTable:
    """The lines that one person meets."""
    met = [rule for rule in leaf_rules(wrapper) if leaves[rule.tree - 1] == rule.leaf]
    rows = [row for _, row in _rows(met, wrapper)]
    return _table("This person's lines", rows, wrapper, "decision 1")


def _table(title: str, rows: list[list[str]], wrapper: Wrapper, selected: str) -> TextTable:
    """Only in a single tree does a line set a person's own pass mark."""
    if len(wrapper.trees) == 1:
        return TextTable(title, ["when", f"{selected} with", "points", "people", "line"], rows, 2)
    return TextTable(title, ["when", "points", "people", "tree", "line"], rows)


def _rows(rules: Sequence[Rule], wrapper: Wrapper) -> Iterator[tuple[Rule, list[str]]]:
    """Each line with its cells. A capped run's base stands before its first line."""
    bases = {positions[0] + 1: cap.base for cap, positions in runs(wrapper.trees) if cap}
    for rule in rules:
        if rule.tree in bases:
            base = _capped_points(bases.pop(rule.tree), rule.tree - 1, wrapper)
            yield rule, ["the sum of the lines below starts from", base, "", "", ""]
        when = rule.words or ("everybody" if rule.group == ALL_ROWS else rule.group)
        figures = [line_points(rule, wrapper), count_text(rule.rows)]
        if len(wrapper.trees) == 1:
            yield rule, [when, passing_scores(rule.correction, wrapper), *figures, str(rule.leaf)]
        else:
            yield rule, [when, *figures, str(rule.tree), str(rule.leaf)]


def _heading(rule: Rule, wrapper: Wrapper) -> tuple[str, str]:
    """The title of a line's table, and the group that the table is about."""
    tree = wrapper.trees[rule.tree - 1]
    if not tree.questions:
        group = "predicted group" if wrapper.proxy else "group"
        whose = f"the {group}" if len(tree.roots) > 1 else "everybody"
        return f"Points for {whose}", ALL_ROWS
    if wrapper.is_scorecard:
        return "Points for features, the same for every group", ALL_ROWS
    people = f"People {'predicted to have' if wrapper.proxy else 'with'} {rule.group}"
    people = "Everybody" if rule.group == ALL_ROWS else people
    return f"Tree {rule.tree}. {people}" if len(wrapper.trees) > 1 else people, rule.group
