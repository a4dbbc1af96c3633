"""The names and number formats that an audit's sentences, tables and charts share."""

import math
from collections.abc import Iterable, Sequence

from alphafair.reports.explain.conditions import printable
from alphafair.statistics.means import Estimate
from alphafair.statistics.measurement import Audit

RATES = {
    "eoo": "true-positive rate",
    "sp": "mean score",
    "selection_rate": "selection rate",
    "fpr": "false-positive rate",
}
COUNTED_ROWS = {
    "eoo": "positive rows",
    "sp": "rows",
    "selection_rate": "rows",
    "fpr": "negative rows",
}
UNDEFINED = "n/a"
_MOST_NAMED = 5


def number(value: float, *, signed: bool = False) -> str:
    if math.isnan(value):
        return UNDEFINED
    # A limit just off 0 decides a verdict, so it must not be shown as 0.
    digits = 4 if 0 < abs(value) < 0.0005 else 3
    return f"{value:{'+' if signed and value else ''}z.{digits}f}"


def interval(estimate: Estimate, *, signed: bool = False) -> str:
    if not estimate.defined:
        return UNDEFINED
    return f"{number(estimate.low, signed=signed)} to {number(estimate.high, signed=signed)}"


def with_interval(estimate: Estimate, *, signed: bool = False, label: str = "") -> str:
    if not estimate.defined:
        return UNDEFINED
    return f"{number(estimate.value, signed=signed)} ({label}{interval(estimate, signed=signed)})"


def subject(criterion: str) -> str:
    return f"gap in {RATES[criterion]}" if criterion in RATES else "worst groups' log-loss (CVaR)"


def series(items: Sequence[str]) -> str:
    """Join with semicolons, since a group's name may hold a comma or an "and"."""
    if len(items) > _MOST_NAMED:
        return f"{'; '.join(items[:_MOST_NAMED])}; and {len(items) - _MOST_NAMED:,} more"
    return "; ".join(items)


def quoted(name: str) -> str:
    return f'"{printable(name)}"'


def named(names: Sequence[str], groups: Iterable[int]) -> str:
    return series([quoted(names[group]) for group in groups])


def why_undefined(audit: Audit, gap: str, group: int) -> str | None:
    if audit.rates[gap].defined[group]:
        return None
    rows, positives = audit.rows[group], audit.positives[group]
    counted = {"eoo": positives, "fpr": rows - positives}.get(gap, rows)
    return f"no {COUNTED_ROWS[gap]}{' with a weight above 0' if counted else ''}"


def why_no_gap(gap: str) -> str:
    return f"fewer than two groups have {COUNTED_ROWS[gap]}"
