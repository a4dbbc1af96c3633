"""Prepare a table as AIF360 prepares its own.

Its BankDataset and GermanDataset read only from inside the installed package, and crash on
pandas 3. Their base class does the preparing, and takes a frame.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from alphafair.arrays import Ints

_LABEL = "label"


def prepare(
    table: pd.DataFrame, favourable: "pd.Series[bool]", categorical: Sequence[str]
) -> tuple[pd.DataFrame, Ints]:
    """The complete rows of ``table``, and their labels. Age stays in years."""
    from aif360.datasets import StandardDataset  # slow to import

    # StandardDataset would drop these rows too, but reports that through the root logger.
    rows = table.assign(**{_LABEL: favourable.astype(np.float64)}).dropna()
    standard = StandardDataset(
        rows,
        label_name=_LABEL,
        favorable_classes=lambda label: label,
        protected_attribute_names=["age"],
        privileged_classes=[sorted(set(rows["age"][rows["age"] >= 25]))],
        instance_weights_name=None,
        categorical_features=list(categorical),
    )
    encoded = pd.DataFrame(standard.features, columns=standard.feature_names)
    # The tree tests a category by its name, so the one-hot columns are folded back.
    dummies = encoded.filter(like="=")
    categories = pd.from_dummies(dummies, sep="=").astype(str).astype("category")
    prepared = pd.concat([encoded.drop(columns=dummies.columns), categories], axis="columns")
    return prepared[table.columns], standard.labels.ravel().astype(np.int64)
