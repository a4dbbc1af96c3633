"""Signs that valid rows are not what they seem: IDs, leaks, reversed scores."""

import re
from typing import Any

import numpy as np
import pandas as pd

from alphafair.arrays import Array, Bools, Floats
from alphafair.data.features import MAX_CATEGORIES, find_categories
from alphafair.data.values import holds_numbers, numbers_of
from alphafair.errors import warn
from alphafair.metrics import auc

_MIN_ROWS = 50
# So many evenly spaced rows are enough to clear a column, and nearly every column is cleared.
_SAMPLE_ROWS = 2_000
ID_NAME = re.compile(r"(?i:(?<![a-z])(id|uuid|key|index|serialno)(?![a-z]))|[a-z]I[dD]$")
# A column is suspect if its AUC is nearly 1, or is high and well above that of the scores.
_PERFECT_AUC, _HIGH_AUC, _LEAD_OVER_SCORES = 0.99, 0.9, 0.05
_ROWS_OF_EACH_LABEL = 10
_MOST_CODES = 32


def screen_features(features: pd.DataFrame) -> pd.DataFrame:
    """Leave out IDs, and refuse too many categories."""
    if len(features) < _MIN_ROWS:
        return features
    identifiers = []
    for name, column in features.items():
        sample = column.iloc[:: max(len(features) // _SAMPLE_ROWS, 1)]
        if sample.nunique() > 0.9 * len(sample) and _is_identifier(column):
            identifiers.append(name)
            warn(f"The feature {name!r} looks like an ID, with a value for each row: left out.")
        elif not holds_numbers(column) and len(pd.Categorical(column).categories) > MAX_CATEGORIES:
            find_categories(column)  # refuses now, with the count in all the rows
    return features.drop(columns=identifiers) if identifiers else features


def leaks(
    features: pd.DataFrame, labels: Array | None, scores: Floats | None = None
) -> dict[str, str]:
    """A caution for each feature that predicts the label so well that it may come after it."""
    if labels is None or len(labels) < _MIN_ROWS:
        return {}
    labels, level = np.asarray(labels, dtype=bool), _PERFECT_AUC
    found = predictors(features, labels)
    if found and scores is not None and np.bincount(labels).min() >= _ROWS_OF_EACH_LABEL:
        level = min(level, max(_HIGH_AUC, auc(labels, scores) + _LEAD_OVER_SCORES))
    return {
        name: f"The feature {name!r} all but gives the label away (AUC {strength:.2f} on its own, "
        "where 1 is a perfect ranking). Leave it out, unless it is known before the outcome."
        for name, strength in found.items()
        if strength > level
    }


def predictors(features: pd.DataFrame, marked: Bools) -> dict[str, float]:
    """The AUC of each feature that, on its own, tells the ``marked`` rows well from the others."""
    if features.columns.empty or marked.all() or not marked.any():
        return {}
    sides = [np.flatnonzero(marked == side) for side in (False, True)]
    sample = np.concatenate([rows[:: max(2 * len(rows) // _SAMPLE_ROWS, 1)] for rows in sides])
    return {
        str(name): _strength(column, marked)
        for name, column in features.items()
        if _strength(column.iloc[sample], marked[sample]) >= _HIGH_AUC - 0.1
    }


def warn_if_reversed(labels: Array, scores: Floats) -> None:
    sample = slice(None, None, max(len(scores) // (10 * _SAMPLE_ROWS), 1))
    if auc(labels[sample], scores[sample]) > 0.55:
        return
    # A coin's AUC has this variance (Mann and Whitney). Within chance of it, there is no way.
    positives = int(np.count_nonzero(labels))
    variance = (len(labels) + 1) / max(12 * positives * (len(labels) - positives), 1)
    if (area := auc(labels, scores)) < 0.5 - 2 * variance**0.5:
        warn(
            f"The scores point the wrong way (AUC {area:.3f}, where a coin gives 0.5): a higher "
            "score goes with the negative label. Check which label is the positive one."
        )


def _is_identifier(column: "pd.Series[Any]") -> bool:
    if not holds_numbers(column):
        return column.nunique() > 0.95 * len(column)
    numbers = numbers_of(column)
    if not np.isfinite(numbers).all() or (numbers % 1).any():
        return False
    # An income in dollars is nearly unique too, but it neither counts up nor is called an ID.
    counts_up = float(numbers.max()) - float(numbers.min()) < 10 * len(numbers)
    if counts_up:
        return column.nunique() > 0.99 * len(column)
    return bool(ID_NAME.search(str(column.name))) and column.nunique() > 0.95 * len(column)


def _strength(column: "pd.Series[Any]", labels: Array) -> float:
    """The AUC of a column alone: of its order, with blanks at either end, or of its categories."""
    areas = []
    if holds_numbers(column):
        numbers = numbers_of(column).astype(np.float64)
        ends = (-np.inf, np.inf) if np.isnan(numbers).any() else (0.0,)
        areas += [auc(labels, np.nan_to_num(numbers, nan=end)) for end in ends]
    codes = pd.factorize(column, use_na_sentinel=False)[0]
    if not areas or codes.max() < _MOST_CODES:
        # Small categories are pure by chance, so each half of the rows is ranked by the other.
        cells = 2 * codes + (pd.util.hash_array(np.arange(len(codes))) & 1).astype(np.intp)
        sums, sizes = (np.bincount(cells, each, 2 * codes.max() + 2) for each in (labels, None))
        ranks = ((sums + labels.mean()) / (sizes + 1))[np.arange(len(sizes)) ^ 1]
        # Each cell stands for its negative rows, and then for its positive ones.
        areas.append(
            auc(np.repeat([0, 1], len(sizes)), np.tile(ranks, 2), np.r_[sizes - sums, sums])
        )
    return max(abs(area - 0.5) + 0.5 for area in areas)
