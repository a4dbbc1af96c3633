"""A whole table of labelled rows, for an experiment that trains its own black box."""

import os
from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd

from alphafair.arrays import Ints
from alphafair.errors import AlphaFairError
from alphafair.tables.opening import open_table
from alphafair.tables.roles import Blanks, read_labels
from alphafair.tables.table import ReadOptions
from alphafair.tables.values import read_features


def read_labelled_table(
    path: str | os.PathLike[str],
    *,
    label: str,
    positive: object = None,
    group_names: Sequence[str] = (),
    categorical: Collection[str] = (),
    ignore: Collection[str] = (),
    encoding: str | None = None,
) -> tuple[pd.DataFrame, Ints]:
    """Read every column but ``label`` and ``ignore``, and the labels as 0 and 1.

    Numbers and dates are floats, and the rest has the category dtype. The group columns come
    first, under the names asked for; the others follow in the order of their names.
    """
    named = [label, *group_names]
    table = open_table(path, named, ReadOptions(encoding=encoding, prefix="dataset."))
    absent = [name for name in ignore if not table.matching(name)]
    positions = table.locate([*named, *categorical, *absent])
    if any(positions[name] == positions[label] for name in group_names):
        raise AlphaFairError(f"Column {label!r} cannot be both the label and a group.")
    others = table.other_names([*named, *ignore])
    rows = table.read([*named, *others])
    labels = read_labels(rows[label], positive)
    columns, _ = read_features(rows, [*group_names, *others], categorical)
    blanks = Blanks()
    blanks.find(rows, {label: labels, **{name: columns[name] for name in group_names}})
    blanks.refuse("Fill in or remove those rows.")
    frame = pd.DataFrame(columns, index=pd.RangeIndex(len(rows)))
    return frame.dropna(axis="columns", how="all"), labels.astype(np.int64)
