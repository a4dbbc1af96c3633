"""Dates as people spell them.

A tree sees a date as the number yyyymmdd.hhmmss, which keeps its order and stays readable.
"""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from alphafair.arrays import Bools, Floats
from alphafair.data.numbers import Parsed, notation
from alphafair.data.spelling import NO_VALUE
from alphafair.files.table import Cells, matches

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
_RANGES = {
    "months": (1, 12),
    "days": (1, 31),
    "hours": (0, 23),
    "minutes": (0, 59),
    "seconds": (0, 59),
}
# As in POSIX: two-digit years run from 1969 to 2068.
_CENTURY_PIVOT = 69


def parse_dates(column: Cells) -> Parsed:
    """Seconds since 1970, which ``astype("datetime64[s]")`` turns into dates, and NaN into NaT."""
    if pa.types.is_timestamp(column.array.type):
        clock = np.asarray(pc.local_timestamp(column.array)).astype("datetime64[s]")
        seconds = np.where(np.isnat(clock), np.nan, clock.astype(np.int64))
        return Parsed(seconds, np.zeros(len(seconds), dtype=bool))
    text, codes = column.distinct
    text = pc.utf8_lower(text)
    values = np.full(len(text), np.nan)
    for spelling in (*_SPELLINGS, _EITHER_ORDER):
        pattern = f"^{spelling}{_TIME}$"
        if not (spelled := matches(text, pattern)).any():
            continue
        found = pc.extract_regex(text.filter(spelled), pattern)
        parts = pd.DataFrame({name: found.field(name).to_pandas() for name in (*_PARTS, "half")})
        dates = _as_seconds(parts)
        if spelling == _EITHER_ORDER:
            swapped = _as_seconds(parts.rename(columns={"day": "month", "month": "day"}))
            differ = np.zeros(len(text), dtype=bool)
            differ[spelled] = (dates != swapped) & ~(np.isnan(dates) & np.isnan(swapped))
            if differ.any() and _order(column, differ[codes]) == "month-first":
                dates = swapped
        values[spelled] = dates
    return Parsed(values[codes], (np.isnan(values) & ~matches(text, NO_VALUE))[codes])


def _as_seconds(parts: pd.DataFrame) -> Floats:
    """Join the parts of dates, with NaN for a day that no calendar has."""
    months = {name: str(number) for number, name in enumerate(_MONTHS, 1)}
    fields = parts[list(_PARTS)].replace({"": "0", **months}).astype(np.int64)
    century = np.where(fields["year"] < _CENTURY_PIVOT, 2000, 1900)
    fields["year"] += century * (fields["year"] < 100)
    twelve_hour = fields["hour"] % 12 + 12 * (parts["half"] == "pm")
    fields["hour"] = twelve_hour.where(parts["half"] != "", fields["hour"])
    days = pd.to_datetime(fields[["year", "month", "day"]], errors="coerce")
    midnight = days.to_numpy("datetime64[s]").astype(np.int64)
    clock = fields[["hour", "minute", "second"]].to_numpy() @ [3600, 60, 1]
    return np.where(days.notna(), midnight + clock, np.nan)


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
    time = dates.hour * 1e4 + dates.minute * 1e2 + dates.second
    return np.asarray((day * 1e6 + time) / 1e6, dtype=np.float64)


def date_text(value: float) -> str:
    """Write the last moment that is not after ``value``, which may be a cut between two dates."""
    digits = f"{max(value, 1e7):016.7f}".replace(".", "")
    year, fields = int(digits[:-11]), [int(digits[-11:][at : at + 2]) for at in range(0, 10, 2)]
    moment = pd.Timestamp(year=min(year, 9998), month=1, day=1)
    for (unit, (first, last)), field in zip(_RANGES.items(), fields, strict=True):
        if unit == "days":
            last = moment.days_in_month
        steps: dict[str, Any] = {unit: min(max(field, first), last + 1) - first}
        moment += pd.DateOffset(**steps)
        if not first <= field <= last:
            moment -= pd.Timedelta(seconds=1)
            break
    return str(moment).removesuffix(" 00:00:00")
