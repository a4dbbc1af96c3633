"""Score every method's outputs on the test rows, with their uncertainty."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import norm
from scipy.stats import t as student

from .jobs import Array, Job, Rows
from .methods import CHAIN, GUARDED, Answers

# For each rate that a criterion compares, the labels of the rows that it is a mean over.
_COUNTED = {"selection_rate": [[0, 1]], "eoo": [[1]], "equalized_odds": [[0], [1]]}
# How the columns of the differences from each of our methods begin.
PREFIXES = {GUARDED: "", CHAIN: "chain_"}


def score_methods(
    job: Job, answers: Answers, folds: Sequence[Rows], test_labels: Sequence[Array]
) -> Iterator[dict[str, Any]]:
    """A record for each method.

    A ``difference`` is ours minus the method's on the same rows, so below 0 is a win for ours.
    A ``margin`` is half of a 95% interval.
    """
    rows = pd.concat(
        fold.groups.assign(
            fold=number,
            label=np.r_[fold.labels, labels],
            test=np.arange(len(fold.scores)) >= len(fold.labels),
        )
        for number, (fold, labels) in enumerate(zip(folds, test_labels, strict=True))
    )
    measure = _calibration if job.criterion == "calibration" else _decisions
    measured = {
        method: measure(job, rows.assign(output=np.concatenate([a.outputs for a in each]) * 1.0))
        for method, each in answers.items()
    }
    for method, (record, estimates) in measured.items():
        for name, values in estimates.items():
            record |= {name: values[0], f"{name}_margin": _margin(values)}
            for ours, prefix in PREFIXES.items():
                if ours in measured and ours != method:
                    paired = measured[ours][1][name] - values
                    record |= {
                        f"{prefix}{name}_difference": paired[0],
                        f"{prefix}{name}_difference_margin": _margin(paired),
                        f"{prefix}{name}_verdict": _verdict(paired[0], _margin(paired)),
                    }
        trees, leaves = np.mean([(each.trees, each.leaves) for each in answers[method]], axis=0)
        yield {"method": method, "trees": trees, "leaves": leaves, **record}


def kuiper(labels: Array, chances: Array) -> float:
    """The range of the running sum of label − chance, in standard deviations of the whole sum.

    Rows are taken in order of chance, and tied ones together.
    """
    running = np.cumsum(np.bincount(np.unique(chances, return_inverse=True)[1], labels - chances))
    return float(np.ptp(np.r_[0, running]) / np.sqrt((chances * (1 - chances)).sum()))


def _decisions(job: Job, rows: pd.DataFrame) -> tuple[dict[str, Any], dict[str, Array]]:
    """Plain figures, and those that are estimated with and without each fold."""
    test, fitting = rows[rows["test"]], rows[~rows["test"]]
    gaps, fitting_gaps, pairs = [], [], []
    for name in job.attributes:
        for labels in _COUNTED[job.criterion]:
            counted, fitted = (part[part["label"].isin(labels)] for part in (test, fitting))
            gaps.append(np.ptp(_means(counted, "output", name), axis=1))
            by_fold = fitted.groupby(["fold", name])["output"].mean().unstack()
            fitting_gaps.append(np.ptp(by_fold.to_numpy(), axis=1))
            by_group = counted.groupby(name)["output"].agg(["mean", "sem"]).to_numpy()
            first, second = (by_group[at].T for at in np.triu_indices(len(by_group), 1))
            pairs.append([abs(first[0] - second[0]), np.hypot(first[1], second[1])])
    distances, errors = np.hstack(pairs)
    # Bonferroni's allowance, since any pair of groups could have come out as the widest.
    noise = norm.isf(0.025 / len(distances)) * errors
    plain = {
        "gap_noise": noise[distances.argmax()],
        "within_noise": bool((distances - noise <= job.tolerance).all()),
        "fitting_gap": np.max(fitting_gaps),
        "random": bool(rows["output"].between(1e-6, 1 - 1e-6).any()),
    }
    wrong = test.assign(wrong=(test["label"] - test["output"]).abs())
    return plain, {"gap": np.max(gaps, axis=0), "error": _means(wrong, "wrong")[:, 0]}


def _calibration(job: Job, rows: pd.DataFrame) -> tuple[dict[str, Any], dict[str, Array]]:
    def worst(part: pd.DataFrame) -> float:
        groups = (group for name in job.attributes for _, group in part.groupby(name))
        return max(kuiper(each["label"].to_numpy(), each["output"].to_numpy()) for each in groups)

    test = rows[rows["test"]]
    plain = {
        "kuiper": np.mean([worst(fold) for _, fold in test.groupby("fold")]),
        "pooled_kuiper": worst(test),
    }
    losses = test.assign(loss=-np.log((1 - test["label"] - test["output"]).abs().clip(1e-15)))
    return plain, {"log_loss": _means(losses, "loss")[:, 0]}


def _means(rows: pd.DataFrame, column: str, by: str = "test") -> Array:
    """Each group's mean over all folds' rows together, and then without each fold in turn."""
    cells = rows.groupby(["fold", by])[column]
    sums, counts = (each.unstack(fill_value=0).to_numpy() for each in (cells.sum(), cells.size()))
    sums, counts = (np.vstack([each.sum(0), each.sum(0) - each]) for each in (sums, counts))
    return np.asarray(sums / counts)


def _margin(values: Array) -> float:
    """The jackknife over folds, which for a mean is the usual t interval.

    It also serves the pooled gap, which is not a mean of the folds' gaps.
    """
    without_each = values[1:]
    freedom = len(without_each) - 1
    return float(student.ppf(0.975, freedom) * np.sqrt(freedom * without_each.var()))


def _verdict(difference: float, margin: float) -> str:
    if abs(difference) <= margin + 1e-9:
        return "tie"
    return "win" if difference < 0 else "loss"
