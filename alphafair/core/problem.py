"""A fit's rows with its constraints, and the rates that those compare."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from alphafair.arrays import Bools, Floats, Ints
from alphafair.core.constraint import Constraint
from alphafair.core.sample import Sample
from alphafair.metrics import group_means, ratio

# With fewer counted rows a group's rate is mostly chance, and would drag the others along.
MIN_COUNTED_ROWS = 10


class Division(NamedTuple):
    """Each row's group under one attribute."""

    groups: Ints
    n_groups: int


@dataclass(frozen=True)
class Problem:
    """The sample's own groups route rows to roots. Constraints compare those of ``attributes``."""

    sample: Sample
    attributes: Sequence[Division]
    constraints: Sequence[Constraint]

    def division(self, constraint: Constraint) -> Division:
        if constraint.kind == "volume":
            return Division(np.zeros(len(self.sample.scores), dtype=np.int8), 1)
        return self.attributes[constraint.attribute]

    def _counted_weights(self, constraint: Constraint) -> Floats | None:
        """Each row's weight in the constraint's rate."""
        weights, counted = self.sample.weights, constraint.rate.counted(self.sample.outcomes)
        if counted is None:
            return weights
        return counted.astype(np.float64) if weights is None else counted * weights

    def large_enough(self, constraint: Constraint) -> Bools:
        """The groups with rows enough to set an offset by."""
        (groups, n_groups), weights = self.division(constraint), self._counted_weights(constraint)
        sizes = np.bincount(groups, weights, n_groups).astype(np.float64)
        if weights is not None and self.sample.weights is not None:
            sizes = ratio(sizes**2, np.bincount(groups, weights**2, n_groups).astype(np.float64))
        return sizes.round(6) >= MIN_COUNTED_ROWS

    @cached_property
    def compared(self) -> dict[Constraint, Bools]:
        """The groups that take part in each constraint: none, where only one is large enough.

        A volume has one group of all the rows, which takes part however few they are.
        """
        large = {constraint: self.large_enough(constraint) for constraint in self.constraints}
        return {
            each: np.array([True]) if each.kind == "volume" else mask & (mask.sum() > 1)
            for each, mask in large.items()
        }

    def rates(self, constraint: Constraint, scores: Floats) -> Floats:
        """Each group's rate under these scores, NaN where it has no counted row."""
        values = constraint.rate.values(scores, self.sample.outcomes, self.sample.threshold)
        return group_means(values, *self.division(constraint), self._counted_weights(constraint))

    def excess(self, scores: Floats) -> float:
        """By how much in all the compared groups break the constraints."""
        return sum(
            constraint.excess(constraint.value(self.rates(constraint, scores)[compared]))
            for constraint, compared in self.compared.items()
            if compared.any()
        )
