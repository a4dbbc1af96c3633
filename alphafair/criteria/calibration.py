"""Calibration: in every group, a score of 0.3 should come true three times in ten."""

from dataclasses import dataclass
from typing import ClassVar

from alphafair.core.constraint import Constraint


@dataclass(frozen=True)
class Calibration:
    """Every group of every attribute gets calibrated scores. It needs the guarded method."""

    name: ClassVar[str] = "calibration"

    def constraints(self, guarded: bool, adverse: bool) -> tuple[Constraint, ...]:
        return ()
