"""Which rows train the black box, fit the wrapper and test both: 40:40:20 at five folds."""

from dataclasses import dataclass
from itertools import islice

import numpy as np
from sklearn.model_selection import KFold, train_test_split

from alphafair.arrays import Ints


@dataclass(frozen=True)
class Partition:
    """Row numbers, ascending."""

    blackbox: Ints
    wrapper: Ints
    test: Ints


def split_rows(rows: int, folds: int, seed: int, fold: int) -> Partition:
    """One fold's rows. They depend on nothing else, so all runs on the same data are paired."""
    splitter = KFold(folds, shuffle=True, random_state=seed)
    training, test = next(islice(splitter.split(np.arange(rows)), fold, None))
    # KFold returns rows in file order, and files are often sorted: shuffle before halving.
    blackbox, wrapper = train_test_split(training, test_size=0.5, random_state=seed)
    return Partition(np.sort(blackbox), np.sort(wrapper), test)
