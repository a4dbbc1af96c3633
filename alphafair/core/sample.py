"""Rows as arrays: the sample that a tree is grown on or an audit measures, and parts of it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from alphafair.arrays import Array, Bools, Floats, Ints
from alphafair.core.chances import Chances
from alphafair.errors import AlphaFairError
from alphafair.rates import Rate

MISSING = -1
UNSEEN = -2
# A value or a figure of fewer people could give one away, so it is neither stored nor shown.
FEWEST_PEOPLE = 5


class Column(NamedTuple):
    """One feature: numbers with NaN for missing, or category codes with MISSING and UNSEEN."""

    values: Array
    n_categories: int | None = None


@dataclass(frozen=True)
class Sample:
    """Rows as arrays of shape (n,), divided into groups in one way.

    Attributes
    ----------
    outcomes
        The labels, or None if there are none. A row that is not ``known`` has False.
    scores
        The black box's, unclipped.
    groups
        From 0 to ``n_groups`` − 1. A tree grown on the sample has a root for each.
    ids
        Codes from 0 that are the same for the rows of one person, or None if all are different.
    known
        The rows that have an outcome, or None if no row differs from the rest in that.
    chances
        Where the groups are known only as probabilities. An audit then reads no ``groups``.
    strata
        Codes from 0, if groups are to be compared only within these.
    """

    columns: Sequence[Column]
    outcomes: Bools | None
    scores: Floats
    groups: Ints
    n_groups: int
    weights: Floats | None = None
    threshold: float = 0.5
    ids: Ints | None = None
    known: Bools | None = None
    chances: Chances | None = None
    strata: Ints | None = None

    @property
    def labels(self) -> Bools:
        """The outcomes, for work that cannot do without them."""
        if self.outcomes is None:
            raise AlphaFairError("This needs each row's true outcome. Name the label.")
        if self.known is not None:
            raise AlphaFairError("This method needs an outcome in every row. Use the default one.")
        return self.outcomes

    def counted(self, rate: Rate) -> Bools | None:
        """The rows that count toward a rate, or None for all."""
        counted = rate.counted(self.outcomes)
        if self.known is None or not rate.needs_labels:
            return counted
        return self.known if counted is None else counted & self.known

    def take(self, rows: Ints | slice) -> Self:
        names = ("outcomes", "scores", "groups", "weights", "ids", "known", "strata")
        arrays = {name: each[rows] for name in names if (each := getattr(self, name)) is not None}
        columns = [column._replace(values=column.values[rows]) for column in self.columns]
        return replace(
            self, columns=columns, chances=self.chances and self.chances.take(rows), **arrays
        )

    def with_outcomes(self) -> tuple[Self, Ints | slice]:
        """The rows that have an outcome, and their positions. If none has, ``outcomes`` is None."""
        if self.known is None:
            return self, slice(None)
        rows = np.flatnonzero(self.known)
        part = replace(self.take(rows), known=None)
        weighs = len(rows) > 0 and (part.weights is None or part.weights.any())
        return part if weighs else replace(part, outcomes=None), rows


# Temporaries of this many rows stay in the processor's cache, so time is linear in the rows.
BLOCK_ROWS = 32_768


def blocks(n_rows: int) -> Iterator[slice]:
    return (slice(start, start + BLOCK_ROWS) for start in range(0, n_rows, BLOCK_ROWS))


def divide(rows: Ints, answers: Bools) -> tuple[Ints, Ints]:
    """The rows that answer yes, and those that answer no."""
    # compress has no branch to mispredict, and is seven times as fast as rows[answers].
    return rows.compress(answers), rows.compress(~answers)


def rows_by_group(groups: Ints, n_groups: int, among: Bools | None = None) -> list[Ints]:
    """Each group's rows, as sorted indices."""
    if n_groups <= 8:
        return [
            np.flatnonzero(groups == group if among is None else (groups == group) & among)
            for group in range(n_groups)
        ]
    codes = (groups if among is None else np.where(among, groups, -1)).astype(np.int16)
    order = np.argsort(codes, kind="stable")  # a radix sort, for 16-bit integers
    ends = np.cumsum(np.bincount(codes + 1, minlength=n_groups + 1))
    return list(np.split(order, ends)[1:-1])


def weights_of(weights: Floats | None, rows: Ints) -> Floats | None:
    """Some rows' survey weights. Throughout the core, None stands for equal weights."""
    return None if weights is None else weights.take(rows)


def weighted_sum(values: Floats, weights: Floats | None) -> float:
    # Not np.dot, whose result depends on the number of BLAS threads.
    return float(values.sum() if weights is None else np.einsum("i,i", values, weights))


# Only a feature's commonest categories get a column, which bounds the matrix's width.
MAX_INDICATORS = 64


class OneHot:
    """A dense matrix of the features, for the scikit-learn models that assist a wrapper.

    ``sources[j]`` is column j's feature, and its category code or None for a number.
    """

    def __init__(self, columns: Sequence[Column]) -> None:
        self._columns = columns
        self.sources: list[tuple[int, int | None]] = []
        for feature, column in enumerate(columns):
            if column.n_categories is None:
                self.sources.append((feature, None))
                continue
            counts = np.bincount(column.values.astype(np.intp) + 1)
            commonest = np.argsort(-counts, kind="stable")[:MAX_INDICATORS]
            self.sources += [(feature, int(slot) - 1) for slot in commonest if counts[slot]]

    def matrix(self, rows: Ints | slice, dtype: type[np.floating] = np.float64) -> Array:
        """Shape (rows, sources), with NaN for a missing number."""
        values = [column.values[rows] for column in self._columns]
        matrix = np.empty((len(values[0]), len(self.sources)), dtype=dtype, order="F")
        for position, (feature, code) in enumerate(self.sources):
            matrix[:, position] = values[feature] if code is None else values[feature] == code
        return matrix
