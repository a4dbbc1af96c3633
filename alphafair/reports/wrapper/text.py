"""Explain a wrapper as text: all its rules, or one row's path with arithmetic to check by hand."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import groupby

import numpy as np
import pandas as pd

from alphafair.core.chain import implied_answer
from alphafair.core.correction import logit
from alphafair.core.tree import Correction, Path, Tree
from alphafair.data.features import Feature
from alphafair.model.wrapper import Wrapper
from alphafair.reports.markup import printable, wrap
from alphafair.reports.wrapper.rules import (
    ALL_ROWS,
    BRANCH_NOTE,
    MOVED_FAR,
    Rule,
    conditions,
    constant_decision,
    deciding_score,
    effect_of,
    leaf_rules,
    moves_far,
    number_text,
    outcome_text,
    pass_mark,
    proxy_rules,
    question_text,
    ranking_note,
    score_scale,
)


def rules_text(wrapper: Wrapper) -> str:
    """Describe the whole wrapper for a terminal."""
    lines = _introduction(wrapper)
    for (number, group), members in groupby(leaf_rules(wrapper), lambda r: (r.tree, r.group)):
        kind = "predicted group" if wrapper.proxy else "group"
        heading = group if group == ALL_ROWS else f"{kind} {group}"
        heading = f"tree {number}, {heading}" if len(wrapper.trees) > 1 else heading
        lines += ["", heading[0].upper() + heading[1:]]
        for rule in members:
            lines += [f"  leaf {rule.leaf}: {rule.when}", f"      {_action(rule, wrapper)}"]
    if predictions := proxy_rules(wrapper):
        lines += ["", "The group is not read from the file, but predicted from these conditions."]
        for group, cases in groupby(predictions, lambda prediction: prediction[0]):
            lines += ["", f"Predicted as {group}", *(f"  {when}" for _, when in cases)]
    for note in (BRANCH_NOTE if wrapper.feature_columns else None, ranking_note(wrapper)):
        lines += ["", wrap(note)] if note else []
    if example := worked_example(wrapper):
        lines += ["", wrap(f"An example. {example.sentence}"), *_aligned(example.steps)]
    return "\n".join(lines)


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
            f"It is blind: it was fitted for {', '.join(constrained)}, but neither reads nor "
            "predicts a group."
        )
    lines += [f"Why fitting stopped: {fitted.stop_reason}", *fitted.notes, ""]
    low, high = score_scale(wrapper)
    if (low, high) != (0, 1):
        lines.append(
            f"Scores from {number_text(low)} to {number_text(high)} are first mapped onto 0 to 1. "
            "The pass marks below are on the original scale."
        )
    if len(wrapper.trees) > 1:
        lines += [
            f"A row passes through {len(wrapper.trees)} trees in turn, and its pass mark depends "
            "on its leaves in all of them.",
            "It starts as logit(score), each leaf makes that α × logit + offset, and the last "
            "is logit(fair_score).",
        ]
    else:
        lines.append("In each leaf, logit(fair_score) = α × logit(score) + offset.")
    lines.append(
        f"fair_decision is 1 where fair_score is above {wrapper.threshold:g}. "
        f"Without the wrapper, the pass mark is {pass_mark(Correction(), wrapper)}."
    )
    return [wrap(line) for line in lines]


def _action(rule: Rule, wrapper: Wrapper) -> str:
    """What a rule does. In a chain, its pass mark is the one it would set if it stood alone."""
    correction, chain = rule.correction, len(wrapper.trees) > 1
    parts = [f"{rule.rows:,} rows", rule.effect] if rule.rows else [rule.effect]
    if correction.changes:
        parts[-1] += f": α = {correction.alpha:.6g}, offset = {correction.offset:.6g}"
    if correction.clipped:
        parts.append(f"the logit is first clipped to [{correction.low:.6g}, {correction.high:.6g}]")
    if not chain:
        parts.append(outcome_text(correction, wrapper))
    elif correction.changes:
        parts.append(f"on its own, {outcome_text(correction, wrapper)}")
    return "; ".join(parts)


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
    """Explain one row: its path through every tree, and the arithmetic of its fair score.

    Parameters
    ----------
    row
        The row's values, in the columns that the wrapper reads.
    cells
        The same, as the file spells them.
    raw, scale
        The row's score in the file, and the scores there that stand for 0 and 1.
    """
    lines = []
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
    for number, (tree, leaf) in enumerate(zip(wrapper.trees, leaves, strict=True), 1):
        fitted = f", fitted on {tree.rows[leaf]:,} rows" if tree.rows[leaf] else ""
        answers = _answers(tree, group, leaf, wrapper.features, cells)
        end = f"Leaf {leaf} ({effect_of(tree.correction(leaf))}){fitted}."
        lines += [f"Tree {number}", *answers, f"  {end}"] if len(leaves) > 1 else [*answers, end]
    lines += ["", *_aligned(_steps(wrapper, leaves, raw, scale or (0.0, 1.0)))]
    whole = _whole_correction(wrapper, leaves)
    if (scale or (0.0, 1.0)) == score_scale(wrapper):
        lines += ["", f"For rows on this path, {outcome_text(whole, wrapper)}."]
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
    low, high = score_scale(wrapper)
    threshold = wrapper.threshold
    whole = _whole_correction(wrapper, leaves)
    if (mark := deciding_score(whole, threshold)) is None:
        mark = 1 - constant_decision(whole, threshold)
    ends = sorted(low + score * (high - low) for score in (threshold, mark))
    # The roundest number between the old pass mark and the new one.
    rounded = [round(sum(ends) / 2, digits) for digits in range(9)]
    raw = next((each for each in rounded if ends[0] < each < ends[1]), round(ends[1], 4))
    score = (raw - low) / (high - low)
    fair = float(wrapper.correct(np.array([leaves]), np.array([score]))[0])
    named = [printable(wrapper.grouping.names[group])] if wrapper.grouping.columns else []
    traits = [f"predicted {name}" if wrapper.proxy else name for name in named]
    traits += conditions(path, wrapper.features)
    before, after = int(score > threshold), int(fair > threshold)
    who = f"a person for whom {' and '.join(traits)}" if traits else "anyone"
    decision = f"stays {after}" if before == after else f"changes from {before} to {after}"
    sentence = (
        f"Take {who}. A score of {number_text(raw)} becomes a fair score of {fair:.4g}, "
        f"and the decision {decision}."
    )
    return Example(sentence, _steps(wrapper, leaves, raw, (low, high)), who, whole)


def _typical_path(wrapper: Wrapper) -> tuple[int, list[int], Path]:
    """A group, a leaf in each tree that one row can reach together, and the tests on the way."""
    start = float(logit(wrapper.threshold))

    def weight(tree: Tree, leaf: int) -> tuple[bool, float]:
        moved = abs(tree.correction(leaf).apply(start) - start)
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
    return reduce(Correction.then, map(Tree.correction, wrapper.trees, leaves))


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


def _steps(
    wrapper: Wrapper, leaves: Sequence[int], raw: float, scale: tuple[float, float]
) -> dict[str, str]:
    """Each calculation on the way from a score in the file to the decision."""
    score = (raw - scale[0]) / (scale[1] - scale[0])
    fair = float(wrapper.correct(np.array([leaves]), np.array([score]))[0])
    steps = {"score": number_text(raw)}
    if scale != (0, 1):
        low, high = scale
        minus_low = f"{'+' if low < 0 else '-'} {number_text(abs(low))}"
        mapping = f"({number_text(raw)} {minus_low}) / ({number_text(high)} {minus_low})"
        steps["score"] = f"{mapping} = {_figure(score)}"
    steps |= _arithmetic(list(map(Tree.correction, wrapper.trees, leaves)), score, fair)
    # Rounding must not hide which side of the threshold the score is on.
    write = number_text if _figure(fair) == _figure(wrapper.threshold) else _figure
    above = fair > wrapper.threshold
    steps["fair_decision"] = (
        f"{int(above)}, as {write(fair)} is {'above' if above else 'not above'} "
        f"{write(wrapper.threshold)} (the score alone gives {int(score > wrapper.threshold)})"
    )
    return steps


def _arithmetic(corrections: Sequence[Correction], score: float, fair: float) -> dict[str, str]:
    chain = len(corrections) > 1
    if not any(each.changes for each in corrections):
        reason = "these leaves change" if chain else "this leaf changes"
        return {"fair_score": f"{_figure(fair)}, as {reason} nothing"}
    value = float(logit(score))
    steps = {"logit": f"ln({_figure(score)} / {_figure(1 - score)}) = {_figure(value)}"}
    for number, each in enumerate(corrections, 1):
        if not each.changes:
            continue
        clipped = min(max(value, each.low), each.high)
        if each.clipped or clipped != value:
            steps[f"clipped for tree {number}" if chain else "clipped logit"] = (
                f"{_figure(value)} kept within [{_figure(each.low)}, {_figure(each.high)}] "
                f"= {_figure(clipped)}"
            )
        value = each.apply(value)
        steps[f"after tree {number}" if chain else "fair logit"] = (
            f"α × logit + offset = {_figure(each.alpha)} × {_figure(clipped)} "
            f"{'-' if each.offset < 0 else '+'} {_figure(abs(each.offset))} = {_figure(value)}"
        )
    steps["fair_score"] = f"1 / (1 + exp({_figure(-value)})) = {_figure(fair)}"
    return steps


def _aligned(steps: Mapping[str, str]) -> list[str]:
    """Give a line for each step, with the equals signs below each other."""
    width = max(map(len, steps))
    return [f"  {name:<{width}} = {step}" for name, step in steps.items()]


def _figure(value: float) -> str:
    return f"{value + 0.0:.6g}"
