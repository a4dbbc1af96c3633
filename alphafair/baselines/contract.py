"""What a baseline is, and the checks that all of them share."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from numbers import Real
from typing import ClassVar, Protocol

import numpy as np

from alphafair.arrays import Floats, Ints
from alphafair.errors import AlphaFairError


@dataclass(frozen=True)
class BaselineRows:
    """The rows that a method is fitted on, or asked about.

    Attributes
    ----------
    scores : array of shape (n,)
        The black box's, from 0 to 1. NaN for a method that replaces the black box.
    groups : array of shape (n,)
        From 0 to ``n_groups`` − 1.
    features : array of shape (n, d), or None unless the method ``uses_features``
        Standardised numbers and an indicator for each category, with nothing missing. The group
        is among them only for a method that replaces the black box.
    """

    scores: Floats
    groups: Ints
    n_groups: int
    features: Floats | None = None

    def members(self) -> list[Ints]:
        """The positions of each group's rows. A group without rows cannot be fitted."""
        sizes = np.bincount(self.groups, minlength=self.n_groups)
        if not sizes.all():
            raise AlphaFairError(
                f"{np.count_nonzero(sizes == 0)} of the {self.n_groups} groups have no fitting "
                "rows. Use fewer, larger groups."
            )
        return np.split(np.argsort(self.groups, kind="stable"), np.cumsum(sizes)[:-1])


Predictor = Callable[[BaselineRows], Floats]


class Baseline(Protocol):
    """A method to compare with. Its output is a probability for each row.

    It is fitted on the wrapper's rows. A class that also sets ``replaces_blackbox = True`` is
    fitted on the black box's rows too, and gets no scores.

    Attributes
    ----------
    randomised
        Whether the output is the chance of a positive decision, and not a score. It is then
        measured in expectation, since cutting it at 1/2 would break the method's constraint.
    uses_features
        Whether the method reads ``rows.features``.
    """

    randomised: ClassVar[bool]
    uses_features: ClassVar[bool]

    def fit(self, rows: BaselineRows, labels: Ints) -> Predictor:
        """Raises ``AlphaFairError``, with the reason, if these rows do not allow a fit."""
        ...


def require_share(name: str, value: float) -> None:
    if not (isinstance(value, Real) and 0 <= value <= 1):
        raise AlphaFairError(f"{name} cannot be {value!r}; give a number from 0 to 1.")


def require_positive(name: str, value: float) -> None:
    if not (isinstance(value, Real) and 0 < value < math.inf):
        raise AlphaFairError(f"{name} cannot be {value!r}; give a number above 0.")
