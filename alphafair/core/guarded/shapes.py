"""The rules that a repair may have, as they grow: here one tree or a chain, and in `card` a card.

Each split adds a term: a row of the design, which is 1 for the rows on its yes side. A leaf's
points are the sum of the terms on the way to it. The solver sets their values, all at once.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from alphafair.arrays import Array, Floats, Ints
from alphafair.core.binning import BinnedTable
from alphafair.core.growth import OUT_OF_ITERATIONS, GrowthStep
from alphafair.core.guarded.grower import NOTHING_BEATS_NOISE, Splitting
from alphafair.core.guarded.newton import MIN_SLOPE
from alphafair.core.sample import Sample, divide, rows_by_group
from alphafair.core.splitting import Share, Split, best_set_split, best_split, histogram
from alphafair.core.tree import Node, Tree

# A Newton step takes time in the square of the terms.
MAX_TERMS = 600
_SPLITS_IN_A_ROUND = 4
_MOST_GROUPS_WITH_SLOPES = 12


class Pull(NamedTuple):
    """What the rows ask of the next split.

    Attributes
    ----------
    statistics
        By row: the loss's gradient and curvature, the square of the part of the gradient that no
        rule can foresee, and how much of one independent person the row is.
    unit, bar
        What counts as one nat of gain, and the nats that a split must gain.
    """

    statistics: Sequence[Floats]
    ridge: float
    unit: float
    bar: float
    min_leaf: int

    def sums(self, splitting: Splitting, rows: Ints) -> Floats:
        return histogram(
            splitting.table, rows, lambda block: [each[rows[block]] for each in self.statistics]
        )

    def step(self, sums: Floats) -> Floats:
        """The points that Newton's method would give the rows with these sums."""
        return np.asarray(-sums[1] / (sums[2] + self.ridge))

    def merit(self, sums: Floats) -> Floats:
        _, gradient, curvature, noise, people = sums
        gain = (gradient**2 - noise) / (curvature + self.ridge) / self.unit
        # A few heavy weights, or a few people with many rows, make no rule.
        return np.where(people >= self.min_leaf / 2 - 1e-6, gain, -1e12)

    def best(
        self, table: BinnedTable, sums: Floats, sets: bool, share: Share | None = None
    ) -> Split | None:
        """The best split that is worth making. With ``sets`` it may name several categories."""
        splits = [best_split(table, sums, self.merit, self.min_leaf, share)]
        if sets:
            splits.append(best_set_split(table, sums, self.step(sums), self.merit, self.min_leaf))
        worthy = (split for split in splits if split and split.gain > self.bar)
        return max(worthy, key=lambda split: split.gain, default=None)


class Shape(ABC):
    """Rules that grow on the rows of ``sample``.

    Attributes
    ----------
    design
        Of shape (terms, rows).
    steps, terms_after
        The iterations so far, and the number of terms after each.
    """

    def __init__(self, sample: Sample, splitting: Splitting) -> None:
        self.sample, self.splitting = sample, splitting
        self.design = np.zeros((0, len(sample.scores)), dtype=np.float32)
        self.steps, self.terms_after = [GrowthStep("offsets")], [0]
        self.stop_reason, self.splits = NOTHING_BEATS_NOISE, 0
        self.has_slopes = False
        self._new: list[Array] = []

    @property
    @abstractmethod
    def progress(self) -> float:
        """The share of the allowed growth that has been used."""

    @abstractmethod
    def _split(self, pull: Pull) -> None:
        """Make a few splits, if any is worth it."""

    @abstractmethod
    def floors(self) -> tuple[Floats, Floats]:
        """A and b, such that the terms' values must keep A · values ≥ b."""

    @abstractmethod
    def places(self, sample: Sample) -> list[Ints]:
        """Each row's leaf in each tree."""

    @abstractmethod
    def effect(self, values: Floats, places: list[Ints], margins: Floats) -> Floats | float:
        """What the rules add to rows in these ``places``, whose own logits are ``margins``."""

    @abstractmethod
    def trees(self, values: Floats, places: list[Ints]) -> list[Tree]:
        """The rules, with the counts of the rows in these ``places``."""

    def grow(self, pull: Pull) -> bool:
        """Take one round of splits, and say whether there was any."""
        before = self.splits
        if self.progress >= 1 or len(self.design) >= MAX_TERMS:
            full = f"the rules reached the limit of {MAX_TERMS} terms"
            self.stop_reason = OUT_OF_ITERATIONS if self.progress >= 1 else full
        elif self.splitting.table.columns:
            self._split(pull)
            self._extend()
        return self.splits > before

    def _term(self, column: Array) -> int:
        self._new.append(column)
        return self._n_terms - 1

    @property
    def _n_terms(self) -> int:
        return len(self.design) + len(self._new)

    def _extend(self) -> None:
        self.design, self._new = np.vstack([self.design, *self._new], dtype=np.float32), []

    def _log(self, step: GrowthStep) -> None:
        self.steps.append(step)
        self.terms_after.append(self._n_terms)


@dataclass
class _Sketch:
    """A tree with, by node, the terms of its offset and of its slope; and by leaf, its rows."""

    members: dict[int, Ints]
    slopes: list[list[int]]
    sloped: bool = False
    nodes: list[Node] = field(init=False)

    def __post_init__(self) -> None:
        self.n_roots = len(self.members)
        self.nodes = [Node(0) for _ in self.members]
        self.offsets: list[list[int]] = [[] for _ in self.members]

    @property
    def splits(self) -> int:
        return len(self.members) - self.n_roots

    def lines(self, values: Floats) -> tuple[Floats, Floats]:
        """What each node adds to the slope, and its offset."""
        slopes, offsets = (
            np.array([values[terms].sum() for terms in by_node])
            for by_node in (self.slopes, self.offsets)
        )
        return slopes, offsets

    def tree(self) -> Tree:
        return Tree.from_nodes(self.nodes, range(self.n_roots))


class Trees(Shape):
    """At most ``trees`` trees of ``splits`` splits. Only the first has a root for each group.

    With ``margins``, which are the rows' logits, the first tree's leaves have slopes too.
    """

    def __init__(
        self, sample: Sample, splitting: Splitting, trees: int, splits: int, margins: Floats | None
    ) -> None:
        super().__init__(sample, splitting)
        self._most_trees, self._most_splits, self._margins = trees, splits, margins
        members = dict(enumerate(rows_by_group(sample.groups, sample.n_groups)))
        slopes: list[list[int]] = [[] for _ in members]
        if margins is not None:
            self.has_slopes = True
            slopes = [[self._term(margins)]] * len(members)
            if 1 < len(members) <= _MOST_GROUPS_WITH_SLOPES:
                slopes = [[0, self._term(margins * (sample.groups == root))] for root in members]
            self._extend()
            if splitting.in_chain:  # whose first tree then holds the offsets too
                self.steps, self.terms_after = [], []
                self._log(GrowthStep("offsets"))
        self._sketches = [_Sketch(members, slopes, margins is not None)]

    @property
    def progress(self) -> float:
        most = self._most_splits
        done = (len(self._sketches) - 1) * most + self._sketches[-1].splits
        return done / (self._most_trees * most) if most else 1.0

    def _split(self, pull: Pull) -> None:
        last = self._sketches[-1]
        if last.splits < self._most_splits and self._split_leaves(last, pull):
            return
        if len(self._sketches) < self._most_trees and (last.splits or last.n_roots > 1):
            self._sketches.append(_Sketch({0: np.arange(len(self.sample.scores))}, [[]]))
            self._split_leaves(self._sketches[-1], pull)

    def _split_leaves(self, sketch: _Sketch, pull: Pull) -> bool:
        found: dict[int, Split | None] = {}
        before = self.splits
        for _ in range(min(_SPLITS_IN_A_ROUND, self._most_splits - sketch.splits)):
            for leaf in sketch.members:
                if leaf not in found:
                    found[leaf] = self._best(sketch.members[leaf], pull)
            splits = {leaf: split for leaf, split in found.items() if split}
            if not splits:
                break
            leaf = max(splits, key=lambda leaf: splits[leaf].gain)
            self._take(sketch, leaf, splits[leaf])
            del found[leaf]
        return self.splits > before

    def _best(self, rows: Ints, pull: Pull) -> Split | None:
        splitting = self.splitting
        if len(rows) < 2 * pull.min_leaf:
            return None
        return pull.best(splitting.table, pull.sums(splitting, rows), sets=splitting.in_chain)

    def _take(self, sketch: _Sketch, leaf: int, split: Split) -> None:
        rows, node = sketch.members.pop(leaf), sketch.nodes[leaf]
        sides = divide(rows, self.splitting.table.answers(split.question, rows))
        node.question, node.yes, node.no = split.question, len(sketch.nodes), len(sketch.nodes) + 1
        # The smaller side takes the term, so that the ridge draws it toward the larger.
        smaller = int(len(sides[1]) < len(sides[0]))
        column = np.zeros(len(self.sample.scores))
        column[sides[smaller]] = 1
        offset = [self._term(column)]
        margins = self._margins if sketch.sloped else None
        slope = [] if margins is None else [self._term(column * margins)]
        for side, own in enumerate(sides):
            sketch.members[len(sketch.nodes)] = own
            sketch.nodes.append(Node(0))
            sketch.offsets.append(sketch.offsets[leaf] + (offset if side == smaller else []))
            sketch.slopes.append(sketch.slopes[leaf] + (slope if side == smaller else []))
        self.splits += 1
        if not self.splitting.in_chain:
            self._log(GrowthStep("split", int(self.sample.groups[rows[0]]), leaf))
            return
        if sketch.sloped or sketch.splits > 1:  # a chain has one step for each tree
            del self.steps[-1], self.terms_after[-1]
        self._log(GrowthStep("split"))

    def floors(self) -> tuple[Floats, Floats]:
        first = self._sketches[0]
        slopes = {tuple(first.slopes[leaf]): None for leaf in first.members if first.sloped}
        rows = np.zeros((len(slopes), self._n_terms))
        for row, terms in zip(rows, slopes, strict=True):
            row[list(terms)] = 1
        return rows, np.full(len(rows), MIN_SLOPE - 1)

    @property
    def _used(self) -> list[_Sketch]:
        return [sketch for sketch in self._sketches if sketch.splits or sketch.sloped]

    def places(self, sample: Sample) -> list[Ints]:
        return [sketch.tree().route(sample.columns, sample.groups) for sketch in self._used]

    def effect(self, values: Floats, places: list[Ints], margins: Floats) -> Floats | float:
        total: Floats | float = 0.0
        for sketch, leaves in zip(self._used, places, strict=True):
            slopes, offsets = sketch.lines(values)
            total += offsets.take(leaves)
            if sketch.sloped:
                total += slopes.take(leaves) * margins
        return total

    def trees(self, values: Floats, places: list[Ints]) -> list[Tree]:
        trees = []
        for sketch, leaves in zip(self._used, places, strict=True):
            tree, (slopes, offsets) = sketch.tree(), sketch.lines(values)
            rows = np.bincount(leaves, minlength=len(sketch.nodes))
            for node in sorted(tree.questions, reverse=True):
                rows[node] = rows[tree.yes[node]] + rows[tree.no[node]]
            trees.append(replace(tree, rows=rows, alpha=1 + slopes, offset=offsets))
        return trees
