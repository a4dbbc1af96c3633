"""One spelling for the values of a group or a category, however they arrive.

The code 1 may be 1, 1.0 or " 1", and "F" may be "f". A *label* is a value as it is shown;
labels with the same *key* are the same value.
"""

import re
import unicodedata
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from alphafair.arrays import Array, Ints
from alphafair.core.sample import MISSING, UNSEEN
from alphafair.data.date_numbers import date_numbers
from alphafair.errors import AlphaFairError, listing

_DECIMAL = re.compile(r"([+-]?)([0-9]+)(?:\.([0-9]*))?")
_TRUTH_VALUES = {"false": "0", "true": "1"}
_MISSING_LABELS = ("", "?")
# Only among numbers: as a category, NA may be Namibia.
MISSING_NUMBERS = (*_MISSING_LABELS, "na", "n/a", "#n/a", "nan", "null", "none")


def label_of(value: object) -> str | None:
    """A value's label, or None if it is missing."""
    if isinstance(value, float | np.floating):
        value = np.format_float_positional(value) if np.isfinite(value) else value
    text = " ".join(unicodedata.normalize("NFC", str(value)).split())
    if text in _MISSING_LABELS:
        return None
    if number := _DECIMAL.fullmatch(text):
        sign, whole, fraction = number.groups("")
        digits = f"{whole.lstrip('0') or 0}.{fraction.rstrip('0')}".removesuffix(".")
        return f"-{digits}" if sign == "-" and digits != "0" else digits
    return text


def key_of(label: str) -> str:
    """Letter case makes no difference, and True is 1."""
    folded = label.casefold()
    return _TRUTH_VALUES.get(folded, folded)


def is_number(label: str) -> bool:
    return _DECIMAL.fullmatch(label) is not None


def factorize(column: "pd.Series[Any]") -> tuple[Ints, list[str | None]]:
    """Each row's position in a list of labels. Position −1, the last label, is None."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        positions, values = column.array.codes, column.dtype.categories
    else:
        try:
            positions, values = pd.factorize(column)
        except TypeError as error:
            raise TypeError(
                f"Column {column.name!r}: every argument must be a string or a number ({error})."
            ) from error
    # Through numpy, which keeps a float32's short spelling.
    return positions, [*map(label_of, values.to_numpy()), None]


def find_labels(column: "pd.Series[Any]") -> tuple[tuple[str, ...], Ints]:
    """The column's sorted labels, each in its commonest spelling, and the rows' codes."""
    positions, labels = factorize(column)
    counts = np.roll(np.bincount(positions.astype(np.intp) + 1, minlength=len(labels)), -1)
    spellings: dict[str, dict[str, int]] = {}
    for label, count in zip(labels, counts.tolist(), strict=True):
        if label is not None and count:
            seen = spellings.setdefault(key_of(label), {})
            seen[label] = seen.get(label, 0) + count
    chosen = [max(sorted(seen), key=seen.__getitem__) for seen in spellings.values()]
    known = tuple(sorted(chosen, key=_natural_order))
    return known, _codes(positions, labels, known)


def match_labels(column: "pd.Series[Any]", known: Sequence[str]) -> Ints:
    """Each row's index in ``known``, or MISSING, or UNSEEN."""
    return _codes(*factorize(column), known)


def _codes(positions: Ints, labels: Sequence[str | None], known: Sequence[str]) -> Ints:
    index = {key_of(label): code for code, label in enumerate(known)}
    codes = [MISSING if label is None else index.get(key_of(label), UNSEEN) for label in labels]
    return np.array(codes, dtype=np.min_scalar_type(-len(known) - 2))[positions]


def _natural_order(label: str) -> tuple[bool, float, str]:
    return (False, float(label), label) if is_number(label) else (True, 0.0, label.casefold())


def holds_numbers(column: "pd.Series[Any]") -> bool:
    """Whether the column is ordered: numbers, or dates."""
    return column.dtype.kind in "iufM"


def numbers_of(column: "pd.Series[Any]") -> Array:
    """The column as numbers, with NaN for missing. A plain numeric column is not copied."""
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "iuf":
        return column.to_numpy()
    if column.dtype.kind == "M":
        return date_numbers(column)
    if holds_numbers(column):
        return column.to_numpy(dtype=np.float64, na_value=np.nan)
    positions, labels = factorize(column)
    numbers, wrong = np.full(len(labels), np.nan), []
    for position, label in enumerate(labels):
        if label is not None and label.casefold() not in MISSING_NUMBERS:
            try:
                numbers[position] = float(key_of(label))
            except ValueError:
                wrong += [label] if (positions == position).any() else []
        if len(wrong) > 3:
            break
    if wrong:
        raise AlphaFairError(
            f"Column {column.name!r} must hold numbers, but has {listing(wrong[:3])}. "
            "Correct such cells, or leave them blank."
        )
    return numbers[positions]


def require_columns(frame: pd.DataFrame, names: Sequence[str]) -> None:
    absent = [name for name in dict.fromkeys(names) if name not in frame.columns]
    if absent:
        raise AlphaFairError(
            f"Missing columns: {listing(absent, most=len(absent))}. "
            f"The data has {listing(frame.columns, most=20) or 'none'}."
        )


def describe_rows(faulty: Array) -> str:
    """How many rows a mask marks and where the first is, counting from 1."""
    count = int(np.count_nonzero(faulty))
    first = f"row {int(np.argmax(faulty)) + 1:,}"
    return first if count == 1 else f"{count:,} rows, first in {first}"
