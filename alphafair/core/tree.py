"""A fitted α-tree as flat arrays, and the routing of rows through it."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import NamedTuple

import numpy as np

from alphafair.arrays import Array, Bools, Floats, Ints
from alphafair.core.correction import NO_CLIP, correct, is_identity
from alphafair.core.rows import blocks, divide, rows_by_group
from alphafair.core.sample import Column

LEAF = -1


class Question(NamedTuple):
    """A node's test.

    Numeric: is the value above ``cut``? A missing one answers ``missing_yes``, so an infinite
    cut asks only whether it is missing. Categorical: does the code equal ``cut``?
    """

    feature: int
    cut: float
    categorical: bool = False
    missing_yes: bool = False

    def ask(self, values: Array) -> Bools:
        if self.categorical:
            return np.equal(values, int(self.cut))
        # As float64, or numpy would round the cut to the precision of a float32 column.
        cut = np.float64(self.cut)
        return ~(values <= cut) if self.missing_yes else values > cut


NO_QUESTION = Question(LEAF, 0.0)


@dataclass
class Node:
    """A node while its tree is being built. An inner node keeps the values it had as a leaf."""

    rows: int
    alpha: float = 1.0
    offset: float = 0.0
    low: float = -NO_CLIP
    high: float = NO_CLIP
    question: Question = NO_QUESTION
    yes: int = LEAF
    no: int = LEAF


@dataclass(frozen=True, eq=False)
class Tree:
    """One root for each group. The other arrays are indexed by node; children follow parents.

    A leaf (``feature`` is LEAF) gives logit η_f = alpha · clip(logit η_u, low, high) + offset.
    Bounds are kept by leaf so that two trees compose exactly into one.
    """

    roots: Ints
    feature: Ints
    cut: Floats
    categorical: Bools
    missing_yes: Bools
    yes: Ints
    no: Ints
    rows: Ints
    alpha: Floats
    offset: Floats
    low: Floats
    high: Floats

    @classmethod
    def from_nodes(cls, nodes: Sequence[Node], roots: Sequence[int]) -> "Tree":
        questions = {
            name: np.array([getattr(node.question, name) for node in nodes])
            for name in Question._fields
        }
        others = {
            field.name: np.array([getattr(node, field.name) for node in nodes], dtype=field.type)
            for field in fields(Node)
            if field.name != "question"
        }
        return cls(roots=np.array(roots), **questions, **others)

    def question(self, node: int) -> Question:
        return Question(
            int(self.feature[node]),
            float(self.cut[node]),
            bool(self.categorical[node]),
            bool(self.missing_yes[node]),
        )

    @property
    def leaves(self) -> Ints:
        return np.flatnonzero(self.feature == LEAF)

    @property
    def changed(self) -> bool:
        return not is_identity(self.alpha, self.offset, self.low, self.high)[self.leaves].all()

    def group_of_node(self) -> Ints:
        groups = np.zeros(len(self.feature), dtype=np.intp)
        groups[self.roots] = np.arange(len(self.roots))
        for node in np.flatnonzero(self.feature != LEAF):
            groups[[self.yes[node], self.no[node]]] = groups[node]
        return groups

    def route(self, columns: Sequence[Column], groups: Ints) -> Ints:
        """Each row's leaf, or −1 where its group is −1."""
        leaves = np.full(len(groups), LEAF, dtype=np.int32)
        # Larger than a cache block, since each node costs a few calls in every block.
        step = 262_144
        for start in range(0, len(groups), step):
            block = slice(start, start + step)
            members = rows_by_group(groups[block], len(self.roots))
            pending = list(zip(self.roots.tolist(), members, strict=True))
            while pending:
                node, rows = pending.pop()
                if self.feature[node] == LEAF:
                    leaves[block][rows] = node
                elif len(rows):
                    question = self.question(node)
                    values = columns[question.feature].values[block]
                    yes, no = divide(rows, question.ask(values[rows]))
                    pending += [(self.yes[node], yes), (self.no[node], no)]
        return leaves

    def correct(self, leaves: Ints, scores: Floats) -> Floats:
        """The corrected scores. Leaf −1 leaves a score as it is."""
        tables = [
            np.append(self.alpha, 1.0),
            np.append(self.offset, 0.0),
            np.append(self.low, -NO_CLIP),
            np.append(self.high, NO_CLIP),
        ]
        corrected = np.empty(len(scores))
        for block in blocks(len(scores)):
            nodes = leaves[block].astype(np.intp)
            corrected[block] = correct(scores[block], *(table.take(nodes) for table in tables))
        return corrected
