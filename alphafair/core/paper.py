"""The paper's grower, TopDown (Algorithm 1), and its two scorings of a leaf."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from alphafair.arrays import Floats, Ints
from alphafair.core.binning import BinnedTable
from alphafair.core.constraint import PaperCriterion, Targets
from alphafair.core.correction import logit, sigmoid
from alphafair.core.growth import OUT_OF_ITERATIONS, Growth, GrowthStep, StepKind
from alphafair.core.sample import Sample, blocks, divide, rows_by_group, weighted_sum, weights_of
from alphafair.core.splitting import Split, best_split, histogram
from alphafair.core.tree import Node, Tree
from alphafair.metrics import ratio

# A pure leaf's α is infinite. Its scores stop at 0.999: a cap of 20 let such leaves
# raise the test CVaR on Bank from 0.43 to 0.55.
MAX_LOGIT = float(np.log(999.0))
_TINY = 1e-300


def row_edges(z: Floats, target: Floats) -> tuple[Floats, Floats]:
    """Each row's share of e⁺ and e⁻ (equations 7 and 14), for z = logit η_u / B."""
    positive = target * z + np.maximum(-z, 0.0)
    return positive, np.abs(z) - positive


def released_row_edges(z: Floats, target: Floats) -> tuple[Floats, Floats]:
    """The same as the authors' code has it, which agrees only for a target of 0 or 1."""
    edge = (2 * target - 1) * z
    return np.maximum(edge, 0.0), np.maximum(-edge, 0.0)


EDGES = {"paper": row_edges, "released": released_row_edges}


def binary_entropy(p: Floats) -> Floats:
    p = np.clip(p, 0.0, 1.0)
    result: Floats = -p * np.log(p + _TINY) - (1 - p) * np.log(1 - p + _TINY)
    return result


class Conservative:
    """Equations (5) and (8)."""

    def odds(self, positive: float, negative: float) -> tuple[float, float]:
        """The numerator and denominator of exp(α·B)."""
        return 1 + positive - negative, 1 - positive + negative

    def entropy(self, positive: Floats, negative: Floats) -> Floats:
        return binary_entropy((1 + positive - negative) / 2)


class Audacious:
    """Definition 5 and Theorem 4."""

    def odds(self, positive: float, negative: float) -> tuple[float, float]:
        return positive, negative

    def entropy(self, positive: Floats, negative: Floats) -> Floats:
        both = np.maximum(positive + negative, 1e-100)
        result: Floats = np.log(2) + both * (binary_entropy(positive / both) - np.log(2))
        return result


Scoring = Conservative | Audacious
SCORINGS: dict[str, Scoring] = {"conservative": Conservative(), "audacious": Audacious()}


def leaf_alpha(scoring: Scoring, positive: float, negative: float, clip: float) -> float:
    """α for a leaf with the mean edges e⁺ = ``positive`` and e⁻ = ``negative``."""
    if positive + negative < 1e-9:  # every z is 0, up to the rounding of a subtracted histogram
        return 1.0
    numerator, denominator = np.maximum(scoring.odds(positive, negative), _TINY)
    return float(np.clip(np.log(numerator / denominator), -MAX_LOGIT, MAX_LOGIT) / clip)


MIN_CHILD_SHARE = 0.1
_MIN_GAIN_PER_ROW = 1e-10


@dataclass
class _OpenLeaf:
    """A leaf that may still split. ``rows`` are the criterion's counted rows in it."""

    node: int
    rows: Ints
    weight: float
    value_sum: float
    sums: Floats | None = None


@dataclass
class TopDown:
    """Grows a tree with a root for each group, one label or split at a time.

    Parameters
    ----------
    clip : float
        The paper's B.
    min_leaf : int
        The fewest of the criterion's counted rows that a split may leave in a child.
    edge_form : {"paper", "released"}
        e⁺ and e⁻ as in the paper's equations, or as in the authors' code.
    """

    sample: Sample
    criterion: PaperCriterion
    scoring: Scoring
    clip: float
    min_leaf: int
    edge_form: str

    def __post_init__(self) -> None:
        sample, criterion, clip = self.sample, self.criterion, self.clip
        self.logits = np.clip(logit(sample.scores), -clip, clip)
        # Groups share no rows, so one pair of arrays holds the edges for every group's target.
        self.edges = np.empty((2, len(self.logits)))
        counted = sample.counted(criterion.rate) if criterion.rate else None
        members = rows_by_group(sample.groups, sample.n_groups, counted)
        self.nodes = [Node(len(rows), low=-clip, high=clip) for rows in members]
        self.open = [[self._leaf(group, rows)] for group, rows in enumerate(members)]
        # The entropy of each group that has had its first turn.
        self.entropies: dict[int, float] = {}
        self.weights = np.array([leaves[0].weight for leaves in self.open])
        self.value_sums = np.array([leaves[0].value_sum for leaves in self.open])
        self.start = ratio(self.value_sums, self.weights)

    @cached_property
    def table(self) -> BinnedTable:
        return BinnedTable(self.sample.columns)

    @cached_property
    def wrong_logits(self) -> Floats:
        """Each row's logit of the label that it does not have, whose softplus is its log-loss."""
        return np.asarray(self.logits * (1.0 - 2.0 * self.sample.labels))

    @cached_property
    def targets(self) -> Targets:
        return self.criterion.targets(self.sample, self.clip, self.start)

    def grow(self, iterations: int) -> Growth:
        steps: list[GrowthStep] = []
        while True:
            groups = self._groups_to_grow()
            if isinstance(groups, str) or len(steps) == iterations:
                reason = groups if isinstance(groups, str) else OUT_OF_ITERATIONS
                break
            step = next(filter(None, map(self._advance, groups)), None)
            if step is None:
                reason = "no group in need has a leaf left with enough rows and a gain"
                break
            steps.append(step)
        return Growth((Tree.from_nodes(self.nodes, range(self.sample.n_groups)),), steps, reason)

    def _groups_to_grow(self) -> list[int] | str:
        if not self.weights.any():
            return "the criterion is undefined in every group"
        values = ratio(self.value_sums, self.weights)
        return self.criterion.groups_to_grow(values, self.start, self.weights / self.weights.sum())

    def _advance(self, group: int) -> GrowthStep | None:
        """Take a group's next turn, if it can still change."""
        if group not in self.entropies:
            self._label_root(group)
            return self._step("start", group, group)
        leaves = self.open[group]
        while leaves and self.sample.columns:
            leaf = leaves.pop(int(np.argmax([leaf.weight for leaf in leaves])))
            sums = self._histogram(leaf.rows) if leaf.sums is None else leaf.sums
            # Rounded, since 0.1 · 300 is just above 30.
            min_rows = max(self.min_leaf, round(MIN_CHILD_SHARE * len(leaf.rows), 6))
            split = best_split(self.table, sums, self._merit, min_rows)
            if split and split.gain > _MIN_GAIN_PER_ROW * leaf.weight:
                self._split(group, leaf, sums, split)
                return self._step("split", group, leaf.node)
        return None

    def _step(self, kind: StepKind, group: int, node: int) -> GrowthStep:
        # The theorems are about the paper's edges: with the released ones, entropy bounds nothing.
        bound = self.entropies[group] if self.edge_form == "paper" else None
        return GrowthStep(kind, group, node, bound=bound)

    def _label_root(self, group: int) -> None:
        (root,) = self.open[group]
        target = self.targets(root.rows)
        totals = np.zeros(2)
        for block in blocks(len(root.rows)):
            rows = root.rows[block]
            edges = EDGES[self.edge_form](self.logits.take(rows) / self.clip, target[block])
            for side, values in enumerate(edges):
                if self.sample.weights is not None:
                    values *= self.sample.weights.take(rows)
                self.edges[side][rows] = values
                totals[side] += values.sum()
        positive, negative = totals / root.weight
        self.nodes[group].alpha = leaf_alpha(self.scoring, positive, negative, self.clip)
        self.entropies[group] = float(self.scoring.entropy(positive, negative))
        self.open[group] = [self._leaf(group, root.rows)]
        self.value_sums[group] = self.open[group][0].value_sum

    def _split(self, group: int, leaf: _OpenLeaf, sums: Floats, split: Split) -> None:
        parent = self.nodes[leaf.node]
        parent.question = split.question
        parent.yes, parent.no = len(self.nodes), len(self.nodes) + 1
        values = self.sample.columns[split.question.feature].values
        sides = divide(leaf.rows, split.question.ask(values[leaf.rows]))
        children = []
        for rows, side in zip(sides, (split.yes, split.no), strict=True):
            positive, negative = side[1:3] / self._weight(side)
            alpha = leaf_alpha(self.scoring, positive, negative, self.clip)
            self.nodes.append(Node(len(rows), alpha, low=-self.clip, high=self.clip))
            children.append(self._leaf(len(self.nodes) - 1, rows))
        self.value_sums[group] += sum(child.value_sum for child in children) - leaf.value_sum
        self.entropies[group] -= split.gain / float(self.weights[group])
        smaller, larger = sorted(children, key=lambda child: len(child.rows))
        if len(larger.rows) >= 2 * self.min_leaf:
            smaller.sums = self._histogram(smaller.rows)
            larger.sums = sums - smaller.sums
        self.open[group] += [child for child in children if len(child.rows) >= 2 * self.min_leaf]

    def _leaf(self, node: int, rows: Ints) -> _OpenLeaf:
        sample, rate, value_sum = self.sample, self.criterion.rate, 0.0
        for block in blocks(len(rows)):
            part, alpha = rows[block], self.nodes[node].alpha
            if rate is None:
                # Logits are clipped, so this cannot overflow.
                values = np.log1p(np.exp(alpha * self.wrong_logits.take(part)))
            else:
                labels = sample.labels[part] if rate.needs_labels else np.zeros(0)
                scores = sigmoid(alpha * self.logits.take(part))
                values = rate.values(scores, labels, sample.threshold)
            value_sum += weighted_sum(values, weights_of(sample.weights, part))
        weight = len(rows) if sample.weights is None else sample.weights.take(rows).sum()
        return _OpenLeaf(node, rows, float(weight), value_sum)

    def _histogram(self, rows: Ints) -> Floats:
        """Sums in the order: count, e⁺, e⁻ and, only if there are any, weights."""
        sources = [*self.edges] + ([] if self.sample.weights is None else [self.sample.weights])
        return histogram(self.table, rows, lambda block: [s.take(rows[block]) for s in sources])

    def _weight(self, sums: Floats) -> Floats:
        result: Floats = np.maximum(sums[0 if self.sample.weights is None else 3], 1e-100)
        return result

    def _merit(self, sums: Floats) -> Floats:
        weight = self._weight(sums)
        return -weight * self.scoring.entropy(sums[1] / weight, sums[2] / weight)
