"""DerOdds: the derived predictor of Hardt, Price and Srebro (2016) for equalised odds.

Each group chooses at random among thresholds, so that true-positive and false-positive rates both
agree between the groups, at the least expected error. That is a small linear programme.
"""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy import sparse
from scipy.optimize import linprog

from alphafair.arrays import Floats, Ints
from alphafair.baselines.contract import BaselineRows, Predictor, require_share
from alphafair.baselines.derived import lower_hull
from alphafair.errors import AlphaFairError


@dataclass(frozen=True)
class DerOdds:
    """Each of the two rates differs between groups by at most ``tolerance``."""

    tolerance: float = 0.0

    name: ClassVar[str] = "derodds"
    randomised: ClassVar[bool] = True
    uses_features: ClassVar[bool] = False

    def __post_init__(self) -> None:
        require_share("derodds.tolerance", self.tolerance)

    def fit(self, rows: BaselineRows, labels: Ints) -> Predictor:
        curves = [_roc_hull(rows.scores[at], labels[at]) for at in rows.members()]
        thresholds, errors, rates = zip(*curves, strict=True)
        # The unknowns are each threshold's chance, then the least allowed value of each rate.
        least = sparse.vstack([-sparse.eye_array(2)] * len(curves))
        above_least = sparse.hstack([sparse.block_diag(rates), least])
        ones = [np.ones((1, len(each))) for each in thresholds]
        solution = linprog(
            np.r_[*errors, 0, 0],
            sparse.vstack([above_least, -above_least]),
            np.repeat([self.tolerance, 0], 2 * len(curves)),
            sparse.block_diag([*ones, np.empty((0, 2))]),
            np.ones(len(curves)),
            bounds=[(0, None)] * sum(map(len, thresholds)) + [(None, None)] * 2,
        )
        chances = np.split(solution.x, np.cumsum([len(each) for each in thresholds]))

        def predict(new: BaselineRows) -> Floats:
            output = np.zeros(len(new.scores))
            for group, (cuts, shares) in enumerate(zip(thresholds, chances, strict=False)):
                at, used = new.groups == group, shares > 0
                output[at] = (new.scores[at, None] > cuts[used]) @ shares[used]
            return output.clip(0, 1)

        return predict


def _roc_hull(scores: Floats, labels: Ints) -> tuple[Floats, Floats, Floats]:
    """Thresholds (k,), with their errors (k,), and true- and false-positive rates (2, k)."""
    positives = int(labels.sum())
    if positives in (0, len(labels)):
        raise AlphaFairError("A group's fitting rows have one label, so a rate is undefined.")
    selected, errors, thresholds = lower_hull(scores, labels, positives_only=False)
    hits = (positives + selected * len(labels) - errors) / 2
    false_alarms = selected * len(labels) - hits
    return (
        thresholds,
        errors,
        np.array([hits / positives, false_alarms / (len(labels) - positives)]),
    )
