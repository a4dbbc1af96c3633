"""What Python callers pass, checked once and turned into frames and arrays."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import issparse

from alphafair.arrays import Array, Bools, Floats
from alphafair.core.sample import MISSING
from alphafair.data.features import require_few_features
from alphafair.data.grouping import GroupColumn, find_groups, parse_group
from alphafair.data.labels import LABEL_PAIRS, POSITIVE_LABELS
from alphafair.data.rows import Attribute
from alphafair.data.spelling import (
    describe_rows,
    find_labels,
    key_of,
    label_of,
    numbers_of,
    require_columns,
)
from alphafair.errors import AlphaFairError, listing

UNNAMED_GROUP = "sensitive_feature_"

Columns = str | int | Sequence[str | int] | None


def as_frame(table: Any, n_rows: int | None, name: str = "X", prefix: str = "x") -> pd.DataFrame:
    """A frame over the caller's data, with no copy. Unnamed columns become x0, x1, ..."""
    if table is None:
        return pd.DataFrame(index=pd.RangeIndex(n_rows or 0))
    if issparse(table):
        require_few_features(table.shape[-1])
        table = table.toarray()
    if isinstance(table, dict):  # as bare arrays, or pandas would align the rows by index
        frame = pd.DataFrame({key: getattr(each, "array", each) for key, each in table.items()})
    elif isinstance(table, pd.DataFrame | pd.Series | pd.Categorical) or _is_records(table):
        frame = pd.DataFrame(table)
    elif hasattr(table, "to_pandas"):  # polars and pyarrow
        frame = pd.DataFrame(table.to_pandas())
    else:
        # As objects, or one word in a list would turn its numbers into text.
        array = np.asarray(table, dtype=object if isinstance(table, list | tuple) else None)
        if array.ndim not in (1, 2):
            raise AlphaFairError(f"{name} must be a table, not of shape {array.shape}.")
        frame = pd.DataFrame(array, copy=False)
    if n_rows is not None:
        _require_length(name, len(frame), n_rows)
    names = [f"{prefix}{c}" if isinstance(c, int | np.integer) else str(c) for c in frame.columns]
    if len(set(names)) < len(names):
        twice = {column for column in names if names.count(column) > 1}
        raise AlphaFairError(f"{name} has two columns named {listing(twice)}. Rename one.")
    if any(dtype.kind == "c" for dtype in frame.dtypes):
        raise AlphaFairError(f"Complex data not supported in {name}.")
    frame = frame.set_axis(names, axis=1).infer_objects()
    for column, values in frame.items():
        # Each of these would pass for categories. Parquet's dates arrive as objects.
        if values.dtype == object and pd.api.types.infer_dtype(values) == "date":
            frame[column] = pd.to_datetime(values)
        elif isinstance(values.dtype, pd.PeriodDtype):
            frame[column] = pd.PeriodIndex(values).to_timestamp()
        elif values.dtype.kind == "m":
            frame[column] = pd.TimedeltaIndex(values) / pd.Timedelta(days=1)
    return frame


def _is_records(table: Any) -> bool:
    return isinstance(table, list) and bool(table) and isinstance(table[0], dict)


def has_names(table: Any) -> bool:
    """Whether the caller named the columns, which ``as_frame`` otherwise does."""
    names = table if isinstance(table, dict) else getattr(table, "column_names", None)
    if names is None:
        names = getattr(table, "columns", [getattr(table, "name", None)])
    return _is_records(table) or any(isinstance(name, str) for name in names)


def typed_features(frame: pd.DataFrame, categorical: Columns) -> pd.DataFrame:
    """As the commands read a file: a column of numbers is numeric, unless declared to be codes."""
    codes = named_columns(frame, categorical)
    require_columns(frame, codes)
    frame = frame.astype(dict.fromkeys(codes, "category"))
    for name, values in frame.items():
        if values.dtype == object or isinstance(values.dtype, pd.StringDtype):
            with suppress(AlphaFairError):
                numbers_of(values.iloc[:100])  # most text fails here, at no cost
                frame[name] = numbers_of(values)
    return frame


def named_columns(frame: pd.DataFrame, columns: Columns) -> list[str]:
    """Names from a name, a position, a list of either, or a mask."""
    if columns is None:
        return []
    wanted = [columns] if isinstance(columns, str | int | np.integer) else list(columns)
    if wanted and all(isinstance(column, bool | np.bool_) for column in wanted):
        wanted = [position for position, chosen in enumerate(wanted) if chosen]
    for column in wanted:
        if not isinstance(column, str) and not -frame.shape[1] <= column < frame.shape[1]:
            raise AlphaFairError(f"X has {frame.shape[1]} feature(s), so no column {column}.")
    return [column if isinstance(column, str) else frame.columns[column] for column in wanted]


def sensitive_frame(sensitive_features: Any, n_rows: int | None) -> pd.DataFrame:
    return as_frame(sensitive_features, n_rows, "sensitive_features", UNNAMED_GROUP)


def find_attributes(
    frame: pd.DataFrame, sensitive: Columns, each: Columns, sensitive_features: Any
) -> tuple[pd.DataFrame, tuple[Attribute, ...]]:
    """The frame that holds the groups; their intersection, and then each one taken on its own."""
    if sensitive_features is not None:
        if sensitive is not None:
            raise AlphaFairError("Give either sensitive or sensitive_features, not both.")
        frame = sensitive_frame(sensitive_features, len(frame))
    together, apart = (
        [parse_group(name, frame.columns) for name in named_columns(frame, columns)]
        for columns in (sensitive, each)
    )
    names = [column.name for column in apart]
    require_columns(frame, [*(column.name for column in together), *names])
    if sensitive_features is not None:
        together = [GroupColumn(name) for name in frame.columns if name not in names]
    wanted = [tuple(together)] if together or not apart else []
    wanted += [(column,) for column in apart]
    return frame, tuple(Attribute(*find_groups(frame, each)) for each in dict.fromkeys(wanted))


def as_scores(scores: Any, threshold: float) -> Floats:
    values = _vector(scores, "scores", None)
    if np.asarray(scores).dtype == np.float32:
        # Widened, a float32 0.3 would be above the threshold 0.3.
        values[values == np.float32(threshold)] = threshold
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
    keys = [key_of(label) for label in labels]
    if len(keys) != 2:
        raise AlphaFairError(f"y must hold two classes, but has {len(keys):,}: {listing(labels)}.")
    wanted = POSITIVE_LABELS if positive is None else {key_of(str(label_of(positive)))}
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
    if vector.ndim == 2 and vector.shape[1] == 1:
        vector = vector[:, 0]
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
