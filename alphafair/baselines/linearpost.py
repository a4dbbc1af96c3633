"""LinearPost (Xian and Zhao, 2024), and the model of groups and labels that blind methods use."""

from dataclasses import dataclass

import numpy as np
import scipy

from alphafair.arrays import Floats, Ints
from alphafair.baselines.contract import RATES, BaselineRows, Fitted, GapMethod, Predictor
from alphafair.baselines.curves import GroupPlatt
from alphafair.errors import AlphaFairError

# Each row's gain is moved at random by up to this much, so that tied rows can be parted.
NOISE = 1e-4
# No small number: simulated data drawn with the same seed would correlate with the noise.
_SEED = 240_504_025


@dataclass(frozen=True)
class Blindable(GapMethod):
    """A method that, if ``blind``, decides without the group."""

    blind: bool = False

    @property
    def reads_group(self) -> bool:
        return not self.blind

    @property
    def uses_chances(self) -> bool:
        return self.blind


@dataclass(frozen=True)
class LinearPost(Blindable):
    """Select where the gain in accuracy exceeds a linear price on the chances of each group.

    The prices are the dual values of a linear programme: the least expected error on the fitting
    rows at which each expected rate is within half the tolerance of a level that all groups share.
    """

    def fit(self, rows: BaselineRows, labels: Ints) -> Predictor:
        self.counted(rows, labels)
        # The programme takes chances for the truth, so the scores must be calibrated first.
        calibrate = None if self.blind else GroupPlatt().fit(rows, labels)

        def terms(rows: BaselineRows) -> tuple[Floats, Floats]:
            """What selecting each row gains, and its chance of counting in each rate and group."""
            if calibrate is None:
                chances = np.asarray(rows.chances)
            else:
                outcome = np.c_[1 - (positive := calibrate(rows)), positive]
                chances = np.eye(rows.n_groups)[rows.groups, :, None] * outcome[:, None]
            counts = [chances @ rate.coefficients()[0] for rate in RATES[self.criterion]]
            return chances.sum(axis=1) @ [-1, 1], np.hstack(counts)

        gains, counts = terms(rows)
        noise = np.random.default_rng(_SEED).uniform(-NOISE, NOISE, len(gains))
        prices = _prices(gains + noise, counts, rows.n_groups, self.tolerance)

        def predict(new: BaselineRows) -> Floats:
            gains, counts = terms(new)
            # The chance, over the noise, that the gain exceeds the price.
            return np.asarray(np.clip(0.5 + (gains - counts @ prices) / (2 * NOISE), 0, 1))

        return Fitted(predict, len(prices) + getattr(calibrate, "size", 0))


def _prices(gains: Floats, counts: Floats, n_groups: int, tolerance: float) -> Floats:
    """The unknowns are each row's decision, then each rate's shared level."""
    totals, n_rates = counts.sum(axis=0), counts.shape[1] // n_groups
    levels = np.repeat(np.eye(n_rates), n_groups, axis=0) * totals[:, None]
    excess = scipy.sparse.csr_array(np.hstack([counts.T, -levels]))
    solution = scipy.optimize.linprog(
        np.r_[-gains, np.zeros(n_rates)],
        scipy.sparse.vstack([excess, -excess]),
        np.tile(totals * tolerance / 2, 2),
        bounds=(0, 1),
        # With so few constraints, presolving takes far longer than solving.
        options={"presolve": False},
    )
    if not solution.success:
        raise AlphaFairError(f"LinearPost's programme was not solved: {solution.message}")
    above, below = solution.ineqlin.marginals.reshape(2, -1)
    return np.asarray(below - above)


def fit_chances(rows: BaselineRows, labels: Ints) -> tuple[Floats, Fitted]:
    """The fitting rows' ``chances``, out of fold, and a predictor of other rows'."""
    from sklearn.ensemble import HistGradientBoostingClassifier
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import KFold, cross_val_predict

    targets = 2 * rows.groups.astype(np.int64) + labels
    if len(targets) < 3 or np.ptp(targets) == 0:
        raise AlphaFairError("There are too few kinds of fitting rows to guess their groups.")
    trees = HistGradientBoostingClassifier(
        learning_rate=0.15,
        max_iter=40,
        max_leaf_nodes=16,
        l2_regularization=10,
        early_stopping=False,
        random_state=0,
    )
    inputs = np.c_[rows.scores, np.asarray(rows.features)]
    folds = KFold(3, shuffle=True, random_state=0)
    unseen = cross_val_predict(trees, inputs, targets, cv=folds, method="predict_proba")
    trees.fit(inputs, targets)
    calibration = LogisticRegression(max_iter=1000).fit(_logs(unseen), targets)

    def calibrated(raw: Floats) -> Floats:
        chances = np.zeros((len(raw), 2 * rows.n_groups))
        chances[:, calibration.classes_] = calibration.predict_proba(_logs(raw))
        return chances.reshape(len(raw), -1, 2)

    def predict(new: BaselineRows) -> Floats:
        return calibrated(trees.predict_proba(np.c_[new.scores, np.asarray(new.features)]))

    # scikit-learn has no public way to its boosted trees.
    leaves = sum(tree.get_n_leaf_nodes() for step in trees._predictors for tree in step)
    return calibrated(unseen), Fitted(predict, leaves + calibration.coef_.size)


def _logs(chances: Floats) -> Floats:
    return np.asarray(np.log(chances.clip(1e-6)))
