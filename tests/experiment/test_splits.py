import numpy as np
import pytest
from sklearn.model_selection import KFold, train_test_split

from alphafair.experiment.scoring import split_rows


@pytest.mark.parametrize(
    ("rows", "folds", "seed"), [(1000, 5, 1), (1003, 4, 2**32 - 1), (11, 2, 0)]
)
def test_the_rows_are_those_that_scikit_learn_gives(rows, folds, seed):
    expected = KFold(folds, shuffle=True, random_state=seed).split(np.zeros(rows))
    for fold, (training, test) in enumerate(expected):
        split = split_rows(rows, folds, seed, fold)
        halves = train_test_split(training, test_size=0.5, random_state=seed)
        parts = [split.blackbox, split.wrapper, split.test]
        assert [part.tolist() for part in parts] == [sorted(part) for part in (*halves, test)]
