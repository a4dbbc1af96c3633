"""Fit one peer. This runs in the peer's own environment, so it cannot import alphafair.

    python worker.py FUNCTION FOLDER

Each .npz file in the folder is a question, and is replaced by its answer. A question has the
arguments of one of the functions below. The fitting rows come first, and only they have labels.
An answer has every row's chance of a positive decision, and the trees and leaves to deploy.
"""

import sys
from pathlib import Path
from typing import Any

import numpy as np

# A threshold for a group counts as a leaf.
Answer = tuple[Any, int, int]  # chances, trees, leaves

# fairlearn and error-parity happen to use the same names.
CONSTRAINTS = {
    "eoo": "true_positive_rate_parity",
    "selection_rate": "demographic_parity",
    "equalized_odds": "equalized_odds",
}


def threshold_optimizer(
    criterion: str, tolerance: float, scores: Any, labels: Any, groups: Any
) -> Answer:
    from fairlearn.postprocessing import ThresholdOptimizer
    from sklearn.preprocessing import FunctionTransformer

    scorer = FunctionTransformer()
    scorer.predict = np.ravel
    peer = ThresholdOptimizer(
        estimator=scorer,
        prefit=True,
        predict_method="predict",
        constraints=CONSTRAINTS[criterion],
        objective="accuracy_score",
        tol=None if criterion == "equalized_odds" else tolerance,  # it takes none for that one
        grid_size=10_000,
    )
    n = len(labels)
    peer.fit(scores[:n, None], labels, sensitive_features=groups[:n])
    # predict() draws its decisions from these chances.
    chances = peer._pmf_predict(scores[:, None], sensitive_features=groups)[:, 1]
    return chances, 0, len(np.unique(groups))


def exponentiated_gradient(
    criterion: str, tolerance: float, scores: Any, labels: Any, groups: Any, features: Any
) -> Answer:
    from fairlearn import reductions
    from sklearn.tree import DecisionTreeClassifier

    moment = {
        "eoo": reductions.TruePositiveRateParity,
        "selection_rate": reductions.DemographicParity,
        "equalized_odds": reductions.EqualizedOdds,
    }[criterion]
    inputs, groups = np.c_[scores, features], groups[: len(labels)]
    # It bounds each group's distance from the overall rate. Of two groups, the smaller one's
    # distance is the gap times the larger one's share. Of more, half the gap is always safe.
    counts = [np.bincount(groups[labels == label]) for label in (0, 1)]
    share = min(each.max() / each.sum() for each in counts) if groups.max() == 1 else 0.5
    tree = DecisionTreeClassifier(max_leaf_nodes=33, min_samples_leaf=30, random_state=0)
    peer = reductions.ExponentiatedGradient(tree, moment(difference_bound=tolerance * share))
    peer.fit(inputs[: len(labels)], labels, sensitive_features=groups)
    used = peer.predictors_[peer.weights_.index[peer.weights_ > 1e-9]]
    leaves = sum(each.get_n_leaves() if hasattr(each, "tree_") else 1 for each in used)
    return peer._pmf_predict(inputs)[:, 1], len(used), leaves


def oxonfair(
    criterion: str, tolerance: float, scores: Any, labels: Any, groups: Any, guesses: Any = None
) -> Answer:
    """``guesses`` has each row's chance of being in each group, to decide by in its place."""
    from oxonfair import DataDict, FairPredictor, group_metrics

    gap = {
        "eoo": group_metrics.recall.max_diff,
        "selection_rate": group_metrics.pos_pred_rate.max_diff,
        "equalized_odds": group_metrics.equalized_odds_max,
    }[criterion]
    n, inputs = len(labels), np.c_[1 - scores, scores]
    if guesses is None:
        peer = FairPredictor(None, DataDict(labels, inputs[:n], groups[:n]))
        everyone = DataDict(np.zeros_like(groups), inputs, groups)
    else:
        everyone = np.c_[inputs, guesses]
        peer = FairPredictor(
            lambda rows: rows[:, :2].copy(),
            DataDict(labels, everyone[:n], groups[:n]),
            inferred_groups=lambda rows: rows[:, 2:].copy(),
        )
    peer.fit(group_metrics.accuracy, gap, tolerance)
    return peer.predict(everyone), 0, len(peer.offset)


def error_parity(criterion: str, tolerance: float, scores: Any, labels: Any, groups: Any) -> Answer:
    from error_parity import RelaxedThresholdOptimizer
    from error_parity.classifiers import BinaryClassifierAtROCDiagonal, RandomizedClassifier

    def expected(classifier: Any, scores: Any) -> Any:
        """It only hands out random decisions, so read their chances off its mixture."""
        if isinstance(classifier, RandomizedClassifier):
            parts = zip(classifier.probabilities, classifier.classifiers, strict=True)
            return sum(chance * expected(part, scores) for chance, part in parts)
        if isinstance(classifier, BinaryClassifierAtROCDiagonal):
            return np.full(len(scores), classifier.target_fpr)
        return classifier(scores)

    peer = RelaxedThresholdOptimizer(
        predictor=np.ravel,
        constraint=CONSTRAINTS[criterion],
        tolerance=tolerance,
        max_roc_ticks=None,
    )
    peer.fit(scores[: len(labels)], labels, group=groups[: len(labels)])
    chances = np.full(len(scores), np.nan)
    for group, classifier in peer._realized_classifier.group_to_clf.items():
        chances[groups == group] = expected(classifier, scores[groups == group])
    return chances, 0, len(np.unique(groups))


if __name__ == "__main__":
    function, folder = sys.argv[1:]
    for file in sorted(Path(folder).iterdir()):
        with np.load(file) as stored:
            question = {key: each if each.ndim else each.item() for key, each in stored.items()}
        chances, trees, leaves = globals()[function](**question)
        np.savez(file, chances=np.asarray(chances, dtype=float), trees=trees, leaves=leaves)
