"""What a column's cells mean as a feature, a group, a label, a weight, an ID or a period."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from alphafair.arrays import Array, Bools, Floats
from alphafair.data.notation import date_numbers, file_mark, parse_dates, parse_numbers
from alphafair.data.spelling import BLANK, NO_VALUE, declared_blank, key_of, label_of
from alphafair.errors import AlphaFairError, listing, warn
from alphafair.files.opening import cells_of
from alphafair.files.table import Cells, Chunk, matches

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


# The pairs of labels that need no word on which is positive. True and false count as 1 and 0.
_LABEL_PAIRS = ({"0", "1"}, {"-1", "1"}, {"no", "yes"}, {"n", "y"}, {"f", "t"})
_POSITIVE_LABELS = {"1", "yes", "y", "t"}


def read_weights(column: Cells) -> Floats:
    weights = read_numbers(column)
    if (faulty := (weights < 0) | np.isinf(weights)).any():
        column.refuse(faulty, "which cannot be a weight", "Weights are finite and not negative.")
    if np.nansum(weights) == 0 and not np.isnan(weights).all():
        raise AlphaFairError(f"Every weight in column {column.name!r} is zero, so no row counts.")
    return weights


def read_labels(column: Cells, positive: object = None, role: str = "label") -> Floats:
    """Read labels as 1 for the positive value, 0 for the other, and NaN where blank."""
    text, codes = column.distinct
    wanted = None if positive is None else _label_key(str(positive))
    spellings = text.to_pylist()
    keys = np.array([_label_key(spelling) for spelling in spellings], dtype=object)
    # "None" is a fair name for an outcome, so words are only blank beside two other values.
    blank = matches(text, NO_VALUE)
    if wanted is not None and len(set(keys[~blank])) < 2:
        blank &= (keys != "none") & (keys != wanted)
    # Nor does --missing=-1, meant for the scores, take away one of the labels -1 and 1.
    if set(keys[~blank]) != {"-1", "1"}:
        blank |= declared_blank(column, text)
    values = dict(zip(keys[~blank], np.array(spellings, dtype=object)[~blank], strict=True))
    if role == "decision" and any(set(values) <= pair for pair in _LABEL_PAIRS):
        wanted = None
    shown = listing(sorted(values.values()))
    if len(values) > 2:
        counts = pd.Series(np.bincount(codes)[~blank]).groupby(keys[~blank]).sum()
        odd = ~blank & ~pd.Series(keys).isin(counts.nlargest(2).index).to_numpy()
        column.refuse(
            odd[codes],
            f"so it has {len(values):,} values: {shown}",
            f"A {role} has two. Correct the others, or name another column.",
        )
    option = column.table.options.hint("positive", "VALUE")
    if wanted is None and not any(set(values) <= pair for pair in _LABEL_PAIRS):
        raise AlphaFairError(
            f"The {role}s in column {column.name!r} are {shown}. "
            f"Name the one that a high score predicts with {option}."
        )
    if wanted is not None and values and wanted not in values:
        raise AlphaFairError(
            f"No {role} in column {column.name!r} is {str(positive)!r}: they are {shown}. "
            f"Name one of those with {option}."
        )
    positives = _POSITIVE_LABELS if wanted is None else {wanted}
    labels: Floats = np.where(blank, np.nan, [key in positives for key in keys])[codes]
    return labels


def label_spellings(column: Cells, labels: Floats) -> tuple[str, str]:
    """How the negative and the positive label are first written, or "" for one that is absent."""
    text, codes = column.distinct
    negative, positive = (
        label_of(text[codes[rows.argmax()]].as_py()) if rows.any() else ""
        for rows in (labels == 0, labels == 1)
    )
    return negative, positive


def _label_key(text: str) -> str:
    try:
        return f"{float(text.replace(',', '.').replace('−', '-')) + 0.0:.17g}"
    except ValueError:
        return key_of(label_of(text))


def read_ids(column: Cells) -> Floats:
    """Number the people, with NaN where blank. IDs match as written, so 007 is not 7."""
    text, codes = column.distinct
    numbers = pd.factorize(text.to_pandas(), sort=True)[0]
    return np.where(matches(text, BLANK) | declared_blank(column, text), np.nan, numbers)[codes]


def read_periods(column: Cells) -> pd.Categorical:
    """Read dates as their months, such as 2024-01, and anything else as names."""
    dates = parse_dates(column)
    if dates.stray.any():
        return read_categories(column)
    codes, seconds = pd.factorize(dates.values)
    months = seconds.astype("datetime64[s]").astype("datetime64[M]").astype(str)
    return pd.Categorical(months).take(codes, allow_fill=True)


class Blanks:
    """Count the rows that lack a required value, over any number of chunks."""

    def __init__(self) -> None:
        self.count = 0
        self.columns: dict[str, None] = {}
        self._first = self._remark = ""

    def find(self, rows: Chunk, masks: Mapping[str, Bools]) -> Bools:
        """Count the rows that are blank in any column, given each column's blank rows."""
        blank: Bools = np.logical_or.reduce(list(masks.values()))
        if blank.any() and not self.count:
            first = int(blank.argmax())
            name = next(name for name, mask in masks.items() if mask[first])
            cell = rows[name].text[first].as_py().strip()
            written = f" ({listing([cell])})" if cell else ""
            self._first = f"Column {name!r} is blank{written} in {rows.place(first)}"
            self._remark = rows[name].remark(first)
        self.count += int(blank.sum())
        self.columns.update(dict.fromkeys(name for name, mask in masks.items() if mask.any()))
        return blank

    def summary(self) -> str:
        rows = "1 row" if self.count == 1 else f"{self.count:,} rows"
        return f"{rows} with a blank in {listing(self.columns)}"

    def refuse(self, fix: str) -> None:
        """Raise if any row was blank."""
        if self.count:
            raise AlphaFairError(f"{self._first}; in all, {self.summary()}.\n{self._remark}{fix}")
