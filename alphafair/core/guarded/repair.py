"""A whole guarded wrapper: which trees are grown, toward what, and how the last one is set."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from alphafair.arrays import Floats
from alphafair.core.constraint import Constraint, Problem
from alphafair.core.correction import sigmoid
from alphafair.core.growth import OUT_OF_ITERATIONS, Growth, GrowthStep
from alphafair.core.guarded.grower import NOTHING_BEATS_NOISE, Draft, Grower, Splitting, Worth
from alphafair.core.guarded.newton import Regression, repeats_of
from alphafair.core.guarded.offsets import (
    MANY_RATES,
    MOST_WORTH_LOST,
    MOST_WORTH_LOST_IF_UNMET,
    Offsets,
    best_offsets,
    mixed_leaves,
)
from alphafair.core.guarded.scale import Scale
from alphafair.core.guarded.tables import OffsetTables, tabulate
from alphafair.core.guarded.targets import (
    group_aware_chances,
    group_table,
    shared_chain,
    toward_constraints,
)
from alphafair.core.guarded.windows import group_lines, has_window
from alphafair.core.sample import Sample
from alphafair.core.tree import Tree

# How often a tree is grown anew under better dual values. On many rows once does about as well,
# and with many groups' rates each round's programmes are slow.
_ROUNDS, _MANY_ROWS = 3, 200_000
# How much of the new duals is taken after such a round, and after each further tree of a chain.
# Taken in full, they would swing growth from side to side.
_NEW_DUALS, _NEW_DUALS_IN_A_CHAIN = 0.5, 0.3
_STEPS_TO_MIX_A_GROUP = 3
# Growth toward constraints flattens the scores, and the slopes of a chain multiply.
_MIN_SLOPE_IN_A_CHAIN = 0.6
# The weight of a row with no outcome. Not 0, since a leaf may hold only such rows.
_NO_EVIDENCE = 1e-9

# A draft's trees with their final offsets, and the constraints that conflict if some are not met.
Settled = tuple[list[Tree], tuple[Constraint, ...]]


@dataclass
class GuardedFit:
    """Wrappers for one set of rows. What does not depend on the constraints is grown only once.

    ``steps`` is the most steps of growth in each of at most ``trees`` trees.
    """

    sample: Sample
    attributes: Sequence[Sample]
    splitting: Splitting
    scale: Scale
    trees: int
    steps: int
    staged: bool = False

    def for_worst_groups(self, worth: Worth) -> Growth:
        """Lower the log-loss in the groups that ``worth`` favours."""
        last = self._start(*self._shared)
        last.grow(self.steps, partial(last.advance, worth))
        return self._finished(last, (last.draft.trees, ()), lambda draft: (draft.trees, ()))

    def for_calibration(self) -> Growth:
        """Trees for all rows, and then a line for each root."""
        chain, data = shared_chain(self.splitting, self._data, self.trees, self.steps)
        table = group_table(self.sample, data, self.attributes, self.splitting.min_leaf)
        reason = OUT_OF_ITERATIONS if len(chain) == self.trees else NOTHING_BEATS_NOISE
        return self._as_chain([*chain, table], reason)

    def under(self, constraints: Sequence[Constraint]) -> Growth:
        """The cheapest wrapper that is found to meet all the constraints."""
        problem, plain = Problem(self.sample, self.attributes, constraints), self._for_accuracy
        if has_window(problem):
            settle = partial(self._by_window, problem)
            return self._finished(plain, settle(plain.draft), settle)
        settle = partial(self._by_programme, problem)
        if not problem.excess(self.scale.scores(plain.draft.logits)):
            return self._finished(plain, (plain.draft.trees, ()), settle)
        last, offsets = self._by_duals(problem)
        found = _shifted(last.draft, offsets), offsets.conflict
        if offsets.conflict:
            # The limits cannot be met, so go back to the tree that was grown for accuracy.
            last, settle = plain, partial(settle, worth_lost=MOST_WORTH_LOST_IF_UNMET)
            found = settle(last.draft)[0], offsets.conflict
        return self._finished(last, found, settle)

    @cached_property
    def _data(self) -> Regression:
        sample, logits = self.sample, self.scale.calibrated(self.sample.scores)
        # Without outcomes the scores are taken at their word, and no step gains any accuracy.
        targets = sigmoid(logits) if sample.outcomes is None else sample.outcomes
        weights = sample.weights
        if sample.known is not None and sample.known.any():
            targets = np.where(sample.known, targets, sigmoid(logits))
            weights = np.where(sample.known, 1.0, _NO_EVIDENCE) * (
                1.0 if weights is None else weights
            )
        repeats = None if sample.ids is None else repeats_of(sample.ids, targets - sigmoid(logits))
        return Regression(logits, targets, weights, repeats)

    @cached_property
    def _shared(self) -> tuple[list[Tree], Regression]:
        return shared_chain(self.splitting, self._data, self.trees - 1, self.steps)

    @cached_property
    def _chances(self) -> Floats:
        return group_aware_chances(self.splitting, self._shared[1], self.attributes)

    @cached_property
    def _for_accuracy(self) -> Grower:
        return self._grown(*self._shared)

    def _start(self, chain: list[Tree], data: Regression) -> Grower:
        sample, staged = self.sample, self.staged and self.trees == 1
        return Grower(self.splitting, chain, data, sample.groups, sample.n_groups, staged)

    def _grown(
        self,
        chain: list[Tree],
        data: Regression,
        problem: Problem | None = None,
        labels: Regression | None = None,
    ) -> Grower:
        """A last tree for constraints, whose first iteration is the offsets alone."""
        last, most = self._start(chain, data), self.steps + (self.trees > 1)
        last.labels = labels
        last.grow(1, partial(GrowthStep, "offsets"))
        rates = {each.rate for each in problem.constraints} if problem else set()
        if problem and len(rates) > 1 and self.sample.n_groups > 1:
            # A group whose rates must lie below its ROC curve needs leaves to mix thresholds with.
            spare = min(_STEPS_TO_MIX_A_GROUP * self.sample.n_groups, most * 3 // 4)
            last.grow(most - spare)
            splits = self._splits_of_mixed_leaves(problem, last)
            last.grow(most, lambda: next(splits, "no leaf is mixed"))
        last.grow(most)
        return last

    def _splits_of_mixed_leaves(self, problem: Problem, last: Grower) -> Iterator[GrowthStep]:
        found = True
        while found:
            nodes, found = list(last.draft.members), False
            for leaf in mixed_leaves(self._tables(problem, last.draft)):
                if step := last.force(nodes[leaf]):
                    found = True
                    yield step

    def _by_duals(self, problem: Problem) -> tuple[Grower, Offsets]:
        """Grow again by the dual values that the last tree led to, and keep the cheapest tree."""

        def solved(last: Grower) -> tuple[Grower, Offsets]:
            return last, best_offsets(self._tables(problem, last.draft))

        tried = [solved(self._for_accuracy)]
        if not self.splitting.table.columns:
            return tried[0]
        # With one root no tree can lift a group by itself, so all are grown by the duals.
        whole_chain = self.sample.n_groups == 1 and self.trees > 1
        chain, data = self._shared
        if whole_chain:
            chain, data = [], replace(self._data, min_slope=_MIN_SLOPE_IN_A_CHAIN)
        duals = (solved(self._grown([], data)) if whole_chain else tried[0])[1].duals
        aim = partial(toward_constraints, problem, self.scale, self._chances)
        large = len(data.logits) > _MANY_ROWS or len(duals) > MANY_RATES
        for _ in range(1 if large else _ROUNDS):
            labels = None if whole_chain else data
            tried.append(solved(self._grown(chain, aim(data, duals), problem, labels)))
            change = tried[-1][1].duals - duals
            duals = duals + _NEW_DUALS * change
            if np.abs(change).max() <= np.abs(duals).max() / 10:
                break
        for _ in range(self.trees - 1 if whole_chain else 0):
            chain, _, logits = tried[-1][0].draft
            last = self._grown(chain, aim(replace(data, logits=logits), duals))
            if len(last.steps) == 1:
                break
            tried.append(solved(last))
            duals = duals + _NEW_DUALS_IN_A_CHAIN * (tried[-1][1].duals - duals)

        # The median, since a small tree that is far from the bounds can report wild duals.
        duals = np.median([offsets.duals for _, offsets in tried], axis=0)

        def rank(pair: tuple[Grower, Offsets]) -> tuple[float, float]:
            # A tree that is cheap only through sampling error in a small group should not win.
            fair_cost = pair[1].cost - float((duals * pair[1].sampling_error).sum())
            return round(pair[1].violation, 9), round(fair_cost, 9)

        return min(tried, key=rank)

    def _by_window(self, problem: Problem, draft: Draft) -> Settled:
        lines, tree = group_lines(problem, self.scale, draft.logits), draft.trees[-1]
        trees = draft.with_lines(lines[tree.group_of_node()[list(draft.members)]])
        slope, shift = (column.take(self.sample.groups) for column in lines.T)
        if not problem.excess(self.scale.scores(slope * draft.logits + shift)):
            return trees, ()
        # With ties, a split can put the bound out of one offset's reach, but not of several.
        if tree.questions and not (by_leaf := self._by_programme(problem, draft))[1]:
            return by_leaf
        return trees, tuple(problem.constraints)

    def _by_programme(
        self, problem: Problem, draft: Draft, worth_lost: float = MOST_WORTH_LOST
    ) -> Settled:
        if not any(compared.any() for compared in problem.compared.values()):
            return draft.trees, ()
        offsets = best_offsets(self._tables(problem, draft), worth_lost)
        return _shifted(draft, offsets), offsets.conflict

    def _tables(self, problem: Problem, draft: Draft) -> OffsetTables:
        unrepaired = self._data.logits
        return tabulate(problem, self.scale, draft.logits, draft.members, self._chances, unrepaired)

    def _finished(self, last: Grower, found: Settled, settle: Callable[[Draft], Settled]) -> Growth:
        trees, conflict = found
        if self.trees > 1:
            return replace(self._as_chain(trees, last.stop_reason), conflict=conflict)
        final = self.scale.for_vendor(trees)
        stages = [self.scale.for_vendor(settle(draft)[0]) for draft in last.stages[:-1]]
        if last.stages:
            stages.append(final)
        return Growth(final, last.steps, last.stop_reason, stages, conflict)

    def _as_chain(self, trees: list[Tree], stop_reason: str) -> Growth:
        trees = trees if trees[-1].changed or len(trees) == 1 else trees[:-1]
        stages = [self.scale.for_vendor(trees[: end + 1]) for end in range(len(trees))]
        steps = [GrowthStep("split" if tree.questions else "offsets") for tree in trees]
        return Growth(stages[-1], steps, stop_reason, stages)


def _shifted(draft: Draft, offsets: Offsets) -> list[Tree]:
    return draft.with_lines(np.column_stack([np.ones(len(offsets.shifts)), offsets.shifts]))
