"""A fitted α-tree as flat arrays, and the routing of rows through it."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from functools import reduce
from typing import NamedTuple

import numpy as np

from alphafair.arrays import Array, Bools, Floats, Ints
from alphafair.core.correction import NO_CLIP, is_identity
from alphafair.core.sample import MISSING, Column, blocks, divide, rows_by_group

LEAF = -1
_FEW_NODES = 64


class Question(NamedTuple):
    """A node's test: is the category among ``codes``, or else is the number above ``cut``?

    ``codes`` may include MISSING. A missing number answers ``missing_yes``, so an infinite cut
    asks only whether it is missing.
    """

    feature: int
    cut: float = np.inf
    missing_yes: bool = False
    codes: tuple[int, ...] = ()

    @property
    def takes_missing(self) -> bool:
        """Whether a missing value answers yes."""
        return self.missing_yes or MISSING in self.codes

    def ask(self, values: Array) -> Bools:
        if self.codes:  # for so few, several times as fast as np.isin
            return reduce(np.logical_or, (np.equal(values, code) for code in self.codes))
        # As float64, or numpy would round the cut to the precision of a float32 column.
        cut = np.float64(self.cut)
        return ~(values <= cut) if self.missing_yes else values > cut


# The tests on the way to a node, each with its answer.
Path = tuple[tuple[Question, bool], ...]


class Correction(NamedTuple):
    """What a leaf does: logit η_f = alpha · clip(logit η_u, low, high) + offset."""

    alpha: float = 1.0
    offset: float = 0.0
    low: float = -NO_CLIP
    high: float = NO_CLIP

    @property
    def clipped(self) -> bool:
        return self.low > -NO_CLIP or self.high < NO_CLIP

    @property
    def changes(self) -> bool:
        return not is_identity(*self)

    def apply(self, logit: float) -> float:
        return self.alpha * min(max(logit, self.low), self.high) + self.offset

    def then(self, other: "Correction") -> "Correction":
        """This correction followed by another, as one (Lemma 1). The other's clip narrows this."""
        if not (self.changes and other.changes):
            return self if self.changes else other
        if self.alpha == 0:
            return self._replace(offset=other.apply(self.offset))
        floor, ceiling = sorted((bound - self.offset) / self.alpha for bound in other[2:])
        low, high = (min(max(bound, floor), ceiling) for bound in self[2:])
        offset = other.alpha * self.offset + other.offset
        return Correction(other.alpha * self.alpha, offset, low, high)


class Cap(NamedTuple):
    """What a run of trees adds to the logit: clip(base + the sum of their points, low, high)."""

    base: float = 0.0
    low: float = -np.inf
    high: float = np.inf

    def apply(self, points: Floats) -> Floats:
        return np.clip(self.base + points, self.low, self.high)


def category_question(feature: int, codes: Iterable[int]) -> Question:
    """Ask whether a feature's category is one of ``codes``."""
    return Question(feature, codes=tuple(sorted(set(codes))))


@dataclass
class Node:
    """A node while its tree is being built. An inner node keeps the values it had as a leaf."""

    rows: int
    alpha: float = 1.0
    offset: float = 0.0
    low: float = -NO_CLIP
    high: float = NO_CLIP
    question: Question | None = None
    yes: int = LEAF
    no: int = LEAF


@dataclass(frozen=True, eq=False)
class Tree:
    """One root for all rows, or one for each group.

    ``questions`` has the test of each inner node. The arrays after it are indexed by node, and
    children follow parents. A leaf makes a `Correction`, whose bounds are kept by leaf so that two
    trees compose exactly into one.

    In a tree with a ``cap``, a leaf has only an offset: its points. Neighbours in a chain that have
    the same cap form a run, whose points are summed before they are capped.
    """

    roots: Ints
    questions: Mapping[int, Question]
    yes: Ints
    no: Ints
    rows: Ints
    alpha: Floats
    offset: Floats
    low: Floats
    high: Floats
    cap: Cap | None = None

    @classmethod
    def from_nodes(
        cls, nodes: Sequence[Node], roots: Sequence[int], cap: Cap | None = None
    ) -> "Tree":
        questions = {index: node.question for index, node in enumerate(nodes) if node.question}
        others = {
            field.name: np.array([getattr(node, field.name) for node in nodes], dtype=field.type)
            for field in fields(Node)
            if field.name != "question"
        }
        return cls(np.array(roots), questions, **others, cap=cap)

    @classmethod
    def unchanging(cls, rows: Sequence[int], clip: float | None = None) -> "Tree":
        """Roots alone, with these counts of rows, which do no more to a logit than clip it."""
        bound = NO_CLIP if clip is None else clip
        return cls.from_nodes([Node(n, low=-bound, high=bound) for n in rows], range(len(rows)))

    def child(self, node: int, answer: bool) -> int:
        return int(self.yes[node] if answer else self.no[node])

    def correction(self, node: int) -> Correction:
        return Correction(*(float(getattr(self, name)[node]) for name in Correction._fields))

    def root(self, group: int) -> int:
        """The node at which a group's rows start."""
        return int(self.roots[group if len(self.roots) > 1 else 0])

    def paths(self, root: int) -> Iterator[tuple[int, Path]]:
        """Each leaf below ``root`` with its path, the yes side first."""
        waiting: list[tuple[int, Path]] = [(root, ())]
        while waiting:
            node, path = waiting.pop()
            if question := self.questions.get(node):
                for answer in (False, True):
                    waiting.append((self.child(node, answer), (*path, (question, answer))))
            else:
                yield node, path

    @property
    def leaves(self) -> Ints:
        return np.flatnonzero(self.yes == LEAF)

    @property
    def changed(self) -> bool:
        if self.cap and self.cap.apply(np.zeros(1)).any():
            return True
        return not is_identity(self.alpha, self.offset, self.low, self.high)[self.leaves].all()

    def group_of_node(self) -> Ints:
        """For each node, the position of the root above it."""
        groups = np.zeros(len(self.rows), dtype=np.intp)
        groups[self.roots] = np.arange(len(self.roots))
        for node in self.questions:
            groups[[self.yes[node], self.no[node]]] = groups[node]
        return groups

    def route(self, columns: Sequence[Column], groups: Ints) -> Ints:
        """Each row's leaf, or −1 where its group is −1."""
        leaves = np.full(len(groups), LEAF, dtype=np.int32)
        if len(self.roots) == 1:
            groups = np.minimum(groups, 0)
        if len(self.rows) <= _FEW_NODES:
            # Asking every row every question is then quicker than keeping track of who is where.
            starts = np.append(self.roots, LEAF).astype(np.int8)
            for block in blocks(len(groups)):
                at = starts.take(groups[block])
                for node, asked in sorted(self.questions.items()):
                    on_yes, on_no = np.int8(self.yes[node]), np.int8(self.no[node])
                    answers = asked.ask(columns[asked.feature].values[block])
                    at += (at == node) * (on_no - node + answers * (on_yes - on_no))
                leaves[block] = at
            return leaves
        # Larger than a cache block, since each node costs a few calls in every block.
        step = 262_144
        for start in range(0, len(groups), step):
            block = slice(start, start + step)
            members = rows_by_group(groups[block], len(self.roots))
            pending = list(zip(self.roots.tolist(), members, strict=True))
            while pending:
                node, rows = pending.pop()
                if (question := self.questions.get(node)) is None:
                    leaves[block][rows] = node
                elif len(rows):
                    values = columns[question.feature].values[block]
                    yes, no = divide(rows, question.ask(values[rows]))
                    pending += [(self.yes[node], yes), (self.no[node], no)]
        return leaves
