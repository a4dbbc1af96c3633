"""Score each row by a repair that was fitted without it, and fit the repair that is saved."""

import numpy as np
import pandas as pd
from tqdm import tqdm

from alphafair.arrays import Array, Floats, Ints
from alphafair.data.grouping import UNKNOWN_GROUP
from alphafair.data.rows import ScoredRows
from alphafair.model.fitting import fit_wrapper
from alphafair.model.settings import Settings
from alphafair.model.wrapper import Wrapper
from alphafair.statistics.folds import assign_folds, cross_fit, fold_count
from alphafair.workflow.inputs import Inputs
from alphafair.workflow.measuring import samples_of


def fit_and_hold_out(inputs: Inputs, settings: Settings) -> tuple[Wrapper, Floats]:
    """The wrapper fitted on all the rows, and each row's held-out score."""
    rows = inputs.rows

    def fit(chosen: ScoredRows) -> Wrapper:
        fitted = fit_wrapper(chosen, settings)
        progress.update()
        return fitted.wrapper

    def score(fitting: Ints, held_out: Ints) -> Floats:
        if rows.weights is not None and not rows.weights[fitting].any():
            return rows.scores[held_out]
        return repaired_scores(fit(rows.take(fitting)), rows.take(held_out))

    fits = fold_count(len(rows.scores)) + 1
    with tqdm(total=fits, desc="fitting", leave=False, delay=1, disable=None) as progress:
        folds = assign_folds(samples_of(inputs)[0], _fingerprints(rows.features))
        scores = cross_fit(folds, rows.scores, score)
        return fit(rows), scores


def repaired_scores(wrapper: Wrapper, rows: ScoredRows) -> Floats:
    """Apply a wrapper to rows with the attributes that it was fitted on."""
    return wrapper.transform(rows.features, rows.scores, _roots(wrapper, rows))


def _roots(wrapper: Wrapper, rows: ScoredRows) -> Ints | None:
    """Each row's group in the wrapper's own grouping, which may intersect several attributes."""
    if wrapper.proxy or not wrapper.grouping.columns:
        return None
    combined = np.zeros(len(rows.scores), dtype=np.int64)
    for grouping, groups in rows.attributes:
        combined, _ = pd.factorize(combined * len(grouping.keys) + groups)
    numbers = {key: number for number, key in enumerate(wrapper.grouping.keys)}
    roots = []
    for row in np.unique(combined, return_index=True)[1]:
        labels = {
            column: label
            for grouping, groups in rows.attributes
            for column, label in zip(grouping.columns, grouping.keys[groups[row]], strict=True)
        }
        key = tuple(labels[column] for column in wrapper.grouping.columns)
        roots.append(numbers.get(key, UNKNOWN_GROUP))
    return np.array(roots)[combined]


def _fingerprints(features: pd.DataFrame) -> Array | None:
    """A hash of each row's features, whatever the columns' order, storage and spelling."""
    if features.columns.empty:
        return None
    hashes = np.zeros(len(features), dtype=np.uint64)
    for name in sorted(features.columns, key=str.casefold):
        column = features[name]
        if pd.api.types.is_numeric_dtype(column):
            values = column.to_numpy(np.float32, na_value=np.nan)
        else:
            # A category stands for its rank by frequency, so its spelling only breaks ties.
            codes, _ = pd.factorize(column.astype(object), sort=True)
            order = np.argsort(np.bincount(codes + 1), kind="stable")
            values = np.argsort(order)[codes + 1].astype(np.float32)
        hashes = hashes * np.uint64(1_000_003) + pd.util.hash_array(values)
    return hashes
