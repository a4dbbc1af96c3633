"""Dates among the features, as people spell them."""

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from alphafair.arrays import Bools, Floats
from alphafair.data.numbers import NO_VALUE, Numbers
from alphafair.files.table import Column, matches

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
_TELLING = {
    "day-first": rf"^\s*{_OVER_TWELVE}[-/]\d\d?[-/]\d\d",
    "month-first": rf"^\s*\d\d?[-/]{_OVER_TWELVE}[-/]\d\d",
}
_PARTS = ("year", "month", "day", "hour", "minute", "second")
# As in POSIX: two-digit years run from 1969 to 2068.
_CENTURY_PIVOT = 69


def parse_dates(column: Column) -> Numbers:
    """Seconds since 1970, which ``astype("datetime64[s]")`` turns into dates, and NaN into NaT."""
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
    return Numbers(values[codes], (np.isnan(values) & ~matches(text, NO_VALUE))[codes])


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


def _order(column: Column, ambiguous: Bools) -> str:
    options = column.table.options
    order = options.dates or column.notation(_TELLING)
    if order is None:
        choices = " or ".join(options.hint("dates", choice) for choice in _TELLING)
        column.refuse(
            ambiguous,
            "and no date shows whether the day or the month is first",
            f"Write the dates as 2024-01-31, or give {choices}.",
        )
    return order
