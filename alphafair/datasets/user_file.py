"""A user's own table as the dataset of an experiment."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd

from alphafair.arrays import Array
from alphafair.data.frames import frame_table
from alphafair.data.grouping import parse_group
from alphafair.data.roles import Blanks, read_labels
from alphafair.data.screening import screen_features
from alphafair.data.spelling import describe_rows
from alphafair.data.values import read_features
from alphafair.datasets.dataset import Dataset, make_dataset
from alphafair.errors import AlphaFairError
from alphafair.files import ReadOptions, Table, open_table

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
    options = ReadOptions(
        encoding=encoding, sheet=sheet, decimal=decimal, dates=dates, spelling="dataset."
    )
    opener, title = partial(open_table, path, options=options), f"Local file {Path(path).name}"
    return _dataset(opener, title, label, groups, positive, categorical, ignore)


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
    table = frame_table(frame, ReadOptions(), title)
    groups = [groups] if isinstance(groups, str) else groups
    return _dataset(lambda _: table, title, label, groups, positive, categorical, ignore)


def _dataset(
    opened: Callable[[Sequence[str]], Table],
    title: str,
    label: str,
    groups: Sequence[str],
    positive: object,
    categorical: Sequence[str],
    ignore: Sequence[str],
) -> Dataset:
    if not groups:
        raise AlphaFairError("Name the sensitive columns, as in dataset.groups=[sex] or [age:25].")
    file = opened([label, *groups, *(group.rpartition(":")[0] for group in groups if ":" in group)])
    # A column may have a colon in its name, so the header decides what is a name and what a cut.
    whole = [group for group in groups if file.matching(group)]
    group_columns = [parse_group(group, whole) for group in groups]
    sensitive = list(dict.fromkeys(column.name for column in group_columns))
    table, labels = _read(file, label, positive, sensitive, categorical, ignore)
    features = screen_features(table.drop(columns=sensitive), labels)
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
    return make_dataset(
        "file", title, table[[*sensitive, *features.columns]], labels, group_columns
    )


def _read(
    file: Table,
    label: str,
    positive: object,
    sensitive: Sequence[str],
    categorical: Sequence[str],
    ignore: Sequence[str],
) -> tuple[pd.DataFrame, Array]:
    """Every column but ``label`` and ``ignore``, typed, and the labels as 0 and 1."""
    named = [label, *sensitive]
    absent = [name for name in ignore if not file.matching(name)]
    positions = file.locate([*named, *categorical, *absent])
    if any(positions[name] == positions[label] for name in sensitive):
        raise AlphaFairError(f"Column {label!r} cannot be both the label and a group.")
    others = file.other_names([*named, *ignore])
    rows = file.read([*named, *others])
    labels = read_labels(rows[label], positive)
    columns = read_features(rows, [*sensitive, *others], categorical)
    blanks = Blanks()
    blanks.find(rows, {name: pd.isna((columns | {label: labels})[name]) for name in named})
    blanks.refuse("Fill in or remove those rows.")
    frame = pd.DataFrame(columns, index=pd.RangeIndex(len(rows)))
    return frame.dropna(axis="columns", how="all"), labels
