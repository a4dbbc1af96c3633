"""A user's own table as the dataset of an experiment."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd

from alphafair.data.screening import screen_features
from alphafair.data.spelling import describe_rows
from alphafair.data.values import read_features
from alphafair.datasets.dataset import Dataset, make_dataset
from alphafair.errors import AlphaFairError
from alphafair.files import ReadOptions, Table
from alphafair.files.opening import frame_table
from alphafair.options import Options
from alphafair.reader import Reader, group_column, listed, open_data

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
