"""From grown rules to numbers under which the counted rates hold, on all the fitting rows."""

from copy import copy
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from alphafair.arrays import Floats, Ints
from alphafair.core.constraint import MIN_COUNTED_ROWS
from alphafair.core.correction import logit, softplus
from alphafair.core.guarded.descent import Descent, Numbers
from alphafair.core.guarded.limits import Limits
from alphafair.core.guarded.newton import IDENTITY
from alphafair.core.guarded.rules import Rules
from alphafair.core.guarded.smoothing import GROWN, NARROW, Rows, cost_unit
from alphafair.core.guarded.sweeps import best_shifts, choices
from alphafair.core.guarded.windows import group_lines
from alphafair.core.sample import rows_by_group, weighted_sum

_NARROWING_STEPS, _MOST_STEPS, _PATIENCE = 4, 24, 5
_MOST_SWEEPS = 3


class Solution(NamedTuple):
    """Rules with their numbers, then a line for each root, and what they come to on all rows."""

    rules: Rules
    numbers: Numbers
    lines: Floats
    margins: Floats
    rates: Floats


@dataclass(frozen=True)
class Finisher:
    """Costs are taken on ``rows``, whose targets are chances, and which lie at ``chosen``.

    ``hidden`` says that the rules cannot see the true groups.
    """

    limits: Limits
    rows: Rows
    chosen: Ints
    hidden: bool

    def solution(self, rules: Rules, numbers: Numbers) -> Solution:
        margins, lines = rules.margins(numbers), np.tile(IDENTITY, (self.rows.n_roots, 1))
        return Solution(rules, numbers, lines, margins, self.limits.rates(margins))

    def rank(self, found: Solution) -> float:
        """The expected cost, plus the fine for what is missed. Lower is better."""
        rows, margins = self.rows, found.margins[self.chosen]
        if self.limits.on_scores:
            logits = margins + logit(rows.scale.price)
            cost = weighted_sum(softplus(logits) - rows.targets * logits, rows.weights) / rows.mass
        else:
            cost = float(self._stakes()[margins > 0].sum())
        return cost + float(self.limits.fine(found.rates))

    def _stakes(self) -> Floats:
        """What selecting each row adds to the cost."""
        rows, price = self.rows, self.rows.scale.price
        stakes = (price - rows.targets.astype(np.float64)) * rows.weights
        return np.asarray(stakes / cost_unit(price) / rows.mass)

    def by_window(self, rules: Rules, descent: Descent) -> Solution:
        """Close one gap by a line for each group."""
        if descent.n_terms is not None:  # a stage, whose later terms have just been dropped
            descent.step(NARROW)
        limits, numbers, roots = self.limits, descent.numbers, rules.sample.groups
        # A group that no limit compares keeps its scores, but for points that all groups share.
        level = np.clip(numbers.base, rules.bounds.low, rules.bounds.high) if rules.one_tree else 0
        compared = limits.problem.compared[limits.constraints[0]]
        numbers = numbers._replace(offsets=np.where(compared, numbers.offsets, -level))
        boundary = float(logit(limits.scale.price))
        logits = rules.margins(numbers) + boundary
        # Ties can put the aim out of reach, and not the limit.
        tries = [limits.aims, limits.constraints]
        if limits.aims == limits.constraints or not (
            rules.shape.splits or limits.missed(limits.start)
        ):
            tries = [limits.constraints]
        for goals in tries:
            lines = group_lines(limits.problem, goals, limits.scale, logits)
            margins = lines[:, 0].take(roots) * logits + (lines[:, 1] - boundary).take(roots)
            if not limits.missed(rates := limits.rates(margins)):
                break
        return Solution(rules, numbers, lines, margins, rates)

    def by_steps(self, rules: Rules, descent: Descent) -> Solution:
        """Narrow the smoothing, and push until the counted rates hold. Keep the best on the way."""
        finisher, descent = self, copy(descent)
        if self.hidden and rules.shape.splits:
            descent.limits = self.limits.allowing_for(descent.optimism(GROWN))
            finisher = replace(self, limits=descent.limits)
        for width in np.geomspace(GROWN, NARROW, _NARROWING_STEPS).tolist():
            descent.step(width)
        best = found = self.solution(rules, descent.numbers)
        least, last_gain = finisher.rank(best), 0
        for push in range(_MOST_STEPS):
            descent.step(NARROW, found.rates, push)
            found = self.solution(rules, descent.numbers)
            if (rank := finisher.rank(found)) < least:
                best, least, last_gain = found, rank, push
            if finisher.limits.on_target(best.rates) or push - last_gain >= _PATIENCE:
                break
        if finisher.limits.on_target(best.rates) and rules.shape.splits:
            return best
        return finisher.by_sweeps(best, descent.has_base and self.rows.n_roots == 1)

    def by_sweeps(self, found: Solution, by_base: bool = False) -> Solution:
        """Move the offsets, or with ``by_base`` the base, as far as the counted rates ask."""
        if any(form.on_scores for form in self.limits.counted):
            return found
        rules, bounds, n_roots = found.rules, found.rules.bounds, self.rows.n_roots
        stakes, members = np.zeros(len(found.margins)), rows_by_group(rules.sample.groups, n_roots)
        stakes[self.chosen] = self._stakes()
        for _ in range(_MOST_SWEEPS):
            numbers, margins = found.numbers, found.margins
            allowed = np.tile([-np.inf, np.inf], (n_roots, 1))
            if by_base:
                outer, points = rules.parts(numbers)
                can_turn = (outer + bounds.high > 0) & (outer + bounds.low <= 0)
                margins = np.where(can_turn, outer + points, np.inf)
            elif bounds.helps:
                allowed[:, int(bounds.helps < 0)] = -numbers.offsets
            if n_roots > 1:
                allowed[[len(own) < MIN_COUNTED_ROWS for own in members]] = 0
            roots = [
                choices(self.limits, own, margins, stakes, tuple(ends))
                for own, ends in zip(members, allowed, strict=True)
            ]
            shifts, settled = best_shifts(self.limits, found.rates, roots)
            if by_base:
                found = self.solution(rules, numbers._replace(base=numbers.base + shifts[0]))
            else:
                found = self.solution(rules, numbers._replace(offsets=numbers.offsets + shifts))
            if settled:
                break
        return found
