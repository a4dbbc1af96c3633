"""OST: the optimised score transformation of Wei, Ramamurthy and Calmon (2020).

It moves scores as little as it can, by cross-entropy, while each group's mean score stays within
a tolerance of the overall mean. The answer has one multiplier μ per group, found from the dual.
"""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy.optimize import minimize

from alphafair.arrays import Floats, Ints
from alphafair.baselines.contract import BaselineRows, Predictor, require_share
from alphafair.errors import AlphaFairError

_MARGIN = 1e-6  # keeps scores off 0 and 1, where the cross-entropy has no slope to follow
_SLACK = 1e-5  # a constraint missed by more than this means that the solver failed
_RESTARTS = 10


@dataclass(frozen=True)
class OST:
    """``tolerance`` is measured from the overall mean, so the gap can reach twice that."""

    tolerance: float = 0.01

    name: ClassVar[str] = "ost"
    randomised: ClassVar[bool] = False
    uses_features: ClassVar[bool] = False

    def __post_init__(self) -> None:
        require_share("ost.tolerance", self.tolerance)

    def fit(self, rows: BaselineRows, labels: Ints) -> Predictor:
        multipliers = self._multipliers(rows)
        return lambda new: _transform(_inside(new.scores), multipliers[new.groups])

    def _multipliers(self, rows: BaselineRows) -> Floats:
        scores, groups = _inside(rows.scores), rows.groups
        sizes = np.array([len(member) for member in rows.members()])
        shares = sizes / len(scores)
        # In these units the dual curves about equally for small and large groups.
        unit = np.sqrt(shares)

        def multipliers(parts: Floats) -> Floats:
            # λ is split into two parts that are at least 0, which makes |λ| linear.
            prices = unit * np.subtract(*parts.reshape(2, -1))
            return np.asarray(prices / shares - prices.sum())

        def excess(moved: Floats) -> Floats:
            return np.asarray(np.bincount(groups, weights=moved) / sizes - moved.mean())

        def dual(parts: Floats) -> tuple[float, Floats]:
            of_row = multipliers(parts)[groups]
            moved = np.clip(_transform(scores, of_row), 1e-15, 1 - 1e-15)
            fit = scores * np.log(moved) + (1 - scores) * np.log1p(-moved) - of_row * moved
            slope, cost = -unit * excess(moved), self.tolerance * np.tile(unit, 2)
            return fit.mean() + cost @ parts, cost + np.r_[slope, -slope]

        parts = np.zeros(2 * rows.n_groups)
        # Scores of 0 and 1 all but kink the dual, which can stall L-BFGS until it starts afresh.
        for _ in range(_RESTARTS):
            parts = minimize(
                dual,
                parts,
                jac=True,
                method="L-BFGS-B",
                bounds=[(0, None)] * len(parts),
                options={"ftol": 1e-15, "gtol": 1e-9, "maxls": 100, "maxiter": 2000},
            ).x
            found = multipliers(parts)
            missed = np.abs(excess(_transform(scores, found[groups]))).max() - self.tolerance
            if missed < _SLACK:
                return found
        raise AlphaFairError(f"OST's solver stopped {missed:.2g} short of its tolerance.")


def _inside(scores: Floats) -> Floats:
    return scores.clip(_MARGIN, 1 - _MARGIN)


def _transform(scores: Floats, multipliers: Floats) -> Floats:
    """The t in (0, 1) with score/t − (1 − score)/(1 − t) = μ: a root of a quadratic."""
    linear = 1 + multipliers
    # Each sign of the linear term has its own form of the root that subtracts nothing.
    total = np.abs(linear) + np.sqrt(linear**2 - 4 * scores * multipliers)
    low, high = 2 * scores / total, total / (2 * np.maximum(-multipliers, 1))
    return np.asarray(np.where(linear > 0, low, high))
