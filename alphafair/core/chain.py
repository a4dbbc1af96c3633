"""Chains of α-trees, applied in turn to the logit. By Lemma 1 a chain is itself an α-tree."""

from collections.abc import Sequence
from itertools import groupby

import numpy as np

from alphafair.arrays import Floats, Ints
from alphafair.core.correction import is_identity, logit, sigmoid
from alphafair.core.sample import UNSEEN, Column, blocks
from alphafair.core.tree import Cap, Correction, Node, Path, Question, Tree
from alphafair.errors import AlphaFairError

# The most leaf numbers that `transform` holds at once, however long the chain.
_LEAVES_AT_ONCE = 2**23


def runs(trees: Sequence[Tree]) -> list[tuple[Cap | None, list[int]]]:
    """The positions of the trees, in runs of neighbours that share a cap or have none."""
    by_cap = groupby(range(len(trees)), key=lambda position: trees[position].cap)
    return [(cap, list(positions)) for cap, positions in by_cap]


def points(trees: Sequence[Tree], leaves: Ints, positions: Sequence[int]) -> Floats:
    """Each row's sum of points in the trees at these positions."""
    return sum((trees[at].offset.take(leaves[:, at]) for at in positions), np.zeros(len(leaves)))


def corrections(trees: Sequence[Tree], leaves: Sequence[int]) -> dict[int, Correction]:
    """What one row's leaves do in turn, by tree. A capped run is one shift, at its first tree."""
    steps = {}
    for cap, positions in runs(trees):
        if cap:
            (move,) = cap.apply(points(trees, np.array([leaves]), positions))
            steps[positions[0]] = Correction(1.0, float(move), -np.inf, np.inf)
        else:
            steps |= {at: trees[at].correction(leaves[at]) for at in positions}
    return steps


def route(trees: Sequence[Tree], columns: Sequence[Column], groups: Ints) -> Ints:
    """Each row's leaf in each tree, of shape (n, trees); −1 where its group is −1."""
    leaves = np.empty((len(groups), len(trees)), dtype=np.int32, order="F")
    for position, tree in enumerate(trees):
        leaves[:, position] = tree.route(columns, groups)
    return leaves


def correct(trees: Sequence[Tree], leaves: Ints, scores: Floats) -> Floats:
    """Equation (3) for each tree or capped run in turn, for ``leaves`` of shape (n, trees).

    A score that nothing moves, or that is in leaf −1, comes back exactly.
    """
    tables = [_leaf_table(tree) for tree in trees]
    corrected = np.empty(len(scores))
    for block in blocks(len(scores)):
        logits = logit(scores[block])
        moved = np.zeros(len(logits), dtype=bool)
        for cap, positions in runs(trees):
            if cap:
                move = cap.apply(points(trees, leaves[block], positions))
                move[leaves[block, 0] < 0] = 0.0
                logits += move
                moved |= move != 0
                continue
            for at in positions:
                alpha, offset, low, high = tables[at].take(leaves[block, at], axis=1)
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


def compose_trees(
    first: Tree, second: Tree, pairs: Sequence[tuple[int, int]], max_nodes: int
) -> Tree | None:
    """The tree that applies ``first`` and then ``second``, with a root for each pair of groups.

    Both must number features and categories alike. A node that needs both trees' tests has
    no known row count, and gets 0. None means that the tree would have over ``max_nodes``.
    """
    nodes: list[Node] = []
    pending: list[tuple[int, int, Path]] = [
        (first.root(one), second.root(other), ()) for one, other in pairs
    ]
    rows_known = [len(first.roots) == len(pairs)] * len(pairs)
    for position, (one, other, path) in enumerate(pending):
        if len(pending) > max_nodes:
            return None
        in_first = one in first.questions
        # Skip the second tree's tests that the path has already answered.
        while not in_first and other in second.questions:
            if (answer := implied_answer(second.questions[other], path)) is None:
                break
            other = second.child(other, answer)
        node = Node(int(first.rows[one]) if rows_known[position] else 0)
        nodes.append(node)
        tree, source = (first, one) if in_first else (second, other)
        if (question := tree.questions.get(source)) is None:
            both = first.correction(one).then(second.correction(other))
            node.alpha, node.offset, node.low, node.high = both
            continue
        node.question, node.yes, node.no = question, len(pending), len(pending) + 1
        for answer in (True, False):
            child, longer = tree.child(source, answer), (*path, (question, answer))
            pending.append((child, other, longer) if in_first else (one, child, longer))
            rows_known.append(rows_known[position] and in_first)
    return Tree.from_nodes(nodes, range(len(pairs)), first.cap)


def implied_answer(question: Question, path: Path) -> bool | None:
    """The answer that every row on this path gives, if there is one."""
    earlier = [(asked, answer) for asked, answer in path if asked.feature == question.feature]
    # One value of each kind that these tests can tell apart.
    if question.codes:
        values = np.r_[*(asked.codes for asked, _ in earlier), question.codes, UNSEEN]
    else:
        cuts = np.array([question.cut, *(asked.cut for asked, _ in earlier)])
        finite = cuts[np.isfinite(cuts)]
        values = np.r_[finite, np.nextafter(finite.max(initial=0.0), np.inf), np.nan]
    for asked, answer in earlier:
        values = values[asked.ask(values) == answer]
    answers = set(question.ask(values).tolist())
    return bool(answers.pop()) if len(answers) == 1 else None


def invert(trees: Sequence[Tree], leaves: Ints, corrected: Floats) -> Floats:
    """The scores, as clipped, that a chain turned into ``corrected`` in these ``leaves``."""
    logits = logit(corrected)
    for cap, positions in reversed(runs(trees)):
        if cap:
            logits = logits - cap.apply(points(trees, leaves, positions))
            continue
        for position in reversed(positions):
            tree, nodes = trees[position], leaves[:, position]
            if len(flat := nodes[tree.alpha[nodes] == 0]):
                place = f" of tree {position + 1}" if len(trees) > 1 else ""
                raise AlphaFairError(
                    f"Leaf {flat[0]}{place} has α = 0. "
                    "It gives all its rows one score, which cannot be undone."
                )
            logits = (logits - tree.offset[nodes]) / tree.alpha[nodes]
    return sigmoid(logits)
