"""A chain of α-trees, applied in turn to the logit. By Lemma 1 it is itself an α-tree."""

from collections.abc import Sequence

import numpy as np

from alphafair.arrays import Floats, Ints
from alphafair.core.correction import is_identity, logit, sigmoid
from alphafair.core.sample import Column, blocks
from alphafair.core.tree import Tree

# The most leaf numbers that `transform` holds at once, however long the chain.
_LEAVES_AT_ONCE = 2**23


def route(trees: Sequence[Tree], columns: Sequence[Column], groups: Ints) -> Ints:
    """Each row's leaf in each tree, of shape (n, trees); −1 where its group is −1."""
    leaves = np.empty((len(groups), len(trees)), dtype=np.int32, order="F")
    for position, tree in enumerate(trees):
        leaves[:, position] = tree.route(columns, groups)
    return leaves


def correct(trees: Sequence[Tree], leaves: Ints, scores: Floats) -> Floats:
    """Equation (3) for each tree in turn, for rows in these ``leaves``, of shape (n, trees).

    A score that meets only identity leaves, or leaf −1, comes back exactly.
    """
    tables = [_leaf_table(tree) for tree in trees]
    corrected = np.empty(len(scores))
    for block in blocks(len(scores)):
        logits = logit(scores[block])
        moved = np.zeros(len(logits), dtype=bool)
        for table, nodes in zip(tables, leaves[block].T, strict=True):
            alpha, offset, low, high = table.take(nodes, axis=1)
            logits = alpha * np.clip(logits, low, high) + offset
            moved |= high < np.inf
        # A round trip through the logit would move the last digits of an untouched score.
        corrected[block] = np.where(moved, sigmoid(logits), scores[block])
    return corrected


def transform(
    trees: Sequence[Tree], columns: Sequence[Column], groups: Ints, scores: Floats
) -> Floats:
    """Route the rows and correct their scores."""
    corrected = np.empty(len(scores))
    step = _LEAVES_AT_ONCE // max(len(trees), 1)
    for start in range(0, len(scores), step):
        rows = slice(start, start + step)
        part = [column._replace(values=column.values[rows]) for column in columns]
        corrected[rows] = correct(trees, route(trees, part, groups[rows]), scores[rows])
    return corrected


def _leaf_table(tree: Tree) -> Floats:
    """α, offset, low and high by node, and last for leaf −1. An identity has infinite bounds."""
    values = (tree.alpha, tree.offset, tree.low, tree.high)
    identity = np.array([[1.0], [0.0], [-np.inf], [np.inf]])
    return np.hstack([np.where(is_identity(*values), identity, values), identity])
