"""Conditional value at risk: the mean log-loss of the worst-served share of the groups."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from alphafair.arrays import Floats
from alphafair.core.constraint import Constraint
from alphafair.core.criterion import Targets
from alphafair.core.sample import Sample
from alphafair.errors import require_number
from alphafair.metrics import cvar, ratio, tail_weights

_LEVEL_REACHED = "CVaR reached the level asked for"


@dataclass(frozen=True)
class CVaR:
    """The tail is the worst 1 − ``beta`` of the rows. Growth stops once CVaR is at ``level``."""

    name: ClassVar[str] = "cvar"
    rate: ClassVar[None] = None

    beta: float = 0.9
    level: float | None = None

    def __post_init__(self) -> None:
        require_number("beta", self.beta, lambda beta: 0 <= beta < 1, "at least 0 and below 1")
        if self.level is not None:
            require_number("level", self.level, lambda level: 0 <= level < np.inf, "at least 0")

    def constraints(self, guarded: bool, adverse: bool) -> tuple[Constraint, ...]:
        return ()

    def worth_of_gains(self, values: Floats, shares: Floats) -> Floats | str:
        """For the guarded grower: what a gain is worth in each group, or why growth ends."""
        if self._level_reached(values, shares):
            return _LEVEL_REACHED
        # The fall in CVaR for each unit of a group's summed loss.
        return np.nan_to_num(ratio(tail_weights(values, shares, self.beta), shares))

    def groups_to_grow(self, values: Floats, start: Floats, shares: Floats) -> list[int] | str:
        if self._level_reached(values, shares):
            return _LEVEL_REACHED
        return [int(group) for group in np.argsort(-values, kind="stable") if shares[group] > 0]

    def targets(self, sample: Sample, clip: float, start: Floats) -> Targets:
        return lambda rows: sample.labels.take(rows).astype(np.float64)

    def _level_reached(self, values: Floats, shares: Floats) -> bool:
        return self.level is not None and cvar(values, shares, self.beta) <= self.level
