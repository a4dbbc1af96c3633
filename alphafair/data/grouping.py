"""Sensitive groups: the values or bands of one column, or the intersections of several."""

import math
import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from itertools import chain, compress, islice, pairwise
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from alphafair.arrays import Ints
from alphafair.core.sample import MISSING
from alphafair.data.spelling import (
    describe_rows,
    find_labels,
    is_number,
    key_of,
    label_of,
    likely_slips,
    refuse_two_widths,
    require_columns,
)
from alphafair.data.values import numbers_of
from alphafair.errors import AlphaFairError, listing, warn

MAX_GROUPS = 200
UNKNOWN_GROUP = -1
GROUPS_NAMED = 5  # in a message

Key = tuple[str, ...]


class Attribute(NamedTuple):
    """One way to divide the rows into groups, and each row's group."""

    grouping: "Grouping"
    groups: Ints


@dataclass(frozen=True)
class GroupColumn:
    """With ``cuts`` the groups are bands of a number, and a cut belongs to the upper band."""

    name: str
    cuts: tuple[float, ...] = ()

    def __post_init__(self) -> None:
        cuts = tuple(float(cut) for cut in self.cuts)
        if not all(map(math.isfinite, cuts)) or any(a >= b for a, b in pairwise(cuts)):
            raise AlphaFairError(
                f"The cuts of {self.name!r} must be finite and rising, as in 25,50; "
                f"they are {','.join(f'{cut:g}' for cut in cuts)}."
            )
        object.__setattr__(self, "cuts", cuts)

    @property
    def bands(self) -> tuple[str, ...]:
        cuts = [label_of(cut) for cut in self.cuts]
        inner = [f"{low} ≤ {self.name} < {high}" for low, high in pairwise(cuts)]
        return (f"{self.name} < {cuts[0]}", *inner, f"{self.name} ≥ {cuts[-1]}") if cuts else ()

    def groups(self, values: "pd.Series[Any]", known: Collection[str] = ()) -> Attribute:
        """The groups that this column makes on its own, and each row's group."""
        if self.cuts:
            numbers = numbers_of(values)
            labels, codes = self.bands, np.zeros(len(numbers), dtype=np.int16)
            for cut in self.cuts:
                codes += numbers >= np.float64(cut)
            codes[np.isnan(numbers)] = MISSING
            found: Ints = codes
        else:
            labels, found = find_labels(values, known)
        if (found == MISSING).any():
            raise AlphaFairError(
                f"The group column {self.name!r} is blank in {describe_rows(found == MISSING)}. "
                "Fill in such rows, or drop them."
            )
        return Attribute(Grouping((self,), tuple((label,) for label in labels)), found)


def parse_group(text: str, columns: Collection[str] = ()) -> GroupColumn:
    """Read ``sex`` or ``age:25,50``. A text that is one of ``columns`` is a plain name."""
    name, colon, cuts = text.rpartition(":")
    if not colon or text in columns:
        return GroupColumn(text)
    try:
        numbers = tuple(float(cut) for cut in cuts.split(","))
    except ValueError:
        raise AlphaFairError(
            f"Cannot read the group {text!r}: write a column's name, or bands such as age:25,50."
        ) from None
    return GroupColumn(name, numbers)


@dataclass(frozen=True)
class Grouping:
    """``keys[g]`` holds group g's label in each of the columns. No columns make one group."""

    columns: tuple[GroupColumn, ...]
    keys: tuple[Key, ...]

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(map(self._name, self.keys))

    def _name(self, key: Key) -> str:
        # Quoted where a label could pass for two, so that no two groups share a name.
        parts = []
        for column, label in zip(self.columns, key, strict=True):
            shown = repr(label) if len(key) > 1 and " & " in label and " = " in label else label
            parts.append(label if column.cuts or not column.name else f"{column.name} = {shown}")
        return " & ".join(parts) or "all rows"

    def encode(self, frame: pd.DataFrame, *, allow_unknown: bool = False) -> Ints:
        """Each row's group. One not seen before is an error or, if allowed, UNKNOWN_GROUP."""
        groups, unknown = self.match(frame)
        if unknown and not allow_unknown:
            raise AlphaFairError(self.complaint(unknown))
        return groups

    def match(self, frame: pd.DataFrame) -> tuple[Ints, Counter[str]]:
        """Each row's group or UNKNOWN_GROUP, and the number of rows in each unknown one."""
        found, rows = _groups_of(frame, self.columns, set(chain(*self.keys)))
        codes = self.numbers_for(found)
        unknown = np.flatnonzero(codes == UNKNOWN_GROUP).tolist()
        counts = np.bincount(rows).tolist() if unknown else []
        return codes.take(rows), Counter({self._name(found.keys[at]): counts[at] for at in unknown})

    def numbers_for(self, finer: "Grouping") -> Ints:
        """The group, or UNKNOWN_GROUP, that holds each group of one with these columns or more."""
        numbers = {tuple(map(key_of, key)): number for number, key in enumerate(self.keys)}
        places = [finer.columns.index(column) for column in self.columns]
        keys = (tuple(key_of(key[place]) for place in places) for key in finer.keys)
        return np.array([numbers.get(key, UNKNOWN_GROUP) for key in keys], dtype=np.int16)

    @property
    def cuts_a_column_twice(self) -> bool:
        return len({column.name for column in self.columns}) < len(self.columns)

    def complaint(self, unknown: Counter[str], where: str = "") -> str:
        return (
            f"The wrapper was not fitted on {group_counts(unknown)}{where}. "
            f"Its groups are {listing(self.names)}."
        )


EVERYONE = Grouping((), ((),))


def group_counts(counts: Counter[str]) -> str:
    """The first few groups, each with its number of rows."""
    shown = [(listing([name]), count) for name, count in islice(counts.items(), GROUPS_NAMED)]
    if rest := counts.total() - sum(count for _, count in shown):
        shown.append(("others", rest))
    return ", ".join(f"{name} ({n:,} {'row' if n == 1 else 'rows'})" for name, n in shown)


def find_groups(frame: pd.DataFrame, columns: Sequence[GroupColumn]) -> Attribute:
    """The groups that have rows, and each row's group."""
    names = [column.name for column in columns]
    if len(set(names)) < len(names):
        raise AlphaFairError(f"A group column is named twice in {listing(names)}. Name each once.")
    grouping, codes = _groups_of(frame, columns)
    keys = grouping.keys
    for position, column in enumerate(columns):
        if not column.cuts:
            _refuse_raw_values(column.name, {key[position] for key in keys}, len(frame))
    if len(keys) > MAX_GROUPS:
        raise AlphaFairError(
            f"{listing(names)} make {len(keys):,} groups, and the limit is {MAX_GROUPS}. "
            "Use fewer columns, merge rare values, or cut numbers into bands, as in age:25,50."
        )
    found = Attribute(grouping, codes.astype(np.int16))
    check_spelling(found, "group")
    return found


def check_spelling(attribute: Attribute, kind: str) -> None:
    """Refuse a value in two widths. Only name a likely slip, since A- may be no slip for A."""
    grouping, groups = attribute
    sizes = np.bincount(groups, minlength=len(grouping.keys)).tolist()
    for place, column in enumerate(grouping.columns):
        counts: Counter[str] = Counter()
        for key, size in zip(grouping.keys, sizes, strict=True):
            counts[key[place]] += size
        refuse_two_widths(column.name, counts)
        # Among hundreds of values, many are nearly alike.
        for slip, meant in likely_slips(counts) if len(counts) <= MAX_GROUPS else ():
            warn(
                f"In column {column.name!r}, {slip!r} ({counts[slip]:,} of the rows) looks like a "
                f"slip for {meant!r}. It is a {kind} of its own until it is corrected."
            )


def _groups_of(
    frame: pd.DataFrame, columns: Sequence[GroupColumn], known: Collection[str] = ()
) -> Attribute:
    require_columns(frame, [column.name for column in columns])
    return intersect((column.groups(frame[column.name], known) for column in columns), len(frame))


def intersect(parts: Iterable[Attribute], n_rows: int) -> Attribute:
    """The combinations of groups that occur, in order, and each row's index among them.

    A column that several parts have is kept once.
    """
    joint = EVERYONE
    codes: Ints = np.zeros(n_rows, dtype=np.int16)
    for part, groups in parts:
        count, size = len(part.keys), len(joint.keys) * len(part.keys)
        combined = groups if len(joint.keys) == 1 else codes.astype(np.int64) * count + groups
        if size <= 2**15:  # count, rather than sort the rows
            occupied = np.bincount(combined := combined.astype(np.intp), minlength=size) > 0
            present = np.flatnonzero(occupied)
            codes = (np.cumsum(occupied) - 1).astype(np.int16).take(combined)
        else:
            present, codes = np.unique(combined, return_inverse=True)
        new = [column not in joint.columns for column in part.columns]
        pairs = (divmod(code, count) for code in present.tolist())
        keys = tuple((*joint.keys[old], *compress(part.keys[own], new)) for old, own in pairs)
        joint = Grouping((*joint.columns, *compress(part.columns, new)), keys)
    return Attribute(joint, codes)


def all_combinations(groupings: Sequence[Grouping]) -> Grouping:
    """Every combination of groups that agree on the columns which they share."""
    grid = np.indices([len(each.keys) for each in groupings]).reshape(len(groupings), -1)
    parts = list(map(Attribute, groupings, grid))
    joint, _ = intersect(parts, grid.shape[1])
    agree = np.all([each.numbers_for(joint) == groups for each, groups in parts], axis=0)
    return Grouping(joint.columns, tuple(compress(joint.keys, agree)))


def _refuse_raw_values(name: str, labels: Collection[str], n_rows: int) -> None:
    """Refuse an ID or a quantity such as age, but not 50 states under their numeric codes."""
    count = len(labels)
    if count > 12 and all(map(is_number, labels)):
        numbers = np.array([float(label) for label in labels])
        named_age = re.search(r"(?<![a-z])agep?(?![a-z])", name.casefold())
        spans_ages = count > 25 and 10 <= numbers.min() <= 30 and numbers.max() <= 120
        if named_age or spans_ages or count > 64 or (numbers % 1).any():
            middle = label_of(np.sort(numbers)[count // 2])
            raise AlphaFairError(
                f"{name!r} holds {count:,} different numbers, and each would be a group. Cut it "
                f"into bands, as in {name}:{middle}; if the numbers are codes, give them names."
            )
    if count > max(20, n_rows / 2):
        raise AlphaFairError(
            f"{name!r} has {count:,} different values in {n_rows:,} rows, like an ID. Group by a "
            "column with a few values, or by bands of a number, as in age:25,50."
        )


def reference_groups(grouping: Grouping, references: Iterable[tuple[str, str]]) -> tuple[int, ...]:
    """The groups that have every value named for their columns. Empty if none is named."""
    values, groups = dict(references), list(range(len(grouping.keys)))
    for position, column in enumerate(grouping.columns):
        if (value := values.get(column.name)) is None:
            continue
        labels = {group: grouping.keys[group][position] for group in groups}
        wanted = value
        if column.cuts and is_number(value):  # a band may be named by a number in it
            wanted = column.bands[bisect_right(column.cuts, float(value))]
        groups = [each for each in groups if _key(column, labels[each]) == _key(column, wanted)]
        if not groups:
            choices = listing(dict.fromkeys(labels.values()))
            raise AlphaFairError(
                f"No row is in the reference group {column.name}={value}. Choose from {choices}"
                + (", or give a number in that band." if column.cuts else ".")
            )
    return tuple(groups) if any(column.name in values for column in grouping.columns) else ()


def _key(column: GroupColumn, label: str) -> str:
    """What the spellings of one group share. For a band, ">=25" is as good as "age ≥ 25"."""
    if not column.cuts:
        return key_of(label_of(label))
    text = label.casefold().replace(column.name.casefold(), "").replace(" ", "")
    return text.replace(">=", "≥").replace("<=", "≤")
