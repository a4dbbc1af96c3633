"""OST, RTO and Platt scaling: each passes a group's scores through one fitted curve."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import scipy

from alphafair.arrays import Floats, Ints
from alphafair.baselines.contract import (
    BaselineRows,
    Fitted,
    Predictor,
    distance_for_gap,
    require_positive,
    require_share,
)
from alphafair.errors import AlphaFairError

_MARGIN = 1e-6  # keeps scores off 0 and 1, where logits and the cross-entropy's slope are infinite
_SLACK = 1e-5  # a constraint missed by more than this means that the solver failed
_RESTARTS = 10


@dataclass(frozen=True)
class OST:
    """The optimised score transformation of Wei, Ramamurthy and Calmon (2020).

    It moves scores as little as it can, by cross-entropy, while each group's mean score stays
    within ``tolerance`` of the overall mean, so the gap can reach twice that. With ``of_gap``, the
    tolerance bounds the gap itself. The answer has one multiplier μ per group, found from the dual.
    """

    tolerance: float = 0.01
    of_gap: bool = False

    randomised: ClassVar[bool] = False
    uses_features: ClassVar[bool] = False

    def __post_init__(self) -> None:
        require_share("ost.tolerance", self.tolerance)

    def fit(self, rows: BaselineRows, labels: Ints) -> Predictor:
        multipliers = self._multipliers(rows)
        return Fitted(
            lambda new: _transform(_inside(new.scores), multipliers[new.groups]), rows.n_groups
        )

    def _multipliers(self, rows: BaselineRows) -> Floats:
        scores, groups = _inside(rows.scores), rows.groups
        sizes = np.array([len(member) for member in rows.members()])
        shares = sizes / len(scores)
        allowed = distance_for_gap(self.tolerance, sizes) if self.of_gap else self.tolerance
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
            slope, cost = -unit * excess(moved), allowed * np.tile(unit, 2)
            return fit.mean() + cost @ parts, cost + np.r_[slope, -slope]

        parts = np.zeros(2 * rows.n_groups)
        # Scores of 0 and 1 all but kink the dual, which can stall L-BFGS until it starts afresh.
        for _ in range(_RESTARTS):
            parts = scipy.optimize.minimize(
                dual,
                parts,
                jac=True,
                method="L-BFGS-B",
                bounds=[(0, None)] * len(parts),
                options={"ftol": 1e-15, "gtol": 1e-9, "maxls": 100, "maxiter": 2000},
            ).x
            found = multipliers(parts)
            missed = np.abs(excess(_transform(scores, found[groups]))).max() - allowed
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


_HALVINGS = 60  # enough for every bit of a double


@dataclass(frozen=True)
class RTO:
    """The randomised threshold optimiser of Alabdulmohsin and Lucic (2021).

    With f = 2·score − 1, it minimises Σ (γ/2)·h² − f·h over chances h, while each group's mean
    stays within tolerance/2 of ``rho``, by default the mean score. The answer is a ramp of width
    γ that starts at one θ per group.
    """

    gamma: float = 0.05
    tolerance: float = 0.0
    rho: float | None = None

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
        return Fitted(lambda new: self._ramp(new.scores, starts[new.groups]), rows.n_groups)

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


# All but no penalty. Some is needed, or a group whose scores part its labels has no best slope.
_INVERSE_PENALTY = 1e4


@dataclass(frozen=True)
class GroupPlatt:
    """Platt scaling: each group gets a slope and an offset on the logit of its scores."""

    randomised: ClassVar[bool] = False
    uses_features: ClassVar[bool] = False

    def fit(self, rows: BaselineRows, labels: Ints) -> Predictor:
        from sklearn.linear_model import LogisticRegression

        logits, lines = _logits(rows), []
        for at in rows.members():
            if labels[at].min() == labels[at].max():
                raise AlphaFairError("A group's fitting rows have one label, so no line fits them.")
            model = LogisticRegression(C=_INVERSE_PENALTY, solver="newton-cholesky", tol=1e-8)
            model.fit(logits[at, None], labels[at])
            lines.append((model.coef_.item(), model.intercept_.item()))
        slopes, offsets = np.array(lines).T
        return Fitted(
            lambda new: scipy.special.expit(
                slopes[new.groups] * _logits(new) + offsets[new.groups]
            ),
            2 * rows.n_groups,
        )


def _logits(rows: BaselineRows) -> Floats:
    return np.asarray(scipy.special.logit(_inside(rows.scores)))
