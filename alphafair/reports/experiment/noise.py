"""How far chance alone moves a gap that is pooled over a run's test rows."""

import math
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtri, stdtrit

from alphafair.results import Run
from alphafair.statistics.means import CONFIDENCE

# The columns of groups.csv that each gap in decisions compares.
_RATES = {
    "eoo": ["tpr"],
    "fpr": ["fpr"],
    "selection_rate": ["selection_rate"],
    "equalized_odds": ["tpr", "fpr"],
}


class Noise(NamedTuple):
    """A gap's standard error, and how far below it its 95% interval ends."""

    standard_error: float
    margin: float


def noise_of(run: Run, method: str, measure: str) -> Noise:
    """From the number of rows behind each group's rate, or else from the spread of the folds.

    The widest of many differences is wide by chance, so the margin allows for every pair of groups
    (Bonferroni). Variances are Agresti and Caffo's, which stay above 0 at a rate of 0 or 1.
    """
    tail = (1 - CONFIDENCE) / 2
    if measure not in _RATES or run.groups.empty:
        row = run.summary[run.summary["method"] == method].iloc[0]
        error = row[f"{measure}_std"] / math.sqrt(row["folds"])
        return Noise(error, -stdtrit(row["folds"] - 1, tail) * error)
    groups = run.groups[run.groups["method"] == method].groupby("group", sort=False)
    rows, rates = groups["rows"].sum().to_numpy(), groups[_RATES[measure]].mean().to_numpy()
    # Only the fitting rows' positives are recorded. Over all folds, their share is the test rows'.
    fitting = pd.DataFrame(run.info["folds"])
    positives, sizes = (np.sum([*fitting[k]], axis=0) for k in ("group_positives", "group_rows"))
    share = positives / np.maximum(sizes, 1)
    counted = {"tpr": rows * share, "fpr": rows * (1 - share), "selection_rate": rows}
    counts = np.column_stack([counted[name] for name in _RATES[measure]])
    shrunk = (rates * counts + 1) / (counts + 2)
    variances = shrunk * (1 - shrunk) / (counts + 2)
    first, second = np.triu_indices(len(rows), 1)
    gaps, errors = abs(rates[first] - rates[second]), np.sqrt(variances[first] + variances[second])
    gaps, errors = gaps[~np.isnan(gaps)], errors[~np.isnan(gaps)]
    if not gaps.size:
        return Noise(math.nan, math.nan)
    lowest = (gaps + ndtri(tail / gaps.size) * errors).max()
    return Noise(errors[gaps.argmax()], gaps.max() - lowest)
