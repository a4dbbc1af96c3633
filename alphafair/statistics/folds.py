"""Cross-fitting: score each row by a repair that was fitted without it."""

from collections.abc import Callable

import numpy as np

from alphafair.arrays import Array, Floats, Ints
from alphafair.core.sample import Sample
from alphafair.statistics.means import row_weights

# Beyond this, half of the rows fit as good a repair as four fifths, in a quarter of the time.
_MANY_ROWS = 200_000


def fold_count(rows: int) -> int:
    return 2 if rows > _MANY_ROWS else 5


def assign_folds(sample: Sample, fingerprints: Array | None = None) -> Ints:
    """Deal each group's positive and negative rows evenly into folds, as if at random.

    The deal follows the rows' contents, not their order or their groups' names.
    ``fingerprints`` tell apart the rows that differ only in their features.
    """
    cells = 2 * sample.groups.astype(np.intp) + (0 if sample.outcomes is None else sample.outcomes)
    features = [] if fingerprints is None else [fingerprints]
    order = np.lexsort([row_weights(sample), *features, sample.scores, cells])
    n_folds = fold_count(len(cells))
    sizes = np.bincount(cells)
    folds = np.empty(len(cells), dtype=np.intp)
    # Dealing in score order would make the folds more alike than new rows will be.
    folds[order] = np.concatenate(
        [(np.random.default_rng(size).permutation(size) + size) % n_folds for size in sizes]
    )
    return folds


def cross_fit(folds: Ints, scores: Floats, repair: Callable[[Ints, Ints], Floats]) -> Floats:
    """``repair(fitting, held_out)`` gives the held-out rows' new scores."""
    repaired = scores.astype(np.float64)
    for fold in np.unique(folds):
        fitting, held_out = np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)
        if len(fitting):
            repaired[held_out] = repair(fitting, held_out)
    return repaired
