"""What a baseline is, and the checks that all of them share."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar, Protocol

import numpy as np

from alphafair.arrays import Bools, Floats, Ints
from alphafair.errors import AlphaFairError, require_number
from alphafair.rates import FALSE_POSITIVE, SELECTION, TRUE_POSITIVE

# The rates that each criterion on decisions compares. A decision's mean score is its chance.
RATES = {
    "eoo": (TRUE_POSITIVE,),
    "fpr": (FALSE_POSITIVE,),
    "selection_rate": (SELECTION,),
    "sp": (SELECTION,),
    "equalized_odds": (TRUE_POSITIVE, FALSE_POSITIVE),
}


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
    chances : array of shape (n, n_groups, 2), or None unless the method ``uses_chances``
        Each row's chance of each group and label, by a model of its features and score. Those of
        the fitting rows come from models that did not see them.
    """

    scores: Floats
    groups: Ints
    n_groups: int
    features: Floats | None = None
    chances: Floats | None = None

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


@dataclass(frozen=True)
class Fitted:
    """A predictor with its ``size``: the leaves, thresholds and weights that must be deployed."""

    predict: Predictor
    size: int

    def __call__(self, rows: BaselineRows) -> Floats:
        return self.predict(rows)


class Baseline(Protocol):
    """A method to compare with. Its output is a probability for each row.

    It is fitted on the wrapper's rows. A class that also sets ``replaces_blackbox = True`` is
    fitted on the black box's rows too, and gets no scores. One that sets ``reads_group = False``
    has the groups for fitting only, and ``uses_chances = True`` asks for ``rows.chances``.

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


@dataclass(frozen=True)
class GapMethod:
    """A method that decides with the least error at which the criterion's gaps are in tolerance."""

    criterion: str = "eoo"
    tolerance: float = 0.0

    randomised: ClassVar[bool] = True
    uses_features: ClassVar[bool] = False

    def __post_init__(self) -> None:
        require_share("tolerance", self.tolerance)

    def counted(self, rows: BaselineRows, labels: Ints) -> list[Bools]:
        """For each of the criterion's rates, the rows (n, n_groups) that count in each group."""
        if self.criterion not in RATES:
            raise AlphaFairError(f"It serves {', '.join(RATES)}, and not {self.criterion}.")
        rows.members()  # refuses an empty group
        member, found = rows.groups[:, None] == np.arange(rows.n_groups), []
        for rate in RATES[self.criterion]:
            found.append(member & (rate.coefficients()[0, labels, None] > 0))
            if not found[-1].any(axis=0).all():
                raise AlphaFairError(f"A group has no {rate.counted_rows} to fit its {rate.title}.")
        return found


def distance_for_gap(gap: float, sizes: Ints) -> float:
    """The most that groups may stray from the overall mean, if their gap is to stay in ``gap``."""
    # Of two groups, the smaller one's distance is the gap times the larger one's share.
    return gap * float(sizes.max() / sizes.sum()) if len(sizes) == 2 else gap / 2


def require_share(name: str, value: float) -> None:
    require_number(name, value, lambda share: 0 <= share <= 1, "a number from 0 to 1")


def require_positive(name: str, value: float) -> None:
    require_number(name, value, lambda number: 0 < number < np.inf, "a number above 0")
