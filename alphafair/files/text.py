"""Text: column names as people type them, a file's header, and tests of whole Arrow arrays."""

import unicodedata
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from alphafair.arrays import Bools

MAX_ROWS_ABOVE_HEADER = 100


def tidy(text: str) -> str:
    """Remove what a reader cannot see: stray spaces, padding and decomposed accents."""
    return unicodedata.normalize("NFC", text.replace("\0", "").replace("\ufeff", "")).strip()


def name_key(name: str) -> str:
    return " ".join(tidy(name).split()).casefold()


def find_header(rows: Sequence[Sequence[str]], wanted: Collection[str]) -> tuple[int, int, int]:
    """Choose the first row that holds most of the wanted names or, with none, the fullest.

    Returns
    -------
    The number of names that the row holds, its number of filled cells, and its index.
    """
    keys = {name_key(name) for name in wanted}
    ranks = [
        (len(keys & {name_key(cell) for cell in row}), sum(bool(cell.strip()) for cell in row))
        for row in rows
    ]
    best = max(ranks, default=(0, 0))
    return *best, ranks.index(best) if ranks else 0


def may_hold(text: Any, characters: str) -> bool:
    """A quick test of Arrow text. False means that no cell has any of the characters."""
    for part in getattr(text, "chunks", [text]):
        content = bytes(part.buffers()[2] or b"")
        if any(character.encode() in content for character in characters):
            return True
    return False


def as_text(values: Any) -> Any:
    """An Arrow array as text, in which a null is an empty string."""
    if pa.types.is_duration(values.type):  # in days, whatever unit it was stored in
        values = pa.array(np.asarray(values) / np.timedelta64(1, "D"), from_pandas=True)
    text = pc.cast(values, pa.large_string())
    if pa.types.is_float64(values.type):  # Arrow would write 123456789012 as 1.23456789012e+11
        numbers = np.asarray(values)
        if (long := (np.abs(numbers) >= 1e10) & (np.abs(numbers) < 1e21)).any():
            digits = [np.format_float_positional(number, trim="-") for number in numbers[long]]
            text = pc.replace_with_mask(text, long, pa.array(digits, text.type))
    return pc.fill_null(text, "") if text.null_count else text


def matches(text: Any, pattern: str) -> Bools:
    """Test an Arrow array of text against a regular expression in RE2's syntax."""
    return np.array(pc.match_substring_regex(text, pattern), dtype=bool)


def empty_rows(cells: Sequence[Any]) -> Bools:
    """Mark the rows that are blank in every one of the columns."""
    empty = np.ones(len(cells[0]), dtype=bool)
    for column in cells:
        if pa.types.is_string(column.type):
            blank = pc.or_(pc.equal(pc.binary_length(column), 0), pc.utf8_is_space(column))
        else:
            blank = pc.is_null(column)
        empty &= np.asarray(blank)
        if not empty.any():
            break
    return empty
