"""A wrapper as a list of rules, one for each leaf, in the user's own column names and values."""

from dataclasses import dataclass
from itertools import groupby

from alphafair.core.correction import logit, sigmoid
from alphafair.core.tree import Correction
from alphafair.model.wrapper import Wrapper
from alphafair.reports.explain.conditions import conditions, number_text, printable, score_text

# What a leaf can do to scores, and what that means.
EFFECTS = {
    "sharpens": "α > 1",
    "dampens": "0 ≤ α < 1",
    "reverses": "α < 0",
    "shifts": "α = 1, with an offset",
    "clips": "α = 1",
    "unchanged": "α = 1",
}
BRANCH_NOTE = (
    "A missing value meets only the conditions that say so. A category that was not seen in "
    'fitting meets every "≠" and "is none of", and no "=".'
)


@dataclass(frozen=True)
class Rule:
    """A leaf: the rows that reach it, and what happens to their scores."""

    leaf: int
    group: str
    conditions: tuple[str, ...]  # all hold; none means the whole group
    rows: int  # 0 where it is unknown, as in a composed wrapper
    alpha: float
    offset: float
    low: float  # the bounds that logit(score) is clipped to
    high: float

    @property
    def correction(self) -> Correction:
        return Correction(self.alpha, self.offset, self.low, self.high)

    @property
    def clipped(self) -> bool:
        return self.correction.clipped

    @property
    def effect(self) -> str:
        """One of `EFFECTS`."""
        if self.alpha != 1:
            return "sharpens" if self.alpha > 1 else "dampens" if self.alpha >= 0 else "reverses"
        return "shifts" if self.offset else "clips" if self.clipped else "unchanged"

    @property
    def when(self) -> str:
        return " and ".join(self.conditions) or "every row"


def leaf_rules(wrapper: Wrapper) -> list[Rule]:
    """List the leaves group by group, in the order in which the tree is drawn."""
    tree, features = wrapper.trees[0], wrapper.features
    return [
        Rule(
            leaf,
            printable(group),
            conditions(path, features),
            int(tree.rows[leaf]),
            *tree.correction(leaf),
        )
        for group, root in zip(wrapper.grouping.names, tree.roots.tolist(), strict=True)
        for leaf, path in tree.paths(root)
    ]


def proxy_rules(wrapper: Wrapper) -> list[tuple[str, str]]:
    """List each predicted group with a condition that leads to it; nothing without a proxy."""
    if (proxy := wrapper.proxy) is None:
        return []
    found = [
        (int(proxy.group_of_node[leaf]), " and ".join(conditions(path, proxy.features)))
        for leaf, path in proxy.tree.paths(proxy.tree.root(0))
    ]
    names = wrapper.grouping.names
    return [(printable(names[group]), when or "every row") for group, when in sorted(found)]


def rules_text(wrapper: Wrapper) -> str:
    """Describe the whole wrapper for a terminal."""
    rules = leaf_rules(wrapper)
    lines = _introduction(wrapper)
    heading = "Predicted group" if wrapper.proxy else "Group"
    for group, members in groupby(rules, lambda rule: rule.group):
        lines += ["", f"{heading} {group}"]
        for rule in members:
            lines.append(f"  leaf {rule.leaf}: {rule.when}")
            lines.append(f"      {_action(rule, wrapper)}")
    if predictions := proxy_rules(wrapper):
        lines += ["", "The group is not read from the file, but predicted from these conditions."]
        for group, cases in groupby(predictions, lambda prediction: prediction[0]):
            lines += ["", f"Predicted as {group}", *(f"  {when}" for _, when in cases)]
    if wrapper.feature_columns:
        lines += ["", BRANCH_NOTE.replace(". A", ".\nA")]
    return "\n".join(lines)


def _introduction(wrapper: Wrapper) -> list[str]:
    fitted = wrapper.fitted
    tolerance = "" if fitted.tolerance is None else f", tolerance {fitted.tolerance:g}"
    lines = [
        f"Wrapper for {fitted.criterion} ({fitted.method}{tolerance}), "
        f"fitted on {fitted.rows:,} rows.",
        *([] if wrapper.changed else ["It leaves every score unchanged."]),
        f"Why fitting stopped: {fitted.stop_reason}",
        *fitted.notes,
        "",
    ]
    if wrapper.columns and wrapper.columns.score_range:
        low, high = map(number_text, wrapper.columns.score_range)
        lines.append(f"Scores are first mapped from {low} to {high} onto 0 to 1, as used below.")
    lines += [
        "In each leaf, logit(fair_score) = α × logit(score) + offset,",
        f"and fair_decision is 1 where fair_score is above {wrapper.threshold:g}.",
    ]
    return [printable(line) for line in lines]


def _action(rule: Rule, wrapper: Wrapper) -> str:
    parts = [f"{rule.rows:,} rows; " * (rule.rows > 0) + rule.effect]
    if rule.effect != "unchanged":
        parts[0] += f": α = {rule.alpha:.6g}, offset = {rule.offset:.6g}"
    if rule.clipped:
        parts.append(f"logit(score) is first clipped to [{rule.low:.6g}, {rule.high:.6g}]")
    return "; ".join([*parts, decision_text(rule, wrapper)])


def decision_text(rule: Rule, wrapper: Wrapper) -> str:
    """Say which of the original scores get a positive decision in this leaf."""
    needed = float(logit(wrapper.threshold)) - rule.offset
    bottom, top = sorted((rule.alpha * rule.low, rule.alpha * rule.high))
    if top <= needed or bottom > needed:
        return f"the decision is always {int(bottom > needed)}"
    score = float(sigmoid(needed / rule.alpha))
    point = score_text(score, wrapper.columns.score_range if wrapper.columns else None, 4)
    return f"decision 1 for a score {'above' if rule.alpha > 0 else 'below'} {point}"
