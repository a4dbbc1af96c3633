"""The model that the experiment trains once and then treats as a black box.

scikit-learn takes seconds to import in each process, and only training and scoring need it.
"""

import pickle
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from alphafair.arrays import Ints
from alphafair.data.grouping import Grouping
from alphafair.errors import AlphaFairError, first_line

# A column's rarest categories share one indicator past this, which bounds the dense matrix.
MAX_INDICATORS = 100


@dataclass(frozen=True)
class BlackBox:
    """A pickled scikit-learn classifier, Platt-calibrated unless ``calibration_folds`` is 0.

    With ``by_name`` it gets a frame of the dataset's own columns, and not a matrix of numbers.
    """

    pickled: bytes
    calibration_folds: int = 0
    sees_group: bool = True
    by_name: bool = False

    def __post_init__(self) -> None:
        if self.calibration_folds == 1 or self.calibration_folds < 0:
            raise AlphaFairError(
                f"blackbox.calibration_folds cannot be {self.calibration_folds}; "
                "give 2 or more, or 0 for no calibration."
            )

    def inputs(self, features: pd.DataFrame, groups: Ints, grouping: Grouping) -> pd.DataFrame:
        """What it is shown of some rows."""
        if not self.by_name:
            return model_inputs(features, groups if self.sees_group else None, len(grouping.keys))
        names = [column.name for column in grouping.columns]
        keys = pd.DataFrame(grouping.keys, columns=names, dtype="category")
        return (
            features.join(keys.iloc[groups].reset_index(drop=True)) if self.sees_group else features
        )

    def train(self, inputs: pd.DataFrame, labels: Ints, seed: int) -> Any:
        from sklearn.base import clone
        from sklearn.calibration import CalibratedClassifierCV
        from sklearn.model_selection import StratifiedKFold
        from sklearn.pipeline import make_pipeline

        rarer, needed = np.bincount(labels, minlength=2).min(), max(self.calibration_folds, 2)
        if rarer < needed:
            raise AlphaFairError(
                f"The black box's training rows have only {rarer} of the rarer label, and it "
                f"needs {needed}. Use more rows."
            )
        model = clone(pickle.loads(self.pickled))
        unset = [key for key, value in model.get_params().items() if value is None]
        model.set_params(**{key: seed for key in unset if key.split("__")[-1] == "random_state"})
        if self.calibration_folds:
            # Shuffled: on a file in date order, as Bank is, calibration can reverse the scores.
            folds = StratifiedKFold(self.calibration_folds, shuffle=True, random_state=seed)
            model = CalibratedClassifierCV(model, method="sigmoid", cv=folds)
        encoder = "passthrough" if self.by_name else encoder_for(inputs)
        try:
            return make_pipeline(encoder, model).fit(inputs, labels)
        except ValueError as error:
            raise AlphaFairError(
                f"The black box could not be trained: {first_line(error)}"
            ) from error


def model_inputs(features: pd.DataFrame, groups: Ints | None, n_groups: int) -> pd.DataFrame:
    """The features and any group, under names that cannot clash."""
    inputs = features.set_axis([f"x{i}" for i in range(features.shape[1])], axis="columns")
    for name in inputs.select_dtypes("datetime").columns:
        inputs[name] = pd.DatetimeIndex(inputs[name]).to_julian_date()  # days, evenly spaced
    if groups is None:
        return inputs
    # Two groups are one column, as in the authors' code: a forest would draw two twice as often.
    return inputs.assign(group=groups if n_groups <= 2 else pd.Categorical(groups))


def encoder_for(inputs: pd.DataFrame) -> Any:
    """An unfitted map from ``model_inputs`` to a dense matrix with nothing missing."""
    from sklearn.compose import ColumnTransformer
    from sklearn.impute import SimpleImputer
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder, StandardScaler

    numeric = [name for name in inputs if pd.api.types.is_numeric_dtype(inputs[name])]
    numbers = make_pipeline(
        SimpleImputer(strategy="median", add_indicator=True, keep_empty_features=True),
        StandardScaler(),
    )
    indicators = OneHotEncoder(
        handle_unknown="ignore", max_categories=MAX_INDICATORS, sparse_output=False
    )
    return ColumnTransformer([("numeric", numbers, numeric)], remainder=indicators)
