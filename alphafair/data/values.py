"""What a column's cells mean as a feature or a group: numbers, dates or categories."""

from collections.abc import Collection, Iterable

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from alphafair.arrays import Array, Floats
from alphafair.data.dates import parse_dates
from alphafair.data.numbers import NO_VALUE, SPREADSHEET_ERROR, file_mark, parse_numbers
from alphafair.errors import listing, warn
from alphafair.files.table import Chunk, Column, matches

# Up to this share of text among numbers is taken for a slip. Beyond it, the numbers are codes.
_MOST_STRAY_SHARE = 0.1
_NO_CATEGORY = rf"^(|\?|NaN|nan|<NA>|{SPREADSHEET_ERROR})$"

Values = Array | pd.Categorical


def read_numbers(column: Column, *, percent_as_fraction: bool = True) -> Floats:
    """Read a column that has to be numeric. A missing cell is NaN."""
    numbers = parse_numbers(column, percent_as_fraction=percent_as_fraction)
    if numbers.stray.any():
        column.refuse(
            numbers.stray, "which is not a number", "Correct the cell, or leave it blank."
        )
    return numbers.values


def read_dates(column: Column) -> Array:
    """Read a column that has to hold dates. A missing cell is NaT."""
    dates = parse_dates(column)
    if dates.stray.any():
        column.refuse(
            dates.stray, "which is not a date", "Write it as 2024-01-31, or leave it blank."
        )
    return dates.values.astype("datetime64[s]")


def read_categories(column: Column) -> pd.Categorical:
    """Read a column as names, of which a blank, ? and a spreadsheet's error are missing."""
    text, codes = column.distinct
    text = pc.utf8_normalize(text, "NFC")
    comma_decimal = r"^(-?\d+),(\d+)$"
    if matches(text, comma_decimal).any() and file_mark(column.table) == "comma":
        text = pc.replace_substring_regex(text, comma_decimal, r"\1.\2")
    named = pc.if_else(matches(text, _NO_CATEGORY), None, text)
    return pd.Categorical(named.to_pandas()).take(codes)


def read_features(
    rows: Chunk, names: Iterable[str], categorical: Collection[str] = ()
) -> dict[str, Values]:
    """Read columns as what they hold."""
    declared = set(rows.table.locate(categorical).values())
    features: dict[str, Values] = {}
    for name in names:
        column = rows[name]
        if column.position in declared or pa.types.is_dictionary(column.cells.type):
            features[name] = read_categories(column)
        elif (numbers := _if_mostly(column, "number")) is not None:
            features[name] = numbers
        elif (seconds := _if_mostly(column, "date")) is not None:
            features[name] = seconds.astype("datetime64[s]")
        else:
            features[name] = read_categories(column)
    return features


def _if_mostly(column: Column, kind: str) -> Floats | None:
    parsed = parse_numbers(column) if kind == "number" else parse_dates(column)
    stray, good = int(parsed.stray.sum()), int(np.sum(~np.isnan(parsed.values)))
    if not stray:
        return parsed.values
    if good > stray:
        option = column.table.options.prefix + "categorical"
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


def read_group(column: Column, *, banded: bool) -> Values:
    """Read a sensitive column: as numbers if it is to be cut into bands, or else as names."""
    if banded:
        return read_numbers(column)
    names = read_categories(column)
    text = pa.array(names.categories, pa.string())
    # Among numeric codes, R's NA is a blank rather than one more group.
    blank = matches(text, NO_VALUE)
    head = Column(column.table.head, column.position).text
    if blank.any() and matches(head, r"^\s*-?\d+\s*$").any():
        return names.remove_categories(names.categories[blank])
    return names


def read_periods(column: Column) -> pd.Categorical:
    """Read dates as their months, such as 2024-01, and anything else as names."""
    dates = parse_dates(column)
    if dates.stray.any():
        return read_categories(column)
    codes, seconds = pd.factorize(dates.values)
    months = seconds.astype("datetime64[s]").astype("datetime64[M]").astype(str)
    return pd.Categorical(months).take(codes, allow_fill=True)
