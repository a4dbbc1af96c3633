"""A constraint: a rate, an attribute whose groups it compares, and a bound."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from alphafair.arrays import Floats
from alphafair.metrics import gap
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
        if self.kind == "gap" or np.isnan(gap(rates)):
            return gap(rates)
        highest = float(np.nanmax(rates))
        return float(np.nanmin(rates)) / highest if highest else 1.0

    def excess(self, value: float) -> float:
        """By how much ``value`` breaks the bound: 0 if it keeps it, or is undefined."""
        beyond = {
            "gap": value - self.bound,
            "ratio": self.bound - value,
            "volume": abs(value - self.bound) - VOLUME_SLACK,
        }[self.kind]
        return beyond if beyond > ROUNDING else 0.0
