"""Warnings about inputs that are valid, yet probably not what the user meant."""

import re
from typing import Any

import numpy as np
import pandas as pd

from alphafair.arrays import Array, Floats
from alphafair.data.spelling import find_labels
from alphafair.data.values import holds_numbers, numbers_of
from alphafair.errors import warn
from alphafair.metrics import auc

_MIN_ROWS = 50
# Evenly spaced rows are enough to rule a column out, which nearly every column is.
_SAMPLE_ROWS = 2_000
_GIVEN_AWAY = 0.99
_ID_NAME = re.compile(r"(?i:(?<![a-z])(id|uuid|key|index|serialno)(?![a-z]))|[a-z]I[dD]$")


def screen_features(features: pd.DataFrame, labels: Array) -> pd.DataFrame:
    """Warn of IDs and of columns that give the label away. Return the features without the IDs."""
    if len(features) < _MIN_ROWS:
        return features
    labels = np.asarray(labels, dtype=bool)
    sample = slice(None, None, max(len(features) // _SAMPLE_ROWS, 1))
    identifiers = []
    for name, column in features.items():
        few = column.iloc[sample]
        if few.nunique() > 0.9 * len(few) and _is_identifier(column):
            identifiers.append(name)
            warn(f"The feature {name!r} looks like an ID, with a value for each row: left out.")
        elif _predicts(few, labels[sample], 0.9) and _predicts(column, labels, _GIVEN_AWAY):
            warn(
                f"The feature {name!r} all but gives the label away. Leave it out, unless it "
                "is known before the outcome."
            )
    return features.drop(columns=identifiers) if identifiers else features


def warn_if_reversed(labels: Array, scores: Floats) -> None:
    sample = slice(None, None, max(len(scores) // (10 * _SAMPLE_ROWS), 1))
    if not auc(labels[sample], scores[sample]) > 0.55 and (area := auc(labels, scores)) < 0.5:
        warn(
            f"The scores point the wrong way (AUC {area:.3f}): a higher score goes with the "
            "negative label. Check which label is the positive one."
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
    return bool(_ID_NAME.search(str(column.name))) and column.nunique() > 0.95 * len(column)


def _predicts(column: "pd.Series[Any]", labels: Array, level: float) -> bool:
    """Whether the column alone reaches this balanced accuracy, or for a number this AUC."""
    if labels.all() or not labels.any():
        return False
    if holds_numbers(column):
        numbers = np.nan_to_num(numbers_of(column).astype(np.float64), nan=-np.inf)
        return abs(auc(labels, numbers) - 0.5) + 0.5 > level
    values, positions = find_labels(column)
    cells = 2 * (positions.astype(np.intp) + 1) + labels
    counts = np.bincount(cells, minlength=2 * len(values) + 2).reshape(-1, 2)
    if np.count_nonzero(counts.sum(axis=1)) > len(column) / 10:
        return False  # categories this small are pure by chance
    return bool((counts / counts.sum(axis=0)).max(axis=1).sum() / 2 > level)
