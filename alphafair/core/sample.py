"""The rows that a tree is grown on, or that an audit measures."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from alphafair.arrays import Array, Bools, Floats, Ints
from alphafair.errors import AlphaFairError

MISSING = -1
UNSEEN = -2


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
        The labels, or None where they are not known.
    scores
        The black box's, unclipped.
    groups
        From 0 to ``n_groups`` − 1. A tree grown on the sample has a root for each.
    ids
        Codes from 0 that are the same for the rows of one person, or None if all are different.
    """

    columns: Sequence[Column]
    outcomes: Bools | None
    scores: Floats
    groups: Ints
    n_groups: int
    weights: Floats | None = None
    threshold: float = 0.5
    ids: Ints | None = None

    @property
    def labels(self) -> Bools:
        """The outcomes, for work that cannot do without them."""
        if self.outcomes is None:
            raise AlphaFairError("This needs each row's true outcome. Name the label.")
        return self.outcomes
