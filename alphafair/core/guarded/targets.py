"""What guarded trees are grown toward: better probabilities, or meeting the constraints."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from alphafair.arrays import Floats, Ints
from alphafair.core.constraint import Problem
from alphafair.core.correction import logit, sigmoid
from alphafair.core.guarded.grower import FALSE_ALARM, Grower, Splitting
from alphafair.core.guarded.newton import IDENTITY, Regression, fit_line, followed_by
from alphafair.core.guarded.scale import Scale
from alphafair.core.sample import Column, Sample, rows_by_group
from alphafair.core.tree import Node, Tree
from alphafair.metrics import group_means

_PASSES = 3
# The size of the model that stands in for the labels, and the rows at which it starts to shrink.
# With many rows the counted rates are precise, and need little help from it.
_HELPER_TREES, _HELPER_STEPS, _HELPER_ROWS = 12, 8, 50_000


def shared_chain(
    splitting: Splitting, data: Regression, trees: int, steps: int
) -> tuple[list[Tree], Regression]:
    """Trees with one root, each on the last one's logits, until one does not beat noise."""
    chain: list[Tree] = []
    for _ in range(trees):
        grower = Grower(splitting, chain, data)
        grower.grow(steps)
        if not grower.steps:
            break
        chain, data = grower.draft.trees, replace(data, logits=grower.draft.logits)
    return chain, data


def group_table(
    sample: Sample, data: Regression, attributes: Sequence[Sample], min_rows: int
) -> Tree:
    """A tree of roots alone, whose lines calibrate the groups that those roots tell apart."""
    counts = np.bincount(sample.groups, minlength=sample.n_groups)
    one_row = np.zeros(sample.n_groups, dtype=np.intp)
    one_row[sample.groups] = np.arange(len(sample.groups))
    # An attribute can be calibrated only if a row's root tells its group.
    known = all(np.array_equal(a.groups[one_row][sample.groups], a.groups) for a in attributes)
    lines = _calibrating_lines(data, attributes if known else [sample], min_rows, one_row)
    lines = np.where(counts[:, None], lines, IDENTITY).tolist()
    nodes = [Node(count, *line) for count, line in zip(counts.tolist(), lines, strict=True)]
    return Tree.from_nodes(nodes, range(sample.n_groups))


def group_aware_chances(
    splitting: Splitting, data: Regression, attributes: Sequence[Sample]
) -> Floats:
    """Each row's chance of a positive label, by a model that reads the groups and is not kept.

    Rates that are taken from it, and not from the labels, do not follow a small group's noise.
    """
    if trees := min(_HELPER_TREES * _HELPER_ROWS // len(data.logits), _HELPER_TREES):
        table = splitting.table.extended([Column(a.groups, a.n_groups) for a in attributes])
        with_groups = Splitting(table, splitting.min_leaf, in_chain=True)
        _, data = shared_chain(with_groups, data, trees, _HELPER_STEPS)
    lines = _calibrating_lines(data, attributes, splitting.min_leaf, slice(None))
    return sigmoid(lines[..., 0] * data.logits + lines[..., 1])


def _calibrating_lines(
    data: Regression, attributes: Sequence[Sample], min_rows: int, wanted: slice | Ints
) -> Floats:
    """A line for each of the ``wanted`` rows, of shape (rows, 2), that calibrates every group.

    The attributes overlap, so each is fitted again after the others. The result is IDENTITY if all
    the lines together gain no more than noise would.
    """
    from scipy.special import chdtri  # slow to import, and most fits never come here

    found, logits, evidence, n_lines = IDENTITY, data.logits.copy(), 0.0, 0
    members = [rows_by_group(each.groups, each.n_groups) for each in attributes]
    passes = _PASSES if len(attributes) > 1 else 1
    for turn, (attribute, groups) in enumerate([*zip(attributes, members, strict=True)] * passes):
        lines = np.tile(IDENTITY, (attribute.n_groups, 1))
        for group, rows in enumerate(groups):
            own = replace(data, logits=logits).take(rows)
            if own.effective_rows < min_rows:
                continue
            lines[group], gain = fit_line(own, IDENTITY)
            logits[rows] = lines[group, 0] * own.logits + lines[group, 1]
            if turn < len(attributes):
                evidence, n_lines = evidence + gain / own.weight_per_row, n_lines + 1
        found = followed_by(found, lines[attribute.groups[wanted]])
    return found if n_lines and 2 * evidence > chdtri(2 * n_lines, FALSE_ALARM) else IDENTITY


# Rows within about this many logits of the boundary count most: far from it, no decision turns.
_NEAR = 2.5


def toward_constraints(
    problem: Problem, scale: Scale, chances: Floats, data: Regression, duals: Floats
) -> Regression:
    """Targets and weights whose best fit is above the boundary just where selecting a row pays.

    This is the paper's own scheme, in which a criterion supplies a measure and a target. A tree
    that is grown so finds where a gap is cheapest to close, without predicting anybody's group.
    ``duals`` are those of the compared groups' rates, and ``chances`` stand in for the labels
    in those rates.
    """
    extra = _row_costs(problem, scale, chances, data.logits, duals)
    for_yes = data.targets + np.maximum(-extra, 0.0) / (1 - scale.price)
    both = for_yes + 1 - data.targets + np.maximum(extra, 0.0) / scale.price
    weights = both if problem.sample.weights is None else both * problem.sample.weights
    if any(each.rate.quantity != "score" for each in problem.constraints):
        weights = weights / (1 + ((data.logits - logit(scale.price)) / _NEAR) ** 2) ** 2
    return replace(data, targets=for_yes / both, weights=weights)


def _row_costs(
    problem: Problem, scale: Scale, chances: Floats, logits: Floats, duals: Floats
) -> Floats:
    """What a positive decision for each row costs through the rates."""
    weights, total, first = problem.sample.weights, np.zeros(len(logits)), 0
    for constraint, compared in problem.compared.items():
        own, first = duals[first : first + compared.sum()], first + int(compared.sum())
        if not own.any():
            continue
        groups, n_groups = problem.groups(constraint)
        form = constraint.rate.coefficients()[[0, 2]]
        counts, slope = (if_no + (if_yes - if_no) * chances for if_no, if_yes in form)
        if constraint.rate.needs_labels and (known := problem.sample.known) is not None:
            counts, slope = counts * known, slope * known
        mass = np.bincount(groups, weights, n_groups)
        shares = group_means(counts, groups, n_groups, weights) * mass / mass.sum()
        per_row = np.zeros(n_groups)
        per_row[compared] = own / shares[compared]
        if constraint.rate.quantity == "score":
            scores = scale.scores(logits)
            slope *= scale.outward[0] * scores * (1 - scores)
        total += per_row[groups] * slope
    return total
