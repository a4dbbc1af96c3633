"""Platt scaling in each group: the plain way to calibrate every group's scores."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression

from alphafair.arrays import Floats, Ints
from alphafair.baselines.contract import BaselineRows, Predictor
from alphafair.errors import AlphaFairError

_MARGIN = 1e-6  # keeps scores off 0 and 1, whose logits are infinite
# All but no penalty. Some is needed, or a group whose scores part its labels has no best slope.
_INVERSE_PENALTY = 1e4


@dataclass(frozen=True)
class GroupPlatt:
    """A slope and an offset on the score's logit for each group, by logistic regression."""

    name: ClassVar[str] = "platt"
    randomised: ClassVar[bool] = False
    uses_features: ClassVar[bool] = False

    def fit(self, rows: BaselineRows, labels: Ints) -> Predictor:
        logits, lines = _logits(rows), []
        for at in rows.members():
            if labels[at].min() == labels[at].max():
                raise AlphaFairError("A group's fitting rows have one label, so no line fits them.")
            model = LogisticRegression(C=_INVERSE_PENALTY, solver="newton-cholesky", tol=1e-8)
            model.fit(logits[at, None], labels[at])
            lines.append((model.coef_.item(), model.intercept_.item()))
        slopes, offsets = np.array(lines).T
        return lambda new: expit(slopes[new.groups] * _logits(new) + offsets[new.groups])


def _logits(rows: BaselineRows) -> Floats:
    return np.asarray(logit(rows.scores.clip(_MARGIN, 1 - _MARGIN)))
