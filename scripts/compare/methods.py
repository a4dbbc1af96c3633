"""Every method's answers to a job, one for each fold."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import logit
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold, cross_val_predict

from alphafair import AlphaFairWarning, AlphaTree
from alphafair.baselines import BaselineRows, DerEOO, DerSP

from . import peers
from .jobs import Answer, Array, Job, Rows

BLACK_BOX, GUARDED, CHAIN = "black box", "guarded", "guarded, 16 trees"
RESCORED = ", rescored"
THRESHOLD_PEERS = ("ThresholdOptimizer", "OxonFair", "error-parity")

Answers = dict[str, list[Answer]]


def one_constraint(jobs: Sequence[Job], folds: Sequence[Rows]) -> list[Answers]:
    """For each job: guarded, our own exact solver, and the peers that set thresholds."""
    questions = [question(job, rows) for job in jobs for rows in folds]
    theirs = {method: iter(peers.ask(method, questions)) for method in THRESHOLD_PEERS}
    return [
        {
            BLACK_BOX: [Answer(rows.scores > 0.5) for rows in folds],
            GUARDED: [guarded(job, rows, 1) for rows in folds],
            "DerEOO" if job.criterion == "eoo" else "DerSP": [_exact(job, rows) for rows in folds],
            **{method: [next(answers) for _ in folds] for method, answers in theirs.items()},
        }
        for job in jobs
    ]


def census_job(job: Job, folds: Sequence[Rows]) -> Answers:
    """Guarded, and each peer that can do the job, on the same scores and on a rescoring."""
    calibrating = job.criterion == "calibration"
    rescorings = [
        boosted(_inputs(job, rows).assign(score=rows.scores), rows.labels) for rows in folds
    ]
    rescored = [
        rows._replace(scores=new.outputs[:, 1]) for rows, new in zip(folds, rescorings, strict=True)
    ]

    def others(folds: Sequence[Rows]) -> Answers:
        if calibrating:
            as_given = [Answer(rows.scores) for rows in folds]
            return {BLACK_BOX: as_given, "a line for each group": list(map(_lines, folds))}
        return {
            BLACK_BOX: [Answer(rows.scores > 0.5) for rows in folds],
            **_peers(job, folds, guesses),
        }

    guesses = [
        boosted(rows.features.assign(score=rows.scores), rows.intersections[rows.fitting])
        for rows in folds
        if job.blind
    ]
    same = others(folds)
    return {
        BLACK_BOX: same.pop(BLACK_BOX),
        GUARDED: [guarded(job, rows, 1) for rows in folds],
        CHAIN: [guarded(job, rows, 16) for rows in folds],
        **same,
        **{name + RESCORED: _with(each, rescorings) for name, each in others(rescored).items()},
    }


def guarded(job: Job, rows: Rows, trees: int) -> Answer:
    each = list(job.attributes)
    tree = AlphaTree(
        job.criterion, tolerance=job.tolerance, each=each, blind=job.blind, trees=trees
    )
    features, groups = rows.features[rows.fitting], rows.groups[rows.fitting]
    with warnings.catch_warnings():
        # The tables show a missed tolerance.
        warnings.simplefilter("ignore", AlphaFairWarning)
        tree.fit(features, rows.labels, scores=rows.scores[rows.fitting], sensitive_features=groups)
        read = None if job.blind else rows.groups
        output = tree.transform if job.criterion == "calibration" else tree.predict
        outputs = output(rows.features, scores=rows.scores, sensitive_features=read)
        leaves = pd.DataFrame(tree.apply(rows.features, sensitive_features=read)).nunique()
    return Answer(outputs, len(leaves), int(leaves.sum()))


def boosted(inputs: pd.DataFrame, targets: Array) -> Answer:
    """LightGBM's chance of each class in each row, from the first rows' ``targets``."""
    return Answer(*peers.cached(_boosted)(inputs, targets))


def _boosted(inputs: pd.DataFrame, targets: Array) -> tuple[Array, int, int]:
    from lightgbm import LGBMClassifier

    model = LGBMClassifier(n_jobs=1, random_state=0, verbose=-1)
    fitting, test = inputs[: len(targets)], inputs[len(targets) :]
    # Out of fold, or a peer would set its thresholds on scores that have seen their labels.
    folds = StratifiedKFold(3, shuffle=True, random_state=0)
    unseen = cross_val_predict(model, fitting, targets, cv=folds, method="predict_proba")
    trees = model.fit(fitting, targets).booster_.dump_model()["tree_info"]
    chances = np.vstack([unseen, model.predict_proba(test)])
    return chances, len(trees), sum(tree["num_leaves"] for tree in trees)


def _peers(job: Job, folds: Sequence[Rows], guesses: Sequence[Answer]) -> Answers:
    questions = [question(job, rows) for rows in folds]

    def ask(method: str, name: str, values: Sequence[Array]) -> list[Answer]:
        pairs = zip(questions, values, strict=True)
        return peers.ask(method, [asked | {name: value} for asked, value in pairs])

    features = [indicators(job, rows) for rows in folds]
    found = {"ExponentiatedGradient": ask("ExponentiatedGradient", "features", features)}
    if job.blind:
        inferred = ask("OxonFair", "guesses", [guess.outputs for guess in guesses])
        return found | {"OxonFair, inferred groups": _with(inferred, guesses)}
    # With the eight groups of two attributes, OxonFair's search takes minutes for each fit.
    able = [name for name in THRESHOLD_PEERS if name != "OxonFair" or len(job.attributes) == 1]
    return found | {method: peers.ask(method, questions) for method in able}


def question(job: Job, rows: Rows) -> dict[str, Any]:
    """The peers take one attribute, so several become their intersection."""
    given = {"scores": rows.scores, "labels": rows.labels, "groups": rows.intersections}
    return {"criterion": job.criterion, "tolerance": job.tolerance, **given}


def indicators(job: Job, rows: Rows) -> Array:
    """What a method may read, with a column for each category."""
    return pd.get_dummies(_inputs(job, rows)).to_numpy(np.float32)


def _inputs(job: Job, rows: Rows) -> pd.DataFrame:
    """What a method may read, besides the score."""
    return rows.features if job.blind else rows.features.join(rows.groups.astype("category"))


def _with(answers: Sequence[Answer], models: Sequence[Answer]) -> list[Answer]:
    """Count the model that must be deployed in front of the method."""
    return [
        Answer(answer.outputs, answer.trees + model.trees, answer.leaves + model.leaves)
        for answer, model in zip(answers, models, strict=True)
    ]


def _exact(job: Job, rows: Rows) -> Answer:
    assert job.tolerance is not None
    solver = (DerEOO if job.criterion == "eoo" else DerSP)(tolerance=job.tolerance)
    groups = rows.intersections
    n_groups = int(groups.max()) + 1
    fitting = BaselineRows(rows.scores[rows.fitting], groups[rows.fitting], n_groups)
    predict = solver.fit(fitting, rows.labels)
    return Answer(predict(BaselineRows(rows.scores, groups, n_groups)), 0, n_groups)


def _lines(rows: Rows) -> Answer:
    """A logistic regression with a slope and an offset for each group of each attribute."""
    member = pd.get_dummies(rows.groups.astype("category")).to_numpy(float)
    inputs = np.c_[member, member * logit(rows.scores.clip(1e-6, 1 - 1e-6))[:, None]]
    model = LogisticRegression(solver="newton-cholesky").fit(inputs[rows.fitting], rows.labels)
    return Answer(model.predict_proba(inputs)[:, 1], 0, member.shape[1])
