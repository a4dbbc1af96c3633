import numpy as np
import pytest

from alphafair.core.sample import Sample
from alphafair.statistics.folds import assign_folds

RANDOM = np.random.default_rng(0)
GROUPS, LABELS = RANDOM.integers(3, size=900), RANDOM.random(900) < 0.4
SCORES, HASHES = RANDOM.random(900).round(1), RANDOM.integers(2**63, size=900)


@pytest.mark.parametrize("ids", [None, RANDOM.integers(200, size=900)])
def test_folds_follow_the_rows_and_not_their_order_or_names(ids):
    folds = assign_folds(Sample((), LABELS, SCORES, GROUPS, 3, ids=ids), HASHES)
    order = RANDOM.permutation(900)
    other_ids = None if ids is None else 199 - ids[order]
    renamed = Sample((), LABELS[order], SCORES[order], 2 - GROUPS[order], 3, ids=other_ids)
    assert (assign_folds(renamed, HASHES[order]) == folds[order]).all()


def test_each_groups_positive_and_negative_rows_are_dealt_evenly():
    folds = assign_folds(Sample((), LABELS, SCORES, GROUPS, 3), HASHES)
    for cell in range(6):
        assert np.ptp(np.bincount(folds[cell == 2 * GROUPS + LABELS], minlength=5)) <= 1


def test_a_person_stays_in_one_fold_even_across_groups_and_outcomes():
    ids = np.arange(900) // 3
    folds = assign_folds(Sample((), LABELS, SCORES, GROUPS, 3, ids=ids), HASHES).reshape(300, 3)
    assert (folds == folds[:, :1]).all()
    assert np.bincount(folds[:, 0]) == pytest.approx([60] * 5, abs=6)
