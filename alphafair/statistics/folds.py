"""Folds for cross-fitting, in which each row is scored by a repair that was fitted without it."""

import numpy as np

from alphafair.arrays import Array, Ints
from alphafair.core.sample import Sample

# Beyond this, half of the rows fit as good a repair as four fifths, in a quarter of the time.
_MANY_ROWS = 200_000


def fold_count(rows: int) -> int:
    return 2 if rows > _MANY_ROWS else 5


def assign_folds(sample: Sample, fingerprints: Array) -> Ints:
    """Deal each group's positive and negative people evenly into folds, as if at random.

    The rows of one person stay together. The deal follows the rows' contents, not their order or
    their groups' names. ``fingerprints`` are hashes that tell apart rows with the same score.
    """
    cells = 2 * sample.groups.astype(np.int16) + (0 if sample.outcomes is None else sample.outcomes)
    # One key sorts much faster than two: the score's bits, and then the fingerprint's.
    keys = sample.scores.astype(np.float32).view(np.uint32).astype(np.uint64) << np.uint64(32)
    keys |= fingerprints.astype(np.uint64) >> np.uint64(32)
    order = np.argsort(keys)
    if sample.ids is not None:
        # A person is dealt as their lowest-scored row.
        order = order[np.sort(np.unique(sample.ids[order], return_index=True)[1])]
    order = order[np.argsort(cells[order], kind="stable")]
    n_folds = fold_count(len(cells))
    # Dealing in score order would make the folds more alike than new rows will be.
    dealt = np.concatenate(
        [
            (np.random.default_rng(size).permutation(size) + size) % n_folds
            for size in np.bincount(cells[order])
        ]
    )
    people = np.arange(len(cells)) if sample.ids is None else sample.ids
    folds = np.empty(int(people.max()) + 1, dtype=np.intp)
    folds[people[order]] = dealt
    return folds.take(people)
