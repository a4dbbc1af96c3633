"""Scores, labels and weights, and the rows in which one of those or a group is blank."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from alphafair.arrays import Bools, Floats
from alphafair.data.spelling import NO_VALUE, key_of, label_of
from alphafair.data.values import read_numbers
from alphafair.errors import AlphaFairError, listing
from alphafair.files.table import Cells, Chunk, matches

# The pairs of labels that need no word on which is positive. True and false count as 1 and 0.
_LABEL_PAIRS = ({"0", "1"}, {"-1", "1"}, {"no", "yes"}, {"n", "y"}, {"f", "t"})
_POSITIVE_LABELS = {"1", "yes", "y", "t"}


def read_raw_scores(column: Cells, score_range: tuple[float, float]) -> Floats:
    """Read scores on their own scale. On one that goes past 1, "25%" is 25 rather than 0.25."""
    return read_numbers(column, percent_as_fraction=score_range[1] <= 1)


def read_scores(column: Cells, score_range: tuple[float, float] | None) -> Floats:
    """Read scores as probabilities, mapping ``score_range`` linearly onto [0, 1]."""
    low, high = score_range or (0.0, 1.0)
    scores = read_raw_scores(column, (low, high))
    outside = (scores < low) | (scores > high)
    if outside.any():
        seen = f"The scores run from {np.nanmin(scores):g} to {np.nanmax(scores):g}."
        example = "0,1" if np.nanmin(scores) >= 0 and np.nanmax(scores) <= 1 else "0,100"
        column.refuse(
            outside,
            f"outside {low:g} to {high:g}",
            f"{seen} Correct such cells, or give the scale, as in --score-range {example}.",
        )
    return scores if score_range is None else (scores - low) / (high - low)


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


def _label_key(text: str) -> str:
    try:
        return f"{float(text.replace(',', '.').replace('−', '-')) + 0.0:.17g}"
    except ValueError:
        return key_of(label_of(text))


class Blanks:
    """Count the rows that lack a required value, over any number of chunks."""

    def __init__(self) -> None:
        self.count = 0
        self.columns: dict[str, None] = {}
        self._first = ""

    def find(self, rows: Chunk, masks: Mapping[str, Bools]) -> Bools:
        """Count the rows that are blank in any column, given each column's blank rows."""
        blank: Bools = np.logical_or.reduce(list(masks.values()))
        if blank.any() and not self.count:
            first = int(blank.argmax())
            name = next(name for name, mask in masks.items() if mask[first])
            cell = rows[name].text[first].as_py().strip()
            written = f" ({listing([cell])})" if cell else ""
            self._first = f"Column {name!r} is blank{written} in {rows.place(first)}"
        self.count += int(blank.sum())
        self.columns.update(dict.fromkeys(name for name, mask in masks.items() if mask.any()))
        return blank

    def summary(self) -> str:
        rows = "1 row" if self.count == 1 else f"{self.count:,} rows"
        return f"{rows} with a blank in {listing(self.columns)}"

    def refuse(self, fix: str) -> None:
        """Raise if any row was blank."""
        if self.count:
            raise AlphaFairError(f"{self._first}; in all, {self.summary()}.\n{fix}")
