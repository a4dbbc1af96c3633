"""A user's own table as the dataset of an experiment."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from alphafair.datasets.dataset import Dataset, make_dataset
from alphafair.errors import AlphaFairError
from alphafair.tables import ReadOptions, open_table, read_labelled_table
from alphafair.wrapping.grouping import parse_group
from alphafair.wrapping.screening import screen_features
from alphafair.wrapping.values import describe_rows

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
) -> Dataset:
    """Every column is a feature but the label, the groups, those to ignore, and IDs.

    Each of ``groups`` is a column's name, with cuts if it is to be banded: "age:25,50".
    """
    if not groups:
        raise AlphaFairError("Name the sensitive columns, as in dataset.groups=[sex] or [age:25].")
    # A column may have a colon in its name, so the header decides what is a name and what a cut.
    header = open_table(path, [label, *groups], ReadOptions(encoding=encoding, prefix="dataset."))
    whole = [group for group in groups if header.matching(group)]
    group_columns = [parse_group(group, whole) for group in groups]
    sensitive = list(dict.fromkeys(column.name for column in group_columns))
    table, labels = read_labelled_table(
        path,
        label=label,
        positive=positive,
        group_names=sensitive,
        categorical=categorical,
        ignore=ignore,
        encoding=encoding,
    )
    features = screen_features(table.drop(columns=sensitive), labels)
    if features.columns.empty:
        raise AlphaFairError(
            f"{path} has no column left to train a black box on, besides its label and groups. "
            "To repair a column of scores, use `alphafair fit`."
        )
    for name, values in features.select_dtypes("number").items():
        if (huge := np.abs(values.to_numpy()) > MAX_MAGNITUDE).any():
            raise AlphaFairError(
                f"Column {name!r} of {path} is infinite or beyond {MAX_MAGNITUDE:g} in "
                f"{describe_rows(huge)}. A black box cannot train on that: leave such cells blank."
            )
    return make_dataset(
        "file",
        f"Local file {Path(path).name}",
        table[[*sensitive, *features.columns]],
        labels,
        group_columns,
    )
