"""Two trees as one (Lemma 1), and a chain's inverse."""

from collections.abc import Sequence

import numpy as np

from alphafair.arrays import Floats, Ints
from alphafair.core.correction import logit, sigmoid
from alphafair.core.sample import UNSEEN
from alphafair.core.tree import LEAF, Node, Path, Question, Tree
from alphafair.errors import AlphaFairError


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
        in_first = first.feature[one] != LEAF
        while not in_first and second.feature[other] != LEAF:
            answer = implied_answer(second.question(other), path)
            if answer is None:
                break
            other = int(second.yes[other] if answer else second.no[other])
        node = Node(int(first.rows[one]) if rows_known[position] else 0)
        nodes.append(node)
        if not in_first and second.feature[other] == LEAF:
            both = first.correction(one).then(second.correction(other))
            node.alpha, node.offset, node.low, node.high = both
            continue
        tree, source = (first, one) if in_first else (second, other)
        node.question, node.yes, node.no = tree.question(source), len(pending), len(pending) + 1
        for child, answer in ((int(tree.yes[source]), True), (int(tree.no[source]), False)):
            longer = (*path, (node.question, answer))
            pending.append((child, other, longer) if in_first else (one, child, longer))
            rows_known.append(rows_known[position] and bool(in_first))
    return Tree.from_nodes(nodes, range(len(pairs)))


def implied_answer(question: Question, path: Path) -> bool | None:
    """The answer that every row on this path gives, if there is one."""
    earlier = [(asked, answer) for asked, answer in path if asked.feature == question.feature]
    # One value of each kind that these tests can tell apart.
    if question.categorical:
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
    for position, tree in reversed(list(enumerate(trees))):
        nodes = leaves[:, position]
        if len(flat := nodes[tree.alpha[nodes] == 0]):
            place = f" of tree {position + 1}" if len(trees) > 1 else ""
            raise AlphaFairError(
                f"Leaf {flat[0]}{place} has α = 0. "
                "It gives all its rows one score, which cannot be undone."
            )
        logits = (logits - tree.offset[nodes]) / tree.alpha[nodes]
    return sigmoid(logits)
