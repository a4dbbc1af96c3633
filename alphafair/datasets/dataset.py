"""A prepared dataset, as every loader returns it."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from alphafair.arrays import Array, Ints
from alphafair.data.grouping import GroupColumn
from alphafair.errors import AlphaFairError

BUNDLED = Path(__file__).with_name("bundled")


@dataclass(frozen=True)
class Dataset:
    """Rows for an experiment.

    ``title`` goes on figures: it says when the rows are a sample or come from a local file.
    ``features`` has no sensitive column, label or score, and its categoricals have the category
    dtype. ``checksum`` covers the prepared rows, whatever file they came from.
    """

    name: str
    title: str
    features: pd.DataFrame
    labels: Ints
    sensitive: pd.DataFrame
    group_columns: tuple[GroupColumn, ...]
    checksum: str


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
    return Dataset(
        name=name,
        title=title,
        features=table.drop(columns=sensitive),
        labels=outcomes,
        sensitive=table[sensitive],
        group_columns=tuple(groups),
        checksum=digest.hexdigest(),
    )


def age_bands(cuts: Sequence[float]) -> tuple[GroupColumn]:
    ages = sorted({float(cut) for cut in cuts})
    if not ages or not np.isfinite(ages).all():
        raise AlphaFairError(f"dataset.age_cuts cannot be {list(cuts)}; give ages, as in [25,50].")
    return (GroupColumn("age", tuple(ages)),)


def local_title(subject: str, path: str | Path) -> str:
    """Figures get published, so a title shows the file's name and never its folder."""
    return f"{subject}, local file {Path(path).name}"
