"""Features as narrow integer bins, so that one histogram serves every threshold.

Bins come from all the rows and never from a subsample, so row order cannot change them.
"""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, replace

import numpy as np

from alphafair.arrays import Array, Bools, Floats, Ints
from alphafair.core.sample import Column, blocks
from alphafair.core.tree import Question

# A feature with at most this many distinct values keeps every one, and is searched exactly.
EXACT_VALUES = 1_023
QUANTILE_BINS = 255
_LOOKUP_SPAN = 65_536
_BUNDLE_BINS = 4_096


@dataclass(frozen=True)
class BinBounds:
    """Bin 0 holds the missing values; bin b holds ``lowest[b]`` to ``highest[b]``."""

    lowest: Floats
    highest: Floats
    categorical: bool = False

    @property
    def n_bins(self) -> int:
        return len(self.lowest)


@dataclass
class Bundle:
    """Features whose bins make one joint code for each row, so that one pass sums them all."""

    codes: Ints
    features: list[int]
    size: int


class BinnedTable:
    """Binned columns, whose bins are also numbered end to end as the slots of one histogram."""

    def __init__(self, columns: Sequence[Column]) -> None:
        self._values: list[Array] = []
        self.columns: list[BinBounds] = []
        self.bundles: list[Bundle] = []
        self._append(columns)

    def extended(self, columns: Sequence[Column]) -> "BinnedTable":
        """A table with these columns after its own."""
        table = copy(self)
        table._values, table.columns = [*self._values], [*self.columns]
        table.bundles = [replace(each, features=[*each.features]) for each in self.bundles]
        table._append(columns)
        return table

    def take(self, rows: Ints | slice, columns: Sequence[Column]) -> "BinnedTable":
        """The same bins for some of the rows, whose own values are ``columns``."""
        table = copy(self)
        table._values = [column.values for column in columns]
        table.bundles = [replace(each, codes=each.codes[rows]) for each in self.bundles]
        return table

    def slots_of(self, features: Sequence[int]) -> "BinnedTable":
        """A table without rows whose slots are those of these features, which may repeat."""
        table = BinnedTable([])
        table.columns += [self.columns[feature] for feature in features]
        table._append([])
        return table

    def _append(self, columns: Sequence[Column]) -> None:
        for column in columns:
            self._values.append(column.values)
            self._add(*bin_column(column))
        sizes = np.array([column.n_bins for column in self.columns], dtype=np.intp)
        self.ends = np.cumsum(sizes)
        self.starts = self.ends - sizes
        self.feature_of_slot = np.repeat(np.arange(len(sizes)), sizes)
        numeric = np.array([not column.categorical for column in self.columns], dtype=bool)
        # An ordered slot asks "above this?"; a category or the missing bin asks "equal to this?".
        self.ordered = numeric[self.feature_of_slot]
        self.ordered[self.starts] = False

    def _add(self, bins: Ints, bounds: BinBounds) -> None:
        feature = len(self.columns)
        self.columns.append(bounds)
        # A joint histogram must stay in the fastest cache, and be small beside a leaf's rows.
        room = min(_BUNDLE_BINS, len(bins) // 32) // bounds.n_bins
        bundle = next((bundle for bundle in self.bundles if bundle.size <= room), None)
        if bundle is None:
            self.bundles.append(Bundle(bins, [feature], bounds.n_bins))
        else:
            bundle.codes = bundle.codes.astype(np.uint16) * bounds.n_bins + bins
            bundle.features.append(feature)
            bundle.size *= bounds.n_bins

    def answers(self, question: Question, rows: Ints) -> Bools:
        return question.ask(self._values[question.feature][rows])


def bin_column(column: Column) -> tuple[Ints, BinBounds]:
    if column.n_categories is not None:
        codes = np.arange(-1.0, column.n_categories)
        bins = np.add(column.values, 1, dtype=np.int32).astype(np.min_scalar_type(len(codes) - 1))
        return bins, BinBounds(codes, codes, categorical=True)
    values = np.ascontiguousarray(column.values)
    return _bin_small_integers(values) or _bin_numbers(values)


def _bin_small_integers(values: Array) -> tuple[Ints, BinBounds] | None:
    """Bin by counting and a lookup table, with no sort. Most census columns allow it."""
    least, most = float(values.min()), float(values.max())
    if not (most - least < _LOOKUP_SPAN and abs(least) < 2**31):  # NaN fails too
        return None
    shifted = np.empty(len(values), dtype=np.uint16)
    counts = np.zeros(int(most) - int(least) + 1, dtype=np.intp)
    for block in blocks(len(values)):
        whole = values[block].astype(np.intp)
        if values.dtype.kind == "f" and not np.array_equal(whole, values[block]):
            return None
        whole -= int(least)
        shifted[block] = whole
        counts += np.bincount(whole, minlength=len(counts))
    present = np.flatnonzero(counts)
    lowest, highest = _bin_bounds(present + least, counts[present])
    lookup = np.searchsorted(highest[1:], np.arange(len(counts)) + least) + 1
    lookup = lookup.astype(np.min_scalar_type(len(highest) - 1))
    bins = np.empty(len(values), dtype=lookup.dtype)
    for block in blocks(len(values)):
        bins[block] = lookup.take(shifted[block])
    return bins, BinBounds(lowest, highest)


def _bin_numbers(values: Array) -> tuple[Ints, BinBounds]:
    values = values.astype(np.float64, copy=False)
    distinct, counts = np.unique(values, return_counts=True)
    known = ~np.isnan(distinct)
    lowest, highest = _bin_bounds(distinct[known], counts[known])
    depth = (len(lowest) - 1).bit_length()
    edges = np.full(2**depth, np.nan)
    edges[: len(lowest)] = lowest
    bins = np.empty(len(values), dtype=np.min_scalar_type(len(lowest) - 1))
    for block in blocks(len(values)):
        # A bisection of all rows at once: np.searchsorted mispredicts, and is four times slower.
        # NaN is not above any edge, and so stays in bin 0.
        found = np.zeros(len(values[block]), dtype=np.intp)
        for level in reversed(range(depth)):
            found += (values[block] >= edges[2**level :].take(found)) * 2**level
        bins[block] = found
    return bins, BinBounds(lowest, highest)


def _bin_bounds(distinct: Array, counts: Ints) -> tuple[Floats, Floats]:
    """The lowest and highest value of each bin, after NaN for the missing bin."""
    lowest = highest = distinct
    if len(distinct) > EXACT_VALUES:
        cumulative = np.cumsum(counts)
        ranks = cumulative[-1] * np.arange(1, QUANTILE_BINS + 1) // QUANTILE_BINS
        last = np.unique(np.searchsorted(cumulative, ranks))
        lowest, highest = distinct[np.r_[0, last[:-1] + 1]], distinct[last]
    return np.r_[np.nan, lowest], np.r_[np.nan, highest]
