"""Better probabilities: a chain of trees for all rows, and a line for each group."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from alphafair.arrays import Floats, Ints
from alphafair.core.correction import sigmoid
from alphafair.core.guarded.grower import FALSE_ALARM, Grower, Splitting
from alphafair.core.guarded.newton import IDENTITY, Regression, fit_line, followed_by
from alphafair.core.problem import Division
from alphafair.core.rows import rows_by_group
from alphafair.core.sample import Column, Sample
from alphafair.core.tree import Node, Tree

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
        grower = Grower(splitting, data, earlier=chain)
        if not grower.grow(steps):
            break
        tree, logits = grower.fitted()
        chain, data = [*chain, tree], replace(data, logits=logits)
    return chain, data


def group_table(
    sample: Sample, data: Regression, attributes: Sequence[Division], min_rows: int
) -> Tree:
    """A tree of roots alone, whose lines calibrate the groups that those roots tell apart."""
    counts = np.bincount(sample.groups, minlength=sample.n_groups)
    one_row = np.zeros(sample.n_groups, dtype=np.intp)
    one_row[sample.groups] = np.arange(len(sample.groups))
    read = all(np.array_equal(groups[one_row][sample.groups], groups) for groups, _ in attributes)
    divisions = attributes if read else [Division(sample.groups, sample.n_groups)]
    lines = _line_of_rows(_calibrating_lines(data, divisions, min_rows), one_row)
    lines = np.where(counts[:, None], lines, IDENTITY).tolist()
    nodes = [Node(count, *line) for count, line in zip(counts.tolist(), lines, strict=True)]
    return Tree.from_nodes(nodes, range(sample.n_groups))


def group_aware_chances(
    splitting: Splitting, data: Regression, attributes: Sequence[Division]
) -> Floats:
    """Each row's chance of a positive label, by a model that reads the groups and is not kept.

    Rates that are taken from it, and not from the labels, do not follow a small group's noise.
    """
    if trees := min(_HELPER_TREES * _HELPER_ROWS // len(data.logits), _HELPER_TREES):
        table = splitting.table.extended([Column(*attribute) for attribute in attributes])
        with_groups = Splitting(table, splitting.min_leaf, in_chain=True)
        _, data = shared_chain(with_groups, data, trees, _HELPER_STEPS)
    lines = _line_of_rows(_calibrating_lines(data, attributes, splitting.min_leaf), slice(None))
    return sigmoid(lines[..., 0] * data.logits + lines[..., 1])


def _calibrating_lines(
    data: Regression, attributes: Sequence[Division], min_rows: int
) -> list[tuple[Division, Floats]]:
    """Lines, of shape (groups, 2), that calibrate every group when they are applied in turn.

    The attributes overlap, so each is fitted again after the others. There are no lines if all of
    them together gain no more than noise would.
    """
    from scipy.special import chdtri  # slow to import, and most fits never come here

    found: list[tuple[Division, Floats]] = []
    logits, evidence, n_lines = data.logits.copy(), 0.0, 0
    members = [rows_by_group(*attribute) for attribute in attributes]
    passes = _PASSES if len(attributes) > 1 else 1
    for attribute, groups in [*zip(attributes, members, strict=True)] * passes:
        lines = np.tile(IDENTITY, (attribute.n_groups, 1))
        for group, rows in enumerate(groups):
            own = replace(data, logits=logits).take(rows)
            if own.effective_rows < min_rows:
                continue
            lines[group], gain = fit_line(own, IDENTITY)
            logits[rows] = lines[group, 0] * own.logits + lines[group, 1]
            if len(found) < len(attributes):
                evidence, n_lines = evidence + gain / own.weight_per_row, n_lines + 1
        found.append((attribute, lines))
    return found if n_lines and 2 * evidence > chdtri(2 * n_lines, FALSE_ALARM) else []


def _line_of_rows(found: Sequence[tuple[Division, Floats]], rows: slice | Ints) -> Floats:
    lines = IDENTITY
    for attribute, own in found:
        lines = followed_by(lines, own[attribute.groups[rows]])
    return lines
