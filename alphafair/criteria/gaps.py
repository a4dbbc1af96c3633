"""Criteria that bound how far a rate may differ between groups, and calibration in each group."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from alphafair import rates
from alphafair.arrays import Floats
from alphafair.core.constraint import Constraint, Criterion
from alphafair.errors import require_choice, require_number
from alphafair.metrics import gap
from alphafair.rates import Rate

GUARDED_TOLERANCE = 0.02
FOUR_FIFTHS = 0.8


@dataclass(frozen=True)
class Gap:
    """The highest group's rate minus the lowest's must be at most ``tolerance``.

    A new criterion is a subclass that sets ``rate`` to a :class:`Rate`.

    Parameters
    ----------
    tolerance : float, optional
        The gap allowed. None is the method's default: 0.02 for the guarded one.
    """

    rate: ClassVar[Rate]
    paper_tolerance: ClassVar[float] = GUARDED_TOLERANCE

    tolerance: float | None = None

    def __post_init__(self) -> None:
        if self.tolerance is not None:
            wanted = "at least 0 and below 1 (0.02 is two points)"
            require_number("tolerance", self.tolerance, lambda value: 0 <= value < 1, wanted)

    @property
    def name(self) -> str:
        return self.rate.name

    def allowed_gap(self, guarded: bool) -> float:
        if self.tolerance is not None:
            return float(self.tolerance)
        return GUARDED_TOLERANCE if guarded else self.paper_tolerance

    def constraints(self, guarded: bool, adverse: bool) -> tuple[Constraint, ...]:
        return (Constraint(self.rate, self.allowed_gap(guarded)),)


class SelectionRate(Gap):
    """The gap in the share of positive decisions."""

    rate = rates.SELECTION


class FalsePositiveRate(Gap):
    """The gap in the share of positive decisions among the negative rows."""

    rate = rates.FALSE_POSITIVE


class EqualizedOdds(Gap):
    """The gaps in the true-positive and the false-positive rate, both at once."""

    name = "equalized_odds"

    def constraints(self, guarded: bool, adverse: bool) -> tuple[Constraint, ...]:
        both = (rates.TRUE_POSITIVE, rates.FALSE_POSITIVE)
        return tuple(Constraint(rate, self.allowed_gap(guarded)) for rate in both)


@dataclass(frozen=True)
class ImpactRatio:
    """Every group gets the favourable decision at least ``min_ratio`` times as often as any other.

    Parameters
    ----------
    min_ratio : float
        0.8 is the four-fifths rule.
    """

    name: ClassVar[str] = "impact_ratio"

    min_ratio: float = FOUR_FIFTHS

    def __post_init__(self) -> None:
        wanted = "above 0 and at most 1 (0.8 is four fifths)"
        require_number("min_ratio", self.min_ratio, lambda ratio: 0 < ratio <= 1, wanted)

    def constraints(self, guarded: bool, adverse: bool) -> tuple[Constraint, ...]:
        return (Constraint(rates.favourable_rate(adverse), float(self.min_ratio), "ratio"),)


@dataclass(frozen=True)
class ReferenceGap(Gap):
    """A gap that the paper closes by drawing groups toward one that never grows.

    ``direction`` "raise" takes the group that starts highest as that reference, and "lower"
    the lowest. Without ``early_stop``, growth goes on within the tolerance.
    """

    direction: str = "raise"
    early_stop: bool = True

    def __post_init__(self) -> None:
        super().__post_init__()
        require_choice("direction", self.direction, ("raise", "lower"))

    def reference(self, start: Floats) -> int:
        return int(np.nanargmax(start) if self.direction == "raise" else np.nanargmin(start))

    def groups_to_grow(self, values: Floats, start: Floats, shares: Floats) -> list[int] | str:
        if np.isnan(gap(values)):
            return "fewer than two groups have rows to compare"
        allowed = self.allowed_gap(guarded=False) if self.early_stop else -1.0
        if gap(values) <= allowed:
            return "the gap is within the tolerance"
        reference = self.reference(start)
        behind = (values[reference] - values) * (1 if self.direction == "raise" else -1)
        order = np.argsort(-behind, kind="stable").tolist()
        apart = [group for group in order if abs(behind[group]) > allowed and group != reference]
        return apart or "every group is within the tolerance of the reference group"


@dataclass(frozen=True)
class Calibration(Criterion):
    """In every group of every attribute, a score of 0.3 should come true three times in ten.

    It needs the guarded method.
    """

    name: ClassVar[str] = "calibration"
