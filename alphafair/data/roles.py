"""Labels, weights, IDs and periods, and the rows in which one of those or a group is blank."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from alphafair.arrays import Bools, Floats
from alphafair.data.dates import parse_dates
from alphafair.data.spelling import BLANK, NO_VALUE, declared_blank, key_of, label_of
from alphafair.data.values import read_categories, read_numbers
from alphafair.errors import AlphaFairError, listing
from alphafair.files.table import Cells, Chunk
from alphafair.files.text import matches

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
