"""Mantel and Haenszel's weights, under which two groups are compared like with like.

A stratum in which the groups have n and m rows counts for n·m / (n + m) in both groups' rates.
So each of the first group's rows there weighs m / (n + m), and nothing if the other has none.
"""

import numpy as np

from alphafair.arrays import Array, Floats, Ints

Pair = tuple[int, int]


def cell_sums(groups: Ints, n_groups: int, strata: Ints, terms: Array | None) -> Floats:
    """The rows' ``terms``, or their number, added up in shape (groups, strata)."""
    count = int(strata.max(initial=0)) + 1
    sums = np.bincount(groups.astype(np.intp) * count + strata, terms, n_groups * count)
    return sums.reshape(n_groups, count).astype(np.float64)


def pair_weights(masses: Floats, pair: Pair, groups: Ints, strata: Ints) -> Floats:
    """Each row's weight in a comparison of two groups. ``masses`` are the counted `cell_sums`."""
    first, second = masses[pair[0]].take(strata), masses[pair[1]].take(strata)
    other = np.where(groups == pair[0], second, first * (groups == pair[1]))
    weights = np.zeros(len(other))
    np.divide(other, first + second, out=weights, where=first * second > 0)
    return weights
