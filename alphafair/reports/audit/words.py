"""The names and number formats that an audit's sentences, tables and charts share."""

import math
from collections.abc import Iterable, Sequence

from alphafair.core.constraint import Constraint
from alphafair.rates import SELECTION, Rate
from alphafair.reports.markup import printable
from alphafair.statistics.estimates import Estimates, Measure
from alphafair.statistics.findings import Findings
from alphafair.statistics.means import FEW_ROWS, Estimate

MOST_GROUPS_IN_A_SENTENCE = 2
UNDEFINED = "n/a"
FEW = "*"
_MOST_NAMED = 5
# Headlines are written for a gap, which should fall. A ratio should rise, and takes these words.
_FOR_A_RATIO = {
    "above": "below",
    "below": "above",
    "down": "up",
    "lower": "higher",
    "lowers": "raises",
    "narrows": "raises",
    "raises": "lowers",
    "smaller": "higher",
}


def number(value: float, *, signed: bool = False) -> str:
    if math.isnan(value):
        return UNDEFINED
    # A limit just off 0 decides a verdict, so it must not be shown as 0.
    digits = 4 if 0 < abs(value) < 0.0005 else 3
    return f"{value:{'+' if signed and value else ''}z.{digits}f}"


def percent(share: float, digits: int = 0) -> str:
    """Below 10% and above 90%, where a point matters more, it has at least one decimal."""
    if math.isnan(share):
        return UNDEFINED
    near_an_end = 0 < min(share, 1 - share) < 0.095
    return f"{share:.{max(digits, int(near_an_end))}%}"


def selected(findings: Findings) -> str:
    """What a positive decision does to a person."""
    return "flagged" if findings.adverse else "selected"


def outcome(findings: Findings, positive: bool) -> str:
    """Words such as "employed = 1", by the label's own name and values."""
    label, value = findings.columns.get("label"), findings.outcomes[positive]
    if label and value:
        return printable(f"{label} = {value}")
    return f"a {'positive' if positive else 'negative'} outcome"


def interval(estimate: Estimate, *, signed: bool = False) -> str:
    if not estimate.defined:
        return UNDEFINED
    return f"{number(estimate.low, signed=signed)} to {number(estimate.high, signed=signed)}"


def with_interval(estimate: Estimate, *, signed: bool = False) -> str:
    if not estimate.defined:
        return UNDEFINED
    return f"{number(estimate.value, signed=signed)} ({interval(estimate, signed=signed)})"


def by(findings: Findings, attribute: Estimates) -> str:
    """Words such as " by sex", where there are several attributes to tell apart."""
    return f" by {printable(attribute.name)}" if len(findings.attributes) > 1 else ""


def rate_title(findings: Findings, rate: Rate) -> str:
    return "share flagged" if findings.adverse and rate == SELECTION else rate.title


def group_labels(attribute: Estimates, measure: Measure = SELECTION) -> list[str]:
    """The groups' names for a table or a chart, marked where the rate rests on few rows."""
    pairs = zip(attribute.groups, attribute.small(measure).tolist(), strict=True)
    return [marked(printable(name), small) for name, small in pairs]


def marked(label: str, few: object) -> str:
    """The label, with a mark if its figure rests on ``few`` rows."""
    return f"{label} {FEW}" if few else label


def few_names(findings: Findings) -> set[str]:
    """The groups with few rows, for tables that know a group by its name alone."""
    return {
        printable(name)
        for attribute in findings.attributes
        for name, small in zip(attribute.groups, attribute.small(), strict=True)
        if small
    }


def few_note(findings: Findings) -> str:
    kind = "effective rows" if {"weight", "id"} & findings.columns.keys() else "rows"
    return f"{FEW} Rests on a tiny group: fewer than {FEW_ROWS} {kind} count, too few to say much."


def goal_terms(findings: Findings, goal: Constraint) -> dict[str, str]:
    """What fills a headline: the goal's ``subject`` and ``limit``, and its words of direction."""
    which = by(findings, findings.attributes[goal.attribute])
    terms = {word: word for word in ("limit", *_FOR_A_RATIO)}
    if goal.is_loss:
        subjects = {
            "cvar": "worst-served groups' log-loss",
            "calibration": "worst group's calibration error",
        }
        return terms | {"subject": subjects[goal.kind] + which}
    if goal.kind == "ratio":
        return terms | _FOR_A_RATIO | {"subject": f"lowest impact ratio{which}"}
    if goal.kind == "volume":
        return terms | {"subject": f"share {selected(findings)}", "limit": "target"}
    return terms | {"subject": f"gap in {rate_title(findings, goal.rate)}{which}"}


def sentence(text: str) -> str:
    return f"{text[0].upper()}{text[1:]}."


def plural(noun: str, count: int) -> str:
    return f"{noun}s" if count > 1 else noun


def joined(items: Sequence[str], word: str = "and") -> str:
    return f" {word} ".join(filter(None, [", ".join(items[:-1]), items[-1]]))


def series(items: Sequence[str]) -> str:
    """Join with semicolons, since a group's name may hold a comma or an "and"."""
    if len(items) > _MOST_NAMED:
        return f"{'; '.join(items[:_MOST_NAMED])}; and {len(items) - _MOST_NAMED:,} more"
    return "; ".join(items)


def quoted(name: str) -> str:
    return f'"{printable(name)}"'


def named(names: Sequence[str], groups: Iterable[int]) -> str:
    return series([quoted(names[group]) for group in groups])


def why_undefined(attribute: Estimates, rate: Rate, group: int) -> str | None:
    if attribute.means[rate, "before"].defined[group]:
        return None
    rows = attribute.table["rows", "before", group].value
    positives = attribute.table["positives", "before", group].value if rate.needs_labels else 0
    counted = {"all": rows, "positives": positives, "negatives": rows - positives}[rate.among]
    return f"no {rate.counted_rows}{' with a weight above 0' if counted else ''}"


def why_no_gap(rate: Rate) -> str:
    return f"fewer than two groups have {rate.counted_rows}"
