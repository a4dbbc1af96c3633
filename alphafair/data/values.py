"""What a column's cells mean as a feature or a group: numbers, dates or categories."""

from collections.abc import Collection, Iterable
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from alphafair.arrays import Array, Floats
from alphafair.data.dates import date_numbers, parse_dates
from alphafair.data.numbers import file_mark, parse_numbers
from alphafair.data.spelling import BLANK, NO_VALUE, declared_blank, key_of, label_of
from alphafair.errors import listing, warn
from alphafair.files.opening import cells_of
from alphafair.files.table import Cells, Chunk
from alphafair.files.text import matches

# Up to this share of text among numbers is taken for a slip. Beyond it, the numbers are codes.
_MOST_STRAY_SHARE = 0.1

Values = Array | pd.Categorical


def read_numbers(column: Cells, *, percent_as_fraction: bool = True) -> Floats:
    """Read a column that has to be numeric. True is 1, and a missing cell is NaN."""
    numbers = parse_numbers(column, percent_as_fraction=percent_as_fraction)
    if not numbers.stray.any():
        return numbers.values
    text, codes = column.distinct
    truth = matches(text, "(?i)^(true|false)$")[codes]
    if (stray := numbers.stray & ~truth).any():
        column.refuse(stray, "which is not a number", "Correct the cell, or leave it blank.")
    return np.where(truth, matches(text, "(?i)^true$")[codes], numbers.values)


def holds_numbers(column: "pd.Series[Any]") -> bool:
    """Whether a frame's column is ordered by its type: numbers, or dates."""
    return column.dtype.kind in "iufM"


def numbers_of(column: "pd.Series[Any]") -> Array:
    """A frame's column as numbers, with NaN for missing. A plain numeric one is not copied."""
    if column.empty:
        return np.zeros(0)
    if column.dtype.kind == "M":
        return date_numbers(column)
    if isinstance(column.dtype, np.dtype) and holds_numbers(column):
        return column.to_numpy()
    if holds_numbers(column):
        return column.to_numpy(dtype=np.float64, na_value=np.nan)
    return read_numbers(cells_of(column))


def read_dates(column: Cells, fitted: tuple[float, float] | None = None) -> Array:
    """Read a column that has to hold dates. A missing cell is NaT."""
    dates = parse_dates(column, fitted)
    if dates.stray.any():
        column.refuse(
            dates.stray, "which is not a date", "Write it as 2024-01-31, or leave it blank."
        )
    return dates.values.astype("datetime64[s]")


def read_categories(column: Cells) -> pd.Categorical:
    """Read a column as names, of which a blank, ? and a spreadsheet's error are missing."""
    text, codes = column.distinct
    blank = matches(text, BLANK) | declared_blank(column, text)
    comma_decimal = r"^(-?\d+),(\d+)$"
    if matches(text, comma_decimal).any() and file_mark(column.table) == "comma":
        text = pc.replace_substring_regex(text, comma_decimal, r"\1.\2")
    named = pc.if_else(blank, None, text)
    _warn_of_merged_codes(column, named.drop_null())
    return pd.Categorical(named.to_pandas().str.normalize("NFC")).take(codes)


def _warn_of_merged_codes(column: Cells, text: Any) -> None:
    """Codes match as numbers, since 1 often comes back as 1.0. Yet 038 and 38 may be two codes."""
    if not matches(text, r"^(0\d+|\d+\.\d*[1-9]0+)$").any():
        return
    spellings: dict[str, set[str]] = {}
    for code in text.filter(matches(text, r"^\d+(\.\d*[1-9]\d*)?$")).to_pylist():
        spellings.setdefault(label_of(code), set()).add(code)
    if merged := sorted(" = ".join(sorted(same)) for same in spellings.values() if len(same) > 1):
        warn(
            f"In column {column.name!r}, codes that are the same number count as one: "
            f"{listing(merged)}. To keep them apart, put a letter before each."
        )


def read_feature(column: Cells) -> Values:
    """Read a column as what it holds: numbers, dates or else categories."""
    if not pa.types.is_dictionary(column.array.type):
        if (numbers := _if_mostly(column, "number")) is not None:
            return numbers
        if (seconds := _if_mostly(column, "date")) is not None:
            return seconds.astype("datetime64[s]")
    return read_categories(column)


def read_features(
    rows: Chunk, names: Iterable[str], categorical: Collection[str] = ()
) -> dict[str, Values]:
    """Read columns as what they hold, except that the ``categorical`` ones hold codes."""
    codes = set(rows.table.locate(categorical).values())
    columns = {name: rows[name] for name in names}
    return {
        name: read_categories(column) if column.position in codes else read_feature(column)
        for name, column in columns.items()
    }


def _if_mostly(column: Cells, kind: str) -> Floats | None:
    parsed = parse_numbers(column) if kind == "number" else parse_dates(column)
    stray, good = int(parsed.stray.sum()), int(np.sum(~np.isnan(parsed.values)))
    if not stray:
        return parsed.values
    if good > stray:
        option = column.table.options.spelling + "categorical"
        if stray <= max(1, _MOST_STRAY_SHARE * (good + stray)):
            column.refuse(
                parsed.stray,
                f"among {kind}s",
                f"Correct the cell or leave it blank. For codes, name the column in {option}.",
            )
        texts = pc.unique(column.text.filter(parsed.stray))[:3].to_pylist()
        warn(
            f"Column {column.name!r} is read as categories: it mixes {kind}s with {stray:,} cells "
            f"such as {listing(texts)}. Blank those if they mean that the value is missing."
        )
    return None


def read_group(column: Cells, *, banded: bool, known: Collection[str] = ()) -> Values:
    """Read a sensitive column: as numbers if it is to be cut into bands, or else as names.

    Where all the groups are numeric codes, a word such as NA is a blank, unless it is among the
    groups that a wrapper has ``known``.
    """
    if banded:
        return read_numbers(column)
    names = read_categories(column)
    text = pa.array(names.categories, pa.string())
    words, keys = matches(text, NO_VALUE), set(map(key_of, known))
    if words.any() and not words.all() and matches(text, r"^-?\d+(\.\d*)?$")[~words].all():
        return names.remove_categories(
            [w for w in names.categories[words] if key_of(w) not in keys]
        )
    return names
