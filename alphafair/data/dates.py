"""Dates as people spell them.

A tree sees a date as the number yyyymmdd.hhmmss, which keeps its order and stays readable.
"""

import time
from bisect import bisect_right
from datetime import datetime, timedelta
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from alphafair.arrays import Bools, Floats, Ints
from alphafair.data.numbers import Parsed, notation
from alphafair.data.spelling import NO_VALUE, declared_blank
from alphafair.errors import warn
from alphafair.files.table import Cells
from alphafair.files.text import matches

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
    return Parsed(values[codes], (np.isnan(values) & ~blank)[codes])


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
