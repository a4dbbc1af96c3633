"""Tell identical rows that are copies of one person from those that are alike by chance.

Copies must count once, or chance looks like evidence. But in a file of a few coarse columns,
different people have identical rows too, and counting those once would throw the evidence away.
The outcomes tell the two apart: strangers with the same score and features often have different
outcomes, and copies never do.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd

from alphafair.arrays import Array, Bools, Floats, Ints
from alphafair.data.rows import ScoredRows
from alphafair.data.spelling import find_labels
from alphafair.data.values import holds_numbers, numbers_of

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
    count, scores = len(rows.scores), len(np.unique(rows.scores))
    if scores == count:
        return None
    if (ids := _copies(rows)) is not None or scores > count / 2:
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
