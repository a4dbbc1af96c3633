"""Dates reach a tree as the numbers yyyymmdd.hhmmss, which keep their order and stay readable."""

from typing import Any

import numpy as np
import pandas as pd

from alphafair.arrays import Floats
from alphafair.errors import AlphaFairError, listing

_RANGES = {
    "months": (1, 12),
    "days": (1, 31),
    "hours": (0, 23),
    "minutes": (0, 59),
    "seconds": (0, 59),
}


def date_numbers(column: "pd.Series[Any]") -> Floats:
    """From dates, or from text such as 2024-01-31, the one spelling that cannot be misread."""
    if column.dtype.kind != "M":
        text = column.astype("str").str.strip()
        dated = text.str.match(r"\d{4}-?\d\d-?\d\d", na=False)
        parsed = pd.to_datetime(text.where(dated), format="ISO8601", errors="coerce")
        wrong = parsed.isna() & text.notna() & ~text.isin(["", "?"])
        if wrong.any():
            raise AlphaFairError(
                f"Column {column.name!r} must hold dates, but has "
                f"{listing(text[wrong].unique(), most=3)}. Convert it with pd.to_datetime."
            )
        column = parsed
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
