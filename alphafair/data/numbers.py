"""Numbers as people write them: 1,234.5, 1.234,5, 1 234, 25%, $5, (12) and 12-.

Most cells show their own decimal mark. Only the shape of 1,234 and 1.234 does not, and for those
the rest of the column, and then the rest of the file, decides.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from alphafair.arrays import Bools, Floats
from alphafair.files.table import Column, Table, matches

SPREADSHEET_ERROR = r"#(N/A|NV|DIV/0!|VALUE!|REF!|NAME\?|NUM!|NULL!)"
# Among numbers or dates these can only mean "no value". Among names, NA or None may be a name.
NO_VALUE = rf"(?i)^(|\?|[-–—.]|--|na|n/a|n\.a\.|<na>|nan|nat|null|none|\\N|{SPREADSHEET_ERROR})$"


def _shape(mark: str, thousands: str) -> str:
    grouped = rf"[1-9]\d{{0,2}}(({thousands}\d{{3}})+|({thousands}\d\d)+{thousands}\d{{3}})"
    return rf"^[-+]?((\d+|{grouped})({mark}\d*)?|{mark}\d+)([eE][-+]?\d+)?$"


def _showing(mark: str, thousands: str) -> str:
    digits = rf"(0?|\d{{4,}}){mark}\d+|\d+{mark}(\d\d?|\d{{4,}})"
    grouped = rf"\d{{1,3}}(({thousands}\d{{3}}){{2,}}|([\pZ']\d{{3}}|{thousands}\d{{3}})+{mark}\d+)"
    return rf"^[-+−(\p{{Sc}}\pZ]*({digits}|{grouped})([eE][-+]?\d+)?[-)%\p{{Sc}}\pZ]*$"


_SHAPES = {"point": _shape(r"\.", ","), "comma": _shape(",", r"\.")}
_TELLING = {"point": _showing(r"\.", ","), "comma": _showing(",", r"\.")}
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


@dataclass(frozen=True)
class Numbers:
    """A column's values: NaN where a cell is missing, or is ``stray`` text."""

    values: Floats
    stray: Bools


def parse_numbers(column: Column, *, percent_as_fraction: bool = True) -> Numbers:
    """Read each cell as the double nearest to what is written."""
    values = _plain_numbers(column)
    if values is not None:
        return Numbers(values, np.zeros(len(values), dtype=bool))
    text, codes = column.distinct
    missing = matches(text, NO_VALUE)
    text = pc.utf8_normalize(text, "NFKC")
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
    values = _as_floats(pc.if_else(number, text, "nan"))
    return Numbers(values[codes], (~number & ~missing)[codes])


def _as_floats(cells: Any) -> Floats:
    return np.array(pc.cast(cells, pa.float64(), safe=False), dtype=np.float64)


def _plain_numbers(column: Column) -> Floats | None:
    """Convert a column that needs no interpretation, as most do not."""
    kind = column.cells.type
    if pa.types.is_integer(kind) or pa.types.is_float64(kind):
        return _as_floats(column.cells)
    # Single precision and decimals go through text too: a float32 0.3 is not above 0.3.
    text = column.text
    try:
        # Arrow tries every cell before it gives up, so try a few first.
        _as_floats(text[:100])
        values = _as_floats(pc.if_else(pc.equal(text, ""), "nan", text))
    except pa.ArrowInvalid:
        return None
    if not _is_text(column):
        return values
    small = (np.abs(values) >= 1) & (np.abs(values) < 1000)
    suspects = text.filter(small & np.asarray(pc.match_substring(text, ".")))
    if matches(suspects, _AMBIGUOUS).any() and _known_mark(column) != "point":
        return None
    return values


def _is_text(column: Column) -> bool:
    kind = column.cells.type
    return not (pa.types.is_floating(kind) or pa.types.is_decimal(kind))


def file_mark(table: Table) -> str | None:
    """Give the decimal mark that the user named, or that all the file's first rows agree on."""
    key = ("decimal mark", -1)
    if key not in table.notations:
        texts = [cells for cells in table.head.cells.values() if pa.types.is_string(cells.type)]
        shown = [
            mark
            for mark, pattern in _TELLING.items()
            if any(matches(text, pattern).any() for text in texts)
        ]
        table.notations[key] = shown[0] if len(shown) == 1 else None
    return table.options.decimal or table.notations[key]


def _known_mark(column: Column) -> str | None:
    table = column.table
    mark = table.options.decimal or column.notation(_TELLING) or file_mark(table)
    # Where commas separate the cells, they are not the decimal mark unless a cell shows it.
    commas = table.layout is not None and table.layout.separator == ","
    return mark or ("point" if commas or table.schema is not None else None)


def _decimal_mark(column: Column, ambiguous: Bools) -> str:
    mark = _known_mark(column)
    if mark is None:
        hint = column.table.options.hint
        fix = (
            f"Name the decimal mark with {hint('decimal', 'point')} or {hint('decimal', 'comma')}."
        )
        column.refuse(ambiguous, "which may have decimals or be in the thousands", fix)
    return mark
