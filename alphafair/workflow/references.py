"""Find the groups that a user means by `--reference COL=VALUE`."""

import re
from bisect import bisect_right
from collections.abc import Iterable

from alphafair.data.grouping import GroupColumn, Grouping
from alphafair.data.spelling import is_number, key_of, label_of
from alphafair.errors import AlphaFairError, listing


def reference_groups(grouping: Grouping, references: Iterable[tuple[str, str]]) -> tuple[int, ...]:
    """The groups that have every value named for their columns. Empty if none is named."""
    values, groups = dict(references), list(range(len(grouping.keys)))
    for position, column in enumerate(grouping.columns):
        if (value := values.get(column.name)) is None:
            continue
        labels = {group: grouping.keys[group][position] for group in groups}
        wanted = _spellings(column, value)
        groups = [group for group in groups if _plain(column, labels[group]) in wanted]
        if not groups:
            choices = listing(dict.fromkeys(labels.values()))
            raise AlphaFairError(
                f"No row is in the reference group {column.name}={value}. Choose from {choices}"
                + (", or give a number in that band." if column.cuts else ".")
            )
    return tuple(groups) if any(column.name in values for column in grouping.columns) else ()


def _spellings(column: GroupColumn, value: str) -> set[str]:
    """A band may be named by a number in it, and the category 1 as 1.0."""
    found = [value]
    if is_number(value) and column.cuts:
        found = [column.bands[bisect_right(column.cuts, float(value))]]
    elif is_number(value) and re.fullmatch(r"\d+\.0+", value):
        found.append(label_of(float(value)))
    return {_plain(column, each) for each in found}


def _plain(column: GroupColumn, label: str) -> str:
    """For a band, ">=25" is as good as "age ≥ 25"."""
    if not column.cuts:
        return key_of(label_of(label))
    text = label.casefold().replace(column.name.casefold(), "").replace(" ", "")
    return text.replace(">=", "≥").replace("<=", "≤")
