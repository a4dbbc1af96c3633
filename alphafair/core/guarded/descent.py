"""Constrained Newton steps on all of a repair's numbers at once.

A row's margin is how far its calibrated logit lies above the boundary. A repair turns it into

    (1 + slope) · margin + its root's offset + clip(base + design · values)

Decisions are smoothed to σ(margin / width), so that cost and rates have derivatives. Each step
minimises a quadratic model of the cost under the linearised limits. docs/reference/method.md has
the whole method.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from alphafair.arrays import Bools, Floats, Ints
from alphafair.core.constraint import MIN_COUNTED_ROWS
from alphafair.core.correction import NO_CLIP, logit, sigmoid, softplus
from alphafair.core.guarded.grower import noise_bar
from alphafair.core.guarded.limits import PRICE_OF_A_GAP, Bounds, Form, Limits
from alphafair.core.guarded.quadratic import constrained_step
from alphafair.core.guarded.scale import Scale
from alphafair.core.guarded.shapes import Pull, Shape

LEAST_SLOPE = 0.5
# Beside the cost of decisions, this much log-loss keeps scores meaningful far from the boundary.
_LOG_LOSS = 0.05
# The pull of each number toward 0, when fitting to chances and to labels.
_RIDGE, _RIDGE_ON_LABELS = 1.0, 4.0
# Chances have no noise to beat. This is the gain that stands for a nat, and the nats to gain.
_NAT, _BAR = 0.1, 0.5
# Rules that cannot see the group could fit the groups' noise. This many times its gain is deducted.
_NOISE = 3.0
# Curvatures that keep a window's level, and the shortfall, from moving too far in one step.
_LEVEL_DAMPING, _SHORTFALL_DAMPING = 0.02, 5.0
_STIFF = 1e4
_LONGEST_STEP = 2.0


@dataclass(frozen=True)
class Rows:
    """The rows that a repair is grown on. Arrays have shape (n,).

    Attributes
    ----------
    targets
        Labels, or chances of a positive label.
    weights
        They sum to the number of independent rows.
    people
        How much of one independent person each row is.
    """

    margins: Floats
    roots: Ints
    n_roots: int
    targets: Floats
    weights: Floats
    people: Floats
    scale: Scale


class Numbers(NamedTuple):
    """All that a repair's rules leave to be set."""

    offsets: Floats
    slope: float
    base: float
    values: Floats


class _Slopes(NamedTuple):
    """Derivatives by row, in the repaired margin; ``inside`` is that margin's in the points."""

    inside: Floats
    own_gradient: Floats
    curvature: Floats
    from_limits: Floats
    decision: Floats
    outputs: list[tuple[Floats, Floats]]


class Descent:
    """Lowers the cost under ``limits``, or with none the log-loss.

    ``forms`` are the limits' rates on these rows: as the chances expect them, and as counted.
    The vector ``theta`` holds the roots' offsets, the slope, the base, and the terms' values.

    Attributes
    ----------
    prices
        Of each rate's upper and lower limit: the dual values.
    surplus
        Each counted rate less the smooth one.
    shortfall
        By how much the limits are relaxed, at a price, so that every step has an answer.
    n_terms
        If not None, only the first so many terms may be used.
    """

    def __init__(
        self,
        rows: Rows,
        shape: Shape,
        bounds: Bounds,
        limits: Limits | None = None,
        forms: Iterable[list[Form]] | None = None,
        free_slope: bool = False,
    ) -> None:
        self.rows, self.shape, self.bounds, self.free_slope = rows, shape, bounds, free_slope
        self.limits, (self.expected, self._counted) = limits, forms or ([], [])
        self.theta = np.zeros(rows.n_roots + 2)
        self.n_terms: int | None = None
        n_rates = len(limits.start) if limits else 0
        self.prices, self.surplus, self.shortfall = np.zeros((2, n_rates)), np.zeros(n_rates), 0.0
        self.levels = np.array([limits.start[p].max() for p in limits.parts] if limits else [])
        self._mass = float(rows.weights.sum())
        self._shares = np.bincount(rows.roots, rows.weights, rows.n_roots) / self._mass
        self.movable: Bools = np.bincount(rows.roots, minlength=rows.n_roots) >= MIN_COUNTED_ROWS
        self.movable |= rows.n_roots == 1
        self._decides = limits is not None and not limits.on_scores
        self._ridge = _RIDGE if limits else _RIDGE_ON_LABELS
        self._everybody = np.zeros(len(rows.roots), dtype=np.intp)

    @property
    def numbers(self) -> Numbers:
        first, helps = self.rows.n_roots, self.bounds.helps
        offsets = self.theta[:first]
        if helps:  # the step keeps to this only within rounding
            offsets = np.where(helps * offsets > 1e-6, offsets, 0.0)
        values = np.zeros(self.shape.design.shape[1])
        values[: len(self.theta) - first - 2] = self.theta[first + 2 :]
        slope = float(np.clip(self.theta[first], LEAST_SLOPE - 1, 0.0))
        return Numbers(offsets, slope, float(self.theta[first + 1]), values)

    @property
    def has_base(self) -> bool:
        """Whether there is a clip, inside which a constant differs from an offset."""
        terms = self.shape.design.shape[1] if self.n_terms is None else self.n_terms
        return self.bounds.clips and terms > 0

    def pull(self, width: float, min_leaf: int, hidden: bool) -> Pull:
        """What the rows ask of the next split. ``hidden`` says that rules cannot see the groups."""
        found = self._derivatives(*self._parts(), width)
        gradient = (found.own_gradient + found.from_limits) * found.inside
        noise = _NOISE * hidden * (found.from_limits * found.inside) ** 2
        statistics = gradient, found.curvature * found.inside**2, noise, self.rows.people
        if self.limits:
            return Pull(statistics, self._ridge, _NAT, _BAR, min_leaf)
        tests = 8 * len(self.shape.splitting.table.columns)
        bar = noise_bar(max(tests, 1), self._mass, self.shape.splits > 0)
        return Pull(statistics, self._ridge, 2.0, bar, min_leaf)

    def step(self, width: float, counted: Floats | None = None, push: float = 0.0) -> None:
        """One step. ``counted`` are the true rates, if those of these rows are not to be used.

        ``push`` narrows the windows, so that rates which move in steps end inside them.
        """
        outer, points = self._parts()
        found, first = self._derivatives(outer, points, width), self.rows.n_roots
        gradient, hessian = self._quadratic_model(found)
        free = self._free()
        hard, hard_excess = self._hard_rows()
        soft, excess = np.zeros((0, len(self.theta))), np.zeros(0)
        extra = np.zeros((0, len(self.levels) + 1))
        if self.limits:
            if counted is None:
                margins = outer + np.clip(points, self.bounds.low, self.bounds.high)
                counted = self.limits.rates(margins, self._counted)
            soft, extra, excess = self._soft_rows(self.limits, found, counted, push)
        dampings = np.r_[np.full(len(self.levels), _LEVEL_DAMPING), _SHORTFALL_DAMPING]
        move, others, prices = constrained_step(
            (hessian[np.ix_(free, free)], gradient[free]),
            (dampings, np.r_[np.zeros(len(self.levels)), PRICE_OF_A_GAP * (1 + push / 4)]),
            (soft[:, free], extra, excess, self.prices.ravel()),
            (hard[:, free], hard_excess),
            self.shortfall,
        )
        whole = np.zeros(len(self.theta))
        whole[free] = move
        share = self._trusted_share(whole, found, width)
        self.theta = self.theta + share * whole
        self.levels = self.levels + share * others[:-1]
        self.shortfall = max(self.shortfall + share * float(others[-1]), 0.0)
        self.prices = self.prices + share * (prices.reshape(2, -1) - self.prices)
        if self.bounds.clips and first == 1 and self.has_base:
            # With no group to read, nothing may move a score from outside the clip.
            self.theta[1 + first] += self.theta[0]
            self.theta[0] = 0.0

    def _parts(self) -> tuple[Floats, Floats]:
        """The margins without the points, and the points before the clip."""
        rows, (offsets, slope, base, values) = self.rows, self.numbers
        self.theta = np.r_[self.theta[: rows.n_roots + 2], values]
        outer = (1 + slope) * rows.margins + offsets.take(rows.roots)
        return outer, base + self.shape.design @ values

    def _derivatives(self, outer: Floats, points: Floats, width: float) -> _Slopes:
        rows, scale, inside = self.rows, self.rows.scale, np.ones(len(outer))
        if self.bounds.clips and self.shape.design.shape[1]:
            low, high = np.clip([self.bounds.low, self.bounds.high], -2 * NO_CLIP, 2 * NO_CLIP)
            corner = max(min(width / 2, (high - low) / 8), 1e-6)
            above, beyond = (points - low) / corner, (points - high) / corner
            points = low + corner * (softplus(above) - softplus(beyond))
            inside = sigmoid(above) - sigmoid(beyond)
        margins = outer + points
        logits = margins + logit(scale.price)
        chances, selected = sigmoid(logits), sigmoid(margins / width)
        turning = selected * (1 - selected) / width
        gradient, curvature = chances - rows.targets, chances * (1 - chances)
        stakes = np.zeros(len(outer))
        if self._decides:
            unit = cost_unit(scale.price)
            stakes = (scale.price - rows.targets) / unit * rows.weights
            gradient, curvature = _LOG_LOSS / unit * gradient, _LOG_LOSS / unit * curvature
        gradient = gradient * rows.weights + stakes * turning
        curvature = (curvature + 1e-4) * rows.weights
        outputs, from_limits, net = [], np.zeros(len(outer)), self.prices[0] - self.prices[1]
        for form, part in zip(self.expected, self.limits.parts if self.limits else [], strict=True):
            by_group = np.zeros(len(form.constants))
            by_group[form.compared] = self._mass * net[part]
            charge = by_group.take(form.groups) * form.slopes
            if form.on_scores:
                scores = scale.scores(logits)
                outputs.append((scores, scale.outward[0] * scores * (1 - scores)))
                curvature += np.abs(charge) * outputs[-1][1] * scale.outward[0]
            else:
                outputs.append((selected, turning))
                stakes += charge
            from_limits += charge * outputs[-1][1]
        if self._decides:
            # The true curvature changes sign at the boundary. This bound on it does not.
            curvature += (np.abs(stakes) + 0.02 * rows.weights) * turning / width
        near = turning if self._decides else chances * (1 - chances)
        return _Slopes(inside, gradient, curvature, from_limits, near, outputs)

    def _sums(self, values: Floats, inside: Floats, groups: Ints, n_groups: int) -> Floats:
        """By group, the sum of ``values`` times the margin's derivatives: (groups, theta)."""
        from scipy.sparse import csc_array  # slow to import, and audits never come here

        rows, design, clipped = self.rows, self.shape.design, values * inside
        pairs = groups * rows.n_roots + rows.roots
        by_root = np.bincount(pairs, values, n_groups * rows.n_roots).reshape(n_groups, -1)
        slope, base = (np.bincount(groups, w, n_groups) for w in (values * rows.margins, clipped))
        if n_groups == 1 or not design.shape[1]:
            terms = np.tile(clipped @ design, (n_groups, 1))
        else:
            places = clipped, groups, np.arange(len(groups) + 1)
            terms = csc_array(places, shape=(n_groups, len(groups))) @ design
        return np.column_stack([by_root, slope, base, terms])

    def _quadratic_model(self, found: _Slopes) -> tuple[Floats, Floats]:
        """The gradient and the Hessian of the mean loss, with its ridge."""
        rows, first, (inside, gradient, curvature, *_) = self.rows, self.rows.n_roots, found
        hessian = np.zeros((len(self.theta), len(self.theta)))
        hessian[:first] = self._sums(curvature, inside, rows.roots, first)
        hessian[first] = self._sums(curvature * rows.margins, inside, self._everybody, 1)
        hessian[first + 1] = self._sums(curvature * inside, inside, self._everybody, 1)
        hessian[first + 2 :] = hessian.T[first + 2 :]
        weighted = self.shape.design * (inside * np.sqrt(curvature))[:, None]
        hessian[first + 2 :, first + 2 :] = weighted.T @ weighted
        total = self._sums(gradient, inside, self._everybody, 1)[0] + self._ridge * self.theta
        total, hessian = (
            total / self._mass,
            (hessian + self._ridge * np.eye(len(total))) / self._mass,
        )
        if self.has_base and not self.bounds.helps:
            # The offsets average 0. Otherwise they would shift the clip, and widen it on one side.
            shares = self._shares * self.movable
            hessian[:first, :first] += _STIFF * np.outer(shares, shares)
            total[:first] += _STIFF * shares * (shares @ self.theta[:first])
        return total, hessian

    def _free(self) -> Bools:
        terms = np.arange(self.shape.design.shape[1]) < (self.n_terms or np.inf)
        offsets = self.movable & (self.rows.n_roots > 1 or not self.has_base)
        return np.r_[offsets, self.free_slope, self.has_base, terms]

    def _hard_rows(self) -> tuple[Floats, Floats]:
        """A and e, such that a step must keep A · step + e ≤ 0."""
        first, bounds, unit = self.rows.n_roots, self.bounds, np.eye(len(self.theta))
        on_terms, least = self.shape.floors()
        rows, most = [-np.pad(on_terms, ((0, 0), (first + 2, 0)))], [-least]
        if bounds.helps:
            rows.append(-bounds.helps * unit[:first])
            most.append(np.zeros(first))
        if self.free_slope:
            rows.append(unit[first] * [[1], [-1]])
            most.append(np.array([0.0, 1 - LEAST_SLOPE]))
        if self.has_base:
            # The average person stays inside the clip, or no term would have a derivative.
            mean = self.rows.weights @ self.shape.design / self._mass
            rows.append(np.r_[np.zeros(first + 1), 1.0, mean] * [[1], [-1]])
            most.append(np.minimum([bounds.high, -bounds.low], NO_CLIP))
        matrix = np.vstack(rows)
        return matrix, matrix @ self.theta - np.concatenate(most)

    def _soft_rows(
        self, limits: Limits, found: _Slopes, counted: Floats, push: float
    ) -> tuple[Floats, Floats, Floats]:
        """Every rate's upper limit, and then every rate's lower one.

        Each constraint's rates must lie in one window, whose level is free, so G groups take 2·G
        rows and not G². The result has the derivatives in theta, those in the levels and the
        shortfall, and by how much each limit is broken now.
        """
        smooth, slopes = [], []
        for form, (output, slope) in zip(self.expected, found.outputs, strict=True):
            smooth.append(form.rates(output))
            sums = self._sums(form.slopes * slope, found.inside, form.groups, len(form.constants))
            slopes.append(sums[form.compared])
        rates, jacobian = np.concatenate(smooth), np.vstack(slopes)
        self.surplus = self.surplus + (counted - rates - self.surplus) / 2
        rates += self.surplus
        extra, excess = np.zeros((2, len(rates), len(self.levels) + 1)), np.zeros((2, len(rates)))
        for at, (aim, part) in enumerate(zip(limits.aims, limits.parts, strict=True)):
            window, give = aim.window(), limits.give[at] / 2
            low, high = window @ [self.levels[at], 1.0]
            narrowing = np.minimum(push * (1e-4 + 0.05 / limits.sizes[at]), (high - low) / 2)
            excess[:, part] = np.array([rates[part] - high, low - rates[part]]) + narrowing
            excess[:, part] -= give * self.shortfall
            extra[0, part, at], extra[1, part, at] = -window[1, 0], window[0, 0]
            extra[:, part, -1] = -give
        return np.vstack([jacobian, -jacobian]), np.vstack([*extra]), excess.ravel()

    def _trusted_share(self, move: Floats, found: _Slopes, width: float) -> float:
        """The share of a step over which the model holds: rows near the boundary move one width."""
        rows, first = self.rows, self.rows.n_roots
        change = move[:first].take(rows.roots) + move[first] * rows.margins
        change += (move[first + 1] + self.shape.design @ move[first + 2 :]) * np.sqrt(
            np.maximum(found.inside, 0.0)
        )
        heed = rows.weights / self._mass
        for form in self.expected:
            heed = heed + np.abs(form.slopes) / len(self.surplus)
        typical = np.sqrt(np.average(change**2, weights=found.decision * heed + 1e-300))
        allowed = width if self._decides else 1.0
        return 1 / max(1.0, float(typical) / allowed, float(np.abs(move).max()) / _LONGEST_STEP)


def cost_unit(price: float) -> float:
    """Every cost is smaller at a price far from ½. Dividing by this makes them alike."""
    return max(4 * price * (1 - price), 0.01)
