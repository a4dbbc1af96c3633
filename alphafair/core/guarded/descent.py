"""Constrained Newton steps on all of a repair's numbers at once.

Each step minimises a quadratic model of the smooth cost under the linearised limits.
docs/reference/method.md has the whole method.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from alphafair.arrays import Array, Bools, Floats, Ints
from alphafair.core.constraint import MIN_COUNTED_ROWS
from alphafair.core.correction import NO_CLIP, logit, sigmoid
from alphafair.core.guarded.grower import noise_bar
from alphafair.core.guarded.limits import PRICE_OF_A_GAP, Bounds, Form, Limits
from alphafair.core.guarded.quadratic import constrained_step
from alphafair.core.guarded.shapes import Pull, Shape
from alphafair.core.guarded.smoothing import Derivatives, Rows, derivatives

LEAST_SLOPE = 0.5
# The pull of each number toward 0, when fitting to chances and to labels.
_RIDGE, _RIDGE_ON_LABELS = 1.0, 4.0
# Chances have no noise to beat. This is the gain that stands for a nat, and the nats to gain.
_NAT, _BAR = 0.05, 0.5
# Rules that cannot see the group could fit the groups' noise. This many times its gain is deducted.
_NOISE = 3.0
# Choosing the splits fits the noise too, so the optimism is this many times that of their values.
_SEARCH_FACTOR = 6.0
# Curvatures that keep a window's level, and the shortfall, from moving too far in one step.
_LEVEL_DAMPING, _SHORTFALL_DAMPING = 0.02, 5.0
_STIFF = 1e4
_LONGEST_STEP = 2.0


class Numbers(NamedTuple):
    """All that a repair's rules leave to be set."""

    offsets: Floats
    slope: float
    base: float
    values: Floats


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
        forms: Sequence[list[Form]] = ([], []),
        free_slope: bool = False,
    ) -> None:
        self.rows, self.shape, self.bounds, self.free_slope = rows, shape, bounds, free_slope
        self.limits, (self.expected, self._counted) = limits, forms
        self.theta = np.zeros(rows.n_roots + 2)
        self.n_terms: int | None = None
        n_rates = len(limits.start) if limits else 0
        self.prices, self.surplus, self.shortfall = np.zeros((2, n_rates)), np.zeros(n_rates), 0.0
        self.levels = np.array([limits.start[p].max() for p in limits.parts] if limits else [])
        self._shares = np.bincount(rows.roots, rows.weights, rows.n_roots) / rows.mass
        # Labels set no offset for a small group. A limit may.
        least = MIN_COUNTED_ROWS if limits else shape.splitting.min_leaf
        self.movable: Bools = np.bincount(rows.roots, minlength=rows.n_roots) >= least
        self.movable |= rows.n_roots == 1
        self._ridge = _RIDGE if limits else _RIDGE_ON_LABELS

    @property
    def numbers(self) -> Numbers:
        first, helps = self.rows.n_roots, self.bounds.helps
        offsets = self.theta[:first]
        if helps:  # the step keeps to this only within rounding
            offsets = np.where(helps * offsets > 1e-6, offsets, 0.0)
        values = np.zeros(len(self.shape.design))
        values[: len(self.theta) - first - 2] = self.theta[first + 2 :]
        slope = float(np.clip(self.theta[first], LEAST_SLOPE - 1, 0.0))
        return Numbers(offsets, slope, float(self.theta[first + 1]), values)

    @property
    def chances(self) -> Array:
        """Of a positive label, as the repaired logits give them."""
        return sigmoid(self._clipped(*self._parts()) + logit(self.rows.scale.price))

    @property
    def has_base(self) -> bool:
        """Whether there is a clip, inside which a constant differs from an offset."""
        terms = len(self.shape.design) if self.n_terms is None else self.n_terms
        return self.bounds.clips and terms > 0

    def pull(self, width: float, hidden: bool) -> Pull:
        """What the rows ask of the next split. ``hidden`` says that rules cannot see the groups."""
        found, splitting = self._derivatives(self._parts(), width), self.shape.splitting
        gradient = (found.gradient + found.from_limits) * found.inside
        noise = _NOISE * hidden * (found.from_limits * found.inside) ** 2
        statistics = gradient, found.curvature * found.inside**2, noise, self.rows.people
        if self.limits:
            return Pull(statistics, self._ridge, _NAT, _BAR, splitting.min_leaf)
        tests = max(8 * len(splitting.table.columns), 1)
        bar = noise_bar(tests, self.rows.mass, self.shape.splits > 0)
        return Pull(statistics, self._ridge, 2.0, bar, splitting.min_leaf)

    def step(self, width: float, counted: Floats | None = None, push: float = 0.0) -> None:
        """One step. ``counted`` are the true rates, if those of these rows are not to be used.

        ``push`` narrows the windows, so that rates which move in steps end inside them.
        """
        (outer, points), first = self._parts(), self.rows.n_roots
        found = self._derivatives((outer, points), width)
        basis, sums = self._basis_and_sums(found)
        gradient, hessian = self._quadratic_model(sums, basis, found.curvature)
        free, (hard, hard_excess) = self._free(), self._hard_rows()
        soft, excess = np.zeros((0, len(self.theta))), np.zeros(0)
        extra = np.zeros((0, len(self.levels) + 1))
        if self.limits:
            if counted is None:
                counted = self.limits.rates(self._clipped(outer, points), self._counted)
            soft = self._jacobian(sums)
            extra, excess = self._soft_rows(self.limits, found.outputs, counted, push)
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
        share = self._trusted_share(whole, basis, found, width)
        self.theta = self.theta + share * whole
        self.levels = self.levels + share * others[:-1]
        self.shortfall = max(self.shortfall + share * float(others[-1]), 0.0)
        self.prices = self.prices + share * (prices.reshape(2, -1) - self.prices)
        if self.bounds.clips and first == 1 and self.has_base:
            # With no group to read, nothing may move a score from outside the clip.
            self.theta[1 + first] += self.theta[0]
            self.theta[0] = 0.0

    def optimism(self, width: float) -> Floats:
        """By how much each rate will differ on new rows, as rules that cannot see groups fit noise.

        A row moves its own margin by its leverage times what the limits charge it, and a new row
        does not. This is the usual approximation to leaving each row out in turn.
        """
        found, first = self._derivatives(self._parts(), width), self.rows.n_roots
        basis, sums = self._basis_and_sums(found)
        _, hessian = self._quadratic_model(sums, basis, found.curvature)
        inverse = np.linalg.inv(hessian[first:, first:] * self.rows.mass).astype(np.float32)
        own_move = _SEARCH_FACTOR * found.from_limits * (basis * (inverse @ basis)).sum(axis=0)
        pairs = zip(self.expected, self._moving(found), strict=True)
        return np.hstack(
            [
                np.bincount(f.groups, each * own_move, len(f.constants))[f.compared]
                for f, each in pairs
            ]
        )

    def _parts(self) -> tuple[Array, Array]:
        """The margins without the points, and the points before the clip."""
        rows, (offsets, slope, base, values) = self.rows, self.numbers
        self.theta = np.r_[self.theta[: rows.n_roots + 2], values]
        outer = (1 + slope) * rows.margins + rows.spread(offsets, rows.roots)
        return outer, base + values.astype(np.float32) @ self.shape.design

    def _clipped(self, outer: Array, points: Array) -> Array:
        return np.asarray(outer + np.clip(points, self.bounds.low, self.bounds.high))

    def _derivatives(self, parts: tuple[Array, Array], width: float) -> Derivatives:
        priced, net = [], self.prices[0] - self.prices[1]
        for form, part in zip(self.expected, self.limits.parts if self.limits else [], strict=True):
            prices = np.zeros(len(form.constants))
            prices[form.compared] = net[part]
            priced.append((form, prices))
        return derivatives(self.rows, parts, self.bounds, width, priced)

    def _basis_and_sums(self, found: Derivatives) -> tuple[Array, Floats]:
        """The margins' derivatives in the slope, the base and the terms, by row.

        The sums are by cell: of the gradient, the curvature and each limit's derivative, times
        that basis after a row of ones for the offset.
        """
        basis = np.empty((3 + len(self.shape.design), len(found.inside)), dtype=np.float32)
        basis[0], basis[1], basis[2] = 1, self.rows.margins, found.inside
        np.multiply(self.shape.design, found.inside, out=basis[3:])
        weights = np.array([found.gradient, found.curvature, *self._moving(found)])
        return basis[1:], self.rows.cell_sums(weights, basis)

    def _moving(self, found: Derivatives) -> list[Array]:
        """For each limit, the derivative of a row's own group's rate in the row's margin."""
        return [form.slopes * each for form, each in zip(self.expected, found.turning, strict=True)]

    def _by_group(self, sums: Floats, groups: Ints, n_groups: int) -> Floats:
        """From sums over the basis by cell, those over theta by group."""
        rows, total = self.rows, np.zeros((n_groups, len(self.theta)))
        np.add.at(total, (groups[rows.starts], rows.roots[rows.starts]), sums[:, 0])
        np.add.at(total[:, rows.n_roots :], groups[rows.starts], sums[:, 1:])
        return total

    def _jacobian(self, sums: Floats) -> Floats:
        """The derivatives in theta of every rate's upper limit, and then of every lower one."""
        rates = [
            self._by_group(sums[:, at], form.groups, len(form.constants))[form.compared]
            for at, form in enumerate(self.expected, 2)
        ]
        return np.vstack([*rates, *(-each for each in rates)])

    def _quadratic_model(
        self, sums: Floats, basis: Array, curvature: Array
    ) -> tuple[Floats, Floats]:
        """The gradient and the Hessian of the mean loss, with its ridge."""
        rows, first = self.rows, self.rows.n_roots
        hessian, weighted = np.zeros((len(self.theta), len(self.theta))), basis * np.sqrt(curvature)
        hessian[:first] = self._by_group(sums[:, 1], rows.roots, first)
        hessian[first:, :first] = hessian[:first, first:].T
        hessian[first:, first:] = weighted @ weighted.T
        hessian += self._ridge * np.eye(len(hessian))
        total = self._by_group(sums[:, 0], rows.roots, first).sum(axis=0) + self._ridge * self.theta
        total, hessian = total / rows.mass, hessian / rows.mass
        if self.has_base and not self.bounds.helps:
            # The offsets average 0. Otherwise they would shift the clip, and widen it on one side.
            shares = self._shares * self.movable
            hessian[:first, :first] += _STIFF * np.outer(shares, shares)
            total[:first] += _STIFF * shares * (shares @ self.theta[:first])
        return total, hessian

    def _free(self) -> Bools:
        terms = np.arange(len(self.shape.design)) < (self.n_terms or np.inf)
        offsets = self.movable & (self.rows.n_roots > 1 or not self.has_base)
        return np.hstack([offsets, self.free_slope, self.has_base, terms])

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
            mean = self.shape.design @ self.rows.weights / self.rows.mass
            rows.append(np.r_[np.zeros(first + 1), 1.0, mean] * [[1], [-1]])
            most.append(np.minimum([bounds.high, -bounds.low], NO_CLIP))
        matrix = np.vstack(rows)
        return matrix, matrix @ self.theta - np.concatenate(most)

    def _soft_rows(
        self, limits: Limits, outputs: list[Array], counted: Floats, push: float
    ) -> tuple[Floats, Floats]:
        """Each limit's derivatives in the levels and the shortfall, and by how much it is broken.

        A constraint's rates must lie in one window, whose level is free. So G groups take 2·G
        limits, and not one for every pair.
        """
        smooth = (form.rates(each) for form, each in zip(self.expected, outputs, strict=True))
        rates = np.hstack([*smooth])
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
        return np.vstack([*extra]), excess.ravel()

    def _trusted_share(self, move: Floats, basis: Array, found: Derivatives, width: float) -> float:
        """The share of a step over which the model holds: rows near the boundary move one width."""
        rows, first = self.rows, self.rows.n_roots
        change = rows.spread(move[:first], rows.roots) + move[first:].astype(np.float32) @ basis
        heed = found.curvature / found.curvature.sum()
        for moving in self._moving(found):
            heed += np.abs(moving) / len(self.surplus)
        typical = float(np.sqrt(np.square(change) @ heed / heed.sum()))
        allowed = width if self.limits and not self.limits.on_scores else 1.0
        return 1 / max(1.0, typical / allowed, float(np.abs(move).max()) / _LONGEST_STEP)
