"""What Python callers pass, checked once and turned into frames and arrays."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import issparse

from alphafair.arrays import Bools, Floats
from alphafair.data.features import Feature, require_few_features
from alphafair.data.grouping import Attribute, GroupColumn, Grouping, find_groups, parse_group
from alphafair.data.scores import check_scale
from alphafair.data.spelling import describe_rows, require_columns
from alphafair.data.values import numbers_of, read_feature, read_group, read_labels, read_weights
from alphafair.errors import AlphaFairError, listing, warn
from alphafair.files.opening import cells_of
from alphafair.files.table import CellError

UNNAMED_GROUP = "sensitive_feature_"

ColumnChoice = str | int | Sequence[str | int] | None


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
    if n_rows not in (None, len(frame)):
        raise AlphaFairError(f"{name} has {len(frame):,} rows, but there are {n_rows:,} scores.")
    names = [f"{prefix}{c}" if isinstance(c, int | np.integer) else str(c) for c in frame.columns]
    if len(set(names)) < len(names):
        twice = {column for column in names if names.count(column) > 1}
        raise AlphaFairError(f"{name} has two columns named {listing(twice)}. Rename one.")
    if any(dtype.kind == "c" for dtype in frame.dtypes):
        raise AlphaFairError(f"Complex data not supported in {name}.")
    return frame.set_axis(names, axis=1).infer_objects()


def _is_records(table: Any) -> bool:
    return isinstance(table, list) and bool(table) and isinstance(table[0], dict)


def has_names(table: Any) -> bool:
    """Whether the caller named the columns, which ``as_frame`` otherwise does."""
    names = table if isinstance(table, dict) else getattr(table, "column_names", None)
    if names is None:
        names = getattr(table, "columns", [getattr(table, "name", None)])
    return _is_records(table) or any(isinstance(name, str) for name in names)


def typed_features(frame: pd.DataFrame, categorical: ColumnChoice) -> pd.DataFrame:
    """Read the columns of text as a file's are read. Columns of numbers are left as they are."""
    codes = named_columns(frame, categorical)
    require_columns(frame, codes)
    typed = {name: frame[name].astype("category") for name in codes}
    for name, kind in frame.dtypes.items():
        if name not in typed and kind.kind in "Om" and kind != "category" and len(frame):
            cells = cells_of(frame[str(name)])
            try:
                typed[str(name)] = pd.Series(read_feature(cells), frame.index)
            except CellError as error:  # a model may well take such a column as it is
                warn(f"{error.args[0]} It is read as categories.")
    frame = frame.copy(deep=False)
    for name, values in typed.items():
        frame[name] = values
    return frame


def with_blanks(
    frame: pd.DataFrame, features: Iterable[Feature], missing: tuple[str, ...]
) -> pd.DataFrame:
    """Read the features as a file's are read, so that the ``missing`` values become blanks."""
    frame = frame.copy(deep=False)
    for feature in features:
        frame[feature.name] = feature.read(cells_of(frame[feature.name], missing))
    return frame


def named_columns(frame: pd.DataFrame, columns: ColumnChoice) -> list[str]:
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


def _sensitive_frame(sensitive_features: Any, n_rows: int | None) -> pd.DataFrame:
    return as_frame(sensitive_features, n_rows, "sensitive_features", UNNAMED_GROUP)


def find_attributes(
    frame: pd.DataFrame, sensitive: ColumnChoice, each: ColumnChoice, sensitive_features: Any
) -> tuple[pd.DataFrame, tuple[Attribute, ...]]:
    """The frame that holds the groups; their intersection, and then each one taken on its own."""
    if sensitive_features is not None:
        if sensitive is not None:
            raise AlphaFairError("Give either sensitive or sensitive_features, not both.")
        frame = _sensitive_frame(sensitive_features, len(frame))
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
    frame = frame.copy(deep=False)
    for name in {column.name for each in wanted for column in each if not column.cuts}:
        if frame[name].dtype.kind == "O" and len(frame):
            frame[name] = read_group(cells_of(frame[name]), banded=False)
    return frame, tuple(find_groups(frame, each) for each in dict.fromkeys(wanted))


def as_scores(scores: Any, threshold: float) -> Floats:
    given = numbers_of(_column(scores, "scores", None))
    values = given.astype(np.float64, copy=False)
    if given.dtype == np.float32:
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


def as_ranged_scores(scores: Any, threshold: float, scale: tuple[float, float]) -> Floats:
    """Scores on the range that a wrapper remembers, mapped onto 0 to 1."""
    low, high = scale
    if scale == (0, 1):
        return as_scores(scores, threshold)
    values = numbers_of(_column(scores, "scores", None)).astype(np.float64)
    _refuse_blanks("scores", np.isnan(values))
    if not len(values) or (0 <= values.min() < low and values.max() <= 1 <= low):
        return values  # mapped already, since they cannot be on the range
    if values.min() < low or values.max() > high:
        raise AlphaFairError(
            f"This repair takes scores from {low:g} to {high:g}, as at fitting, but these run "
            f"from {values.min():g} to {values.max():g}."
        )
    mapped = (values - low) / (high - low)
    check_scale(scale, False, mapped.max(), len(mapped), "Give them on that range.")
    return mapped


def as_weights(sample_weight: Any, n_rows: int) -> Floats | None:
    if sample_weight is None:
        return None
    numbers = numbers_of(_column(sample_weight, "sample_weight", n_rows))
    weights = read_weights(cells_of(pd.Series(numbers, dtype=np.float64, name="sample_weight")))
    _refuse_blanks("sample_weight", np.isnan(weights))
    return weights


def as_labels(y: Any, n_rows: int, positive: object = None) -> Bools:
    labels = read_labels(cells_of(_column(y, "y", n_rows)), positive)
    _refuse_blanks("y", np.isnan(labels))
    if labels.min() == labels.max():
        raise AlphaFairError("y must hold two classes, but has one class.")
    return np.equal(labels, 1)


def _column(values: Any, name: str, n_rows: int | None) -> "pd.Series[Any]":
    if (
        isinstance(values, np.ndarray)
        and values.dtype.kind in "biuf"
        and values.shape == (n_rows or values.size,)
    ):
        return pd.Series(values, name=name, copy=False)
    frame = as_frame(values, n_rows, name)
    if frame.shape[1] != 1:
        hint = " From predict_proba, take [:, 1]." if name == "scores" else ""
        raise AlphaFairError(f"{name} must have shape (n,), not {frame.shape}.{hint}")
    return frame.iloc[:, 0].rename(name)


def _refuse_blanks(name: str, blank: Bools) -> None:
    if blank.any():
        raise AlphaFairError(f"A value of {name} is missing in {describe_rows(blank)}.")


@dataclass(frozen=True)
class Layout:
    """How ``fit`` was called. The default is for a wrapper from a file, which knows only names."""

    columns: tuple[str, ...] | None = None
    named: bool = True
    separate_groups: tuple[str, ...] = ()  # the columns of sensitive_features, if it was given

    def features(self, X: Any, n_rows: int) -> pd.DataFrame:
        frame = as_frame(X, n_rows)
        if X is None or not self.columns or (self.named and has_names(X)):
            return frame
        return _by_position(frame, self.columns, "X")

    def sensitive(self, features: pd.DataFrame, given: Any, grouping: Grouping) -> pd.DataFrame:
        """The frame that holds the group columns."""
        names = tuple(column.name for column in grouping.columns)
        if given is None:
            # Groups given apart may be derived from X's column of that name, and differ from it.
            if self.separate_groups or not set(names) <= set(features.columns):
                in_x = "" if self.separate_groups else f", or an X with {', '.join(names)}"
                raise AlphaFairError(
                    f"The tree needs each row's group: pass sensitive_features={in_x}."
                )
            return features
        frame = _sensitive_frame(given, len(features))
        if has_names(given) and not all(name.startswith(UNNAMED_GROUP) for name in names):
            return frame
        return _by_position(frame, self.separate_groups or names, "sensitive_features")


def _by_position(frame: pd.DataFrame, fitted: tuple[str, ...], name: str) -> pd.DataFrame:
    if frame.shape[1] != len(fitted):
        raise AlphaFairError(
            f"{name} has {frame.shape[1]} columns, but the tree was fitted on {len(fitted)}."
        )
    return frame.set_axis(list(fitted), axis=1)
