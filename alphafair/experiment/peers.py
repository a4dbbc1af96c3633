"""Other libraries' methods as baselines. Each names its ``library``, which may be missing."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from operator import attrgetter
from typing import ClassVar

import numpy as np
import pandas as pd

from alphafair.arrays import Floats, Ints
from alphafair.baselines import BaselineRows, Fitted, Predictor
from alphafair.baselines.contract import GapMethod, distance_for_gap
from alphafair.baselines.linearpost import Blindable
from alphafair.errors import AlphaFairError


@contextmanager
def quiet_logging() -> Iterator[None]:
    """aif360 and OxonFair log needless advice, which Python prints unless it has a handler."""
    logging.root.addHandler(handler := logging.NullHandler())
    try:
        yield
    finally:
        logging.root.removeHandler(handler)


def _two_columns(rows: BaselineRows) -> Floats:
    return np.column_stack([1 - rows.scores, rows.scores])


def _for_aif360(rows: BaselineRows) -> pd.DataFrame:
    if rows.n_groups != 2:
        raise AlphaFairError(f"It takes two groups, not {rows.n_groups}.")
    return pd.DataFrame(_two_columns(rows), index=pd.Index(rows.groups, name="group"))


def _require_both_labels(rows: BaselineRows, labels: Ints) -> None:
    if any(np.ptp(labels[at]) == 0 for at in rows.members()):
        raise AlphaFairError("It needs both labels among every group's fitting rows.")


# Just off the round numbers, since aif360 treats a score that equals a threshold apart.
_CUTS = np.linspace(1e-7, 1 - 3e-7, 201)


@dataclass(frozen=True)
class RejectOption(GapMethod):
    """Kamiran, Karim and Zhang (2012): near the threshold, the group alone decides.

    aif360's own search has a fixed tolerance and another aim, so the band is chosen here.
    """

    library: ClassVar[str] = "aif360.sklearn.postprocessing"

    def fit(self, rows: BaselineRows, labels: Ints) -> Predictor:
        from aif360.sklearn.postprocessing import RejectOptionClassifier

        scores, counted = _for_aif360(rows), self.counted(rows, labels)
        selected = rows.scores > _CUTS[:, None]
        # The band's two ends are the groups' thresholds. Rows and columns below try each pair.
        rates = [selected @ (each / each.sum(axis=0)) for each in counted]
        gap = np.max([abs(rate[:, 0, None] - rate[:, 1]) for rate in rates], axis=0)
        first, second = ((selected[:, at] != labels[at]).sum(axis=1) for at in rows.members())
        errors = first[:, None] + second
        best = np.lexsort((errors.ravel(), np.maximum(gap, self.tolerance).ravel()))[0]
        ends = _CUTS[[*np.unravel_index(best, gap.shape)]]
        peer = RejectOptionClassifier(threshold=ends.mean(), margin=np.ptp(ends) / 2)
        peer.fit(scores, labels, labels=[0, 1], priv_group=ends.argmax())
        return Fitted(lambda new: peer.predict(_for_aif360(new)), 2)


@dataclass(frozen=True)
class CalibratedOdds:
    """Pleiss and others (2017): some of one group's rows get its base rate in place of a score."""

    criterion: str = "eoo"

    randomised: ClassVar[bool] = True
    uses_features: ClassVar[bool] = False
    library: ClassVar[str] = "aif360.sklearn.postprocessing"

    def fit(self, rows: BaselineRows, labels: Ints) -> Predictor:
        from aif360.sklearn.postprocessing import CalibratedEqualizedOdds

        costs = {"eoo": "fnr", "fpr": "fpr", "equalized_odds": "weighted"}
        if self.criterion not in costs:
            raise AlphaFairError(f"It serves {', '.join(costs)}, and not {self.criterion}.")
        scores = _for_aif360(rows)
        _require_both_labels(rows, labels)
        peer = CalibratedEqualizedOdds(cost_constraint=costs[self.criterion])
        peer.fit(scores, pd.Series(labels, index=scores.index))
        # Its predict() draws at random with these chances, which it does not clip itself.
        mix, base = np.nan_to_num(peer.mix_rates_).clip(0, 1), np.array(peer.base_rates_) > 0.5

        def predict(new: BaselineRows) -> Floats:
            share = mix[new.groups]
            return np.asarray(share * base[new.groups] + (1 - share) * (new.scores > 0.5))

        return Fitted(predict, 2)


# For each criterion: fairlearn's constraint and its moment, and OxonFair's gap.
_NAMES = {
    "eoo": ("true_positive_rate_parity", "TruePositiveRateParity", "recall.max_diff"),
    "fpr": ("false_positive_rate_parity", "FalsePositiveRateParity", "false_pos_rate.max_diff"),
    "selection_rate": ("demographic_parity", "DemographicParity", "pos_pred_rate.max_diff"),
    "sp": ("demographic_parity", "DemographicParity", "pos_pred_rate.max_diff"),
    "equalized_odds": ("equalized_odds", "EqualizedOdds", "equalized_odds_max"),
}


@dataclass(frozen=True)
class FairlearnThreshold(GapMethod):
    """fairlearn's ThresholdOptimizer."""

    library: ClassVar[str] = "fairlearn.postprocessing"

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.criterion == "equalized_odds":  # for which fairlearn takes no tolerance
            object.__setattr__(self, "tolerance", 0.0)

    def fit(self, rows: BaselineRows, labels: Ints) -> Predictor:
        from fairlearn.postprocessing import ThresholdOptimizer
        from sklearn.preprocessing import FunctionTransformer

        self.counted(rows, labels)
        _require_both_labels(rows, labels)
        scorer = FunctionTransformer()
        scorer.predict = np.ravel
        peer = ThresholdOptimizer(
            estimator=scorer,
            prefit=True,
            predict_method="predict",
            constraints=_NAMES[self.criterion][0],
            objective="accuracy_score",
            tol=self.tolerance or None,
        ).fit(rows.scores[:, None], labels, sensitive_features=rows.groups)

        def predict(new: BaselineRows) -> Floats:
            # Its predict() draws decisions from these chances.
            chances = peer._pmf_predict(new.scores[:, None], sensitive_features=new.groups)
            return np.asarray(chances[:, 1])

        return Fitted(predict, 2 * rows.n_groups)


@dataclass(frozen=True)
class FairlearnReduction(Blindable):
    """fairlearn's ExponentiatedGradient, over trees on the score, the features and any group."""

    max_leaves: int = 33  # as one of our trees has after 32 steps
    max_iter: int = 50

    uses_features: ClassVar[bool] = True
    uses_chances: ClassVar[bool] = False
    library: ClassVar[str] = "fairlearn.reductions"

    def fit(self, rows: BaselineRows, labels: Ints) -> Predictor:
        from fairlearn import reductions
        from sklearn.tree import DecisionTreeClassifier

        def inputs(rows: BaselineRows) -> Floats:
            groups = [] if self.blind else [np.eye(rows.n_groups)[rows.groups]]
            return np.column_stack([rows.scores, np.asarray(rows.features), *groups])

        sizes = [each.sum(axis=0) for each in self.counted(rows, labels)]
        bound = min(distance_for_gap(self.tolerance, each) for each in sizes)
        moment = getattr(reductions, _NAMES[self.criterion][1])(difference_bound=bound)
        tree = DecisionTreeClassifier(
            max_leaf_nodes=self.max_leaves, min_samples_leaf=30, random_state=0
        )
        peer = reductions.ExponentiatedGradient(tree, moment, max_iter=self.max_iter)
        peer.fit(inputs(rows), labels, sensitive_features=rows.groups)
        used = peer.predictors_[peer.weights_.index[peer.weights_ > 1e-9]]
        leaves = sum(each.get_n_leaves() if hasattr(each, "tree_") else 1 for each in used)
        return Fitted(lambda new: peer._pmf_predict(inputs(new))[:, 1], int(leaves))


MAX_OXONFAIR_GROUPS = 4


@dataclass(frozen=True)
class OxonFair(Blindable):
    """OxonFair's FairPredictor: a threshold for each group or, if blind, for each guessed one."""

    library: ClassVar[str] = "oxonfair"

    def fit(self, rows: BaselineRows, labels: Ints) -> Predictor:
        from oxonfair import DataDict, FairPredictor, group_metrics

        def guessed(rows: BaselineRows) -> Ints:
            if not self.blind:
                return rows.groups
            chances = np.asarray(rows.chances).sum(axis=2)
            # As OxonFair would, give unsure rows a class of their own, if its search has room.
            unsure = (chances.max(axis=1) < 2 / 3) & (rows.n_groups < MAX_OXONFAIR_GROUPS)
            return np.where(unsure, -1, chances.argmax(axis=1))

        def inputs(rows: BaselineRows) -> Floats:
            return np.hstack([_two_columns(rows), guessed(rows)[:, None] == classes])

        self.counted(rows, labels)
        if rows.n_groups > MAX_OXONFAIR_GROUPS:
            raise AlphaFairError(
                f"Its search takes minutes for more than {MAX_OXONFAIR_GROUPS} groups."
            )
        # It crashes on a class without fitting rows. A new row of such a class joins the first.
        classes = np.unique(guessed(rows))
        peer = FairPredictor(
            lambda columns: columns[:, :2].copy(),
            DataDict(labels, inputs(rows), rows.groups),
            inferred_groups=lambda columns: columns[:, 2:].copy(),
            threshold=0,
        )
        gap = attrgetter(_NAMES[self.criterion][2])(group_metrics)
        peer.fit(group_metrics.accuracy, gap, self.tolerance)
        return Fitted(lambda new: peer.predict(inputs(new)), len(peer.offset))
