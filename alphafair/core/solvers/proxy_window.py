"""Offsets for predicted groups that bring the *true* groups into the tolerance.

One predicted group holds rows of several true ones, so the offsets cannot be chosen apart.
They are found together, on a grid, by coordinate descent under a rising penalty.
"""

from functools import lru_cache

import numpy as np

from alphafair.arrays import Floats, Ints
from alphafair.core.correction import added_loss, logit, sigmoid
from alphafair.rates import Quantity

_GRID = 0.01
_SHIFTS = np.arange(-600, 601, dtype=np.float64) * _GRID
_HALF_CELLS = 800  # wider than the shifts, so a logit beyond the cells never changes its decision
_PENALTIES = np.geomspace(1e-2, 1e5, 120)
# The penalty aims inside the tolerance, or it would only approach it from without.
_AIM = 0.8


def proxy_shifts(
    logits: Floats,
    predicted: Ints,
    n_predicted: int,
    weights: Floats,
    true: Ints,
    quantity: Quantity,
    threshold: float,
    tolerance: float,
) -> Floats:
    """``true`` numbers the compared groups from 0, and is −1 for a row that does not count."""
    distances = logits - logit(threshold)
    # The grid stretches to fit sharp or flat scores. A mean needs the full reach however flat.
    reach = max(float(np.quantile(np.abs(distances), 0.9)), 1e-3) / _SHIFTS[-1]
    scale = 2.0 ** max(int(np.ceil(np.log2(reach))), 0 if quantity == "score" else -8)
    response, price = _effects(quantity, threshold, scale)
    cells = np.ceil(distances / (scale * _GRID)) + _HALF_CELLS - 1
    cells = np.clip(cells, 0, 2 * _HALF_CELLS - 1).astype(np.intp)
    shape = (n_predicted, int(true.max()) + 2, 2 * _HALF_CELLS)
    slots = np.ravel_multi_index((predicted, true + 1, cells), shape)
    mass = np.bincount(slots, weights, minlength=int(np.prod(shape))).reshape(shape)
    costs = mass.sum(axis=1) @ price.T / weights.sum()
    counted = mass[:, 1:] / mass[:, 1:].sum(axis=(0, 2), keepdims=True)
    shares = (counted.reshape(-1, shape[2]) @ response.T).reshape(n_predicted, -1, len(_SHIFTS))
    # A cell's mean score is only close to that of its rows.
    margin = min(2e-4 * scale, tolerance / 2) if quantity == "score" else 1e-9
    return scale * _SHIFTS[_descend(costs, shares, tolerance - margin)]


@lru_cache(maxsize=2)
def _effects(quantity: Quantity, threshold: float, scale: float) -> tuple[Floats, Floats]:
    """By shift and cell: the quantity, and the expected error or log-loss that the shift adds."""
    boundary = logit(threshold)
    before = boundary + scale * _GRID * (np.arange(-_HALF_CELLS, _HALF_CELLS) + 0.5)
    after = before + scale * _SHIFTS[:, None]
    if quantity == "score":
        return sigmoid(after), added_loss(before, after)
    selected = (after > boundary).astype(np.float64)
    return selected, 2 * (selected - (before > boundary)) * (threshold - sigmoid(before))


def _descend(costs: Floats, shares: Floats, tolerance: float) -> Ints:
    """Grid positions: the first that meet the tolerance, or else those with the least gap.

    ``shares[p, s, k]`` is what predicted group p, at shift k, adds to true group s's value.
    """
    everyone = np.arange(len(costs))
    costs = costs + 1e-9 * np.abs(_SHIFTS)  # among equals, the smallest shift
    choice = np.full(len(costs), len(_SHIFTS) // 2)
    values = shares[everyone, :, choice].sum(axis=0)
    best, least = choice.copy(), np.ptp(values)
    # By reach, not by number, so that renaming the groups changes nothing.
    order = np.argsort(-np.ptp(shares.sum(axis=1), axis=1).round(9), kind="stable")
    for penalty in _PENALTIES:
        for group in order:
            if least <= tolerance:
                return best
            options = (values - shares[group, :, choice[group]])[:, None] + shares[group]
            centre = (options.max(axis=0) + options.min(axis=0)) / 2
            outside = np.maximum(np.abs(options - centre) - _AIM * tolerance / 2, 0.0)
            choice[group] = np.argmin(costs[group] + penalty * np.square(outside).sum(axis=0))
            values = options[:, choice[group]]
            if np.ptp(values) < least - 1e-9:
                best, least = choice.copy(), np.ptp(values)
    return best
