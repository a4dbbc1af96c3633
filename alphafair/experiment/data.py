"""A run's data: the rows that it trains on, and the shifted ones that it only scores."""

import hashlib
from dataclasses import dataclass, replace
from pathlib import PurePath
from typing import Any

import numpy as np
import pandas as pd

from alphafair.arrays import Ints
from alphafair.data.grouping import Grouping, find_groups
from alphafair.data.spelling import label_of, match_labels
from alphafair.data.values import holds_numbers
from alphafair.datasets import Dataset, shifted_arguments
from alphafair.errors import AlphaFairError, listing, warn
from alphafair.experiment.spec import DataSource
from alphafair.experiment.splits import Partition, split_rows

MIN_ROWS = 10


@dataclass(frozen=True)
class GroupedDataset:
    """A dataset whose sensitive columns have become each row's group."""

    title: str
    checksum: str
    features: pd.DataFrame
    labels: Ints
    groups: Ints

    @property
    def identity(self) -> list[str]:
        """What tells this table from any other: its rows, and how they are grouped."""
        return [self.checksum, hashlib.sha256(self.groups.astype(np.int64).tobytes()).hexdigest()]

    def split(self, folds: int, seed: int, fold: int) -> Partition:
        rows, needed = len(self.labels), max(folds, MIN_ROWS)
        if rows < needed:
            raise AlphaFairError(
                f"{self.title} has {rows:,} rows, and a run with folds={folds} needs {needed:,}."
            )
        return split_rows(rows, folds, seed, fold)

    def features_at(self, rows: Ints) -> pd.DataFrame:
        """Some rows' features, with no trace of categories that only other rows have."""
        part = self.features.iloc[rows].reset_index(drop=True)
        for name in part.select_dtypes("category"):
            part[name] = part[name].cat.remove_unused_categories()
        return part


@dataclass(frozen=True)
class RunData:
    table: GroupedDataset
    grouping: Grouping
    shifts: dict[str, GroupedDataset]


def load_data(source: DataSource) -> RunData:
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
    grouping, groups = find_groups(dataset.sensitive, dataset.group_columns)
    if len(grouping.names) == 1:
        warn(f"Every row is in the group {grouping.names[0]!r}, so there is no gap to measure.")
    table = GroupedDataset(
        dataset.title, dataset.checksum, dataset.features, dataset.labels, groups
    )
    shifts = {}
    for name, arguments in targets.items():
        try:
            shifts[name] = _aligned(source.loader(**arguments), table, grouping)
        except AlphaFairError as error:
            raise AlphaFairError(f"Cannot shift to {name}: {error}") from error
    return RunData(table, grouping, shifts)


def _shift_names(targets: tuple[str | int, ...]) -> dict[str, str | int]:
    """Name a file by as little of its path as tells it from the others."""
    paths = {PurePath(str(target)): target for target in targets}
    depth = 1
    while len({path.parts[-depth:] for path in paths}) < len(paths):
        depth += 1
    return {PurePath(*path.parts[-depth:]).as_posix(): target for path, target in paths.items()}


def _aligned(shifted: Dataset, training: GroupedDataset, grouping: Grouping) -> GroupedDataset:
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
    groups = grouping.encode(shifted.sensitive)
    table = GroupedDataset(shifted.title, shifted.checksum, features, shifted.labels, groups)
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


def _row_hashes(table: GroupedDataset) -> Ints:
    rows = table.features.reset_index(drop=True)
    whole = pd.concat([rows, pd.Series(table.labels), pd.Series(table.groups)], axis="columns")
    return np.sort(pd.util.hash_pandas_object(whole, index=False).to_numpy())
