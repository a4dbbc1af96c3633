"""The guarded grower: a slope and an offset in each leaf, grown only while the gain beats noise.

This is alphafair's extension, and no part of the paper.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from alphafair.arrays import Floats, Ints
from alphafair.core.binning import BinnedTable
from alphafair.core.correction import NO_CLIP, clipped_logits
from alphafair.core.growth import OUT_OF_ITERATIONS, Growth, GrowthStep
from alphafair.core.guarded.newton import RIDGE, LeafRows, fit_line, second_order_gain
from alphafair.core.guarded.retreat import retreat
from alphafair.core.rows import blocks, divide, rows_by_group
from alphafair.core.sample import Sample
from alphafair.core.solvers.tolerance import ToleranceSolver
from alphafair.core.splitting import MIN_LEAF_ROWS, Split, best_split, histogram
from alphafair.core.tree import NO_QUESTION, Node, Question, Tree
from alphafair.core.weights import effective_size, total_weight, weights_of
from alphafair.metrics import ratio

# About the chance that noise alone changes any group of a calibrated black box.
FALSE_ALARM = 0.05
# In nats: the best of k noise gains averages about ln k plus this.
_NOISE_MEAN = 0.5

Worth = Callable[[Floats, Floats], Floats | str]


@dataclass
class _Proposal:
    """A leaf's next step: a split, the refit of a group's root, or both."""

    group: int
    node: int
    rows: Ints
    gain: float = 0.0
    refit: bool = False
    question: Question | None = None


def grow_guarded(
    sample: Sample,
    worth_of_gains: Worth | None,
    clip: float | None,
    iterations: int,
    solver: ToleranceSolver | None = None,
    staged: bool = False,
) -> Growth:
    """Grow best leaf first, then set each group's slope and offset with ``solver``.

    Growth does not depend on those lines, so they are solved at every iteration only
    if ``staged``.
    """
    grower = _Grower(sample, clip)
    steps: list[GrowthStep] = []
    reason = OUT_OF_ITERATIONS
    while len(steps) < iterations:
        if solver and not steps:
            step = GrowthStep("offsets")
        else:
            outcome = grower.advance(worth_of_gains)
            if isinstance(outcome, str):
                reason = outcome
                break
            step = outcome
        if solver and staged:
            step = step._replace(lines=solver(grower.current))
        steps.append(step)
    growth = Growth(Tree.from_nodes(grower.nodes, range(sample.n_groups)), steps, reason)
    if solver is None or not steps:
        return growth
    lines = solver(grower.current) if steps[-1].lines is None else steps[-1].lines
    growth = replace(growth, lines=lines)
    if solver.excess(grower.current, lines):
        return retreat(growth, sample, grower.logits, solver)
    return growth


class _Grower:
    def __init__(self, sample: Sample, clip: float | None) -> None:
        self.sample = sample
        self.bound = NO_CLIP if clip is None else clip
        self.logits = clipped_logits(sample.scores, clip)
        self.current = self.logits.copy()
        self.table = BinnedTable(sample.columns)
        members = rows_by_group(sample.groups, sample.n_groups)
        self.nodes = [Node(len(rows), low=-self.bound, high=self.bound) for rows in members]
        self.weights = np.array([total_weight(sample.weights, rows) for rows in members])
        self.sizes = [self._effective_size(rows) for rows in members]
        self.losses = np.array([self._rows(rows).loss(self._line(0)) for rows in members])
        self.proposals: list[_Proposal] = []
        # Leaves are searched only once their group is wanted, and never after the last step.
        self.unsearched: list[list[tuple[int, Ints]]] = [[pair] for pair in enumerate(members)]

    def advance(self, worth_of_gains: Worth | None) -> GrowthStep | str:
        """Take the best step that beats noise, or say why there is none."""
        shares = self.weights / self.weights.sum()
        losses = ratio(self.losses, self.weights)
        urgency = worth_of_gains(losses, shares) if worth_of_gains else np.ones(len(shares))
        if isinstance(urgency, str):
            return urgency
        for group in np.flatnonzero(urgency).tolist():
            found = [self._propose(group, *leaf) for leaf in self.unsearched[group]]
            self.proposals += filter(None, found)
            self.unsearched[group] = []
        worth = [urgency[proposal.group] * proposal.gain for proposal in self.proposals]
        if max(worth, default=0) <= 0:
            return "no further step beats noise"
        return self._take(self.proposals.pop(int(np.argmax(worth))))

    def _noise(self, group: int, n_candidates: int = 1) -> float:
        """The gain, in nats, that a step must exceed.

        Under noise a step with two parameters gains more than t with chance e^−t. Until a group
        has split, the bar is the Bonferroni bound, or on many rows ln n (the Bayesian information
        criterion). A split proves that the black box misses something there, and from then on
        a step need only beat the best that noise is expected to offer.
        """
        if self.nodes[group].question != NO_QUESTION:
            return float(np.log(n_candidates)) + _NOISE_MEAN
        tries = n_candidates * self.sample.n_groups
        return float(np.log(max(self.sizes[group], tries / FALSE_ALARM)))

    def _propose(self, group: int, node: int, rows: Ints) -> _Proposal | None:
        if self._effective_size(rows) < MIN_LEAF_ROWS:
            return None
        leaf, line, proposal = self._rows(rows), self._line(node), _Proposal(group, node, rows)
        # A root's refit and its split are one step. Apart, a refit of little worth would wait
        # behind other groups' steps, and hold back the splits that come after it.
        if node == group:
            refitted, gain = fit_line(leaf, line)
            if gain > leaf.weight_per_row() * self._noise(group):
                line, proposal.gain, proposal.refit = refitted, gain, True
        if split := self._split_beyond_noise(group, rows, leaf, line):
            proposal.gain += split.gain
            proposal.question = split.question
        return proposal if proposal.gain else None

    def _split_beyond_noise(
        self, group: int, rows: Ints, leaf: LeafRows, line: Floats
    ) -> Split | None:
        if len(rows) < 2 * MIN_LEAF_ROWS or not self.table.columns:
            return None
        per_row = leaf.weight_per_row()
        sums = histogram(self.table, rows, lambda block: leaf.derivatives(line, block))
        split = best_split(
            self.table, sums, lambda s: second_order_gain(s[1:], RIDGE * per_row), MIN_LEAF_ROWS
        )
        if split is None:
            return None
        # Neighbouring thresholds are nearly the same test, so a feature counts as a few.
        tries = min(split.n_candidates, 8 * len(self.table.columns))
        if split.gain <= per_row * self._noise(group, tries):
            return None
        if leaf.weights is not None:
            sides = self._sides(rows, split.question)
            if min(map(self._effective_size, sides)) < MIN_LEAF_ROWS / 2:
                return None  # a few heavy weights made the gain
        return split

    def _take(self, proposal: _Proposal) -> GrowthStep:
        group, node, question = proposal.group, proposal.node, proposal.question
        if proposal.refit:
            self._label(group, node, proposal.rows, self._line(node))
        if question is None:
            return GrowthStep("start", group, node)
        inner = self.nodes[node]
        inner.question, inner.yes, inner.no = question, len(self.nodes), len(self.nodes) + 1
        sides = self._sides(proposal.rows, question)
        for child, rows in zip((inner.yes, inner.no), sides, strict=True):
            self.nodes.append(Node(len(rows), low=-self.bound, high=self.bound))
            self._label(group, child, rows, self._line(node))
            self.unsearched[group].append((child, rows))
        return GrowthStep("split", group, node)

    def _sides(self, rows: Ints, question: Question) -> tuple[Ints, Ints]:
        return divide(rows, question.ask(self.sample.columns[question.feature].values[rows]))

    def _label(self, group: int, node: int, rows: Ints, parent: Floats) -> None:
        leaf = self._rows(rows)
        line, fall = fit_line(leaf, parent)
        penalty = RIDGE * leaf.weight_per_row() / 2 * np.square(line - parent).sum()
        self.losses[group] -= fall + penalty
        self.nodes[node].alpha, self.nodes[node].offset = line.tolist()
        for block in blocks(len(rows)):
            self.current[rows[block]] = line[0] * leaf.logits[block] + line[1]

    def _line(self, node: int) -> Floats:
        return np.array([self.nodes[node].alpha, self.nodes[node].offset])

    def _rows(self, rows: Ints) -> LeafRows:
        weights = weights_of(self.sample.weights, rows)
        return LeafRows(self.logits.take(rows), self.sample.labels.take(rows), weights)

    def _effective_size(self, rows: Ints) -> float:
        weights = self.sample.weights
        return len(rows) if weights is None else effective_size(weights.take(rows))
