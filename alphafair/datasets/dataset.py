"""A prepared dataset, as every loader returns it."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from alphafair.arrays import Array, Ints
from alphafair.data.grouping import GroupColumn, Grouping, find_groups
from alphafair.errors import AlphaFairError

BUNDLED = Path(__file__).with_name("bundled")


@dataclass(frozen=True)
class Dataset:
    """Rows for an experiment.

    ``title`` goes on figures: it says when the rows are a sample or come from a local file.
    ``features`` has no sensitive column, label or score, and its categoricals have the category
    dtype. ``checksum`` covers the prepared rows, whatever file they came from. ``groups`` numbers
    each row's group in ``grouping``. ``shifts`` has the other data that a run only scores, by name.
    """

    name: str
    title: str
    features: pd.DataFrame
    labels: Ints
    sensitive: pd.DataFrame
    grouping: Grouping
    groups: Ints
    checksum: str
    shifts: dict[str, "Dataset"] = field(default_factory=dict)

    @property
    def identity(self) -> list[str]:
        """What tells this table from any other: its rows, and how they are grouped."""
        return [self.checksum, hashlib.sha256(self.groups.astype(np.int64).tobytes()).hexdigest()]

    def features_at(self, rows: Ints) -> pd.DataFrame:
        """Some rows' features, with no trace of categories that only other rows have."""
        part = self.features.iloc[rows].reset_index(drop=True)
        for name in part.select_dtypes("category"):
            part[name] = part[name].cat.remove_unused_categories()
        return part


def make_dataset(
    name: str, title: str, table: pd.DataFrame, labels: Array, groups: Sequence[GroupColumn]
) -> Dataset:
    """Part ``table`` into the sensitive columns and the features."""
    outcomes = np.asarray(labels, dtype=np.int64)
    if len(np.unique(outcomes)) < 2:
        raise AlphaFairError(
            f"An experiment needs both positive and negative rows, but the {len(outcomes):,} "
            f"rows of '{title}' have {outcomes.sum():,} positives."
        )
    table = table.reset_index(drop=True)
    sensitive = list(dict.fromkeys(group.name for group in groups))
    digest = hashlib.sha256(repr(list(table.columns)).encode())
    digest.update(pd.util.hash_pandas_object(table, index=False).to_numpy().tobytes())
    digest.update(outcomes.tobytes())
    features, checksum = table.drop(columns=sensitive), digest.hexdigest()
    grouping, codes = find_groups(table[sensitive], tuple(groups))
    return Dataset(name, title, features, outcomes, table[sensitive], grouping, codes, checksum)


def age_bands(cuts: Sequence[float]) -> tuple[GroupColumn]:
    ages = sorted({float(cut) for cut in cuts})
    if not ages or not np.isfinite(ages).all():
        raise AlphaFairError(f"dataset.age_cuts cannot be {list(cuts)}; give ages, as in [25,50].")
    return (GroupColumn("age", tuple(ages)),)


def local_title(subject: str, path: str | Path) -> str:
    """Figures get published, so a title shows the file's name and never its folder."""
    return f"{subject}, local file {Path(path).name}"
