"""Explain a wrapper or one row as text: first the lines, then arithmetic to check by hand."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from itertools import groupby

import numpy as np
import pandas as pd

from alphafair.core.chain import corrections, implied_answer
from alphafair.core.tree import Correction, Path, Tree
from alphafair.data.features import Feature
from alphafair.model.wrapper import ColumnRoles, Wrapper
from alphafair.reports.markup import TextTable, printable, to_terminal, wrap
from alphafair.reports.wrapper.arithmetic import (
    calculations,
    formula_sentences,
    numbers_table,
    outcome_sentence,
)
from alphafair.reports.wrapper.card import (
    ROUGH_SUMS,
    bound_sentences,
    card_tables,
    how_to_read,
    person_table,
    points_text,
)
from alphafair.reports.wrapper.reasons import Reasons
from alphafair.reports.wrapper.rules import (
    MOVED_FAR,
    conditions,
    effect_of,
    in_file,
    mark_or_end,
    moves_far,
    pass_mark,
    passing_scores,
    proxy_rules,
    question_text,
    reading_notes,
    shift,
)


def rules_text(wrapper: Wrapper) -> str:
    """Describe the whole wrapper for a terminal."""
    lines = [*map(wrap, _introduction(wrapper)), "", wrap(" ".join(how_to_read(wrapper)))]
    for _, table in card_tables(wrapper):
        lines += ["", *_table_lines(table)]
    if predictions := proxy_rules(wrapper):
        lines += ["", "The group is not read from the file, but predicted from these conditions."]
        for group, cases in groupby(predictions, lambda prediction: prediction[0]):
            lines += ["", f"Predicted as {group}", *(f"  {when}" for _, when in cases)]
    for note in reading_notes(wrapper):
        lines += ["", wrap(note)]
    lines += ["", "The arithmetic", *(wrap(text, "  ") for text in formula_sentences(wrapper))]
    lines += ["", to_terminal(numbers_table(wrapper))]
    if example := worked_example(wrapper):
        lines += ["", wrap(f"An example. {example.sentence}"), *_aligned(example.steps)]
    return "\n".join(lines)


def _table_lines(table: TextTable) -> list[str]:
    """The figures come first, since a condition can take several lines."""
    rows = [table.header, *table.rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)][1:]
    figures = ("  ".join(map(str.rjust, row[1:], widths)) for row in rows)
    lines = (wrap(row[0], f"  {start}  ") for row, start in zip(rows, figures, strict=True))
    return [table.caption, *lines]


def _introduction(wrapper: Wrapper) -> list[str]:
    fitted = wrapper.fitted
    gaps = dict.fromkeys(f"{each.bound:g}" for each in fitted.constraints if each.kind == "gap")
    limits = [f"tolerance {' and '.join(gaps)}"] if gaps else []
    for kind, words in (("ratio", "ratio at least"), ("volume", "share selected")):
        limits += {f"{words} {each.bound:g}" for each in fitted.constraints if each.kind == kind}
    lines = [
        f"Wrapper for {fitted.criterion} ({', '.join([fitted.method, *limits])}), "
        f"fitted on {fitted.rows:,} rows.",
        *([] if wrapper.changed else ["It leaves every score unchanged."]),
    ]
    constrained = dict.fromkeys(col.name for each in wrapper.attributes for col in each.columns)
    if constrained and not wrapper.grouping.columns:
        lines.append(
            f"It is blind: it was fitted for {', '.join(constrained)}, and reads no group. "
            "What it does read may still predict one."
        )
    return [*lines, f"Why fitting stopped: {fitted.stop_reason}", *fitted.notes]


@dataclass(frozen=True)
class Example:
    """A made-up person: what happens to their score in a sentence, and each step by its name.

    ``who`` describes the person, and ``correction`` is all that the wrapper does to their score.
    """

    sentence: str
    steps: dict[str, str]
    who: str
    correction: Correction


def row_text(
    wrapper: Wrapper,
    row: pd.DataFrame,
    cells: Mapping[str, str],
    raw: float,
    scale: tuple[float, float] | None,
) -> str:
    """Explain one row: its lines, its own pass mark, its reasons, and the arithmetic.

    Parameters
    ----------
    row
        The row's values, in the columns that the wrapper reads.
    cells
        The same, as the file spells them.
    raw, scale
        The row's score in the file, and the scores there that stand for 0 and 1.
    """
    wrapper, lines = replace(wrapper, columns=ColumnRoles("score", score_range=scale)), []
    if proxy := wrapper.proxy:
        leaf = int(proxy.leaves(row)[0])
        group = int(proxy.group_of_node[leaf])
        lines += ["Predicting the group:", *_answers(proxy.tree, 0, leaf, proxy.features, cells)]
        lines.append(printable(f"Predicted group: {wrapper.grouping.names[group]}"))
    else:
        group = int(wrapper.grouping.encode(row)[0])
        if given := ", ".join(_cell(column.name, cells) for column in wrapper.grouping.columns):
            lines.append(printable(f"Group: {wrapper.grouping.names[group]}") + f"   ({given})")
    leaves = wrapper.leaves(row, np.array([group]))[0].tolist()
    whole = _whole_correction(wrapper, leaves)
    if values := ", ".join(_cell(feature.name, cells) for feature in wrapper.features):
        lines.append(wrap(values, "Values: "))
    lines += ["", *_table_lines(person_table(wrapper, leaves)), ""]
    if len(leaves) > 1:
        lines.append(wrap(" ".join([ROUGH_SUMS, *bound_sentences(wrapper)])))
    lines += [
        f"Points in all: {points_text(whole, wrapper)}. "
        f"Without the repair, the pass mark is {pass_mark(Correction(), wrapper)}.",
        f"For rows on this path, the decision is 1 with {passing_scores(whole, wrapper)}.",
        outcome_sentence(wrapper, leaves, raw),
    ]
    reasons = (words[0].as_py() for words in Reasons(wrapper).of(np.array([leaves])))
    lines += [wrap(words, f"Reason {at}: ") for at, words in enumerate(reasons, 1) if words]
    lines += ["", "The arithmetic"]
    paths = [] if wrapper.is_scorecard else list(zip(wrapper.trees, leaves, strict=True))
    for number, (tree, leaf) in enumerate(paths, 1):
        fitted = f", fitted on {tree.rows[leaf]:,} rows" if tree.rows[leaf] else ""
        answers = _answers(tree, group, leaf, wrapper.features, cells)
        end = f"Leaf {leaf} ({effect_of(tree.correction(leaf))}){fitted}."
        lines += [f"Tree {number}", *answers, f"  {end}"] if len(leaves) > 1 else [*answers, end]
    lines += _aligned(calculations(wrapper, leaves, raw))
    if moves_far(whole, wrapper):
        lines.append(
            wrap(f"Over this path {MOVED_FAR}, so fair_score is a ranking and no probability.")
        )
    return "\n".join(lines)


def worked_example(wrapper: Wrapper) -> Example | None:
    """Follow a made-up person through the rule that does most. None if no rule changes a score.

    Where it can be, the person's score is one whose decision the wrapper changes.
    """
    if not wrapper.changed:
        return None
    group, leaves, path = _typical_path(wrapper)
    whole, threshold = _whole_correction(wrapper, leaves), wrapper.threshold
    ends = sorted(in_file(score, wrapper) for score in (threshold, mark_or_end(whole, threshold)))
    # The roundest number between the old pass mark and the new one.
    rounded = [round(sum(ends) / 2, digits) for digits in range(9)]
    raw = next((each for each in rounded if ends[0] < each < ends[1]), round(ends[1], 4))
    named = [printable(wrapper.grouping.names[group])] if wrapper.grouping.columns else []
    traits = [f"predicted {name}" if wrapper.proxy else name for name in named]
    traits += conditions(path, wrapper.features)
    who = f"a person for whom {' and '.join(traits)}" if traits else "anyone"
    sentence = f"Take {who}. {outcome_sentence(wrapper, leaves, raw)}"
    return Example(sentence, calculations(wrapper, leaves, raw), who, whole)


def _typical_path(wrapper: Wrapper) -> tuple[int, list[int], Path]:
    """A group, a leaf in each tree that one row can reach together, and the tests on the way."""

    def weight(tree: Tree, leaf: int) -> tuple[bool, float]:
        moved = abs(shift(tree.correction(leaf), wrapper))
        return tree.correction(leaf).changes, moved * max(int(tree.rows[leaf]), 1)

    main, leaf = max(
        ((tree, leaf) for tree in wrapper.trees for leaf in tree.leaves.tolist()),
        key=lambda pair: weight(*pair),
    )
    group = int(main.group_of_node()[leaf])
    path, leaves = dict(main.paths(main.root(group)))[leaf], []
    for tree in wrapper.trees:
        node = tree.root(group)
        while question := tree.questions.get(node):
            if (answer := implied_answer(question, path)) is None:
                answer = bool(tree.rows[tree.yes[node]] >= tree.rows[tree.no[node]])
                path = (*path, (question, answer))
            node = tree.child(node, answer)
        leaves.append(node)
    return group, leaves, path


def _whole_correction(wrapper: Wrapper, leaves: Sequence[int]) -> Correction:
    return reduce(Correction.then, corrections(wrapper.trees, leaves).values())


def _answers(
    tree: Tree, group: int, leaf: int, features: Sequence[Feature], cells: Mapping[str, str]
) -> list[str]:
    return [
        f"  {question_text(question, features)}?  {'yes' if yes else 'no'}   "
        f"({_cell(features[question.feature].name, cells)})"
        for question, yes in dict(tree.paths(tree.root(group)))[leaf]
    ]


def _cell(name: str, cells: Mapping[str, str]) -> str:
    return printable(f"{name} is {cells[name] or 'blank'}")


def _aligned(steps: Mapping[str, str]) -> list[str]:
    """Give a line for each step, with the equals signs below each other."""
    width = max(map(len, steps))
    return [f"  {name:<{width}} = {step}" for name, step in steps.items()]
