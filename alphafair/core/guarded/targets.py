"""What rules are fitted to: which rows, their labels, and a model's chances in their place."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from alphafair.arrays import Array, Floats, Ints
from alphafair.core.correction import sigmoid
from alphafair.core.guarded.grower import FALSE_ALARM, Grower, Splitting
from alphafair.core.guarded.newton import IDENTITY, Regression, fit_line, followed_by, repeats_of
from alphafair.core.sample import Column, Sample, rows_by_group
from alphafair.core.tree import Node, Tree

_PASSES = 3
# The size of the model that stands in for the labels.
_HELPER_TREES, _HELPER_STEPS = 12, 8
# More rows than this hardly improve a few dozen rules. Limits are still met on all of them.
_ROWS_TO_GROW_ON = 50_000
# The weight of a row with no outcome. Not 0, since a leaf may hold only such rows.
_NO_EVIDENCE = 1e-9


def label_regression(sample: Sample, logits: Floats) -> Regression:
    """The labels on these calibrated logits. A row with no outcome is taken at its score's word."""
    targets = sigmoid(logits) if sample.outcomes is None else sample.outcomes
    weights = sample.weights
    if sample.known is not None and sample.known.any():
        targets = np.where(sample.known, targets, sigmoid(logits))
        weights = np.where(sample.known, 1.0, _NO_EVIDENCE) * (1.0 if weights is None else weights)
    repeats = None if sample.ids is None else repeats_of(sample.ids, targets - sigmoid(logits))
    return Regression(logits, targets, weights, repeats)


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
        chain, logits = grower.draft()
        data = replace(data, logits=logits)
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
    table = splitting.table.extended([Column(a.groups, a.n_groups) for a in attributes])
    with_groups = Splitting(table, splitting.min_leaf, in_chain=True)
    _, data = shared_chain(with_groups, data, _HELPER_TREES, _HELPER_STEPS)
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


class Chosen(NamedTuple):
    """Some rows, cell by cell; how many rows each stands for; and where each cell starts."""

    rows: Ints
    stand_for: Floats
    starts: Ints


def rows_to_grow_on(sample: Sample, attributes: Sequence[Sample]) -> Chosen:
    """All the rows or about `_ROWS_TO_GROW_ON`, where a cell's rows share all their groups.

    They are put in order of their contents, so that neither the file's order nor the groups' names
    can change a sum. A small cell keeps a larger share of its rows, taken at even steps.
    """
    cells = sample.groups.astype(np.intp)
    for attribute in attributes:
        if attribute.groups is not sample.groups:
            codes = cells * attribute.n_groups + attribute.groups
            cells = (np.cumsum(np.bincount(codes) > 0) - 1).take(codes)
    sizes = np.bincount(cells)
    by_size = np.argsort(sizes, kind="stable")
    keys = (4.0 * np.argsort(by_size)).take(cells) + sample.scores
    keys += 0 if sample.outcomes is None else 2.0 * sample.outcomes
    order = np.argsort(keys)
    same = np.diff(keys[order]) == 0
    if (tied := np.r_[same, False] | np.r_[False, same]).any():
        rows = order[tied]
        order[tied] = rows[np.lexsort((_fingerprints(sample.take(rows)), keys[rows]))]
    sizes = sizes[by_size][sizes[by_size] > 0]
    kept = sizes
    if len(cells) > 1.2 * _ROWS_TO_GROW_ON:
        shares = np.sqrt(sizes) / np.sqrt(sizes).sum()
        kept = np.minimum(np.ceil(_ROWS_TO_GROW_ON * shares).astype(np.intp), sizes)
    starts = np.cumsum(kept) - kept
    stand_for = np.repeat(sizes / kept, kept)
    within = np.arange(kept.sum()) - np.repeat(starts, kept)
    steps = ((within + 0.5) * stand_for).astype(np.intp)
    places = np.repeat(np.cumsum(sizes) - sizes, kept) + steps
    return Chosen(order[places], stand_for, starts)


def _fingerprints(sample: Sample) -> Floats:
    """Numbers that tell rows apart, whatever the columns' order and the categories' names."""
    total = np.zeros(len(sample.scores)) if sample.weights is None else sample.weights.round(6)
    for values, n_categories in sample.columns:
        numbers: Array
        if n_categories is None:  # a blank becomes a number that rows seldom have
            numbers = np.nan_to_num(values.astype(np.float64), nan=0.37)
        else:
            numbers = np.bincount(codes := values.astype(np.intp) + 1).take(codes)
        total = total + np.sin(numbers + np.log(np.count_nonzero(numbers == numbers.max())))
    return total
