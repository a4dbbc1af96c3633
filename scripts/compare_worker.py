"""Fit one peer. This runs in the peer's own environment, so it cannot import alphafair.

    python compare_worker.py PEER QUESTION.npz ANSWER.npy

The question has the rows of every fold, and the criteria and tolerances to try. The answer has,
for each such setting, every test row's chance of a positive decision.
"""

import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

Rows = dict[str, NDArray[Any]]  # scores, labels and groups

# fairlearn and error-parity happen to use the same names.
CONSTRAINTS = {"eoo": "true_positive_rate_parity", "selection_rate": "demographic_parity"}


def fairlearn(fitting: Rows, test: Rows, criterion: str, tolerance: float) -> Any:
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
        tol=tolerance,
        grid_size=10_000,
    )
    peer.fit(fitting["scores"][:, None], fitting["labels"], sensitive_features=fitting["groups"])
    # predict() draws its decisions from these chances.
    return peer._pmf_predict(test["scores"][:, None], sensitive_features=test["groups"])[:, 1]


def oxonfair(fitting: Rows, test: Rows, criterion: str, tolerance: float) -> Any:
    from oxonfair import DataDict, FairPredictor, group_metrics

    def packed(rows: Rows, labels: NDArray[Any]) -> Any:
        return DataDict(labels, np.c_[1 - rows["scores"], rows["scores"]], rows["groups"])

    gaps = {
        "eoo": group_metrics.equal_opportunity,
        "selection_rate": group_metrics.demographic_parity,
    }
    peer = FairPredictor(None, packed(fitting, fitting["labels"]))
    peer.fit(group_metrics.accuracy, gaps[criterion], tolerance)
    return peer.predict(packed(test, np.zeros_like(test["groups"])))


def error_parity(fitting: Rows, test: Rows, criterion: str, tolerance: float) -> Any:
    from error_parity import RelaxedThresholdOptimizer
    from error_parity.classifiers import BinaryClassifierAtROCDiagonal, RandomizedClassifier

    def expected(classifier: Any, scores: NDArray[Any]) -> Any:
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
    peer.fit(fitting["scores"], fitting["labels"], group=fitting["groups"])
    chances = np.full(len(test["scores"]), np.nan)
    for group, classifier in peer._realized_classifier.group_to_clf.items():
        member = test["groups"] == group
        chances[member] = expected(classifier, test["scores"][member])
    return chances


def main(peer: str, question_file: str, answer_file: str) -> None:
    fit = {"fairlearn": fairlearn, "OxonFair": oxonfair, "error-parity": error_parity}[peer]
    question = dict(np.load(question_file))

    def rows(part: str, fold: int, names: tuple[str, ...]) -> Rows:
        member = question[f"{part}_folds"] == fold
        return {name: question[f"{part}_{name}"][member] for name in names}

    answer = np.full((len(question["criteria"]), len(question["test_folds"])), np.nan)
    for fold in np.unique(question["test_folds"]):
        fitting = rows("fitting", fold, ("scores", "labels", "groups"))
        test = rows("test", fold, ("scores", "groups"))
        settings = zip(question["criteria"].tolist(), question["tolerances"].tolist(), strict=True)
        answer[:, question["test_folds"] == fold] = [fit(fitting, test, *s) for s in settings]
    np.save(answer_file, answer)


if __name__ == "__main__":
    main(*sys.argv[1:])
