import numpy as np
from sklearn.model_selection import KFold

from alphafair.experiment.scoring import split_rows


def test_five_folds_are_40_40_20_and_test_on_scikit_learns_rows():
    expected = KFold(5, shuffle=True, random_state=1).split(np.zeros(1000))
    for fold, (_, test) in enumerate(expected):
        split = split_rows(1000, 5, 1, fold)
        parts = [split.blackbox, split.wrapper, split.test]
        assert [len(part) for part in parts] == [400, 400, 200]
        assert sorted(np.concatenate(parts)) == list(range(1000))
        assert split.test.tolist() == test.tolist()


def test_both_halves_come_from_all_over_a_sorted_file():
    split = split_rows(10_000, 5, 1, 0)
    assert abs(split.blackbox.mean() - split.wrapper.mean()) < 300
