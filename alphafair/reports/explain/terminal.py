"""A wrapper's rules as text for a terminal."""

from itertools import groupby

from alphafair.core.tree import Correction
from alphafair.model.wrapper import Wrapper
from alphafair.reports.explain.conditions import number_text
from alphafair.reports.explain.row_arithmetic import aligned, worked_example
from alphafair.reports.explain.rules import (
    ALL_ROWS,
    BRANCH_NOTE,
    Rule,
    leaf_rules,
    outcome_text,
    pass_mark,
    proxy_rules,
    ranking_note,
    score_scale,
)
from alphafair.reports.markup import wrap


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
        lines += ["", wrap(f"An example. {example.sentence}"), *aligned(example.steps)]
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
