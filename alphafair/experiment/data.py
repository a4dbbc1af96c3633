"""A run's data: how its rows are divided, and the shifted data that it only scores."""

from dataclasses import dataclass, replace
from itertools import islice
from pathlib import PurePath
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import KFold, train_test_split

from alphafair.arrays import Ints
from alphafair.data.spelling import label_of, match_labels
from alphafair.data.values import holds_numbers
from alphafair.datasets import Dataset, shifted_arguments
from alphafair.errors import AlphaFairError, listing, warn
from alphafair.experiment.spec import DataSource

MIN_ROWS = 10


@dataclass(frozen=True)
class Partition:
    """The rows that train the black box, fit the wrapper and test both, as ascending numbers."""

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


def split(data: Dataset, folds: int, seed: int, fold: int) -> Partition:
    rows, needed = len(data.labels), max(folds, MIN_ROWS)
    if rows < needed:
        raise AlphaFairError(
            f"{data.title} has {rows:,} rows, and a run with folds={folds} needs {needed:,}."
        )
    return split_rows(rows, folds, seed, fold)


def load_data(source: DataSource) -> Dataset:
    # First, so that a mistyped target is not found only after a download.
    targets = {
        name: shifted_arguments(source.name, source.arguments, target)
        for name, target in _shift_names(source.shift_to).items()
    }
    dataset = source.loader(**source.arguments)
    if not isinstance(dataset, Dataset):
        raise AlphaFairError(
            f"dataset={source.name} gave a {type(dataset).__name__}. Its function must return "
            "alphafair.datasets.from_frame(frame, title=..., label=..., groups=[...])."
        )
    if len(names := dataset.grouping.names) == 1:
        warn(f"Every row is in the group {names[0]!r}, so there is no gap to measure.")
    shifts = {}
    for name, arguments in targets.items():
        try:
            shifts[name] = _aligned(source.loader(**arguments), dataset)
        except AlphaFairError as error:
            raise AlphaFairError(f"Cannot shift to {name}: {error}") from error
    return replace(dataset, shifts=shifts)


def _shift_names(targets: tuple[str | int, ...]) -> dict[str, str | int]:
    """Name a file by as little of its path as tells it from the others."""
    paths = {PurePath(str(target)): target for target in targets}
    depth = 1
    while len({path.parts[-depth:] for path in paths}) < len(paths):
        depth += 1
    return {PurePath(*path.parts[-depth:]).as_posix(): target for path, target in paths.items()}


def _aligned(shifted: Dataset, training: Dataset) -> Dataset:
    columns = training.features.columns
    if missing := [name for name in columns if name not in shifted.features]:
        raise AlphaFairError(f"it lacks the training data's columns {listing(missing)}.")
    features = shifted.features[columns]
    if mixed := [c for c in columns if _kind(features[c]) != _kind(training.features[c])]:
        raise AlphaFairError(
            f"{listing(mixed)} holds {_kind(training.features[mixed[0]])} in one file and "
            f"{_kind(features[mixed[0]])} in the other. "
            "Correct it, or name it in dataset.categorical or dataset.ignore."
        )
    for name in training.features.select_dtypes("category"):
        features[name] = _respelled(features[name], training.features[name].cat.categories)
    groups = training.grouping.encode(shifted.sensitive)
    table = replace(shifted, features=features, grouping=training.grouping, groups=groups)
    # The training rows in another order would be split otherwise, and so leak into the test.
    if len(groups) == len(training.groups) and np.array_equal(
        _row_hashes(table), _row_hashes(training)
    ):
        return replace(training, title=shifted.title)
    return table


def _kind(column: "pd.Series[Any]") -> str:
    if column.dtype.kind == "M":
        return "dates"
    return "numbers" if holds_numbers(column) else "text"


def _respelled(column: "pd.Series[Any]", known: pd.Index) -> pd.Categorical:
    """Categories as the training data spells them, or the black box would not know them."""
    own = pd.Categorical(column)
    found = match_labels(own.categories.to_series(), [str(label_of(value)) for value in known])
    pairs = zip(own.categories, found, strict=True)
    return pd.Categorical(own.map({old: known[at] if at >= 0 else old for old, at in pairs}))


def _row_hashes(table: Dataset) -> Ints:
    rows = table.features.reset_index(drop=True)
    whole = pd.concat([rows, pd.Series(table.labels), pd.Series(table.groups)], axis="columns")
    return np.sort(pd.util.hash_pandas_object(whole, index=False).to_numpy())
