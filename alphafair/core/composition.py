"""Two trees as one (Lemma 1), and a tree's inverse."""

from collections.abc import Sequence

import numpy as np

from alphafair.arrays import Floats, Ints
from alphafair.core.correction import is_identity, logit, sigmoid
from alphafair.core.sample import UNSEEN
from alphafair.core.tree import LEAF, Node, Question, Tree
from alphafair.errors import AlphaFairError

Path = tuple[tuple[Question, bool], ...]


def compose_trees(
    first: Tree, second: Tree, pairs: Sequence[tuple[int, int]], max_nodes: int
) -> Tree:
    """The tree that applies ``first`` and then ``second``, with a root for each pair of groups.

    Both must number features and categories alike. A node that needs both trees' tests has
    no known row count, and gets 0.
    """
    nodes: list[Node] = []
    pending: list[tuple[int, int, Path]] = [
        (int(first.roots[one]), int(second.roots[other]), ()) for one, other in pairs
    ]
    rows_known = [len(first.roots) == len(pairs)] * len(pairs)
    for position, (one, other, path) in enumerate(pending):
        if len(pending) > max_nodes:
            raise AlphaFairError(
                f"The composed tree would pass the limit of {max_nodes:,} nodes. "
                "Apply the two wrappers in turn instead."
            )
        in_first = first.feature[one] != LEAF
        while not in_first and second.feature[other] != LEAF:
            answer = _implied_answer(second.question(other), path)
            if answer is None:
                break
            other = int(second.yes[other] if answer else second.no[other])
        node = Node(int(first.rows[one]) if rows_known[position] else 0)
        nodes.append(node)
        if not in_first and second.feature[other] == LEAF:
            node.alpha, node.offset, node.low, node.high = _chain(first, one, second, other)
            continue
        tree, source = (first, one) if in_first else (second, other)
        node.question, node.yes, node.no = tree.question(source), len(pending), len(pending) + 1
        for child, answer in ((int(tree.yes[source]), True), (int(tree.no[source]), False)):
            longer = (*path, (node.question, answer))
            pending.append((child, other, longer) if in_first else (one, child, longer))
            rows_known.append(rows_known[position] and bool(in_first))
    return Tree.from_nodes(nodes, range(len(pairs)))


def _implied_answer(question: Question, path: Path) -> bool | None:
    """The answer that every row on this path gives, if there is one."""
    earlier = [(asked, answer) for asked, answer in path if asked.feature == question.feature]
    cuts = np.array([question.cut, *(asked.cut for asked, _ in earlier)])
    # One value of each kind that these tests can tell apart.
    if question.categorical:
        values = np.r_[*(asked.codes for asked, _ in earlier), question.codes, UNSEEN]
    else:
        finite = cuts[np.isfinite(cuts)]
        values = np.r_[finite, np.nextafter(finite.max(initial=0.0), np.inf), np.nan]
    for asked, answer in earlier:
        values = values[asked.ask(values) == answer]
    answers = set(question.ask(values).tolist())
    return bool(answers.pop()) if len(answers) == 1 else None


def _chain(first: Tree, one: int, second: Tree, other: int) -> tuple[float, float, float, float]:
    """α, offset and bounds of one leaf after another. The second's clip narrows the first's."""
    (alpha, offset, low, high), then = (
        (float(tree.alpha[n]), float(tree.offset[n]), float(tree.low[n]), float(tree.high[n]))
        for tree, n in ((first, one), (second, other))
    )
    if is_identity(*then):
        return alpha, offset, low, high
    then_alpha, then_offset, then_low, then_high = then
    if alpha == 0:
        return 0.0, then_alpha * min(max(offset, then_low), then_high) + then_offset, low, high
    floor, ceiling = sorted(((then_low - offset) / alpha, (then_high - offset) / alpha))
    low, high = (min(max(bound, floor), ceiling) for bound in (low, high))
    return then_alpha * alpha, then_alpha * offset + then_offset, low, high


def invert(tree: Tree, leaves: Ints, corrected: Floats) -> Floats:
    """The clipped scores that ``tree`` turned into ``corrected``."""
    alpha = tree.alpha[leaves]
    if not alpha.all():
        raise AlphaFairError(
            f"Leaf {leaves[alpha == 0][0]} has α = 0. It gives all its rows one score, "
            "which cannot be undone."
        )
    return sigmoid((logit(corrected) - tree.offset[leaves]) / alpha)
