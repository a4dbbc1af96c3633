"""RTO: the randomised threshold optimiser of Alabdulmohsin and Lucic (2021).

With f = 2·score − 1, it minimises Σ (γ/2)·h² − f·h over chances h, while each group's mean
stays within tolerance/2 of ρ. The answer is a ramp of width γ that starts at one θ per group.
"""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from alphafair.arrays import Floats, Ints
from alphafair.baselines.contract import BaselineRows, Predictor, require_positive, require_share

_HALVINGS = 60  # enough for every bit of a double


@dataclass(frozen=True)
class RTO:
    """``rho`` is the selection rate aimed at; None takes the mean score."""

    gamma: float = 0.05
    tolerance: float = 0.0
    rho: float | None = None

    name: ClassVar[str] = "rto"
    randomised: ClassVar[bool] = True
    uses_features: ClassVar[bool] = False

    def __post_init__(self) -> None:
        require_positive("rto.gamma", self.gamma)
        require_share("rto.tolerance", self.tolerance)
        if self.rho is not None:
            require_share("rto.rho", self.rho)

    def fit(self, rows: BaselineRows, labels: Ints) -> Predictor:
        rho = float(rows.scores.mean()) if self.rho is None else self.rho
        starts = np.array([self._start(rows.scores[member], rho) for member in rows.members()])
        return lambda new: self._ramp(new.scores, starts[new.groups])

    def _ramp(self, scores: Floats, start: float | Floats) -> Floats:
        return np.clip((2 * scores - 1 - start) / self.gamma, 0.0, 1.0)

    def _start(self, scores: Floats, rho: float) -> float:
        """The θ nearest to 0 at which the group's mean chance is within bounds."""
        unconstrained = self._ramp(scores, 0.0).mean()
        wanted = np.clip(unconstrained, rho - self.tolerance / 2, rho + self.tolerance / 2)
        if wanted == unconstrained:
            return 0.0
        # The mean falls as θ rises, with flat stretches. Bisection finds the near end of one,
        # where a general root finder would stop anywhere on it.
        direction = np.sign(unconstrained - wanted)
        short, enough = 0.0, 1.0 if direction > 0 else -1 - self.gamma
        for _ in range(_HALVINGS):
            middle = (short + enough) / 2
            if direction * (self._ramp(scores, middle).mean() - wanted) > 0:
                short = middle
            else:
                enough = middle
        return enough
