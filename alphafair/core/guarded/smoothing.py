"""The smooth cost of a repair, row by row, and its derivatives.

A row's margin is how far its calibrated logit lies above the boundary. A repair turns it into

    (1 + slope) · margin + its root's offset + clip(base + design · values)

A decision is smoothed to σ(margin / width), and the clip's corners are rounded. Work by row is in
single precision, which is twice as fast, and limits are counted exactly elsewhere.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from alphafair.arrays import Array, Floats, Ints
from alphafair.core.correction import NO_CLIP, logit
from alphafair.core.guarded.limits import Bounds, Form
from alphafair.core.guarded.scale import Scale

# The width over which decisions are smoothed, in logits: when growth starts, ends, and at last.
WIDE, GROWN, NARROW = 0.6, 0.3, 0.15
# Beside the cost of decisions, this much log-loss keeps scores sensible far from the boundary.
_LOG_LOSS = 0.05
# Curvature for rows with nothing at stake, at the boundary and anywhere.
_LEAST_STAKE, _LEAST_CURVATURE = 0.02, 1e-4


@dataclass(frozen=True)
class Rows:
    """The rows that a repair is grown on. Arrays have shape (n,).

    Attributes
    ----------
    starts
        Where each cell begins. The rows of a cell are neighbours, and share all their groups.
    targets
        Labels, or chances of a positive label.
    weights
        They sum to the number of independent rows.
    people
        How much of one independent person each row is.
    """

    margins: Array
    roots: Ints
    n_roots: int
    starts: Ints
    targets: Array
    weights: Array
    people: Array
    scale: Scale

    @cached_property
    def mass(self) -> float:
        return float(self.weights.sum(dtype=np.float64))

    def spread(self, by_group: Floats, groups: Ints) -> Array:
        """Each row's value, from its group's."""
        sizes = np.diff(self.starts, append=len(self.margins))
        return np.repeat(by_group[groups[self.starts]].astype(np.float32), sizes)

    def cell_sums(self, left: Array, right: Array) -> Floats:
        """left · rightᵀ over each cell's rows, which lie along the last axis of both."""
        cells = (slice(*ends) for ends in pairwise([*self.starts.tolist(), None]))
        return np.array([left[:, cell] @ right[:, cell].T for cell in cells], dtype=np.float64)


class Derivatives(NamedTuple):
    """By row, in the repaired margin.

    Attributes
    ----------
    inside
        The margin's own derivative in the points: 1 inside the clip, and 0 beyond it.
    gradient, from_limits
        Of the cost, and of what the limits charge.
    outputs, turning
        For each limit, the smooth decision or the score, and its derivative.
    """

    inside: Array
    gradient: Array
    from_limits: Array
    curvature: Array
    outputs: list[Array]
    turning: list[Array]


def derivatives(
    rows: Rows,
    parts: tuple[Array, Array],
    bounds: Bounds,
    width: float,
    priced: Sequence[tuple[Form, Floats]],
) -> Derivatives:
    """``parts`` are the margins without the points, and the points before the clip.

    ``priced`` has each limit's rates, with their prices by group. The cost is that of decisions if
    any limit is on those, and otherwise the log-loss.
    """
    scale, (points, inside) = rows.scale, _rounded_clip(parts[1], bounds, width)
    margins = parts[0] + points
    logits = margins + float(logit(scale.price))
    chances, decides = _sigmoid(logits), any(not form.on_scores for form, _ in priced)
    gradient, curvature = chances - rows.targets, chances * (1 - chances)
    if decides:
        unit, selected = cost_unit(scale.price), _sigmoid(margins / width)
        turning, stakes = selected * (1 - selected) / width, (scale.price - rows.targets) / unit
        gradient = _LOG_LOSS / unit * gradient + stakes * turning
        curvature *= _LOG_LOSS / unit
        stakes *= rows.weights
    curvature = (curvature + _LEAST_CURVATURE) * rows.weights
    found = Derivatives(inside, gradient * rows.weights, np.zeros_like(inside), curvature, [], [])
    for form, prices in priced:
        charge = rows.spread(rows.mass * prices, form.groups) * form.slopes
        if form.on_scores:
            stretch, shift = scale.outward.tolist()
            scores = _sigmoid(stretch * logits + shift)
            found.outputs.append(scores)
            found.turning.append(stretch * scores * (1 - scores))
            curvature += stretch * np.abs(charge) * found.turning[-1]
        else:
            found.outputs.append(selected)
            found.turning.append(turning)
            stakes += charge
        found.from_limits[:] += charge * found.turning[-1]
    if decides:
        # The true curvature changes sign at the boundary. This bound on it does not.
        curvature += (np.abs(stakes) + _LEAST_STAKE * rows.weights) * turning / width
    return found


def cost_unit(price: float) -> float:
    """Every cost is smaller at a price far from ½. Dividing by this makes them alike."""
    return max(4 * price * (1 - price), 0.01)


def _rounded_clip(points: Array, bounds: Bounds, width: float) -> tuple[Array, Array]:
    """The clip with a parabola at each corner, and its derivative."""
    if not bounds.clips or not points.any():
        return points, np.ones_like(points)
    low, high = max(bounds.low, -2 * NO_CLIP), min(bounds.high, 2 * NO_CLIP)
    reach = min(1.25 * width, (high - low) / 3)
    below, above = np.maximum(low + reach - points, 0), np.maximum(points - high + reach, 0)
    bent_low, bent_high = (np.minimum(each / (2 * reach), 1) for each in (below, above))
    rounded = np.clip(points, low - reach, high + reach) + reach * (bent_low**2 - bent_high**2)
    return rounded, 1 - bent_low - bent_high


def _sigmoid(logits: Array) -> Array:
    """Through tanh, which keeps the precision and never gives slow, tiny numbers."""
    return np.asarray(0.5 + 0.5 * np.tanh(0.5 * logits))
