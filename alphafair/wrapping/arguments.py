"""What Python callers pass, checked once and turned into frames and arrays."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import issparse

from alphafair.arrays import Array, Bools, Floats
from alphafair.core.sample import MISSING
from alphafair.errors import AlphaFairError, listing
from alphafair.labels import LABEL_PAIRS, POSITIVE_LABELS
from alphafair.wrapping.features import require_few_features
from alphafair.wrapping.grouping import GroupColumn, parse_group
from alphafair.wrapping.values import describe_rows, find_labels, label_of, require_columns

Columns = str | int | Sequence[str | int] | None


def as_frame(table: Any, n_rows: int, name: str = "X", prefix: str = "x") -> pd.DataFrame:
    """A frame over the caller's data, with no copy. Unnamed columns become x0, x1, ..."""
    if table is None:
        return pd.DataFrame(index=pd.RangeIndex(n_rows))
    if issparse(table):
        require_few_features(table.shape[-1])
        table = table.toarray()
    if isinstance(table, pd.DataFrame | pd.Series | pd.Categorical | dict):
        frame = pd.DataFrame(table)
    elif hasattr(table, "to_pandas"):  # polars and pyarrow
        frame = pd.DataFrame(table.to_pandas())
    else:
        # As objects, or one word in a list would turn its numbers into text.
        array = np.asarray(table, dtype=object if isinstance(table, list | tuple) else None)
        if array.ndim not in (1, 2):
            raise AlphaFairError(f"{name} must be a table, not of shape {array.shape}.")
        frame = pd.DataFrame(array, copy=False)
    _require_length(name, len(frame), n_rows)
    names = [f"{prefix}{c}" if isinstance(c, int | np.integer) else str(c) for c in frame.columns]
    if len(set(names)) < len(names):
        twice = {column for column in names if names.count(column) > 1}
        raise AlphaFairError(f"{name} has two columns named {listing(twice)}. Rename one.")
    if any(dtype.kind == "c" for dtype in frame.dtypes):
        raise AlphaFairError(f"Complex data not supported in {name}.")
    frame = frame.set_axis(names, axis=1).infer_objects()
    for column, values in frame.items():
        # Parquet's dates arrive as objects, which would pass for categories.
        if values.dtype == object and pd.api.types.infer_dtype(values) == "date":
            frame[column] = pd.to_datetime(values)
    return frame


def named_columns(frame: pd.DataFrame, columns: Columns) -> list[str]:
    """Names from a name, a position, or a list of either."""
    if columns is None:
        return []
    wanted = [columns] if isinstance(columns, str | int | np.integer) else list(columns)
    for column in wanted:
        if not isinstance(column, str) and not -frame.shape[1] <= column < frame.shape[1]:
            raise AlphaFairError(f"X has {frame.shape[1]} feature(s), so no column {column}.")
    return [column if isinstance(column, str) else frame.columns[column] for column in wanted]


def sensitive_frame(sensitive_features: Any, n_rows: int) -> pd.DataFrame:
    return as_frame(sensitive_features, n_rows, "sensitive_features", "sensitive_feature_")


def find_sensitive(
    frame: pd.DataFrame, sensitive: Columns, sensitive_features: Any
) -> tuple[pd.DataFrame, list[GroupColumn]]:
    """The frame that holds the groups, and its group columns."""
    if sensitive_features is None:
        columns = [parse_group(name, frame.columns) for name in named_columns(frame, sensitive)]
        require_columns(frame, [column.name for column in columns])
        return frame, columns
    if sensitive is not None:
        raise AlphaFairError("Give either sensitive or sensitive_features, not both.")
    given = sensitive_frame(sensitive_features, len(frame))
    return given, [GroupColumn(name) for name in given.columns]


def as_scores(scores: Any, n_rows: int | None = None) -> Floats:
    values = _vector(scores, "scores", n_rows)
    # Written so that NaN fails too.
    if len(values) and not (values.min() >= 0 and values.max() <= 1):
        _refuse_blanks("scores", np.isnan(values))
        raise AlphaFairError(
            f"Scores must lie in [0, 1], but run from {values.min():g} to {values.max():g}. "
            "Rescale them, as --score-range does for the commands."
        )
    return values


def as_weights(sample_weight: Any, n_rows: int) -> Floats | None:
    if sample_weight is None:
        return None
    weights = _vector(sample_weight, "sample_weight", n_rows)
    _refuse_blanks("sample_weight", np.isnan(weights))
    if (faulty := (weights < 0) | np.isinf(weights)).any():
        raise AlphaFairError(f"sample_weight is negative or infinite in {describe_rows(faulty)}.")
    if not weights.any():
        raise AlphaFairError("Every weight in sample_weight is zero, so no row counts.")
    return weights


def as_labels(y: Any, n_rows: int, positive: object = None) -> Bools:
    frame = as_frame(y, n_rows, "y")
    if frame.shape[1] != 1:
        raise AlphaFairError(f"y must be one column of labels, not {frame.shape[1]}.")
    labels, codes = find_labels(frame.iloc[:, 0])
    _refuse_blanks("y", codes == MISSING)
    keys = [label.casefold() for label in labels]
    if len(keys) != 2:
        raise AlphaFairError(f"y must hold two classes, but has {len(keys):,}: {listing(labels)}.")
    wanted = POSITIVE_LABELS if positive is None else {str(label_of(positive)).casefold()}
    if not wanted & set(keys) or (positive is None and set(keys) not in LABEL_PAIRS):
        raise AlphaFairError(
            f"The labels are {listing(labels)}. Name the one that a high score predicts "
            "with positive=."
        )
    return np.equal(codes, int(keys[1] in wanted))


def _vector(values: Any, name: str, n_rows: int | None) -> Floats:
    try:
        vector: Array = np.asarray(values, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise AlphaFairError(f"{name} must all be numbers: {error}.") from error
    if vector.ndim != 1:
        hint = " From predict_proba, take [:, 1]." * (name == "scores")
        raise AlphaFairError(f"{name} must have shape (n,), not {vector.shape}.{hint}")
    if n_rows is not None:
        _require_length(name, len(vector), n_rows)
    return vector


def _require_length(name: str, length: int, n_rows: int) -> None:
    if length != n_rows:
        raise AlphaFairError(f"{name} has {length:,} rows, but there are {n_rows:,} scores.")


def _refuse_blanks(name: str, blank: Bools) -> None:
    if blank.any():
        raise AlphaFairError(f"A value of {name} is missing in {describe_rows(blank)}.")
