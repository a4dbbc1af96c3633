"""InCVaR: a linear model trained on the CVaR of the groups' losses (Williamson and Menon, 2019).

It is an in-processing method, so it reads the features and ignores the black box.
"""

from dataclasses import dataclass
from typing import ClassVar, Literal

import numpy as np
import scipy

from alphafair.arrays import Floats, Ints
from alphafair.baselines.contract import BaselineRows, Fitted, Predictor, require_positive
from alphafair.errors import AlphaFairError, require_choice, require_number
from alphafair.metrics import BETA, cvar

MAX_COLUMNS = 2_000  # each step factors a matrix of this many rows and columns
_MAX_STEPS = 200
_NEGLIGIBLE_GAIN = 1e-12
_SLACK = 1e-5
_PENALTIES = (1.0, 1e-1, 1e-2, 1e-3, 1e-4, 1e-5)
_FOLDS = 3


@dataclass(frozen=True)
class InCVaR:
    """Logistic regression on standardised features, with the penalty (l2/2)·‖w‖².

    In the CVaR, a group counts by its share of the rows (``empirical``) or all count ``equal``.
    With ``l2="auto"``, the penalty has the least CVaR in cross-validation on the fitting rows.
    A ``blind`` model does not have the group among its features.
    """

    beta: float = BETA
    l2: float | Literal["auto"] = 1e-4
    group_weights: str = "empirical"
    blind: bool = False

    randomised: ClassVar[bool] = False
    uses_features: ClassVar[bool] = True
    replaces_blackbox: ClassVar[bool] = True

    def __post_init__(self) -> None:
        require_number("incvar.beta", self.beta, lambda beta: 0 <= beta < 1, "from 0 to below 1")
        if self.l2 != "auto":
            require_positive("incvar.l2", self.l2)
        require_choice("incvar.group_weights", self.group_weights, ("empirical", "equal"))

    @property
    def reads_group(self) -> bool:
        return not self.blind

    def fit(self, rows: BaselineRows, labels: Ints) -> Predictor:
        features, members = _features(rows), rows.members()
        if features.shape[1] > MAX_COLUMNS:
            raise AlphaFairError(
                f"InCVaR takes at most {MAX_COLUMNS:,} columns after one-hot encoding, not "
                f"{features.shape[1]:,}. Leave out the features with most categories."
            )
        if labels.min() == labels.max():
            raise AlphaFairError("InCVaR needs both labels among its fitting rows.")
        centre = features.mean(axis=0)
        spread = np.where(np.ptp(features, axis=0) > 0, features.std(axis=0), 1.0)

        def design(values: Floats) -> Floats:
            return np.column_stack([(values - centre) / spread, np.ones(len(values))])

        sizes = np.array([len(member) for member in members], dtype=np.float64)
        counted = sizes if self.group_weights == "empirical" else np.ones_like(sizes)
        signed = [design(features[at]) * (2.0 * labels[at, None] - 1) for at in members]
        shares = counted / counted.sum()
        l2 = self._chosen_penalty(signed, shares) if self.l2 == "auto" else self.l2
        weights = self._solve(signed, shares, l2)
        return Fitted(
            lambda new: scipy.special.expit(design(_features(new)) @ weights), len(weights)
        )

    def _chosen_penalty(self, signed: list[Floats], shares: Floats) -> float:
        if min(map(len, signed)) < _FOLDS:
            raise AlphaFairError(f"To choose l2, InCVaR needs {_FOLDS} rows in every group.")
        random = np.random.default_rng(0)
        folds = [(rows, random.permutation(len(rows)) % _FOLDS) for rows in signed]

        def held_out_cvar(l2: float) -> float:
            losses = np.zeros(len(signed))
            for fold in range(_FOLDS):
                weights = self._solve([rows[at != fold] for rows, at in folds], shares, l2)
                losses += _losses([rows[at == fold] for rows, at in folds], weights) / _FOLDS
            return cvar(losses, shares, self.beta)

        return min(_PENALTIES, key=held_out_cvar)

    def _solve(self, signed: list[Floats], shares: Floats, l2: float) -> Floats:
        """Sequential quadratic programming: Newton's method with the CVaR's kinks kept exact.

        ``signed`` holds each group's rows, with the intercept last and negatives negated.
        The CVaR is the largest mix q·L of the groups' losses, with q ≤ shares/(1 − β).
        """
        penalty = np.r_[np.full(signed[0].shape[1] - 1, l2), 0.0]

        def objective(weights: Floats, losses: Floats | None = None) -> float:
            losses = _losses(signed, weights) if losses is None else losses
            return cvar(losses, shares, self.beta) + float(penalty @ weights**2) / 2

        weights, mix = np.zeros(len(penalty)), shares
        for _ in range(_MAX_STEPS):
            losses = _losses(signed, weights)
            slopes, curvature = _derivatives(signed, weights, mix)
            curvature += np.diag(penalty + 1e-10)
            pulls = slopes + penalty * weights
            moves = -scipy.linalg.solve(curvature, pulls.T, assume_a="pos")
            worst = _worst_mix(losses, -pulls @ moves, shares / (1 - self.beta), mix)
            step = moves @ worst

            now = objective(weights, losses)
            gain = now - objective(weights + step, losses + slopes @ step)
            length = 1.0
            while length * gain > _NEGLIGIBLE_GAIN:
                if objective(weights + length * step) <= now - 0.01 * length * gain:
                    break
                length /= 2
            else:
                # The step's dual value bounds what could still be gained, even if it was
                # solved badly, so a stall cannot pass for the optimum.
                mixed = worst @ losses + (penalty @ weights**2 + worst @ pulls @ step) / 2
                if now - mixed < _SLACK:
                    return weights
                break
            weights, mix = weights + length * step, mix + length * (worst - mix)
        raise AlphaFairError("InCVaR did not converge on these rows. Raise incvar.l2.")


def _features(rows: BaselineRows) -> Floats:
    if rows.features is None:
        raise AlphaFairError("InCVaR is trained on the features, and none were given.")
    return np.asarray(rows.features, dtype=np.float64)


def _losses(signed: list[Floats], weights: Floats) -> Floats:
    return np.array([np.logaddexp(0, -(rows @ weights)).mean() for rows in signed])


def _derivatives(signed: list[Floats], weights: Floats, mix: Floats) -> tuple[Floats, Floats]:
    """Each group's gradient (groups, d), and the Hessian (d, d) of the mix of their losses."""
    slopes, curvature = [], np.zeros((len(weights), len(weights)))
    for rows, share in zip(signed, mix, strict=True):
        wrong = scipy.special.expit(-(rows @ weights))
        slopes.append(-(wrong @ rows) / len(rows))
        if share > 0:
            scaled = rows * np.sqrt(wrong * (1 - wrong) * share / len(rows))[:, None]
            curvature += scaled.T @ scaled
    return np.array(slopes), curvature


def _worst_mix(losses: Floats, coupling: Floats, caps: Floats, start: Floats) -> Floats:
    """The dual of one step: maximise q·losses − q·coupling·q/2 over mixes q up to ``caps``."""
    # Measuring from the last mix keeps the digits that the final, tiny steps depend on.
    slope = coupling @ start - losses
    slope -= slope.mean()
    best = scipy.optimize.minimize(
        lambda move: (move @ (slope + coupling @ move / 2), slope + coupling @ move),
        np.zeros(len(start)),
        jac=True,
        method="SLSQP",
        bounds=list(zip(-start, caps - start, strict=True)),
        constraints={"type": "eq", "fun": np.sum, "jac": np.ones_like},
        options={"ftol": 1e-18, "maxiter": 500},
    )
    return np.asarray(np.clip(start + best.x, 0, caps))
