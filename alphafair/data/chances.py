"""Columns that hold each row's chance of being in each group, and the place behind them."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from alphafair.arrays import Bools, Floats
from alphafair.data.grouping import MAX_GROUPS, Attribute, GroupColumn, Grouping
from alphafair.data.spelling import NO_VALUE, declared_blank, key_of, label_of
from alphafair.data.values import read_numbers
from alphafair.errors import AlphaFairError, listing, warn
from alphafair.files import Cells, Chunk
from alphafair.files.arrow_text import matches
from alphafair.files.table import name_key

# The column of groups that have no column, and are named by their chances' columns.
UNNAMED = GroupColumn("")
_REST = "all others"
# The chances are percentages if more than this share of the rows have one above 1.
_ABOVE_ONE = 0.1
# How far rounding may take a row's total from 1: always, and at most.
_ROUNDING = 0.005, 0.25


def read_chances(rows: Chunk, names: Sequence[str], zeros_are_blank: bool) -> Floats:
    """Shape (n, groups), with NaN throughout a blank row. The other rows add up to 1.

    If the columns add up to less, there is one more group, for the rest.
    """
    if len(names) >= MAX_GROUPS:
        raise AlphaFairError(f"--probabilities takes at most {MAX_GROUPS - 1} columns.")
    columns = [rows[name] for name in names]
    chances = np.array([read_numbers(column) for column in columns])
    top = 100 if (chances > 1).any(axis=0).mean() > _ABOVE_ONE else 1
    for column, values in zip(columns, chances, strict=True):
        if (outside := (values < 0) | (values > top * (1 + 1e-6))).any():
            fix = "Correct the cell, or leave it blank. For true groups, use --group."
            column.refuse(outside, f"which is no chance from 0 to {top}", fix)
    chances /= top
    total, slack = np.nansum(chances, axis=0), _slack(chances)
    short = total < 1 - slack
    # Beside chances that add up to 1, an empty cell can only be 0.
    blank = np.isnan(chances).any(axis=0) & short
    short &= ~blank

    def refuse(faulty: Bools, fix: str) -> None:
        first = int(faulty.argmax())
        raise AlphaFairError(
            f"The chances in {listing(names)} add up to {top * total[first]:.4g}, not {top}, in "
            f"{rows.place(first)} (rows like it: {faulty.sum():,}).\n{fix}"
        )

    if (over := total > 1 + slack).any():
        refuse(over, "Name groups that do not overlap, with all their chances on one scale.")
    if len(names) > 1 and short.any() and total[short].max() <= (1 + slack) / 100:
        if total[short].any():
            refuse(short & (total > 0), "Write all the chances from 0 to 1, or all in percent.")
        if not zeros_are_blank:
            fix = "If such rows have no chances, add --drop-blanks. If their group is another,"
            refuse(short, f"{fix} add its column.")
        blank, short = blank | short, short & False
    chances = np.nan_to_num(chances)
    if short.any():
        chances = np.vstack([chances, np.maximum(1 - total, 0.0)])
        warn(
            f"The chances add up to less than {top} in {short.sum():,} rows. What is left, "
            f"{chances[-1, ~blank].mean():.1%} of the people, is the group {_REST!r}."
        )
    return np.asarray((chances / np.where(blank, np.nan, chances.sum(axis=0))).T)


def blank_cells(rows: Chunk, names: Sequence[str], blank: Bools) -> dict[str, Bools]:
    """For each column, which of the ``blank`` rows it leaves without chances."""
    if not blank.any():
        return {}
    empty = np.array([np.isnan(read_numbers(rows[name])) for name in names])
    return dict(zip(names, blank & (empty | ~empty.any(axis=0)), strict=True))


def _slack(chances: Floats) -> float:
    """Half a unit of the last decimal for each column."""
    for digits in range(1, 5):
        if not (np.abs(chances - chances.round(digits)) > 1e-7).any():
            return float(np.clip(len(chances) * 0.5 / 10**digits, *_ROUNDING)) + 1e-6
    return _ROUNDING[0]


def read_places(column: Cells) -> Floats:
    """Number the places, with NaN where blank. Spreadsheets drop zeros, so 02134 is 2134."""
    text, codes = column.distinct
    if (cut := matches(text, r"^\d([.,]\d{1,5})?[eE]\+\d\d$")).any():
        fix = "Save the column as text, with every digit."
        column.refuse(cut[codes], "a code that a spreadsheet has cut short", fix)
    keys = pd.Series([key_of(label_of(each)) for each in text.to_pylist()])
    places, found = pd.factorize(keys.mask(matches(text, NO_VALUE) | declared_blank(column, text)))
    if len(found) == 1:
        raise AlphaFairError(
            f"Column {column.name!r} has one place only. Give --place the ZIP code, tract or "
            "block group that the chances were built from."
        )
    return np.where(places < 0, np.nan, places)[codes]


def likeliest_groups(chances: Floats, names: Sequence[str]) -> Attribute:
    """The groups' names. A row's likeliest group helps to find a person's key, and no figure."""
    keys = tuple((name,) for name in [*names, _REST][: chances.shape[1]])
    return Attribute(Grouping((UNNAMED,), keys), chances.argmax(axis=1).astype(np.int16))


def chance_reference(given: Sequence[str], groups: Grouping) -> tuple[tuple[str, str], ...]:
    """The reference is named by its column alone, or after any COL=."""
    names = {name_key(name): name for name in groups.names}
    found = [names.get(name_key(x)) or names.get(name_key(x.partition("=")[2])) for x in given]
    if len(found) > 1 or None in found:
        raise AlphaFairError(
            f"With --probabilities, --reference names one of {listing(groups.names)}, "
            f"not {listing(given)}."
        )
    return tuple((UNNAMED.name, name) for name in found if name)
