"""A prepared dataset, as every loader returns it, and a user's own table as one."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd

from alphafair.arrays import Array, Ints
from alphafair.data.grouping import GroupColumn, Grouping, find_groups
from alphafair.data.screening import screen_features
from alphafair.data.spelling import describe_rows
from alphafair.data.values import read_features
from alphafair.errors import AlphaFairError
from alphafair.files import ReadOptions, Table
from alphafair.files.opening import frame_table
from alphafair.options import Options
from alphafair.reader import Reader, group_column, listed, open_data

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
    grouping, codes = find_groups(table, groups)
    return Dataset(name, title, features, outcomes, table[sensitive], grouping, codes, checksum)


def age_bands(cuts: Sequence[float]) -> tuple[GroupColumn]:
    ages = sorted({float(cut) for cut in cuts})
    if not ages or not np.isfinite(ages).all():
        raise AlphaFairError(f"dataset.age_cuts cannot be {list(cuts)}; give ages, as in [25,50].")
    return (GroupColumn("age", tuple(ages)),)


def local_title(subject: str, path: str | Path) -> str:
    """Figures get published, so a title shows the file's name and never its folder."""
    return f"{subject}, local file {Path(path).name}"


# Scaling a feature sums its squares, which must stay finite.
MAX_MAGNITUDE = 1e100


def load_file(
    *,
    path: str | Path,
    label: str,
    groups: Sequence[str],
    positive: object = None,
    categorical: Sequence[str] = (),
    ignore: Sequence[str] = (),
    encoding: str | None = None,
    sheet: str | None = None,
    decimal: Literal["point", "comma"] | None = None,
    dates: Literal["day-first", "month-first"] | None = None,
) -> Dataset:
    """Every column is a feature but the label, the groups, those to ignore, and IDs.

    Each of ``groups`` is a column's name, with cuts if it is to be banded: "age:25,50".
    """
    reading = Options(encoding=encoding, sheet=sheet, decimal=decimal, dates=dates)
    options = replace(reading, label=label, positive=positive, group=groups)
    table = open_data(path, options, spelling="dataset.")
    return _dataset(table, f"Local file {Path(path).name}", options, categorical, ignore)


def from_frame(
    frame: Any,
    *,
    title: str,
    label: str,
    groups: Sequence[str],
    positive: object = None,
    categorical: Sequence[str] = (),
    ignore: Sequence[str] = (),
) -> Dataset:
    """A table in memory as an experiment's dataset. It is read as a file with its cells would be.

    Parameters
    ----------
    frame : pandas or polars DataFrame
        Every column without another role is a feature.
    title : str
        What figures and tables call the data.
    label : str
        The column to predict. ``positive`` is its positive value, where that is not evident.
    groups : sequence of str
        The sensitive columns, each with cuts if it is to be banded: ``["sex", "age:25,50"]``.
    categorical, ignore : sequence of str
        Columns whose numbers are codes, and columns to leave out.
    """
    options = Options(label=label, positive=positive, group=groups)
    return _dataset(frame_table(frame, ReadOptions(), title), title, options, categorical, ignore)


def _dataset(
    file: Table, title: str, options: Options, categorical: Sequence[str], ignore: Sequence[str]
) -> Dataset:
    if not (groups := [group_column(file, text) for text in listed(options.group)]):
        raise AlphaFairError("Name the sensitive columns, as in dataset.groups=[sex] or [age:25].")
    reader = Reader(file, options, [groups])
    others = file.other_names([*reader.positions, *ignore])
    columns = reader.read_all(others, "Fill in or remove those rows.")
    labels = columns.values["label"]
    features = screen_features(columns.features(others, categorical), labels)
    if features.columns.empty:
        raise AlphaFairError(
            f"{file.path} has no column left to train a black box on, besides its label and "
            "groups. To repair a column of scores, use `alphafair fit`."
        )
    for name, values in features.select_dtypes("number").items():
        if (huge := np.abs(values.to_numpy()) > MAX_MAGNITUDE).any():
            raise AlphaFairError(
                f"Column {name!r} of {file.path} is infinite or beyond {MAX_MAGNITUDE:g} in "
                f"{describe_rows(huge)}. A black box cannot train on that: leave such cells blank."
            )
    # Typed like the features, so that the checksum does not depend on how a code is spelled.
    sensitive = pd.DataFrame(read_features(columns.cells, reader.groups, categorical))
    return make_dataset("file", title, sensitive.join(features), labels, groups)
