"""A repair under constraints: try offsets alone, grow rules, and keep the least that serves."""

from collections.abc import Callable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from alphafair.arrays import Floats, Ints
from alphafair.core.constraint import MIN_COUNTED_ROWS, Band, Constraint, Problem
from alphafair.core.correction import logit, sigmoid, softplus
from alphafair.core.growth import OUT_OF_ITERATIONS, Growth, Obstacle
from alphafair.core.guarded.card import Card
from alphafair.core.guarded.descent import Descent, Numbers
from alphafair.core.guarded.grower import NOTHING_BEATS_NOISE, Splitting
from alphafair.core.guarded.limits import Bounds, Form, Limits
from alphafair.core.guarded.newton import IDENTITY, Regression
from alphafair.core.guarded.rules import Rules
from alphafair.core.guarded.scale import Scale
from alphafair.core.guarded.shapes import Shape, Trees
from alphafair.core.guarded.smoothing import Rows, cost_unit
from alphafair.core.guarded.sweeps import best_shifts, choices
from alphafair.core.guarded.targets import (
    Chosen,
    group_aware_chances,
    label_regression,
    rows_to_grow_on,
)
from alphafair.core.guarded.windows import group_lines
from alphafair.core.sample import Sample, rows_by_group, weighted_sum
from alphafair.core.tree import Tree

OFFSETS_SUFFICE = "rules on features would gain too little"
# What rules on features must save. In a verdict's units it is twice this: 0.2 points of error.
_LEAST_SAVING = 0.001
# The width over which decisions are smoothed, in logits: when growth starts, ends, and at last.
_WIDE, _GROWN, _NARROW = 0.6, 0.3, 0.15
# A bound counts as reached at this share of the way to it.
_NEAR = 0.8
_FIRST_STEPS, _NARROWING_STEPS, _LAST_STEPS, _PATIENCE = 4, 4, 24, 5


@dataclass(frozen=True)
class Plan:
    """What kind of repair is wanted.

    Attributes
    ----------
    lines
        The most lines of a scorecard. None asks for ``trees`` trees.
    steps
        The most iterations, in each tree of a chain.
    hidden
        Whether the roots are not the true groups.
    """

    bounds: Bounds
    margin: float
    lines: int | None
    trees: int
    steps: int
    hidden: bool = False
    monotone: Mapping[int, int] = field(default_factory=dict)
    staged: bool = False


class Solution(NamedTuple):
    """Rules with their numbers, then a line for each root, and what they come to on all rows."""

    rules: Rules
    numbers: Numbers
    lines: Floats
    margins: Floats
    rates: Floats


class Grown(NamedTuple):
    """Rules, the descent as growth left it, and if staged as each round of splits left it."""

    rules: Rules
    descent: Descent
    rounds: list[Descent]


@dataclass
class Solver:
    """Repairs for one set of rows. What does not depend on the limits is found only once."""

    sample: Sample
    attributes: Sequence[Sample]
    splitting: Splitting
    scale: Scale
    plan: Plan

    def under(self, constraints: Sequence[Constraint]) -> Growth:
        """The cheapest repair that is found to meet the constraints, or else to come near."""
        problem = Problem(self.sample, self.attributes, constraints)
        limits = Limits(problem, self.scale, self._margins, self.plan.bounds, self.plan.margin)
        if not any(each.kind != "volume" or each in constraints for each in limits.constraints):
            plain = self._solution(limits, self._plain.rules, self._plain.descent.numbers)
            return self._growth(limits, plain, plain, None, partial(self._by_steps, limits))
        if self._has_window(limits) and not (growth := self._one_gap(limits)).conflict:
            return growth
        return self._any_limits(limits)

    def _has_window(self, limits: Limits) -> bool:
        bounds = self.plan.bounds
        # A window for mean scores gives each group a slope, which only one unbounded tree can hold.
        fits = self._one_tree and not bounds.clips if limits.on_scores else not bounds.helps
        return fits and limits.one_gap

    def _one_gap(self, limits: Limits) -> Growth:
        """Fit the rules to the labels, and then close the gap by one line for each group."""
        settle, grown = partial(self._by_window, limits), self._for_accuracy
        plain = settle(self._plain.rules, self._plain.descent)
        best = plain
        if grown.rules.shape.splits:
            chances = sigmoid(grown.rules.margins(grown.descent.numbers) + self._boundary)
            weights = np.ones(len(chances)) if self.sample.weights is None else self.sample.weights
            rank = partial(self._rank, limits, slice(None), chances, weights)
            if rank(found := settle(grown.rules, grown.descent)) < rank(plain) - _LEAST_SAVING:
                best = found
        return self._growth(limits, plain, best, grown, settle)

    def _any_limits(self, limits: Limits) -> Growth:
        rows, settle = self._on_chances, partial(self._by_steps, limits)
        rank = partial(self._rank, limits, self._chosen.rows, rows.targets, rows.weights)
        plain = self._solution(limits, self._plain.rules, self._plain.descent.numbers)
        if limits.missed(plain.rates):
            offsets = self._grown(self._shape(False), rows, limits)
            tried = [settle(offsets.rules, offsets.descent), self._swept(limits, plain, False)]
            if self._has_window(limits):
                tried.append(self._by_window(limits, self._plain.rules, self._plain.descent))
            plain = min(tried, key=rank)
        best, kept, bounds = plain, None, self.plan.bounds
        # The slope is the last resort, since a lower one gives the vendor's score less say.
        for free_slope in (False, True):
            if not (self.splitting.table.columns or limits.on_scores):
                break
            grown = self._grown(self._shape(True), rows, limits, free_slope)
            kept, shape = kept or grown, grown.rules.shape
            if not (shape.splits or (shape.has_slopes and limits.on_scores)):
                break
            if rank(found := settle(grown.rules, grown.descent)) < rank(best) - _LEAST_SAVING:
                best, kept = found, grown
            if not limits.missed(best.rates) or bounds.helps or shape.has_slopes:
                break
        return self._growth(limits, plain, best, kept, settle)

    @property
    def _one_tree(self) -> bool:
        return self.plan.lines is None and self.plan.trees == 1

    @property
    def _boundary(self) -> float:
        return float(logit(self.scale.price))

    @cached_property
    def _margins(self) -> Floats:
        return self.scale.calibrated(self.sample.scores) - self._boundary

    @cached_property
    def _chosen(self) -> Chosen:
        return rows_to_grow_on(self.sample, self.attributes, self.splitting.table)

    @cached_property
    def _part(self) -> Sample:
        rows, stand_for, _ = self._chosen
        part = self.sample.take(rows)
        if len(rows) == len(self._margins):
            return part
        return replace(part, weights=stand_for * (1.0 if part.weights is None else part.weights))

    @cached_property
    def _splitting(self) -> Splitting:
        table = self.splitting.table.take(self._chosen.rows, self._part.columns)
        return replace(self.splitting, table=table)

    @cached_property
    def _labels(self) -> Regression:
        return label_regression(self._part, self._margins[self._chosen.rows] + self._boundary)

    @cached_property
    def _on_labels(self) -> Rows:
        return self._rows(self._labels)

    @cached_property
    def _on_chances(self) -> Rows:
        labels, rows = self._labels, self._chosen.rows
        attributes = [replace(each, columns=()).take(rows) for each in self.attributes]
        chances = labels.targets
        if self._part.outcomes is not None:
            chances = group_aware_chances(self._splitting, labels, attributes)
        return self._rows(replace(labels, targets=chances, weights=self._part.weights))

    def _rows(self, data: Regression) -> Rows:
        part, n_rows = self._part, len(data.logits)
        weights = (np.ones(n_rows) if data.weights is None else data.weights) / data.weight_per_row
        people = np.minimum(weights, 1 if part.ids is None else 1 / np.bincount(part.ids)[part.ids])
        rows, _, starts = self._chosen
        margins, *others = np.array(
            [self._margins[rows], data.targets, weights, people], np.float32
        )
        return Rows(margins, part.groups, part.n_groups, starts, *others, self.scale)

    def _shape(self, with_features: bool) -> Shape:
        plan, part, splitting = self.plan, self._part, self._splitting
        if not with_features:
            return Trees(part, splitting, 1, 0, None)
        if plan.lines is not None:
            return Card(part, splitting, plan.lines, plan.steps - 1, plan.monotone)
        # Slopes in the leaves would move a score by more than any bound.
        margins = None if plan.bounds.clips else self._margins[self._chosen.rows]
        if plan.trees == 1:
            return Trees(part, splitting, 1, plan.steps - 1, margins)
        return Trees(part, splitting, plan.trees - plan.bounds.clips, plan.steps, margins)

    @cached_property
    def _plain(self) -> Grown:
        """No rules, and no offsets yet."""
        shape, bounds = self._shape(False), self.plan.bounds
        rules = Rules(shape, self.sample, self._margins, bounds, self.scale)
        return Grown(rules, Descent(self._on_labels, shape, bounds), [])

    @cached_property
    def _for_accuracy(self) -> Grown:
        if self.sample.outcomes is None or not self.splitting.table.columns:
            return self._plain
        grown = self._grown(self._shape(True), self._on_labels)
        for _ in range(2 if grown.rules.shape.splits else 0):
            grown.descent.step(_NARROW)
        return grown

    def _grown(
        self, shape: Shape, rows: Rows, limits: Limits | None = None, free_slope: bool = False
    ) -> Grown:
        """Split and step in turn, while the smoothing narrows."""
        plan, rounds = self.plan, []
        forms: list[list[Form]] = [[], []]
        if limits:
            chosen, stand_for, _ = self._chosen
            forms = [
                limits.forms(t, chosen, stand_for) for t in (rows.targets, self._labels.targets)
            ]
            forms[0] = [form.in_single_precision() for form in forms[0]]
        descent = Descent(rows, shape, plan.bounds, limits, forms, free_slope)
        for _ in range(_FIRST_STEPS if limits else 2):
            descent.step(_WIDE)
        width = _WIDE
        while shape.grow(descent.pull(width, plan.hidden)):
            descent.step(width)
            width = _WIDE * (_GROWN / _WIDE) ** shape.progress
            if plan.staged:
                rounds.append(copy(descent))
        return Grown(
            Rules(shape, self.sample, self._margins, plan.bounds, self.scale), descent, rounds
        )

    def _solution(self, limits: Limits, rules: Rules, numbers: Numbers) -> Solution:
        margins, lines = rules.margins(numbers), np.tile(IDENTITY, (self.sample.n_groups, 1))
        return Solution(rules, numbers, lines, margins, limits.rates(margins))

    def _rank(
        self, limits: Limits, rows: Ints | slice, chances: Floats, weights: Floats, found: Solution
    ) -> float:
        """The expected cost, plus the fine for what is missed. Lower is better."""
        margins, price = found.margins[rows], self.scale.price
        if limits.on_scores:
            costs = softplus(margins + self._boundary) - chances * (margins + self._boundary)
        else:
            costs = (price - chances) * (margins > 0) / cost_unit(price)
        return weighted_sum(costs, weights) / float(weights.sum()) + float(limits.fine(found.rates))

    def _by_window(self, limits: Limits, rules: Rules, descent: Descent) -> Solution:
        if descent.n_terms is not None:  # a stage, whose later terms have just been dropped
            descent.step(_NARROW)
        numbers, roots = descent.numbers, self.sample.groups
        # A group that no limit compares keeps its scores, but for the points that all share.
        level = np.clip(numbers.base, self.plan.bounds.low, self.plan.bounds.high) * self._one_tree
        compared = limits.problem.compared[limits.constraints[0]]
        numbers = numbers._replace(offsets=np.where(compared, numbers.offsets, -level))
        logits = rules.margins(numbers) + self._boundary
        untouched = not rules.shape.splits and not limits.missed(limits.start)
        # Ties can put the aim out of reach, and not the limit.
        for goals in dict.fromkeys(map(tuple, (limits.aims, limits.constraints)[untouched:])):
            lines = group_lines(limits.problem, goals, self.scale, logits)
            margins = lines[:, 0].take(roots) * logits + lines[:, 1].take(roots) - self._boundary
            if not limits.missed(rates := limits.rates(margins)):
                break
        return Solution(rules, numbers, lines, margins, rates)

    def _by_steps(self, limits: Limits, rules: Rules, descent: Descent) -> Solution:
        """Narrow the smoothing, and push until the counted rates hold. Keep the best on the way."""
        rows, descent = self._on_chances, copy(descent)
        if self.plan.hidden and rules.shape.splits:
            limits = descent.limits = limits.allowing_for(descent.optimism(_GROWN))
        rank = partial(self._rank, limits, self._chosen.rows, rows.targets, rows.weights)
        found = self._solution(limits, rules, descent.numbers)
        best, least, last_gain = found, np.inf, 0
        for step in range(_LAST_STEPS):
            width = _GROWN * (_NARROW / _GROWN) ** min(step / _NARROWING_STEPS, 1)
            descent.step(width, found.rates, max(step - _NARROWING_STEPS, 0))
            found = self._solution(limits, rules, descent.numbers)
            if step >= _NARROWING_STEPS - 1 and (value := rank(found)) < least:
                best, least, last_gain = found, value, step
            stalled = step - last_gain >= _PATIENCE
            if step > _NARROWING_STEPS and (stalled or limits.on_target(best.rates)):
                break
        if limits.on_target(best.rates) and rules.shape.splits:
            return best
        return self._swept(limits, best, descent.has_base and rows.n_roots == 1)

    def _swept(self, limits: Limits, found: Solution, by_base: bool) -> Solution:
        """Move the offsets, or with ``by_base`` the base, as far as the counted rates ask."""
        if any(form.on_scores for form in limits.counted):
            return found
        rows, bounds, sample = self._on_chances, self.plan.bounds, self.sample
        stakes = np.zeros(len(self._margins))
        stakes[self._chosen.rows] = (self.scale.price - rows.targets) * rows.weights
        stakes /= cost_unit(self.scale.price) * rows.weights.sum()
        members = rows_by_group(sample.groups, sample.n_groups)
        for _ in range(3):
            numbers, margins = found.numbers, found.margins
            allowed = np.tile([-np.inf, np.inf], (sample.n_groups, 1))
            if by_base:
                outer, points = found.rules.parts(numbers)
                can_turn = (outer + bounds.high > 0) & (outer + bounds.low <= 0)
                margins = np.where(can_turn, outer + points, np.inf)
            elif bounds.helps:
                allowed[:, int(bounds.helps < 0)] = -numbers.offsets
            if sample.n_groups > 1:
                allowed[[len(own) < MIN_COUNTED_ROWS for own in members]] = 0
            roots = [
                choices(limits, own, margins, stakes, tuple(ends))
                for own, ends in zip(members, allowed, strict=True)
            ]
            if not (shifts := best_shifts(limits, found.rates, roots)).any():
                break
            moved = {"base": numbers.base + shifts[0]}
            if not by_base:
                moved = {"offsets": numbers.offsets + shifts}
            found = self._solution(limits, found.rules, numbers._replace(**moved))
        return found

    def _growth(
        self,
        limits: Limits,
        plain: Solution,
        best: Solution,
        grown: Grown | None,
        settle: Callable[[Rules, Descent], Solution],
    ) -> Growth:
        """``plain`` has offsets alone. If staged, every iteration is settled as the last one is."""

        def trees(found: Solution) -> tuple[Tree, ...]:
            return found.rules.trees(found.numbers, found.lines, self._one_tree)

        shape, stages = best.rules.shape, []
        reason = grown.rules.shape.stop_reason if grown else NOTHING_BEATS_NOISE
        if best is plain and grown and grown.rules.shape.splits:
            reason = OFFSETS_SUFFICE
        for n_terms in shape.terms_after[:-1] if self.plan.staged and grown else []:
            stage = settle(best.rules, _stage(grown, n_terms)) if n_terms else plain
            stages.append(trees(stage))
        final = trees(best)
        stages += [final] if self.plan.staged else []
        missed = limits.missed(best.rates)
        obstacles = self._obstacles(limits, best, reason) if missed else ()
        return Growth(final, shape.steps, reason, stages, missed, obstacles, 1 + best.numbers.slope)

    def _obstacles(self, limits: Limits, best: Solution, stop_reason: str) -> tuple[Obstacle, ...]:
        """The bounds that a repair has come up against."""
        bounds, last = self.plan.bounds, limits.constraints[-1]
        _, points = best.rules.parts(best.numbers)
        at_edge = isinstance(last, Band) and abs(best.rates[-1] - last.bound) > _NEAR * last.slack
        found: dict[Obstacle, bool] = {
            "no_features": not self.splitting.table.columns,
            "max_move": bool(np.any(np.abs(points) > _NEAR * bounds.most)),
            "band": bounds.band and bool(at_edge),
            "only_help": bounds.helps != 0,
            "monotone": bool(self.plan.monotone),
            "size": stop_reason == OUT_OF_ITERATIONS,
        }
        return tuple(obstacle for obstacle, binds in found.items() if binds)


def _stage(grown: Grown, n_terms: int) -> Descent:
    """The descent as it was when it had these terms."""
    size = grown.descent.rows.n_roots + 2 + n_terms
    descent = copy(next(each for each in grown.rounds if len(each.theta) >= size))
    descent.theta, descent.n_terms = descent.theta[:size], n_terms
    return descent
