"""A constraint: a rate, an attribute whose groups it compares, and a bound."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from alphafair.arrays import Floats
from alphafair.metrics import gap, lowest_over_highest
from alphafair.rates import Rate

Kind = Literal["gap", "ratio", "volume"]

# Rates are sums of many rows, so a bound that is met may be passed in the last digits.
ROUNDING = 1e-9
# Whole rows cannot make every share, so a volume counts as kept this near to it.
VOLUME_SLACK = 0.0025


@dataclass(frozen=True)
class Constraint:
    """What a repair must achieve.

    Attributes
    ----------
    kind : {"gap", "ratio", "volume"}
        The highest group's rate minus the lowest's is at most ``bound``; the lowest over the
        highest is at least ``bound``; or the rate over all rows is ``bound``.
    attribute : int
        The position of the attribute among those of the fit. A volume has none.
    """

    rate: Rate
    bound: float
    kind: Kind = "gap"
    attribute: int = 0

    def value(self, rates: Floats) -> float:
        """The gap, ratio or volume, from each group's rate. NaN if the groups do not define it."""
        if self.kind == "volume":
            return float(rates[0])
        return gap(rates) if self.kind == "gap" else lowest_over_highest(rates)

    def excess(self, value: float) -> float:
        """By how much ``value`` breaks the bound: 0 if it keeps it, or is undefined."""
        beyond = {
            "gap": value - self.bound,
            "ratio": self.bound - value,
            "volume": abs(value - self.bound) - VOLUME_SLACK,
        }[self.kind]
        return beyond if beyond > ROUNDING else 0.0

    def window(self) -> Floats:
        """The least and the most for every group's rate, each as (slope, offset) in a free level.

        The window is a little narrow, so that rounding, and the binning of scores, keep the bound.
        """
        margin = 2e-4 if self.rate.quantity == "score" else 10 * ROUNDING
        if self.kind == "volume":
            return np.array([[0.0, self.bound + side * VOLUME_SLACK / 2] for side in (-1, 1)])
        if self.kind == "ratio":
            return np.array([[min(self.bound + margin, 1.0), 0.0], [1.0, 0.0]])
        return np.array([[1.0, -max(self.bound - margin, self.bound / 2)], [1.0, 0.0]])

    def outside(self, rates: Floats) -> Floats:
        """How far in all the groups' rates, along the first axis, lie outside a centred window."""
        (low_slope, low), (high_slope, high) = self.window()
        ends = rates.min(axis=0) + rates.max(axis=0)
        level = (ends - low - high) / ((low_slope + high_slope) or 1.0)
        beyond = np.maximum(low_slope * level + low - rates, rates - high_slope * level - high)
        total: Floats = np.maximum(beyond, 0.0).sum(axis=0)
        return total
