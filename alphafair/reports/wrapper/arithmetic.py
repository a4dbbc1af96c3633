"""The arithmetic of a wrapper, and of one score in it, written out to be checked by hand."""

from collections.abc import Sequence

import numpy as np

from alphafair.core.chain import corrections, runs
from alphafair.core.correction import logit
from alphafair.core.tree import Tree
from alphafair.model.wrapper import Wrapper
from alphafair.reports.markup import TextTable
from alphafair.reports.wrapper.rules import leaf_rules, number_text, on_scale, score_scale


def formula_sentences(wrapper: Wrapper) -> list[str]:
    """How a score in the file becomes a fair score and a decision."""
    lines, (low, high) = [], score_scale(wrapper)
    if (low, high) != (0, 1):
        lines.append(
            f"Scores from {number_text(low)} to {number_text(high)} are first mapped onto 0 to 1."
        )
    if len(wrapper.trees) > 1:
        lines.append(
            f"A row passes through {len(wrapper.trees)} trees in turn. It starts as logit(score), "
            "each leaf makes that α × logit + offset, and the last is logit(fair_score)."
        )
    else:
        lines.append("In each leaf, logit(fair_score) = α × logit(score) + offset.")
    lines += [
        f"The offsets of {_trees(positions)} are added as one sum, "
        f"which starts from {_figure(cap.base)}{_kept_within(cap.low, cap.high, ' and is')}."
        for cap, positions in runs(wrapper.trees)
        if cap
    ]
    return [*lines, f"fair_decision is 1 where fair_score is above {wrapper.threshold:g}."]


def _trees(positions: Sequence[int]) -> str:
    first, last = positions[0] + 1, positions[-1] + 1
    return f"trees {first} to {last}" if last > first else f"tree {first}"


def numbers_table(wrapper: Wrapper) -> TextTable:
    rows = []
    for rule in leaf_rules(wrapper):
        alpha, offset, low, high = map(_figure, rule.correction)
        clip = f"{low} to {high}" if rule.correction.clipped else ""
        rows.append([str(rule.tree), str(rule.leaf), rule.effect, alpha, offset, clip])
    header = ["tree", "line", "effect", "α", "offset", "logit clipped"]
    if not any(row[-1] for row in rows):
        header, rows = header[:-1], [row[:-1] for row in rows]
    return TextTable("Each line's numbers", header, rows, 3)


def outcome_sentence(wrapper: Wrapper, leaves: Sequence[int], raw: float) -> str:
    """What becomes of a score, on the file's scale throughout."""
    scores = _scores(wrapper, leaves, raw)
    before, after = (int(each > wrapper.threshold) for each in scores)
    decision = f"stays {after}" if before == after else f"changes from {before} to {after}"
    fair = on_scale(np.array(scores), score_scale(wrapper))[1]
    return (
        f"A score of {number_text(raw)} becomes a fair score of "
        f"{number_text(float(f'{fair:.4g}'))}, and the decision {decision}."
    )


def calculations(wrapper: Wrapper, leaves: Sequence[int], raw: float) -> dict[str, str]:
    """Each calculation on the way from a score in the file to the decision."""
    (score, fair), scale = _scores(wrapper, leaves, raw), score_scale(wrapper)
    steps = {"score": number_text(raw)}
    if scale != (0, 1):
        low, high = scale
        minus_low = f"{'+' if low < 0 else '-'} {number_text(abs(low))}"
        mapping = f"({number_text(raw)} {minus_low}) / ({number_text(high)} {minus_low})"
        steps["score"] = f"{mapping} = {_figure(score)}"
    steps |= _arithmetic(wrapper.trees, leaves, score, fair)
    if scale != (0, 1):
        low, width = scale[0], scale[1] - scale[0]
        steps["on the file's scale"] = (
            f"{number_text(low)} + {number_text(width)} × {_figure(fair)} "
            f"= {_figure(low + width * fair)}"
        )
    # Rounding must not hide which side of the threshold the score is on.
    write = number_text if _figure(fair) == _figure(wrapper.threshold) else _figure
    above = fair > wrapper.threshold
    steps["fair_decision"] = (
        f"{int(above)}, as {write(fair)} is {'above' if above else 'not above'} "
        f"{write(wrapper.threshold)} (the score alone gives {int(score > wrapper.threshold)})"
    )
    return steps


def _scores(wrapper: Wrapper, leaves: Sequence[int], raw: float) -> tuple[float, float]:
    """A score from the file, and the fair score, both from 0 to 1."""
    low, high = score_scale(wrapper)
    score = (raw - low) / (high - low)
    return score, float(wrapper.correct(np.array([leaves]), np.array([score]))[0])


def _arithmetic(
    trees: Sequence[Tree], leaves: Sequence[int], score: float, fair: float
) -> dict[str, str]:
    chain, made = len(trees) > 1, corrections(trees, leaves)
    capped = {positions[0]: (cap, positions) for cap, positions in runs(trees) if cap}
    if not capped and not any(each.changes for each in made.values()):
        reason = "these leaves change" if chain else "this leaf changes"
        return {"fair_score": f"{_figure(fair)}, as {reason} nothing"}
    value = float(logit(score))
    steps = {"logit": f"ln({_figure(score)} / {_figure(1 - score)}) = {_figure(value)}"}
    for position, each in made.items():
        number = position + 1
        if position in capped:
            cap, members = capped[position]
            terms = [cap.base, *(trees[at].offset[leaves[at]] for at in members)]
            total = f"{_sum(terms)} = {_figure(sum(terms))}"
            if not cap.low <= sum(terms) <= cap.high:
                total += f"{_kept_within(cap.low, cap.high, ',')} = {_figure(each.offset)}"
            steps[f"sum of {_trees(members)}"] = total
            added, value = _sum([value, each.offset]), value + each.offset
            steps[f"after tree {members[-1] + 1}"] = f"{added} = {_figure(value)}"
            continue
        if not each.changes:
            continue
        clipped = min(max(value, each.low), each.high)
        if each.clipped or clipped != value:
            steps[f"clipped for tree {number}" if chain else "clipped logit"] = (
                f"{_figure(value)}{_kept_within(each.low, each.high)} = {_figure(clipped)}"
            )
        value = each.apply(value)
        steps[f"after tree {number}" if chain else "fair logit"] = (
            f"α × logit + offset = {_figure(each.alpha)} × {_sum([clipped, each.offset])} "
            f"= {_figure(value)}"
        )
    steps["fair_score"] = f"1 / (1 + exp({_figure(-value)})) = {_figure(fair)}"
    return steps


def _kept_within(low: float, high: float, start: str = "") -> str:
    unbounded = (low, high) == (-np.inf, np.inf)
    return "" if unbounded else f"{start} kept within [{_figure(low)}, {_figure(high)}]"


def _sum(terms: Sequence[float]) -> str:
    return " + ".join(map(_figure, terms)).replace("+ -", "- ")


def _figure(value: float) -> str:
    return f"{value + 0.0:.6g}"
