"""Criteria that are a gap: the highest minus the lowest group mean of some quantity."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from alphafair.arrays import Bools, Floats
from alphafair.core.criterion import Quantity
from alphafair.errors import require_choice, require_number
from alphafair.metrics import gap

GUARDED_TOLERANCE = 0.02


@dataclass(frozen=True)
class Gap:
    """``tolerance`` is the gap allowed, or None for the method's default."""

    name: ClassVar[str]
    quantity: ClassVar[Quantity] = "decision"
    paper_tolerance: ClassVar[float] = GUARDED_TOLERANCE

    tolerance: float | None = None

    def __post_init__(self) -> None:
        if self.tolerance is not None:
            wanted = "at least 0 and below 1 (0.02 is two points)"
            require_number("tolerance", self.tolerance, lambda value: 0 <= value < 1, wanted)

    def counted(self, labels: Bools) -> Bools | None:
        return None

    def allowed_gap(self, guarded: bool) -> float:
        if self.tolerance is not None:
            return float(self.tolerance)
        return GUARDED_TOLERANCE if guarded else self.paper_tolerance

    def urgency(self, values: Floats, shares: Floats) -> Floats:
        # The offsets close the gap. The tree wins back accuracy, which counts the same anywhere.
        return np.ones(len(shares))


@dataclass(frozen=True)
class SelectionRate(Gap):
    """The gap in the share of positive decisions."""

    name: ClassVar[str] = "selection_rate"


@dataclass(frozen=True)
class FalsePositiveRate(Gap):
    """The gap in the share of positive decisions among the negative rows."""

    name: ClassVar[str] = "fpr"

    def counted(self, labels: Bools) -> Bools:
        return ~labels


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

    def needy(self, values: Floats, start: Floats, shares: Floats) -> list[int] | str:
        if np.isnan(gap(values)):
            return "fewer than two groups have rows to compare"
        allowed = self.allowed_gap(guarded=False) if self.early_stop else -1.0
        if gap(values) <= allowed:
            return "the gap is within the tolerance"
        reference = self.reference(start)
        behind = (values[reference] - values) * (1 if self.direction == "raise" else -1)
        order = np.argsort(-behind, kind="stable").tolist()
        needy = [group for group in order if abs(behind[group]) > allowed and group != reference]
        return needy or "every group is within the tolerance of the reference group"
