"""Numbers and dates as people write them.

Numbers come as 1,234.5, 1.234,5, 1 234, 25%, $5, (12) and 12-. Most cells show their own decimal
mark. Only the shape of 1,234 and 1.234 does not, and for those the rest of the column, and then the
rest of the file, decides. The order of day and month is found from the column in the same way.

A tree sees a date as the number yyyymmdd.hhmmss, which keeps its order and stays readable.
"""

import re
import time
from bisect import bisect_right
from datetime import datetime, timedelta
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from alphafair.arrays import Bools, Floats, Ints
from alphafair.data.spelling import NO_VALUE, declared_blank, is_number, label_of
from alphafair.errors import warn
from alphafair.files.arrow_text import matches, may_hold
from alphafair.files.table import Cells, Table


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
    return Parsed(values.take(codes), (~number & ~missing).take(codes))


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
    return mark or ("point" if table.separator == "," or table.schema is not None else None)


def _decimal_mark(column: Cells, ambiguous: Bools) -> str:
    mark = _known_mark(column)
    if mark is None:
        hint = column.table.options.hint
        fix = (
            f"Name the decimal mark with {hint('decimal', 'point')} or {hint('decimal', 'comma')}."
        )
        column.refuse(ambiguous, "which may have decimals or be in the thousands", fix)
    return mark


_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH_NAME = rf"(?P<month>{'|'.join(_MONTHS)})[a-z]*\.?"
_YEAR = r"(?P<year>\d{4}|\d\d)"
# Times are taken as written on the clock: the zone and fractions of a second are left out.
_TIME = (
    r"(?:(?:t|,? +)(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,]\d+)?)?"
    r" ?(?P<half>[ap]m)?(?: ?(?:z|utc|[-+]\d\d:?(?:\d\d)?))?)?"
)
_SPELLINGS = (
    r"(?P<year>\d{4})(?P<month>\d\d)(?P<day>\d\d)",
    r"(?P<year>\d{4})[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?)",
    rf"(?P<day>\d\d?)\.?[- /]?{_MONTH_NAME}[- /]?{_YEAR}",
    rf"{_MONTH_NAME} (?P<day>\d\d?),? {_YEAR}",
    r"(?P<day>\d\d?)\.(?P<month>\d\d?)\.(?P<year>\d{4})",
)
_EITHER_ORDER = rf"(?P<day>\d\d?)[-/](?P<month>\d\d?)[-/]{_YEAR}"
_OVER_TWELVE = r"(1[3-9]|2\d|3[01])"
_SHOWS_ORDER = {
    "day-first": rf"^\s*{_OVER_TWELVE}[-/]\d\d?[-/]\d\d",
    "month-first": rf"^\s*\d\d?[-/]{_OVER_TWELVE}[-/]\d\d",
}
_PARTS = ("year", "month", "day", "hour", "minute", "second")
_POSIX_FIRST_YEAR = 1969
_FAR_AHEAD_SECONDS = 10 * 365 * 86400


def parse_dates(column: Cells, fitted: tuple[float, float] | None = None) -> Parsed:
    """Seconds since 1970, which ``astype("datetime64[s]")`` turns into dates, and NaN into NaT.

    A two-digit year is from 1969 to 2068, unless the column's range when it was ``fitted`` starts
    earlier. Then it is in the hundred years round that range.
    """
    if pa.types.is_timestamp(column.array.type):
        clock = np.asarray(pc.local_timestamp(column.array)).astype("datetime64[s]")
        seconds = np.where(np.isnat(clock), np.nan, clock.astype(np.int64))
        return Parsed(seconds, np.zeros(len(seconds), dtype=bool))
    text, codes = column.distinct
    blank = matches(text, NO_VALUE) | declared_blank(column, text)
    text, first_year = pc.utf8_lower(text), _first_year(fitted)
    values = np.full(len(text), np.nan)
    for spelling in (*_SPELLINGS, _EITHER_ORDER):
        pattern = f"^{spelling}{_TIME}$"
        if not (spelled := matches(text, pattern) & ~blank).any():
            continue
        found = pc.extract_regex(text.filter(spelled), pattern)
        parts = pd.DataFrame({name: found.field(name).to_pandas() for name in (*_PARTS, "half")})
        dates = _as_seconds(parts, first_year)
        if spelling == _EITHER_ORDER:
            swapped = _as_seconds(
                parts.rename(columns={"day": "month", "month": "day"}), first_year
            )
            differ = np.zeros(len(text), dtype=bool)
            differ[spelled] = (dates != swapped) & ~(np.isnan(dates) & np.isnan(swapped))
            if differ.any() and _order(column, differ[codes]) == "month-first":
                dates = swapped
        values[spelled] = dates
        if (dates[parts["year"].str.len() == 2] > time.time() + _FAR_AHEAD_SECONDS).any():
            warn(
                f"Column {column.name!r} has two-digit years, read as {first_year} to "
                f"{first_year + 99}, which puts some dates far in the future. If they are past, "
                "write the years with four digits."
            )
    return Parsed(values.take(codes), (np.isnan(values) & ~blank).take(codes))


def _first_year(fitted: tuple[float, float] | None) -> int:
    """The first of the hundred years that two digits stand for."""
    low, high = (int(date // 1e4) for date in fitted) if fitted else (_POSIX_FIRST_YEAR,) * 2
    return _POSIX_FIRST_YEAR if low >= _POSIX_FIRST_YEAR else (low + high) // 2 - 49


def _as_seconds(parts: pd.DataFrame, first_year: int) -> Floats:
    """Join the parts of dates, with NaN for a day that no calendar has."""
    year, month, day, hour, minute, second = (_whole_numbers(parts[name]) for name in _PARTS)
    year = np.where(parts["year"].str.len() == 2, first_year + (year - first_year) % 100, year)
    hour = np.where(parts["half"] == "", hour, hour % 12 + 12 * (parts["half"] == "pm"))
    months = (12 * (year - 1970) + month - 1).astype("datetime64[M]")
    days = months.astype("datetime64[D]") + (day - 1)
    exists = (year > 0) & (month >= 1) & (month <= 12) & (days.astype(months.dtype) == months)
    seconds = 86400 * days.astype(np.int64) + 3600 * hour + 60 * minute + second
    return np.where(exists, seconds, np.nan)


def period_order(name: str) -> tuple[int, list[tuple[float, str]]]:
    """A sort key for names such as March, Jan-24, Q1 2024 and Week 10: the year, then the rest."""
    parts = re.findall(r"\d+|[^\W\d_]+", name.casefold())
    months = [_MONTHS.index(part[:3]) + 1 for part in parts if part[:3] in _MONTHS]
    numbers = [part for part in parts if part.isdecimal()]
    years = [each for each in numbers if len(each) == 4]
    if (months or "q" in parts) and not years:
        years = [each for each in numbers[-1:] if len(each) == 2]
    rest = [(float(part), "") if part.isdecimal() else (np.inf, part) for part in parts]
    return int(years[0]) if years else 0, [*((month, "") for month in months), *rest]


def _whole_numbers(part: "pd.Series[str]") -> Ints:
    """One part of many dates. A month's name is its number, and an absent part is 0."""
    codes, texts = pd.factorize(part)
    numbers = [_MONTHS.index(text) + 1 if text in _MONTHS else int(text or 0) for text in texts]
    return np.array(numbers)[codes]


def _order(column: Cells, ambiguous: Bools) -> str:
    options = column.table.options
    order = options.dates or notation(column, _SHOWS_ORDER)
    if order is None:
        choices = " or ".join(options.hint("dates", choice) for choice in _SHOWS_ORDER)
        column.refuse(
            ambiguous,
            "and no date shows whether the day or the month is first",
            f"Write the dates as 2024-01-31, or give {choices}.",
        )
    return order


def date_numbers(column: "pd.Series[Any]") -> Floats:
    """A column of datetimes as the numbers that a tree sees."""
    dates = pd.DatetimeIndex(column)
    day = dates.year * 1e4 + dates.month * 1e2 + dates.day
    clock = dates.hour * 1e4 + dates.minute * 1e2 + dates.second
    return np.asarray((day * 1e6 + clock) / 1e6, dtype=np.float64)


def date_text(value: float) -> str:
    """Write the last moment that is not after ``value``, which may be a cut between two dates."""

    def moment(second: int) -> datetime:
        return datetime.min + timedelta(seconds=second)

    seconds = range((datetime.max - datetime.min) // timedelta(seconds=1) + 1)
    after = bisect_right(seconds, value, key=lambda each: float(f"{moment(each):%Y%m%d.%H%M%S}"))
    return str(moment(max(after - 1, 0))).removesuffix(" 00:00:00")
