"""How many rows it would take to settle what the present ones leave open."""

import math

import numpy as np
from scipy.special import ndtri

from alphafair.arrays import Ints
from alphafair.statistics.gaps import tukey_z
from alphafair.statistics.means import FEW_ROWS, Means


def rows_to_detect(means: Means, rows: Ints, size: float) -> dict[int, int]:
    """The rows needed to tell a gap of ``size`` from noise, with 80% power."""
    z = tukey_z(int(means.defined.sum()), means.confidence) + ndtri(0.8)
    return _rows_for_variance(means, rows, (size / z) ** 2)


def rows_to_confirm(means: Means, rows: Ints, margin: float) -> dict[int, int]:
    """The rows needed to bring the interval's upper end within ``margin`` of the estimate."""
    return _rows_for_variance(means, rows, (margin / means.z) ** 2)


def _rows_for_variance(means: Means, rows: Ints, allowed: float) -> dict[int, int]:
    """The rows in all, for each group that keeps some pair's variance above ``allowed``.

    New rows are supposed to be like the present ones, in their labels and their weights.
    """
    groups = np.flatnonzero(means.defined)
    rates = means.of(groups)
    # As if four more rows were split evenly: 0 out of 3 does not show that a rate is 0.
    centre = (rates.size * rates.value + 2) / (rates.size + 4)
    per_row = (rates.size * rates.variance + 1) / (rates.size + 4) + (rates.value - centre) ** 2
    per_row = np.minimum(per_row, 0.25)
    variances = per_row / rates.size
    # Two groups share the allowance, and the second noisiest may leave over some of its half.
    share = allowed - min(allowed / 2, float(np.sort(variances)[-2]))
    growth = np.maximum(variances / share, FEW_ROWS / rates.size)
    needed = {
        int(group): _round_up(rows[group] * factor)
        for group, factor in zip(groups, growth, strict=True)
        if factor > 1 + 1e-9
    }
    return dict(sorted(needed.items(), key=lambda item: rows[item[0]] / item[1]))


def _round_up(rows: float) -> int:
    """To two figures, which is all that the estimate is good for."""
    unit = 10 ** max(math.floor(math.log10(rows)) - 1, 0)
    return int(math.ceil(round(rows / unit, 6)) * unit)
