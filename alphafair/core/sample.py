"""The rows that a tree is grown on."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from alphafair.arrays import Array, Bools, Floats, Ints

MISSING = -1
UNSEEN = -2


class Column(NamedTuple):
    """One feature: numbers with NaN for missing, or category codes with MISSING and UNSEEN."""

    values: Array
    n_categories: int | None = None


@dataclass(frozen=True)
class Sample:
    """Arrays of shape (n,). ``scores`` are unclipped; ``groups`` run from 0 to n_groups − 1."""

    columns: Sequence[Column]
    labels: Bools
    scores: Floats
    groups: Ints
    n_groups: int
    weights: Floats | None = None
    threshold: float = 0.5
