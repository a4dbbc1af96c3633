"""Tests and conversions of whole Arrow columns, as text."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from alphafair.arrays import Bools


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
