"""Numbers as people write them: 1,234.5, 1.234,5, 1 234, 25%, $5, (12) and 12-.

Most cells show their own decimal mark. Only the shape of 1,234 and 1.234 does not, and for those
the rest of the column, and then the rest of the file, decides.
"""

from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from alphafair.arrays import Bools, Floats
from alphafair.data.spelling import NO_VALUE, declared_blank, is_number, label_of
from alphafair.files.table import Cells, Table
from alphafair.files.text import matches, may_hold


def _shape(mark: str, thousands: str) -> str:
    """The pattern of any number in this notation."""
    grouped = rf"[1-9]\d{{0,2}}(({thousands}\d{{3}})+|({thousands}\d\d)+{thousands}\d{{3}})"
    return rf"^[-+]?((\d+|{grouped})({mark}\d*)?|{mark}\d+)([eE][-+]?\d+)?$"


def _showing(mark: str, thousands: str) -> str:
    """The pattern of a number that can only be in this notation."""
    digits = rf"(0?|\d{{4,}}){mark}\d+|\d+{mark}(\d\d?|\d{{4,}})"
    grouped = rf"\d{{1,3}}(({thousands}\d{{3}}){{2,}}|([\pZ']\d{{3}}|{thousands}\d{{3}})+{mark}\d+)"
    return rf"^[-+−(\p{{Sc}}\pZ]*({digits}|{grouped})([eE][-+]?\d+)?[-)%\p{{Sc}}\pZ]*$"


_SHAPES = {"point": _shape(r"\.", ","), "comma": _shape(",", r"\.")}
_SHOWS_MARK = {"point": _showing(r"\.", ","), "comma": _showing(",", r"\.")}
_TEXT_TYPES = (pa.string(), pa.large_string())
_AMBIGUOUS = r"^[-+]?[1-9]\d{0,2}[.,]\d{3}$"
_REWRITES = (
    (r"^\((.*)\)$", r"-\1"),
    (r"[−–]", "-"),
    (r"^(.*\d)-$", r"-\1"),
    (r"^([-+]?)\p{Sc} ?| ?\p{Sc}$", r"\1"),
    (r"^([^eE]*?) ?%$", r"\1"),
    (r"(\d)[ '’](\d{3})\b", r"\1\2"),
    # Again, since one pass cannot take neighbouring groups of thousands.
    (r"(\d)[ '’](\d{3})\b", r"\1\2"),
)


class Parsed(NamedTuple):
    """A column's values: NaN where a cell is missing, or is ``stray`` text."""

    values: Floats
    stray: Bools


def parse_numbers(column: Cells, *, percent_as_fraction: bool = True) -> Parsed:
    """Read each cell as the double nearest to what is written."""
    values = _plain_numbers(column)
    if values is None:
        values, stray = _written_numbers(column, percent_as_fraction)
    else:
        stray = np.zeros(len(values), dtype=bool)
    for label in filter(is_number, map(label_of, column.table.options.missing)):
        values = np.where(values == float(label), np.nan, values)
    return Parsed(values, stray)


def _written_numbers(column: Cells, percent_as_fraction: bool) -> Parsed:
    text, codes = column.distinct
    missing = matches(text, NO_VALUE) | declared_blank(column, text)
    text = pc.utf8_normalize(text, "NFKC")  # full-width digits and no-break spaces
    percent = matches(text, r"^[^eE]*%\)?$") & percent_as_fraction
    if not np.all(missing | matches(text, r"^[-+\d.,]*\d$")):
        for pattern, replacement in _REWRITES:
            text = pc.replace_substring_regex(text, pattern, replacement)
    point, comma = (matches(text, shape) for shape in _SHAPES.values())
    if (ambiguous := matches(text, _AMBIGUOUS)).any():
        mark = _decimal_mark(column, ambiguous[codes])
        point[ambiguous] = mark == "point"
    number = point | comma | matches(text, r"(?i)^[-+]?inf(inity)?$")
    text = pc.if_else(
        point,
        pc.replace_substring(text, ",", ""),
        pc.replace_substring(pc.replace_substring(text, ".", ""), ",", "."),
    )
    if percent.any():
        # An exponent rather than a division, so that 29% is the same double as 0.29.
        text = pc.if_else(percent, pc.replace_substring_regex(text, r"([\d.])$", r"\1e-2"), text)
    values = _as_floats(pc.if_else(number & ~missing, text, "nan"))
    return Parsed(values[codes], (~number & ~missing)[codes])


def _as_floats(cells: Any) -> Floats:
    return np.asarray(pc.cast(cells, pa.float64(), safe=False), dtype=np.float64)


def _plain_numbers(column: Cells) -> Floats | None:
    """Convert a column that needs no interpretation, as most do not."""
    kind = column.array.type
    if pa.types.is_integer(kind) or pa.types.is_float64(kind):
        return _as_floats(column.array)
    # Single precision and decimals go through text too: a float32 0.3 is not above 0.3.
    text = column.text
    try:
        # Arrow tries every cell before it gives up, so try a few first.
        _as_floats(text[:100].filter(pc.not_equal(text[:100], "")))
        blank = pc.equal(pc.binary_length(text), 0)
        values = _as_floats(pc.if_else(blank, "nan", text) if pc.any(blank).as_py() else text)
    except pa.ArrowInvalid:
        return None
    if pa.types.is_floating(kind) or pa.types.is_decimal(kind) or pa.types.is_duration(kind):
        return values
    if not may_hold(text, "."):
        return values
    small = (np.abs(values) >= 1) & (np.abs(values) < 1000)
    if matches(text.filter(small), _AMBIGUOUS).any() and _known_mark(column) != "point":
        return None
    return values


def notation(column: Cells, patterns: dict[str, str]) -> str | None:
    """Name the first of ``patterns`` to be met in the column, from the top of the whole file."""
    table, key = column.table, ("/".join(patterns), column.position)
    if key not in table.notations:
        texts = (
            Cells(chunk, column.position).text
            for chunk in chain([table.head], table.chunks([column.position]))
        )
        hits = ({name: matches(text, each) for name, each in patterns.items()} for text in texts)
        firsts = ([(hit.argmax(), name) for name, hit in row.items() if hit.any()] for row in hits)
        table.notations[key] = next((min(found)[1] for found in firsts if found), None)
    return table.notations[key]


def file_mark(table: Table) -> str | None:
    """Give the decimal mark that the user named, or that all the file's first rows agree on."""
    key = ("decimal mark", -1)
    if key not in table.notations:
        texts = [each for each in table.head.cells.values() if each.type in _TEXT_TYPES]
        shown = [
            mark
            for mark, pattern in _SHOWS_MARK.items()
            if any(matches(text, pattern).any() for text in texts)
        ]
        table.notations[key] = shown[0] if len(shown) == 1 else None
    return table.options.decimal or table.notations[key]


def _known_mark(column: Cells) -> str | None:
    table = column.table
    mark = table.options.decimal or notation(column, _SHOWS_MARK) or file_mark(table)
    # Where commas separate the cells, they are not the decimal mark unless a cell shows it.
    commas = table.layout is not None and table.layout.separator == ","
    return mark or ("point" if commas or table.schema is not None else None)


def _decimal_mark(column: Cells, ambiguous: Bools) -> str:
    mark = _known_mark(column)
    if mark is None:
        hint = column.table.options.hint
        fix = (
            f"Name the decimal mark with {hint('decimal', 'point')} or {hint('decimal', 'comma')}."
        )
        column.refuse(ambiguous, "which may have decimals or be in the thousands", fix)
    return mark
