"""A repair under constraints: try offsets alone, grow rules, and keep the least that serves."""

from collections.abc import Callable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from alphafair.core.constraint import Band, Constraint, Problem
from alphafair.core.correction import logit
from alphafair.core.growth import OUT_OF_ITERATIONS, Growth, Obstacle
from alphafair.core.guarded.card import Card
from alphafair.core.guarded.descent import Descent
from alphafair.core.guarded.finish import Finisher, Solution
from alphafair.core.guarded.grower import Splitting
from alphafair.core.guarded.limits import Bounds, Form, Limits
from alphafair.core.guarded.newton import Regression
from alphafair.core.guarded.rules import Rules
from alphafair.core.guarded.scale import Scale
from alphafair.core.guarded.shapes import Shape, Trees
from alphafair.core.guarded.smoothing import GROWN, NARROW, WIDE, Rows
from alphafair.core.guarded.targets import (
    group_aware_chances,
    label_regression,
    rows_to_grow_on,
)
from alphafair.core.tree import Tree

OFFSETS_SUFFICE = "rules on features would gain too little"
# What rules on features must save. In a verdict's units it is twice this: 0.2 points of error.
_LEAST_SAVING = 0.001
# A bound counts as reached at this share of the way to it.
_NEAR = 0.8
_FIRST_STEPS = 4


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


class Grown(NamedTuple):
    """Rules, the descent as growth left it, and if staged as each round of splits left it."""

    rules: Rules
    descent: Descent
    rounds: list[Descent]


class Solver:
    """Repairs for one set of rows. What does not depend on the limits is found only once.

    None of it is a cached_property, under which Python 3.11 makes all the folds' threads queue.
    """

    def __init__(self, problem: Problem, splitting: Splitting, scale: Scale, plan: Plan) -> None:
        sample, boundary = problem.sample, float(logit(scale.price))
        self.sample, self.attributes = sample, problem.attributes
        self.scale, self.plan = scale, plan
        self._margins = scale.calibrated(sample.scores) - boundary
        self._chosen = rows, stand_for, _ = rows_to_grow_on(sample, problem.attributes)
        part = sample.take(rows)
        if len(rows) < len(sample.scores):
            part = replace(
                part, weights=stand_for * (1.0 if part.weights is None else part.weights)
            )
        self._part = part
        self._splitting = replace(splitting, table=splitting.table.take(rows, part.columns))
        self._labels = label_regression(part, self._margins[rows] + boundary)
        self._on_labels = self._rows(self._labels)
        # No rules, and no offsets yet.
        shape = self._shape(False)
        self._plain = Grown(self._rules(shape), Descent(self._on_labels, shape, plan.bounds), [])
        self._accurate: Grown | None = None
        self._on_chances: Rows | None = None

    def under(self, constraints: Sequence[Constraint]) -> Growth:
        """The cheapest repair that is found to meet the constraints, or else to come near."""
        problem = Problem(self.sample, self.attributes, constraints)
        limits = Limits(problem, self.scale, self._margins, self.plan.bounds, self.plan.margin)
        if all(isinstance(each, Band) for each in limits.constraints):  # no group is large enough
            finisher = self._finisher(limits, self._on_labels)
            plain = finisher.solution(self._plain.rules, self._plain.descent.numbers)
            return self._growth(limits, plain, plain, self._plain, finisher.by_steps)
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
        grown = self._accurate = self._accurate or self._for_accuracy()
        finisher = self._finisher(limits, replace(self._on_labels, targets=grown.descent.chances))
        best = plain = finisher.by_window(self._plain.rules, self._plain.descent)
        if grown.rules.shape.splits:
            found = finisher.by_window(grown.rules, grown.descent)
            if finisher.rank(found) < finisher.rank(plain) - _LEAST_SAVING:
                best = found
        return self._growth(limits, plain, best, grown, finisher.by_window)

    def _any_limits(self, limits: Limits) -> Growth:
        self._on_chances = self._on_chances or self._with_chances()
        finisher = self._finisher(limits, self._on_chances)
        best = plain = self._offsets_alone(finisher)
        kept = self._plain
        # The slope is the last resort, since a lower one gives the vendor's score less say.
        for free_slope in (False, True) if self.sample.columns or limits.on_scores else ():
            grown = self._grown(self._shape(True), finisher.rows, limits, free_slope)
            kept, shape = kept if free_slope else grown, grown.rules.shape
            if not (shape.splits or (shape.has_slopes and limits.on_scores)):
                break
            found = finisher.by_steps(grown.rules, grown.descent)
            if finisher.rank(found) < finisher.rank(best) - _LEAST_SAVING:
                best, kept = found, grown
            if not limits.missed(best.rates) or self.plan.bounds.helps or shape.has_slopes:
                break
        return self._growth(limits, plain, best, kept, finisher.by_steps)

    def _offsets_alone(self, finisher: Finisher) -> Solution:
        limits, (rules, descent, _) = finisher.limits, self._plain
        unchanged = finisher.solution(rules, descent.numbers)
        if not limits.missed(unchanged.rates):
            return unchanged
        grown = self._grown(self._shape(False), finisher.rows, limits)
        tried = [finisher.by_steps(grown.rules, grown.descent), unchanged]
        # Among ties or few rows, smoothing can lead far from the best offsets.
        if len(self._chosen.rows) == len(self._margins) or not self.sample.columns:
            tried.append(finisher.by_sweeps(unchanged))
        if self._has_window(limits):
            tried.append(finisher.by_window(rules, descent))
        return min(tried, key=finisher.rank)

    def _finisher(self, limits: Limits, rows: Rows) -> Finisher:
        return Finisher(limits, rows, self._chosen.rows, self.plan.hidden)

    @property
    def _one_tree(self) -> bool:
        return self.plan.lines is None and self.plan.trees == 1

    def _with_chances(self) -> Rows:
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
        arrays = self._margins[rows], data.targets, weights, people
        margins, targets, mass, share = (each.astype(np.float32) for each in arrays)
        roots = part.groups, part.n_groups
        return Rows(margins, *roots, starts, targets, mass, share, self.scale)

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

    def _rules(self, shape: Shape) -> Rules:
        return Rules(
            shape, self.sample, self._margins, self.plan.bounds, self.scale, self._one_tree
        )

    def _for_accuracy(self) -> Grown:
        if self.sample.outcomes is None or not self.sample.columns:
            return self._plain
        grown = self._grown(self._shape(True), self._on_labels)
        for _ in range(2 if grown.rules.shape.splits else 0):
            grown.descent.step(NARROW)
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
            descent.step(WIDE)
        width = WIDE
        while shape.grow(descent.pull(width, plan.hidden)):
            descent.step(width)
            width = WIDE * (GROWN / WIDE) ** shape.progress
            if plan.staged:
                rounds.append(copy(descent))
        return Grown(self._rules(shape), descent, rounds)

    def _growth(
        self,
        limits: Limits,
        plain: Solution,
        best: Solution,
        grown: Grown,
        settle: Callable[[Rules, Descent], Solution],
    ) -> Growth:
        """``plain`` has offsets alone. If staged, every iteration is settled as the last one is."""

        def trees(found: Solution) -> tuple[Tree, ...]:
            return found.rules.trees(found.numbers, found.lines)

        shape, stages = best.rules.shape, []
        reason = grown.rules.shape.stop_reason
        if best is plain and grown.rules.shape.splits:
            reason = OFFSETS_SUFFICE
        for n_terms in shape.terms_after[:-1] if self.plan.staged else []:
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
            "no_features": not self.sample.columns,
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
