"""Signs that valid rows are not what they seem: IDs, leaks, reversed scores, copies of a person.

Copies must count once, or chance looks like evidence. But in a file of a few coarse columns,
different people have identical rows too, and counting those once would throw the evidence away.
The outcomes tell the two apart: strangers with the same score and features often have different
outcomes, and copies never do.
"""

import re
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from alphafair.arrays import Array, Bools, Floats, Ints
from alphafair.data.features import MAX_CATEGORIES, find_categories
from alphafair.data.rows import ScoredRows
from alphafair.data.spelling import find_labels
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


def screen_features(features: pd.DataFrame, labels: Array | None = None) -> pd.DataFrame:
    """Leave out IDs, refuse too many categories and, given labels, warn of `leaks`."""
    if len(features) < _MIN_ROWS:
        return features
    identifiers = []
    for name, column in features.items():
        sample = column.iloc[:: max(len(features) // _SAMPLE_ROWS, 1)]
        if sample.nunique() > 0.9 * len(sample) and _is_identifier(column):
            identifiers.append(name)
            warn(f"The feature {name!r} looks like an ID, with a value for each row: left out.")
        elif not holds_numbers(column) and column.nunique() > MAX_CATEGORIES:
            find_categories(column)  # refuses now, with the count in all the rows
    features = features.drop(columns=identifiers) if identifiers else features
    for caution in leaks(features, labels).values():
        warn(caution)
    return features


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
    if not auc(labels[sample], scores[sample]) > 0.55 and (area := auc(labels, scores)) < 0.5:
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
    rankings = []
    if holds_numbers(column):
        numbers = numbers_of(column).astype(np.float64)
        ends = (-np.inf, np.inf) if np.isnan(numbers).any() else (0.0,)
        rankings += [np.nan_to_num(numbers, nan=end) for end in ends]
    codes = pd.factorize(column, use_na_sentinel=False)[0]
    if not rankings or codes.max() < _MOST_CODES:
        # Small categories are pure by chance, so each half of the rows is ranked by the other.
        cells = 2 * codes + (pd.util.hash_array(np.arange(len(codes))) % 2).astype(np.intp)
        sums, sizes = (np.bincount(cells, each, 2 * codes.max() + 2) for each in (labels, None))
        rankings.append(((sums + labels.mean()) / (sizes + 1))[cells ^ 1])
    return max((abs(auc(labels, each) - 0.5) + 0.5 for each in rankings), default=0.5)


# More identical rows than this share of a file are a common kind of person, and not one person.
_MOST_OF_ONE_PERSON = 0.02
# Identical rows are copies if their outcomes differ this much less often than similar rows' do.
_MOST_DISAGREEMENT = 1 / 3
# With fewer differences to expect among strangers, seeing none shows nothing.
_FEWEST_DIFFERENCES = 10
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


def fingerprints(rows: ScoredRows) -> Array:
    """A hash of each row's features and weight, whatever their order, storage and spelling."""
    hashes = np.zeros(len(rows.scores), dtype=np.uint64)
    if rows.weights is not None:
        hashes = _mixed_in(hashes, rows.weights / rows.weights.max())
    for name in sorted(rows.features.columns, key=str.casefold):
        column = rows.features[name]
        if holds_numbers(column):
            hashes = _mixed_in(hashes, numbers_of(column))
        else:
            # A category stands for its rank by frequency, so its spelling only breaks ties.
            codes = find_labels(column)[1].astype(np.intp) + 1
            ranks = np.argsort(np.argsort(np.bincount(codes), kind="stable"))
            hashes = _mixed_in(hashes, ranks.take(codes))
    return np.asarray(pd.util.hash_array(hashes))


def repeated_people(rows: ScoredRows, unread: Callable[[], dict[str, Ints]]) -> Ints | None:
    """Ids that join identical rows, or None if rows repeat no more than chance would have it.

    Copies hide among strangers where the scores are coarse, so the ``unread`` columns are then
    compared too, but for any that only numbers the rows.
    """
    count = len(rows.scores)
    if (ids := _copies(rows)) is not None or len(pd.unique(rows.scores)) > count / 2:
        return ids
    others = {name: codes for name, codes in unread().items() if len(pd.unique(codes)) < count}
    if not others:
        return None
    features = pd.concat([rows.features, pd.DataFrame(others, rows.features.index)], axis="columns")
    return _copies(replace(rows, features=features))


def _copies(rows: ScoredRows) -> Ints | None:
    """Without outcomes, the first attribute's commonest group stands in for the positive one.

    A score may give the group away, so most of the distinct rows must then repeat as well.
    """
    attributes = [groups for _, groups in rows.attributes]
    outcomes, context = rows.labels, fingerprints(rows)
    if outcomes is None:
        outcomes = attributes[0] == np.bincount(attributes[0] + 1).argmax() - 1
    else:
        for groups in attributes:
            context = _mixed_in(context, groups)
    cells = pd.factorize(context + pd.util.hash_array(rows.scores))[0]
    sizes = np.bincount(cells)
    if sizes.max() == 1 or (rows.labels is None and np.median(sizes) < 2):
        return None
    few = sizes <= _MOST_OF_ONE_PERSON * len(cells)
    if not _outcomes_agree(cells, few & (sizes > 1), outcomes, rows.scores, context):
        return None
    copies = 2 * cells + outcomes
    for groups in attributes:
        copies = pd.factorize(copies * (int(groups.max()) + 2) + groups + 1)[0]
    return np.asarray(
        pd.factorize(np.where(few.take(cells), copies, -1 - np.arange(len(cells))))[0]
    )


def _mixed_in(hashes: Array, values: Array) -> Array:
    """Hashes that also depend on one more column."""
    numbers = np.add(values, 0.0, dtype=np.float32, casting="unsafe")
    numbers[np.isnan(numbers)] = np.inf
    return np.asarray((hashes + numbers.view(np.uint32)) * _MULTIPLIER)


def _outcomes_agree(
    cells: Ints, repeated: Bools, outcomes: Bools, scores: Floats, context: Array
) -> bool:
    """Whether the rows of each ``repeated`` cell agree far more than neighbouring cells do."""
    sizes = np.bincount(cells)[repeated]
    shares = np.bincount(cells, outcomes)[repeated] / sizes
    within = (2 * shares * (1 - shares) * sizes / (sizes - 1)) @ sizes
    example = np.empty(len(repeated), dtype=np.intp)
    example[cells] = np.arange(len(cells))
    scores, context = scores[example[repeated]], context[example[repeated]]
    between = np.inf
    # Either the score or the features may say more about the outcome, so both orders are tried.
    for order in (np.lexsort([context, scores]), np.lexsort([scores, context])):
        own, next_one = shares[order], np.roll(shares[order], 1)
        between = min(between, float((own + next_one - 2 * own * next_one) @ sizes[order]))
    return bool(between >= _FEWEST_DIFFERENCES and within < _MOST_DISAGREEMENT * between)
