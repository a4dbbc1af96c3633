"""Histograms of a leaf's rows, and the search for its best split."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from alphafair.arrays import Array, Floats, Ints
from alphafair.core.binning import BinnedTable
from alphafair.core.sample import blocks
from alphafair.core.tree import Question, category_question

MIN_LEAF_ROWS = 30
# A longer list would be no rule that a person can read.
MAX_SET_SIZE = 24
_MIN_CATEGORY_ROWS = 10

# Gains this close are a tie. Rounding depends on row order, and must not pick the winner.
_TIE = 1e-9

# For cuts of numbers: from their features, and the sums above and below them, to the share of each
# gain that counts.
Share = Callable[[Ints, Floats, Floats], Floats]


class Split(NamedTuple):
    """``yes`` and ``no`` are the children's sums, the row count first."""

    question: Question
    gain: float
    yes: Floats
    no: Floats
    n_candidates: int


def histogram(
    table: BinnedTable, rows: Ints, statistics: Callable[[slice], Sequence[Floats]]
) -> Floats:
    """Per slot, the row count and the sum of each statistic: shape (1 + statistics, slots).

    ``statistics`` gives the values for a slice of ``rows``. Neither they nor the table is empty.
    """
    joints: list[Array] = []
    for block in blocks(len(rows)):
        values: list[Floats | float] = [1.0, *statistics(block)]
        # Two sums travel as one complex number, since finding a row's slot takes most of the time.
        pairs = np.zeros((-(-len(values) // 2), len(rows[block])), dtype=np.complex128)
        for index, value in enumerate(values):
            (pairs.imag if index % 2 else pairs.real)[index // 2] = value
        joints = joints or [
            np.zeros((len(pairs), each.size), pairs.dtype) for each in table.bundles
        ]
        for bundle, joint in zip(table.bundles, joints, strict=True):
            codes = bundle.codes.take(rows[block]).astype(np.intp)
            for sums, pair in zip(joint, pairs, strict=True):
                np.add.at(sums, codes, pair)
    by_feature = {}
    for bundle, paired in zip(table.bundles, joints, strict=True):
        joint = np.stack([paired.real, paired.imag], axis=1).reshape(-1, bundle.size)[: len(values)]
        for feature in bundle.features:  # from the code's leading digit on
            joint = joint.reshape(len(joint), table.columns[feature].n_bins, -1)
            by_feature[feature], joint = joint.sum(axis=2), joint.sum(axis=1)
    return np.hstack([by_feature[feature] for feature in range(len(table.columns))])


def best_split(
    table: BinnedTable,
    sums: Floats,
    merit: Callable[[Floats], Floats],
    min_rows: float,
    share: Share | None = None,
) -> Split | None:
    """The split that raises the total ``merit`` most, among those with large enough children.

    ``merit`` maps sums of shape (1 + statistics, k) to shape (k,).
    """
    totals = np.add.reduceat(sums, table.starts, axis=1)
    slots, with_missing, yes = _candidates(table, sums)
    features = table.feature_of_slot[slots]
    allowed = np.flatnonzero((yes[0] >= min_rows) & (totals[0, features] - yes[0] >= min_rows))
    if not len(allowed):
        return None
    yes, features = yes.take(allowed, axis=1), features[allowed]
    no = totals.take(features, axis=1) - yes
    gains = merit(yes) + merit(no) - merit(totals)[features]
    if share:
        gains *= np.where(table.ordered[slots[allowed]], share(features, yes, no), 1.0)
    best = int(np.argmax(gains >= gains.max() - _TIE * abs(gains.max())))
    slot = int(slots[allowed[best]])
    missing_yes = bool(with_missing[allowed[best]])
    question = _question(table, sums[0], slot, missing_yes, yes[0, best] > no[0, best])
    return Split(question, float(gains[best]), yes[:, best], no[:, best], len(allowed))


def best_set_split(
    table: BinnedTable,
    sums: Floats,
    ranks: Floats,
    merit: Callable[[Floats], Floats],
    min_rows: int,
) -> Split | None:
    """The best test on a set of categories: those with the highest ``ranks``, or the lowest.

    ``merit`` is in nats. The gain is less the nats that it takes to name the set, beyond those for
    one category, since noise too gains more the more sets there are.
    """
    best = None
    for feature, column in enumerate(table.columns):
        start, end = table.starts[feature], table.ends[feature]
        if not column.categorical:
            continue
        slots = start + np.flatnonzero(sums[0, start:end] >= _MIN_CATEGORY_ROWS)
        sizes = np.arange(2, min(len(slots) // 2, MAX_SET_SIZE) + 1)
        if not len(sizes):
            continue
        total = sums[:, start:end].sum(axis=1, keepdims=True)
        naming = np.cumsum(np.log((len(slots) - sizes + 1) / sizes))
        rising = slots[np.argsort(ranks[slots].round(9), kind="stable")]
        for order in (rising, rising[::-1]):
            yes = np.cumsum(sums[:, order], axis=1)[:, sizes - 1]
            gains = merit(yes) + merit(total - yes) - merit(total) - naming
            gains[np.minimum(yes[0], total[0] - yes[0]) < min_rows] = -np.inf
            at = int(gains.argmax())
            if gains[at] > (best.gain * (1 + _TIE) if best else 0):
                codes = column.lowest[order[: sizes[at]] - start].astype(int).tolist()
                question = category_question(feature, codes)
                best = Split(question, float(gains[at]), yes[:, at], total[:, 0] - yes[:, at], 1)
    return best


def _candidates(table: BinnedTable, sums: Floats) -> tuple[Ints, Ints, Floats]:
    """Each test's slot, whether missing values join its yes side, and that side's sums."""
    slots = np.flatnonzero(sums[0])
    filled = sums.take(slots, axis=1)
    features, ordered = table.feature_of_slot[slots], table.ordered[slots]
    cumulative = np.cumsum(filled, axis=1)
    last_of_feature = np.searchsorted(features, features, side="right") - 1
    yes = np.where(ordered, cumulative.take(last_of_feature, axis=1) - cumulative, filled)
    missing_slots = table.starts[features]
    twice = np.flatnonzero(ordered & (sums[0, missing_slots] > 0) & (yes[0] > 0))
    return (
        np.concatenate([slots, slots[twice]]),
        np.repeat([0, 1], [len(slots), len(twice)]),
        np.hstack([yes, yes[:, twice] + sums[:, missing_slots[twice]]]),
    )


def _question(
    table: BinnedTable, counts: Floats, slot: int, missing_yes: bool, yes_is_larger: bool
) -> Question:
    feature = int(table.feature_of_slot[slot])
    column, start = table.columns[feature], int(table.starts[feature])
    last_no = slot - start
    if column.categorical:
        return category_question(feature, [int(column.lowest[last_no])])
    if last_no == 0:
        return Question(feature, np.inf, missing_yes=True)
    first_yes = last_no + 1 + int(np.argmax(counts[slot + 1 : table.ends[feature]] > 0))
    cut = midpoint(float(column.highest[last_no]), float(column.lowest[first_yes]))
    # Where no value was missing, a later missing one follows the majority.
    return Question(feature, cut, missing_yes if counts[start] else bool(yes_is_larger))


def midpoint(below: float, above: float) -> float:
    """A cut about midway between two values, with no more digits than that takes."""
    exact = below / 2 + above / 2
    for digits in range(1, 17):
        cut = float(f"{exact:.{digits}g}")
        if below <= cut < above and abs(cut - exact) <= (above / 2 - below / 2) / 50:
            return cut
    return exact if below <= exact < above else below
