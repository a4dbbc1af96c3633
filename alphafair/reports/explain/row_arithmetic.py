"""One row's way through a wrapper, in steps that a person can check with a calculator."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from alphafair.core.correction import logit
from alphafair.core.tree import Tree
from alphafair.data.features import Feature, encode_features
from alphafair.model.wrapper import Wrapper
from alphafair.reports.explain.conditions import number_text, printable, question_text
from alphafair.reports.explain.rules import Rule, leaf_rules


def row_text(
    wrapper: Wrapper,
    row: pd.DataFrame,
    cells: Mapping[str, str],
    score: float,
    leaf: int,
    mapping: str | None = None,
) -> str:
    """Explain one row.

    ``row`` holds its typed values, and ``cells`` the same as the file spells them. ``score`` is
    between 0 and 1, and ``mapping`` the sum that brought it there, if one was needed.
    """
    proxy = wrapper.proxy
    rule = next(rule for rule in leaf_rules(wrapper) if rule.leaf == leaf)
    if proxy is None:
        given = ", ".join(_cell(column.name, cells) for column in wrapper.grouping.columns)
        lines = [f"Group: {rule.group}" + (f"   ({given})" if given else "")]
    else:
        reached = proxy.tree.route(encode_features(row, proxy.features), np.zeros(1, dtype=int))
        lines = [
            "Predicting the group:",
            *_answers(proxy.tree, proxy.features, int(reached[0]), cells),
        ]
        lines.append(f"Predicted group: {rule.group}")
    lines += _answers(wrapper.trees[0], wrapper.features, leaf, cells)
    fitted = f", fitted on {rule.rows:,} rows" if rule.rows else ""
    lines += [f"Leaf {leaf} ({rule.effect}){fitted}.", ""]
    fair = float(wrapper.correct(np.array([[leaf]]), np.array([score]))[0])
    steps = {"score": f"{mapping} = {_figure(score)}" if mapping else number_text(score)}
    steps |= _arithmetic(rule, score, fair)
    # Rounding must not hide which side of the threshold the score is on.
    write = number_text if _figure(fair) == _figure(wrapper.threshold) else _figure
    shown, threshold = write(fair), write(wrapper.threshold)
    above = fair > wrapper.threshold
    steps["fair_decision"] = (
        f"{int(above)}, as {shown} is {'above' if above else 'not above'} {threshold} "
        f"(the score alone gives {int(score > wrapper.threshold)})"
    )
    width = max(map(len, steps))
    return "\n".join([*lines, *(f"  {name:<{width}} = {step}" for name, step in steps.items())])


def _answers(
    tree: Tree, features: Sequence[Feature], leaf: int, cells: Mapping[str, str]
) -> list[str]:
    path = dict(tree.paths(tree.root(tree.group_of_node()[leaf])))[leaf]
    return [
        f"  {question_text(question, features)}?  {'yes' if yes else 'no'}   "
        f"({_cell(features[question.feature].name, cells)})"
        for question, yes in path
    ]


def _cell(name: str, cells: Mapping[str, str]) -> str:
    return printable(f"{name} is {cells[name] or 'blank'}")


def _arithmetic(rule: Rule, score: float, fair: float) -> dict[str, str]:
    if rule.effect == "unchanged":
        return {"fair_score": f"{_figure(fair)}, as this leaf changes nothing"}
    raw = float(logit(score))
    steps = {"logit": f"ln({_figure(score)} / {_figure(1 - score)}) = {_figure(raw)}"}
    clipped = min(max(raw, rule.low), rule.high)
    if rule.clipped or clipped != raw:
        bounds = f"[{_figure(rule.low)}, {_figure(rule.high)}]"
        steps["clipped logit"] = f"{_figure(raw)} kept within {bounds} = {_figure(clipped)}"
    corrected = rule.alpha * clipped + rule.offset
    steps["fair logit"] = (
        f"α × logit + offset = {_figure(rule.alpha)} × {_figure(clipped)} "
        f"{'-' if rule.offset < 0 else '+'} {_figure(abs(rule.offset))} = {_figure(corrected)}"
    )
    steps["fair_score"] = f"1 / (1 + exp({_figure(-corrected)})) = {_figure(fair)}"
    return steps


def _figure(value: float) -> str:
    return f"{value + 0.0:.6g}"
