"""One guarded tree: a slope and an offset in each leaf, grown only while the gain beats noise."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from alphafair.arrays import Floats, Ints
from alphafair.core.binning import BinnedTable
from alphafair.core.growth import OUT_OF_ITERATIONS, GrowthStep
from alphafair.core.guarded.newton import (
    IDENTITY,
    RIDGE,
    Regression,
    fit_line,
    second_order_gain,
)
from alphafair.core.sample import divide, rows_by_group
from alphafair.core.splitting import Split, best_set_split, best_split, histogram
from alphafair.core.tree import Node, Question, Tree
from alphafair.metrics import ratio

# About the chance that noise alone changes any group of a calibrated black box.
FALSE_ALARM = 0.05
NOTHING_BEATS_NOISE = "no further step beats noise"
# In nats: the best of k noise gains averages about ln k plus this.
_NOISE_MEAN = 0.5
_LARGE_LEAF, _NEAR_LINE = 32_768, 0.75

# From the groups' mean losses and shares: what a gain is worth in each, or why growth ends.
Worth = Callable[[Floats, Floats], Floats | str]


def noise_bar(tests: int, rows: float, after_a_split: bool) -> float:
    """The gain, in nats, that the best of so many tests must exceed.

    Under noise a step with two parameters gains more than t with chance e^−t. At first the bar is
    the Bonferroni bound, or on many rows ln n (the Bayesian information criterion). A split proves
    that the black box misses something. From then on a step need only beat the best that noise is
    expected to offer.
    """
    if after_a_split:
        return float(np.log(tests)) + _NOISE_MEAN
    return float(np.log(max(rows, tests / FALSE_ALARM)))


@dataclass(frozen=True)
class Splitting:
    """The tests that a tree may make. In a chain they include sets of categories."""

    table: BinnedTable
    min_leaf: int
    in_chain: bool = False


@dataclass
class _Leaf:
    """A leaf's rows and, once searched, its next step: a split, the refit of a root, or both."""

    group: int
    rows: Ints
    data: Regression
    parent: Floats
    searched: bool = False
    gain: float = 0.0
    refit: bool = False
    question: Question | None = None
    # A large leaf keeps its histogram, and the line at which that was taken.
    sums: Floats | None = None
    sums_line: Floats | None = None


class Draft(NamedTuple):
    """Trees on the calibrated scale, and all rows' logits."""

    trees: list[Tree]
    logits: Floats


class Grower:
    """Grows a tree on the end of ``chain``, best leaf first, from a root for each group.

    ``groups`` None is one root.

    Attributes
    ----------
    stages
        If ``staged``, a draft after each step.
    """

    def __init__(
        self,
        splitting: Splitting,
        chain: list[Tree],
        data: Regression,
        groups: Ints | None = None,
        n_groups: int = 1,
        staged: bool = False,
    ) -> None:
        self.steps: list[GrowthStep] = []
        self.stages: list[Draft] = []
        self.stop_reason = OUT_OF_ITERATIONS
        self._chain, self._staged = chain, staged
        self._splitting, self._n_rows = splitting, len(data.logits)
        if groups is None or n_groups == 1:
            roots = [_Leaf(0, np.arange(self._n_rows), data, IDENTITY)]
        else:
            members = enumerate(rows_by_group(groups, n_groups))
            roots = [_Leaf(group, rows, data.take(rows), IDENTITY) for group, rows in members]
        self._leaves = dict(enumerate(roots))
        self._nodes = [Node(len(root.rows)) for root in roots]
        self._sizes = [root.data.effective_rows for root in roots]
        self._after_a_split = len(roots) == 1 and any(tree.questions for tree in chain)
        self._losses: dict[int, float] = {}

    def draft(self) -> Draft:
        """The chain with this tree as it stands."""
        logits = np.empty(self._n_rows)
        for node, leaf in self._leaves.items():
            line = self._line(node)
            logits[leaf.rows] = line[0] * leaf.data.logits + line[1]
        tree = Tree.from_nodes(self._nodes, range(len(self._sizes)))
        return Draft([*self._chain, tree], logits)

    def grow(self, most: int, advance: Callable[[], GrowthStep | str] | None = None) -> None:
        """Take steps until there are ``most`` in all, or ``advance`` says why there is none."""
        while len(self.steps) < most:
            if isinstance(step := (advance or self.advance)(), str):
                self.stop_reason = step
                return
            self.steps.append(step)
            if self._staged:
                self.stages.append(self.draft())

    def advance(self, worth_of_gains: Worth | None = None) -> GrowthStep | str:
        """Take the best step that beats noise, or say why there is none."""
        worth = np.ones(len(self._sizes))
        if worth_of_gains:
            found = worth_of_gains(*self._losses_and_shares())
            if isinstance(found, str):
                return found
            worth = found
        # Leaves are searched only once their group is wanted, and never after the last step.
        for node, leaf in self._leaves.items():
            if worth[leaf.group] and not leaf.searched:
                self._search(node, leaf)
        gains = {node: worth[leaf.group] * leaf.gain for node, leaf in self._leaves.items()}
        best = max(gains, key=gains.__getitem__)
        return self._take(best) if gains[best] > 0 else NOTHING_BEATS_NOISE

    def _losses_and_shares(self) -> tuple[Floats, Floats]:
        losses, masses = np.zeros((2, len(self._sizes)))
        for node, leaf in self._leaves.items():
            if node not in self._losses:
                self._losses[node] = leaf.data.binned.loss(self._line(node))
            losses[leaf.group] += self._losses[node]
            masses[leaf.group] += leaf.data.mass
        return ratio(losses, masses), masses / masses.sum()

    def _noise(self, group: int, n_candidates: int = 1) -> float:
        proven = self._after_a_split or self._nodes[group].question is not None
        tests = n_candidates if proven else n_candidates * len(self._sizes)
        return noise_bar(tests, self._sizes[group], proven)

    def _search(self, node: int, leaf: _Leaf) -> None:
        leaf.searched, line = True, self._line(node)
        if leaf.data.effective_rows < self._splitting.min_leaf:
            return
        # A root's refit and its split are one step. As two, a refit with a small gain would wait
        # behind other groups' steps, and delay the splits that come after it.
        if node == leaf.group:
            refitted, gain = fit_line(leaf.data, line)
            if gain > leaf.data.weight_per_row * self._noise(leaf.group):
                line, leaf.gain, leaf.refit = refitted, gain, True
        if split := self._split_beyond_noise(leaf, line):
            leaf.gain += split.gain
            leaf.question = split.question

    def _best_split(self, leaf: _Leaf, line: Floats, least: int) -> Split | None:
        """The split with the greatest gain in nats, of those that leave ``least`` rows a side."""
        table, per_row = self._splitting.table, leaf.data.weight_per_row
        if len(leaf.rows) < 2 * least or not table.columns:
            return None

        def merit(sums: Floats) -> Floats:
            return second_order_gain(sums[1:], RIDGE * per_row) / per_row

        if leaf.sums is None:
            leaf.sums, leaf.sums_line = self._histogram(leaf, line), line
        sums = leaf.sums
        if len(leaf.rows) < _LARGE_LEAF:
            leaf.sums = None
        split = best_split(table, sums, merit, least)
        if split and self._splitting.in_chain:
            of_set = best_set_split(table, sums, sums[2] / (sums[5] + per_row), merit, least)
            if of_set and of_set.gain > split.gain:
                return of_set._replace(n_candidates=split.n_candidates)
        return split

    def _histogram(self, leaf: _Leaf, line: Floats) -> Floats:
        return histogram(self._splitting.table, leaf.rows, partial(leaf.data.derivatives, line))

    def _inherit_sums(self, parent: _Leaf, children: list[int]) -> None:
        """Give a large child its parent's histogram less its sibling's, which saves most passes.

        Gains hardly depend on the line at which the derivatives are taken, while it is near.
        """
        small, large = sorted(children, key=lambda child: len(self._leaves[child].rows))
        line = parent.sums_line
        if parent.sums is None or line is None or len(self._leaves[large].rows) < _LARGE_LEAF:
            return
        if np.abs(self._line(large) - line).max() <= _NEAR_LINE:
            sibling = self._histogram(self._leaves[small], line)
            self._leaves[large].sums, self._leaves[large].sums_line = parent.sums - sibling, line
            if np.abs(self._line(small) - line).max() <= _NEAR_LINE:
                self._leaves[small].sums, self._leaves[small].sums_line = sibling, line

    def _split_beyond_noise(self, leaf: _Leaf, line: Floats) -> Split | None:
        table, min_leaf, data = self._splitting.table, self._splitting.min_leaf, leaf.data
        if (split := self._best_split(leaf, line, min_leaf)) is None:
            return None
        # Neighbouring thresholds are nearly the same test, so a feature counts as a few.
        if split.gain <= self._noise(leaf.group, min(split.n_candidates, 8 * len(table.columns))):
            return None
        if data.weights is not None or data.repeats is not None:
            sides = divide(np.arange(len(leaf.rows)), table.answers(split.question, leaf.rows))
            if min(data.take(side).effective_rows for side in sides) < min_leaf / 2:
                return None  # a few heavy weights, or a few people, made the gain
        return split._replace(gain=split.gain * data.weight_per_row)

    def _take(self, node: int) -> GrowthStep:
        leaf = self._leaves[node]
        if leaf.refit:
            self._label(node)
        if leaf.question is None:
            leaf.gain = 0.0
            return GrowthStep("start", leaf.group, node)
        inner = self._nodes[node]
        inner.question, inner.yes, inner.no = leaf.question, len(self._nodes), len(self._nodes) + 1
        answers = self._splitting.table.answers(leaf.question, leaf.rows)
        del self._leaves[node]
        for child, side in ((inner.yes, answers), (inner.no, ~answers)):
            places = np.flatnonzero(side)
            self._nodes.append(Node(len(places)))
            rows, data = leaf.rows.take(places), leaf.data.take(places)
            self._leaves[child] = _Leaf(leaf.group, rows, data, self._line(node))
            self._label(child)
        self._inherit_sums(leaf, [inner.yes, inner.no])
        return GrowthStep("split", leaf.group, node)

    def _label(self, node: int) -> None:
        line, _ = fit_line(self._leaves[node].data, self._leaves[node].parent)
        self._nodes[node].alpha, self._nodes[node].offset = line.tolist()
        self._losses.pop(node, None)

    def _line(self, node: int) -> Floats:
        return np.array([self._nodes[node].alpha, self._nodes[node].offset])
